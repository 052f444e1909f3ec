//! Streams and events. Every wait polls, so that it can be interrupted behind a stuck kernel.

use super::context::Context;
use crate::driver::{CUcontext, CUevent, CUstream, Driver, NOT_READY, SUCCESS, Status};
use meshell_api::Result;
use meshell_tensor::check_interrupt;
use std::cell::{Cell, RefCell};
use std::ptr::null_mut;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

const NON_BLOCKING: u32 = 1;
const WITHOUT_TIMING: u32 = 2;
/// At most twice this much work is queued. The driver blocks once about a thousand launches are.
const BATCH: u32 = 128;
/// How long a wait keeps its core. After that it sleeps for a small part of the time so far.
const SPIN: Duration = Duration::from_micros(500);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// A library with work on a stream that only it can tell has failed, or can stop.
pub trait Watcher {
    /// Called all through a wait, and after its work has ended, which aborted work does too.
    fn check(&self) -> Result<()>;
}

/// A queue of work on one GPU.
pub struct Stream {
    pub(super) context: Rc<Context>,
    handle: CUstream,
    watchers: RefCell<Vec<Weak<dyn Watcher>>>,
    /// The work queued since `batch_end` was recorded.
    queued: Cell<u32>,
    batch_end: Event,
}

/// A point in a stream's work. Until it is recorded, it counts as reached.
pub struct Event {
    context: Rc<Context>,
    handle: CUevent,
}

impl Stream {
    pub(super) fn new(context: Rc<Context>) -> Result<Self> {
        let (batch_end, mut handle) = (Event::new(&context)?, null_mut());
        // SAFETY: it writes one handle.
        let status = unsafe { (context.driver.cuStreamCreate)(&mut handle, NON_BLOCKING) };
        context.driver.check("cuStreamCreate", status)?;
        context.streams.set(context.streams.get() + 1);
        Ok(Self { context, handle, watchers: RefCell::default(), queued: Cell::new(0), batch_end })
    }

    /// Another stream on the same GPU, whose work is not ordered with this one's.
    pub fn sibling(&self) -> Result<Self> {
        Self::new(self.context.clone())
    }

    /// The driver's functions.
    pub fn driver(&self) -> &'static Driver {
        self.context.driver
    }

    /// The GPU's primary context.
    pub fn context(&self) -> CUcontext {
        self.context.handle()
    }

    /// Makes the context this thread's current one, and returns the stream. It never waits.
    #[inline]
    pub fn bind(&self) -> Result<CUstream> {
        self.context.bind().map(|()| self.handle)
    }

    /// [`bind`](Self::bind) before each piece of work. It waits while the queue is long, since
    /// the driver's own wait at a full queue cannot be interrupted.
    #[inline]
    pub fn enter(&self) -> Result<CUstream> {
        if self.queued.get() >= BATCH {
            self.wait_for(&self.batch_end)?;
            self.record(&self.batch_end)?;
            self.queued.set(0);
        }
        self.queued.set(self.queued.get() + 1);
        self.bind()
    }

    /// Adds `watcher` to every wait, for as long as it lives.
    pub fn watch(&self, watcher: Weak<dyn Watcher>) {
        let mut watchers = self.watchers.borrow_mut();
        watchers.retain(|it| it.strong_count() > 0);
        watchers.push(watcher);
    }

    /// A new event on this GPU.
    pub fn event(&self) -> Result<Event> {
        Event::new(&self.context)
    }

    /// Moves `event`, which is of this GPU, to the end of the work queued so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        let (driver, stream) = (self.driver(), self.bind()?);
        // SAFETY: both handles are live.
        driver.check("cuEventRecord", unsafe { (driver.cuEventRecord)(event.handle, stream) })
    }

    /// Makes later work here run after all that `other` holds now. The host does not wait.
    pub fn follow(&self, other: &Self) -> Result<()> {
        let event = other.event()?;
        other.record(&event)?;
        let (driver, stream) = (self.driver(), self.enter()?);
        // SAFETY: both handles are live, and the driver keeps an event until its waits are over.
        let status = unsafe { (driver.cuStreamWaitEvent)(stream, event.handle, 0) };
        driver.check("cuStreamWaitEvent", status)
    }

    /// Whether all queued work has run.
    pub fn is_idle(&self) -> Result<bool> {
        let stream = self.bind()?;
        // SAFETY: the handle is live.
        is_ready(self.driver(), "cuStreamQuery", unsafe { (self.driver().cuStreamQuery)(stream) })
    }

    /// Waits for all queued work.
    pub fn wait(&self) -> Result<()> {
        self.poll(|| self.is_idle())?;
        self.queued.set(0);
        // This returns at once. Unlike a query, it writes out what kernels have printed, and tells
        // the pool that queued frees are done.
        // SAFETY: the handle is live.
        let status = unsafe { (self.driver().cuStreamSynchronize)(self.bind()?) };
        self.driver().check("cuStreamSynchronize", status)
    }

    /// Waits for the work before `event`.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.poll(|| event.is_reached())
    }

    /// Waits until `is_done`, an interrupt, or a watcher's error.
    pub fn poll(&self, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        loop {
            let is_over = is_done()?;
            self.live_watchers().iter().try_for_each(|watcher| watcher.check())?;
            if is_over {
                return Ok(());
            }
            check_interrupt()?;
            match start.elapsed() {
                waited if waited < SPIN => std::thread::yield_now(),
                waited => std::thread::sleep((waited / 128).min(LONGEST_SLEEP)),
            }
        }
    }

    fn live_watchers(&self) -> Vec<Rc<dyn Watcher>> {
        self.watchers.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    /// Whether a call that waits for the whole GPU, as most that free something do, would return.
    /// Where it might not, what it would free is left to the end of the process.
    pub(crate) fn can_release(&self) -> bool {
        self.context.is_sole_user()
            && self.context.streams.get() == 1
            && self.is_idle().unwrap_or(false)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Ok(stream) = self.bind() {
            // One with work left still counts.
            let ended = usize::from(self.is_idle().unwrap_or(true));
            self.context.streams.set(self.context.streams.get() - ended);
            // SAFETY: the handle is not used again. The call returns at once, whatever is queued.
            unsafe { (self.driver().cuStreamDestroy_v2)(stream) };
        }
    }
}

fn is_ready(driver: &Driver, call: &str, status: Status) -> Result<bool> {
    match status {
        NOT_READY => Ok(false),
        _ => driver.check(call, status).map(|()| status == SUCCESS),
    }
}

impl Event {
    /// Whether the work before it has run.
    pub fn is_reached(&self) -> Result<bool> {
        let driver = self.context.bind().map(|()| self.context.driver)?;
        // SAFETY: the handle is live.
        is_ready(driver, "cuEventQuery", unsafe { (driver.cuEventQuery)(self.handle) })
    }

    fn new(context: &Rc<Context>) -> Result<Self> {
        let mut handle = null_mut();
        context.bind()?;
        // SAFETY: it writes one handle.
        let status = unsafe { (context.driver.cuEventCreate)(&mut handle, WITHOUT_TIMING) };
        context.driver.check("cuEventCreate", status)?;
        Ok(Self { context: context.clone(), handle })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.context.bind().is_ok() {
            // SAFETY: the handle is not used again. The call returns at once, reached or not.
            unsafe { (self.context.driver.cuEventDestroy_v2)(self.handle) };
        }
    }
}
