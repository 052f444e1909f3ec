//! The usual reasons why parts do not make up their reference.

use super::judge::{Fit, Judge, Numbers};
use super::layouts::{self, Layout};
use crate::debug::held::Held;
use crate::errors::raise;
use crate::views::number;
use meshell_api::text;
use meshell_lang::prelude::*;

/// Only the simplest of the possible layouts are tried for a diagnosis.
const MOST_TRIED: usize = 12;

/// Sorting brings any two tensors closer. A permutation comes closer by more than this factor.
const SORTING_GAIN: f64 = 12.0;

pub const REDUCED_TWICE: &str = "reduced twice";

pub struct Diagnosis {
    /// A few fixed words, for programs.
    pub name: &'static str,
    pub reason: String,
}

fn diagnosis(name: &'static str, reason: String) -> Option<Diagnosis> {
    Some(Diagnosis { name, reason })
}

/// A diagnosis that explains every element, with the layout for which it does. `closest` is the
/// one of `layouts` that fits best.
pub fn diagnose<'a>(
    judge: &Judge,
    layouts: &'a [Layout],
    closest: Option<(&'a Layout, &[Fit])>,
) -> Result<Option<(Diagnosis, Option<&'a Layout>)>> {
    if let Some(found) = misdeclared(judge)? {
        return Ok(Some((found, layouts.first())));
    }
    let Some((closest, fits)) = closest else { return Ok(misshapen(judge)?.map(|it| (it, None))) };
    if let Some(found) = drifted(closest, fits) {
        return Ok(Some((found, Some(closest))));
    }
    for test in [scaled, reordered] {
        for layout in layouts.iter().take(MOST_TRIED) {
            if let Some(found) = test(judge, layout)? {
                return Ok(Some((found, Some(layout))));
            }
        }
    }
    Ok(None)
}

fn misdeclared(judge: &Judge) -> Result<Option<Diagnosis>> {
    let Held::Sharded(ty, _) = judge.held else { return Ok(None) };
    let Some(layout) = judge.matching(&layouts::possible(judge.held, judge.reference.shape()))?
    else {
        return Ok(None);
    };
    let (found, stated) = (layout.name(), ty.placement());
    let reason = format!("the parts make up the reference as {found}, but its type says {stated}");
    Ok(match layout.is_pending_sum() && !stated.is_partial() {
        true => diagnosis("missing allreduce", reason),
        false => diagnosis("wrong placement", reason),
    })
}

fn drifted(layout: &Layout, fits: &[Fit]) -> Option<Diagnosis> {
    let shares = || layout.shares.iter().zip(fits);
    let wrong = || shares().filter(|(_, fit)| fit.wrong > 0).map(|(share, _)| share);
    let is_witness = |(share, fit): &(&layouts::Share, &Fit)| {
        fit.wrong == 0 && wrong().any(|other| other.region == share.region)
    };
    let right: Vec<_> = shares().filter(is_witness).map(|(share, _)| share).collect();
    if !wrong().all(|share| right.iter().any(|other| other.region == share.region)) {
        return None;
    }
    let named = |shares: Vec<&layouts::Share>| {
        let mut workers: Vec<usize> = shares.iter().flat_map(|it| it.workers.clone()).collect();
        workers.sort_unstable();
        text::workers(&workers)
    };
    let name = if wrong().count() == 1 { "one replica drifted" } else { "replicas drifted" };
    let (right, wrong) = (named(right), named(wrong().collect()));
    diagnosis(name, format!("the same slice is right on {right}, and wrong on {wrong}"))
}

fn scaled(judge: &Judge, layout: &Layout) -> Result<Option<Diagnosis>> {
    let (ours, theirs) = (Numbers::of(&judge.assembled(layout)?)?, Numbers::of(&judge.reference)?);
    let (mut product, mut square, mut count) = (0.0, 0.0, 0);
    for (ours, theirs) in ours.values.iter().zip(&theirs.values) {
        if ours.is_finite() && theirs.is_normal() {
            (product, square, count) =
                (product + ours * theirs, square + theirs * theirs, count + 1);
        }
    }
    let (estimate, workers) = (product / square, judge.held.parts().len());
    // Any two numbers have a ratio, so few elements must have a telling one.
    let round =
        if estimate.abs() >= 1.0 { estimate.round() } else { 1.0 / (1.0 / estimate).round() };
    for factor in [round, estimate].into_iter().take(if count < 3 { 1 } else { 2 }) {
        if !factor.is_normal() || factor == 1.0 || !is_multiple(judge, layout, factor)? {
            continue;
        }
        let is_group = |size: f64| {
            let is_whole = size >= 2.0 && size.fract() == 0.0;
            is_whole && (workers == 1 || (workers * workers).is_multiple_of(size as usize))
        };
        let times = format!("every value is {} times the reference's", number(factor));
        return Ok(match factor {
            _ if is_group(factor) => diagnosis(
                REDUCED_TWICE,
                format!("{times}, as after an allreduce of what was already complete"),
            ),
            _ if is_group(1.0 / factor) => {
                diagnosis("scaled", format!("{times}, as if a mean had taken the place of a sum"))
            }
            _ => diagnosis("scaled", times),
        });
    }
    Ok(None)
}

