//! Streams beside the worker's own, which programs know by the driver's handles.

use super::job::Job;
use crate::Gpu;
use crate::device::Stream;
use crate::driver::{CUdeviceptr, CUstream, DRIVER, Status};
use crate::library::functions;
use cudarc::driver::sys;
use meshell_api::{Device, Error, Result};
use meshell_session::Worker;
use meshell_tensor::{Accelerator, Tensor};
use std::cell::RefCell;
use std::ffi::c_uint;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How long a restart waits for work that nothing else has waited for.
const LAST_CHANCE: Duration = Duration::from_secs(1);
/// A stream is never destroyed, since a program holds only its number.
const MOST_STREAMS: usize = 1024;

functions! {
    /// The functions of `libcuda` that only the distributed GEMM's streams use.
    pub struct StreamOperations in DRIVER like sys {
        fn cuStreamWaitValue64_v2(CUstream, CUdeviceptr, u64, c_uint) -> Status;
        fn cuStreamSetAttribute(CUstream, sys::CUstreamAttrID, *const sys::CUstreamAttrValue) -> Status;
    }
}

thread_local! {
    static CREATED: RefCell<Vec<Rc<Lane>>> = const { RefCell::new(Vec::new()) };
}

/// A stream, with the tensors that its work may still use. Memory is reused in the order of the
/// worker's own stream, so they must not be dropped before that stream is past this work.
pub(super) struct Lane {
    pub stream: Rc<Stream>,
    gpu: Rc<Gpu>,
    in_use: RefCell<Vec<Tensor>>,
}

impl Lane {
    pub fn beside(gpu: &Rc<Gpu>) -> Result<Self> {
        let stream = Rc::new(gpu.stream().sibling()?);
        Ok(Self { stream, gpu: gpu.clone(), in_use: RefCell::default() })
    }

    pub fn own(gpu: &Rc<Gpu>) -> Self {
        Self { stream: gpu.stream().clone(), gpu: gpu.clone(), in_use: RefCell::default() }
    }

    /// The stream of the worker's GPU that has this handle. As in CUDA, 0 is the default one.
    pub fn known_as(worker: &Worker, handle: i64) -> Result<Rc<Self>> {
        let own = Rc::new(Self::own(&gpu_of(worker)?));
        let created = CREATED.with_borrow(Clone::clone);
        for lane in [&own].into_iter().chain(&created) {
            if Rc::ptr_eq(&lane.gpu, &own.gpu) && (handle == 0 || lane.handle()? == handle) {
                return Ok(lane.clone());
            }
        }
        Err(Error::value(format!(
            "{handle} is not a stream of this worker's GPU; pass what runtime.disco.stream_create \
             or runtime.get_cuda_stream returned"
        )))
    }

    pub fn handle(&self) -> Result<i64> {
        Ok(self.stream.bind()?.addr() as i64)
    }

    pub fn is_own(&self) -> bool {
        Rc::ptr_eq(&self.stream, self.gpu.stream())
    }

    /// The address of a contiguous tensor that work on this stream is about to use.
    pub fn lend(&self, tensor: &Tensor, name: &str) -> Result<u64> {
        let device = self.device();
        if tensor.accelerator().is_none() || tensor.device() != device || !tensor.is_contiguous() {
            return Err(Error::value(format!("{name} must be a contiguous tensor on {device}")));
        }
        let mut in_use = self.in_use.borrow_mut();
        if !self.is_own() && !in_use.iter().any(|held| held.shares_storage(tensor)) {
            in_use.push(tensor.clone());
        }
        tensor.device_address()
    }

    pub fn device(&self) -> Device {
        self.gpu.device()
    }

    /// How many tensors are in use, and their bytes.
    pub fn load(&self) -> (usize, usize) {
        let in_use = self.in_use.borrow();
        (in_use.len(), in_use.iter().map(Tensor::nbytes).sum())
    }

    /// Makes the worker's later work run after this stream's.
    pub fn join(&self) -> Result<()> {
        self.gpu.stream().follow(&self.stream)?;
        self.in_use.take();
        Ok(())
    }

