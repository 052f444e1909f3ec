//! A kernel as a value: `k[grid, block](*args)`.

use super::launch::{Kernel, LAUNCHER};
use super::parameter::Kind;
use crate::disco::{DRefObject, plain, prepare, unboxed};
use crate::dtensor::DTensorObject;
use crate::errors::raise;
use crate::numpy::as_tensor;
use meshell_api::{DRef, Error, ErrorKind, Packed, Session, Transport, Value as Remote};
use meshell_lang::prelude::*;
use meshell_session::Local;
use meshell_tensor::{Grid, Scalar};
use std::cell::RefCell;
use std::sync::{Arc, Weak};

/// The limits along x, y and z, which are those of every GPU that CUDA 12 knows.
const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MOST_THREADS: [u32; 3] = [1024, 1024, 64];
const THREADS_IN_A_BLOCK: u32 = 1024;

pub struct KernelObject(pub Kernel);

pub static KERNEL: NativeType = NativeType::new("meshell.Kernel");

/// The kernel of each name that each session has been given last.
#[derive(Default)]
struct Sent(RefCell<Vec<(Weak<dyn Transport>, Kernel)>>);

impl Object for KernelObject {
    fn native_type(&self) -> &'static NativeType {
        &KERNEL
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _: &Interp, _: Args) -> Result<Value> {
        Err(usage(&self.0))
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        let (kernel, items) = (self.0.clone(), index.sequence_items().unwrap_or_default());
        let ([blocks, threads] | [blocks, threads, _]) = &items[..] else {
            return Err(usage(&kernel));
        };
        let grid = Grid {
            blocks: extents(interp, blocks, "the grid", 0, MOST_BLOCKS)?,
            threads: extents(interp, threads, "a block", 1, MOST_THREADS)?,
            shared_bytes: items.get(2).map_or(Ok(0), |bytes| shared_bytes(interp, bytes))?,
        };
        let threads: u32 = grid.threads.iter().product();
        if threads > THREADS_IN_A_BLOCK {
            return Err(value_error(format!(
                "a block has at most {THREADS_IN_A_BLOCK} threads, not {threads}"
            )));
        }
        Ok(Value::closure(kernel.signature().name.clone(), move |interp, args| {
            args.bind_keywords([])?;
            launch(interp, &kernel, grid, args.positional).map(|()| Value::None)
        }))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("<CUDA kernel {}>", self.0.declaration()))
    }
}

fn usage(kernel: &Kernel) -> Exception {
    let name = &kernel.signature().name;
    type_error(format!(
        "launch it as {name}[grid, block](...), or as {name}[grid, block, shared_bytes](...)"
    ))
}

fn extents(
    interp: &Interp,
    value: &Value,
    what: &str,
    least: u32,
    most: [u32; 3],
) -> Result<[u32; 3]> {
    let items = value.sequence_items().unwrap_or_else(|| vec![value.clone()]);
    if !(1..=3).contains(&items.len()) {
        return Err(value_error(format!("{what} has 1 to 3 axes, not {}", items.len())));
    }
    let mut extents = [1; 3];
    for (axis, item) in items.iter().enumerate() {
        let (extent, most, name) =
            (interp.extract::<i64>(item)?, most[axis], ["x", "y", "z"][axis]);
        let fitting = u32::try_from(extent).ok().filter(|extent| (least..=most).contains(extent));
        extents[axis] = fitting.ok_or_else(|| {
            value_error(format!("along {name}, {what} can be {least} to {most} long, not {extent}"))
        })?;
    }
    Ok(extents)
}

fn shared_bytes(interp: &Interp, value: &Value) -> Result<u32> {
    let bytes: i64 = interp.extract(value)?;
    u32::try_from(bytes)
        .map_err(|_| value_error(format!("a block cannot have {bytes} bytes of shared memory")))
}

fn on_workers(value: &Value) -> Option<&DRef> {
    let local = || value.downcast().map(|DTensorObject(tensor)| &tensor.local);
    value.downcast().map(|DRefObject(remote)| remote).or_else(local)
}

