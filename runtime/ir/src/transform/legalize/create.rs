//! The lowerings of operators that fill a tensor, or a triangle of one, with a number.

use super::{Kernel, Lowered, at, constant, index, space};
use crate::Type;
use crate::relax::{Argument, Call};
use crate::tir::{Expr, Op};
use meshell_api::{DType, Result};

/// The value of the argument `name`: a prim value or a tensor of the shape `()`.
fn number(call: &Call, name: &str, kernel: &mut Kernel) -> Result<Expr> {
    match call.get(name) {
        Argument::Expr(operand) if let Some(value) = constant(operand) => value,
        Argument::Expr(operand) if matches!(operand.ty(), Type::Prim(_)) => kernel.scalar(operand),
        Argument::Expr(operand) => at(&kernel.input(operand)?, &[]),
        _ => Err(call.error(format!("{name} must be a number"))),
    }
}

fn filled(mut kernel: Kernel, name: &str, value: Expr) -> Result<Lowered> {
    let (shape, dtype) = kernel.result()?;
    let output = kernel.compute("T_full", &space("ax", &shape), |_| value.cast(dtype))?;
    kernel.finish(name, &[output])
}

pub(crate) fn zeros(_: &Call, kernel: Kernel) -> Result<Lowered> {
    filled(kernel, "zeros", index(0))
}

pub(crate) fn ones(_: &Call, kernel: Kernel) -> Result<Lowered> {
    filled(kernel, "ones", index(1))
}

pub(crate) fn full(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let value = number(call, "fill_value", &mut kernel)?;
    filled(kernel, "full", value)
}

/// `R.tril` and `R.triu`.
pub(crate) fn triangle(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let ([input], name) = (kernel.inputs(call)?, call.operator().name);
    let diagonal = number(call, "k", &mut kernel)?.integer("k")?.cast(DType::Int64)?;
    let output = kernel.compute("trilu", &space("i", input.shape()), |place| {
        let [row, column] = [2, 1].map(|from_last| place[place.len() - from_last].clone());
        let shifted = Expr::binary(Op::Sub, column.clone(), diagonal.simplified()?)?;
        let is_kept = match (name, diagonal.as_int()) {
            ("tril", Some(k)) => trails(column, -k, row),
            (_, Some(k)) => trails(row, k, column),
            ("tril", None) => Expr::binary(Op::Le, shifted, row),
            (_, None) => Expr::binary(Op::Le, row, shifted),
        };
        Expr::select(is_kept?, at(&input, place)?, Expr::int(0, input.dtype())?)
    })?;
    kernel.finish(name, &[output])
}

/// `low + gap <= high`, as TVM writes it.
fn trails(low: Expr, gap: i128, high: Expr) -> Result<Expr> {
    // No index comes near this, and adding it cannot overflow.
    let distance = gap.abs().min(1 << 62);
    match gap {
        1 => Expr::binary(Op::Lt, low, high),
        0.. => Expr::binary(Op::Le, low.with(Op::Add, distance)?, high),
        _ => Expr::binary(Op::Le, low, high.with(Op::Add, distance)?),
    }
}

pub(crate) fn arange(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let (start, step) = (number(call, "start", &mut kernel)?, number(call, "step", &mut kernel)?);
    let (shape, dtype) = kernel.result()?;
    let output = kernel.compute("T_arange", &space("ax", &shape), |place| {
        let offset = Expr::binary(Op::Mul, place[0].clone(), step)?;
        Expr::binary(Op::Add, start, offset)?.simplified()?.cast(dtype)
    })?;
    kernel.finish("arange", &[output])
}
