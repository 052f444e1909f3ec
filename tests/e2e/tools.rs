//! Comparing and checking sharded values. The transcripts in `tests/transcripts/tools` have the
//! planted faults, and these tests take them to the other kinds of session.

use crate::support::{Scratch, files_in, repository};
use crate::transcripts::replay_with;

fn replay_on(session: &str) {
    let files = files_in(&repository("tests/transcripts/tools"), "txt");
    replay_with(files, |_, text| text.replace("ProcessSession(4)", session), Scratch::meshell);
}

fn run(script: &str) -> String {
    Scratch::with(&[("script.py", script)]).meshell(&["run", "script.py"]).success().to_owned()
}

#[test]
fn the_tools_work_on_threads() {
    replay_on("ThreadedSession(4)");
}

#[test]
fn the_tools_work_across_nodes() {
    replay_on("SocketSession(2, 2, launcher='local')");
}

#[test]
fn every_layout_is_found_and_one_wrong_element_is_placed() {
    let script = r#"
import itertools
sess, rng, tried = di.ThreadedSession(6), np.random.default_rng(1), 0
for mesh, shape in [((1,), (2,)), ((3,), ()), ((5,), (3, 7)), ((2, 3), (5, 2)), ((3, 2), (4,))]:
    entries = ["R", "P"] + [f"S[{axis}]" for axis in range(len(shape))]
    for placement in itertools.product(entries, repeat=len(mesh)):
        a = np.asarray(rng.standard_normal(shape), "float32")
        parts = sess.distribute(a, mesh, ", ".join(placement)).local
        report = ms.compare(parts, a)
        assert report.ok, (mesh, placement, report)
        assert (sess.from_local(parts, report.mesh, report.placement).numpy() == a).all()
        index = tuple(int(rng.integers(extent)) for extent in shape)
        a[index] += 0.01
        report = ms.compare(parts, a)
        assert not report.ok and report.index == index, (mesh, placement, index, report)
        tried += 1
print(tried)
"#;
    assert_eq!(run(script), "34\n");
}

#[test]
fn an_interrupt_leaves_no_watcher_behind() {
    let script = r#"
sess = di.ThreadedSession(2)
x = sess.scatter(np.ones((2, 2)))
@tvm.register_global_func("test.fresh")
def fresh(x):
    y = x * 1
    return x
def stopped(x):
    y = sess.get_global_func("test.fresh")(x)
    raise KeyboardInterrupt
for tool in (lambda: ms.find_nan(stopped, x), lambda: ms.check(stopped, fresh, x)):
    try:
        tool()
    except KeyboardInterrupt:
        print("stopped")
@tvm.register_global_func("test.large")
def large():
    # A watcher would copy this view, which no memory can hold.
    view = np.broadcast_to(np.ones(1), (1 << 45,))
    return view.reshape(-1).size
print(sess.get_global_func("test.large")().worker(1) == 1 << 45)
"#;
    assert_eq!(run(script), "stopped\nstopped\nTrue\n");
}
