//! The lowerings of operators that compute each element from the same element of their operands.

use super::scalar::{self, combine, math};
use super::{Kernel, Lowered, at, constant, index, space};
use crate::relax::{self, Call, Scalar};
use crate::tir::{Buffer, Expr, ExprKind, Op};
use meshell_api::{DType, Result};

/// An operand of a broadcasting stage.
#[derive(Clone)]
pub(super) enum Term {
    Tensor(Buffer),
    Number(Expr),
}

impl From<&Buffer> for Term {
    fn from(tensor: &Buffer) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl From<Expr> for Term {
    fn from(number: Expr) -> Self {
        Self::Number(number)
    }
}

impl Term {
    fn shape(&self) -> &[Expr] {
        if let Self::Tensor(tensor) = self { tensor.shape() } else { &[] }
    }

    /// Its element at `indices` of the result, whose shape is `shape`.
    fn at(&self, shape: &[Expr], indices: &[Expr]) -> Result<Expr> {
        let tensor = match self {
            Self::Tensor(tensor) => tensor,
            Self::Number(number) => return Ok(number.clone()),
        };
        let outer = shape.iter().zip(indices).skip(shape.len() - tensor.shape().len());
        let indices = tensor.shape().iter().zip(outer).map(|(own, (extent, var))| {
            if own.as_int() == Some(1) && own != extent { index(0) } else { var.clone() }
        });
        Expr::load(tensor, indices.collect())
    }
}

impl Kernel {
    /// A stage that applies `function` to each element.
    pub(super) fn map(
        &mut self,
        x: &Buffer,
        function: impl FnOnce(Expr) -> Result<Expr>,
    ) -> Result<Buffer> {
        self.compute("compute", &space("i", x.shape()), |indices| function(at(x, indices)?))
    }

    /// The stage `T_name`, which combines terms that broadcast together.
    pub(super) fn broadcast<const N: usize>(
        &mut self,
        name: &str,
        terms: [Term; N],
        combine: impl FnOnce([Expr; N]) -> Result<Expr>,
    ) -> Result<Buffer> {
        let rank = terms.iter().map(|term| term.shape().len()).max().unwrap_or(0);
        let mut shape = vec![index(1); rank];
        for term in &terms {
            let pairs = shape.iter_mut().rev().zip(term.shape().iter().rev());
            pairs
                .filter(|(ours, _)| ours.as_int() == Some(1))
                .for_each(|(ours, e)| *ours = e.clone());
        }
        self.compute(&format!("T_{name}"), &space("ax", &shape), |indices| {
            let elements = terms.iter().map(|term| term.at(&shape, indices));
            let elements: Vec<Expr> = elements.collect::<Result<_>>()?;
            combine(elements.try_into().expect("there is one for each term"))
        })
    }

    /// The stage for `left op right`, where `op` is `Add`, `Sub`, `Mul` or `Div`.
    pub(super) fn arithmetic(
        &mut self,
        op: Op,
        left: impl Into<Term>,
        right: impl Into<Term>,
    ) -> Result<Buffer> {
        let name = match op {
            Op::Add => "add",
            Op::Sub => "subtract",
            Op::Mul => "multiply",
            _ => "divide",
        };
        self.broadcast(name, [left.into(), right.into()], |[a, b]| combine(op, a, b))
    }
}

/// An operator of one tensor, as the function `tir_name`.
pub(crate) fn unary(
    call: &Call,
    mut kernel: Kernel,
    function: impl FnOnce(Expr) -> Result<Expr>,
) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let result = kernel.map(&x, function)?;
    kernel.finish(&format!("tir_{}", call.operator().name), &[result])
}

/// An operator that is the `T` function of the same name.
pub(crate) fn intrinsic(call: &Call, kernel: Kernel) -> Result<Lowered> {
    unary(call, kernel, |x| math(call.operator().name, [x]))
}

