//! NVSHMEM: memory that every GPU of a job can reach, from the host or from inside a kernel.
//!
//! The library answers most mistakes by ending the process or by waiting for ever. So nothing
//! reaches it that has not been checked, and no collective call that has not been matched.

pub mod abi;
mod blocking;
mod collectives;
mod functions;
mod heap;
mod job;
pub mod link;
mod modules;
mod one_sided;
mod settings;
mod streams;
mod transfers;

pub use functions::{PREFIX, UID_FUNCTION, function_names};
pub(crate) use modules::Linked;
pub use streams::StreamOperations;

use crate::driver::Driver;
use meshell_api::Result;
use meshell_session::Worker;
use std::rc::Rc;

/// Gives `worker` NVSHMEM's functions, and symmetric memory on its GPU. It opens nothing.
pub fn register(worker: &Worker) {
    functions::register(worker);
    worker.set_one_sided(Rc::new(one_sided::Engine::default()));
}

/// Fails, saying what to install, unless this machine has NVSHMEM and a GPU.
pub fn check_available() -> Result<()> {
    Driver::started()?;
    abi::Nvshmem::get().map(drop)
}
