//! Work that commands have left on a GPU. Nothing waits for it until the controller does, so its
//! failure comes late, and is traced to the lines that queued work since the last wait.

use super::{Args, Local, Worker};
use crate::trace::Occupation;
use crate::wire::{Cause, Failure, Line, Seq};
use meshell_api::{Error, ErrorKind, Result, text};
use meshell_tensor::{device_bytes, device_uses, open_accelerators};
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

pub(crate) const DIAGNOSE: &str = "meshell.diagnose_device";

/// How long a restart waits for work that the user has already interrupted.
const LAST_CHANCE: Duration = Duration::from_secs(1);
/// Long enough to ask a device how it is.
const GLANCE: Duration = Duration::from_millis(1);
const MOST_LINES: usize = 32;

#[derive(Default)]
pub(super) struct Queued {
    uses_seen: Cell<u64>,
    suspects: RefCell<Option<Suspects>>,
    deadline: Cell<Option<Instant>>,
}

/// The commands whose work no wait has covered.
struct Suspects {
    since: Seq,
    first: Line,
    /// Ascending, and all in the file of `first`.
    lines: Vec<usize>,
    has_others: bool,
}

impl Suspects {
    fn add(&mut self, line: Line) {
        let number = line.number as usize;
        match self.lines.binary_search(&number) {
            _ if line.file != self.first.file => self.has_others = true,
            Ok(_) => {}
            Err(at) if self.lines.len() < MOST_LINES => self.lines.insert(at, number),
            Err(_) => self.has_others = true,
        }
    }

    fn describe(&self) -> String {
        let noun = if self.lines.len() == 1 { "line" } else { "lines" };
        let others = if self.has_others { ", or later" } else { "" };
        match self.first.number {
            0 => "since the last wait".to_owned(),
            _ => format!("at {noun} {}{others}", text::ranges(&self.lines)),
        }
    }
}

impl Queued {
    pub fn is_overdue(&self) -> bool {
        self.deadline.get().is_some_and(|deadline| Instant::now() >= deadline)
    }
}

impl Worker {
    /// Waits for all work queued on this worker's GPUs. It stops at an interrupt.
    pub fn wait_for_devices(&self) -> Result<()> {
        let back_end = self.back_ends.current();
        open_accelerators().iter().try_for_each(|accelerator| {
            let _recording = self.record(Occupation::Compute, || "GPU work".to_owned());
            match &back_end {
                Some(back_end) => back_end.wait(self, accelerator.as_ref()),
                None => accelerator.wait(),
            }
        })
    }

    /// Fails if a collective that is queued on the GPU cannot finish, and unblocks the GPU. A wait
    /// for the GPU calls this as it polls, and once more after the work has finished.
    pub fn watch_collectives(&self) -> Result<()> {
        // A wait with a deadline asks after the GPU's own health.
        if self.queued.deadline.get().is_some() {
            return Ok(());
        }
        self.watch_engine().and_then(|()| self.check_peers())
    }

    /// Has the controller's next wait cover the running command's work on a GPU. Taking a
    /// tensor's device address does the same.
    pub fn note_device_work(&self) {
        let running = self.running.get();
        let (since, first) = (running.seq, running.line);
        let fresh = || Suspects { since, first, lines: vec![], has_others: false };
        self.queued.suspects.borrow_mut().get_or_insert_with(fresh).add(running.line);
        self.post().device_work.set(1);
    }

    /// Takes stock after a command. The work of one that `answered` is over.
    pub(super) fn account_for_devices(&self, answered: bool) {
        let uses = device_uses();
        if self.queued.uses_seen.replace(uses) != uses && (!answered || self.is_interrupted()) {
            self.note_device_work();
        }
        self.post().device_bytes.set(device_bytes() as u64);
    }

    /// Whether the user has interrupted a wait for work that may still be running.
    pub(super) fn has_abandoned_work(&self) -> bool {
        let cancelled = self.shared.board().cancelled_through.get();
        self.queued.suspects.borrow().as_ref().is_some_and(|suspects| suspects.since <= cancelled)
    }

    fn take_suspects(&self) -> Option<Suspects> {
        self.post().device_work.set(0);
        self.queued.suspects.take()
    }

    /// Waits for the queued work, and returns its failure, which is reported only this once.
    pub(super) fn finish_device_work(&self) -> Option<Failure> {
        self.queued.suspects.borrow().as_ref()?;
        let outcome = self.wait_for_devices();
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Interrupted) {
            return None;
        }
        let (suspects, error) = (self.take_suspects()?, outcome.err()?);
        let mut failure = self.failure_from("GPU work", &error.into());
        let mut notes = vec![];
        if suspects.lines.len() > 1 || suspects.has_others {
            notes.push(format!("the cause is in the work queued {}", suspects.describe()));
        }
        notes.extend(self.device_error().map(|_| self.remedy()));
        add_notes(&mut failure, &notes);
        Some(Failure { line: suspects.first, ..failure })
    }

    /// A broken GPU fails whichever call uses it next. This names the calls that broke it.
    pub(super) fn blame_device(&self, failure: &mut Failure) {
        let has_used_device =
            self.queued.uses_seen.get() != device_uses() || self.device() != self.host();
        if !has_used_device || !matches!(failure.cause, Cause::Raised { .. }) {
            return;
        }
        let Some(error) = self.device_error() else { return };
        let mut notes = vec![];
        if !matches!(&failure.cause, Cause::Raised { message, .. } if *message == error.message) {
            notes.push(format!("the GPU has failed: {}", error.message));
        }
        if let Some(suspects) = self.take_suspects() {
            notes.push(format!("the cause may be in the work queued {}", suspects.describe()));
        }
        self.queued.uses_seen.set(device_uses());
        notes.extend(self.device_error().map(|_| self.remedy()));
        add_notes(failure, &notes);
    }

    fn wait_at_most(&self, limit: Duration) -> Result<()> {
        self.queued.deadline.set(Some(Instant::now() + limit));
        let outcome = open_accelerators().iter().try_for_each(|accelerator| accelerator.wait());
        self.queued.deadline.set(None);
        outcome
    }

    fn device_error(&self) -> Option<Error> {
        self.wait_at_most(GLANCE).err().filter(|error| error.kind != ErrorKind::Interrupted)
    }

    fn remedy(&self) -> String {
        let remedy = match self.is_thread() {
            true => "threads cannot be replaced: start meshell again, and use a ProcessSession",
            false => "sess.restart() replaces the worker",
        };
        format!("its GPU tensors are lost; {remedy}")
    }

    /// Why only a new process can use this worker's GPU, or `None`.
    pub(crate) fn diagnose_device(&self, _: Args) -> Result<Local> {
        if let Some(why) = self.tie.diagnose() {
            return Ok(Local::Str(why));
        }
        let outcome = match self.has_abandoned_work() {
            true => self.wait_at_most(LAST_CHANCE),
            false => self.wait_for_devices(),
        };
        self.check_interrupt()?;
        Ok(match outcome {
            Err(error) if error.kind == ErrorKind::Interrupted => {
                Local::Str("a kernel on its GPU does not end".to_owned())
            }
            // An error that does not go away has poisoned the context.
            Err(_) if self.device_error().is_some() => Local::Str("its GPU has failed".to_owned()),
            _ => Local::None,
        })
    }
}

fn add_notes(failure: &mut Failure, notes: &[String]) {
    if let Cause::Raised { message, .. } = &mut failure.cause {
        notes.iter().for_each(|note| *message += &format!("\n  {note}"));
    }
}
