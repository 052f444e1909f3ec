//! Programs whose `.out` is what Apache TVM 0.26.0 prints for them.

use std::path::Path;
use std::{fs, panic};

use crate::support::{Scratch, files_in, repository};

/// Goes on past a program that fails, to name them all.
fn check_each_program(check: fn(&Path)) {
    let mut failed = files_in(&repository("tests/conformance"), "py");
    failed.retain(|program| panic::catch_unwind(|| check(program)).is_err());
    assert!(failed.is_empty(), "these programs failed: {failed:#?}");
}

#[test]
fn programs_print_what_tvm_prints() {
    check_each_program(|program| {
        let expected = fs::read_to_string(program.with_extension("out")).unwrap();
        let finished = Scratch::with(&[]).meshell(&["run", program.to_str().unwrap()]);
        assert_eq!(finished.success(), expected, "{}", program.display());
    });
}

#[test]
fn printed_modules_read_back_equal() {
    const CHECK: &str = "
import tvm
for value in list(globals().values()):
    if isinstance(value, tvm.IRModule):
        for annotated in (True, False):
            again = tvm.script.from_source(value.script(show_all_ty=annotated))
            tvm.ir.assert_structural_equal(value, again)
";
    check_each_program(|program| {
        let checked = fs::read_to_string(program).unwrap() + CHECK;
        Scratch::with(&[("checked.py", &checked)]).meshell(&["run", "checked.py"]).success();
    });
}

#[test]
fn a_decoder_layer_with_a_kv_cache_computes_what_numpy_does() {
    const CHECK: &str = r#"
import numpy as np
rng = np.random.default_rng(0)
def random(*shape):
    return (rng.random(shape) - 0.5).astype("float32")
attention = tuple(random(32, 32) for _ in range(4))
w_gate, w_up, w_down = random(48, 32), random(48, 32), random(32, 48)
gain, cos, sin, x = random(32), random(64, 8), random(64, 8), random(1, 5, 32)

def rms(x):
    return gain * x / np.sqrt((x * x).mean(-1, keepdims=True))
def rope(x):
    turned = np.concatenate([-x[..., 4:], x[..., :4]], -1)
    return cos[: len(x), None] * x + sin[: len(x), None] * turned
def reference(x, keys, values):
    q, k, v = [(rms(x) @ w.T).reshape(-1, 4, 8) for w in attention[:3]]
    keys.extend(rope(k))
    values.extend(v)
    scores = np.exp(np.einsum("nhd,mhd->hnm", rope(q), np.stack(keys)) * 0.25)
    heads = np.einsum("hnm,mhd->nhd", scores / scores.sum(-1, keepdims=True), np.stack(values))
    mixed = x + heads.reshape(1, -1, 32) @ attention[3].T
    gate = rms(mixed) @ w_gate.T
    return mixed + (gate / (1 + np.exp(-gate)) * (rms(mixed) @ w_up.T)) @ w_down.T

layer = relax.VirtualMachine(tvm.compile(Decoder), tvm.cpu())["layer"]
create = tvm.get_global_func("vm.builtin.attention_kv_cache_create")
cache = [create(random(1, 4, 8), (2, 4, 8), 0) for _ in range(2)]
keys, values = [], []
for start, end in [(0, 3), (3, 4), (4, 5)]:
    tokens, mask = x[:, start:end], np.zeros((1, 1, end - start, end), "float32")
    out, cache = layer(tokens, mask, cache, attention, w_gate, w_up, w_down, gain, cos, sin)
    np.testing.assert_allclose(out, reference(tokens, keys, values), rtol=1e-4, atol=1e-5)
"#;
    let program = repository("tests/conformance/propagate_decoder_dynamic.py");
    let checked = fs::read_to_string(program).unwrap() + CHECK;
    Scratch::with(&[("checked.py", &checked)]).meshell(&["run", "checked.py"]).success();
}

#[test]
fn modules_come_back_equal_from_their_bytes() {
    const CHECK: &str = "
import tvm
with tvm.runtime.disco.ThreadedSession(1) as echo:
    for value in list(globals().values()):
        if isinstance(value, tvm.IRModule):
            again = echo.get_global_func('meshell.identity')(value).worker(0)
            assert again.script() == value.script()
";
    check_each_program(|program| {
        let checked = fs::read_to_string(program).unwrap() + CHECK;
        Scratch::with(&[("checked.py", &checked)]).meshell(&["run", "checked.py"]).success();
    });
}

#[test]
fn a_version_1_export_still_runs() {
    let program = format!(
        "main = tvm.runtime.load_module({:?})['main']
x = np.arange(6, dtype='float32').reshape(2, 3)
print(*main(x, np.array(True)), main(x, np.array(False))[0])",
        repository("tests/fixtures/module-v1.bin")
    );
    let printed = Scratch::with(&[]).meshell(&["-c", &program]);
    assert_eq!(printed.success(), "[-3.  -6.5] [3 5 7] [4.  7.5]\n");
}
