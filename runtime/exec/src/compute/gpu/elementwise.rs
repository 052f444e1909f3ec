//! Operators that compute each element from the same element of their operands.

use super::kernels::{self, ONE, Operand};
use super::{Gpu, Inputs, attributes};
use crate::compute::elementwise::limits;
use meshell_api::Result;
use meshell_tensor::Tensor;

/// Neighbouring axes along which the same operands repeat count as one, so operands of one shape
/// have one axis.
pub fn map(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let (name, shape) = (call.name(), call.shape()?);
    let tensors = (0..call.values.len()).map(|place| match call.tensor(place)? {
        // These round more than once.
        tensor if matches!(name, "floor_divide" | "floor_mod") => {
            tensor.to_dtype(tensor.dtype().widened())
        }
        tensor => Ok(tensor.clone()),
    });
    let tensors: Vec<Tensor> = tensors.collect::<Result<_>>()?;
    // Each extent, with a bit for each operand that has it.
    let mut axes: Vec<(usize, u32)> = vec![];
    for (axis, &extent) in shape.iter().enumerate().filter(|(_, extent)| **extent > 1) {
        let has = |it: &Tensor| {
            (axis + it.ndim()).checked_sub(shape.len()).is_some_and(|own| it.shape()[own] > 1)
        };
        let owners = tensors.iter().rev().fold(0, |bits, it| bits << 1 | u32::from(has(it)));
        match axes.last_mut() {
            Some((merged, same)) if *same == owners => *merged *= extent,
            _ => axes.push((extent, owners)),
        }
    }
    if axes.is_empty() {
        axes.push((1, u32::MAX));
    }
    let operands = tensors.into_iter().enumerate().map(|(place, tensor)| {
        if tensor.accelerator().is_none() {
            return Ok(Operand::Tensor(tensor, vec![]));
        }
        let own = (0..).zip(&axes).map(|(size, &(extent, owners))| match owners >> place & 1 {
            1 => (extent, size),
            _ => (1, ONE),
        });
        let (extents, sizes): (Vec<usize>, Vec<u8>) = own.unzip();
        Operand::shaped(&tensor, gpu, &extents, &sizes)
    });
    let operands = operands.collect::<Result<Vec<_>>>()?;
    let merged: Vec<usize> = axes.iter().map(|(extent, _)| *extent).collect();
    kernels::run(gpu, name, &attributes(call, &[]), &operands, &merged)?.reshape(&shape)
}

pub fn clip(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let x = call.computable(0)?;
    let ([low, high], flat) = (limits(call, x.dtype())?, [x.size()]);
    let operands =
        [Operand::shaped(&x, gpu, &flat, &[0])?, Operand::Number(low), Operand::Number(high)];
    kernels::run(gpu, "clip", &[], &operands, &flat)?.reshape(x.shape())
}
