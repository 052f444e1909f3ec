//! `ms.bench`, which `meshell bench` runs, and its report.

use crate::disco::{SessionObject, prepare};
use crate::errors::raise;
use crate::plot::Plot;
use crate::views::Viewable;
use crate::{Column, Console, Picture, Role, Table, View};
use meshell_api::{Session, text};
use meshell_exec::bench::{Measurement, Test, measure};
use meshell_lang::prelude::*;
use serde_json::json;
use std::time::Duration;

const DEFAULT_SIZES: [usize; 7] = [4, 256, 4 << 10, 64 << 10, 1 << 20, 8 << 20, 64 << 20];
const MOST_SECONDS: f64 = 600.0;

/// The names that `meshell bench` and `ms.bench` take.
pub fn test_names() -> impl Iterator<Item = &'static str> {
    Test::ALL.iter().map(|(_, name)| *name)
}

pub(crate) fn install(interp: &Interp) {
    static FUNCTIONS: &[Native] = &[Native::new("bench", bench)];
    interp.define_module("meshell", |_, module| {
        module.add_functions(FUNCTIONS);
        Ok(())
    });
    crate::views::register::<Report>(interp);
}

struct Report {
    kind: String,
    workers: usize,
    back_end: String,
    measurements: Vec<Measurement>,
}

static REPORT: NativeType = NativeType::new("meshell.BenchReport")
    .getters(&[
        Getter::new("ok", |_, this| Ok((this.cast::<Report>()?.wrong() == 0).into())),
        Getter::new("rows", |interp, this| {
            let loads = interp.get_attr(&interp.import("json")?, "loads")?;
            interp.call(&loads, &[this.cast::<Report>()?.json()["rows"].to_string().into()])
        }),
    ])
    .methods(&[Method::new("json", |_, this, args| {
        let [] = args.bind([])?;
        Ok(format!("{:#}", this.cast::<Report>()?.json()).into())
    })]);

/// `ms.bench(sess, tests=None, sizes=None, seconds=0.1)`.
fn bench(interp: &Interp, args: Args) -> Result<Value> {
    let [session, tests, sizes, seconds] = args.bind(["sess", "tests?", "sizes?", "seconds?"])?;
    let session = &session.get::<&SessionObject>()?.0;
    let names: Vec<String> = match tests.value().as_str() {
        Some(name) => vec![name.to_owned()],
        None => tests.opt()?.unwrap_or_else(|| test_names().map(str::to_owned).collect()),
    };
    let tests: Vec<Test> =
        names.iter().map(|it| it.parse().map_err(raise)).collect::<Result<_>>()?;
    let sizes: Vec<usize> = sizes.opt()?.unwrap_or_else(|| DEFAULT_SIZES.to_vec());
    let seconds: f64 = seconds.or(0.1)?;
    if !(0.0..=MOST_SECONDS).contains(&seconds) {
        return Err(value_error(format!("seconds must be from 0 to {MOST_SECONDS}")));
    }
    if tests.is_empty() || sizes.is_empty() {
        return Err(value_error(
            "there is nothing to measure: give at least one test and one size",
        ));
    }
    let largest = sizes.iter().copied().max().unwrap_or_default();
    meshell_tensor::check_free_memory(largest.saturating_mul(2)).map_err(raise)?;
    prepare(interp, session)?;
    let report =
        run(Console::of(interp), session, &tests, &sizes, Duration::from_secs_f64(seconds));
    Ok(Value::object(report.map_err(raise)?))
}

fn run(
    console: Option<Console>,
    session: &Session,
    tests: &[Test],
    sizes: &[usize],
    budget: Duration,
) -> meshell_api::Result<Report> {
    let workers = session.num_workers();
    let back_end = meshell_exec::bench::back_end(session)?;
    let mut cases: Vec<(Test, usize)> =
        tests.iter().flat_map(|&test| sizes.iter().map(move |&size| (test, size))).collect();
    cases.dedup_by_key(|(test, size)| (*test, test.count(*size, workers)));
    let mut measurements = vec![];
    for &(test, size) in &cases {
        let progress = Some((measurements.len() as u64, cases.len() as u64));
        console.iter().for_each(|it| it.status(format!("measuring {}", test.name()), progress));
        measurements.push(measure(session, test, size, budget)?);
    }
    console.iter().for_each(Console::clear_status);
    Ok(Report { kind: session.kind().to_owned(), workers, back_end, measurements })
}

impl Report {
    fn wrong(&self) -> u64 {
        self.measurements.iter().map(|it| it.wrong).sum()
    }

    fn json(&self) -> serde_json::Value {
        let row = |it: &Measurement| {
            json!({
                "test": it.test.name(),
                "bytes": it.bytes,
                "time_us": it.time * 1e6,
                "round_trip_us": it.round_trip * 1e6,
                "algbw_gbps": it.algorithm_bandwidth() / 1e9,
                "busbw_gbps": it.bus_bandwidth() / 1e9,
                "wrong": it.wrong,
            })
        };
        json!({
            "session": self.kind,
            "workers": self.workers,
            "ccl": self.back_end,
            "ok": self.wrong() == 0,
            "rows": self.measurements.iter().map(row).collect::<Vec<_>>(),
        })
    }

    fn table(&self) -> Table {
        let titles = ["size", "time µs", "algbw GB/s", "busbw GB/s", "round trip µs", "wrong"];
        let numbers = titles.map(|title| Column::new(title).right());
        let mut table = Table::new([Column::new("test")].into_iter().chain(numbers));
        for it in &self.measurements {
            let if_sized = |text: String| if it.bytes > 0 { text } else { String::new() };
            let cells = [
                it.test.name().to_owned(),
                if_sized(text::bytes(it.bytes as u64)),
                format!("{:.2}", it.time * 1e6),
                if_sized(format!("{:.2}", it.algorithm_bandwidth() / 1e9)),
                if_sized(format!("{:.2}", it.bus_bandwidth() / 1e9)),
                format!("{:.2}", it.round_trip * 1e6),
                it.wrong.to_string(),
            ];
            table.row(if it.wrong == 0 { Role::Plain } else { Role::Error }, cells);
        }
        table
    }

    fn plot(&self) -> Result<Option<Plot>> {
        let tests = self.measurements.chunk_by(|a, b| a.test == b.test).filter(|it| it.len() > 1);
        let line = |rows: &[Measurement]| {
            let points = rows.iter().map(|it| (it.bytes as f64, it.bus_bandwidth() / 1e9));
            (rows[0].test.name().to_owned(), points.unzip())
        };
        Plot::over_sizes(tests.map(line).collect(), "bus bandwidth, GB/s").map_err(raise)
    }
}

impl Object for Report {
    fn native_type(&self) -> &'static NativeType {
        &REPORT
    }

    fn repr(&self, interp: &Interp) -> Result<String> {
        Ok(self.view(interp)?.to_string())
    }
}

impl Viewable for Report {
    fn view(&self, _: &Interp) -> Result<View> {
        let workers = text::count(self.workers, "worker");
        let title = format!("{} of {workers}, {} back end, float32", self.kind, self.back_end);
        let view = View::default().heading(&title).table(self.table());
        Ok(match self.wrong() {
            0 => view.recorded_as(title + "\n..."),
            wrong => view.warning(format!("{wrong} elements were wrong; please report this")),
        })
    }

    fn illustrated(&self, interp: &Interp) -> Result<View> {
        Ok(self.plot()?.into_iter().map(Picture::Plot).fold(self.view(interp)?, View::picture))
    }
}
