//! A running helper, and the one loop that waits for it while serving the cell and Ctrl-C.

use super::bridge::{self, Bridge};
use super::helper::{self, Ended, Helper};
use super::printed::{Event, Printed};
use super::protocol::{Answer, Request};
use super::toolchain::{Sources, Toolchain};
use crate::{Console, Stream, View};
use meshell_lang::prelude::*;
use std::env;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(30);
/// How long a cell has to pass on the error of a call that Ctrl-C ended, and so keep its variables.
const GRACE: Duration = Duration::from_millis(300);
/// How long a wait lasts before the status line tells of it.
const QUIET: Duration = Duration::from_secs(2);

const NO_SOURCES: &str = "note: rust-src is not installed, so Tab completes nothing from the \
    standard library, and a `let` without a type takes longer. To install it: `rustup component \
    add rust-src`, or your package manager's rust-src and RUST_SRC_PATH";

pub struct Evaluator {
    helper: Helper,
    pub toolchain: Toolchain,
    pub bridge: Bridge,
    console: Console,
    printed: Printed,
    /// How many replies are still to come.
    unanswered: usize,
    /// The directory that cells were last told to enter.
    directory: Option<PathBuf>,
    process: Option<u32>,
    pub variables: Vec<String>,
    /// Whether ending the helper would lose anything.
    pub has_run: bool,
    /// What to tell the user before the first cell.
    pub advice: Option<&'static str>,
}

/// Why there is no answer.
pub enum Silence {
    /// The wait was given up. The helper is still at work.
    Late,
    /// The user wants the helper ended.
    Abandoned,
    /// The helper has ended, after writing this.
    Ended(String),
}

/// What a cell did while it ran.
#[derive(Default)]
pub struct Observed {
    pub was_interrupted: bool,
    pub value: Option<String>,
    pub ending: Option<Ending>,
    /// A panic that has not ended the cell, so far.
    panic: Option<(usize, usize, String)>,
    is_running: bool,
}

pub enum Ending {
    Panic { line: usize, column: usize, text: String },
    Returned(Option<(Range<usize>, String)>),
}

impl Evaluator {
    pub fn start(console: Console) -> Result<Self> {
        let toolchain = Toolchain::find()?;
        let folder = helper::folder().map_err(|error| os_error(&error, Some(&env::temp_dir())))?;
        let bridge = Bridge::open(folder.path())?;
        let api = bridge::api_folder().map_err(crate::errors::raise)?;
        let helper =
            Helper::start(&toolchain, folder, (api, bridge::PRELUDE), bridge.environment());
        Ok(Self {
            helper: helper.map_err(|error| os_error(&error, None))?,
            bridge,
            console,
            printed: Printed::default(),
            unanswered: 1,
            directory: None,
            process: None,
            variables: vec![],
            has_run: false,
            advice: matches!(toolchain.sources(), Sources::Missing).then_some(NO_SOURCES),
            toolchain,
        })
    }

    /// A folder that goes with the helper, even if the shell is killed.
    pub fn folder(&self) -> &std::path::Path {
        self.helper.folder.path()
    }

