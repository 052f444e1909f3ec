//! What `ms.trace` returns.

use super::lanes::{Lanes, OCCUPATIONS};
use super::straggler::{self, Laggard, SMALLEST_LAG};
use super::{chrome, duration, name_of, operation, seconds};
use crate::errors::raise;
use crate::numpy::path_arg;
use crate::views::Viewable;
use crate::{Column, Role, Table, Text, View};
use meshell_api::text;
use meshell_lang::prelude::*;
use meshell_session::trace::{MOST_SPANS, Occupation, Timeline};
use meshell_tensor::files;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

const OPERATIONS_SHOWN: usize = 8;

pub struct Report {
    result: Value,
    timelines: Arc<Vec<Timeline>>,
    /// In nanoseconds.
    length: i64,
    stragglers: Vec<Laggard>,
    /// Whether a worker lagged, but by too little to be named.
    is_too_short: bool,
    /// How many other sessions worked meanwhile.
    others: usize,
}

static TRACE: NativeType = NativeType::new("meshell.Trace")
    .getters(&[
        Getter::new("result", |_, this| Ok(this.cast::<Report>()?.result.clone())),
        Getter::new("straggler", |_, this| Ok(this.cast::<Report>()?.straggler().into())),
        Getter::new("duration", |_, this| Ok(seconds(this.cast::<Report>()?.length).into())),
        Getter::new("compute", |_, this| times(this, Occupation::Compute)),
        Getter::new("communication", |_, this| times(this, Occupation::Communication)),
        Getter::new("waiting", |_, this| times(this, Occupation::Waiting)),
        Getter::new("events", events),
    ])
    .methods(&[Method::new("save", save)]);

fn times(this: &Value, occupation: Occupation) -> Result<Value> {
    let timelines = this.cast::<Report>()?.timelines.iter();
    Ok(Value::list(timelines.map(|timeline| seconds(timeline.time_in(occupation)))))
}

fn events(interp: &Interp, this: &Value) -> Result<Value> {
    let mut events = vec![];
    for (worker, timeline) in this.cast::<Report>()?.timelines.iter().enumerate() {
        for span in &timeline.spans {
            interp.check_interrupt()?;
            let label = &timeline.totals[span.label as usize].label;
            events.push(Value::dict([
                ("worker", Value::from(worker)),
                ("kind", name_of(label.occupation).into()),
                ("name", label.name.as_str().into()),
                ("line", (label.line as usize).into()),
                ("start", seconds(span.start).into()),
                ("duration", seconds(span.end - span.start).into()),
            ]));
        }
    }
    Ok(Value::list(events))
}

/// `Trace.save(path)`. A file that is there already is replaced only by a whole one.
fn save(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let (report, [path]) = (this.cast::<Report>()?, args.bind(["path"])?);
    let path = files::expand_home(Path::new(&path_arg(interp, path)?));
    let interrupt = std::cell::Cell::new(None);
    let check = || {
        interp.check_interrupt().map_err(|error| {
            interrupt.set(Some(error));
            io::Error::other("interrupted")
        })
    };
    let written = files::replace(&path, &mut |file| {
        let mut file = BufWriter::new(file);
        chrome::write(&mut file, &report.timelines, report.straggler(), check)
            .and_then(|()| file.flush())
            .map_err(|error| files::io_error("write", &path, &error))
    });
    written.map(|()| Value::None).map_err(|error| interrupt.take().unwrap_or_else(|| raise(error)))
}

impl Report {
    pub fn new(result: Value, (timelines, length): (Vec<Timeline>, i64), others: usize) -> Self {
        let mut stragglers = straggler::laggards(&timelines, length);
        let any_lags = !stragglers.is_empty();
        stragglers.retain(|it| it.compute - it.typical >= SMALLEST_LAG);
        let is_too_short = any_lags && stragglers.is_empty();
        Self { result, timelines: Arc::new(timelines), length, stragglers, is_too_short, others }
    }

    fn straggler(&self) -> Option<usize> {
        self.stragglers.first().map(|laggard| laggard.worker)
    }

    fn title(&self) -> String {
        format!("Trace of {} over ", text::count(self.timelines.len(), "worker"))
    }

    fn verdict(&self) -> String {
        match self.straggler() {
            Some(worker) => format!("worker {worker} is the straggler"),
            None => "no straggler".to_owned(),
        }
    }

    fn explanation(&self) -> Option<String> {
        let (Laggard { worker, compute, typical }, others) = self.stragglers.split_first()?;
        let cause = straggler::cause(&self.timelines, *worker)?;
        let mut others: Vec<usize> = others.iter().map(|laggard| laggard.worker).collect();
        others.sort_unstable();
        let also = match others.is_empty() {
            true => String::new(),
            false => format!(" Also slow: {}.", text::workers(&others)),
        };
        Some(format!(
            "It computed for {} and a typical worker for {}. It lost the most in {}.{also}",
            duration(*compute),
            duration(*typical),
            operation(&crate::output::one_line(&cause.name), cause.line)
        ))
    }

