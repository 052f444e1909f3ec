//! What an editor needs to know of Rust text, from its tokens alone.

use super::lexical::{block_comment, is_raw_string, quoted, raw_string};
use crate::{Completeness, Role, Text};

const KEYWORDS: &str = "as async await break const continue crate dyn else enum extern false fn for \
    if impl in let loop match mod move mut pub ref return self Self static struct super trait true \
    type unsafe use where while";
const DEFINING: [&str; 6] = ["enum", "fn", "mod", "struct", "trait", "type"];
/// No statement ends with one of these.
const CONTINUING: &str = "= + - * / % & | ^ < . , : else";

struct Token<'a> {
    role: Role,
    text: &'a str,
    /// Whether it is a string or a comment without its end.
    is_open: bool,
}

/// All of `source`, white space included.
fn tokens(mut source: &str) -> Vec<Token<'_>> {
    let (mut found, mut has_code) = (vec![], false);
    while !source.is_empty() {
        let is_command = !has_code && source.starts_with([':', '%']) && !source.starts_with("::");
        let (role, length) =
            if is_command { (Role::Code, Some(line(source))) } else { next(source) };
        let (text, rest) = source.split_at(length.unwrap_or(source.len()));
        let token = Token { role, text, is_open: length.is_none() };
        has_code |= token.is_code();
        found.push(token);
        source = rest;
    }
    found
}

impl Token<'_> {
    fn is_code(&self) -> bool {
        !matches!(self.role, Role::Code | Role::Comment) && !self.text.trim().is_empty()
    }
}

fn line(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

/// The role and the length of the first token, if it ends.
fn next(text: &str) -> (Role, Option<usize>) {
    let word = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let is_character = || text[1..].starts_with('\\') || text.chars().nth(2) == Some('\'');
    if text.starts_with("//") {
        (Role::Comment, Some(line(text)))
    } else if text.starts_with("/*") {
        (Role::Comment, block_comment(text))
    } else if is_raw_string(text) {
        (Role::String, raw_string(text))
    } else if text.starts_with('"') {
        (Role::String, quoted(text, b'"'))
    } else if text.starts_with('\'') && is_character() {
        (Role::String, quoted(&text[..line(text)], b'\'').or(Some(1)))
    } else if text.starts_with(|c: char| c.is_ascii_digit()) {
        (Role::Number, Some(word))
    } else if KEYWORDS.split(' ').any(|keyword| keyword == &text[..word]) {
        (Role::Keyword, Some(word))
    } else {
        (Role::Plain, Some(word.max(text.ceil_char_boundary(1))))
    }
}

/// Whether Enter at the end of `source` should run it. Outside brackets, a blank line always does.
pub fn completeness(source: &str) -> Completeness {
    let tokens = tokens(source);
    let incomplete = |depth| Completeness::Incomplete { indent: "    ".repeat(depth) };
    if tokens.last().is_some_and(|last| last.is_open) {
        return incomplete(0);
    }
    let (mut open, mut outermost) = (vec![], vec![]);
    for token in tokens.iter().filter(|token| token.is_code()) {
        if matches!(token.text, ")" | "]" | "}") && open.pop() != Some(token.text) {
            return Completeness::Invalid;
        }
        if open.is_empty() {
            outermost.push(token);
        }
        open.extend(
            [("(", ")"), ("[", "]"), ("{", "}")]
                .iter()
                .find(|it| it.0 == token.text)
                .map(|it| it.1),
        );
    }
    let ends_blank = source.rsplit_once('\n').is_some_and(|(_, last)| last.trim().is_empty());
    let goes_on = match outermost[..] {
        [.., hash, _, last] if hash.text == "#" && last.text == "]" => true,
        [.., before, last] if last.text == "." => before.role != Role::Number,
        [.., last] => CONTINUING.split(' ').any(|text| text == last.text),
        [] => source.trim_start().starts_with("///"),
    };
    if !open.is_empty() || goes_on && !ends_blank {
        incomplete(open.len())
    } else {
        Completeness::Complete
    }
}

/// `source`, unchanged, with the role of each token.
pub fn highlight(source: &str) -> Text {
    let (mut text, mut previous) = (Text::default(), "");
    for token in tokens(source) {
        let is_name = token.role == Role::Plain && token.text.starts_with(char::is_alphabetic);
        let is_defined = is_name && DEFINING.contains(&previous);
        text.push(if is_defined { Role::Definition } else { token.role }, token.text);
        if token.is_code() {
            previous = token.text;
        }
    }
    text
}

/// Cuts piped input wherever it could not be one cell: around a magic, before a command, and after
/// an expression that is there to be shown.
pub fn cells(source: &str) -> Vec<&str> {
    let (mut cells, mut start, mut end) = (vec![], 0, 0);
    for line in source.split_inclusive('\n') {
        let cell = &source[start..end];
        let cell = cell.strip_suffix('\n').unwrap_or(cell);
        let is_special = line.starts_with([':', '%']) && !line.starts_with("::");
        let is_value = || {
            let last = tokens(cell).into_iter().rfind(Token::is_code);
            last.is_some_and(|last| !matches!(last.text, ";" | "}"))
        };
        let is_cut = if cell.trim_start().starts_with('%') {
            !matches!(crate::completeness(cell), Completeness::Incomplete { .. })
        } else {
            let may_follow_value = line.starts_with(char::is_alphanumeric)
                && !line.starts_with("where")
                && !cell.trim_end().ends_with([';', '}']);
            (is_special || may_follow_value && is_value())
                && completeness(cell) == Completeness::Complete
        };
        if is_cut {
            cells.push(cell);
            start = end;
        }
        end += line.len();
    }
    cells.push(&source[start..]);
    cells.retain(|cell| !cell.trim().is_empty());
    cells
}
