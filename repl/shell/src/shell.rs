//! One sitting: the interpreter, its variables and its sessions.

use crate::host::ShellHost;
use crate::panics::contain;
use crate::sitting::Sitting;
use crate::source::paste;
use crate::{Completions, Console, ErrorReport, Frontend, Language, Output, Stream, View};
use crate::{bindings, cells, complete, disco, help, magics, rust, script_file, traceback, views};
use meshell_api::{Interrupt, text};
use meshell_lang::prelude::*;
use std::path::Path;
use std::sync::Arc;
use std::{panic, thread};

/// How a cell or a script ended. Its error has already gone to the front end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Failed,
    /// It ended by `KeyboardInterrupt`.
    Interrupted,
    /// It asked to leave, with this exit status.
    Exit(i32),
}

/// How far a cell is part of the sitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    /// It takes the next number, and is recorded.
    Numbered,
    /// It takes no number and is not recorded. Messages call it `<input N>`.
    Unnumbered,
    /// It is unnumbered, and its value is neither shown nor kept as `_`.
    Silent,
}

/// Interrupts the running cell, from any thread or from a signal handler.
#[derive(Clone)]
pub struct Interrupter(Interrupt);

impl Interrupter {
    /// Async-signal-safe.
    pub fn interrupt(&self) {
        self.0.raise();
    }

    /// Withdraws an interrupt that no cell has answered yet, and says whether there was one.
    pub fn take(&self) -> bool {
        self.0.take()
    }
}

/// Runs `body` on a thread whose stack is large enough for a [`Shell`]. Where the system refuses
/// such a thread, it runs on this one, and deep recursion fails sooner.
pub fn with_stack<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    let mut body = Some(body);
    let mut run = || body.take().map(|body| body());
    let result = thread::scope(|scope| {
        let builder = thread::Builder::new().name("shell".into());
        let thread =
            builder.stack_size(meshell_lang::STACK_SIZE).spawn_scoped(scope, &mut run).ok()?;
        thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    });
    result.or_else(run).expect("the body has run on one of the two threads")
}

/// Runs cells. It stays on the thread that made it, and dropping it shuts its sessions down.
pub struct Shell {
    interp: Interp,
    console: Console,
    sitting: Arc<Sitting>,
    interrupt: Interrupt,
    language: Language,
    cell_count: usize,
    unnumbered_count: usize,
}

impl Shell {
    /// A shell without variables. Make it inside [`with_stack`].
    pub fn new(frontend: Arc<dyn Frontend>) -> Self {
        let sitting = Arc::new(Sitting::new(frontend));
        let console = Console::new(sitting.clone());
        let interrupt = Interrupt::new();
        let host = ShellHost { console: console.clone(), interrupt: interrupt.clone() };
        let interp = Interp::new(Rc::new(host));
        interp.set_state(Rc::new(console.clone()));
        interp.set_state(Rc::new(interrupt.clone()));
        interp.set_state(Rc::new(sitting.clone()));
        crate::gpu::install_at_prompt(&interp, console.clone(), interrupt.clone());
        bindings::install(&interp);
        help::install(&interp, console.clone());
        let language = Language::default();
        Self { interp, console, sitting, interrupt, language, cell_count: 0, unnumbered_count: 0 }
    }

    /// The language of cells that do not name one.
    pub fn language(&self) -> Language {
        self.language
    }

    /// Sets that language. Both keep their variables.
    pub fn set_language(&mut self, language: Language) {
        self.language = language;
    }

    /// How many cells have run. Messages call the latest `<cell N>`, with this number.
    pub fn cell_count(&self) -> usize {
        self.cell_count
    }

    /// Runs a cell, and shows the value of its last expression. Text that was copied with its
    /// `>>>` prompts runs as the cells that it shows.
    pub fn run_cell(&mut self, source: &str) -> Outcome {
        // An interrupt that came too late for the last cell is not meant for this one.
        if self.cell_count > 0 {
            self.interrupt.take();
        }
        self.run_parts(source, CellKind::Numbered, |shell, _| shell.next_name(CellKind::Numbered))
    }

    /// Runs a notebook's cell, which takes one number at most, however many prompts it shows.
    /// An interrupt that is already raised counts: see [`Interrupter::take`].
    pub fn run_as(&mut self, kind: CellKind, source: &str) -> Outcome {
        let name = self.next_name(kind);
        self.run_parts(source, kind, |_, part| match part {
            0 => name.clone(),
            _ => format!("{name}.{}", part + 1),
        })
    }

    fn next_name(&mut self, kind: CellKind) -> String {
        if kind == CellKind::Numbered {
            self.cell_count += 1;
            return format!("cell {}", self.cell_count);
        }
        self.unnumbered_count += 1;
        format!("input {}", self.unnumbered_count)
    }

