//! Worker functions in Rust: linked into a program, and compiled from cells.

mod manual;

use meshell_api::worker::{Tensor, View, ViewMut, Worker};
use meshell_api::{Among, Array, ArrayView, DRef, ErrorKind, ReduceOp, Result, Session, Value};
use meshell_api::{Interrupt, worker_fn};
use meshell_exec::worker_fn::register;
use meshell_session::SessionBuilder;
use std::fs;
use std::sync::LazyLock;

use crate::pty::{CTRL_C, CTRL_D, Terminal};
use crate::support::{Scratch, finish, meshell, start};

static INTERRUPT: LazyLock<Interrupt> = LazyLock::new(Interrupt::new);

fn add(mut into: ViewMut<i32>, from: &[i32], times: Option<u8>) {
    let times = i32::from(times.unwrap_or(1));
    into.iter_mut().zip(from).for_each(|(into, from)| *into += from * times);
}

type Collected =
    (Tensor<i32>, Tensor<i32>, Tensor<i32>, Tensor<i32>, Tensor<i32>, Option<Tensor<i32>>);

fn collectives(worker: &Worker, x: View<i32>) -> Result<Collected> {
    worker.barrier()?;
    let only_on_root = if worker.rank() == 1 { &x[..] } else { &[] };
    Ok((
        worker.allreduce(&x, ReduceOp::Max)?,
        worker.allgather(&x[1..])?,
        worker.reduce_scatter(&x.to_vec(), ReduceOp::Sum)?,
        worker.all_to_all(&worker.tensor(&x, &[3, 1])?)?,
        worker.scatter(only_on_root, 1)?,
        worker.gather(&x[..1], 2)?,
    ))
}

fn in_place(worker: &Worker, x: &mut [i32]) -> Result<(Vec<i32>, Tensor<i32>)> {
    let (rank, workers) = (worker.rank(), worker.world_size());
    let mut own = vec![x[0], 0];
    worker.broadcast(&mut own[..1], 2)?;
    match rank {
        0 => worker.send(&x[2..], 1)?,
        1 => worker.recv(&mut own[1..], 0)?,
        _ => {}
    }
    let previous =
        worker.sendrecv(&x[..1], (rank + 1) % workers, (rank + workers - 1) % workers)?;
    let ends = worker.among(&Among::Sets(vec![vec![0, 2]]));
    ends.allreduce_in_place(&mut x[1..], ReduceOp::Sum)?;
    Ok((own, previous))
}

fn describe(shape: Vec<usize>, text: &str, flag: bool, number: f64) -> Result<String, String> {
    if flag { Ok(format!("{shape:?} {text} {number}")) } else { Err(format!("no {text}")) }
}

fn fail_on_one(worker: &Worker, x: &mut [i32]) -> Result<()> {
    assert!(worker.rank() != 1, "worker {} gives up", worker.rank());
    worker.allreduce_in_place(x, ReduceOp::Sum)
}

fn spin(worker: &Worker) -> i32 {
    if worker.rank() == 0 {
        INTERRUPT.raise();
    }
    while !worker.is_interrupted() {
        std::thread::yield_now();
    }
    7
}

fn setup(worker: &meshell_session::Worker) {
    register(worker, "add", worker_fn!(add(into, from, times)));
    register(worker, "collectives", worker_fn!(collectives(worker, x)));
    register(worker, "in_place", worker_fn!(in_place(worker, x)));
    register(worker, "describe", worker_fn!(describe(shape, text, flag, number)));
    register(worker, "fail_on_one", worker_fn!(fail_on_one(worker, x)));
    register(worker, "spin", worker_fn!(spin(worker)));
}

/// Three workers, of which worker `w` holds `[10w + 1, 10w + 2, 10w + 3]`.
fn rows() -> (Session, DRef) {
    let session = SessionBuilder::new(3).threads(setup).unwrap();
    let rows = ArrayView::new(&[1, 2, 3, 11, 12, 13, 21, 22, 23], &[3, 3]).unwrap();
    let rows = session.scatter(rows, None, true).unwrap();
    (session, rows)
}

fn shown(value: Value) -> String {
    match value {
        Value::Tensor(array) => format!("{:?}{:?}", array.shape(), array.to_vec::<i32>().unwrap()),
        Value::Tuple(items) => items.into_iter().map(shown).collect::<Vec<_>>().join(" "),
        other => format!("{other:?}"),
    }
}

fn on(worker: usize, value: &DRef) -> String {
    shown(value.debug_get_from_remote(worker).unwrap())
}

#[track_caller]
fn assert_fails(session: &Session, function: &str, args: &[Value], expected: &str) {
    let _result = session.call(function, args).unwrap();
    let error = session.sync().unwrap_err();
    assert!(error.kind == ErrorKind::Worker && error.message.contains(expected), "{error}");
}

#[test]
fn collectives_take_views_slices_vectors_and_tensors() {
    let (session, x) = rows();
    let results = session.call("collectives", &[(&x).into()]).unwrap();
    let common = "[3][21, 22, 23] [6][2, 3, 12, 13, 22, 23]";
    assert_eq!(on(0, &results), format!("{common} [1][33] [3, 1][1, 11, 21] [][11] None"));
    assert_eq!(
        on(2, &results),
        format!("{common} [1][39] [3, 1][3, 13, 23] [][13] [3, 1][1, 11, 21]")
    );

    let results = session.call("in_place", &[(&x).into()]).unwrap();
    assert_eq!(
        [0, 1].map(|worker| on(worker, &results)),
        ["[2][21, 0] [1][21]", "[2][21, 3] [1][1]"]
    );
    assert_eq!(
        [0, 1, 2].map(|worker| on(worker, &x)),
        ["[3][1, 24, 26]", "[3][11, 12, 13]", "[3][21, 24, 26]"]
    );
}

