//! Libraries that Apache TVM compiles, run on our sessions.

use crate::support::{Finished, meshell, provided, python, repository, run};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The folder with the libraries, which one Python process builds for all tests.
static BUILT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tvm_libraries");
    std::fs::create_dir_all(&folder).unwrap();
    run(python()?.arg(repository("tests/tvm_libraries/build.py")).current_dir(&folder)).success();
    Some(folder)
});

/// Runs `use.py` where only `variable` can lead to TVM's runtime.
fn use_libraries(session: &str, variable: &str, value: impl AsRef<OsStr>) -> Option<Finished> {
    let script = repository("tests/tvm_libraries/use.py");
    let mut command = meshell(&["run", script.to_str().unwrap(), session]);
    command.env_clear().env("PATH", "/nonexistent").env(variable, value);
    Some(run(command.env("TVM_NUM_THREADS", "2").current_dir(BUILT.as_ref()?)))
}

#[test]
fn processes_run_them_with_the_runtime_of_the_python_on_the_path() {
    let Some(python) = provided("MESHELL_TEST_PYTHON") else { return };
    let finished = use_libraries("ProcessSession", "PATH", python.parent().unwrap());
    assert_eq!(finished.unwrap().success(), "done\n");
}

#[test]
fn a_node_that_cannot_see_the_files_runs_them() {
    let Some(python) = provided("MESHELL_TEST_PYTHON") else { return };
    let program = crate::sockets::blind_program();
    let node = program.path("blind");
    let finished = use_libraries(node.to_str().unwrap(), "PATH", python.parent().unwrap());
    assert_eq!(finished.unwrap().success(), "done\n");
}

#[test]
fn threads_run_them_with_the_runtime_of_the_active_environment() {
    let Some(python) = provided("MESHELL_TEST_PYTHON") else { return };
    let environment = python.ancestors().nth(2).unwrap();
    let finished = use_libraries("ThreadedSession", "VIRTUAL_ENV", environment);
    assert_eq!(finished.unwrap().success(), "done\n");
}

#[test]
fn without_the_runtime_the_error_says_how_to_get_it() {
    if let Some(finished) = use_libraries("ProcessSession", "TVM_HOME", "/nonexistent") {
        finished.assert_error(1, "pip install apache-tvm");
    }
}
