//! The command line's grammar.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use meshell_shell::{Language, doctor};

use crate::replay::{self, Tolerance};
use crate::{bench, node};

const USAGE: &str = "\
meshell                           the REPL; with piped input, runs it as a script
       meshell -c CODE
       meshell --rust [-c CODE]
       meshell run [-i] FILE [ARG]...
       meshell replay [--bless] PATH...
       meshell node HOST:PORT
       meshell doctor [CHECK]...
       meshell bench [TEST]...
       meshell kernel install [--prefix DIR]
       meshell completions SHELL";

const EXAMPLES: &str = "\
Examples:
  meshell -c 'di.ProcessSession(2).scatter(np.arange(4))'
  meshell run -i setup.py           run a script, then look at its variables
  meshell replay sitting.txt        check what `%record sitting.txt` saved

Exit status: 0 success, 1 the code or the check failed, 2 wrong usage.";

const RUN_EXAMPLES: &str = "\
Examples:
  meshell run train.py --steps 10   what follows the file is the script's
  meshell run -i notebooks/02-collectives.ipynb";

const REPLAY_EXAMPLES: &str = "\
Examples:
  meshell replay sitting.txt docs notebooks
  meshell replay --bless sitting.txt";

const DOCTOR_EXAMPLES: &str = "\
Examples:
  meshell doctor > report.txt
  meshell doctor gpu-collectives --time-limit 30";

/// What the user asked for.
pub enum Task {
    /// Run standard input: as a REPL if it is a terminal, or else as a script.
    Input(Language),
    Code(Language, String),
    Run {
        file: PathBuf,
        arguments: Vec<String>,
        then_prompt: bool,
    },
    /// The script that measures.
    Bench(String),
    Replay(replay::Options),
    Doctor {
        checks: Vec<String>,
        limit: Duration,
    },
}

/// Whose job this process is.
pub enum Asked {
    Task(Task),
    /// To be a node of the controller at this address.
    Node(String),
    /// The arguments of the subcommand that was given to [`parse`].
    Other(ArgMatches),
}

/// Reads the process's arguments. Exits after `--help`, `--version`, `completions` or wrong usage.
pub fn parse(other: Command) -> Asked {
    let name = other.get_name().to_owned();
    let mut grammar = command().subcommand(other);
    let matches = grammar.try_get_matches_from_mut(std::env::args_os());
    let matches = matches.unwrap_or_else(|error| with_advice(error).exit());
    if let Some(options) = matches.subcommand_matches("completions") {
        let mut script = vec![];
        clap_complete::generate(
            values::<Shell>(options, "shell")[0],
            &mut grammar,
            "meshell",
            &mut script,
        );
        std::process::exit(std::io::stdout().write_all(&script).is_err().into());
    }
    if let Some(options) = matches.subcommand_matches("node") {
        return Asked::Node(values(options, "address").remove(0));
    }
    let other = matches.subcommand_matches(&name).cloned();
    other.map_or_else(|| Asked::Task(task(&matches)), Asked::Other)
}

fn task(matches: &ArgMatches) -> Task {
    match matches.subcommand() {
        Some(("run", run)) => {
            let mut arguments = values::<String>(run, "script");
            let file = arguments.remove(0).into();
            Task::Run { file, arguments, then_prompt: run.get_flag("interactive") }
        }
        Some(("bench", options)) => Task::Bench(bench::script(options)),
        Some(("doctor", doctor)) => Task::Doctor {
            checks: values(doctor, "checks"),
            limit: Duration::from_secs(values::<u32>(doctor, "limit")[0].into()),
        },
        Some((_, replay)) => Task::Replay(replay::Options {
            paths: values(replay, "paths"),
            bless: replay.get_flag("bless"),
            tolerance: Tolerance {
                relative: values(replay, "rtol")[0],
                absolute: values(replay, "atol")[0],
            },
        }),
        None => {
            let language = if matches.get_flag("rust") { Language::Rust } else { Language::Script };
            let code = matches.get_one("code").cloned();
            code.map_or(Task::Input(language), |code| Task::Code(language, code))
        }
    }
}

