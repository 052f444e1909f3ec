//! Reading the elements of a DTensor by a subscript.

use super::arithmetic::binary;
use super::handle::Handle;
use super::subscript::{self, Item, checked_positions, out_of_bounds};
use super::terms::{
    along, apart, call, call_with, cast, dtype_of, permuted, pieces, reshaped, shape_of, tensor_arg,
};
use super::{notes, step};
use crate::errors::raise;
use crate::numpy::{as_tensor, tensor_value};
use meshell_api::AxisPlacement::{Partial, Replicate};
use meshell_api::{DType, Placement};
use meshell_exec::Layout;
use meshell_exec::eager::Pick;
use meshell_ir::relax::Argument;
use meshell_lang::prelude::*;
use meshell_tensor::{BinaryOp as Binary, Slice, Tensor, broadcast_shapes};

/// `x[subscript]`, where `x` is a DTensor or the subscript has one.
pub fn get(interp: &Interp, x: &Value, subscript: &Value) -> Result<Value> {
    let read = subscript::read(interp, subscript, shape_of(x))?;
    let (mut picks, mut shape, mut arrays) = (Vec::new(), Vec::new(), Vec::new());
    for item in read.items {
        match item {
            Item::Int(pick) => picks.push(pick),
            Item::NewAxis => shape.push(1),
            Item::Slice(pick) => {
                picks.push(pick);
                shape.push(pick.count());
            }
            Item::Array(positions) => {
                let (axis, extent) = (picks.len(), shape_of(x)[picks.len()]);
                arrays.push((shape.len(), from_first(interp, &positions, axis, extent)?));
                picks.push(everything(extent)?);
                shape.push(extent);
            }
        }
    }
    let plain = reshaped(interp, &sliced(interp, x, &picks)?, &shape)?;
    if arrays.is_empty() {
        return apart(interp, plain, x).inspect(notes::mark_slice);
    }
    looked_up(interp, plain, arrays, read.arrays_are_together)
}

pub(super) fn everything(extent: usize) -> Result<Pick> {
    Pick::new(Slice::default(), extent).map_err(raise)
}

pub(super) fn take_at(
    interp: &Interp,
    x: Value,
    positions: Value,
    axis: usize,
    mode: &str,
) -> Result<Value> {
    let attributes = [("axis", Argument::Int(axis as i64)), ("mode", Argument::Str(mode.into()))];
    call_with(interp, "take", attributes, &[x, positions])
}

pub(super) fn sliced(interp: &Interp, x: &Value, picks: &[Pick]) -> Result<Value> {
    let shape = shape_of(x);
    // Summing a few rows of a cut axis sends less than gathering all of them.
    let is_few = |&axis: &usize| pieces(x, axis) > 1 && 2 * picks[axis].count() < shape[axis];
    let changed = (0..shape.len()).filter(|&axis| !picks[axis].is_all(shape[axis]));
    let (few, others): (Vec<usize>, Vec<usize>) = changed.partition(is_few);
    let mut result = x.clone();
    if !others.is_empty() {
        let step = |pick: Pick| pick.position(1) - pick.position(0);
        let list =
            |of: &dyn Fn(usize) -> isize| Value::tuple(others.iter().map(|&axis| of(axis) as i64));
        // A negative end counts from the last, so that before the first is a whole extent back.
        let end = |axis: usize| match picks[axis].position(picks[axis].count()) {
            ..0 => -1 - shape[axis] as isize,
            end => end,
        };
        let (begin, steps) =
            (list(&|axis| picks[axis].position(0)), list(&|axis| step(picks[axis])));
        result = call(
            interp,
            "strided_slice",
            &[result, list(&|axis| axis as isize), begin, list(&end), steps],
        )?;
    }
    for &axis in &few {
        let positions: Vec<i64> =
            (0..picks[axis].count()).map(|at| picks[axis].position(at) as i64).collect();
        let positions = Tensor::from_slice(&positions, &[positions.len()]).map_err(raise)?;
        result = take_at(interp, result, tensor_value(positions), axis, "clip")?;
    }
    let placement = Handle::of(&result).map(|handle| handle.ty.placement());
    let Some(placement) = placement.filter(|it| it.is_partial() && !few.is_empty()) else {
        return Ok(result);
    };
    let summed =
        placement.axes().iter().map(|&entry| if entry == Partial { Replicate } else { entry });
    let layout = Layout { mesh: None, placement: Some(Placement::new(summed.collect())) };
    step::redistribute(interp, &result, &layout)
}