/// An argument that is here. A number becomes its bytes, so that it is refused at once.
fn here(interp: &Interp, kernel: &Kernel, index: usize, value: &Value) -> Result<Local> {
    let (parameter, value) = (&kernel.signature().parameters[index], unboxed(value));
    let number = |number: Scalar| parameter.encode_number(number).map(Local::Bytes);
    let local = match (plain(&value), parameter.kind) {
        (Some(tensor @ Local::Tensor(_)), Kind::Pointer { .. }) => Ok(tensor),
        (Some(Local::Bool(flag)), _) => number(flag.into()),
        (Some(Local::Int(int)), _) => number(int.into()),
        (Some(Local::Float(float)), _) => number(float.into()),
        (None, Kind::Number(_)) if matches!(value, Value::BigInt(_)) => {
            let too_large = |_| Error::new(ErrorKind::Overflow, "has more than 64 bits");
            interp.extract::<u64>(&value).map_err(too_large).and_then(|int| number(int.into()))
        }
        _ => Err(parameter.refuse(value.type_name())),
    };
    local.map_err(|error| raise(kernel.blame(index, error)))
}

fn launch(interp: &Interp, kernel: &Kernel, grid: Grid, values: &[Value]) -> Result<()> {
    kernel.check_count(values.len()).map_err(raise)?;
    let Some(session) = values.iter().find_map(on_workers).map(DRef::session) else {
        let arguments =
            values.iter().enumerate().map(|(at, value)| here(interp, kernel, at, value));
        return kernel.launch(grid, &arguments.collect::<Result<Vec<_>>>()?).map_err(raise);
    };
    values.iter().for_each(crate::dtensor::exposed);
    let numbers = grid.blocks.into_iter().chain(grid.threads).chain([grid.shared_bytes]);
    let is_shard = |&index: &usize| values[index].downcast::<DTensorObject>().is_some();
    let shards: Vec<usize> = (0..values.len()).filter(is_shard).collect();
    let mut arguments =
        vec![Remote::Shape(numbers.map(i64::from).collect()), Remote::shape(&shards)];
    for (index, value) in values.iter().enumerate() {
        arguments.push(match on_workers(value) {
            Some(remote) => remote.into(),
            None => match here(interp, kernel, index, value)? {
                Local::Bytes(bytes) => Remote::Bytes(bytes),
                _ => {
                    let device = as_tensor(value).map(|it| it.device().to_string());
                    let problem = Error::value(format!(
                        "is on the prompt's {}, but the kernel runs on the workers; \
                         sess.broadcast(x) sends it to them",
                        device.unwrap_or_default()
                    ));
                    return Err(raise(kernel.blame(index, problem)));
                }
            },
        });
    }
    prepare(interp, session)?;
    let function = define(interp, session, kernel).map_err(raise)?;
    session.call(&function, &arguments).map(drop).map_err(raise)
}

/// Makes `kernel` a global function of the workers, which a restart repeats, and returns its name.
fn define(interp: &Interp, session: &Session, kernel: &Kernel) -> meshell_api::Result<String> {
    let (name, transport) = (&kernel.signature().name, Arc::downgrade(session.transport()));
    let (function, state) = (format!("cuda.{name}"), interp.state::<Sent>());
    let mut sent = state.0.borrow_mut();
    let is_replaced = |(to, known): &(Weak<dyn Transport>, Kernel)| {
        to.ptr_eq(&transport) && known.signature().name == *name
    };
    if !sent.iter().any(|it| is_replaced(it) && Rc::ptr_eq(&it.1.program, &kernel.program)) {
        sent.retain(|it| !is_replaced(it) && it.0.strong_count() > 0);
        let packed = Packed { kind: LAUNCHER.to_owned(), bytes: kernel.to_bytes()?, parts: vec![] };
        session.define(&function, &packed)?;
        sent.push((transport, kernel.clone()));
    }
    Ok(function)
}
