//! Replays a notebook: each code cell is an example, and its stored outputs are what it expects.

use std::io;
use std::path::Path;
use std::sync::Arc;

use meshell_shell::notebook::{self, Cell, Kind, NewOutputs, Notebook, Stored};
use meshell_shell::transcript::Outcome;
use meshell_shell::{Role, Stream, Text};

use super::observer::Observer;
use super::{Replay, Tolerance, diff, files, forgive_interrupt, keeping_directory};
use crate::{enter_folder_of, start_shell};

impl Replay<'_> {
    /// Replays one notebook. Only a notebook that the user named has to have code.
    pub(super) fn notebook(&mut self, path: &Path, is_named: bool) -> io::Result<()> {
        let notebook = notebook::read(path)?;
        if notebook.cells.is_empty() && !is_named {
            return Ok(());
        }
        if let Some(reason) = nothing_to_check(&notebook, self.options.bless) {
            return Err(io::Error::other(format!("nothing to check: {reason}")));
        }
        let (changes, differing) = keeping_directory(|| {
            enter_folder_of(path)?;
            Ok(self.cells(path, &notebook))
        })?;
        if let Some(kernel) = notebook.other_kernel.as_ref().filter(|_| differing > 0) {
            let note = format!("note: {} is for the kernel {kernel}, not meshell", path.display());
            self.screen.show(Stream::Out, &Text::new(Role::Warning, note));
        }

        if !self.options.bless {
            self.failed += differing;
        } else if !changes.is_empty() && !self.is_stopped() {
            files::replace(path, &notebook.text, &notebook::store(&notebook, &changes))?;
            self.blessed += changes.len();
        }
        Ok(())
    }

    /// Runs the cells in a new shell. Returns what blessing is to store, and how many differ.
    fn cells<'n>(&mut self, path: &Path, notebook: &'n Notebook) -> (Vec<NewOutputs<'n>>, usize) {
        let observer = Arc::new(Observer::for_notebook());
        let mut shell = start_shell(observer.clone());
        let (mut changes, mut differing) = (vec![], 0);
        for (cell, execution_count) in notebook.cells.iter().filter(|cell| !cell.skip).zip(1..) {
            if self.is_stopped() {
                break;
            }
            let expected = outcome(&cell.outputs);
            shell.set_language(cell.language);
            observer.run(&mut shell, &cell.source, &expected.output);
            let mut outputs: Vec<_> = observer.outputs().iter().filter_map(Stored::of).collect();
            let actual = outcome(&outputs);
            let recorded = shell.last_recorded().unwrap_or_else(|| actual.clone());
            let run = Run { outputs: &outputs, actual: &actual, recorded };

            let passes = run.passes(cell, &expected, self.options.tolerance);
            if passes {
                forgive_interrupt(&actual);
                outputs = refreshed(&cell.outputs, outputs);
            } else if !self.is_stopped() {
                differing += 1;
                let place = format!("{}:{}: cell {}", path.display(), cell.line, cell.number);
                let report = diff::report(&place, &cell.source, &expected, &actual, self.options);
                self.screen.show(Stream::Out, &report);
            }
            let new = NewOutputs { cell, execution_count, outputs };
            if self.options.bless && new.is_change() {
                changes.push(new);
            } else if passes {
                self.passed += 1;
            }
        }
        self.skipped += notebook.cells.iter().filter(|cell| cell.skip).count();
        (changes, differing)
    }
}

fn nothing_to_check(notebook: &Notebook, bless: bool) -> Option<&'static str> {
    let cells = || notebook.cells.iter().filter(|cell| !cell.skip);
    if notebook.cells.is_empty() {
        Some("it has no code")
    } else if bless {
        None
    } else if cells().all(|cell| cell.varies) {
        Some("every cell is tagged to be skipped or ignored")
    } else if cells().all(|cell| cell.outputs.is_empty() && cell.execution_count.is_none()) {
        Some("it has no stored outputs; run it in Jupyter and save it, or use --bless")
    } else {
        None
    }
}

