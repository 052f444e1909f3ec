//! Collectives as rounds of MPI calls.
//!
//! Rounds keep each count far below 2^31, and a reduction's operands in the cache. They also give
//! a long job places at which all members can stop together, with no call left running.

use crate::transfer::{Pieces, Transfer};
use meshell_api::{DType, Error, ReduceOp, Result};
use meshell_session::{Collective, Job, MAX_WORKERS};
use std::cell::Cell;

/// The most of one member's piece that a call moves, when nothing is computed.
const PIECE_BYTES: usize = 128 << 20;
/// What a round of a reduction takes from all members together, and from each at least.
const REDUCED_BYTES: usize = 1 << 20;
const SMALLEST_SHARE: usize = 128 << 10;
/// Up to this much in all, one call that gives every rank everything beats two.
const DIRECT_BYTES: usize = 32 << 10;
/// The members ask each other about an interrupt after this much.
const VOTE_BYTES: usize = 16 << 20;

/// What one member reduces in a full round. It is a multiple of every dtype's size.
pub fn share_bytes(members: usize) -> usize {
    (REDUCED_BYTES / members).next_multiple_of(64).max(SMALLEST_SHARE)
}

/// One rank's part of a job. A buffer that it does not have is null.
pub struct Rounds<'a> {
    pub transfer: Transfer<'a>,
    pub src: *mut u8,
    pub dst: *mut u8,
    pub scratch: *mut u8,
    pub since_vote: Cell<usize>,
}

