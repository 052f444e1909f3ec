//! Runs meshell in a pseudo-terminal, and reads its screen as a user would.
//!
//! Tests wait for what the screen shows, never for a time.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use crate::support::{DEADLINE, before_deadline, meshell};

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
const ROWS: u16 = 200;

/// A running program and its screen. Dropping it kills the program.
pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    /// Every byte that the program wrote.
    raw: Vec<u8>,
}

impl Terminal {
    /// The REPL in a window 80 columns wide, at its first prompt.
    pub fn repl() -> Terminal {
        Terminal::repl_with(&[])
    }

    /// The same, with these environment variables.
    pub fn repl_with(variables: &[(&str, &str)]) -> Terminal {
        let mut command = meshell(&[]);
        command.envs(variables.iter().copied());
        let mut terminal = Terminal::start(command);
        terminal.wait_for_end(">>>");
        terminal
    }

    /// Starts `command` with a new terminal as its controlling one, so that Ctrl-C sends SIGINT.
    pub fn start(mut command: Command) -> Terminal {
        let (keyboard, device) = open_pty();
        command
            .stdin(device.try_clone().unwrap())
            .stdout(device.try_clone().unwrap())
            .stderr(device);
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| match (libc::setsid(), libc::ioctl(0, libc::TIOCSCTTY, 0)) {
                (-1, _) | (_, -1) => Err(io::Error::last_os_error()),
                _ => Ok(()),
            })
        };
        let (sender, output) = mpsc::channel();
        let mut reader = keyboard.try_clone().unwrap();
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                sender.send(chunk[..length].to_vec()).ok();
            }
        });
        set_window(&keyboard, 80);
        let emulator = vt100::Parser::new(ROWS.try_into().unwrap(), 80.try_into().unwrap(), 0);
        Terminal { child: command.spawn().unwrap(), keyboard, output, emulator, raw: Vec::new() }
    }

    pub fn process_id(&self) -> u32 {
        self.child.id()
    }

    /// Types `keys`, all at once. Enter is `\r`.
    pub fn send(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Types `keys`, then waits until the screen ends with `ending`.
    #[track_caller]
    pub fn check(&mut self, keys: &str, ending: &str) {
        self.send(keys);
        self.wait_for_end(ending);
    }

    /// The screen's text, without spaces at the ends of rows or empty rows at the bottom.
    pub fn screen(&self) -> String {
        let contents = self.emulator.screen().contents();
        contents.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    }

    /// Everything that was written so far, escape sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.raw).into_owned()
    }

    /// The cursor's column, counted from 0.
    pub fn column(&self) -> u16 {
        self.emulator.screen().cursor_position().1
    }

    /// Waits until `text` is anywhere on the screen.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.wait_until(text, |terminal| terminal.screen().contains(text));
    }

    /// Waits until the screen ends with `ending`; a waiting prompt is `>>>`.
    #[track_caller]
    pub fn wait_for_end(&mut self, ending: &str) {
        self.wait_until(ending, |terminal| terminal.screen().ends_with(ending));
    }

    /// Waits until `condition` holds. `what` describes it if it never does.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Terminal) -> bool) {
        let deadline = Instant::now() + DEADLINE;
        while !condition(self) {
            let Ok(chunk) = self.output.recv_timeout(deadline - Instant::now()) else {
                panic!("waited for:\n{what}\nbut the screen shows:\n{}", self.screen());
            };
            self.emulator.process(&chunk);
            self.raw.extend(chunk);
        }
    }

    pub fn resize(&mut self, columns: u16) {
        self.emulator.set_size(ROWS.try_into().unwrap(), columns.try_into().unwrap());
        set_window(&self.keyboard, columns);
    }

    /// Waits for the program to leave. `None` if a signal ended it.
    pub fn exit_status(&mut self) -> Option<i32> {
        before_deadline(self.child.id(), || self.child.wait().unwrap().code())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Both ends of a new pseudo-terminal. Programs that other tests start inherit neither.
fn open_pty() -> (File, File) {
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: each descriptor is checked, and then owned by one `File`.
    unsafe {
        let keyboard = libc::posix_openpt(flags);
        assert!(keyboard >= 0 && libc::unlockpt(keyboard) == 0, "{}", io::Error::last_os_error());
        let device = libc::ioctl(keyboard, libc::TIOCGPTPEER, flags);
        assert!(device >= 0, "{}", io::Error::last_os_error());
        (File::from_raw_fd(keyboard), File::from_raw_fd(device))
    }
}

fn set_window(keyboard: &File, columns: u16) {
    let size = libc::winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCSWINSZ only reads the `winsize`.
    assert_eq!(unsafe { libc::ioctl(keyboard.as_raw_fd(), libc::TIOCSWINSZ, &size) }, 0);
}
