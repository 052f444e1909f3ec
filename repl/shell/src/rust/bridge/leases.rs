//! The handles that the shell keeps on behalf of cells.

use meshell_api::shell::wire::{self, Handles};
use meshell_api::{Buffer, DRef, DType, Error, FromValue, Place, Result, Session, Value};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Each lease has a number that is never used again, and belongs to one peer.
#[derive(Default)]
pub struct Leases {
    granted: u64,
    sessions: BTreeMap<u64, (u64, Session)>,
    registers: BTreeMap<u64, (u64, DRef)>,
}

/// [`Leases`] as one peer uses them. It may name any, and owns the new ones.
pub struct Lessor<'a> {
    leases: &'a mut Leases,
    peer: u64,
}

/// It cannot come to mean another session while a lease holds this one.
fn identity(session: &Session) -> u64 {
    Arc::as_ptr(session.transport()).addr() as u64
}

fn unknown() -> Error {
    Error::value("this handle is not one of the shell's: get it again with shell::get")
}

impl Leases {
    pub fn of(&mut self, peer: u64) -> Lessor<'_> {
        Lessor { leases: self, peer }
    }

    pub fn end(&mut self, lease: u64) {
        self.registers.remove(&lease);
        self.sessions.remove(&lease);
    }

    /// Ends a peer's leases, and returns the sessions among them.
    pub fn end_all(&mut self, peer: u64) -> Vec<Session> {
        self.registers.retain(|_, (owner, _)| *owner != peer);
        let ended = self.sessions.extract_if(.., |_, (owner, _)| *owner == peer);
        ended.map(|(_, (_, session))| session).collect()
    }
}

impl Lessor<'_> {
    pub fn session(&self, wanted: Option<u64>) -> Result<Session> {
        let mut sessions = self.leases.sessions.values().rev().map(|(_, session)| session);
        sessions.find(|session| Some(identity(session)) == wanted).cloned().ok_or_else(unknown)
    }

    /// The handle to a global function's name or a register's lease.
    pub fn handle(&self, session: &Session, place: Value) -> Result<DRef> {
        if let Value::Str(name) = place {
            return Ok(wire::global(session, name));
        }
        let (_, remote) =
            self.leases.registers.get(&u64::from_value(place)?).ok_or_else(unknown)?;
        session.check_owns(remote).map(|()| remote.clone())
    }

    /// Keeps a register for the peer, and returns the lease.
    pub fn grant(&mut self, remote: DRef) -> Value {
        self.leases.granted += 1;
        self.leases.registers.insert(self.leases.granted, (self.peer, remote));
        Value::Int(self.leases.granted as i64)
    }
}

impl Handles for Lessor<'_> {
    fn describe(&mut self, remote: &DRef) -> Value {
        let place = match remote.place() {
            Place::Global(name) => name.as_str().into(),
            Place::Register(_) => self.grant(remote.clone()),
        };
        let session = remote.session();
        self.leases.granted += 1;
        self.leases.sessions.insert(self.leases.granted, (self.peer, session.clone()));
        Value::Tuple(vec![
            Value::Int(self.leases.granted as i64),
            Value::Int(identity(session) as i64),
            session.kind().into(),
            Value::Int(session.num_workers() as i64),
            Value::Int(session.num_groups() as i64),
            place,
        ])
    }

    fn resolve(&mut self, description: Value) -> Result<DRef> {
        let (identity, place) = FromValue::from_value(description)?;
        self.handle(&self.session(identity)?, place)
    }

    fn buffer(&mut self, dtype: DType, count: usize) -> Result<Box<dyn Buffer>> {
        meshell_tensor::new_buffer(count * dtype.size())
    }
}