impl Rounds<'_> {
    fn members(&self) -> usize {
        self.transfer.party.ranks().len()
    }

    /// Calls `round` with the start and length of each stretch of `bytes`, which all members cut
    /// alike. An interrupt that any of them has seen stops them all between the same two rounds.
    fn each(
        &self,
        bytes: usize,
        most: usize,
        mut round: impl FnMut(usize, usize) -> Result<()>,
    ) -> Result<()> {
        for start in (0..bytes).step_by(most) {
            if self.since_vote.get() >= VOTE_BYTES {
                self.since_vote.set(0);
                self.vote()?;
            }
            let length = most.min(bytes - start);
            round(start, length)?;
            self.since_vote.set(self.since_vote.get() + length);
        }
        Ok(())
    }

    fn vote(&self) -> Result<()> {
        const _: () = assert!(MAX_WORKERS <= SMALLEST_SHARE);
        let party = self.transfer.party;
        // SAFETY: the scratch has a byte for each member, and is free between rounds.
        let votes = unsafe {
            self.scratch.add(party.position()).write(party.worker().is_interrupted().into());
            self.transfer.allgather(None, Pieces { first: self.scratch, stride: 1 }, 1)?;
            std::slice::from_raw_parts(self.scratch, self.members())
        };
        if !votes.contains(&1) {
            return Ok(());
        }
        // The interrupt is on its way to this worker too, and only then does it count as one.
        while !party.worker().is_interrupted() {
            party.check()?;
            std::thread::yield_now();
        }
        Err(Error::interrupted())
    }

    /// # Safety
    /// The buffers have these sizes and suit the job, and outlive any call that is abandoned.
    pub unsafe fn run(
        &self,
        job: Job,
        dtype: DType,
        src_bytes: usize,
        dst_bytes: usize,
    ) -> Result<()> {
        let Self { transfer, src, dst, .. } = self;
        let (members, own) = (self.members(), transfer.party.position());
        let pieces =
            |buffer: &*mut u8, start, stride| Pieces { first: buffer.wrapping_add(start), stride };
        let at = |buffer: &*mut u8, start| buffer.wrapping_add(start);
        // SAFETY: each round stays within its piece of each buffer, and MPI ignores a null one.
        unsafe {
            let collective = match job {
                Job::Collective { collective, .. } => collective,
                Job::Send(_) => {
                    return self.each(src_bytes, PIECE_BYTES, |start, length| {
                        transfer.send(at(src, start), length, 1)
                    });
                }
                Job::Recv(_) => {
                    return self.each(dst_bytes, PIECE_BYTES, |start, length| {
                        transfer.recv(at(dst, start), length, 0)
                    });
                }
            };
            match collective {
                Collective::AllReduce(op) => self.allreduce(op, dtype, src_bytes),
                Collective::ReduceScatter(op) => self.reduce_scatter(op, dtype, dst_bytes),
                Collective::AllGather => self.each(src_bytes, PIECE_BYTES, |start, length| {
                    let from = at(src, start).cast_const();
                    transfer.allgather(Some(from), pieces(dst, start, src_bytes), length)
                }),
                Collective::AllToAll => {
                    self.each(src_bytes / members, PIECE_BYTES, |start, length| {
                        let from = pieces(src, start, src_bytes / members);
                        transfer.all_to_all(from, at(dst, start), length)
                    })
                }
                Collective::Scatter { root } => {
                    self.each(dst_bytes, PIECE_BYTES, |start, length| {
                        transfer.scatter(
                            pieces(src, start, dst_bytes),
                            at(dst, start),
                            length,
                            root,
                        )
                    })
                }
                Collective::Gather { root } => {
                    self.each(src_bytes, PIECE_BYTES, |start, length| {
                        transfer.gather(at(src, start), pieces(dst, start, src_bytes), length, root)
                    })
                }
                Collective::Broadcast { root } => {
                    self.each(dst_bytes, PIECE_BYTES, |start, length| {
                        if own == root && src != dst {
                            at(dst, start).copy_from_nonoverlapping(at(src, start), length);
                        }
                        transfer.broadcast(at(dst, start), length, root)
                    })
                }
                Collective::Barrier => Ok(()),
            }
        }
    }

    /// # Safety
    /// Both buffers have `bytes` bytes, and are apart or the same.
    unsafe fn allreduce(&self, op: ReduceOp, dtype: DType, bytes: usize) -> Result<()> {
        let (members, own) = (self.members(), self.transfer.party.position());
        // What is left after equal shares is less than an element for each member.
        let shared = match bytes * members <= DIRECT_BYTES {
            true => 0,
            false => bytes - bytes % (members * dtype.size()),
        };
        let mut wrapped = false;
        // SAFETY: each round stays within the buffers, and its shares fit in the scratch.
        unsafe {
            self.each(shared, share_bytes(members) * members, |start, length| {
                let share = length / members;
                let from = Pieces { first: self.src.add(start), stride: share };
                let into = Pieces { first: self.dst.add(start), stride: share };
                self.transfer.trade(from, self.scratch, share)?;
                let (ours, result) = (from.first.add(own * share), into.first.add(own * share));
                wrapped |= self.combine(op, dtype, ours, result, share)?;
                self.transfer.allgather(None, into, share)
            })?;
            self.each(bytes - shared, DIRECT_BYTES, |start, length| {
                let ours = self.src.add(shared + start).cast_const();
                let into = Pieces { first: self.scratch, stride: length };
                self.transfer.allgather(Some(ours), into, length)?;
                wrapped |= self.combine(op, dtype, ours, self.dst.add(shared + start), length)?;
                Ok(())
            })?;
        }
        self.warn_if(wrapped, op, dtype);
        Ok(())
    }

    /// # Safety
    /// `dst` has `part` bytes, and `src` as many for each member.
    unsafe fn reduce_scatter(&self, op: ReduceOp, dtype: DType, part: usize) -> Result<()> {
        let (own, mut wrapped) = (self.transfer.party.position(), false);
        // SAFETY: each round stays within each part, and its shares fit in the scratch.
        self.each(part, share_bytes(self.members()), |start, length| unsafe {
            let from = Pieces { first: self.src.add(start), stride: part };
            self.transfer.trade(from, self.scratch, length)?;
            let ours = from.first.add(own * part);
            wrapped |= self.combine(op, dtype, ours, self.dst.add(start), length)?;
            Ok(())
        })?;
        self.warn_if(wrapped, op, dtype);
        Ok(())
    }

    /// Reduces `ours` and the others' pieces in the scratch, in the order of the members.
    ///
    /// # Safety
    /// All have `length` bytes, and `result` is `ours` or apart from them.
    unsafe fn combine(
        &self,
        op: ReduceOp,
        dtype: DType,
        ours: *const u8,
        result: *mut u8,
        length: usize,
    ) -> Result<bool> {
        let piece = |member| self.scratch.wrapping_add(member * length).cast_const();
        let mut sources: Vec<*const u8> = (0..self.members()).map(piece).collect();
        sources[self.transfer.party.position()] = ours;
        // Stopping here would leave the others in a call that never ends.
        // SAFETY: the caller vouches for the sizes, and `length` is a multiple of the dtype's.
        meshell_tensor::uninterrupted(|| unsafe {
            meshell_tensor::reduce_into(op, dtype, &sources, result, length / dtype.size())
        })
    }

    fn warn_if(&self, wrapped: bool, op: ReduceOp, dtype: DType) {
        if wrapped {
            self.transfer.party.warn_of_wrapping(op, dtype);
        }
    }
}