    /// Sends `request` and waits for its answer, without end unless there is a `patience`.
    pub fn ask(
        &mut self,
        interp: &Interp,
        request: &Request,
        patience: Option<Duration>,
        seen: &mut Observed,
    ) -> std::result::Result<Answer, Silence> {
        self.helper.send(request);
        self.unanswered += 1;
        let began = Instant::now();
        let (mut interrupted, mut next_tick) = (None::<Instant>, began);
        loop {
            if let Some(answer) = self.receive(interp, seen)? {
                self.console.clear_status();
                return Ok(answer);
            }
            let served = self.bridge.serve(interp, Some(self.helper.pipes.ready()), TICK);
            self.read_pipes(interp, seen, matches!(served, Ok(false)));

            if served.is_err() || interp.check_interrupt().is_err() {
                seen.was_interrupted = true;
                if patience.is_some() {
                    return Err(Silence::Late);
                }
                let is_first_compile = !self.has_run && !seen.is_running;
                if is_first_compile || interrupted.is_some_and(|at| at.elapsed() > QUIET) {
                    return Err(Silence::Abandoned);
                }
                interrupted.get_or_insert_with(Instant::now);
            }
            if patience.is_some_and(|patience| began.elapsed() > patience) {
                return Err(Silence::Late);
            }
            if patience.is_none() && Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                self.tick(began, interrupted, seen.is_running);
            }
        }
    }

    fn tick(&self, began: Instant, interrupted: Option<Instant>, is_running: bool) {
        match interrupted.map(|at| at.elapsed()) {
            Some(since) if is_running && since < GRACE => {}
            Some(since) => {
                // Again and again, because evcxr starts cargo more than once.
                self.helper.interrupt();
                if since > QUIET {
                    let label = "stopping Rust; another Ctrl-C ends it, with all its definitions";
                    self.console.status(label, None);
                }
            }
            None if !is_running && began.elapsed() > QUIET => {
                let label = if self.process.is_some() { "compiling" } else { "starting Rust" };
                self.console.status(label, None);
            }
            None => {}
        }
    }

    /// The answer to the last request. Those to earlier ones, which came too late, are dropped.
    fn receive(
        &mut self,
        interp: &Interp,
        seen: &mut Observed,
    ) -> std::result::Result<Option<Answer>, Silence> {
        loop {
            let received = self.helper.receive();
            if matches!(received, Ok(None)) {
                return Ok(None);
            }
            self.read_pipes(interp, seen, true);
            let received = received.map_err(|Ended| Silence::Ended(self.helper.log(40)))?;
            let Some(reply) = received else { return Ok(None) };
            reply.warnings.iter().for_each(|warning| self.console.warn(warning));
            self.variables = reply.variables;
            if self.process.replace(reply.process).is_some_and(|old| old != reply.process) {
                (self.printed, self.directory) = Default::default();
                self.bridge.reset(interp);
            }
            self.unanswered -= 1;
            if self.unanswered == 0 {
                return Ok(Some(reply.answer));
            }
        }
    }

    fn read_pipes(&mut self, interp: &Interp, seen: &mut Observed, is_idle: bool) {
        for (stream, bytes) in self.helper.pipes.read([Stream::Out, Stream::Err]) {
            self.printed.write(stream, &bytes);
        }
        if is_idle {
            self.printed.release();
        }
        for event in self.printed.take_events() {
            self.follow(interp, event, seen);
        }
        if is_idle {
            self.console.flush();
        }
    }

    fn follow(&mut self, interp: &Interp, event: Event, seen: &mut Observed) {
        // Only what a cell shows last is its value.
        if matches!(event, Event::Text(..) | Event::Content { .. })
            && let Some(text) = seen.value.take()
        {
            self.console.display(View::default().lines(text));
        }
        if matches!(event, Event::Panic { .. } | Event::Ended(_))
            && let Some((.., text)) = seen.panic.take()
        {
            self.console.write(Stream::Err, format!("a panic was caught: {text}\n"));
        }
        match event {
            Event::Text(Stream::Out, text) => self.bridge.stdout(interp, &text),
            Event::Text(stream, text) => self.console.write(stream, text),
            Event::Starting => {
                seen.is_running = self.process.is_some();
                self.console.clear_status();
                // A cell that changes its own directory stays there until the shell's changes.
                let current = env::current_dir().ok();
                self.helper.relay(&current.as_ref().filter(|_| current != self.directory));
                self.directory = current;
            }
            Event::Ended(lines) => {
                seen.is_running = false;
                self.helper.relay(&lines);
            }
            // That is evcxr trying itself out.
            Event::Content { .. } if self.process.is_none() => {}
            Event::Content { mime, text } if mime == "text/plain" => seen.value = Some(text),
            Event::Content { mime, .. } => self.console.warn(&format!("{mime} is not shown")),
            Event::Panic { line, column, text } => seen.panic = Some((line, column, text)),
            Event::Panicked => {
                let (line, column, text) = seen.panic.take().unwrap_or_default();
                seen.ending = Some(Ending::Panic { line, column, text });
            }
            Event::Returned(failure) => seen.ending = Some(Ending::Returned(failure)),
        }
    }
}
