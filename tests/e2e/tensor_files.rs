//! Tensor files, judged by NumPy and safetensors themselves.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{Scratch, meshell, provided, python, repository, run};

#[test]
fn files_from_python_return_to_it_unchanged() {
    let scratch = Scratch::with(&[]);
    let reference = |step: &str| {
        let script = repository("tests/files/reference.py");
        Some(run(python()?.arg(script).arg(step).current_dir(scratch.path(""))).success().len())
    };
    if reference("write").is_some() {
        let script = repository("tests/files/copy_through_workers.py");
        scratch.meshell(&["run", script.to_str().unwrap()]).success();
        reference("check");
    }
}

#[test]
fn each_shard_of_a_real_weight_is_what_python_reads() {
    const LOAD: &str = r#"
import sys
sess = di.ProcessSession(num_workers=4)
w = sess.load(sys.argv[1], "transformer.h.0.mlp.c_fc.weight", mesh=(2, 2), placement="S[1], R")
print(w.ty)
ms.save(w.local, "shard-{rank}.npy")
w.save("whole.npy")
"#;
    const COMPARE: &str = r#"
import sys, numpy as np, safetensors
weight = safetensors.safe_open(sys.argv[1], "np").get_tensor("transformer.h.0.mlp.c_fc.weight")
left, right = np.hsplit(weight, 2)
for name, due in zip(["shard-0", "shard-1", "shard-2", "shard-3", "whole"], [left, left, right, right, weight]):
    np.testing.assert_array_equal(np.load(name + ".npy"), due, strict=True)
"#;
    let (Some(model), Some(mut python)) = (provided("MESHELL_TEST_DISTILGPT2"), python()) else {
        return;
    };
    let scratch = Scratch::with(&[("load.py", LOAD)]);
    assert_eq!(
        scratch.meshell(&["run", "load.py", model.to_str().unwrap()]).success(),
        "R.DTensor((768, 3072), \"float32\", R.device_mesh((2, 2), R.Range(0, 4)), \"S[1], R\")\n"
    );
    run(python.args(["-c", COMPARE]).arg(model).current_dir(scratch.path(""))).success();
}

#[test]
fn tensor_caches_are_the_same_as_those_of_tvm() {
    let Some(mut python) = python() else { return };
    let (scratch, script) = (Scratch::with(&[]), repository("tests/files/tensor_cache.py"));
    let script = script.to_str().unwrap();
    scratch.meshell(&["run", script, "ours", "theirs", "write"]).success();
    run(python.args([script, "theirs", "ours", "write", "check"]).current_dir(scratch.path("")))
        .success();
    scratch.meshell(&["run", script, "ours", "theirs", "check"]).success();
}

#[test]
fn awkward_files_are_read_or_their_fault_is_named() {
    let Some(mut python) = python() else { return };
    let scratch = Scratch::with(&[]);
    let (folder, transcript) = (scratch.path(""), repository("tests/files/awkward.txt"));
    run(python.arg(repository("tests/files/awkward.py")).current_dir(&folder)).success();
    run(meshell(&["replay"]).arg(transcript).env("HOME", &folder).current_dir(&folder)).success();
}

/// Runs meshell where, as on a full disk, no file can grow past a few kilobytes.
fn with_little_room(scratch: &Scratch, arguments: &[&str]) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -f 8 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_meshell")]);
    command.args(arguments).current_dir(scratch.path(""));
    command
}

#[test]
fn a_full_disk_leaves_the_old_file_and_nothing_else() {
    let notebook = r#"{"nbformat": 4, "cells": [{"cell_type": "code", "metadata": {},
        "execution_count": null, "source": "print('x' * 20000)", "outputs": []}]}"#;
    for (name, old, arguments) in [
        ("a.npy", "old", &["-c", "np.save('a', np.ones(9999))"][..]),
        ("a.npz", "old", &["-c", "np.savez('a', np.ones(9999))"]),
        ("a.safetensors", "old", &["-c", "ms.save(np.ones(9999), 'a.safetensors')"]),
        ("a.txt", ">>> print('x' * 20000)\nold\n", &["replay", "--bless", "a.txt"]),
        ("a.ipynb", notebook, &["replay", "--bless", "a.ipynb"]),
    ] {
        let scratch = Scratch::with(&[(name, old)]);
        run(&mut with_little_room(&scratch, arguments)).assert_error(1, "File too large");
        assert_eq!(scratch.read(name), old);
        assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1, "{name}");
    }
}

#[test]
fn a_write_protected_file_is_not_replaced() {
    const NOBODY: u32 = 65534;
    let scratch = Scratch::with(&[("a.npy", "old")]);
    let permit =
        |name, mode| fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(mode));
    permit("", 0o777).and_then(|()| permit("a.npy", 0o444)).unwrap();
    // Another user may not be able to reach the build folder.
    let program = fs::File::open(env!("CARGO_BIN_EXE_meshell")).unwrap();
    let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
    // SAFETY: `geteuid` takes no pointers.
    if unsafe { libc::geteuid() } == 0 {
        command.uid(NOBODY);
    }
    command.args(["-c", "np.save('a', [1])"]).current_dir(scratch.path(""));
    run(&mut command).assert_error(1, "cannot write a.npy: Permission denied");
    assert_eq!(scratch.read("a.npy"), "old");
}
