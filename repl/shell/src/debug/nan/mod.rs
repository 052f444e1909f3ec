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
    for (at, argument) in arguments.iter().enumerate() {
        let name = format!("argument {}", at + 1);
        if let Some(found) = unexplained(interp, Cause::Argument, &name, argument)? {
            return view::report(Some(&found), Some("nothing was run".to_owned()));
        }
    }
    hunt(interp, &call)
}

/// `%nan EXPR`. `place` makes a source of code from the magic's line.
pub fn magic(interp: &Interp, code: &str, place: &dyn Fn(&str) -> Rc<Source>) -> Result<Value> {
    if code.is_empty() {
        return Err(value_error("%nan needs an expression, as in %nan f(x)"));
    }
    if let Some(parts) = written_call(interp, code, place)? {
        return find_nan(interp, Args::new(interp, &parts, &[]).named("%nan"));
    }
    hunt(interp, &Call { callee: interp.compile_here(&place(code))?, arguments: vec![] })
}

fn hunt(interp: &Interp, call: &Call) -> Result<Value> {
    let hunter = Rc::new(Hunter::default());
    let watcher: Rc<dyn Watcher> = hunter.clone();
    let result = interp.call_watched(&watcher, &call.callee, &call.arguments);
    match (hunter.finding(), result) {
        (Some(found), Err(error)) if is_ordinary(&error) => {
            view::report(Some(&found), Some(failed_later(interp, &error)))
        }
        (_, Err(error)) => Err(error),
        (Some(found), Ok(result)) => {
            let items = held::items(interp, &result)?;
            let mut is_finite =
                items.iter().any(|(_, item)| matches!(item, Value::Object(_) | Value::Float(_)));
            for (_, item) in &items {
                is_finite &= Survey::of(interp, item)?.is_finite();
            }
            view::report(
                Some(&found),
                is_finite.then(|| "the result is finite all the same".to_owned()),
            )
        }
        (None, Ok(result)) => {
            view::report(unexplained(interp, Cause::Present, "the result", &result)?.as_ref(), None)
        }
    }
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
