//! Jupyter notebooks in nbformat 4: reading them, running them, and storing their outputs.

mod read;
mod run;
mod streams;
mod write;

use crate::Language;
use serde_json::Value as Json;
use std::ops::Range;
use std::path::Path;

pub use read::read;
pub(crate) use run::run;
pub use streams::Streams;
pub use write::{NewOutputs, display_json, error_json, exit_output, store};

/// Whether the file's extension says that it is a notebook.
pub fn is_notebook(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

/// A notebook whose cells are in one of meshell's languages.
pub struct Notebook {
    /// The whole file.
    pub text: String,
    /// The kernel that the notebook asks for, unless that is meshell.
    pub other_kernel: Option<String>,
    /// The cells that have code. Jupyter runs no others.
    pub cells: Vec<Cell>,
}

/// A code cell.
pub struct Cell {
    /// Its position among cells of all types, counted from 1.
    pub number: usize,
    /// The line of the file at which it starts.
    pub line: usize,
    pub source: String,
    pub execution_count: Option<u64>,
    pub outputs: Vec<Stored>,
    /// Whether a tag says not to run it.
    pub skip: bool,
    /// Whether a tag says that its error does not stop the notebook.
    pub may_raise: bool,
    /// Whether a tag says that what it shows differs from run to run.
    pub varies: bool,
    /// The language of the notebook's kernel.
    pub language: Language,
    spans: Spans,
}

/// Where a cell and the values of two of its fields are in the file, in bytes.
struct Spans {
    start: usize,
    execution_count: Option<Range<usize>>,
    outputs: Option<Range<usize>>,
}

/// One output of a cell, as a notebook holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub kind: Kind,
    /// What was printed, the plain text of a display, or an error's `Name: message`.
    pub text: String,
    json: Json,
}

/// The kinds of output that a comparison tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Stdout,
    Stderr,
    /// A cell's value, or any other display.
    Display,
    Error,
}