    /// Holds the stream until the word at `address` equals `value`.
    pub fn wait_for_value(&self, address: u64, value: u64) -> Result<()> {
        let equal = sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_EQ as c_uint;
        let (operations, stream) = (StreamOperations::get()?, self.stream.enter()?);
        // SAFETY: the driver checks the address.
        let status = unsafe { (operations.cuStreamWaitValue64_v2)(stream, address, value, equal) };
        self.stream.driver().check("cuStreamWaitValue64", status)
    }

    /// Tells the L2 cache that this stream's kernels use these bytes only once.
    pub fn set_streaming_policy(&self, address: u64, bytes: usize) -> Result<()> {
        use sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE as MOST;
        let (driver, stream) = (self.stream.driver(), self.stream.bind()?);
        let Device::Cuda(index) = self.device() else { return Ok(()) };
        // It is only advice, so a GPU gets as much of it as it takes.
        let bytes = bytes.min(driver.attribute(driver.device(index)?, MOST)? as usize);
        if bytes == 0 {
            return Ok(());
        }
        let streaming = sys::CUaccessProperty::CU_ACCESS_PROPERTY_STREAMING;
        let mut value = sys::CUstreamAttrValue { pad: [0; 64] };
        value.accessPolicyWindow = sys::CUaccessPolicyWindow {
            base_ptr: std::ptr::without_provenance_mut(address as usize),
            num_bytes: bytes,
            hitRatio: 0.0,
            hitProp: streaming,
            missProp: streaming,
        };
        let window = sys::CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
        let set = StreamOperations::get()?.cuStreamSetAttribute;
        // SAFETY: the value is of that attribute.
        driver.check("cuStreamSetAttribute", unsafe { set(stream, window, &value) })
    }
}

pub(super) fn gpu_of(worker: &Worker) -> Result<Rc<Gpu>> {
    match worker.device() {
        Device::Cpu(_) => Err(Error::runtime(
            "this worker has no GPU yet: call sess.init_ccl(\"nccl\", ...) or init_nvshmem first",
        )),
        device => Gpu::get(device),
    }
}

/// A new stream's handle.
pub(super) fn create(worker: &Worker) -> Result<i64> {
    if CREATED.with_borrow(Vec::len) >= MOST_STREAMS {
        return Err(Error::runtime(format!("a worker has {MOST_STREAMS} streams at most")));
    }
    let lane = Rc::new(Lane::beside(&gpu_of(worker)?)?);
    CREATED.with_borrow_mut(|created| created.push(lane.clone()));
    lane.handle()
}

/// Makes later work on `to` run after what `from` holds now.
pub(super) fn order(from: &Lane, to: &Lane) -> Result<()> {
    if to.is_own() { from.join() } else { to.stream.follow(&from.stream) }
}

/// The stream, for one of NVSHMEM's calls. On a GPU that has failed, that would end the process.
pub(super) fn enter(stream: &Stream) -> Result<CUstream> {
    stream.is_idle()?;
    stream.enter()
}

/// Waits for all of the worker's streams.
pub(super) fn drain(worker: &Worker) -> Result<()> {
    Job::existing().map_or(Ok(()), |job| job.outbox.join())?;
    // A restart then knows of this work, should the wait be interrupted.
    worker.note_device_work();
    worker.wait_for_devices()?;
    // Not joined, since one may wait for a value that only the worker's later work will write.
    for lane in CREATED.with_borrow(Clone::clone) {
        lane.stream.wait()?;
        lane.in_use.take();
    }
    Ok(())
}

/// Whether a created stream has work that does not end.
pub(super) fn is_stuck() -> bool {
    let (created, start) = (CREATED.with_borrow(Clone::clone), Instant::now());
    while !created.iter().all(|lane| lane.stream.is_idle().unwrap_or(true)) {
        if start.elapsed() > LAST_CHANCE {
            return true;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

/// # Safety
/// The stream's GPU can reach `bytes` bytes at both addresses until the copy has run.
pub(super) unsafe fn copy(stream: &Stream, dst: u64, src: u64, bytes: usize) -> Result<()> {
    let (driver, handle) = (stream.driver(), stream.enter()?);
    // SAFETY: the caller's promise.
    driver.check("cuMemcpyDtoDAsync", unsafe {
        (driver.cuMemcpyDtoDAsync_v2)(dst, src, bytes, handle)
    })
}
