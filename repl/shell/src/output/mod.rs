//! What a cell shows, as data. Text and HTML are renderings of it, and nothing parses them back.

mod duration;
mod picture;
mod report;
mod table;
mod text;
mod view;

pub(crate) use duration::duration;
pub use picture::Picture;
pub(crate) use picture::Sketches;
pub use report::{ErrorReport, Frame};
pub use table::{Column, Table};
pub(crate) use table::{Row, one_line, shorten};
pub use text::{Role, Text};
pub(crate) use view::Drawing;
pub use view::{Block, View};

/// Where a shell's outputs go. Calls come in order, though not always from the shell's thread.
pub trait Frontend: Send + Sync {
    /// Shows one output.
    fn output(&self, output: Output);

    /// Shows `prompt` and reads a line, for `input()`.
    fn input(&self, _prompt: &str) -> Input {
        Input::End
    }

    /// Makes everything shown so far visible, for `print(flush=True)`.
    fn flush(&self) {}

    /// Whether views are shown as [HTML](View::html). Only then do workers compute heat maps.
    fn wants_pictures(&self) -> bool {
        false
    }
}

/// The answer to [`Frontend::input`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// A line, without its ending.
    Line(String),
    /// There is no more input.
    End,
    /// The user interrupted instead of answering.
    Interrupted,
}

/// One thing that a cell shows.
#[derive(Clone, Debug)]
pub enum Output {
    /// Printed text, which need not be whole lines.
    Stream(Stream, String),
    /// The value of the cell's last expression.
    Value(View),
    /// Anything else that has structure, such as help or a magic's table.
    Display(View),
    /// The error that ended the cell.
    Error(ErrorReport),
    /// Replaces the transient line, or with `None` removes it. It is no part of a transcript.
    Status(Option<Status>),
}

impl Output {
    /// This output as a transcript holds it: the same whatever the window and the cell's number.
    pub fn transcript_text(&self) -> String {
        match self {
            Self::Stream(_, text) => text.clone(),
            Self::Value(view) | Self::Display(view) => view.render(Look::PLAIN) + "\n",
            Self::Error(report) => report.transcript_text() + "\n",
            Self::Status(_) => String::new(),
        }
    }
}

/// One of the two text streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Out,
    /// Standard error.
    Err,
}

/// What a long load or wait is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// One line.
    pub label: String,
    /// The work done and the total, in the same unit, when they are known.
    pub progress: Option<(u64, u64)>,
}

/// How to render outputs as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Look {
    /// The columns that tables and paragraphs have to fit.
    pub width: usize,
    /// Whether to use ANSI colours.
    pub color: bool,
}

impl Look {
    /// The look of `repr`, transcripts and pipes, which must not depend on a window.
    pub const PLAIN: Self = Self { width: 100, color: false };
}