#[test]
fn a_refused_call_says_why_and_leaves_its_tensors_sound() {
    let (session, x) = rows();
    let ones = Value::Tensor(Array::new(vec![1; 3], &[3]).unwrap());
    let floats = Value::Tensor(Array::new(vec![1f32; 3], &[3]).unwrap());
    let refused = |rest: &[Value], expected| {
        assert_fails(&session, "add", &[&[Value::from(&x)], rest].concat(), expected);
    };
    refused(&[], "TypeError: it takes 2 to 3 arguments (into, from, times) but got 1");
    refused(&[floats], "from must be a tensor of int32, not a tensor of float32");
    refused(&[Value::None], "from must be a tensor of int32, not None");
    refused(&[(&x).into()], "into is mutable, and its memory overlaps that of from");
    refused(
        &[ones.clone(), Value::Int(256)],
        "OverflowError: times is 256, which does not fit uint8",
    );
    refused(&[ones.clone(), Value::Float(1.0)], "times must be an int, not float");

    session.call("add", &[(&x).into(), ones.clone()]).unwrap();
    session.call("add", &[(&x).into(), ones, Value::Int(100)]).unwrap();
    assert_eq!(on(1, &x), "[3][112, 113, 114]");
}

#[test]
fn scalars_and_errors_pass_both_ways() {
    let (session, _) = rows();
    let args = |flag| [Value::Shape(vec![2, 0]), "né".into(), Value::Bool(flag), Value::Int(3)];
    assert_eq!(on(0, &session.call("describe", &args(true)).unwrap()), "Str(\"[2, 0] né 3\")");
    assert_fails(&session, "describe", &args(false), "RuntimeError: no né");
}

#[test]
fn a_panic_is_blamed_on_its_own_worker() {
    let (session, x) = rows();
    let expected = "failed on worker 1: panic: worker 1 gives up\n  at line";
    assert_fails(&session, "fail_on_one", &[(&x).into()], expected);
    assert!(x.debug_get_from_remote(1).is_err());
    session.sync().unwrap();
}

#[test]
fn a_function_that_saw_an_interrupt_has_no_result() {
    let session = SessionBuilder::new(1).interrupt(INTERRUPT.clone()).threads(setup).unwrap();
    let result = session.call("spin", &[]).unwrap();
    assert_eq!(session.sync().unwrap_err().kind, ErrorKind::Interrupted);
    assert!(result.debug_get_from_remote(0).unwrap_err().message.contains("was interrupted"));
}

const SPIN: &str = "%%rust
#[worker_fn]
fn spin(worker: &Worker, forever: bool) -> Result<String> {
    if forever && worker.rank() == 1 { println!(\"{}\", \"SPINNING\".to_lowercase()); }
    while forever { worker.check_interrupt()?; }
    Ok(format!(\"{} of {}\", worker.rank(), worker.allreduce(&[1], ReduceOp::Sum)?[0]))
}";

const MISTAKEN: &str = "%%rust
let unrelated = 1;
#[worker_fn]
fn spin(x: &[f32]) -> f32 { x[0] + x.len() }";

#[test]
fn a_cells_function_reaches_a_node_that_has_no_compiler_and_none_of_our_files() {
    let (ours, theirs) = (Scratch::with(&[]), Scratch::with(&[]));
    let token = ("MESHELL_TOKEN", "only-this-test-knows-this");
    let cache = ours.path("cache");
    let mut terminal = Terminal::repl_with(&[token, ("XDG_CACHE_HOME", cache.to_str().unwrap())]);
    let paste = |cell| format!("\x1b[200~{cell}\x1b[201~\x1b\r");
    terminal.check(&paste(SPIN), "}\n>>>");
    terminal.send(&paste(MISTAKEN));
    terminal.wait_for("CompileError: cannot add `usize` to `f32`");
    terminal.wait_for_end(">>>");
    let screen = terminal.screen();
    let pointed = "4 | fn spin(x: &[f32]) -> f32 { x[0] + x.len() }\n";
    let marks = screen.split_once(pointed).map(|(_, below)| below.find('^'));
    assert_eq!(marks, Some(pointed.find('+')), "{screen}");
    fs::remove_dir_all(cache.join("meshell/rust-functions")).unwrap();

    terminal.send("sess = di.SocketSession(2, 1, 1, '127.0.0.1', 0)\r");
    terminal.wait_for("s: waiting for node 1");
    let screen = terminal.screen();
    let address = screen.rsplit_once("meshell node ").unwrap().1.lines().next().unwrap();
    let mut node = meshell(&["node", address]);
    let node = start(node.env_clear().envs([token]).env("TMPDIR", theirs.path("")));
    terminal.wait_for_end("node 1 has joined\n>>>");

    terminal.send("spin = sess.get_global_func('spin'); spin(True)\r");
    terminal.wait_for("[worker 1] spinning");
    terminal.send(CTRL_C);
    terminal.wait_for("KeyboardInterrupt");
    terminal.wait_for_end(">>>");
    terminal.check("spin(False).worker(1)\r", "'1 of 2'\n>>>");
    terminal.send(CTRL_D);
    finish(node).success();
    assert_eq!(fs::read_dir(theirs.path("")).unwrap().count(), 0);
}
