//! One-sided communication: symmetric tensors, put, get, signal and wait.
//!
//! Arguments are checked once, here, above the [`OneSided`] back end, which only moves bytes.
//! [`waiting`] polls a flag, and the controller decides when such a wait can never end.

mod cpu;
mod engine;
pub(crate) mod waiting;

pub use engine::OneSided;

use crate::collective::{Collective, stalled};
use crate::trace::Occupation;
use crate::wire::Stall;
use crate::worker::{Args, Local, Worker};
use meshell_api::{Among, DType, Device, Error, ErrorKind, Result, text};
use meshell_tensor::{Tensor, int_range};
use std::cell::RefCell;
use std::rc::Rc;

/// The global function behind [`Session::symmetric`](meshell_api::Session::symmetric).
pub(crate) const FUNCTION: &str = "meshell.symmetric";

/// A put or a get, as a trace shows it.
fn transfer(name: &str, src: &Tensor, pe: usize) -> String {
    format!("{name}(pe={pe}) {} {}", src.dtype(), text::shape(src.shape()))
}

pub(crate) fn on_worker(worker: &Worker, args: Args) -> Result<Local> {
    worker.symmetric(args.dtype(1, "dtype")?, &args.sizes(0, "shape")?).map(Local::Tensor)
}

/// One worker's back ends.
#[derive(Default)]
pub(crate) struct Engines {
    host: Rc<cpu::SharedMemory>,
    device: RefCell<Option<Rc<dyn OneSided>>>,
}

impl Engines {
    fn device(&self) -> Option<Rc<dyn OneSided>> {
        self.device.borrow().clone()
    }

    /// The back end that `tensor` belongs to. `name` is the argument's.
    fn of(&self, tensor: &Tensor, name: &str) -> Result<Rc<dyn OneSided>> {
        if self.host.is_symmetric(tensor) {
            return Ok(self.host.clone());
        }
        let engine = self.device().filter(|engine| engine.is_symmetric(tensor));
        engine.ok_or_else(|| {
            Error::value(format!(
                "{name} is not symmetric, so other workers cannot reach it: \
                 pass a tensor from sess.symmetric(shape, dtype), or a slice of one"
            ))
        })
    }

    pub fn is_symmetric_on_host(&self, tensor: &Tensor) -> bool {
        self.host.is_symmetric(tensor)
    }

    /// Waits until all that `worker` has sent has arrived.
    pub fn quiet(&self, worker: &Worker) -> Result<()> {
        self.device().map_or(Ok(()), |engine| engine.quiet(worker))
    }

    /// Lets a peer that has met `worker` rely on its puts, and after a call that queues nothing
    /// on a GPU, such as a barrier, also on its own reads and writes of symmetric memory.
    pub fn before_meeting(&self, worker: &Worker, is_on_host: bool) -> Result<()> {
        self.quiet(worker)?;
        let is_exposed = worker.post().tied.get() != 0;
        if is_on_host && is_exposed { worker.wait_for_devices() } else { Ok(()) }
    }

    /// Frees the symmetric tensors that no worker holds any more.
    pub fn tidy(&self, worker: &Worker) {
        self.host.tidy(worker);
    }

    /// Drops the device's back end, which may hold the worker.
    pub fn close(&self) {
        self.device.take();
    }
}

impl Worker {
    /// Makes `engine` provide the symmetric memory of this worker, whenever it is on a GPU.
    pub fn set_one_sided(&self, engine: Rc<dyn OneSided>) {
        self.one_sided.device.replace(Some(engine));
    }

    /// A tensor of zeros that the other workers can reach. They all make the same call.
    fn symmetric(&self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let engine: Rc<dyn OneSided> = match self.device() {
            Device::Cpu(_) => self.one_sided.host.clone(),
            device => self.one_sided.device().ok_or_else(|| {
                Error::runtime(format!("this worker has no symmetric memory on {device}"))
            })?,
        };
        let meet = || self.collective(Collective::Barrier, &Among::World, None, None);
        meet()?;
        let tensor = engine.allocate(self, dtype, shape)?;
        meet().map(|_| tensor)
    }

    /// Copies `src` to where the symmetric `dst` lies on worker `pe`, which takes no part. That
    /// worker may rely on it after a [`signal`](Self::signal) that follows it.
    pub fn put(&self, dst: &Tensor, src: &Tensor, pe: usize) -> Result<()> {
        let engine = self.one_sided.of(dst, "dst")?;
        let (dst, mut src) = matched("put", dst, src)?;
        let _recording = self.record(Occupation::Communication, || transfer("put", &src, pe));
        self.check_reachable(pe)?;
        if !suits(&src, &dst) {
            let dense = dst.empty_beside(dst.dtype(), dst.shape())?;
            dense.copy_from(&src)?;
            src = dense;
        }
        for_each_run(&dst, &src, &mut |dst, src| engine.put(self, dst, src, pe))
    }

