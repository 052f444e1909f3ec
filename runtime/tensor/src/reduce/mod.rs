//! Reductions: along a tensor's axes, and across the buffers of a collective.

mod axes;
mod collective;
mod float_sum;
mod pairwise;
mod scan;
mod sketch;
mod statistics;
mod summary;

pub use collective::{check_reducible, reduce_into, reduce_with};
pub use sketch::{Sketch, fraction};
pub use summary::Summary;

use crate::Element;
use crate::element::{match_dtype, match_int, typed, typed_mut};
use crate::simd::widest;
use crate::ufunc::math::{checked_sum, maximum, minimum};
use meshell_api::{DType, ReduceOp};

/// Combines a run of elements into as many totals, and says whether an integer wrapped.
type Step = fn(&mut [u8], &[u8]) -> bool;

/// `dtype` is a working dtype. An average steps as a sum.
fn step_for(op: ReduceOp, dtype: DType) -> Step {
    use ReduceOp::*;
    macro_rules! step {
        (|$a:ident, $b:ident| $body:expr) => {
            (|totals, values| accumulate(totals, values, |$a: T, $b: T| $body)) as Step
        };
    }
    match_int!(dtype, [], T => match op {
        Sum | Avg => step!(|a, b| checked_sum(a, b, a.wrapping_add(b))),
        Prod => step!(|a, b| a.overflowing_mul(b)),
        Min => step!(|a, b| (a.min(b), false)),
        Max => step!(|a, b| (a.max(b), false)),
    }, else match_dtype!(dtype, [Float32: f32, Float64: f64], T => match op {
        Sum | Avg => step!(|a, b| (a + b, false)),
        Prod => step!(|a, b| (a * b, false)),
        Min => step!(|a, b| (minimum(a, b), false)),
        Max => step!(|a, b| (maximum(a, b), false)),
    }, else unreachable!("{dtype} is not a working dtype")))
}

fn accumulate<T: Element>(
    totals: &mut [u8],
    values: &[u8],
    combine: impl Fn(T, T) -> (T, bool),
) -> bool {
    widest(
        #[inline(always)]
        || {
            let mut any_wrapped = false;
            for (total, &value) in typed_mut(totals).iter_mut().zip(typed(values)) {
                let (result, wrapped) = combine(*total, value);
                *total = result;
                any_wrapped |= wrapped;
            }
            any_wrapped
        },
    )
}
