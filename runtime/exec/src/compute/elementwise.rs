//! Operators that compute each element from the same element of their operands.

use super::Inputs;
use meshell_api::{DType, Result};
use meshell_tensor::nn::{self, Activation};
use meshell_tensor::{self as np, BinaryOp, Operand, Scalar, Tensor, UnaryOp, int_range};

pub(super) fn unary(call: &Inputs, op: UnaryOp) -> Result<Tensor> {
    np::unary(op, &call.computable(0)?)
}

pub(super) fn binary(call: &Inputs, op: BinaryOp) -> Result<Tensor> {
    np::binary(op, call.computable(0)?, call.computable(1)?)
}

pub(super) fn activate(call: &Inputs, activation: Activation) -> Result<Tensor> {
    nn::activate(activation, call.tensor(0)?)
}

pub(super) fn round(call: &Inputs) -> Result<Tensor> {
    if call.dtype().is_float() { unary(call, UnaryOp::Rint) } else { call.tensor(0).cloned() }
}

/// The sign of NaN is 0.
pub(super) fn sign(call: &Inputs) -> Result<Tensor> {
    let x = call.computable(0)?;
    match x.dtype() {
        DType::Bool => Ok(x),
        dtype if dtype.is_float() => {
            let (zero, sign) = (Operand::Weak(0.into()), np::unary(UnaryOp::Sign, &x)?);
            np::where_(&np::unary(UnaryOp::IsNan, &x)?, &zero, &sign.into())
        }
        _ => np::unary(UnaryOp::Sign, &x),
    }
}

pub(super) fn rsqrt(call: &Inputs) -> Result<Tensor> {
    let root = np::unary(UnaryOp::Sqrt, &call.tensor(0)?.to_dtype(call.dtype().widened())?)?;
    np::unary_into(UnaryOp::Reciprocal, &root, &root).map(|()| root)
}

/// A quotient or a remainder. `Divide` rounds integers towards zero.
pub(super) fn division(call: &Inputs, op: BinaryOp) -> Result<Tensor> {
    let (a, b) = (call.computable(0)?, call.computable(1)?);
    if !call.dtype().is_float() {
        if !b.all(None, false)?.item()?.is_true() && !call.shape()?.contains(&0) {
            return Err(call.error(format!("{} division by zero", call.dtype())));
        }
        return if op == BinaryOp::Divide {
            truncated_quotient(&a, &b)
        } else {
            np::binary(op, a, b)
        };
    }
    if matches!(op, BinaryOp::Divide | BinaryOp::Fmod) {
        return np::binary(op, a, b);
    }
    // Relax rounds the quotient before its floor is taken, so 1.0 // 0.1 is 10, not Python's 9.
    let whole = np::binary(BinaryOp::Divide, a.to_dtype(a.dtype().widened())?, &b)?;
    np::unary_into(UnaryOp::Floor, &whole, &whole)?;
    if op == BinaryOp::Remainder {
        np::binary_into(BinaryOp::Multiply, &whole, b, &whole)?;
        np::binary_into(BinaryOp::Subtract, a, &whole, &whole)?;
    }
    Ok(whole)
}

pub(super) fn truncated_quotient(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    if !a.dtype().is_signed_int() {
        return np::binary(BinaryOp::FloorDivide, a, b);
    }
    let multiple = np::binary(BinaryOp::Subtract, a, np::binary(BinaryOp::Fmod, a, b)?)?;
    np::binary(BinaryOp::FloorDivide, multiple, b)
}

pub(super) fn clip(call: &Inputs) -> Result<Tensor> {
    let x = call.computable(0)?;
    let [low, high] = limits(call, x.dtype())?;
    let clipped = np::binary(BinaryOp::Minimum, &x, high)?;
    np::binary_into(BinaryOp::Maximum, &clipped, low, &clipped).map(|()| clipped)
}

/// Those of `R.clip`, in `dtype`.
pub(super) fn limits(call: &Inputs, dtype: DType) -> Result<[Tensor; 2]> {
    // A limit that the dtype cannot hold must not wrap around.
    let limit = |place| match (call.number(place)?, int_range(dtype)) {
        (Scalar::Float(limit), Some(_)) if limit.is_nan() => Err(call.error("a limit is NaN")),
        (limit, Some(range)) => {
            let whole = limit.to_int().unwrap_or(limit.to_f64() as i128);
            Tensor::scalar(dtype, whole.clamp(*range.start(), *range.end()))
        }
        (limit, None) => Tensor::scalar(dtype, limit),
    };
    Ok([limit(1)?, limit(2)?])
}

pub(super) fn select(call: &Inputs) -> Result<Tensor> {
    np::where_(call.tensor(0)?, &call.tensor(1)?.into(), &call.tensor(2)?.into())
}
