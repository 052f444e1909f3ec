//! NumPy's functions that shift a DTensor along its axes: `pad`, `roll` and `diff`.

use super::arithmetic::binary;
use super::index::{self, take_at};
use super::terms::{
    along, apart, call_with, dtype_of, integers, positions, reshaped, shape_of, tensor_arg,
};
use crate::errors::raise;
use crate::numpy::{tensor_value, to_tensor};
use meshell_api::DType;
use meshell_ir::relax::Argument;
use meshell_lang::prelude::*;
use meshell_tensor::{BinaryOp as Binary, PadMode, Tensor, resolve_axis};

/// `x[..., start:stop]`, with the slice at `axis`.
fn part(interp: &Interp, x: &Value, axis: usize, start: usize, stop: usize) -> Result<Value> {
    let mut items = vec![Value::slice(Value::None, Value::None, Value::None); axis];
    items.push(Value::slice(start.into(), stop.into(), Value::None));
    index::get(interp, x, &Value::tuple(items))
}

fn joined(interp: &Interp, parts: Vec<Value>, axis: usize) -> Result<Value> {
    call_with(interp, "concat", [("axis", Argument::Int(axis as i64))], &[Value::tuple(parts)])
}

pub(super) fn pad(interp: &Interp, args: Args) -> Result<Value> {
    let [x, widths, mode, values] =
        args.bind(["array", "pad_width", "mode?", "*constant_values?"])?;
    let (x, widths) = (tensor_arg(interp, x)?, to_tensor(interp, widths.value(), None)?);
    if widths.dtype().is_float() {
        return Err(type_error(format!("pad_width must hold integers, not {}", widths.dtype())));
    }
    let pairs = [shape_of(&x).len(), 2];
    let widths = widths.broadcast_to(&pairs).and_then(|it| it.to_vec::<i64>()).map_err(raise)?;
    let widths: Option<Vec<usize>> = widths.into_iter().map(|it| it.try_into().ok()).collect();
    let widths = widths.ok_or_else(|| value_error("pad_width must not be negative"))?;
    let copying = match mode.or("constant")? {
        "constant" => None,
        "edge" => Some(PadMode::Edge),
        "reflect" => Some(PadMode::Reflect),
        "symmetric" => Some(PadMode::Symmetric),
        "wrap" => Some(PadMode::Wrap),
        _ => return Err(mode.mismatch("'constant', 'edge', 'reflect', 'symmetric' or 'wrap'")),
    };
    if copying.is_some() && values.given().is_some() {
        return Err(value_error("only the mode 'constant' takes constant_values"));
    }
    let values = to_tensor(interp, values.some().unwrap_or(&Value::Bool(false)), None)?;
    let values = values.broadcast_to(&pairs).and_then(|it| it.to_scalars()).map_err(raise)?;
    let mut padded = x.clone();
    for (axis, width) in
        widths.chunks(2).enumerate().filter(|(_, width)| width[0] > 0 || width[1] > 0)
    {
        if let Some(mode) = copying {
            let sources = positions(0..shape_of(&x)[axis])?.pad(&[(width[0], width[1])], mode);
            padded = take_at(interp, padded, tensor_value(sources.map_err(raise)?), axis, "clip")?;
            continue;
        }
        let [before, after] = [0, 1].map(|side| {
            let mut shape = shape_of(&padded).to_vec();
            shape[axis] = width[side];
            let value = Tensor::scalar(dtype_of(&x), values[2 * axis + side]);
            value.and_then(|it| it.broadcast_to(&shape)?.copy()).map(tensor_value).map_err(raise)
        });
        padded = joined(interp, vec![before?, padded, after?], axis)?;
    }
    apart(interp, padded, &x)
}

pub(super) fn roll(interp: &Interp, args: Args) -> Result<Value> {
    let [x, shifts, axes] = args.bind(["a", "shift", "axis?"])?;
    let (x, shifts) = (tensor_arg(interp, x)?, integers(shifts)?);
    let (mut rolled, axes) = match axes.some() {
        Some(_) => (x.clone(), integers(axes)?),
        None => (along(interp, &x, None)?.0, vec![0]),
    };
    let count = meshell_tensor::broadcast_shapes(&[&[shifts.len()][..], &[axes.len()][..]])
        .map_err(raise)?[0];
    for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
        let axis = resolve_axis(axis, shape_of(&rolled).len()).map_err(raise)?;
        let extent = shape_of(&rolled)[axis];
        let cut = extent - shift.rem_euclid(extent.max(1) as isize) as usize;
        if cut < extent {
            let parts = vec![
                part(interp, &rolled, axis, cut, extent)?,
                part(interp, &rolled, axis, 0, cut)?,
            ];
            rolled = joined(interp, parts, axis)?;
        }
    }
    apart(interp, reshaped(interp, &rolled, shape_of(&x))?, &x)
}

pub(super) fn diff(interp: &Interp, args: Args) -> Result<Value> {
    let [x, order, axis] = args.bind(["a", "n?", "axis?"])?;
    let (mut x, axis) = along(interp, &tensor_arg(interp, x)?, Some(axis.or(-1)?))?;
    let op = if dtype_of(&x) == DType::Bool { Binary::NotEqual } else { Binary::Subtract };
    let (extent, order): (_, usize) = (shape_of(&x)[axis], order.or(1)?);
    for left in (0..extent).rev().take(order) {
        interp.check_interrupt()?;
        let pair = [part(interp, &x, axis, 1, left + 1)?, part(interp, &x, axis, 0, left)?];
        x = binary(interp, op, pair)?;
    }
    Ok(x)
}
