//! What a library such as MPI has to do to carry a worker's collectives on host tensors.
//!
//! A [`HostEngine`] sits below the matching, as an [`Engine`](super::Engine) does, and shares its
//! tokens and aborts. It differs in that a job is over when the call returns.

use super::engine::{GRACE, Job, Members};
use super::flights::{Origin, fresh_token};
use super::meeting::Meeting;
use crate::shared::slot::Phase;
use crate::worker::Worker;
use meshell_api::{Error, ErrorKind, Result};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

/// Moves and combines host tensors for one worker.
pub trait HostEngine {
    /// Connects the members, which all call this, in place of any earlier connection of theirs.
    /// It comes before their first job, and after any job that one of them did not finish.
    fn connect(&self, party: &Party) -> Result<()>;

    /// Runs a job to its end, calling [`Party::check`] as it waits. Even if it fails, nothing
    /// writes the job's tensors afterwards.
    fn run(&self, party: &Party, job: Job) -> Result<()>;
}

/// The workers that have met for a job of a [`HostEngine`].
pub struct Party<'a> {
    members: Members<'a>,
    interrupted_at: Cell<Option<Instant>>,
    /// Whether the others may leave as soon as their own parts are over.
    has_released: Cell<bool>,
}

impl Party<'_> {
    /// The worker that this is on.
    pub fn worker(&self) -> &Worker {
        self.members.worker
    }

    /// Their ids, root first. The same list means the same connection.
    pub fn ranks(&self) -> &[usize] {
        self.members.ranks()
    }

    /// This worker's place among them.
    pub fn position(&self) -> usize {
        self.members.position()
    }

    /// Fails if a worker has failed, left or been lost, and shortly after an interrupt.
    pub fn check(&self) -> Result<()> {
        self.worker().check_peers()?;
        if self.worker().is_interrupted() {
            let since = self.interrupted_at.get().unwrap_or_else(Instant::now);
            self.interrupted_at.set(Some(since));
            return if since.elapsed() > GRACE { Err(Error::interrupted()) } else { Ok(()) };
        }
        if self.has_released.get() { Ok(()) } else { self.members.meeting.require_all() }
    }

    /// Waits until every member has come this far in a `connect`. Unless one is stopped or lost,
    /// all go on or none does, so a call that nothing can end may follow.
    pub fn muster(&self) -> Result<()> {
        let meeting = self.members.meeting;
        meeting.advance(Phase::Shared)?;
        self.members.wait(|| meeting.others_reached(Phase::Shared))?;
        meeting.require_all()
    }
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
        let members = Members { worker: self, meeting, ranks };
        let party = Party { members, interrupted_at: Cell::new(None), has_released: false.into() };
        let (own, running) = (meeting.own(), self.running.get());
        let origin = Origin { call: own.call, seq: running.seq, line: running.line };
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
        self.flights.launching.set(Some(origin));
        let connected = if is_connected { Ok(()) } else { engine.connect(&party) };
        let outcome = connected.and_then(|()| prepare(&run));
        self.flights.launching.set(None);
        if let Err(error) = outcome {
            self.flights.tokens.borrow_mut().remove(ranks);
            // The others see an interrupt for themselves, and a member that has left was the cause.
            let is_known = matches!(error.kind, ErrorKind::Interrupted | ErrorKind::Collective);
            let needs_abort = !is_known || self.is_wrecked() || self.announced().is_some();
            return Err(if needs_abort { self.wreck(origin, Some(error)) } else { error });
        }
        self.renew_token(ranks, if is_connected { own.src } else { fresh_token(own.key) });
        if party.has_released.get() { meeting.await_done() } else { meeting.finish() }
    }
}
