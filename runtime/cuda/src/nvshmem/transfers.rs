//! Copies and signals to other PEs on a given stream, and the distributed GEMM's uses of them.

use super::abi::SIGNAL_SET;
use super::heap;
use super::job::Job;
use super::streams::{Lane, enter};
use crate::device::Stream;
use meshell_api::{DType, Error, ErrorKind, Result, text};
use meshell_tensor::Tensor;
use std::ffi::c_int;

/// The sizes of a GEMM whose `rows` are split evenly among the PEs.
pub(super) struct Split {
    pub rows: usize,
    pub columns: usize,
    pub pes: usize,
}

impl Job {
    /// Whether this GPU addresses the memory of `pe` directly.
    pub fn is_mapped(&self, pe: usize) -> bool {
        // SAFETY: it only computes an address.
        unsafe { (self.library.nvshmem_ptr)(self.heap.staging, pe as c_int) != 0 }
    }

    /// # Safety
    /// `dst` is symmetric, and so is `src` unless `pe` is mapped. Both last until the put has run.
    pub unsafe fn put(
        &self,
        on: &Stream,
        dst: u64,
        src: u64,
        bytes: usize,
        pe: usize,
    ) -> Result<()> {
        let stream = enter(on)?;
        // SAFETY: the caller's promise.
        unsafe { (self.library.nvshmemx_putmem_on_stream)(dst, src, bytes, pe as c_int, stream) };
        Ok(())
    }

    /// Makes the stream's later work run after its puts have arrived. Those to a mapped PE are
    /// plain copies, which are in order anyway.
    pub fn complete_puts(&self, on: &Stream) -> Result<()> {
        if !(0..self.span.pes).all(|pe| self.is_mapped(pe)) {
            let stream = enter(on)?;
            // SAFETY: the library is ready.
            unsafe { (self.library.nvshmemx_quiet_on_stream)(stream) };
        }
        Ok(())
    }

    /// # Safety
    /// `flag` is a symmetric word of 8 bytes.
    pub unsafe fn signal(&self, on: &Stream, flag: u64, value: u64, pe: usize) -> Result<()> {
        self.complete_puts(on)?;
        let (set, stream) = (self.library.nvshmemx_signal_op_on_stream, enter(on)?);
        // SAFETY: the caller's promise.
        unsafe { set(flag, value, SIGNAL_SET, pe as c_int, stream) };
        Ok(())
    }

    /// Copies the first `bytes` bytes of `src` to the start of `dst` on `pe`.
    pub fn copy_to_peer(
        &self,
        lane: &Lane,
        (dst, pe): (&Tensor, usize),
        src: &Tensor,
        bytes: usize,
    ) -> Result<()> {
        self.check_device(lane.device())?;
        if pe >= self.span.pes {
            let message = format!("there is no PE {pe}: the job has {}", self.span.pes);
            return Err(Error::new(ErrorKind::Index, message));
        }
        heap::describe(dst, "the destination")?;
        if bytes > dst.nbytes().min(src.nbytes()) {
            let (to, from) = (dst.nbytes(), src.nbytes());
            return Err(Error::value(format!("cannot copy {bytes} bytes from {from} into {to}")));
        }
        if !self.is_mapped(pe) {
            heap::describe(src, &format!("PE {pe} is reached by the network, so the source"))?;
        }
        let (target, source) = (dst.device_address_mut()?, lane.lend(src, "the source")?);
        if bytes == 0 || (pe, target) == (self.pe, source) {
            return Ok(());
        }
        // SAFETY: all was checked, the lane holds the source, and a block outlives all work.
        unsafe { self.put(&lane.stream, target, source, bytes, pe) }
    }

