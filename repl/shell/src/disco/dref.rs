//! The DRef object.

use super::arithmetic;
use super::convert::{to_cell, to_remote};
use super::session::SessionObject;
use super::sessions::{check_function, prepare};
use crate::View;
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor, selected_value, to_indices, to_tensor};
use crate::views::{self, Viewable};
use meshell_api::{DRef, Place, Role, Session, Value as Remote, text};
use meshell_lang::prelude::*;
use meshell_session::{Local, Worker, fetch_indexed};

const FORM: &str = "meshell.form";

/// A DRef as a value.
pub struct DRefObject(pub DRef);

/// The DRef as a value.
pub fn dref_value(remote: DRef) -> Value {
    Value::object(DRefObject(remote))
}

pub static DREF: NativeType = NativeType::new("tvm.runtime.disco.DRef")
    .getters(&[Getter::new("session", |_, this| {
        Ok(Value::object(SessionObject(this.cast::<DRefObject>()?.0.session().clone())))
    })])
    .methods(&[
        Method::new("worker", fetch),
        Method::new("debug_get_from_remote", fetch),
        Method::new("debug_copy_from", |interp, this, args| {
            let (remote, [worker, value]) =
                (ready(interp, this)?, args.bind(["worker_id", "value"])?);
            let worker = worker_id(remote.session(), worker)?;
            let array = to_tensor(interp, value.value(), None)?;
            array
                .with_view(|view| remote.debug_copy_from(worker, view))
                .flatten()
                .map_err(raise)?;
            Ok(Value::None)
        }),
    ]);

pub static DPACKED_FUNC: NativeType = NativeType::new("tvm.runtime.disco.DPackedFunc").base(&DREF);

pub static DMODULE: NativeType = NativeType::new("tvm.runtime.disco.DModule").base(&DREF);

/// Registers the functions by which the prompt looks at a DRef, as for `.shape` and `.dtype`.
pub fn register(worker: &Worker) {
    crate::debug::nan::register(worker);
    worker.register(FORM, 1, |_, args| {
        Ok(match args.get(0) {
            Local::Tensor(tensor) => {
                Local::Tuple(vec![Local::DType(tensor.dtype()), Local::shape(tensor.shape())])
            }
            _ => Local::None,
        })
    });
}

fn ready<'a>(interp: &Interp, this: &'a Value) -> Result<&'a DRef> {
    let DRefObject(remote) = this.cast()?;
    prepare(interp, remote.session()).map(|()| remote)
}

pub fn worker_id(session: &Session, id: Arg) -> Result<usize> {
    let id: i64 = id.get()?;
    let known = usize::try_from(id).ok().filter(|&id| id < session.num_workers());
    known.ok_or_else(|| raise(session.no_such_worker(id)))
}

fn fetch(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let (remote, [worker]) = (ready(interp, this)?, args.bind(["worker_id"])?);
    to_cell(
        interp,
        remote.debug_get_from_remote(worker_id(remote.session(), worker)?).map_err(raise)?,
    )
}

/// Calls a function on every worker.
pub fn call(interp: &Interp, function: &DRef, args: Args) -> Result<Value> {
    if let Some((keyword, _)) = args.keywords().next() {
        return Err(type_error(format!(
            "a function on the workers takes positional arguments only, not {keyword}="
        )));
    }
    prepare(interp, function.session())?;
    if let Place::Global(name) = function.place() {
        check_function(interp, function.session(), name)?;
    }
    let arguments: Vec<Remote> =
        args.positional.iter().map(|arg| to_remote(interp, arg)).collect::<Result<_>>()?;
    function.call(&arguments).map(dref_value).map_err(raise)
}

impl DRefObject {
    /// The dtype (0) or the shape (1) that all workers with a tensor agree on.
    fn common(&self, interp: &Interp, name: &str, field: usize) -> Result<Value> {
        let mut found: Option<(usize, Value)> = None;
        let forms = self.0.session().query_all(FORM, &[(&self.0).into()]).map_err(raise)?;
        for (worker, form) in forms.into_iter().enumerate() {
            let Remote::Tuple(mut form) = form.map_err(raise)? else { continue };
            let value = match form.swap_remove(field) {
                Remote::Shape(extents) => Value::tuple(extents),
                dtype => to_cell(interp, dtype)?,
            };
            let (first, expected) = found.get_or_insert_with(|| (worker, value.clone()));
            if !interp.eq(expected, &value)? {
                let (expected, value) = (interp.str(expected)?, interp.str(&value)?);
                return Err(value_error(format!(
                    "the {name} is {expected} on worker {first} but {value} on worker {worker}"
                )));
            }
        }
        found.map(|(_, value)| value).ok_or_else(|| {
            attribute_error(format!("this DRef has no {name}: no worker holds a tensor"))
        })
    }
}

