//! Relax's operators against the real NumPy.

use crate::support::{Scratch, python, repository, run};
use meshell_exec::compute::computes;
use meshell_ir::relax::Operator;

const CASES: &str = "tests/differential/relax/operators.py";

#[test]
fn operators_agree_with_numpy() {
    let Some(mut python) = python() else { return };
    let (cases, scratch) = (repository(CASES), Scratch::with(&[]));
    run(python.arg("-B").arg(&cases).current_dir(scratch.path(""))).success();
    assert_eq!(scratch.meshell(&["run", cases.to_str().unwrap()]).success(), "checked\n");
}

#[test]
fn every_computing_operator_has_a_case() {
    let cases = std::fs::read_to_string(repository(CASES)).unwrap();
    for operator in Operator::all().iter().filter(|operator| computes(operator)) {
        assert!(cases.contains(&format!("R.{}(", operator.name)), "R.{}", operator.name);
    }
}
