//! Shows a shell's outputs on standard output and standard error, in the order they were made.
//!
//! Output to a pipe or a file is gathered for a few milliseconds, so that a loop of prints is
//! cheap and yet nothing stays hidden behind a wait. The transient line is drawn only on a terminal.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{env, mem};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use meshell_shell::{Frontend, Input, Look, Outcome, Output, Role, Status, Stream, Text};

use crate::transient::TransientLine;
use crate::{plain, repl, signals};

const GATHER_BYTES: usize = 64 * 1024;
const GATHER_TIME: Duration = Duration::from_millis(5);
/// The longest unfinished line that `input()` repeats before its prompt.
const OPEN_LINE_BYTES: usize = 1024;

/// The front end that a terminal, a pipe or a file is.
pub struct Screen {
    state: Mutex<State>,
    out_is_terminal: bool,
    err_is_terminal: bool,
    /// Writes gathered output after [`GATHER_TIME`]; `None` if no thread could be started.
    flusher: OnceLock<Option<Thread>>,
    this: Weak<Screen>,
}

#[derive(Default)]
struct State {
    gathered: Vec<u8>,
    /// The end of what was written since the last newline, and to which stream.
    open_line: Option<(Stream, String)>,
    status: Option<Status>,
    bar: Option<ProgressBar>,
    /// Whether standard output takes no more.
    has_failed: bool,
    /// The count of the last interrupt whose `^C` has been given a line of its own.
    echo_left: usize,
}

impl Screen {
    pub fn new() -> Arc<Screen> {
        Arc::new_cyclic(|this| Screen {
            state: Mutex::default(),
            out_is_terminal: io::stdout().is_terminal(),
            err_is_terminal: io::stderr().is_terminal(),
            flusher: OnceLock::new(),
            this: this.clone(),
        })
    }

    /// How to render for `stream` now; the window may have been resized.
    pub fn look(&self, stream: Stream) -> Look {
        let columns = match stream {
            _ if !self.is_terminal(stream) => return Look::PLAIN,
            Stream::Out => columns(io::stdout()),
            Stream::Err => columns(io::stderr()),
        };
        let color = !is_dumb() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Look { width: columns.unwrap_or(Look::PLAIN.width), color }
    }

    pub fn is_terminal(&self, stream: Stream) -> bool {
        match stream {
            Stream::Out => self.out_is_terminal,
            Stream::Err => self.err_is_terminal,
        }
    }

    /// Whether standard output was closed or could not be written.
    pub fn has_failed(&self) -> bool {
        self.state().has_failed
    }

    /// Writes `text` as whole lines.
    pub fn show(&self, stream: Stream, text: &Text) {
        self.write_lines(stream, text.render(self.look(stream).color));
    }

    /// Reports an error that is no cell's.
    pub fn fail(&self, message: &str) -> Outcome {
        self.show(Stream::Err, &Text::new(Role::Error, "error: ").with(Role::Plain, message));
        Outcome::Failed
    }

    pub fn write(&self, stream: Stream, text: &str) {
        if text.is_empty() {
            return;
        }
        let mut state = self.state();
        let is_terminal = self.is_terminal(stream);
        if is_terminal {
            state.hide_bar();
        }
        match stream {
            Stream::Out => {
                let was_empty = state.gathered.is_empty();
                state.gathered.extend_from_slice(text.as_bytes());
                let is_due = is_terminal || state.gathered.len() >= GATHER_BYTES;
                if is_due || (was_empty && !self.flush_later()) {
                    state.flush();
                }
            }
            Stream::Err => {
                state.flush();
                // There is nowhere left to report a failure.
                let _ = io::stderr().write_all(text.as_bytes());
            }
        }
        state.track_line(stream, text);
        if is_terminal && state.open_line.is_none() {
            state.draw_bar();
        }
    }

    /// Takes the unfinished line that the terminal shows, for an editor that will draw over it.
    pub fn take_open_line(&self) -> String {
        let open_line = self.state().open_line.take();
        open_line.filter(|(stream, _)| self.is_terminal(*stream)).map_or_else(String::new, |l| l.1)
    }

    /// Ends an unfinished line, if what comes next on `stream` would join it.
    pub fn start_line(&self, stream: Stream) {
        let open = self.state().open_line.as_ref().map(|(open, _)| *open);
        let joins = |open| open == stream || (self.is_terminal(open) && self.is_terminal(stream));
        if open.is_some_and(joins) {
            self.write(stream, "\n");
        }
    }

