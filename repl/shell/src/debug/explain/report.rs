//! What `ms.explain` returns.

use super::account::{Account, Entry, Transfer};
use crate::dtensor::shard_bytes;
use crate::output::Drawing;
use crate::script::TypeObject;
use crate::views::Viewable;
use crate::{Column, Look, Role, Table, Text, View, highlight};
use meshell_api::{DTensorType, Mesh, text};
use meshell_ir::Type;
use meshell_lang::prelude::*;
use std::collections::HashMap;

const MOST_ROWS: usize = 200;

pub struct Explanation {
    account: Account,
    peak: u128,
    /// What the function returned.
    result: Value,
    /// Why it did not get that far.
    stop: Option<String>,
}

/// A step or a collective, for all the times that one piece of code makes it.
#[derive(Clone, Debug)]
pub(crate) struct ChartRow {
    pub line: u32,
    pub name: String,
    pub ty: DTensorType,
    pub held: u128,
    /// Each time. It is 0 for a step that computes.
    pub sent: u128,
    pub times: usize,
    reason: String,
}

/// The rows with their layouts and bars. As text it is the summary.
#[derive(Debug)]
pub(crate) struct Chart {
    pub rows: Vec<ChartRow>,
    pub summary: String,
}

impl Drawing for Chart {
    fn text(&self, width: usize) -> Text {
        let wrapped =
            View::default().paragraph(self.summary.as_str()).render(Look { width, color: false });
        Text::new(Role::Heading, wrapped)
    }

    fn html(&self) -> String {
        crate::html::explanation(self)
    }
}

fn bytes(count: u128) -> String {
    u64::try_from(count).map_or_else(|_| "over 16 EiB".to_owned(), text::bytes)
}

pub(super) fn type_value(ty: &DTensorType) -> Value {
    Value::object(TypeObject(Type::DTensor(ty.into())))
}

fn record<const N: usize>(interp: &Interp, fields: [(&str, Value); N]) -> Result<Value> {
    let class = interp.get_attr(&interp.import("types")?, "SimpleNamespace")?;
    let (names, values): (Vec<Str>, Vec<Value>) =
        fields.into_iter().map(|(name, value)| (Str::from(name), value)).unzip();
    interp.call_args(&class, Args::new(interp, &values, &names))
}

impl Explanation {
    pub fn new(interp: &Interp, account: Account, peak: u128, ending: Result<Value>) -> Self {
        let stop = ending.as_ref().err().map(|error| {
            let place = error.traceback().pop().map(|at| format!(" at line {}", at.line));
            format!("stopped{}: {}", place.unwrap_or_default(), error.message(interp))
        });
        Self { account, peak, result: ending.unwrap_or(Value::None), stop }
    }

    fn transfers(&self) -> impl Iterator<Item = (&Entry, &Transfer)> {
        self.account.steps.iter().flat_map(|step| step.transfers.iter().map(move |it| (step, it)))
    }

    fn bytes_sent(&self) -> u128 {
        self.account.by_worker().into_values().max().unwrap_or(0)
    }

    fn collective(&self, interp: &Interp, step: &Entry, transfer: &Transfer) -> Result<Value> {
        let traffic = self.account.traffic_of(transfer);
        record(
            interp,
            [
                ("name", traffic.step.action.to_string().into()),
                ("line", step.line().into()),
                ("mesh_axes", Value::tuple(traffic.mesh_axes())),
                ("before", type_value(&traffic.step.from)),
                ("after", type_value(&traffic.step.to)),
                ("bytes_sent", Value::from(traffic.bytes)),
                ("reason", transfer.reason.as_str().into()),
            ],
        )
    }

    fn step(&self, interp: &Interp, step: &Entry) -> Result<Value> {
        let collectives =
            step.transfers.iter().map(|transfer| self.collective(interp, step, transfer));
        let ty = match &step.results[..] {
            [only] => type_value(only),
            several => Value::tuple(several.iter().map(type_value)),
        };
        record(
            interp,
            [
                ("name", step.name.as_str().into()),
                ("line", step.line().into()),
                ("code", step.code().into()),
                ("ty", ty),
                ("collectives", collectives.collect::<Result<Vec<_>>>()?.into()),
                (
                    "bytes_sent",
                    Value::from(
                        step.transfers
                            .iter()
                            .map(|it| self.account.traffic_of(it).bytes)
                            .sum::<u128>(),
                    ),
                ),
                ("bytes_held", Value::from(step.bytes_held())),
            ],
        )
    }

