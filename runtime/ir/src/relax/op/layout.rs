//! The type rules of operators that make tensors or rearrange their elements.

use super::rules::{common_dtype, like, must_agree, tensor};
use super::{Argument, Call};
use crate::BinaryOp::{Add, Max, Min, Mul, Sub};
use crate::PrimExpr::{self, Int};
use crate::relax::Expr;
use crate::{Shape, TensorType, TupleType, Type, sizes};
use meshell_api::Result;

/// The first operand with other extents. If only its rank is known, that changes by `added`.
pub(super) fn rearranged(
    call: &Call,
    added: isize,
    rearrange: &dyn Fn(&[PrimExpr]) -> Result<Vec<PrimExpr>>,
) -> Result<Type> {
    let input = call.tensor(0)?;
    let shape = match &input.shape {
        Shape::Known(extents) => Shape::Known(rearrange(extents)?),
        Shape::Rank(ndim) => ndim.checked_add_signed(added).map_or(Shape::Unknown, Shape::Rank),
        Shape::Unknown => Shape::Unknown,
    };
    tensor(shape, input.dtype)
}

fn stated_shape(call: &Call) -> Result<&Shape> {
    match call.get("shape") {
        Argument::Expr(shape) if let Type::Shape(shape) = shape.ty() => Ok(shape),
        _ => Err(call.error("shape must be an R.Shape or a list of sizes")),
    }
}

fn listed_axes(call: &Call) -> isize {
    if let Argument::Ints(axes) = call.get("axis") { axes.len() as isize } else { isize::MAX }
}

pub(super) fn filled(call: &Call) -> Result<Type> {
    let fill = call.operand(1).tensor();
    super::rules::require_scalar(call, 1, "fill_value")?;
    tensor(stated_shape(call)?.clone(), call.dtype("dtype").or(fill.and_then(|fill| fill.dtype)))
}

pub(super) fn broadcast_to(call: &Call) -> Result<Type> {
    let (input, shape) = (call.tensor(0)?, stated_shape(call)?);
    if input.shape.ndim().zip(shape.ndim()).is_some_and(|(from, to)| from > to) {
        return Err(call.error("the shape has fewer axes than the tensor"));
    }
    if let (Shape::Known(from), Shape::Known(to)) = (&input.shape, shape) {
        let mut pairs = from.iter().rev().zip(to.iter().rev()).filter(|(from, _)| **from != Int(1));
        pairs.try_for_each(|(from, to)| must_agree(call, "the extents", from, to))?;
    }
    tensor(shape.clone(), input.dtype)
}

/// Works out an extent of -1, and of 0, which copies the input's.
pub(super) fn complete_shape(call: &mut Call) -> Result<()> {
    let Shape::Known(mut extents) = stated_shape(call)?.clone() else { return Ok(()) };
    if !extents.iter().any(|extent| matches!(extent, Int(..=0))) {
        return Ok(());
    }
    let Shape::Known(old) = &call.tensor(0)?.shape else {
        return Err(call.error("an extent of -1 or 0 needs a tensor whose shape is known"));
    };
    extents.iter_mut().zip(old).filter(|(new, _)| **new == Int(0)).for_each(|(new, old)| {
        *new = old.clone();
    });
    if let Some(open) = extents.iter().position(|extent| *extent == Int(-1)) {
        extents[open] = Int(1);
        if !extents.iter().any(|extent| matches!(extent, Int(..0))) {
            extents[open] = sizes::quotient(sizes::product(old)?, sizes::product(&extents)?)?;
        }
    }
    if extents.iter().any(|extent| matches!(extent, Int(..0))) {
        return Err(call.error("one extent can be -1, and no other negative"));
    }
    call.arguments[1] = Argument::Expr(Expr::shape(extents));
    Ok(())
}

pub(super) fn reshape(call: &Call) -> Result<Type> {
    let (input, shape) = (call.tensor(0)?, stated_shape(call)?);
    if let (Shape::Known(old), Shape::Known(new)) = (&input.shape, shape) {
        must_agree(call, "the element counts", &sizes::product(old)?, &sizes::product(new)?)?;
    }
    tensor(shape.clone(), input.dtype)
}