    /// Leaves the line on which the terminal echoed `^C`.
    fn leave_echo(&self) {
        let count = signals::interrupt_count();
        let is_new = || std::mem::replace(&mut self.state().echo_left, count) != count;
        if signals::was_interrupted() && self.err_is_terminal && is_new() {
            self.write(Stream::Err, "\n");
        }
    }

    fn write_lines(&self, stream: Stream, text: String) {
        self.start_line(stream);
        self.write(stream, &(text + "\n"));
    }

    fn set_status(&self, status: Option<Status>) {
        if !self.err_is_terminal || is_dumb() {
            return;
        }
        if status.is_some() {
            self.start_line(Stream::Err);
        }
        let mut state = self.state();
        state.status = status;
        state.draw_bar();
    }

    /// Asks for a flush after [`GATHER_TIME`]. Returns whether there will be one.
    fn flush_later(&self) -> bool {
        let flusher = self.flusher.get_or_init(|| {
            let screen = self.this.upgrade()?;
            let flush_when_asked = move || {
                signals::hold();
                loop {
                    thread::park();
                    thread::sleep(GATHER_TIME);
                    screen.flush();
                }
            };
            let spawned = thread::Builder::new().name("flusher".into()).spawn(flush_when_asked);
            spawned.ok().map(|handle| handle.thread().clone())
        });
        flusher.as_ref().map(Thread::unpark).is_some()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Frontend for Screen {
    fn output(&self, output: Output) {
        match output {
            Output::Stream(stream, text) => {
                if stream == Stream::Err {
                    self.leave_echo();
                }
                self.write(stream, &text);
            }
            Output::Value(view) | Output::Display(view) => {
                self.write_lines(Stream::Out, view.render(self.look(Stream::Out)));
            }
            // That is only the interrupt with which `flush` ended the cell.
            Output::Error(report) if report.name == "KeyboardInterrupt" && self.has_failed() => {}
            Output::Error(report) => {
                self.leave_echo();
                self.write_lines(Stream::Err, report.render(self.look(Stream::Err)));
            }
            Output::Status(status) => self.set_status(status),
        }
    }

    fn input(&self, prompt: &str) -> Input {
        self.set_status(None);
        repl::read_answer(self, prompt)
    }

    fn flush(&self) {
        self.state().flush();
    }
}

impl State {
    /// Writes what was gathered. When nobody reads it any more, the cell is interrupted rather than
    /// the process ended, so that `finally` blocks run and sessions shut down.
    fn flush(&mut self) {
        if self.gathered.is_empty() {
            return;
        }
        if !self.has_failed
            && let Err(error) = plain::write(&self.gathered)
        {
            self.has_failed = true;
            if error.kind() != ErrorKind::BrokenPipe {
                let _ = writeln!(io::stderr(), "error: cannot write the output: {error}");
            }
        }
        self.gathered.clear();
        if self.has_failed {
            signals::interrupt_shell();
        }
    }

    fn track_line(&mut self, stream: Stream, text: &str) {
        let (mut line, rest) = match text.rfind('\n') {
            Some(at) => (String::new(), &text[at + 1..]),
            None => (self.open_line.take().map_or_else(String::new, |(_, line)| line), text),
        };
        line.push_str(rest);
        line.drain(..line.floor_char_boundary(line.len().saturating_sub(OPEN_LINE_BYTES)));
        self.open_line = (!line.is_empty()).then_some((stream, line));
    }

    fn hide_bar(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    fn draw_bar(&mut self) {
        let Some(Status { label, progress }) = &self.status else { return self.hide_bar() };
        let template = match progress {
            Some(_) => "{wide_msg} [{bar:20}] {percent:>3}%",
            None => "{wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("both templates are valid");
        let bar = self.bar.get_or_insert_with(|| {
            let line = Box::new(TransientLine::default());
            ProgressBar::with_draw_target(None, ProgressDrawTarget::term_like(line))
        });
        bar.set_style(style.progress_chars("=> "));
        bar.set_message(label.clone());
        if let Some((done, total)) = *progress {
            bar.update(|bar| {
                bar.set_len(total);
                bar.set_pos(done);
            });
        }
    }
}

/// Whether the terminal has no colours and cannot move its cursor.
pub fn is_dumb() -> bool {
    env::var("TERM").is_ok_and(|name| ["dumb", "emacs", "cons25"].contains(&name.as_str()))
}

pub fn columns(terminal: impl AsFd) -> Option<usize> {
    // SAFETY: all zeros is a valid `winsize`, which is what TIOCGWINSZ fills in.
    let size = unsafe {
        let mut size: libc::winsize = mem::zeroed();
        libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size);
        size
    };
    (size.ws_col > 0).then_some(size.ws_col.into())
}
