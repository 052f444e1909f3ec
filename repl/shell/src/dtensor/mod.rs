//! DTensors and tensor files in cells.

mod checkpoint;
mod compiled;
mod load;
mod object;
mod random;
mod reading;
mod save;
mod tensor_cache;

pub use compiled::compile;
pub use load::load;
pub use object::DTensorObject;
pub use random::{rand, randn};

use crate::disco::DRefObject;
use crate::errors::raise;
use crate::numpy::{path_arg, to_tensor};
use crate::script::{mesh_arg, placement_arg};
use meshell_api::Session;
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
    if let Some(DTensorObject(tensor)) = array.value().downcast() {
        session.check_owns(&tensor.local).map_err(raise)?;
        let mut layout = layout(mesh, placement)?;
        let line = meshell_api::Mesh::new(&[session.num_workers()]).map_err(raise)?;
        layout.mesh.get_or_insert(line);
        return meshell_exec::redistribute(tensor, &layout).map(object::value).map_err(raise);
    }
    if array.value().downcast::<DRefObject>().is_some() {
        return Err(type_error(
            "a DRef is already on the workers; sess.from_local gives it a layout",
        ));
    }
    let (layout, array) = (layout(mesh, placement)?, to_tensor(interp, array.value(), None)?);
    session.distribute(&array, &layout).map(object::value).map_err(raise)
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
