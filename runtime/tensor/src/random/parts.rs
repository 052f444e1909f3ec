//! Random tensors of which any rectangle can be drawn without the rest.

use super::bits::Bits;
use super::{Rng, Seed};
use crate::{Element, Tensor};
use meshell_api::{DType, Error, Region, Result, text};
use std::f64::consts::TAU;

/// What the elements of a [`RandomTensor`] follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Distribution {
    /// Over `[0, 1)`. In float32 and float64 these are `default_rng(seed).random(shape, dtype)`.
    Uniform,
    /// With mean 0 and variance 1, by the Box-Muller transform of two float64 uniforms each.
    /// NumPy's ziggurat takes a varying number of words, so it cannot be entered in the middle.
    Normal,
}

/// A random tensor that is yet to be drawn. Each element depends on the seed and its index alone.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct RandomTensor {
    bits: Bits,
    distribution: Distribution,
    shape: Vec<usize>,
}

impl RandomTensor {
    /// Settles a [`Seed::Fresh`], so that all clones draw the same values.
    pub fn new(distribution: Distribution, seed: Seed, shape: &[usize]) -> Result<Self> {
        crate::byte_size(DType::Float64, shape)?;
        Ok(Self { bits: Rng::new(seed)?.bits, distribution, shape: shape.to_vec() })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Fails unless elements can be drawn as `dtype`.
    pub fn check_dtype(dtype: DType) -> Result<()> {
        match dtype.is_float() && !dtype.is_float8() {
            true => Ok(()),
            false => Err(Error::wrong_type(format!(
                "random values are float16, bfloat16, float32 or float64, not {dtype}"
            ))),
        }
    }

    /// The elements in `region`.
    pub fn draw(&self, dtype: DType, region: &Region) -> Result<Tensor> {
        Self::check_dtype(dtype)?;
        if !region.fits(&self.shape) {
            return Err(Error::value(format!(
                "{region} is not within {}",
                text::shape(&self.shape)
            )));
        }
        // Cut and not rounded, so that a narrow float stays below 1.
        let cut = |steps: f32| move |bits: &mut Bits| (bits.f32() * steps).floor() / steps;
        match (self.distribution, dtype) {
            (Distribution::Normal, _) => self.fill(dtype, region, 4, |bits| {
                (-2.0 * (-bits.f64()).ln_1p()).sqrt() * (TAU * bits.f64()).cos()
            }),
            (_, DType::Float64) => self.fill(dtype, region, 2, Bits::f64),
            (_, DType::Float16) => self.fill(dtype, region, 1, cut(2048.0)),
            (_, DType::BFloat16) => self.fill(dtype, region, 1, cut(256.0)),
            _ => self.fill(dtype, region, 1, Bits::f32),
        }
    }

    /// `element` takes `words` 32-bit words.
    fn fill<T: Element>(
        &self,
        dtype: DType,
        region: &Region,
        words: u64,
        element: impl Fn(&mut Bits) -> T,
    ) -> Result<Tensor> {
        let row_length = region.0.last().map_or(1, |range| range.len());
        let (mut bits, mut drawn, mut row_end) = (self.bits.clone(), 0, 0);
        Tensor::generate(dtype, &region.shape(), || {
            if drawn % row_length == 0 {
                let row_start = self.flat_index(region, drawn);
                bits.skip((row_start - row_end) as u64 * words);
                row_end = row_start + row_length;
            }
            drawn += 1;
            element(&mut bits)
        })
    }

    /// Where in the whole tensor the element at `place` of `region` lies, in row-major order.
    fn flat_index(&self, region: &Region, mut place: usize) -> usize {
        let (mut index, mut stride) = (0, 1);
        for (range, extent) in region.0.iter().zip(&self.shape).rev() {
            index += (range.start + place % range.len()) * stride;
            place /= range.len();
            stride *= extent;
        }
        index
    }
}
