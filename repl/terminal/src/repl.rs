//! The interactive loop.

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::rc::Rc;

use meshell_shell::{Completeness, Frontend, Input, Language, Outcome, Role, Shell, Stream, Text};

use crate::editor::Editor;
use crate::screen::{Screen, is_dumb};
use crate::{plain, signals};

pub const PROMPT: &str = ">>> ";
pub const CONTINUATION: &str = "... ";

thread_local! {
    /// `input()` reads through the prompt's editor, which holds whatever was typed ahead.
    static EDITOR: RefCell<Option<Editor>> = const { RefCell::new(None) };
}

/// Shows the banner.
pub fn greet(screen: &Screen, language: Language) {
    let name = Text::new(Role::Heading, concat!("meshell ", env!("CARGO_PKG_VERSION")));
    let which =
        if language == Language::Rust { "  Cells are Rust; %%script for the others." } else { "" };
    screen.show(
        Stream::Err,
        &name.with(Role::Dim, format!("{which}  %help for help, Ctrl-D to leave")),
    );
}

/// Reads and runs cells until the input ends or one asks to leave.
pub fn run(shell: Shell, screen: &Screen) -> Outcome {
    let language = shell.language();
    let shell = Rc::new(RefCell::new(shell));
    if io::stdin().is_terminal() && screen.is_terminal(Stream::Out) && !is_dumb() {
        EDITOR
            .set(Editor::new(Rc::downgrade(&shell), language, screen.look(Stream::Out).color).ok());
    }
    while !screen.has_failed() {
        screen.flush();
        screen.start_line(Stream::Err);
        signals::forget_interrupt();
        let edited = EDITOR.with_borrow_mut(|editor| Some(editor.as_mut()?.read_cell(screen)));
        match edited.unwrap_or_else(|| read_plain_cell(screen, language)) {
            Input::Line(cell) if cell.trim().is_empty() => {}
            Input::Line(cell) if !signals::was_interrupted() => {
                if let exit @ Outcome::Exit(_) = shell.borrow_mut().run_cell(&cell) {
                    return exit;
                }
            }
            Input::Line(_) | Input::Interrupted => {
                screen.show(Stream::Err, &Text::new(Role::Dim, "KeyboardInterrupt"));
                shell.borrow_mut().interrupt_workers();
            }
            Input::End => break,
        }
    }
    Outcome::Done
}

/// Asks for a line, for `input()`.
pub fn read_answer(screen: &Screen, prompt: &str) -> Input {
    // In this order, so that an interrupt which the cell has yet to answer is never lost.
    signals::forget_interrupt();
    if signals::take_unanswered() {
        return Input::Interrupted;
    }
    let edited =
        EDITOR.with_borrow_mut(|editor| Some(editor.as_mut()?.read_answer(screen, prompt)));
    edited.unwrap_or_else(|| read_plain_line(screen, Stream::Out, prompt))
}

fn read_plain_cell(screen: &Screen, language: Language) -> Input {
    let mut lines = Vec::new();
    loop {
        let prompt = if lines.is_empty() { PROMPT } else { CONTINUATION };
        // Before the prompt, since whoever sees it may interrupt at once.
        signals::forget_interrupt();
        match read_plain_line(screen, Stream::Err, prompt) {
            Input::Line(line) => lines.push(line),
            Input::End if !lines.is_empty() => break,
            other => {
                screen.start_line(Stream::Err);
                return other;
            }
        }
        if !matches!(language.completeness(&lines.join("\n")), Completeness::Incomplete { .. }) {
            break;
        }
    }
    Input::Line(lines.join("\n"))
}

fn read_plain_line(screen: &Screen, stream: Stream, prompt: &str) -> Input {
    screen.write(stream, prompt);
    screen.flush();
    let input = plain::read_line();
    // A terminal echoes the newline that ends the prompt's line.
    if matches!(input, Input::Line(_)) && io::stdin().is_terminal() {
        screen.take_open_line();
    }
    input
}