    /// Sends this PE's `rows` to their place in each other PE's `gathered`, and then sets this PE's
    /// element of `semaphore` there to 1.
    pub fn send_for_all_gather(
        &self,
        lane: &Lane,
        [semaphore, rows, gathered]: [&Tensor; 3],
        split: &Split,
    ) -> Result<()> {
        let landing = self.parts(gathered, "ag_out", split)?.swap_remove(self.pe);
        if (rows.dtype(), rows.size()) != (landing.dtype(), landing.size()) {
            let (dtype, shape) = (landing.dtype(), [split.rows / split.pes, split.columns]);
            return Err(Error::value(format!("A must be {dtype} {}", text::shape(&shape))));
        }
        heap::describe(semaphore, "semaphore")?;
        let flag = self.counters(lane, semaphore)? + 8 * self.pe as u64;
        // Each PE needs its successor's rows first.
        for pe in (1..split.pes).map(|step| (self.pe + split.pes - step) % split.pes) {
            self.copy_to_peer(lane, (&landing, pe), rows, rows.nbytes())?;
            // SAFETY: the semaphore is symmetric, with a word for each PE.
            unsafe { self.signal(&lane.stream, flag, 1, pe)? };
        }
        Ok(())
    }

    /// Sends each PE its rows of `product` once their element of `semaphore` has counted all their
    /// tiles. They land in this PE's part of `staging`.
    pub fn send_for_reduce_scatter(
        &self,
        lane: &Lane,
        [semaphore, product, staging]: [&Tensor; 3],
        split: &Split,
        tile: [usize; 2],
    ) -> Result<()> {
        let landing = self.parts(staging, "staging_buffer", split)?.swap_remove(self.pe);
        let parts = self.parts(product, "gemm_out", split)?;
        // Nothing is refused after a wait is queued, since that would hold the stream for ever.
        heap::describe(staging, "staging_buffer")?;
        lane.lend(product, "gemm_out")?;
        if staging.dtype() != product.dtype() {
            let message = format!("staging_buffer must be {}, like gemm_out", product.dtype());
            return Err(Error::wrong_type(message));
        }
        let part = [split.rows / split.pes, split.columns];
        if (0..2).any(|axis| tile[axis] == 0 || !part[axis].is_multiple_of(tile[axis])) {
            let (tile, part) = (text::shape(&tile), text::shape(&part));
            return Err(Error::value(format!("tiles of {tile} do not divide a PE's {part}")));
        }
        let tiles = (part[0] / tile[0] * (part[1] / tile[1])) as u64;
        let counters = self.counters(lane, semaphore)?;
        for pe in (1..split.pes).map(|step| (self.pe + step) % split.pes) {
            lane.wait_for_value(counters + 8 * pe as u64, tiles)?;
            self.copy_to_peer(lane, (&landing, pe), &parts[pe], landing.nbytes())?;
        }
        // The GEMM is ahead of this on the worker's own stream.
        let own = Lane::own(&self.gpu);
        self.copy_to_peer(&own, (&landing, self.pe), &parts[self.pe], landing.nbytes())
    }

    /// A flat view of each PE's rows.
    fn parts(&self, whole: &Tensor, name: &str, split: &Split) -> Result<Vec<Tensor>> {
        let &Split { rows, columns, pes } = split;
        if pes != self.span.pes || !rows.is_multiple_of(pes) {
            return Err(Error::value(format!(
                "WORLD_SIZE must be the job's {} PEs and divide M, but it is {pes} and M is {rows}",
                self.span.pes
            )));
        }
        if rows.checked_mul(columns) != Some(whole.size()) || !whole.is_contiguous() {
            return Err(Error::value(format!(
                "{name} must be contiguous and hold {rows} x {columns} elements, but its shape is {}",
                text::shape(whole.shape())
            )));
        }
        let (flat, each) = (whole.ravel()?, whole.size() / pes);
        (0..pes).map(|pe| flat.narrow(0, pe * each..(pe + 1) * each)).collect()
    }

    fn counters(&self, lane: &Lane, semaphore: &Tensor) -> Result<u64> {
        words(lane, semaphore, "semaphore", self.span.pes)
    }
}

/// The address of a tensor of at least `count` words that a stream can wait on.
pub(super) fn words(lane: &Lane, tensor: &Tensor, name: &str, count: usize) -> Result<u64> {
    if !matches!(tensor.dtype(), DType::UInt64 | DType::Int64) || tensor.size() < count {
        let (dtype, shape) = (tensor.dtype(), text::shape(tensor.shape()));
        return Err(Error::value(format!("{name} must be uint64 ({count},), not {dtype} {shape}")));
    }
    lane.lend(tensor, name)
}
