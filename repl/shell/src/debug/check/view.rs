//! A check's findings as text, as a picture and as attributes.

use super::{Fault, Findings};
use crate::debug::compare::Diagnosis;
use crate::debug::report::{Report, verdict};
use crate::views::elide;
use crate::{Column, Picture, Role, Table, View};
use indexmap::IndexMap;
use meshell_api::text;
use meshell_lang::prelude::*;

static CHECK: NativeType = NativeType::new("meshell.Check");

impl Fault<'_> {
    fn diagnosis(&self) -> Option<&Diagnosis> {
        self.diagnosis.as_ref().or_else(|| self.comparison.as_ref()?.diagnosis.as_ref())
    }

    fn headline(&self) -> String {
        let when = match self.iteration {
            (iteration, true) => format!(" in iteration {iteration}"),
            _ => String::new(),
        };
        let why = self.diagnosis().map(|it| format!(": {}", it.name)).unwrap_or_default();
        format!("{} differs from the reference{when}{why}", self.variable)
    }

    fn details(&self, mut view: View) -> Result<View> {
        if self.site.line > 0 {
            view = view.lines(self.site.quoted());
        }
        if let Some(diagnosis) = &self.diagnosis {
            view = view.paragraph(&*diagnosis.reason);
        }
        let Some(comparison) = &self.comparison else { return Ok(view) };
        match comparison.matching() {
            Some(layout) => Ok(view.picture(Picture::Layout(layout.ty.clone()))),
            None => comparison.details(view, self.diagnosis.is_some()),
        }
    }
}

impl Findings<'_> {
    pub fn report(&self) -> Result<Value> {
        let (fault, truth) = (self.fault.as_ref(), self.fault.is_none());
        let paired = text::count(self.matches.len(), "assignment");
        let headline = match fault {
            Some(fault) => fault.headline(),
            None if self.matches.is_empty() => {
                "matches the reference in its result; no variable could be paired".to_owned()
            }
            None if self.results.is_empty() => format!("matches the reference in {paired}"),
            None => format!("matches the reference in {paired} and the result"),
        };
        let mut view = verdict(truth, &headline);
        if let Some(fault) = fault {
            view = fault.details(view)?;
        }
        for remark in &self.remarks {
            view = view.warning(remark);
        }
        if !truth && !self.matches.is_empty() {
            view = view.paragraph("these matched before:");
        }
        if !self.matches.is_empty() || !self.results.is_empty() {
            view = view.table(self.table());
        }
        let last = self.matches.last().filter(|it| it.0.held.is_on_workers()).map(|it| &it.1);
        let outcome = self.results.first().map(|(_, found)| found).or(last).filter(|_| truth);
        if let Some(layout) = outcome.and_then(|found| found.layout.as_ref()) {
            view = view.picture(Picture::Layout(layout.ty.clone()));
        }
        let compared = fault.and_then(|fault| fault.comparison.as_ref());
        let compared = compared.map(|it| it.report()).transpose()?;
        let of_comparison =
            |name| compared.as_ref().and_then(|it| it.downcast::<Report>()?.attribute(name));
        let layouts = self.matches.iter().map(|(record, found)| (&record.name, &found.description));
        let attributes = vec![
            ("ok", truth.into()),
            ("variable", fault.map(|fault| &fault.variable).into()),
            ("line", fault.map(|fault| fault.site.line).filter(|&line| line > 0).into()),
            ("iteration", fault.map(|fault| fault.iteration.0).into()),
            ("diagnosis", fault.and_then(Fault::diagnosis).map(|it| it.name).into()),
            ("worker", of_comparison("worker").into()),
            ("index", of_comparison("index").into()),
            ("comparison", compared.clone().into()),
            ("layouts", Value::dict(layouts.map(|(name, layout)| (name.as_str(), layout)))),
        ];
        Ok(Value::object(Report { class: &CHECK, truth, headline, attributes, view }))
    }

    /// One row for all the assignments of a line that match alike.
    fn table(&self) -> Table {
        let mut counts: IndexMap<_, usize> = IndexMap::new();
        for (record, found) in &self.matches {
            *counts.entry((&record.name, &record.site, &found.description)).or_default() += 1;
        }
        let mut table = Table::new([
            Column::new("variable"),
            Column::new("in").optional(0),
            Column::new("line").right(),
            Column::new("layout"),
            Column::new("times").right(),
        ]);
        let rows: Vec<_> = counts.into_iter().collect();
        for row in elide(&rows, |_| false) {
            match row {
                Ok(&((name, site, layout), times)) => {
                    let times = if times > 1 { times.to_string() } else { String::new() };
                    let place = [name.clone(), site.function.clone(), site.line.to_string()];
                    table.row(Role::Plain, place.into_iter().chain([layout.clone(), times]));
                }
                Err(left_out) => table.elision(format!("{} more", left_out.len())),
            }
        }
        for (name, found) in &self.results {
            table.row(
                Role::Plain,
                [name.as_str(), "", "", found.description.as_str()].map(String::from),
            );
        }
        table
    }
}
