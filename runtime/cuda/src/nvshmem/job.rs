//! This process as a PE: joining a job, and leaving it.
//!
//! Before a call that waits for the other PEs, every worker empties its GPU's queues and all meet
//! on the host. A mistake or an interrupt up to that point leaves the library as it was.

use super::abi::{self, InitAttributes, Nvshmem, UniqueId};
use super::blocking::{self, check_usable, give_up};
use super::heap::Heap;
use super::settings;
use super::streams::{self, Lane};
use crate::Gpu;
use crate::driver::Driver;
use meshell_api::{Device, Error, Result};
use meshell_session::{Stream, Worker};
use meshell_tensor::Accelerator;
use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::rc::Rc;

thread_local! {
    // Never dropped: leaving a job waits for the other PEs, which may have ended already.
    static JOB: ManuallyDrop<RefCell<Option<Rc<Job>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
    static SPENT_IDS: RefCell<Vec<UniqueId>> = const { RefCell::new(Vec::new()) };
}

/// Which of a job's PEs are this session's workers.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    pub pes: usize,
    /// The PE that worker 0 is.
    pub first: usize,
}

/// A ready library.
pub(super) struct Job {
    pub library: &'static Nvshmem,
    pub gpu: Rc<Gpu>,
    pub span: Span,
    pub pe: usize,
    pub shares_gpus: bool,
    /// How many of the session's workers are on this GPU.
    pub tenants: usize,
    pub heap: Heap,
    /// Where puts and signals run beside the worker's other work.
    pub outbox: Lane,
}

impl Job {
    pub fn existing() -> Option<Rc<Self>> {
        JOB.with(|job| job.borrow().clone())
    }

    /// The job that the program has started.
    pub fn current(worker: &Worker) -> Result<Rc<Self>> {
        require_process(worker)?;
        check_usable()?;
        Self::existing().ok_or_else(|| {
            Error::runtime(
                "NVSHMEM is not initialised: call runtime.disco.nvshmem.init_nvshmem(uid, \
                 num_workers, 0) first, with a uid from init_nvshmem_uid",
            )
        })
    }

    /// The current job, or else a new one of this session's workers.
    pub fn started(worker: &Worker) -> Result<Rc<Self>> {
        require_process(worker)?;
        if Self::existing().is_none() {
            check_usable()?;
            settings::choose(worker, "init_nvshmem_uid", worker.device(), worker.world_size())?;
            let own = if worker.rank() == 0 { UniqueId::new()?.to_numbers() } else { vec![] };
            let own: Vec<u8> = own.into_iter().flat_map(i64::to_le_bytes).collect();
            let shared = worker.agree("init_nvshmem_uid", &own)?.swap_remove(0);
            let numbers: Vec<_> =
                shared.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect();
            let span = Span { pes: worker.world_size(), first: 0 };
            Self::join(worker, UniqueId::from_numbers(&numbers)?, span)?;
        }
        Self::current(worker)
    }

    pub fn join(worker: &Worker, id: UniqueId, span: Span) -> Result<()> {
        require_process(worker)?;
        check_usable()?;
        let (Span { pes, first }, workers) = (span, worker.world_size());
        if first.saturating_add(workers) > pes || c_int::try_from(pes).is_err() {
            return Err(Error::value(format!(
                "{workers} workers from PE {first} on do not fit a job of {pes} PEs; \
                 for this session alone, pass (uid, {workers}, 0)"
            )));
        }
        if let Some(job) = Self::existing() {
            return match job.span == span {
                true => job.check_device(worker.device()),
                false => Err(Error::runtime(format!(
                    "NVSHMEM is already initialised, with {} PEs; call finalize_nvshmem first",
                    job.span.pes
                ))),
            };
        }
        if SPENT_IDS.with_borrow(|spent| spent.contains(&id)) {
            return Err(Error::value("a uid serves one job only; call init_nvshmem_uid again"));
        }
        let (library, pe) = (Nvshmem::get()?, first + worker.rank());
        let gpu = Gpu::get(match worker.device() {
            Device::Cpu(_) => Device::Cuda(pe as u32 % Driver::started()?.device_count()?.max(1)),
            device => device,
        })?;
        let outbox = Lane::beside(&gpu)?;
        streams::drain(worker)?;
        let call = format!("init_nvshmem(uid, {pes}, {first})");
        let tenants = settings::choose(worker, &call, gpu.device(), pes)?;
        if worker.agree(&call, &id.internal)?.iter().any(|theirs| *theirs != id.internal) {
            return Err(Error::value("the workers have different uids; make one for them all"));
        }
        if pes > workers && worker.rank() == 0 {
            let note = format!("NVSHMEM waits for all {pes} PEs; this session has {workers}\n");
            worker.write(Stream::Stderr, &note);
        }
        SPENT_IDS.with_borrow_mut(|spent| spent.push(id));
        worker.tie_to_peers(Some(diagnose));
        let shares_gpus = initialise(worker, &gpu, id, pe, pes)? == abi::STATUS_LIMITED_MPG;
        let heap = Heap::new(worker, &gpu)?;
        let job = Rc::new(Self { library, gpu, span, pe, shares_gpus, tenants, heap, outbox });
        JOB.with(|current| current.replace(Some(job.clone())));
        worker.set_device(job.gpu.device());
        worker.agree("the end of init_nvshmem", &[])?;
        job.register_modules(worker)
    }

