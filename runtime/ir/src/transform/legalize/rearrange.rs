//! The lowerings of operators that move every element of one tensor.

use super::{Kernel, Lowered, at, index, space};
use crate::relax::Call;
use crate::tir::{Buffer, Expr, Op};
use meshell_api::Result;

/// The call's result, whose element at each place is that of `input` at `source(place)`.
pub(super) fn copied(
    kernel: &mut Kernel,
    name: &str,
    input: &Buffer,
    source: impl FnOnce(&[Expr]) -> Result<Vec<Expr>>,
) -> Result<Buffer> {
    let (shape, _) = kernel.result()?;
    kernel.compute(name, &space("ax", &shape), |place| element(input, || source(place)))
}

/// `input[indices()]`, simplified. An empty tensor is never read, and its indices may divide by 0.
pub(super) fn element(input: &Buffer, indices: impl FnOnce() -> Result<Vec<Expr>>) -> Result<Expr> {
    if input.shape().iter().any(|extent| extent.as_int() == Some(0)) {
        return Expr::int(0, input.dtype());
    }
    at(input, &indices()?)?.simplified()
}

/// The place in `to` that is as far along in row-major order as `place` is in `from`.
fn reindexed(place: &[Expr], from: &[Expr], to: &[Expr]) -> Result<Vec<Expr>> {
    let mut offset = index(0);
    for (along, extent) in place.iter().zip(from) {
        let rows = Expr::binary(Op::Mul, offset, extent.clone())?;
        offset = Expr::binary(Op::Add, rows, along.clone())?;
    }
    let mut indices = Vec::new();
    for extent in to.iter().rev() {
        indices.insert(0, Expr::binary(Op::FloorMod, offset.clone(), extent.clone())?);
        offset = Expr::binary(Op::FloorDiv, offset, extent.clone())?;
    }
    Ok(indices)
}

fn reshaped(kernel: &mut Kernel, input: &Buffer, shape: &[Expr]) -> Result<Buffer> {
    kernel.compute("T_reshape", &space("ax", shape), |place| {
        element(input, || reindexed(place, shape, input.shape()))
    })
}

/// Also `R.flatten`.
pub(crate) fn reshape(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let ([input], (shape, _)) = (kernel.inputs(call)?, kernel.result()?);
    let output = reshaped(&mut kernel, &input, &shape)?;
    kernel.finish("reshape", &[output])
}

pub(crate) fn permute_dims(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [input] = kernel.inputs(call)?;
    let ndim = input.shape().len();
    let order = call.axes(ndim)?.unwrap_or_else(|| (0..ndim).rev().collect());
    let output = copied(&mut kernel, "T_transpose", &input, |place| {
        let mut source = place.to_vec();
        order.iter().zip(place).for_each(|(&axis, along)| source[axis] = along.clone());
        Ok(source)
    })?;
    kernel.finish("transpose", &[output])
}

pub(crate) fn expand_dims(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let ([input], (shape, _)) = (kernel.inputs(call)?, kernel.result()?);
    let added = call.axes(shape.len())?.unwrap_or_default();
    let output = kernel.compute("expand_dims", &space("i", &shape), |place| {
        let kept = (0..place.len()).filter(|axis| !added.contains(axis));
        at(&input, &kept.map(|axis| place[axis].clone()).collect::<Vec<_>>())
    })?;
    kernel.finish("expand_dims", &[output])
}

pub(crate) fn squeeze(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [input] = kernel.inputs(call)?;
    let ndim = input.shape().len();
    let ones = || (0..ndim).filter(|&axis| input.shape()[axis].as_int() == Some(1)).collect();
    let mut dropped = call.axes(ndim)?.unwrap_or_else(ones);
    dropped.sort_unstable();
    let output = copied(&mut kernel, "T_squeeze", &input, |place| {
        let mut source = place.to_vec();
        dropped.iter().for_each(|&axis| source.insert(axis, index(0)));
        Ok(source)
    })?;
    kernel.finish("squeeze", &[output])
}

pub(crate) fn broadcast_to(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let ([input], (shape, _)) = (kernel.inputs(call)?, kernel.result()?);
    let added = shape.len() - input.shape().len();
    let output = copied(&mut kernel, "T_broadcast_to", &input, |place| {
        let axes = input.shape().iter().zip(&shape[added..]).zip(&place[added..]);
        axes.map(|((from, to), along)| {
            let growth = Expr::binary(Op::Sub, to.clone(), from.clone())?.simplified()?;
            match (growth.as_int(), from.as_int()) {
                (Some(0), _) | (_, Some(2..)) => Ok(along.clone()),
                // A symbolic extent may turn out to be 1.
                _ => Expr::binary(Op::FloorMod, along.clone(), from.clone()),
            }
        })
        .collect()
    })?;
    kernel.finish("broadcast_to", &[output])
}

pub(crate) fn repeat(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [mut input] = kernel.inputs(call)?;
    if call.int("axis").is_none() {
        let mut extents = input.shape().iter().cloned();
        let count = extents.try_fold(index(1), |all, next| Expr::binary(Op::Mul, all, next))?;
        input = reshaped(&mut kernel, &input, &[count])?;
    }
    let axis = call.axis(call.int("axis").unwrap_or(0), input.shape().len())?;
    // No repeats make no elements, so any divisor will do.
    let repeats = call.int("repeats").unwrap_or(1).max(1);
    let output = copied(&mut kernel, "T_repeat", &input, |place| {
        let mut source = place.to_vec();
        source[axis] = place[axis].clone().with(Op::FloorDiv, repeats.into())?;
        Ok(source)
    })?;
    kernel.finish("repeat", &[output])
}

pub(crate) fn tile(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [input] = kernel.inputs(call)?;
    let output = copied(&mut kernel, "T_tile", &input, |place| {
        let axes = place[place.len() - input.shape().len()..].iter().zip(input.shape());
        axes.map(|(along, extent)| Expr::binary(Op::FloorMod, along.clone(), extent.clone()))
            .collect()
    })?;
    kernel.finish("tile", &[output])
}

pub(crate) fn flip(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [input] = kernel.inputs(call)?;
    let axis = call.axis(call.int("axis").unwrap_or(0), input.shape().len())?;
    let output = copied(&mut kernel, "T_reverse_sequence", &input, |place| {
        let (mut source, last) = (place.to_vec(), input.shape()[axis].clone().with(Op::Sub, 1)?);
        source[axis] = Expr::binary(Op::Sub, last, place[axis].clone())?;
        Ok(source)
    })?;
    kernel.finish("flip", &[output])
}
