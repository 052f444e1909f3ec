//! `meshell node`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, Command};

const NOTES: &str = "\
The node and the controller must hold the same secret: MESHELL_TOKEN, or else the file
~/.config/meshell/token, which is made on first use.

Example:
  meshell node login1:7000          joins di.SocketSession(2, 8, port=7000) on login1";

pub fn command() -> Command {
    let address = Arg::new("address").value_name("HOST:PORT").value_parser(parse_address);
    Command::new("node")
        .about("Join a SocketSession from another machine")
        .after_help(NOTES)
        .arg(address.required(true).help("Where the controller listens, now or later"))
}

fn parse_address(text: &str) -> Result<String, &'static str> {
    let is_valid =
        |(host, port): (&str, &str)| !host.is_empty() && matches!(port.parse(), Ok(1u16..));
    let address = text.rsplit_once(':').is_some_and(is_valid).then(|| text.to_owned());
    address.ok_or("expected a host and a port from 1 to 65535, such as login1:7000")
}

/// Serves until the session ends. Ctrl-C ends the process, and its workers with it.
pub fn run(address: &str) -> ExitCode {
    let outcome = meshell_shell::serve_as_node(address, say);
    outcome.inspect_err(|error| say(error)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn say(line: &str) {
    // A node whose terminal has gone keeps serving.
    let _ = writeln!(io::stderr(), "meshell node: {line}");
}
