//! The lowerings of operators that join tensors, or pick parts of one.

use super::rearrange::{copied, element};
use super::{Kernel, Lowered, at, index, space};
use crate::Type;
use crate::relax::{self, Argument, Call, ExprKind};
use crate::tir::{Buffer, Expr, Op};
use meshell_api::{DType, Error, Result};

/// A parameter for each tensor of the first operand, which is a tuple.
fn listed_inputs(call: &Call, kernel: &mut Kernel) -> Result<Vec<Buffer>> {
    match call.operands().next().map(relax::Expr::kind) {
        Some(ExprKind::Tuple(items)) => items.iter().map(|item| kernel.input(item)).collect(),
        _ => Err(Error::wrong_type("the tensors must be written out as a tuple")),
    }
}

/// `place` with another index along `axis`.
fn moved(place: &[Expr], axis: usize, along: Expr) -> Vec<Expr> {
    [&place[..axis], &[along], &place[axis + 1..]].concat()
}

/// The value of the last choice that `is_reached`; the first always is.
fn last_reached(mut choices: Vec<Choice>) -> Result<Expr> {
    // Halving keeps the depth logarithmic where a chain would be too deep to print.
    if choices.len() > crate::MAX_NESTING / 4 {
        let later = choices.split_off(choices.len() / 2);
        let (is_reached, later) = (later[0].is_reached.clone(), last_reached(later)?);
        return Expr::if_then_else(is_reached, later, last_reached(choices)?);
    }
    let first = choices.remove(0).value;
    choices.into_iter().try_fold(first, |earlier, choice| {
        Expr::if_then_else(choice.is_current.unwrap_or(choice.is_reached), choice.value, earlier)
    })
}

/// One of the tensors that lie one after another in a result.
struct Choice {
    /// Whether the place is in this tensor or a later one.
    is_reached: Expr,
    /// Whether it is in this one, where TVM asks that instead.
    is_current: Option<Expr>,
    value: Expr,
}

pub(crate) fn stack(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let (inputs, (shape, _)) = (listed_inputs(call, &mut kernel)?, kernel.result()?);
    let axis = call.axis(call.int("axis").unwrap_or(0), shape.len())?;
    let output = kernel.compute("T_stack", &space("ax", &shape), |place| {
        let within = [&place[..axis], &place[axis + 1..]].concat();
        let choices = (0..).zip(&inputs).map(|(number, input)| {
            Ok(Choice {
                is_reached: place[axis].clone().with(Op::Ge, number)?,
                is_current: Some(place[axis].clone().with(Op::Eq, number)?),
                value: at(input, &within)?,
            })
        });
        last_reached(choices.collect::<Result<_>>()?)
    })?;
    kernel.finish("stack", &[output])
}

pub(crate) fn concat(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let (inputs, (shape, _)) = (listed_inputs(call, &mut kernel)?, kernel.result()?);
    let axis = call.axis(call.int("axis").unwrap_or(0), shape.len())?;
    let output = kernel.compute("T_concat", &space("ax", &shape), |place| {
        let (mut start, mut choices) = (index(0), Vec::new());
        for input in &inputs {
            let within = Expr::binary(Op::Sub, place[axis].clone(), start.clone())?.simplified()?;
            let is_reached = match start.as_int() {
                Some(_) => Expr::binary(Op::Le, start.clone(), place[axis].clone())?,
                None => at_most(index(0), within.clone())?,
            };
            let value = at(input, &moved(place, axis, within))?;
            choices.push(Choice { is_reached, is_current: None, value });
            start = Expr::binary(Op::Add, start, input.shape()[axis].clone())?.simplified()?;
        }
        last_reached(choices)
    })?;
    kernel.finish("concatenate", &[output])
}

/// `low <= high`, with a constant that `high` subtracts moved to the left.
fn at_most(low: Expr, high: Expr) -> Result<Expr> {
    match high.kind() {
        crate::tir::ExprKind::Binary(Op::Sub, [rest, less]) if less.as_int().is_some() => {
            Expr::binary(Op::Le, Expr::binary(Op::Add, low, less.clone())?, rest.clone())
        }
        _ => Expr::binary(Op::Le, low, high),
    }
}

pub(crate) fn split(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let types = kernel.output_types();
    if let [_] = types[..] {
        // `R.call_tir` cannot give a tuple of one.
        return relax::Expr::tuple(call.operands().cloned().collect()).map(Lowered::Expr);
    }
    let [input] = kernel.inputs(call)?;
    let axis = call.axis(call.int("axis").unwrap_or(0), input.shape().len())?;
    let (name, cuts) = match call.get("indices_or_sections") {
        Argument::Ints(cuts) => ("T_split", &cuts[..]),
        _ => ("T_split_sections", &[][..]),
    };
    let (mut start, mut outputs) = (index(0), Vec::new());
    for (part, ty) in types.iter().enumerate() {
        let (shape, _) = kernel.layout(ty)?;
        outputs.push(kernel.compute(name, &space("ax", &shape), |place| {
            let along = Expr::binary(Op::Add, place[axis].clone(), start.clone())?;
            at(&input, &moved(place, axis, along))?.simplified()
        })?);
        start = match cuts.get(part) {
            Some(&cut) => index(cut.max(0)),
            None => Expr::binary(Op::Add, start, shape[axis].clone())?.simplified()?,
        };
    }
    kernel.finish("split", &outputs)
}

