//! The two cell languages.

use crate::source::{self, split_cell_magic};
use crate::{Completeness, Text, rust};

/// The language of the cells that do not name one with `%%rust` or `%%script`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// Python's syntax, as TVMScript has it.
    #[default]
    Script,
    /// Rust, through evcxr. A cell that starts with `%` is still a magic.
    Rust,
}

impl Language {
    /// The name of the Jupyter kernel for it.
    pub fn kernel(self) -> &'static str {
        match self {
            Self::Script => "meshell",
            Self::Rust => "meshell-rust",
        }
    }

    /// Whether Enter at the end of `source` should run it.
    pub fn completeness(self, source: &str) -> Completeness {
        if self.is_plain_rust(source) && !source.trim_start().starts_with(">>>") {
            return rust::syntax::completeness(source);
        }
        match self.rust_start(source) {
            // A `%%` cell ends with a blank line.
            Some(start @ 1..) => source::completeness(&format!("%%rust\n{}", &source[start..])),
            _ => source::completeness(source),
        }
    }

    /// `source`, unchanged, with the role of each token.
    pub fn highlight(self, source: &str) -> Text {
        match self.rust_start(source) {
            Some(_) => rust::syntax::highlight(source),
            None => source::highlight(source),
        }
    }

    /// Whether the code of the cell `source` is Rust.
    pub fn is_rust(self, source: &str) -> bool {
        self.rust_start(source).is_some()
    }

    /// Whether `source` is Rust without saying so.
    pub(crate) fn is_plain_rust(self, source: &str) -> bool {
        self == Self::Rust && !source.trim_start().starts_with('%')
    }

    /// The byte at which the code of `source` starts, if that is Rust.
    pub(crate) fn rust_start(self, source: &str) -> Option<usize> {
        if self.is_plain_rust(source) {
            return Some(0);
        }
        let magic = split_cell_magic(source)?.0.split_whitespace().next()?;
        if magic != "rust" && (self, magic) != (Self::Rust, "time") {
            return None;
        }
        let code = source.trim_start().split_once('\n')?.1;
        Some(source.len() - code.len())
    }
}
