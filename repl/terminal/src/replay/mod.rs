//! `meshell replay`: runs transcripts and notebooks again, and compares or rewrites what they expect.

mod diff;
mod files;
mod matching;
mod notebook;
mod observer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use meshell_shell::notebook::is_notebook;
use meshell_shell::transcript::{self, Example, Syntax};
use meshell_shell::{Outcome, Role, Stream, Text, decode};
use meshell_tensor::files::expand_home;

use crate::screen::Screen;
use crate::{signals, start_shell};
pub use matching::Tolerance;
use observer::Observer;

/// What to replay, and how.
pub struct Options {
    pub paths: Vec<PathBuf>,
    pub bless: bool,
    pub tolerance: Tolerance,
}

/// Replays everything that `options` names, and reports on `screen`.
pub fn run(options: &Options, screen: &Screen) -> Outcome {
    let mut replay = Replay { options, screen, passed: 0, failed: 0, skipped: 0, blessed: 0 };
    for path in &options.paths {
        let path = &expand_home(path);
        let is_named = !path.is_dir();
        let found = if is_named { Ok(vec![path.clone()]) } else { files::transcripts_in(path) };
        for file in found.unwrap_or_else(|error| replay.fail(path, &error.to_string())) {
            let result = replay.file(&file, is_named);
            if replay.is_stopped() {
                screen.show(Stream::Err, &format!("interrupted in {}", file.display()).into());
                return Outcome::Interrupted;
            }
            result.unwrap_or_else(|error| replay.fail(&file, &error.to_string()))
        }
    }
    replay.conclude()
}

/// The counts are of examples; a file that cannot be replayed counts as one that failed.
struct Replay<'a> {
    options: &'a Options,
    screen: &'a Screen,
    passed: usize,
    failed: usize,
    skipped: usize,
    blessed: usize,
}

impl Replay<'_> {
    /// Replays one file. Only a file that the user named has to have examples.
    fn file(&mut self, path: &Path, is_named: bool) -> io::Result<()> {
        if is_notebook(path) {
            return self.notebook(path, is_named);
        }
        let text = decode(fs::read(path)?).map_err(io::Error::other)?;
        let syntax = Syntax::of(path);
        let examples = transcript::parse(&text, syntax)
            .map_err(|error| io::Error::other(format!("line {}: {error}", error.line)))?;
        if examples.is_empty() && is_named {
            return Err(io::Error::other(match syntax {
                Syntax::Text => "nothing to check: no line starts with `>>> `",
                Syntax::Markdown => "nothing to check: no fenced block starts with `>>> `",
            }));
        }

        let differences = keeping_directory(|| Ok(self.sitting(path, &examples)))?;
        if !self.options.bless {
            self.failed += differences.len();
        } else if !differences.is_empty() && !self.is_stopped() {
            files::replace(path, &text, &transcript::bless(&text, &differences))?;
            self.blessed += differences.len();
        }
        Ok(())
    }

    /// Runs `examples` in a new shell. Returns those that differ, with what they showed.
    fn sitting<'e>(
        &mut self,
        path: &Path,
        examples: &'e [Example],
    ) -> Vec<(&'e Example, transcript::Outcome)> {
        let observer = Arc::new(Observer::default());
        let mut shell = start_shell(observer.clone());
        let mut differences = Vec::new();
        for example in examples {
            if example.skip {
                self.skipped += 1;
                continue;
            }
            if self.is_stopped() {
                break;
            }
            let actual = observer.run(&mut shell, &example.source, &example.expected.output);
            if self.options.tolerance.accepts(&example.expected, &actual) {
                self.passed += 1;
                forgive_interrupt(&actual);
            } else if !self.is_stopped() {
                let place = format!("{}:{}", path.display(), example.line);
                let report =
                    diff::report(&place, &example.source, &example.expected, &actual, self.options);
                self.screen.show(Stream::Out, &report);
                differences.push((example, actual));
            }
        }
        differences
    }

    fn is_stopped(&self) -> bool {
        signals::was_interrupted() || self.screen.has_failed()
    }

    fn fail<T: Default>(&mut self, path: &Path, problem: &str) -> T {
        self.screen.fail(&format!("{}: {problem}", path.display()));
        self.failed += 1;
        T::default()
    }

    fn conclude(&self) -> Outcome {
        let Replay { screen, failed, skipped, blessed, .. } = *self;
        let passed = self.passed + blessed;
        if blessed > 0 {
            screen.show(Stream::Out, &format!("{blessed} blessed").into());
        }
        let outcome = match (passed, failed) {
            (0, 0) if skipped > 0 => screen.fail("nothing to check: every example is skipped"),
            (0, 0) => {
                screen.fail("nothing to check: found no notebook, and no file with `>>> ` examples")
            }
            (_, 0) => Outcome::Done,
            _ => Outcome::Failed,
        };
        let mut counts = format!("{passed} passed, {failed} failed");
        if skipped > 0 {
            counts += &format!(", {skipped} skipped");
        }
        let role = if outcome == Outcome::Done { Role::Heading } else { Role::Error };
        screen.show(Stream::Out, &Text::new(role, counts));
        outcome
    }
}

/// A sitting may change the directory, which the next one must not inherit.
fn keeping_directory<T>(sitting: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let directory = env::current_dir()?;
    let result = sitting();
    env::set_current_dir(directory)?;
    result
}

/// An example that passed may have sent itself the SIGINT that it expects.
fn forgive_interrupt(actual: &transcript::Outcome) {
    if actual.error.as_deref() == Some("KeyboardInterrupt") {
        signals::forget_interrupt();
    }
}