    /// Runs `source`, or each of the cells that its prompts show, under the names from `name`.
    fn run_parts(
        &mut self,
        source: &str,
        kind: CellKind,
        name: impl Fn(&mut Self, usize) -> String,
    ) -> Outcome {
        let source = paste::normalize(source);
        let pasted = paste::split_prompts(&source);
        if let Some(pasted) = pasted.as_ref().filter(|pasted| pasted.skipped > 0) {
            let lines = text::count(pasted.skipped, "line");
            self.console.warn(&format!("skipping {lines} without a prompt, as pasted output"));
        }
        let parts = pasted.map_or_else(|| vec![source.to_string()], |pasted| pasted.cells);
        let mut outcomes = parts.iter().enumerate().map(|(index, part)| {
            let name = name(self, index);
            self.run_named(&name, part, kind)
        });
        outcomes.find(|outcome| *outcome != Outcome::Done).unwrap_or(Outcome::Done)
    }

    fn run_named(&self, name: &str, text: &str, kind: CellKind) -> Outcome {
        let source = cells::remember(&self.interp, &format!("<{name}>"), text);
        let body = |interp: &Interp| {
            let value = magics::run_in(interp, self.language, &source)?;
            if !value.is_none() && kind != CellKind::Silent {
                // A failed call is reported as an error, not shown as a value that holds one.
                disco::settle(interp)?;
                interp.set_builtin("_", value.clone());
                self.console.output(Output::Value(views::of(interp, &value)?));
            }
            Ok(())
        };
        match kind {
            CellKind::Numbered => self.run(&magics::as_script_cell(self.language, text), body),
            CellKind::Unnumbered | CellKind::Silent => self.conclude(self.guarded(body)),
        }
    }

    /// What the last cell showed as `%record` writes it, with `...` for whatever will differ.
    /// There is none if it was too long to record in full.
    pub fn last_recorded(&self) -> Option<crate::transcript::Outcome> {
        self.sitting.last()
    }

    /// Runs `source` as a script called `name`, such as `<stdin>`. No value is shown, except in
    /// Rust, where an expression without a semicolon asks for that, and ends a cell.
    pub fn run_script(&mut self, name: &str, source: &str) -> Outcome {
        if self.language == Language::Rust {
            let source = paste::normalize(source);
            let mut outcomes = rust::syntax::cells(&source).into_iter().map(|it| self.run_cell(it));
            return outcomes.find(|outcome| *outcome != Outcome::Done).unwrap_or(Outcome::Done);
        }
        let source = cells::remember(&self.interp, name, &paste::script(source));
        // Replayed as a cell, it would show its last value.
        let as_cell = format!("{}\npass", source.text().trim_end());
        self.run(&as_cell, |interp| magics::run_source(interp, &source).map(drop))
    }

    /// Runs a file as a script, with `sys.argv`, `__file__` and its folder on `sys.path`.
    pub fn run_file(&mut self, path: &Path, arguments: &[String]) -> Outcome {
        let name = path.to_string_lossy();
        let words = [&*name].into_iter().chain(arguments.iter().map(String::as_str));
        let as_cell = format!("%run {}", shlex::try_join(words).unwrap_or_default());
        self.run(&as_cell, |interp| script_file::run(interp, path, arguments).map(drop))
    }

    /// Runs `body` as one step of the sitting, which a recording shows as the cell `as_cell`.
    fn run(&self, as_cell: &str, body: impl FnOnce(&Interp) -> Result<()>) -> Outcome {
        let interrupts = self.interrupt.count();
        self.sitting.begin_cell();
        let ended = self.guarded(body);
        let outcome = self.conclude(ended);
        if self.interrupt.count() != interrupts {
            self.sitting.mark_unrepeatable();
        }
        let as_cell = if matches!(outcome, Outcome::Exit(_)) { "" } else { as_cell };
        if let Err(error) = self.sitting.end_cell(as_cell) {
            self.console.warn(&format!("the recording is out of date: {error}"));
        }
        outcome
    }

    /// Runs `body` so that a panic is an error, and an interrupt reaches tensor kernels.
    fn guarded<T>(&self, body: impl FnOnce(&Interp) -> Result<T>) -> Result<T> {
        let interrupt = self.interrupt.clone();
        meshell_tensor::set_thread_interrupt(Box::new(move || interrupt.take()));
        contain(|| body(&self.interp))
    }

