//! The lowerings of activations, softmax and normalization.

use super::reduction::Reduced;
use super::scalar::{combine, math};
use super::{Kernel, Lowered, at, space};
use crate::relax::{Argument, Call};
use crate::tir::Op::{Add, Div, Lt, Max, Mul, Sub};
use crate::tir::{Attr, Buffer, Expr};
use meshell_api::{DType, Result};
use std::f64::consts::{FRAC_1_SQRT_2, PI};

/// The attribute `name` as a constant.
fn number(call: &Call, name: &str, dtype: DType) -> Result<Expr> {
    Expr::float(if let Argument::Float(value) = call.get(name) { *value } else { 0.0 }, dtype)
}

impl Kernel {
    fn erf(&mut self, x: &Buffer) -> Result<Buffer> {
        if x.dtype() != DType::Float16 {
            return self.map(x, |x| math("erf", [x]));
        }
        let wide = self.map(x, |x| x.cast(DType::Float32))?;
        let wide = self.erf(&wide)?;
        self.map(&wide, |x| x.cast(DType::Float16))
    }

    /// The call's first operand, converted first if the kernel computes in a wider type.
    fn widened_input(&mut self, call: &Call) -> Result<Buffer> {
        let [x] = self.inputs(call)?;
        let dtype = self.widened(Expr::int(0, x.dtype())?)?.dtype();
        if dtype == x.dtype() { Ok(x) } else { self.cast(&x, dtype) }
    }
}

pub(crate) fn erf(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let result = kernel.erf(&x)?;
    kernel.finish("erf", &[result])
}

pub(crate) fn relu(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let result = kernel.map(&x, |x| x.with(Max, 0))?;
    kernel.finish("relu", &[result])
}

pub(crate) fn leaky_relu(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let result = kernel.map(&x, |x| {
        let leaked = combine(Mul, x.clone(), number(call, "alpha", x.dtype())?)?;
        if leaked == x {
            return Ok(x);
        }
        Expr::select(combine(Lt, Expr::int(0, x.dtype())?, x.clone())?, x, leaked)
    })?;
    kernel.finish("leaky_relu", &[result])
}

pub(crate) fn silu(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let x = kernel.widened_input(call)?;
    let gate = kernel.map(&x, |x| math("sigmoid", [x]))?;
    let result = kernel.arithmetic(Mul, &x, &gate)?;
    kernel.finish("silu", &[result])
}

pub(crate) fn gelu(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let x = kernel.widened_input(call)?;
    let number = |value| Expr::float(value, x.dtype());
    let scaled = kernel.arithmetic(Mul, &x, number(FRAC_1_SQRT_2)?)?;
    let erf = kernel.erf(&scaled)?;
    let half = kernel.arithmetic(Mul, &erf, number(0.5)?)?;
    let gate = kernel.arithmetic(Add, number(0.5)?, &half)?;
    let result = kernel.arithmetic(Mul, &x, &gate)?;
    kernel.finish("gelu", &[result])
}

pub(crate) fn gelu_tanh(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let x = kernel.widened_input(call)?;
    let number = |value| Expr::float(value, x.dtype());
    let half = kernel.arithmetic(Mul, number(0.5)?, &x)?;
    let linear = kernel.arithmetic(Mul, number((2.0 / PI).sqrt())?, &x)?;
    let scaled = kernel.arithmetic(Mul, number(0.044715)?, &x)?;
    let squared = kernel.arithmetic(Mul, &scaled, &x)?;
    let factor = kernel.arithmetic(Add, number(1.0)?, &squared)?;
    let cubic = kernel.arithmetic(Mul, &linear, &factor)?;
    let tanh = kernel.map(&cubic, |x| math("tanh", [x]))?;
    let gate = kernel.arithmetic(Add, number(1.0)?, &tanh)?;
    let result = kernel.arithmetic(Mul, &half, &gate)?;
    kernel.finish("gelu_tanh", &[result])
}

