//! Functions that work element by element and are not ufuncs.

use meshell_tensor::{
    BinaryOp as Binary, UnaryOp as Unary, binary, clip, concatenate, isclose, round, unary, where_,
};

use super::binding::*;
use super::type_info::largest_float;
use super::ufunc::deliver;

pub(super) const METHODS: &[Method] = methods! { "clip" => clipped, "round" => rounded };

pub(super) static FUNCTIONS: &[Native] = functions! {
    "clip" => clipped,
    "round" => rounded,
    "around" => rounded,
    "where" => choose,
    "isposinf" => {
        |_, args| computed(binary(Binary::Equal, args.bind(["x"])?[0].array()?, f64::INFINITY))
    },
    "isneginf" => {
        |_, args| computed(binary(Binary::Equal, args.bind(["x"])?[0].array()?, -f64::INFINITY))
    },
    "nan_to_num" => nan_to_num,
    "isclose" => |_, args| computed(closeness(args)),
    "allclose" => |_, args| Ok(all(&closeness(args)?)?.into()),
    "array_equal" => array_equal,
    "divmod" => |_, args| {
        let [a, b] = args.bind(["/x1", "/x2"])?;
        super::operators::divmod(&[a.operand()?, b.operand()?])
    },
    "diff" => diff,
};

fn clipped(_: &Interp, args: Args) -> Fallible {
    let [a, a_min, a_max, out, min, max] =
        args.bind(["a", "a_min?", "a_max?", "out?", "*min?", "*max?"])?;
    let bound = |names: [Arg; 2]| match names.map(|arg| arg.some().map(|_| arg)) {
        [Some(_), Some(_)] => Err(value_error("clip() takes a_min and a_max, or min and max")),
        [first, second] => first.or(second).map(|arg| arg.operand()).transpose(),
    };
    let (a, low, high) = (a.array()?, bound([a_min, min])?, bound([a_max, max])?);
    if on_gpu::holds(&a) {
        return deliver(on_gpu::clip(&a, low, high)?, out);
    }
    deliver(clip(&a, low.as_ref(), high.as_ref())?, out)
}

fn rounded(_: &Interp, args: Args) -> Fallible {
    let [a, decimals, out] = args.bind(["a", "decimals?", "out?"])?;
    let (a, decimals) = (a.array()?, decimals.or(0)?);
    deliver(
        if on_gpu::holds(&a) { on_gpu::round(&a, decimals)? } else { round(&a, decimals)? },
        out,
    )
}

fn choose(_: &Interp, args: Args) -> Fallible {
    let [condition, x, y] = args.bind(["/condition", "/x?", "/y?"])?;
    match (x.given(), y.given()) {
        (None, _) => Ok(array_tuple(condition.array()?.nonzero()?)),
        (_, None) => fail!(value_error, "either both or neither of x and y should be given"),
        _ => array(where_(&condition.array()?, &x.operand()?, &y.operand()?)),
    }
}

fn nan_to_num(_: &Interp, args: Args) -> Fallible {
    let [x, nan, posinf, neginf] = args.bind(["x", "*nan?", "*posinf?", "*neginf?"])?;
    let x = x.array()?;
    let result = x.copy()?;
    if x.dtype().is_float() {
        let largest = largest_float(x.dtype());
        for (found, replacement) in [
            (unary(Unary::IsNan, &x)?, nan.or(0.0)?),
            (binary(Binary::Equal, &x, f64::INFINITY)?, posinf.or(largest)?),
            (binary(Binary::Equal, &x, f64::NEG_INFINITY)?, neginf.or(-largest)?),
        ] {
            result.assign(&[Index::Array(found)], &Tensor::scalar(x.dtype(), replacement)?)?;
        }
    }
    Ok(tensor_or_scalar(result)?)
}

fn closeness(args: Args) -> Fallible<Tensor> {
    let [a, b, rtol, atol, equal_nan] = args.bind(["a", "b", "rtol?", "atol?", "equal_nan?"])?;
    Ok(isclose(&a.operand()?, &b.operand()?, rtol.or(1e-5)?, atol.or(1e-8)?, equal_nan.or(false)?)?)
}

/// Where both are NaN.
pub(super) fn both_nan(a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
    Ok(binary(Binary::LogicalAnd, unary(Unary::IsNan, a)?, unary(Unary::IsNan, b)?)?)
}

/// A form of the tensor that can be compared: float8 has no arithmetic of its own.
pub(super) fn comparable(tensor: Tensor) -> Fallible<Tensor> {
    Ok(if tensor.dtype().is_float8() { tensor.astype(DType::Float32)? } else { tensor })
}

/// Whether two values are equal, if one of them is `None` or a string and so cannot be an array.
pub(super) fn equal_non_numbers(interp: &Interp, a: &Value, b: &Value) -> Result<Option<bool>> {
    match [a, b].map(|value| matches!(value, Value::None | Value::Str(_))) {
        [true, true] => interp.eq(a, b).map(Some),
        [false, false] => Ok(None),
        _ => Ok(Some(false)),
    }
}

fn array_equal(interp: &Interp, args: Args) -> Fallible {
    let [a, b, equal_nan] = args.bind(["a1", "a2", "equal_nan?"])?;
    if let Some(equal) = equal_non_numbers(interp, a.value(), b.value())? {
        return Ok(equal.into());
    }
    let (a, b) = (comparable(a.array()?)?, comparable(b.array()?)?);
    if a.shape() != b.shape() {
        return Ok(false.into());
    }
    let mut equal = binary(Binary::Equal, &a, &b)?;
    if equal_nan.or(false)? {
        equal = binary(Binary::LogicalOr, equal, both_nan(&a, &b)?)?;
    }
    Ok(all(&equal)?.into())
}

fn diff(_: &Interp, args: Args) -> Fallible {
    let [a, n, axis, prepend, append] = args.bind(["a", "n?", "axis?", "prepend?", "append?"])?;
    let (a, axis) = axis_of(a.array()?, Some(axis.or(-1)?))?;
    let mut edge_shape = a.shape().to_vec();
    edge_shape[axis] = 1;
    let parts = [prepend.opt_array()?, Some(a), append.opt_array()?].into_iter().flatten();
    let parts =
        parts.map(|part| if part.ndim() == 0 { part.broadcast_to(&edge_shape) } else { Ok(part) });
    let mut result = concatenate(&parts.collect::<Result<Vec<_>, _>>()?, Some(axis as isize))?;
    let op = if result.dtype() == DType::Bool { Binary::NotEqual } else { Binary::Subtract };
    let extent = result.shape()[axis];
    for left in (1..=extent).rev().take(n.or(1)?) {
        result = binary(op, result.narrow(axis, 1..left)?, result.narrow(axis, 0..left - 1)?)?;
    }
    Ok(tensor_value(result))
}
