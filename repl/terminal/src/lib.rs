//! The command line, the line editor and the transcript runner.

mod arguments;
mod bench;
mod editor;
mod node;
mod plain;
mod repl;
mod replay;
mod screen;
mod signals;
mod transient;

use std::env;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{ArgMatches, Command};
use meshell_shell::notebook::is_notebook;
use meshell_shell::{Frontend, Language, Outcome, Shell, decode, doctor, with_stack};

use arguments::{Asked, Task};
use screen::Screen;

/// Does what the process's arguments ask, and returns its exit status. `other` is the subcommand
/// of another front end, which `run_other` performs.
pub fn main(other: Command, run_other: fn(&ArgMatches) -> ExitCode) -> ExitCode {
    let task = match arguments::parse(other) {
        Asked::Task(task) => task,
        Asked::Node(address) => return node::run(&address),
        Asked::Other(matches) => return run_other(&matches),
    };
    let screen = Screen::new();
    signals::hold();
    let outcome = with_stack(|| {
        signals::receive_on_this_thread();
        perform(task, &screen)
    });
    screen.flush();
    ExitCode::from(match outcome {
        _ if screen.has_failed() => 1,
        Outcome::Done => 0,
        Outcome::Failed => 1,
        // What shells report for a program that Ctrl-C ended.
        Outcome::Interrupted => 130,
        // The system keeps only the low byte.
        Outcome::Exit(status) => status as u8,
    })
}

fn perform(task: Task, screen: &Arc<Screen>) -> Outcome {
    let shell_for = |language: Language| {
        let mut shell = start_shell(screen.clone());
        shell.set_language(language);
        shell
    };
    match task {
        Task::Input(language) if io::stdin().is_terminal() => {
            repl::greet(screen, language);
            repl::run(shell_for(language), screen)
        }
        Task::Input(language) => match plain::read_to_end().map(|bytes| bytes.map(decode)) {
            Ok(Some(Ok(source))) => shell_for(language).run_script("<stdin>", &source),
            Ok(Some(Err(problem))) => screen.fail(&format!("standard input: {problem}")),
            Ok(None) => Outcome::Interrupted,
            Err(error) => screen.fail(&format!("cannot read standard input: {error}")),
        },
        Task::Code(language, code) => {
            let mut shell = shell_for(language);
            shell.set_argv(&["-c".to_owned()]);
            shell.run_cell(&code)
        }
        Task::Run { mut file, arguments, then_prompt } => {
            if is_notebook(&file) && file.is_file() {
                if let Err(error) = enter_folder_of(&file) {
                    return screen.fail(&format!("{}: {error}", file.display()));
                }
                file = file.file_name().unwrap_or_default().into();
            }
            let mut shell = start_shell(screen.clone());
            let outcome = shell.run_file(&file, &arguments);
            if then_prompt { repl::run(shell, screen) } else { outcome }
        }
        Task::Bench(script) => start_shell(screen.clone()).run_script("<bench>", &script),
        Task::Replay(options) => replay::run(&options, screen),
        Task::Doctor { checks, limit } => {
            doctor::run(&checks, limit, screen.as_ref(), &signals::was_interrupted)
        }
    }
}

/// A new shell, which SIGINT interrupts from now on.
fn start_shell(frontend: Arc<dyn Frontend>) -> Shell {
    let shell = Shell::new(frontend);
    signals::aim_at(shell.interrupter());
    shell
}

/// Jupyter runs a notebook in its own folder, so that is where its relative paths start.
fn enter_folder_of(notebook: &Path) -> io::Result<()> {
    let folder = notebook.parent().filter(|folder| !folder.as_os_str().is_empty());
    folder.map_or(Ok(()), env::set_current_dir)
}