    /// Fills `dst` from where the symmetric `src` lies on worker `pe`, which takes no part.
    pub fn get(&self, dst: &Tensor, src: &Tensor, pe: usize) -> Result<()> {
        let engine = self.one_sided.of(src, "src")?;
        let (dst, src) = matched("get", dst, src)?;
        let _recording = self.record(Occupation::Communication, || transfer("get", &src, pe));
        self.check_reachable(pe)?;
        let fetch = |into| for_each_run(&src, into, &mut |src, dst| engine.get(self, dst, src, pe));
        if suits(&dst, &src) {
            return fetch(&dst);
        }
        let dense = src.empty_beside(src.dtype(), src.shape())?;
        fetch(&dense)?;
        dst.copy_from(&dense)
    }

    /// Sets `flag`, one element of a symmetric integer tensor, to `value` on worker `pe`. This
    /// worker's earlier puts arrive first.
    pub fn signal(&self, flag: &Tensor, value: i64, pe: usize) -> Result<()> {
        let engine = self.engine_of_flag(flag, value)?;
        check_writable(flag, "flag")?;
        self.check_reachable(pe)?;
        let _recording = self.record(Occupation::Communication, || format!("signal(pe={pe})"));
        engine.signal(self, flag, value as u64, pe)
    }

    /// Waits until this worker's `flag` is at least `value`. It fails if nobody can signal it.
    pub fn wait(&self, flag: &Tensor, value: i64) -> Result<()> {
        let _recording = self.record(Occupation::Waiting, || "wait".to_owned());
        waiting::wait(self, self.engine_of_flag(flag, value)?.as_ref(), flag, value)
    }

    fn engine_of_flag(&self, flag: &Tensor, value: i64) -> Result<Rc<dyn OneSided>> {
        let (engine, dtype) = (self.one_sided.of(flag, "flag")?, flag.dtype());
        let range = int_range(dtype).ok_or_else(|| {
            Error::wrong_type(format!(
                "flag must have an integer dtype, such as uint64, not {dtype}"
            ))
        })?;
        if flag.size() != 1 {
            return Err(Error::value(format!(
                "flag must be one element, such as flags[i:i+1], but its shape is {}",
                text::shape(flag.shape())
            )));
        }
        if !range.contains(&i128::from(value)) {
            let message = format!("{value} does not fit a flag of {dtype}");
            return Err(Error::new(ErrorKind::Overflow, message));
        }
        Ok(engine)
    }

    fn check_reachable(&self, pe: usize) -> Result<()> {
        match self.shared.posts().get(pe) {
            None => Err(self.no_such_worker(pe)),
            Some(post) if post.is_lost() => Err(stalled(self, Stall::PeerLost(pe))),
            Some(_) => self.check_interrupt(),
        }
    }
}

fn check_writable(tensor: &Tensor, name: &str) -> Result<()> {
    if tensor.is_writable() { Ok(()) } else { Err(Error::value(format!("{name} is read-only"))) }
}

/// The two ends of a transfer without their axes of extent 1, if they then have one form.
fn matched(verb: &str, dst: &Tensor, src: &Tensor) -> Result<(Tensor, Tensor)> {
    check_writable(dst, "dst")?;
    let ends = (dst.squeeze(None)?, src.squeeze(None)?);
    let differing = match (ends.0.shape() == ends.1.shape(), dst.dtype() == src.dtype()) {
        (true, true) => return Ok(ends),
        (true, false) => "dtype",
        (false, _) => "shape",
    };
    let form = |tensor: &Tensor| format!("{} {}", tensor.dtype(), text::shape(tensor.shape()));
    Err(Error::value(format!(
        "cannot {verb} {} into {}; nothing was sent; give src and dst the same {differing}",
        form(src),
        form(dst)
    )))
}

/// Whether a back end can take `local` as it is, for a transfer with `symmetric`.
fn suits(local: &Tensor, symmetric: &Tensor) -> bool {
    local.is_contiguous() && local.is_beside(symmetric) && !local.may_overlap(symmetric)
}

/// Cuts `symmetric` into contiguous runs, and the contiguous `local` to match.
fn for_each_run(
    symmetric: &Tensor,
    local: &Tensor,
    transfer: &mut dyn FnMut(&Tensor, &Tensor) -> Result<()>,
) -> Result<()> {
    if symmetric.size() == 0 {
        return Ok(());
    }
    let outermost = symmetric.shape().iter().position(|&extent| extent > 1);
    let Some(axis) = outermost.filter(|_| !symmetric.is_contiguous()) else {
        return transfer(symmetric, local);
    };
    (0..symmetric.shape()[axis]).try_for_each(|at| {
        let cut = |tensor: &Tensor| tensor.narrow(axis, at..at + 1);
        for_each_run(&cut(symmetric)?, &cut(local)?, transfer)
    })
}
