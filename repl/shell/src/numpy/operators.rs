//! Python's operators on arrays and scalars. Any other host object is left to answer for itself.

use meshell_tensor::{BinaryOp as Binary, UnaryOp as Unary};

use super::binding::*;
use super::convert::{as_scalar, to_operand};
use super::ufunc::Ufunc;

/// `as_float` says that the operation is done in floats, so that an integer of any size will do.
fn operand(interp: &Interp, value: &Value, as_float: bool) -> Result<Option<Operand>> {
    if as_float && matches!(value, Value::BigInt(int) if i128::try_from(&**int).is_err()) {
        return Ok(Some(interp.float(value)?.into()));
    }
    use Value::{BigInt, Bool, Float, Int, List, Range, Tuple};
    let is_plain =
        matches!(value, Bool(_) | Int(_) | BigInt(_) | Float(_) | List(_) | Tuple(_) | Range(_));
    let is_ours = is_plain || as_tensor(value).is_some() || as_scalar(value).is_some();
    is_ours.then(|| to_operand(interp, value)).transpose()
}

fn holds_floats(value: &Value) -> bool {
    let dtype = as_tensor(value).map(Tensor::dtype).or(as_scalar(value).map(|(dtype, _)| dtype));
    dtype.is_some_and(DType::is_float)
}

/// The ufunc behind an operator; `None` for `@` and `divmod`.
pub fn binary_ufunc(op: BinaryOp) -> Option<Binary> {
    Some(match op {
        BinaryOp::Add => Binary::Add,
        BinaryOp::Sub => Binary::Subtract,
        BinaryOp::Mul => Binary::Multiply,
        BinaryOp::Div => Binary::Divide,
        BinaryOp::FloorDiv => Binary::FloorDivide,
        BinaryOp::Mod => Binary::Remainder,
        BinaryOp::Pow => Binary::Power,
        BinaryOp::LShift => Binary::LeftShift,
        BinaryOp::RShift => Binary::RightShift,
        BinaryOp::And => Binary::BitwiseAnd,
        BinaryOp::Or => Binary::BitwiseOr,
        BinaryOp::Xor => Binary::BitwiseXor,
        BinaryOp::MatMul | BinaryOp::DivMod => return None,
    })
}

pub fn unary_ufunc(op: UnaryOp) -> Unary {
    match op {
        UnaryOp::Neg => Unary::Negative,
        UnaryOp::Pos => Unary::Positive,
        UnaryOp::Invert => Unary::Invert,
        UnaryOp::Abs => Unary::Absolute,
    }
}

pub fn comparison_ufunc(op: CompareOp) -> Binary {
    match op {
        CompareOp::Eq => Binary::Equal,
        CompareOp::Ne => Binary::NotEqual,
        CompareOp::Lt => Binary::Less,
        CompareOp::Le => Binary::LessEqual,
        CompareOp::Gt => Binary::Greater,
        CompareOp::Ge => Binary::GreaterEqual,
    }
}

fn matmul(operands: &[Operand; 2]) -> Fallible<Tensor> {
    let [left, right] = operands.each_ref().map(|operand| operand.to_tensor(operand.dtype()));
    if on_gpu::is_involved(operands, None) {
        return on_gpu::matmul(&left?, &right?);
    }
    Ok(meshell_tensor::matmul(&left?, &right?)?)
}

pub(super) fn divmod(operands: &[Operand; 2]) -> Fallible {
    let apply = |op| computed(Ufunc::Binary(op).apply(operands, None));
    Ok(Value::tuple([apply(Binary::FloorDivide)?, apply(Binary::Remainder)?]))
}

pub(super) fn binary(
    interp: &Interp,
    op: BinaryOp,
    left: &Value,
    right: &Value,
) -> Result<Option<Value>> {
    let as_float = op == BinaryOp::Div || holds_floats(left) || holds_floats(right);
    let Some((left, right)) =
        operand(interp, left, as_float)?.zip(operand(interp, right, as_float)?)
    else {
        return Ok(None);
    };
    let operands = [left, right];
    let result = compute(interp, || match binary_ufunc(op).map(Ufunc::Binary) {
        Some(ufunc) => computed(ufunc.apply(&operands, None)),
        None if op == BinaryOp::MatMul => computed(matmul(&operands)),
        None => divmod(&operands),
    });
    result.map(Some)
}

pub(super) fn in_place(
    interp: &Interp,
    op: BinaryOp,
    target: &Tensor,
    other: &Value,
) -> Result<bool> {
    let Some(other) = operand(interp, other, target.dtype().is_float())? else { return Ok(false) };
    let operands = [target.into(), other];
    compute(interp, || match binary_ufunc(op).map(Ufunc::Binary) {
        Some(ufunc) => ufunc.apply(&operands, Some(target)).map(|_| true),
        None => super::ufunc::store(&matmul(&operands)?, target).map(|()| true),
    })
}

pub(super) fn unary(interp: &Interp, op: UnaryOp, tensor: &Tensor) -> Result<Option<Value>> {
    let ufunc = Ufunc::Unary(unary_ufunc(op));
    compute(interp, || computed(ufunc.apply(&[tensor.into()], None))).map(Some)
}

pub(super) fn compare(
    interp: &Interp,
    op: CompareOp,
    tensor: &Tensor,
    other: &Value,
) -> Result<Option<Value>> {
    let is_equality = matches!(op, CompareOp::Eq | CompareOp::Ne);
    let other = match operand(interp, other, true)? {
        Some(other) => other,
        // No element equals these, just as none equals NaN.
        None if is_equality && matches!(other, Value::None | Value::Str(_)) => f64::NAN.into(),
        None => return Ok(None),
    };
    let op = comparison_ufunc(op);
    let operands = [tensor.into(), other];
    let result = compute(interp, || match on_gpu::is_involved(&operands, None) {
        true => computed(on_gpu::apply(Ufunc::Binary(op), &operands, None)),
        false => computed(meshell_tensor::binary(op, &operands[0], &operands[1])),
    });
    result.map(Some)
}
