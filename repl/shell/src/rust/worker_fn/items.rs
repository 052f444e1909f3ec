//! The items of a Rust cell, each with the names that it defines and the names that it mentions.

use super::export::Export;
use super::tokens::{self, Token, find, find_among_types, inside, skip, span, text_at};
use crate::rust::diagnostics::{Diagnostic, Place, compile_error};
use meshell_lang::prelude::*;
use std::collections::BTreeSet;
use std::ops::Range;

/// A `use` tree is followed this deep.
const DEEPEST_USE: usize = 32;

pub struct Cell {
    pub name: String,
    pub text: String,
}

impl Cell {
    pub fn place(&self, span: Range<usize>) -> Place {
        Place::new(&self.name, &self.text, span)
    }

    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> Exception {
        let (message, places) = (message.into(), vec![self.place(span)]);
        compile_error(&[Diagnostic { message, code: None, places, notes: vec![] }])
    }
}

pub struct Item {
    pub cell: Rc<Cell>,
    pub span: Range<usize>,
    /// What is compiled. Except for an import, it has the length of `span`.
    pub text: String,
    /// What messages call it.
    pub label: String,
    pub defines: Vec<String>,
    pub mentions: BTreeSet<String>,
    pub role: Role,
}

pub enum Role {
    Plain,
    Macro,
    WorkerFn(Export),
    /// One leaf of a `use` tree. A glob defines no name.
    Import {
        root: String,
    },
    Impl(Impl),
}

pub struct Impl {
    /// The words before its body.
    pub header: Vec<String>,
    /// The trait's path, without arguments; empty if it has none.
    pub of_trait: Vec<String>,
    pub methods: Vec<String>,
}

/// The items of `cell`, and its text with spaces for the `#[worker_fn]`s.
pub fn read(cell: &Rc<Cell>) -> Result<(Vec<Rc<Item>>, String)> {
    let tokens = tokens::tokens(&cell.text);
    let mut reader = Reader { cell, blanked: cell.text.clone(), items: vec![] };
    let mut rest = &tokens[..];
    while !rest.is_empty() {
        rest = &rest[reader.statement(rest)?..];
    }
    Ok((reader.items, reader.blanked))
}

struct Reader<'a> {
    cell: &'a Rc<Cell>,
    blanked: String,
    items: Vec<Rc<Item>>,
}

