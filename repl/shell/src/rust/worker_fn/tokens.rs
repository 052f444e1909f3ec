//! Just enough of Rust's lexical rules to find a cell's items. What is malformed is left to rustc.

use crate::rust::lexical::{block_comment, is_raw_string, quoted, raw_string};
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    /// A word, a literal, a lifetime, `::`, `->`, `..`, or one other character.
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_word(&self) -> bool {
        let text = self.text.strip_prefix("r#").unwrap_or(self.text);
        text.chars().all(is_in_word) && !text.starts_with(|first: char| first.is_ascii_digit())
    }
}

pub fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The tokens of `source`, without comments and evcxr's `:` commands.
pub fn tokens(source: &str) -> Vec<Token<'_>> {
    let (mut found, mut start): (Vec<Token>, _) = (vec![], 0);
    while let Some(first) = source[start..].chars().next() {
        let rest = &source[start..];
        let is_command = first == ':'
            && rest[1..].starts_with(char::is_alphabetic)
            && source[..start].rsplit('\n').next().is_some_and(|before| before.trim().is_empty())
            && found.last().is_none_or(|last| matches!(last.text, ";" | "}"));
        start += if first.is_whitespace() {
            first.len_utf8()
        } else if is_command || rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if rest.starts_with("/*") {
            block_comment(rest).unwrap_or(rest.len())
        } else {
            let text = &rest[..token_length(rest, first)];
            found.push(Token { text, start });
            text.len()
        };
    }
    found
}

fn word_length(text: &str) -> usize {
    text.find(|character| !is_in_word(character)).unwrap_or(text.len())
}

fn token_length(text: &str, first: char) -> usize {
    let (word, after) = text.split_at(word_length(text));
    let unhashed = after.trim_start_matches('#');
    let hashes = &after[..after.len() - unhashed.len()];
    match first {
        '"' => quoted(text, b'"').unwrap_or(text.len()),
        '\'' => match 1 + word_length(&text[1..]) {
            lifetime @ 2.. if !text[lifetime..].starts_with('\'') => lifetime,
            _ => quoted(text, b'\'').unwrap_or(text.len()),
        },
        _ if is_raw_string(text) => raw_string(text).unwrap_or(text.len()),
        _ if word == "r" && hashes == "#" => 2 + word_length(unhashed),
        _ if !word.is_empty() => word.len(),
        _ if ["::", "->", ".."].iter().any(|pair| text.starts_with(pair)) => 2,
        _ => first.len_utf8(),
    }
}

/// The token at `index`, or nothing past the end.
pub fn text_at<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    tokens.get(index).map_or("", |token| token.text)
}

/// The index after the token at `index`, or if that opens a bracket, after its partner.
pub fn skip(tokens: &[Token], index: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += i32::from(matches!(token.text, "(" | "[" | "{"));
        depth -= i32::from(matches!(token.text, ")" | "]" | "}"));
        depth <= 0
    };
    tokens.iter().skip(index).position(closes).map_or(tokens.len(), |at| index + at + 1)
}

/// The index of the first of `wanted` from `index` on that is in no bracket.
pub fn find(tokens: &[Token], mut index: usize, wanted: &[&str]) -> Option<usize> {
    while !wanted.contains(&tokens.get(index)?.text) {
        index = skip(tokens, index);
    }
    Some(index)
}

/// [`find`], for types, in which `<` and `>` are brackets too.
pub fn find_among_types(tokens: &[Token], mut index: usize, wanted: &[&str]) -> Option<usize> {
    let mut depth = 0;
    loop {
        match tokens.get(index)?.text {
            text if depth == 0 && wanted.contains(&text) => return Some(index),
            "<" => depth += 1,
            ">" => depth -= 1,
            _ => {}
        }
        index = skip(tokens, index);
    }
}

/// The parts of a list with commas between them.
pub fn split<'a, 'b>(mut tokens: &'a [Token<'b>]) -> Vec<&'a [Token<'b>]> {
    let mut parts = vec![];
    while !tokens.is_empty() {
        let comma = find_among_types(tokens, 0, &[","]).unwrap_or(tokens.len());
        parts.push(&tokens[..comma]);
        tokens = tokens.get(comma + 1..).unwrap_or_default();
    }
    parts
}

/// What is inside the bracket that opens at `index`.
pub fn inside<'a, 'b>(tokens: &'a [Token<'b>], index: usize) -> &'a [Token<'b>] {
    tokens.get(index + 1..skip(tokens, index).saturating_sub(1)).unwrap_or_default()
}

/// The bytes from the first token to the last.
pub fn span(tokens: &[Token]) -> Range<usize> {
    tokens.first().map_or(0, |first| first.start)..tokens.last().map_or(0, Token::end)
}