pub(super) fn flatten(call: &Call) -> Result<Type> {
    let input = call.tensor(0)?;
    match &input.shape {
        Shape::Known(extents) => tensor(Shape::Known(vec![sizes::product(extents)?]), input.dtype),
        _ => tensor(Shape::Rank(1), input.dtype),
    }
}

pub(super) fn cumulative(call: &Call) -> Result<Type> {
    match (call.int("axis"), flatten(call)?) {
        (None, Type::Tensor(flat)) => tensor(flat.shape, call.dtype("dtype").or(flat.dtype)),
        _ => like(call),
    }
}

pub(super) fn permute_dims(call: &Call) -> Result<Type> {
    rearranged(call, 0, &|extents| match call.axes(extents.len())? {
        None => Ok(extents.iter().rev().cloned().collect()),
        Some(order) if order.len() == extents.len() => {
            Ok(order.into_iter().map(|axis| extents[axis].clone()).collect())
        }
        Some(_) => Err(call.error("axes must name every axis")),
    })
}

pub(super) fn expand_dims(call: &Call) -> Result<Type> {
    rearranged(call, listed_axes(call), &|extents| {
        let ndim = extents.len() + listed_axes(call).unsigned_abs();
        let mut added = call.axes(ndim)?.unwrap_or_default();
        added.sort_unstable();
        let mut extents = extents.to_vec();
        added.into_iter().for_each(|axis| extents.insert(axis, Int(1)));
        Ok(extents)
    })
}

pub(super) fn squeeze(call: &Call) -> Result<Type> {
    let (input, over_all) = (call.tensor(0)?, *call.get("axis") == Argument::None);
    if over_all && call.operand(0).extents().iter().any(|extent| !matches!(extent, Int(_))) {
        return tensor(Shape::Unknown, input.dtype);
    }
    rearranged(call, -listed_axes(call), &|extents| {
        let ones = || (0..extents.len()).filter(|&axis| extents[axis] == Int(1)).collect();
        let dropped = call.axes(extents.len())?.unwrap_or_else(ones);
        for &axis in &dropped {
            must_agree(call, "the extents", &extents[axis], &Int(1))?;
        }
        let kept = (0..extents.len()).filter(|axis| !dropped.contains(axis));
        Ok(kept.map(|axis| extents[axis].clone()).collect())
    })
}

pub(super) fn repeat(call: &Call) -> Result<Type> {
    let repeats = call.int("repeats").filter(|&repeats| repeats >= 0);
    let repeats = repeats.ok_or_else(|| call.error("repeats cannot be negative"))?;
    let mut result = cumulative(call)?;
    if let Type::Tensor(TensorType { shape: Shape::Known(extents), .. }) = &mut result {
        let axis = call.axis(call.int("axis").unwrap_or(0), extents.len())?;
        let extent = PrimExpr::binary(Mul, extents[axis].clone(), Int(repeats))?;
        extents[axis] = sizes::simplified(extent);
    }
    Ok(result)
}

pub(super) fn take(call: &Call) -> Result<Type> {
    let input = call.tensor(0)?;
    let (indices, dtype) = match call.operand(1) {
        Type::Prim(dtype) => (&Shape::Known(vec![]), Some(*dtype)),
        _ => call.tensor(1).map(|indices| (&indices.shape, indices.dtype))?,
    };
    if dtype.is_some_and(|dtype| !dtype.is_signed_int() && !dtype.is_unsigned_int()) {
        return Err(call.error("indices must be integers"));
    }
    if call.int("axis").is_none() && input.shape.ndim() != Some(1) {
        return Err(call.error("without an axis, x must be 1-D"));
    }
    let axis = input.shape.ndim().map(|ndim| call.axis(call.int("axis").unwrap_or(0), ndim));
    let shape = match (&input.shape, indices, axis.transpose()?) {
        (Shape::Known(extents), Shape::Known(picked), Some(axis)) => {
            Shape::Known([&extents[..axis], picked, &extents[axis + 1..]].concat())
        }
        (a, b, _) => a.ndim().zip(b.ndim()).map_or(Shape::Unknown, |(a, b)| Shape::Rank(a + b - 1)),
    };
    tensor(shape, input.dtype)
}