/// An operator of two tensors. One that is a scalar constant becomes part of the function.
pub(crate) fn combining(
    call: &Call,
    mut kernel: Kernel,
    combine: impl FnOnce([Expr; 2]) -> Result<Expr>,
) -> Result<Lowered> {
    let operands: Vec<&relax::Expr> = call.operands().collect();
    let terms = match (constant(operands[0]), constant(operands[1])) {
        _ if kernel.standalone => kernel.inputs(call)?.map(Term::Tensor),
        (_, Some(number)) => [Term::Tensor(kernel.input(operands[0])?), number?.into()],
        (Some(number), _) => [number?.into(), Term::Tensor(kernel.input(operands[1])?)],
        _ => kernel.inputs(call)?.map(Term::Tensor),
    };
    let name = call.operator().name;
    let result = kernel.broadcast(name, terms, combine)?;
    kernel.finish(name, &[result])
}

/// An operator that is `op` on each pair of elements.
pub(crate) fn binary(call: &Call, kernel: Kernel, op: Op) -> Result<Lowered> {
    combining(call, kernel, |[a, b]| combine(op, a, b))
}

pub(crate) fn bitwise(call: &Call, kernel: Kernel) -> Result<Lowered> {
    combining(call, kernel, |operands| scalar::bitwise(call.operator().name, operands))
}

/// As [`unary`], for the operators whose stage TVM calls `T_name`.
pub(crate) fn named_unary(
    call: &Call,
    mut kernel: Kernel,
    function: fn(Expr) -> Result<Expr>,
) -> Result<Lowered> {
    let ([x], name) = (kernel.inputs(call)?, call.operator().name);
    let result = kernel.broadcast(name, [Term::Tensor(x)], |[x]| function(x))?;
    kernel.finish(&format!("tir_{name}"), &[result])
}

pub(crate) fn square(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let result = kernel.arithmetic(Op::Mul, &x, &x)?;
    kernel.finish("tir_square", &[result])
}

pub(crate) fn select(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let terms = kernel.inputs(call)?.map(Term::Tensor);
    let result = kernel.broadcast("where", terms, scalar::choose)?;
    kernel.finish("where", &[result])
}

pub(crate) fn clip(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let limits = call.operands().skip(1).map(|limit| saturated(kernel.scalar(limit)?, &x));
    let limits: Vec<Expr> = limits.collect::<Result<_>>()?;
    let result = kernel.map(&x, |x| {
        combine(Op::Max, combine(Op::Min, x, limits[1].clone())?, limits[0].clone())
    })?;
    kernel.finish("tir_clip", &[result])
}

/// `limit` in the dtype of `x`. A constant that an integer type cannot hold must not wrap around.
fn saturated(limit: Expr, x: &Buffer) -> Result<Expr> {
    let is_negative = match *limit.kind() {
        ExprKind::Int(value) => value < 0,
        ExprKind::Float(value) => value < 0.0,
        _ => return limit.cast(x.dtype()),
    };
    let (converted, [least, greatest]) = (limit.cast(x.dtype())?, Expr::limits(x.dtype()));
    Ok(match converted.kind() {
        ExprKind::Cast(_) if is_negative => least,
        ExprKind::Cast(_) => greatest,
        _ => converted,
    })
}

pub(crate) fn astype(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let (_, dtype) = kernel.result()?;
    if let Some(number) = call.operands().next().and_then(constant).filter(|_| !kernel.standalone) {
        let value = match *number?.cast(dtype)?.kind() {
            ExprKind::Int(value) if dtype == DType::Bool => Some(Scalar::Bool(value != 0)),
            ExprKind::Int(value) => Some(Scalar::Int(value)),
            ExprKind::Float(value) => rounded(value, dtype).map(Scalar::Float),
            _ => None,
        };
        if let Some(value) = value {
            return relax::Expr::constant(value, kernel.output_types().remove(0))
                .map(Lowered::Expr);
        }
    }
    let [x] = kernel.inputs(call)?;
    let result = kernel.map(&x, |x| x.cast(dtype))?;
    kernel.finish("cast", &[result])
}

/// The nearest number of a float type, unless `value` is outside its range.
fn rounded(value: f64, dtype: DType) -> Option<f64> {
    let (fraction_bits, least_exponent, greatest) = match dtype {
        DType::Float64 => return Some(value),
        DType::Float32 => return Some(f64::from(value as f32)),
        DType::Float16 => (10, -14, 65504.0),
        DType::BFloat16 => (7, -126, 3.38e38),
        _ => return None,
    };
    let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
    let step = 2f64.powi(exponent.max(least_exponent) - fraction_bits);
    (value.abs() <= greatest).then(|| (value / step).round_ties_even() * step)
}
