//! What the shell and the helper say to each other. The helper's crate compiles this file too.
//!
//! There are three channels. Requests and replies are lines of JSON on the helper's standard
//! input. The process that runs cells writes straight to two pipes of the shell's, and marks events
//! in its standard output, so that they keep their place among what it prints. At the start and
//! the end of each run it waits for a line from the shell on the third, the relay.

use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::PathBuf;

/// The first argument of the helper. The second is its [`Setup`].
pub const HELPER_FLAG: &str = "--meshell-rust-helper";

/// The cell is about to run. The shell answers with a directory to enter, or `null`.
pub const STARTING: &str = "MESHELL_CELL_STARTING";
/// The cell has run. The shell answers with the list of the lines that evcxr has to see.
pub const ENDED: &str = "MESHELL_CELL_ENDED";

/// A span over more lines than this is cut to its first.
const SPAN_LINES: usize = 6;

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    /// For everything that the helper writes. It goes when either side does.
    pub folder: PathBuf,
    /// The inherited descriptors of standard output, standard error and the relay.
    pub descriptors: [i32; 3],
    /// The folder of the crate `meshell-api`.
    pub api: PathBuf,
    pub prelude: String,
    /// The source of the standard library.
    pub sources: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Run {
        name: String,
        text: String,
        directory: Option<PathBuf>,
    },
    /// The ways to finish `text`.
    Complete {
        text: String,
    },
    /// The documentation of what `text` ends with.
    Describe {
        text: String,
    },
    /// The place of a line and column of the code that evcxr last generated.
    Locate {
        line: usize,
        column: usize,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub answer: Answer,
    pub warnings: Vec<String>,
    /// The names of the variables that exist now, sorted.
    pub variables: Vec<String>,
    /// The process that holds them.
    pub process: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// With what the commands or the documentation say, if anything.
    Done(Option<String>),
    /// The cell was not run.
    Rejected(Vec<Diagnostic>),
    /// The process that runs cells ended, as this says, and a new one has started.
    Died(String),
    Quit,
    /// Each candidate replaces the bytes from `start` on.
    Completions {
        start: usize,
        candidates: Vec<String>,
    },
    Place(Option<Place>),
}

/// One error of the compiler's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnostic {
    pub message: String,
    /// Such as `E0308`.
    pub code: Option<String>,
    /// The primary place comes last.
    pub places: Vec<Place>,
    /// Each starts with `help: ` or `note: `.
    pub notes: Vec<String>,
}

/// Some bytes of a cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub cell: String,
    /// The number of the first line of `code`.
    pub line: usize,
    /// Whole lines.
    pub code: String,
    /// The bytes of `code`.
    pub span: Range<usize>,
    pub label: String,
}

impl Place {
    /// The bytes `range` of the cell `name`, whose source is `text`.
    pub fn new(name: &str, text: &str, range: Range<usize>) -> Self {
        let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |at| from + at);
        let start = text.floor_char_boundary(range.start.min(text.trim_end().len()));
        let mut end =
            start + text[start..text.ceil_char_boundary(range.end.max(start))].trim_end().len();
        if text[start..end].lines().count() > SPAN_LINES {
            end = line_end(start);
        }
        let first = text[..start].rfind('\n').map_or(0, |at| at + 1);
        Self {
            cell: name.to_owned(),
            line: text[..start].matches('\n').count() + 1,
            code: text[first..line_end(end)].to_owned(),
            span: start - first..end - first,
            label: String::new(),
        }
    }
}

impl Diagnostic {
    /// Reads an error in rustc's JSON; anything else gives `None`. `place` finds one of its spans
    /// in a cell. A span that it cannot find is tried again at the call of its macro.
    pub fn from_rustc(
        json: &serde_json::Value,
        place: &dyn Fn(&serde_json::Value) -> Option<Place>,
    ) -> Option<Self> {
        let message = json["message"].as_str()?;
        if json["level"] != "error" || message.starts_with("aborting due to") {
            return None;
        }
        let mut spans: Vec<_> = json["spans"].as_array().into_iter().flatten().collect();
        spans.sort_by_key(|span| span["is_primary"] == true);
        let places = spans.into_iter().filter_map(|span| {
            let calls = std::iter::successors(Some(span), |span| span["expansion"].get("span"));
            let label = span["label"].as_str().unwrap_or_default().to_owned();
            Some(Place { label, ..calls.filter_map(place).next()? })
        });
        let notes = json["children"].as_array().into_iter().flatten().filter_map(|child| {
            let mut note = format!("{}: {}", child["level"].as_str()?, child["message"].as_str()?);
            let spans = child["spans"].as_array().map_or(&[][..], Vec::as_slice);
            let suggested = spans.iter().filter_map(|span| span["suggested_replacement"].as_str());
            let suggested = suggested.map(str::trim).filter(|code| !code.is_empty()).take(4);
            let suggested: Vec<_> = suggested.map(|code| format!("`{code}`")).collect();
            if !suggested.is_empty() {
                note = format!("{note}: {}", suggested.join(", "));
            }
            // Without its code, a note such as "function defined here" says nothing.
            (spans.is_empty() || child["level"] == "help").then_some(note)
        });
        Some(Self {
            message: message.to_owned(),
            code: json["code"]["code"].as_str().map(str::to_owned),
            places: places.collect(),
            notes: notes.collect(),
        })
    }
}
