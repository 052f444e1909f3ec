//! The process's one MPI, and the thread that makes the calls which have no non-blocking form.
//!
//! A worker never enters such a call itself, so it can always give up waiting for one. Between
//! them, that thread lets MPI make progress: a send can count as complete here while its bytes
//! are still in this process.

use crate::library::{Handle, Library, Status};
use meshell_api::{Error, Result};
use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// How often an idle MPI gets to make progress, and for how long after its last use.
const TICK: Duration = Duration::from_millis(5);
const WAKEFULNESS: Duration = Duration::from_secs(10);
/// How long a call that the worker has given up on gets to return, when MPI is next needed.
const LAST_CHANCE: Duration = Duration::from_secs(2);
/// `MPI_Finalize` waits for all ranks, and one may be gone.
const LONGEST_FINALIZE: Duration = Duration::from_secs(1);
const STACK_BYTES: usize = 8 << 20;
const STUCK: &str = "MPI is stuck in a call that another worker never made";

static MPI: OnceLock<Mpi> = OnceLock::new();

/// Runs on MPI's thread. `None` only wakes it.
type Errand = Option<Box<dyn FnOnce(&Mpi) + Send>>;

/// This process's place in `MPI_COMM_WORLD`.
#[derive(Clone, Copy)]
pub struct World {
    pub rank: c_int,
    pub size: usize,
}

pub struct Mpi {
    pub library: Library,
    /// Held during every call, as `MPI_THREAD_SERIALIZED` requires.
    turn: Mutex<()>,
    errands: Sender<Errand>,
    unfinished_errands: AtomicUsize,
    world: OnceLock<Result<World>>,
    was_used: AtomicBool,
    is_dozing: AtomicBool,
    is_finalized: AtomicBool,
}

