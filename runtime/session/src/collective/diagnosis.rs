//! Reads the slots to say what is wrong with a collective, or what it waits for.

use super::record::{Call, Operation, Record};
use crate::shared::slot::{Mark, Phase};
use crate::shared::{HISTORY_LENGTH, Shared};
use crate::wire::{Line, Stall, at_line};
use crate::worker::Worker;
use meshell_api::text;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

/// Reports with more rows than this are cut short.
const MOST_ROWS: usize = 8;

/// Indented rows of `workers 0-2  what`, one for each distinct `what`.
pub fn rows_by_worker(entries: impl Iterator<Item = (usize, String)>) -> String {
    let groups = crate::group_workers(entries);
    let names: Vec<String> =
        groups.iter().take(MOST_ROWS).map(|(workers, _)| text::workers(workers)).collect();
    let width = names.iter().map(String::len).max().unwrap_or(0);
    let mut rows = String::new();
    for (name, (_, what)) in names.iter().zip(&groups) {
        let _ = write!(rows, "\n  {name:width$}  {what}");
    }
    if groups.len() > MOST_ROWS {
        let _ = write!(rows, "\n  and {} more", groups.len() - MOST_ROWS);
    }
    rows
}

/// What each member passed, if their calls do not fit together.
pub fn mismatch<'a>(records: impl Iterator<Item = (usize, &'a Record)> + Clone) -> Option<String> {
    fn differ<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
        values.next().is_some_and(|first| values.any(|value| value != first))
    }
    let calls = records.clone().map(|(_, record)| record.call);
    let operands = calls.clone().filter_map(|call| call.operand);
    let collectives = calls
        .clone()
        .map(|call| call.operation)
        .filter(|operation| matches!(operation, Operation::Collective(_)));
    let sides_differ = differ(operands.clone().map(|operand| operand.is_on_device));
    let advice = if differ(collectives.clone().map(Operation::name)) {
        "every worker must call the same collectives in the same order"
    } else if differ(collectives) {
        "pass the same op and root on every worker"
    } else if differ(operands.clone().map(|operand| operand.dtype)) {
        "give the tensors the same dtype"
    } else if differ(operands.map(|operand| operand.count)) {
        "give the tensors the same size"
    } else if sides_differ {
        "keep the tensors all on GPUs or all on the host; .copyto(device) moves one"
    } else if differ(records.clone().map(|(_, record)| record.order)) {
        "list the workers in the same order everywhere"
    } else {
        return None;
    };
    let first = calls.clone().next()?;
    let one_line = !differ(calls.map(|call| call.line));
    let lines = |line: u32, shown: bool| if shown { at_line(line) } else { String::new() };
    let rows = rows_by_worker(records.map(|(rank, record)| {
        let side = match record.call.operand.filter(|_| sides_differ) {
            Some(operand) if operand.is_on_device => " on a GPU",
            Some(_) => " on the host",
            None => "",
        };
        (rank, format!("{}{side}{}", record.call, lines(record.call.line, !one_line)))
    }));
    let (name, at) = (first.operation.name(), lines(first.line, one_line));
    Some(format!("{name}{at} differs between workers{rows}\n  nothing was sent; {advice}"))
}

/// The message for `waiters`, who all met this stall.
pub fn describe(stall: &Stall, waiters: &[usize]) -> String {
    match stall {
        Stall::Mismatch(report)
        | Stall::Deadlock(report)
        | Stall::Aborted(report)
        | Stall::Unsignalled { report, .. } => report.clone(),
        Stall::PeerLost(rank) => format!("worker {rank} was lost before the collective finished"),
        Stall::Abandoned { collective, line, absent, refused } => format!(
            "{} waited in {collective}{} for {}, which {}",
            text::workers(waiters),
            at_line(*line),
            text::workers(absent),
            if *refused { "passed wrong arguments" } else { "went on without it" }
        ),
    }
}

/// One worker's slots at about one moment.
type Snapshot = [(Mark, Option<Record>); 2];

fn snapshot(shared: &Shared, rank: usize) -> Snapshot {
    shared.post(rank).slots.each_ref().map(|slot| {
        // With the mark taken first, a record that came since shows as a change later.
        let before = slot.mark();
        slot.read().map_or((before, None), |(mark, words)| (mark, Some(Record::from_words(&words))))
    })
}

/// The slots of the workers that have been looked at.
struct Survey<'a> {
    shared: &'a Shared,
    seen: BTreeMap<usize, Snapshot>,
}

