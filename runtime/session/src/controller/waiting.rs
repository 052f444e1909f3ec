//! The loop behind every wait of the controller. It reads the workers' replies, and gives
//! [`super::losses`], [`super::interrupts`] and [`super::status`] their turns.

use super::driver::Driver;
use super::printing::Printing;
use super::roll_call::Standstill;
use super::values::decode;
use crate::mailbox;
use crate::observer::Observer;
use crate::shared::Owner;
use crate::shared::event::linger;
use crate::wire::{Failure, Reply, Seq, Stream, Wire};
use crate::worker::POLL;
use meshell_api::{Error, Interrupt, Result, Value};
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

const PROGRESS_AFTER: Duration = Duration::from_millis(300);
const STATUS_EVERY: Duration = Duration::from_millis(100);

/// What the controller has heard from one worker.
#[derive(Default)]
pub struct Heard {
    answer: Option<(Seq, Result<Wire, Failure>)>,
    pub progress: Option<(Seq, String, u64, u64)>,
    pub loss_reported: bool,
    /// The last command that it had finished when an interrupt failed to move it.
    pub stuck_after: Option<Seq>,
}

pub struct Watch {
    pub interrupt: Interrupt,
    pub interrupts_heeded: u64,
    pub observer: Arc<dyn Observer>,
    pub printing: Printing,
    pub heard: Vec<Heard>,
    /// The last command that had been posted when a loss was noticed.
    pub posted_before_loss: Seq,
    pub standstill: Option<Standstill>,
}

impl Watch {
    pub fn new(num_workers: usize, interrupt: Interrupt, observer: Arc<dyn Observer>) -> Self {
        let heard = (0..num_workers).map(|_| Heard::default()).collect();
        Self {
            interrupts_heeded: interrupt.count(),
            interrupt,
            observer,
            printing: Printing::default(),
            heard,
            posted_before_loss: 0,
            standstill: None,
        }
    }

    pub fn take_answer(&mut self, rank: usize, seq: Seq) -> Option<Result<Wire, Failure>> {
        let (answered, result) = self.heard[rank].answer.take()?;
        (answered == seq).then_some(result)
    }

    pub fn forget(&mut self, rank: usize) {
        self.heard[rank] = Heard::default();
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.count() != self.interrupts_heeded || self.interrupt.is_raised()
    }

    pub fn say(&self, line: String) {
        self.observer.output(Stream::Stderr, &(line + "\n"));
    }
}

impl Driver {
    /// The first command that some live worker has not finished, and the first such worker.
    pub fn frontier(&self) -> (Seq, usize) {
        let next = self.shared.live().map(|(rank, post)| (post.finished.get() + 1, rank));
        next.min().unwrap_or((self.last_seq + 1, 0))
    }

    /// Reads all replies, and returns whether every live worker had finished every command.
    pub fn listen(&mut self) -> bool {
        // Taken first: whatever a worker said about a finished command is then in its ring.
        let frontier = self.frontier();
        let mut frame = vec![];
        for rank in 0..self.shared.num_workers() {
            let post = self.shared.post(rank);
            let (mut position, head) = (post.replies_read.get(), post.replies.head());
            if position == head {
                continue;
            }
            while position < head {
                position = self.shared.post(rank).replies.read(position, &mut frame);
                match mailbox::open(&self.shared, Owner::Controller, &frame) {
                    Ok(reply) => self.hear(rank, reply),
                    Err(_) => self.crew.kill(rank, "was ended because its replies were garbled"),
                }
            }
            self.shared.post(rank).replies_read.set(position);
            self.shared.board().peer_moved.notify();
        }
        let Watch { printing, observer, interrupt, interrupts_heeded, .. } = &mut self.watch;
        printing.release(frontier, observer.as_ref(), || interrupt.count() != *interrupts_heeded);
        self.incidents.judge_through(frontier.0 - 1, &self.crew);
        self.catch_up();
        frontier.0 > self.last_seq
    }

    fn hear(&mut self, rank: usize, reply: Reply) {
        let heard = &mut self.watch.heard[rank];
        match reply {
            Reply::Answer { seq, result } => heard.answer = Some((seq, result)),
            Reply::Progress { seq, label, done, total } => {
                heard.progress = Some((seq, label, done, total))
            }
            Reply::Output { seq, stream, text } => {
                self.watch.printing.add(seq, rank, stream, &text)
            }
            Reply::Skipped { seq, line, function, because } => {
                self.incidents.skipped(rank, seq, (function, line), because)
            }
            Reply::Failed { failure, locals } => {
                let copy = |(name, value): (String, Wire)| {
                    (
                        name,
                        decode(&self.shared, value)
                            .unwrap_or_else(|why| Value::Str(format!("<not kept: {why}>"))),
                    )
                };
                self.incidents.failed(rank, failure, locals.into_iter().map(copy).collect());
            }
        }
    }

    /// Sleeps until there may be something to do, and at most for one poll.
    pub fn pause(&self) {
        let board = self.shared.board();
        board.awaited.set(self.last_seq);
        fence(Ordering::SeqCst);
        let finished = || self.frontier().0 > self.last_seq;
        if !linger(0, finished) {
            board.controller_needed.sleep(Some(POLL), finished);
        }
    }

    /// Waits until `done`, which is true at the latest when all commands are finished.
    pub fn wait_until(&mut self, mut done: impl FnMut(&mut Self) -> bool) -> Result<()> {
        let start = Instant::now();
        let mut last_shown = None;
        let outcome = loop {
            self.listen();
            if let Err(error) = self.report_new_losses() {
                break Err(error);
            }
            if done(self) {
                break Ok(());
            }
            if let Err(error) = self.check_wanted() {
                break Err(error);
            }
            let waited = start.elapsed();
            self.drop_orphaned_calls(waited);
            self.call_the_roll();
            if waited > PROGRESS_AFTER
                && last_shown.is_none_or(|last| waited > last + STATUS_EVERY)
                && self.show_wait(waited)
            {
                last_shown = Some(waited);
            }
            self.pause();
        };
        if last_shown.is_some() {
            self.watch.observer.waiting(None);
        }
        outcome
    }

    /// Fails if the user has given up on the wait that is under way.
    pub fn check_wanted(&mut self) -> Result<()> {
        if self.shared.board().closing.get() != 0 {
            return Err(Error::runtime("the session was shut down"));
        }
        if self.watch.is_interrupted() {
            self.heed_interrupt()?;
            return Err(Error::interrupted());
        }
        Ok(())
    }

    /// Waits until every live worker has finished every command, and all that they said is read.
    pub fn drain(&mut self) -> Result<()> {
        self.wait_until(|driver| driver.frontier().0 > driver.last_seq)?;
        self.listen();
        self.report_new_losses()?;
        self.unsettled = false;
        Ok(())
    }

    /// [`Self::drain`], then raises the first failure that has not been reported.
    pub fn wait_for_all(&mut self) -> Result<()> {
        self.drain()?;
        if let Some(warning) = self.incidents.take_skip_warning() {
            self.watch.observer.output(Stream::Stderr, &warning);
        }
        let unreported = self.incidents.take_unreported();
        self.shared.board().reported_through.set(self.last_seq);
        unreported.map_or(Ok(()), Err)
    }
}
