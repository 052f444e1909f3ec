//! The type rules of operators that build a tensor from copies of others, or from a count.

use super::layout::{difference, rearranged};
use super::rules::{common_dtype, like, must_agree, tensor};
use super::{Argument, Call};
use crate::BinaryOp::{Add, FloorDiv, Mul, Sub};
use crate::PrimExpr::{self, Int};
use crate::relax::{Expr, ExprKind, Scalar};
use crate::{Shape, Type, sizes};
use meshell_api::{DType, Result};

pub(super) fn full_like(call: &Call) -> Result<Type> {
    super::rules::require_scalar(call, 1, "fill_value")?;
    like(call)
}

pub(super) fn stack(call: &Call) -> Result<Type> {
    let parts = super::layout::listed_tensors(call)?;
    let (mut shape, mut dtype) = (parts[0].shape.clone(), parts[0].dtype);
    for part in &parts[1..] {
        dtype = common_dtype(call, dtype, part.dtype)?;
        if shape.ndim().zip(part.shape.ndim()).is_some_and(|(a, b)| a != b) {
            return Err(call.error("the tensors' ranks differ"));
        }
        let mut decided = false;
        if let (Shape::Known(ours), Shape::Known(theirs)) = (&shape, &part.shape) {
            let mut pairs = ours.iter().zip(theirs);
            pairs.clone().try_for_each(|(a, b)| must_agree(call, "the extents", a, b))?;
            decided = pairs.all(|(a, b)| sizes::equal(a, b).is_some());
        }
        if !decided {
            shape = shape.ndim().or(part.shape.ndim()).map_or(Shape::Unknown, Shape::Rank);
        }
    }
    let Some(ndim) = shape.ndim() else { return tensor(shape, dtype) };
    let axis = call.axis(call.int("axis").unwrap_or(0), ndim + 1)?;
    match &mut shape {
        Shape::Known(extents) => extents.insert(axis, Int(parts.len() as i64)),
        open => *open = Shape::Rank(ndim + 1),
    }
    tensor(shape, dtype)
}

pub(super) fn tile(call: &Call) -> Result<Type> {
    let repeats = match call.get("repeats") {
        Argument::Ints(repeats) if repeats.iter().all(|&count| count >= 0) => repeats,
        _ => return Err(call.error("repeats cannot be negative")),
    };
    let added = repeats.len().saturating_sub(call.tensor(0)?.shape.ndim().unwrap_or(0));
    rearranged(call, added as isize, &|extents| {
        let mut tiled = [&vec![Int(1); added], extents].concat();
        for (extent, &count) in tiled.iter_mut().rev().zip(repeats.iter().rev()) {
            *extent = sizes::simplified(PrimExpr::binary(Mul, extent.clone(), Int(count))?);
        }
        Ok(tiled)
    })
}

/// Fills in what `R.arange(end)` and a missing dtype stand for.
pub(super) fn complete_range(call: &mut Call) -> Result<()> {
    if call.arguments[1] == Argument::None {
        call.arguments[1] = Argument::Expr(Expr::size(Int(0)));
        call.arguments.swap(0, 1);
    }
    if call.arguments[3] == Argument::None {
        let is_float = |bound: &Expr| matches!(bound.ty(), Type::Prim(dtype) if dtype.is_float());
        let dtype = if call.operands().any(is_float) { DType::Float32 } else { DType::Int64 };
        call.arguments[3] = Argument::DType(dtype);
    }
    Ok(())
}

pub(super) fn arange(call: &Call) -> Result<Type> {
    let number = |bound: &Expr| match (bound.kind(), bound.ty()) {
        (ExprKind::Size(Int(value)), _) => Some(*value as f64),
        (ExprKind::Constant(Scalar::Int(value)), Type::Prim(_)) => Some(*value as f64),
        (ExprKind::Constant(Scalar::Float(value)), Type::Prim(_)) => Some(*value),
        _ => None,
    };
    let size = |bound: &Expr| match (bound.kind(), bound.ty()) {
        (ExprKind::Size(size), _) => Some(size.clone()),
        (ExprKind::Constant(Scalar::Int(value)), Type::Prim(_)) => {
            i64::try_from(*value).ok().map(Int)
        }
        _ => None,
    };
    let numbers: Vec<_> = call.operands().map(number).collect();
    let sizes: Vec<_> = call.operands().map(size).collect();
    let count = match (&sizes[..], &numbers[..]) {
        (_, [.., Some(0.0)]) => return Err(call.error("step cannot be 0")),
        ([Some(start), Some(end), Some(step)], _) => steps(start.clone(), end.clone(), step)?,
        (_, [Some(start), Some(end), Some(step)]) => match ((end - start) / step).ceil() {
            count if count < i64::MAX as f64 => Int(count as i64),
            _ => return Err(call.error("the range has no finite length")),
        },
        _ => return Err(call.error("the bounds and the step must be all numbers or all sizes")),
    };
    let count = if let Int(..0) = count { Int(0) } else { count };
    tensor(Shape::Known(vec![count]), call.dtype("dtype"))
}

/// `(end - start) / step`, rounded up.
fn steps(start: PrimExpr, end: PrimExpr, step: &PrimExpr) -> Result<PrimExpr> {
    let (span, step) = match *step {
        Int(step @ 1..) => (difference(end, start)?, step),
        Int(step) => (difference(start, end)?, step.saturating_neg()),
        _ => {
            let back = PrimExpr::binary(FloorDiv, difference(start, end)?, step.clone())?;
            return PrimExpr::binary(Sub, Int(0), back);
        }
    };
    sizes::quotient(PrimExpr::binary(Add, span, Int(step - 1))?, Int(step))
}
