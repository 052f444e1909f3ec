//! The methods that reduce along axes.

use meshell_exec::compute::Operation;
use meshell_ir::relax::Argument;

use super::super::binding::*;
use super::super::reductions::{Fold, Over};
use super::{call, run, working};

/// A host tensor with the same dtype, number of axes and empty axes.
fn stand_in(a: &Tensor) -> Fallible<Tensor> {
    let shape: Vec<usize> = a.shape().iter().map(|&extent| extent.min(1)).collect();
    Ok(Tensor::zeros(a.dtype(), &shape)?)
}

/// `R.name` over the axes of `over`, in the dtype of `a`.
fn reduce(name: &str, a: &Tensor, over: &Over) -> Fallible<Tensor> {
    let axes: Vec<i64> = over.resolve(a)?.into_iter().map(|axis| axis as i64).collect();
    if axes.is_empty() {
        return Ok(if name == "variance" { call("subtract", &[a, a])? } else { a.copy()? });
    }
    let operation = Operation::named(name)?.with("axis", Argument::Ints(axes))?;
    run(operation.with("keepdims", Argument::Bool(over.keepdims))?, &[a])
}

/// [`Over::fold`] on a GPU.
pub fn fold(over: &Over, fold: Fold, a: &Tensor) -> Fallible<Tensor> {
    let dtype = over.fold(fold, &stand_in(a)?)?.dtype();
    let is_bool = dtype == DType::Bool;
    let name = match fold {
        Fold::Sum if !is_bool => "sum",
        Fold::Prod | Fold::All => "prod",
        Fold::Sum | Fold::Any | Fold::Max => "max",
        Fold::Min => "min",
    };
    let terms = a.to_dtype(dtype)?;
    // Bools may be any byte, so they are converted and not viewed.
    let terms = if is_bool { terms.astype(DType::UInt8)? } else { terms };
    Ok(reduce(name, &terms, over)?.to_dtype(dtype)?)
}

/// `a.mean(...)`.
pub fn mean(over: &Over, a: &Tensor, asked: Option<DType>) -> Fallible<Tensor> {
    let dtype = stand_in(a)?.mean(over.axes.as_deref(), over.keepdims, asked)?.dtype();
    reduce("mean", &a.to_dtype(dtype)?, over)
}

/// `a.var(...)`, or with `root`, `a.std(...)`.
pub fn spread(over: &Over, a: &Tensor, ddof: f64, root: bool) -> Fallible<Tensor> {
    let dtype = stand_in(a)?.var(over.axes.as_deref(), over.keepdims, 0.0)?.dtype();
    let mut result = reduce("variance", &a.to_dtype(working(dtype))?, over)?;
    if ddof != 0.0 {
        let count = over.resolve(a)?.iter().map(|&axis| a.shape()[axis] as f64).product::<f64>();
        let factor = Tensor::scalar(result.dtype(), count / (count - ddof).max(0.0))?;
        result = call("multiply", &[&result, &factor])?;
    }
    Ok(if root { call("sqrt", &[&result])? } else { result }.to_dtype(dtype)?)
}

/// `a.argmax(...)` or `a.argmin(...)`.
pub fn locate(fold: Fold, a: &Tensor, axis: Option<isize>, keepdims: bool) -> Fallible<Tensor> {
    let (name, find): (_, fn(&Tensor, _, _) -> _) =
        if fold == Fold::Max { ("argmax", Tensor::argmax) } else { ("argmin", Tensor::argmin) };
    let like = find(&stand_in(a)?, axis, keepdims)?;
    let a = if a.dtype() == DType::Bool { a.astype(DType::UInt8)? } else { a.clone() };
    let along = |axis: isize| Operation::named(name)?.with("axis", Argument::Int(axis as i64));
    let found = match axis.filter(|_| a.ndim() > 0) {
        Some(axis) => run(along(axis)?.with("keepdims", Argument::Bool(keepdims))?, &[&a])?,
        None => run(along(0)?, &[&a.ravel()?])?.reshape(like.shape())?,
    };
    Ok(found.to_dtype(like.dtype())?)
}

/// `a.cumsum(axis, dtype)`.
pub fn running_sum(a: &Tensor, axis: Option<isize>, asked: Option<DType>) -> Fallible<Tensor> {
    let dtype = stand_in(a)?.cumsum(axis, asked)?.dtype();
    let (a, axis) = axis_of(a.to_dtype(dtype)?, axis.filter(|_| a.ndim() > 0))?;
    let terms = if dtype == DType::Bool { a.astype(DType::Int64)? } else { a };
    let operation = Operation::named("cumsum")?.with("axis", Argument::Int(axis as i64))?;
    Ok(run(operation, &[&terms])?.to_dtype(dtype)?)
}
