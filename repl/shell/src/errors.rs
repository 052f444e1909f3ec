//! The runtime's errors as exceptions of the cell language.

use meshell_api::{Error, ErrorKind};
use meshell_lang::prelude::*;

/// Holds the runtime's error inside the exception that stands for it.
const FACTS: &str = "__facts__";
/// Holds `.locals` once it has been converted.
const LOCALS: &str = "__locals__";

static GETTERS: &[Getter] = &[Getter::new("workers", workers), Getter::new("locals", locals)];

/// A call failed on some workers.
pub static WORKER_ERROR: NativeType = fault("meshell.WorkerError");
/// The workers disagreed about a collective.
pub static COLLECTIVE_ERROR: NativeType = fault("meshell.CollectiveError");
/// A worker's process ended.
pub static WORKER_LOST: NativeType = fault("meshell.WorkerLost");

/// A tensor has no such axis.
pub static AXIS_ERROR: NativeType =
    NativeType::exception("numpy.exceptions.AxisError", &exc::VALUE_ERROR)
        .second_base(&exc::INDEX_ERROR);

const fn fault(name: &'static str) -> NativeType {
    NativeType::exception(name, &exc::RUNTIME_ERROR).getters(GETTERS)
}

struct Facts(Error);

impl Object for Facts {
    fn native_type(&self) -> &'static NativeType {
        static FACTS_TYPE: NativeType = NativeType::new("meshell.Facts");
        &FACTS_TYPE
    }
}

/// Makes the three exception classes visible everywhere, and as members of `meshell`.
pub fn install(interp: &Interp) {
    static CLASSES: [&NativeType; 3] = [&WORKER_ERROR, &COLLECTIVE_ERROR, &WORKER_LOST];
    CLASSES.iter().for_each(|class| interp.set_builtin(class.name(), *class));
    interp.define_module("meshell", |_, module| {
        CLASSES.iter().for_each(|class| module.add_type(class));
        Ok(())
    });
}

/// The exception that a cell sees for `error`: `result.map_err(raise)?`.
pub fn raise(error: Error) -> Exception {
    let class = match error.kind {
        ErrorKind::Axis => &AXIS_ERROR,
        ErrorKind::Worker => &WORKER_ERROR,
        ErrorKind::Collective => &COLLECTIVE_ERROR,
        ErrorKind::WorkerLost => &WORKER_LOST,
        kind => {
            let builtin = exc::ALL.iter().find(|class| class.name() == kind.exception_name());
            builtin.copied().unwrap_or(&exc::RUNTIME_ERROR)
        }
    };
    let message = (!error.message.is_empty()).then(|| error.message.as_str().into());
    with_facts(Exception::with_args(class, message.into_iter().collect()), error)
}

/// Has `exception` stand for `error`.
pub(crate) fn with_facts(exception: Exception, error: Error) -> Exception {
    exception.with_attr(FACTS, Value::object(Facts(error)))
}

/// The error that [`raise`] made `exception` from, if it did.
pub fn facts(exception: &Exception) -> Option<Error> {
    Some(exception.attr(FACTS)?.downcast::<Facts>()?.0.clone())
}

fn workers(_: &Interp, this: &Value) -> Result<Value> {
    let error = Exception::from_value(this).as_ref().and_then(facts);
    Ok(Value::list(error.map(|error| error.workers.clone()).unwrap_or_default()))
}

fn locals(interp: &Interp, this: &Value) -> Result<Value> {
    let exception = Exception::from_value(this).ok_or_else(|| type_error("expected an error"))?;
    if let Some(converted) = exception.attr(LOCALS) {
        return Ok(converted);
    }
    let ranks = Dict::new();
    for (rank, variables) in facts(&exception).iter().flat_map(|error| &error.locals) {
        let frame = Dict::new();
        for (name, value) in variables {
            frame.set_str(name, crate::disco::to_cell(interp, value.clone())?);
        }
        ranks.set(interp, (*rank).into(), frame.into())?;
    }
    let ranks = Value::from(ranks);
    exception.with_attr(LOCALS, ranks.clone());
    Ok(ranks)
}