    fn workers(&self, lanes: &Lanes) -> Table {
        let times = OCCUPATIONS.map(name_of).into_iter().chain(["idle"]);
        let times = times.map(|title| Column::new(title).right());
        let mut table = Table::new([Column::new("worker")].into_iter().chain(times));
        for row in lanes.rows() {
            let Ok(worker) =
                row.map_err(|hidden| table.elision(text::count(hidden, "more worker")))
            else {
                continue;
            };
            let times = OCCUPATIONS.map(|occupation| self.timelines[worker].time_in(occupation));
            let idle = (self.length - times.iter().sum::<i64>()).max(0);
            let role = if lanes.stragglers.contains(&worker) { Role::Warning } else { Role::Plain };
            let times = times.into_iter().chain([idle]).map(duration);
            table.row(role, [worker.to_string()].into_iter().chain(times));
        }
        table
    }

    /// The operations that took longest, each with the most that any worker spent in it.
    fn operations(&self) -> Table {
        let mut most: BTreeMap<(String, u32), (u64, [i64; 3])> = BTreeMap::new();
        for total in self.timelines.iter().flat_map(|timeline| &timeline.totals) {
            let key = (without_peer(&total.label.name), total.label.line);
            let (calls, times) = most.entry(key).or_default();
            let kind = OCCUPATIONS.iter().position(|it| *it == total.label.occupation).unwrap_or(0);
            (*calls, times[kind]) = (total.times.max(*calls), total.nanoseconds.max(times[kind]));
        }
        let mut rows = Vec::from_iter(most);
        rows.sort_by_key(|(_, (_, times))| -times.iter().sum::<i64>());
        let numbers = ["line", "calls"].into_iter().chain(OCCUPATIONS.map(name_of));
        let name = Column::new("operation, at its slowest").shortened_to(25);
        let mut table =
            Table::new([name].into_iter().chain(numbers.map(|it| Column::new(it).right())));
        for ((name, line), (calls, times)) in rows.iter().take(OPERATIONS_SHOWN) {
            let line = if *line == 0 { String::new() } else { line.to_string() };
            let times = times.map(|time| if time == 0 { String::new() } else { duration(time) });
            table
                .row(Role::Plain, [name.clone(), line, calls.to_string()].into_iter().chain(times));
        }
        if rows.len() > OPERATIONS_SHOWN {
            table.elision(text::count(rows.len() - OPERATIONS_SHOWN, "shorter operation"));
        }
        table
    }

    fn notes(&self) -> Vec<String> {
        let any = |test: fn(&Timeline) -> bool| self.timelines.iter().any(test);
        let notes = [
            any(|timeline| timeline.has_gpu).then(|| {
                "These are the host's times. On a GPU, an operation only queues its work; \"GPU \
                 work\" is the wait for the queue, with the collectives in it."
                    .to_owned()
            }),
            self.is_too_short.then(|| {
                format!(
                    "No worker lags by {}, which could be chance. Trace a loop to be sure.",
                    duration(SMALLEST_LAG)
                )
            }),
            any(|timeline| timeline.spans_left_out > 0).then(|| {
                format!(
                    "A timeline ends after {MOST_SPANS} spans. The tables count all of the time."
                )
            }),
            (self.others > 0).then(|| {
                format!(
                    "{} worked less, and is not shown.",
                    text::count(self.others, "other session")
                )
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// `send float32 (4,)` for `send(to=1) float32 (4,)`, so that the steps of a ring share a row.
fn without_peer(name: &str) -> String {
    let starts = ["send(to=", "recv(src=", "put(pe=", "get(pe=", "signal(pe="];
    let parts = name.split_once('(').zip(name.split_once(')'));
    match parts.filter(|_| starts.iter().any(|start| name.starts_with(start))) {
        Some(((verb, _), (_, operand))) => format!("{verb}{operand}"),
        None => name.to_owned(),
    }
}

impl Viewable for Report {
    fn view(&self, _: &Interp) -> Result<View> {
        if self.timelines.is_empty() {
            let remark =
                "Nothing ran on the workers of the sessions that were open before the trace.";
            return Ok(View::default().paragraph(remark));
        }
        let headline = format!("{}{}: {}", self.title(), duration(self.length), self.verdict());
        let view = View::default().lines(Text::new(Role::Heading, headline));
        let view = self.explanation().into_iter().fold(view, View::warning);
        let stragglers = self.stragglers.iter().map(|laggard| laggard.worker).collect();
        let lanes = Lanes { timelines: self.timelines.clone(), length: self.length, stragglers };
        let workers = self.workers(&lanes);
        let view = view.drawing(lanes).lines("").table(workers).lines("").table(self.operations());
        let notes = self.notes().into_iter().map(|note| Text::new(Role::Dim, note));
        Ok(notes.fold(view, View::paragraph).recorded_as(self.title() + "..."))
    }

    fn brief(&self) -> String {
        text::count(self.timelines.len(), "worker")
    }
}

impl Object for Report {
    fn native_type(&self) -> &'static NativeType {
        &TRACE
    }

    fn repr(&self, interp: &Interp) -> Result<String> {
        Ok(self.view(interp)?.to_string())
    }
}
