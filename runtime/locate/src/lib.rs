//! Finds the shared libraries that are opened at run time, wherever they were installed.
#![warn(missing_docs)]

use std::collections::BTreeMap;
use std::env;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

/// How long Python gets to say where its packages are.
const PYTHON_PATIENCE: Duration = Duration::from_secs(5);
/// How long its answer is used. It is not for good, so that a later `pip install` is noticed.
const ANSWER_LIFETIME: Duration = Duration::from_secs(30);

/// A shared library, and where its installers put it.
pub struct Library<'a> {
    /// Such as `libtvm_runtime.so`.
    pub file: &'a str,
    /// Environment variables that list folders to try before all others.
    pub variables: &'a [&'a str],
    /// The folders that may hold the file, relative to one of those or to a `site-packages`.
    pub folders: &'a [&'a str],
}

impl Library<'_> {
    /// The first copy in: the variables' folders, the active virtualenv or conda environment,
    /// `PYTHONPATH`, and the packages of the Python on `PATH`, which include the user's own.
    ///
    /// After `None`, the system's loader may still know [`file`](Self::file) by its name.
    pub fn find(&self) -> Option<PathBuf> {
        roots(self.variables).find_map(|root| self.find_in(&root))
    }

    /// The copy in `root` itself or in one of its [`folders`](Self::folders).
    pub fn find_in(&self, root: &Path) -> Option<PathBuf> {
        let folders = [""].iter().chain(self.folders);
        folders.map(|folder| root.join(folder).join(self.file)).find(|path| path.is_file())
    }
}

/// The folders that [`Library::find`] starts from, in its order. Python is run only if the
/// iterator gets that far.
pub fn roots<'a>(variables: &'a [&'a str]) -> impl Iterator<Item = PathBuf> + 'a {
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(listed_in);
    (variables.iter().copied().flat_map(listed_in))
        .chain(environments.flat_map(|prefix| folders_of_environment(&prefix)))
        .chain(listed_in("PYTHONPATH"))
        .chain(["python3", "python"].into_iter().flat_map(packages_of))
}

/// An empty entry is dropped, so that no code is loaded from the working directory by accident.
fn listed_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

fn folders_of_environment(prefix: &Path) -> Vec<PathBuf> {
    let lib = prefix.join("lib");
    let mut folders: Vec<_> = (lib.read_dir().into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"))
        .map(|entry| entry.path().join("site-packages"))
        .collect();
    folders.sort();
    folders.push(lib);
    folders
}

/// Looking for every library would otherwise start Python dozens of times, which takes a
/// second each behind a shim or on a network file system.
fn packages_of(python: &'static str) -> Vec<PathBuf> {
    static ANSWERS: Mutex<BTreeMap<&str, (Instant, Vec<PathBuf>)>> = Mutex::new(BTreeMap::new());
    let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((given, folders)) = answers().get(python)
        && given.elapsed() < ANSWER_LIFETIME
    {
        return folders.clone();
    }
    let folders = ask_for_packages(python).unwrap_or_default();
    answers().insert(python, (Instant::now(), folders.clone()));
    folders
}

/// Only the interpreter knows where a shim, a distribution or a `.pth` file leads.
fn ask_for_packages(python: &str) -> Option<Vec<PathBuf>> {
    let mut command = Command::new(python);
    command.args(["-c", "import sys; print(*sys.path, sep='\\n')"]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let stdout = child.stdout.take()?;
    // A process that a shim leaves behind can hold the pipe open after Python has ended.
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(stdout).split(b'\n').map_while(Result::ok).try_for_each(|it| sender.send(it))
    });
    let deadline = Instant::now() + PYTHON_PATIENCE;
    let next_line = || lines.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok();
    let folders = std::iter::from_fn(next_line)
        .map(|line| PathBuf::from(String::from_utf8_lossy(&line).as_ref()))
        .filter(|folder| folder.is_absolute())
        .collect();
    let _ = child.kill().and_then(|()| child.wait());
    Some(folders)
}
