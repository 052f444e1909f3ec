//! The lines that belong to the shell and not to the language: `%name`, `%%name`, `x?`, `!cmd`.

mod files;
mod timing;

use crate::disco::SessionObject;
use crate::sitting::Sitting;
use crate::source::{paste, split_cell_magic};
use crate::{Console, Language, Role, Text, View, cells, debug, disco, gpu, help, views};
use meshell_api::{Origin, Session};
use meshell_lang::prelude::*;
use meshell_lang::{Escape, Source};
use std::sync::Arc;

/// One use of a magic.
struct Call<'a> {
    interp: &'a Interp,
    console: &'a Console,
    argument: &'a str,
    /// The file and the line of the magic.
    place: (String, u32),
    /// The rest of a `%%` cell.
    body: Option<Rc<Source>>,
}

type Magic = fn(&Call) -> Result<Value>;

const MAGICS: [(&str, Magic); 16] = [
    ("%explain", |call| debug::explain::magic(call.interp, &call.source(call.argument))),
    ("%gpus", gpus),
    ("%help", |call| call.show(help::topic(call.interp, call.argument, false)?)),
    ("%nan", |call| debug::nan::magic(call.interp, call.argument, &|it| call.source(it))),
    ("%record", files::record),
    ("%run", files::run),
    ("%time", timing::time),
    ("%timeit", timing::timeit),
    ("%trace", |call| debug::trace::magic(call.interp, call.argument, &|it| call.source(it))),
    ("%who", who),
    ("%workers", workers),
    ("%%cuda", cuda),
    ("%%rust", rust),
    ("%%script", script),
    ("%%time", timing::time),
    ("%%timeit", timing::timeit),
];

/// The magics' names, each with its `%` or `%%`.
pub fn names() -> impl Iterator<Item = &'static str> {
    MAGICS.iter().map(|(name, _)| *name)
}

/// Runs a cell that is in `language` unless it says otherwise, and returns its last value.
pub fn run_in(interp: &Interp, language: Language, source: &Rc<Source>) -> Result<Value> {
    let text = source.text();
    match language {
        Language::Script => run_source(interp, source),
        _ if language.is_plain_rust(text) => crate::rust::run(interp, source),
        _ => run_source(interp, &Source::new(source.name(), as_script_cell(language, text))),
    }
}

/// The cell that does the same where the language is the script's.
pub fn as_script_cell(language: Language, text: &str) -> String {
    match language.rust_start(text) {
        Some(0) if text.trim().is_empty() => String::new(),
        Some(0) => format!("%%rust\n{}", text.trim_start_matches('\n')),
        Some(start) if text[..start].trim() == "%%time" => {
            text.replacen("%%time", "%%rust --time", 1)
        }
        _ => match text.trim_start().strip_prefix("%time ") {
            Some(code) if language == Language::Rust => format!("%%rust --time\n{code}"),
            _ => text.to_owned(),
        },
    }
}

/// Runs a cell or a script, which may be a `%%` cell, and returns its last value.
pub fn run_source(interp: &Interp, source: &Rc<Source>) -> Result<Value> {
    let (Some((line, body)), Some(console)) =
        (split_cell_magic(source.text()), Console::of(interp))
    else {
        return interp.run_cell(source);
    };
    let line_number = source.line_of(source.text().len() - source.text().trim_start().len());
    let (name, argument) = split_name(line);
    let body = Source::new(source.name(), paste::normalize(&body));
    let place = (source.name().to_owned(), line_number);
    find(&format!("%%{name}"))?(&Call {
        interp,
        console: &console,
        argument,
        place,
        body: Some(body),
    })
}

/// Runs a line that the evaluator found to be no Python.
pub fn run_escape(interp: &Interp, console: &Console, kind: Escape, text: &str) -> Result<Value> {
    let place = interp.location().map(|at| (at.source.name().to_owned(), at.line));
    let (name, argument) = split_name(text);
    let call = Call { interp, console, argument, place: place.unwrap_or_default(), body: None };
    match kind {
        Escape::Magic if argument == "?" => {
            call.show(help::topic(interp, &format!("%{name}"), false)?)
        }
        Escape::Magic => find(&format!("%{name}"))?(&call),
        Escape::CellMagic => {
            find(&format!("%%{name}"))?;
            Err(value_error(format!("%%{name} has to be the first line of its cell")))
        }
        Escape::Help | Escape::SourceHelp => {
            call.show(help::topic(interp, text.trim(), kind == Escape::SourceHelp)?)
        }
        Escape::Shell => {
            Err(not_implemented_error("!command is not available: meshell runs no shell commands"))
        }
    }
}

fn split_name(line: &str) -> (&str, &str) {
    let (name, argument) = line.split_at(line.find([' ', '\t', '?']).unwrap_or(line.len()));
    (name, argument.trim())
}

fn find(name: &str) -> Result<Magic> {
    if let Some((_, magic)) = MAGICS.iter().find(|(known, _)| *known == name) {
        return Ok(*magic);
    }
    Err(name_error(match closest_name(name, names()) {
        Some(meant) => format!("there is no magic {name}; did you mean {meant}?"),
        None => format!("there is no magic {name}; %help lists them"),
    }))
}

