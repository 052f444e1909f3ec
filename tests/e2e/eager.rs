//! Operators on DTensors, against the same calls on whole arrays.

use crate::gpu::support::Gpus;
use crate::support::{Finished, Scratch, repository};
use meshell_exec::compute::computes;
use meshell_ir::relax::Operator;

fn check(script: &str, arguments: &[&str], meshell: impl Fn(&Scratch, &[&str]) -> Finished) {
    let script = repository("tests/eager").join(script);
    let arguments = [&["run", script.to_str().unwrap()], arguments].concat();
    assert_eq!(meshell(&Scratch::with(&[]), &arguments).success(), "all agree\n");
}

fn check_on_gpus(script: &str, arguments: &[&str]) {
    let Some(gpus) = Gpus::new() else { return };
    check(script, &[arguments, &["nccl"]].concat(), |folder, all| gpus.meshell(folder, all));
}

#[test]
fn random_calls_give_the_unsharded_result() {
    check("random_calls.py", &["0", "1200", "1"], Scratch::meshell);
}

#[test]
fn random_calls_give_it_on_gpus() {
    // Most cases compile a kernel, so this takes every sixth kind.
    check_on_gpus("random_calls.py", &["0", "200", "6"]);
}

#[test]
fn a_llama_gives_the_unsharded_logits() {
    check("llama.py", &[], Scratch::meshell);
}

#[test]
fn a_llama_gives_them_on_gpus() {
    check_on_gpus("llama.py", &[]);
}

#[test]
fn every_operator_on_tensors_has_a_case() {
    let cases = std::fs::read_to_string(repository("tests/eager/cases.py")).unwrap();
    let words: Vec<&str> = cases.split([' ', '"']).collect();
    let takes_no_tensor = |name| ["zeros", "ones", "arange"].contains(&name);
    for operator in Operator::all().iter().filter(|operator| computes(operator)) {
        assert!(
            words.contains(&operator.name) || takes_no_tensor(operator.name),
            "{}",
            operator.name
        );
    }
}
