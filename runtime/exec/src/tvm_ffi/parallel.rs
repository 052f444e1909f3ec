//! Runs the parallel loops of TVM's kernels on this worker's share of the cores.
//!
//! TVM's own pool would give each worker a thread for every core, pin all those pools to the same
//! cores, and spin between loops while other workers compute.

use super::abi::{self, Handle};
use meshell_session::{Fault, Worker};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::ffi::c_int;
use std::sync::Barrier;

/// TVM's `TVMParallelGroupEnv`.
#[repr(C)]
struct Team<'a> {
    barrier: &'a Barrier,
    size: i32,
}

type Task = unsafe extern "C" fn(c_int, &Team, Handle) -> c_int;

thread_local! {
    static POOL: Option<ThreadPool> = pool();
}

pub fn install() -> Result<(), Fault> {
    // SAFETY: these have the signatures of tvm/runtime/c_backend_api.h.
    unsafe {
        abi::provide(c"__TVMBackendParallelLaunch", launch as *const _)?;
        abi::provide(c"__TVMBackendParallelBarrier", barrier as *const _)
    }
}

/// `None` where a loop should run on the calling thread, as one inside another does.
fn pool() -> Option<ThreadPool> {
    let asked = std::env::var("TVM_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = Worker::current().map_or(1, |worker| worker.world_size());
    let threads = asked.unwrap_or(cores / workers).min(cores);
    if threads < 2 || rayon_core::current_thread_index().is_some() {
        return None;
    }
    ThreadPoolBuilder::new().num_threads(threads).build().ok()
}

/// A task takes its part of the loop from the team's size, so any size computes the whole.
unsafe extern "C" fn launch(task: Task, captured: Handle, _size_hint: c_int) -> c_int {
    let captured = captured.expose_provenance();
    let run = |index: usize, team: &Team| {
        // SAFETY: TVM compiled the task to run on `captured`, once for each member of a team.
        unsafe { task(index as c_int, team, std::ptr::with_exposed_provenance_mut(captured)) }
    };
    POOL.with(|pool| {
        let size = pool.as_ref().map_or(1, ThreadPool::current_num_threads);
        let team = Team { barrier: &Barrier::new(size), size: size as i32 };
        let Some(pool) = pool else { return run(0, &team) };
        // An error belongs to the thread that raised it, so it is carried to this one.
        let failures = pool.broadcast(|thread| {
            let fault = abi::check(run(thread.index(), &team)).err();
            fault.map(|Fault(facts)| (facts.exception, facts.message))
        });
        let first = failures.into_iter().flatten().next();
        first.map_or(0, |(exception, message)| abi::raise(&exception, &message))
    })
}

extern "C" fn barrier(_index: c_int, team: &Team) -> c_int {
    team.barrier.wait();
    0
}
