//! Nodes that the user starts with `meshell node`, and what the controller shows until they come.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::{TOKEN, with_token};
use crate::pty::{CTRL_C, CTRL_D, Terminal};
use crate::support::{Scratch, before_deadline, finish, meshell, run, start};

/// The `HOST:PORT` of the latest command that the screen tells the user to run.
fn shown_address(terminal: &Terminal) -> String {
    let screen = terminal.screen();
    let (_, rest) = screen.rsplit_once("meshell node ").unwrap();
    rest.lines().next().unwrap().to_owned()
}

#[test]
fn the_wait_shows_the_command_and_who_has_joined() {
    let mut terminal = Terminal::repl_with(&[("MESHELL_TOKEN", TOKEN)]);
    terminal.send("sess = di.SocketSession(3, 1, 1, '127.0.0.1', 0)\r");
    terminal.wait_for("s: waiting for nodes 1-2; node 0 joined");
    let address = shown_address(&terminal);
    let first = start(&mut with_token(&["node", &address]));
    terminal.wait_for("s: waiting for node 2; nodes 0-1 joined");
    let second = start(&mut with_token(&["node", &address]));
    terminal.wait_for_end("node 1 has joined\nnode 2 has joined\n>>>");
    terminal.check("int(sess.allreduce(sess.scatter(np.arange(3))).worker(2))\r", "3\n>>>");
    terminal.send(CTRL_D);
    finish(first).assert_error(0, "joined as node 1 of 3, with worker 1");
    finish(second).assert_error(0, "joined as node 2 of 3, with worker 2");
}

#[test]
fn an_interrupt_ends_the_wait_frees_the_port_and_lets_the_nodes_go() {
    let mut terminal = Terminal::repl_with(&[("MESHELL_TOKEN", TOKEN)]);
    terminal.send("x = 42; di.SocketSession(3, 1, 1, '127.0.0.1', 0)\r");
    terminal.wait_for("s: waiting for nodes 1-2");
    let address = shown_address(&terminal);
    let node = start(&mut with_token(&["node", &address]));
    terminal.wait_for("node 1 has joined");
    terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
    assert!(finish(node).status.is_some());

    let (_, port) = address.split_once(':').unwrap();
    let again = format!("x + di.SocketSession(1, 1, 1, '127.0.0.1', {port}).num_workers\r");
    terminal.check(&again, "43\n>>>");
}

#[test]
fn a_node_may_start_first_and_a_shared_home_needs_no_set_up() {
    let home = Scratch::with(&[]);
    let at_home = |arguments: &[&str]| {
        let mut command = meshell(arguments);
        command.env("HOME", home.path("")).env_remove("XDG_CONFIG_HOME");
        start(command.env_remove("MESHELL_TOKEN"))
    };
    // No other test uses this address, so the port stays free.
    let address = TcpListener::bind("127.0.8.1:0").unwrap().local_addr().unwrap();
    let mut node = at_home(&["node", &address.to_string()]);
    let mut lines = BufReader::new(node.stderr.take().unwrap()).lines();
    let first = before_deadline(node.id(), || lines.next().unwrap().unwrap());
    assert!(first.contains(&format!("waiting for a controller at {address}")), "{first}");

    let cell = format!("di.SocketSession(2, 2, 1, '127.0.8.1', {}).num_workers", address.port());
    assert!(finish(at_home(&["-c", &cell])).success().ends_with("4\n"));
    finish(node).success();
    let secret = fs::metadata(home.path(".config/meshell/token")).unwrap();
    assert_eq!(secret.permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_port_in_use_and_a_bad_address_are_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let cell =
        format!("di.SocketSession(2, 1, 1, '127.0.0.1', {})", taken.local_addr().unwrap().port());
    run(&mut with_token(&["-c", &cell])).assert_error(1, "port=0 picks a free port");
    for address in ["localhost", "localhost:0", ":7000", "localhost:70000"] {
        run(&mut with_token(&["node", address])).assert_error(2, "such as login1:7000");
    }
}
