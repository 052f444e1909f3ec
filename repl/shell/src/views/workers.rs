//! What a session's workers are doing.

use super::{devices, elide, fold, ids};
use crate::{Column, Role, Table, View};
use meshell_api::{Activity, Origin, Session, WorkerStatus, text};

/// Adds the table of `%workers` to `view`, without waiting for anything. `line` describes the
/// line behind a command. With `verbose`, no row is folded and each has its process id.
pub fn workers(
    view: View,
    session: &Session,
    verbose: bool,
    line: &dyn Fn(&Origin) -> String,
) -> View {
    let status = session.status();
    let mut table = Table::new([
        Column::new("worker"),
        Column::new("group").optional(1),
        Column::new("device").optional(0),
        Column::new("pid"),
        Column::new("state"),
        Column::new("line").shortened_to(24),
        Column::new("memory").right().optional(2),
        Column::new("last collective").shortened_to(30).optional(3),
    ]);
    let facts = |status: &WorkerStatus| {
        let group = (session.num_groups() > 1).then(|| status.group.to_string());
        [
            group.unwrap_or_default(),
            state(&status.activity),
            status.origin.as_ref().map(line).unwrap_or_default(),
            text::bytes(status.memory),
            status.collectives.last().map(|(call, _)| call.clone()).unwrap_or_default(),
        ]
    };
    let rows: Vec<[String; 5]> = status.iter().map(facts).collect();
    let classes = fold(&rows, |a, b| !verbose && rows.len() > UNFOLDED && a == b);
    for run in elide(&classes, |class| verbose || status[class[0]].activity != Activity::Idle) {
        let class = match run {
            Ok(class) => class,
            Err(left_out) => {
                table.elision(text::count(left_out.concat().len(), "more idle worker"));
                continue;
            }
        };
        let first = &status[class[0]];
        let role = match first.activity {
            Activity::Lost(_) => Role::Error,
            Activity::Stopped => Role::Warning,
            _ => Role::Plain,
        };
        let places: Vec<_> = class.iter().map(|&worker| status[worker].device).collect();
        let pid = if verbose { first.pid.to_string() } else { String::new() };
        let [group, state, line, memory, last] = rows[class[0]].clone();
        table.row(role, [ids(class), group, devices(&places), pid, state, line, memory, last]);
    }
    history(view.table(table), &status, line)
}

/// Up to this many workers get a row each.
const UNFOLDED: usize = 8;

fn state(activity: &Activity) -> String {
    match activity {
        Activity::Idle => "idle".into(),
        Activity::Waiting { collective, absent } if absent.is_empty() => {
            format!("waiting in {collective}")
        }
        Activity::Waiting { absent, .. } => format!("waiting for {}", ids(absent)),
        Activity::Stopped => "stopped".into(),
        Activity::Lost(why) => format!("lost: {why}"),
        _ => "busy".into(),
    }
}

/// Adds the last few collectives, once for all workers that agree on them.
fn history(view: View, status: &[WorkerStatus], line: &dyn Fn(&Origin) -> String) -> View {
    if status.iter().all(|worker| worker.collectives.is_empty()) {
        return view;
    }
    let mut table = Table::new([
        Column::new("worker"),
        Column::new("recent collectives, oldest first"),
        Column::new("called from").shortened_to(24),
    ]);
    let classes = fold(status, |a, b| a.collectives == b.collectives);
    for run in elide(&classes, |_| false) {
        match run {
            Ok(class) => {
                let labels = [ids(class)].into_iter().chain(std::iter::repeat(String::new()));
                for (label, same) in
                    labels.zip(status[class[0]].collectives.chunk_by(PartialEq::eq))
                {
                    let times = if same.len() > 1 {
                        format!(", {} times", same.len())
                    } else {
                        String::new()
                    };
                    let (call, origin) = &same[0];
                    let origin = origin.as_ref().map(line).unwrap_or_default();
                    table.row(Role::Plain, [label, format!("{call}{times}"), origin]);
                }
            }
            Err(left_out) => table.elision(text::count(left_out.concat().len(), "more worker")),
        }
    }
    view.lines("").table(table)
}
