//! Opening files, with errors that say what is wrong with the path.

use meshell_api::{Error, ErrorKind, Result};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

/// `path` with a leading `~` replaced by the home folder.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Opens a regular file. Opening a pipe or a device could wait for ever.
pub fn open(path: &Path) -> Result<File> {
    let failed = |error| io_error("read", path, &error);
    if !fs::metadata(path).map_err(failed)?.is_file() {
        return Err(super::bad_file(path, "is not a regular file"));
    }
    File::open(path).map_err(failed)
}

/// The folder that holds `path`.
pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether `path`, as an index gives it, names something in or below the index's folder. Links
/// are followed, because the Hugging Face cache is made of them.
pub(super) fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// The names in `folder`, sorted.
pub(super) fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// The error for failing to `action` the file at `path`.
pub fn io_error(action: &str, path: &Path, error: &io::Error) -> Error {
    let start = format!("cannot {action} {}", path.display());
    if error.kind() == io::ErrorKind::NotFound {
        return Error::new(ErrorKind::FileNotFound, format!("{start}: {}", why_missing(path)));
    }
    Error::new(ErrorKind::Os, format!("{start}: {error}"))
}

fn why_missing(path: &Path) -> String {
    let folder = parent(path);
    if let Ok(target) = fs::read_link(path) {
        return format!("it links to {}, which does not exist", target.display());
    }
    if path.to_string_lossy().contains('*') {
        return "no such file, and * is not expanded here; a checkpoint's folder can be named"
            .into();
    }
    let Ok(names) = names_in(folder) else {
        return format!("there is no folder {}", folder.display());
    };
    let wanted = path.file_name().unwrap_or_default().to_string_lossy();
    let names = names.iter().filter_map(|name| name.to_str());
    format!("no such file{}", did_you_mean(&wanted, names))
}

/// A suggestion to end a message with, or nothing. A name that only lacks a prefix or a suffix,
/// as `wte.weight` does beside `transformer.wte.weight`, beats a misspelling.
pub(super) fn did_you_mean<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    const LONGEST_COMPARED: usize = 300;
    let extends = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|rest| rest.ends_with('.'))
            || long.strip_prefix(short).is_some_and(|rest| rest.starts_with('.'))
    };
    let scored =
        names.filter(|name| name.len().max(wanted.len()) <= LONGEST_COMPARED).map(|name| {
            let related = extends(name, wanted) || extends(wanted, name);
            (if related { 0 } else { strsim::osa_distance(wanted, name) }, name)
        });
    match scored.min_by_key(|&(distance, _)| distance) {
        Some((distance, name)) if distance <= wanted.len() / 4 => {
            format!("; did you mean {name:?}?")
        }
        _ => String::new(),
    }
}
