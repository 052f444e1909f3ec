//! What a library such as MPI has to do to carry a worker's collectives on host tensors.
//!
//! A [`HostEngine`] sits below the matching, as an [`Engine`](super::Engine) does, and shares its
//! tokens and aborts. It differs in that a job is over when the call returns.

use super::engine::{GRACE, Job, Members};
use super::flights::{Origin, fresh_token};
use super::meeting::Meeting;
use super::record::{Call, Key, Operation, Record};
use super::turn::Turn;
use crate::shared::slot::Phase;
use crate::worker::Worker;
use meshell_api::{DType, Error, ErrorKind, ReduceOp, Result};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

/// Moves and combines host tensors for one worker.
pub trait HostEngine {
    /// Connects the members, which all call this, in place of any earlier connection of theirs.
    /// It comes before their first job, and after any job that one of them did not finish.
    fn connect(&self, party: &Party) -> Result<()>;

    /// Whether all the connected members call this soon, with the same `subject`. If one of them
    /// says no they all do, and then hold a meeting. It must not wait for one that never comes.
    fn is_unanimous(&self, party: &Party, subject: &[u64; 5]) -> Result<bool>;

    /// How often this worker has voted since these members connected. A worker that skips or
    /// refuses a collective falls behind the others.
    fn votes_cast(&self, ranks: &[usize]) -> u64;

    /// Votes no until it has cast so many votes.
    fn abstain_until(&self, party: &Party, votes: u64) -> Result<()>;

    /// Runs a job to its end, calling [`Party::check`] as it waits. Even if it fails, nothing
    /// writes the job's tensors afterwards.
    fn run(&self, party: &Party, job: Job) -> Result<()>;
}

/// The workers that have met for a job of a [`HostEngine`].
pub struct Party<'a> {
    worker: &'a Worker,
    ranks: &'a [usize],
    key: Key,
    /// `None` if they are unanimous, or are finding that out.
    meeting: Option<&'a Meeting<'a>>,
    /// Whether the others may leave as soon as their own parts are over.
    has_released: Cell<bool>,
    interrupted_at: Cell<Option<Instant>>,
}

impl<'a> Party<'a> {
    fn new(worker: &'a Worker, ranks: &'a [usize], key: Key, meeting: Option<&'a Meeting>) -> Self {
        Self {
            worker,
            ranks,
            key,
            meeting,
            has_released: false.into(),
            interrupted_at: None.into(),
        }
    }

    /// The worker that this is on.
    pub fn worker(&self) -> &Worker {
        self.worker
    }

    /// Their ids, root first. The same list means the same connection.
    pub fn ranks(&self) -> &[usize] {
        self.ranks
    }

    /// This worker's place among them.
    pub fn position(&self) -> usize {
        self.worker.position_among(self.ranks)
    }

    /// Fails if a worker has failed, left or been lost, and shortly after an interrupt.
    pub fn check(&self) -> Result<()> {
        self.worker().check_peers()?;
        if self.worker().is_interrupted() {
            let since = self.interrupted_at.get().unwrap_or_else(Instant::now);
            self.interrupted_at.set(Some(since));
            return if since.elapsed() > GRACE { Err(Error::interrupted()) } else { Ok(()) };
        }
        self.meeting.filter(|_| !self.has_released.get()).map_or(Ok(()), Meeting::require_all)
    }

    /// Whether a member has opened a meeting for this call, so that they are not unanimous.
    pub fn has_meeting(&self) -> bool {
        let mut shown =
            self.ranks.iter().filter_map(|&it| self.worker.shared.post(it).slots[0].read());
        shown.any(|(_, words)| Record::from_words(&words).key == self.key)
    }

    /// Warns the user that an integer reduction has overflowed.
    pub fn warn_of_wrapping(&self, op: ReduceOp, dtype: DType) {
        super::cpu::warn_of_wrapping(self.worker, op, dtype);
    }

