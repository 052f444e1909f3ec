//! The sharding rules of operators: which axes of the operands and results are cut together.
//!
//! An axis that a rule leaves out is gathered, so each rule may stop where it cannot tell.

use super::{Argument, Call};
use crate::PrimExpr::Int;
use crate::sharding::{Factor, PendingSum, Rule};
use crate::{Shape, Type, sizes};
use meshell_api::ReduceOp;

/// Fills in a rule, as far as the shapes are known.
pub(super) type AxisRule = fn(&mut Links) -> Option<()>;

/// The rule of one call, while it is written.
pub(super) struct Links<'a> {
    call: &'a Call,
    inputs: Vec<&'a Shape>,
    /// Where there are several results, they have the same rank and the same factors.
    output: &'a Shape,
    is_float: bool,
    rule: Rule,
}

impl<'a> Links<'a> {
    pub(super) fn rule(call: &'a Call, result: &'a Type, fill: AxisRule) -> Rule {
        let inputs: Vec<_> = call.tensors().into_iter().filter_map(Type::shape).collect();
        let outputs: Vec<_> = result.tensors().into_iter().filter_map(Type::tensor).collect();
        let uncut = |shape: &Shape| vec![None; shape.ndim().unwrap_or(0)];
        let rule = Rule {
            inputs: inputs.iter().map(|shape| uncut(shape)).collect(),
            outputs: outputs.iter().map(|tensor| uncut(&tensor.shape)).collect(),
            ..Rule::default()
        };
        let ranked = inputs.iter().all(|shape| shape.ndim().is_some());
        let Some(first) = outputs.first().filter(|first| ranked && first.shape.ndim().is_some())
        else {
            return rule;
        };
        let is_float = first.dtype.is_some_and(|dtype| dtype.is_float());
        let mut links = Self { call, inputs, output: &first.shape, is_float, rule };
        fill(&mut links);
        links.rule
    }

    fn rank(&self, input: usize) -> usize {
        self.rule.inputs.get(input).map_or(0, Vec::len)
    }

    fn output_rank(&self) -> usize {
        self.rule.outputs[0].len()
    }

    /// Cutting `axis` of `input` cuts `output_axis` of the results.
    fn follow(&mut self, input: usize, axis: usize, output_axis: usize) {
        let factor = self.rule.outputs[0][output_axis].unwrap_or_else(|| {
            self.rule.factors.push(Factor::Parallel);
            self.rule.factors.len() - 1
        });
        self.rule.inputs[input][axis] = Some(factor);
        self.rule.outputs.iter_mut().for_each(|output| output[output_axis] = Some(factor));
    }

    /// Cutting these axes of the inputs leaves terms that `op` combines.
    fn reduce(&mut self, op: ReduceOp, axes: &[(usize, usize)]) {
        for &(input, axis) in axes {
            self.rule.inputs[input][axis] = Some(self.rule.factors.len());
        }
        self.rule.factors.push(Factor::Reduced(op));
    }

    /// Each axis of `input` but the `excepted` keeps its place.
    fn follow_except(&mut self, input: usize, excepted: &[usize]) {
        for axis in (0..self.rank(input)).filter(|axis| !excepted.contains(axis)) {
            self.follow(input, axis, axis);
        }
    }

    /// The first `count` axes of `input` end at `end` in the result, and may be broadcast.
    fn follow_broadcast(&mut self, input: usize, count: usize, end: usize) -> Option<()> {
        let (Shape::Known(own), Shape::Known(output)) = (self.inputs[input], self.output) else {
            return None;
        };
        for (axis, output_axis) in (0..count).zip(end - count..) {
            if own[axis] != Int(1) || output[output_axis] == Int(1) {
                self.follow(input, axis, output_axis);
            }
        }
        Some(())
    }

    fn named_axes(&self) -> Option<Vec<usize>> {
        self.call.axes(self.rank(0)).ok()?
    }

    fn passing(&mut self, pending_sum: PendingSum) -> &mut Self {
        self.rule.pending_sum = pending_sum;
        self
    }
}

pub(super) fn none(_: &mut Links) -> Option<()> {
    None
}

