//! Operators that combine the elements along axes. Their results keep the operand's dtype.

use super::Inputs;
use super::elementwise::truncated_quotient;
use meshell_api::{DType, Result};
use meshell_tensor::{self as np, BinaryOp, Scalar, Tensor, UnaryOp, nn, resolve_axis};

pub(super) fn matmul(call: &Inputs) -> Result<Tensor> {
    let dtype = call.dtype();
    let operand = |place| match call.tensor(place)?.to_dtype(dtype)? {
        narrow if dtype.is_float8() => narrow.astype(DType::Float32),
        operand => Ok(operand),
    };
    np::matmul(&operand(0)?, &operand(1)?)
}

pub(super) fn sum(call: &Inputs) -> Result<Tensor> {
    let x = call.computable(0)?;
    x.sum(call.ints("axis").as_deref(), call.flag("keepdims"), Some(x.dtype()))
}

pub(super) fn product(call: &Inputs) -> Result<Tensor> {
    let x = call.computable(0)?;
    x.prod(call.ints("axis").as_deref(), call.flag("keepdims"), Some(x.dtype()))
}

pub(super) fn extreme(call: &Inputs, greatest: bool) -> Result<Tensor> {
    let (x, axes, keepdims) = (call.computable(0)?, call.ints("axis"), call.flag("keepdims"));
    if x.size() > 0 {
        let pick = if greatest { Tensor::max } else { Tensor::min };
        return pick(&x, axes.as_deref(), keepdims);
    }
    // An empty shard gives the value that loses to every other worker's.
    let [least, most]: [Scalar; 2] = match np::int_range(x.dtype()) {
        Some(range) => [(*range.start()).into(), (*range.end()).into()],
        None if x.dtype() == DType::Bool => [false.into(), true.into()],
        None => [f64::NEG_INFINITY.into(), f64::INFINITY.into()],
    };
    Tensor::full(x.dtype(), &call.shape()?, if greatest { least } else { most })
}

pub(super) fn mean(call: &Inputs) -> Result<Tensor> {
    mean_of(&call.computable(0)?, call.ints("axis").as_deref(), call.flag("keepdims"))
}

/// Integers add up in 64 bits, and their mean is rounded towards zero.
fn mean_of(x: &Tensor, axes: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
    if x.dtype().is_float() {
        return x.mean(axes, keepdims, None);
    }
    let sum = x.sum(axes, keepdims, None)?;
    let count = (x.size() / sum.size().max(1)).max(1);
    truncated_quotient(&sum, &Tensor::scalar(sum.dtype(), count as u64)?)
}

pub(super) fn variance(call: &Inputs) -> Result<Tensor> {
    let (x, axes, keepdims) = (call.computable(0)?, call.ints("axis"), call.flag("keepdims"));
    if x.dtype().is_float() {
        return x.var(axes.as_deref(), keepdims, 0.0);
    }
    let mean = mean_of(&x, axes.as_deref(), true)?;
    // In this order, unsigned integers do not wrap around.
    let [high, low] = [BinaryOp::Maximum, BinaryOp::Minimum].map(|op| np::binary(op, &x, &mean));
    let distance = np::binary(BinaryOp::Subtract, high?, low?)?;
    mean_of(&np::unary(UnaryOp::Square, &distance)?, axes.as_deref(), keepdims)
}

pub(super) fn deviation(call: &Inputs) -> Result<Tensor> {
    match call.computable(0)? {
        x if x.dtype().is_float() => {
            x.std(call.ints("axis").as_deref(), call.flag("keepdims"), 0.0)
        }
        _ => np::unary(UnaryOp::Sqrt, &variance(call)?.astype(DType::Float64)?),
    }
}

pub(super) fn cumsum(call: &Inputs) -> Result<Tensor> {
    let (dtype, shape) = (call.dtype(), call.shape()?);
    let x = call.tensor(0)?.to_dtype(dtype)?.reshape(&shape)?;
    let axis = resolve_axis(call.int("axis").unwrap_or(0), shape.len())?;
    let totals = |terms: Tensor| {
        let terms = if dtype.is_float8() { terms.astype(dtype.widened())? } else { terms };
        terms.cumsum(Some(axis as isize), Some(terms.dtype()))
    };
    if !call.flag("exclusive") {
        return totals(x);
    }
    let (shifted, extent) = (Tensor::zeros(dtype, &shape)?, shape[axis]);
    if extent > 1 {
        shifted.narrow(axis, 1..extent)?.copy_from(&totals(x.narrow(axis, 0..extent - 1)?)?)?;
    }
    Ok(shifted)
}

pub(super) fn layer_norm(call: &Inputs) -> Result<Tensor> {
    let scale = call.flag("scale").then_some(call.tensor(1)?);
    let shift = call.flag("center").then_some(call.tensor(2)?);
    let (axes, epsilon) = norm_attributes(call);
    nn::layer_norm(call.tensor(0)?, scale, shift, &axes, epsilon)
}

pub(super) fn rms_norm(call: &Inputs) -> Result<Tensor> {
    let (axes, epsilon) = norm_attributes(call);
    nn::rms_norm(call.tensor(0)?, call.tensor(1)?, &axes, epsilon)
}

fn norm_attributes(call: &Inputs) -> (Vec<isize>, f64) {
    (call.ints("axes").unwrap_or_default(), call.float("epsilon").unwrap_or_default())
}
