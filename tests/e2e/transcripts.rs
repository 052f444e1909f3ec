//! Replays the transcripts, the README and the manual, each file in a scratch folder.

use std::fs;
use std::path::{Path, PathBuf};

use meshell_shell::transcript::{Syntax, parse};

use crate::support::{Finished, Scratch, files_in, provided, repository};

/// Replays each file that has examples to run, after `edit`, and reports all that fail.
pub fn replay_with(
    files: Vec<PathBuf>,
    edit: impl Fn(&Path, String) -> String,
    meshell: impl Fn(&Scratch, &[&str]) -> Finished,
) {
    let mut failures = String::new();
    let mut replayed = 0;
    for file in files {
        let text = edit(&file, fs::read_to_string(&file).unwrap());
        let syntax = Syntax::of(&file);
        let examples = parse(&text, syntax);
        if syntax == Syntax::Markdown && examples.is_ok_and(|all| all.iter().all(|e| e.skip)) {
            continue;
        }
        // The copy lies outside the current directory, which starts empty.
        let name = file.strip_prefix(repository("")).unwrap().to_str().unwrap();
        let copy = Scratch::with(&[(name, &text)]);
        let result = meshell(&Scratch::with(&[]), &["replay", copy.path(name).to_str().unwrap()]);
        if result.status != Some(0) {
            let report =
                format!("{name}: status {:?}\n{}{}\n", result.status, result.stdout, result.stderr);
            failures += &report.replace(copy.path("").to_str().unwrap(), "");
        }
        replayed += 1;
    }
    assert!(failures.is_empty(), "\n{failures}");
    assert!(replayed > 0, "found nothing to replay");
}

fn replay(files: Vec<PathBuf>, edit: impl Fn(String) -> String) {
    replay_with(files, |_, text| edit(text), Scratch::meshell);
}

#[test]
fn transcripts_replay() {
    let mut files = files_in(&repository("tests/transcripts"), "txt");
    files.retain(|file| !file.starts_with(repository("tests/transcripts/gpu")));
    replay(files, |text| text);
}

#[test]
fn transcripts_for_both_sessions_replay_on_threads() {
    let files = files_in(&repository("tests/transcripts/both"), "txt");
    replay(files, |text| text.replace("ProcessSession", "ThreadedSession"));
}

#[test]
fn readme_replays() {
    replay(vec![repository("README.md")], |text| text);
}

#[test]
fn manual_replays() {
    let mut pages = files_in(&repository("docs"), "md");
    pages.retain(|page| !page.ends_with("tour.md"));
    replay(pages, |text| text);
}

#[test]
fn the_tour_replays_on_the_real_model_and_so_does_its_recording() {
    let Some(model) = provided("MESHELL_TEST_DISTILGPT2") else { return };
    let scratch = Scratch::with(&[]);
    std::os::unix::fs::symlink(model, scratch.path("model.safetensors")).unwrap();
    scratch.meshell(&["replay", repository("docs/tour.md").to_str().unwrap()]).success();
    assert!(scratch.read("tour.txt").contains("R.DTensor((768, 3072)"));
    assert!(scratch.meshell(&["replay", "tour.txt"]).success().ends_with(" passed, 0 failed\n"));
}
