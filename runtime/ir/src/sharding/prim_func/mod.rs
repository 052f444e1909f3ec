//! The sharding rule that a TIR function's buffer accesses imply.
//!
//! An axis is linked to a loop if the loop is the most significant part of an index that spans the
//! whole axis. Each group of linked axes and loops is a factor. It is [`Factor::Whole`] unless
//! shortening them all provably computes a piece or a term of the outputs.

mod digits;
mod shorten;
mod survey;
mod terms;

use super::{Factor, Rule};
use crate::tir::{Buffer, Expr, PrimFunc, Var};
use std::collections::HashMap;
use survey::Survey;
use terms::Terms;

/// The rule of a function whose last `outputs` buffers are its results.
///
/// Axes of one factor may differ in length, as in a reshape. They can then be cut only where their
/// pieces line up.
pub fn of_prim_func(function: &PrimFunc, outputs: usize) -> Rule {
    Analysis::of(function, outputs).rule
}

/// A function's rule, and what it takes to shorten the function along a factor.
pub(crate) struct Analysis {
    pub rule: Rule,
    cuts: Vec<Option<Cuttable>>,
    /// The factor of each axis of each buffer, allocated ones too.
    axes: HashMap<Buffer, Vec<Option<usize>>>,
    /// The factor of each variable of a loop or a block.
    variables: HashMap<Var, Option<usize>>,
}

/// A group of dimensions that can be cut.
struct Cuttable {
    factor: Factor,
    /// The extent of its shortest axis among the parameters, of which the others are multiples.
    grain: Expr,
    /// The value that each of these buffers must take if a piece is empty.
    starts: Vec<(Buffer, Expr)>,
}

impl Analysis {
    pub fn of(function: &PrimFunc, outputs: usize) -> Self {
        let survey = Survey::of(function);
        let buffers: Vec<&Buffer> = function.buffers().collect();
        let (inputs, outputs) = buffers.split_at(buffers.len().saturating_sub(outputs));

        let mut groups: Vec<usize> = survey.variables.values().map(|&v| survey.group(v)).collect();
        let parameter_axes: usize = buffers.iter().map(|buffer| buffer.shape().len()).sum();
        groups.retain(|&group| group < parameter_axes);
        groups.sort_unstable();
        groups.dedup();
        let factor_of = |axis: &usize| groups.binary_search(&survey.group(*axis)).ok();
        let factors = |buffer: &&Buffer| survey.axes[*buffer].iter().map(factor_of).collect();

        let cuts: Vec<_> =
            groups.iter().map(|&group| cuttable(&survey, group, inputs, outputs)).collect();
        let rule = Rule {
            factors: cuts
                .iter()
                .map(|cut| cut.as_ref().map_or(Factor::Whole, |cut| cut.factor))
                .collect(),
            inputs: inputs.iter().map(factors).collect(),
            outputs: outputs.iter().map(factors).collect(),
            ..Rule::default()
        };
        let axes = survey.axes.keys().map(|buffer| (buffer.clone(), factors(&buffer))).collect();
        let variables = survey.variables.iter().map(|(var, at)| (var.clone(), factor_of(at)));
        Self { rule, cuts, axes, variables: variables.collect() }
    }
}

fn cuttable(
    survey: &Survey,
    group: usize,
    inputs: &[&Buffer],
    outputs: &[&Buffer],
) -> Option<Cuttable> {
    let is_member = |dimension: &usize| survey.group(*dimension) == group;
    let mut lengths = vec![];
    for dimension in (0..survey.dimensions.len()).filter(is_member) {
        let dimension = &survey.dimensions[dimension];
        lengths.push(dimension.extent.as_ref().filter(|_| !dimension.pinned)?);
        lengths.extend(&dimension.repeats);
    }
    if survey.axes.values().any(|axes| axes.iter().filter(|axis| is_member(axis)).count() > 1) {
        return None;
    }
    let divides_all = |axis: usize| {
        let extent = survey.dimensions[axis].extent.as_ref();
        extent.is_some_and(|extent| lengths.iter().all(|length| length.over(extent).is_some()))
    };
    let (_, grain) = (inputs.iter().chain(outputs))
        .flat_map(|buffer| survey.axes[*buffer].iter().zip(buffer.shape()))
        .find(|(axis, _)| is_member(axis) && divides_all(**axis))?;

    let terms = Terms::of(survey, group)?;
    let reduction = |buffer: &&Buffer| terms.reductions.get(buffer).copied();
    let op = outputs.first().and_then(reduction);
    if inputs.iter().any(|input| reduction(input).is_some())
        || outputs.iter().any(|output| reduction(output) != op)
    {
        return None;
    }
    let factor = op.map_or(Factor::Parallel, Factor::Reduced);
    Some(Cuttable { factor, grain: grain.clone(), starts: terms.starts })
}
