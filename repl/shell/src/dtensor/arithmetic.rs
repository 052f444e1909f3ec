//! Python's operators and NumPy's ufuncs on DTensors, with NumPy's dtypes and results.

use super::step::apply_routine;
use super::terms::{
    apart, as_array, call, cast, common_dtype, dtype_of, shape_of, tensor_arg, term, term_arg,
};
use crate::errors::raise;
use crate::numpy::{binary_ufunc, comparison_ufunc, largest_float, unary_ufunc};
use meshell_api::DType;
use meshell_exec::eager::Routine;
use meshell_lang::prelude::*;
use meshell_tensor::{
    BinaryOp as Binary, Scalar, UnaryOp as Unary, binary_dtype, broadcast_shapes, unary_dtype,
};

/// `left op right`, unless one of them is nothing like an array.
pub(super) fn operator(
    interp: &Interp,
    op: BinaryOp,
    left: &Value,
    right: &Value,
) -> Result<Option<Value>> {
    let Some((a, b)) = term(interp, left)?.zip(term(interp, right)?) else { return Ok(None) };
    let result = match binary_ufunc(op) {
        Some(op) => binary_of_given(interp, op, [left, right], [a, b])?,
        None if op == BinaryOp::MatMul => matmul(interp, [a, b])?,
        None => {
            let part = |op| binary_of_given(interp, op, [left, right], [a.clone(), b.clone()]);
            Value::tuple([part(Binary::FloorDivide)?, part(Binary::Remainder)?])
        }
    };
    Ok(Some(result))
}

pub(super) fn comparison(
    interp: &Interp,
    op: CompareOp,
    x: Value,
    other: &Value,
) -> Result<Option<Value>> {
    let compare = |it| binary_of_given(interp, comparison_ufunc(op), [&x, other], [x.clone(), it]);
    term(interp, other)?.map(compare).transpose()
}

/// [`binary`] on the `terms` of what was `given`, in which an integer beyond int64 is weak too.
fn binary_of_given(
    interp: &Interp,
    op: Binary,
    given: [&Value; 2],
    mut terms: [Value; 2],
) -> Result<Value> {
    use Binary::*;
    if let Some(place) = given.iter().position(|it| matches!(it, Value::BigInt(_))) {
        let (dtype, number) = (dtype_of(&terms[1 - place]), interp.float(given[place])?);
        terms[place] = match op {
            _ if dtype == DType::UInt64 && dtype_of(&terms[place]) == dtype => terms[place].clone(),
            _ if dtype.is_float() => number.into(),
            Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => {
                f64::INFINITY.copysign(number).into()
            }
            _ if binary_dtype(op, dtype).is_float() => number.into(),
            _ => {
                let number = interp.repr(given[place])?;
                let problem = format!("Python integer {number} out of bounds for {dtype}");
                return Err(Exception::new(&exc::OVERFLOW_ERROR, problem));
            }
        };
    }
    binary(interp, op, terms)
}

pub(super) fn sign_operator(interp: &Interp, op: UnaryOp, x: &Value) -> Result<Value> {
    unary(interp, unary_ufunc(op), x)
}

/// The ufunc `name`, if there is one.
pub(super) fn ufunc(interp: &Interp, name: &str, args: Args) -> Result<Option<Value>> {
    if let Some(&op) = Unary::ALL.iter().find(|op| op.name() == name) {
        let [x] = args.bind(["/x"])?;
        return unary(interp, op, &term_arg(interp, x)?).map(Some);
    }
    let Some(&op) = Binary::ALL.iter().find(|op| op.name() == name) else { return Ok(None) };
    let [a, b] = args.bind(["/x1", "/x2"])?;
    let terms = [term_arg(interp, a)?, term_arg(interp, b)?];
    binary_of_given(interp, op, [a.value(), b.value()], terms).map(Some)
}

fn undefined(name: &str, dtype: DType) -> Exception {
    type_error(format!("ufunc '{name}' is not supported for {dtype}; .astype() converts a DTensor"))
}