/// The tensors of the first operand, of which there is at least one.
pub(super) fn listed_tensors(call: &Call) -> Result<Vec<&TensorType>> {
    let parts: Option<Vec<&TensorType>> = match call.operand(0) {
        Type::Tuple(tuple) => tuple.fields().iter().map(Type::tensor).collect(),
        _ => None,
    };
    (parts.filter(|parts| !parts.is_empty()))
        .ok_or_else(|| call.error("tensors must be a tuple of one or more tensors"))
}

pub(super) fn concat(call: &Call) -> Result<Type> {
    let parts = listed_tensors(call)?;
    let (first, rest) = (parts[0], &parts[1..]);
    let (mut shape, mut dtype) = (first.shape.clone(), first.dtype);
    let axis =
        shape.ndim().map(|ndim| call.axis(call.int("axis").unwrap_or(0), ndim)).transpose()?;
    if let (Shape::Known(extents), Some(axis)) = (&mut shape, axis)
        && rest.iter().all(|part| (&part.shape, part.dtype) == (&first.shape, dtype))
    {
        extents[axis] = PrimExpr::binary(Mul, extents[axis].clone(), Int(rest.len() as i64 + 1))?;
        return tensor(shape, dtype);
    }
    for part in rest {
        dtype = common_dtype(call, dtype, part.dtype)?;
        if shape.ndim().zip(part.shape.ndim()).is_some_and(|(a, b)| a != b) {
            return Err(call.error("the tensors' ranks differ"));
        }
        let mut decided = false;
        if let (Shape::Known(ours), Shape::Known(theirs)) = (&mut shape, &part.shape) {
            decided = true;
            for (place, (ours, theirs)) in ours.iter_mut().zip(theirs).enumerate() {
                if Some(place) == axis {
                    *ours = PrimExpr::binary(Add, ours.clone(), theirs.clone())?;
                } else {
                    must_agree(call, "the extents", ours, theirs)?;
                    decided &= sizes::equal(ours, theirs).is_some();
                }
            }
        }
        if !decided {
            shape = shape.ndim().or(part.shape.ndim()).map_or(Shape::Unknown, Shape::Rank);
        }
    }
    tensor(shape, dtype)
}

pub(super) fn difference(end: PrimExpr, begin: PrimExpr) -> Result<PrimExpr> {
    PrimExpr::binary(Sub, end, begin).map(sizes::simplified)
}

fn ceil_div(size: PrimExpr, divisor: i64) -> Result<PrimExpr> {
    sizes::quotient(PrimExpr::binary(Add, size, Int(divisor - 1))?, Int(divisor))
}

pub(super) fn split(call: &Call) -> Result<Type> {
    let (input, cuts) = (call.tensor(0)?, call.get("indices_or_sections"));
    let count = match cuts {
        Argument::Int(sections @ 1..=10_000) => *sections as usize,
        Argument::Ints(places) => places.len() + 1,
        _ => return Err(call.error("there can be 1 to 10000 sections")),
    };
    let mut parts = vec![input.clone(); count];
    let mut begin = Int(0);
    for (place, part) in parts.iter_mut().enumerate() {
        let Shape::Known(extents) = &mut part.shape else { break };
        let axis = call.axis(call.int("axis").unwrap_or(0), extents.len())?;
        let whole = extents[axis].clone();
        let end = match cuts {
            _ if place + 1 == count => whole,
            Argument::Ints(places) => PrimExpr::binary(Min, Int(places[place].max(0)), whole)?,
            _ => PrimExpr::binary(Mul, ceil_div(whole, count as i64)?, Int(place as i64 + 1))?,
        };
        let extent = match cuts {
            Argument::Ints(places) if place > 0 => {
                let extent = difference(end, Int(places[place - 1].max(0)))?;
                PrimExpr::binary(Max, extent, Int(0))?
            }
            _ => difference(end.clone(), std::mem::replace(&mut begin, end))?,
        };
        extents[axis] = match extent {
            Int(..0) => {
                return Err(call.error(format!("the axis is too short for {count} sections")));
            }
            extent => extent,
        };
    }
    TupleType::new(parts.into_iter().map(Type::Tensor).collect()).map(Type::Tuple)
}
