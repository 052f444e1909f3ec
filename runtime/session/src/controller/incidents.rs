//! Turns the workers' failures into errors, and decides which one the next wait raises.
//!
//! All failures of one command are an incident. It is judged when every worker has finished that
//! command, so that it leads with the first cause and not with those left waiting for it.

use super::crew::Crew;
use crate::collective::diagnosis;
use crate::group_workers;
use crate::wire::{Cause, Failure, Line, Seq, Stall, at_line};
use meshell_api::{Error, ErrorKind, Value, text};
use std::collections::BTreeMap;
use std::fmt::Write;

/// Older incidents are explained from the one failure that a worker still holds.
const REMEMBERED: usize = 1024;
const MOST_CAUSES_SHOWN: usize = 4;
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

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n  {line}")).collect()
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

fn located(error: Error, workers: Vec<usize>, line: Line, crew: &Crew) -> Error {
    error.with(|facts| (facts.workers, facts.origin) = (workers, crew.origin_of(line)))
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

/// One error for all the failures of one command.
fn own_error(failures: &BTreeMap<usize, Failure>, crew: &Crew) -> Option<Error> {
    let Failure { line, function, .. } = failures.values().next()?;
    let stalls = || {
        failures.iter().filter_map(|(&rank, failure)| match &failure.cause {
            Cause::Stalled(stall) => Some((rank, stall)),
            _ => None,
        })
    };
    let (error, workers) = if let Some((message, workers)) = raised(failures) {
        let waiting = stalls().filter_map(|(rank, stall)| match stall {
            Stall::Abandoned { collective, line, .. } => {
                Some((rank, format!("{collective}{}", at_line(*line))))
            }
            Stall::Unsignalled { wait, .. } => Some((rank, wait.clone())),
            _ => None,
        });
        let waited = group_workers(waiting).into_iter().take(MOST_CAUSES_SHOWN);
        let waited: String = waited
            .map(|(ranks, what)| format!("\n  {} gave up waiting in {what}", text::workers(&ranks)))
            .collect();
        (
            Error::new(
                ErrorKind::Worker,
                format!("{function}{} failed on {message}{waited}", at_line(line.number)),
            ),
            workers,
        )
    } else if let Some((_, stall)) = stalls().find(|(_, stall)| {
        matches!(
            stall,
            Stall::Mismatch(_) | Stall::Deadlock(_) | Stall::Aborted(_) | Stall::Unsignalled { .. }
        )
    }) {
        (
            Error::new(ErrorKind::Collective, diagnosis::describe(stall, &[])),
            failures.keys().copied().collect(),
        )
    } else if let Some(lost) = stalls()
        .find_map(|(_, stall)| if let Stall::PeerLost(rank) = stall { Some(*rank) } else { None })
    {
        let message = format!(
            "{function}{} did not finish, because worker {lost} was lost",
            at_line(line.number)
        );
        (Error::new(ErrorKind::WorkerLost, message), vec![lost])
    } else {
        abandoned(stalls().collect())
    };
    let error = error.with(|facts| facts.message += &handled_errors(failures));
    Some(located(error, workers, *line, crew))
}

/// Whether the worker only failed in handling a collective's error, which another worker caused.
fn is_consequence(failure: &Failure) -> bool {
    failure.handling.starts_with(ErrorKind::Collective.exception_name())
}

/// Lines about the errors that a `finally` or `except` block hid by failing itself.
fn handled_errors(failures: &BTreeMap<usize, Failure>) -> String {
    let handling = failures.iter().filter(|(_, failure)| !failure.handling.is_empty());
    let groups = group_workers(handling.map(|(&rank, failure)| (rank, &failure.handling)));
    let describe = |(ranks, what): &(Vec<usize>, &String)| {
        indented(&format!("before that, on {}: {what}", text::workers(ranks)))
    };
    groups.iter().take(MOST_CAUSES_SHOWN).map(describe).collect()
}

/// `worker 1: ValueError: ...` with the first traceback and the other causes, and those workers.
fn raised(failures: &BTreeMap<usize, Failure>) -> Option<(String, Vec<usize>)> {
    let mut first_traceback = None;
    let mut failures: Vec<_> = failures.iter().collect();
    failures.sort_by_key(|(_, failure)| is_consequence(failure));
    let causes =
        group_workers(failures.into_iter().filter_map(|(&rank, failure)| match &failure.cause {
            Cause::Raised { exception, message, traceback } => {
                first_traceback.get_or_insert(traceback);
                Some((
                    rank,
                    if message.is_empty() {
                        exception.clone()
                    } else {
                        format!("{exception}: {message}")
                    },
                ))
            }
            _ => None,
        }));
    let ((ranks, cause), others) = causes.split_first()?;
    let mut message = format!("{}: {cause}{}", text::workers(ranks), indented(first_traceback?));
    for (ranks, cause) in others.iter().take(MOST_CAUSES_SHOWN - 1) {
        message += &indented(&format!("and on {}: {cause}", text::workers(ranks)));
    }
    let workers_of = |causes: &[(Vec<usize>, String)]| {
        let mut workers: Vec<usize> = causes.iter().flat_map(|(ranks, _)| ranks).copied().collect();
        workers.sort_unstable();
        workers
    };
    if let Some(rest @ [_, ..]) = causes.get(MOST_CAUSES_SHOWN..) {
        let _ = write!(message, "\n  and otherwise on {}", text::workers(&workers_of(rest)));
    }
    Some((message, workers_of(&causes)))
}

/// Who waited for whom, when ranks skipped a collective, and the ranks that did.
fn abandoned(stalls: Vec<(usize, &Stall)>) -> (Error, Vec<usize>) {
    let waits = stalls.iter().filter_map(|(rank, stall)| match stall {
        Stall::Abandoned { collective, line, refused, .. } => {
            Some((*rank, (collective, *line, *refused)))
        }
        _ => None,
    });
    let mut at_fault = vec![];
    let mut lines = vec![];
    for (waiters, (collective, line, refused)) in group_workers(waits) {
        let missed =
            stalls.iter().filter(|(rank, _)| waiters.contains(rank)).flat_map(|(_, stall)| {
                match stall {
                    Stall::Abandoned { absent, .. } => absent.as_slice(),
                    _ => &[],
                }
            });
        let mut absent: Vec<usize> = missed.copied().collect();
        absent.sort_unstable();
        absent.dedup();
        // Those who gave up first look absent to the rest, but they did come.
        if absent.iter().any(|rank| !waiters.contains(rank)) {
            absent.retain(|rank| !waiters.contains(rank));
        }
        at_fault
            .extend(absent.iter().filter(|rank| stalls.iter().all(|(waiter, _)| waiter != *rank)));
        lines.push(diagnosis::describe(
            &Stall::Abandoned { collective: collective.clone(), line, absent, refused },
            &waiters,
        ));
    }
    at_fault.sort_unstable();
    at_fault.dedup();
    lines.truncate(MOST_CAUSES_SHOWN);
    lines.push("each worker of a collective must call it, and each send needs its recv".to_owned());
    (Error::new(ErrorKind::Collective, lines.join("\n  ")), at_fault)
}
