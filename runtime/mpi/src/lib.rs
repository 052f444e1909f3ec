//! MPI, opened at run time, as the engine of CPU collectives: `init_ccl("mpi")`.
//!
//! The session matches calls before they come here. MPI moves the bytes with its non-blocking
//! collectives, which are polled, and meshell's own kernel does the arithmetic. So every dtype
//! works, and the results have the same bits as those of `"cpu"`.
#![warn(missing_docs)]

mod back_end;
mod ballot;
mod engine;
mod find;
mod launcher;
mod library;
mod rounds;
mod runtime;
mod transfer;

pub use find::OVERRIDE;

use meshell_api::Result;
use meshell_session::Worker;
use std::rc::Rc;

/// The name that `init_ccl` knows it by.
pub const NAME: &str = "mpi";

/// Lets `init_ccl("mpi")` be called on this worker. Nothing is opened until then.
pub fn setup(worker: &Worker) {
    worker.register_back_end(NAME, Rc::new(back_end::MpiBackEnd::default()));
}

/// The version, ABI and file of the MPI that a worker on this machine would open.
pub fn describe() -> Result<String> {
    let library = find::library(launcher::Task::of_this_process().map(|task| task.launcher))?;
    Ok(format!("{}, {} ABI  {}", library.version, library.abi.name(), library.path.display()))
}
