//! `np.einsum`, as matrix products of two operands at a time.

use super::contract;
use crate::Tensor;
use crate::promote::{common_dtype, working};
use meshell_api::{DType, Error, Result};
use std::collections::BTreeMap;

/// As in NumPy.
const MAX_OPERANDS: usize = 64;

/// The name of an axis. The axes under `...` are counted from its end and sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Label {
    /// An axis under `...`.
    Broadcast(std::cmp::Reverse<usize>),
    /// An axis that is named.
    Letter(char),
}

/// What the subscripts of an `einsum` say of each axis.
#[derive(Debug)]
#[non_exhaustive]
pub struct Subscripts {
    /// The labels of each operand.
    pub inputs: Vec<Vec<Label>>,
    /// The labels of the result.
    pub output: Vec<Label>,
    /// The extent that each label broadcasts to.
    pub extents: BTreeMap<Label, usize>,
}

/// An operand with a label for each axis.
struct Term {
    tensor: Tensor,
    labels: Vec<Label>,
}

impl Subscripts {
    /// Reads `text`, with explicit or implicit output and with `...`, for operands of `shapes`.
    pub fn new(text: &str, shapes: &[&[usize]]) -> Result<Self> {
        let text = text.replace(' ', "");
        let (listed, output) = text.split_once("->").map_or((&*text, None), |(i, o)| (i, Some(o)));
        let count = listed.split(',').count();
        if count != shapes.len() || count > MAX_OPERANDS {
            return Err(Error::value(format!(
                "einsum: the subscripts name {count} operands and {} were given; they must agree, \
                 and be at most {MAX_OPERANDS}",
                shapes.len()
            )));
        }
        let mut inputs = Vec::new();
        for (index, (text, shape)) in listed.split(',').zip(shapes).enumerate() {
            let labels = parse(text, |letters| shape.len().saturating_sub(letters))?;
            if labels.len() != shape.len() {
                return Err(Error::value(format!(
                    "einsum: the subscripts {text:?} do not fit operand {index}, which has {} \
                     dimensions",
                    shape.len()
                )));
            }
            inputs.push(labels);
        }
        let (output, extents) = (output_labels(output, &inputs)?, extents(&inputs, shapes)?);
        Ok(Self { inputs, output, extents })
    }
}

/// `np.einsum`.
pub fn einsum(subscripts: &str, operands: &[Tensor]) -> Result<Tensor> {
    let shapes: Vec<&[usize]> = operands.iter().map(Tensor::shape).collect();
    let Subscripts { inputs, output, extents } = Subscripts::new(subscripts, &shapes)?;
    let dtype = common_dtype(&operands.iter().map(Tensor::dtype).collect::<Vec<_>>());
    crate::promote::refuse_float8("einsum", dtype)?;
    let work = if dtype == DType::Bool { dtype } else { working(dtype) };
    let term = |(operand, labels): (&Tensor, _)| {
        Term { tensor: operand.to_dtype(work)?, labels }.with_diagonals()
    };
    let mut terms: Vec<Term> = operands.iter().zip(inputs).map(term).collect::<Result<_>>()?;
    for term in &mut terms {
        // An axis of extent 1 that broadcasts is as good as absent.
        let absent = term.axes(|axis, label| term.tensor.shape[axis] != extents[&label]);
        *term = term.without(&absent, term.tensor.squeeze(Some(&absent))?);
    }
    while terms.len() > 1 {
        contract_cheapest_pair(&mut terms, &output, &extents)?;
    }
    let last = terms[0].summed_to(&output)?;
    last.tensor.permuted(&last.positions(&output)).to_dtype(dtype)
}

/// `spread` says how many axes `...` stands for, given the number of letters.
fn parse(text: &str, spread: impl Fn(usize) -> usize) -> Result<Vec<Label>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    if let Some(bad) = before.chars().chain(after.chars()).find(|c| !c.is_ascii_alphabetic()) {
        return Err(Error::value(format!(
            "invalid subscript '{bad}' in einstein sum subscripts string, subscripts must be \
             letters"
        )));
    }
    let count = if text.contains("...") { spread(before.len() + after.len()) } else { 0 };
    let middle = (0..count).rev().map(|from_end| Label::Broadcast(std::cmp::Reverse(from_end)));
    Ok(before
        .chars()
        .map(Label::Letter)
        .chain(middle)
        .chain(after.chars().map(Label::Letter))
        .collect())
}

