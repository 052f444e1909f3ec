//! The helper process and the channels to it. Dropping it ends all that it started.

use super::protocol::{HELPER_FLAG, Reply, Request, Setup};
use super::toolchain::{NO_INSTALLS, Sources, Toolchain};
use meshell_os::{Pipes, THIS_PROGRAM};
use serde::Serialize;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, thread};
use tempfile::TempDir;

const LOG: &str = "log";

pub struct Helper {
    pub pipes: Pipes,
    child: Child,
    control: UnixStream,
    relay: UnixStream,
    unsent: Vec<u8>,
    received: Vec<u8>,
    pub folder: TempDir,
}

/// The helper's process has ended.
pub struct Ended;

/// A new folder that only this user can enter.
pub fn folder() -> io::Result<TempDir> {
    let private = fs::Permissions::from_mode(0o700);
    let parent = std::path::absolute(env::temp_dir())?;
    tempfile::Builder::new().prefix("meshell-rust-").permissions(private).tempdir_in(parent)
}

impl Helper {
    pub fn start(
        toolchain: &Toolchain,
        folder: TempDir,
        (api, prelude): (PathBuf, &str),
        environment: Vec<(&str, OsString)>,
    ) -> io::Result<Self> {
        let ((control, its_control), (relay, its_relay)) =
            (UnixStream::pair()?, UnixStream::pair()?);
        control.set_nonblocking(true)?;
        let (pipes, [out, err]) = Pipes::new(control.as_fd())?;
        let descriptors = [out.as_raw_fd(), err.as_raw_fd(), its_relay.as_raw_fd()];
        let sources = match toolchain.sources() {
            Sources::At(folder) => Some(folder),
            Sources::Declined | Sources::Missing => None,
        };
        let prelude = prelude.to_owned();
        let setup = Setup { folder: folder.path().into(), descriptors, api, prelude, sources };

        let path = env::var_os("PATH").unwrap_or_default();
        let tools = [&toolchain.cargo, &toolchain.rustc].map(|tool| tool.with_file_name(""));
        let path =
            env::join_paths(env::split_paths(&path).chain(tools)).map_err(io::Error::other)?;
        // A cell's own path to the standard library is relative, and evcxr moves the cell up a
        // folder. That path still works only if it leads through the root.
        let libraries = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
        let libraries = libraries.iter().flat_map(env::split_paths);
        let libraries = env::join_paths(libraries.chain([toolchain.libraries.clone()]));
        let log = File::create(folder.path().join(LOG))?;
        let mut command = Command::new(THIS_PROGRAM);
        command.arg0("meshell").arg(HELPER_FLAG).arg(serde_json::to_string(&setup)?);
        command.envs(environment).envs([NO_INSTALLS]).env("PATH", path);
        command.env("LD_LIBRARY_PATH", libraries.map_err(io::Error::other)?);
        command.env("CARGO", &toolchain.cargo).env("RUSTC", &toolchain.rustc);
        command.stdin(OwnedFd::from(its_control)).stdout(log.try_clone()?).stderr(log);
        // SAFETY: both calls are async-signal-safe, and take plain numbers.
        unsafe {
            command.pre_exec(move || {
                for descriptor in descriptors {
                    libc::fcntl(descriptor, libc::F_SETFD, 0);
                }
                // The terminal's Ctrl-C is for the shell, which decides what it stops.
                libc::setsid();
                Ok(())
            })
        };
        let child = command.spawn()?;
        Ok(Self { pipes, child, control, relay, unsent: vec![], received: vec![], folder })
    }

    /// Queues `request`. [`Helper::receive`] sends it, so that nothing here ever waits.
    pub fn send(&mut self, request: &Request) {
        self.unsent.extend(line(request));
    }

    /// The next reply, if it has come.
    pub fn receive(&mut self) -> Result<Option<Reply>, Ended> {
        while let Ok(sent @ 1..) = self.control.write(&self.unsent) {
            self.unsent.drain(..sent);
        }
        let read = self.control.read_to_end(&mut self.received);
        if let Some(end) = self.received.iter().position(|byte| *byte == b'\n') {
            let line: Vec<_> = self.received.drain(..=end).collect();
            return serde_json::from_slice(&line).map(Some).map_err(|_| Ended);
        }
        // A compiler that it started may keep the socket open.
        let is_open = read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        if is_open && matches!(self.child.try_wait(), Ok(None)) { Ok(None) } else { Err(Ended) }
    }

    /// Answers the process that runs cells. If that has died, the helper is about to say so.
    pub fn relay(&mut self, answer: &impl Serialize) {
        let _ = self.relay.write_all(&line(answer));
    }

    /// Stops the compilers, or else the cell that is running.
    pub fn interrupt(&self) {
        self.signal(libc::SIGINT);
    }

    fn signal(&self, signal: libc::c_int) {
        // SAFETY: it takes plain numbers.
        unsafe { libc::killpg(self.child.id() as libc::pid_t, signal) };
    }

    /// The last lines that the helper and cargo have written.
    pub fn log(&self, lines: usize) -> String {
        let bytes = fs::read(self.folder.path().join(LOG)).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let all: Vec<_> = text.trim().lines().collect();
        all[all.len().saturating_sub(lines)..].join("\n")
    }
}

fn line(message: &impl Serialize) -> Vec<u8> {
    // Only a path that is not UTF-8 has no JSON.
    let mut bytes = serde_json::to_vec(message).unwrap_or_else(|_| b"null".into());
    bytes.push(b'\n');
    bytes
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        let _ = self.child.wait();
        // A compiler may create one more file as it dies.
        for _ in 0..50 {
            if fs::remove_dir_all(self.folder.path()).is_ok() || !self.folder.path().exists() {
                break;
            }
            thread::sleep(Duration::from_millis(20));
        }
    }
}