/// What a cell has just shown.
struct Run<'a> {
    outputs: &'a [Stored],
    actual: &'a Outcome,
    /// As `%record` writes it, with `...` for timings and whatever else will differ next time.
    recorded: Outcome,
}

impl Run<'_> {
    fn passes(&self, cell: &Cell, expected: &Outcome, tolerance: Tolerance) -> bool {
        if cell.varies {
            let name =
                |outcome: &Outcome| Some(outcome.error.as_ref()?.split(':').next()?.to_owned());
            return name(expected) == name(self.actual)
                || cell.may_raise && expected.error.is_none();
        }
        let fits = |stored: &str, actual: &str, recorded: &str| {
            tolerance.matches(stored, actual)
                || recorded != actual && tolerance.matches(recorded, stored)
        };
        let errors_fit = match (&expected.error, &self.actual.error) {
            (Some(stored), Some(actual)) => {
                fits(stored, actual, self.recorded.error.as_ref().unwrap_or(actual))
            }
            (stored, actual) => stored == actual,
        };
        errors_fit
            && (fits(&expected.output, &self.actual.output, &overwritten(&self.recorded.output))
                || self.fits_merged(&cell.outputs, tolerance))
    }

    /// Some clients merge all of a stream into one output, which loses its order with the rest.
    fn fits_merged(&self, stored: &[Stored], tolerance: Tolerance) -> bool {
        let count = |outputs: &[Stored], kind| outputs.iter().filter(|o| o.kind == kind).count();
        let text = |outputs: &[Stored], kind| outcome(outputs.iter().filter(|o| o.kind == kind));
        let streams = [Kind::Stdout, Kind::Stderr];
        streams.iter().all(|kind| count(stored, *kind) <= 1)
            && streams.into_iter().chain([Kind::Display]).all(|kind| {
                tolerance.matches(&text(stored, kind).output, &text(self.outputs, kind).output)
            })
    }
}

/// `outputs` as the text of a transcript.
fn outcome<'a>(outputs: impl IntoIterator<Item = &'a Stored>) -> Outcome {
    let (mut shown, mut error) = (String::new(), None);
    for Stored { kind, text, .. } in outputs {
        match kind {
            Kind::Stdout | Kind::Stderr => shown.push_str(text),
            // The kernel empties a progress bar when its work is done.
            Kind::Display if text.is_empty() => {}
            Kind::Display => {
                let is_in_a_line = !shown.is_empty() && !shown.ends_with('\n');
                shown.extend([if is_in_a_line { "\n" } else { "" }, text, "\n"]);
            }
            Kind::Error => error = Some(text.clone()),
        }
    }
    Outcome { output: overwritten(&shown), error }
}

/// `text` after its carriage returns and backspaces, which JupyterLab applies before it saves.
fn overwritten(text: &str) -> String {
    let mut result = String::new();
    for line in text.lines() {
        let (mut shown, mut column) = (Vec::<char>::new(), 0);
        for c in line.chars() {
            match c {
                '\r' => column = 0,
                '\x08' if column == 0 => {}
                '\x08' => {
                    column -= 1;
                    shown.remove(column);
                }
                _ if column < shown.len() => (shown[column], column) = (c, column + 1),
                _ => {
                    shown.push(c);
                    column += 1;
                }
            }
        }
        result.extend(shown.into_iter().chain(['\n']));
    }
    result
}

/// The outputs of a cell that passed keep their text, with any wildcards and timings in it. Those
/// whose text is the same as before get their new pictures and tracebacks.
fn refreshed(stored: &[Stored], mut fresh: Vec<Stored>) -> Vec<Stored> {
    if stored.is_empty() {
        return fresh;
    }
    let refresh = |old: &Stored| {
        let twin = fresh.iter().position(|new| new.kind == old.kind && new.text == old.text);
        twin.map_or_else(|| old.clone(), |at| fresh.remove(at))
    };
    stored.iter().map(refresh).collect()
}