fn values<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> Vec<T> {
    matches.get_many(name).into_iter().flatten().cloned().collect()
}

fn command() -> Command {
    let code = Arg::new("code").short('c').value_name("CODE").allow_hyphen_values(true);
    let rust = Arg::new("rust").long("rust").action(ArgAction::SetTrue);
    Command::new("meshell")
        .version(env!("CARGO_PKG_VERSION"))
        .about("A shell for exploring distributed tensor programs")
        .override_usage(USAGE)
        .after_help(EXAMPLES)
        .args_conflicts_with_subcommands(true)
        .arg(code.help("Run CODE, and print the last expression's value"))
        .arg(rust.help("Take cells as Rust; `%%script` gives the other language"))
        .subcommands([run_command(), replay_command(), node::command(), doctor_command()])
        .subcommands([bench::command(), completions_command()])
}

fn run_command() -> Command {
    let interactive = Arg::new("interactive").short('i').action(ArgAction::SetTrue);
    // One argument, so that options after the file's name belong to the script.
    let script = Arg::new("script").value_name("FILE").num_args(1..).trailing_var_arg(true);
    Command::new("run")
        .about("Run a script or a notebook")
        .after_help(RUN_EXAMPLES)
        .override_usage("meshell run [-i] FILE [ARG]...")
        .arg(interactive.help("Stay at the prompt afterwards"))
        .arg(
            script
                .required(true)
                .help("The script or notebook, then the arguments for its sys.argv"),
        )
}

fn replay_command() -> Command {
    let paths = Arg::new("paths").value_name("PATH").value_parser(value_parser!(PathBuf));
    let bless = Arg::new("bless").long("bless").action(ArgAction::SetTrue);
    let tolerance = |name| Arg::new(name).long(name).value_name("X").value_parser(parse_tolerance);
    Command::new("replay")
        .about("Check transcripts, Markdown files, notebooks, or folders of them")
        .after_help(REPLAY_EXAMPLES)
        .arg(paths.num_args(1..).required(true).help("Each file is a fresh sitting"))
        .arg(bless.help("Rewrite the examples that fail to expect what they show"))
        .arg(tolerance("rtol").default_value("1e-5").help("The relative tolerance for floats"))
        .arg(tolerance("atol").default_value("1e-8").help("The absolute tolerance for floats"))
}

fn doctor_command() -> Command {
    let names = PossibleValuesParser::new(doctor::check_names());
    let checks = Arg::new("checks").value_name("CHECK").num_args(1..).value_parser(names);
    let limit = Arg::new("limit").long("time-limit").value_name("SECONDS").default_value("120");
    Command::new("doctor")
        .about("List what is installed and what is missing, and test this machine")
        .after_help(DOCTOR_EXAMPLES)
        .arg(checks.help("Run only these checks"))
        .arg(limit.value_parser(value_parser!(u32).range(1..)).help("How long one step may take"))
}

fn completions_command() -> Command {
    let shell = Arg::new("shell").value_name("SHELL").value_parser(value_parser!(Shell));
    Command::new("completions")
        .about("Print the script that lets a command shell complete meshell's arguments")
        .after_help("Example:\n  source <(meshell completions bash)")
        .arg(shell.required(true))
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let tolerance = text.parse().ok().filter(|x: &f64| x.is_finite() && *x >= 0.0);
    tolerance.ok_or("expected a number that is 0 or more, such as 1e-6")
}

/// Tells someone who typed `meshell script.py`, as for Python, what to type.
fn with_advice(error: clap::Error) -> clap::Error {
    match error.get(ContextKind::InvalidSubcommand) {
        Some(ContextValue::String(word)) if Path::new(word).is_file() => command().error(
            ErrorKind::InvalidSubcommand,
            format!("to run a script, use `meshell run {word}`"),
        ),
        _ => error,
    }
}
