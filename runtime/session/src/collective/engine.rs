//! What a library such as NCCL has to do to carry a worker's collectives on device tensors.
//!
//! An [`Engine`] sits below the matching. It is called only once all members have made the same
//! call, and in an order that all ranks share, so it neither checks arguments nor keeps ranks in
//! step. When to give up, and what that costs, is decided above it too.

use super::meeting::Meeting;
use super::{Collective, cpu};
use crate::shared::slot::Phase;
use crate::worker::Worker;
use meshell_api::{Error, Result};
use meshell_tensor::{Accelerator, Tensor};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// The most that [`Members::share`] carries.
pub(super) const MOST_SHARED_BYTES: usize = 1024;
/// How long work that was interrupted gets to end by itself. It nearly always does, since every
/// member has launched it, and an abort costs every rank its connections.
pub(super) const GRACE: Duration = Duration::from_millis(100);

/// Moves and combines device tensors for one worker.
pub trait Engine {
    /// The device on which it takes its tensors.
    fn accelerator(&self) -> Rc<dyn Accelerator>;

    /// Connects the members, which all call this, in place of any earlier connection of theirs.
    fn connect(&self, members: &Members) -> Result<()>;

    /// Queues a job among connected members on the accelerator, without waiting for it to run.
    fn launch(&self, members: &Members, job: Job) -> Result<()>;

    /// How many of the launched jobs have yet to finish, which they do in order. It never waits,
    /// and fails if one of them cannot finish.
    fn unfinished(&self) -> Result<usize>;

    /// Stops the unfinished jobs and drops every connection. It follows any failure.
    fn abort(&self);
}

/// One rank's part of a matched call. Its tensors are contiguous, not empty, and on the engine's
/// device or the host; the members agree on their dtype and size.
#[derive(Clone, Copy)]
pub enum Job<'a> {
    /// Any collective but a barrier.
    Collective {
        /// Which one.
        collective: Collective,
        /// What this rank sends, if anything.
        src: Option<&'a Tensor>,
        /// Apart from `src`, or in an allreduce or a broadcast perhaps the same.
        dst: Option<&'a Tensor>,
    },
    /// From the first of two members to the second.
    Send(&'a Tensor),
    /// The other end of a [`Job::Send`].
    Recv(&'a Tensor),
}

/// The workers that have met for a call.
pub struct Members<'a> {
    pub(super) worker: &'a Worker,
    pub(super) meeting: &'a Meeting<'a>,
    pub(super) ranks: &'a [usize],
}

impl Members<'_> {
    /// Their ids, root first. The same list means the same connection.
    pub fn ranks(&self) -> &[usize] {
        self.ranks
    }

    /// This worker's place among them.
    pub fn position(&self) -> usize {
        self.worker.position_among(self.ranks)
    }

    /// Overwrites every member's `bytes` with the root's: once in a `connect`, up to 1 KiB.
    pub fn share(&self, bytes: &mut [u8]) -> Result<()> {
        let root = self.meeting.records().next().map(|(_, record)| record.dst);
        let mailbox = root.filter(|_| bytes.len() <= MOST_SHARED_BYTES).ok_or_else(|| {
            Error::value(format!("an engine can share {MOST_SHARED_BYTES} bytes at most"))
        })?;
        if self.position() == 0 {
            let target = self.worker.shared.pointer(mailbox, bytes.len()).as_ptr();
            // SAFETY: the mailbox is this worker's and large enough, and is read only later.
            unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        self.meeting.share()?;
        // SAFETY: `bytes` is valid for its length, and is not the mailbox.
        unsafe { cpu::pull(self.worker, mailbox, bytes.as_mut_ptr(), bytes.len())? };
        // This fails if the root has withdrawn meanwhile.
        self.meeting.advance(Phase::Shared)
    }

    /// Waits on the host until `ready`. An interrupt, or a failed or lost worker, ends the wait.
    pub fn wait(&self, mut ready: impl FnMut() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        let mut interrupted_at = None;
        while !ready()? {
            self.worker.check_peers()?;
            if self.worker.is_interrupted()
                && interrupted_at.get_or_insert_with(Instant::now).elapsed() > GRACE
            {
                return Err(Error::interrupted());
            }
            pause(start);
        }
        Ok(())
    }
}

/// Lets a moment pass in a wait that began at `start` and that nobody can wake.
pub(super) fn pause(start: Instant) {
    match start.elapsed() {
        waited if waited < Duration::from_millis(1) => std::thread::yield_now(),
        waited => std::thread::sleep((waited / 16).min(Duration::from_millis(2))),
    }
}
