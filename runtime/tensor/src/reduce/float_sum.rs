//! The commonest reduction across workers, with its totals in registers.

use crate::Stores;
use crate::interrupt::pace;
use crate::simd::widest;
use meshell_api::Result;
use std::ops::Range;

/// Two cache lines.
const LANES: usize = 32;
const BETWEEN_PAUSES: usize = 1 << 16;

/// # Safety
/// As for [`reduce_into`](super::reduce_into), and `sources` is not empty.
pub(super) unsafe fn sum_floats(
    stores: Stores,
    sources: &[*const u8],
    dst: *mut f32,
    count: usize,
) -> Result<()> {
    let whole = count - count % LANES;
    for start in (0..whole).step_by(BETWEEN_PAUSES) {
        let range = start..whole.min(start + BETWEEN_PAUSES);
        pace(range.len() * sources.len())?;
        widest(
            // Each arm is compiled for its own constants, which halves the time of the first.
            #[inline(always)]
            // SAFETY: the range is within the `count`, and the fence follows.
            || unsafe {
                match (stores, sources) {
                    (Stores::Cached, &[a, b]) => sum_range(Stores::Cached, &[a, b], dst, range),
                    (Stores::Cached, _) => sum_range(Stores::Cached, sources, dst, range),
                    _ => sum_range(Stores::Streaming, sources, dst, range),
                }
            },
        );
        stores.fence();
    }
    // SAFETY: these are the last of the `count` elements.
    (whole..count).for_each(|at| unsafe { dst.add(at).write(sum::<1>(sources, at)[0]) });
    Ok(())
}

/// # Safety
/// `range` is a multiple of [`LANES`] within the tensors, and the fence of `stores` follows.
#[inline(always)]
unsafe fn sum_range(stores: Stores, sources: &[*const u8], dst: *mut f32, range: Range<usize>) {
    for at in range.step_by(LANES) {
        // SAFETY: by the caller's promise. An element is read for the last time before it is written.
        unsafe {
            if stores == Stores::Cached {
                dst.add(at).cast::<[f32; LANES]>().write(sum(sources, at));
                continue;
            }
            for source in sources {
                [0, 64].into_iter().for_each(|line| stores.read_ahead(source.add(4 * at + line)));
            }
            let totals = sum::<LANES>(sources, at);
            stores.copy_unfenced(totals.as_ptr().cast(), dst.add(at).cast(), size_of_val(&totals));
        }
    }
}

/// # Safety
/// The elements from `at` to `at + N` are within the tensors.
#[inline(always)]
unsafe fn sum<const N: usize>(sources: &[*const u8], at: usize) -> [f32; N] {
    // SAFETY: by the caller's promise.
    let read = |source: &*const u8, lane| unsafe { source.cast::<f32>().add(at + lane).read() };
    let mut totals = [0.0; N];
    for (lane, total) in totals.iter_mut().enumerate() {
        *total = read(&sources[0], lane);
    }
    for source in &sources[1..] {
        for (lane, total) in totals.iter_mut().enumerate() {
            *total += read(source, lane);
        }
    }
    totals
}
