//! `ms.compare`: whether a value's parts make up a reference, under which layout, and why not.

mod diagnosis;
mod judge;
mod layouts;
mod rounding;
mod view;

pub use diagnosis::{Diagnosis, REDUCED_TWICE, in_segments};
pub use judge::Judge;
pub use layouts::Layout;
pub use rounding::{Tolerance, coarsest, typical_size};

use super::held::{self, Held, registers};
use crate::dtensor::DTensorObject;
use crate::errors::raise;
use crate::numpy::to_tensor;
use judge::Fit;
use meshell_exec::DTensorExt;
use meshell_lang::prelude::*;
use meshell_tensor::Tensor;

pub struct Comparison<'a> {
    judge: Judge<'a>,
    pub ok: bool,
    /// The layout that matches, or else the closest, with the fit of each share. There is none if
    /// the shapes allow none.
    layout: Option<(Layout, Vec<Fit>)>,
    pub diagnosis: Option<Diagnosis>,
}

impl<'a> Comparison<'a> {
    pub fn new(judge: Judge<'a>) -> Result<Self> {
        let layouts = judge.layouts();
        let fitted = |layout: &Layout| judge.fits(layout, false).map(|fits| (layout.clone(), fits));
        if let Some(layout) = judge.matching(&layouts)? {
            let layout = Some(fitted(&layout)?);
            return Ok(Self { judge, ok: true, layout, diagnosis: None });
        }
        // Counted in eighths, so that chance does not lift a layout over a simpler one.
        let badness = |fits: &[Fit]| {
            let wrong: usize = fits.iter().map(|fit| fit.wrong).sum();
            (8 * wrong / fits.iter().map(|fit| fit.size).sum::<usize>().max(1)).min(6)
        };
        let all: Vec<_> = layouts.iter().map(fitted).collect::<Result<_>>()?;
        let closest = all.into_iter().min_by_key(|(_, fits)| badness(fits));
        let borrowed = closest.as_ref().map(|(layout, fits)| (layout, &fits[..]));
        let (diagnosis, layout) = match diagnosis::diagnose(&judge, &layouts, borrowed)? {
            Some((diagnosis, layout)) => (Some(diagnosis), layout.map(fitted).transpose()?),
            None => (None, closest),
        };
        Ok(Self { judge, ok: false, layout, diagnosis })
    }

    pub fn reference_shape(&self) -> &[usize] {
        self.judge.reference.shape()
    }

    /// The layout under which the parts make up the reference.
    pub fn matching(&self) -> Option<&Layout> {
        self.layout.as_ref().filter(|_| self.ok).map(|(layout, _)| layout)
    }
}

/// `ms.compare(value, reference, *, rtol=None, atol=None)`.
pub fn compare(interp: &Interp, args: Args) -> Result<Value> {
    let [value, reference, rtol, atol] = args.bind(["value", "reference", "*rtol?", "*atol?"])?;
    let tolerance = Tolerance::given(rtol, atol)?;
    let held = tensor_arg(interp, value)?;
    let reference = match reference.value().downcast::<DTensorObject>() {
        Some(tensor) => tensor.0.gather().map_err(raise)?,
        None => one_tensor(&tensor_arg(interp, reference)?, "the reference")?,
    };
    Comparison::new(Judge::new(interp, &held, &reference, tolerance)?)?.report()
}

fn tensor_arg(interp: &Interp, arg: Arg) -> Result<Held> {
    let value = arg.value();
    match held::tensor(interp, value)? {
        Some(held) => Ok(held),
        None if registers(value).is_some() => {
            Err(type_error(format!("{} is a DRef in which no worker holds a tensor", arg.name())))
        }
        None if value.sequence_items().is_some() => {
            Ok(Held::Host(to_tensor(interp, value, None)?.to_host().map_err(raise)?))
        }
        None => Err(arg.mismatch("a DRef, a DTensor, an array or a number")),
    }
}

/// The tensor that `held` stands for.
pub fn one_tensor(held: &Held, what: &str) -> Result<Tensor> {
    held.whole()?.ok_or_else(|| {
        value_error(format!(
            "{what} is a DRef whose parts differ, and it does not say how they make up one \
             tensor; say so with sess.from_local(dref, mesh, placement)"
        ))
    })
}