pub(super) fn broadcast(links: &mut Links) -> Option<()> {
    let ranked: Vec<_> = (0..links.inputs.len()).filter(|&input| links.rank(input) > 0).collect();
    if let [only] = ranked[..] {
        links.follow_except(only, &[]);
        return Some(());
    }
    (ranked.into_iter())
        .try_for_each(|input| links.follow_broadcast(input, links.rank(input), links.output_rank()))
}

pub(super) fn additive(links: &mut Links) -> Option<()> {
    broadcast(links.passing(PendingSum::EveryOperand))
}

pub(super) fn product(links: &mut Links) -> Option<()> {
    broadcast(links.passing(PendingSum::OneOperand))
}

pub(super) fn quotient(links: &mut Links) -> Option<()> {
    broadcast(if links.is_float { links.passing(PendingSum::FirstOperand) } else { links })
}

pub(super) fn broadcast_to(links: &mut Links) -> Option<()> {
    links.passing(PendingSum::EveryOperand);
    links.follow_broadcast(0, links.rank(0), links.output_rank())
}

pub(super) fn matmul(links: &mut Links) -> Option<()> {
    let (left, right, output) = (links.rank(0), links.rank(1), links.output_rank());
    if links.call.dtype("out_dtype").is_none() {
        links.passing(PendingSum::OneOperand);
    }
    links.reduce(ReduceOp::Sum, &[(0, left - 1), (1, right.saturating_sub(2))]);
    let batch = left.max(right).saturating_sub(2);
    if left > 1 {
        links.follow(0, left - 2, batch);
    }
    if right > 1 {
        links.follow(1, right - 1, output - 1);
    }
    // With one shape open, a batch axis of the other may or may not be broadcast.
    links.follow_broadcast(0, left.saturating_sub(2), batch)?;
    links.follow_broadcast(1, right.saturating_sub(2), batch)
}

fn reduced(links: &mut Links, op: Option<ReduceOp>) -> Option<()> {
    let (named, keeps) = (links.named_axes(), links.rank(0) == links.output_rank());
    let mut output_axis = 0;
    for axis in 0..links.rank(0) {
        let is_reduced = named.as_ref().is_none_or(|named| named.contains(&axis));
        match op {
            _ if !is_reduced => links.follow(0, axis, output_axis),
            Some(op) => links.reduce(op, &[(0, axis)]),
            None => {}
        }
        output_axis += usize::from(keeps || !is_reduced);
    }
    Some(())
}

/// An operator that needs the whole of the axes it names.
pub(super) fn reduction(links: &mut Links) -> Option<()> {
    reduced(links, None)
}

pub(super) fn sum(links: &mut Links) -> Option<()> {
    reduced(links.passing(PendingSum::EveryOperand), Some(ReduceOp::Sum))
}

/// A piece's term is its sum over the count of the whole. Integers would round each term.
pub(super) fn mean(links: &mut Links) -> Option<()> {
    if links.is_float { sum(links) } else { reduction(links) }
}

pub(super) fn prod(links: &mut Links) -> Option<()> {
    reduced(links, Some(ReduceOp::Prod))
}

pub(super) fn max(links: &mut Links) -> Option<()> {
    reduced(links, Some(ReduceOp::Max))
}

pub(super) fn min(links: &mut Links) -> Option<()> {
    reduced(links, Some(ReduceOp::Min))
}

pub(super) fn triangle(links: &mut Links) -> Option<()> {
    let rank = links.rank(0);
    links.passing(PendingSum::FirstOperand).follow_except(0, &[rank - 2, rank - 1]);
    Some(())
}

pub(super) fn permutation(links: &mut Links) -> Option<()> {
    let order = links.named_axes().unwrap_or_else(|| (0..links.rank(0)).rev().collect());
    for (output_axis, axis) in order.into_iter().enumerate() {
        links.passing(PendingSum::EveryOperand).follow(0, axis, output_axis);
    }
    Some(())
}

