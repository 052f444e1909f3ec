//! Operators that make, pick or reorder elements.

use super::along::Lines;
use super::kernels::{self, Operand};
use super::{Gpu, Inputs, apply, attributes};
use crate::compute::create;
use meshell_api::{DType, Result};
use meshell_ir::relax::Argument;
use meshell_session::Local;
use meshell_tensor::{Tensor, resolve_axis};

/// Also `R.ones`.
pub fn full(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let element = match call.values.get(1) {
        Some(Local::Tensor(element)) if element.accelerator().is_some() => element.clone(),
        Some(_) => create::fill_value(call)?,
        None => Tensor::ones(call.dtype(), &[])?,
    };
    let result = Tensor::empty_on(gpu, call.dtype(), &call.shape()?)?;
    result.copy_from(&element).map(|()| result)
}

pub fn arange(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let [start, step] = create::start_and_step(call)?;
    let mut values = kernels::counting(gpu, call.shape()?[0])?.to_dtype(step.dtype())?;
    for (name, number, neutral) in [("multiply", step, 1.0), ("add", start, 0.0)] {
        if number.item()?.to_f64() != neutral {
            values = apply(name, &[], &[&values, &number])?;
        }
    }
    Ok(values)
}

/// `R.concat` and `R.stack`.
pub fn join(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let result = Tensor::empty_on(gpu, call.dtype(), &call.shape()?)?;
    let (axis, mut start) = (resolve_axis(call.int("axis").unwrap_or(0), result.ndim())?, 0);
    for part in call.tensors() {
        let part = if call.name() == "stack" { part.expand_dims(&[axis as isize])? } else { part };
        let end = start + part.shape()[axis];
        result.narrow(axis, start..end)?.copy_from(&part)?;
        start = end;
    }
    Ok(result)
}

pub fn repeat(call: &Inputs, _: &Gpu) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let axis = call.int("axis").map(|axis| resolve_axis(axis, x.ndim())).transpose()?;
    let inner: usize = axis.map_or(1, |axis| x.shape()[axis + 1..].iter().product());
    let (outer, count) = (x.size() / inner, call.int("repeats").unwrap_or(1) as usize);
    x.reshape(&[outer, 1, inner])?.broadcast_to(&[outer, count, inner])?.reshape(&call.shape()?)
}

pub fn tile(call: &Inputs, _: &Gpu) -> Result<Tensor> {
    let (x, shape) = (call.tensor(0)?, call.shape()?);
    let own = [&vec![1; shape.len() - x.ndim()], x.shape()].concat();
    let spaced: Vec<usize> = own.iter().flat_map(|&extent| [1, extent]).collect();
    let tiled = own.iter().zip(&shape).flat_map(|(&extent, all)| [all / extent, extent]);
    x.reshape(&spaced)?.broadcast_to(&tiled.collect::<Vec<_>>())?.reshape(&shape)
}

pub fn take(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let lines = Lines::of(x, &[resolve_axis(call.int("axis").unwrap_or(0), x.ndim())?])?;
    let mut picks = match &call.values[1] {
        Local::Tensor(given) => given.to_accelerator(gpu)?,
        _ => Tensor::scalar(DType::Int64, call.integer(1)?)?,
    };
    if picks.dtype() == DType::UInt64 {
        // The kernel reads indices as signed.
        let extent = Tensor::scalar(DType::UInt64, lines.shape[1] as u64)?;
        let name = if call.text("mode") == Some("wrap") { "floor_mod" } else { "minimum" };
        picks = apply(name, &[], &[&picks, &extent])?;
    }
    let mut shape = lines.shape.clone();
    shape[1] = picks.size();
    let operands = [lines.operand(gpu)?, Operand::shaped(&picks, gpu, &shape[1..2], &[3])?];
    let attributes = attributes(call, &[("axis", Argument::Int(1))]);
    kernels::run(gpu, "take", &attributes, &operands, &shape)?.reshape(&call.shape()?)
}

/// `R.tril` and `R.triu`.
pub fn triangle(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    triangle_of(gpu, call.name(), call.tensor(0)?, create::diagonal(call)?)
}

pub fn triangle_of(gpu: &Gpu, name: &'static str, x: &Tensor, diagonal: isize) -> Result<Tensor> {
    let (batch, matrix) = x.shape().split_at(x.ndim() - 2);
    let shape = [batch.iter().product(), matrix[0], matrix[1]];
    let diagonal = Operand::Number(Tensor::scalar(DType::Int64, diagonal as i64)?);
    let operands = [Operand::shaped(x, gpu, &shape, &[0, 1, 2])?, diagonal];
    kernels::run(gpu, name, &[], &operands, &shape)?.reshape(x.shape())
}
