//! The log of a sitting, kept from its first cell so that `%record` can start at any time.

use crate::capture::append;
use crate::source::definitions_end;
use crate::source::tokens::{Kind, scan};
use crate::transcript::{self, Syntax};
use crate::{Frontend, Input, Output};
use meshell_api::{Error, Result};
use meshell_tensor::files;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The most output of one cell that is kept, so that a chatty loop cannot use up memory.
const OUTPUT_LIMIT: usize = 1 << 20;
const SKIP: &str = "# doctest: +SKIP";
const FENCE: &str = "```pycon\n";

/// Stands between the shell and its front end, and remembers what passes.
pub struct Sitting {
    frontend: Arc<dyn Frontend>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// The finished cells, as transcript text.
    text: String,
    cells: Tally,
    running: Option<Running>,
    last: Option<transcript::Outcome>,
    file: Option<PathBuf>,
}

/// How many cells a transcript holds.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub all: usize,
    /// Those that a replay could not repeat, and will pass over.
    pub skipped: usize,
}

#[derive(Default)]
struct Running {
    outcome: transcript::Outcome,
    unrepeatable: bool,
}

impl Sitting {
    pub fn new(frontend: Arc<dyn Frontend>) -> Self {
        Self { frontend, log: Mutex::default() }
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin_cell(&self) {
        self.log().running = Some(Running::default());
    }

    /// Says that a replay of the running cell would not do the same.
    pub fn mark_unrepeatable(&self) {
        if let Some(running) = &mut self.log().running {
            running.unrepeatable = true;
        }
    }

    /// How many bytes the running cell has shown.
    pub fn printed(&self) -> usize {
        self.log().running.as_ref().map_or(0, |running| running.outcome.output.len())
    }

    /// Records all that the running cell has shown after `printed` bytes as `...`.
    pub fn blur_since(&self, printed: usize) {
        if let Some(Running { outcome, .. }) = &mut self.log().running
            && outcome.output.len() > printed
        {
            outcome.output.replace_range(printed.., "...\n");
        }
    }

    /// Adds the running cell to the log, as `source`, and brings the file up to date.
    pub fn end_cell(&self, source: &str) -> Result<()> {
        let mut log = self.log();
        let Some(Running { mut outcome, unrepeatable }) = log.running.take() else { return Ok(()) };
        let is_whole = outcome.output.len() <= OUTPUT_LIMIT;
        if !is_whole {
            outcome.output.truncate(outcome.output.floor_char_boundary(OUTPUT_LIMIT));
            outcome.output.push_str("...\n");
        }
        outcome.output = without_cell_numbers(&outcome.output);
        outcome.error = outcome.error.as_deref().map(without_cell_numbers);
        log.last = is_whole.then(|| outcome.clone());
        let Some(mut source) = without_record(source) else { return Ok(()) };
        if unrepeatable {
            let (definitions, code) = source.split_at(definitions_end(&source));
            log.text.push_str(&transcript::write_example(
                definitions.trim_end_matches([';', ' ']),
                &Default::default(),
            ));
            let code = code.trim();
            let one_line = !code.contains('\n');
            source = if one_line { format!("{code}  {SKIP}") } else { format!("{SKIP}\n{code}") };
        }
        log.text.push_str(&transcript::write_example(&source, &outcome));
        log.cells.all += 1;
        log.cells.skipped += usize::from(unrepeatable);
        log.file.as_ref().map_or(Ok(()), |file| write(file, &log.text))
    }

    /// What the log has for the last finished cell, unless that was too long to keep.
    pub fn last(&self) -> Option<transcript::Outcome> {
        self.log().last.clone()
    }

    /// The file that is being kept up to date.
    pub fn file(&self) -> Option<PathBuf> {
        self.log().file.clone()
    }

    /// Writes the sitting to `file`, now and after every later cell.
    pub fn record(&self, file: &Path) -> Result<Tally> {
        // Resolved now, so that neither a later `os.chdir` nor the renaming loses it.
        let file = fs::canonicalize(file).or_else(|_| std::path::absolute(file));
        let file = file.map_err(|error| Error::value(format!("cannot record there: {error}")))?;
        let mut log = self.log();
        write(&file, &log.text)?;
        log.file = Some(file);
        Ok(log.cells)
    }

    pub fn stop_recording(&self) -> Option<PathBuf> {
        self.log().file.take()
    }
}

impl Frontend for Sitting {
    fn output(&self, output: Output) {
        if let Some(Running { outcome, .. }) = &mut self.log().running {
            match &output {
                Output::Error(report) => outcome.error = Some(report.headline()),
                _ if outcome.output.len() > OUTPUT_LIMIT => {}
                Output::Value(view) | Output::Display(view) => {
                    if let Some(stable) = view.stable() {
                        append(&mut outcome.output, &Output::Display(stable));
                    }
                }
                _ => append(&mut outcome.output, &output),
            }
        }
        self.frontend.output(output);
    }

    fn wants_pictures(&self) -> bool {
        self.frontend.wants_pictures()
    }

    fn input(&self, prompt: &str) -> Input {
        let input = self.frontend.input(prompt);
        match (&mut self.log().running, &input) {
            (Some(running), Input::Line(line)) => {
                running.outcome.output.push_str(&format!("{prompt}{line}\n"));
            }
            (Some(running), _) => running.unrepeatable = true,
            (None, _) => {}
        }
        input
    }

    fn flush(&self) {
        self.frontend.flush();
    }
}

/// `source` with `pass` for each `%record`, or `None` if it has nothing else.
fn without_record(source: &str) -> Option<String> {
    let (mut kept, mut copied, mut has_more) = (String::new(), 0, false);
    let tokens = scan(source);
    for line in tokens.split(|token| token.kind == Kind::Newline) {
        match (line.first(), line.last()) {
            (Some(first), Some(last)) if first.text == "%record" => {
                kept.extend([&source[copied..first.start], "pass"]);
                copied = last.end();
            }
            (first, _) => has_more |= first.is_some_and(|first| first.kind != Kind::Comment),
        }
    }
    has_more.then(|| kept + &source[copied..])
}

/// A replay numbers its cells differently wherever one is skipped, left out or added by hand.
fn without_cell_numbers(text: &str) -> String {
    let mut parts = text.split("<cell ");
    let mut stable = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_number = rest.len() < part.len() && rest.starts_with('>');
        stable.extend(if is_number { ["<cell ...", rest] } else { ["<cell ", part] });
    }
    stable
}

/// Whether replacing `file` could lose more than an earlier recording.
pub fn holds_other_text(file: &Path) -> bool {
    let mut start = vec![];
    let read = |start| fs::File::open(file)?.take(16).read_to_end(start);
    let is_recording = |start: &[u8]| {
        start.is_empty()
            || start.strip_prefix(FENCE.as_bytes()).unwrap_or(start).starts_with(b">>>")
    };
    file.is_file() && !(read(&mut start).is_ok() && is_recording(&start))
}

fn write(file: &Path, examples: &str) -> Result<()> {
    let text = match Syntax::of(file) {
        Syntax::Markdown if !examples.is_empty() => &format!("{FENCE}{examples}```\n"),
        _ => examples,
    };
    files::replace(file, &mut |mut new| {
        new.write_all(text.as_bytes()).map_err(|error| files::io_error("write", file, &error))
    })
}
