//! Python's operators, and the methods made of them.

use meshell_tensor::{
    BinaryOp as Binary, UnaryOp as Unary, broadcast_shapes, int_range, result_type,
};

use super::super::binding::*;
use super::super::ufunc::Ufunc;
use super::{call, check_together, tensor_in, working};

fn stand_in(tensor: &Tensor) -> Fallible<Tensor> {
    Ok(Tensor::empty(tensor.dtype(), &[0])?)
}

/// [`Ufunc::apply`] where a GPU holds an operand or `out`.
pub fn apply(ufunc: Ufunc, operands: &[Operand], out: Option<&Tensor>) -> Fallible<Tensor> {
    let tensors = || operands.iter().filter_map(tensor_in);
    check_together(tensors(), out)?;
    let stand_ins = operands.iter().map(|operand| match operand {
        Operand::Tensor(tensor) if tensor.ndim() > 0 || super::holds(tensor) => {
            stand_in(tensor).map(Operand::from)
        }
        number => Ok(number.clone()),
    });
    let stand_ins = stand_ins.collect::<Fallible<Vec<_>>>()?;
    let dtype = ufunc.apply(&stand_ins, None)?.dtype();
    let shape = broadcast_shapes(&tensors().map(Tensor::shape).collect::<Vec<_>>())?;
    if let Some(out) = out {
        ufunc.apply(&stand_ins, Some(&stand_in(out)?))?;
        if broadcast_shapes(&[&shape, out.shape()])? != out.shape() {
            let [needed, found] = [&shape, out.shape()].map(text::shape);
            fail!(value_error, "the result has shape {needed}, and the output array {found}");
        }
    }
    let result = match (ufunc, operands) {
        (Ufunc::Unary(op), [x]) => unary(op, &in_dtype(x, dtype)?)?,
        (Ufunc::Binary(op), [a, b]) if is_comparison(op) => compare(op, a, b, &shape)?,
        (Ufunc::Binary(op), [a, b]) => binary(op, &in_dtype(a, dtype)?, &in_dtype(b, dtype)?)?,
        _ => unreachable!("a ufunc is given its own number of operands"),
    };
    match out {
        Some(out) => Ok(out.copy_from(&result).map(|()| out.clone())?),
        None => Ok(result),
    }
}

fn in_dtype(operand: &Operand, dtype: DType) -> Fallible<Tensor> {
    Ok(operand.to_tensor(dtype)?.to_dtype(dtype)?)
}

fn number(like: &Tensor, value: impl Into<Scalar>) -> Fallible<Tensor> {
    Ok(Tensor::scalar(like.dtype(), value)?)
}

/// The value of an operand that is a number, and so is known without waiting.
fn known(tensor: &Tensor) -> Option<f64> {
    (!super::holds(tensor)).then(|| tensor.item().ok()).flatten().map(Scalar::to_f64)
}

fn unary(op: Unary, x: &Tensor) -> Fallible<Tensor> {
    let has_sign = x.dtype().is_float() || x.dtype().is_signed_int();
    match op {
        Unary::Positive => Ok(x.copy()?),
        Unary::Absolute if !has_sign => Ok(x.copy()?),
        Unary::Absolute => call("abs", &[x]),
        Unary::Negative => call("negative", &[x]),
        Unary::Invert if x.dtype() == DType::Bool => call("logical_not", &[x]),
        Unary::Invert => call("bitwise_not", &[x]),
        _ => fail!(unsupported, "{} on a GPU", op.name()),
    }
}

/// `a` and `b` have the dtype of the result.
fn binary(op: Binary, a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
    use Binary::*;
    let is_bool = a.dtype() == DType::Bool;
    let name = match op {
        Add | BitwiseOr | Maximum if is_bool => "logical_or",
        Multiply | BitwiseAnd | Minimum if is_bool => "logical_and",
        BitwiseXor if is_bool => "logical_xor",
        FloorDivide | Remainder if a.dtype().is_float() => return divide_floats(op, a, b),
        FloorDivide | Remainder => return divide_ints(op, a, b),
        Power => return power(a, b),
        // Relax has NumPy's names for the rest.
        _ => op.name(),
    };
    call(name, &[a, b])
}

