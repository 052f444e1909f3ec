//! Runs programs with a deadline, and compares meshell with Python.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use tempfile::TempDir;

/// Only a hang takes this long, even in a debug build on a busy machine.
pub const DEADLINE: Duration = Duration::from_secs(300);

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The program under test, apart from the user's settings and history.
pub fn meshell(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_meshell"));
    command.args(arguments).env("MESHELL_HISTORY", "").env("TERM", "xterm").env_remove("NO_COLOR");
    // An unoptimised rust-analyzer takes a minute over the standard library.
    command.env("RUST_SRC_PATH", "");
    command
}

/// The path that `tests/run` put in `variable`. Without it, says that the test is skipped.
pub fn provided(variable: &str) -> Option<PathBuf> {
    let path = env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        let test = thread::current().name().unwrap_or("a test").to_owned();
        // Written directly, because the test runner hides what `eprintln!` prints.
        writeln!(io::stderr(), "skipped {test}: {variable} is unset; use tests/run").ok();
    }
    path
}

/// The Python that has NumPy, or `None` when the test must be skipped.
pub fn python() -> Option<Command> {
    provided("MESHELL_TEST_PYTHON").map(Command::new)
}

/// A folder that lasts as long as this value.
pub struct Scratch(TempDir);

impl Scratch {
    /// A folder with these files, given by relative path and text.
    pub fn with(files: &[(&str, &str)]) -> Scratch {
        let scratch = Scratch(TempDir::new().unwrap());
        for (name, text) in files {
            let path = scratch.path(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs meshell with this folder as the current directory.
    pub fn meshell(&self, arguments: &[&str]) -> Finished {
        run(meshell(arguments).current_dir(&self.0))
    }
}

/// What a program left.
#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The standard output of a program that must have ended with `status`.
    #[track_caller]
    pub fn stdout_with_status(&self, status: i32) -> &str {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        &self.stdout
    }

    /// The standard output of a program that must have succeeded.
    #[track_caller]
    pub fn success(&self) -> &str {
        self.stdout_with_status(0)
    }

    /// Checks that it ended with `status`, and that its standard error contains `message`.
    #[track_caller]
    pub fn assert_error(&self, status: i32, message: &str) {
        self.stdout_with_status(status);
        assert!(self.stderr.contains(message), "{message:?} is not in:\n{}", self.stderr);
    }
}

/// Runs `command` without input.
pub fn run(command: &mut Command) -> Finished {
    run_with_input(command, "")
}

/// Runs `command` with `input` piped in.
pub fn run_with_input(command: &mut Command, input: &str) -> Finished {
    let mut child = start(command);
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
    // A program may leave without reading.
    thread::spawn(move || stdin.write_all(input.as_bytes()).ok());
    finish(child)
}

/// Starts `command` in a process group of its own, with pipes for all three streams.
pub fn start(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Under `nohup` the child would inherit an ignored SIGHUP, with which some tests end it.
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
    command.process_group(0).spawn().unwrap()
}

/// Waits for a child from [`start`], and reads what is left in the pipes that it still has.
pub fn finish(child: Child) -> Finished {
    let output = before_deadline(child.id(), || child.wait_with_output().unwrap());
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Finished {
        status: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// The next line that a child from [`start`] prints, without its ending.
pub fn next_line(child: &mut Child) -> String {
    before_deadline(child.id(), || {
        let (stdout, mut line, mut byte) = (child.stdout.as_mut().unwrap(), Vec::new(), [0]);
        while stdout.read(&mut byte).unwrap() == 1 && byte != *b"\n" {
            line.extend(byte);
        }
        String::from_utf8(line).unwrap()
    })
}

/// Sends `signal` to a process that the test started.
pub fn send_signal(process: u32, signal: libc::c_int) {
    // SAFETY: `kill` takes no pointers.
    assert_eq!(unsafe { libc::kill(process as libc::pid_t, signal) }, 0);
}

/// Runs `wait`. At the deadline, kills the process `group` and fails the test.
pub fn before_deadline<T>(group: u32, wait: impl FnOnce() -> T) -> T {
    let (done, waiting) = mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        let is_late = waiting.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout);
        if is_late {
            // SAFETY: `killpg` takes no pointers.
            unsafe { libc::killpg(group as libc::pid_t, libc::SIGKILL) };
        }
        is_late
    });
    let result = wait();
    drop(done);
    assert!(!watchdog.join().unwrap(), "the program hung");
    result
}

/// Checks that `program` prints the same under meshell as under Python, each in a scratch folder.
#[track_caller]
pub fn assert_same_as_python(program: &Path) {
    let Some(mut python) = python() else { return };
    let theirs = run(python.arg("-B").arg(program).current_dir(Scratch::with(&[]).0.path()));
    let ours = Scratch::with(&[]).meshell(&["run", program.to_str().unwrap()]);
    let expected = theirs.success();
    assert!(!expected.is_empty(), "{} prints nothing to compare", program.display());
    let differences: Vec<String> = (expected.lines().zip(ours.stdout.lines()).zip(1..))
        .filter(|((python, meshell), _)| python != meshell)
        .map(|((python, meshell), n)| {
            format!("line {n}\n  python:  {python}\n  meshell: {meshell}")
        })
        .take(20)
        .collect();
    assert!(
        ours.status == Some(0) && ours.stdout == expected,
        "{} prints {} lines, and under Python {}\n{}\n{}",
        program.display(),
        ours.stdout.lines().count(),
        expected.lines().count(),
        differences.join("\n"),
        ours.stderr,
    );
}

/// The files at any depth under `folder` that have `extension`, sorted. There must be some.
pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|other| other == extension) {
                found.push(path);
            }
        }
    }
    assert!(!found.is_empty(), "{} has no .{extension} file", folder.display());
    found.sort();
    found
}

/// Runs `body` in a new process, which is this test alone with the environment that `prepare`
/// gives it. Libraries are found by the environment, and stay open until their process ends.
pub fn in_own_process(prepare: impl FnOnce(&mut Command), body: impl FnOnce()) {
    const MARK: &str = "MESHELL_TEST_OWN_PROCESS";
    if env::var_os(MARK).is_some() {
        return body();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", thread::current().name().unwrap(), "--nocapture", "--include-ignored"])
        .env(MARK, "1");
    prepare(&mut command);
    assert!(run(&mut command).success().contains("1 passed"));
}
