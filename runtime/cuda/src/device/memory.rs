//! Device memory from the GPU's pool. It is allocated and freed in stream order, with no wait.

use super::stream::Stream;
use crate::driver::{CUdeviceptr, OUT_OF_MEMORY, Status};
use meshell_api::{Error, ErrorKind, Result, text};
use meshell_tensor::DeviceMemory;
use std::cell::RefCell;
use std::rc::Rc;

/// The allocator of one stream.
pub(super) struct Allocator {
    stream: Rc<Stream>,
    /// With no pool, freeing waits for the GPU, so it is put off until the stream is idle.
    dropped: RefCell<Vec<CUdeviceptr>>,
}

/// An allocation. An empty one has address 0.
pub(super) struct Block {
    allocator: Rc<Allocator>,
    address: CUdeviceptr,
}

impl Allocator {
    pub fn new(stream: Rc<Stream>) -> Rc<Self> {
        Rc::new(Self { stream, dropped: RefCell::default() })
    }

    pub fn allocate(self: &Rc<Self>, bytes: usize, zeroed: bool) -> Result<Block> {
        let (driver, mut address) = (self.stream.driver(), 0);
        if bytes == 0 {
            return Ok(Block { allocator: self.clone(), address });
        }
        let mut status = self.attempt(bytes, &mut address)?;
        if status == OUT_OF_MEMORY && bytes <= self.free_and_total()?.1 {
            // Queued frees and the pool's scattered spare blocks may add up to enough.
            self.stream.wait()?;
            self.release_dropped();
            self.stream.context.trim();
            status = self.attempt(bytes, &mut address)?;
        }
        if status == OUT_OF_MEMORY {
            return Err(self.out_of_memory(bytes)?);
        }
        driver.check("cuMemAllocAsync", status)?;
        let block = Block { allocator: self.clone(), address };
        if zeroed {
            // SAFETY: the block has that many bytes.
            let status =
                unsafe { (driver.cuMemsetD8Async)(address, 0, bytes, self.stream.enter()?) };
            driver.check("cuMemsetD8Async", status)?;
        }
        Ok(block)
    }

    fn attempt(&self, bytes: usize, address: &mut CUdeviceptr) -> Result<Status> {
        let (driver, stream) = (self.stream.driver(), self.stream.bind()?);
        // SAFETY: each writes one address.
        Ok(unsafe {
            match self.stream.context.pool() {
                Some(_) => (driver.cuMemAllocAsync)(address, bytes, stream),
                None => (driver.cuMemAlloc_v2)(address, bytes),
            }
        })
    }

    pub fn free_and_total(&self) -> Result<(usize, usize)> {
        let (driver, mut free, mut total) = (self.stream.driver(), 0, 0);
        self.stream.bind()?;
        // SAFETY: it writes two sizes.
        driver.check("cuMemGetInfo", unsafe { (driver.cuMemGetInfo_v2)(&mut free, &mut total) })?;
        Ok((free, total))
    }

    fn out_of_memory(&self, bytes: usize) -> Result<Error> {
        // The pool keeps what it gathered for the attempt, which would not count as free.
        self.stream.context.trim();
        let (free, total) = self.free_and_total()?;
        let [bytes, free, total] = [bytes, free, total].map(|it| text::bytes(it as u64));
        let message = format!(
            "cuda:{} is out of memory: {bytes} were asked for, and {free} of its {total} are free; \
             delete tensors or shard them over more GPUs (`%gpus` shows what is in use)",
            self.stream.context.index
        );
        Ok(Error::new(ErrorKind::Memory, message))
    }

    /// Call it only when the stream is idle and bound.
    pub fn release_dropped(&self) {
        for address in self.dropped.take() {
            // SAFETY: its block is gone, and the work that used it has run.
            unsafe { (self.stream.driver().cuMemFree_v2)(address) };
        }
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        if self.stream.can_release() {
            self.release_dropped();
        }
    }
}

impl DeviceMemory for Block {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Allocator { stream, dropped } = &*self.allocator;
        if self.address == 0 {
            return;
        }
        if stream.context.pool().is_none() {
            dropped.borrow_mut().push(self.address);
        } else if let Ok(handle) = stream.bind() {
            // SAFETY: the address is not used again, and all work on it is ordered before this.
            unsafe { (stream.driver().cuMemFreeAsync)(self.address, handle) };
        }
    }
}
