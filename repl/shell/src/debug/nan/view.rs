//! A finding as text, as a picture and as attributes.

use super::finding::{Cause, Finding, Shown};
use crate::debug::report::{Report, index_text, index_value, sketches, verdict};
use crate::errors::raise;
use crate::numpy::tensor_value;
use crate::views::{elide, number};
use crate::{Column, Role, Table};
use meshell_api::text;
use meshell_lang::prelude::*;
use meshell_tensor::{Sketch, Tensor};

static NAN_REPORT: NativeType = NativeType::new("meshell.NanReport");

/// Up to this many elements are listed.
const MOST_LISTED: usize = 4;

pub fn report(finding: Option<&Finding>, remarks: Vec<String>) -> Result<Value> {
    let headline =
        finding.map_or("no NaN, and no inf from finite inputs".into(), Finding::headline);
    let mut view = verdict(finding.is_none(), &headline);
    if let Some(finding) = finding {
        if let Some(site) = &finding.site {
            view = view.lines(site.quoted());
        }
        if finding.iteration > 0 {
            view = view.paragraph(format!("in iteration {} of that operation", finding.iteration));
        }
        if !finding.others.is_empty() && finding.cause == Cause::Operation {
            view = view.paragraph(format!(
                "that line also made one on {}",
                text::workers(&finding.others)
            ));
        }
        view = view.table(finding.table());
    }
    for remark in remarks {
        view = view.paragraph(remark);
    }
    let cause = |finding: &Finding| match finding.cause {
        Cause::Argument => "argument",
        Cause::Operation => "operation",
        Cause::Present | Cause::Received => "input",
        Cause::Reduction => "reduction",
    };
    let inputs = finding.iter().flat_map(|finding| &finding.inputs).map(Shown::value);
    let attributes = vec![
        ("ok", finding.is_none().into()),
        ("found", finding.is_some().into()),
        ("cause", finding.map(cause).into()),
        ("value", finding.map(|it| it.value).into()),
        ("worker", finding.and_then(|it| it.worker).into()),
        ("line", finding.and_then(|it| it.site.as_ref()).map(|site| site.line).into()),
        ("iteration", finding.filter(|it| it.site.is_some()).map(|it| it.iteration).into()),
        ("index", finding.map(|it| index_value(&it.index)).into()),
        ("local_index", finding.map(|it| index_value(&it.local_index)).into()),
        ("operation", finding.map(|it| &it.operation).filter(|name| !name.is_empty()).into()),
        ("inputs", Value::list(inputs.collect::<Result<Vec<_>>>()?)),
    ];
    let truth = finding.is_some();
    Ok(Value::object(Report { class: &NAN_REPORT, truth, headline, attributes, view }))
}

impl Finding {
    pub fn headline(&self) -> String {
        let Self { subject, value, .. } = self;
        let what = if value.is_nan() { "NaN".to_owned() } else { number(*value) };
        let on = self.worker.map(|worker| format!(" on worker {worker}")).unwrap_or_default();
        let mut at = if self.index.is_empty() {
            String::new()
        } else {
            format!(" at {}", index_text(&self.index))
        };
        if self.local_index != self.index {
            at += &format!(" ({} of its part)", index_text(&self.local_index));
        }
        match self.cause {
            Cause::Operation => format!("{what} made{on}{at} by {subject}"),
            Cause::Reduction => format!("{what} made{at} by a reduction across workers: {subject}"),
            Cause::Argument | Cause::Present | Cause::Received => {
                format!("{what} already in {subject}{on}{at}")
            }
        }
    }

    fn table(&self) -> Table {
        let mut table = Table::new([
            Column::new("tensor").shortened_to(24),
            Column::new("type").optional(0),
            Column::new("at"),
            Column::new("there"),
        ]);
        let rows: Vec<&Shown> = self.inputs.iter().chain(&self.result).collect();
        let mut drawn = vec![];
        for row in elide(&rows, |_| false) {
            match row {
                Ok(row) => {
                    let is_culprit = rows.last().is_some_and(|last| std::ptr::eq(*last, *row));
                    let cells =
                        [row.name.clone(), row.form.clone(), row.place.clone(), row.there()];
                    table.row(if is_culprit { Role::Warning } else { Role::Plain }, cells);
                    let sketch = row.sketch.clone();
                    drawn.push(sketch.map(|(columns, cells, counts, size)| {
                        (Sketch { columns, cells, counts }, size)
                    }));
                }
                Err(left_out) => table.elision(text::count(left_out.len(), "more input")),
            }
        }
        table.sketches = sketches(4, None, self.range, drawn);
        table
    }
}

impl Shown {
    fn there(&self) -> String {
        if let Some(few) =
            self.elements.as_ref().filter(|all| (1..=MOST_LISTED).contains(&all.len()))
        {
            return few.iter().map(|&value| number(value)).collect::<Vec<_>>().join(", ");
        }
        let range = self.range.map(|[low, high]| format!("{} to {}", number(low), number(high)));
        let counted =
            self.counts.iter().zip(["NaN", "inf", "-inf"]).filter(|(count, _)| **count > 0);
        let facts: Vec<String> = range
            .into_iter()
            .chain(counted.map(|(count, what)| format!("{count} are {what}")))
            .collect();
        if facts.is_empty() { "empty".to_owned() } else { facts.join(", ") }
    }

    fn value(&self) -> Result<Value> {
        match &self.elements {
            Some(one) if self.shape.is_empty() => Ok(one[0].into()),
            Some(all) => Tensor::from_slice(all, &self.shape).map(tensor_value).map_err(raise),
            None => Ok(Value::None),
        }
    }
}
