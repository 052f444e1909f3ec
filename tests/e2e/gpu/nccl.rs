//! Collectives on NCCL: results and faults on the stand-in, and the interface on the real library.

use std::mem::offset_of;
use std::process::Command;

use meshell_cuda::nccl::{Config, NCCL, Nccl};

use super::support::Gpus;
use crate::pty::Terminal;
use crate::support::{Scratch, meshell, provided, repository, run};

const CTRL_C: &str = "\x03";
const KINDS: [&str; 2] = ["ProcessSession", "ThreadedSession"];

/// Collectives on `odd` take 52 bytes, by which the stand-in knows where to inject a fault.
const ODD_BYTES: &str = "52";
const SITTING: &str = "
import os, signal, time
sess.init_ccl('nccl')
x = sess.scatter(np.arange(4, dtype='float32').reshape(4, 1))
odd = sess.empty((13,), 'float32')
pairs = dict(mesh=(2, 2), mesh_axis=1)
before, pids = sess.allreduce(x), sess.pids
sess.sync()
@tvm.register_global_func('say')
def say(round):
    ms.barrier()
    if ms.rank() == 0:
        print('queued', round)
say = sess.get_global_func('say')
def fails(action):
    try:
        action()
    except RuntimeError as error:
        return type(error).__name__ + ': ' + str(error)
    raise AssertionError('it did not fail')
def state():
    total, pair = sess.allreduce(x), sess.allreduce(x, **pairs)
    return [int(it.worker(rank)[0]) for it in (before, total, pair) for rank in (0, 3)]
";
const SOUND: &str = "[6, 6, 6, 6, 1, 5]";

fn sitting(kind: &str, rest: &str) -> String {
    format!("sess = di.{kind}(4)\n{SITTING}\n{rest}")
}

fn terminal(gpus: &Gpus, kind: &str) -> Terminal {
    let scratch = Scratch::with(&[("setup.py", &sitting(kind, ""))]);
    let mut command = meshell(&["run", "-i", scratch.path("setup.py").to_str().unwrap()]);
    gpus.host(&mut command);
    let mut terminal = Terminal::start(command);
    terminal.wait_for_end(">>>");
    terminal
}

#[test]
fn results_agree_with_numpy() {
    let Some(gpus) = Gpus::new() else { return };
    let program = repository("tests/e2e/gpu/nccl_results.py");
    for arguments in [
        &["ProcessSession", "3"][..],
        &["ThreadedSession", "4", "moves", "views", "chain"],
        &["ThreadedSession", "2", "moves", "chain"],
        &["ProcessSession", "1"],
    ] {
        let arguments = [&["run", program.to_str().unwrap()], arguments].concat();
        assert_eq!(gpus.meshell(&Scratch::with(&[]), &arguments).success(), "all agree\n");
    }
}

#[test]
fn an_error_of_nccl_spoils_what_was_in_flight_and_the_next_line_works() {
    let cell = "
def issue():
    global y, z
    y = z = sess.allreduce(odd)
    z = sess.allreduce(y, op='max', **pairs)
    sess.sync()
for attempt in range(2):
    message = fails(issue)
    assert 'on worker 3' in message and 'an injected failure' in message, message
    for rank in range(4):
        fails(lambda: y.worker(rank))
        fails(lambda: z.worker(rank))
    print(state())
";
    for (kind, fault) in KINDS.iter().flat_map(|kind| [(kind, "ASYNC"), (kind, "CALL")]) {
        let Some(gpus) = Gpus::new() else { return };
        let gpus = gpus.with(&format!("STANDIN_NCCL_{fault}_ERROR"), ODD_BYTES);
        assert_eq!(gpus.script(&sitting(kind, cell)).success(), format!("{SOUND}\n{SOUND}\n"));
    }
}

