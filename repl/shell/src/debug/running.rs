//! How a tool watches the workers while they run a function.

use super::call::sent;
use crate::disco::{DRefObject, dref_value, prepare};
use crate::errors::raise;
use meshell_api::{ErrorKind, Value as Remote};
use meshell_lang::prelude::*;
use meshell_lang::{Step, StepKind};

/// The module whose functions start a watcher on a worker.
pub const WATCHERS: &str = "_meshell_watchers";

/// If `step` calls a function on the workers, starts the watcher `name` of [`WATCHERS`] there.
/// It watches until the DRef is dropped, so no interrupt can leave it behind.
pub fn watch_workers(interp: &Interp, step: &Step, name: &str) -> Result<Option<Value>> {
    let callee = step.operands[0].downcast::<DRefObject>().filter(|_| step.kind == StepKind::Call);
    let Some(DRefObject(callee)) = callee else { return Ok(None) };
    prepare(interp, callee.session())?;
    let start = sent(interp, callee.session(), &interp.get_attr(&interp.import(WATCHERS)?, name)?)?;
    Ok(Some(dref_value(start.call(&[]).map_err(raise)?)))
}

/// What each worker's watcher has seen, and how the watched call ended.
pub fn collect(watcher: &Value) -> Result<(Vec<Remote>, Result<()>)> {
    let DRefObject(watcher) = watcher.cast()?;
    let session = watcher.session();
    let outcome = match session.settle() {
        Err(error) if matches!(error.kind, ErrorKind::Interrupted | ErrorKind::WorkerLost) => {
            return Err(raise(error));
        }
        outcome => outcome.map_err(raise),
    };
    let notes = watcher.call(&[]).map_err(raise)?;
    let notes = (0..session.num_workers()).map(|worker| notes.debug_get_from_remote(worker));
    Ok((notes.collect::<meshell_api::Result<_>>().map_err(raise)?, outcome))
}

/// Whether a tool may keep what it has found after `error`, which may be a consequence.
pub fn is_ordinary(error: &Exception) -> bool {
    error.is(&exc::EXCEPTION)
}

/// The remark on a function that went on to fail.
pub fn failed_later(interp: &Interp, error: &Exception) -> String {
    let message = error.message(interp);
    format!("later it raised {}: {}", error.type_name(), message.lines().next().unwrap_or(""))
}

pub fn encoded(notes: &impl serde::Serialize) -> Result<Value> {
    postcard::to_stdvec(notes).map(Value::bytes).map_err(|error| runtime_error(error.to_string()))
}

pub fn decoded<T: serde::de::DeserializeOwned>(notes: &Remote) -> Result<T> {
    let bytes: &[u8] = if let Remote::Bytes(bytes) = notes { bytes } else { &[] };
    postcard::from_bytes(bytes).map_err(|error| runtime_error(format!("a worker's notes: {error}")))
}
