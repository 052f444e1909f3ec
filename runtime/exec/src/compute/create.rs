//! Operators that make a tensor from numbers.

use super::Inputs;
use meshell_api::{DType, Result};
use meshell_tensor::{BinaryOp, Scalar, Tensor, binary_into};

pub(super) fn full(call: &Inputs) -> Result<Tensor> {
    fill_value(call)?.broadcast_to(&call.shape()?)
}

/// It is converted as by `R.astype`.
pub(super) fn fill_value(call: &Inputs) -> Result<Tensor> {
    let value = call.number(1)?;
    Tensor::scalar(value.default_dtype(), value)?.to_dtype(call.dtype())
}

/// Those of `R.arange`, in the dtype in which it counts.
pub(super) fn start_and_step(call: &Inputs) -> Result<[Tensor; 2]> {
    let (start, step) = (call.number(0)?, call.number(2)?);
    let is_whole = start.to_int().and(step.to_int()).is_some();
    let dtype = if is_whole { DType::Int64 } else { DType::Float64 };
    Ok([Tensor::scalar(dtype, start)?, Tensor::scalar(dtype, step)?])
}

/// Each element is `start + place * step`, converted afterwards.
pub(super) fn arange(call: &Inputs) -> Result<Tensor> {
    let ([start, step], count) = (start_and_step(call)?, call.shape()?[0] as u64);
    let dtype = step.dtype();
    let values = Tensor::arange(Scalar::Int(0), count.into(), Scalar::Int(1), Some(dtype))?;
    binary_into(BinaryOp::Multiply, &values, step, &values)?;
    binary_into(BinaryOp::Add, &values, start, &values).map(|()| values)
}

/// The `k` of `R.tril` and `R.triu`, held within the matrix.
pub(super) fn diagonal(call: &Inputs) -> Result<isize> {
    let reach = call.tensor(0)?.shape().iter().copied().max().unwrap_or(0) as i128;
    Ok(call.integer(1)?.clamp(-reach, reach) as isize)
}
