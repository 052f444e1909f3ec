//! A controller at a prompt, and nodes that the user starts, loses and starts again.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use meshell_link::{Link, LinkError, Secret};

use super::TOKEN;
use crate::pty::{CTRL_C, Terminal};
use crate::support::{DEADLINE, meshell, run, send_signal};

/// The promise is 5 s. The rest is for the test's own steps on a busy machine.
pub const LONGEST_LOSS: Duration = Duration::from_secs(10);

pub fn start(mut command: Command) -> Terminal {
    command.env("MESHELL_TOKEN", TOKEN);
    Terminal::start(command)
}

/// Starts a session of two workers on each node, and returns the address that it waits at.
pub fn listen(prompt: &mut Terminal, nodes: usize, host: &str) -> String {
    prompt.wait_for_end(">>>");
    prompt.send(&format!("sess = di.SocketSession({nodes}, 2, 1, '{host}', 0)\r"));
    prompt.wait_for(" s: waiting for node");
    let screen = prompt.screen();
    screen.split_once("meshell node ").unwrap().1.lines().next().unwrap().to_owned()
}

/// Waits for the session, and gives it `w`, of which every worker has a replica.
pub fn fill(prompt: &mut Terminal) {
    prompt.wait_for("has joined");
    prompt.wait_for_end(">>>");
    let distribute = "w = sess.distribute(np.arange(3), (sess.num_workers,), 'R'); 6 * 7\r";
    prompt.check(distribute, "42\n>>>");
}

/// `round` tells this answer from the last one on the screen.
pub fn assert_works(prompt: &mut Terminal, round: usize) {
    let sum = "int(sess.allreduce(w.local).worker(3).numpy()[2]) // sess.num_workers";
    prompt.check(&format!("{round}, {sum}\r"), &format!("({round}, 2)\n>>>"));
}

fn join(address: &str) -> Terminal {
    let mut node = start(meshell(&["node", address]));
    node.wait_for("joined as node");
    node
}

/// A prompt with a session, the address, and nodes 1 and up.
fn cluster(nodes: usize) -> (Terminal, String, Vec<Terminal>) {
    let mut prompt = start(meshell(&[]));
    let address = listen(&mut prompt, nodes, "127.0.0.1");
    let nodes = (1..nodes).map(|_| join(&address)).collect();
    fill(&mut prompt);
    (prompt, address, nodes)
}

fn pids(prompt: &mut Terminal) -> Vec<u32> {
    prompt.check("print(*sess.pids); 7 * 7\r", "49\n>>>");
    let screen = prompt.screen();
    screen.lines().rev().nth(2).unwrap().split(' ').map(|pid| pid.parse().unwrap()).collect()
}

/// The fields of `/proc/PID/stat` from the state on.
fn stat(pid: u32) -> Option<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').map(str::to_owned).collect())
}

fn wait_for_end(pids: &[u32]) {
    let start = Instant::now();
    while pids.iter().any(|&pid| stat(pid).is_some_and(|fields| fields[0] != "Z")) {
        assert!(start.elapsed() < DEADLINE, "a worker has outlived its node");
        std::thread::sleep(Duration::from_millis(5));
    }
}

const STALL: &str = "import time; tvm.register_global_func('stall', lambda x: \
    print('stalling') or time.sleep(1000) if ms.rank() == 2 else ms.allreduce(x)); \
    y = sess.get_global_func('stall')(w.local)\r";

/// Has worker 2 sleep, while the others and the prompt wait for it.
pub fn stall(prompt: &mut Terminal) {
    prompt.send(STALL);
    prompt.wait_for("[worker 2] stalling");
}

#[test]
fn a_killed_node_is_lost_and_another_takes_its_place() {
    let (mut prompt, address, mut nodes) = cluster(3);
    let before = pids(&mut prompt);
    stall(&mut prompt);
    drop(nodes.remove(0));
    prompt.wait_for_end("sess.restart() replaces them\n>>>");
    assert!(prompt.screen().contains("WorkerLost: workers 2-3 were lost with node 1, which"));
    wait_for_end(&before[2..4]);
    prompt.check("w.local.worker(5)\r", "array([0, 1, 2])\n>>>");

    prompt.send("sess.restart()\r");
    prompt.wait_for("waiting for node 1; run this there: meshell node");
    prompt.check(CTRL_C, "KeyboardInterrupt\n>>>");
    let _successor = join(&address);
    prompt.check("sess.restart(); 8 * 8\r", "64\n>>>");
    assert_works(&mut prompt, 1);
    assert_eq!(pids(&mut prompt)[4..], before[4..]);
}

#[test]
fn a_frozen_node_is_lost_and_leaves_when_it_wakes() {
    let (mut prompt, address, mut nodes) = cluster(2);
    let start = Instant::now();
    send_signal(nodes[0].process_id(), libc::SIGSTOP);
    prompt.check("sess.allreduce(w.local)\r", "sess.restart() replaces them\n>>>");
    assert!(start.elapsed() < LONGEST_LOSS);
    assert!(prompt.screen().contains("were lost with node 1, which fell silent"));
    let _successor = join(&address);
    prompt.check("sess.restart(); 8 * 8\r", "64\n>>>");
    send_signal(nodes[0].process_id(), libc::SIGCONT);
    assert_eq!(nodes[0].exit_status(), Some(1));
    assert_works(&mut prompt, 1);
}

