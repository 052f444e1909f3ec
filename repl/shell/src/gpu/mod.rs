//! GPUs in cells: `tvm.cuda(i)` at the prompt, `%%cuda` and `%gpus`.

pub mod attributes;
pub mod kernel;
mod prompt;
pub mod table;

use crate::Console;
use meshell_api::{Error, ErrorKind, Interrupt, Result, Value};
use meshell_lang::{Interp, Surroundings};
use meshell_session::Worker;
use meshell_tensor::{close_accelerators, set_accelerator_opener};
use prompt::{Hidden, Proxy, Request};
use std::rc::Rc;

pub const COMPILED_CCL: &str = "runtime.disco.compiled_ccl";

/// Has this thread, which is a shell's, reach GPUs through a hidden worker.
pub fn install_at_prompt(interp: &Interp, console: Console, interrupt: Interrupt) {
    let hidden = Rc::new(Hidden::new(console, interrupt, interp.state::<Surroundings>()));
    interp.set_state(hidden.clone());
    close_accelerators();
    set_accelerator_opener(move |device| Ok(Rc::new(Proxy::open(hidden.clone(), device.index())?)));
}

pub fn register(worker: &Worker) {
    prompt::register(worker);
    kernel::register(worker);
    table::register(worker);
}

/// Waits for the prompt's own GPU work, if there is any.
pub fn settle(interp: &Interp) -> Result<()> {
    interp.try_state::<Hidden>().map_or(Ok(()), |hidden| hidden.settle())
}

/// Waits for the GPU work of this evaluator, be it the prompt's or a worker's.
pub fn finish(interp: &Interp) -> Result<()> {
    Worker::current().map_or_else(|| settle(interp), |worker| worker.wait_for_devices())
}

/// After an interrupt, keeps the next cell from waiting for the work of the last.
pub fn abandon(interp: &Interp) {
    let running = interp.try_state::<Hidden>().and_then(|hidden| hidden.running());
    running.inspect(|process| process.busy.borrow_mut().clear());
}

pub fn shutdown(interp: &Interp) {
    interp.try_state::<Hidden>().inspect(|hidden| hidden.shutdown());
}

/// The best back end that a new worker would have.
pub fn compiled_ccl(interp: &Interp) -> Result<String> {
    match interp.try_state::<Hidden>().map(|hidden| hidden.process()) {
        Some(Ok(process)) => process.ask(Request::CompiledCcl)?.try_into(),
        Some(Err(error)) if error.kind == ErrorKind::Interrupted => Err(error),
        // A program that cannot start process workers has only threads on the CPU.
        _ => Ok(meshell_session::ENGINE.to_owned()),
    }
}

/// Fails, saying what to install, unless a worker would have NVSHMEM and a GPU.
pub fn check_nvshmem(interp: &Interp) -> Result<()> {
    match Worker::current() {
        Some(_) => meshell_cuda::nvshmem::check_available(),
        None => ask(interp, Request::HasNvshmem).map(drop),
    }
}

/// A new id for NVSHMEM. The hidden worker listens behind it, since only that follows `os.environ`.
pub fn nvshmem_uid(interp: &Interp) -> Result<Vec<i64>> {
    match ask(interp, Request::NvshmemUid)? {
        Value::Shape(numbers) => Ok(numbers),
        _ => Err(Error::runtime("the hidden worker gave no id")),
    }
}

fn ask(interp: &Interp, request: Request) -> Result<Value> {
    let hidden = interp.try_state::<Hidden>();
    hidden.ok_or_else(|| Error::runtime("this only works at the prompt"))?.process()?.ask(request)
}