/// Two axes are linked where as many elements start from each: equal fractions of them hold the
/// same elements.
pub(super) fn reshape(links: &mut Links) -> Option<()> {
    links.passing(PendingSum::EveryOperand);
    let (Shape::Known(old), Shape::Known(new)) = (links.inputs[0], links.output) else {
        return None;
    };
    let starts = |extents: &[_]| -> Option<Vec<_>> {
        let long = (0..extents.len()).filter(|&axis| extents[axis] != Int(1));
        long.map(|axis| Some((axis, sizes::product(&extents[axis..]).ok()?))).collect()
    };
    let new_starts = starts(new).filter(|_| !old.contains(&Int(0)))?;
    for (axis, count) in starts(old)? {
        let same = new_starts.iter().find(|(_, other)| sizes::equal(&count, other) == Some(true));
        if let Some(&(output_axis, _)) = same {
            links.follow(0, axis, output_axis);
        }
    }
    Some(())
}

/// Without `axis`, a piece of length one would be squeezed too.
pub(super) fn squeeze(links: &mut Links) -> Option<()> {
    links.named_axes().and_then(|_| reshape(links))
}

pub(super) fn repeat(links: &mut Links) -> Option<()> {
    let axis = *links.passing(PendingSum::EveryOperand).named_axes()?.first()?;
    let has_extents = matches!(links.output, Shape::Known(_)) && links.call.int("repeats")? > 0;
    links.follow_except(0, if has_extents { &[] } else { std::slice::from_ref(&axis) });
    Some(())
}

/// `concat` and `split`.
pub(super) fn joined(links: &mut Links) -> Option<()> {
    let axis = links.call.axis(links.call.int("axis").unwrap_or(0), links.rank(0)).ok()?;
    for input in 0..links.inputs.len() {
        links.passing(PendingSum::EveryOperand).follow_except(input, &[axis]);
    }
    Some(())
}

/// Batches and heads are apart, unless several heads share a key; so are unmasked queries.
pub(super) fn attention(links: &mut Links) -> Option<()> {
    (0..3).for_each(|input| links.follow(input, 0, 0));
    links.follow(2, 3, 3);
    if *links.call.get("causal_mask") == Argument::None {
        links.follow(0, 1, 1);
    }
    if let [Shape::Known(query), Shape::Known(key), _] = links.inputs[..]
        && sizes::equal(&query[2], &key[2])?
    {
        (0..3).for_each(|input| links.follow(input, 2, 2));
    }
    Some(())
}

pub(super) fn stack(links: &mut Links) -> Option<()> {
    let added = links.call.axis(links.call.int("axis").unwrap_or(0), links.output_rank()).ok()?;
    for input in 0..links.passing(PendingSum::EveryOperand).inputs.len() {
        for axis in 0..links.rank(input) {
            links.follow(input, axis, axis + usize::from(axis >= added));
        }
    }
    Some(())
}

pub(super) fn tile(links: &mut Links) -> Option<()> {
    let Argument::Ints(repeats) = links.call.get("repeats") else { return None };
    let (rank, output_rank) =
        (links.rank(0), links.passing(PendingSum::EveryOperand).output_rank());
    for from_last in 0..rank {
        if repeats.iter().rev().nth(from_last).is_none_or(|&count| count == 1) {
            links.follow(0, rank - 1 - from_last, output_rank - 1 - from_last);
        }
    }
    Some(())
}

/// `cumsum`, which flattens without `axis`, `flip` and the norms.
pub(super) fn scan(links: &mut Links) -> Option<()> {
    links.named_axes().map(|axes| links.follow_except(0, &axes))
}

pub(super) fn slice(links: &mut Links) -> Option<()> {
    let axes = super::slice::numbers(links.call, "axes").ok()??;
    let axes = links.call.distinct_axes(&axes, links.rank(0)).ok()?;
    links.passing(PendingSum::EveryOperand).follow_except(0, &axes);
    Some(())
}

pub(super) fn take(links: &mut Links) -> Option<()> {
    if *links.call.get("mode") != Argument::Str("nan".into()) {
        links.passing(PendingSum::FirstOperand);
    }
    let taken = links.call.axis(links.call.int("axis").unwrap_or(0), links.rank(0)).ok()?;
    let picked = links.rank(1);
    (0..taken).for_each(|axis| links.follow(0, axis, axis));
    (0..picked).for_each(|axis| links.follow(1, axis, taken + axis));
    (taken + 1..links.rank(0)).for_each(|axis| links.follow(0, axis, axis + picked - 1));
    Some(())
}
