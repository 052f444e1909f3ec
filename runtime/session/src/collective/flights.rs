//! The jobs that an [`Engine`] has launched and not finished, and the connections that they use.
//!
//! Ranks compare a token of their connection at each meeting, and connect anew unless all agree.
//! So it does not matter who has seen which [abort](super::aborts), or who is a replacement.

use super::aborts::Wreck;
use super::engine::{Engine, Job, MOST_SHARED_BYTES, Members, pause};
use super::host_engine::HostEngine;
use super::meeting::Meeting;
use super::record::{Call, Key};
use crate::shared::Address;
use crate::wire::{Line, Seq};
use crate::worker::Worker;
use meshell_api::{DType, Error, Result};
use meshell_tensor::{Accelerator, Storage, Tensor};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::{Rc, Weak};
use std::time::Instant;

/// A launch into a full device queue blocks where no interrupt reaches, so we wait before that.
const MOST_IN_FLIGHT: usize = 128;

/// A worker's engine, and its state.
#[derive(Default)]
pub struct Flights {
    engine: RefCell<Option<Installed>>,
    pub(super) host_engine: RefCell<Option<Rc<dyn HostEngine>>>,
    /// The token of each connection, which changes with every job on it.
    pub(super) tokens: RefCell<HashMap<Vec<usize>, u64>>,
    pub(super) flying: RefCell<VecDeque<Flight>>,
    /// The job that the engine is launching. An abort has to wait until that call returns.
    pub(super) launching: Cell<Option<Origin>>,
    /// The failure of the running command's engine, which lasts until that command ends.
    pub(super) wreck: RefCell<Option<Wreck>>,
}

struct Installed {
    engine: Rc<dyn Engine>,
    mailbox: (Tensor, Address),
}

#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub call: Call,
    pub seq: Seq,
    pub line: Line,
}

pub(super) struct Flight {
    pub origin: Origin,
    /// What was written from this job on, up to the next.
    pub written: Vec<Weak<Storage>>,
}

