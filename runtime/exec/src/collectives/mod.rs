//! The operators that involve other workers: `R.ccl.*`, and the `R.dist.*` of lowered programs.
//!
//! They use only a [`Worker`]'s matched collectives and messages, and views and copies of tensors.
//! Every worker derives the same sequence of exchanges from the same call, so none can deadlock.
//! [`Local::None`] stands for the value that a worker outside a mesh does not have.

mod disco;
mod mesh;
mod reshard;

pub(crate) use mesh::settled_form;
pub(crate) use reshard::reshard;

use meshell_api::{Error, ReduceOp, Result};
use meshell_ir::relax::{Argument, Call};
use meshell_session::{Args, Local, Worker};
use meshell_tensor::Tensor;

type Operation = fn(&Worker, &Call, Args) -> Result<Local>;

fn operation(call: &Call) -> Option<Operation> {
    Some(match call.operator().name {
        "ccl.allreduce" => disco::allreduce,
        "ccl.allgather" => disco::allgather,
        "ccl.broadcast_from_worker0" => disco::broadcast,
        "ccl.scatter_from_worker0" => disco::scatter,
        "dist.redistribute_replica_to_shard" => disco::replica_to_shard,
        "dist.allreduce" => mesh::allreduce,
        "dist.local_shape" => mesh::local_shape,
        "dist.reshard" => mesh::move_shards,
        "dist.shard_from_worker0" => mesh::shard_from_worker0,
        _ => return None,
    })
}

/// Whether [`run`] is the way to run `call`.
pub fn handles(call: &Call) -> bool {
    operation(call).is_some()
}

/// Whether a worker takes part in `call` even if it lacks an operand, as a receiver does.
pub fn runs_without_operands(call: &Call) -> bool {
    matches!(
        call.operator().name,
        "dist.reshard"
            | "dist.shard_from_worker0"
            | "ccl.broadcast_from_worker0"
            | "ccl.scatter_from_worker0"
    )
}

/// This worker's part in `call`. `operands` holds the value of each of [`Call::operands`].
///
/// The result shares no memory with them, and is [`Local::None`] outside the call's mesh.
pub fn run(worker: &Worker, call: &Call, operands: &[Local]) -> Result<Local> {
    let operation = operation(call).ok_or_else(|| refusal(call, "it is not a collective"))?;
    operation(worker, call, Args(operands))
}

fn refusal(call: &Call, problem: impl std::fmt::Display) -> Error {
    Error::value(format!("R.{}: {problem}", call.operator().name))
}

fn reduction(call: &Call) -> Result<ReduceOp> {
    match call.get("op_type") {
        Argument::Str(name) => name.parse(),
        _ => Ok(ReduceOp::Sum),
    }
}

fn held(tensor: Option<Tensor>) -> Local {
    tensor.map_or(Local::None, Local::Tensor)
}

/// A view of `tensor` in which the `count` equal pieces of `axis` lie along a new first axis.
fn pieces_first(tensor: &Tensor, axis: usize, count: usize) -> Result<Tensor> {
    let mut shape = tensor.shape().to_vec();
    shape.splice(axis..=axis, [count, tensor.shape()[axis] / count]);
    tensor.reshape(&shape)?.moveaxis(&[axis as isize], &[0])
}