fn is_multiple(judge: &Judge, layout: &Layout, factor: f64) -> Result<bool> {
    for share in &layout.shares {
        let (ours, theirs) = judge.numbers(share)?;
        let divided = Numbers::floats(ours.values.iter().map(|value| value / factor).collect());
        if judge.fit(&divided, &theirs).wrong > 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

const REORDERED: &str = "same values in another order";

fn reordered(judge: &Judge, layout: &Layout) -> Result<Option<Diagnosis>> {
    let whole = judge.assembled(layout)?;
    let ours = Numbers::of(&whole)?;
    let unsorted = distance(&ours, &Numbers::of(&judge.reference)?);
    if sorted_distance(judge, ours.values)?.is_none_or(|it| it * SORTING_GAIN >= unsorted) {
        return Ok(None);
    }
    let transposed = whole.t();
    if transposed.shape() == whole.shape()
        && judge.fit(&Numbers::of(&transposed)?, &Numbers::of(&judge.reference)?).wrong == 0
    {
        return Ok(diagnosis(REORDERED, "it is the reference transposed".to_owned()));
    }
    if let Some((axis, lengths)) = judge.segments(layout)? {
        let reason = format!("axis {axis} is sharded {}", in_segments(&lengths));
        return Ok(diagnosis(REORDERED, reason));
    }
    for share in &layout.shares {
        let (ours, theirs) = judge.numbers(share)?;
        if judge.fit(&ours, &theirs).wrong == 0 {
            continue;
        }
        for other in layout.shares.iter().filter(|it| it.region.shape() == share.region.shape()) {
            let theirs = Numbers::of(&judge.reference.region(&other.region.0).map_err(raise)?)?;
            if judge.fit(&ours, &theirs).wrong == 0 {
                let (holder, owner) =
                    (text::workers(&share.workers), text::workers(&other.workers));
                let reason = format!("the slice {} of {owner} is on {holder}", other.region);
                return Ok(diagnosis(REORDERED, reason));
            }
        }
        break;
    }
    let reason = "look for a reshape, a transpose or a gather along the wrong axis";
    Ok(diagnosis(REORDERED, reason.to_owned()))
}

/// Such as `in segments of [8, 4, 4]`.
pub fn in_segments(lengths: &[usize]) -> String {
    match lengths.len() {
        ..=8 => format!("in segments of {lengths:?}"),
        count => format!("in {count} segments"),
    }
}

fn distance(ours: &Numbers, theirs: &Numbers) -> f64 {
    (0..ours.values.len()).map(|at| ours.error(theirs, at).powi(2)).sum::<f64>().sqrt()
}

/// How far `ours` is from the reference when both are sorted, if they then match.
fn sorted_distance(judge: &Judge, ours: Vec<f64>) -> Result<Option<f64>> {
    let theirs: Vec<f64> = judge.reference.to_vec().map_err(raise)?;
    if ours.len() != theirs.len() || ours.is_empty() {
        return Ok(None);
    }
    let [ours, theirs] = [ours, theirs].map(|mut values| {
        values.iter_mut().filter(|value| value.is_nan()).for_each(|nan| *nan = f64::NAN);
        values.sort_unstable_by(f64::total_cmp);
        Numbers::floats(values)
    });
    // Two large samples of one distribution are also close when sorted, but their sums are not.
    let differences = ours.values.iter().zip(&theirs.values).map(|(ours, theirs)| ours - theirs);
    let drift: f64 = differences.filter(|difference| difference.is_finite()).sum();
    let allowed: f64 =
        theirs.values.iter().map(|&it| judge.rounding.allowed(it, None, 0.0).powi(2)).sum();
    let matches = drift.abs() <= allowed.sqrt() && judge.fit(&ours, &theirs).wrong == 0;
    Ok(matches.then(|| distance(&ours, &theirs)))
}

/// When no layout has the right shapes.
fn misshapen(judge: &Judge) -> Result<Option<Diagnosis>> {
    let ours = match judge.held.whole()? {
        Some(whole) => Numbers::of(&whole)?.values,
        None => {
            let parts = judge.held.parts().into_iter().map(|(_, part)| part.to_vec::<f64>());
            parts.collect::<meshell_api::Result<Vec<_>>>().map_err(raise)?.concat()
        }
    };
    if sorted_distance(judge, ours.clone())?.is_none() {
        return Ok(None);
    }
    Ok(match judge.fit(&Numbers::floats(ours), &Numbers::of(&judge.reference)?).wrong {
        0 => diagnosis("same values in another shape", "a reshape is missing".to_owned()),
        _ => diagnosis(REORDERED, "look for a missing transpose".to_owned()),
    })
}
