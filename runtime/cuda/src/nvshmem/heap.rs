//! Symmetric memory.
//!
//! All PEs must allocate and free in one order, but each drops its tensors when it likes. So a drop
//! does nothing, and the next allocation frees the blocks that every worker has dropped by then.

use super::blocking::{self, give_up};
use super::job::Job;
use super::streams;
use crate::Gpu;
use meshell_api::{DType, Error, ErrorKind, Result, text};
use meshell_session::Worker;
use meshell_tensor::{Accelerator, DeviceMemory, Tensor};
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

pub(super) const STAGING_BYTES: usize = 4 << 20;
const END_OF_ALLOCATION: &str = "the end of nvshmem.empty";

pub(super) struct Heap {
    /// The same on every PE, oldest first.
    blocks: RefCell<Vec<Block>>,
    allocations: Cell<usize>,
    /// The most that was ever allocated, since the library keeps what is freed.
    peak: Cell<usize>,
    /// A network card reaches only symmetric memory, so other tensors pass through this.
    pub staging: u64,
}

struct Block {
    address: u64,
    bytes: usize,
    holder: Weak<Place>,
}

/// Where a tensor's bytes are.
struct Place {
    address: u64,
    /// Counts the job's allocations.
    number: usize,
    /// The ordinary memory that they have moved to at the job's end.
    moved: OnceCell<Box<dyn DeviceMemory>>,
}

struct Symmetric(Rc<Place>);

/// A block's contents in ordinary memory.
pub(super) struct Rescued(Rc<Place>, Box<dyn DeviceMemory>);

impl DeviceMemory for Symmetric {
    fn address(&self) -> u64 {
        self.0.moved.get().map_or(self.0.address, |moved| moved.address())
    }
}

fn place_of(tensor: &Tensor) -> Option<&Place> {
    let Symmetric(place) = tensor.storage().device_memory()?;
    place.moved.get().is_none().then_some(place.as_ref())
}

pub(super) fn is_symmetric(tensor: &Tensor) -> bool {
    place_of(tensor).is_some()
}

/// Names a contiguous symmetric tensor in words that are the same on every PE. `name` is its
/// argument's.
pub(super) fn describe(tensor: &Tensor, name: &str) -> Result<String> {
    let place = place_of(tensor).filter(|_| tensor.is_contiguous()).ok_or_else(|| {
        Error::value(format!(
            "{name} must be contiguous and symmetric: a tensor from runtime.disco.nvshmem.empty or \
             sess.symmetric, made since NVSHMEM was last initialised"
        ))
    })?;
    let offset = tensor.device_address()? - place.address;
    let (dtype, shape) = (tensor.dtype(), text::shape(tensor.shape()));
    Ok(format!("{dtype} {shape} at byte {offset} of allocation {}", place.number))
}

impl Heap {
    pub fn new(worker: &Worker, gpu: &Gpu) -> Result<Self> {
        let staging = exchange(worker, gpu, vec![], STAGING_BYTES).inspect_err(|_| {
            give_up("NVSHMEM's first allocation did not end on every worker".to_owned());
        })?;
        let staging = staging.ok_or_else(|| {
            give_up(format!("NVSHMEM has no memory for its heap on {}", gpu.device()))
        })?;
        let (blocks, allocations, peak) = Default::default();
        Ok(Self { blocks, allocations, peak, staging })
    }

    fn used(&self) -> usize {
        self.blocks.borrow().iter().map(|block| block.bytes).sum()
    }

    /// Queues copies of the blocks that this worker still holds.
    pub fn copy_out(&self, gpu: &Gpu) -> Result<Vec<Rescued>> {
        let blocks = self.blocks.borrow();
        let held = blocks.iter().filter_map(|block| Some((block, block.holder.upgrade()?)));
        held.map(|(block, place)| {
            let memory = gpu.allocate(block.bytes, false)?;
            // SAFETY: both have that many bytes.
            unsafe { streams::copy(gpu.stream(), memory.address(), block.address, block.bytes)? };
            Ok(Rescued(place, memory))
        })
        .collect()
    }

    /// Points the tensors at their copies.
    pub fn abandon(&self, copies: Vec<Rescued>) {
        for Rescued(place, memory) in copies {
            place.moved.get_or_init(|| memory);
        }
    }
}