fn power(a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
    let is_signed = b.dtype().is_signed_int() && b.size() > 0;
    if is_signed && call("min", &[b])?.item()?.to_f64() < 0.0 {
        fail!(value_error, "Integers to negative integer powers are not allowed.");
    }
    match known(b) {
        Some(2.0) => call("multiply", &[a, a]),
        Some(0.5) => call("sqrt", &[a]),
        _ => call("power", &[a, b]),
    }
}

/// As in NumPy, dividing by zero gives zero.
fn divide_ints(op: Binary, a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
    let name = if op == Binary::Remainder { "floor_mod" } else { "floor_divide" };
    if known(b).is_some_and(|divisor| divisor != 0.0) {
        return call(name, &[a, b]);
    }
    let zero = number(b, 0)?;
    let is_zero = call("equal", &[b, &zero])?;
    let divisor = call("where", &[&is_zero, &number(b, 1)?, b])?;
    call("where", &[&is_zero, &zero, &call(name, &[a, &divisor])?])
}

/// Python's steps, in which `1.0 // 0.1` is 9. Relax's own would give 10.
fn divide_floats(op: Binary, a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
    let dtype = a.dtype();
    let (a, b) = (&a.to_dtype(working(dtype))?, &b.to_dtype(working(dtype))?);
    let (zero, rest) = (number(a, 0)?, call("mod", &[a, b])?);
    let signs = [call("less", &[&rest, &zero])?, call("less", &[b, &zero])?];
    let signs_differ = call("logical_xor", &[&signs[0], &signs[1]])?;
    let overshot = call("logical_and", &[&signs_differ, &call("not_equal", &[&rest, &zero])?])?;
    let result = if op == Binary::Remainder {
        // A remainder of zero takes the divisor's sign.
        let signed_zero = call("where", &[&signs[1], &number(a, -0.0)?, &zero])?;
        let rest = call("where", &[&overshot, &call("add", &[&rest, b])?, &rest])?;
        call("where", &[&call("equal", &[&rest, &zero])?, &signed_zero, &rest])?
    } else {
        let whole = call("divide", &[&call("subtract", &[a, &rest])?, b])?;
        let whole = call("round", &[&call("subtract", &[&whole, &overshot.astype(a.dtype())?])?])?;
        call("where", &[&call("equal", &[b, &zero])?, &call("divide", &[a, b])?, &whole])?
    };
    Ok(result.to_dtype(dtype)?)
}

