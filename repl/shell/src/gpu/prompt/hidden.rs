//! The hidden worker's life: it starts at first use, and a new one follows one that has failed.

use super::request::{Request, SERVE, encode};
use crate::Console;
use meshell_api::{Activity, Error, ErrorKind, Interrupt, Result, Session, Value};
use meshell_lang::Surroundings;
use meshell_session::{Observer, SessionBuilder, Stream, Waiting};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An interrupt in a shorter request says nothing about the GPU.
const LONG_WAIT: Duration = Duration::from_millis(200);
const CONSEQUENCE: &str = "the prompt's GPU tensors are lost, and new ones can be made";

/// The prompt's way to GPUs.
pub struct Hidden {
    console: Console,
    interrupt: Interrupt,
    surroundings: Rc<Surroundings>,
    current: RefCell<Option<Rc<Process>>>,
}

/// One process in the hidden worker's role.
pub struct Process {
    session: Session,
    console: Console,
    /// How often the environment had changed when it started.
    surroundings: u64,
    /// Why it has ended.
    end: OnceCell<String>,
    /// The user has interrupted a wait, and none has succeeded since.
    is_stuck: Cell<bool>,
    pub last_block: Cell<u64>,
    /// Blocks to free with the next request.
    pub freed: RefCell<Vec<u64>>,
    /// The bus id of each GPU that it has open.
    pub opened: RefCell<BTreeMap<u32, String>>,
    /// The GPUs with work that nothing has waited for.
    pub busy: RefCell<BTreeSet<u32>>,
}

/// Keeps the session's words about workers and restarts from the user.
struct Quiet(Console);

impl Observer for Quiet {
    fn output(&self, _: Stream, _: &str) {}

    fn waiting(&self, waiting: Option<&Waiting>) {
        match waiting {
            Some(_) => self.0.status("waiting for the GPU", None),
            None => self.0.clear_status(),
        }
    }
}

impl Hidden {
    pub fn new(console: Console, interrupt: Interrupt, surroundings: Rc<Surroundings>) -> Self {
        Self { console, interrupt, surroundings, current: RefCell::default() }
    }

    /// The process, if one is running.
    pub fn running(&self) -> Option<Rc<Process>> {
        self.current.borrow().clone().filter(|process| process.check().is_ok())
    }

    /// The process, started if need be. Until it opens a GPU, it follows `os.environ`.
    pub fn process(&self) -> Result<Rc<Process>> {
        let surroundings = self.surroundings.changes();
        let serves = |process: &Rc<Process>| {
            process.surroundings == surroundings || !process.opened.borrow().is_empty()
        };
        if let Some(process) = self.running().filter(serves) {
            return Ok(process);
        }
        let session = (SessionBuilder::new(1).environment(self.surroundings.variables()))
            .interrupt(self.interrupt.clone())
            .observer(Arc::new(Quiet(self.console.clone())))
            .processes()?;
        let process = Rc::new(Process {
            session,
            console: self.console.clone(),
            surroundings,
            end: OnceCell::new(),
            is_stuck: Cell::default(),
            last_block: Cell::default(),
            freed: RefCell::default(),
            opened: RefCell::default(),
            busy: RefCell::default(),
        });
        self.current.replace(Some(process.clone()));
        Ok(process)
    }

    /// Waits for the work that nothing has waited for, and frees what has been dropped.
    pub fn settle(&self) -> Result<()> {
        let Some(process) = self.running() else { return Ok(()) };
        for gpu in process.busy.take() {
            process.ask(Request::Wait { gpu })?;
        }
        if !process.freed.borrow().is_empty() && !process.is_stuck.get() {
            process.ask(Request::Nothing)?;
        }
        Ok(())
    }

    pub fn shutdown(&self) {
        self.current.take().inspect(|process| process.stop("the shell was closed"));
    }
}

impl Process {
    /// Fails, as its tensors do, if it has ended.
    pub fn check(&self) -> Result<()> {
        self.end.get().map_or(Ok(()), |why| {
            Err(Error::runtime(format!("this GPU tensor was lost when {why}; make it again")))
        })
    }

    pub fn ask(&self, request: Request) -> Result<Value> {
        self.ask_with(request, Value::None)
    }

    pub fn ask_with(&self, request: Request, upload: Value) -> Result<Value> {
        self.check()?;
        let (freed, start) = (self.freed.take(), Instant::now());
        let args = [Value::Bytes(encode(&(&freed, &request))?), upload];
        let answer = self.session.query_one(0, SERVE, &args).map_err(|error| {
            self.freed.borrow_mut().extend(freed);
            self.explain(error, start.elapsed())
        })?;
        if let Value::Tuple(refusal) = &answer
            && let [Value::Str(name), Value::Str(message), Value::Bool(is_poisoned)] = &refusal[..]
        {
            let kind = ErrorKind::from_exception_name(name).unwrap_or(ErrorKind::Runtime);
            // After its first sentence, the message tells a session what to do.
            let cause = message.split(". ").next().unwrap_or(message);
            return Err(if *is_poisoned { self.fail(cause) } else { Error::new(kind, message) });
        }
        self.is_stuck.set(self.is_stuck.get() && !request.waits());
        Ok(answer)
    }

    fn explain(&self, error: Error, waited: Duration) -> Error {
        if error.kind == ErrorKind::Interrupted {
            self.busy.take();
            match waited >= LONG_WAIT {
                true if self.is_stuck.replace(true) => {
                    self.stop("a second Ctrl-C ended the GPU's work");
                    self.console.warn(&format!("ended the GPU's work; {CONSEQUENCE}"));
                }
                true => self.console.warn(
                    "the GPU goes on with its work; Ctrl-C in the next wait for it ends that, \
                     and the prompt's GPU tensors with it",
                ),
                false => {}
            }
            return error;
        }
        match self.session.status().pop().map(|status| status.activity) {
            Some(Activity::Lost(how)) => self.fail(&format!("the GPU's process {how}")),
            _ => error,
        }
    }

    fn fail(&self, cause: &str) -> Error {
        self.stop(cause);
        Error::runtime(format!("{cause}; {CONSEQUENCE}"))
    }

    fn stop(&self, why: &str) {
        self.end.get_or_init(|| why.to_owned());
        self.session.shutdown();
    }
}
