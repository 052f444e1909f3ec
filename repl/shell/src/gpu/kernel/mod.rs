//! `%%cuda`: a cell of CUDA C++, whose kernels become variables.

mod launch;
mod object;
mod parameter;
mod program;
mod tokens;

pub use launch::{Kernel, register};
pub use object::{KERNEL, KernelObject};
pub use tokens::open_brackets;

use super::prompt::Request;
use crate::Console;
use crate::errors::raise;
use meshell_api::ErrorKind;
use meshell_cuda::compile::{self, Architecture};
use meshell_cuda::driver::Driver;
use meshell_lang::prelude::*;
use meshell_lang::{Location, Source};
use meshell_session::Local;
use program::{FILE, Reader};
use std::ops::Range;

/// With no GPU, code is checked for the architecture of the H100.
const USUAL: Architecture = Architecture(90);
/// A compiler's later errors mostly follow from the first.
const MOST_MESSAGES: usize = 5;

/// Compiles `source` for this machine's first GPU, and returns the compiler's warnings.
pub fn check(source: &str, kernels: &[String]) -> meshell_api::Result<Local> {
    let gpu = Driver::started().and_then(|driver| driver.properties(0));
    let kernels: Vec<&str> = kernels.iter().map(String::as_str).collect();
    let program = compile::Program::new(source, &kernels);
    Ok(Local::Str(program.compile(gpu.map_or(USUAL, |gpu| gpu.architecture))?.log))
}

/// Runs a `%%cuda` cell. If it fails, the variables stay as they were.
pub fn run_cell(interp: &Interp, console: &Console, cell: &Rc<Source>) -> Result<Value> {
    let mut reader = Reader::read(cell.text());
    let program = Rc::new(reader.program());
    let kernels = program.kernels.iter().map(|kernel| kernel.path.clone()).collect();
    let request = Request::Check { source: program.source.clone(), kernels };
    let refusal = reader.refusals.into_iter().next();
    let refusal = refusal.map(|(span, why)| type_error(why).with_location(location(cell, span)));
    let log = match (super::ask(interp, request), refusal) {
        (Err(error), _) if error.kind == ErrorKind::Interrupted => Err(raise(error)),
        (Err(error), refusal) => {
            Err(in_cell(cell, &error.message).or(refusal).unwrap_or(raise(error)))
        }
        (Ok(_), Some(refusal)) => Err(refusal),
        (Ok(log), None) => String::try_from(log).map_err(raise),
    }?;
    for (line, text) in messages(&log, "warning").take(MOST_MESSAGES) {
        console.warn(&format!("line {line}: {text}"));
    }
    for name in reader.templates {
        console.warn(&format!(
            "{name} is a template, so it is not bound; make it a __device__ function, and call \
             that from a plain kernel"
        ));
    }
    if program.kernels.is_empty() {
        return Err(value_error(
            "this cell has no kernel to bind: write __global__ void name(...)",
        ));
    }
    for (index, signature) in program.kernels.iter().enumerate() {
        let kernel = KernelObject(Kernel { program: program.clone(), index });
        interp.globals().set_str(signature.name.as_str(), Value::object(kernel));
    }
    Ok(Value::None)
}

fn location(cell: &Rc<Source>, span: Range<usize>) -> Location {
    Location { source: cell.clone(), function: "".into(), line: cell.line_of(span.start), span }
}

/// The line and the text of each message of one `severity` about the cell. NVIDIA's compilers
/// write `file(3): error: text`, and a host compiler writes `file:3:7: error: text`.
fn messages<'a>(log: &'a str, severity: &'a str) -> impl Iterator<Item = (u32, &'a str)> {
    log.lines().filter_map(move |message| {
        let rest = message.split_once(FILE)?.1.strip_prefix(['(', ':'])?;
        let (line, rest) = rest.split_once([')', ':'])?;
        let (before, text) = rest.split_once(": ")?.1.split_once(": ")?;
        before.contains(severity).then_some((line.parse().ok()?, text))
    })
}

/// An exception that points at the first error in the cell, if the compiler's `log` has one.
fn in_cell(cell: &Rc<Source>, log: &str) -> Option<Exception> {
    let mut errors = messages(log, "error").take(MOST_MESSAGES);
    let (line, first) = errors.next()?;
    let later = errors.map(|(line, text)| format!("\n  line {line}: {text}"));
    let advice = log.lines().filter(|it| it.contains("pip install")).map(|it| format!("\n  {it}"));
    let message = first.to_owned() + &later.chain(advice).collect::<String>();

    let text = cell.text().trim_end();
    let line = line.clamp(1, cell.line_of(text.len()));
    let start: usize = text.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
    let code = cell.line_text(line).trim_end();
    // A message quotes the name that it is about.
    let quoted = first.split(['"', '\'', '\u{2018}', '\u{2019}']).nth(1);
    let named = tokens::scan(code).into_iter().find(|token| Some(token.text) == quoted);
    let whole = code.len() - code.trim_start().len()..code.len();
    let span = named.map_or(whole, |token| token.start..token.end());
    let place = location(cell, start + span.start..start + span.end);
    Some(Exception::new(&exc::SYNTAX_ERROR, message).with_location(place))
}