impl Reader<'_> {
    /// Reads the statement that `tokens` start with, and returns its length.
    fn statement(&mut self, tokens: &[Token]) -> Result<usize> {
        let (mut at, mut marker) = (0, None);
        while text_at(tokens, at) == "#" {
            let end = skip(tokens, at + 1 + usize::from(text_at(tokens, at + 1) == "!"));
            if is_marker(&tokens[at..]) {
                marker = Some(at..end);
            }
            at = end;
        }
        let at = skip_qualifiers(tokens, at);
        let keyword = text_at(tokens, at);
        let ends: &[&str] = match keyword {
            "use" | "const" | "static" | "type" | "let" => &[";"],
            "thread_local" | "macro_rules" => &[";", "{", "("],
            _ => &[";", "{"],
        };
        let last = find(tokens, at, ends).unwrap_or(tokens.len());
        let mut length = skip(tokens, last);
        length += usize::from(text_at(tokens, last) == "(" && text_at(tokens, length) == ";");
        let tokens = &tokens[..length];

        let is_misplaced = |index: &usize| {
            is_marker(&tokens[*index..])
                && (keyword != "fn" || marker.as_ref().is_none_or(|it| it.start != *index))
        };
        if let Some(index) = (0..length).find(is_misplaced) {
            let message = "#[worker_fn] goes once on a function at the top level of a cell";
            return Err(self.cell.error(span(&tokens[index..skip(tokens, index + 1)]), message));
        }
        let names_after = |keyword: &str| -> Vec<String> {
            let pairs = tokens.windows(2).filter(|pair| pair[0].text == keyword);
            pairs.map(|pair| pair[1].text.to_owned()).collect()
        };
        let named = |offset: usize| vec![text_at(tokens, at + offset).to_owned()];
        let is_named = tokens.get(at + 1).is_some_and(Token::is_word);
        let (defines, role) = match (keyword, marker) {
            ("fn", Some(marker)) => {
                let export = Export::read(self.cell, &tokens[marker.clone()], &tokens[at..])?;
                self.blank(span(&tokens[marker]));
                (named(1), Role::WorkerFn(export))
            }
            ("static", _) if text_at(tokens, at + 1) == "mut" => (named(2), Role::Plain),
            ("fn" | "struct" | "enum" | "union" | "trait" | "mod", _) if is_named => {
                (named(1), Role::Plain)
            }
            ("type" | "const" | "static", _) if is_named => (named(1), Role::Plain),
            ("macro_rules", _) => (named(2), Role::Macro),
            ("thread_local", _) => (names_after("static"), Role::Plain),
            ("{", _) if tokens[..at].iter().any(|token| token.text == "extern") => {
                ([names_after("fn"), names_after("static")].concat(), Role::Plain)
            }
            ("impl", _) => (vec![], Role::Impl(Impl::read(&tokens[at..last], names_after("fn")))),
            ("use", _) => {
                self.imports(span(tokens), vec![], &tokens[at + 1..last], 0);
                return Ok(length);
            }
            _ => return Ok(length),
        };
        let span = span(tokens);
        let label = defines.first().cloned().unwrap_or_else(|| {
            self.cell.text[tokens::span(&tokens[at..last])]
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        });
        let (text, mentions) = (self.blanked[span.clone()].to_owned(), mentions(tokens));
        let cell = self.cell.clone();
        self.items.push(Rc::new(Item { cell, span, text, label, defines, mentions, role }));
        Ok(length)
    }

    fn blank(&mut self, span: Range<usize>) {
        let bytes = self.blanked[span.clone()].bytes();
        let spaces: String = bytes.map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
        self.blanked.replace_range(span, &spaces);
    }

    /// Adds an item for each leaf of `tree`, so that two cells can import the same name.
    fn imports<'t>(
        &mut self,
        span: Range<usize>,
        mut path: Vec<&'t str>,
        tree: &[Token<'t>],
        depth: usize,
    ) {
        let end = find(tree, 0, &["{", "as"]).unwrap_or(tree.len());
        path.extend(tree[..end].iter().map(|token| token.text).filter(|&text| text != "::"));
        if text_at(tree, end) == "{" {
            for branch in
                tokens::split(inside(tree, end)).into_iter().filter(|_| depth < DEEPEST_USE)
            {
                self.imports(span.clone(), path.clone(), branch, depth + 1);
            }
            return;
        }
        path.pop_if(|last| *last == "self");
        let (Some(&root), Some(&last)) = (path.first(), path.last()) else { return };
        let (mut label, mut name) = (path.join("::"), last);
        if let Some(alias) = tree.get(end + 1) {
            (label, name) = (format!("{label} as {}", alias.text), alias.text);
        }
        self.items.push(Rc::new(Item {
            cell: self.cell.clone(),
            span,
            text: format!("use {label};"),
            label,
            defines: if matches!(name, "*" | "_") { vec![] } else { vec![name.to_owned()] },
            mentions: path.iter().map(|&word| word.to_owned()).collect(),
            role: Role::Import { root: root.to_owned() },
        }));
    }
}

impl Impl {
    /// `header` starts at `impl`.
    fn read(header: &[Token], methods: Vec<String>) -> Self {
        let words = |tokens: &[Token]| {
            let words = tokens.iter().filter(|token| token.is_word());
            words.map(|token| token.text.to_owned()).collect()
        };
        let has_generics = text_at(header, 1) == "<";
        let generics = find_among_types(header, 2, &[">"]).filter(|_| has_generics);
        let start = generics.map_or(1, |close| close + 1);
        let keyword = find_among_types(header, start, &["for", "where"]);
        let path = match keyword.filter(|&at| header[at].text == "for") {
            Some(end) => &header[start..find(&header[..end], start, &["<"]).unwrap_or(end)],
            None => &[],
        };
        Self { header: words(header), of_trait: words(path), methods }
    }
}

fn is_marker(tokens: &[Token]) -> bool {
    tokens.iter().take(3).map(|token| token.text).eq(["#", "[", "worker_fn"])
}

/// Moves past `pub(crate)`, `unsafe`, `extern "C"` and the like.
fn skip_qualifiers(tokens: &[Token], mut at: usize) -> usize {
    loop {
        at = match (text_at(tokens, at), text_at(tokens, at + 1)) {
            ("pub", "(") => skip(tokens, at + 1),
            ("extern", abi) if abi.starts_with('"') => at + 2,
            ("const", "fn" | "unsafe" | "extern") | ("pub" | "unsafe" | "async" | "extern", _) => {
                at + 1
            }
            _ => return at,
        };
    }
}

/// The words that may name other items, also in format strings. Fields and methods keep their dot.
fn mentions(tokens: &[Token]) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for (index, token) in tokens.iter().enumerate() {
        if token.is_word() {
            let dot = if index > 0 && tokens[index - 1].text == "." { "." } else { "" };
            words.insert(format!("{dot}{}", token.text));
        } else if token.text.contains('"') {
            let fields = token.text.split('{').skip(1).filter_map(|rest| rest.split('}').next());
            let parts = fields.flat_map(|field| field.split(|it| !tokens::is_in_word(it)));
            words.extend(parts.filter(|part| !part.is_empty()).map(str::to_owned));
        }
    }
    words
}