fn not_on_the_host(what: &str) -> Exception {
    type_error(format!(
        "a DRef has one value on each worker, and {what}; .worker(i) fetches one, and a worker function computes on all"
    ))
}

impl Object for DRefObject {
    fn native_type(&self) -> &'static NativeType {
        match self.0.role() {
            Role::Function => &DPACKED_FUNC,
            Role::Module => &DMODULE,
            _ => &DREF,
        }
    }

    fn get_attr(&self, interp: &Interp, name: &str) -> Result<Option<Value>> {
        match name {
            "dtype" => self.common(interp, name, 0).map(Some),
            "shape" => self.common(interp, name, 1).map(Some),
            "numpy" => {
                Err(attribute_error("a DRef has one value on each worker: .worker(i) fetches one"))
            }
            _ => Ok(None),
        }
    }

    fn attr_names(&self) -> Vec<String> {
        vec!["dtype".to_owned(), "shape".to_owned()]
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        call(interp, &self.0, args)
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        let name = index.as_str().ok_or_else(|| not_on_the_host("cannot be indexed"))?;
        prepare(interp, self.0.session())?;
        self.0.get_function(name).map(dref_value).map_err(raise)
    }

    fn fuses_index(&self, method: &str) -> bool {
        method == "worker"
    }

    fn call_and_index(
        &self,
        interp: &Interp,
        _: &str,
        args: Args,
        index: &Value,
    ) -> Result<Option<Value>> {
        let [worker] = args.bind(["worker_id"])?;
        // What is no array index may still be a key of a dict.
        let Ok(indices) = to_indices(interp, index) else { return Ok(None) };
        prepare(interp, self.0.session())?;
        let part = fetch_indexed(&self.0, worker_id(self.0.session(), worker)?, &indices)
            .map_err(raise)?;
        let part = part.map(|part| to_cell(interp, part)).transpose()?;
        part.as_ref()
            .and_then(as_tensor)
            .map(|part| selected_value(part.clone(), &indices))
            .transpose()
    }

    fn binary(
        &self,
        interp: &Interp,
        op: BinaryOp,
        left: &Value,
        right: &Value,
    ) -> Result<Option<Value>> {
        arithmetic::binary(interp, &self.0, op, [left, right])
    }

    fn unary(&self, interp: &Interp, op: UnaryOp) -> Result<Option<Value>> {
        arithmetic::unary(interp, &self.0, op).map(Some)
    }

    /// `==` by identity would look like a comparison of the values.
    fn compare(&self, _: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        let is_value =
            matches!(other, Value::Int(_) | Value::BigInt(_) | Value::Float(_) | Value::Bool(_))
                || as_scalar(other).is_some()
                || as_tensor(other).is_some();
        if is_value || !matches!(op, CompareOp::Eq | CompareOp::Ne) {
            Err(not_on_the_host("cannot be compared"))
        } else {
            Ok(None)
        }
    }

    fn repr(&self, interp: &Interp) -> Result<String> {
        Ok(self.view(interp)?.to_string())
    }
}

impl DRefObject {
    fn show(&self, interp: &Interp, pictures: bool) -> Result<View> {
        match self.0.place() {
            Place::Global(_) => Ok(View::default().lines(format!("DPackedFunc {}", self.brief()))),
            Place::Register(_) => {
                prepare(interp, self.0.session())?;
                views::dref(&self.0, pictures).map_err(raise)
            }
        }
    }
}

impl Viewable for DRefObject {
    fn view(&self, interp: &Interp) -> Result<View> {
        self.show(interp, false)
    }

    fn illustrated(&self, interp: &Interp) -> Result<View> {
        self.show(interp, true)
    }

    fn brief(&self) -> String {
        let session = self.0.session();
        let place = match session.is_closed() {
            true => "of a session that is shut down".to_owned(),
            false => format!("on {}", text::count(session.num_workers(), "worker")),
        };
        match self.0.place() {
            Place::Global(name) => format!("{name} {place}"),
            Place::Register(_) => place,
        }
    }
}
