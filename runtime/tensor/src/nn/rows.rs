//! Kernels that finish one row, while it is in the cache, before they start the next.

use super::is_double;
use super::real::Real;
use crate::interrupt::pace;
use crate::shape::{Dims, compact};
use crate::simd::widest;
use crate::{Tensor, resolve_axes};
use meshell_api::{Error, Result};

/// The elements between two chances of an interrupt. Their sums add up in float64.
const PIECE: usize = 2048;
/// The separate sums within a piece, which let its loop vectorise.
const LANES: usize = 16;

/// `exp(x)`, scaled to sum to 1 along `axis`.
pub fn softmax(x: &Tensor, axis: isize) -> Result<Tensor> {
    run(Kernel::Softmax, x, &[axis], [None; 2])
}

/// The logarithm of [`softmax`].
pub fn log_softmax(x: &Tensor, axis: isize) -> Result<Tensor> {
    run(Kernel::LogSoftmax, x, &[axis], [None; 2])
}

/// `(x - mean) / sqrt(variance + epsilon) * scale + shift` over `axes`, whose extents, in that
/// order, are the shape of `scale` and of `shift`.
pub fn layer_norm(
    x: &Tensor,
    scale: Option<&Tensor>,
    shift: Option<&Tensor>,
    axes: &[isize],
    epsilon: f64,
) -> Result<Tensor> {
    run(Kernel::Norm { centered: true, epsilon }, x, axes, [scale, shift])
}

/// `x / sqrt(mean(x * x) + epsilon) * scale` over `axes`, whose extents are the shape of `scale`.
pub fn rms_norm(x: &Tensor, scale: &Tensor, axes: &[isize], epsilon: f64) -> Result<Tensor> {
    run(Kernel::Norm { centered: false, epsilon }, x, axes, [Some(scale), None])
}

#[derive(Clone, Copy)]
enum Kernel {
    Softmax,
    LogSoftmax,
    Norm { centered: bool, epsilon: f64 },
}

fn run(
    kernel: Kernel,
    x: &Tensor,
    axes: &[isize],
    weights: [Option<&Tensor>; 2],
) -> Result<Tensor> {
    let axes = resolve_axes(axes, x.ndim())?;
    let extents: Dims = axes.iter().map(|&axis| x.shape[axis]).collect();
    if let Some(odd) = weights.iter().flatten().find(|weight| weight.shape != extents) {
        let (needed, found) = (compact(&extents), compact(&odd.shape));
        return Err(Error::value(format!("a weight needs the shape {needed}, not {found}")));
    }
    let order: Dims =
        (0..x.ndim()).filter(|axis| !axes.contains(axis)).chain(axes.clone()).collect();
    let (rows, length) = (x.permuted(&order), extents.iter().product());
    let done = match is_double(x)? {
        true => run_in::<f64>(kernel, &rows, length, weights),
        false => run_in::<f32>(kernel, &rows, length, weights),
    }?;
    let mut back: Dims = (0..x.ndim()).collect();
    back.sort_unstable_by_key(|&place| order[place]);
    done.with_device(x.device).permuted(&back).to_dtype(x.dtype)?.contiguous()
}

fn run_in<T: Real>(
    kernel: Kernel,
    rows: &Tensor,
    length: usize,
    weights: [Option<&Tensor>; 2],
) -> Result<Tensor> {
    let [scale, shift] = weights.map(|weight| weight.map(Tensor::to_vec::<T>).transpose());
    let (scale, shift, length) = (scale?, shift?, length.max(1));
    Tensor::build(&rows.shape, |out: &mut [T]| {
        rows.with_slice(|rows: &[T]| {
            widest(
                #[inline(always)]
                || {
                    for (row, out) in rows.chunks_exact(length).zip(out.chunks_exact_mut(length)) {
                        match kernel {
                            Kernel::Softmax => softmax_row(row, out, false)?,
                            Kernel::LogSoftmax => softmax_row(row, out, true)?,
                            Kernel::Norm { centered, epsilon } => {
                                let weights = [scale.as_deref(), shift.as_deref()];
                                norm_row(row, out, centered, epsilon, weights)?
                            }
                        }
                    }
                    Ok(())
                },
            )
        })?
    })
}

#[inline(always)]
fn softmax_row<T: Real>(row: &[T], out: &mut [T], logarithm: bool) -> Result<()> {
    let larger = |a: T, b: T| if b > a { b } else { a };
    let mut peak = T::of(f64::NEG_INFINITY);
    for piece in row.chunks(PIECE) {
        pace(piece.len())?;
        peak = fold(piece, peak, |x| x, larger);
    }
    let mut total = 0.0;
    for (piece, out) in row.chunks(PIECE).zip(out.chunks_mut(PIECE)) {
        pace(piece.len())?;
        for (out, &x) in out.iter_mut().zip(piece) {
            *out = (x - peak).exp();
        }
        total += sum(out, |x| x)?;
    }
    let amount = T::of(if logarithm { total.ln() } else { total.recip() });
    for (piece, out) in row.chunks(PIECE).zip(out.chunks_mut(PIECE)) {
        pace(piece.len())?;
        for (out, &x) in out.iter_mut().zip(piece) {
            *out = if logarithm { x - peak - amount } else { *out * amount };
        }
    }
    Ok(())
}

#[inline(always)]
fn norm_row<T: Real>(
    row: &[T],
    out: &mut [T],
    centered: bool,
    epsilon: f64,
    [scale, shift]: [Option<&[T]>; 2],
) -> Result<()> {
    let count = row.len() as f64;
    let mean = T::of(if centered { sum(row, |x| x)? / count } else { 0.0 });
    let variance = sum(row, |x| (x - mean) * (x - mean))? / count;
    let factor = T::of((variance + epsilon).sqrt().recip());
    for (place, out) in out.chunks_mut(PIECE).enumerate() {
        pace(out.len())?;
        let start = place * PIECE;
        for (out, &x) in out.iter_mut().zip(&row[start..]) {
            *out = (x - mean) * factor;
        }
        for (out, &scale) in out.iter_mut().zip(scale.map_or(&[][..], |all| &all[start..])) {
            *out = *out * scale;
        }
        for (out, &shift) in out.iter_mut().zip(shift.map_or(&[][..], |all| &all[start..])) {
            *out = *out + shift;
        }
    }
    Ok(())
}

#[inline(always)]
fn sum<T: Real>(values: &[T], term: impl Fn(T) -> T + Copy) -> Result<f64> {
    let mut total = 0.0;
    for piece in values.chunks(PIECE) {
        pace(piece.len())?;
        total += fold(piece, T::of(0.0), term, |a, b| a + b).into();
    }
    Ok(total)
}

/// Combines the terms in no fixed order, using `start` any number of times.
#[inline(always)]
fn fold<T: Real>(values: &[T], start: T, term: impl Fn(T) -> T, combine: impl Fn(T, T) -> T) -> T {
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for group in groups {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], term(group[lane]));
        }
    }
    let rest = rest.iter().fold(start, |so_far, &x| combine(so_far, term(x)));
    lanes.into_iter().fold(rest, combine)
}