/// `positions` along an axis of `extent`, with the negative ones counted from the first.
/// Those on the host are checked at once, and the others by `R.take`.
pub(super) fn from_first(
    interp: &Interp,
    positions: &Value,
    axis: usize,
    extent: usize,
) -> Result<Value> {
    let whole = Value::Int(extent as i64);
    let Some(host) = as_tensor(positions) else {
        let wide = cast(interp, positions, DType::Int64)?;
        if dtype_of(positions).is_unsigned_int() {
            return Ok(wide);
        }
        let is_negative = call(interp, "less", &[wide.clone(), Value::Int(0)])?;
        return call(
            interp,
            "where",
            &[is_negative, call(interp, "add", &[wide.clone(), whole])?, wide],
        );
    };
    let given = host.to_host().and_then(|host| host.to_scalars()).map_err(raise)?.into_iter();
    let places = given.map(|at| match (at.to_int().unwrap_or_default(), extent as i128) {
        (at, end) if (-end..end).contains(&at) => Ok(at.rem_euclid(end) as i64),
        (at, _) => Err(out_of_bounds(at, axis, extent)),
    });
    let places = places.collect::<Result<Vec<i64>>>()?;
    Tensor::from_slice(&places, host.shape()).map(tensor_value).map_err(raise)
}

/// Several arrays pick along their axes merged into one.
fn looked_up(
    interp: &Interp,
    x: Value,
    arrays: Vec<(usize, Value)>,
    are_together: bool,
) -> Result<Value> {
    let shapes: Vec<&[usize]> = arrays.iter().map(|(_, positions)| shape_of(positions)).collect();
    broadcast_shapes(&shapes).map_err(|error| index_error(error.message.clone()))?;
    let (axes, arrays): (Vec<usize>, Vec<Value>) = arrays.into_iter().unzip();
    let (x, first) = match are_together {
        true => (x, axes[0]),
        false => {
            let others = (0..shape_of(&x).len()).filter(|axis| !axes.contains(axis));
            (permuted(interp, &x, &axes.iter().copied().chain(others).collect::<Vec<_>>())?, 0)
        }
    };
    let mut shape = shape_of(&x).to_vec();
    let merged: Vec<usize> = shape.drain(first..first + axes.len()).collect();
    shape.insert(first, merged.iter().product());
    // Once they are merged, a position past its own axis would pass for another.
    let checked = |positions: &Value, extent: usize| {
        if arrays.len() == 1 || Handle::of(positions).is_none() {
            return Ok(positions.clone());
        }
        take_at(
            interp,
            tensor_value(super::terms::positions(0..extent)?),
            positions.clone(),
            0,
            "fast",
        )
    };
    let mut flat = checked(&arrays[0], merged[0])?;
    for (positions, &extent) in arrays.iter().zip(&merged).skip(1) {
        let positions = checked(positions, extent)?;
        let rows = binary(interp, Binary::Multiply, [flat, Value::Int(extent as i64)])?;
        flat = binary(interp, Binary::Add, [rows, positions])?;
    }
    take_at(interp, reshaped(interp, &x, &shape)?, flat, first, "fast")
}

/// `np.take`.
pub(super) fn take(interp: &Interp, args: Args) -> Result<Value> {
    let [x, indices, axis, mode] = args.bind(["a", "indices", "axis?", "*mode?"])?;
    let positions = checked_positions(tensor_arg(interp, indices)?)?;
    let (x, axis) = along(interp, &tensor_arg(interp, x)?, axis.opt()?)?;
    match mode.or("raise")? {
        "raise" => {
            let positions = from_first(interp, &positions, axis, shape_of(&x)[axis])?;
            take_at(interp, x, positions, axis, "fast")
        }
        mode @ ("clip" | "wrap") => take_at(interp, x, positions, axis, mode),
        other => Err(value_error(format!("mode is 'raise', 'clip' or 'wrap', not '{other}'"))),
    }
}
