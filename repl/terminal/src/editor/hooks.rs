//! Connects rustyline's callbacks to the keys, the highlighter and the shell's completion.

use std::borrow::Cow;
use std::cell::RefCell;
use std::mem;
use std::rc::Weak;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use meshell_shell::{Role, Shell, Text};
use rustyline::completion::Completer;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::line_buffer::LineBuffer;
use rustyline::validate::Validator;
use rustyline::{
    Changeset, Cmd, ConditionalEventHandler, Context, Event, EventContext, Helper, RepeatCount,
};

use super::draft::{Draft, with_prompts, without_prompts};
use super::keys::{Action, Keys};
use crate::repl::CONTINUATION;

/// A taller cell is coloured line by line, since drawing it again may scroll the window.
const MOST_LINES_REDRAWN: usize = 20;

/// What the key handler knows, and leaves for the other hooks and for the editor.
#[derive(Clone, Default)]
pub struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub keys: Keys,
    /// The buffer to run if the read that is under way times out.
    pub peeked: Option<String>,
    /// Whether the last key was Ctrl-C.
    pub interrupted: bool,
    /// The draft that the next completion puts in the buffer.
    edit: Option<Draft>,
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ConditionalEventHandler for Shared {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, line: &EventContext) -> Option<Cmd> {
        let state = &mut *self.state();
        let draft = Draft::from_buffer(line.line(), line.pos());
        let was_searching = state.keys.is_searching();
        let action = state.keys.press(*event.get(0)?, &draft);

        let peeks = action == Action::Peek;
        if peeks != state.peeked.is_some() {
            set_reads_to_time_out(peeks);
        }
        state.peeked = peeks.then(|| line.line().to_owned());
        state.interrupted = action == Action::Interrupt;
        state.edit = None;
        Some(match action {
            Action::Usual => return None,
            Action::Nothing | Action::Edit(_) if was_searching => Cmd::Repaint,
            Action::Nothing | Action::Peek => Cmd::Noop,
            // rustyline's own interrupt would drop the keys that follow it.
            Action::Run | Action::Interrupt => Cmd::AcceptLine,
            // Completion is the one hook that may change the buffer freely.
            Action::Edit(draft) => {
                state.edit = Some(draft);
                Cmd::Complete
            }
        })
    }
}

/// Makes a read of the terminal end, with nothing, after a tenth of a second. Only so can one learn
/// whether more input is on its way, since rustyline buffers it out of sight.
fn set_reads_to_time_out(time_out: bool) {
    // SAFETY: all zeros is a valid `termios`, and it is used only if `tcgetattr` filled it in.
    unsafe {
        let mut mode: libc::termios = mem::zeroed();
        if libc::tcgetattr(libc::STDIN_FILENO, &mut mode) == 0 {
            mode.c_cc[libc::VMIN] = u8::from(!time_out);
            mode.c_cc[libc::VTIME] = u8::from(time_out);
            libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, &mode);
        }
    }
}

/// The hooks that run on the shell's thread.
pub struct Hooks {
    pub shared: Shared,
    pub shell: Weak<RefCell<Shell>>,
}

impl Completer for Hooks {
    type Candidate = String;

    fn complete(
        &self,
        buffer: &str,
        position: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let state = self.shared.state();
        if state.edit.is_some() {
            return Ok((position, vec![String::new()]));
        }
        // While it waits for an answer, the shell is busy with the cell that asked.
        let Some(shell) = self.shell.upgrade().filter(|_| state.keys.is_code()) else {
            return Ok((position, Vec::new()));
        };
        let draft = Draft::from_buffer(buffer, position);
        let found = shell.borrow_mut().complete(&draft.code, draft.cursor);
        let start = with_prompts(&draft.code[..found.start]).len().min(position);
        Ok((start, found.candidates.into_iter().map(|candidate| candidate.text).collect()))
    }

    fn update(&self, buffer: &mut LineBuffer, start: usize, text: &str, changes: &mut Changeset) {
        match self.shared.state().edit.take() {
            Some(draft) => {
                let edited = with_prompts(&draft.code);
                if edited != buffer.as_str() {
                    buffer.replace(0..buffer.len(), &edited, changes);
                }
                buffer.set_pos(with_prompts(draft.before()).len());
            }
            None => buffer.replace(start..buffer.pos(), text, changes),
        }
    }
}

impl Highlighter for Hooks {
    fn highlight<'b>(&self, buffer: &'b str, _: usize) -> Cow<'b, str> {
        if !self.shared.state().keys.is_code() {
            return buffer.into();
        }
        let code = without_prompts(buffer);
        // Only a buffer with all its prompts looks the same when they are put back.
        if with_prompts(&code) != buffer {
            return buffer.into();
        }
        let mut colored = Text::default();
        let language = self.shared.state().keys.language;
        for (role, run) in language.highlight(&code).runs() {
            for (index, piece) in run.split('\n').enumerate() {
                if index > 0 {
                    colored.push(Role::Plain, &format!("\n{CONTINUATION}"));
                }
                colored.push(role, piece);
            }
        }
        colored.render(true).into()
    }

    fn highlight_char(&self, buffer: &str, _: usize, kind: CmdKind) -> bool {
        kind == CmdKind::Other && buffer.lines().nth(MOST_LINES_REDRAWN).is_none()
    }
}

impl Hinter for Hooks {
    type Hint = String;
}

impl Validator for Hooks {}

impl Helper for Hooks {}
