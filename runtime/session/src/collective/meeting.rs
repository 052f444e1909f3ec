//! Matching: ranks meet and compare their calls before any data moves.
//!
//! Each rank publishes a [`Record`] in its slot and waits for the others'. A rank that is lost,
//! or has left the command, ends that wait; so does a cycle of ranks that wait for each other.
//! None of these is a timeout, so a slow rank is never taken for a missing one.
//!
//! Ranks only ever read each other's memory, and a rank may withdraw at any moment. So a reader
//! checks afterwards that nobody withdrew, and a rank that succeeds leaves only when all have
//! said that they are done reading.

use super::diagnosis;
use super::record::{Channel, Operation, Record};
use super::turn::Turn;
use crate::shared::event::linger;
use crate::shared::slot::{Phase, Slot};
use crate::shared::{Address, RECORD_WORDS};
use crate::wire::Stall;
use crate::worker::{POLL, Worker};
use meshell_api::{Error, ErrorKind, Result};
use std::cell::{Cell, RefCell};

/// Polls that keep the core when every rank has one: a few microseconds.
const SPINS: u32 = 200;

/// One worker's memory of the running command's collectives.
pub struct Matcher {
    pub spins: u32,
    /// Which of its two notes the next [shortcut](super::shortcut) takes.
    pub(super) current_note: Cell<usize>,
    line: Cell<u32>,
    positions: RefCell<Vec<(Channel, u64)>>,
    stall: RefCell<Option<Stall>>,
}

impl Matcher {
    pub fn new(num_workers: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let spins = if num_workers <= cores { SPINS } else { 0 };
        let (current_note, line, positions, stall) = Default::default();
        Self { spins, current_note, line, positions, stall }
    }

    pub fn begin_command(&self, line: u32) {
        self.line.set(line);
        self.positions.borrow_mut().clear();
        self.stall.take();
    }

    pub fn line(&self) -> u32 {
        self.line.get()
    }

    pub fn set_line(&self, line: u32) {
        self.line.set(line);
    }

    /// The facts behind the last collective error of this command.
    pub fn take_stall(&self) -> Option<Stall> {
        self.stall.take()
    }

    pub fn found_mismatch(&self) -> bool {
        matches!(*self.stall.borrow(), Some(Stall::Mismatch(_)))
    }

    pub(super) fn next_position(&self, channel: Channel) -> u64 {
        let mut positions = self.positions.borrow_mut();
        let index =
            positions.iter().position(|(known, _)| *known == channel).unwrap_or_else(|| {
                positions.push((channel, 0));
                positions.len() - 1
            });
        positions[index].1 += 1;
        positions[index].1
    }
}

/// One member's place in a meeting.
struct Seat<'a> {
    rank: usize,
    slot: &'a Slot<RECORD_WORDS>,
    /// Its ticket and record, once it has arrived.
    arrival: Option<(u64, Record)>,
}

/// What a rank brings to a meeting.
pub struct Entry {
    pub refused: bool,
    pub src: Address,
    pub dst: Address,
}

/// This rank's part in one collective. Dropping it early withdraws.
pub struct Meeting<'a> {
    worker: &'a Worker,
    slot: &'a Slot<RECORD_WORDS>,
    own: Record,
    seats: Vec<Seat<'a>>,
    /// Some members are on other nodes.
    is_spread: bool,
    turn: Turn<'a>,
}

impl<'a> Meeting<'a> {
    /// Joins the meeting of `members` for this turn. A receiver uses its second slot.
    pub fn open(
        worker: &'a Worker,
        members: &[usize],
        turn: Turn<'a>,
        entry: Entry,
    ) -> Result<Self> {
        let (key, call, Entry { refused, src, dst }) = (turn.key, turn.call, entry);
        let pair = !matches!(call.operation, Operation::Collective(_));
        let order = members
            .iter()
            .fold(0u32, |hash, &member| (hash ^ member as u32).wrapping_mul(0x0100_0193));
        let own = Record { key, call, order, refused, src, dst };
        let seat = |(index, &rank): (usize, &usize)| {
            let slot = &worker.shared.post(rank).slots[if pair { index } else { 0 }];
            Seat { rank, slot, arrival: None }
        };
        let slot =
            &worker.post().slots[usize::from(matches!(call.operation, Operation::Recv { .. }))];
        slot.publish(&own.to_words());
        let is_spread = members.iter().any(|&member| !worker.is_beside(member));
        let seats = members.iter().enumerate().map(seat).collect();
        let mut meeting = Self { worker, slot, own, seats, is_spread, turn };
        meeting.hasten();
        // Only the last to arrive wakes the others.
        if meeting.poll_arrivals()? {
            worker.shared.board().peer_moved.notify();
        }
        Ok(meeting)
    }

