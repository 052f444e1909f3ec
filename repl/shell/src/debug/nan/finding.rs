//! What is known of the first NaN or infinity, in a form that can leave a worker.

use crate::debug::held::Held;
use crate::debug::report::{BINS, Site};
use crate::errors::raise;
use meshell_api::{Region, text};
use meshell_lang::prelude::*;
use meshell_tensor::{Scalar, Tensor};
use serde::{Deserialize, Serialize};

/// More of an input's elements than this are not kept.
const MOST_KEPT: usize = 1 << 16;

/// Of two findings between the same reductions, the lesser cause came first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    Argument,
    #[default]
    Operation,
    /// It was in an input, and no step of the run made it.
    Present,
    Reduction,
    /// It came from another worker.
    Received,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Cause,
    pub value: f64,
    pub worker: Option<usize>,
    /// The other workers on which the same step made one.
    pub others: Vec<usize>,
    /// In the whole of a DTensor, and otherwise the same as `local_index`.
    pub index: Vec<usize>,
    pub local_index: Vec<usize>,
    pub site: Option<Site>,
    /// How often that operation had run before.
    pub iteration: usize,
    /// The operator's symbol or the function's name.
    pub operation: String,
    /// The code that made it, or the name of what held it.
    pub subject: String,
    /// How many reductions and steps its worker had run before.
    pub moment: (usize, usize),
    pub inputs: Vec<Shown>,
    pub result: Option<Shown>,
    /// The span of the histograms.
    pub range: Option<[f64; 2]>,
}

/// One tensor, as a row of the report.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shown {
    pub name: String,
    pub form: String,
    /// The elements that bear on the finding, such as `[2, :]`. Empty for all.
    pub place: String,
    pub shape: Vec<usize>,
    pub elements: Option<Vec<f64>>,
    /// Of the finite ones among them.
    pub range: Option<[f64; 2]>,
    /// How many are NaN, inf and -inf.
    pub counts: [u64; 3],
    /// The columns, cells and bins of the worker's tensor, and its size.
    pub sketch: Option<(usize, Vec<f64>, Vec<u64>, usize)>,
}

/// A tensor to show.
pub struct Row {
    pub name: String,
    pub tensor: Tensor,
    /// For each axis one index, or all. None for the whole tensor.
    pub place: Option<Vec<Option<usize>>>,
}

fn range(tensor: &Tensor) -> Option<[f64; 2]> {
    let summary = tensor.summary().ok()?;
    Some([summary.min?, summary.max?].map(Scalar::to_f64))
}

impl Row {
    pub fn at(name: impl Into<String>, tensor: &Tensor, index: &[usize]) -> Self {
        let place = Some(index.iter().copied().map(Some).collect());
        Self { name: name.into(), tensor: tensor.clone(), place }
    }

    fn shown(&self, bins: Option<[f64; 2]>) -> meshell_api::Result<Shown> {
        let Self { name, tensor, place } = self;
        let all = vec![None; tensor.ndim()];
        let entries = || place.as_ref().unwrap_or(&all).iter().zip(tensor.shape());
        let ranges: Vec<_> =
            entries().map(|(at, &extent)| at.map_or(0..extent, |at| at..at + 1)).collect();
        let texts: Vec<String> =
            entries().map(|(at, _)| at.map_or(":".into(), |at| at.to_string())).collect();
        let there = tensor.region(&ranges)?;
        let summary = there.summary()?;
        let sketch = (tensor.ndim() > 0)
            .then(|| tensor.sketch(bins.unwrap_or_default(), BINS))
            .transpose()?;
        Ok(Shown {
            name: name.clone(),
            form: format!("{} {}", tensor.dtype(), text::shape(tensor.shape())),
            place: if place.is_some() && tensor.ndim() > 0 {
                format!("[{}]", texts.join(", "))
            } else {
                String::new()
            },
            shape: entries().filter(|(at, _)| at.is_none()).map(|(_, &extent)| extent).collect(),
            elements: (there.size() <= MOST_KEPT).then(|| there.to_vec()).transpose()?,
            range: range(&there),
            counts: [summary.nans, summary.positive_infinities, summary.negative_infinities],
            sketch: sketch.map(|it| (it.columns, it.cells, it.counts, tensor.size())),
        })
    }
}

impl Finding {
    /// For the element `index` of `tensor`, which is `worker`'s part of `held`, or all of a DTensor.
    pub fn at(
        cause: Cause,
        held: &Held,
        worker: usize,
        tensor: &Tensor,
        index: Vec<usize>,
    ) -> Result<Self> {
        let mut place = (held.is_on_workers().then_some(worker), index.clone());
        if let Held::Sharded(..) = held {
            // Of the terms of a sum, or of replicas that differ, it is the one that is not finite.
            let holders = holders(held, &index);
            let is_finite =
                |holder: &&Holder| element(holder.part, &holder.index).is_ok_and(f64::is_finite);
            if let Some(holder) = holders.iter().min_by_key(is_finite) {
                place = (Some(holder.worker), holder.index.clone());
            }
        }
        let (value, (worker, local_index)) = (element(tensor, &index)?, place);
        Ok(Self { cause, value, worker, index, local_index, ..Self::default() })
    }

    pub fn showing(self, inputs: &[Row], result: Option<Row>) -> Result<Self> {
        let drawn = inputs.iter().chain(&result).filter(|row| row.tensor.ndim() > 0);
        let range = drawn
            .filter_map(|row| range(&row.tensor))
            .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let shown = |row: &Row| row.shown(range).map_err(raise);
        let inputs = inputs.iter().map(shown).collect::<Result<_>>()?;
        Ok(Self { inputs, result: result.as_ref().map(shown).transpose()?, range, ..self })
    }
}

/// A worker that holds an element of a DTensor, and where.
pub struct Holder<'a> {
    pub worker: usize,
    pub part: &'a Tensor,
    pub index: Vec<usize>,
}

pub fn holders<'a>(held: &'a Held, index: &[usize]) -> Vec<Holder<'a>> {
    let Held::Sharded(ty, _) = held else { return vec![] };
    let holder = |(worker, part)| {
        let Region(ranges) = ty.region(worker)?;
        let inside = ranges
            .iter()
            .zip(index)
            .map(|(range, at)| range.contains(at).then(|| at - range.start));
        Some(Holder { worker, part, index: inside.collect::<Option<_>>()? })
    };
    held.parts().into_iter().filter_map(holder).collect()
}

pub fn element(tensor: &Tensor, index: &[usize]) -> Result<f64> {
    let ranges: Vec<_> = index.iter().map(|&at| at..at + 1).collect();
    Ok(tensor.region(&ranges).and_then(|one| one.to_vec::<f64>()).map_err(raise)?[0])
}
