//! The interpreter's view of the program around it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{Exception, Interp, Result, Value, exc, keyboard_interrupt, unsupported};

/// How long [`Host::sleep`] goes without looking for an interrupt.
const SLEEP_SLICE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The kinds of line that belong to the shell and not to the language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    /// `%name arguments`
    Magic,
    /// `%%name arguments`
    CellMagic,
    /// `x?` or `?x`
    Help,
    /// `x??` or `??x`
    SourceHelp,
    /// `!command`
    Shell,
}

/// The files of another machine.
pub trait ModuleFiles {
    /// Its current folder, if that is known.
    fn folder(&self) -> Option<PathBuf>;

    /// Whether `path` is a folder, or `None` if it is not a file either.
    fn is_folder(&self, path: &Path) -> Result<Option<bool>>;

    /// At most `most` bytes from the start of `file`.
    fn read_start(&self, file: &Path, most: u64) -> Result<Vec<u8>>;
}

/// Input, output, interrupts and the shell's own syntax.
#[allow(unused_variables)]
pub trait Host {
    fn write(&self, stream: Stream, text: &str) -> Result<()>;

    fn flush(&self, stream: Stream) -> Result<()> {
        Ok(())
    }

    /// A line without its line end, for `input(prompt)`.
    fn input(&self, prompt: &str) -> Result<String> {
        Err(Exception::new(&exc::EOF_ERROR, "EOF when reading a line"))
    }

    /// Polled in every loop, so it must be cheap. Each `true` raises one `KeyboardInterrupt`: clear
    /// the flag here if `except` and `finally` blocks should be able to loop.
    fn interrupted(&self) -> bool {
        false
    }

    /// Waits, or raises `KeyboardInterrupt`.
    fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while !self.interrupted() {
            match duration.checked_sub(start.elapsed()) {
                Some(left) => std::thread::sleep(left.min(SLEEP_SLICE)),
                None => return Ok(()),
            }
        }
        Err(keyboard_interrupt())
    }

    /// Called when the body of a `try` or `with` is left without an exception, while the statement
    /// can still catch one. This is where the errors of asynchronous work are raised.
    fn settle(&self, interp: &Interp) -> Result<()> {
        Ok(())
    }

    /// Where `import` looks for the user's modules before it looks on this machine.
    fn module_files(&self) -> Option<&dyn ModuleFiles> {
        None
    }

    /// Runs a line such as `%time x`; `text` is without the `%`, `!` or `?`. The result is the
    /// value of the line, as in `y = %magic`. [`Interp::run_here`] sees the line's variables.
    fn escape(&self, interp: &Interp, kind: Escape, text: &str) -> Result<Value> {
        Err(unsupported("a line with %, ! or ? outside the shell"))
    }

    /// Shows the value, other than `None`, of an expression statement under [`crate::Echo::All`].
    fn display(&self, interp: &Interp, value: &Value) -> Result<()> {
        self.write(Stream::Stdout, &format!("{}\n", interp.repr(value)?))
    }
}

/// A host that keeps what is written to either stream.
#[derive(Default)]
pub struct CapturingHost {
    output: RefCell<String>,
}

impl CapturingHost {
    /// What was written since the last call.
    pub fn take_output(&self) -> String {
        self.output.take()
    }
}

impl Host for CapturingHost {
    fn write(&self, _: Stream, text: &str) -> Result<()> {
        self.output.borrow_mut().push_str(text);
        Ok(())
    }
}
