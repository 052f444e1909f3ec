//! The type rules of operators that compute, communicate or call.

use super::{Argument, Call};
use crate::relax::ExprKind;
use crate::{BinaryOp, DistType, PrimExpr, Shape, TensorType, TupleType, Type, sizes};
use meshell_api::{DType, Result};

pub(super) fn tensor(shape: Shape, dtype: Option<DType>) -> Result<Type> {
    Ok(Type::Tensor(TensorType::new(shape, dtype)))
}

/// The operand's shape, and its dtype unless the call names one.
pub(super) fn like(call: &Call) -> Result<Type> {
    let input = call.tensor(0)?;
    input.shape.ndim().map(|ndim| call.axes(ndim)).transpose()?;
    tensor(input.shape.clone(), call.dtype("dtype").or(input.dtype))
}

pub(super) fn clip(call: &Call) -> Result<Type> {
    require_scalar(call, 1, "min")?;
    require_scalar(call, 2, "max")?;
    like(call)
}

/// Fails if the operand at `place` is a tensor with axes.
pub(super) fn require_scalar(call: &Call, place: usize, name: &str) -> Result<()> {
    match call.operand(place).tensor() {
        Some(given) if given.shape.ndim() != Some(0) => {
            Err(call.error(format!("{name} must have the shape ()")))
        }
        _ => Ok(()),
    }
}

pub(super) fn like_float(call: &Call) -> Result<Type> {
    match call.tensor(0)?.dtype {
        Some(dtype) if !dtype.is_float() => Err(call.error("the dtype must be a float")),
        _ => like(call),
    }
}

pub(super) fn predicate(call: &Call) -> Result<Type> {
    tensor(call.tensor(0)?.shape.clone(), Some(DType::Bool))
}

pub(super) fn triangle(call: &Call) -> Result<Type> {
    match call.tensor(0)?.shape.ndim() {
        Some(0 | 1) => Err(call.error("the tensor needs two axes or more")),
        _ => like(call),
    }
}

pub(super) fn common_dtype(
    call: &Call,
    a: Option<DType>,
    b: Option<DType>,
) -> Result<Option<DType>> {
    match a.zip(b) {
        Some((a, b)) if a != b => Err(call.error(format!("the dtypes {a} and {b} differ"))),
        both => Ok(both.and(a)),
    }
}

/// Only the rank is known if the answer depends on a symbolic size.
fn broadcast(call: &Call, a: &Shape, b: &Shape) -> Result<Shape> {
    let (Shape::Known(a), Shape::Known(b)) = (a, b) else {
        return Ok(a.ndim().zip(b.ndim()).map_or(Shape::Unknown, |(a, b)| Shape::Rank(a.max(b))));
    };
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let (mut extents, mut decided) = (long.clone(), true);
    for (ours, theirs) in extents.iter_mut().rev().zip(short.iter().rev()) {
        match (&*ours, theirs) {
            (_, PrimExpr::Int(1)) => {}
            (PrimExpr::Int(1), _) => *ours = theirs.clone(),
            (PrimExpr::Int(a), PrimExpr::Int(b)) if a != b => {
                return Err(call.error(format!("the extents {a} and {b} do not broadcast")));
            }
            _ => decided &= sizes::equal(ours, theirs) == Some(true),
        }
    }
    Ok(if decided { Shape::Known(extents) } else { Shape::Rank(long.len()) })
}

/// The shape and dtype that the operands at `first` and after it combine to.
fn pair(call: &Call, first: usize) -> Result<(Shape, Option<DType>)> {
    let (a, b) = (call.tensor(first)?, call.tensor(first + 1)?);
    Ok((broadcast(call, &a.shape, &b.shape)?, common_dtype(call, a.dtype, b.dtype)?))
}

pub(super) fn arithmetic(call: &Call) -> Result<Type> {
    pair(call, 0).and_then(|(shape, dtype)| tensor(shape, dtype))
}

pub(super) fn comparison(call: &Call) -> Result<Type> {
    tensor(pair(call, 0)?.0, Some(DType::Bool))
}

pub(super) fn select(call: &Call) -> Result<Type> {
    let (condition, (shape, dtype)) = (call.tensor(0)?, pair(call, 1)?);
    if condition.dtype != Some(DType::Bool) {
        return Err(call.error("the condition's dtype must be bool"));
    }
    tensor(broadcast(call, &condition.shape, &shape)?, dtype)
}

