//! Words the failures of one command as one error, which leads with the first cause.

use super::crew::Crew;
use crate::collective::diagnosis;
use crate::group_workers;
use crate::wire::{Cause, Failure, Line, Stall, at_line};
use meshell_api::{Error, ErrorKind, text};
use std::collections::BTreeMap;
use std::fmt::Write;

const MOST_CAUSES_SHOWN: usize = 4;

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n  {line}")).collect()
}

pub fn located(error: Error, workers: Vec<usize>, line: Line, crew: &Crew) -> Error {
    error.with(|facts| (facts.workers, facts.origin) = (workers, crew.origin_of(line)))
}

/// One error for all the failures of one command.
pub fn own_error(failures: &BTreeMap<usize, Failure>, crew: &Crew) -> Option<Error> {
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
pub fn raised(failures: &BTreeMap<usize, Failure>) -> Option<(String, Vec<usize>)> {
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
