//! The kernel, through real Jupyter clients. The tests themselves are in `tests/jupyter/`.

use crate::support::{python, repository, run};

fn check(topic: &str) {
    let Some(mut python) = python() else { return };
    python.args(["-m", "pytest", "--quiet", "-p", "no:cacheprovider"]);
    python.arg(repository(&format!("tests/jupyter/test_{topic}.py")));
    run(python.env("MESHELL_TEST_PROGRAM", env!("CARGO_BIN_EXE_meshell"))).stdout_with_status(0);
}

tests!(check: cluster, conformance, execute, lifecycle, notebooks, requests, rust);
