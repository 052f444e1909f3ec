//! A worker: what its functions can ask of it. [`serve`] runs its commands.

mod back_ends;
mod calls;
mod local;
mod queued;
mod registers;
mod replies;
mod serve;

pub use back_ends::BackEnd;
pub(crate) use back_ends::INIT_CCL;
pub(crate) use local::not_a_module;
pub use local::{Args, Fault, FaultFacts, Local, Object, Parcel};
pub(crate) use queued::DIAGNOSE;
pub(crate) use serve::serve;

use crate::collective::{Flights, Matcher, Tie};
use crate::one_sided::Engines;
use crate::shared::arena::Arena;
use crate::shared::{Post, Shared};
use crate::trace::recorder::Recorder;
use crate::wire::{Line, Seq, Stream};
use meshell_api::{Error, Result};
use replies::Replies;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Adds an upper crate's functions and loaders to a worker, on that worker's thread.
pub type Setup = fn(&Worker);

type Loader = dyn Fn(&Worker, Parcel) -> Result<Local, Fault>;

/// How often a sleeper looks for what nobody would wake it for.
pub(crate) const POLL: Duration = Duration::from_millis(10);

/// The command that is running.
#[derive(Clone, Copy, Default)]
pub(crate) struct Running {
    pub seq: Seq,
    pub line: Line,
    /// It stops once the board's `cancelled_through` reaches this.
    pub stops_at: Seq,
    /// The other workers run it too.
    pub everywhere: bool,
}

/// One worker, as the functions that run on it see it.
pub struct Worker {
    pub(crate) shared: Arc<Shared>,
    rank: usize,
    pub(crate) running: Cell<Running>,
    pub(crate) matcher: Matcher,
    pub(crate) flights: Flights,
    pub(crate) tie: Tie,
    pub(crate) one_sided: Engines,
    pub(crate) recorder: Recorder,
    functions: RefCell<FxHashMap<String, Rc<dyn Object>>>,
    loaders: RefCell<BTreeMap<String, Rc<Loader>>>,
    replies: RefCell<Replies>,
    back_ends: back_ends::BackEnds,
    queued: queued::Queued,
}

thread_local! {
    static CURRENT: RefCell<Option<Rc<Worker>>> = const { RefCell::new(None) };
}

struct Native<F> {
    name: String,
    most_args: usize,
    output: Option<usize>,
    run: F,
}

impl<E, F> Object for Native<F>
where
    E: Into<Fault>,
    F: Fn(&Worker, Args) -> Result<Local, E> + 'static,
{
    fn type_name(&self) -> String {
        "function".to_owned()
    }

    fn describe(&self) -> String {
        self.name.clone()
    }

    fn call(&self, worker: &Worker, args: &[Local]) -> Result<Local, Fault> {
        if args.len() > self.most_args {
            let most = meshell_api::text::count(self.most_args, "argument");
            return Err(Error::wrong_type(format!("it takes {most} but got {}", args.len())).into());
        }
        (self.run)(worker, Args(args)).map_err(Into::into)
    }

    fn output(&self) -> Option<usize> {
        self.output
    }
}

impl Worker {
    fn new(shared: Arc<Shared>, rank: usize, arena: &Arc<Arena>) -> Self {
        Self {
            matcher: Matcher::new(shared.num_workers()),
            flights: Flights::default(),
            shared,
            rank,
            running: Cell::default(),
            tie: Tie::default(),
            one_sided: Engines::default(),
            recorder: Recorder::default(),
            functions: RefCell::default(),
            loaders: RefCell::default(),
            replies: RefCell::new(Replies::new(arena)),
            back_ends: Default::default(),
            queued: Default::default(),
        }
    }

    /// The worker that this thread is, if it is one.
    pub fn current() -> Option<Rc<Worker>> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    /// This worker's id among all workers.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many workers the session has.
    pub fn world_size(&self) -> usize {
        self.shared.num_workers()
    }

    /// How many workers each group has.
    pub fn group_size(&self) -> usize {
        self.world_size() / self.shared.num_groups()
    }

    /// Whether it is a thread of the controller's process.
    pub fn is_thread(&self) -> bool {
        self.shared.spread().is_none()
            && self.shared.board().controller_pid.get() == u64::from(std::process::id())
    }

    /// Adds a native global function that takes up to `most_args` arguments.
    pub fn register(
        &self,
        name: &str,
        most_args: usize,
        run: impl Fn(&Worker, Args) -> Result<Local> + 'static,
    ) {
        self.define(name, Rc::new(Native { name: name.to_owned(), most_args, output: None, run }));
    }

    /// [`register`](Self::register), for a function that passes on another's fault, traceback and all.
    pub fn register_caller(
        &self,
        name: &str,
        most_args: usize,
        run: impl Fn(&Worker, Args) -> Result<Local, Fault> + 'static,
    ) {
        self.define(name, Rc::new(Native { name: name.to_owned(), most_args, output: None, run }));
    }

    /// Adds a native global function that overwrites argument `output`. If a call fails or is
    /// dropped, that tensor holds the error; if it succeeds, an earlier error there is cleared.
    pub fn register_writer(
        &self,
        name: &str,
        most_args: usize,
        output: usize,
        run: impl Fn(&Worker, Args) -> Result<Local> + 'static,
    ) {
        self.define(
            name,
            Rc::new(Native { name: name.to_owned(), most_args, output: Some(output), run }),
        );
    }

    /// Adds or replaces a global function.
    pub fn define(&self, name: &str, function: Rc<dyn Object>) {
        // The old one is dropped after the borrow ends: its destructor may be anyone's code.
        let _old = self.functions.borrow_mut().insert(name.to_owned(), function);
    }

    /// Says how to rebuild the packed values and definitions of `kind`.
    pub fn register_loader(
        &self,
        kind: &str,
        load: impl Fn(&Worker, Parcel) -> Result<Local, Fault> + 'static,
    ) {
        self.loaders.borrow_mut().insert(kind.to_owned(), Rc::new(load));
    }

    /// The global function of this name.
    pub fn function(&self, name: &str) -> Result<Rc<dyn Object>> {
        let function = self.functions.borrow().get(name).cloned();
        function.ok_or_else(|| Error::value(format!("there is no global function {name:?}")))
    }

    /// The names of all global functions, sorted.
    pub fn function_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.functions.borrow().keys().cloned().collect();
        names.sort_unstable();
        names
    }

    /// Whether the running command should stop. Long work asks this often; it is cheap.
    pub fn is_interrupted(&self) -> bool {
        let board = self.shared.board();
        board.cancelled_through.get() >= self.running.get().stops_at || board.closing.get() != 0
    }

    /// [`is_interrupted`](Self::is_interrupted) as an error.
    pub fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted() { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// Sleeps, unless interrupted.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.check_interrupt()?;
            std::thread::sleep(left.min(POLL));
        }
        Ok(())
    }

    /// Sends text to the controller, which shows each line tagged with this worker.
    pub fn write(&self, stream: Stream, text: &str) {
        self.replies.borrow_mut().write(self, stream, text);
    }

    /// Tells the controller how far a long call has come. It adds up all workers' counts.
    pub fn report_progress(&self, label: &str, done: u64, total: u64) {
        self.replies.borrow_mut().progress(self, label, done, total);
    }

    pub(crate) fn post(&self) -> &Post {
        self.shared.post(self.rank)
    }
}
