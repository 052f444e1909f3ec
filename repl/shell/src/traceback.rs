//! Turns an exception into a report that outlives the interpreter.

use crate::{ErrorReport, Frame, cells, errors};
use meshell_lang::{Exception, Interp, Location, Type, Value};

/// Longer chains of causes lose their oldest links.
const CAUSES: usize = 8;
/// Deeper stacks lose their middle.
const FRAMES: usize = 20;
/// A span over more lines than this is cut to its first.
const SPAN_LINES: usize = 4;
/// The longest cycle of calls that is recognised as recursion.
const CYCLE: usize = 8;

pub fn report(interp: &Interp, exception: &Exception) -> ErrorReport {
    let mut report = without_causes(interp, exception);
    let mut seen = vec![Value::from(exception.clone())];
    let mut later = exception.clone();
    while report.causes.len() < CAUSES {
        let (earlier, link) = match (later.cause(), later.context()) {
            (Some(cause), _) => (cause, "That error caused this one:"),
            (None, Some(context)) => (context, "While that error was handled, another came:"),
            (None, None) => break,
        };
        let identity = Value::from(earlier.clone());
        if seen.iter().any(|other| other.is(&identity)) {
            break;
        }
        seen.push(identity);
        report.causes.insert(0, (without_causes(interp, &earlier), link));
        later = earlier;
    }
    report
}

fn without_causes(interp: &Interp, exception: &Exception) -> ErrorReport {
    let mut frames = frames(&exception.traceback());
    let in_rust = crate::rust::diagnostics::frames(exception);
    if let Some(origin) = errors::facts(exception).and_then(|error| error.origin.clone())
        && in_rust.is_empty()
        && !frames.iter().any(|f| *f.file == *origin.file && f.line == origin.line as usize)
        && let Some(code) = cells::line_at(interp, &origin)
    {
        let label = if frames.is_empty() { "" } else { "the call that failed" }.to_owned();
        let span = code.len() - code.trim_start().len()..code.trim_end().len();
        let (file, line) = (origin.file.to_string(), origin.line as usize);
        frames.push(Frame { file, line, code, span, label });
    }
    frames.extend(in_rust);
    ErrorReport {
        name: exception.type_name().to_owned(),
        message: message(interp, exception),
        suggestion: exception.suggestion(),
        frames,
        causes: vec![],
    }
}

/// A held-down Ctrl-C would interrupt `str()`, so a bare built-in exception does without it.
fn message(interp: &Interp, exception: &Exception) -> String {
    let is_bare = exception.args().is_empty() && matches!(exception.class(), Type::Native(_));
    if is_bare { String::new() } else { exception.message(interp) }
}

fn frames(stack: &[Location]) -> Vec<Frame> {
    let mut folded: Vec<(&Location, String)> = vec![];
    let mut rest = stack;
    while let Some((first, later)) = rest.split_first() {
        let (period, times) = recursion(rest);
        let note = if times > 1 { format!(", {times} times") } else { String::new() };
        // The statement after `%time` has a frame of its own, on the same line.
        let is_magic = |next: &Location| {
            (next.source.name(), next.line) == (first.source.name(), first.line)
                && next.source.text() != first.source.text()
        };
        if !later.first().is_some_and(is_magic) {
            folded.extend(rest[..period].iter().map(|place| (place, note.clone())));
        }
        rest = &rest[period * times..];
    }
    if folded.len() > FRAMES {
        let left_out = folded.drain(FRAMES / 2..folded.len() - FRAMES / 2).count();
        folded[FRAMES / 2].1.push_str(&format!(", after {left_out} calls not shown"));
    }
    folded.into_iter().map(|(place, note)| frame(place, &note)).collect()
}

/// The length of the cycle that `stack` starts with, and how often it comes; or `(1, 1)`.
fn recursion(stack: &[Location]) -> (usize, usize) {
    let same =
        |(a, b): &(&Location, &Location)| a.span == b.span && a.source.name() == b.source.name();
    let cycles = (1..=CYCLE.min(stack.len())).map(|period| {
        (period, 1 + stack.iter().zip(&stack[period..]).take_while(same).count() / period)
    });
    cycles.into_iter().find(|&(_, times)| times > 2).unwrap_or((1, 1))
}

fn frame(place: &Location, note: &str) -> Frame {
    let text = place.source.text();
    let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |length| from + length);
    // An error at the very end points just past the last code, not at an empty line.
    let start = text.floor_char_boundary(place.span.start.min(text.trim_end().len()));
    let mut end =
        start + text[start..text.ceil_char_boundary(place.span.end.max(start))].trim_end().len();
    if text[start..end].lines().count() > SPAN_LINES {
        end = line_end(start);
    }
    let first = text[..start].rfind('\n').map_or(0, |at| at + 1);
    let label = match &*place.function {
        "<module>" | "" => note.trim_start_matches(", ").to_owned(),
        function => format!("in {function}{note}"),
    };
    Frame {
        file: place.source.name().to_owned(),
        line: place.source.line_of(start) as usize,
        code: text[first..line_end(end)].to_owned(),
        span: start - first..end - first,
        label,
    }
}
