//! What `#[worker_fn]` asks for, and the line that exports such a function from its library.

use super::items::Cell;
use super::tokens::{Token, find, find_among_types, inside, span, split, text_at};
use crate::disco::is_reserved;
use meshell_api::worker::abi::SYMBOL;
use meshell_lang::prelude::*;
use std::ops::Range;

pub struct Export {
    /// The global function's.
    pub name: String,
    /// From `fn` to the body.
    pub signature: Range<usize>,
    pub code: String,
}

impl Export {
    /// `marker` is the whole attribute, and `function` starts at `fn`.
    pub fn read(cell: &Cell, marker: &[Token], function: &[Token]) -> Result<Self> {
        let own_name = text_at(function, 1);
        let texts: Vec<&str> = inside(marker, 1).iter().map(|token| token.text).collect();
        let name = match texts[..] {
            [_] | [_, "(", ")"] => Some(own_name.trim_start_matches("r#")),
            [_, "(", "name", "=", literal, ")"] => {
                let name = literal.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                name.filter(|name| !name.is_empty() && !name.contains('\\'))
            }
            _ => None,
        };
        let usage = "write #[worker_fn], or #[worker_fn(name = \"demo.scale\")]";
        let name = name.ok_or_else(|| cell.error(span(marker), usage))?;
        if is_reserved(name) {
            let message = format!("{name:?} is a name of the runtime's own; choose another");
            return Err(cell.error(span(marker), message));
        }

        let signature = span(&function[..find(function, 0, &["{"]).unwrap_or(function.len())]);
        let Some(open) = find_among_types(function, 0, &["("]) else {
            return Err(cell.error(signature, "this function has no list of parameters"));
        };
        let generics = function.get(3..open.saturating_sub(1)).unwrap_or_default();
        if split(generics).iter().any(|generic| !text_at(generic, 0).starts_with('\'')) {
            let message = "a worker function cannot be generic; call the generic one from a \
                           worker function for each type";
            return Err(cell.error(signature, message));
        }
        let parameters: Vec<&str> =
            split(inside(function, open)).into_iter().map(name_of).collect();
        let code = format!(
            "#[unsafe(no_mangle)]\nstatic {SYMBOL}: ::meshell_api::worker::Function = \
             ::meshell_api::worker_fn!({own_name}({}));\n",
            parameters.join(", ")
        );
        Ok(Self { name: name.to_owned(), signature, code })
    }
}

fn name_of<'a>(parameter: &[Token<'a>]) -> &'a str {
    let before_type = find(parameter, 0, &[":"]).and_then(|colon| parameter[..colon].last());
    before_type.filter(|token| token.is_word()).map_or("_", |token| token.text)
}
