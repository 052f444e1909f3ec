//! `ms.find_nan`: the first step that made a NaN or an infinity, before a collective spread it.

mod finding;
mod hunter;
mod origin;
mod survey;
mod view;
mod wording;

pub use hunter::start as start_hunting;
pub use survey::register;

use super::call::{Call, written_call};
use super::held;
use super::running::{failed_later, is_ordinary};
use crate::dtensor::DTensorObject;
use finding::{Cause, Finding};
use hunter::Hunter;
use meshell_lang::prelude::*;
use meshell_lang::{Source, Watcher};
use survey::Survey;

/// `ms.find_nan(fn, *args, per_worker=None, session=None)`.
pub fn find_nan(interp: &Interp, args: Args) -> Result<Value> {
    let (function, arguments) = args.positional.split_at(args.positional.len().min(1));
    let [function, per_worker, session] =
        args.with_positional(function).bind(["fn", "*per_worker?", "*session?"])?;
    let call = Call::new(interp, function, arguments, per_worker.opt()?, session.opt()?)?;
    let mut given = None;
    for (at, argument) in arguments.iter().enumerate() {
        if given.is_none() {
            let name = format!("argument {}", at + 1);
            given = unexplained(interp, Cause::Argument, &name, argument)?;
        }
    }
    hunt(interp, &call, given)
}

/// `%nan EXPR`. `place` makes a source of code from the magic's line.
pub fn magic(interp: &Interp, code: &str, place: &dyn Fn(&str) -> Rc<Source>) -> Result<Value> {
    if code.is_empty() {
        return Err(value_error("%nan needs an expression, as in %nan f(x)"));
    }
    if let Some(parts) = written_call(interp, code, place)? {
        return find_nan(interp, Args::new(interp, &parts, &[]).named("%nan"));
    }
    hunt(interp, &Call { callee: interp.compile_here(&place(code))?, arguments: vec![] }, None)
}

/// `given` is a NaN among the arguments.
fn hunt(interp: &Interp, call: &Call, given: Option<Finding>) -> Result<Value> {
    let hunter = Rc::new(Hunter::default());
    let watcher: Rc<dyn Watcher> = hunter.clone();
    let result = interp.call_watched(&watcher, &call.callee, &call.arguments);
    let mut remarks = vec![];
    let found = match (hunter.finding(), given) {
        (Some(used), Some(given)) if matches!(used.cause, Cause::Present | Cause::Received) => {
            remarks.push("that line is the first to use a NaN".to_owned());
            Some(Finding { site: used.site, ..given })
        }
        (Some(made), Some(given)) => {
            remarks.push(format!("there is also a {}", given.headline()));
            Some(made)
        }
        (found, given) => found.or(given),
    };
    let result = match result {
        Err(error) if found.is_some() && is_ordinary(&error) => {
            remarks.push(failed_later(interp, &error));
            return view::report(found.as_ref(), remarks);
        }
        result => result?,
    };
    let (mut survey, mut has_numbers) = (Survey::default(), false);
    for (_, item) in held::items(interp, &result)? {
        survey = survey.and(Survey::of(interp, &item)?);
        has_numbers |= matches!(item, Value::Object(_) | Value::Float(_));
    }
    let found = match found {
        None => unexplained(interp, Cause::Present, "the result", &result)?,
        found => found,
    };
    let remark = match found {
        Some(_) if has_numbers && survey.is_finite() => Some("the result is finite all the same"),
        None if survey.has_inf => {
            Some("the result has an inf, which no operation was seen to make from finite inputs")
        }
        _ => None,
    };
    remarks.extend(remark.map(String::from));
    view::report(found.as_ref(), remarks)
}

/// A NaN in `value`, or for a result also what its pending sum will make.
fn unexplained(
    interp: &Interp,
    cause: Cause,
    name: &str,
    value: &Value,
) -> Result<Option<Finding>> {
    for (path, item) in held::items(interp, value)? {
        let is_pending = cause != Cause::Argument
            && item.downcast::<DTensorObject>().is_some_and(|it| it.0.ty.placement().is_partial());
        if !is_pending && !Survey::of(interp, &item)?.has_nan {
            continue;
        }
        for (inner, held) in held::tensors(interp, &item)? {
            let name = format!("{name}{path}{inner}");
            let found = origin::present(cause, &name, &held)?;
            if let Some(found) =
                found.map_or_else(|| origin::summed(&name, &held), |it| Ok(Some(it)))?
            {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}