fn is_comparison(op: Binary) -> bool {
    use Binary::*;
    matches!(op, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
}

/// Integers compare exactly, whatever their types.
fn compare(op: Binary, a: &Operand, b: &Operand, shape: &[usize]) -> Fallible<Tensor> {
    let common = result_type([a, b]);
    let in_common = |dtype| call(op.name(), &[&in_dtype(a, dtype)?, &in_dtype(b, dtype)?]);
    // What the host says when `a` and `b` stand for these.
    let verdict = |value: &dyn Fn(&Operand) -> Fallible<Operand>| -> Fallible<Tensor> {
        Ok(meshell_tensor::binary(op, value(a)?, value(b)?)?)
    };
    let is_beyond = |operand: &Operand| match (operand, int_range(common)) {
        (Operand::Weak(Scalar::Int(int)), Some(range)) => !range.contains(int),
        _ => false,
    };
    let tensors = [a, b].map(tensor_in);
    match tensors {
        [Some(tensor), None] | [None, Some(tensor)] if is_beyond(a) || is_beyond(b) => {
            let verdict = verdict(&|operand| match operand {
                Operand::Tensor(tensor) => Ok(Tensor::zeros(tensor.dtype(), &[])?.into()),
                weak => Ok(weak.clone()),
            })?;
            let result = tensor.empty_beside(DType::Bool, shape)?;
            Ok(result.copy_from(&verdict).map(|()| result)?)
        }
        [Some(x), Some(y)]
            if common.is_float() && !x.dtype().is_float() && !y.dtype().is_float() =>
        {
            let signed = if x.dtype().is_signed_int() { x } else { y };
            let if_negative =
                verdict(&|operand| Ok((-i64::from(operand.dtype().is_signed_int())).into()))?;
            let is_negative = call("less", &[signed, &number(signed, 0)?])?;
            call("where", &[&is_negative, &if_negative, &in_common(DType::UInt64)?])
        }
        _ if common == DType::Bool => in_common(DType::UInt8),
        _ => in_common(common),
    }
}

/// `a @ b`.
pub fn matmul(a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
    check_together([a, b], None)?;
    // The stand-ins keep the extents that have to agree, and have no rows or columns.
    let hollow = |tensor: &Tensor, from_end: usize| {
        let mut shape = tensor.shape().to_vec();
        if let Some(axis) = tensor.ndim().checked_sub(from_end).filter(|_| tensor.ndim() > 1) {
            shape[axis] = 0;
        }
        Tensor::zeros(tensor.dtype(), &[])?.broadcast_to(&shape)
    };
    let are_equal_vectors = a.ndim() == 1 && a.shape() == b.shape();
    let dtype = match are_equal_vectors {
        true => meshell_tensor::matmul(&stand_in(a)?, &stand_in(b)?)?.dtype(),
        false => meshell_tensor::matmul(&hollow(a, 2)?, &hollow(b, 1)?)?.dtype(),
    };
    let work = if dtype == DType::Bool { DType::Int64 } else { dtype };
    Ok(call("matmul", &[&a.to_dtype(work)?, &b.to_dtype(work)?])?.to_dtype(dtype)?)
}

/// `a.dot(b)`.
pub fn dot(a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
    match (a.ndim(), b.ndim()) {
        (0, _) | (_, 0) => apply(Ufunc::Binary(Binary::Multiply), &[a.into(), b.into()], None),
        (1, _) | (_, 1 | 2) => matmul(a, b),
        _ => fail!(unsupported, "dot() of stacks of matrices on a GPU; `@` multiplies them"),
    }
}

/// `x.clip(low, high)`.
pub fn clip(x: &Tensor, low: Option<Operand>, high: Option<Operand>) -> Fallible<Tensor> {
    let mut clipped = x.clone();
    for (op, bound) in [(Binary::Maximum, low), (Binary::Minimum, high)] {
        let bound = match (bound, int_range(x.dtype())) {
            (None, _) => continue,
            // A Python integer beyond every value of the dtype bounds nothing.
            (Some(Operand::Weak(Scalar::Int(bound))), Some(all)) => Operand::from(match op {
                Binary::Maximum => bound.max(*all.start()),
                _ => bound.min(*all.end()),
            }),
            (Some(bound), _) => bound,
        };
        clipped = Ufunc::Binary(op).apply(&[clipped.into(), bound], None)?;
    }
    Ok(if clipped.shares_storage(x) { x.copy()? } else { clipped })
}

/// `x.round(decimals)`.
pub fn round(x: &Tensor, decimals: i32) -> Fallible<Tensor> {
    let dtype = meshell_tensor::round(&stand_in(x)?, decimals)?.dtype();
    if decimals == 0 || decimals > 0 && !dtype.is_float() {
        return call("round", &[&x.to_dtype(dtype)?]);
    }
    let x = x.to_dtype(if dtype.is_float() { dtype } else { DType::Float64 })?;
    let scale = number(&x, 10f64.powf(f64::from(decimals).abs()))?;
    let [there, back] = if decimals > 0 { ["multiply", "divide"] } else { ["divide", "multiply"] };
    Ok(call(back, &[&call("round", &[&call(there, &[&x, &scale])?])?, &scale])?.to_dtype(dtype)?)
}
