//! Loaded code that calls NVSHMEM, which must be told where the heap is before it can run.

use super::blocking::check_usable;
use super::job::Job;
use super::streams;
use crate::Gpu;
use crate::device::Module;
use meshell_api::{Error, Result};
use meshell_session::Worker;
use meshell_tensor::KernelId;
use std::cell::{Cell, RefCell};

/// One GPU's modules that were linked with NVSHMEM. They outlive a job, and join the next.
#[derive(Default)]
pub(crate) struct Linked {
    modules: RefCell<Vec<Module>>,
    /// The library knows the first this many.
    registered: Cell<usize>,
}

impl Linked {
    /// Takes a module that `gpu` has just loaded.
    pub fn add(&self, gpu: &Gpu, module: Module) -> Result<()> {
        self.modules.borrow_mut().push(module);
        let job = Job::existing().filter(|job| std::ptr::eq(job.gpu.as_ref(), gpu));
        match (job, Worker::current()) {
            (Some(job), Some(worker)) => job.register_modules(&worker),
            _ => Ok(()),
        }
    }

    /// Fails if `kernel` would follow NVSHMEM's pointers before they are set.
    #[inline]
    pub fn check(&self, kernel: KernelId) -> Result<()> {
        let modules = self.modules.borrow();
        if !modules[self.registered.get()..].iter().any(|it| it.kernels.contains(&kernel)) {
            return Ok(());
        }
        check_usable()?;
        Err(Error::runtime(
            "this kernel uses NVSHMEM, which is not initialised on its GPU; in a ProcessSession, \
             call sess.symmetric or runtime.disco.nvshmem.init_nvshmem first",
        ))
    }
}

impl Job {
    pub fn register_modules(&self, worker: &Worker) -> Result<()> {
        let Linked { modules, registered } = &self.gpu.linked;
        if registered.get() == modules.borrow().len() {
            return Ok(());
        }
        check_usable()?;
        // The library waits for the whole GPU, where nothing could interrupt it.
        streams::drain(worker)?;
        self.gpu.stream().bind()?;
        for module in &modules.borrow()[registered.get()..] {
            // SAFETY: the library is ready, and the module is loaded in the current context.
            let status = unsafe { (self.library.nvshmemx_cumodule_init)(module.handle) };
            if status != 0 {
                return Err(Error::runtime(format!(
                    "NVSHMEM refused a kernel's module (error {status}); libnvshmem_device.a must \
                     be of the same release as {}",
                    self.library.library.path().display()
                )));
            }
            registered.set(registered.get() + 1);
        }
        Ok(())
    }

    pub fn unregister_modules(&self) -> Result<()> {
        let Linked { modules, registered } = &self.gpu.linked;
        self.gpu.stream().bind()?;
        for module in &modules.borrow()[..registered.take()] {
            // SAFETY: the module is registered, and none of its kernels is queued. It fails only
            // for a module that it does not know, which is as good.
            unsafe { (self.library.nvshmemx_cumodule_finalize)(module.handle) };
        }
        Ok(())
    }
}