impl Mpi {
    /// The MPI of this process, which `open` finds the first time.
    pub fn get(open: impl FnOnce() -> Result<Library>) -> Result<&'static Self> {
        if let Some(mpi) = MPI.get() {
            return Ok(mpi);
        }
        let library = open()?;
        let (errands, inbox) = mpsc::channel();
        let thread = std::thread::Builder::new().name("mpi".to_owned()).stack_size(STACK_BYTES);
        thread
            .spawn(move || MPI.wait().serve(&inbox))
            .map_err(|error| Error::runtime(format!("cannot start a thread for MPI: {error}")))?;
        Ok(MPI.get_or_init(|| Self {
            library,
            turn: Mutex::new(()),
            errands,
            unfinished_errands: AtomicUsize::new(0),
            world: OnceLock::new(),
            was_used: AtomicBool::new(false),
            is_dozing: AtomicBool::new(false),
            is_finalized: AtomicBool::new(false),
        }))
    }

    fn serve(&self, inbox: &Receiver<Errand>) {
        let mut last_use = Instant::now();
        loop {
            let dozes = last_use.elapsed() > WAKEFULNESS;
            self.is_dozing.store(dozes, Ordering::SeqCst);
            if self.was_used.swap(false, Ordering::SeqCst) {
                last_use = Instant::now();
            }
            let nap = if last_use.elapsed() > WAKEFULNESS && dozes { Duration::MAX } else { TICK };
            match inbox.recv_timeout(nap) {
                Ok(Some(errand)) => errand(self),
                Ok(None) | Err(RecvTimeoutError::Timeout) => self.make_progress(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn make_progress(&self) {
        let (Some(Ok(world)), Ok(_turn)) = (self.world.get(), self.turn.try_lock()) else { return };
        if !self.is_finalized.load(Ordering::SeqCst) {
            let (mut found, mut status) = (0, Status::default());
            let Library { functions, constants, .. } = &self.library;
            // SAFETY: MPI is running, it is our turn, and a probe changes nothing.
            unsafe { (functions.iprobe)(world.rank, 0, constants.world, &mut found, &mut status) };
        }
    }

    /// The right to make a call that returns at once.
    pub fn turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says that MPI may have messages to send, even if the worker makes no more calls.
    pub fn keep_going(&self) {
        self.was_used.store(true, Ordering::SeqCst);
        if self.is_dozing.load(Ordering::SeqCst) {
            let _ = self.errands.send(None);
        }
    }

    /// Runs `call` on MPI's thread, and waits until it returns or `check` fails.
    fn blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Mpi) -> Result<T> + Send + 'static,
        mut check: impl FnMut() -> Result<()>,
    ) -> Result<T> {
        let (sender, outcome) = mpsc::channel();
        self.unfinished_errands.fetch_add(1, Ordering::SeqCst);
        let _ = self.errands.send(Some(Box::new(move |mpi| {
            let turn = mpi.turn();
            let result = call(mpi);
            drop(turn);
            mpi.unfinished_errands.fetch_sub(1, Ordering::SeqCst);
            let _ = sender.send(result);
        })));
        loop {
            match outcome.recv_timeout(TICK) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => check()?,
                Err(RecvTimeoutError::Disconnected) => return Err(Error::runtime(STUCK)),
            }
        }
    }

    fn is_stuck(&self) -> bool {
        let is_busy = || self.unfinished_errands.load(Ordering::SeqCst) > 0;
        if is_busy() {
            let start = Instant::now();
            while is_busy() && start.elapsed() < LAST_CHANCE {
                std::thread::sleep(TICK);
            }
        }
        is_busy()
    }

    /// Fails if [`turn`](Self::turn) would never come.
    pub fn require_free(&self) -> Result<()> {
        match self.is_stuck() {
            true => {
                Err(Error::runtime(format!("{STUCK}; sess.restart() starts all workers again")))
            }
            false => Ok(()),
        }
    }

    /// Why only a new process can use MPI, if that is so.
    pub fn diagnose() -> Option<String> {
        MPI.get().filter(|mpi| mpi.is_stuck()).map(|_| STUCK.to_owned())
    }

    /// Starts MPI, or waits for an earlier attempt, which the ranks that missed it now join.
    pub fn initialize(&self, check: impl FnMut() -> Result<()>) -> Result<World> {
        match self.world.get() {
            Some(world) => world.clone(),
            None => {
                self.blocking(|mpi| mpi.world.get_or_init(|| start(&mpi.library)).clone(), check)
            }
        }
    }

    /// A new communicator of these ranks of the world, which all call this.
    ///
    /// None is ever freed: MPI would give its context to another, which could then receive the
    /// messages of a call that was given up.
    pub fn communicator(
        &self,
        ranks: Vec<c_int>,
        check: impl FnMut() -> Result<()>,
    ) -> Result<Handle> {
        let create = move |mpi: &Mpi| {
            let library @ Library { functions: f, constants, .. } = &mpi.library;
            let [mut all, mut group, mut made] = [Handle::default(); 3];
            // SAFETY: MPI is running, and each handle is used only after it was made.
            unsafe {
                library.check("MPI_Comm_group", (f.comm_group)(constants.world, &mut all))?;
                let code = (f.group_incl)(all, ranks.len() as c_int, ranks.as_ptr(), &mut group);
                library.check("MPI_Group_incl", code)?;
                let code = (f.comm_create_group)(constants.world, group, 0, &mut made);
                (f.group_free)(&mut group);
                (f.group_free)(&mut all);
                library.check("MPI_Comm_create_group", code)?;
                let code = (f.comm_set_errhandler)(made, constants.errors_return);
                library.check("MPI_Comm_set_errhandler", code)?;
            }
            Ok(made)
        };
        self.blocking(create, check)
    }

    /// Ends MPI, so that the launcher does not take this process's end for a crash.
    pub fn finalize() {
        let is_running = |mpi: &&Mpi| matches!(mpi.world.get(), Some(Ok(_)));
        let Some(mpi) = MPI.get().filter(is_running) else { return };
        let start = Instant::now();
        let finalize = |mpi: &Mpi| {
            if !mpi.is_finalized.swap(true, Ordering::SeqCst) {
                // SAFETY: MPI is running, and this is the thread that started it.
                unsafe { (mpi.library.functions.finalize)() };
            }
            Ok(())
        };
        let _ = mpi.blocking(finalize, || match start.elapsed() < LONGEST_FINALIZE {
            true => Ok(()),
            false => Err(Error::interrupted()),
        });
    }
}

fn start(library: &Library) -> Result<World> {
    let Library { functions: f, constants, version, .. } = library;
    let [mut is_running, mut provided, mut rank, mut size] = [0; 4];
    // SAFETY: the calls come in the order that MPI asks for, with room for what they return.
    unsafe {
        library.check("MPI_Initialized", (f.initialized)(&mut is_running))?;
        if is_running != 0 {
            return Err(Error::runtime("other code in this worker has started MPI already"));
        }
        let wanted = constants.thread_serialized;
        let code = (f.init_thread)(null_mut(), null_mut(), wanted, &mut provided);
        library.check("MPI_Init_thread", code)?;
        if provided < wanted {
            return Err(Error::runtime(format!("{version} was built without support for threads")));
        }
        let code = (f.comm_set_errhandler)(constants.world, constants.errors_return);
        library.check("MPI_Comm_set_errhandler", code)?;
        library.check("MPI_Comm_rank", (f.comm_rank)(constants.world, &mut rank))?;
        library.check("MPI_Comm_size", (f.comm_size)(constants.world, &mut size))?;
    }
    Ok(World { rank, size: size as usize })
}
