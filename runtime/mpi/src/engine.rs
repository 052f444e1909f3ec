//! A worker's communicators, and what becomes of a call that is given up.

use crate::ballot::{self, Subject};
use crate::library::Handle;
use crate::rounds::{Rounds, share_bytes};
use crate::runtime::Mpi;
use crate::transfer::{Request, Transfer};
use meshell_api::{DType, Error, Result};
use meshell_session::{HostEngine, Job, Party};
use meshell_tensor::Tensor;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::c_int;
use std::ptr::null_mut;

/// A call that MPI cannot cancel, with everything that it may still read or write.
struct Abandoned {
    request: Request,
    _buffers: Vec<Tensor>,
}

/// Votes have their own communicator, so one that only some members cast never meets a job's call.
struct Connection {
    for_jobs: Handle,
    for_votes: Handle,
    votes_cast: u64,
}

pub struct MpiEngine {
    mpi: &'static Mpi,
    /// Each worker's rank in `MPI_COMM_WORLD`.
    ranks: Vec<c_int>,
    connections: RefCell<HashMap<Vec<usize>, Connection>>,
    scratch: RefCell<Option<Tensor>>,
    abandoned: RefCell<Vec<Abandoned>>,
}

impl MpiEngine {
    pub fn new(mpi: &'static Mpi, ranks: Vec<c_int>) -> Self {
        let (connections, scratch, abandoned) = Default::default();
        Self { mpi, ranks, connections, scratch, abandoned }
    }

    /// Readies the members' connection for more calls, on the communicator that `choose` gives.
    fn transfer<'a>(
        &self,
        party: &'a Party<'a>,
        choose: impl FnOnce(&mut Connection) -> Handle,
    ) -> Result<Transfer<'a>> {
        self.mpi.require_free()?;
        self.abandoned.borrow_mut().retain_mut(|it| !it.request.test(self.mpi).unwrap_or(false));
        let communicator = self.connections.borrow_mut().get_mut(party.ranks()).map(choose);
        let communicator = communicator.ok_or_else(|| Error::runtime("MPI is not connected"))?;
        Ok(Transfer { mpi: self.mpi, party, communicator, abandoned: None.into() })
    }

    /// Votes on `subject`, or without one against whatever the others have voted on.
    fn vote(&self, party: &Party, subject: Option<&Subject>) -> Result<bool> {
        let transfer = self.transfer(party, |connection| {
            connection.votes_cast += 1;
            connection.for_votes
        })?;
        let leave =
            |request| self.abandoned.borrow_mut().push(Abandoned { request, _buffers: vec![] });
        let outcome = ballot::vote(&transfer, subject, leave);
        self.mpi.keep_going();
        outcome
    }

    /// Room for a share from each member, which also holds a small reduction or the votes.
    fn take_scratch(&self, members: usize) -> Result<Tensor> {
        let bytes = share_bytes(members) * members;
        let kept = self.scratch.take().filter(|scratch| scratch.size() >= bytes);
        kept.map_or_else(|| Tensor::empty(DType::UInt8, &[bytes]), Ok)
    }
}

impl Drop for MpiEngine {
    fn drop(&mut self) {
        // MPI may touch them until the process ends.
        std::mem::forget(self.abandoned.take());
    }
}

impl HostEngine for MpiEngine {
    fn connect(&self, party: &Party) -> Result<()> {
        self.mpi.require_free()?;
        party.muster()?;
        let create = || {
            let ranks = party.ranks().iter().map(|&worker| self.ranks[worker]).collect();
            self.mpi.communicator(ranks, || party.check())
        };
        let connection = Connection { for_jobs: create()?, for_votes: create()?, votes_cast: 0 };
        self.connections.borrow_mut().insert(party.ranks().to_vec(), connection);
        Ok(())
    }

    fn is_unanimous(&self, party: &Party, subject: &Subject) -> Result<bool> {
        self.vote(party, Some(subject))
    }

    fn votes_cast(&self, ranks: &[usize]) -> u64 {
        self.connections.borrow().get(ranks).map_or(0, |connection| connection.votes_cast)
    }

    fn abstain_until(&self, party: &Party, votes: u64) -> Result<()> {
        (self.votes_cast(party.ranks())..votes).try_for_each(|_| self.vote(party, None).map(drop))
    }

    fn run(&self, party: &Party, job: Job) -> Result<()> {
        let transfer = self.transfer(party, |connection| connection.for_jobs)?;
        let (src, dst) = match job {
            Job::Collective { src, dst, .. } => (src, dst),
            Job::Send(src) => (Some(src), None),
            Job::Recv(dst) => (None, Some(dst)),
        };
        let scratch = self.take_scratch(party.ranks().len())?;
        let rounds = Rounds {
            transfer,
            src: src.map_or(null_mut(), |src| src.as_ptr().cast_mut()),
            dst: dst.map_or(Ok(null_mut()), Tensor::as_mut_ptr)?,
            scratch: scratch.as_mut_ptr()?,
            since_vote: Cell::new(0),
        };
        let bytes = |tensor: Option<&Tensor>| tensor.map_or(0, Tensor::nbytes);
        let dtype = src.or(dst).map_or(DType::UInt8, Tensor::dtype);
        // SAFETY: the session has sized the tensors for this job and keeps them apart, and they
        // are kept below for as long as a call may touch them.
        let outcome = unsafe { rounds.run(job, dtype, bytes(src), bytes(dst)) };
        self.mpi.keep_going();
        match rounds.transfer.abandoned.take() {
            None => *self.scratch.borrow_mut() = Some(scratch),
            Some(request) => {
                dst.inspect(|dst| dst.storage().move_away());
                let _buffers = [src, dst, Some(&scratch)].into_iter().flatten().cloned().collect();
                self.abandoned.borrow_mut().push(Abandoned { request, _buffers });
            }
        }
        outcome
    }
}
