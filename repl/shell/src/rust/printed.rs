//! Separates what a cell prints from the events that are marked in it. This module does no IO.

use super::protocol::{ENDED, STARTING};
use crate::Stream;
use std::mem;
use std::ops::Range;

/// The markers of the code that evcxr generates, which it has to see for itself.
const PANICKED: &str = "EVCXR_PANIC_NOTIFICATION";
const RETURNED: &str = "EVCXR_ERROR_OCCURRED";
const CHANGED_TYPE: &str = "EVCXR_VARIABLE_CHANGED_TYPE:";
/// Around a value or another display.
const BEGIN_CONTENT: &str = "EVCXR_BEGIN_CONTENT ";
const END_CONTENT: &str = "EVCXR_END_CONTENT";
/// The markers of the helper's `support.rs`. Two numbers and a text follow.
const PANIC: &str = "MESHELL_CELL_PANIC ";
const FAILED: &str = "MESHELL_CELL_FAILED ";

/// How much of an unfinished line is held back, unless it has a marker.
const MOST_HELD: usize = 1 << 16;

pub enum Event {
    Text(Stream, String),
    Starting,
    /// With the lines that evcxr has to see.
    Ended(Vec<String>),
    Content {
        mime: String,
        text: String,
    },
    /// It may yet be caught. The line of evcxr's code is 0 if it is in a library.
    Panic {
        line: usize,
        column: usize,
        text: String,
    },
    /// The last panic ended the cell.
    Panicked,
    /// A `?` ended the cell: at these bytes of it and with this error, if they are known.
    Returned(Option<(Range<usize>, String)>),
}

#[derive(Default)]
pub struct Printed {
    /// The unfinished line of standard output, and the unfinished character of standard error.
    out: Vec<u8>,
    err: Vec<u8>,
    content: Option<(String, Vec<String>)>,
    failure: Option<(Range<usize>, String)>,
    for_evcxr: Vec<String>,
    events: Vec<Event>,
}

impl Printed {
    pub fn write(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Err {
            self.release();
            // evcxr prints the error of a `?` too.
            if self.failure.is_none() {
                self.err.extend(bytes);
                let text = take_characters(&mut self.err);
                self.text(Stream::Err, &text);
            }
            return;
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.out.extend(piece);
            if piece.ends_with(b"\n") {
                let line = mem::take(&mut self.out);
                self.line(&String::from_utf8_lossy(&line));
            }
        }
        if (MOST_HELD..MOST_HELD + bytes.len()).contains(&self.out.len()) {
            self.release();
        }
    }

    /// Lets go of an unfinished line, since nothing follows it for now.
    pub fn release(&mut self) {
        let has = |marker: &[u8]| self.out.windows(marker.len()).any(|window| window == marker);
        if self.content.is_none() && !has(b"EVCXR_") && !has(b"MESHELL_") {
            let text = take_characters(&mut self.out);
            self.text(Stream::Out, &text);
        }
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        mem::take(&mut self.events)
    }

    fn text(&mut self, stream: Stream, text: &str) {
        if !text.is_empty() {
            self.events.push(Event::Text(stream, text.to_owned()));
        }
    }

    /// A marker ends its line, but may follow what `print!` left unfinished.
    fn line(&mut self, whole: &str) {
        let line = whole.strip_suffix('\n').unwrap_or(whole);
        let bare = [STARTING, ENDED, PANICKED, RETURNED]
            .into_iter()
            .find_map(|marker| Some((line.strip_suffix(marker)?, marker, "")));
        let marked = bare.or_else(|| {
            [PANIC, FAILED, CHANGED_TYPE, BEGIN_CONTENT].into_iter().find_map(|marker| {
                line.split_once(marker).map(|(before, rest)| (before, marker, rest))
            })
        });
        let Some((before, marker, rest)) = marked else {
            match self.content.take() {
                Some((mime, lines)) if line == END_CONTENT => {
                    self.events.push(Event::Content { mime, text: lines.join("\n") });
                }
                Some((mime, mut lines)) => {
                    lines.push(line.to_owned());
                    self.content = Some((mime, lines));
                }
                None => self.text(Stream::Out, whole),
            }
            return;
        };
        self.content = None;
        self.text(Stream::Out, before);
        if [PANICKED, RETURNED, CHANGED_TYPE].contains(&marker) {
            self.for_evcxr.push(format!("{marker}{rest}"));
        }
        let event = match marker {
            STARTING => Some(Event::Starting),
            ENDED => {
                self.failure = None;
                Some(Event::Ended(mem::take(&mut self.for_evcxr)))
            }
            PANICKED => Some(Event::Panicked),
            RETURNED => Some(Event::Returned(self.failure.take())),
            PANIC => fields(rest).map(|(line, column, text)| Event::Panic { line, column, text }),
            FAILED => {
                self.failure = fields(rest).map(|(start, end, text)| (start..end, text));
                None
            }
            BEGIN_CONTENT => {
                self.content = Some((rest.to_owned(), vec![]));
                None
            }
            _ => None,
        };
        self.events.extend(event);
    }
}

fn fields(rest: &str) -> Option<(usize, usize, String)> {
    let mut fields = rest.splitn(3, ' ');
    let (first, second) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let parts: Vec<_> = fields.next()?.split(r"\\").map(|part| part.replace(r"\n", "\n")).collect();
    Some((first, second, parts.join("\\")))
}

/// Takes all of `bytes` but a character that is cut short.
fn take_characters(bytes: &mut Vec<u8>) -> String {
    let is_cut =
        |tail: &&[u8]| str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    let cut = bytes.utf8_chunks().last().map(|chunk| chunk.invalid()).filter(is_cut);
    let end = bytes.len() - cut.map_or(0, <[u8]>::len);
    let rest = bytes.split_off(end);
    String::from_utf8_lossy(&mem::replace(bytes, rest)).into_owned()
}
