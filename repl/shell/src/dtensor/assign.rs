//! Writing the elements of a DTensor, by a subscript or an operator such as `+=`.

use super::arithmetic::{self, select};
use super::handle::Handle;
use super::index::{everything, from_first, sliced};
use super::subscript::{self, Item};
use super::terms::{as_array, cast, dtype_of, permuted, reshaped, shape_of, term};
use super::{notes, step};
use crate::errors::raise;
use crate::numpy::{tensor_value, to_tensor};
use meshell_api::{DType, text};
use meshell_exec::eager::Pick;
use meshell_lang::prelude::*;
use meshell_tensor::{Slice, can_cast_same_kind};

/// The elements that a subscript selects.
#[derive(Default)]
struct Selection {
    picks: Vec<Pick>,
    /// The extent of each of its axes, and which of the tensor's that is.
    axes: Vec<(usize, Option<usize>)>,
    /// The tensor's axis that has a list of positions instead of its pick.
    listed: Option<(usize, Vec<i64>)>,
}

impl Selection {
    fn new(interp: &Interp, subscript: &Value, shape: &[usize]) -> Result<Self> {
        let (read, mut this) = (subscript::read(interp, subscript, shape)?, Self::default());
        for item in read.items {
            let axis = this.picks.len();
            match item {
                Item::Int(pick) => this.picks.push(pick),
                Item::NewAxis => this.axes.push((1, None)),
                Item::Slice(pick) => {
                    this.axes.push((pick.count(), Some(axis)));
                    this.picks.push(pick);
                }
                Item::Array(positions) => {
                    let rank = shape_of(&positions).len();
                    if rank > 1 || (rank == 1 && this.listed.is_some()) {
                        return Err(unsupported(
                            "writing into a DTensor at more than one list of positions; \
                             use integers and slices, or np.where",
                        ));
                    }
                    let positions = fetched(interp, &positions, axis, shape[axis])?;
                    if rank == 0 {
                        this.picks.push(run(positions[0] as usize, 1, shape[axis])?);
                        continue;
                    }
                    let place = if read.arrays_are_together { this.axes.len() } else { 0 };
                    this.axes.insert(place, (positions.len(), Some(axis)));
                    this.picks.push(everything(shape[axis])?);
                    this.listed = Some((axis, positions));
                }
            }
        }
        Ok(this)
    }

    /// `value` with one axis for each of the tensor's, in that order.
    fn aligned(&self, interp: &Interp, value: &Value) -> Result<Value> {
        let (mut shape, mut order) = (vec![1; self.picks.len()], Vec::new());
        let places = self.axes.iter().rev().chain(std::iter::repeat(&(1, None)));
        for (&extent, &(count, axis)) in shape_of(value).iter().rev().zip(places) {
            if extent != 1 && extent != count {
                let selected: Vec<usize> = self.axes.iter().map(|(count, _)| *count).collect();
                let (from, to) = (text::shape(shape_of(value)), text::shape(&selected));
                return Err(value_error(format!(
                    "could not broadcast input array from shape {from} into shape {to}"
                )));
            }
            if let Some(axis) = axis {
                shape[axis] = extent;
            }
            order.insert(0, (axis, shape_of(value).len() - 1 - order.len()));
        }
        if order.iter().filter_map(|(axis, _)| *axis).is_sorted() {
            return reshaped(interp, value, &shape);
        }
        order.sort_unstable();
        let order: Vec<usize> = order.into_iter().map(|(_, own)| own).collect();
        reshaped(interp, &permuted(interp, value, &order)?, &shape)
    }
}

/// `positions` on the host, counted from the first.
fn fetched(interp: &Interp, positions: &Value, axis: usize, extent: usize) -> Result<Vec<i64>> {
    let on_host = tensor_value(to_tensor(interp, positions, None)?);
    to_tensor(interp, &from_first(interp, &on_host, axis, extent)?, None)?.to_vec().map_err(raise)
}

fn run(start: usize, count: usize, extent: usize) -> Result<Pick> {
    let [start, stop] = [start, start + count].map(|edge| Some(edge as isize));
    Pick::new(Slice { start, stop, step: None }, extent).map_err(raise)
}

/// `x[subscript] = value`.
pub(super) fn set(interp: &Interp, x: &Value, subscript: &Value, value: &Value) -> Result<()> {
    if notes::is_slice(x) {
        return Err(value_error(
            "this DTensor is a copy of a part of another, which writing it would not change; \
             write x[i, j] = v for x[i][j] = v, or work on a .copy()",
        ));
    }
    if notes::is_rearranged(x) {
        return Err(value_error(
            "this DTensor is a rearranged copy of another, which writing it would not change; \
             write the other, or work on a .copy()",
        ));
    }
    let unfit = || type_error(format!("a DTensor holds numbers, not {}", value.type_name()));
    let value = as_array(interp, &term(interp, value)?.ok_or_else(unfit)?, dtype_of(x))?;
    let is_mask = dtype_of(subscript) == DType::Bool && shape_of(subscript) == shape_of(x);
    if is_mask && !shape_of(x).is_empty() && shape_of(&value).is_empty() {
        return overwrite(interp, x, select(interp, [subscript.clone(), value, x.clone()])?);
    }
    let selection = Selection::new(interp, subscript, shape_of(x))?;
    let value = selection.aligned(interp, &value)?;
    let Selection { mut picks, listed, .. } = selection;
    let Some((axis, positions)) = listed else { return step::assign(interp, x, &picks, &value) };

    // Each run of positions is a slice. All are read first, since the value may be a view of `x`.
    let read = shape_of(&value).iter().map(|&extent| everything(extent));
    let (mut read, mut parts, mut done) = (read.collect::<Result<Vec<_>>>()?, Vec::new(), 0);
    for adjacent in positions.chunk_by(|a, b| a + 1 == *b) {
        interp.check_interrupt()?;
        if shape_of(&value)[axis] > 1 {
            read[axis] = run(done, adjacent.len(), positions.len())?;
        }
        let written = run(adjacent[0] as usize, adjacent.len(), shape_of(x)[axis])?;
        parts.push((written, sliced(interp, &value, &read)?));
        done += adjacent.len();
    }
    parts.into_iter().try_for_each(|(written, part)| {
        picks[axis] = written;
        step::assign(interp, x, &picks, &part)
    })
}

/// `x op= other`. Says whether `other` is like an array.
pub(super) fn update(interp: &Interp, op: BinaryOp, x: &Value, other: &Value) -> Result<bool> {
    let Some(result) = arithmetic::operator(interp, op, x, other)? else { return Ok(false) };
    let (from, to) = (dtype_of(&result), dtype_of(x));
    if !can_cast_same_kind(from, to) {
        return Err(type_error(format!(
            "cannot cast from {from} to {to} by the rule 'same_kind'; use .astype()"
        )));
    }
    if shape_of(&result) != shape_of(x) {
        let (needed, found) = (text::shape(shape_of(&result)), text::shape(shape_of(x)));
        return Err(value_error(format!(
            "the result has shape {needed}, and the output array {found}"
        )));
    }
    overwrite(interp, x, cast(interp, &result, to)?).map(|()| true)
}

/// Gives `x` the elements of `result`, which nothing else refers to.
fn overwrite(interp: &Interp, x: &Value, result: Value) -> Result<()> {
    let picks = shape_of(x).iter().map(|&extent| everything(extent)).collect::<Result<Vec<_>>>()?;
    step::assign(interp, x, &picks, &result)?;
    if !Handle::cast(&result)?.ty.placement().is_partial() {
        notes::set_sum(x, Some(result));
    }
    Ok(())
}
