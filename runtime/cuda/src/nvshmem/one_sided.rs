//! `sess.symmetric`, put, get, signal and wait for GPU workers.
//!
//! Puts and signals leave through the job's outbox, a stream that follows the worker's own and
//! that the worker's does not wait for, so they overlap with its next kernels. A wait polls from
//! the host: it can be interrupted, and also works where PEs share a GPU.

use super::heap::{self, STAGING_BYTES};
use super::job::Job;
use super::streams::{copy, enter};
use meshell_api::{DType, Result};
use meshell_session::{OneSided, Worker};
use meshell_tensor::Tensor;
use std::cell::Cell;
use std::ffi::c_int;
use std::rc::Rc;

/// With more tensors or bytes than this on their way out, the worker's stream waits for them.
const MOST_IN_OUTBOX: (usize, usize) = (256, 256 << 20);

#[derive(Default)]
pub(super) struct Engine {
    /// Transfers have been queued since the last wait for them.
    is_busy: Cell<bool>,
}

impl Engine {
    /// The job, and the PE that `worker_id` is.
    fn begin(&self, worker: &Worker, worker_id: usize) -> Result<(Rc<Job>, usize)> {
        let job = Job::current(worker)?;
        self.is_busy.set(true);
        let pe = job.span.first + worker_id;
        Ok((job, pe))
    }
}

/// The offset and size of each piece in which `bytes` bytes pass through the staging block.
fn pieces(bytes: usize) -> impl Iterator<Item = (u64, usize)> {
    (0..bytes).step_by(STAGING_BYTES).map(move |at| (at as u64, STAGING_BYTES.min(bytes - at)))
}

impl Job {
    /// Queues a put of `src`, which nothing else writes.
    fn post(&self, dst: u64, src: &Tensor, pe: usize) -> Result<()> {
        let (outbox, staging, bytes) = (&self.outbox.stream, self.heap.staging, src.nbytes());
        let src = self.outbox.lend(src, "src")?;
        outbox.follow(self.gpu.stream())?;
        // SAFETY: both ends have that many bytes, the outbox holds the source, and a block
        // outlives all work.
        unsafe {
            if self.is_mapped(pe) {
                self.put(outbox, dst, src, bytes, pe)?;
            } else {
                for (at, size) in pieces(bytes) {
                    copy(outbox, staging, src + at, size)?;
                    self.put(outbox, dst + at, staging, size, pe)?;
                }
            }
        }
        let (tensors, bytes) = self.outbox.load();
        if tensors > MOST_IN_OUTBOX.0 || bytes > MOST_IN_OUTBOX.1 { self.land() } else { Ok(()) }
    }

    /// Makes the worker's later work run after all that it has sent has arrived.
    fn land(&self) -> Result<()> {
        self.complete_puts(&self.outbox.stream)?;
        self.outbox.join()
    }
}

impl OneSided for Engine {
    fn allocate(&self, worker: &Worker, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let job = Job::started(worker)?;
        job.check_device(worker.device())?;
        job.allocate(worker, dtype, shape)
    }

    fn is_symmetric(&self, tensor: &Tensor) -> bool {
        heap::is_symmetric(tensor)
    }

    fn put(&self, worker: &Worker, dst: &Tensor, src: &Tensor, pe: usize) -> Result<()> {
        let (job, pe) = self.begin(worker, pe)?;
        if pe == job.pe {
            return dst.copy_from(src);
        }
        // A copy within the GPU is several times faster than the link, and frees the source.
        job.post(dst.device_address()?, &src.copy()?, pe)
    }

    fn get(&self, worker: &Worker, dst: &Tensor, src: &Tensor, pe: usize) -> Result<()> {
        let (job, pe) = self.begin(worker, pe)?;
        if pe == job.pe {
            return dst.copy_from(src);
        }
        job.land()?;
        let (stream, staging, bytes) = (job.gpu.stream(), job.heap.staging, src.nbytes());
        let (dst, src) = (dst.device_address_mut()?, src.device_address()?);
        let get = job.library.nvshmemx_getmem_on_stream;
        // SAFETY: both ends have that many bytes, and the work is on the stream of their tensors.
        unsafe {
            if job.is_mapped(pe) {
                get(dst, src, bytes, pe as c_int, enter(stream)?);
                return Ok(());
            }
            pieces(bytes).try_for_each(|(at, size)| {
                get(staging, src + at, size, pe as c_int, enter(stream)?);
                copy(stream, dst + at, staging, size)
            })
        }
    }

    fn signal(&self, worker: &Worker, flag: &Tensor, bits: u64, pe: usize) -> Result<()> {
        let (job, pe) = self.begin(worker, pe)?;
        if pe != job.pe && flag.nbytes() == size_of::<u64>() {
            job.outbox.stream.follow(job.gpu.stream())?;
            // SAFETY: the flag is symmetric and of that size.
            return unsafe { job.signal(&job.outbox.stream, flag.device_address()?, bits, pe) };
        }
        let value = Tensor::empty(flag.dtype(), flag.shape())?;
        value
            .with_bytes_mut(|bytes| bytes.copy_from_slice(&bits.to_le_bytes()[..flag.nbytes()]))?;
        if pe == job.pe {
            job.land()?;
            return flag.copy_from(&value);
        }
        // NVSHMEM's signals have 8 bytes. A smaller flag is a put, behind the earlier ones.
        job.complete_puts(&job.outbox.stream)?;
        job.post(flag.device_address()?, &value.to_beside(flag)?, pe)
    }

    fn read_flag(&self, _: &Worker, flag: &Tensor) -> Result<u64> {
        let mut word = [0; 8];
        flag.to_host()?.with_bytes(|bytes| word[..bytes.len()].copy_from_slice(bytes))?;
        Ok(u64::from_le_bytes(word))
    }

    fn quiet(&self, worker: &Worker) -> Result<()> {
        let Some(job) = self.is_busy.take().then(Job::existing).flatten() else { return Ok(()) };
        job.land()?;
        worker.wait_for_devices()
    }
}