impl Survey<'_> {
    fn look(&mut self, rank: usize) -> Snapshot {
        *self.seen.entry(rank).or_insert_with(|| snapshot(self.shared, rank))
    }

    /// Each meeting in which `rank` is parked, with the members that have not come to it.
    fn waits(&mut self, rank: usize) -> Vec<(Record, Vec<usize>)> {
        let parked = self.look(rank).into_iter().filter(|(mark, _)| mark.phase() == Phase::Parked);
        let with_absent = |record: Record| {
            let has_come = |slots: Snapshot| {
                slots
                    .iter()
                    .any(|(_, theirs)| theirs.is_some_and(|theirs| theirs.key == record.key))
            };
            let absent: Vec<usize> = record
                .key
                .channel
                .members()
                .filter(|&member| !has_come(self.look(member)))
                .collect();
            (!absent.is_empty()).then_some((record, absent))
        };
        parked.filter_map(|(_, record)| record).filter_map(with_absent).collect()
    }

    fn is_unchanged(&self, rank: usize) -> bool {
        let slots = self.shared.post(rank).slots.iter();
        slots.zip(self.seen[&rank]).all(|(slot, (mark, _))| slot.mark() == mark)
    }
}

/// A report of the cycle of waiting workers that `worker` is in, if there is one.
pub fn deadlock(worker: &Worker) -> Option<String> {
    let (shared, rank) = (&*worker.shared, worker.rank());
    let mut survey = Survey { shared, seen: BTreeMap::new() };
    let seq = survey.waits(rank).first()?.0.key.seq;
    // For each worker reached, who waits for it, and in which call.
    let mut awaited_by: BTreeMap<usize, (usize, Record)> = BTreeMap::new();
    let mut queue = VecDeque::from([rank]);
    while !awaited_by.contains_key(&rank) {
        let waiter = queue.pop_front()?;
        for (record, absent) in
            survey.waits(waiter).into_iter().filter(|(record, _)| record.key.seq == seq)
        {
            for member in absent {
                awaited_by.entry(member).or_insert_with(|| {
                    queue.push_back(member);
                    (waiter, record)
                });
            }
        }
    }
    let mut cycle = BTreeMap::new();
    let mut awaited = rank;
    while let Some(&(waiter, record)) =
        awaited_by.get(&awaited).filter(|(waiter, _)| !cycle.contains_key(waiter))
    {
        cycle.insert(waiter, (record, awaited));
        awaited = waiter;
    }
    // What we saw of other nodes may be old.
    worker
        .courier()
        .compare_words(cycle.keys().copied())
        .ok()
        .filter(|&all_answered| all_answered)?;
    // Unchanged since we looked, so at some moment they were all parked at once, for good.
    if !cycle.keys().all(|&member| survey.is_unchanged(member)) {
        return None;
    }
    let rows = rows_by_worker(cycle.iter().map(|(&waiter, (record, awaited))| {
        let among = match record.call.operation {
            Operation::Collective(_) => format!(
                " among {}",
                text::workers(&record.key.channel.members().collect::<Vec<_>>())
            ),
            _ => String::new(),
        };
        (
            waiter,
            format!(
                "waited for worker {awaited} in {}{among}{}",
                record.call,
                at_line(record.call.line)
            ),
        )
    }));
    let all_send =
        cycle.values().all(|(record, _)| matches!(record.call.operation, Operation::Send { .. }));
    let advice = match all_send {
        true => "a send waits for its recv: let one side receive first, or use sendrecv",
        false => {
            "workers must reach their collectives, sends and recvs in an order that they share"
        }
    };
    Some(format!(
        "deadlock: {} waited for each other{rows}\n  {advice}",
        text::workers(&cycle.into_keys().collect::<Vec<_>>())
    ))
}

/// The collective that `rank` waits in, and the workers that it waits for.
pub fn waiting(shared: &Shared, rank: usize) -> Option<(String, Vec<usize>)> {
    let (record, absent) =
        Survey { shared, seen: BTreeMap::new() }.waits(rank).into_iter().next()?;
    Some((format!("{}{}", record.call, at_line(record.call.line)), absent))
}

/// The last collectives that `rank` entered, oldest first, each with its command's line.
pub fn history(shared: &Shared, rank: usize) -> Vec<(String, Line)> {
    let post = shared.post(rank);
    let entered = post.collectives_entered.get() as usize;
    let describe = |index: usize| {
        let [call @ .., line] =
            post.history[index % HISTORY_LENGTH].each_ref().map(|word| word.get());
        let call = Call::from_history(call);
        (format!("{call}{}", at_line(call.line)), Line::unpack(line))
    };
    (entered.saturating_sub(HISTORY_LENGTH)..entered).map(describe).collect()
}
