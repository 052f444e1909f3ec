//! What `compare`, `check` and `find_nan` return: attributes, and a view that is ready to show.

use crate::output::Sketches;
use crate::views::Viewable;
use crate::{Role, Text, View, highlight};
use meshell_lang::prelude::*;
use meshell_tensor::Sketch;
use serde::{Deserialize, Serialize};

/// The bins of a report's histograms.
pub const BINS: usize = 24;

pub struct Report {
    pub class: &'static NativeType,
    /// What `bool()` gives.
    pub truth: bool,
    pub headline: String,
    pub attributes: Vec<(&'static str, Value)>,
    pub view: View,
}

impl Report {
    pub fn attribute(&self, name: &str) -> Option<Value> {
        self.attributes.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone())
    }
}

impl Object for Report {
    fn native_type(&self) -> &'static NativeType {
        self.class
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        Ok(self.attribute(name))
    }

    fn attr_names(&self) -> Vec<String> {
        self.attributes.iter().map(|(name, _)| name.to_string()).collect()
    }

    fn truth(&self, _: &Interp) -> Result<bool> {
        Ok(self.truth)
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.view.to_string())
    }
}

impl Viewable for Report {
    fn view(&self, _: &Interp) -> Result<View> {
        Ok(self.view.clone())
    }

    fn brief(&self) -> String {
        self.headline.clone()
    }
}

/// A view that starts with good news or bad.
pub fn verdict(is_good: bool, headline: &str) -> View {
    let role = if is_good { Role::Heading } else { Role::Error };
    View::default().paragraph(Text::new(role, headline))
}

/// `[1, 2]`, or `[()]` for the one element of a scalar.
pub fn index_text(index: &[usize]) -> String {
    if index.is_empty() { "[()]".to_owned() } else { format!("{index:?}") }
}

pub fn index_value(index: &[usize]) -> Value {
    Value::tuple(index.iter().copied())
}

/// The pictures of a table's rows, each given with the size of its tensor.
pub fn sketches(
    column: usize,
    subject: Option<&'static str>,
    range: Option<[f64; 2]>,
    rows: Vec<Option<(Sketch, usize)>>,
) -> Option<Box<Sketches>> {
    let averaged = rows.iter().flatten().any(|(sketch, size)| sketch.cells.len() < *size);
    let drawn = |row: Option<(Sketch, usize)>| row.filter(|row| row.1 > 0).map(|row| row.0);
    let rows: Vec<_> = rows.into_iter().map(drawn).collect();
    let has_any = rows.iter().any(Option::is_some);
    has_any.then(|| Box::new(Sketches { column, subject, range, rows, averaged }))
}

/// A place in the user's code, in a form that can leave a worker.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// Empty for a cell, whose number would differ in a replay.
    file: String,
    pub function: String,
    pub line: u32,
    /// The whole line.
    pub text: String,
}

impl Site {
    pub fn here(interp: &Interp) -> Self {
        interp.location().map_or_else(Self::default, |at| Self {
            file: Some(at.source.name()).filter(|it| !it.starts_with('<')).unwrap_or("").to_owned(),
            function: at.function.to_string(),
            line: at.line,
            text: at.source.line_text(at.line).trim().to_owned(),
        })
    }

    /// The place and its code, as in a worker's traceback.
    pub fn quoted(&self) -> Text {
        let Self { file, function, line, text } = self;
        let file = if file.is_empty() { String::new() } else { format!(" of {file}") };
        let function =
            if function == "<module>" { String::new() } else { format!("in {function}, ") };
        let mut quoted = Text::new(Role::Dim, format!("  {function}line {line}{file}: "));
        quoted.append(&highlight(text));
        quoted
    }
}
