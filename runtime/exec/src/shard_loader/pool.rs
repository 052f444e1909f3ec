//! `vm.builtin.tensor_cache.*`: each worker's own pool of named tensors.

use super::tuple;
use meshell_api::{Device, Error, ErrorKind, Result};
use meshell_session::{Args, Local, Worker};
use meshell_tensor::Tensor;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

/// DLPack's numbers for devices.
const CPU: i64 = 1;
const CUDA: i64 = 2;

type Pool = HashMap<String, Tensor>;
type Run = fn(&mut Pool, Args) -> Result<Local>;

pub fn register(worker: &Worker) {
    let functions: [(&str, usize, Run); 8] = [
        ("tensor_cache.load", 3, load),
        ("tensor_cache.update", 3, update),
        ("tensor_cache.get", 1, |pool, args| {
            Ok(pool.get(args.str(0, "name")?).cloned().map_or(Local::None, Local::Tensor))
        }),
        ("tensor_cache.remove", 1, |pool, args| {
            pool.remove(args.str(0, "name")?);
            Ok(Local::None)
        }),
        ("tensor_cache.clear", 0, |pool, _| {
            pool.clear();
            Ok(Local::None)
        }),
        ("param_array_from_cache", 2, numbered),
        ("param_array_from_cache_by_name", 1, |pool, args| match args.get(0) {
            Local::Tuple(names) => named(pool, Args(names)),
            other => Err(Error::wrong_type(format!(
                "names must be a tuple of str, not {}",
                other.type_name()
            ))),
        }),
        ("param_array_from_cache_by_name_unpacked", usize::MAX, named),
    ];
    let pool = Rc::new(RefCell::new(Pool::new()));
    for (name, most_args, run) in functions {
        for name in [name.to_owned(), name.replace("tensor_cache", "ndarray_cache")] {
            let pool = pool.clone();
            let run = move |_: &Worker, args: Args| run(&mut pool.borrow_mut(), args);
            worker.register(&format!("vm.builtin.{name}"), most_args, run);
        }
    }
}

fn load(pool: &mut Pool, args: Args) -> Result<Local> {
    let (folder, device_type) = (args.str(0, "cache_path")?, args.int(1, "device_type")?);
    let gpu = match device_type {
        CPU => None,
        CUDA => {
            let id = args.int(2, "device_id")?;
            let id =
                u32::try_from(id).map_err(|_| Error::value(format!("there is no GPU {id}")))?;
            Some(meshell_tensor::accelerator(Device::Cuda(id))?)
        }
        _ => {
            return Err(Error::value(format!(
                "this session's workers have no device of type {device_type}; the CPU is {CPU}, and CUDA is {CUDA}"
            )));
        }
    };
    let worker = Worker::current().ok_or_else(|| Error::runtime("this is not a worker"))?;
    let mut tensors = worker.files().read_cache(Path::new(folder))?;
    if let Some(gpu) = gpu {
        for (_, tensor) in &mut tensors {
            *tensor = tensor.to_accelerator(&gpu)?;
        }
    }
    pool.extend(tensors);
    Ok(Local::None)
}

fn update(pool: &mut Pool, args: Args) -> Result<Local> {
    let (name, tensor) = (args.str(0, "name")?, args.tensor(1, "the value")?);
    if !args.flag(2, "override", false)? && pool.contains_key(name) {
        return Err(Error::value(format!(
            "{name:?} is already in the tensor cache; pass True as well to replace it"
        )));
    }
    pool.insert(name.to_owned(), tensor.clone());
    Ok(Local::None)
}

fn get(pool: &Pool, name: &str) -> Result<Tensor> {
    let missing = || Error::new(ErrorKind::Key, format!("{name:?} is not in the tensor cache"));
    pool.get(name).cloned().ok_or_else(missing)
}

/// `prefix_0`, `prefix_1` and so on: `count` of them, or for -1 as many as there are.
fn numbered(pool: &mut Pool, args: Args) -> Result<Local> {
    let prefix = args.str(0, "prefix")?;
    let tensors = (0usize..).map(|number| get(pool, &format!("{prefix}_{number}")));
    Ok(tuple(match args.int(1, "num_params")? {
        -1 => tensors.map_while(Result::ok).collect(),
        count @ 0.. => tensors.take(count as usize).collect::<Result<_>>()?,
        count => return Err(Error::value(format!("num_params is a count or -1, not {count}"))),
    }))
}

fn named(pool: &mut Pool, names: Args) -> Result<Local> {
    let tensors = (0..names.0.len()).map(|index| get(pool, names.str(index, "a name")?));
    tensors.collect::<Result<_>>().map(tuple)
}
