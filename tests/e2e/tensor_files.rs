//! Tensor files, judged by NumPy and safetensors themselves.

use crate::support::{Scratch, provided, python, repository, run};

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
