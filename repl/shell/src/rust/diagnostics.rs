//! What went wrong in a Rust cell, as an exception that points into the cell.
//!
//! Places are frames and no part of the message, so a transcript does not depend on line numbers.

pub use super::protocol::{Diagnostic, Place};
use crate::Frame;
use meshell_lang::prelude::*;

/// Holds the places inside the exception.
const PLACES: &str = "__places__";
/// Later errors mostly follow from the first few.
const MOST_SHOWN: usize = 5;

/// A cell did not compile.
pub static COMPILE_ERROR: NativeType =
    NativeType::exception("meshell.CompileError", &exc::RUNTIME_ERROR);
/// A cell panicked, returned an error with `?`, or crashed.
pub static RUST_ERROR: NativeType = NativeType::exception("meshell.RustError", &exc::RUNTIME_ERROR);

struct Places(Vec<Place>);

impl Object for Places {
    fn native_type(&self) -> &'static NativeType {
        static PLACES_TYPE: NativeType = NativeType::new("meshell.Places");
        &PLACES_TYPE
    }
}

/// The exception for a cell that has these errors.
pub fn compile_error(diagnostics: &[Diagnostic]) -> Exception {
    let (shown, rest) = diagnostics.split_at(diagnostics.len().min(MOST_SHOWN));
    let (mut lines, mut places) = (vec![], vec![]);
    for (diagnostic, number) in shown.iter().zip(1..) {
        let mark = if shown.len() > 1 { format!("({number}) ") } else { String::new() };
        let code = diagnostic.code.as_ref().map(|code| format!(" [{code}]")).unwrap_or_default();
        lines.push(format!("{mark}{}{code}", diagnostic.message));
        // A transcript has no frames, and "mismatched types" alone would say too little.
        let label = diagnostic.places.last().map(|place| &place.label);
        let details = label.filter(|label| label.starts_with("expected `")).into_iter();
        let details = details.chain(&diagnostic.notes).flat_map(|detail| detail.lines());
        lines.extend(details.map(|line| format!("  {line}")));
        places.extend(diagnostic.places.iter().map(|place| {
            let label = format!("{mark}{}", place.label).trim_end().to_owned();
            Place { label, ..place.clone() }
        }));
    }
    if !rest.is_empty() {
        lines.push(format!("and {} more", rest.len()));
    }
    pointing_at(Exception::new(&COMPILE_ERROR, lines.join("\n")), places)
}

/// `exception`, whose report shows `places`.
pub fn pointing_at(exception: Exception, places: Vec<Place>) -> Exception {
    exception.with_attr(PLACES, Value::object(Places(places)))
}

/// The places in Rust cells that `exception` points at.
pub fn frames(exception: &Exception) -> Vec<Frame> {
    let places = exception.attr(PLACES);
    let places = places.as_ref().and_then(|places| places.downcast::<Places>());
    let frame =
        |Place { cell, line, code, span, label }| Frame { file: cell, line, code, span, label };
    places.into_iter().flat_map(|places| &places.0).cloned().map(frame).collect()
}
