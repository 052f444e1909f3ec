//! Questions about a cell's text that need no interpreter.

pub(crate) mod paste;
pub(crate) mod tokens;

pub use meshell_lang::Completeness;

use crate::{Role, Text};
use meshell_lang::{TokenClass, is_complete, token_classes};
use tokens::{Kind, Token, scan};

/// `bytes` as text, or where they are not UTF-8.
pub fn decode(bytes: Vec<u8>) -> Result<String, String> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|byte| **byte == b'\n').count() + 1;
        format!("line {line} is not UTF-8 text; save it as UTF-8")
    })
}

/// Whether Enter at the end of `source` should run it. A block needs a blank last line.
pub fn completeness(source: &str) -> Completeness {
    let source = paste::normalize(source);
    if paste::has_prompts(&source) {
        return Completeness::Complete;
    }
    let Some((line, body)) = split_cell_magic(&source) else { return is_complete(&source) };
    let ends_blank = body.rsplit_once('\n').is_some_and(|(_, last)| last.trim().is_empty());
    if line.trim() == "cuda" {
        let depth = crate::gpu::kernel::open_brackets(&body);
        return match depth == 0 && ends_blank {
            true => Completeness::Complete,
            false => Completeness::Incomplete { indent: "    ".repeat(depth) },
        };
    }
    let of_body = match line.split_whitespace().next() {
        Some("rust") => crate::rust::syntax::completeness(&body),
        _ => is_complete(&paste::normalize(&body)),
    };
    match of_body {
        unfinished @ Completeness::Incomplete { .. } => unfinished,
        _ if ends_blank => Completeness::Complete,
        _ => Completeness::Incomplete { indent: String::new() },
    }
}

/// The first line of a `%%` cell without the `%%`, and the cell with that line left blank.
pub(crate) fn split_cell_magic(source: &str) -> Option<(&str, String)> {
    let line = source.trim_start().lines().next()?;
    Some((line.strip_prefix("%%")?, source.replacen(line, "", 1)))
}

/// Where the first statement starts that might show something or take long. Those before it are
/// imports, functions and assignments without a call: a recording keeps them from a skipped cell.
pub(crate) fn definitions_end(source: &str) -> usize {
    let mut tokens = scan(source);
    tokens.retain(|token| token.kind != Kind::Comment);
    let is_call =
        |pair: &[Token]| pair[1].text == "(" && !matches!(pair[0].text, "=" | "," | "(" | "[");
    let is_inert = |statement: &&[Token]| match statement.first().map(|first| first.text) {
        None | Some("import" | "from") => true,
        Some(_) => {
            statement.get(1).is_some_and(|second| second.text == "=")
                && !statement.windows(2).any(is_call)
                && statement.iter().all(|token| token.text != "for" && token.kind != Kind::Magic)
        }
    };
    let lines = tokens.split(|token| token.kind == Kind::Newline).filter(|line| {
        let in_body = |first: &Token| source[..first.start].ends_with([' ', '\t']);
        line.first().is_some_and(|first| !matches!(first.text, "def" | "@") && !in_body(first))
    });
    let mut statements = lines.flat_map(|line| line.split(|token| token.text == ";"));
    let end =
        statements.find(|statement| !is_inert(statement)).map_or(0, |statement| statement[0].start);
    // Decorators above a class cannot stand without it.
    if is_complete(&format!("{}\n", &source[..end])) == Completeness::Complete { end } else { 0 }
}

/// `source`, unchanged, with the role of each token.
pub fn highlight(source: &str) -> Text {
    let (mut text, mut copied) = (Text::default(), 0);
    for (range, class) in token_classes(source) {
        let role = match class {
            TokenClass::Keyword | TokenClass::Constant => Role::Keyword,
            TokenClass::Definition | TokenClass::Decorator => Role::Definition,
            TokenClass::Number => Role::Number,
            TokenClass::String => Role::String,
            TokenClass::Comment => Role::Comment,
            TokenClass::Escape => Role::Code,
            TokenClass::Name | TokenClass::Operator => continue,
        };
        if let (Some(gap), Some(token)) =
            (source.get(copied..range.start), source.get(range.clone()))
        {
            text = text.with(Role::Plain, gap).with(role, token);
            copied = range.end;
        }
    }
    text.with(Role::Plain, &source[copied..])
}
