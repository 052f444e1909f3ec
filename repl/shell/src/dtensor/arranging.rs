//! NumPy's functions that reshape, join and split, on DTensors. All but the transposes copy.

use super::notes;
use super::terms::{
    along, apart, as_array, axes_of, call, call_with, common_dtype, integers, permuted, reshaped,
    shape_of, shape_value, tensor_arg, term_arg,
};
use crate::errors::raise;
use crate::numpy::{to_dtype, to_shape};
use meshell_api::text;
use meshell_ir::relax::Argument;
use meshell_lang::prelude::*;
use meshell_tensor::{resolve_axes, resolve_axis};

fn with_shape(interp: &Interp, x: &Value, shape: &[usize]) -> Result<Value> {
    apart(interp, reshaped(interp, x, shape)?, x).inspect(|copy| notes::mark_rearranged(copy, x))
}

fn axis_attribute(axis: usize) -> (&'static str, Argument) {
    ("axis", Argument::Int(axis as i64))
}

pub(super) fn reshape(interp: &Interp, args: Args) -> Result<Value> {
    let [x, shape] = args.bind(["a", "shape"])?;
    let (x, wanted) = (tensor_arg(interp, x)?, integers(shape)?);
    let size: usize = shape_of(&x).iter().product();
    let mut stated = wanted.iter().filter_map(|&extent| usize::try_from(extent).ok());
    let stated = stated.try_fold(1, usize::checked_mul);
    let rest = match (wanted.iter().filter(|&&extent| extent < 0).count(), stated) {
        (0, Some(stated)) if stated == size => 0,
        (1, Some(stated @ 1..)) if size.is_multiple_of(stated) => size / stated,
        _ => {
            let wanted = text::shape(&wanted);
            return Err(value_error(format!(
                "cannot reshape array of size {size} into shape {wanted}"
            )));
        }
    };
    let shape: Vec<usize> =
        wanted.iter().map(|&extent| extent.try_into().unwrap_or(rest)).collect();
    with_shape(interp, &x, &shape)
}

pub(super) fn ravel(interp: &Interp, args: Args) -> Result<Value> {
    let x = tensor_arg(interp, args.bind(["a"])?[0])?;
    with_shape(interp, &x, &[shape_of(&x).iter().product()])
}

pub(super) fn flatten(interp: &Interp, args: Args) -> Result<Value> {
    let x = tensor_arg(interp, args.bind(["a"])?[0])?;
    apart(interp, along(interp, &x, None)?.0, &x)
}

pub(super) fn squeeze(interp: &Interp, args: Args) -> Result<Value> {
    let [x, axis] = args.bind(["a", "axis?"])?;
    let x = tensor_arg(interp, x)?;
    let (shape, named) = (shape_of(&x), axes_of(&x, axis)?);
    if axis.some().is_some() && named.iter().any(|&axis| shape[axis] != 1) {
        return Err(value_error(
            "cannot select an axis to squeeze out which has size not equal to one",
        ));
    }
    let kept = (0..shape.len()).filter(|axis| shape[*axis] != 1 || !named.contains(axis));
    with_shape(interp, &x, &kept.map(|axis| shape[axis]).collect::<Vec<_>>())
}

pub(super) fn expand_dims(interp: &Interp, args: Args) -> Result<Value> {
    let [x, axis] = args.bind(["a", "axis"])?;
    let (x, added) = (tensor_arg(interp, x)?, integers(axis)?);
    let mut shape = shape_of(&x).to_vec();
    let mut added = resolve_axes(&added, shape.len() + added.len()).map_err(raise)?;
    added.sort_unstable();
    added.into_iter().for_each(|axis| shape.insert(axis, 1));
    with_shape(interp, &x, &shape)
}

pub(super) fn transpose(interp: &Interp, args: Args) -> Result<Value> {
    let [x, axes] = args.bind(["a", "axes?"])?;
    let x = tensor_arg(interp, x)?;
    let mut order = axes_of(&x, axes)?;
    if order.len() != shape_of(&x).len() {
        return Err(value_error("axes don't match array"));
    }
    if axes.some().is_none() {
        order.reverse();
    }
    permuted(interp, &x, &order)
}

