//! What NumPy's functions on DTensors are composed with: operands of any kind, and calls by name.

use super::handle::{Handle, has_dtensor};
use super::{notes, step};
use crate::disco::{ShapeObject, from_local};
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor, tensor_value, to_tensor};
use crate::script::to_local;
use meshell_api::{AxisPlacement, DType, TensorAxis};
use meshell_exec::Layout;
use meshell_exec::compute::Operation;
use meshell_ir::relax::Argument;
use meshell_lang::prelude::*;
use meshell_session::Local;
use meshell_tensor::{Scalar, Tensor, promote_types};
use std::ops::Range;

/// `R.name(*operands)`.
pub(super) fn call(interp: &Interp, name: &str, operands: &[Value]) -> Result<Value> {
    call_with(interp, name, [], operands)
}

/// `R.name(*operands, **attributes)`, on the host if no operand is a DTensor.
pub(super) fn call_with<const N: usize>(
    interp: &Interp,
    name: &str,
    attributes: [(&str, Argument); N],
    operands: &[Value],
) -> Result<Value> {
    let mut operation = Operation::named(name).map_err(raise)?;
    for (name, value) in attributes {
        operation = operation.with(name, value).map_err(raise)?;
    }
    if operands.iter().any(has_dtensor) {
        return step::apply(interp, &operation, operands);
    }
    let here: Vec<Local> = operands.iter().map(to_local).collect();
    Ok(from_local(&operation.run(&here).map_err(raise)?, &|_| Value::None))
}

/// `value` as a DTensor, a host array or a Python number, if it is like an array at all.
pub(super) fn term(interp: &Interp, value: &Value) -> Result<Option<Value>> {
    Ok(Some(match value {
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => value.clone(),
        _ if Handle::of(value).is_some() || as_tensor(value).is_some() => value.clone(),
        _ if has_dtensor(value) => {
            return Err(type_error("a list of DTensors is not an array; np.stack joins them"));
        }
        Value::BigInt(_) if interp.extract::<u64>(value).is_err() => interp.float(value)?.into(),
        Value::List(_) | Value::Tuple(_) | Value::Range(_) | Value::BigInt(_) => {
            tensor_value(to_tensor(interp, value, None)?)
        }
        _ if as_scalar(value).is_some() => tensor_value(to_tensor(interp, value, None)?),
        _ => return Ok(None),
    }))
}

/// An argument that has to be a [`term`].
pub(super) fn term_arg(interp: &Interp, arg: Arg) -> Result<Value> {
    term(interp, arg.value())?.ok_or_else(|| arg.mismatch("a DTensor, an array or a number"))
}

/// A [`term`] that is not a Python number.
pub(super) fn tensor_arg(interp: &Interp, arg: Arg) -> Result<Value> {
    let value = term_arg(interp, arg)?;
    as_array(interp, &value, dtype_of(&value))
}

fn own_dtype(value: &Value) -> Option<DType> {
    Handle::of(value).map(|it| it.ty.dtype()).or_else(|| as_tensor(value).map(|it| it.dtype()))
}

pub(super) fn dtype_of(value: &Value) -> DType {
    common_dtype(std::slice::from_ref(value))
}

pub(super) fn shape_of(value: &Value) -> &[usize] {
    let on_host = || as_tensor(value).map(|tensor| tensor.shape());
    Handle::of(value).map(|it| it.ty.shape()).or_else(on_host).unwrap_or_default()
}

/// `np.result_type`, in which Python's numbers are weak.
pub(super) fn common_dtype(values: &[Value]) -> DType {
    let strong = values.iter().filter_map(own_dtype);
    let strong = strong.reduce(|a, b| if a == b { a } else { promote_types(a, b) });
    match strong.unwrap_or(DType::Bool) {
        dtype if dtype.is_float() => dtype,
        _ if values.iter().any(|value| matches!(value, Value::Float(_))) => DType::Float64,
        DType::Bool if values.iter().any(|value| matches!(value, Value::Int(_))) => DType::Int64,
        dtype => dtype,
    }
}

