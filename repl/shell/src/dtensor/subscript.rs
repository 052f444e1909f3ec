//! Reads the subscript of `x[...]` against the shape of a DTensor.

use super::handle::Handle;
use super::terms::dtype_of;
use crate::errors::raise;
use crate::numpy::{tensor_value, to_indices};
use meshell_api::{DType, text};
use meshell_exec::eager::Pick;
use meshell_lang::prelude::*;
use meshell_tensor::{Index, Slice};

/// What a subscript does with one axis, or adds.
pub(super) enum Item {
    /// One position, whose axis goes away.
    Int(Pick),
    Slice(Pick),
    NewAxis,
    /// Integer positions, in a host array or a DTensor.
    Array(Value),
}

pub(super) struct Subscript {
    /// All but the new axes stand for the tensor's axes, in order.
    pub items: Vec<Item>,
    /// Whether only integers lie between the arrays, so that their axes stay where they were.
    pub arrays_are_together: bool,
}

enum Given {
    Host(Index),
    Distributed(Value),
}

impl Given {
    fn axes_used(&self) -> usize {
        match self {
            Self::Host(Index::NewAxis | Index::Ellipsis) => 0,
            Self::Host(Index::Array(mask)) if mask.dtype() == DType::Bool => mask.ndim(),
            _ => 1,
        }
    }
}

pub(super) fn out_of_bounds(position: i128, axis: usize, extent: usize) -> Exception {
    index_error(format!("index {position} is out of bounds for axis {axis} with size {extent}"))
}

/// `positions`, if it holds integers.
pub(super) fn checked_positions(positions: Value) -> Result<Value> {
    match dtype_of(&positions) {
        DType::Bool => Err(index_error(
            "a DTensor of bools would select a shape that depends on its elements; \
             np.where(mask, a, b) keeps the shape, and mask.numpy() can be used as an index",
        )),
        dtype if dtype.is_float() => {
            Err(index_error("arrays used as indices must be of integer type"))
        }
        _ => Ok(positions),
    }
}

pub(super) fn read(interp: &Interp, subscript: &Value, shape: &[usize]) -> Result<Subscript> {
    let written = match subscript {
        Value::Tuple(items) => items.to_vec(),
        item => vec![item.clone()],
    };
    let mut given = Vec::new();
    for item in written {
        match Handle::of(&item) {
            Some(_) => given.push(Given::Distributed(item)),
            None => given
                .extend(to_indices(interp, &Value::tuple([item]))?.into_iter().map(Given::Host)),
        }
    }
    let (ndim, used) = (shape.len(), given.iter().map(Given::axes_used).sum::<usize>());
    if used > ndim {
        return Err(index_error(format!(
            "too many indices for array: array is {ndim}-dimensional, but {used} were indexed"
        )));
    }
    match given.iter().filter(|item| matches!(item, Given::Host(Index::Ellipsis))).count() {
        0 => given.push(Given::Host(Index::Ellipsis)),
        1 => {}
        _ => return Err(index_error("an index can only have a single ellipsis ('...')")),
    }
    let picks = |item: &Given| {
        matches!(item, Given::Distributed(_) | Given::Host(Index::Int(_) | Index::Array(_)))
    };
    let runs = given.chunk_by(|a, b| picks(a) == picks(b)).filter(|run| picks(&run[0])).count();

    let (mut items, mut axis) = (Vec::new(), 0);
    let pick = |slice, axis: usize| Pick::new(slice, shape[axis]).map_err(raise);
    for item in given {
        let mut count = item.axes_used();
        match item {
            Given::Distributed(positions) => items.push(Item::Array(checked_positions(positions)?)),
            Given::Host(Index::NewAxis) => items.push(Item::NewAxis),
            Given::Host(Index::Slice(slice)) => items.push(Item::Slice(pick(slice, axis)?)),
            Given::Host(Index::Ellipsis) => {
                count = ndim - used;
                for axis in axis..axis + count {
                    items.push(Item::Slice(pick(Slice::default(), axis)?));
                }
            }
            Given::Host(Index::Int(at)) => {
                let extent = shape[axis] as isize;
                if !(-extent..extent).contains(&at) {
                    return Err(out_of_bounds(at as i128, axis, shape[axis]));
                }
                let at = at.rem_euclid(extent);
                items.push(Item::Int(pick(
                    Slice { start: Some(at), stop: Some(at + 1), step: None },
                    axis,
                )?));
            }
            Given::Host(Index::Array(mask)) if mask.dtype() == DType::Bool => {
                let covered = &shape[axis..axis + count];
                if count == 0 || mask.shape() != covered {
                    let (found, due) = (text::shape(mask.shape()), text::shape(&shape[axis..]));
                    return Err(index_error(format!(
                        "a mask of shape {found} does not fit the axes {due}"
                    )));
                }
                let positions = mask.nonzero().map_err(raise)?.into_iter();
                items.extend(positions.map(|positions| Item::Array(tensor_value(positions))));
            }
            Given::Host(Index::Array(positions)) => {
                items.push(Item::Array(checked_positions(tensor_value(positions))?));
            }
        }
        axis += count;
    }
    Ok(Subscript { items, arrays_are_together: runs <= 1 })
}
