//! Gathers the workers' failures, and decides which one the next wait raises.
//!
//! All failures of one command are an incident. It is judged when every worker has finished that
//! command, so that it leads with the first cause and not with those left waiting for it.

use super::causes::{located, own_error, raised};
use super::crew::Crew;
use crate::wire::{Cause, Failure, Line, Seq, Stall, at_line};
use meshell_api::{Error, ErrorKind, Value, text};
use std::collections::BTreeMap;
use std::fmt::Write;

/// Older incidents are explained from the one failure that a worker still holds.
const REMEMBERED: usize = 1024;
/// The characters of a cause that another report quotes.
const LONGEST_CAUSE: usize = 400;

type Locals = Vec<(String, Value)>;

#[derive(Default)]
struct Incident {
    failures: BTreeMap<usize, Failure>,
    locals: BTreeMap<usize, Locals>,
    /// The workers that skipped the command, with the failure in their input.
    skipped: BTreeMap<usize, Failure>,
    skipped_call: (String, Line),
}

pub struct Incidents {
    open: BTreeMap<Seq, Incident>,
    judged: BTreeMap<Seq, Error>,
    unreported: Option<Error>,
    later_failures: usize,
    /// About the first call that was skipped for a failure which the user already knows.
    skip_warning: Option<String>,
    /// For each worker, how its last process ended.
    losses: Vec<Option<String>>,
}

impl Incidents {
    pub fn new(num_workers: usize) -> Self {
        let (open, judged) = Default::default();
        Self {
            open,
            judged,
            unreported: None,
            later_failures: 0,
            skip_warning: None,
            losses: vec![None; num_workers],
        }
    }

    pub fn failed(&mut self, rank: usize, failure: Failure, locals: Locals) {
        let incident = self.open.entry(failure.seq).or_default();
        if let Cause::Raised { .. } = failure.cause {
            incident.locals.insert(rank, locals);
        }
        incident.failures.insert(rank, failure);
    }

    pub fn skipped(&mut self, rank: usize, seq: Seq, call: (String, Line), because: Failure) {
        let incident = self.open.entry(seq).or_default();
        incident.skipped.insert(rank, because);
        incident.skipped_call = call;
    }

    pub fn record_loss(&mut self, rank: usize, end: String) {
        self.losses[rank] = Some(end);
    }

    /// Judges the incidents of the commands that all workers have finished.
    pub fn judge_through(&mut self, finished: Seq, crew: &Crew) {
        while let Some(first) = self.open.first_entry().filter(|first| *first.key() <= finished) {
            let (seq, incident) = first.remove_entry();
            let own = own_error(&incident.failures, crew);
            let error = match (incident.skipped.first_key_value(), own) {
                (_, Some(error))
                    if incident.skipped.is_empty() || has_first_cause(&incident.failures) =>
                {
                    if error.kind != ErrorKind::WorkerLost {
                        self.later_failures += usize::from(self.unreported.is_some());
                        let with_locals = || {
                            error
                                .clone()
                                .with(|facts| facts.locals = incident.locals.into_iter().collect())
                        };
                        self.unreported.get_or_insert_with(with_locals);
                    }
                    error
                }
                (Some((&rank, because)), _) => {
                    let error = self.explain(rank, because, crew);
                    if because.seq <= crew.shared.board().reported_through.get()
                        || matches!(because.cause, Cause::Interrupted { .. })
                    {
                        self.skip_warning.get_or_insert_with(|| skip_warning(&incident, &error));
                    }
                    error
                }
                (None, _) => continue,
            };
            self.judged.insert(seq, error);
            if self.judged.len() > REMEMBERED {
                self.judged.pop_first();
            }
        }
    }

    /// One line on the first call after command `seq` that has failed on a worker that is ahead.
    pub fn raised_after(&self, seq: Seq) -> Option<String> {
        self.open.range(seq + 1..).find_map(|(_, incident)| {
            let Failure { function, line, .. } = incident.failures.values().next()?;
            let (message, _) = raised(&incident.failures)?;
            let cause: String = message.lines().next()?.chars().take(LONGEST_CAUSE).collect();
            Some(format!("{function}{} failed on {cause}", at_line(line.number)))
        })
    }

    /// The first cause since the last time, which nobody is told of again unasked.
    pub fn take_unreported(&mut self) -> Option<Error> {
        let later = std::mem::take(&mut self.later_failures);
        let error = self.unreported.take()?;
        Some(error.with(|facts| {
            if later > 0 {
                let _ =
                    write!(facts.message, "\n  {} failed too", text::count(later, "later call"));
            }
        }))
    }

    /// Makes `error` the one that the next wait raises.
    pub fn put_back(&mut self, error: Option<Error>) {
        (self.unreported, self.later_failures) = (error, 0);
    }

    pub fn take_skip_warning(&mut self) -> Option<String> {
        self.skip_warning.take()
    }

    /// The error for reading a value that holds `failure` on worker `rank`.
    pub fn explain(&self, rank: usize, failure: &Failure, crew: &Crew) -> Error {
        let Failure { seq, line, function, cause, .. } = failure;
        let at = at_line(line.number);
        let (kind, message) = match cause {
            Cause::Lost => {
                let end = self.losses[rank].as_deref().unwrap_or("was replaced");
                (ErrorKind::WorkerLost, format!("this value was lost when worker {rank} {end}"))
            }
            Cause::Interrupted { half_written: true } => (
                ErrorKind::Worker,
                format!(
                    "this tensor is half written on worker {rank}: {function}{at} was interrupted"
                ),
            ),
            Cause::Interrupted { half_written: false } => (
                ErrorKind::Worker,
                format!(
                    "this value was never computed on worker {rank}: {function}{at} was interrupted"
                ),
            ),
            Cause::Raised { .. } | Cause::Stalled(_) => {
                let alone = || own_error(&BTreeMap::from([(rank, failure.clone())]), crew);
                return self
                    .judged
                    .get(seq)
                    .cloned()
                    .or_else(alone)
                    .unwrap_or_else(Error::interrupted);
            }
        };
        located(Error::new(kind, message), vec![rank], *line, crew)
    }
}

fn skip_warning(incident: &Incident, cause: &Error) -> String {
    let (function, line) = &incident.skipped_call;
    let workers = text::workers(&incident.skipped.keys().copied().collect::<Vec<_>>());
    let cause = cause.message.lines().next().unwrap_or_default();
    format!(
        "warning: {function}{} did not run on {workers}, where its input holds an error: {cause}\n",
        at_line(line.number)
    )
}

/// Whether something went wrong that would have done so even if every worker had run the call.
fn has_first_cause(failures: &BTreeMap<usize, Failure>) -> bool {
    let is_first = |cause: &Cause| {
        matches!(
            cause,
            Cause::Raised { .. }
                | Cause::Stalled(Stall::Mismatch(_) | Stall::Deadlock(_) | Stall::Aborted(_))
        )
    };
    failures.values().any(|failure| is_first(&failure.cause))
}
