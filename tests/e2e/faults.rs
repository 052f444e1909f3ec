//! Faults that need a terminal or a second process: Ctrl-C, stopped workers, a dying controller.
//! The others are in `tests/transcripts/` and in the session crate's tests.

use std::fs;
use std::time::Duration;

use crate::pty::Terminal;
use crate::support::{Scratch, before_deadline, finish, meshell, next_line, send_signal, start};

const CTRL_C: &str = "\x03";
const PROCESSES: &str = "ProcessSession(2)";
const NODES: &str = "SocketSession(2, 1, launcher='local')";
const KINDS: [&str; 3] = [PROCESSES, "ThreadedSession(2)", NODES];

const FUNCTIONS: &str = "
import time
@tvm.register_global_func('stall')
def stall(how, x):
    x += 1
    if ms.rank() == 0:
        print('started')
        if how == 'collective':
            ms.allreduce(x)
    while how == 'stubborn':
        try:
            time.sleep(100)
        except KeyboardInterrupt:
            pass
    while how == 'matmul':
        np.ones((3000, 3000)) @ np.ones((3000, 3000))
    if how == 'flood':
        print('more\\n' * 100_000 * ms.rank(), end='')
        ms.barrier()
        print('flooded')
    while how == 'loop':
        pass
    time.sleep(1000)
stall = sess.get_global_func('stall')
x = sess.scatter(np.array([[1], [2]]))
pids = sess.pids
";

/// A REPL with a session of two workers, `x`, and the function `stall`.
fn sitting(kind: &str) -> Terminal {
    let script = format!("sess = di.{kind}\n{FUNCTIONS}");
    let scratch = Scratch::with(&[("setup.py", &script)]);
    let mut command = meshell(&["run", "-i", scratch.path("setup.py").to_str().unwrap()]);
    command.env("MESHELL_TOKEN", crate::sockets::TOKEN);
    let mut terminal = Terminal::start(command);
    terminal.wait_for_end(">>>");
    terminal
}

fn assert_works(terminal: &mut Terminal) {
    terminal.check("sess.allreduce(x).worker(1), sess.pids == pids\r", "(array([3]), True)\n>>>");
}

