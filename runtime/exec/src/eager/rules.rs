//! Adapts an operator's sharding rule to a call whose sizes, dtypes and numbers are all known.

use super::operator::Leaf;
use meshell_api::{AxisPlacement, DType, ReduceOp, TensorAxis};
use meshell_ir::relax::{Argument, Call};
use meshell_ir::sharding::{Factor, PendingSum, Rule};

/// A result's dtype and shape.
pub(super) type Outline = (DType, Vec<usize>);

pub(super) fn rule(call: &Call, leaves: &[Leaf], results: &[Outline]) -> Rule {
    let mut rule = call.sharding_rule();
    let (name, dtype) = (call.operator().name, results[0].0);
    if !sum_can_wait(name, leaves, results) {
        rule.pending_sum = PendingSum::Never;
    }
    match name {
        "take" if !dtype.is_float8() => cut_table(&mut rule, call, leaves),
        "nn.attention" => cut_shared_heads(&mut rule, leaves),
        "matmul" if dtype.is_float8() => {
            let reduced = rule.factors.iter_mut().filter(|factor| **factor != Factor::Parallel);
            reduced.for_each(|factor| *factor = Factor::Whole);
        }
        _ => {}
    }
    rule
}

/// The table says which operators are linear in exact arithmetic. This says whether the terms
/// would still add up to the result in the call's own, and without making the sum larger.
fn sum_can_wait(name: &str, leaves: &[Leaf], results: &[Outline]) -> bool {
    let size = |shape: &[usize]| shape.iter().map(|&extent| extent as f64).product::<f64>();
    let pending = || leaves.iter().filter(|leaf| leaf.ty.placement().is_partial());
    let before: f64 = pending().map(|leaf| size(leaf.ty.shape())).sum();
    let after: f64 = results.iter().map(|(_, shape)| size(shape)).sum();
    let dtype = results[0].0;
    after <= before
        && match name {
            // Each term would be rounded, or overflow, by itself.
            "add" | "subtract" | "multiply" | "divide" | "matmul" | "sum" | "mean"
                if dtype.is_narrow_float() =>
            {
                false
            }
            // An infinite factor or a zero divisor would turn terms of either sign into NaN.
            "multiply" | "divide" | "matmul" if dtype.is_float() => {
                leaves.iter().any(|leaf| leaf.number.is_some_and(super::input::is_tame))
            }
            _ => true,
        }
}

/// A worker looks up the rows that it has, and gives zeros for the others.
fn cut_table(rule: &mut Rule, call: &Call, leaves: &[Leaf]) {
    let [table, _] = leaves else { return };
    let axis = taken_axis(call, table.ty.shape().len());
    let is_known = |mode: &str| ["fast", "clip", "wrap"].contains(&mode);
    if matches!(call.get("mode"), Argument::Str(mode) if is_known(mode))
        && table.ty.shape()[axis] > 0
        && table.ty.placement().axes().contains(&AxisPlacement::Shard(TensorAxis(axis)))
    {
        rule.inputs[0][axis] = Some(rule.factors.len());
        rule.factors.push(Factor::Reduced(ReduceOp::Sum));
    }
}

fn taken_axis(call: &Call, ndim: usize) -> usize {
    match call.get("axis") {
        Argument::Int(axis) => axis.rem_euclid(ndim as i64) as usize,
        _ => 0,
    }
}

/// Equal fractions of the query heads and of the key heads belong together. A single key head
/// is needed by every worker.
fn cut_shared_heads(rule: &mut Rule, leaves: &[Leaf]) {
    const HEADS: usize = 2;
    if rule.outputs[0][HEADS].is_none() {
        let factor = Some(rule.factors.len());
        let cut = if leaves[1].ty.shape()[HEADS] == 1 { 1 } else { 3 };
        rule.inputs[..cut].iter_mut().for_each(|input| input[HEADS] = factor);
        rule.outputs[0][HEADS] = factor;
        rule.factors.push(Factor::Parallel);
    }
}
