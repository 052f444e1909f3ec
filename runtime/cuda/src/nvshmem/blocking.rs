//! NVSHMEM's calls that wait for the other PEs, which nothing can cancel.
//!
//! Each runs on a thread of its own, so that the worker can give it up at an interrupt or a loss.
//! The library then stays in that call, and is of no more use in this process.

use super::abi::Nvshmem;
use crate::Gpu;
use meshell_api::{Error, Result};
use meshell_session::Worker;
use std::cell::RefCell;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(5);
/// All workers are in the call, so it will nearly always end, and giving up costs a restart.
const GRACE: Duration = Duration::from_millis(100);

thread_local! {
    static RUIN: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Why the library cannot be called again in this process.
pub(super) fn ruin() -> Option<String> {
    RUIN.with_borrow(Clone::clone)
}

/// Fails if there is a [`ruin`].
pub(super) fn check_usable() -> Result<()> {
    ruin().map_or(Ok(()), |why| {
        Err(Error::runtime(format!(
            "{why}\n  this process cannot use NVSHMEM again; sess.restart() starts new workers"
        )))
    })
}

/// Records a [`ruin`], and returns its error.
pub(super) fn give_up(why: String) -> Error {
    RUIN.set(Some(why));
    check_usable().err().unwrap_or_else(Error::interrupted)
}

/// Runs `call` in the context of `gpu`. `what` names it, such as `allocation`. The workers
/// meet before and after it.
pub(super) fn run<T: Send + 'static>(
    worker: &Worker,
    gpu: &Gpu,
    what: &str,
    call: impl FnOnce(&Nvshmem) -> T + Send + 'static,
) -> Result<T> {
    let name = format!("NVSHMEM's {what}");
    let (library, driver) = (Nvshmem::get()?, gpu.stream().driver());
    let (context, (sender, receiver)) = (gpu.stream().context().expose_provenance(), channel());
    let work = move || {
        // SAFETY: the GPU stays open from the first of these calls to the last.
        let status =
            unsafe { (driver.cuCtxSetCurrent)(std::ptr::with_exposed_provenance_mut(context)) };
        let _ = sender.send(driver.check("cuCtxSetCurrent", status).map(|()| call(library)));
    };
    // A C program's main thread has this much stack.
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(work);
    thread.map_err(|error| give_up(format!("{name} could not start: {error}")))?;
    let mut stopped_at = None;
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(give_up(format!("{name} failed")));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Err(stop) = worker.check_interrupt().and_then(|()| worker.require_peers(&name))
            && stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE
        {
            give_up(format!("{name} was stopped while it waited for the other PEs"));
            return Err(stop);
        }
    }
}
