//! What the elementwise operators compute from one element of each operand.

use crate::tir::{Expr, ExprKind, Intrinsic, Op};
use meshell_api::{DType, Result};

/// `T.name(*args)`.
pub(super) fn math<const N: usize>(name: &str, args: [Expr; N]) -> Result<Expr> {
    Expr::call(Intrinsic::named(name).expect("lowerings call known functions"), args.into())
}

/// `a op b`, in the form that TVM's simplifier leaves.
pub(super) fn combine(op: Op, a: Expr, b: Expr) -> Result<Expr> {
    match (op, b.kind()) {
        (Op::Gt, _) => combine(Op::Lt, b, a),
        (Op::Ge, _) => combine(Op::Le, b, a),
        (Op::And | Op::Or, _) => Expr::binary(op, truth(a)?, truth(b)?),
        // TIR refuses a constant divisor of zero. This gives the same infinities and NaNs.
        (Op::Div, &ExprKind::Float(zero)) if zero == 0.0 => {
            Expr::binary(Op::Mul, a, Expr::float(1.0 / zero, b.dtype())?)
        }
        (Op::Mod, ExprKind::Float(0.0)) => math("fmod", [a, b]),
        _ if !is_index(a.dtype()) => Expr::binary(op, a, b),
        (Op::Mul | Op::Eq | Op::Ne, _) if a.as_int().is_some() => Expr::binary(op, b, a),
        (Op::Add | Op::Sub, _) => Expr::binary(op, a, b)?.simplified(),
        (Op::Mod, &ExprKind::Int(divisor @ -0x7fff_ffff..0)) => a.with(op, -divisor),
        _ => Expr::binary(op, a, b),
    }
}

/// Whether TVM treats values of this type as it does indices.
fn is_index(dtype: DType) -> bool {
    matches!(dtype, DType::Int32 | DType::Int64)
}

fn truth(x: Expr) -> Result<Expr> {
    if x.dtype() == DType::Bool { Ok(x) } else { x.with(Op::Ne, 0) }
}

/// `a op b` as the condition of a `T.Select`, where TVM widens `int32` as it does indices.
fn test(op: Op, a: &Expr, b: i128) -> Result<Expr> {
    let dtype =
        if is_index(a.dtype()) || a.dtype() == DType::Bool { DType::Int64 } else { a.dtype() };
    combine(op, a.clone().cast(dtype)?, Expr::int(b, dtype)?)
}

pub(crate) fn abs(x: Expr) -> Result<Expr> {
    if !x.dtype().is_signed_int() {
        return x.abs();
    }
    let negated = Expr::binary(Op::Sub, Expr::int(0, x.dtype())?, x.clone())?;
    Expr::select(test(Op::Ge, &x, 0)?, x, negated)
}

pub(crate) fn negative(x: Expr) -> Result<Expr> {
    match Expr::int(-1, x.dtype()) {
        Ok(minus_one) => Expr::binary(Op::Mul, x, minus_one),
        Err(_) => Expr::binary(Op::Sub, Expr::int(0, x.dtype())?, x),
    }
}

pub(crate) fn round(x: Expr) -> Result<Expr> {
    math("nearbyint", [x])
}

pub(crate) fn sign(x: Expr) -> Result<Expr> {
    let (zero, one) = (Expr::int(0, x.dtype())?, Expr::int(1, x.dtype())?);
    let otherwise = match Expr::int(-1, x.dtype()) {
        Ok(minus_one) => Expr::select(test(Op::Lt, &x, 0)?, minus_one, zero)?,
        Err(_) => zero,
    };
    Expr::select(test(Op::Gt, &x, 0)?, one, otherwise)
}

pub(crate) fn logical_not(x: Expr) -> Result<Expr> {
    truth(x)?.negation()
}

pub(crate) fn bitwise_not(x: Expr) -> Result<Expr> {
    math("bitwise_not", [x])
}

pub(crate) fn isnan(x: Expr) -> Result<Expr> {
    match x.dtype() {
        DType::Float32 | DType::Float64 => math("isnan", [x]),
        narrow if narrow.is_float() => math("isnan", [x.cast(DType::Float32)?]),
        _ => Ok(Expr::bool(false)),
    }
}

/// `|x| op infinity`, where `op` is `Eq` or `Ne`.
fn against_infinity(op: Op, x: &Expr) -> Result<Expr> {
    if !x.dtype().is_float() {
        return Ok(Expr::bool(op == Op::Ne));
    }
    Expr::binary(op, x.clone().abs()?, Expr::float(f64::INFINITY, x.dtype())?)
}

pub(crate) fn isinf(x: Expr) -> Result<Expr> {
    Expr::binary(Op::And, against_infinity(Op::Eq, &x)?, isnan(x)?.negation()?)
}

pub(crate) fn isfinite(x: Expr) -> Result<Expr> {
    let not_infinite = Expr::binary(Op::Or, against_infinity(Op::Ne, &x)?, isnan(x.clone())?)?;
    Expr::binary(Op::And, not_infinite, isnan(x)?.negation()?)
}

pub(crate) fn floor_divide([a, b]: [Expr; 2]) -> Result<Expr> {
    if a.dtype().is_float() {
        math("floor", [combine(Op::Div, a, b)?])
    } else {
        combine(Op::FloorDiv, a, b)
    }
}

pub(crate) fn floor_mod([a, b]: [Expr; 2]) -> Result<Expr> {
    if !a.dtype().is_float() {
        return combine(Op::FloorMod, a, b);
    }
    let whole = combine(Op::Mul, floor_divide([a.clone(), b.clone()])?, b)?;
    combine(Op::Sub, a, whole)
}

pub(crate) fn power(operands: [Expr; 2]) -> Result<Expr> {
    math("pow", operands)
}

pub(crate) fn logical_xor([a, b]: [Expr; 2]) -> Result<Expr> {
    math("bitwise_xor", [truth(a)?, truth(b)?])
}

/// The bitwise function `name`.
pub(super) fn bitwise(name: &str, [a, b]: [Expr; 2]) -> Result<Expr> {
    match name {
        "left_shift" | "right_shift" if b.as_int() == Some(0) => Ok(a),
        "left_shift" => math("shift_left", [a, b]),
        "right_shift" => math("shift_right", [a, b]),
        _ => math(name, [a, b]),
    }
}

pub(super) fn choose([condition, then, otherwise]: [Expr; 3]) -> Result<Expr> {
    Expr::select(test(Op::Gt, &condition, 0)?, then, otherwise)
}