pub(super) fn must_agree(call: &Call, what: &str, a: &PrimExpr, b: &PrimExpr) -> Result<()> {
    match sizes::equal(a, b) {
        Some(false) => Err(call.error(format!("{what} {a} and {b} differ"))),
        _ => Ok(()),
    }
}

pub(super) fn matmul(call: &Call) -> Result<Type> {
    let (a, b) = (call.tensor(0)?, call.tensor(1)?);
    let dtype = match call.dtype("out_dtype") {
        None => common_dtype(call, a.dtype, b.dtype)?,
        stated => stated,
    };
    let (m, n) = match (a.shape.ndim(), b.shape.ndim()) {
        (Some(0), _) | (_, Some(0)) => return Err(call.error("an operand has no axes")),
        (Some(m), Some(n)) => (m, n),
        _ => return tensor(Shape::Unknown, dtype),
    };
    let rank = Shape::Rank(m.max(n).max(2) - usize::from(m == 1) - usize::from(n == 1));
    let (Shape::Known(a), Shape::Known(b)) = (&a.shape, &b.shape) else {
        return tensor(rank, dtype);
    };
    let [(a_batch, a), (b_batch, b)] = [a, b].map(|all| all.split_at(all.len().saturating_sub(2)));
    must_agree(call, "the contracted extents", &a[a.len() - 1], &b[0])?;
    match broadcast(call, &Shape::Known(a_batch.to_vec()), &Shape::Known(b_batch.to_vec()))? {
        Shape::Known(batch) => {
            tensor(Shape::Known([&batch[..], &a[..a.len() - 1], &b[1..]].concat()), dtype)
        }
        _ => tensor(rank, dtype),
    }
}

fn reduced_shape(call: &Call) -> Result<Shape> {
    let (input, keeps) = (&call.tensor(0)?.shape, *call.get("keepdims") == Argument::Bool(true));
    let axes = input.ndim().map(|ndim| call.axes(ndim)).transpose()?.flatten();
    let over_all = *call.get("axis") == Argument::None;
    Ok(match (input, axes) {
        _ if over_all && !keeps => Shape::Known(vec![]),
        (Shape::Unknown, _) => Shape::Unknown,
        (_, None) => Shape::Known(vec![PrimExpr::Int(1); input.ndim().unwrap_or(0)]),
        (Shape::Rank(ndim), Some(axes)) => Shape::Rank(ndim - if keeps { 0 } else { axes.len() }),
        (Shape::Known(extents), Some(axes)) => {
            let kept = extents.iter().enumerate().filter_map(|(axis, extent)| {
                if axes.contains(&axis) {
                    keeps.then_some(PrimExpr::Int(1))
                } else {
                    Some(extent.clone())
                }
            });
            Shape::Known(kept.collect())
        }
    })
}

pub(super) fn reduction(call: &Call) -> Result<Type> {
    tensor(reduced_shape(call)?, call.tensor(0)?.dtype)
}

pub(super) fn position(call: &Call) -> Result<Type> {
    tensor(reduced_shape(call)?, Some(DType::Int64))
}

/// The weights have the extents of the normalised axes.
pub(super) fn norm(call: &Call) -> Result<Type> {
    let data = call.tensor(0)?;
    let axes = data.shape.ndim().map(|ndim| call.axes(ndim)).transpose()?.flatten();
    for place in 1..call.operands().count() {
        let weight = call.tensor(place)?;
        common_dtype(call, data.dtype, weight.dtype)?;
        let Some(axes) = &axes else { continue };
        if weight.shape.ndim().is_some_and(|ndim| ndim != axes.len()) {
            return Err(call.error("a weight needs one axis for each that is normalised"));
        }
        if let (Shape::Known(data), Shape::Known(weight)) = (&data.shape, &weight.shape) {
            let mut pairs = axes.iter().zip(weight);
            pairs.try_for_each(|(&axis, own)| must_agree(call, "the extents", &data[axis], own))?;
        }
    }
    like_float(call)
}

pub(super) fn same(call: &Call) -> Result<Type> {
    call.tensor(0).map(|_| call.operand(0).clone())
}

pub(super) fn allreduce(call: &Call) -> Result<Type> {
    match call.get("op_type") {
        Argument::Str(op) if ["sum", "prod", "min", "max", "avg"].contains(&&**op) => same(call),
        _ => Err(call.error("op_type is \"sum\", \"prod\", \"min\", \"max\" or \"avg\"")),
    }
}