impl Job {
    /// A symmetric tensor of zeros. Every worker makes the same call.
    pub fn allocate(&self, worker: &Worker, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let form = format!("{dtype} {}", text::shape(shape));
        let no_room = |why: String| {
            let message = format!("cannot allocate a symmetric tensor of {form}: {why}");
            Error::new(ErrorKind::Memory, message)
        };
        let bytes = shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent));
        let bytes = bytes.ok_or_else(|| no_room("its size overflows".to_owned()))?.max(1);
        let heap = &self.heap;
        streams::drain(worker)?;
        // If only some PEs ran out of memory inside the library, the others would wait for ever.
        let held: usize = (heap.blocks.borrow().iter())
            .filter_map(|block| (block.holder.strong_count() > 0).then_some(block.bytes))
            .sum();
        let share = || Ok::<_, Error>(self.gpu.free_and_total()?.0 / self.tenants);
        let spare = heap.peak.get().saturating_sub(held);
        if bytes > share()? + spare {
            self.gpu.trim();
        }
        let room = share()? + spare;
        if bytes > room {
            let [wanted, room] = [bytes, room].map(|count| text::bytes(count as u64));
            let each = match self.tenants {
                1 => String::new(),
                tenants => format!(" for each of its {tenants} workers"),
            };
            return Err(no_room(format!("it takes {wanted}, and the GPU has {room} free{each}")));
        }
        let unused = self.agree_on_unused(worker, &format!("nvshmem.empty({form})"))?;
        let Some(address) = exchange(worker, &self.gpu, unused, bytes)? else {
            worker.agree(END_OF_ALLOCATION, &[])?;
            return Err(no_room(format!(
                "NVSHMEM's heap is full with {} in use; drop other symmetric tensors, or raise \
                 NVSHMEM_SYMMETRIC_SIZE",
                text::bytes(heap.used() as u64)
            )));
        };
        heap.allocations.set(heap.allocations.get() + 1);
        let place =
            Rc::new(Place { address, number: heap.allocations.get(), moved: OnceCell::new() });
        heap.blocks.borrow_mut().push(Block { address, bytes, holder: Rc::downgrade(&place) });
        heap.peak.set(heap.peak.get().max(heap.used()));
        let stream = self.gpu.stream();
        // SAFETY: the block has that many bytes.
        let status =
            unsafe { (stream.driver().cuMemsetD8Async)(address, 0, bytes, stream.enter()?) };
        stream.driver().check("cuMemsetD8Async", status)?;
        stream.wait()?;
        // No put may arrive before the zeros.
        worker.agree(END_OF_ALLOCATION, &[])?;
        let accelerator: Rc<dyn Accelerator> = self.gpu.clone();
        // SAFETY: the block is large enough, and aligned for any type.
        unsafe {
            Tensor::from_device_memory(&accelerator, Box::new(Symmetric(place)), dtype, shape)
        }
    }

    /// Meets for `call`, and takes out the blocks that no worker holds.
    fn agree_on_unused(&self, worker: &Worker, call: &str) -> Result<Vec<u64>> {
        // What another session's PEs hold is unknown, so then nothing is freed before the end.
        let is_whole_job = self.span.pes == worker.world_size();
        let is_held = |block: &Block| u8::from(block.holder.strong_count() > 0 || !is_whole_job);
        let own: Vec<u8> = self.heap.blocks.borrow().iter().map(is_held).collect();
        let all = worker.agree(call, &own)?;
        if all.iter().any(|theirs| theirs.len() != own.len()) {
            return Err(give_up("an allocation did not reach every worker".to_owned()));
        }
        let mut unused = (0..own.len()).map(|at| all.iter().all(|held| held[at] == 0));
        let mut blocks = self.heap.blocks.borrow_mut();
        let unused = blocks.extract_if(.., |_| unused.next() == Some(true));
        Ok(unused.map(|block| block.address).collect())
    }
}

/// Frees `unused`, and then allocates.
fn exchange(worker: &Worker, gpu: &Gpu, unused: Vec<u64>, bytes: usize) -> Result<Option<u64>> {
    // SAFETY: the library is ready, every worker makes these calls, and no work uses the blocks.
    blocking::run(worker, gpu, "allocation", move |library| unsafe {
        unused.into_iter().for_each(|address| (library.nvshmem_free)(address));
        Some((library.nvshmem_malloc)(bytes)).filter(|&address| address != 0)
    })
}