#[test]
fn a_suspended_controller_keeps_its_nodes() {
    let (mut prompt, _, _nodes) = cluster(3);
    send_signal(prompt.process_id(), libc::SIGSTOP);
    // Longer than any silence that a node is allowed.
    std::thread::sleep(Duration::from_secs(6));
    send_signal(prompt.process_id(), libc::SIGCONT);
    assert_works(&mut prompt, 1);
}

#[test]
fn nodes_leave_with_their_controller() {
    let (mut prompt, _, mut nodes) = cluster(2);
    prompt.check("sess.shutdown(); 8 * 8\r", "64\n>>>");
    assert_eq!(nodes[0].exit_status(), Some(0));

    let (mut prompt, _, mut nodes) = cluster(3);
    let workers = pids(&mut prompt);
    stall(&mut prompt);
    send_signal(workers[5], libc::SIGSTOP);
    send_signal(prompt.process_id(), libc::SIGKILL);
    for node in &mut nodes {
        node.wait_for("the controller is gone");
        assert_eq!(node.exit_status(), Some(1));
    }
    wait_for_end(&workers);
}

#[test]
fn ctrl_c_reaches_a_far_worker_and_a_second_ends_a_stopped_one() {
    let (mut prompt, _, _nodes) = cluster(2);
    stall(&mut prompt);
    prompt.wait_for("s: worker 2 busy");
    prompt.check(CTRL_C, "KeyboardInterrupt\n>>>");
    assert_works(&mut prompt, 1);

    send_signal(pids(&mut prompt)[3], libc::SIGSTOP);
    prompt.send("sess.allreduce(w.local)\r");
    prompt.wait_for("worker 3 stopped");
    prompt.check(CTRL_C, "KeyboardInterrupt\n>>>");
    prompt.send(CTRL_C);
    prompt.wait_for("3, which would not stop");
    prompt.wait_for_end(">>>");
    prompt.check("sess.restart(); 8 * 8\r", "64\n>>>");
    assert_works(&mut prompt, 2);
}

#[test]
fn an_idle_session_sleeps() {
    let (mut prompt, _, nodes) = cluster(3);
    let mut processes = pids(&mut prompt);
    processes.extend(nodes.iter().chain([&prompt]).map(Terminal::process_id));
    let ticks_of = |&pid: &u32| stat(pid).unwrap()[11..13].to_vec();
    let ticks = || processes.iter().flat_map(ticks_of).map(|it| it.parse::<u64>().unwrap()).sum();
    std::thread::sleep(Duration::from_millis(500));
    let before: u64 = ticks();
    std::thread::sleep(Duration::from_secs(2));
    let used = ticks() - before;
    assert!(used <= 6, "nine idle processes used {used} hundredths of a second");
}

/// Sends `bytes`, and waits until the controller hangs up.
fn intrude(address: &str, bytes: &[u8]) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(bytes).unwrap();
    let ended = stream.read_to_end(&mut vec![]).map_err(|error| error.kind());
    assert!(matches!(ended, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ended:?}");
}

/// Every kind of caller that is turned away, but the silent one.
fn call_wrongly(address: &str) {
    intrude(address, b"GET / HTTP/1.1\r\n\r\n");
    intrude(address, &[0xff; 4096]);
    run(meshell(&["node", address]).env("MESHELL_TOKEN", "another"))
        .assert_error(1, "wrong secret");
    let connect = |version: &str| {
        Link::connect(TcpStream::connect(address).unwrap(), &Secret::from_token(TOKEN), version)
    };
    let Err(LinkError::Version { theirs, .. }) = connect("meshell 0.0.1") else {
        panic!("another version got in");
    };
    let mut link = connect(&theirs).unwrap();
    link.sender.send(&[0xff; 100]).unwrap();
    while link.receiver.receive().is_ok() {}
}

#[test]
fn strangers_are_refused_with_a_reason_and_disturb_nothing() {
    let mut prompt = start(meshell(&[]));
    let address = listen(&mut prompt, 2, "127.0.0.1");
    let _silent = TcpStream::connect(&address).unwrap();
    call_wrongly(&address);
    for reason in ["garbled", "wrong secret", "another version: it runs meshell 0.0.1", "silent"] {
        prompt.wait_for(&format!("refused a connection from 127.0.0.1: {reason}"));
    }

    let _crowd: Vec<_> = (0..200).map(|_| TcpStream::connect(&address).unwrap()).collect();
    let _node = join(&address);
    fill(&mut prompt);
    call_wrongly(&address);
    run(meshell(&["node", &address]).env("MESHELL_TOKEN", TOKEN))
        .assert_error(1, "the session has all its nodes already");
    assert_works(&mut prompt, 1);
}
