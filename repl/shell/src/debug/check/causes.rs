//! Diagnoses that rest on how the variables of the failing line matched before.

use super::pairing::Match;
use super::recorder::Record;
use super::{Findings, MISSING_ALLREDUCE};
use crate::debug::compare::{Comparison, Diagnosis};
use crate::debug::held::Held;
use crate::debug::report::Site;
use meshell_api::{AxisPlacement, TensorAxis};

impl<'a> Findings<'a> {
    /// The variables that the line at `site` names, each as it last matched.
    fn used(&self, site: &Site) -> Vec<&(&'a Record, Match)> {
        let code = site.text.split('#').next().unwrap_or("");
        let words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.filter_map(|word| self.matches.iter().rfind(|(it, _)| it.name == word)).collect()
    }

    pub(super) fn unreduced(&self, site: &Site) -> Option<Diagnosis> {
        let is_pending = |(record, found): &&(&Record, Match)| {
            matches!(record.held, Held::Parts(_))
                && found.layout.as_ref().is_some_and(|it| it.is_pending_sum())
        };
        let (record, _) = self.used(site).into_iter().find(is_pending)?;
        let reason =
            format!("{} is still a pending sum from line {}", record.name, record.site.line);
        (!site.text.contains("reduce")).then_some(Diagnosis { name: MISSING_ALLREDUCE, reason })
    }

    /// A reason in the variables that the failing line uses.
    pub(super) fn cause(&self, record: &Record, comparison: &Comparison) -> Option<Diagnosis> {
        let Record { site, held, .. } = record;
        let shape = comparison.reference_shape();
        let is_cut = |(source, found): &(&Record, Match)| {
            let ty = &found.layout.as_ref()?.ty;
            let axis = ty.placement().axes().iter().find_map(|entry| match *entry {
                AxisPlacement::Shard(TensorAxis(axis)) => Some(axis),
                _ => None,
            })?;
            let is_piece = shape.len() == ty.shape().len()
                && shape[axis] < ty.shape()[axis]
                && (0..shape.len()).all(|other| other == axis || shape[other] == ty.shape()[other]);
            let reason = format!(
                "{} is cut evenly along axis {axis}, so a piece of a worker's part is not its part \
                 of that piece; shard each segment of a fused weight by itself",
                source.name
            );
            is_piece.then_some(Diagnosis { name: "fused tensor split evenly", reason })
        };
        let splits = matches!(held, Held::Parts(_))
            && (site.text.contains("split") || site.text.contains('['));
        let found = self
            .unreduced(site)
            .or_else(|| self.used(site).into_iter().filter(|_| splits).find_map(is_cut));
        found.filter(|_| comparison.diagnosis.is_none())
    }
}
