//! The lowerings of collectives, which become calls of Disco's global functions.

use super::parts::{DYNAMIC_SLICE, sliced};
use super::{Kernel, Lowered};
use crate::relax::{Argument, Call, Expr};
use crate::tir::{self, Op};
use crate::transform::call as operator;
use crate::{PrimExpr, Shape, Type};
use meshell_api::Result;

/// The size that stands for the worker's id in a [`Lowered::PerWorker`] kernel.
pub(super) const WORKER_ID: &str = "worker_id";

fn input(call: &Call) -> Expr {
    call.operands().next().expect("a collective has an operand").clone()
}

/// Disco's function of the operator's name, called with `arguments` and then `in_group`.
fn disco(call: &Call, kernel: &Kernel, mut arguments: Vec<Expr>) -> Result<Lowered> {
    let in_group = *call.get("in_group") == Argument::Bool(true);
    arguments.push(Expr::size(PrimExpr::Int(in_group.into())));
    let arguments = vec![
        Argument::Str(call.operator().name.replace("ccl.", "runtime.disco.")),
        Argument::Expr(Expr::tuple(arguments)?),
        Argument::Types(kernel.output_types()),
    ];
    operator("call_dps_packed", arguments).map(Lowered::Expr)
}

pub(crate) fn allreduce(call: &Call, kernel: Kernel) -> Result<Lowered> {
    match crate::transform::lower::allreduce_op(call) {
        Some(op) => {
            let kind = op.code().into();
            disco(call, &kernel, vec![input(call), Expr::shape(vec![PrimExpr::Int(kind)])])
        }
        None => Ok(Lowered::Kept),
    }
}

/// `R.ccl.allgather` and `R.ccl.broadcast_from_worker0`.
pub(crate) fn exchange(call: &Call, kernel: Kernel) -> Result<Lowered> {
    disco(call, &kernel, vec![input(call)])
}

/// The axis that is shared out and each worker's extent along it, if that is known to be even.
fn even_share(call: &Call, kernel: &mut Kernel) -> Result<Option<(usize, tir::Expr)>> {
    let (shape, _) = kernel.layout(input(call).ty())?;
    let axis = call.axis(call.int("axis").unwrap_or(0), shape.len())?;
    let workers = call.int("num_workers").unwrap_or(1).into();
    let divided = |op| shape[axis].clone().with(op, workers)?.simplified();
    let is_even = divided(Op::FloorMod)?.as_int() == Some(0);
    Ok(is_even.then_some((axis, divided(Op::FloorDiv)?)))
}

/// Disco scatters equal runs of memory, so the workers' axis is split off and moved to the front.
pub(crate) fn scatter(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let (Some((axis, _)), Some(Shape::Known(mut extents))) =
        (even_share(call, &mut kernel)?, kernel.output_types()[0].shape().cloned())
    else {
        return Ok(Lowered::Kept);
    };
    let mut sent = input(call);
    // `R.reshape` reads an extent of 0 as "unchanged", and nothing needs moving then.
    if !extents.contains(&PrimExpr::Int(0)) {
        extents.insert(axis, PrimExpr::Int(call.int("num_workers").unwrap_or(1)));
        let others = (0..extents.len()).filter(|&other| other != axis);
        let order = [axis].into_iter().chain(others).map(|axis| axis as i64).collect();
        sent = operator("reshape", [sent, Expr::shape(extents)].map(Argument::Expr))?;
        if axis > 0 {
            sent = operator("permute_dims", vec![Argument::Expr(sent), Argument::Ints(order)])?;
        }
    }
    disco(call, &kernel, vec![sent])
}

pub(crate) fn replica_to_shard(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [whole] = kernel.inputs(call)?;
    let is_taken = input(call).ty().extents().iter().any(|size| size.vars().contains(&WORKER_ID));
    let Some((axis, share)) = even_share(call, &mut kernel)?.filter(|_| !is_taken) else {
        return Ok(Lowered::Kept);
    };
    let start = tir::Expr::binary(Op::Mul, kernel.size(&PrimExpr::var(WORKER_ID))?, share)?;
    Ok(match sliced(kernel, DYNAMIC_SLICE, &whole, &[(axis, start, 1)])? {
        Lowered::Kernel(kernel) => Lowered::PerWorker(kernel),
        other => other,
    })
}

/// Asks Disco for the worker's id, as a shape of one extent.
pub(super) fn worker_id() -> Result<Expr> {
    let arguments = vec![
        Argument::Str("runtime.disco.worker_id".into()),
        Argument::Exprs(vec![]),
        Argument::Types(vec![Type::Shape(Shape::Unknown)]),
    ];
    operator("call_pure_packed", arguments)
}
