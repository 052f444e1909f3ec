//! Activations, softmax and normalization, each as one kernel.
//!
//! They take floats and give the same dtype. Floats narrower than float32 are computed in it.

mod real;
mod rows;

pub use rows::{layer_norm, log_softmax, rms_norm, softmax};

use crate::element::{typed, typed_mut};
use crate::simd::widest;
use crate::{Tensor, stream};
use meshell_api::{DType, Error, Result};
use real::Real;

/// A function of one float.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// The error function.
    Erf,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `x * sigmoid(x)`.
    Silu,
    /// `x` times the normal distribution function of `x`.
    Gelu,
    /// [`Gelu`](Self::Gelu) as approximated with `tanh`.
    GeluTanh,
    /// `x`, times this slope where it is negative.
    LeakyRelu(f64),
}

/// `activation` of each element.
pub fn activate(activation: Activation, x: &Tensor) -> Result<Tensor> {
    match is_double(x)? {
        true => activate_in::<f64>(activation, x),
        false => activate_in::<f32>(activation, x),
    }
}

fn is_double(x: &Tensor) -> Result<bool> {
    match x.dtype {
        dtype if dtype.is_float() => Ok(dtype == DType::Float64),
        dtype => Err(Error::wrong_type(format!("this function takes floats, not {dtype}"))),
    }
}

fn activate_in<T: Real>(activation: Activation, x: &Tensor) -> Result<Tensor> {
    let out = Tensor::empty(x.dtype, &x.shape)?.with_device(x.device);
    stream::map(&[(x, T::DTYPE)], (&out, T::DTYPE), &mut |inputs, out| {
        widest(
            #[inline(always)]
            || activate_block::<T>(activation, typed(inputs[0]), typed_mut(out)),
        );
        Ok(())
    })?;
    Ok(out)
}

#[inline(always)]
fn activate_block<T: Real>(activation: Activation, block: &[T], out: &mut [T]) {
    macro_rules! each {
        (|$x:ident| $value:expr) => {
            for (out, &$x) in out.iter_mut().zip(block) {
                *out = $value;
            }
        };
    }
    let one = T::of(1.0);
    match activation {
        Activation::Erf => each!(|x| x.erf()),
        Activation::Sigmoid => each!(|x| one / (one + (-x).exp())),
        Activation::Silu => each!(|x| x / (one + (-x).exp())),
        Activation::Gelu => each!(|x| x * x.normal_cdf()),
        // `(1 + tanh(u)) / 2` is `sigmoid(2 u)`, which loses nothing when it is small.
        Activation::GeluTanh => {
            let slope = -2.0 * std::f64::consts::FRAC_2_PI.sqrt();
            let (linear, cubic) = (T::of(slope), T::of(slope * 0.044715));
            each!(|x| x / (one + (x * (linear + cubic * x * x)).exp()))
        }
        Activation::LeakyRelu(slope) => {
            each!(|x| if x > T::of(0.0) { x } else { x * T::of(slope) })
        }
    }
}
