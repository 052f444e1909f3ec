//! What a table says about a tensor, found in one pass and without a copy.

use crate::element::{cast_between, match_dtype, match_int, typed};
use crate::promote::working;
use crate::simd::vectorized;
use crate::stream::{self, BLOCK, Scratch};
use crate::ufunc::math::{maximum, minimum};
use crate::{Scalar, Tensor};
use meshell_api::{DType, Result};
use xxhash_rust::xxh3::Xxh3Default;

/// Statistics of a tensor. The first three are of its finite elements, if it has any.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Summary {
    pub min: Option<Scalar>,
    pub max: Option<Scalar>,
    pub mean: Option<f64>,
    pub nans: u64,
    pub positive_infinities: u64,
    pub negative_infinities: u64,
    /// Of the elements' bytes in row-major order; the dtype and the shape are not in it.
    pub hash: u128,
}

impl Tensor {
    /// The statistics and the hash of the elements.
    pub fn summary(&self) -> Result<Summary> {
        if let Some(accelerator) = self.accelerator() {
            return accelerator.summary(self);
        }
        let work = working(self.dtype);
        // Bools are hashed as 0 and 1, whichever bytes stand for them.
        let hashed = if self.dtype == DType::Bool { work } else { self.dtype };
        let widen = (hashed != work).then(|| cast_between(hashed, work));
        let (mut hasher, mut scratch) = (Xxh3Default::new(), Scratch::default());
        let mut tally = Tally::new(self.size());
        stream::scan(self, hashed, &mut |stored| {
            hasher.update(stored);
            let mut block: &[u8] = stored;
            if let Some(widen) = widen {
                let widened = scratch.take(block.len() / hashed.size() * work.size());
                widen(block, widened);
                block = widened;
            }
            if work.is_float() {
                tally.add_floats(work, block)
            } else {
                tally.add_ints(work, block)
            }
            Ok(())
        })?;
        Ok(Summary { hash: hasher.digest128(), ..tally.finish(self.dtype, self.size()) })
    }
}

struct Tally {
    counts: Summary,
    /// The least, the greatest and the sum.
    ints: (i128, i128, i128),
    floats: (f64, f64, f64),
    /// A power of two that keeps the sum of the floats finite.
    scale: f64,
}

impl Tally {
    fn new(size: usize) -> Self {
        let (ints, floats) = ((i128::MAX, i128::MIN, 0), (f64::INFINITY, f64::NEG_INFINITY, 0.0));
        Self {
            counts: Summary::default(),
            ints,
            floats,
            scale: 1.0 / size.next_power_of_two() as f64,
        }
    }

    // The casts are trivial for some of the types that the body is expanded for.
    #[allow(clippy::unnecessary_cast)]
    fn add_ints(&mut self, dtype: DType, block: &[u8]) {
        const { assert!(BLOCK < 1 << 31, "a block's sum of halves fits in 64 bits") };
        match_int!(dtype, [], T => vectorized(#[inline(always)] || {
            let (mut least, mut greatest, mut high, mut low) = (T::MAX, T::MIN, 0, 0);
            for &value in typed::<T>(block) {
                (least, greatest) = (least.min(value), greatest.max(value));
                high += (i128::from(value) >> 32) as i64;
                low += i64::from(value as u32);
            }
            let (min, max, sum) = self.ints;
            let sum = sum.wrapping_add((i128::from(high) << 32) + i128::from(low));
            self.ints = (min.min(least.into()), max.max(greatest.into()), sum);
        }), else ());
    }

    #[allow(clippy::unnecessary_cast)]
    fn add_floats(&mut self, dtype: DType, block: &[u8]) {
        const LANES: usize = 16;
        match_dtype!(dtype, [Float32: f32, Float64: f64], T => {
            let (rows, rest) = typed::<T>(block).as_chunks::<LANES>();
            let (least, greatest, sums) = vectorized(#[inline(always)] || {
                let (mut least, mut greatest) = ([T::INFINITY; LANES], [T::NEG_INFINITY; LANES]);
                let mut sums = [0.0; LANES];
                for row in rows {
                    for (lane, &value) in row.iter().enumerate() {
                        let (low, high) = (least[lane], greatest[lane]);
                        least[lane] = if value < low { value } else { low };
                        greatest[lane] = if value > high { value } else { high };
                        sums[lane] += value as f64;
                    }
                }
                (least, greatest, sums)
            });
            // A finite sum shows that every element was finite, which is the usual case.
            let sum: f64 = sums.iter().sum();
            if sum.is_finite() {
                let least = least.into_iter().fold(T::INFINITY, minimum);
                let greatest = greatest.into_iter().fold(T::NEG_INFINITY, maximum);
                self.add_finite(least as f64, greatest as f64, sum);
            }
            for &value in if sum.is_finite() { rest } else { typed::<T>(block) } {
                self.add_float(value as f64);
            }
        }, else ());
    }

    fn add_float(&mut self, value: f64) {
        match value {
            f64::INFINITY => self.counts.positive_infinities += 1,
            f64::NEG_INFINITY => self.counts.negative_infinities += 1,
            _ if value.is_nan() => self.counts.nans += 1,
            _ => self.add_finite(value, value, value),
        }
    }

    fn add_finite(&mut self, least: f64, greatest: f64, sum: f64) {
        let (min, max, total) = self.floats;
        self.floats = (min.min(least), max.max(greatest), total + sum * self.scale);
    }

    fn finish(self, dtype: DType, size: usize) -> Summary {
        let Summary { nans, positive_infinities, negative_infinities, .. } = self.counts;
        let finite = (size as u64 - nans - positive_infinities - negative_infinities) as f64;
        let (min, max, mean) = match (self.ints, self.floats) {
            _ if finite == 0.0 => return self.counts,
            (_, (min, max, sum)) if dtype.is_float() => {
                (min.into(), max.into(), (sum / (finite * self.scale)).clamp(min, max))
            }
            ((min, max, sum), _) if dtype == DType::Bool => {
                ((min != 0).into(), (max != 0).into(), sum as f64 / finite)
            }
            ((min, max, sum), _) => (min.into(), max.into(), sum as f64 / finite),
        };
        Summary { min: Some(min), max: Some(max), mean: Some(mean), ..self.counts }
    }
}