pub(super) fn unary(interp: &Interp, op: Unary, x: &Value) -> Result<Value> {
    use Unary::*;
    let own = dtype_of(x);
    let (dtype, is_signed) = (unary_dtype(op, own), own.is_float() || own.is_signed_int());
    let run = |name| call(interp, name, &[cast(interp, x, dtype)?]);
    match op {
        Negative | Positive | Sign if own == DType::Bool => Err(undefined(op.name(), own)),
        Invert if own.is_float() => Err(undefined(op.name(), own)),
        Positive => apart(interp, x.clone(), x),
        Absolute if !is_signed => apart(interp, x.clone(), x),
        Floor | Ceil | Trunc if !own.is_float() => apart(interp, x.clone(), x),
        Absolute | Fabs => run("abs"),
        Invert if own == DType::Bool => run("logical_not"),
        Invert => run("bitwise_not"),
        Rint => run("round"),
        IsNan | IsInf | IsFinite => {
            call(interp, op.name(), &[cast(interp, x, unary_dtype(Exp, own))?])
        }
        // Relax gives NaN the sign 0.
        Sign if own.is_float() => {
            call(interp, "where", &[unary(interp, IsNan, x)?, x.clone(), run("sign")?])
        }
        Reciprocal if own.is_float() => call(interp, "divide", &[1.0.into(), x.clone()]),
        Negative | Sign | Square | Floor | Ceil | Sqrt | Exp | Log | Sin | Cos | Tan | Tanh
        | Erf | LogicalNot => run(op.name()),
        _ => {
            let dtype = if op == Signbit { unary_dtype(Exp, own) } else { dtype };
            apply_routine(interp, &Routine::Unary(op.name().into()), &[cast(interp, x, dtype)?])
        }
    }
}

pub(super) fn binary(interp: &Interp, op: Binary, operands: [Value; 2]) -> Result<Value> {
    use Binary::*;
    let common = common_dtype(&operands);
    let is_beyond = |value: &Value| matches!(value, Value::Int(number) if Scalar::from(*number).check_fits(common).is_err());
    let dtype = match op {
        Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => match common {
            DType::Bool => DType::UInt8,
            DType::Float64 if !operands.iter().any(|it| dtype_of(it).is_float()) => {
                return compare_across_signs(interp, op, &operands);
            }
            DType::UInt64 if operands.iter().any(is_beyond) => DType::Float64,
            _ if operands.iter().any(is_beyond) => DType::Int64,
            _ => common,
        },
        _ => binary_dtype(op, common),
    };
    let name = match op {
        Fmax if !dtype.is_float() => return binary(interp, Maximum, operands),
        Fmin if !dtype.is_float() => return binary(interp, Minimum, operands),
        Subtract if dtype == DType::Bool => return Err(undefined(op.name(), dtype)),
        BitwiseAnd | BitwiseOr | BitwiseXor | LeftShift | RightShift if dtype.is_float() => {
            return Err(undefined(op.name(), dtype));
        }
        Power if !dtype.is_float() && matches!(operands[1], Value::Int(..0)) => {
            return Err(value_error("Integers to negative integer powers are not allowed."));
        }
        Add | BitwiseOr | Maximum if dtype == DType::Bool => "logical_or",
        Multiply | BitwiseAnd | Minimum if dtype == DType::Bool => "logical_and",
        BitwiseXor if dtype == DType::Bool => "logical_xor",
        Remainder => "floor_mod",
        Fmod => "mod",
        _ => op.name(),
    };
    let (first, second) = (shape_of(&operands[0]), shape_of(&operands[1]));
    if first != second && !second.is_empty() {
        broadcast_shapes(&[first, second]).map_err(raise)?;
    }
    let operands = [cast(interp, &operands[0], dtype)?, cast(interp, &operands[1], dtype)?];
    match op {
        FloorDivide | Remainder if dtype.is_float() => divide_floats(interp, op, &operands, dtype),
        FloorDivide | Remainder | Fmod if !dtype.is_float() => {
            divide_ints(interp, name, operands, dtype)
        }
        Fmax | Fmin | Arctan2 | Hypot | Copysign | LogAddExp => {
            apply_routine(interp, &Routine::Binary(name.into()), &operands)
        }
        _ => call(interp, name, &operands),
    }
}

