//! Getting nodes into a session, and keeping everybody else out.

mod link;
mod ssh;
mod tasks;
mod waiting;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::gpu::support::Gpus;
use crate::support::{DEADLINE, Scratch, finish, meshell, next_line, run, start};

const TOKEN: &str = "only-the-launcher-tests-know-this";

/// Uses the four workers of `sess`, loses one, and goes on. It pauses once, to be looked at.
const SITTING: &str = "
import os, signal
@tvm.register_global_func('surroundings')
def surroundings():
    return f'{ms.rank()} {os.getcwd()} {os.environ.get(\"NCCL_NOTE\")}'
def check():
    total = sess.allreduce(sess.scatter(np.arange(4)))
    found = sess.get_global_func('surroundings')()
    for rank in range(4):
        assert total.worker(rank) == 6
        assert found.worker(rank) == f'{rank} {os.getcwd()} a b;$c', found.worker(rank)
check()
before = sess.pids
os.kill(before[3], signal.SIGKILL)
try:
    sess.sync()
    raise AssertionError('nothing was lost')
except WorkerLost:
    sess.restart()
check()
print(*before, *sess.pids, flush=True)
input()
";

/// meshell with the tests' secret, and no other.
fn with_token(arguments: &[&str]) -> Command {
    let mut command = meshell(arguments);
    command.env("MESHELL_TOKEN", TOKEN);
    command
}

/// A cell that makes `sess` of two nodes of two workers, on loopback.
fn session(options: &str) -> String {
    format!("sess = di.SocketSession(2, 2, host='127.0.0.1', {options})\n")
}

/// Runs [`SITTING`] on a launched session, and returns which ranks the restart replaced.
fn sit(options: &str, prepare: impl FnOnce(&mut Command)) -> Vec<usize> {
    let folder = Scratch::with(&[("it's a $folder/script.py", &(session(options) + SITTING))]);
    let mut command = with_token(&["run", "script.py"]);
    prepare(command.current_dir(folder.path("it's a $folder")).env("NCCL_NOTE", "a b;$c"));
    let mut controller = start(&mut command);
    let line = next_line(&mut controller);
    let pids: Vec<u32> = line.split(' ').filter_map(|pid| pid.parse().ok()).collect();
    let lines = command_lines();
    // A controller that has failed is reported by its status.
    controller.stdin.take().unwrap().write_all(b"\n").ok();
    assert_eq!(finish(controller).success(), "");
    assert!(lines.iter().any(|line| line.contains("--launched-by")));
    assert!(!lines.iter().any(|line| line.contains(TOKEN)));
    assert_all_end(&pids);
    (0..4).filter(|&rank| pids[rank] != pids[4 + rank]).collect()
}

/// What `ps` would show.
fn command_lines() -> Vec<String> {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    lines.map(|line| String::from_utf8_lossy(&line).into_owned()).collect()
}

#[track_caller]
fn assert_all_end(pids: &[u32]) {
    let is_running = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    let start = Instant::now();
    while pids.iter().any(is_running) {
        assert!(start.elapsed() < DEADLINE / 5, "one of {pids:?} is left");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Makes the file `name` of `folder` a program.
fn executable(folder: &Scratch, name: &str) -> PathBuf {
    fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    folder.path(name)
}

/// Checks the GPU that each worker of a launched session takes against the cell's expression
/// `expected`, which the worker evaluates.
fn assert_gpus(options: &str, expected: &str, prepare: impl FnOnce(&mut Command)) {
    let Some(gpus) = Gpus::new() else { return };
    let cell = session(options)
        + &format!(
            "import os\n\
             sess.init_ccl('nccl')\n\
             @tvm.register_global_func('device')\n\
             def device(x): return str(x.device) + ' cuda:' + str({expected})\n\
             found = sess.get_global_func('device')(sess.empty((1,), 'float32'))\n\
             for rank in range(4): print(found.worker(rank))"
        );
    let mut command = with_token(&["-c", &cell]);
    prepare(gpus.host(&mut command));
    let finished = run(&mut command);
    let mut lines: Vec<&str> = finished.success().lines().collect();
    lines.sort();
    assert_eq!(lines, [0, 1, 2, 3].map(|gpu| format!("cuda:{gpu} cuda:{gpu}")));
}

#[test]
fn local_nodes_serve_and_only_a_lost_worker_is_replaced() {
    assert_eq!(sit("launcher='local'", |_| {}), [3]);
}

#[test]
fn local_nodes_do_not_share_gpus() {
    assert_gpus("launcher='local'", "ms.rank()", |_| {});
}

#[test]
fn a_launched_session_needs_no_home() {
    let cell = session("launcher='local'") + "sess.num_workers";
    let mut command = meshell(&["-c", &cell]);
    command.env_remove("HOME").env_remove("XDG_CONFIG_HOME").env_remove("MESHELL_TOKEN");
    assert_eq!(run(&mut command).success(), "4\n");
}

#[test]
fn a_launchers_failure_is_shown_with_its_output_and_without_the_secret() {
    let script = "#!/bin/sh\necho \"no such partition\" >&2\necho \"saw $MESHELL_TOKEN\"\nexit 7\n";
    let folder = Scratch::with(&[("srun", script)]);
    let cell = session("launcher='srun'");
    let with_srun = |path| run(with_token(&["-c", &cell]).env("MESHELL_SRUN", path));
    with_srun(executable(&folder, "srun")).assert_error(
        1,
        "srun exited with status 7 before all workers had joined\n  no such partition\n  saw <secret>",
    );
    with_srun(folder.path("absent")).assert_error(1, "set MESHELL_SRUN to its path");
}
