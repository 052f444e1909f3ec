//! Compiled code on disk, shared by all of a user's threads and processes.
//!
//! An entry is the compiled file and `KEY.sum`. The second holds the hash of the first, is locked
//! by whoever compiles it, and is touched at each use.
#![warn(missing_docs)]

use meshell_api::{Error, ErrorKind, Result};
use meshell_tensor::check_interrupt;
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant, SystemTime};

const MAX_BYTES: u64 = 64 << 20;
/// How long to wait for another's compiler before starting one too: its process may be stopped.
const PATIENCE: Duration = Duration::from_secs(20);
/// The age at which a work folder is taken to be left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// The making of one entry.
pub trait Job {
    /// What an entry is opened as.
    type Output;
    /// How its file's name ends.
    const EXTENSION: &'static str;

    /// A [`digest`] of all that decides the result.
    fn key(&self) -> String;

    /// Makes the file in `folder`, which is empty, and returns its path.
    fn run(&self, folder: &Path) -> Result<PathBuf>;

    /// Opens such a file, which may be removed afterwards.
    fn open(path: &Path) -> Result<Self::Output>;

    /// Whether `error` is surely not the folder's fault, so that another is not worth a try.
    fn fails_anywhere(_error: &Error) -> bool {
        false
    }
}

/// A folder of entries of one kind.
pub struct Cache {
    /// None if there is no safe place for one.
    folder: Option<PathBuf>,
    max_bytes: u64,
}

impl Cache {
    /// The one of this name in the user's cache folder.
    pub fn of_user(name: &str) -> Self {
        let variable =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let root = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        Self::new(root.map(|root| root.join("meshell").join(name)), MAX_BYTES)
    }

    /// One that keeps `max_bytes`, or with no folder, nothing.
    pub fn new(folder: Option<PathBuf>, max_bytes: u64) -> Self {
        Self { folder: folder.filter(|folder| is_private(folder)), max_bytes }
    }

    /// Where it is, if there is a place in which only this user can put code.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Loads what `job` makes, and runs it only if it must. Trouble with the cache costs only time.
    pub fn get<J: Job>(&self, job: &J) -> Result<J::Output> {
        if let Some(folder) = &self.folder
            && let Some(compiled) = self.entry(folder, job)?
        {
            return Ok(compiled);
        }
        let work = tempfile::Builder::new().prefix("meshell").rand_bytes(16).tempdir();
        let work = work.map_err(|error| {
            Error::new(
                ErrorKind::Os,
                format!("no folder to compile in: {error}; set TMPDIR to one"),
            )
        })?;
        J::open(&job.run(work.path())?)
    }

    fn entry<J: Job>(&self, folder: &Path, job: &J) -> Result<Option<J::Output>> {
        let path = folder.join(job.key()).with_extension(J::EXTENSION);
        if let Some(compiled) = load::<J>(&path) {
            return Ok(Some(compiled));
        }
        let mut options = File::options();
        let sum = options.write(true).create(true).truncate(false).open(path.with_extension("sum"));
        let Ok(sum) = sum else { return Ok(None) };
        lock(&sum)?;
        if let Some(compiled) = load::<J>(&path) {
            return Ok(Some(compiled));
        }
        let Ok(work) = tempfile::tempdir_in(folder) else { return Ok(None) };
        let made = match job.run(work.path()) {
            Ok(made) => made,
            Err(error) if error.kind == ErrorKind::Interrupted || J::fails_anywhere(&error) => {
                return Err(error);
            }
            // The disk may be full. If the fault is the compiler's, it fails again elsewhere.
            Err(_) => return Ok(None),
        };
        let compiled = store(&made, &path, &sum).ok().and_then(|()| J::open(&path).ok());
        drop(sum);
        let _ = self.trim(folder, J::EXTENSION);
        Ok(compiled)
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    fn trim(&self, folder: &Path, extension: &str) -> io::Result<()> {
        let mut entries = vec![];
        for item in fs::read_dir(folder)?.flatten() {
            let (path, Ok(about)) = (item.path(), item.metadata()) else { continue };
            let used = about.modified()?;
            if about.is_dir() && used.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_dir_all(path);
            } else if path.extension().is_some_and(|it| it == "sum") {
                let compiled =
                    fs::metadata(path.with_extension(extension)).map_or(0, |it| it.len());
                entries.push((used, compiled + about.blksize().min(4096), path));
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries.iter().rev() {
            total += bytes;
            if total > self.max_bytes {
                let _ = fs::remove_file(path.with_extension(extension));
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// Makes `folder` if need be, and tells whether only this user can put code in it.
fn is_private(folder: &Path) -> bool {
    let _ = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    // SAFETY: it takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    fs::metadata(folder).is_ok_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o022 == 0)
}

/// The entry at `path`, if it is there and whole.
fn load<J: Job>(path: &Path) -> Option<J::Output> {
    let sum = path.with_extension("sum");
    if fs::read(&sum).ok()? != digest(&fs::read(path).ok()?).as_bytes() {
        return None;
    }
    let _ = File::open(sum).and_then(|file| file.set_modified(SystemTime::now()));
    J::open(path).ok()
}

fn store(made: &Path, path: &Path, sum: &File) -> io::Result<()> {
    let hash = digest(&fs::read(made)?);
    fs::rename(made, path)?;
    sum.write_all_at(hash.as_bytes(), 0)?;
    sum.set_len(hash.len() as u64)
}

/// The lock only saves work, so a file system without locks does no harm.
fn lock(file: &File) -> Result<()> {
    let start = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < PATIENCE {
        check_interrupt()?;
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// A hash that is fit for a file name.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// What changes when a file is replaced. Programs are known by it, since asking one for its
/// version takes longer than all the rest of a look-up.
pub fn identity(path: &Path) -> Option<(u64, i64, i64)> {
    fs::metadata(path).ok().map(|it| (it.len(), it.mtime(), it.mtime_nsec()))
}

/// Waits for a compiler that leads a process group. An interrupt ends the whole group.
pub fn wait(mut child: Child) -> Result<io::Result<ExitStatus>> {
    loop {
        if let Some(status) = child.try_wait().transpose() {
            return Ok(status);
        }
        if let Err(interrupt) = check_interrupt() {
            // SAFETY: the child has not been reaped, so its id still names its own group.
            unsafe { libc::kill(-(child.id() as libc::pid_t), libc::SIGKILL) };
            let _ = child.wait();
            return Err(interrupt);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
