//! NumPy's reductions on DTensors.

use super::arithmetic::binary;
use super::step::apply_routine;
use super::terms::{
    along, axes_argument, axes_of, call, call_with, cast, dtype_of, pieces, reshaped, shape_of,
    tensor_arg,
};
use crate::numpy::to_dtype;
use meshell_api::DType;
use meshell_exec::eager::Routine;
use meshell_ir::relax::Argument;
use meshell_lang::prelude::*;
use meshell_tensor::BinaryOp as Binary;

fn reduce(interp: &Interp, name: &str, x: Value, axes: &[usize], keepdims: bool) -> Result<Value> {
    let attributes = [("axis", axes_argument(axes)), ("keepdims", Argument::Bool(keepdims))];
    call_with(interp, name, attributes, &[x])
}

/// The dtype that `dtype=` names, or else that in which `name` adds up `x`.
fn total_dtype(interp: &Interp, name: &str, x: &Value, dtype: Arg) -> Result<DType> {
    Ok(match (dtype.some(), dtype_of(x)) {
        (Some(named), _) => to_dtype(interp, named)?,
        (None, own) if own.is_float() => own,
        _ if matches!(name, "mean" | "variance" | "std") => DType::Float64,
        (None, own) if own.is_unsigned_int() => DType::UInt64,
        _ => DType::Int64,
    })
}

/// `sum`, `prod` and `mean`.
pub(super) fn total(interp: &Interp, name: &str, args: Args) -> Result<Value> {
    let [x, axis, dtype, keepdims] = args.bind(["a", "axis?", "dtype?", "*keepdims?"])?;
    let x = tensor_arg(interp, x)?;
    let (axes, dtype) = (axes_of(&x, axis)?, total_dtype(interp, name, &x, dtype)?);
    reduce(interp, name, cast(interp, &x, dtype)?, &axes, keepdims.or(false)?)
}

/// `max` and `min`; as truths, they are `any` and `all`.
pub(super) fn extreme(interp: &Interp, name: &str, of_truths: bool, args: Args) -> Result<Value> {
    let [x, axis, keepdims] = args.bind(["a", "axis?", "*keepdims?"])?;
    let x = tensor_arg(interp, x)?;
    let axes = axes_of(&x, axis)?;
    if !of_truths {
        check_filled(name, &x, &axes)?;
    }
    let x = if of_truths { cast(interp, &x, DType::Bool)? } else { x };
    reduce(interp, name, x, &axes, keepdims.or(false)?)
}

fn check_filled(name: &str, x: &Value, axes: &[usize]) -> Result<()> {
    match axes.iter().find(|&&axis| shape_of(x)[axis] == 0) {
        Some(axis) => Err(value_error(format!("axis {axis} is empty, so it has no {name}"))),
        None => Ok(()),
    }
}

/// `argmax` and `argmin`.
pub(super) fn position(interp: &Interp, name: &str, args: Args) -> Result<Value> {
    let [x, axis, keepdims] = args.bind(["a", "axis?", "*keepdims?"])?;
    let x = tensor_arg(interp, x)?;
    check_filled(name, &x, &axes_of(&x, axis)?)?;
    let axis = axis.opt::<i64>()?.map_or(Argument::None, Argument::Int);
    call_with(
        interp,
        name,
        [("axis", axis), ("keepdims", Argument::Bool(keepdims.or(false)?))],
        &[x],
    )
}

/// `variance` and `std`. Along a cut axis they are made of sums, so that nothing is gathered.
pub(super) fn spread(interp: &Interp, name: &str, args: Args) -> Result<Value> {
    let [x, axis, dtype, ddof, keepdims] =
        args.bind(["a", "axis?", "dtype?", "*ddof?", "*keepdims?"])?;
    let (x, ddof, keepdims) = (tensor_arg(interp, x)?, ddof.or(0.0)?, keepdims.or(false)?);
    let (axes, dtype) = (axes_of(&x, axis)?, total_dtype(interp, name, &x, dtype)?);
    if !dtype.is_float() {
        return Err(unsupported(format!("a {name} of DTensors in {dtype}")));
    }
    if ddof == 0.0 && axes.iter().all(|&axis| pieces(&x, axis) == 1) {
        return reduce(interp, name, cast(interp, &x, dtype)?, &axes, keepdims);
    }
    let count: f64 = axes.iter().map(|&axis| shape_of(&x)[axis] as f64).product();
    let x = cast(interp, &x, dtype.widened())?;
    let mean = reduce(interp, "mean", x.clone(), &axes, true)?;
    let squares = call(interp, "square", &[call(interp, "subtract", &[x, mean])?])?;
    let sum = reduce(interp, "sum", squares, &axes, keepdims)?;
    let variance = call(interp, "divide", &[sum, (count - ddof).max(0.0).into()])?;
    let result = if name == "std" { call(interp, "sqrt", &[variance])? } else { variance };
    cast(interp, &result, dtype)
}

pub(super) fn cumsum(interp: &Interp, args: Args) -> Result<Value> {
    let [x, axis, dtype] = args.bind(["a", "axis?", "dtype?"])?;
    let x = tensor_arg(interp, x)?;
    let x = if shape_of(&x).is_empty() { reshaped(interp, &x, &[1])? } else { x };
    let dtype = Argument::DType(total_dtype(interp, "cumsum", &x, dtype)?);
    let (x, axis) = along(interp, &x, axis.opt()?)?;
    call_with(interp, "cumsum", [("axis", Argument::Int(axis as i64)), ("dtype", dtype)], &[x])
}

pub(super) fn cumprod(interp: &Interp, args: Args) -> Result<Value> {
    let [x, axis, dtype] = args.bind(["a", "axis?", "dtype?"])?;
    let x = tensor_arg(interp, x)?;
    let x = cast(interp, &x, total_dtype(interp, "cumprod", &x, dtype)?)?;
    let (x, axis) = along(interp, &x, axis.opt()?)?;
    apply_routine(interp, &Routine::Cumprod(axis), &[x])
}

pub(super) fn count_nonzero(interp: &Interp, args: Args) -> Result<Value> {
    let [x, axis, keepdims] = args.bind(["a", "axis?", "*keepdims?"])?;
    let truths = cast(interp, &tensor_arg(interp, x)?, DType::Bool)?;
    let axes = axes_of(&truths, axis)?;
    reduce(interp, "sum", cast(interp, &truths, DType::Int64)?, &axes, keepdims.or(false)?)
}

pub(super) fn ptp(interp: &Interp, args: Args) -> Result<Value> {
    let [most, least] = ["max", "min"].map(|name| extreme(interp, name, false, args));
    binary(interp, Binary::Subtract, [most?, least?])
}
