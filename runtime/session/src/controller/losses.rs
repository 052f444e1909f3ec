//! Lost workers: each is reported once and at once, and calls are refused until a restart.

use super::driver::Driver;
use crate::cluster::LOST_WITH_NODE;
use crate::group_workers;
use crate::wire::{Seq, at_line};
use meshell_api::{Error, ErrorKind, Result, text};
use std::time::{Duration, Instant};

/// How long a wait is held up by a call that has lost one of its workers.
const ORPHAN_GRACE: Duration = Duration::from_secs(1);
/// How long printed text may delay the news of a loss.
const LONGEST_FLUSH: Duration = Duration::from_millis(50);

pub fn pronoun(workers: &[usize]) -> &'static str {
    if workers.len() == 1 { "it" } else { "them" }
}

impl Driver {
    pub fn lost_workers(&self) -> Vec<usize> {
        (0..self.shared.num_workers()).filter(|&rank| self.shared.post(rank).is_lost()).collect()
    }

    pub fn loss_error(&self, lost: &[usize]) -> Error {
        let busy = |rank: usize| self.crew.busy_with(rank).filter(|line| line.number != 0);
        let during = |rank| {
            let line = busy(rank)?;
            Some(format!(" during the call{}", at_line(line.number)))
        };
        // Workers that went with their node share a line.
        let cause = |&rank: &usize| {
            let end = self.crew.end_of(rank);
            let alone = (!end.starts_with(LOST_WITH_NODE)).then_some(rank);
            (rank, (end, alone))
        };
        let ends = group_workers(lost.iter().map(cause)).into_iter().map(|(ranks, (end, _))| {
            let end = if ranks.len() > 1 { end.replacen("was", "were", 1) } else { end };
            let during = ranks.iter().find_map(|&rank| during(rank)).unwrap_or_default();
            format!("{} {end}{during}", text::workers(&ranks))
        });
        let advice = match self.shared.live().next() {
            None => "sess.restart() starts new workers".to_owned(),
            Some(_) if !self.tied_to_lost().is_empty() => format!(
                "{} cannot take in a replacement, so sess.restart() replaces all workers; read \
                 the others' values before that",
                self.tying_library().0
            ),
            Some(_) if self.restarts_all_nodes() => "the launcher starts and ends all workers \
                together, so sess.restart() replaces them all"
                .to_owned(),
            Some(_) => format!(
                "the other workers' values can still be read; sess.restart() replaces {}",
                pronoun(lost)
            ),
        };
        let message = ends.chain([advice]).collect::<Vec<_>>().join("\n  ");
        let origin = lost.iter().find_map(|&rank| self.crew.origin_of(busy(rank)?));
        Error::new(ErrorKind::WorkerLost, message)
            .with(|facts| (facts.workers, facts.origin) = (lost.to_vec(), origin))
    }

    /// Marks the lost workers as known, and returns those that were not.
    pub fn acknowledge_losses(&mut self) -> Vec<usize> {
        let mut lost = self.lost_workers();
        lost.retain(|&rank| !std::mem::replace(&mut self.watch.heard[rank].loss_reported, true));
        if !lost.is_empty() {
            self.watch.posted_before_loss = self.last_seq;
        }
        lost
    }

    /// A loss ends the wait at once, however long the others still have to work.
    pub fn report_new_losses(&mut self) -> Result<()> {
        match self.acknowledge_losses().as_slice() {
            [] => Ok(()),
            lost => {
                self.unsettled = false;
                // A worker's last words belong before the error, whoever else is still printing.
                self.listen();
                let (observer, all) = (self.watch.observer.as_ref(), (Seq::MAX, 0));
                let start = Instant::now();
                self.watch.printing.release(all, observer, || start.elapsed() > LONGEST_FLUSH);
                Err(self.loss_error(lost))
            }
        }
    }

    /// A call on only some workers would be silently incomplete.
    pub fn require_all_workers(&mut self) -> Result<()> {
        if !self.shared.posts().iter().any(|post| post.is_lost()) {
            return Ok(());
        }
        self.report_new_losses()?;
        match self.lost_workers().as_slice() {
            [] => Ok(()),
            lost => Err(self.loss_error(lost)),
        }
    }

    /// A call that a lost worker never finished has failed. The others may finish their part, but
    /// not at the price of their other values, which cannot be read meanwhile.
    pub fn drop_orphaned_calls(&self, waited: Duration) {
        let last = self.watch.posted_before_loss;
        if waited < ORPHAN_GRACE || last <= self.shared.board().cancelled_through.get() {
            return;
        }
        let running = self.frontier().0;
        let mut lost = self.lost_workers();
        lost.retain(|&rank| self.shared.post(rank).finished.get() < running);
        if running <= last && !lost.is_empty() {
            self.cancel_through(last);
            let lost = text::workers(&lost);
            self.watch
                .say(format!("warning: stopped the calls that could not finish without {lost}"));
        }
    }
}
