//! The `"nccl"` back end: each worker keeps its tensors on a GPU, and NCCL carries collectives.
//!
//! The session matches calls and decides when to abort. Communicators are made at first use.

mod communicator;
mod engine;
mod library;
mod reduce;
mod sharing;

pub use library::{Config, NCCL, Nccl};

use crate::device::Gpu;
use crate::driver::Driver;
use engine::NcclEngine;
use meshell_api::{Device, Error, Result, text};
use meshell_session::{BackEnd, Worker};
use meshell_tensor::Tensor;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The name that `init_ccl` knows it by.
pub const NAME: &str = "nccl";

/// Lets `init_ccl("nccl")` be called on this worker.
pub fn register(worker: &Worker) {
    worker.register_back_end(NAME, Rc::new(NcclBackEnd));
}

/// Whether this machine has a GPU and NCCL.
pub fn is_available() -> bool {
    Driver::started().is_ok() && Nccl::usable().is_ok()
}

struct NcclBackEnd;

impl BackEnd for NcclBackEnd {
    fn is_available(&self) -> bool {
        is_available()
    }

    fn start(&self, worker: &Worker, devices: &[usize]) -> Result<Device> {
        let gpus = Driver::started()?.device_count()? as usize;
        let nccl = Nccl::usable()?;
        let devices = choose_devices(worker, devices, gpus)?;
        check_environment()?;
        sharing::allow(nccl, worker, &devices)?;
        let device = Device::Cuda(devices[&worker.rank()] as u32);
        worker.set_engine(Some(NcclEngine::new(nccl, Gpu::get(device)?)))?;
        worker.name_collectives_after(NAME).map(|()| device)
    }

    fn stop(&self, worker: &Worker) {
        // This fails only at an interrupt, and an engine that is left in place does no harm.
        let _ = worker.set_engine(None);
    }
}

/// Refuses the variables that override what a communicator is made with, and so could hang it.
fn check_environment() -> Result<()> {
    let why = if std::env::var_os("NCCL_COMM_ID").is_some() {
        "NCCL_COMM_ID gives every communicator one address, and each needs its own"
    } else if std::env::var_os("NCCL_COMM_BLOCKING").is_some_and(|value| value == "1") {
        "NCCL_COMM_BLOCKING=1 makes waits that Ctrl-C cannot end"
    } else {
        return Ok(());
    };
    Err(Error::runtime(format!("{why}; start meshell without that variable")))
}

/// The GPU of each worker of this node. Without a list, a worker takes that of its local rank.
fn choose_devices(worker: &Worker, given: &[usize], gpus: usize) -> Result<BTreeMap<usize, usize>> {
    let beside: Vec<usize> = (0..worker.world_size()).filter(|&it| worker.is_beside(it)).collect();
    let first_local = worker.local_rank() - (worker.rank() - beside[0]);
    // A launcher that gives each task a GPU of its own shows it only that one.
    let is_bound =
        beside.len() == 1 && gpus == 1 && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some();
    let first = if is_bound { 0 } else { first_local };
    let (workers, given) =
        (first + beside.len(), given.get(beside[0]..beside[0] + beside.len()).unwrap_or_default());
    let there_are = format!("this machine shows {}", text::count(gpus, "GPU"));
    if let Some(missing) = given.iter().find(|&&device| device >= gpus) {
        let known = text::ranges(&(0..gpus).collect::<Vec<_>>());
        return Err(Error::value(format!("there is no cuda:{missing}: {there_are}, cuda:{known}")));
    }
    if given.is_empty() && workers > gpus {
        let ranks = 0..worker.world_size();
        let shared: String = ranks.map(|rank| format!(", {}", rank % gpus.max(1))).collect();
        let place = if worker.num_nodes() > 1 { " on one machine" } else { "" };
        return Err(Error::value(format!(
            "the session has {workers} workers{place} and {there_are}; to share, name each worker's \
             GPU: init_ccl(\"{NAME}\"{shared})"
        )));
    }
    let devices = if given.is_empty() { (first..workers).collect() } else { given.to_vec() };
    Ok(beside.into_iter().zip(devices).collect())
}

/// A contiguous tensor as flat parts, each with its position. The last may be short or empty.
fn parts(tensor: &Tensor, count: usize) -> Result<Vec<(usize, Tensor)>> {
    let (flat, size) = (tensor.ravel()?, tensor.size());
    let start = |part: usize| (part * size.div_ceil(count)).min(size);
    (0..count).map(|part| Ok((part, flat.narrow(0, start(part)..start(part + 1))?))).collect()
}
