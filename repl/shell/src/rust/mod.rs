//! Rust cells, which evcxr evaluates in a helper process that starts with the first of them.

pub mod bridge;
mod cell;
pub mod diagnostics;
mod evaluator;
mod helper;
mod lexical;
mod printed;
mod protocol;
pub mod syntax;
pub mod toolchain;
mod worker_fn;

pub use cell::run;

use crate::{Candidate, CandidateKind, Completions, Console, View};
use evaluator::{Evaluator, Observed};
use meshell_lang::prelude::*;
use protocol::{Answer, Request};
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// How long Tab may keep the user waiting. The helper works on, so a later Tab is quicker.
const PATIENCE: Duration = Duration::from_secs(5);

static IS_ENABLED: AtomicBool = AtomicBool::new(false);

/// Says that this program calls `meshell_evcxr::hook`, and so can be its own helper.
pub fn enable_rust_cells() {
    IS_ENABLED.store(true, Ordering::Relaxed);
}

#[derive(Default)]
struct Slot(RefCell<Option<Evaluator>>);

/// Runs `body` with an evaluator, which is started if there is none.
fn with_evaluator<T>(
    interp: &Interp,
    body: impl FnOnce(&mut Option<Evaluator>, &Console) -> Result<T>,
) -> Result<T> {
    if !IS_ENABLED.load(Ordering::Relaxed) {
        return Err(not_implemented_error(
            "this meshell was built without Rust cells; install it again without \
             --no-default-features",
        ));
    }
    let console =
        Console::of(interp).ok_or_else(|| runtime_error("a worker runs no Rust cells"))?;
    let state = interp.state::<Slot>();
    let slot = state.0.try_borrow_mut();
    let mut slot = slot.map_err(|_| runtime_error("a Rust cell is already running"))?;
    if slot.is_none() {
        *slot = Some(Evaluator::start(console.clone())?);
    }
    body(&mut slot, &console)
}

fn consult(interp: &Interp, request: Request) -> Option<Answer> {
    let ask = |slot: &mut Option<Evaluator>, _: &Console| {
        let mut seen = Observed::default();
        Ok(slot.as_mut().and_then(|it| it.ask(interp, &request, Some(PATIENCE), &mut seen).ok()))
    };
    with_evaluator(interp, ask).ok()?
}

/// The ways to finish `text`, in which Rust starts at the byte `from`.
pub fn complete(interp: &Interp, text: &str, from: usize) -> Completions {
    match consult(interp, Request::Complete { text: text[from..].to_owned() }) {
        Some(Answer::Completions { start, candidates }) => {
            let candidate = |text| Candidate { kind: CandidateKind::Name, text };
            let start = text.floor_char_boundary(from + start);
            Completions { start, candidates: candidates.into_iter().map(candidate).collect() }
        }
        _ => Completions { start: text.len(), candidates: vec![] },
    }
}

/// The type and the documentation of the path or the field at the byte `cursor` of `code`.
pub fn describe(interp: &Interp, code: &str, cursor: usize) -> Option<View> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let end = code[cursor..].find(|c| !is_word(c)).map_or(code.len(), |length| cursor + length);
    match consult(interp, Request::Describe { text: code[..end].to_owned() })? {
        Answer::Done(text) => Some(View::default().lines(text?.trim())),
        _ => None,
    }
}

/// Ends the helper, if there is one.
pub fn shutdown(interp: &Interp) {
    if let Some(state) = interp.try_state::<Slot>() {
        state.0.take();
    }
}
