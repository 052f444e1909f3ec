//! Disco in cells: sessions, DRefs, and the cell functions that workers run.

mod among;
mod arithmetic;
mod common;
mod compatibility;
mod convert;
mod demonstrations;
mod dref;
mod evaluator;
mod in_worker;
mod one_sided;
mod registry;
mod session;
mod sessions;
mod shape;
mod surroundings;
mod tvm;

pub use convert::{CELL_VALUE, from_local, plain, to_cell, to_remote, unboxed};
pub use dref::{DRefObject, dref_value};
pub use evaluator::Evaluator;
pub use registry::{Replaced, is_compiled, is_reserved, register_compiled, registered_function};
pub use session::{SESSION, SessionObject, count};
pub use sessions::start as start_session;
pub use sessions::{
    check_function, global_function_names, interrupt, prepare, sessions, settle, shutdown,
};
pub use shape::ShapeObject;
pub use tvm::place;

use meshell_lang::Interp;
use meshell_session::Worker;

/// Defines `tvm.runtime.disco`, `tvm_ffi`, and the parts of `tvm` and `meshell` that go with them.
pub fn install(interp: &Interp) {
    interp.define_module("tvm.runtime.disco", |_, module| {
        let sessions = [
            &session::SESSION,
            &session::THREADED_SESSION,
            &session::PROCESS_SESSION,
            &crate::cluster::SOCKET_SESSION,
        ];
        let handles = [&dref::DREF, &dref::DPACKED_FUNC, &dref::DMODULE];
        sessions.into_iter().chain(handles).for_each(|class| module.add_type(class));
        Ok(())
    });
    interp.alias_module("tvm.runtime.disco.session", "tvm.runtime.disco");
    interp.define_module("meshell", |_, module| {
        module.add_functions(in_worker::FUNCTIONS);
        module.add_type(&crate::gpu::kernel::KERNEL);
        module.add_functions(one_sided::FUNCTIONS);
        Ok(())
    });
    arithmetic::install(interp);
    tvm::install(interp);
    compatibility::install(interp);
    crate::views::register::<DRefObject>(interp);
}

/// Gives a worker everything that cells ask of it.
pub fn setup_worker(worker: &Worker) {
    meshell_exec::setup(worker);
    meshell_cuda::setup(worker);
    meshell_mpi::setup(worker);
    demonstrations::register(worker);
    dref::register(worker);
    crate::gpu::register(worker);
    evaluator::register(worker);
}

/// Turns this process into a worker, never to return, if a session started it as one.
pub fn worker_hook() {
    meshell_session::worker_hook(setup_worker);
}
