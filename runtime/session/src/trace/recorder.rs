//! A worker's record of how it spends its time. While it is off, each hook is one branch.
//!
//! Hooks overlap, as a collective does with the function that calls it, but spans do not: each
//! moment counts once, for the hook that explains it best.

use super::{Label, MOST_LABELS, MOST_SPANS, Occupation, Span, Timeline, Total};
use crate::worker::{Local, Worker};
use meshell_api::{Error, Result};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

/// Begins a trace, in place of any other.
pub(super) const START: &str = "meshell.trace.start";
/// Reads the clock of the running trace.
pub(super) const CLOCK: &str = "meshell.trace.clock";
/// Ends the trace, and returns its timeline as bytes.
pub(super) const STOP: &str = "meshell.trace.stop";
/// Ends the trace, if there is one, and keeps nothing.
pub(super) const DISCARD: &str = "meshell.trace.discard";
const LONGEST_NAME: usize = 200;

/// Nanoseconds since 1970 at its start, and steady from then on.
pub(super) struct Clock {
    start: Instant,
    at_start: Duration,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            at_start: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }

    pub fn now(&self) -> i64 {
        (self.at_start + self.start.elapsed()).as_nanos() as i64
    }
}

#[derive(Default)]
pub(crate) struct Recorder {
    is_on: Cell<bool>,
    log: RefCell<Option<Box<Log>>>,
}

struct Log {
    clock: Clock,
    timeline: Timeline,
    indices: HashMap<Label, u32>,
    /// The hooks that have not ended, oldest first.
    open: Vec<(u64, Label)>,
    hooks_begun: u64,
    /// When `open` last changed.
    since: i64,
}

impl Log {
    /// Accounts for the time since the last change, which is about to be followed by another.
    fn cut(&mut self) {
        let end = self.clock.now();
        let start = std::mem::replace(&mut self.since, end);
        let current = self.open.iter().map(|(_, label)| label).max_by_key(|it| it.occupation);
        let Some(label) = current.cloned().map(|label| self.index_of(label)) else { return };
        let Timeline { totals, spans, spans_left_out, .. } = &mut self.timeline;
        totals[label as usize].nanoseconds += end - start;
        let is_full = spans.len() == MOST_SPANS;
        match spans.last_mut() {
            Some(last) if (last.label, last.end) == (label, start) => last.end = end,
            _ if is_full => *spans_left_out += 1,
            _ => spans.push(Span { label, start, end }),
        }
    }

    fn index_of(&mut self, mut label: Label) -> u32 {
        if self.indices.len() >= MOST_LABELS && !self.indices.contains_key(&label) {
            (label.name, label.line) = ("other operations".to_owned(), 0);
        }
        let totals = &mut self.timeline.totals;
        *self.indices.entry(label).or_insert_with_key(|label| {
            totals.push(Total { label: label.clone(), times: 0, nanoseconds: 0 });
            totals.len() as u32 - 1
        })
    }

    fn count(&mut self, label: Label) {
        let index = self.index_of(label);
        self.timeline.totals[index as usize].times += 1;
    }
}

impl Recorder {
    fn with_log<T>(&self, change: impl FnOnce(&mut Log) -> T) -> Option<T> {
        self.log.borrow_mut().as_deref_mut().map(change)
    }
}

/// A hook that has begun. Dropping it ends it.
pub(crate) struct Recording<'a> {
    recorder: &'a Recorder,
    id: u64,
}

impl Recording<'_> {
    /// Says that the others have come, so that what follows is communication.
    pub fn end_wait(&self) {
        self.recorder.with_log(|log| {
            let is_waiting = |(id, label): &(u64, Label)| {
                (*id, label.occupation) == (self.id, Occupation::Waiting)
            };
            let Some(index) = log.open.iter().position(is_waiting) else { return };
            log.cut();
            log.count(log.open[index].1.clone());
            log.open[index].1.occupation = Occupation::Communication;
        });
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.recorder.with_log(|log| {
            let Some(index) = log.open.iter().position(|(id, _)| *id == self.id) else { return };
            log.cut();
            let (_, label) = log.open.remove(index);
            log.count(label);
        });
    }
}

fn clipped(mut name: String) -> String {
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    name
}

impl Worker {
    /// Begins a hook at the current line, if a trace is being taken.
    #[inline]
    pub(crate) fn record(
        &self,
        occupation: Occupation,
        name: impl FnOnce() -> String,
    ) -> Option<Recording<'_>> {
        if self.recorder.is_on.get() { self.begin_recording(occupation, name()) } else { None }
    }

    #[cold]
    fn begin_recording(&self, occupation: Occupation, name: String) -> Option<Recording<'_>> {
        let name = match name.as_str() {
            START | CLOCK | STOP => return None,
            "meshell.identity" => "a copy to or from the prompt".to_owned(),
            _ => name,
        };
        let label = Label { occupation, name: clipped(name), line: self.matcher.line() };
        self.recorder.with_log(|log| {
            log.cut();
            log.hooks_begun += 1;
            log.open.push((log.hooks_begun, label));
            Recording { recorder: &self.recorder, id: log.hooks_begun }
        })
    }

    /// Names the running call in a trace, for a function that stands for many operations. Call it
    /// before the first collective. `name` runs only if a trace is being taken.
    #[inline]
    pub fn name_in_trace(&self, name: impl FnOnce() -> String) {
        if self.recorder.is_on.get() {
            let name = clipped(name());
            self.recorder.with_log(|log| log.open.first_mut().map(|(_, label)| label.name = name));
        }
    }
}

pub(crate) fn register(worker: &Worker) {
    let not_running = || Error::runtime("this worker has no trace: it was replaced meanwhile");
    worker.register(START, 0, |worker, _| {
        let (clock, timeline, indices) = (Clock::new(), Timeline::default(), HashMap::new());
        let log =
            Log { since: clock.now(), clock, timeline, indices, open: vec![], hooks_begun: 0 };
        worker.recorder.log.replace(Some(Box::new(log)));
        worker.recorder.is_on.set(true);
        Ok(Local::None)
    });
    worker.register(CLOCK, 0, move |worker, _| {
        worker.recorder.with_log(|log| Local::Int(log.clock.now())).ok_or_else(not_running)
    });
    worker.register(DISCARD, 0, |worker, _| {
        worker.recorder.is_on.set(false);
        worker.recorder.log.take();
        Ok(Local::None)
    });
    worker.register(STOP, 0, move |worker, _| -> Result<Local> {
        worker.recorder.is_on.set(false);
        let mut timeline = worker.recorder.log.take().ok_or_else(not_running)?.timeline;
        timeline.has_gpu = !meshell_tensor::open_accelerators().is_empty();
        postcard::to_extend(&timeline, vec![])
            .map(Local::Bytes)
            .map_err(|error| Error::runtime(error.to_string()))
    });
}