pub(super) fn swapped(interp: &Interp, x: &Value, first: isize, second: isize) -> Result<Value> {
    let mut order: Vec<usize> = (0..shape_of(x).len()).collect();
    let [first, second] =
        [first, second].map(|axis| resolve_axis(axis, order.len()).map_err(raise));
    order.swap(first?, second?);
    permuted(interp, x, &order)
}

pub(super) fn swapaxes(interp: &Interp, args: Args) -> Result<Value> {
    let [x, first, second] = args.bind(["a", "axis1", "axis2"])?;
    swapped(interp, &tensor_arg(interp, x)?, first.get()?, second.get()?)
}

pub(super) fn moveaxis(interp: &Interp, args: Args) -> Result<Value> {
    let [x, source, destination] = args.bind(["a", "source", "destination"])?;
    let x = tensor_arg(interp, x)?;
    let (from, to) = (axes_of(&x, source)?, axes_of(&x, destination)?);
    if from.len() != to.len() {
        return Err(value_error("source and destination must have as many axes"));
    }
    let mut order: Vec<usize> =
        (0..shape_of(&x).len()).filter(|axis| !from.contains(axis)).collect();
    let mut moves: Vec<(usize, usize)> = to.into_iter().zip(from).collect();
    moves.sort_unstable();
    moves.into_iter().for_each(|(to, from)| order.insert(to, from));
    permuted(interp, &x, &order)
}

pub(super) fn broadcast_to(interp: &Interp, args: Args) -> Result<Value> {
    let [x, shape] = args.bind(["array", "shape"])?;
    let shape = shape_value(&to_shape(interp, shape.value())?);
    call(interp, "broadcast_to", &[tensor_arg(interp, x)?, shape])
}

pub(super) fn repeat(interp: &Interp, args: Args) -> Result<Value> {
    let [x, repeats, axis] = args.bind(["a", "repeats", "axis?"])?;
    let repeats = ("repeats", Argument::Int(repeats.get()?));
    let (x, axis) = along(interp, &tensor_arg(interp, x)?, axis.opt()?)?;
    call_with(interp, "repeat", [repeats, axis_attribute(axis)], &[x])
}

pub(super) fn tile(interp: &Interp, args: Args) -> Result<Value> {
    let [x, repeats] = args.bind(["A", "reps"])?;
    let repeats = Argument::Ints(integers(repeats)?.into_iter().map(|it| it as i64).collect());
    call_with(interp, "tile", [("repeats", repeats)], &[tensor_arg(interp, x)?])
}

pub(super) fn flip(interp: &Interp, args: Args) -> Result<Value> {
    let [x, axis] = args.bind(["m", "axis?"])?;
    let x = tensor_arg(interp, x)?;
    let flip = |x: Value, axis| call_with(interp, "flip", [axis_attribute(axis)], &[x]);
    apart(interp, axes_of(&x, axis)?.into_iter().try_fold(x.clone(), flip)?, &x)
        .inspect(|copy| notes::mark_rearranged(copy, &x))
}

/// `tril` and `triu`.
pub(super) fn triangle(interp: &Interp, name: &str, args: Args) -> Result<Value> {
    let [x, k] = args.bind(["m", "k?"])?;
    call(interp, name, &[tensor_arg(interp, x)?, Value::Int(k.or(0)?)])
}

/// `concat` and `stack`.
pub(super) fn join(interp: &Interp, name: &str, args: Args) -> Result<Value> {
    let [arrays, axis] = args.bind(["arrays", "axis?"])?;
    let parts: Vec<Value> = interp.collect(arrays.value())?;
    let parts = parts.iter().map(|part| tensor_arg(interp, args.arg("arrays", part)));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let (dtype, flattens) = (common_dtype(&parts), axis.given().is_some_and(Value::is_none));
    let parts = parts.iter().map(|part| match as_array(interp, part, dtype)? {
        part if flattens => along(interp, &part, None).map(|(flat, _)| flat),
        part => Ok(part),
    });
    let parts = Value::tuple(parts.collect::<Result<Vec<_>>>()?);
    call_with(interp, name, [("axis", Argument::Int(axis.or(0)?))], &[parts])
}

