//! Symmetric memory of CPU workers: a put writes straight into the peer's arena, or has the
//! peer's node do so. Either way it has arrived when it returns.
//!
//! This is the one place where workers write each other's memory. So a worker's part outlives its
//! own use: it stays allocated until no live worker lists the tensor as held, however slow or
//! stopped that worker is. A peer's address is read from its directory each time, and a restart
//! clears that directory, so a stale address is never used.

use super::OneSided;
use crate::collective::pull;
use crate::shared::symmetric::{Listing, MOST_SYMMETRIC};
use crate::shared::{Address, Post};
use crate::worker::Worker;
use meshell_api::{DType, Error, ErrorKind, Result};
use meshell_tensor::Tensor;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::slice;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

/// Work between two checks for an interrupt.
const BLOCK_BYTES: usize = 1 << 20;
/// An id is the command's number, followed by this many bits that count within the command.
const POSITION_BITS: u32 = 20;

/// This worker's part of a symmetric tensor.
struct Part {
    id: u64,
    whole: Tensor,
    /// Its place in this worker's directory, and usually in the others'.
    place: usize,
    held: bool,
}

impl Part {
    /// Another worker's listing of the same tensor.
    fn listed_by<'a>(&self, post: &'a Post) -> Option<&'a Listing> {
        let listings = post.symmetric.listings();
        let mut likely_first = listings.get(self.place).into_iter().chain(listings);
        likely_first.find(|listing| listing.part(self.id).is_some())
    }
}

#[derive(Default)]
pub struct SharedMemory {
    parts: RefCell<Vec<Part>>,
    last_id: Cell<u64>,
}

impl SharedMemory {
    /// Lets go of the tensors that this worker has dropped, and frees those that all have.
    pub fn tidy(&self, worker: &Worker) {
        self.parts.borrow_mut().retain_mut(|part| {
            let listing = &worker.post().symmetric.listings()[part.place];
            if part.held && Rc::strong_count(part.whole.storage()) == 1 {
                part.held = false;
                listing.let_go();
                // Idle workers may be keeping their parts for our sake.
                worker.shared.board().command_posted.notify();
            }
            let wanted = part.held
                || worker.shared.live().any(|(_, post)| {
                    part.listed_by(post).is_some_and(|listing| listing.is_held(part.id))
                });
            if !wanted {
                listing.vacate();
            }
            wanted
        });
    }

    /// Where the first element of `view` lies on worker `pe`.
    fn locate(&self, worker: &Worker, view: &Tensor, pe: usize) -> Result<Address> {
        let parts = self.parts.borrow();
        let part = parts.iter().find(|part| part.whole.shares_storage(view));
        let part = part.ok_or_else(|| Error::value("this tensor is not symmetric"))?;
        let listing = part.listed_by(worker.shared.post(pe));
        let (address, bytes) =
            listing.and_then(|listing| listing.part(part.id)).ok_or_else(|| {
                Error::runtime(format!(
                    "worker {pe} was replaced after this symmetric tensor was made, and has no \
                     part of it; make a new one with sess.symmetric"
                ))
            })?;
        if bytes != part.whole.nbytes() {
            return Err(Error::value(format!(
                "this symmetric tensor has {} bytes here and {bytes} on worker {pe}",
                part.whole.nbytes()
            )));
        }
        let offset = view.as_ptr().addr() - part.whole.as_ptr().addr();
        Ok(address + offset as u64)
    }
}

/// # Safety
/// Both ranges are in bounds and apart.
unsafe fn copy(worker: &Worker, target: *mut u8, source: *const u8, bytes: usize) -> Result<()> {
    for start in (0..bytes).step_by(BLOCK_BYTES) {
        worker.check_interrupt()?;
        let length = BLOCK_BYTES.min(bytes - start);
        // SAFETY: by the caller's promise.
        unsafe { target.add(start).copy_from_nonoverlapping(source.add(start), length) };
    }
    Ok(())
}

impl OneSided for SharedMemory {
    fn allocate(&self, worker: &Worker, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        // Counted before anything can fail, so that all workers agree on it.
        let id = (self.last_id.get() + 1).max(worker.running.get().seq << POSITION_BITS);
        self.last_id.set(id);
        self.tidy(worker);
        let (whole, address) = worker.share(&Tensor::zeros(dtype, shape)?)?;
        let place = worker.post().symmetric.add(id, address, whole.nbytes()).ok_or_else(|| {
            let message = format!(
                "a session can have {MOST_SYMMETRIC} symmetric tensors at once; \
                 make fewer and larger ones, and use slices of them"
            );
            Error::new(ErrorKind::Memory, message)
        })?;
        self.parts.borrow_mut().push(Part { id, whole: whole.clone(), place, held: true });
        Ok(whole)
    }

    fn is_symmetric(&self, tensor: &Tensor) -> bool {
        self.parts.borrow().iter().any(|part| part.whole.shares_storage(tensor))
    }

    fn put(&self, worker: &Worker, dst: &Tensor, src: &Tensor, pe: usize) -> Result<()> {
        let (target, bytes) = (self.locate(worker, dst, pe)?, dst.nbytes());
        // SAFETY: the peer keeps its part while we hold ours, and the sizes are equal.
        unsafe {
            if !worker.is_beside(pe) {
                return worker.courier().write(target, slice::from_raw_parts(src.as_ptr(), bytes));
            }
            copy(worker, worker.shared.pointer(target, bytes).as_ptr(), src.as_ptr(), bytes)
        }
    }

    fn get(&self, worker: &Worker, dst: &Tensor, src: &Tensor, pe: usize) -> Result<()> {
        let source = self.locate(worker, src, pe)?;
        // SAFETY: as in `put`.
        unsafe { pull(worker, source, dst.as_mut_ptr()?, src.nbytes()) }
    }

    fn signal(&self, worker: &Worker, flag: &Tensor, bits: u64, pe: usize) -> Result<()> {
        let target = self.locate(worker, flag, pe)?;
        let bytes = &bits.to_le_bytes()[..flag.dtype().size()];
        if !worker.is_beside(pe) {
            return worker.courier().write(target, bytes);
        }
        // SAFETY: the peer keeps its part while we hold ours.
        unsafe { worker.shared.store(target, bytes) };
        worker.shared.board().peer_moved.notify();
        Ok(())
    }

    fn read_flag(&self, _: &Worker, flag: &Tensor) -> Result<u64> {
        let source = flag.as_ptr().cast_mut();
        // SAFETY: the flag is one aligned element of a live tensor.
        Ok(unsafe {
            match flag.dtype().size() {
                1 => AtomicU8::from_ptr(source).load(Ordering::Acquire).into(),
                2 => AtomicU16::from_ptr(source.cast()).load(Ordering::Acquire).into(),
                4 => AtomicU32::from_ptr(source.cast()).load(Ordering::Acquire).into(),
                _ => AtomicU64::from_ptr(source.cast()).load(Ordering::Acquire),
            }
        })
    }

    fn quiet(&self, _: &Worker) -> Result<()> {
        Ok(())
    }
}
