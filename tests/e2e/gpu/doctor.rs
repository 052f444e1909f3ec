//! `meshell doctor`: with nothing installed, on the stand-in's GPUs, and with faults injected.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use meshell_exec::compute::computes;
use meshell_ir::relax::Operator;

use super::support::Gpus;
use crate::support::{Finished, Scratch, meshell, repository, run};

fn doctor(gpus: &Gpus, arguments: &[&str]) -> Finished {
    gpus.meshell(&Scratch::with(&[]), &[&["doctor"], arguments].concat())
}

#[track_caller]
fn assert_has(report: &str, parts: &[&str]) {
    for part in parts {
        assert!(report.contains(part), "no {part:?} in\n{report}");
    }
}

#[test]
fn python_is_not_started_for_each_library() {
    let python = "#!/bin/sh\necho >> \"$0.calls\"\n";
    let folder = Scratch::with(&[("python3", python)]);
    fs::set_permissions(folder.path("python3"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = meshell(&["doctor", "cpu-one-sided"]);
    command.env_clear().env("PATH", folder.path("")).env("CUDA_VISIBLE_DEVICES", "");
    run(&mut command).success();
    // A busy machine may outlast the first answer.
    assert!(matches!(folder.read("python3.calls").len(), 1..=2));
}

#[test]
fn needs_nothing_but_the_binary() {
    let mut command = meshell(&["doctor"]);
    let finished = run(command.env_clear().env("PATH", "").env("CUDA_VISIBLE_DEVICES", ""));
    assert_has(
        finished.success(),
        &[
            concat!("meshell ", env!("CARGO_PKG_VERSION")),
            "apt install gcc",
            "pip install apache-tvm",
            "cpu-collectives  ok",
            "cpu-primfunc     skipped: it needs a C compiler",
            "gpu-operators    skipped: it needs a GPU",
            "3 passed, 0 failed, 8 skipped",
        ],
    );
}

#[test]
fn passes_on_two_gpus() {
    let Some(gpus) = Gpus::new().map(|gpus| gpus.with("STANDIN_GPUS", "2")) else { return };
    let checks = ["copies", "products", "primfunc", "kernel", "collectives", "one-sided"];
    let checks = checks.map(|check| format!("gpu-{check}"));
    let finished = doctor(&gpus, &checks.each_ref().map(String::as_str));
    let parts = ["libcuda.so.1", "libnccl.so.2", "cuda:1  Stand-in GPU, sm_90", "driver 580.65.06"];
    assert_has(finished.success(), &parts);
    assert_has(finished.success(), &["6 passed, 0 failed, 0 skipped"]);
}

#[test]
fn one_gpu_is_enough() {
    let Some(gpus) = Gpus::new().map(|gpus| gpus.with("STANDIN_GPUS", "1")) else { return };
    let finished = doctor(&gpus, &["gpu-operators", "gpu-collectives", "gpu-one-sided"]);
    assert_has(finished.success(), &["3 passed, 0 failed, 0 skipped"]);
}

#[test]
fn a_wrong_value_fails() {
    let Some(gpus) = Gpus::new() else { return };
    let gpus = gpus.with("STANDIN_GPUS", "1").with("STANDIN_SABOTAGE", "no-host-wait");
    let finished = doctor(&gpus.with("STANDIN_DEFER_MS", "100000"), &["gpu-kernel"]);
    let parts = ["gpu-kernel       FAILED", "a launch: AssertionError", "0 passed, 1 failed"];
    assert_has(finished.stdout_with_status(1), &parts);
}

#[test]
fn a_hang_fails_and_the_later_checks_run() {
    let Some(gpus) = Gpus::new() else { return };
    // Each worker's part is 4 rows of 129 floats.
    let gpus = gpus.with("STANDIN_GPUS", "2").with("STANDIN_NCCL_STALL", "2064");
    let finished = doctor(&gpus, &["--time-limit", "10", "gpu-collectives", "gpu-one-sided"]);
    let parts = ["gpu-collectives  FAILED", "no answer in 10 s", "\n gpu-one-sided "];
    assert_has(finished.stdout_with_status(1), &parts);
}

#[test]
fn the_suite_names_every_operator_that_computes() {
    let suite = fs::read_to_string(repository("repl/shell/src/doctor/suite.py")).unwrap();
    let words: Vec<&str> = suite.split([' ', '\n', '"', '(']).collect();
    let is_named = |name: &str| words.iter().any(|word| word.trim_start_matches("R.") == name);
    let names = Operator::all().iter().filter(|it| computes(it)).map(|it| it.name);
    // A shape is no tensor, and no kernel makes it.
    assert_eq!(names.filter(|name| !is_named(name)).collect::<Vec<_>>(), ["shape_of"]);
}
