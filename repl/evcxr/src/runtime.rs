//! The process in which cells run, and their variables live.
//!
//! It takes evcxr's orders in place of evcxr's own runtime, which shares standard input and output
//! with the cell: there, a `print!` without a newline hangs, and reading a line takes an order.

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, mem, ptr};

use libloading::Library;
use serde::de::DeserializeOwned;

use crate::protocol::{ENDED, STARTING};

pub const FLAG: &str = "--meshell-rust-runtime";

/// The variables that are changed for evcxr, and that cells are to see as the user set them.
const RESTORED: [&str; 4] = ["EVCXR_TMPDIR", "EVCXR_CONFIG_DIR", "RUST_SRC_PATH", "TMPDIR"];

/// The command that starts the process, with the environment as it is now.
pub fn command(descriptors: [i32; 3]) -> Command {
    let mut command = Command::new(meshell_os::this_program_for_others());
    command.arg(FLAG).arg(format!("{descriptors:?}"));
    for name in RESTORED {
        match env::var_os(name) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let prepare = move || {
        set_inherited(descriptors, true);
        set_interruptible(false);
        meshell_os::end_with_parent()
    };
    // SAFETY: `prepare` makes only async-signal-safe calls.
    unsafe { command.pre_exec(prepare) };
    command
}

pub fn set_inherited(descriptors: [i32; 3], inherited: bool) {
    for descriptor in descriptors {
        // SAFETY: it takes plain numbers.
        unsafe {
            libc::fcntl(descriptor, libc::F_SETFD, if inherited { 0 } else { libc::FD_CLOEXEC })
        };
    }
}

/// An interrupt that comes while a cell is only being compiled must not cost the variables.
fn set_interruptible(interruptible: bool) {
    // SAFETY: it installs no handler.
    unsafe {
        libc::signal(libc::SIGINT, if interruptible { libc::SIG_DFL } else { libc::SIG_IGN })
    };
}

pub fn serve(descriptors: &str) -> io::Result<()> {
    let descriptors @ [out, err, relay] = serde_json::from_str::<[i32; 3]>(descriptors)?;
    set_inherited(descriptors, false);
    let orders = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut evcxr = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let nothing = File::open("/dev/null")?;
    // SAFETY: there is no other thread yet, and nothing else owns the inherited descriptors.
    let mut shell = unsafe {
        env::remove_var("EVCXR_IS_RUNTIME");
        env::remove_var("RUST_BACKTRACE");
        for (from, to) in [(nothing.as_raw_fd(), 0), (out, 1), (err, 2)] {
            libc::dup2(from, to);
        }
        Shell::new(File::from_raw_fd(out), UnixStream::from_raw_fd(relay))?
    };

    let (mut variables, mut is_prepared) = (ptr::null_mut(), false);
    for order in orders.lines() {
        let order = order?;
        let (path, entry) =
            (order.strip_prefix("LOAD_AND_RUN ").and_then(|rest| rest.rsplit_once(' ')))
                .ok_or_else(|| io::Error::other(format!("evcxr sent an unknown order: {order}")))?;
        if let Some(directory) = shell.ask::<Option<PathBuf>>(STARTING)? {
            // A directory that is gone is no reason not to run the cell.
            let _ = env::set_current_dir(directory);
        }
        set_interruptible(true);
        // SAFETY: evcxr generated the entry with this signature, and `support.rs` defines the rest.
        unsafe {
            let library = Library::new(path).map_err(cannot_load)?;
            let call = |name: &str| library.get::<extern "C" fn()>(name).map(|it| it()).is_ok();
            is_prepared = is_prepared || call("meshell_prepare");
            let entry = library.get::<extern "C" fn(*mut c_void) -> *mut c_void>(entry);
            variables = entry.map_err(io::Error::other)?(variables);
            call("meshell_flush");
            // Variables and threads may still point into it.
            mem::forget(library);
        }
        set_interruptible(false);
        for line in shell.ask::<Vec<String>>(ENDED)? {
            writeln!(evcxr, "{line}")?;
        }
        writeln!(evcxr, "EVCXR_EXECUTION_COMPLETE")?;
    }
    Ok(())
}

fn cannot_load(error: libloading::Error) -> io::Error {
    let why = std::error::Error::source(&error).unwrap_or(&error);
    io::Error::other(format!("cannot load the cell from TMPDIR: {why}"))
}

struct Shell {
    out: File,
    relay: BufReader<UnixStream>,
}

impl Shell {
    fn new(out: File, mut relay: UnixStream) -> io::Result<Self> {
        // The process before this one may have died with an answer on its way.
        relay.set_nonblocking(true)?;
        let _ = relay.read_to_end(&mut vec![]);
        relay.set_nonblocking(false)?;
        Ok(Self { out, relay: BufReader::new(relay) })
    }

    fn ask<T: DeserializeOwned>(&mut self, marker: &str) -> io::Result<T> {
        self.out.write_all(format!("{marker}\n").as_bytes())?;
        let mut answer = String::new();
        self.relay.read_line(&mut answer)?;
        Ok(serde_json::from_str(&answer)?)
    }
}
