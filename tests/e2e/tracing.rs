//! `ms.trace`: whom it names, what it saves, and its limits.

use crate::gpu::support::Gpus;
use crate::support::{Scratch, python, run};

const KINDS: [&str; 2] = ["ProcessSession(3)", "ThreadedSession(3)"];

/// The lags are far longer than a busy machine's delays.
const STEP: &str = r#"
import time
@tvm.register_global_func("step")
def step(x, slow):
    time.sleep(1.5 if slow in (ms.rank(), "all") else 0)
    return ms.allreduce(x)
step = sess.get_global_func("step")
x = sess.scatter(np.ones((3, 4), "float32"))
"#;

fn script(session: &str, body: &str) -> Scratch {
    let scratch = Scratch::with(&[("script.py", &format!("sess = di.{session}{STEP}{body}"))]);
    scratch.meshell(&["run", "script.py"]).success();
    scratch
}

#[test]
fn the_slow_worker_is_named_and_the_others_wait_for_it() {
    let body = r#"
report = ms.trace(step, x, 1)
assert report.straggler == 1, report
assert report.result.worker(2).tolist() == [3] * 4
assert report.compute[1] >= 1.5 and report.duration >= 1.5
assert min(report.waiting[0], report.waiting[2]) > 0.75 > report.waiting[1], report
assert "worker 1 is the straggler" in repr(report) and "step at line 10" in repr(report)
ends = {}
for worker in range(3):
    own = [event for event in report.events if event["worker"] == worker]
    steps = [(event["kind"], event["name"], event["line"]) for event in own]
    collective = ("allreduce(sum) float32 (4,)", 6)
    compute = ("compute", "step", 10)
    assert steps == [compute, ("waiting", *collective), ("communication", *collective), compute], steps
    for earlier, later in zip(own, own[1:]):
        assert earlier["start"] + earlier["duration"] <= later["start"] + 1e-9
    assert own[0]["start"] >= 0 and own[-1]["start"] + own[-1]["duration"] <= report.duration + 1e-9
    # On one clock, nobody's wait ends before the straggler has slept.
    assert own[2]["start"] > 1.25, report
"#;
    KINDS.iter().for_each(|kind| drop(script(kind, body)));
}

#[test]
fn nobody_is_named_when_all_take_as_long_or_only_some_have_work() {
    let body = r#"
@tvm.register_global_func("pair")
def pair():
    if ms.rank() < 2:
        time.sleep(2)
        ms.sendrecv(1, to=1 - ms.rank(), src=1 - ms.rank())
for report in ms.trace(step, x, "all"), ms.trace(sess.get_global_func("pair")):
    assert report.straggler is None and "no straggler" in repr(report), report
"#;
    script(KINDS[0], body);
}

#[test]
fn python_reads_the_saved_trace() {
    let Some(mut python) = python() else { return };
    let body = r#"
name = 'a "quoted" <b>name\\'
tvm.register_global_func(name)(lambda x: ms.allgather(x))
ms.trace(sess.get_global_func(name), x).save("trace.json")
"#;
    let check = r#"
import json
events = json.load(open("trace.json"))["traceEvents"]
names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
assert names == {worker: f"worker {worker}" for worker in range(3)}
for worker in range(3):
    spans = [event for event in events if event["ph"] == "X" and event["pid"] == worker]
    assert [span["cat"] for span in spans] == ["compute", "waiting", "communication", "compute"]
    assert spans[2]["name"] == "allgather float32 (4,)" and spans[2]["args"] == {"line": 11}
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-3 for a, b in zip(spans, spans[1:]))
"#;
    let scratch = script(KINDS[0], body);
    run(python.args(["-c", check]).current_dir(scratch.path(""))).success();
}

#[test]
fn a_long_trace_keeps_counting_after_its_last_span() {
    let source = r#"
sess = di.ProcessSession(1)
@tvm.register_global_func("many")
def many():
    for _ in range(40_000):
        ms.barrier()
report = ms.trace(sess.get_global_func("many"))
assert len(report.events) == 100_000
print(report)
"#;
    let scratch = Scratch::with(&[("script.py", source)]);
    let finished = scratch.meshell(&["run", "script.py"]);
    let text = finished.success();
    assert!(
        text.lines().any(|line| line.contains("barrier") && line.contains(" 40000 ")),
        "{text}"
    );
    assert!(text.contains("A timeline ends after 100000 spans"), "{text}");
}

#[test]
fn a_recording_replays() {
    let cells =
        "sess = di.ProcessSession(2)\nms.trace(sess.empty, (4,), 'int8')\n%record out.txt\n";
    let transcript: String = cells.lines().map(|cell| format!(">>> {cell}\n")).collect();
    let scratch = Scratch::with(&[("in.txt", &transcript)]);
    scratch.meshell(&["replay", "--bless", "in.txt"]).success();
    assert!(scratch.read("out.txt").contains("'int8')\nTrace of 2 workers over ...\n"));
    scratch.meshell(&["replay", "out.txt"]).success();
}

#[test]
fn a_notebook_gets_an_image_and_names_stay_text() {
    let source = "import time\nsess = di.ProcessSession(2)\n\
        tvm.register_global_func('<b>nap')(lambda: time.sleep(0.2))\n\
        ms.trace(sess.get_global_func('<b>nap'))";
    let notebook = serde_json::json!({
        "nbformat": 4, "nbformat_minor": 5, "metadata": {},
        "cells": [{
            "cell_type": "code", "id": "a", "metadata": {}, "execution_count": null,
            "outputs": [], "source": source,
        }],
    });
    let scratch = Scratch::with(&[("trace.ipynb", &notebook.to_string())]);
    scratch.meshell(&["replay", "--bless", "trace.ipynb"]).success();
    let saved = scratch.read("trace.ipynb");
    assert!(saved.contains("timelines of 2 workers") && saved.contains("&lt;b&gt;nap"), "{saved}");
    scratch.meshell(&["replay", "trace.ipynb"]).success();
}

#[test]
fn on_gpus_it_says_what_it_measures() {
    let Some(gpus) = Gpus::new() else { return };
    let source = r#"
sess = di.ProcessSession(2)
sess.init_ccl("nccl")
x = sess.scatter(np.ones((2, 4), "float32"))
report = ms.trace(sess.allreduce, x)
assert {"GPU work", "allreduce(sum) float32 (4,)"} <= {event["name"] for event in report.events}
print(report)
"#;
    assert!(gpus.script(source).success().contains("These are the host's times"));
}