#[test]
fn a_function_cannot_catch_an_abort_and_return_garbage() {
    let Some(gpus) = Gpus::new() else { return };
    let cell = "
@tvm.register_global_func('careless')
def careless(x):
    y = None
    try:
        y = ms.allreduce(x)
        y.numpy()
    except RuntimeError:
        pass
    return y
y = sess.get_global_func('careless')(odd)
assert 'an injected failure' in fails(sess.sync)
for rank in range(4):
    try:
        assert y.worker(rank) is None
    except RuntimeError:
        pass
print(state())
";
    let gpus = gpus.with("STANDIN_NCCL_ASYNC_ERROR", ODD_BYTES);
    assert_eq!(gpus.script(&sitting(KINDS[0], cell)).success().trim(), SOUND);
}

#[test]
fn ctrl_c_aborts_a_stalled_collective_and_the_next_line_works() {
    let Some(gpus) = Gpus::new() else { return };
    let gpus = gpus.with("STANDIN_NCCL_STALL", ODD_BYTES);
    for kind in KINDS {
        let mut terminal = terminal(&gpus, kind);
        // The second communicator's work is queued behind the first's, which never ends.
        for round in 0..2 {
            terminal.check("state()\r", &format!("{SOUND}\n>>>"));
            let cell =
                format!("y = sess.allreduce(odd); z = sess.allreduce(x, **pairs); say({round})\r");
            terminal.check(&cell, &format!("queued {round}"));
            terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
            let reads = "[fails(lambda: it.worker(r)).count('interrupted') for it in (y, z) \
                         for r in range(4)]\r";
            terminal.check(reads, "[1, 1, 1, 1, 1, 1, 1, 1]\n>>>");
        }
        terminal.check("state(), sess.pids == pids\r", &format!("({SOUND}, True)\n>>>"));
    }
}

#[test]
fn ctrl_c_among_sound_collectives_leaves_the_ranks_in_step() {
    let Some(gpus) = Gpus::new() else { return };
    let mut terminal = terminal(&gpus, KINDS[0]);
    for round in 0..5 {
        let cell = format!(
            "for i in range(10**9): _ = sess.allreduce(x), sess.allgather(x, **pairs), \
             i == 50 and (sess.sync(), print('round', {round}))\r\r"
        );
        terminal.check(&cell, &format!("round {round}"));
        terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
        terminal.check("state()\r", &format!("{SOUND}\n>>>"));
    }
}

#[test]
fn a_worker_killed_in_a_collective_is_replaced() {
    let Some(gpus) = Gpus::new() else { return };
    let cell = "
@tvm.register_global_func('die')
def die(victim):
    ms.barrier()
    if ms.rank() == victim:
        os.kill(os.getpid(), signal.SIGKILL)
die = sess.get_global_func('die')
for victim in (3, 0):
    y = sess.allreduce(odd)
    assert fails(lambda: die(victim)).startswith('WorkerLost')
    assert fails(lambda: y.worker(1)).startswith('WorkerLost')
    assert before.worker(1)[0] == 6
    sess.restart()
    x = sess.scatter(np.arange(4, dtype='float32').reshape(4, 1))
    odd, before = sess.empty((13,), 'float32'), sess.allreduce(x)
    print(state())
";
    let gpus = gpus.with("STANDIN_NCCL_STALL", ODD_BYTES);
    assert_eq!(gpus.script(&sitting(KINDS[0], cell)).success(), format!("{SOUND}\n{SOUND}\n"));
}

#[test]
fn variables_that_would_hang_a_communicator_are_refused() {
    for (name, value) in [("NCCL_COMM_ID", "127.0.0.1:1"), ("NCCL_COMM_BLOCKING", "1")] {
        let Some(gpus) = Gpus::new().map(|gpus| gpus.with(name, value)) else { return };
        gpus.script("di.ProcessSession(2).init_ccl('nccl')").assert_error(1, name);
    }
}

#[test]
fn a_system_error_says_where_to_look() {
    let Some(gpus) = Gpus::new() else { return };
    let gpus = gpus.with("STANDIN_NCCL_CALL_ERROR", ODD_BYTES);
    gpus.script(&sitting("ProcessSession", "sess.allreduce(odd)")).assert_error(1, "/dev/shm");
}