fn output_labels(text: Option<&str>, inputs: &[Vec<Label>]) -> Result<Vec<Label>> {
    let mut uses = BTreeMap::<Label, usize>::new();
    inputs.iter().flatten().for_each(|&label| *uses.entry(label).or_default() += 1);
    let is_broadcast = |label: &Label| matches!(label, Label::Broadcast(_));
    let Some(text) = text else {
        return Ok(uses
            .keys()
            .copied()
            .filter(|label| is_broadcast(label) || uses[label] == 1)
            .collect());
    };
    let broadcast = uses.keys().copied().filter(is_broadcast).count();
    if broadcast > 0 && !text.contains("...") {
        return Err(Error::value(
            "output has more dimensions than subscripts given in einstein sum, but no '...' \
             ellipsis provided to broadcast the extra dimensions.",
        ));
    }
    let labels = parse(text, |_| broadcast)?;
    for (at, label) in labels.iter().enumerate() {
        let fault = match label {
            Label::Letter(c) if labels[..at].contains(label) => format!("'{c}' multiple times"),
            Label::Letter(c) if !uses.contains_key(label) => {
                format!("'{c}' which never appeared in an input")
            }
            _ => continue,
        };
        return Err(Error::value(format!(
            "einstein sum subscripts string includes output subscript {fault}"
        )));
    }
    Ok(labels)
}

fn mismatch(label: Label, first: usize, second: usize) -> Error {
    let name = if let Label::Letter(letter) = label { letter.to_string() } else { "...".into() };
    Error::value(format!(
        "einsum: subscript '{name}' has size {first} in one place and {second} in another"
    ))
}

fn extents(inputs: &[Vec<Label>], shapes: &[&[usize]]) -> Result<BTreeMap<Label, usize>> {
    let mut extents = BTreeMap::new();
    for (&label, &extent) in inputs.iter().flatten().zip(shapes.iter().copied().flatten()) {
        match extents.entry(label).or_insert(1) {
            known @ 1 => *known = extent,
            known if extent != 1 && extent != *known => {
                return Err(mismatch(label, *known, extent));
            }
            _ => {}
        }
    }
    Ok(extents)
}

/// Replaces the two terms whose product is smallest by that product.
fn contract_cheapest_pair(
    terms: &mut Vec<Term>,
    output: &[Label],
    extents: &BTreeMap<Label, usize>,
) -> Result<()> {
    let needed_beyond = |i: usize, j: usize| -> Vec<Label> {
        let others = (0..terms.len()).filter(|&k| k != i && k != j).flat_map(|k| &terms[k].labels);
        others.chain(output).copied().collect()
    };
    let mut cheapest = (f64::INFINITY, 0, 1);
    for (i, j) in (0..terms.len()).flat_map(|j| (0..j).map(move |i| (i, j))) {
        crate::interrupt::pace(terms.len() * extents.len())?;
        let needed = needed_beyond(i, j);
        let kept = |label| {
            needed.contains(label) && [i, j].iter().any(|&k| terms[k].labels.contains(label))
        };
        let size =
            extents.iter().filter(|(label, _)| kept(label)).map(|(_, &n)| n as f64).product();
        if size < cheapest.0 {
            cheapest = (size, i, j);
        }
    }
    let (_, i, j) = cheapest;
    let needed = needed_beyond(i, j);
    let a = terms[i].summed_to(&[&needed[..], &terms[j].labels].concat())?;
    let b = terms[j].summed_to(&[&needed[..], &a.labels].concat())?;
    let in_both = |label: &Label| a.labels.contains(label) && b.labels.contains(label);
    let (mut labels, summed): (Vec<_>, Vec<_>) =
        a.labels.iter().copied().filter(in_both).partition(|label| needed.contains(label));
    let shared = (a.positions(&labels), b.positions(&labels));
    let tensor = contract(
        &a.tensor,
        &b.tensor,
        (&shared.0, &shared.1),
        (&a.positions(&summed), &b.positions(&summed)),
    )?;
    labels.extend(a.labels.iter().chain(&b.labels).filter(|label| !in_both(label)));
    terms.remove(j);
    terms[i] = Term { tensor, labels };
    Ok(())
}

impl Term {
    fn axes(&self, wanted: impl Fn(usize, Label) -> bool) -> Vec<isize> {
        let all = self.labels.iter().enumerate();
        all.filter(|&(axis, &label)| wanted(axis, label)).map(|(axis, _)| axis as isize).collect()
    }

    fn positions(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    /// `tensor`, labelled as this term is but for `axes`.
    fn without(&self, axes: &[isize], tensor: Tensor) -> Self {
        let kept = (0..).zip(&self.labels).filter(|(axis, _)| !axes.contains(axis));
        Self { tensor, labels: kept.map(|(_, &label)| label).collect() }
    }

    fn summed_to(&self, needed: &[Label]) -> Result<Self> {
        let axes = self.axes(|_, label| !needed.contains(&label));
        let sum = || self.tensor.sum(Some(&axes), false, Some(self.tensor.dtype));
        Ok(self.without(&axes, if axes.is_empty() { self.tensor.clone() } else { sum()? }))
    }

    /// Takes the diagonal wherever a label repeats.
    fn with_diagonals(self) -> Result<Self> {
        for &label in &self.labels {
            if let [first, second, ..] = self.axes(|_, other| other == label)[..] {
                let [rows, columns] = [first, second].map(|axis| self.tensor.shape[axis as usize]);
                if rows != columns {
                    return Err(mismatch(label, rows, columns));
                }
                let mut term =
                    self.without(&[first, second], self.tensor.diagonal(0, first, second)?);
                term.labels.push(label);
                return term.with_diagonals();
            }
        }
        Ok(self)
    }
}
