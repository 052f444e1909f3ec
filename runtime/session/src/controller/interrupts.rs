//! What an interrupt does: the first drops the queued work, and a second ends the process workers
//! that the first did not move.

use super::driver::Driver;
use super::losses::pronoun;
use crate::shared::Post;
use crate::wire::Seq;
use meshell_api::{Activity, Error, Result, text};
use std::time::{Duration, Instant};

/// How long an interrupt waits for the workers to stop before it returns anyway.
const GRACE: Duration = Duration::from_millis(120);

impl Driver {
    /// Drops the queued work if there has been an interrupt, and reports it if nobody else has.
    pub fn heed_interrupt(&mut self) -> Result<()> {
        if self.watch.interrupt.count() != self.watch.interrupts_heeded {
            self.cancel();
        }
        if self.watch.interrupt.take() { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// Has the workers stop or skip every call up to command `last`.
    pub fn cancel_through(&self, last: Seq) {
        self.shared.board().cancelled_through.raise(last);
        self.shared.board().peer_moved.notify();
        self.shared.hasten_commands();
    }

    fn cancel(&mut self) {
        let count = self.watch.interrupt.count();
        let repeated = count > self.watch.interrupts_heeded + 1;
        self.end_stuck_workers();
        let before: Vec<Seq> = self.shared.posts().iter().map(|post| post.finished.get()).collect();
        self.cancel_through(self.last_seq);
        self.unsettled = false;
        let start = Instant::now();
        while !self.listen() && start.elapsed() < GRACE {
            self.pause();
        }
        self.watch.printing.cut_short(self.watch.observer.as_ref());
        let is_stuck = |&(rank, post): &(usize, &Post)| {
            let unmoved = post.finished.get() == before[rank] && before[rank] < self.last_seq;
            unmoved
                && post.account.releasing.get() == 0
                && self.crew.status(rank).activity != Activity::Idle
        };
        let stuck: Vec<usize> = self.shared.live().filter(is_stuck).map(|(rank, _)| rank).collect();
        stuck.iter().for_each(|&rank| self.watch.heard[rank].stuck_after = Some(before[rank]));
        self.watch.interrupts_heeded = self.watch.interrupt.count();
        if repeated || self.watch.interrupts_heeded != count {
            self.end_stuck_workers();
        }
        let stuck: Vec<usize> =
            stuck.into_iter().filter(|&rank| !self.shared.post(rank).is_lost()).collect();
        if !stuck.is_empty() {
            let remedy = match self.crew.has_processes() {
                true => format!("a second Ctrl-C ends {}", pronoun(&stuck)),
                false => {
                    "a thread cannot be ended: wait for it, or shut the session down".to_owned()
                }
            };
            self.watch.say(format!("{} did not stop; {remedy}", text::workers(&stuck)));
        }
    }

    /// Ends the process workers that have not moved since the interrupt before this one.
    fn end_stuck_workers(&mut self) {
        let live = self.shared.live().filter(|(rank, post)| {
            self.watch.heard[*rank].stuck_after == Some(post.finished.get())
        });
        let stuck: Vec<usize> = live.map(|(rank, _)| rank).collect();
        if stuck.is_empty() || !self.crew.has_processes() {
            return;
        }
        for &rank in &stuck {
            self.crew.kill(rank, "was ended by a second Ctrl-C");
            self.watch.heard[rank].loss_reported = true;
        }
        self.crew.await_end(&stuck);
        self.watch.say(format!(
            "ended {}, which would not stop; sess.restart() replaces {}",
            text::workers(&stuck),
            pronoun(&stuck)
        ));
    }
}
