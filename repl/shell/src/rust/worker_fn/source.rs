//! The source of one worker function's library, and the way from rustc's errors back to the cells.
//!
//! Each item is a file of its own, in which it keeps the lines that it has in its cell.

use super::crates::Crates;
use super::export::Export;
use super::items::{Item, Role};
use crate::rust::diagnostics::{Diagnostic, Place, compile_error};
use meshell_exec::worker_fn::SourceFile;
use meshell_lang::prelude::*;
use serde_json::Value as Json;

pub const ROOT_FILE: &str = "lib.rs";
const EXPORT_FILE: &str = "export.rs";
const PREAMBLE: &str = include_str!("preamble.rs");
const NO_VARIABLES: &str =
    "note: a worker function cannot use the variables of cells; pass them as arguments";

/// A worker function, with the items and the crates that it needs.
pub struct Source<'a> {
    function: &'a Item,
    export: &'a Export,
    items: Vec<Rc<Item>>,
    /// One for each item.
    pub item_files: Vec<SourceFile>,
    pub crates: Crates,
}

/// What a function does depends on this alone.
#[derive(Clone, PartialEq)]
pub struct Meaning {
    items: Vec<String>,
    crates: Crates,
}

impl<'a> Source<'a> {
    pub fn new(function: &'a Item, export: &'a Export, items: Vec<Rc<Item>>, all: &Crates) -> Self {
        let file = |(index, item): (usize, &Rc<Item>)| {
            let above = "\n".repeat(item.cell.text[..item.span.start].matches('\n').count());
            SourceFile::new(format!("item{index}.rs"), item.label.clone(), above + &item.text)
        };
        let item_files = items.iter().enumerate().map(file).collect();
        Self { function, export, item_files, crates: all.mentioned_in(&items), items }
    }

    /// The path and the text of each file.
    pub fn files(&self) -> Vec<(&str, String)> {
        let items = self.item_files.iter().map(|file| (file.path.as_str(), file.text.clone()));
        let mut files: Vec<_> = items.chain([(EXPORT_FILE, self.export.code.clone())]).collect();
        let root = files.iter().map(|(path, _)| format!("include!({path:?});\n"));
        files.push((ROOT_FILE, PREAMBLE.to_owned() + &root.collect::<String>()));
        files
    }

    /// Leaves out the imports that nothing names, or each new `use` would reset all statics.
    pub fn meaning(&self) -> Meaning {
        let is_named = |import: &Rc<Item>| {
            let mut others = self.items.iter().filter(|other| !Rc::ptr_eq(other, import));
            others.any(|other| import.defines.iter().any(|name| other.mentions.contains(name)))
        };
        let counts = |item: &&Rc<Item>| !matches!(item.role, Role::Import { .. }) || is_named(item);
        let items: Vec<_> = self.items.iter().filter(counts).cloned().collect();
        let mut crates = self.crates.mentioned_in(&items);
        crates.is_offline = false;
        Meaning { items: items.iter().map(|item| item.text.clone()).collect(), crates }
    }

    /// The exception for what rustc or cargo wrote as it failed.
    pub fn explain(&self, log: &str) -> Exception {
        let messages = log.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok());
        let mut errors: Vec<Diagnostic> = vec![];
        for error in messages.filter_map(|message| self.diagnostic(&message)) {
            if !errors.iter().any(|it| (&it.message, &it.places) == (&error.message, &error.places))
            {
                errors.push(error);
            }
        }
        if errors.is_empty() {
            let said = log.lines().filter(|line| !line.starts_with('{'));
            let said: String = said.map(|line| format!("\n  {line}")).collect();
            return runtime_error(format!("{} could not be compiled{said}", self.export.name));
        }
        compile_error(&errors)
    }

    fn diagnostic(&self, message: &Json) -> Option<Diagnostic> {
        let from_cargo = message.get("message").filter(|inner| inner.is_object());
        let mut error =
            Diagnostic::from_rustc(from_cargo.unwrap_or(message), &|at| self.place(at))?;
        if error.message.starts_with("a worker function cannot") {
            // The rest speaks of the glue, which the user never wrote.
            error.notes.retain(|note| note.starts_with("note: it "));
            error.places = vec![self.signature()];
        } else if error.message.starts_with("cannot find value") {
            error.notes.push(NO_VARIABLES.to_owned());
        }
        Some(error)
    }

    fn signature(&self) -> Place {
        self.function.cell.place(self.export.signature.clone())
    }

    /// Where one of rustc's spans is in the cells.
    fn place(&self, span: &Json) -> Option<Place> {
        let path = span["file_name"].as_str()?;
        if path == EXPORT_FILE {
            return Some(self.signature());
        }
        let (item, file) =
            self.items.iter().zip(&self.item_files).find(|(_, file)| file.path == path)?;
        if matches!(item.role, Role::Import { .. }) {
            return Some(item.cell.place(item.span.clone()));
        }
        let above = file.text.len() - item.text.len();
        let offset = |field: &str| {
            Some(item.span.start + (span[field].as_u64()? as usize).saturating_sub(above))
        };
        Some(item.cell.place(offset("byte_start")?..offset("byte_end")?))
    }
}