/// `R.nn.softmax`, or its logarithm.
pub(crate) fn softmax(call: &Call, mut kernel: Kernel, logarithm: bool) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let reduced = Reduced::of(call, &x)?;
    let (axis, all) = (reduced.axes[0], space("i", x.shape()));
    let rows =
        [&space("i", &reduced.outer(x.shape())), &vec![("k".to_owned(), x.shape()[axis].clone())]];
    let of_row = |tensor: &Buffer, indices: &[Expr]| at(tensor, &reduced.outer(indices));
    let peak =
        kernel.reduce("T_softmax_maxelem", Max, rows, |row, k| at(&x, &reduced.merged(row, k)))?;
    let shifted = |indices: &[Expr]| combine(Sub, at(&x, indices)?, of_row(&peak, indices)?);
    let result = if logarithm {
        let total = kernel.reduce("compute", Add, rows, |row, k| {
            math("exp", [shifted(&reduced.merged(row, k))?])
        })?;
        kernel.compute("compute", &all, |i| {
            combine(Sub, shifted(i)?, math("log", [of_row(&total, i)?])?)
        })?
    } else {
        let exp = kernel.compute("T_softmax_exp", &all, |i| math("exp", [shifted(i)?]))?;
        let total = kernel
            .reduce("T_softmax_expsum", Add, rows, |row, k| at(&exp, &reduced.merged(row, k)))?;
        kernel
            .compute("T_softmax_norm", &all, |i| combine(Div, at(&exp, i)?, of_row(&total, i)?))?
    };
    let last = kernel.stages.last_mut().expect("it was just added");
    last.block.attrs.insert("axis".to_owned(), Attr::Plain(crate::Attr::Int(axis as i64)));
    kernel.finish(if logarithm { "log_softmax" } else { "softmax" }, &[result])
}

/// The element of a weight, whose axes are the normalized ones in the order of the call.
fn weight_at(weight: &Buffer, reduced: &Reduced, indices: &[Expr]) -> Result<Expr> {
    Expr::load(weight, reduced.axes.iter().map(|&axis| indices[axis].clone()).collect())
}

/// `1 / sqrt(squares / count + epsilon)`.
fn inverse_root(call: &Call, squares: Expr, reduced: &Reduced, dtype: DType) -> Result<Expr> {
    let count = reduced.count(squares.dtype())?;
    let mean = combine(Div, squares, count)?;
    math("rsqrt", [combine(Add, mean, number(call, "epsilon", dtype)?)?])
}

pub(crate) fn layer_norm(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [x, gamma, beta] = kernel.inputs(call)?;
    let (reduced, wide) = (Reduced::of(call, &x)?, x.dtype().widened());
    let (spaces, name) = (reduced.spaces(), |suffix| format!("{}_{suffix}", x.name()));
    let sum = kernel.reduce(&name("sum"), Add, spaces.each_ref(), |row, k| {
        at(&x, &reduced.merged(row, k))?.cast(wide)
    })?;
    let mean = kernel.compute(&name("mean"), &spaces[0], |row| {
        combine(Div, at(&sum, row)?, reduced.count(wide)?)
    })?;
    let centered = |i: &[Expr]| combine(Sub, at(&x, i)?, at(&mean, &reduced.outer(i))?);
    let squares = kernel.reduce(&name("var_sum"), Add, spaces.each_ref(), |row, k| {
        let deviation = centered(&reduced.merged(row, k))?;
        combine(Mul, deviation.clone(), deviation)
    })?;
    let rounded = if kernel.standalone { wide } else { x.dtype() };
    let result = kernel.compute("T_layer_norm", &space("ax", x.shape()), |i| {
        let factor = inverse_root(call, at(&squares, &reduced.outer(i))?, &reduced, wide)?;
        let mut value = combine(Mul, centered(i)?, factor)?.cast(rounded)?;
        for (flag, op, weight) in [("scale", Mul, &gamma), ("center", Add, &beta)] {
            if *call.get(flag) == Argument::Bool(true) {
                value = combine(op, value, weight_at(weight, &reduced, i)?)?;
            }
        }
        value.cast(x.dtype())
    })?;
    kernel.finish("layer_norm", &[result])
}

pub(crate) fn rms_norm(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [x, weight] = kernel.inputs(call)?;
    let (reduced, dtype) = (Reduced::of(call, &x)?, x.dtype());
    let wide = if kernel.standalone { dtype.widened() } else { DType::Float32 };
    let (x, weight) = (kernel.cast(&x, wide)?, kernel.cast(&weight, wide)?);
    let squared = kernel.arithmetic(Mul, &x, &x)?;
    let squares = kernel.fold(Add, &squared, &reduced)?;
    let factor = kernel.compute("rsqrt", &reduced.spaces()[0], |row| {
        inverse_root(call, at(&squares, row)?, &reduced, dtype)
    })?;
    let normalized = kernel.compute("T_rms_norm", &space("ax", x.shape()), |i| {
        let scaled = combine(Mul, at(&factor, &reduced.outer(i))?, at(&x, i)?)?;
        combine(Mul, scaled, weight_at(&weight, &reduced, i)?)
    })?;
    let result = kernel.cast(&normalized, dtype)?;
    kernel.finish("rms_norm", &[result])
}