/// A uint64 beside a signed integer, which float64 would round.
fn compare_across_signs(interp: &Interp, op: Binary, [a, b]: &[Value; 2]) -> Result<Value> {
    let is_first = dtype_of(a).is_signed_int();
    let is_negative = call(interp, "less", &[if is_first { a } else { b }.clone(), Value::Int(0)])?;
    let holds_if_negative = match op {
        Binary::Less | Binary::LessEqual => is_first,
        Binary::Greater | Binary::GreaterEqual => !is_first,
        _ => op == Binary::NotEqual,
    };
    let unsigned = [cast(interp, a, DType::UInt64)?, cast(interp, b, DType::UInt64)?];
    call(interp, "where", &[is_negative, holds_if_negative.into(), binary(interp, op, unsigned)?])
}

/// As in NumPy, dividing by zero gives zero.
fn divide_ints(interp: &Interp, name: &str, [a, b]: [Value; 2], dtype: DType) -> Result<Value> {
    if matches!(b, Value::Int(divisor) if divisor != 0) {
        return call(interp, name, &[a, b]);
    }
    let b = as_array(interp, &b, dtype)?;
    let is_zero = call(interp, "equal", &[b.clone(), Value::Int(0)])?;
    let divisor = call(interp, "where", &[is_zero.clone(), Value::Int(1), b])?;
    call(interp, "where", &[is_zero, Value::Int(0), call(interp, name, &[a, divisor])?])
}

/// Python's steps, in which `1.0 // 0.1` is 9. Relax's own would give 10.
fn divide_floats(
    interp: &Interp,
    op: Binary,
    operands: &[Value; 2],
    dtype: DType,
) -> Result<Value> {
    let wide = |value| cast(interp, &as_array(interp, value, dtype)?, dtype.widened());
    let (a, b, zero) = (&wide(&operands[0])?, &wide(&operands[1])?, &Value::Float(0.0));
    let run = |name: &str, operands: &[&Value]| {
        call(interp, name, &operands.iter().copied().cloned().collect::<Vec<_>>())
    };
    let rest = &run("mod", &[a, b])?;
    let signs_differ =
        run("logical_xor", &[&run("less", &[rest, zero])?, &run("less", &[b, zero])?])?;
    let overshot = &run("logical_and", &[&signs_differ, &run("not_equal", &[rest, zero])?])?;
    let result = if op == Binary::Remainder {
        // A remainder of zero takes the divisor's sign.
        let signed_zero = run("multiply", &[&run("sign", &[b])?, zero])?;
        let rest = &run("where", &[overshot, &run("add", &[rest, b])?, rest])?;
        run("where", &[&run("equal", &[rest, zero])?, &signed_zero, rest])?
    } else {
        let whole = run("divide", &[&run("subtract", &[a, rest])?, b])?;
        let whole = run("subtract", &[&whole, &cast(interp, overshot, dtype.widened())?])?;
        run(
            "where",
            &[&run("equal", &[b, zero])?, &run("divide", &[a, b])?, &run("round", &[&whole])?],
        )?
    };
    cast(interp, &result, dtype)
}

pub(super) fn matmul(interp: &Interp, operands: [Value; 2]) -> Result<Value> {
    let dtype = common_dtype(&operands);
    let work = if dtype == DType::Bool { DType::Int64 } else { dtype };
    let [a, b] = operands.each_ref().map(|operand| as_array(interp, operand, work));
    let product =
        call(interp, "matmul", &[a?, b?]).map_err(|error| match error.is(&exc::TYPE_ERROR) {
            // The dtypes agree, so it is the shapes, for which NumPy raises this.
            true => value_error(error.message(interp)),
            false => error,
        });
    cast(interp, &product?, dtype)
}