#[test]
fn threads_share_a_gpu_only_where_nccl_allows_it() {
    let script = "
sess = di.ThreadedSession(2)
sess.init_ccl('nccl', 1, 1)
print(sess.allreduce(sess.scatter(np.array([[1], [2]]))).worker(1))
";
    let Some(gpus) = Gpus::new() else { return };
    let gpus = gpus.with("NCCL_MULTI_RANK_GPU_ENABLE", "1");
    gpus.script(script).assert_error(1, "workers 0-1 cannot share cuda:1 as threads");
    let gpus = gpus.with("STANDIN_NCCL_VERSION", "23007");
    assert_eq!(gpus.script(script).success(), "[3]\n");
    let gpus = gpus.with("STANDIN_NCCL_VERSION", "21605");
    gpus.script(script).assert_error(1, "is version 2.16.5, and 2.18 is the least");
}

#[test]
fn the_real_library_has_every_symbol_and_the_layout_that_is_used() {
    let Some(wheels) = provided("MESHELL_TEST_CUDA_WHEELS") else { return };
    let library = NCCL.find_from(&wheels, "lib", &[NCCL.file]).unwrap();
    let uses = Nccl::SYMBOLS.iter().map(|name| format!("(void*){name}, ")).collect::<String>();
    let offsets = [
        ("size", offset_of!(Config, size)),
        ("magic", offset_of!(Config, magic)),
        ("version", offset_of!(Config, version)),
        ("blocking", offset_of!(Config, blocking)),
        ("cgaClusterSize", offset_of!(Config, cga_cluster_size)),
        ("minCTAs", offset_of!(Config, min_ctas)),
        ("maxCTAs", offset_of!(Config, max_ctas)),
        ("netName", offset_of!(Config, net_name)),
        ("splitShare", size_of::<Config>()),
    ];
    let offsets: String = (offsets.iter())
        .map(|(field, at)| format!("static_assert(offsetof(ncclConfig_t, {field}) == {at});\n"))
        .collect();
    let Config { magic, min_ctas, .. } = Config::NON_BLOCKING;
    let source = format!(
        "#include <nccl.h>\n#include <cstddef>\n{offsets}
        constexpr ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        static_assert(config.magic == {magic} && config.minCTAs == {min_ctas});
        static_assert(sizeof(ncclUniqueId) == 128 && ncclInProgress == 7);
        void* used[] = {{{uses}}};
        int main() {{}}"
    );
    let scratch = Scratch::with(&[("check.cc", &source)]);
    let mut compile = Command::new("c++");
    for wheel in ["cu13", "nccl"] {
        compile.arg("-I").arg(wheels.join("nvidia").join(wheel).join("include"));
    }
    compile.args([scratch.path("check.cc"), library]).arg("-o").arg(scratch.path("check"));
    run(&mut compile).success();
}

/// NCCL reads its settings from the environment, so the check runs in a process of its own.
#[test]
fn the_real_library_gives_its_version_and_unique_ids() {
    let Some(wheels) = provided("MESHELL_TEST_CUDA_WHEELS") else { return };
    let home = wheels.join("nvidia/nccl");
    if std::env::var_os("NCCL_HOME").is_none_or(|it| it != home) {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]);
        again.env("NCCL_HOME", home).env("NCCL_SOCKET_IFNAME", "lo").env_remove("NCCL_COMM_ID");
        return assert!(run(&mut again).success().contains("1 passed"));
    }
    let nccl = Nccl::usable().unwrap();
    assert!(nccl.library.path().starts_with(home));
    let pinned = std::fs::read_to_string(repository("tests/requirements-cuda.txt")).unwrap();
    assert!(pinned.contains(&format!("nvidia-nccl-cu13=={}", nccl.version().unwrap())));
    let ids = [nccl.unique_id().unwrap(), nccl.unique_id().unwrap()];
    assert_ne!(ids[0], ids[1]);
    assert!(ids[0].windows(4).any(|bytes| bytes == [127, 0, 0, 1]));
}
