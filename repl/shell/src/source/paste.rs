//! Code as people paste it: with a byte-order mark, CRLF, an indent, or prompts and outputs.

use super::{Completeness, completeness};

/// `source` with plain line endings, and without the indent of its first line of code.
pub fn normalize(source: &str) -> String {
    let source = source.strip_prefix('\u{feff}').unwrap_or(source);
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let first = source.lines().find(|line| is_code(line)).unwrap_or_default();
    let indent = &first[..first.len() - first.trim_start_matches([' ', '\t']).len()];
    source.split_inclusive('\n').map(|line| line.strip_prefix(indent).unwrap_or(line)).collect()
}

fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// The cells in a text that was copied from a sitting.
pub struct Prompted {
    pub cells: Vec<String>,
    /// How many lines had no prompt, and so were taken for output.
    pub skipped: usize,
    /// The line at which each cell starts, counted from 0.
    starts: Vec<usize>,
}

/// What follows `prompt` and one space. A tab in the space's place is indentation, and stays.
pub fn code_after<'a>(prompt: &str, line: &'a str) -> Option<&'a str> {
    let rest = line.strip_prefix(prompt)?;
    if rest.is_empty() || rest.starts_with('\t') {
        return Some(rest);
    }
    rest.strip_prefix([' ', '\u{a0}'])
}

/// The code after `>>>` or IPython's `In [1]:`, which as Python is an annotation and runs nothing.
fn first_line(line: &str) -> Option<&str> {
    let numbered =
        || line.strip_prefix("In [").map(|rest| rest.trim_start_matches(char::is_numeric));
    let code = code_after(">>>", line).or_else(|| code_after("]:", numbered()?))?;
    Some(code.trim_start_matches('\t'))
}

fn later_line(line: &str) -> Option<&str> {
    code_after("...", line).or_else(|| code_after("...:", line.trim_start()))
}

/// Whether normalized text was copied from a sitting.
pub fn has_prompts(source: &str) -> bool {
    source.lines().find(|line| is_code(line)).and_then(first_line).is_some()
}

/// Splits normalized text at its prompts, if its code starts with one.
pub fn split_prompts(source: &str) -> Option<Prompted> {
    let mut lines = source.lines().enumerate().skip_while(|(_, line)| !is_code(line));
    let (start, first) = lines.next()?;
    let (mut cells, mut starts) = (vec![first_line(first)?.to_owned()], vec![start]);
    let (mut skipped, mut in_output, mut continued) = (0, false, false);
    for (number, line) in lines {
        if let Some(code) = first_line(line) {
            cells.push(code.to_owned());
            starts.push(number);
            (in_output, continued) = (false, false);
            continue;
        }
        let cell = cells.last_mut()?;
        let prompted = later_line(line);
        continued |= prompted.is_some();
        // A selection that starts at a prompt may lack the later ones.
        let unfinished = || matches!(completeness(cell), Completeness::Incomplete { .. });
        if !in_output && (prompted.is_some() || !continued && unfinished()) {
            cell.push('\n');
            cell.push_str(prompted.unwrap_or(line));
        } else {
            in_output = true;
            skipped += usize::from(!line.trim().is_empty());
        }
    }
    Some(Prompted { cells, skipped, starts })
}

/// `source` as one piece of code, without any prompts and outputs. Each line keeps its number.
pub fn script(source: &str) -> String {
    let source = normalize(source);
    let Some(Prompted { cells, starts, .. }) = split_prompts(&source) else { return source };
    let mut lines = Vec::new();
    for (cell, start) in cells.iter().zip(starts) {
        lines.resize(start, "");
        lines.extend(cell.split('\n'));
    }
    lines.join("\n")
}
