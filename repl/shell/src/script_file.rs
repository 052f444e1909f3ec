//! What running a file needs besides its text: `sys.argv`, `__file__` and `sys.path`.

use crate::source::{decode, paste};
use crate::{Language, cells, magics, notebook};
use meshell_lang::limits::MAX_SOURCE_BYTES;
use meshell_lang::prelude::*;
use meshell_tensor::files::expand_home;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Sets `sys.argv`, and returns what it was.
pub fn set_argv(interp: &Interp, argv: Value) -> Result<Value> {
    let sys = interp.import("sys")?;
    let previous = interp.try_get_attr(&sys, "argv")?.unwrap_or_default();
    interp.set_attr(&sys, "argv", argv)?;
    Ok(previous)
}

/// Runs the script or the notebook at `path` among the globals.
pub fn run(interp: &Interp, path: &Path, arguments: &[String]) -> Result<Value> {
    let path = &expand_home(path);
    let name = path.display().to_string();
    let script = if notebook::is_notebook(path) { None } else { Some(read(path)?) };
    set_argv(interp, Value::list([&name].into_iter().chain(arguments).map(String::as_str)))?;
    interp.globals().set_str("__file__", name.as_str());
    if let Some(folder) = path.canonicalize().ok().as_deref().and_then(Path::parent) {
        let (search, folder) = (interp.sys_path(), Value::from(folder.display().to_string()));
        if interp.contains(&search, &folder)? {
            interp.call_method(&search, "remove", std::slice::from_ref(&folder))?;
        }
        interp.call_method(&search, "insert", &[0.into(), folder])?;
    }
    let Some(text) = script else { return notebook::run(interp, path).map(|()| Value::None) };
    let source = cells::remember(interp, &name, &paste::script(&text));
    let is_rust = path.extension().is_some_and(|extension| extension == "rs");
    let language = if is_rust { Language::Rust } else { Language::Script };
    magics::run_in(interp, language, &source).map(|_| Value::None)
}

fn read(path: &Path) -> Result<String> {
    let name = path.display();
    let mut bytes = vec![];
    let limit = MAX_SOURCE_BYTES as u64;
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|error| os_error(&error, Some(path)))? > MAX_SOURCE_BYTES {
        let limit = meshell_api::text::bytes(limit);
        return Err(value_error(format!("{name} is too long for a script; the limit is {limit}")));
    }
    decode(bytes).map_err(|problem| value_error(format!("{name}: {problem}")))
}
