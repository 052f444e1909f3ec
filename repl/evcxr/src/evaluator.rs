//! Runs cells through evcxr, and helps it where it cannot tell a variable's type or keep its value.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::PoisonError;
use std::{env, io, mem};

use evcxr::{CommandContext, Error, EvalOutputs};

use crate::cell::{Cell, closed};
use crate::compiled::CompiledApi;
use crate::errors::{self, Submitted, plain};
use crate::lifetime::was_interrupted;
use crate::protocol::{Answer, Diagnostic, Reply, Request, Setup};
use crate::redefinition::Definitions;
use crate::rewrite::{Plan, Rewritten, forgetting};

const SUPPORT: &str = include_str!("support.rs");
/// Without `MeshellShow`'s method, evcxr shows values itself, as `:fmt` and `:types` ask.
const NO_SHOW: &str = "trait MeshellShow {}";

const UNAVAILABLE: [&str; 4] =
    [":allow_static_linking", ":load_config", ":preserve_vars_on_panic", ":toolchain"];

const BORROWS: &str = "it borrows from another variable; to keep it, make it own its data";
const UNNAMED: &str = "its type has no name; to keep it, box it, as in \
                       `let f: Box<dyn Fn(i32) -> i32> = Box::new(|x| x + 1);`";

pub struct Evaluator {
    context: CommandContext,
    prelude: String,
    /// Without the standard library's source, rust-analyzer may also infer a wrong type.
    has_sources: bool,
    evcxr_formats: bool,
    /// The cells that have run, oldest first.
    cells: Vec<Submitted>,
    definitions: Definitions,
    warnings: Vec<String>,
}

/// The answer that ends a request early.
type Ended<T> = Result<T, Answer>;

impl Evaluator {
    pub fn new(mut context: CommandContext, setup: &Setup) -> io::Result<Self> {
        let api = serde_json::to_string(&setup.api)?;
        let prelude =
            format!(":dep meshell-api = {{ path = {api} }}\n{SUPPORT}\n{}", setup.prelude);
        let compiled = CompiledApi::new(&setup.api, setup.folder.join("cells/target"));
        // Without a cache, a start is only slower.
        let _ = compiled.restore();
        let mut started = context.execute(&prelude);
        if started.is_err() && compiled.discard().is_ok() {
            started = context.execute(&prelude);
        }
        started.map_err(|error| match error {
            Error::CompilationErrors(errors) => {
                let describe = |error: &evcxr::CompilationError| match error.rendered() {
                    rendered if rendered.is_empty() => error.message() + "\n",
                    rendered => rendered,
                };
                io::Error::other(errors.iter().map(describe).collect::<String>())
            }
            error => io::Error::other(error),
        })?;
        let _ = compiled.keep();
        let (has_sources, definitions) = (setup.sources.is_some(), Definitions::default());
        let (cells, warnings) = Default::default();
        Ok(Self {
            context,
            prelude,
            has_sources,
            evcxr_formats: false,
            cells,
            definitions,
            warnings,
        })
    }

    pub fn reply(&mut self, answer: Answer) -> Reply {
        let names = self.context.variables_and_types().map(|(name, _)| name.to_owned());
        let mut variables: Vec<_> = names.collect();
        variables.sort();
        let process = self.context.process_handle();
        let process = process.lock().unwrap_or_else(PoisonError::into_inner).id();
        Reply { answer, warnings: mem::take(&mut self.warnings), variables, process }
    }

    /// A panic in evcxr or rust-analyzer fails one request.
    pub fn answer(&mut self, request: Request) -> Answer {
        let answer = AssertUnwindSafe(|| match request {
            Request::Run { name, text, directory } => {
                self.run(Cell::new(name, text), directory).unwrap_or_else(|answer| answer)
            }
            Request::Complete { text } => self.complete(&text),
            Request::Describe { text } => {
                let found = self.context.hover_at(&text, text.len()).ok().map(|(plain, _)| plain);
                Answer::Done(found.filter(|text| text != "No documentation found"))
            }
            Request::Locate { line, column } => {
                let generated = self.context.last_source().unwrap_or_default();
                Answer::Place(errors::locate(&generated, line, column, &self.cells))
            }
        });
        catch_unwind(answer)
            .unwrap_or_else(|_| Answer::Rejected(vec![plain("evcxr could not read this cell")]))
    }

    fn run(&mut self, cell: Cell, directory: Option<PathBuf>) -> Ended<Answer> {
        // The paths in `:dep` start there.
        let _ = directory.map(env::set_current_dir);
        let mut said = vec![];
        for command in &cell.commands {
            said.extend(self.command(&cell, command.clone())?);
        }
        if !cell.statements.is_empty() {
            self.drop_outdated(&cell)?;
            let code = self.run_code(&cell)?;
            self.definitions.add(&cell);
            self.cells.push(Submitted { cell, code });
        }
        Ok(Answer::Done(Some(said.join("\n")).filter(|said| !said.is_empty())))
    }

    /// The outer error is the end of the request, and the inner one the code's own.
    fn execute(&mut self, code: &str) -> Ended<Result<EvalOutputs, Error>> {
        if was_interrupted() {
            return Err(Answer::Rejected(vec![]));
        }
        match self.context.execute(code) {
            Err(Error::SubprocessTerminated(how)) => Err(Answer::Died(how)),
            result => Ok(result),
        }
    }