    fn hasten(&self) {
        if self.is_spread {
            self.worker.shared.hasten_workers();
        }
    }

    /// Whether all have arrived. Fails if one never will.
    pub fn poll_arrivals(&mut self) -> Result<bool> {
        let key = self.own.key;
        let (mut complete, mut hopeless) = (true, false);
        for seat in self.seats.iter_mut().filter(|seat| seat.arrival.is_none()) {
            let post = self.worker.shared.post(seat.rank);
            let shown =
                seat.slot.read().map(|(mark, words)| (mark.ticket(), Record::from_words(&words)));
            seat.arrival = shown.filter(|(_, record)| record.key == key);
            if seat.arrival.is_some() {
                continue;
            }
            complete = false;
            // Nobody completes this meeting without us, so whoever is past it has skipped it.
            let moved_on = shown.is_some_and(|(_, Record { key: theirs, .. })| {
                (theirs.seq, theirs.channel) == (key.seq, key.channel)
                    && theirs.position > key.position
            });
            hopeless |= moved_on || post.finished.get() >= key.seq || post.is_lost();
        }
        if complete {
            self.turn.end_wait();
        }
        if !hopeless {
            return Ok(complete);
        }
        // Naming only those who have left so far would depend on timing. The controller takes out
        // the ones who come late.
        let absent = self.seats.iter().filter(|seat| seat.arrival.is_none());
        Err(self.abandoned_by(absent.map(|seat| seat.rank).collect(), false))
    }

    /// Waits for everyone, and checks that they agree.
    pub fn arrive(&mut self) -> Result<()> {
        wait(self.worker, || self.poll_arrivals())?;
        self.disagreement().map_or(Ok(()), |error| self.finish().and(Err(error)))
    }

    /// The error that all members get if their calls do not fit together. They still finish the
    /// meeting, so that each has read every record.
    pub fn disagreement(&self) -> Option<Error> {
        if let Some(report) = diagnosis::mismatch(self.records()) {
            return Some(self.stalled(Stall::Mismatch(report)));
        }
        let refusers: Vec<usize> =
            self.records().filter(|(_, record)| record.refused).map(|(rank, _)| rank).collect();
        (!refusers.is_empty()).then(|| self.abandoned_by(refusers, true))
    }

    pub fn own(&self) -> &Record {
        &self.own
    }

    /// Each member's rank and record, in the order of the members. All have arrived.
    pub fn records(&self) -> impl Iterator<Item = (usize, &Record)> + Clone {
        self.seats.iter().filter_map(|seat| Some((seat.rank, &seat.arrival.as_ref()?.1)))
    }

    /// Whether all show the token of one connection of their engines.
    pub fn is_connected(&self) -> bool {
        self.own.src != 0 && self.records().all(|(_, record)| record.src == self.own.src)
    }

    /// Fails if a member has withdrawn.
    pub fn require_all(&self) -> Result<()> {
        let withdrawn =
            |seat: &&Seat| seat.arrival.is_some_and(|(ticket, _)| !seat.slot.still_holds(ticket));
        let gone: Vec<usize> = self.seats.iter().filter(withdrawn).map(|seat| seat.rank).collect();
        if gone.is_empty() { Ok(()) } else { Err(self.abandoned_by(gone, false)) }
    }

    /// Announces `phase`, after checking that all we have read so far was still on offer.
    pub fn advance(&self, phase: Phase) -> Result<()> {
        self.require_all()?;
        self.slot.advance(phase);
        self.hasten();
        if self.behind(phase).next().is_none() {
            self.worker.shared.board().peer_moved.notify();
        }
        Ok(())
    }

