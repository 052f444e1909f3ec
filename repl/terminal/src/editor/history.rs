//! The cells of earlier sittings: a file with one cell on each line, `\n` and `\\` escaped.
//!
//! A cell is appended before it runs, so sittings share the file and a crash loses nothing. Where
//! the file cannot be used, the history lasts for one sitting.

use std::env;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use meshell_shell::Language;

/// How many cells are remembered. The file is cut back to this when it has twice as many.
pub const LENGTH: usize = 10_000;

/// The cells to remember, oldest first.
pub fn load(language: Language) -> io::Result<Vec<String>> {
    let path = path(language)?;
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let mut file = open(language).or_else(|_| File::open(path))?;
    let is_locked = file.try_lock().is_ok();
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().collect();
    let kept = &lines[lines.len().saturating_sub(LENGTH)..];
    if is_locked && lines.len() > 2 * LENGTH && file.set_len(0).is_ok() {
        file.write_all((kept.join("\n") + "\n").as_bytes())?;
    }
    Ok(kept.iter().map(|line| unescape(line)).collect())
}

pub fn append(language: Language, cell: &str) -> io::Result<()> {
    let mut file = open(language)?;
    // The lock only keeps out a sitting that is cutting the file; some file systems have none.
    let _ = file.lock_shared();
    file.write_all((cell.replace('\\', r"\\").replace('\n', r"\n") + "\n").as_bytes())
}

fn unescape(line: &str) -> String {
    line.split(r"\\").map(|part| part.replace(r"\n", "\n")).collect::<Vec<_>>().join("\\")
}

fn open(language: Language) -> io::Result<File> {
    let path = path(language)?;
    path.parent().map(fs::create_dir_all).transpose()?;
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Found once, because a cell may change the directory or the environment.
fn path(language: Language) -> io::Result<PathBuf> {
    static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || match env::var_os("MESHELL_HISTORY") {
        // An empty path has no absolute form, and turns the file off.
        Some(path) => std::path::absolute(path).ok(),
        None => {
            let state =
                env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|p| p.is_absolute());
            Some(
                state
                    .or_else(|| Some(env::home_dir()?.join(".local/state")))?
                    .join("meshell/history"),
            )
        }
    };
    let mut path = PATH.get_or_init(find).clone().ok_or(io::ErrorKind::NotFound)?;
    // Rust has a file beside the other, unless that is something like /dev/null.
    if language == Language::Rust && (path.is_file() || !path.exists()) {
        path.as_mut_os_string().push("-rust");
    }
    Ok(path)
}