impl Call<'_> {
    fn show(&self, view: View) -> Result<Value> {
        self.console.display(view);
        Ok(Value::None)
    }

    fn sitting(&self) -> Arc<Sitting> {
        let state = self.interp.try_state::<Arc<Sitting>>();
        Arc::clone(&state.expect("only a shell runs magics, and it sets this state"))
    }

    /// A variable that holds `session`.
    fn variable_of(&self, session: &Session) -> Option<String> {
        let holds_it =
            |value: &Value| value.downcast::<SessionObject>().is_some_and(|it| it.0 == *session);
        let variables = self.interp.globals().named_items();
        variables.iter().find(|(_, value)| holds_it(value)).map(|(name, _)| name.to_string())
    }

    fn take_nothing(&self, name: &str) -> Result<()> {
        match self.argument {
            "" => Ok(()),
            argument => Err(value_error(format!("{name} takes no arguments, not {argument}"))),
        }
    }

    /// `code` from the magic's own line, placed so that errors and workers name that line.
    fn source(&self, code: &str) -> Rc<Source> {
        let (file, line) = &self.place;
        Source::new(file, "\n".repeat(line.saturating_sub(1) as usize) + code)
    }

    /// The argument as a command shell would split it, with `{name}` replaced by that variable.
    fn words(&self) -> Result<Vec<String>> {
        let words = shlex::split(self.argument);
        let words = words
            .ok_or_else(|| value_error(format!("a quote is not closed: {}", self.argument)))?;
        words.iter().map(|word| self.interpolate(word)).collect()
    }

    fn interpolate(&self, word: &str) -> Result<String> {
        let mut parts = word.split('{');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let field = part.split_once('}');
            match field.and_then(|(name, rest)| Some((self.interp.globals().get_str(name)?, rest)))
            {
                Some((value, rest)) => text.extend([&self.interp.str(&value)?, rest]),
                None => text.extend(["{", part]),
            }
        }
        Ok(text)
    }
}

fn who(call: &Call) -> Result<Value> {
    let types = call.words()?;
    let mut variables = call.interp.globals().named_items();
    variables.retain(|(name, value)| {
        !name.starts_with('_') && (types.is_empty() || types.contains(&help::type_name(value)))
    });
    variables.sort_by(|(a, _), (b, _)| a.as_str().cmp(b));
    let in_rust = crate::rust::bridge::variables(call.interp);
    if types.is_empty() && !in_rust.is_empty() {
        let view = if variables.is_empty() {
            View::default()
        } else {
            views::variables(call.interp, &variables)
        };
        return call.show(view.paragraph(format!("Rust variables: {}", in_rust.join(", "))));
    }
    call.show(match (variables.is_empty(), types.is_empty()) {
        (true, true) => View::default().paragraph("No variables yet."),
        (true, false) => View::default().paragraph(format!("No {} variables.", types.join(" or "))),
        (false, _) => views::variables(call.interp, &variables),
    })
}

fn workers(call: &Call) -> Result<Value> {
    let verbose = match call.words()?.as_slice() {
        [] => false,
        [option] if option == "-v" => true,
        _ => return Err(value_error(format!("%workers takes only -v, not {}", call.argument))),
    };
    let describe =
        |origin: &Origin| format!("{}:{} {}", origin.file, origin.line, cells::excerpt(origin));
    let sessions = disco::sessions(call.interp);
    for session in &sessions {
        let name = call.variable_of(session).map(|name| format!("{name} = ")).unwrap_or_default();
        let title = format!("{name}{session:?}");
        let view = View::default().lines(Text::new(Role::Heading, &title));
        let view = views::workers(view, session, verbose, &describe);
        call.console.display(view.recorded_as(title + "\n..."));
    }
    if sessions.is_empty() {
        let advice = "No session is open. Start one: sess = di.ProcessSession(num_workers=4)";
        call.console.display(View::default().paragraph(advice));
    }
    Ok(Value::None)
}

fn gpus(call: &Call) -> Result<Value> {
    call.take_nothing("%gpus")?;
    let named = |session| (call.variable_of(&session).unwrap_or("workers".to_owned()), session);
    let sessions: Vec<_> = disco::sessions(call.interp).into_iter().map(named).collect();
    call.show(gpu::table::show(call.interp, &sessions).map_err(crate::errors::raise)?)
}

fn rust(call: &Call) -> Result<Value> {
    let source = call.body.clone().unwrap_or(call.source(""));
    let run = || crate::rust::run(call.interp, &source);
    match call.argument {
        "" => run(),
        "--time" => timing::once(call, run),
        other => Err(value_error(format!("%%rust takes only --time, not {other}"))),
    }
}

fn script(call: &Call) -> Result<Value> {
    call.take_nothing("%%script")?;
    run_source(call.interp, &call.body.clone().unwrap_or(call.source("")))
}

fn cuda(call: &Call) -> Result<Value> {
    call.take_nothing("%%cuda")?;
    gpu::kernel::run_cell(call.interp, call.console, &call.body.clone().unwrap_or(call.source("")))
}
