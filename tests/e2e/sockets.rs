//! Sessions over several nodes, and their faults. The session crate's tests run on nodes too.

mod by_hand;
mod network;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::{Finished, Scratch, files_in, meshell, repository, run};
use crate::transcripts::replay_with;

pub const TOKEN: &str = "the secret of the socket tests";

/// Transcripts whose nodes are given an empty folder in place of the controller's.
const WITH_FILES: [&str; 6] = [
    "compiled_modules.txt",
    "dtensor_loading.txt",
    "fused_weights.txt",
    "lazy_weights.txt",
    "loading_modules.txt",
    "shard_loader.txt",
];

/// A folder with the program `blind`: meshell, but with nothing in its current folder.
pub fn blind_program() -> Scratch {
    let script = format!(
        "#!/bin/sh\nexec /usr/bin/unshare --map-root-user --mount /bin/sh -c \
         '/bin/mount -t tmpfs none \"$PWD\" && cd \"$PWD\" && exec \"$0\" \"$@\"' '{}' \"$@\"\n",
        env!("CARGO_BIN_EXE_meshell")
    );
    // A file that this process has just written may still be open in a child that another test forks.
    let scratch = Scratch::with(&[("text", &script)]);
    run(std::process::Command::new("cp").arg(scratch.path("text")).arg(scratch.path("blind")))
        .success();
    fs::set_permissions(scratch.path("blind"), fs::Permissions::from_mode(0o755)).unwrap();
    scratch
}

fn run_in(folder: &Scratch, arguments: &[&str]) -> Finished {
    run(meshell(arguments).env("MESHELL_TOKEN", TOKEN).current_dir(folder.path("")))
}

/// `text` with nodes in place of processes: two workers on each for 4, and otherwise one.
fn on_nodes(text: &str, options: &str) -> String {
    let mut pieces = text.split("di.ProcessSession(");
    let mut edited = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let is_typed = edited.lines().last().is_some_and(|line| line.starts_with(['>', '.']));
        let arguments = piece.trim_start_matches("num_workers=");
        let (count, rest) = arguments.split_at(arguments.find([',', ')']).unwrap());
        let (nodes, per_node) = match count {
            _ if !is_typed || ["0", "100000"].contains(&count) => {
                edited += &format!("di.ProcessSession({piece}");
                continue;
            }
            "4" => ("2", 2),
            _ => (count, 1),
        };
        edited += &format!("di.SocketSession({nodes}, {per_node}, launcher='local'{options}{rest}");
    }
    edited
        .replace("ProcessSession(num", "SocketSession(num")
        .replace(".disco.Process", ".disco.Socket")
}

fn replay_on_nodes(folders: &[&str]) {
    let program = blind_program();
    let blind = format!(", program={:?}", program.path("blind"));
    let files = folders.iter().flat_map(|folder| files_in(&repository(folder), "txt"));
    let has_session = |file: &_| fs::read_to_string(file).unwrap().contains("di.ProcessSession(");
    let edit = |file: &Path, text: String| {
        let has_files = WITH_FILES.iter().any(|name| file.ends_with(name));
        on_nodes(&text, if has_files { &blind } else { "" })
    };
    replay_with(files.filter(has_session).collect(), edit, run_in);
}

#[test]
fn transcripts_for_every_session_replay() {
    replay_on_nodes(&["tests/transcripts/both"]);
}

#[test]
fn transcripts_for_processes_replay() {
    replay_on_nodes(&["tests/transcripts/cpu", "tests/transcripts/dtensor"]);
}

#[test]
fn the_page_on_faults_holds_across_nodes() {
    replay_with(vec![repository("docs/faults.md")], |_, text| on_nodes(&text, ""), run_in);
}

fn run_script(name: &str) {
    let (script, program) = (repository(&format!("tests/sockets/{name}.py")), blind_program());
    let program = program.path("blind");
    let arguments = ["run", script.to_str().unwrap(), program.to_str().unwrap()];
    assert_eq!(run_in(&Scratch::with(&[]), &arguments).success(), "done\n");
}

#[test]
fn tensors_larger_than_a_window_move_whole() {
    run_script("large");
}

#[test]
fn files_that_a_node_cannot_see_are_streamed() {
    run_script("files");
}
