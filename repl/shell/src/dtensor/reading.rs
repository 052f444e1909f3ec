//! What `dtype=` and `segments=` make of the tensors that `sess.load` reads.

use crate::errors::raise;
use crate::numpy::to_dtype;
use meshell_api::DType;
use meshell_exec::Layout;
use meshell_lang::prelude::*;
use meshell_tensor::files::{Checkpoint, Entry};
use std::collections::HashMap;

pub(super) struct Reading {
    dtype: Option<DType>,
    segments: Segments,
    axis: Option<isize>,
}

enum Segments {
    /// Of the one tensor that is loaded.
    Single(Option<Vec<usize>>),
    /// Of a checkpoint's tensors, by name.
    Named(HashMap<String, Vec<usize>>),
}

impl Reading {
    /// `whole` is the checkpoint, if all of it is loaded.
    pub fn new(
        interp: &Interp,
        args: Args,
        [dtype, segments, axis]: [Arg; 3],
        whole: Option<&Checkpoint>,
    ) -> Result<Self> {
        if axis.some().is_some() && segments.some().is_none() {
            return Err(type_error("axis= says where to cut segments=, which is missing"));
        }
        let segments = match (whole, segments.value()) {
            (None, Value::Dict(_)) => {
                return Err(type_error("for one tensor, segments is a list of sizes"));
            }
            (None, _) => Segments::Single(segments.opt()?),
            (Some(_), Value::None) => Segments::Named(HashMap::new()),
            (Some(checkpoint), Value::Dict(rules)) => by_name(args, rules, checkpoint)?,
            (Some(_), _) => {
                return Err(type_error(
                    "name the tensor to split, or give segments as {pattern: sizes}",
                ));
            }
        };
        let dtype = dtype.some().map(|dtype| to_dtype(interp, dtype)).transpose()?;
        Ok(Self { dtype, segments, axis: axis.opt::<i64>()?.map(|axis| axis as isize) })
    }

    /// Whether `entry` becomes a tuple.
    pub fn splits(&self, entry: &Entry) -> bool {
        self.sizes(entry).is_some()
    }

    /// The tensors to read for `entry`.
    pub fn pieces(&self, entry: &Entry, layout: &Layout) -> meshell_api::Result<Vec<Entry>> {
        let is_float = entry.dtype()?.is_float();
        // A checkpoint's masks and indices are not weights.
        let is_wanted = |_: &DType| is_float || matches!(self.segments, Segments::Single(_));
        let entry = match self.dtype.filter(is_wanted) {
            Some(dtype) => entry.converted(dtype)?,
            None => entry.clone(),
        };
        match self.sizes(&entry) {
            Some(sizes) => meshell_exec::segments(&entry, sizes, self.axis, layout),
            None => Ok(vec![entry]),
        }
    }

    fn sizes(&self, entry: &Entry) -> Option<&Vec<usize>> {
        match &self.segments {
            Segments::Single(sizes) => sizes.as_ref(),
            Segments::Named(sizes) => sizes.get(entry.name()),
        }
    }
}

fn by_name(args: Args, rules: &Dict, checkpoint: &Checkpoint) -> Result<Segments> {
    let (mut patterns, mut sizes) = (vec![], vec![]);
    for (pattern, value) in rules.items().iter() {
        let wrong = || args.arg("segments", pattern).mismatch("keyed by str");
        patterns.push(pattern.as_str().ok_or_else(wrong)?.to_owned());
        sizes.push(args.arg("segments", value).get::<Vec<usize>>()?);
    }
    let chosen = meshell_exec::choose_patterns(&patterns, checkpoint).map_err(raise)?;
    let named =
        checkpoint.entries().iter().zip(chosen).filter_map(|(entry, pattern)| {
            Some((entry.name().to_owned(), sizes[pattern?].clone()))
        });
    Ok(Segments::Named(named.collect()))
}