    fn behind(&self, phase: Phase) -> impl Iterator<Item = usize> {
        let is_behind = move |seat: &&Seat| {
            let mark = seat.slot.mark();
            seat.arrival.is_some_and(|(ticket, _)| mark.ticket() == ticket) && mark.phase() < phase
        };
        self.seats.iter().filter(is_behind).map(|seat| seat.rank)
    }

    fn is_lost(&self, rank: usize) -> bool {
        self.worker.shared.post(rank).is_lost()
    }

    /// Whether every other member has announced `phase`, or has left. Fails if one is lost.
    pub fn others_reached(&self, phase: Phase) -> Result<bool> {
        let others = || self.behind(phase).filter(|&rank| rank != self.worker.rank());
        match others().find(|&rank| self.is_lost(rank)) {
            Some(lost) => Err(self.abandoned_by(vec![lost], false)),
            None => Ok(others().next().is_none()),
        }
    }

    /// Says that our share is written, and waits until everyone's is.
    pub fn share(&self) -> Result<()> {
        self.advance(Phase::Shared)?;
        wait(self.worker, || self.others_reached(Phase::Shared))
    }

    /// Whether nobody reads our memory any more.
    pub fn all_done(&self) -> bool {
        self.behind(Phase::Done).all(|rank| self.is_lost(rank))
    }

    /// Says that we are done reading, and waits until the others are.
    pub fn finish(&self) -> Result<()> {
        self.advance(Phase::Done)?;
        self.await_done()
    }

    /// The second half of [`finish`](Self::finish).
    pub fn await_done(&self) -> Result<()> {
        wait(self.worker, || Ok(self.all_done()))
    }

    fn abandoned_by(&self, mut absent: Vec<usize>, refused: bool) -> Error {
        absent.sort_unstable();
        // A lost rank is the first cause, also of the others' leaving.
        let lost = self.seats.iter().map(|seat| seat.rank).find(|&rank| self.is_lost(rank));
        let (collective, line) = (self.own.call.to_string(), self.own.call.line);
        self.stalled(
            lost.map_or(Stall::Abandoned { collective, line, absent, refused }, Stall::PeerLost),
        )
    }

    fn stalled(&self, stall: Stall) -> Error {
        stalled(self.worker, stall)
    }
}

impl Drop for Meeting<'_> {
    fn drop(&mut self) {
        let withdrawing = self.slot.mark().phase() != Phase::Done;
        self.slot.vacate();
        if withdrawing {
            self.hasten();
            self.worker.shared.board().peer_moved.notify();
        }
    }
}

pub fn stalled(worker: &Worker, stall: Stall) -> Error {
    // An interrupt makes peers leave, which is no fault of theirs.
    if worker.is_interrupted() {
        return Error::interrupted();
    }
    let error = Error::new(ErrorKind::Collective, diagnosis::describe(&stall, &[worker.rank()]));
    worker.matcher.stall.replace(Some(stall));
    error
}

/// Waits until `poll` says so or fails, this command is interrupted, or it cannot ever go on.
pub fn wait(worker: &Worker, mut poll: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut outcome = None;
    let mut settled = || {
        if outcome.is_none() {
            outcome = match poll() {
                Ok(false) => worker.check_interrupt().err().map(Err),
                done => Some(done.map(drop)),
            };
        }
        outcome.is_some()
    };
    if !linger(worker.matcher.spins, &mut settled) {
        let arriving =
            worker.post().slots.iter().filter(|slot| slot.mark().phase() == Phase::Arrived);
        arriving.for_each(|slot| slot.advance(Phase::Parked));
        loop {
            worker.shared.board().peer_moved.sleep(Some(POLL), &mut settled);
            let roll_call = worker.shared.board().roll_call.get();
            if settled() {
                break;
            }
            // A peer may be held up by a job of ours that has failed.
            if worker.has_flights() {
                worker.watch_engine()?;
            }
            if let Some(report) = diagnosis::deadlock(worker) {
                return Err(stalled(worker, Stall::Deadlock(report)));
            }
            worker.answer_roll_call(roll_call)?;
        }
    }
    outcome.unwrap_or(Ok(()))
}
