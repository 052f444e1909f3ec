//! Reads evcxr's errors, and finds their places in the cells.

use evcxr::{CompilationError, Error};
use serde_json::Value;

use crate::cell::Cell;
use crate::protocol::{Diagnostic, Place};
use crate::rewrite::{Rewritten, offset_of};

/// A cell, and what evcxr was given for it.
pub struct Submitted {
    pub cell: Cell,
    pub code: Rewritten,
}

pub fn plain(message: impl Into<String>) -> Diagnostic {
    Diagnostic { message: message.into(), ..Diagnostic::default() }
}

/// The errors of `cell`, which evcxr saw as `code`. There are none if it only had warnings.
pub fn of(error: &Error, cell: &Cell, code: &Rewritten, earlier: &[Submitted]) -> Vec<Diagnostic> {
    let Error::CompilationErrors(errors) = error else { return vec![plain(error.to_string())] };
    let errors = errors.iter().filter(|error| error.level() != "warning");
    let mut found: Vec<_> = errors.filter_map(|error| read(error, cell, code, earlier)).collect();
    found.dedup_by(|a, b| (&a.message, &a.places) == (&b.message, &b.places));
    let is_lost =
        |first: &Diagnostic| first.places.is_empty() || first.message.contains("delimiter");
    match &cell.syntax_error {
        Some(error) if found.first().is_none_or(is_lost) => vec![error.clone()],
        _ => found,
    }
}

fn read(
    error: &CompilationError,
    cell: &Cell,
    code: &Rewritten,
    earlier: &[Submitted],
) -> Option<Diagnostic> {
    // Where a note has the only span in the cell, evcxr gives the note in place of its error.
    let mut json = error.json.clone();
    let mut diagnostic = if json.is_null() {
        Diagnostic::default()
    } else {
        if error.level() == "failure-note" {
            return None;
        }
        json["level"] = "error".into();
        Diagnostic::from_rustc(&json, &|span| search(span, cell, earlier))?
    };
    diagnostic.message = error.message();

    let mut messages: Vec<_> = error.spanned_messages().iter().collect();
    messages.sort_by_key(|message| message.is_primary);
    let places = messages.into_iter().filter_map(|message| {
        let span = message.span?;
        let offset = |line, column| code.original(offset_of(&code.text, line, column));
        let range =
            offset(span.start_line, span.start_column)..offset(span.end_line, span.end_column);
        let label = Some(&message.label).filter(|label| !label.starts_with("error: "));
        Some(Place { label: label.cloned().unwrap_or_default(), ..cell.place(range) })
    });
    let places: Vec<_> = places.collect();
    if !places.is_empty() {
        diagnostic.places = places;
    }

    if diagnostic.message.contains("`meshell_try`") {
        diagnostic = Diagnostic {
            places: diagnostic
                .places
                .pop()
                .map(|at| Place { label: String::new(), ..at })
                .into_iter()
                .collect(),
            ..plain("the `?` operator can only be applied to a Result or an Option")
        };
    }
    diagnostic.notes.retain(|note| !note.contains("meshell_cell") && !note.contains("evcxr"));
    if matches!(error.code(), Some("E0384" | "E0596")) {
        diagnostic
            .notes
            .push("help: `let mut x = x;` makes an earlier cell's x mutable".to_owned());
    }
    Some(diagnostic)
}

/// evcxr knows no place in a `use`, nor in an earlier cell. They are found by their text.
fn search(span: &Value, cell: &Cell, earlier: &[Submitted]) -> Option<Place> {
    let first = &span["text"][0];
    let line = first["text"].as_str().filter(|_| span["file_name"] == "src/lib.rs")?;
    let offset = |name: &str| Some(offset_of(line, 1, first[name].as_u64()? as usize));
    let (start, end) = (offset("highlight_start")?, offset("highlight_end")?);
    let indent = line.len() - line.trim_start().len();
    let mut cells = [cell].into_iter().chain(earlier.iter().rev().map(|it| &it.cell));
    let whole = cells.find_map(|cell| {
        let at = cell.text.find(line.trim()).filter(|_| line.trim().len() > 3)?;
        Some(cell.place(at + start.saturating_sub(indent)..at + end.saturating_sub(indent)))
    });
    whole.or_else(|| {
        let word =
            line.get(start..end)?.rsplit("::").next().filter(|_| line.starts_with("use "))?;
        cell.text.find(word).map(|at| cell.place(at..at + word.len()))
    })
}

/// The place of a line and column of `generated`, into which evcxr copies whole statements.
pub fn locate(generated: &str, line: usize, column: usize, cells: &[Submitted]) -> Option<Place> {
    let offset = offset_of(generated, line, column);
    let candidates = cells.iter().flat_map(|Submitted { cell, code }| {
        code.statements.iter().filter_map(move |statement| {
            let text = &code.text[statement.clone()];
            let copies = generated.match_indices(text).map(|(at, _)| at);
            let (nth, at) =
                copies.enumerate().find(|(_, at)| (*at..at + text.len()).contains(&offset))?;
            let mut twins = code.statements.iter().filter(|it| code.text[(*it).clone()] == *text);
            let start = twins.nth(nth).unwrap_or(statement).start;
            Some((text.len(), cell, code.original(start + offset - at)))
        })
    });
    // Of equals, this takes the last, which is the newest cell's.
    let (_, cell, start) = candidates.max_by_key(|(length, ..)| *length)?;
    let rest = cell.text[start..].split(['\n', ';']).next().unwrap_or_default();
    Some(cell.place(start..start + rest.len()))
}

/// The index and the type that an error of [`Rewritten::probe`] gives.
pub fn probed_type(error: &CompilationError) -> Option<(usize, String)> {
    error.json["spans"].as_array()?.iter().find_map(|span| {
        let (_, arguments) = span["label"].as_str()?.split_once("meshell_type_of::<")?;
        let (index, ty) = arguments.rsplit_once(">::{constant")?.0.split_once(", ")?;
        Some((index.parse().ok()?, ty.replace("'_", "'static")))
    })
}