    /// In order of first appearance.
    fn rows(&self) -> Vec<ChartRow> {
        let (mut rows, mut places) = (Vec::<ChartRow>::new(), HashMap::new());
        for step in &self.account.steps {
            let row = |name: String, ty: &DTensorType, sent, reason: &str| {
                let (line, held, reason) = (step.line(), shard_bytes(ty), reason.to_owned());
                ChartRow { line, name, ty: ty.clone(), held, sent, times: 0, reason }
            };
            let collectives = |after: bool| {
                step.transfers.iter().filter(move |it| it.follows == after).map(move |transfer| {
                    let traffic = self.account.traffic_of(transfer);
                    let (action, to) = (&traffic.step.action, &traffic.step.to);
                    let name = match traffic.mesh_axes() {
                        axes if axes.is_empty() || to.mesh().ndim() == 1 => action.to_string(),
                        axes => format!("{action} {axes:?}"),
                    };
                    row(name, to, traffic.bytes, &transfer.reason)
                })
            };
            let own = step.results.iter().map(|ty| row(step.name.clone(), ty, 0, ""));
            let site = step.place.as_ref().map(|at| (Rc::as_ptr(&at.source), at.span.clone()));
            for (part, row) in collectives(false).chain(own).chain(collectives(true)).enumerate() {
                let (ty, next) = (&row.ty, rows.len());
                let form =
                    (ty.shape().to_vec(), ty.dtype(), ty.placement().clone(), ty.mesh().clone());
                let place = *places
                    .entry((site.clone(), part, row.name.clone(), form, row.sent))
                    .or_insert(next);
                if place == next {
                    rows.push(row);
                }
                rows[place].times += 1;
            }
        }
        rows
    }

    fn summary(&self) -> String {
        let steps = text::count(self.account.steps.len(), "step");
        let holds = format!("holds at most {}", bytes(self.peak));
        match self.transfers().count() {
            0 => format!("{steps} and no communication; a worker {holds}"),
            count => {
                let (count, sent) = (text::count(count, "collective"), bytes(self.bytes_sent()));
                format!("{steps} and {count}; a worker sends at most {sent} and {holds}")
            }
        }
    }
}

fn table(rows: &[ChartRow], meshes: &[&Mesh]) -> Table {
    let right = |title| Column::new(title).right();
    let mut table = Table::new([
        right("line"),
        Column::new("step"),
        Column::new("type"),
        right("holds"),
        right("sends"),
        right("times"),
    ]);
    for row in rows.iter().take(MOST_ROWS) {
        let (ty, mesh) =
            (&row.ty, meshes.iter().take_while(|mesh| **mesh != row.ty.mesh()).count());
        let (shape, dtype, placement) = (text::shape(ty.shape()), ty.dtype(), ty.placement());
        table.row(
            if row.sent > 0 { Role::Warning } else { Role::Plain },
            [
                row.line.to_string(),
                row.name.clone(),
                format!("R.DTensor({shape}, \"{dtype}\", \"mesh[{mesh}]\", \"{placement}\")"),
                bytes(row.held),
                if row.sent > 0 { bytes(row.sent) } else { String::new() },
                if row.times > 1 { row.times.to_string() } else { String::new() },
            ],
        );
    }
    if rows.len() > MOST_ROWS {
        table.elision(format!("{} in .steps", text::count(rows.len() - MOST_ROWS, "more row")));
    }
    table
}

impl Viewable for Explanation {
    fn view(&self, _: &Interp) -> Result<View> {
        let (rows, mut meshes, mut reasons) = (self.rows(), Vec::new(), Vec::new());
        for row in &rows {
            if !meshes.contains(&row.ty.mesh()) {
                meshes.push(row.ty.mesh());
            }
            let reason = format!("line {}, {}: {}", row.line, row.name, row.reason);
            if row.sent > 0 && reasons.len() < MOST_ROWS && !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        let mut view = match rows.is_empty() {
            true => View::default().heading("no operation on a DTensor"),
            false => View::default().drawing(Chart { rows: rows.clone(), summary: self.summary() }),
        };
        for (place, mesh) in meshes.iter().enumerate() {
            view = view.lines(highlight(&format!("mesh[{place}] = {mesh}")));
        }
        if !rows.is_empty() {
            view = view.table(table(&rows, &meshes));
        }
        view = reasons.into_iter().fold(view, View::paragraph);
        Ok(self.stop.iter().fold(view, View::warning))
    }

    fn brief(&self) -> String {
        self.summary()
    }
}

fn this(value: &Value) -> Result<&Explanation> {
    value.cast()
}

static EXPLANATION: NativeType = NativeType::new("meshell.Explanation").getters(&[
    Getter::new("steps", |interp, value| {
        let it = this(value)?;
        Ok(it
            .account
            .steps
            .iter()
            .map(|step| it.step(interp, step))
            .collect::<Result<Vec<_>>>()?
            .into())
    }),
    Getter::new("collectives", |interp, value| {
        let it = this(value)?;
        let all = it.transfers().map(|(step, transfer)| it.collective(interp, step, transfer));
        Ok(all.collect::<Result<Vec<_>>>()?.into())
    }),
    Getter::new("bytes_sent", |_, value| Ok(Value::from(this(value)?.bytes_sent()))),
    Getter::new("bytes_sent_by_worker", |interp, value| {
        let sent = Dict::new();
        let mut totals = this(value)?.account.by_worker().into_iter();
        totals
            .try_for_each(|(worker, count)| sent.set(interp, worker.into(), Value::from(count)))?;
        Ok(sent.into())
    }),
    Getter::new("bytes_held", |_, value| Ok(Value::from(this(value)?.peak))),
    Getter::new("result", |_, value| Ok(this(value)?.result.clone())),
    Getter::new("complete", |_, value| Ok(this(value)?.stop.is_none().into())),
]);

impl Object for Explanation {
    fn native_type(&self) -> &'static NativeType {
        &EXPLANATION
    }

    fn repr(&self, interp: &Interp) -> Result<String> {
        Ok(self.view(interp)?.to_string())
    }
}
