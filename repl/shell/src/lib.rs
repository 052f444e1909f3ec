//! The shell that every front end drives.
//!
//! A front end implements [`Frontend`], makes a [`Shell`] inside [`with_stack`], and gives it
//! cells. Everything a cell shows comes back as an [`Output`], in order, while the cell runs.

pub mod bench;
pub mod bindings;
mod capture;
mod cells;
mod cluster;
mod compile;
mod complete;
mod console;
mod debug;
mod disco;
pub mod doctor;
mod dtensor;
pub mod errors;
mod gpu;
mod help;
mod host;
mod html;
mod language;
mod magics;
mod models;
pub mod notebook;
pub mod numpy;
mod output;
mod panics;
mod plot;
mod rust;
mod script;
mod script_file;
mod shell;
mod sitting;
mod source;
mod traceback;
pub mod transcript;
mod tuple_like;
pub mod views;

pub use capture::Capture;
pub use cluster::serve_as_node;
pub use complete::{Candidate, CandidateKind, Completions};
pub use console::Console;
pub use disco::worker_hook;
pub use language::Language;
pub use meshell_lang::CountingAllocator;
pub use output::{
    Block, Column, ErrorReport, Frame, Frontend, Input, Look, Output, Picture, Role, Status,
    Stream, Table, Text, View,
};
pub use rust::enable_rust_cells;
pub use shell::{CellKind, Interrupter, Outcome, Shell, with_stack};
pub use source::{Completeness, completeness, decode, highlight};
