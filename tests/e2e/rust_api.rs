//! The API of Rust cells. Here the test program stands in for the cell, which needs no compiler;
//! `tests/transcripts/rust/api.txt` goes through evcxr.

mod embedded;
#[path = "../../runtime/exec/examples/column_sums.rs"]
mod example;
mod lifetimes;
mod operations;
mod variables;

use crate::support::{Finished, Scratch, in_own_process, meshell, repository, run};
use meshell_api::prelude::*;
use std::process::Command;
use std::{env, fs, thread};

/// The command that runs `script`, in which `cell()` runs this test again as a Rust cell.
fn shell_with(script: &str) -> Command {
    let program = env::current_exe().unwrap();
    let test = thread::current().name().unwrap().to_owned();
    let call = format!("ms._as_rust_cell({program:?}, '--exact', {test:?}, '--nocapture', '-q')");
    meshell(&["-c", &format!("def cell(): return {call}\n{script}\npass")])
}

/// Runs `body` as a cell between two scripts. All three must succeed.
fn between(before: &str, body: impl FnOnce() -> Result<()>, after: &str) -> Option<Finished> {
    if shell::is_present() {
        body().unwrap();
        return None;
    }
    let scratch = Scratch::with(&[]);
    let mut command = shell_with(&format!("{before}\nassert cell()\n{after}"));
    let finished = run(command.current_dir(scratch.path("")));
    assert!(finished.success().contains("1 passed"));
    Some(finished)
}

/// Runs `body` as a cell, and as a program with no shell.
fn in_cell_and_program(body: fn() -> Result<()>) {
    if env::var_os("AS_PROGRAM").is_none() && between("", body, "").is_none() {
        return;
    }
    let scratch = Scratch::with(&[]);
    in_own_process(
        |command| _ = command.env("AS_PROGRAM", "1").current_dir(scratch.path("")),
        || {
            meshell_exec::install(meshell_exec::setup);
            body().unwrap();
        },
    );
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, text: &str) {
    let Err(error) = result else { panic!("it succeeded") };
    assert!(error.kind == kind && error.message.contains(text), "{error:?}");
}

const EXAMPLE_PRINTS: &str = "R.DTensor((2, 3), \"float32\", R.device_mesh((2,), R.Range(0, 2)), \
                              \"S[0]\")\n[11.0, 22.0, 33.0]\n";

#[test]
fn the_example_runs_as_a_cell() {
    let Some(finished) = between("", example::run, "") else { return };
    assert!(finished.stdout.contains(EXAMPLE_PRINTS), "{finished:?}");
}

#[test]
fn the_example_runs_as_a_program_and_is_the_one_in_the_manual() {
    if env::var_os("AS_PROGRAM").is_some() {
        return example::main().unwrap();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture", "-q"]);
    assert!(run(command.env("AS_PROGRAM", "1")).success().contains(EXAMPLE_PRINTS));

    let read = |path| fs::read_to_string(repository(path)).unwrap();
    let source = read("runtime/exec/examples/column_sums.rs");
    assert!(read("docs/rust-api.md").contains(source.split_once("\n\n").unwrap().1));
}

#[test]
fn a_program_without_a_host_or_a_shell_is_told_what_to_do() {
    assert_fails(Session::threads(1), ErrorKind::Runtime, "call meshell_exec::install");
    assert_fails(shell::get::<i64>("x"), ErrorKind::Runtime, "there is no shell here");
}
