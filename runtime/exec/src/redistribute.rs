//! Changes a DTensor's layout by communication between the workers.

use crate::Layout;
use crate::collectives::reshard;
use meshell_api::{DTensor, DTensorType, Mesh, Placement, Result, Value};
use meshell_session::{Args, Local, Worker};

const REDISTRIBUTE: &str = "meshell.dtensor.redistribute";

/// The same tensor under `layout`, whose mesh is by default the one that it is on. This returns
/// at once, and no data passes the controller.
pub fn redistribute(tensor: &DTensor, layout: &Layout) -> Result<DTensor> {
    let (from, session) = (&tensor.ty, tensor.local.session());
    let mesh = Some(layout.mesh.as_ref().unwrap_or(from.mesh()).clone());
    let ty = Layout { mesh, ..layout.clone() }.ty(session, from.dtype(), from.shape())?;
    let mut args = vec![(&tensor.local).into(), from.dtype().into(), Value::shape(from.shape())];
    for ty in [from, &ty] {
        let (mesh, placement) = (ty.mesh(), ty.placement().to_string());
        args.extend([
            Value::shape(mesh.shape()),
            Value::shape(mesh.device_ids()),
            placement.into(),
        ]);
    }
    let local = session.call(REDISTRIBUTE, &args)?;
    local.declare_replicas(ty.replica_groups())?;
    Ok(DTensor { ty, local })
}

pub(crate) fn register(worker: &Worker) {
    worker.register(REDISTRIBUTE, 9, |worker, args| {
        let ((source, old), (target, new)) = (layout(args, 3)?, layout(args, 6)?);
        let from =
            DTensorType::new(&args.sizes(2, "shape")?, args.dtype(1, "dtype")?, source, old)?;
        let shard = from.region(worker.rank()).map(|_| args.tensor(0, "a shard")).transpose()?;
        Ok(reshard(worker, shard, &from, &target, &new)?.map_or(Local::None, Local::Tensor))
    });
}

fn layout(args: Args, first: usize) -> Result<(Mesh, Placement)> {
    let mesh = Mesh::with_ids(&args.sizes(first, "mesh")?, &args.sizes(first + 1, "device_ids")?)?;
    Ok((mesh, args.str(first + 2, "placement")?.parse()?))
}
