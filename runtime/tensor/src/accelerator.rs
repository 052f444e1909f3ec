//! What a device with memory of its own has to offer. Everything else is built on this.

use crate::{Sketch, Summary, Tensor};
use meshell_api::{DType, Device, Result};
use std::any::Any;

/// A block of a device's memory. Dropping it frees it once the work queued so far has run.
pub trait DeviceMemory: Any {
    /// The first byte, as the device's kernels see it. The host cannot read it.
    fn address(&self) -> u64;

    /// Fails if the block is gone, as it is when the process that held it has ended.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// A kernel that an [`Accelerator`] has loaded, valid for that accelerator alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId(pub u64);

/// The threads of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Blocks along x, y and z.
    pub blocks: [u32; 3],
    /// Threads of each block along x, y and z.
    pub threads: [u32; 3],
    /// Dynamic shared memory of each block.
    pub shared_bytes: u32,
}

/// One GPU as one thread uses it. Its work is queued and runs in order.
pub trait Accelerator: Any {
    /// Which device this is.
    fn device(&self) -> Device;

    /// At least `bytes` bytes, which may be 0. They hold zeros if `zeroed`, and anything if not.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Box<dyn DeviceMemory>>;

    /// Copies between contiguous tensors of one dtype and size, at least one of them on this
    /// device. A host tensor has been read, or written, when this returns.
    fn transfer(&self, dst: &Tensor, src: &Tensor) -> Result<()>;

    /// Copies between tensors of one shape on this device, with any strides and dtypes.
    fn rearrange(&self, dst: &Tensor, src: &Tensor) -> Result<()>;

    /// `out[i] = a[i] @ b[i]` for 3-D tensors on this device. `out` is contiguous; the matrices
    /// of `a` and `b` are row-major or column-major, and their first stride may be 0.
    fn matmul(&self, out: &Tensor, a: &Tensor, b: &Tensor) -> Result<()>;

    /// Whether [`matmul`](Self::matmul) takes these dtypes.
    fn multiplies(&self, inputs: DType, out: DType) -> bool;

    /// [`Tensor::summary`], computed on the device.
    fn summary(&self, tensor: &Tensor) -> Result<Summary>;

    /// [`Tensor::sketch`], computed on the device.
    fn sketch(&self, tensor: &Tensor, range: [f64; 2], bins: usize) -> Result<Sketch>;

    /// Compiles CUDA C, or finds it in a cache, and loads the kernels of these names.
    fn load(&self, source: &str, names: &[&str]) -> Result<Vec<KernelId>>;

    /// Queues a kernel. Each parameter is given as the bytes of its value.
    ///
    /// # Safety
    /// The parameters have the kernel's types, and it touches only memory that they point into.
    unsafe fn launch(&self, kernel: KernelId, grid: Grid, parameters: &[&[u8]]) -> Result<()>;

    /// Waits for the queued work and reports its failure. It stops at an interrupt.
    fn wait(&self) -> Result<()>;
}
