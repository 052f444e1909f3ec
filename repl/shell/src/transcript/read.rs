//! Finds the examples in a transcript's text.

use std::fmt;

use super::{
    BLANK_LINE, CONTINUATION, Example, FENCES, Outcome, PROMPT, Syntax, TRACEBACK, is_reserved,
};
use crate::source::paste::code_after;

const TAB_STOP: usize = 8;
const BLOCK_KEYWORDS: [&str; 7] = ["class", "def", "for", "if", "try", "while", "with"];

/// A line that looks like an example and is not one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{PROMPT}` must be followed by a space; in output, write `\\{PROMPT}`")
    }
}

impl std::error::Error for ParseError {}

/// The examples of a transcript, in order.
pub fn parse(text: &str, syntax: Syntax) -> Result<Vec<Example>, ParseError> {
    let lines = split_lines(text);
    let blocks = match syntax {
        Syntax::Text => vec![&lines[..]],
        Syntax::Markdown => example_blocks(&lines),
    };
    let mut examples = Vec::new();
    for mut rest in blocks {
        while let Some(start) = rest.iter().position(Line::is_prompt) {
            let (example, length) = read_example(&rest[start..])?;
            rest = &rest[start + length..];
            if has_code(&example.source) || example.expected != Outcome::default() {
                examples.push(example);
            }
        }
    }
    Ok(examples)
}

struct Line<'a> {
    number: usize,
    /// Without the line ending.
    text: &'a str,
    /// The offset in the file just past `text`.
    end: usize,
}

impl<'a> Line<'a> {
    fn is_prompt(&self) -> bool {
        self.text.trim_start().starts_with(PROMPT)
    }

    fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    fn indent(&self) -> &'a str {
        &self.text[..self.text.len() - self.text.trim_start().len()]
    }

    /// The text after `columns` of white space, if it is indented that far.
    fn dedented(&self, columns: usize) -> Option<&'a str> {
        let mut rest = self.text.chars();
        let mut column = 0;
        while column < columns {
            column = next_column(column, rest.next().filter(|c| c.is_whitespace())?);
        }
        Some(rest.as_str())
    }
}

fn next_column(column: usize, c: char) -> usize {
    if c == '\t' { (column / TAB_STOP + 1) * TAB_STOP } else { column + 1 }
}

/// The line ending that `text` starts with using.
pub(super) fn line_ending(text: &str) -> &'static str {
    match text.find('\n') {
        Some(at) if text[..at].ends_with('\r') => "\r\n",
        None if text.contains('\r') => "\r",
        _ => "\n",
    }
}

fn split_lines(text: &str) -> Vec<Line<'_>> {
    let body = text.trim_start_matches('\u{feff}');
    let separator = if line_ending(text) == "\r" { '\r' } else { '\n' };
    let mut start = text.len() - body.len();
    let mut lines = Vec::new();
    for (whole, number) in body.split_inclusive(separator).zip(1..) {
        let text = whole.trim_end_matches(['\r', '\n']);
        lines.push(Line { number, text, end: start + text.len() });
        start += whole.len();
    }
    lines
}

/// The contents of the fenced blocks that begin with a prompt.
fn example_blocks<'a, 'text>(mut lines: &'a [Line<'text>]) -> Vec<&'a [Line<'text>]> {
    let mut blocks = Vec::new();
    while let Some((first, rest)) = lines.split_first() {
        lines = rest;
        let Some(fence) = opening_fence(first.text) else { continue };
        let closes = |line: &Line| {
            let text = line.text.trim();
            text.starts_with(fence) && text.chars().all(|c| fence.contains(c))
        };
        let length = rest.iter().position(closes).unwrap_or(rest.len());
        if rest[..length].iter().find(|line| !line.is_blank()).is_some_and(Line::is_prompt) {
            blocks.push(&rest[..length]);
        }
        lines = rest.get(length + 1..).unwrap_or_default();
    }
    blocks
}

fn opening_fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = FENCES.iter().find(|fence| line.starts_with(**fence))?;
    let info = line.trim_start_matches(&mark[..1]);
    // With more backticks on the line, it is inline code.
    (!info.contains('`')).then(|| &line[..line.len() - info.len()])
}

/// The example that `lines` starts with, and how many lines it takes.
fn read_example(lines: &[Line]) -> Result<(Example, usize), ParseError> {
    let first = &lines[0];
    let columns = first.indent().chars().fold(0, next_column);
    let first_code =
        code_after(PROMPT, first.text.trim_start()).ok_or(ParseError { line: first.number })?;
    let mut code = vec![first_code.trim_start_matches('\t')];
    code.extend(lines[1..].iter().map_while(|l| code_after(CONTINUATION, l.dedented(columns)?)));

    // A bare `...` after the code closes a block. Where there is none, it is a wildcard.
    let code_length = code.iter().rposition(|line| !line.trim().is_empty()).map_or(1, |at| at + 1);
    let output_start =
        if code.iter().any(|line| opens_block(line)) { code.len() } else { code_length };
    code.truncate(code_length);

    let output: Vec<&str> = lines[output_start..]
        .iter()
        .take_while(|line| !line.is_blank() && !line.is_prompt())
        .map_while(|line| Some(line.dedented(columns)?.trim_end()))
        .collect();
    let length = output_start + output.len();
    let example = Example {
        line: first.number,
        source: code.join("\n"),
        expected: read_outcome(&output),
        skip: code.iter().any(|line| asks_to_skip(line)),
        indent: first.indent().to_owned(),
        expected_span: lines[output_start - 1].end..lines[length - 1].end,
    };
    Ok((example, length))
}

fn opens_block(line: &str) -> bool {
    let first_word = line.split(|c: char| !c.is_alphanumeric() && c != '_').next();
    first_word.is_some_and(|word| BLOCK_KEYWORDS.contains(&word))
}

fn has_code(source: &str) -> bool {
    source.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'))
}

fn asks_to_skip(line: &str) -> bool {
    let options = line.rsplit_once('#').and_then(|(_, text)| text.trim().strip_prefix("doctest:"));
    // A quote after the `#` means that it is inside a string.
    options.is_some_and(|options| {
        !options.contains(['"', '\'']) && options.split([' ', ',']).any(|word| word == "+SKIP")
    })
}

fn read_outcome(lines: &[&str]) -> Outcome {
    let Some(header) = lines.iter().position(|line| *line == TRACEBACK) else {
        return Outcome { output: unescape(lines), error: None };
    };
    let traceback = &lines[header + 1..];
    let is_frame = |line: &&&str| line.starts_with(char::is_whitespace) || **line == CONTINUATION;
    let error = match &traceback[traceback.iter().take_while(is_frame).count()..] {
        [] => format!("{CONTINUATION}\n"),
        message => unescape(message),
    };
    Outcome { output: unescape(&lines[..header]), error: Some(error) }
}

fn unescape(lines: &[&str]) -> String {
    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        match line.strip_prefix('\\') {
            Some(rest) if is_reserved(rest, index == 0) => text.push_str(rest),
            _ if line.trim_start() == BLANK_LINE => {}
            _ => text.push_str(line),
        }
        text.push('\n');
    }
    text
}