    fn command(&mut self, cell: &Cell, range: Range<usize>) -> Ended<Option<String>> {
        let line = &cell.text[range.clone()];
        let name = line.split_whitespace().next().unwrap_or_default();
        let reject = |message: String| {
            Answer::Rejected(vec![Diagnostic {
                places: vec![cell.place(range.clone())],
                ..plain(message)
            }])
        };
        let then = match name {
            ":quit" => return Err(Answer::Quit),
            ":restart" => return self.restart().map(|()| None),
            _ if UNAVAILABLE.contains(&name) => {
                return Err(reject(format!("{name} is not available in meshell")));
            }
            ":clear" => {
                (self.cells, self.definitions, self.evcxr_formats) = Default::default();
                Some(self.prelude.clone())
            }
            ":fmt" | ":types" => {
                self.evcxr_formats = true;
                Some(NO_SHOW.to_owned())
            }
            _ => None,
        };
        let outputs = self.execute(line)?.map_err(|error| reject(error.to_string()))?;
        if let Some(code) = then {
            self.execute(&code)?.map_err(|error| reject(error.to_string()))?;
        }
        let mut lines: Vec<_> = outputs.get("text/plain").unwrap_or_default().lines().collect();
        if name == ":vars" {
            lines.sort_unstable();
        } else if name == ":help" {
            lines.retain(|line| !UNAVAILABLE.iter().any(|command| line.starts_with(command)));
        }
        Ok(Some(lines.join("\n")).filter(|text| !text.is_empty()))
    }

    /// After its own `:restart`, evcxr goes on believing in the variables.
    fn restart(&mut self) -> Ended<()> {
        let process = self.context.process_handle();
        let _ = process.lock().unwrap_or_else(PoisonError::into_inner).kill();
        match self.execute("();") {
            Ok(_) | Err(Answer::Died(_)) => Ok(()),
            Err(answer) => Err(answer),
        }
    }

    fn drop_outdated(&mut self, cell: &Cell) -> Ended<()> {
        let outdated = self.definitions.outdated(cell, self.context.variables_and_types());
        if outdated.is_empty() {
            return Ok(());
        }
        // A cell with a mistake in it must cost nothing.
        self.probe(cell)?;
        let code: String = outdated.iter().map(|name| forgetting(name)).collect();
        self.execute(&code)?.map_err(|error| Answer::Rejected(vec![plain(error.to_string())]))?;
        let names = outdated.join(", ");
        self.warnings.push(format!("a type is redefined, so these variables are gone: {names}"));
        Ok(())
    }

    fn run_code(&mut self, cell: &Cell) -> Ended<Rewritten> {
        let mut plan = Plan { evcxr_formats: self.evcxr_formats, ..Plan::default() };
        let mut may_probe = !cell.untyped.is_empty();
        loop {
            let code = Rewritten::new(cell, &plan);
            let error = match self.execute(&code.text)? {
                Ok(outputs) => {
                    let warn =
                        |(name, why)| format!("{name} lasted only for this cell, because {why}");
                    self.warnings.extend(plan.transient.into_iter().map(warn));
                    self.warnings.extend(outputs.timing.map(|time| format!("took {time:.2?}")));
                    return Ok(code);
                }
                Err(error) => error,
            };
            let errors = errors::of(&error, cell, &code, &self.cells);
            let borrowers = errors.iter().filter_map(|error| {
                let rest = error.message.strip_prefix("The variable `")?;
                Some((rest.split_once("` contains a reference")?.0.to_owned(), BORROWS))
            });
            let known = plan.transient.len();
            plan.transient.extend(borrowers);
            let is_about_types = errors.is_empty() || matches!(error, Error::Message(_));
            if (is_about_types || !self.has_sources) && mem::take(&mut may_probe) {
                for (index, ty) in self.probe(cell)? {
                    if ty.contains('{') || ty.contains("impl ") {
                        plan.transient.insert(cell.untyped[index].name.clone(), UNNAMED);
                    } else {
                        plan.types.insert(index, ty);
                    }
                }
            } else if errors.is_empty() {
                let advice = "cannot tell the type of a variable; write it out in its `let`";
                return Err(Answer::Rejected(vec![plain(advice)]));
            } else if plan.transient.len() == known {
                return Err(Answer::Rejected(errors));
            }
        }
    }

    /// Asks rustc for the types of the cell's untyped variables, or for its errors.
    fn probe(&mut self, cell: &Cell) -> Ended<Vec<(usize, String)>> {
        let code = Rewritten::probe(cell);
        let Err(error) = self.execute(&code.text)? else { return Ok(vec![]) };
        let mut types: Vec<_> = match &error {
            Error::CompilationErrors(errors) => {
                errors.iter().filter_map(errors::probed_type).collect()
            }
            _ => vec![],
        };
        if types.is_empty() {
            return Err(Answer::Rejected(errors::of(&error, cell, &code, &self.cells)));
        }
        types.retain(|(index, _)| *index < cell.untyped.len());
        Ok(types)
    }

    fn complete(&mut self, text: &str) -> Answer {
        let found = self.context.completions(&closed(text), text.len()).unwrap_or_default();
        let is_ours = |name: &str| {
            [
                "evcxr_",
                "Evcxr",
                "Meshell",
                "meshell_cell",
                "meshell_impl",
                "meshell_try",
                "meshell_result",
            ]
            .iter()
            .any(|prefix| name.starts_with(prefix))
        };
        let typed = text.get(found.start_offset..).unwrap_or_default();
        // What follows a name is a template for an editor to fill in.
        let names = found
            .completions
            .iter()
            .filter_map(|it| it.code.split(['(', '[', '{', '<', ' ', ';']).next());
        let names =
            names.filter(|name| !name.is_empty() && name.starts_with(typed) && !is_ours(name));
        let mut candidates: Vec<_> = names.map(str::to_owned).collect();
        candidates.sort();
        candidates.dedup();
        Answer::Completions { start: found.start_offset, candidates }
    }
}
