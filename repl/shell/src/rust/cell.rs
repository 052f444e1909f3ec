//! Runs one Rust cell, and turns how it ended into a value or an exception.

use super::diagnostics::{Diagnostic, Place, RUST_ERROR, compile_error, pointing_at};
use super::evaluator::{Ending, Evaluator, Observed, Silence};
use super::protocol::{Answer, Request};
use super::{with_evaluator, worker_fn};
use crate::{Console, View};
use meshell_api::Origin;
use meshell_lang::Source;
use meshell_lang::prelude::*;
use std::env;
use std::io::{self, Write};
use std::time::Duration;

/// A Rust cell's value, of which only its text reaches the shell.
struct Shown(String);

impl Object for Shown {
    fn native_type(&self) -> &'static NativeType {
        static SHOWN: NativeType = NativeType::new("meshell.RustValue");
        &SHOWN
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.0.clone())
    }
}

pub fn run(interp: &Interp, source: &Source) -> Result<Value> {
    if source.text().trim().is_empty() {
        return Ok(Value::None);
    }
    with_evaluator(interp, |slot, console| {
        let Some(evaluator) = slot else { return Ok(Value::None) };
        // Past the front end, so that transcripts and notebooks are the same on every machine.
        if let Some(advice) = evaluator.advice.take() {
            console.flush();
            let _ = writeln!(io::stderr(), "{advice}");
        }
        let name = source.name().to_owned();
        let text = worker_fn::define(interp, evaluator, &name, source.text())?;
        let line = source.line_of(text.len() - source.text().trim_start().len());
        let directory = env::current_dir().ok().filter(|path| path.to_str().is_some());
        let (before, mut seen) = (evaluator.variables.clone(), Observed::default());

        evaluator.bridge.begin(Origin { file: name.as_str().into(), line });
        let answer =
            evaluator.ask(interp, &Request::Run { name, text, directory }, None, &mut seen);
        if matches!(answer, Ok(Answer::Rejected(_))) {
            worker_fn::forget_last_cell(interp);
        }
        let finished = evaluator.bridge.finish(interp);
        let was_interrupted = seen.was_interrupted;
        let ended = match answer {
            Ok(answer) => {
                let has_failed = seen.ending.is_some() || matches!(answer, Answer::Died(_));
                let ended = conclude(interp, console, evaluator, source, answer, seen);
                if has_failed {
                    report_lost(console, &before, &evaluator.variables);
                }
                ended
            }
            Err(silence) => {
                let error = lost_helper(silence, evaluator.has_run);
                if evaluator.has_run {
                    console.warn("Rust starts afresh, without its functions, types and crates");
                }
                report_lost(console, &before, &[]);
                evaluator.bridge.reset(interp);
                worker_fn::forget_items(interp);
                *slot = None;
                Err(error)
            }
        };
        if was_interrupted {
            Err(keyboard_interrupt())
        } else {
            ended.and_then(|value| finished.map(|()| value))
        }
    })
}

fn conclude(
    interp: &Interp,
    console: &Console,
    evaluator: &mut Evaluator,
    source: &Source,
    answer: Answer,
    seen: Observed,
) -> Result<Value> {
    evaluator.has_run |= !matches!(answer, Answer::Rejected(_)) || !seen.was_interrupted;
    match answer {
        Answer::Rejected(mut diagnostics) => {
            diagnostics.iter_mut().for_each(|diagnostic| suggest_shell_get(interp, diagnostic));
            return Err(compile_error(&diagnostics));
        }
        Answer::Died(how) => return Err(rust_error(describe_death(&how))),
        Answer::Quit => return Err(Exception::with_args(&exc::SYSTEM_EXIT, vec![])),
        Answer::Done(Some(said)) => console.display(View::default().lines(said)),
        _ => {}
    }
    match seen.ending {
        None => Ok(seen.value.map_or(Value::None, |text| Value::object(Shown(text)))),
        Some(Ending::Panic { line, column, text }) => {
            let (request, patience) = (Request::Locate { line, column }, Duration::from_secs(5));
            let ask = || evaluator.ask(interp, &request, Some(patience), &mut Observed::default());
            let place = match (line > 0).then(ask) {
                Some(Ok(Answer::Place(place))) => place,
                _ => None,
            };
            let colon = if text.is_empty() { "" } else { ": " };
            Err(pointing_at(
                rust_error(format!("panicked{colon}{text}")),
                place.into_iter().collect(),
            ))
        }
        Some(Ending::Returned(None)) => Err(rust_error("`?` returned the error above".to_owned())),
        Some(Ending::Returned(Some((range, text)))) => {
            let error = evaluator.bridge.raised(&text).unwrap_or_else(|| rust_error(text));
            Err(pointing_at(error, vec![Place::new(source.name(), source.text(), range)]))
        }
    }
}

/// rustc does not know that the name it misses is a variable of the other language.
fn suggest_shell_get(interp: &Interp, diagnostic: &mut Diagnostic) {
    if let Some(rest) = diagnostic.message.strip_prefix("cannot find value `")
        && let Some(name) = rest.strip_suffix("` in this scope")
        && interp.globals().get_str(name).is_some()
    {
        diagnostic.notes = vec![format!(
            "help: `{name}` is a variable of script cells; read it with `shell::get::<T>({name:?})?`"
        )];
    }
}

fn rust_error(message: String) -> Exception {
    Exception::new(&RUST_ERROR, message)
}

/// evcxr's words end with `exit status: 3`, or with `signal: 6 (SIGABRT)` and more.
fn describe_death(how: &str) -> String {
    let signal = how.split(['(', ')']).find(|word| word.starts_with("SIG"));
    match (signal, how.rsplit_once("exit status: ")) {
        (Some(signal), _) => format!("the process that runs Rust cells was killed by {signal}"),
        (_, Some((_, status))) => {
            format!("the process that runs Rust cells exited with status {status}")
        }
        _ => how.to_owned(),
    }
}

fn lost_helper(silence: Silence, has_run: bool) -> Exception {
    let what = if has_run { "evcxr's process has ended" } else { "evcxr could not start" };
    match silence {
        Silence::Ended(log) => {
            let said = log.lines().filter(|line| !line.trim_start().starts_with("Compiling"));
            let said: String = said.map(|line| format!("\n  {line}")).collect();
            rust_error(format!("{what}{said}"))
        }
        Silence::Late | Silence::Abandoned => keyboard_interrupt(),
    }
}

fn report_lost(console: &Console, before: &[String], after: &[String]) {
    let lost: Vec<_> = before.iter().filter(|name| !after.contains(name)).cloned().collect();
    if !lost.is_empty() {
        console.warn(&format!("these Rust variables are gone: {}", lost.join(", ")));
    }
}