/// `hstack`, or else `vstack`.
pub(super) fn stacked(interp: &Interp, is_horizontal: bool, args: Args) -> Result<Value> {
    let least = if is_horizontal { 1 } else { 2 };
    let parts: Vec<Value> = interp.collect(args.bind(["tup"])?[0].value())?;
    let parts = parts.iter().map(|part| {
        let part = tensor_arg(interp, args.arg("tup", part))?;
        let added = vec![1; usize::saturating_sub(least, shape_of(&part).len())];
        reshaped(interp, &part, &[&added[..], shape_of(&part)].concat())
    });
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let axis = is_horizontal && parts.first().is_some_and(|part| shape_of(part).len() > 1);
    join(interp, "concat", Args::new(interp, &[Value::tuple(parts), Value::Int(axis.into())], &[]))
}

/// `split`, or `array_split` if the parts need not be equal.
pub(super) fn split(interp: &Interp, are_equal: bool, args: Args) -> Result<Value> {
    const MOST_SECTIONS: usize = 10_000;
    let [x, cuts, axis] = args.bind(["ary", "indices_or_sections", "axis?"])?;
    let (x, axis) = along(interp, &tensor_arg(interp, x)?, Some(axis.or(0)?))?;
    let extent = shape_of(&x)[axis];
    let places: Vec<i64> = match cuts.get::<usize>() {
        Ok(count) if !(1..=MOST_SECTIONS).contains(&count) => {
            return Err(value_error(format!("there can be 1 to {MOST_SECTIONS} sections")));
        }
        Ok(count) if are_equal && !extent.is_multiple_of(count) => {
            return Err(value_error("array split does not result in an equal division"));
        }
        Ok(count) => (1..count)
            .map(|part| (part * (extent / count) + part.min(extent % count)) as i64)
            .collect(),
        Err(_) => {
            let from_first = |place: i64| if place < 0 { place + extent as i64 } else { place };
            cuts.get::<Vec<i64>>()?.into_iter().map(from_first).collect()
        }
    };
    let cuts = ("indices_or_sections", Argument::Ints(places));
    let parts = call_with(interp, "split", [cuts, axis_attribute(axis)], &[x])?;
    let parts: Vec<Value> = interp.collect(&parts)?;
    parts.iter().for_each(notes::mark_slice);
    Ok(Value::list(parts))
}

/// `zeros_like` and `ones_like`.
pub(super) fn filled(interp: &Interp, name: &str, args: Args) -> Result<Value> {
    let [x, dtype] = args.bind(["a", "dtype?"])?;
    call_with(interp, name, [dtype_attribute(interp, dtype)?], &[tensor_arg(interp, x)?])
}

pub(super) fn full_like(interp: &Interp, args: Args) -> Result<Value> {
    let [x, value, dtype] = args.bind(["a", "fill_value", "dtype?"])?;
    let operands = [tensor_arg(interp, x)?, tensor_arg(interp, value)?];
    call_with(interp, "full_like", [dtype_attribute(interp, dtype)?], &operands)
}

fn dtype_attribute(interp: &Interp, dtype: Arg) -> Result<(&'static str, Argument)> {
    let dtype = dtype.some().map(|dtype| to_dtype(interp, dtype)).transpose()?;
    Ok(("dtype", dtype.map_or(Argument::None, Argument::DType)))
}

pub(super) fn astype(interp: &Interp, args: Args) -> Result<Value> {
    let [x, dtype, copy] = args.bind(["x", "dtype", "*copy?"])?;
    let x = term_arg(interp, x)?;
    let converted = as_array(interp, &x, to_dtype(interp, dtype.value())?)?;
    if copy.or(true)? { apart(interp, converted, &x) } else { Ok(converted) }
}
