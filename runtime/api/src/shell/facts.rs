//! Errors and statuses as values, so that they cross the socket with all their facts.

use crate::{
    Activity, Error, ErrorKind, FromValue, IntoValue, Origin, Result, Value, WorkerStatus,
};

type Line = Option<(String, u32)>;

fn line(origin: &Option<Origin>) -> Line {
    origin.as_ref().map(|origin| (origin.file.to_string(), origin.line))
}

fn origin(line: Line) -> Option<Origin> {
    line.map(|(file, line)| Origin { file: file.into(), line })
}

/// The kind of error that a cell sees as the exception `name`.
pub fn error_kind(name: &str) -> Option<ErrorKind> {
    let is_axis = name == ErrorKind::Axis.exception_name();
    ErrorKind::from_exception_name(name).or(is_axis.then_some(ErrorKind::Axis))
}

/// The inverse of [`unpack_error`].
pub fn pack_error(error: &Error) -> Value {
    let (name, message) = (error.kind.exception_name(), &error.message);
    let facts = (name, message, &error.workers, line(&error.origin), &error.locals);
    facts.into_value().unwrap_or(Value::None)
}

/// The error that `value` stands for.
pub fn unpack_error(value: Value) -> Error {
    let unpacked = FromValue::from_value(value).map(|facts: (String, String, _, Line, _)| {
        let (name, message, workers, line, locals) = facts;
        Error::new(error_kind(&name).unwrap_or(ErrorKind::Runtime), message).with(|facts| {
            (facts.workers, facts.origin, facts.locals) = (workers, origin(line), locals);
        })
    });
    unpacked.unwrap_or_else(|error| error)
}

/// One worker's status.
pub fn pack_status(status: &WorkerStatus) -> Result<Value> {
    let activity: (&str, &str, &[usize]) = match &status.activity {
        Activity::Idle => ("idle", "", &[]),
        Activity::Busy => ("busy", "", &[]),
        Activity::Waiting { collective, absent } => ("waiting", collective, absent),
        Activity::Stopped => ("stopped", "", &[]),
        Activity::Lost(reason) => ("lost", reason, &[]),
    };
    let collectives: Vec<_> = status.collectives.iter().map(|(it, at)| (it, line(at))).collect();
    let WorkerStatus { worker, group, device, pid, memory, .. } = *status;
    (worker, group, device, pid, activity, line(&status.origin), memory, collectives).into_value()
}

pub(super) fn unpack_status(value: Value) -> Result<WorkerStatus> {
    let (worker, group, device, pid, activity, at, memory, collectives) =
        FromValue::from_value(value)?;
    let (state, detail, absent): (String, String, Vec<usize>) = activity;
    let collectives: Vec<(String, Line)> = collectives;
    let activity = match state.as_str() {
        "idle" => Activity::Idle,
        "waiting" => Activity::Waiting { collective: detail, absent },
        "stopped" => Activity::Stopped,
        "lost" => Activity::Lost(detail),
        _ => Activity::Busy,
    };
    let collectives = collectives.into_iter().map(|(it, at)| (it, origin(at))).collect();
    let origin = origin(at);
    Ok(WorkerStatus { worker, group, device, pid, activity, origin, memory, collectives })
}
