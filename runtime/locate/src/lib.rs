//! Finds the shared libraries that are opened at run time, wherever they were installed.
#![warn(missing_docs)]

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How long Python gets to say where its packages are.
const PYTHON_PATIENCE: Duration = Duration::from_secs(5);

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

/// Only the interpreter knows where a shim, a distribution or a `.pth` file leads.
fn packages_of(python: &str) -> Vec<PathBuf> {
    let mut command = Command::new(python);
    command.args(["-c", "import sys; print(*sys.path, sep='\\n')"]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(mut child) = command.spawn() else { return vec![] };
    let start = Instant::now();
    while let Ok(None) = child.try_wait() {
        if start.elapsed() > PYTHON_PATIENCE {
            let _ = child.kill().and_then(|()| child.wait());
            return vec![];
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    let output = child.wait_with_output().map(|output| output.stdout).unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    output.lines().map(PathBuf::from).filter(|folder| folder.is_absolute()).collect()
}
