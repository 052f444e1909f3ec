//! One GPU as one thread uses it. Nothing here blocks behind a kernel, not even a drop.

mod context;
mod memory;
mod modules;
mod staging;
mod stream;

pub use modules::Module;
pub use stream::{Event, Stream, Watcher};

use crate::compile::{Binary, Program};
use crate::cublas::Blas;
use crate::driver::{CUfunction, Properties};
use crate::kernels::Builtins;
use crate::nvshmem::Linked;
use context::Context;
use memory::Allocator;
use meshell_api::{DType, Device, Error, Result};
use meshell_tensor::{Accelerator, DeviceMemory, Grid, KernelId, Sketch, Summary, Tensor};
use modules::Modules;
use staging::Staging;
use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

/// A GPU with a stream of this thread's own.
pub struct Gpu {
    properties: Properties,
    blas: Blas,
    pub(crate) builtins: Builtins,
    pub(crate) linked: Linked,
    /// What `load` returned, by its source and then its names.
    loaded: RefCell<HashMap<String, HashMap<String, Vec<KernelId>>>>,
    modules: Modules,
    staging: Staging,
    allocator: Rc<Allocator>,
    stream: Rc<Stream>,
}

impl Gpu {
    /// Opens `cuda:index` with a new stream. [`Gpu::get`] finds the one that tensors use.
    pub fn open(index: u32) -> Result<Self> {
        let stream = Rc::new(Stream::new(Rc::new(Context::open(index)?))?);
        Ok(Self {
            properties: stream.driver().properties(index)?,
            blas: Blas::new(stream.clone()),
            builtins: Builtins::default(),
            linked: Linked::default(),
            loaded: RefCell::default(),
            modules: Modules::new(stream.clone()),
            staging: Staging::new(stream.clone())?,
            allocator: Allocator::new(stream.clone()),
            stream,
        })
    }

    /// This thread's GPU for `device`, opened at first use.
    pub fn get(device: Device) -> Result<Rc<Self>> {
        Self::behind(&meshell_tensor::accelerator(device)?)
    }

    /// The GPU that `accelerator` is.
    pub fn behind(accelerator: &Rc<dyn Accelerator>) -> Result<Rc<Self>> {
        (accelerator.clone() as Rc<dyn Any>).downcast().map_err(|_| {
            Error::runtime(format!("{} is driven by another process", accelerator.device()))
        })
    }

    /// The stream that all work on its tensors is ordered by.
    pub fn stream(&self) -> &Rc<Stream> {
        &self.stream
    }

    /// Its model, architecture and size.
    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    /// Its free bytes, without the pool's spare ones, and all its bytes.
    pub fn free_and_total(&self) -> Result<(usize, usize)> {
        self.allocator.free_and_total()
    }

    /// Frees the pool's spare bytes, for a library that allocates outside it.
    pub(crate) fn trim(&self) {
        self.stream.context.trim();
    }

    /// Loads compiled code, after a wait for the queued work.
    pub fn load_binary(&self, binary: &Binary) -> Result<Module> {
        let module = self.modules.load(binary)?;
        if binary.uses_nvshmem {
            self.linked.add(self, module.clone())?;
        }
        Ok(module)
    }

    /// The driver's handle of `kernel`, for a launch with that much dynamic shared memory.
    pub fn function(&self, kernel: KernelId, shared_bytes: u32) -> Result<CUfunction> {
        self.modules.function(kernel, shared_bytes)
    }

    /// Reads device memory that no tensor holds, after the queued work.
    ///
    /// # Safety
    /// The GPU has as many bytes at `address`.
    pub unsafe fn download(&self, bytes: &mut [u8], address: u64) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.staging.download(bytes, address) }
    }

    fn copy_between_devices(&self, dst: &Tensor, src: &Tensor) -> Result<()> {
        let owner = |it: &Tensor| it.accelerator().map(Self::behind).transpose();
        let (target, source, bytes) = (dst.device_address()?, src.device_address()?, dst.nbytes());
        let (to, from) = (owner(dst)?, owner(src)?);
        let [to, from] = [&to, &from].map(|gpu| &gpu.as_deref().unwrap_or(self).stream);
        let (driver, is_local) = (to.driver(), Rc::ptr_eq(to, from));
        if !is_local {
            to.follow(from)?;
        }
        let stream = to.enter()?;
        // SAFETY: both tensors are contiguous and have that many bytes.
        driver.check("a copy between GPU tensors", unsafe {
            if to.context() == from.context() {
                (driver.cuMemcpyDtoDAsync_v2)(target, source, bytes, stream)
            } else {
                (driver.cuMemcpyPeerAsync)(
                    target,
                    to.context(),
                    source,
                    from.context(),
                    bytes,
                    stream,
                )
            }
        })?;
        // The source must not be overwritten or freed before it has been read.
        if is_local { Ok(()) } else { from.follow(to) }
    }
}

impl Accelerator for Gpu {
    fn device(&self) -> Device {
        Device::Cuda(self.stream.context.index)
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Box<dyn DeviceMemory>> {
        Ok(Box::new(self.allocator.allocate(bytes, zeroed)?))
    }

    fn transfer(&self, dst: &Tensor, src: &Tensor) -> Result<()> {
        if dst.nbytes() != src.nbytes() || !dst.is_contiguous() || !src.is_contiguous() {
            return Err(Error::value("a transfer is between contiguous tensors of one size"));
        }
        match (dst.accelerator(), src.accelerator()) {
            _ if dst.nbytes() == 0 => Ok(()),
            (Some(_), Some(_)) => self.copy_between_devices(dst, src),
            (_, None) => src.with_bytes(|bytes| {
                // SAFETY: the tensors have the same number of bytes.
                unsafe { self.staging.upload(dst.device_address()?, bytes) }
            })?,
            (None, _) => dst.with_bytes_mut(|bytes| {
                // SAFETY: as above.
                unsafe { self.staging.download(bytes, src.device_address()?) }
            })?,
        }
    }

    fn rearrange(&self, dst: &Tensor, src: &Tensor) -> Result<()> {
        crate::kernels::rearrange(self, dst, src)
    }

    fn matmul(&self, out: &Tensor, a: &Tensor, b: &Tensor) -> Result<()> {
        self.blas.matmul(out, a, b)
    }

    fn multiplies(&self, inputs: DType, out: DType) -> bool {
        crate::cublas::multiplies(inputs, out, self.properties.architecture)
    }

    fn summary(&self, tensor: &Tensor) -> Result<Summary> {
        crate::kernels::summary(self, tensor)
    }

    fn sketch(&self, tensor: &Tensor, range: [f64; 2], bins: usize) -> Result<Sketch> {
        crate::kernels::sketch(self, tensor, range, bins)
    }

    fn load(&self, source: &str, names: &[&str]) -> Result<Vec<KernelId>> {
        let list = names.join("\n");
        if let Some(known) = self.loaded.borrow().get(source).and_then(|it| it.get(&list)) {
            return Ok(known.clone());
        }
        let binary = Program::new(source, names).compile(self.properties.architecture)?;
        let kernels = self.load_binary(&binary)?.kernels;
        self.loaded
            .borrow_mut()
            .entry(source.to_owned())
            .or_default()
            .insert(list, kernels.clone());
        Ok(kernels)
    }

    unsafe fn launch(&self, kernel: KernelId, grid: Grid, parameters: &[&[u8]]) -> Result<()> {
        self.linked.check(kernel)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.modules.launch(&self.stream, kernel, grid, parameters) }
    }

    fn wait(&self) -> Result<()> {
        self.stream.wait().map(|()| self.allocator.release_dropped())
    }
}