    /// Waits until every member has come this far in a `connect`. Unless one is stopped or lost,
    /// all go on or none does, so a call that nothing can end may follow.
    pub fn muster(&self) -> Result<()> {
        let meeting = self.meeting.ok_or_else(|| Error::runtime("nobody is connecting"))?;
        meeting.advance(Phase::Shared)?;
        let members = Members { worker: self.worker, meeting, ranks: self.ranks };
        members.wait(|| meeting.others_reached(Phase::Shared))?;
        meeting.require_all()
    }
}

/// Whether the engine can take the call as it is. A meeting deals with the rest.
fn is_runnable(call: Call) -> bool {
    let (Operation::Collective(collective), Some(operand)) = (call.operation, call.operand) else {
        return false;
    };
    operand.count > 0 && collective.check_dtype(operand.dtype).is_ok()
}

impl Worker {
    /// Makes `engine` carry the collectives on host tensors, while the worker has no
    /// [`Engine`](super::Engine). Every worker must get one.
    pub fn set_host_engine(&self, engine: Option<Rc<dyn HostEngine>>) {
        self.flights.tokens.take();
        self.flights.host_engine.replace(engine);
    }

    pub(super) fn host_engine(&self) -> Option<Rc<dyn HostEngine>> {
        self.flights.host_engine.borrow().clone().filter(|_| self.engine().is_none())
    }

    /// Runs the job of a meeting at which all agree, and finishes the meeting. `prepare` is this
    /// rank's last chance to fail, and it stops the others, who may have begun already.
    pub(super) fn carry(
        &self,
        engine: &dyn HostEngine,
        meeting: &Meeting,
        ranks: &[usize],
        prepare: impl FnOnce(&dyn Fn(Job) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let own = meeting.own();
        let party = Party::new(self, ranks, own.key, Some(meeting));
        let is_connected = meeting.is_connected();
        if !is_connected {
            self.catch_up()?;
        }
        let run = |job: Job| {
            // Saying this now saves a round trip at the end. A send or a recv cannot, since its
            // partner may yet withdraw because of its other leg.
            if let Job::Collective { .. } = job {
                meeting.advance(Phase::Done)?;
                party.has_released.set(true);
            }
            engine.run(&party, job)
        };
        self.inside_engine(own.call, ranks, || {
            match meeting.records().map(|(_, record)| record.dst).max() {
                Some(votes) if is_connected => engine.abstain_until(&party, votes)?,
                _ => engine.connect(&party)?,
            }
            prepare(&run)
        })?;
        self.renew_token(ranks, if is_connected { own.src } else { fresh_token(own.key) });
        if party.has_released.get() { meeting.await_done() } else { meeting.finish() }
    }

    /// Runs the job without a meeting if the engine finds all members ready for it, and with
    /// one token. A vote itself leaves the token alone.
    pub(super) fn carry_if_unanimous(
        &self,
        engine: &dyn HostEngine,
        turn: &Turn,
        ranks: &[usize],
        job: Job,
    ) -> Result<bool> {
        let token = self.token(ranks);
        if token == 0 {
            return Ok(false);
        }
        self.check_interrupt()?;
        let party = Party::new(self, ranks, turn.key, None);
        let [seq, position, form, count] = turn.subject();
        self.inside_engine(turn.call, ranks, || {
            let goes_ahead = engine.is_unanimous(&party, &[seq, position, form, count, token])?
                && is_runnable(turn.call);
            if goes_ahead {
                turn.end_wait();
                engine.run(&party, job)?;
                self.renew_token(ranks, token);
            }
            Ok(goes_ahead)
        })
    }

    /// If `work` fails, the connection is over, and the others are told unless they know why.
    fn inside_engine<T>(
        &self,
        call: Call,
        ranks: &[usize],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let running = self.running.get();
        let origin = Origin { call, seq: running.seq, line: running.line };
        self.flights.launching.set(Some(origin));
        let outcome = work();
        self.flights.launching.set(None);
        outcome.map_err(|error| {
            self.flights.tokens.borrow_mut().remove(ranks);
            // The others see an interrupt for themselves, and a member that has left was the cause.
            let is_known = matches!(error.kind, ErrorKind::Interrupted | ErrorKind::Collective);
            let needs_abort = !is_known || self.is_wrecked() || self.announced().is_some();
            if needs_abort { self.wreck(origin, Some(error)) } else { error }
        })
    }
}