    /// Finalises the library. The tensors that are still held become ordinary ones.
    pub fn leave(&self, worker: &Worker) -> Result<()> {
        let copies = self.heap.copy_out(&self.gpu)?;
        streams::drain(worker)?;
        worker.agree("finalize_nvshmem()", &[])?;
        self.heap.abandon(copies);
        self.unregister_modules()?;
        blocking::run(worker, &self.gpu, "finalisation", |library| {
            // SAFETY: the library is ready, no work uses its memory, and every worker calls this.
            unsafe { (library.nvshmemx_hostlib_finalize)() }
        })?;
        JOB.with(|job| job.take());
        worker.tie_to_peers(None);
        worker.agree("the end of finalize_nvshmem", &[]).map(drop)
    }

    pub fn check_device(&self, device: Device) -> Result<()> {
        match self.gpu.device() {
            own if own == device => Ok(()),
            own => Err(Error::runtime(format!(
                "NVSHMEM was initialised on {own}, and this worker is now on {device}; \
                 call runtime.disco.nvshmem.finalize_nvshmem first"
            ))),
        }
    }
}

fn require_process(worker: &Worker) -> Result<()> {
    match worker.is_thread() {
        true => Err(Error::runtime(
            "NVSHMEM has one PE in each process, and the workers of a ThreadedSession share one; \
             use a ProcessSession",
        )),
        false => Ok(()),
    }
}

/// Returns the library's status. After a failure, even finalising would end the process.
fn initialise(worker: &Worker, gpu: &Gpu, id: UniqueId, pe: usize, pes: usize) -> Result<c_int> {
    let call = move |library: &Nvshmem| {
        let mut attributes = InitAttributes::new(&id, pe as c_int, pes as c_int);
        // SAFETY: the attributes have the header's layout, and `id` outlives the call. The others
        // only read variables.
        unsafe {
            let error =
                (library.nvshmemx_hostlib_init_attr)(abi::INIT_WITH_UNIQUEID, &mut attributes);
            let status = (library.nvshmemx_init_status)();
            let seat = (status > 0).then(|| ((library.nvshmem_my_pe)(), (library.nvshmem_n_pes)()));
            (error, status, seat)
        }
    };
    let why = match blocking::run(worker, gpu, "initialisation", call)? {
        (0, status @ abi::STATUS_IS_INITIALIZED.., _) => {
            // A worker that failed leaves the command, and the heap cannot be used without it.
            let all_ready = worker.agree("NVSHMEM's first allocation", &[]);
            return all_ready.map(|_| status).inspect_err(|_| {
                give_up("NVSHMEM's initialisation did not end on every worker".to_owned());
            });
        }
        (_, _, Some((pe, pes))) => format!(
            "NVSHMEM joined as PE {pe} of {pes}, but could not set up its GPU; the GPUs must \
             reach each other by P2P or InfiniBand, and NVSHMEM_DEBUG=INFO shows more"
        ),
        (error, ..) => format!(
            "NVSHMEM could not reach the other PEs (error {error}); a uid serves one job only, \
             while the process that made it lives"
        ),
    };
    Err(give_up(why))
}

fn diagnose() -> Option<String> {
    let stuck = || "a transfer on one of its streams does not end".to_owned();
    blocking::ruin().or_else(|| streams::is_stuck().then(stuck))
}
