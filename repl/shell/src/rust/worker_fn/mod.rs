//! `#[worker_fn]`: the functions of Rust cells that become global functions on every worker.
//!
//! Each is compiled apart from evcxr, with the items that it needs from this and earlier cells.
//! A cell that does not compile changes nothing.

mod build;
mod catalog;
mod crates;
mod export;
mod items;
mod source;
mod tokens;

use super::diagnostics::COMPILE_ERROR;
use super::evaluator::Evaluator;
use crate::Console;
use crate::disco::{Replaced, is_compiled, register_compiled};
use crate::errors::raise;
use catalog::Catalog;
use crates::Crates;
use items::{Cell, Role};
use meshell_exec::worker_fn::Library;
use meshell_lang::prelude::*;
use source::{Meaning, Source};
use std::cell::RefCell;
use std::collections::HashMap;

#[derive(Clone, Default)]
struct Known {
    catalog: Catalog,
    /// For each global name, the function that has it and what that was compiled from.
    compiled: HashMap<String, (String, Meaning)>,
}

#[derive(Default)]
struct State {
    known: RefCell<Known>,
    /// What the last cell changed.
    before: RefCell<Option<(Known, Vec<Replaced>)>>,
    /// A cell that fails keeps its `:dep` lines, as in evcxr.
    crates: RefCell<Crates>,
}

/// Notes the items of a Rust cell, and registers its worker functions, as well as the earlier ones
/// that use an item which it changes. Returns the cell with spaces for the attributes.
pub fn define(interp: &Interp, evaluator: &Evaluator, name: &str, text: &str) -> Result<String> {
    let state = interp.state::<State>();
    state.before.take();
    let cell = Rc::new(Cell { name: name.to_owned(), text: text.to_owned() });
    let (items, blanked) = items::read(&cell)?;
    let is_cleared = crates::commands(text).any(|(command, _)| command == "clear");
    let mut known = if is_cleared { Known::default() } else { state.known.borrow().clone() };
    known.catalog.extend(items);
    state.crates.borrow_mut().read_commands(text);
    let crates = state.crates.borrow().clone();

    let console = Console::of(interp);
    let mut definitions = vec![];
    for function in known.catalog.items() {
        let Role::WorkerFn(export) = &function.role else { continue };
        let source = |usable: &[String]| {
            Source::new(function, export, known.catalog.needed_by(function, usable), &crates)
        };
        let whole = source(&crates.names());
        let meaning = whole.meaning();
        let is_outdated = known.compiled.get(&export.name).is_some_and(|(holder, compiled)| {
            *holder == function.label && *compiled != meaning && is_compiled(interp, &export.name)
        });
        if Rc::ptr_eq(&function.cell, &cell) || is_outdated {
            console.iter().for_each(|it| it.status(format!("compiling {}", export.name), None));
            let library = compile(evaluator, &export.name, source(&[]), whole);
            console.iter().for_each(|it| it.clear_status());
            known.compiled.insert(export.name.clone(), (function.label.clone(), meaning));
            definitions.push((export.name.clone(), library?.into_definition().map_err(raise)?));
        }
    }
    let register = |(name, definition): (String, _)| register_compiled(interp, &name, definition);
    let replaced = definitions.into_iter().map(register).collect();
    state.before.replace(Some((state.known.replace(known), replaced)));
    Ok(blanked)
}

/// Undoes [`define`], for a cell that evcxr did not compile, and that so reached no session.
pub fn forget_last_cell(interp: &Interp) {
    let state = interp.state::<State>();
    let Some((known, replaced)) = state.before.take() else { return };
    state.known.replace(known);
    replaced.into_iter().rev().for_each(|replaced| replaced.restore(interp));
}

/// Forgets the items and crates of all cells, as a new evcxr has. The worker functions stay as they are.
pub fn forget_items(interp: &Interp) {
    let state = interp.state::<State>();
    state.known.take();
    state.crates.take();
}

/// `whole` has the crates that the function may use without naming them, and `lean` has not.
/// They can take minutes to compile, so they are a last resort.
fn compile(evaluator: &Evaluator, name: &str, lean: Source, whole: Source) -> Result<Library> {
    let attempt = |source: &Source| -> Result<Library> {
        let image = build::compile(source, &evaluator.toolchain, evaluator.folder())?;
        Ok(Library::new(name, image, source.item_files.clone()))
    };
    match lean.crates.is_empty().then(|| attempt(&lean)) {
        Some(Err(error)) if error.is(&COMPILE_ERROR) && !whole.crates.is_empty() => attempt(&whole),
        Some(library) => library,
        None => attempt(&whole),
    }
}
