//! DTensors and tensor files in cells.

mod arithmetic;
mod arranging;
mod assign;
mod checkpoint;
mod compiled;
mod functions;
mod handle;
mod index;
mod load;
mod notes;
mod object;
mod operators;
mod ordering;
mod products;
mod random;
mod reading;
mod reductions;
mod save;
mod shifting;
mod step;
mod subscript;
mod tensor_cache;
mod terms;

pub use compiled::compile;
pub use functions::numpy_function;
pub use handle::{Handle, Ledger, NOT_COMPUTED, has_dtensor, planned, shard_bytes};
pub use index::get as get_item;
pub use load::load;
pub use notes::{exposed, forget_sums};
pub use object::DTensorObject;
pub use operators::{operate, place, places, transposed};
pub use random::{rand, randn};
pub use step::{Step, check_computing, observe, without_computing};

use crate::disco::DRefObject;
use crate::errors::raise;
use crate::numpy::{path_arg, to_tensor};
use crate::script::{mesh_arg, placement_arg};
use meshell_api::{DTensorType, DType, Mesh, Placement, Session};
use meshell_exec::{Layout, SessionExt};
use meshell_lang::prelude::*;

/// Adds `DTensor`, `checkpoint` and `save` to the module `meshell`, and defines `tvmjs`.
pub fn install(interp: &Interp) {
    static FUNCTIONS: &[Native] =
        &[Native::new("checkpoint", checkpoint::open), Native::new("save", save::save)];
    interp.define_module("meshell", |_, module| {
        module.add_type(&object::DTENSOR);
        module.add_functions(FUNCTIONS);
        Ok(())
    });
    interp.define_module("tvm.contrib.tvmjs", |_, module| {
        module.add_functions(tensor_cache::FUNCTIONS);
        Ok(())
    });
    crate::views::register::<DTensorObject>(interp);
    crate::views::register::<checkpoint::CheckpointObject>(interp);
}

/// `sess.distribute(array, mesh=None, placement=None)`.
pub fn distribute(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [array, mesh, placement] = args.bind(["array", "mesh?", "placement?"])?;
    if let Some(handle) = Handle::of(array.value()) {
        if let Ok(tensor) = handle.real() {
            session.check_owns(&tensor.local).map_err(raise)?;
        }
        let mut layout = layout(mesh, placement)?;
        let line = Mesh::new(&[session.num_workers()]).map_err(raise)?;
        layout.mesh.get_or_insert(line);
        return step::redistribute(interp, array.value(), &layout);
    }
    if array.value().downcast::<DRefObject>().is_some() {
        return Err(type_error(
            "a DRef is already on the workers; sess.from_local gives it a layout",
        ));
    }
    let (layout, array) = (layout(mesh, placement)?, to_tensor(interp, array.value(), None)?);
    if let Some(ledger) = step::ledger(interp) {
        return planned_on(session, &layout, array.dtype(), array.shape(), &ledger);
    }
    session.distribute(&array, &layout).map(object::value).inspect(notes::made).map_err(raise)
}

/// Whether `ms.explain` is running, and the session's `method` then leaves the workers alone.
pub fn plans_method(interp: &Interp, method: &str) -> bool {
    let name = || method.rsplit('.').next().unwrap_or_default();
    step::ledger(interp).is_some()
        && ["distribute", "load", "rand", "randn", "sync"].contains(&name())
}

/// What `session` would make under `layout`, whose mesh may be larger than the session.
fn planned_on(
    session: &Session,
    layout: &Layout,
    dtype: DType,
    shape: &[usize],
    ledger: &Rc<Ledger>,
) -> Result<Value> {
    let line = || Mesh::new(&[session.num_workers()]).map_err(raise);
    let mesh = layout.mesh.clone().map_or_else(line, Ok)?;
    let placement = layout.placement.clone().unwrap_or_else(|| Placement::replicated(&mesh));
    meshell_tensor::byte_size(dtype, shape).map_err(raise)?;
    Ok(planned(DTensorType::new(shape, dtype, mesh, placement).map_err(raise)?, ledger))
}

/// `sess.from_local(dref, mesh=None, placement=None)`.
pub fn from_local(_: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [local, mesh, placement] = args.bind(["dref", "mesh?", "placement?"])?;
    let local = &local.get::<&DRefObject>()?.0;
    session.from_local(local, &layout(mesh, placement)?).map(object::value).map_err(raise)
}

fn layout(mesh: Arg, placement: Arg) -> Result<Layout> {
    Ok(Layout {
        mesh: mesh.some().map(|_| mesh_arg(mesh)).transpose()?,
        placement: placement.some().map(|_| placement_arg(placement)).transpose()?,
    })
}