/// The operand with its extent along `axis` multiplied or divided by the number of workers.
fn per_worker(call: &Call, op: BinaryOp) -> Result<Type> {
    let mut result = call.tensor(0)?.clone();
    let workers = call.int("num_workers").filter(|&workers| workers > 0);
    let workers = workers.ok_or_else(|| call.error("num_workers must be positive"))?;
    if let Shape::Known(extents) = &mut result.shape {
        let axis = call.axis(call.int("axis").unwrap_or(0), extents.len())?;
        if let (BinaryOp::FloorDiv, PrimExpr::Int(extent)) = (op, &extents[axis])
            && extent % workers != 0
        {
            return Err(call.error(format!("{workers} workers cannot share {extent} evenly")));
        }
        let (extent, workers) = (extents[axis].clone(), PrimExpr::Int(workers));
        extents[axis] = PrimExpr::spelled(op, extent, workers, crate::Spelling::Div)?;
    }
    Ok(Type::Tensor(result))
}

pub(super) fn gathered(call: &Call) -> Result<Type> {
    per_worker(call, BinaryOp::Mul)
}

pub(super) fn scattered(call: &Call) -> Result<Type> {
    per_worker(call, BinaryOp::FloorDiv)
}

/// A replica becomes a shard: a smaller tensor, or a DTensor with another placement.
pub(super) fn replica_to_shard(call: &Call) -> Result<Type> {
    let Type::DTensor(dist) = call.operand(0) else { return scattered(call) };
    let workers = call.int("num_workers").and_then(|workers| usize::try_from(workers).ok());
    if dist.placement().to_string() != "R" || dist.mesh().shape().first().copied() != workers {
        return Err(call.error("the input must be replicated on a 1-D mesh of num_workers"));
    }
    let axis = call.axis(call.int("axis").unwrap_or(0), dist.tensor().shape.ndim().unwrap_or(0))?;
    let placement = format!("S[{axis}]").parse()?;
    DistType::new(dist.tensor().clone(), dist.mesh().clone(), placement).map(Type::DTensor)
}

fn distributed(call: &Call) -> Result<Type> {
    let (Argument::Mesh(mesh), Argument::Placement(placement)) =
        (call.get("device_mesh"), call.get("placement"))
    else {
        return Err(call.error("a mesh and a placement are needed"));
    };
    DistType::new(call.tensor(0)?.clone(), mesh.clone(), placement.clone()).map(Type::DTensor)
}

pub(super) fn annotated(call: &Call) -> Result<Type> {
    distributed(call).and_then(|_| same(call))
}

pub(super) fn redistributed(call: &Call) -> Result<Type> {
    match call.operand(0) {
        Type::DTensor(_) | Type::Tensor(_) => distributed(call),
        _ => Err(call.error("input must be an R.DTensor, or an R.Tensor that every worker has")),
    }
}

pub(super) fn moved(call: &Call) -> Result<Type> {
    match (call.operand(0), call.get("dst_vdevice")) {
        (Type::Tensor(tensor), Argument::VDevice(device)) => {
            Ok(Type::Tensor(TensorType { vdevice: Some(device.clone()), ..tensor.clone() }))
        }
        _ => Err(call.error("data must be an R.Tensor")),
    }
}

pub(super) fn shape_of(call: &Call) -> Result<Type> {
    Ok(Type::Shape(call.tensor(0)?.shape.clone()))
}

/// What `ty_args` or `out_ty` says.
pub(super) fn stated(call: &Call) -> Result<Type> {
    match (call.get("ty_args"), call.get("out_ty")) {
        (Argument::Types(types), _) | (_, Argument::Types(types)) if !types.is_empty() => {
            match &types[..] {
                [only] => Ok(only.clone()),
                _ => TupleType::new(types.clone()).map(Type::Tuple),
            }
        }
        _ => Ok(Type::Any),
    }
}

/// The caller allocates the outputs, so their shapes must be known.
pub(super) fn allocated(call: &Call) -> Result<Type> {
    let is_sized =
        |ty: &Type| matches!(ty.tensor(), Some(TensorType { shape: Shape::Known(_), .. }));
    match call.get("out_ty") {
        Argument::Types(types) if !types.is_empty() && types.iter().all(is_sized) => stated(call),
        _ => Err(call.error("out_ty must be one or more tensor types with shapes")),
    }
}

pub(super) fn kernel(call: &Call) -> Result<Type> {
    match call.operands().next().map(|callee| (callee.kind(), callee.ty())) {
        Some((ExprKind::Global(_), Type::Any)) => allocated(call),
        _ => Err(call.error("func must name a T.prim_func of the module, as cls.name does")),
    }
}
