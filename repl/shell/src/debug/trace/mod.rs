//! `ms.trace`: a timeline per worker of compute, communication and waiting.

mod chrome;
mod lanes;
mod report;
mod straggler;

pub use lanes::{Lanes, OCCUPATIONS};

use super::call::{Call, is_worker_code, written_call};
use crate::errors::raise;
use crate::{Console, disco};
use meshell_api::{Activity, Session};
use meshell_lang::Source;
use meshell_lang::prelude::*;
use meshell_session::trace::{Occupation, Trace, Tracer};
use report::Report;
use std::cell::Cell;

#[derive(Default)]
struct IsTracing(Cell<bool>);

pub fn install(interp: &Interp) {
    static FUNCTIONS: &[Native] = &[Native::new("trace", trace)];
    interp.define_module("meshell", |_, module| {
        module.add_functions(FUNCTIONS);
        Ok(())
    });
    crate::views::register::<Report>(interp);
}

/// `ms.trace(fn, *args, **kwargs)`.
fn trace(interp: &Interp, args: Args) -> Result<Value> {
    let (function, arguments) = args.split_first("fn")?;
    if !function.is_callable() {
        return Err(args.arg("fn", function).mismatch("a function"));
    }
    if arguments.keywords().len() == 0 && is_worker_code(interp, function)? {
        let function = args.arg("fn", function);
        let call = Call::new(interp, function, arguments.positional, Some(true), None)?;
        return run(interp, || interp.call(&call.callee, &call.arguments));
    }
    run(interp, || interp.call_args(function, arguments))
}

/// `%trace EXPR`. `place` makes a source of code from the magic's line.
pub fn magic(interp: &Interp, code: &str, place: &dyn Fn(&str) -> Rc<Source>) -> Result<Value> {
    if code.is_empty() {
        return Err(value_error("%trace needs an expression, as in %trace f(x)"));
    }
    match written_call(interp, code, place)? {
        Some(parts) => trace(interp, Args::new(interp, &parts, &[]).named("%trace")),
        None => run(interp, || interp.run_here(&place(code))),
    }
}

/// Runs `work` while every open session records, and returns the report.
fn run(interp: &Interp, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
    if Console::of(interp).is_none() {
        return Err(runtime_error(
            "ms.trace() only works at the prompt: trace the call from there",
        ));
    }
    let is_tracing = interp.state::<IsTracing>();
    if is_tracing.0.replace(true) {
        return Err(runtime_error("a trace is being taken already, and traces cannot be nested"));
    }
    let recorded = record(interp, work);
    is_tracing.0.set(false);
    let (result, mut traces) = recorded?;
    traces.retain(|trace| busy_time(trace) > 0);
    traces.sort_by_key(busy_time);
    let trace = traces.pop().map_or_else(Default::default, |it| (it.timelines, it.nanoseconds));
    Ok(Value::object(Report::new(result, trace, traces.len())))
}

fn record(interp: &Interp, work: impl FnOnce() -> Result<Value>) -> Result<(Value, Vec<Trace>)> {
    disco::settle(interp)?;
    let mut sessions = disco::sessions(interp);
    if sessions.is_empty() {
        return Err(runtime_error(
            "there are no workers to trace; start some first: sess = di.ProcessSession(4)",
        ));
    }
    // Such a session refuses calls, so `work` either does not use it or says so itself.
    sessions.retain(|session| !has_lost_workers(session));
    let start = |session: &Session| {
        // New functions go to the workers now, and not on the trace's time.
        disco::prepare(interp, session)?;
        Tracer::start(session).map_err(raise)
    };
    let tracers: Vec<Tracer> = sessions.iter().map(start).collect::<Result<_>>()?;
    let result = work()?;
    disco::settle(interp)?;
    let open = tracers.into_iter().zip(&sessions).filter(|(_, session)| !session.is_closed());
    let traces = open.map(|(tracer, _)| tracer.finish().map_err(raise)).collect::<Result<_>>()?;
    Ok((result, traces))
}

fn has_lost_workers(session: &Session) -> bool {
    session.status().iter().any(|worker| matches!(worker.activity, Activity::Lost(_)))
}

fn busy_time(trace: &Trace) -> i64 {
    trace.timelines.iter().flat_map(|it| &it.totals).map(|total| total.nanoseconds).sum()
}

fn name_of(occupation: Occupation) -> &'static str {
    match occupation {
        Occupation::Communication => "communication",
        Occupation::Waiting => "waiting",
        _ => "compute",
    }
}

fn seconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 / 1e9
}

pub fn duration(nanoseconds: i64) -> String {
    if nanoseconds == 0 { "0".to_owned() } else { crate::output::duration(seconds(nanoseconds)) }
}

/// Such as `matmul at line 3`.
pub fn operation(name: &str, line: u32) -> String {
    if line == 0 { name.to_owned() } else { format!("{name} at line {line}") }
}
