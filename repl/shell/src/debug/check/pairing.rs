//! Pairs the nth assignment to a name with the reference's nth.
//!
//! Sharded code often takes two assignments for one, as in `y = h @ w` and `y = ms.allreduce(y)`.
//! So where one run assigns a name more often, its extra assignments may be passed over, but only
//! to reach one that matches.

use super::recorder::{Record, Run};
use crate::debug::compare::{
    Comparison, Judge, Layout, REDUCED_TWICE, Tolerance, coarsest, in_segments,
};
use crate::debug::held::Held;
use meshell_lang::prelude::*;
use meshell_tensor::Tensor;
use std::collections::HashMap;

/// The most assignments in a row that are passed over.
const MOST_PASSED: usize = 4;

/// One of the reference's values.
pub struct Expected {
    pub tensor: Tensor,
    pub tolerance: Tolerance,
}

/// How a variable matches.
pub struct Match {
    /// None if it has to be put in words.
    pub layout: Option<Layout>,
    pub description: String,
}

pub struct Pairing<'a> {
    interp: &'a Interp,
    given: Tolerance,
    inputs: &'a [Tensor],
    /// For each name, the sharded run's assignments that are still to come, the next one last.
    ours: HashMap<&'a str, Vec<&'a Record>>,
    /// For each name, the reference's values, and how many of them are done.
    theirs: HashMap<&'a str, (Vec<Expected>, usize)>,
}

pub enum Verdict<'a> {
    Unpaired,
    Matches(Match),
    Differs(Box<Comparison<'a>>),
}

impl<'a> Pairing<'a> {
    pub fn new(
        interp: &'a Interp,
        sharded: &'a [Record],
        reference: &'a Run,
        given: Tolerance,
    ) -> Result<Self> {
        let mut pairing = Self {
            interp,
            given,
            inputs: &reference.inputs,
            ours: HashMap::new(),
            theirs: HashMap::new(),
        };
        for record in sharded.iter().rev() {
            pairing.ours.entry(&record.name).or_default().push(record);
        }
        for Record { name, held, tolerance, .. } in &reference.records {
            let expected = held.whole()?.map(|tensor| Expected { tensor, tolerance: *tolerance });
            pairing.theirs.entry(name).or_default().0.extend(expected);
        }
        Ok(pairing)
    }

    /// `own` is what the sharded run knows of the rounding in `held`.
    pub fn judge<'h>(
        &self,
        held: &'h Held,
        own: Tolerance,
        expected: &Expected,
    ) -> Result<Judge<'h>>
    where
        'a: 'h,
    {
        let Tolerance { rtol, atol, .. } = self.given;
        let coarsest = coarsest(own.coarsest.into_iter().chain(expected.tolerance.coarsest));
        let tolerance = Tolerance { rtol, atol, coarsest, ..expected.tolerance };
        Judge::new(self.interp, held, &expected.tensor, tolerance)
    }

    fn attempt(&self, record: &Record, expected: &Expected) -> Result<Option<Match>> {
        let judge = self.judge(&record.held, record.tolerance, expected)?;
        let layouts = judge.layouts();
        if let Some(layout) = judge.matching(&layouts)? {
            let description =
                if record.held.is_on_workers() { layout.name() } else { "equal".into() };
            return Ok(Some(Match { layout: Some(layout), description }));
        }
        // The product with a rightly split fused weight has its columns in this order.
        for layout in &layouts {
            if let Some((_, lengths)) = judge.segments(layout)? {
                let description = format!("{} {}", layout.name(), in_segments(&lengths));
                return Ok(Some(Match { layout: None, description }));
            }
        }
        Ok(None)
    }

    /// Whether each worker's value is that of another turn of the reference's loop, as when each
    /// goes through its own heads.
    fn shares_a_loop(&self, record: &Record, all: &[Expected], left: usize) -> Result<bool> {
        let parts = record.held.parts();
        let turns = all.len() / parts.len().max(1);
        if parts.len() < 2 || turns == 0 || left > turns {
            return Ok(false);
        }
        for (_, part) in parts {
            let (held, mut is_found) = (Held::Host(part.clone()), false);
            for expected in all.iter().filter(|it| it.tensor.shape() == part.shape()) {
                let judge = self.judge(&held, record.tolerance, expected)?;
                is_found = judge.matching(&judge.layouts())?.is_some();
                if is_found {
                    break;
                }
            }
            if !is_found {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `record` only lays out an argument, as `x = sess.distribute(x)` does.
    fn is_an_input(&self, record: &Record) -> Result<bool> {
        for input in self.inputs {
            let expected = Expected { tensor: input.clone(), tolerance: Tolerance::default() };
            if self.attempt(record, &expected)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The verdict on `record`, which must be the next of the sharded run.
    pub fn next(&mut self, record: &'a Record) -> Result<Verdict<'a>> {
        let name = record.name.as_str();
        self.ours.get_mut(name).and_then(Vec::pop);
        let (verdict, taken) = self.verdict(record)?;
        if let Some((_, done)) = self.theirs.get_mut(name) {
            *done += taken;
        }
        Ok(verdict)
    }

    /// With the number of the reference's values that it uses up.
    fn verdict(&self, record: &'a Record) -> Result<(Verdict<'a>, usize)> {
        let name = record.name.as_str();
        let Some((all, done)) = self.theirs.get(name) else { return Ok((Verdict::Unpaired, 0)) };
        let (later, due) = (&self.ours[name], &all[*done..]);
        let lacking = due.len().saturating_sub(later.len() + 1);
        for (passed, expected) in due.iter().enumerate().take(1 + lacking.min(MOST_PASSED)) {
            if let Some(found) = self.attempt(record, expected)? {
                return Ok((Verdict::Matches(found), passed + 1));
            }
        }
        let extra = (later.len() + 1).saturating_sub(due.len());
        let previous = all[..*done].last().filter(|_| extra > 0);
        if let Some(found) = previous.map(|it| self.attempt(record, it)).transpose()?.flatten() {
            return Ok((Verdict::Matches(found), 0));
        }
        let compared =
            |expected| Comparison::new(self.judge(&record.held, record.tolerance, expected)?);
        let Some(expected) = due.first() else {
            let reduces = later.is_empty() && record.site.text.contains("reduce");
            let again = previous.filter(|_| reduces).map(compared).transpose()?;
            let twice =
                again.filter(|it| it.diagnosis.as_ref().is_some_and(|it| it.name == REDUCED_TWICE));
            return Ok((twice.map_or(Verdict::Unpaired, |it| Verdict::Differs(Box::new(it))), 0));
        };
        for successor in later.iter().rev().take(extra.min(MOST_PASSED)) {
            if self.attempt(successor, expected)?.is_some() {
                return Ok((Verdict::Unpaired, 0));
            }
        }
        if extra > 0 && self.is_an_input(record)? {
            return Ok((Verdict::Unpaired, 0));
        }
        if lacking > 0 && self.shares_a_loop(record, all, later.len() + 1)? {
            let description = "each worker's own turns of the loop".to_owned();
            return Ok((Verdict::Matches(Match { layout: None, description }), 1));
        }
        let explained = previous.map(compared).transpose()?.filter(|it| it.diagnosis.is_some());
        Ok((Verdict::Differs(Box::new(explained.map_or_else(|| compared(expected), Ok)?)), 1))
    }
}
