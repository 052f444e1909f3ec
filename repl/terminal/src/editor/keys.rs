//! What each key does to a draft. This module does no IO.
//!
//! Text that is pasted without brackets arrives as keys, and has to keep its meaning. Two rules see
//! to that. A cell that brings its own indentation gets none added. And in such a cell, a blank line
//! ends a block only once it is clear that no more of the block follows.

use std::mem;

use meshell_shell::{Completeness, Language, Role, completeness, highlight};
use rustyline::{KeyCode, KeyEvent, Modifiers};

use super::draft::{Draft, INDENT};

const ENTER: KeyEvent = KeyEvent(KeyCode::Enter, Modifiers::NONE);
const BACKSPACE: KeyEvent = KeyEvent(KeyCode::Backspace, Modifiers::NONE);
/// The words that continue a block without being indented.
const CLAUSES: [&str; 4] = ["elif", "else", "except", "finally"];
/// The blocks that need no blank line when they are one line, since a clause seldom follows.
const ONE_LINERS: [&str; 5] = ["class", "def", "for", "while", "with"];

/// The answer to a key.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// What rustyline binds it to.
    Usual,
    Nothing,
    /// Nothing yet; if no key follows at once, run the draft.
    Peek,
    Edit(Draft),
    Run,
    Interrupt,
}

/// What the keys so far mean for the next one.
#[derive(Default)]
pub struct Keys {
    pub language: Language,
    /// Whether the text is code, rather than an answer to `input()`.
    is_code: bool,
    mode: Mode,
    indenter: Indenter,
    after_carriage_return: bool,
}

#[derive(Default)]
enum Mode {
    #[default]
    Editing,
    Searching,
    /// The text of a bracketed paste so far.
    Pasting(String),
    /// The text that has followed what may be the end of a block.
    Peeking(String),
    /// Ctrl-D followed it.
    Ended,
}

/// Who indents the lines of this cell.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Indenter {
    #[default]
    Undecided,
    Editor,
    Typist,
}

impl Keys {
    /// Starts a cell or an answer. Returns the part of it that a peek has already read, or
    /// `None` if the peek met the end of the input.
    pub fn begin(&mut self, is_code: bool) -> Option<String> {
        (self.is_code, self.indenter) = (is_code, Indenter::Undecided);
        match mem::take(&mut self.mode) {
            Mode::Peeking(text) => Some(text.trim_start().to_owned()),
            Mode::Ended => None,
            _ => Some(String::new()),
        }
    }

    pub fn is_code(&self) -> bool {
        self.is_code
    }

    pub fn is_searching(&self) -> bool {
        matches!(self.mode, Mode::Searching)
    }

    pub fn press(&mut self, key: KeyEvent, draft: &Draft) -> Action {
        let is_peeking = matches!(self.mode, Mode::Peeking(_));
        let after_return = mem::replace(&mut self.after_carriage_return, key == ENTER);
        if key == KeyEvent::ctrl('C') {
            self.mode = Mode::Editing;
            return Action::Interrupt;
        }
        // CRLF is one line ending.
        if after_return && key == KeyEvent::ctrl('J') {
            return if is_peeking { Action::Peek } else { Action::Nothing };
        }
        if !self.is_code {
            return Action::Usual;
        }
        match (&mut self.mode, character(key)) {
            (Mode::Pasting(text), _) if key.0 == KeyCode::BracketedPasteEnd => {
                let text = mem::take(text);
                self.mode = Mode::Editing;
                let is_indented = text.starts_with([' ', '\t']) && draft.is_in_indentation();
                Action::Edit(if is_indented {
                    draft.restarted(&text)
                } else {
                    draft.inserted(&text)
                })
            }
            (Mode::Pasting(text), typed) => {
                text.extend(typed);
                Action::Nothing
            }
            (Mode::Peeking(text), Some(typed)) => {
                text.push(typed);
                match continues_block(text) {
                    None => Action::Peek,
                    Some(false) => Action::Run,
                    Some(true) => {
                        let longer = draft.inserted(&format!("\n{}", text.replace('\t', INDENT)));
                        (self.mode, self.indenter) = (Mode::Editing, Indenter::Typist);
                        Action::Edit(longer)
                    }
                }
            }
            (Mode::Peeking(_), None) => {
                if key == KeyEvent::ctrl('D') {
                    self.mode = Mode::Ended;
                }
                Action::Run
            }
            (Mode::Searching, Some('\n')) if draft.code.contains('\n') => Action::Run,
            (Mode::Searching, typed)
                if key == BACKSPACE || typed.is_some_and(|c| !c.is_control()) =>
            {
                Action::Usual
            }
            (_, typed) => {
                self.mode = Mode::Editing;
                match typed {
                    Some('\n') => self.enter(draft),
                    Some(typed) => self.type_character(typed, draft),
                    None => self.command(key, draft),
                }
            }
        }
    }