/// `value` in `dtype`. A Python number stays one, and takes that dtype from the tensor beside it.
pub(super) fn cast(interp: &Interp, value: &Value, dtype: DType) -> Result<Value> {
    match own_dtype(value) {
        None if dtype == DType::Bool => interp.truth(value).map(Value::from),
        Some(own) if own != dtype => call_with(
            interp,
            "astype",
            [("dtype", Argument::DType(dtype))],
            std::slice::from_ref(value),
        ),
        _ => Ok(value.clone()),
    }
}

/// [`cast`], but a Python number becomes an array.
pub(super) fn as_array(interp: &Interp, value: &Value, dtype: DType) -> Result<Value> {
    match own_dtype(value) {
        Some(_) => cast(interp, value, dtype),
        None => to_tensor(interp, value, Some(dtype)).map(tensor_value),
    }
}

pub(super) fn shape_value(shape: &[usize]) -> Value {
    Value::object(ShapeObject(shape.iter().map(|&extent| extent as i64).collect()))
}

/// `x` with `shape`: itself, if it has that already.
pub(super) fn reshaped(interp: &Interp, x: &Value, shape: &[usize]) -> Result<Value> {
    match shape_of(x) == shape {
        true => Ok(x.clone()),
        false => call(interp, "reshape", &[x.clone(), shape_value(shape)]),
    }
}

pub(super) fn axes_argument(axes: &[usize]) -> Argument {
    Argument::Ints(axes.iter().map(|&axis| axis as i64).collect())
}

/// A view, as in NumPy. A pending sum is copied, since its kept value would miss a view's writes.
pub(super) fn permuted(interp: &Interp, x: &Value, order: &[usize]) -> Result<Value> {
    if Handle::of(x).is_some_and(|it| !it.ty.placement().is_partial()) {
        return step::transpose(interp, x, order).inspect(|view| notes::mark_view(view, x));
    }
    call_with(interp, "permute_dims", [("axes", axes_argument(order))], std::slice::from_ref(x))
        .inspect(|copy| notes::mark_rearranged(copy, x))
}

/// `result`, or a copy if it is `x` itself, so that writing one never changes the other.
pub(super) fn apart(interp: &Interp, result: Value, x: &Value) -> Result<Value> {
    if !Handle::are_same(&result, x) {
        return Ok(result);
    }
    let source = notes::sum_of(x).unwrap_or(result);
    let placement = Some(Handle::cast(&source)?.ty.placement().clone());
    step::redistribute(interp, &source, &Layout { mesh: None, placement })
}

/// Into how many pieces `axis` of `x` is cut.
pub(super) fn pieces(x: &Value, axis: usize) -> usize {
    Handle::of(x).map_or(1, |Handle { ty, .. }| {
        let cutting = ty.placement().mesh_axes(AxisPlacement::Shard(TensorAxis(axis)));
        cutting.into_iter().map(|along| ty.mesh().shape()[along.0]).product()
    })
}

/// One integer or a sequence of them.
pub(super) fn integers(arg: Arg) -> Result<Vec<isize>> {
    arg.get::<isize>().map(|only| vec![only]).or_else(|_| arg.get())
}

/// The axes of `x` that `axis` names, where `None` names all.
pub(super) fn axes_of(x: &Value, axis: Arg) -> Result<Vec<usize>> {
    let ndim = shape_of(x).len();
    match axis.some() {
        Some(_) => meshell_tensor::resolve_axes(&integers(axis)?, ndim).map_err(raise),
        None => Ok((0..ndim).collect()),
    }
}

/// `x` and one of its axes, where `None` stands for the flattened tensor.
pub(super) fn along(interp: &Interp, x: &Value, axis: Option<isize>) -> Result<(Value, usize)> {
    let shape = shape_of(x);
    match axis {
        Some(axis) => {
            Ok((x.clone(), meshell_tensor::resolve_axis(axis, shape.len()).map_err(raise)?))
        }
        None => Ok((reshaped(interp, x, &[shape.iter().product()])?, 0)),
    }
}

/// The integers of `range`, on the host.
pub(super) fn positions(range: Range<usize>) -> Result<Tensor> {
    let [start, stop, step] = [range.start, range.end, 1].map(|it| Scalar::from(it as i64));
    Tensor::arange(start, stop, step, Some(DType::Int64)).map_err(raise)
}
