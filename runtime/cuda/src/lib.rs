//! NVIDIA GPUs. Every library is opened at run time, so this builds with no CUDA installed, and
//! nothing is opened until a GPU is asked for.
//!
//! Types and signatures are cudarc's. The calls go through [`library`]'s own tables, because
//! cudarc panics at a missing symbol and cannot be told where a library is.
#![warn(missing_docs)]

pub mod compile;
pub mod cublas;
pub mod device;
pub mod driver;
mod environment;
pub mod kernels;
pub mod library;
pub mod nccl;
pub mod nvml;
pub mod nvshmem;
pub mod report;

pub use device::Gpu;

use meshell_session::Worker;
use std::rc::Rc;

/// Gives a worker GPUs. It opens nothing.
pub fn setup(worker: &Worker) {
    enable();
    nccl::register(worker);
    nvshmem::register(worker);
}

/// Lets this thread's tensors be on GPUs. It opens nothing.
pub fn enable() {
    meshell_tensor::set_accelerator_opener(|device| Ok(Rc::new(Gpu::open(device.index())?)));
}
