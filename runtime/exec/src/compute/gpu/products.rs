//! Matrix products, and attention.

use super::kernels::{self, Operand};
use super::layout::triangle_of;
use super::{Gpu, Inputs, apply};
use crate::compute::attention::{Steps, attention_by};
use meshell_api::{DType, Result};
use meshell_tensor::{Tensor, broadcast_shapes};

/// The most scores that exist at once. A GPU needs many to be busy.
const MOST_SCORES: usize = 1 << 26;

pub fn matmul(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let (a, b) = (call.tensor(0)?, call.tensor(1)?);
    let dtype = if call.dtype().is_float8() { DType::Float32 } else { call.dtype() };
    let widens = a.dtype() == b.dtype() && a.dtype().size() < call.dtype().size();
    let operand = |it: &Tensor, new_axis: isize| {
        let it = match widens && gpu.multiplies(a.dtype(), dtype) {
            true => it.clone(),
            false => it.to_dtype(call.dtype())?.to_dtype(dtype)?,
        };
        if it.ndim() == 1 { it.expand_dims(&[new_axis]) } else { Ok(it) }
    };
    product(gpu, &operand(a, 0)?, &operand(b, 1)?, dtype)?.reshape(&call.shape()?)
}

/// `a @ b` in `dtype`, for operands of one dtype with at least two axes.
fn product(gpu: &Gpu, a: &Tensor, b: &Tensor, dtype: DType) -> Result<Tensor> {
    let [(own, left), (other, right)] = [a, b].map(|it| it.shape().split_at(it.ndim() - 2));
    let (batch, depth, columns) = (broadcast_shapes(&[own, other])?, left[1], right[1]);
    let result = [&batch[..], &[left[0], columns]].concat();
    // Where `b` repeats along the last axes of the batch, those are just more rows of `a`.
    let shared = other.iter().rev().take_while(|extent| **extent == 1).count();
    let shared = if shared == other.len() { batch.len() } else { shared };
    let (apart, together) = batch.split_at(batch.len() - shared);
    let (count, rows) = (apart.iter().product(), together.iter().product::<usize>() * left[0]);
    let a = a.broadcast_to(&[&batch[..], left].concat())?.reshape(&[count, rows, depth])?;
    let b = b.broadcast_to(&[apart, &vec![1; shared], right].concat())?;
    let (b, shape) = (b.reshape(&[count, depth, columns])?, [count, rows, columns]);
    if !gpu.multiplies(a.dtype(), dtype) {
        let operands = [Operand::Tensor(a, vec![0, 1, 2]), Operand::Tensor(b, vec![0, 2, 3])];
        return kernels::run(gpu, "matmul", &[], &operands, &shape)?.reshape(&result);
    }
    let out = Tensor::empty_on(gpu, dtype, &shape)?;
    gpu.matmul(&out, &as_matrices(a)?, &as_matrices(b)?)?;
    out.reshape(&result)
}

/// `x`, or a copy if its matrices are neither row-major nor column-major.
fn as_matrices(x: Tensor) -> Result<Tensor> {
    let (shape, strides) = (x.shape(), x.strides());
    let is_major =
        |outer: usize, inner: usize| strides[inner] == 1 && strides[outer] >= shape[inner] as isize;
    if strides[0] >= 0 && (is_major(1, 2) || is_major(2, 1)) { Ok(x) } else { x.copy() }
}

pub fn attention(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let weights = |scores: Tensor, last_seen: Option<isize>| {
        let Some(diagonal) = last_seen else { return apply("nn.softmax", &[], &[&scores]) };
        let all = Tensor::empty_on(gpu, DType::Bool, &scores.shape()[scores.ndim() - 2..])?;
        all.fill(true)?;
        let seen = triangle_of(gpu, "tril", &all, diagonal)?;
        let hidden = Tensor::scalar(scores.dtype(), f64::NEG_INFINITY)?;
        apply("nn.softmax", &[], &[&apply("where", &[], &[&seen, &scores, &hidden])?])
    };
    let steps = Steps {
        most_scores: MOST_SCORES,
        scaled: &|x, scale| apply("multiply", &[], &[x, &Tensor::scalar(x.dtype(), scale)?]),
        product: &|a, b| product(gpu, a, b, a.dtype()),
        weights: &weights,
    };
    attention_by(call, &steps)
}