/// Ends a kernel that reads `input` from a start, by a stride, along each of some axes.
pub(super) fn sliced(
    mut kernel: Kernel,
    block: &str,
    input: &Buffer,
    steps: &[(usize, Expr, i64)],
) -> Result<Lowered> {
    let output = copied(&mut kernel, block, input, |place| {
        let mut source = place.to_vec();
        for (axis, start, stride) in steps {
            let offset = place[*axis].clone().with(Op::Mul, (*stride).into())?;
            source[*axis] = Expr::binary(Op::Add, offset, start.clone())?;
        }
        Ok(source)
    })?;
    kernel.finish("strided_slice", &[output])
}

pub(super) const DYNAMIC_SLICE: &str = "T_dynamic_strided_slice_with_axes";

pub(crate) fn strided_slice(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [input] = kernel.inputs(call)?;
    let mut is_static = input.shape().iter().all(|extent| extent.as_int().is_some());
    let mut steps = Vec::new();
    for slice in call.slices()? {
        is_static &= slice.is_constant;
        steps.push((slice.axis, kernel.size(&slice.start)?, slice.stride));
    }
    let block = if is_static { "T_strided_slice_with_axes" } else { DYNAMIC_SLICE };
    sliced(kernel, block, &input, &steps)
}

pub(crate) fn take(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [input] = kernel.inputs(call)?;
    let (Argument::Expr(picks), Argument::Str(mode)) = (call.get("indices"), call.get("mode"))
    else {
        return Ok(Lowered::Kept);
    };
    let (table, only) = match picks.ty() {
        Type::Prim(_) => (None, kernel.scalar(picks)?),
        _ => (Some(kernel.input(picks)?), index(0)),
    };
    let axis = call.axis(call.int("axis").unwrap_or(0), input.shape().len())?;
    let ((shape, dtype), extent) = (kernel.result()?, input.shape()[axis].clone());
    if extent.as_int() == Some(0) && mode != "nan" && shape.iter().all(|e| e.as_int() != Some(0)) {
        return Err(call.error("nothing can be taken from an empty axis"));
    }
    if !["fast", "clip", "wrap", "nan"].contains(&mode.as_str()) {
        return Err(call.error("mode is \"fast\", \"clip\", \"wrap\" or \"nan\""));
    }
    if mode == "nan" && !dtype.is_float() {
        return Err(call.error("mode=\"nan\" needs a tensor of floats"));
    }
    let output = kernel.compute("T_take", &space("ax", &shape), |place| {
        let (outer, rest) = place.split_at(axis);
        let (picking, inner) = rest.split_at(table.as_ref().map_or(0, |table| table.shape().len()));
        let pick = table.as_ref().map_or(Ok(only), |table| at(table, picking))?;
        let value = element(&input, || {
            let mut along = held_within(pick.clone(), &extent, mode)?;
            if call.int("axis").is_none() && mode == "fast" {
                along = Expr::binary(Op::FloorMod, along.cast(DType::Int64)?, extent.clone())?;
            }
            Ok([outer, &[along], inner].concat())
        })?;
        if mode != "nan" {
            return Ok(value);
        }
        let pick = pick.cast(DType::Int64)?;
        let from_start = Expr::binary(Op::Le, index(0), pick.clone())?;
        let inside = Expr::binary(Op::And, from_start, Expr::binary(Op::Lt, pick, extent)?)?;
        Expr::if_then_else(inside, value, Expr::float(f64::NAN, dtype)?)
    })?;
    kernel.finish("take", &[output])
}

/// What a mode of `R.take` makes of an index that may lie outside its axis.
fn held_within(pick: Expr, extent: &Expr, mode: &str) -> Result<Expr> {
    match mode {
        "clip" => {
            let natural = Expr::binary(Op::Max, index(0), pick.cast(DType::Int64)?)?;
            Expr::binary(Op::Min, natural, extent.clone().with(Op::Sub, 1)?)
        }
        "wrap" => {
            let signed = Expr::binary(Op::Mod, pick.cast(DType::Int64)?, extent.clone())?;
            Expr::binary(Op::Mod, Expr::binary(Op::Add, signed, extent.clone())?, extent.clone())
        }
        _ => Ok(pick),
    }
}