    fn enter(&mut self, draft: &Draft) -> Action {
        let code = &draft.code;
        let is_one_liner = !code.contains('\n')
            && !self.language.is_rust(code)
            && ONE_LINERS.contains(&first_word(code))
            && completeness(&format!("{code}\n")) == Completeness::Complete;
        let is_on_last_line = !draft.after().trim_end().contains('\n');
        let is_ready = !matches!(self.language.completeness(code), Completeness::Incomplete { .. });
        if !(is_one_liner || is_on_last_line && is_ready) {
            return Action::Edit(self.with_new_line(draft));
        }
        let ends_block = is_one_liner || draft.line_start() > 0 && draft.is_in_indentation();
        if ends_block && self.indenter != Indenter::Editor && draft.after().is_empty() {
            self.mode = Mode::Peeking(String::new());
            return Action::Peek;
        }
        Action::Run
    }

    fn with_new_line(&self, draft: &Draft) -> Draft {
        let line = draft.line_before();
        let indent = match self.language.completeness(draft.before()) {
            _ if self.indenter == Indenter::Typist && draft.after().is_empty() => String::new(),
            Completeness::Incomplete { indent } => indent,
            _ => line[..line.len() - line.trim_start().len()].to_owned(),
        };
        draft.inserted(&format!("\n{indent}"))
    }

    fn type_character(&mut self, typed: char, draft: &Draft) -> Action {
        if !draft.is_in_indentation() {
            return Action::Usual;
        }
        let is_rust = self.language.is_rust(&draft.code);
        let opener = if is_rust { '{' } else { ':' };
        if self.indenter == Indenter::Undecided && draft.after().is_empty() {
            if typed.is_whitespace() {
                self.indenter = Indenter::Typist;
                return Action::Edit(indented(&draft.restarted(""), typed));
            }
            // Pasted code would have indented the first line of its block itself.
            if typed != '#' && draft.before().trim_end().ends_with(opener) {
                self.indenter = Indenter::Editor;
            }
        }
        if is_rust && matches!(typed, '}' | ')' | ']') && self.indenter != Indenter::Typist {
            return Action::Edit(draft.dedented().inserted(&typed.to_string()));
        }
        if typed == '\t' { Action::Edit(indented(draft, typed)) } else { Action::Usual }
    }

    /// The keys that are not text. Those that would touch a continuation prompt step over it.
    fn command(&mut self, key: KeyEvent, draft: &Draft) -> Action {
        let cursor = draft.cursor;
        let is_at_start = draft.before().ends_with('\n');
        let is_at_end = draft.after().starts_with('\n');
        let is_below = draft.line_start() > 0;
        let is = |code, letters: &str| {
            key == KeyEvent(code, Modifiers::NONE)
                || letters.chars().any(|c| key == KeyEvent::ctrl(c))
        };
        let is_control = |letter| key == KeyEvent::ctrl(letter);
        Action::Edit(match key {
            KeyEvent(KeyCode::BracketedPasteStart, _) => {
                self.mode = Mode::Pasting(String::new());
                return Action::Nothing;
            }
            KeyEvent(KeyCode::Enter, Modifiers::ALT) => return Action::Run,
            _ if is_control('R') || is_control('S') => {
                self.mode = Mode::Searching;
                return Action::Usual;
            }
            _ if is_control('T') && draft.code.contains('\n') => return Action::Nothing,
            _ if is_control('O') => self.with_new_line(draft),
            _ if is(KeyCode::Left, "B") && is_at_start => draft.moved_to(cursor - 1),
            _ if is(KeyCode::Right, "F") && is_at_end => draft.moved_to(cursor + 1),
            _ if is(KeyCode::Home, "A") && is_below => draft.moved_to(draft.line_start()),
            _ if is(KeyCode::Backspace, "UW") && is_at_start => {
                draft.replaced(cursor - 1..cursor, "")
            }
            _ if is(KeyCode::Delete, "DK") && is_at_end => draft.replaced(cursor..cursor + 1, ""),
            _ if is_control('U') && is_below => draft.restarted(""),
            _ if is_control('W') && draft.is_in_indentation() => draft.restarted(""),
            KeyEvent(KeyCode::BackTab, _) => draft.dedented(),
            BACKSPACE if draft.line_before().trim_start_matches(' ').is_empty() => draft.dedented(),
            _ => return Action::Usual,
        })
    }
}

/// `draft` after a space or a tab. Outside strings, a tab is the spaces up to the next level.
fn indented(draft: &Draft, space: char) -> Draft {
    let role = || highlight(draft.before()).runs().last().map(|(role, _)| role);
    if space == '\t' && role() != Some(Role::String) {
        return draft.inserted(&INDENT[draft.line_before().len() % INDENT.len()..]);
    }
    draft.inserted(&space.to_string())
}

/// The text that `key` stands for.
fn character(key: KeyEvent) -> Option<char> {
    match key {
        KeyEvent(KeyCode::Char(typed), Modifiers::NONE) => Some(typed),
        KeyEvent(KeyCode::Tab, Modifiers::NONE) => Some('\t'),
        _ => [ENTER, KeyEvent::ctrl('J')].contains(&key).then_some('\n'),
    }
}

/// Whether `text`, which follows a possible end, belongs to the block above; `None` if it is too
/// short to tell.
fn continues_block(text: &str) -> Option<bool> {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let line = text.split_inclusive('\n').find(is_code)?;
    let word = first_word(line);
    if word == line && CLAUSES.iter().any(|clause| clause.starts_with(word)) {
        return None;
    }
    Some(line.starts_with(char::is_whitespace) || CLAUSES.contains(&word))
}

fn first_word(line: &str) -> &str {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}
