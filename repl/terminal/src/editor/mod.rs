//! The line editor: rustyline, with a whole cell as its line.

mod draft;
mod history;
mod hooks;
mod keys;

use std::cell::RefCell;
use std::io::ErrorKind;
use std::rc::Weak;

use meshell_shell::{Input, Language, Shell, Stream};
use rustyline::config::BellStyle;
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{ColorMode, CompletionType, Config, Event, EventHandler};

use crate::repl::PROMPT;
use crate::screen::Screen;
use crate::signals;
use draft::{with_prompts, without_prompts};
use hooks::{Hooks, Shared};

/// Reads cells and answers from a terminal.
pub struct Editor {
    inner: rustyline::Editor<Hooks, MemHistory>,
    shared: Shared,
}

impl Editor {
    /// An editor that completes from `shell`, with the history of earlier sittings.
    pub fn new(
        shell: Weak<RefCell<Shell>>,
        language: Language,
        color: bool,
    ) -> rustyline::Result<Editor> {
        let config = Config::builder()
            .max_history_size(history::LENGTH)?
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .bell_style(BellStyle::None)
            .color_mode(if color { ColorMode::Forced } else { ColorMode::Disabled })
            .build();
        let memory = MemHistory::with_config(&config);
        let mut inner = rustyline::Editor::with_history(config, memory)?;
        let shared = Shared::default();
        shared.state().keys.language = language;
        inner.set_helper(Some(Hooks { shared: shared.clone(), shell }));
        inner.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(shared.clone())));
        for cell in history::load(language).unwrap_or_default() {
            inner.add_history_entry(with_prompts(&cell))?;
        }
        Ok(Editor { inner, shared })
    }

    /// Reads a cell, and adds it to the history.
    pub fn read_cell(&mut self, screen: &Screen) -> Input {
        let input = self.read(screen, PROMPT, true);
        if let Input::Line(cell) = &input {
            let cell = cell.trim_end();
            if self.inner.add_history_entry(with_prompts(cell)).unwrap_or(false) {
                // A sitting is worth having without its history.
                let _ = history::append(self.shared.state().keys.language, cell);
            }
        }
        input
    }

    /// Reads a line for `input()`.
    pub fn read_answer(&mut self, screen: &Screen, prompt: &str) -> Input {
        self.read(screen, &(screen.take_open_line() + prompt), false)
    }

    fn read(&mut self, screen: &Screen, prompt: &str, is_code: bool) -> Input {
        let Some(start) = self.shared.state().keys.begin(is_code) else { return Input::End };
        if let Some(whole) = start.strip_suffix('\n') {
            screen.write(Stream::Out, &format!("{prompt}{}\n", with_prompts(whole)));
            return Input::Line(whole.to_owned());
        }
        let result = signals::with_resizes(|| {
            self.inner.readline_with_initial(prompt, (&with_prompts(&start), ""))
        });
        let mut state = self.shared.state();
        match (result, state.peeked.take()) {
            (Ok(_), _) if state.interrupted => Input::Interrupted,
            (Ok(buffer), _) | (Err(ReadlineError::Eof), Some(buffer)) => {
                Input::Line(without_prompts(&buffer))
            }
            (Err(ReadlineError::Interrupted), _) => Input::Interrupted,
            (Err(ReadlineError::Io(error)), _) if error.kind() == ErrorKind::InvalidData => {
                screen.fail("the terminal sent text that is not UTF-8, so the line was dropped");
                Input::Line(String::new())
            }
            // Ctrl-D, or the terminal is gone.
            (Err(_), _) => Input::End,
        }
    }
}
