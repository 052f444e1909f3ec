//! What `init_ccl` chooses among, and the device that the choice gives a worker.

use super::{Args, Local, Worker};
use crate::ENGINE;
use meshell_api::{Device, Error, Result};
use meshell_tensor::Accelerator;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

pub(crate) const INIT_CCL: &str = "meshell.init_ccl";

/// A way to keep tensors and run collectives, which `init_ccl` selects by name.
pub trait BackEnd {
    /// Whether this machine has what it needs.
    fn is_available(&self) -> bool;

    /// Makes this the worker's back end, and returns where the worker now keeps its tensors.
    /// `devices` is empty or has an entry for each worker.
    ///
    /// All workers call this at once, so it may use collectives. They do so again after a restart,
    /// and to go back when another choice has failed on some of them.
    fn start(&self, worker: &Worker, devices: &[usize]) -> Result<Device>;

    /// Called when another back end has started in its place.
    fn stop(&self, _worker: &Worker) {}

    /// Waits for the work queued on one of the worker's devices, and stops at an interrupt.
    fn wait(&self, _worker: &Worker, accelerator: &dyn Accelerator) -> Result<()> {
        accelerator.wait()
    }
}

#[derive(Default)]
pub(super) struct BackEnds {
    known: RefCell<BTreeMap<String, Rc<dyn BackEnd>>>,
    chosen: RefCell<Option<String>>,
}

impl BackEnds {
    /// The one in use, unless that is the CPU's.
    pub fn current(&self) -> Option<Rc<dyn BackEnd>> {
        self.known.borrow().get(self.chosen.borrow().as_ref()?).cloned()
    }

    pub fn clear(&self) {
        self.known.take();
    }

    fn missing(&self, name: &str) -> Error {
        let known = self.known.borrow();
        let names = [ENGINE].into_iter().chain(known.keys().map(String::as_str));
        let names: Vec<String> = names.map(|name| format!("{name:?}")).collect();
        let choices = match &names[..] {
            [only] => format!("there is only {only}"),
            _ => format!("there are {}", names.join(", ")),
        };
        match name {
            "nccl" | "mpi" => Error::runtime(format!(
                "the workers' setup did not register the {name} back end; {choices}"
            )),
            "rccl" => Error::runtime(format!(
                "the {name} back end is not in this version of meshell; {choices}"
            )),
            _ => Error::value(format!("unknown back end {name:?}; {choices}")),
        }
    }
}

impl Worker {
    /// Lets `init_ccl(name, ...)` choose `back_end`.
    pub fn register_back_end(&self, name: &str, back_end: Rc<dyn BackEnd>) {
        self.back_ends.known.borrow_mut().insert(name.to_owned(), back_end);
    }

    /// Gives each collective the further name `runtime.disco.BACK_END.NAME`, which Disco has too.
    pub fn name_collectives_after(&self, back_end: &str) -> Result<()> {
        let (prefix, names) = (format!("runtime.disco.{ENGINE}."), self.function_names());
        let shorts = names.iter().filter_map(|name| name.strip_prefix(&prefix));
        for short in shorts.chain(["sync_worker"]) {
            let general = self.function(&format!("runtime.disco.{short}"));
            let function = general.or_else(|_| self.function(&format!("{prefix}{short}")))?;
            self.define(&format!("runtime.disco.{back_end}.{short}"), function);
        }
        Ok(())
    }

    /// The name of the back end in use.
    pub fn back_end(&self) -> String {
        self.back_ends.chosen.borrow().clone().unwrap_or_else(|| ENGINE.to_owned())
    }

    /// Where this worker keeps its tensors: [`host`](Self::host) until `init_ccl` gives it a GPU.
    pub fn device(&self) -> Device {
        self.post().device(self.rank)
    }

    /// Moves this worker to a GPU without `init_ccl`, as initialising NVSHMEM does in Disco.
    pub fn set_device(&self, device: Device) {
        self.post().set_device(device);
    }

    /// The device of this worker's host tensors.
    pub fn host(&self) -> Device {
        Device::Cpu(self.rank as u32)
    }

    /// The back end that was chosen, or else the best that could be.
    pub fn compiled_ccl(&self) -> String {
        let best = || {
            let known = self.back_ends.known.borrow();
            // From the end, which puts "nccl" before "mpi".
            known.iter().rfind(|(_, it)| it.is_available()).map(|(name, _)| name.clone())
        };
        self.back_ends.chosen.borrow().clone().or_else(best).unwrap_or_else(|| ENGINE.to_owned())
    }

    pub(crate) fn init_ccl(&self, args: Args) -> Result<Local> {
        let (name, devices) = (args.str(0, "ccl")?, args.sizes(1, "devices")?);
        let back_end = self.back_ends.known.borrow().get(name).cloned();
        if back_end.is_none() && name != ENGINE {
            return Err(self.back_ends.missing(name));
        }
        if !devices.is_empty() && devices.len() != self.world_size() {
            return Err(Error::value(format!(
                "give no device or one for each of the {} workers, not {}",
                self.world_size(),
                devices.len()
            )));
        }
        let device = back_end.map_or(Ok(self.host()), |back_end| back_end.start(self, &devices))?;
        if let Some(replaced) = self.back_ends.current().filter(|_| self.back_end() != name) {
            replaced.stop(self);
        }
        self.back_ends.chosen.replace(Some(name.to_owned()));
        self.post().set_device(device);
        Ok(Local::None)
    }
}