    /// Waits for the workers, or stops them after an interrupt, and reports what went wrong.
    fn conclude(&self, ended: Result<()>) -> Outcome {
        let is_interrupt = |error: &Exception| error.is(&exc::KEYBOARD_INTERRUPT);
        let own = ended.err();
        let pending = match &own {
            Some(error) if is_interrupt(error) => None,
            _ => self.guarded(disco::settle).err(),
        };
        let interrupted = own.iter().chain(&pending).any(is_interrupt);
        if interrupted {
            self.stop_workers();
        }
        self.console.clear_status();

        let (exit, own) = match own {
            Some(error) if error.is(&exc::SYSTEM_EXIT) => (Some(self.exit_status(&error)), None),
            own => (None, own),
        };
        let report = match (own, pending) {
            (None, None) => return exit.map_or(Outcome::Done, Outcome::Exit),
            (Some(error), None) | (None, Some(error)) => self.report(&error),
            (Some(own), Some(pending)) => {
                let (first, last) = if interrupted { (own, pending) } else { (pending, own) };
                let mut report = self.report(&last);
                report.causes.insert(0, (self.report(&first), "The cell also ended with this:"));
                report
            }
        };
        self.console.output(Output::Error(report));
        match exit {
            Some(status) => Outcome::Exit(if status == 0 { 1 } else { status }),
            None if interrupted => Outcome::Interrupted,
            None => Outcome::Failed,
        }
    }

    fn report(&self, exception: &Exception) -> ErrorReport {
        // The cell is over, so a further Ctrl-C has nothing to stop but the report.
        self.interrupt.take();
        let report = self.guarded(|interp| Ok(traceback::report(interp, exception)));
        report.unwrap_or_else(|_| ErrorReport {
            name: exception.type_name().to_owned(),
            ..ErrorReport::default()
        })
    }

    /// As in Python, anything but a number is a message, and means failure.
    fn exit_status(&self, exit: &Exception) -> i32 {
        match exit.args().first() {
            None | Some(Value::None) => 0,
            Some(code) => code.as_int().map(|status| status as i32).unwrap_or_else(|| {
                self.console.write(Stream::Err, self.report(exit).message + "\n");
                1
            }),
        }
    }

    /// The value of an expression. It is no part of the sitting, and changes neither `_` nor the
    /// numbers of cells.
    pub fn evaluate(&mut self, expression: &str) -> std::result::Result<View, Box<ErrorReport>> {
        let view = self.guarded(|interp| views::of(interp, &interp.eval(expression)?));
        view.map_err(|error| Box::new(self.report(&error)))
    }

    /// Sets `sys.argv`.
    pub fn set_argv(&mut self, argv: &[String]) {
        let argv = Value::list(argv.iter().map(String::as_str));
        if let Err(error) = self.guarded(|interp| script_file::set_argv(interp, argv)) {
            self.console.output(Output::Error(self.report(&error)));
        }
    }

    /// The handle that interrupts this shell's cells.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.interrupt.clone())
    }

    /// Handles Ctrl-C at an idle prompt: drops queued work, or ends workers that will not stop.
    pub fn interrupt_workers(&mut self) {
        self.interrupt.raise();
        self.interrupt.take();
        self.stop_workers();
        self.console.clear_status();
    }

    fn stop_workers(&self) {
        let stopped = self.guarded(|interp| {
            disco::interrupt(interp);
            Ok(())
        });
        if let Err(error) = stopped {
            self.console.warn(&self.report(&error).message);
        }
    }

    /// The ways to finish what precedes the byte offset `cursor`.
    pub fn complete(&mut self, source: &str, cursor: usize) -> Completions {
        let cursor = source.floor_char_boundary(cursor);
        let text = &source[..cursor];
        let completions = self.guarded(|interp| {
            Ok(match self.language.rust_start(text) {
                Some(start) => rust::complete(interp, text, start),
                None => complete::at_end(interp, text),
            })
        });
        completions.unwrap_or(Completions { start: cursor, candidates: vec![] })
    }

    /// Help on the name at the byte offset `cursor`, or on the call around it.
    pub fn inspect(&mut self, source: &str, cursor: usize) -> Option<View> {
        let cursor = source.floor_char_boundary(cursor);
        let help = self.guarded(|interp| {
            Ok(match self.language.rust_start(source).filter(|start| *start <= cursor) {
                Some(start) => rust::describe(interp, &source[start..], cursor - start),
                None => help::at_cursor(interp, source, cursor),
            })
        });
        help.ok()?
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        rust::shutdown(&self.interp);
        disco::shutdown(&self.interp);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Capture;

    #[test]
    fn a_panic_fails_the_cell_and_the_shell_lives() {
        with_stack(|| {
            let capture = Arc::new(Capture::default());
            let mut shell = Shell::new(capture.clone());
            shell.interp.set_builtin("bug", Value::closure("bug", |_, _| panic!("oops")));
            shell.run_cell("x = 41\ndef f(): return [bug() for _ in 'a']");
            for _ in 0..shell.interp.recursion_limit() {
                assert_eq!(shell.run_cell("f()"), Outcome::Failed);
                assert!(capture.take().contains("SystemError: meshell panicked: oops at "));
            }
            assert_eq!(shell.run_cell("(lambda: x + 1)()"), Outcome::Done);
            assert_eq!(capture.take(), "42\n");
        });
    }
}