/// The token of a connection that is made at the meeting `key`.
pub(super) fn fresh_token(key: Key) -> u64 {
    (key.seq << 24 ^ key.position).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Worker {
    /// Makes `engine` carry the collectives on device tensors. Every worker must get one.
    pub fn set_engine(&self, engine: Option<Rc<dyn Engine>>) -> Result<()> {
        self.drain_to(0)?;
        let mailbox = self.share(&Tensor::empty(DType::UInt8, &[MOST_SHARED_BYTES])?)?;
        self.abort_engine();
        self.flights.engine.replace(engine.map(|engine| Installed { engine, mailbox }));
        Ok(())
    }

    /// Forgets the jobs that have finished. If one cannot, it aborts them all and fails.
    pub(crate) fn watch_engine(&self) -> Result<()> {
        self.check_wreck()?;
        let oldest = self.flights.flying.borrow().front().map(|flight| flight.origin);
        let (Some(engine), Some(origin)) = (self.engine(), oldest) else { return Ok(()) };
        let unfinished = engine.unfinished();
        let Some(left) = unfinished.clone().ok().filter(|_| self.announced().is_none()) else {
            return Err(self.wreck(origin, unfinished.err()));
        };
        let mut flying = self.flights.flying.borrow_mut();
        let finished = flying.len().saturating_sub(left);
        flying.drain(..finished);
        let stranded = flying.front().map(|flight| flight.origin);
        drop(flying);
        match stranded.filter(|_| self.lost_peer().is_some()) {
            Some(origin) => Err(self.wreck(origin, None)),
            None => Ok(()),
        }
    }

    /// Drops the engine when the worker ends, without waiting for anything.
    pub(crate) fn close_engine(&self) {
        self.abort_engine();
        self.flights.engine.take();
        self.flights.host_engine.take();
    }

    pub(super) fn engine(&self) -> Option<Rc<dyn Engine>> {
        self.flights.engine.borrow().as_ref().map(|installed| installed.engine.clone())
    }

    pub(super) fn engine_device(&self) -> Option<Rc<dyn Accelerator>> {
        self.engine().map(|engine| engine.accelerator())
    }

    /// What this rank shows the members in place of its buffers: its token and its mailbox.
    pub(super) fn credentials(&self, members: &[usize]) -> Result<(u64, Address)> {
        let mailbox = self.flights.engine.borrow().as_ref().map(|it| it.mailbox.1);
        let Some(mailbox) = mailbox.or_else(|| self.host_engine().map(|_| 0)) else {
            return Ok((0, 0));
        };
        self.catch_up()?;
        self.drain_to(MOST_IN_FLIGHT)?;
        Ok((self.token(members), mailbox))
    }

    /// Zero if this rank has no connection to the members.
    pub(super) fn token(&self, members: &[usize]) -> u64 {
        self.flights.tokens.borrow().get(members).copied().unwrap_or(0)
    }

    /// Launches the job of a meeting at which all agree, and finishes the meeting. `prepare` is
    /// this rank's last chance to fail, and it stops the others, who may have launched already.
    pub(super) fn launch(
        &self,
        meeting: &Meeting,
        ranks: &[usize],
        prepare: impl FnOnce(&dyn Fn(Job) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        if let Some(engine) = self.host_engine() {
            return self.carry(engine.as_ref(), meeting, ranks, prepare);
        }
        let engine = self.engine().ok_or_else(|| Error::runtime("this worker has no GPU"))?;
        let members = Members { worker: self, meeting, ranks };
        let own = meeting.own();
        let running = self.running.get();
        let origin = Origin { call: own.call, seq: running.seq, line: running.line };
        let mut token = own.src;
        let is_connected = meeting.is_connected();
        if !is_connected {
            self.catch_up()?;
            // Connecting may wait for the device in ways that nothing interrupts.
            self.drain_to(0)?;
            self.flights.tokens.borrow_mut().remove(ranks);
            token = fresh_token(own.key);
        }
        self.flights.launching.set(Some(origin));
        let connected = if is_connected { Ok(()) } else { engine.connect(&members) };
        let launched = connected.and_then(|()| prepare(&|job| engine.launch(&members, job)));
        self.flights.launching.set(None);
        if let Err(error) = launched.and_then(|()| self.check_wreck()) {
            return Err(self.wreck(origin, Some(error)));
        }
        self.renew_token(ranks, token);
        self.flights.flying.borrow_mut().push_back(Flight { origin, written: vec![] });
        // Nobody goes on before all have launched, so nobody can block a launch that it waits for.
        let finished = meeting.finish();
        if self.announced().is_some() {
            return Err(self.wreck(origin, None));
        }
        finished
    }

    pub(super) fn renew_token(&self, ranks: &[usize], used: u64) {
        self.flights.tokens.borrow_mut().insert(ranks.to_vec(), used.wrapping_add(1).max(1));
    }

    /// Notes that a call has written `tensor`, behind the jobs that are in flight.
    pub(crate) fn follow_flights(&self, tensor: &Tensor) {
        let mut flying = self.flights.flying.borrow_mut();
        if let (Some(last), Some(_)) = (flying.back_mut(), tensor.accelerator()) {
            last.written.push(Rc::downgrade(tensor.storage()));
        }
    }

    pub(crate) fn has_flights(&self) -> bool {
        !self.flights.flying.borrow().is_empty()
    }

    fn drain_to(&self, most: usize) -> Result<()> {
        if self.flights.flying.borrow().len() <= most {
            return Ok(());
        }
        let start = Instant::now();
        while self.watch_engine().map(|()| self.flights.flying.borrow().len() > most)? {
            self.check_interrupt()?;
            pause(start);
        }
        Ok(())
    }

    pub(super) fn abort_engine(&self) {
        self.flights.tokens.take();
        self.engine().inspect(|engine| engine.abort());
    }
}
