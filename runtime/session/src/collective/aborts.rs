//! What happens when a job of the engine cannot finish.
//!
//! A job outlives its command, so its failure comes late, and a rank that aborts may hand its
//! peers garbage that looks finished. Two rules keep that from ever being read:
//!
//! - A rank announces an abort before it makes it, by raising its epoch, and every rank that sees
//!   a higher epoch aborts too. A job counts as finished only if no abort was announced by then.
//! - Whatever is written on the device behind a job shares that job's fate.

use super::engine::{GRACE, pause};
use super::flights::Origin;
use super::meeting::stalled;
use crate::cluster::Courier;
use crate::shared::{Owner, read_text, write_text};
use crate::wire::{Cause, Failure, Stall, at_line};
use crate::worker::Worker;
use meshell_api::{Error, ErrorKind, Result};
use meshell_tensor::Storage;
use std::rc::{Rc, Weak};
use std::time::Instant;

/// The low bits of an announced epoch name the rank that began the abort.
const RANK_BITS: u32 = 16;

pub(super) struct Wreck {
    origin: Origin,
    cause: Result<Stall>,
    written: Vec<Weak<Storage>>,
}

/// A failure of the engine, as a command's end finds it.
pub struct Wreckage {
    pub failure: Failure,
    pub spoiled: Vec<Rc<Storage>>,
}

impl Worker {
    /// Fails if the job that is being launched has lost its point.
    pub(crate) fn check_peers(&self) -> Result<()> {
        self.check_wreck()?;
        match self.flights.launching.get() {
            Some(origin) if self.announced().is_some() || self.lost_peer().is_some() => {
                Err(self.wreck(origin, None))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn is_wrecked(&self) -> bool {
        self.flights.wreck.borrow().is_some()
    }

    /// Fails if the engine has failed during this command.
    pub(crate) fn check_wreck(&self) -> Result<()> {
        let cause = self.flights.wreck.borrow().as_ref().map(|wreck| wreck.cause.clone());
        cause.map_or(Ok(()), |cause| Err(stalled(self, cause?)))
    }

    /// Between commands: ends the jobs that were interrupted, and clears up after a failure.
    pub(crate) fn land_flights(&self) -> Option<Wreckage> {
        if !self.is_wrecked() && !self.has_flights() {
            return None;
        }
        let start = Instant::now();
        while self.watch_engine().is_ok() {
            let oldest = self.flights.flying.borrow().front().map(|flight| flight.origin);
            let origin = oldest.filter(|origin| self.was_interrupted(origin))?;
            if start.elapsed() > GRACE {
                self.wreck(origin, Some(Error::interrupted()));
            }
            pause(start);
        }
        let Wreck { origin, cause, written } = self.flights.wreck.take()?;
        self.matcher.take_stall();
        let cause = match cause {
            Ok(stall) => Cause::Stalled(stall),
            Err(error) if error.kind == ErrorKind::Interrupted => {
                Cause::Interrupted { half_written: true }
            }
            Err(error) => Cause::Raised {
                exception: error.kind.exception_name().to_owned(),
                message: error.message.clone(),
                traceback: String::new(),
            },
        };
        // A failure is explained by the command that reported it, and an interrupt is not reported.
        let seq = match cause {
            Cause::Interrupted { .. } => origin.seq,
            _ => self.running.get().seq,
        };
        Some(Wreckage {
            failure: Failure {
                seq,
                line: origin.line,
                function: origin.call.operation.name().to_owned(),
                cause,
                handling: String::new(),
            },
            spoiled: written.iter().filter_map(Weak::upgrade).collect(),
        })
    }

    fn was_interrupted(&self, origin: &Origin) -> bool {
        origin.seq <= self.shared.board().cancelled_through.get()
    }

    pub(super) fn lost_peer(&self) -> Option<usize> {
        self.shared.posts().iter().position(|post| post.is_lost())
    }

    /// The announcement of an abort that this rank has not made yet.
    pub(super) fn announced(&self) -> Option<u64> {
        let newest = self.shared.posts().iter().map(|post| post.epoch.get()).max()?;
        (newest >> RANK_BITS > self.post().epoch.get() >> RANK_BITS).then_some(newest)
    }

    /// Joins an abort that another rank has announced. With nothing in flight, that is no failure.
    pub(super) fn catch_up(&self) -> Result<()> {
        self.check_wreck()?;
        if let Some(epoch) = self.announced() {
            self.watch_engine()?;
            self.post().epoch.set(epoch);
            self.abort_engine();
        }
        Ok(())
    }

    /// Gives up every job, because of `error` or of a peer, and returns the error for it.
    pub(super) fn wreck(&self, origin: Origin, error: Option<Error>) -> Error {
        if !self.is_wrecked() {
            let announced = self.announced();
            let aborted = format!("{}{} was aborted", origin.call, at_line(origin.call.line));
            // An engine's error is often only the echo of a peer's trouble.
            let (cause, reason) = match (self.lost_peer(), announced, error) {
                _ if self.was_interrupted(&origin) => {
                    (Err(Error::interrupted()), "a collective was interrupted".to_owned())
                }
                (Some(lost), ..) => (Ok(Stall::PeerLost(lost)), format!("worker {lost} was lost")),
                (None, None, Some(error)) => {
                    let reason = format!("{aborted}: {}", error.message);
                    (Err(error.with(|facts| facts.message.clone_from(&reason))), reason)
                }
                (None, epoch, _) => {
                    let rank = epoch.unwrap_or_default() as usize % (1 << RANK_BITS);
                    let reason = read_text(&self.shared.post(rank).abort_reason);
                    let report = format!("{aborted}, because a collective failed on worker {rank}");
                    (Ok(Stall::Aborted(format!("{report}\n  {reason}"))), reason)
                }
            };
            if announced.is_none() {
                write_text(&self.post().abort_reason, &reason);
            }
            let next = ((self.post().epoch.get() >> RANK_BITS) + 1) << RANK_BITS;
            self.post().epoch.set(announced.unwrap_or(next | self.rank() as u64));
            self.shared.board().peer_moved.notify();
            if announced.is_none() {
                // The engine's garbage must not overtake the word. This fails only at a shutdown.
                let courier = Courier::new(&self.shared, Owner::Worker(self.rank()));
                let _ = courier.compare_words(0..self.world_size());
            }
            let written = self.flights.flying.take().into_iter().flat_map(|it| it.written);
            self.flights.wreck.replace(Some(Wreck { origin, cause, written: written.collect() }));
        }
        if self.flights.launching.get().is_none() {
            self.abort_engine();
        }
        self.check_wreck().err().unwrap_or_else(Error::interrupted)
    }
}