fn worker_pid(terminal: &mut Terminal, worker: usize) -> u32 {
    terminal.check(&format!("print(pids[{worker}], 'is', 'its id')\r"), "is its id\n>>>");
    let screen = terminal.screen();
    screen.lines().rev().nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

fn state(pid: u32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

fn wait_for_state(pid: u32, wanted: &[Option<char>]) {
    // Each worker leads its own process group.
    before_deadline(pid, || {
        while !wanted.contains(&state(pid)) {
            std::thread::sleep(Duration::from_millis(5));
        }
    });
}

#[test]
fn ctrl_c_stops_a_worker_function_wherever_it_is() {
    for kind in KINDS {
        let mut terminal = sitting(kind);
        for how in ["loop", "sleep", "collective", "matmul", "stubborn"] {
            terminal.check(
                &format!("y = sess.broadcast(np.zeros(1)); stall('{how}', y)\r"),
                "[worker 0] started",
            );
            terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
            terminal.check("y.worker(0)\r", "was interrupted\n>>>");
            assert!(terminal.screen().contains("this tensor is half written on worker 0"));
            assert_works(&mut terminal);
        }
    }
}

#[test]
fn ctrl_c_drops_a_long_queue() {
    for kind in KINDS {
        let mut terminal = sitting(kind);
        terminal.check("y = sess.broadcast(np.zeros(1))\r", "(1))\n>>>");
        terminal.check("while True: last = stall('sleep', y)\r\r", "[worker 0] started");
        terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
        terminal.check("last.worker(1)\r", "was interrupted\n>>>");
        assert_works(&mut terminal);
    }
}

#[test]
fn ctrl_c_in_the_cell_itself_drops_its_calls_too() {
    for busy in ["time.sleep(1000)", "sum(iter(int, 1))"] {
        let mut terminal = sitting(PROCESSES);
        let cell = format!("y = stall('sleep', 0); print('is' + 'sued'); {busy}\r");
        terminal.check(&cell, "issued");
        terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
        assert_works(&mut terminal);
    }
}

#[test]
fn a_stopped_worker_is_named_and_a_second_ctrl_c_ends_it() {
    let mut terminal = sitting(PROCESSES);
    let pid = worker_pid(&mut terminal, 1);
    send_signal(pid, libc::SIGSTOP);
    wait_for_state(pid, &[Some('T')]);
    terminal.send("sess.allreduce(x)\r");
    terminal.wait_for("worker 1 stopped; worker 0 waiting for 1");
    terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
    assert!(terminal.screen().contains("did not stop; a second Ctrl-C ends it"));
    terminal.send("%workers\r");
    terminal.wait_until("the table", |terminal| {
        let screen = terminal.screen();
        screen.contains("allreduce(sum) of 1 int64")
            && screen.contains("stopped")
            && screen.ends_with(">>>")
    });
    terminal.send(CTRL_C);
    terminal.wait_for("ended worker 1, which would not stop");
    terminal.wait_for_end(">>>");
    terminal.check(
        "sess.restart(); sess.allreduce(sess.broadcast(x.worker(0))).worker(1)\r",
        "array([2])\n>>>",
    );
}

const WAIT: &str = "tvm.register_global_func('w', lambda f: ms.signal(f, 1, 0) if ms.rank() \
                    else ms.wait(f, 1)); flag = sess.symmetric((1,), 'int32'); 6 * 7\r";

#[test]
fn a_wait_for_a_stopped_workers_signal_is_shown_and_is_no_deadlock() {
    for kind in [PROCESSES, NODES] {
        let mut terminal = sitting(kind);
        terminal.check(WAIT, "42\n>>>");
        let pid = worker_pid(&mut terminal, 1);
        terminal.check("w = sess.get_global_func('w'); 7 * 7\r", "49\n>>>");
        send_signal(pid, libc::SIGSTOP);
        wait_for_state(pid, &[Some('T')]);
        terminal.send("_ = w(flag); flag.worker(0)\r");
        terminal.wait_for("worker 1 stopped; worker 0 waiting for a signal in wait(flag >= 1)");
        send_signal(pid, libc::SIGCONT);
        terminal.wait_for_end("array([1], dtype=int32)\n>>>");
    }
}

#[test]
fn ctrl_c_stops_a_wait_for_a_signal() {
    for kind in KINDS {
        let mut terminal = sitting(kind);
        terminal.check(&WAIT.replace("ms.signal(f, 1, 0)", "time.sleep(1000)"), "42\n>>>");
        terminal.send("sess.get_global_func('w')(flag)\r");
        terminal.wait_for("s: worker 1 busy");
        terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
        terminal.check("flag.worker(0)\r", "array([0], dtype=int32)\n>>>");
        assert_works(&mut terminal);
    }
}

#[test]
fn a_long_wait_names_the_line_and_shutting_down_can_be_called_off() {
    for kind in KINDS {
        let mut terminal = sitting(kind);
        terminal.send("y = stall('sleep', 0); sess.shutdown()\r");
        terminal.wait_for("workers 0-1 busy with line 1 of <cell 1>: y = stall('sleep', 0)");
        terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
        assert_works(&mut terminal);
    }
}

#[test]
fn ctrl_c_does_not_wait_for_all_that_was_printed() {
    for kind in KINDS {
        let mut terminal = sitting(kind);
        terminal.send("stall('flood', 0)\r");
        terminal.wait_until("the flood", |terminal| terminal.raw().contains("flooded"));
        terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
        // On a slow machine, the lines were overdue and all shown before the interrupt.
        let raw = terminal.raw();
        assert!(raw.contains("more lines that the workers printed") || raw.contains("1] flooded"));
        assert_works(&mut terminal);
    }
}

#[test]
fn ctrl_c_stops_a_load_and_a_restart() {
    for kind in [PROCESSES, NODES] {
        let scratch = Scratch::with(&[]);
        let file = scratch.path("big.npy");
        let load = format!("w = sess.load({file:?}, mesh=(2,), placement='R')");
        let mut terminal = sitting(kind);
        terminal
            .check(&format!("np.save({file:?}, np.ones(2**24, 'float32')); 6 * 7\r"), "42\n>>>");
        let replace = "__import__('os').kill(sess.pids[1], 9); sess.restart()";
        for (work, word) in [(load.as_str(), "loading"), (replace, "restarting")] {
            let cell = format!("for i in range(10**9): {work}; i or print('{word}'.upper())\r\r");
            terminal.check(&cell, &word.to_uppercase());
            terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
            terminal.check("sess.restart(); int(w.local.worker(1).sum())\r", "16777216\n>>>");
        }
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build has ms._panic")]
fn a_panic_fails_only_its_cell_and_prints_nothing_else() {
    for kind in KINDS {
        let mut terminal = sitting(kind);
        terminal.check("ms._panic()\r", "Your variables are still there.\n>>>");
        terminal.check(
            "tvm.register_global_func('f', lambda: ms._panic()); sess.get_global_func('f')()\r",
            "failed on workers 0-1: panic: this is only a test\n>>>",
        );
        assert!(!terminal.raw().contains("RUST_BACKTRACE"), "{}", terminal.screen());
        assert_works(&mut terminal);
    }
}

#[test]
fn no_worker_outlives_its_controller() {
    let program = format!(
        "sess = di.ProcessSession(2)\n{FUNCTIONS}\nprint(*pids, flush=True)\nstall('loop', x)\ninput()"
    );
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGHUP, libc::SIGINT] {
        let temporary = Scratch::with(&[]);
        let mut controller = start(meshell(&["-c", &program]).env("TMPDIR", temporary.path("")));
        let pids: Vec<u32> =
            next_line(&mut controller).split(' ').map(|pid| pid.parse().unwrap()).collect();
        send_signal(pids[1], libc::SIGSTOP);
        let _input = controller.stdin.take();
        send_signal(controller.id(), signal);
        finish(controller);
        pids.into_iter().for_each(|pid| wait_for_state(pid, &[None, Some('Z')]));
        assert_eq!(fs::read_dir(temporary.path("")).unwrap().count(), 0);
    }
}

#[test]
fn untouched_tensors_count_against_every_session() {
    let program = "
free = next(int(line.split()[1]) for line in open('/proc/meminfo') if 'MemAvailable' in line) * 1024
held = []
try:
    for _ in range(8):
        sess = di.ProcessSession(2)
        held.append(sess.empty((free // 8,), 'uint8'))
        sess.sync()
except WorkerError as error:
    print('MemoryError: cannot allocate' in str(error), 'is free' in str(error), len(held) <= 5)
";
    assert_eq!(Scratch::with(&[]).meshell(&["-c", program]).success(), "True True True\n");
}
