//! The two float types that the kernels compute in. The float32 functions have no branch and no
//! call, so that loops over them vectorise.

use crate::Element;
use std::ops::{Add, Div, Mul, Neg, Sub};

unsafe extern "C" {
    safe fn erfc(x: f64) -> f64;
}

pub(super) trait Real:
    Element
    + PartialOrd
    + Into<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// The nearest number.
    fn of(value: f64) -> Self;
    fn exp(self) -> Self;
    fn erf(self) -> Self;
    /// The distribution function of the standard normal.
    fn normal_cdf(self) -> Self;
}

impl Real for f64 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    fn exp(self) -> Self {
        f64::exp(self)
    }

    fn erf(self) -> Self {
        crate::ufunc::math::erf(self)
    }

    fn normal_cdf(self) -> Self {
        0.5 * erfc(-self * std::f64::consts::FRAC_1_SQRT_2)
    }
}

impl Real for f32 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn exp(self) -> Self {
        // Adding this leaves a number's nearest integer in the low bits.
        const ROUNDER: f32 = (3 << 22) as f32;
        // The first part of ln 2 is so short that its multiples are exact.
        const LN_2: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];
        const TAYLOR: [f32; 6] = [0.5, 1. / 6., 1. / 24., 1. / 120., 1. / 720., 1. / 5040.];
        // Masked scores are common, and an underflow on the way to their zero would be slow.
        let vanishes = self < -104.0;
        let x = if vanishes {
            0.0
        } else if self > 89.0 {
            89.0
        } else {
            self
        };
        let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
        let whole = shifted - ROUNDER;
        let rest = x - whole * LN_2[0] - whole * LN_2[1];
        // Two factors reach the subnormal numbers and infinity, where one could not.
        let power = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
        let scale = |power: i32| f32::from_bits((power.wrapping_add(127) as u32) << 23);
        let near_one = 1.0 + (rest + rest * rest * polynomial(rest, TAYLOR));
        let result = near_one * scale(power >> 1) * scale(power - (power >> 1));
        if vanishes { 0.0 } else { result }
    }

    #[inline(always)]
    fn erf(self) -> Self {
        const TAYLOR: [f32; 7] =
            [1., -1. / 3., 1. / 10., -1. / 42., 1. / 216., -1. / 1320., 1. / 9360.];
        let square = self * self;
        let near = self * std::f32::consts::FRAC_2_SQRT_PI * polynomial(square, TAYLOR);
        let far = (1.0 - complement(self.abs(), square)).copysign(self);
        if square < 0.4 { near } else { far }
    }

    #[inline(always)]
    fn normal_cdf(self) -> Self {
        let distance = self.abs() * std::f32::consts::FRAC_1_SQRT_2;
        let tail = 0.5 * complement(distance, 0.5 * self * self);
        if self < 0.0 { tail } else { 1.0 - tail }
    }
}

/// `erfc(x)` for an `x` that is not negative, given also its square.
#[inline(always)]
fn complement(x: f32, square: f32) -> f32 {
    // A least-squares fit of `erfc(x) exp(x²) / t` in `t - 1/2`, up to where `erfc` underflows.
    const FIT: [f32; 10] = [
        5.1079136e-01,
        6.8716097e-01,
        5.5894333e-01,
        1.4574216e-01,
        -1.7203368e-01,
        -1.0293225e-01,
        9.7504064e-02,
        4.62015e-02,
        -6.820301e-02,
        1.2931548e-02,
    ];
    let t = 2.0 / (2.0 + x);
    t * polynomial(t - 0.5, FIT) * Real::exp(-square)
}

/// The constant term comes first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for place in (0..N - 1).rev() {
        sum = sum * x + coefficients[place];
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float32_functions_are_close_to_float64() {
        let specials = [f32::INFINITY, f32::NEG_INFINITY, -0.0, 88.72, 88.73, -103.9];
        let everyday = (-3000..3000).map(|step| step as f32 / 199.0);
        for x in (0..u32::MAX).step_by(400_009).map(f32::from_bits).chain(specials).chain(everyday)
        {
            let wide = f64::from(x);
            // In the tail, the rounding of x² is magnified.
            let tail = 6.0 + x.clamp(-15.0, 0.0).powi(2);
            for (ours, exact, ulps) in [
                (Real::exp(x), wide.exp(), 2),
                (Real::erf(x), Real::erf(wide), 3),
                (x.normal_cdf(), wide.normal_cdf(), tail as u32),
            ] {
                let close = ours.to_bits().abs_diff((exact as f32).to_bits()) <= ulps;
                assert!(close || (ours.is_nan() && x.is_nan()), "{x}: {ours} is not {exact}");
            }
        }
    }
}
