//! Starting a session, and the entry point of a worker process.

use crate::cluster::{Cluster, Hub};
use crate::controller::{Controller, Crew, Launcher, Program};
use crate::observer::{Observer, StandardStreams};
use crate::os;
use crate::shared::spread::Spread;
use crate::shared::{MAX_WORKERS, Shared};
use crate::worker::{Setup, serve};
use meshell_api::{Error, Interrupt, Result, Session};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The first argument of a worker process; its rank is the second.
pub(crate) const WORKER_FLAG: &str = "--meshell-worker";
/// A worker runs the cell evaluator, which recurses. Untouched stack costs nothing.
pub(crate) const WORKER_STACK_BYTES: usize = 256 << 20;

static HOOKED: AtomicBool = AtomicBool::new(false);

/// Call this first in `main` to let the program be its own process workers and nodes. In
/// those it serves the session, with `setup`'s functions added, and never returns.
pub fn worker_hook(setup: Setup) {
    HOOKED.store(true, Ordering::Relaxed);
    crate::launchers::node_hook(setup);
    let mut args = std::env::args_os().skip(1);
    if args.next().is_none_or(|flag| flag != WORKER_FLAG) {
        return;
    }
    let rank = args.next().and_then(|rank| rank.to_str()?.parse().ok());
    let served = be_worker(rank, setup);
    if let Err(error) = &served {
        eprintln!("meshell worker: {error}");
    }
    std::process::exit(served.is_err().into());
}

fn be_worker(rank: Option<usize>, setup: Setup) -> Result<()> {
    let failed = |error: std::io::Error| Error::runtime(error.to_string());
    let shared = Shared::open(os::become_worker().map_err(failed)?)?;
    let rank = rank
        .filter(|&rank| rank < shared.num_workers())
        .ok_or_else(|| Error::value("no such rank"))?;
    // A controller that died before `become_worker` sent no signal.
    if !os::is_running(shared.board().controller_pid.get() as u32) {
        return Ok(());
    }
    // A panic reaches the user as the failure of its call.
    std::panic::set_hook(Box::new(|_| {}));
    let thread = std::thread::Builder::new()
        .stack_size(WORKER_STACK_BYTES)
        .spawn(move || serve(shared, rank, setup));
    thread
        .map_err(failed)?
        .join()
        .unwrap_or_else(|_| Err(Error::runtime("panicked outside any call")))
}

/// This program as a process worker.
pub(crate) fn this_program(environment: Vec<(String, Option<String>)>) -> Result<Program> {
    if !HOOKED.load(Ordering::Relaxed) {
        return Err(Error::runtime(
            "this program cannot be its own workers: call worker_hook first in main, or use processes_of",
        ));
    }
    Ok(Program { executable: os::THIS_PROGRAM.into(), environment })
}

/// How to start a [`Session`].
pub struct SessionBuilder {
    num_workers: usize,
    num_groups: usize,
    interrupt: Interrupt,
    observer: Arc<dyn Observer>,
    environment: Vec<(String, Option<String>)>,
}

impl SessionBuilder {
    /// A session of `num_workers` workers in one group.
    pub fn new(num_workers: usize) -> Self {
        Self {
            num_workers,
            num_groups: 1,
            interrupt: Interrupt::new(),
            observer: Arc::new(StandardStreams),
            environment: vec![],
        }
    }

    /// Splits the workers into equal groups of consecutive ids.
    pub fn groups(self, num_groups: usize) -> Self {
        Self { num_groups, ..self }
    }

    /// Raising this flag ends any wait and drops the queued calls.
    pub fn interrupt(self, interrupt: Interrupt) -> Self {
        Self { interrupt, ..self }
    }

    /// Receives what the workers print, instead of the standard streams.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }

    /// Variables to set in the environment of process workers, or with `None` to remove from it.
    pub fn environment(self, environment: Vec<(String, Option<String>)>) -> Self {
        Self { environment, ..self }
    }

    /// Starts a `ThreadedSession`: each worker is a thread, to which `setup` adds functions.
    pub fn threads(self, setup: Setup) -> Result<Session> {
        self.start(Launcher::Threads(setup), None)
    }

    /// Starts a `ProcessSession`: each worker is this program, which calls [`worker_hook`].
    pub fn processes(self) -> Result<Session> {
        let program = this_program(self.environment.clone())?;
        self.start(Launcher::Processes(program), None)
    }

    /// Starts a `ProcessSession` whose workers are `executable`, such as `meshell`.
    pub fn processes_of(self, executable: impl Into<PathBuf>) -> Result<Session> {
        let program =
            Program { executable: executable.into(), environment: self.environment.clone() };
        self.start(Launcher::Processes(program), None)
    }

    /// Starts a `SocketSession`, whose workers are shared evenly among the nodes of `cluster`, and
    /// waits for those to join. Any on this machine are as in [`processes`](Self::processes).
    pub fn nodes(self, cluster: Cluster) -> Result<Session> {
        let environment = self.environment.clone();
        let program = match cluster.has_local_node {
            true => this_program(environment)?,
            false => Program { executable: os::THIS_PROGRAM.into(), environment },
        };
        self.start(Launcher::Processes(program), Some(cluster))
    }

    fn start(self, launcher: Launcher, cluster: Option<Cluster>) -> Result<Session> {
        let Self { num_workers, num_groups, interrupt, observer, .. } = self;
        if !(1..=MAX_WORKERS).contains(&num_workers) {
            return Err(Error::value(format!(
                "num_workers must be from 1 to {MAX_WORKERS}, not {num_workers}"
            )));
        }
        if !num_workers.is_multiple_of(num_groups) {
            return Err(Error::value(format!(
                "num_groups must divide num_workers, and {num_groups} does not divide {num_workers}"
            )));
        }
        let spread = cluster.as_ref().map(|cluster| spread(num_workers, cluster)).transpose()?;
        let shared = Shared::create(num_workers, num_groups, spread)?;
        let hub = spread.zip(cluster).map(|(spread, cluster)| Hub::open(&shared, spread, cluster));
        let hub = hub.transpose()?;
        let crew = Crew::new(shared, launcher, hub);
        Ok(Session::new(Arc::new(Controller::start(crew, interrupt, observer)?)))
    }
}

fn spread(num_workers: usize, cluster: &Cluster) -> Result<Spread> {
    let num_nodes = cluster.num_nodes;
    if !num_workers.is_multiple_of(num_nodes) {
        return Err(Error::value(format!(
            "num_nodes must divide num_workers, and {num_nodes} does not divide {num_workers}"
        )));
    }
    let controller = if cluster.has_local_node { 0 } else { num_nodes };
    Ok(Spread { per_node: num_workers / num_nodes, controller, here: controller })
}