pub(super) fn dot(interp: &Interp, args: Args) -> Result<Value> {
    let [a, b] = args.bind(["a", "b"])?;
    let operands = [tensor_arg(interp, a)?, tensor_arg(interp, b)?];
    match operands.each_ref().map(|operand| shape_of(operand).len()) {
        [0, _] | [_, 0] => binary(interp, Binary::Multiply, operands),
        [1, _] | [_, 1 | 2] => matmul(interp, operands),
        _ => Err(unsupported("dot() of stacks of matrices on DTensors; `@` multiplies them")),
    }
}

pub(super) fn select(interp: &Interp, [condition, a, b]: [Value; 3]) -> Result<Value> {
    let dtype = common_dtype(&[a.clone(), b.clone()]);
    let is_number = |value: &Value| !matches!(value, Value::Object(_));
    let a = if is_number(&b) { as_array(interp, &a, dtype)? } else { cast(interp, &a, dtype)? };
    call(interp, "where", &[cast(interp, &condition, DType::Bool)?, a, cast(interp, &b, dtype)?])
}

pub(super) fn nan_to_num(interp: &Interp, args: Args) -> Result<Value> {
    let [x, nan, above, below] = args.bind(["x", "*nan?", "*posinf?", "*neginf?"])?;
    let x = tensor_arg(interp, x)?;
    let dtype = dtype_of(&x);
    if !dtype.is_float() {
        return apart(interp, x.clone(), &x);
    }
    let most = largest_float(dtype);
    let equals = |bound: f64| call(interp, "equal", &[x.clone(), bound.into()]);
    let replacements: [(Value, f64); 3] = [
        (unary(interp, Unary::IsNan, &x)?, nan.or(0.0)?),
        (equals(f64::INFINITY)?, above.or(most)?),
        (equals(f64::NEG_INFINITY)?, below.or(-most)?),
    ];
    let replace =
        |kept, (mask, value): (Value, f64)| call(interp, "where", &[mask, value.into(), kept]);
    replacements.into_iter().try_fold(x, replace)
}

pub(super) fn clip(interp: &Interp, args: Args) -> Result<Value> {
    let [x, low, high, min, max] = args.bind(["a", "a_min?", "a_max?", "*min?", "*max?"])?;
    let mut clipped = term_arg(interp, x)?;
    let bounds = [
        (Binary::Maximum, low),
        (Binary::Maximum, min),
        (Binary::Minimum, high),
        (Binary::Minimum, max),
    ];
    for (op, bound) in bounds.into_iter().filter(|(_, bound)| bound.some().is_some()) {
        let bound = match (term_arg(interp, bound)?, meshell_tensor::int_range(dtype_of(&clipped)))
        {
            // A Python integer beyond every value of the dtype bounds nothing.
            (Value::Int(bound), Some(all))
                if op == Binary::Maximum && i128::from(bound) < *all.start() =>
            {
                continue;
            }
            (Value::Int(bound), Some(all))
                if op == Binary::Minimum && i128::from(bound) > *all.end() =>
            {
                continue;
            }
            (bound, _) => bound,
        };
        clipped = binary(interp, op, [clipped, bound])?;
    }
    apart(interp, clipped, x.value())
}

pub(super) fn round(interp: &Interp, args: Args) -> Result<Value> {
    let [x, decimals] = args.bind(["a", "decimals?"])?;
    let (x, decimals): (_, i32) = (tensor_arg(interp, x)?, decimals.or(0)?);
    let dtype = dtype_of(&x);
    if !dtype.is_float() && decimals >= 0 {
        return apart(interp, x.clone(), &x);
    }
    if decimals == 0 {
        return call(interp, "round", &[x]);
    }
    let scale = Value::Float(10f64.powf(f64::from(decimals).abs()));
    let [there, back] = [Binary::Multiply, Binary::Divide];
    let [there, back] = if decimals > 0 { [there, back] } else { [back, there] };
    let rounded = call(interp, "round", &[binary(interp, there, [x, scale.clone()])?])?;
    cast(interp, &binary(interp, back, [rounded, scale])?, dtype)
}
