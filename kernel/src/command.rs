//! `meshell kernel` and its subcommands.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use meshell_shell::Language;

use crate::{install, lifecycle};

const INSTALL_EXAMPLES: &str = "\
Examples:
  meshell kernel install                    for this user
  meshell kernel install --prefix .venv     for the Jupyter in a virtual environment";

/// The grammar of `meshell kernel`.
pub fn command() -> Command {
    let path = |name, shown| Arg::new(name).value_name(shown).value_parser(value_parser!(PathBuf));
    let prefix = path("path", "DIR").long("prefix");
    let install = Command::new("install")
        .about("Register this program with Jupyter, as the kernels `meshell` and `meshell-rust`")
        .after_help(INSTALL_EXAMPLES)
        .arg(prefix.help("Register in DIR/share/jupyter, as for a virtual environment"));
    // Some clients pass their own arguments on to the kernel.
    let ignored = Arg::new("ignored").num_args(0..).allow_hyphen_values(true).hide(true);
    let start = Command::new("start")
        .about("Serve the clients that a connection file describes; Jupyter runs this")
        .after_help("Example:\n  meshell kernel start kernel-1234.json")
        .arg(Arg::new("rust").long("rust").action(ArgAction::SetTrue).help("Take cells as Rust"))
        .args([path("path", "CONNECTION_FILE").required(true), ignored]);
    Command::new("kernel")
        .about("Install or start the Jupyter kernel")
        .after_help(INSTALL_EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([install, start])
}

/// Does what `matches`, which are those of [`command`], ask.
pub fn main(matches: &ArgMatches) -> ExitCode {
    let subcommand = matches.subcommand();
    let path = subcommand.and_then(|(_, matches)| matches.get_one::<PathBuf>("path"));
    let result = match (subcommand, path) {
        (Some(("start", start)), Some(file)) => {
            let language = if start.get_flag("rust") { Language::Rust } else { Language::Script };
            lifecycle::run(file, language)
        }
        (_, prefix) => [Language::Script, Language::Rust].into_iter().try_for_each(|language| {
            let folder = install::install(prefix.map(PathBuf::as_path), language)?;
            let name = language.kernel();
            let _ = writeln!(io::stdout(), "installed the kernel `{name}` in {}", folder.display());
            Ok(())
        }),
    };
    result
        .inspect_err(|problem| crate::log(problem))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
