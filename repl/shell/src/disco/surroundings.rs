//! Keeps the workers' folder and `os.environ` as they are at the prompt.

use meshell_api::{Packed, Value as Remote};
use meshell_lang::Surroundings;
use meshell_lang::prelude::*;
use meshell_session::Worker;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// The kind of definition whose bytes are the folder, and whose parts are the changed variables.
pub const SURROUNDINGS: &str = "surroundings";

/// The prompt's surroundings, with the folder only for workers that have their own.
pub fn pack(surroundings: &Surroundings, with_folder: bool) -> Packed {
    let folder = std::env::current_dir().ok().filter(|_| with_folder).unwrap_or_default();
    let pair = |(name, value): (String, Option<String>)| {
        Remote::Tuple(vec![Remote::Str(name), value.map_or(Remote::None, Remote::Str)])
    };
    Packed {
        kind: SURROUNDINGS.to_owned(),
        bytes: folder.into_os_string().into_vec(),
        parts: surroundings.variables().into_iter().map(pair).collect(),
    }
}

/// The worker's side of [`pack`].
pub fn adopt(interp: &Interp, folder: &[u8], variables: &[Value]) -> Result<()> {
    let environ = interp.get_attr(&interp.import("os")?, "environ")?;
    for pair in variables {
        let pair: Vec<Value> = interp.extract(pair)?;
        let method = if pair.last().is_some_and(Value::is_none) { "pop" } else { "__setitem__" };
        interp.call(&interp.get_attr(&environ, method)?, &pair)?;
    }
    if folder.is_empty() {
        return Ok(());
    }
    let folder = Path::new(OsStr::from_bytes(folder));
    let entered = std::env::set_current_dir(folder);
    match Worker::current().filter(|worker| worker.files().are_remote()) {
        // A node that has no such folder stays where it is, and is sent what it reads.
        Some(worker) => worker.files().set_folder(folder),
        None => entered?,
    }
    Ok(())
}
