//! The type rules of the operators that lowered programs use beyond TVM's.
//!
//! One lowered program runs on every worker. A worker outside a tensor's mesh holds no value for
//! it, and skips each step that reads a missing value or size. `docs/sharding.md` has the details.

use super::rules::{allreduce, tensor};
use super::{Argument, Call};
use crate::sharding::local_extents;
use crate::{Shape, Type};
use meshell_api::{Mesh, Placement, Result};

fn layout<'a>(call: &'a Call, mesh: &str, placement: &str) -> Result<(&'a Mesh, &'a Placement)> {
    match (call.get(mesh), call.get(placement)) {
        (Argument::Mesh(mesh), Argument::Placement(placement)) => Ok((mesh, placement)),
        _ => Err(call.error("a mesh and a placement are needed")),
    }
}

/// Only the rank is known unless all workers have the same extents.
fn shard_shape(global: &Shape, (mesh, placement): (&Mesh, &Placement)) -> Result<Shape> {
    placement.check(mesh, global.ndim())?;
    let Shape::Known(extents) = global else { return Ok(global.clone()) };
    let local: Option<_> = local_extents(extents, mesh, placement).into_iter().collect();
    Ok(local.map_or(Shape::Rank(extents.len()), Shape::Known))
}

fn global_shape(call: &Call, place: usize) -> Result<&Shape> {
    match call.operand(place) {
        Type::Shape(shape) => Ok(shape),
        _ => Err(call.error("shape must be the shape of the whole tensor")),
    }
}

fn plain_tensor(call: &Call) -> Result<&crate::TensorType> {
    match call.operand(0) {
        Type::Tensor(tensor) => Ok(tensor),
        _ => Err(call.error("x must be an R.Tensor; R.dist.redistribute moves an R.DTensor")),
    }
}

pub(super) fn reduced_along(call: &Call) -> Result<Type> {
    if let (Argument::Mesh(mesh), Argument::Ints(axes)) =
        (call.get("device_mesh"), call.get("mesh_axes"))
    {
        let mut axes = axes.iter().map(|&axis| mesh.axis(axis)).collect::<Result<Vec<_>>>()?;
        axes.sort_unstable();
        if axes.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(call.error("a mesh axis is named twice"));
        }
    }
    allreduce(call)
}

pub(super) fn resharded(call: &Call) -> Result<Type> {
    let (shard, global) = (plain_tensor(call)?, global_shape(call, 1)?);
    let source = shard_shape(global, layout(call, "src_mesh", "src_placement")?)?;
    let expected = tensor(source, None)?;
    if !crate::relax::expr::may_match(&expected, call.operand(0)) {
        return Err(call.error(format!("a shard of that shape and placement is {expected}")));
    }
    tensor(shard_shape(global, layout(call, "device_mesh", "placement")?)?, shard.dtype)
}

pub(super) fn dealt(call: &Call) -> Result<Type> {
    let whole = plain_tensor(call)?;
    tensor(shard_shape(&whole.shape, layout(call, "device_mesh", "placement")?)?, whole.dtype)
}

pub(super) fn local_shape(call: &Call) -> Result<Type> {
    shard_shape(global_shape(call, 0)?, layout(call, "device_mesh", "placement")?).map(Type::Shape)
}
