//! A worker's communicators, and what becomes of a call that is given up.

use crate::ballot;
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

pub struct MpiEngine {
    mpi: &'static Mpi,
    /// Each worker's rank in `MPI_COMM_WORLD`.
    ranks: Vec<c_int>,
    communicators: RefCell<HashMap<Vec<usize>, Handle>>,
    scratch: RefCell<Option<Tensor>>,
    abandoned: RefCell<Vec<Abandoned>>,
}

impl MpiEngine {
    pub fn new(mpi: &'static Mpi, ranks: Vec<c_int>) -> Self {
        let (communicators, scratch, abandoned) = Default::default();
        Self { mpi, ranks, communicators, scratch, abandoned }
    }

    /// Readies the members' communicator for more calls.
    fn transfer<'a>(&self, party: &'a Party<'a>) -> Result<Transfer<'a>> {
        self.mpi.require_free()?;
        self.abandoned.borrow_mut().retain_mut(|it| !it.request.test(self.mpi).unwrap_or(false));
        let communicator = self.communicators.borrow().get(party.ranks()).copied();
        let communicator = communicator.ok_or_else(|| Error::runtime("MPI is not connected"))?;
        Ok(Transfer { mpi: self.mpi, party, communicator, abandoned: None.into() })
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
        let ranks = party.ranks().iter().map(|&worker| self.ranks[worker]).collect();
        let communicator = self.mpi.communicator(ranks, || party.check())?;
        self.communicators.borrow_mut().insert(party.ranks().to_vec(), communicator);
        Ok(())
    }

    fn is_unanimous(&self, party: &Party, subject: &[u64]) -> Result<bool> {
        let leave =
            |request| self.abandoned.borrow_mut().push(Abandoned { request, _buffers: vec![] });
        let outcome = ballot::is_unanimous(&self.transfer(party)?, subject, leave);
        self.mpi.keep_going();
        outcome
    }

    fn run(&self, party: &Party, job: Job) -> Result<()> {
        let transfer = self.transfer(party)?;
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
