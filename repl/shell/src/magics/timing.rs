//! `%time` and `%timeit`. Calls on a session return early, so each measurement waits for them.

use super::Call;
use crate::output::duration;
use crate::{View, disco};
use meshell_api::text::count;
use meshell_lang::Source;
use meshell_lang::prelude::*;
use std::time::Instant;

const RUNS: usize = 7;
/// The seconds that a run lasts at least, when the user does not say how many loops it has.
const SHORTEST_RUN: f64 = 0.05;

pub fn time(call: &Call) -> Result<Value> {
    if call.body.is_some() && !call.argument.is_empty() {
        return Err(value_error("%%time takes nothing on its own line; put the code under it"));
    }
    let source = code(call, call.argument, "time")?;
    once(call, || call.interp.run_here(&source))
}

/// Shows how long `body` takes, and returns its value.
pub fn once(call: &Call, body: impl FnOnce() -> Result<Value>) -> Result<Value> {
    let mut value = Value::None;
    let seconds = measure(call.interp, || {
        value = body()?;
        Ok(())
    })?;
    let view = View::default().lines(format!("Wall time: {}", duration(seconds)));
    call.show(view.recorded_as("Wall time: ..."))?;
    Ok(value)
}

pub fn timeit(call: &Call) -> Result<Value> {
    let interp = call.interp;
    let (loops, runs, rest) = options(call.argument)?;
    let statement = interp.compile_here(&code(call, rest, "timeit")?)?;
    let setup = call.body.as_ref().map(|_| interp.compile_here(&call.source(rest))).transpose()?;
    let run = |loops: usize| {
        setup.as_ref().map(|setup| interp.call(setup, &[])).transpose()?;
        let once =
            |_| interp.check_interrupt().and_then(|()| interp.call(&statement, &[]).map(drop));
        measure(interp, || (0..loops).try_for_each(once))
    };
    // Without `-n`, how often the code prints depends on the machine's speed.
    let printed = call.sitting().printed();
    let chosen = loops.is_some();
    let mut loops = loops.unwrap_or(1);
    while !chosen && run(loops)? < SHORTEST_RUN {
        loops *= if loops.to_string().starts_with('5') { 2 } else { 5 };
    }
    let mut times = vec![];
    for _ in 0..runs {
        times.push(run(loops)? / loops as f64);
    }
    if !chosen {
        call.sitting().blur_since(printed);
    }

    let mean = times.iter().sum::<f64>() / runs as f64;
    let variance = times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / runs as f64;
    let runs = count(runs, "run");
    let line = |time: &str, loops: &str| {
        format!("Time per loop: {time} (mean ± std. dev. of {runs}, {loops} each)")
    };
    let time = format!("{} ± {}", duration(mean), duration(variance.sqrt()));
    let view = View::default().lines(line(&time, &count(loops, "loop")));
    call.show(view.recorded_as(line("...", "...")))
}

/// What to time: the body of a `%%` cell, or else `line`.
fn code(call: &Call, line: &str, magic: &str) -> Result<Rc<Source>> {
    let source = call.body.clone().unwrap_or_else(|| call.source(line));
    if source.text().trim().is_empty() {
        return Err(value_error(format!(
            "there is no code to time; for example: %{magic} sum(range(10))"
        )));
    }
    Ok(source)
}

fn measure(interp: &Interp, body: impl FnOnce() -> Result<()>) -> Result<f64> {
    disco::settle(interp)?;
    let start = Instant::now();
    body()?;
    disco::settle(interp)?;
    Ok(start.elapsed().as_secs_f64())
}

/// The values of `-n` and `-r`, and the text after them.
fn options(mut text: &str) -> Result<(Option<usize>, usize, &str)> {
    let (mut loops, mut runs) = (None, RUNS);
    while let Some((option @ ("-n" | "-r"), rest)) = text.split_at_checked(2) {
        // `-rate * 2` is code.
        if !rest.starts_with(|c: char| c == ' ' || c.is_ascii_digit()) {
            break;
        }
        let (word, rest) = rest.trim_start().split_once(' ').unwrap_or((rest.trim_start(), ""));
        let number = word.parse().ok().filter(|&number| number > 0).ok_or_else(|| {
            value_error(format!("%timeit {option} needs a whole number above 0, not {word:?}"))
        })?;
        match option {
            "-n" => loops = Some(number),
            _ => runs = number,
        }
        text = rest.trim_start();
    }
    match text.split_once(' ') {
        Some((option @ ("-o" | "-q" | "-t" | "-c" | "-p"), _)) => Err(value_error(format!(
            "%timeit has no option {option}; it takes -n LOOPS and -r RUNS"
        ))),
        _ => Ok((loops, runs, text)),
    }
}
