//! Sharded programs against their unsharded results. The cell scripts are in `tests/sharding`.

use crate::support::{Scratch, repository};

/// `command` is a script and its arguments.
fn check(command: &str, programs: usize) {
    let mut words = command.split(' ');
    let script = repository("tests/sharding").join(words.next().unwrap());
    let arguments: Vec<&str> = ["run", script.to_str().unwrap()].into_iter().chain(words).collect();
    assert_eq!(Scratch::with(&[]).meshell(&arguments).success(), format!("{programs} agree\n"));
}

#[test]
fn the_cases_agree_with_numpy() {
    check("cases.py", 20);
}

#[test]
fn the_cases_agree_with_numpy_as_tir() {
    check("cases.py legalized", 20);
}

#[test]
fn random_programs_agree() {
    check("random_programs.py 0 80", 80);
}

#[test]
fn random_programs_agree_by_the_classic_route() {
    check("random_programs.py 200 240 classic", 40);
}

#[test]
fn random_programs_agree_as_tir() {
    check("random_programs.py 300 308 legalized", 8);
    check("random_programs.py 312 315 legalized classic", 3);
}

#[test]
fn a_decoder_layer_agrees() {
    check("decoder.py", 3);
}

#[test]
fn a_decoder_layer_agrees_as_tir() {
    check("decoder.py legalized", 3);
}
