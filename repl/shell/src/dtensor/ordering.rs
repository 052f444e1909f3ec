//! Sorting DTensors, and picking by the positions that it gives.

use super::index;
use super::step::apply_routine;
use super::terms::{along, dtype_of, positions, shape_of, tensor_arg};
use crate::errors::raise;
use crate::numpy::tensor_value;
use meshell_exec::eager::Routine;
use meshell_lang::prelude::*;

/// The axis that `axis` names: by default the last, and `None` for the flattened tensor.
fn axis_or_last(axis: Arg) -> Result<Option<isize>> {
    if axis.given().is_some() { axis.opt() } else { Ok(Some(-1)) }
}

/// `sort` and `argsort`. Every kind of sort is the stable one.
pub(super) fn sort(interp: &Interp, routine: fn(usize) -> Routine, args: Args) -> Result<Value> {
    let [x, axis, kind, _] = args.bind(["a", "axis?", "kind?", "*stable?"])?;
    if !["stable", "quicksort", "mergesort", "heapsort"].contains(&kind.or("stable")?) {
        return Err(kind.mismatch("'stable', 'quicksort', 'mergesort' or 'heapsort'"));
    }
    let (x, axis) = along(interp, &tensor_arg(interp, x)?, axis_or_last(axis)?)?;
    apply_routine(interp, &routine(axis), &[x])
}

pub(super) fn take_along_axis(interp: &Interp, args: Args) -> Result<Value> {
    let [x, indices, axis] = args.bind(["arr", "indices", "axis?"])?;
    let (x, axis) = along(interp, &tensor_arg(interp, x)?, axis_or_last(axis)?)?;
    let (shape, indices) = (shape_of(&x), tensor_arg(interp, indices)?);
    if shape_of(&indices).len() != shape.len() {
        return Err(value_error("`indices` and `arr` must have the same number of dimensions"));
    }
    if meshell_tensor::int_range(dtype_of(&indices)).is_none() {
        return Err(index_error("`indices` must be an integer array"));
    }
    let item = |other: usize| {
        if other == axis {
            return Ok(indices.clone());
        }
        let mut column = vec![1; shape.len() - other];
        column[0] = shape[other];
        positions(0..shape[other])?.reshape(&column).map(tensor_value).map_err(raise)
    };
    let items = (0..shape.len()).map(item).collect::<Result<Vec<_>>>()?;
    index::get(interp, &x, &Value::tuple(items))
}
