//! Finds transcripts in folders, and rewrites them safely.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use meshell_shell::notebook::is_notebook;
use meshell_shell::transcript::Syntax;
use meshell_tensor::files;

/// The transcripts and notebooks at any depth under `folder`, sorted. Links to folders are not
/// followed, since they may form a cycle.
pub fn transcripts_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type()?.is_dir() {
            found.extend(transcripts_in(&path)?);
        } else if path.is_file() && is_transcript(&path) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// A recording may have any name, so a file that begins with a prompt counts too.
fn is_transcript(path: &Path) -> bool {
    let starts_with_prompt = || {
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(7).read_to_end(&mut start)).is_ok()
            && start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).starts_with(b">>> ")
    };
    is_notebook(path)
        || Syntax::of(path) == Syntax::Markdown
        || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt"))
        || starts_with_prompt()
}

/// Changes the text of a file from `old` to `new` in one step, keeping its mode and any link to it.
pub fn replace(path: &Path, old: &str, new: &str) -> io::Result<()> {
    if !path.is_file() || fs::read(path)? != old.as_bytes() {
        return Err(io::Error::other("it changed during the replay, so it was not blessed"));
    }
    let replaced = files::replace(path, &mut |mut file| {
        let written = file.write_all(new.as_bytes()).and_then(|()| file.sync_all());
        written.map_err(|error| files::io_error("write", path, &error))
    });
    replaced.map_err(|error| io::Error::other(error.to_string()))
}
