//! The arithmetic of a collective: several workers' buffers combined into one.

use super::float_sum::sum_floats;
use super::step_for;
use crate::element::{self, bytes_of_mut, cast_between, match_dtype, match_int, typed, typed_mut};
use crate::interrupt::pace;
use crate::promote::{refuse_float8, working};
use crate::{Stores, int_range};
use meshell_api::{DType, Error, ReduceOp, Result};
use std::slice;

/// Elements at a time; the totals stay in the first-level cache.
const BLOCK: usize = 512;

/// An error if [`reduce_into`] would refuse this operation on this dtype.
pub fn check_reducible(op: ReduceOp, dtype: DType) -> Result<()> {
    if (op, dtype) == (ReduceOp::Avg, DType::Bool) {
        return Err(Error::wrong_type("avg is not supported for bool; convert to a number first"));
    }
    refuse_float8(op.name(), dtype)
}

/// Combines `count` elements of each source, in the order given, into `dst`. Says whether an
/// integer result wrapped.
///
/// Narrow floats accumulate in float32 and round once. `min` and `max` propagate NaN. An integer
/// average is exact and truncates toward zero. For bools, a sum is `or` and a product is `and`.
///
/// # Safety
/// Every pointer is aligned for `dtype` and valid for `count` elements, which nothing else writes
/// meanwhile. `dst` is either equal to a source or does not overlap it.
pub unsafe fn reduce_into(
    op: ReduceOp,
    dtype: DType,
    sources: &[*const u8],
    dst: *mut u8,
    count: usize,
) -> Result<bool> {
    // SAFETY: by the caller's promise.
    unsafe { reduce_with(Stores::Cached, op, dtype, sources, dst, count) }
}

/// [`reduce_into`], with a choice of how to write `dst`.
///
/// # Safety
/// As for [`reduce_into`].
pub unsafe fn reduce_with(
    stores: Stores,
    op: ReduceOp,
    dtype: DType,
    sources: &[*const u8],
    dst: *mut u8,
    count: usize,
) -> Result<bool> {
    check_reducible(op, dtype)?;
    if sources.is_empty() {
        return Err(Error::value("a reduction needs at least one source"));
    }
    if (op, dtype) == (ReduceOp::Sum, DType::Float32) {
        // SAFETY: by the caller's promise, and there is a source.
        return unsafe { sum_floats(stores, sources, dst.cast(), count) }.map(|()| false);
    }
    let op = if (op, dtype) == (ReduceOp::Sum, DType::Bool) { ReduceOp::Max } else { op };
    let work = working(dtype);
    let step = step_for(op, work);
    let casts = (work != dtype).then(|| (cast_between(dtype, work), cast_between(work, dtype)));
    let (mut totals, mut widened) = ([0u64; BLOCK], [0u64; BLOCK]);
    let mut wrapped = false;
    for start in (0..count).step_by(BLOCK) {
        let length = BLOCK.min(count - start);
        pace(length * sources.len())?;
        let (offset, bytes) = (start * dtype.size(), length * dtype.size());
        let totals = &mut bytes_of_mut(&mut totals)[..length * work.size()];
        let widened = &mut bytes_of_mut(&mut widened)[..totals.len()];
        // SAFETY: the block is within the `count` elements, and `dst` is written only afterwards.
        let read = |source: &*const u8| unsafe { slice::from_raw_parts(source.add(offset), bytes) };
        let blocks = sources.iter().map(read);
        if op == ReduceOp::Avg && !dtype.is_float() {
            average_ints(dtype, &blocks.collect::<Vec<_>>(), totals);
        } else {
            let mut suspect = false;
            for (position, mut block) in blocks.clone().enumerate() {
                if let Some((widen, _)) = casts {
                    widen(block, widened);
                    block = widened;
                }
                if position == 0 {
                    totals.copy_from_slice(block)
                } else {
                    suspect |= step(totals, block)
                }
            }
            wrapped = wrapped || (suspect && wraps(op, dtype, &blocks.collect::<Vec<_>>()));
            if op == ReduceOp::Avg {
                match_dtype!(work, [Float32: f32, Float64: f64], T => {
                    let workers = sources.len() as T;
                    typed_mut::<T>(totals).iter_mut().for_each(|total| *total /= workers);
                }, else ());
            }
        }
        // SAFETY: as above, and no slice of a source is left.
        let target = unsafe { slice::from_raw_parts_mut(dst.add(offset), bytes) };
        match casts {
            Some((_, narrow)) => _ = narrow(totals, target),
            None => target.copy_from_slice(totals),
        }
    }
    Ok(wrapped)
}

fn average_ints(dtype: DType, blocks: &[&[u8]], averages: &mut [u8]) {
    let mut sums = [0i128; BLOCK];
    match_int!(dtype, [], T => {
        for block in blocks {
            sums.iter_mut().zip(typed::<T>(block)).for_each(|(sum, &x)| *sum += i128::from(x));
        }
        for (average, sum) in typed_mut::<T>(averages).iter_mut().zip(sums) {
            *average = (sum / blocks.len() as i128) as T;
        }
    }, else ());
}

/// Whether a true result is outside `dtype`. A wrap on the way, as in 127 + 1 - 1, does no harm.
fn wraps(op: ReduceOp, dtype: DType, blocks: &[&[u8]]) -> bool {
    let combine = if op == ReduceOp::Prod { i128::saturating_mul } else { i128::saturating_add };
    let range = int_range(dtype);
    (0..blocks[0].len()).step_by(dtype.size()).any(|at| {
        let values =
            blocks.iter().filter_map(|block| element::decode(dtype, &block[at..]).to_int());
        values.reduce(combine).zip(range.as_ref()).is_some_and(|(exact, all)| !all.contains(&exact))
    })
}
