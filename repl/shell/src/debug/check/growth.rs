//! How much the reference's own steps magnify rounding.
//!
//! A difference of two near values, or a sum that cancels, has the error of its large terms. An
//! exponential turns an absolute error into a relative one.

use crate::debug::compare::{Tolerance, typical_size};
use crate::debug::held::local_tensor;
use crate::errors::raise;
use meshell_lang::Step;
use meshell_lang::prelude::*;
use meshell_tensor::Tensor;
use std::cell::Cell;

/// Independent roundings add up like a random walk. This many steps double the allowance.
const STEPS_TO_DOUBLE: f64 = 256.0;

#[derive(Default)]
pub struct Growth {
    steps: Cell<u32>,
    /// The largest magnification by one step.
    worst: Cell<f64>,
    /// The size of the last step's terms.
    magnitude: Cell<f64>,
}

fn size(tensor: &Tensor) -> Result<f64> {
    Ok(typical_size(&tensor.to_vec().map_err(raise)?, Some(tensor.dtype())))
}

impl Growth {
    pub fn tolerance(&self) -> Tolerance {
        let depth = 1.0 + (f64::from(self.steps.get()) / STEPS_TO_DOUBLE).sqrt();
        let growth = self.worst.get().max(1.0) * depth;
        Tolerance { growth, magnitude: self.magnitude.get(), ..Tolerance::default() }
    }

    pub fn follow(&self, step: &Step, result: &Value) -> Result<()> {
        let is_float = |tensor: &Tensor| tensor.dtype().is_float() && tensor.size() > 0;
        let result = if let Value::Object(_) = result { local_tensor(result)? } else { None };
        let Some(result) = result.filter(is_float) else { return Ok(()) };
        self.steps.set(self.steps.get().saturating_add(1));
        let operands: Vec<_> = step.operands.iter().map(local_tensor).collect::<Result<_>>()?;
        let operands: Vec<Tensor> = operands.into_iter().flatten().filter(is_float).collect();
        let spread = |count: usize| (count as f64).sqrt();
        let magnitude = match (step.name.as_str(), &operands[..]) {
            ("+" | "-" | "add" | "subtract", [a, b]) => size(a)?.min(size(b)?),
            ("sum", [terms]) => size(terms)? * spread(terms.size() / result.size()),
            ("mean", [terms]) => size(terms)? / spread((terms.size() / result.size()).max(1)),
            // A larger product shows the size of its terms in its other elements.
            ("@" | "matmul" | "dot", [a, b]) if result.size() < 8 => {
                size(a)? * size(b)? * spread(a.shape().last().copied().unwrap_or(1))
            }
            ("exp" | "softmax", [exponents]) => {
                self.worst.set(self.worst.get().max(size(exponents)? / 2.0));
                0.0
            }
            _ => 0.0,
        };
        self.magnitude.set(magnitude);
        let cancellation = if magnitude > 0.0 { magnitude / size(&result)? } else { 0.0 };
        if cancellation.is_finite() {
            self.worst.set(self.worst.get().max(cancellation));
        }
        Ok(())
    }
}
