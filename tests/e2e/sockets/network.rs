//! Cut links, between network namespaces that the test makes. It needs no privileges for that.

use std::process::{Child, Command};
use std::time::Instant;

use super::by_hand::{LONGEST_LOSS, assert_works, fill, listen, stall, start};
use crate::pty::Terminal;
use crate::support::{self, next_line, run};

/// A network namespace, which lasts as long as the process that holds it.
struct Machine(Child);

impl Machine {
    fn hold(mut unshare: Command) -> Machine {
        let mut holder = support::start(unshare.args(["--net", "sh", "-c", "echo made && read _"]));
        assert_eq!(next_line(&mut holder), "made", "cannot make a network namespace");
        Machine(holder)
    }

    /// A machine at 10.9.0.1, whose `switch` the others are plugged into.
    fn with_switch() -> Machine {
        let mut unshare = Command::new("unshare");
        unshare.arg("--map-root-user");
        let machine = Machine::hold(unshare);
        machine.ip("link set lo up");
        machine.ip("link add name switch up type bridge");
        machine.ip("address add 10.9.0.1/24 dev switch");
        machine
    }

    /// Another machine, at 10.9.0.`number`. On this side its cable is `port<number>`.
    fn plug_in(&self, number: u8) -> Machine {
        let other = Machine::hold(self.command("unshare"));
        let (port, holder) = (format!("port{number}"), other.0.id());
        self.ip(&format!("link add name {port} type veth peer name cable netns {holder}"));
        self.ip(&format!("link set {port} master switch up"));
        other.ip(&format!("address add 10.9.0.{number}/24 dev cable"));
        other.ip("link set cable up");
        other
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new("nsenter");
        let holder = self.0.id().to_string();
        command.args(["--target", &holder, "--user", "--net", "--preserve-credentials", program]);
        command
    }

    fn ip(&self, words: &str) {
        let ip = std::env::var("MESHELL_TEST_IP").unwrap_or_else(|_| "ip".to_owned());
        run(self.command(&ip).args(words.split(' '))).success();
    }

    fn meshell(&self, arguments: &[&str]) -> Terminal {
        let mut command = self.command(env!("CARGO_BIN_EXE_meshell"));
        command.args(arguments).env("MESHELL_HISTORY", "").env("TERM", "xterm");
        start(command)
    }

    fn join(&self, address: &str) -> Terminal {
        let mut node = self.meshell(&["node", address]);
        node.wait_for("joined as node");
        node
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn a_node_that_is_cut_off_is_lost_and_exits_and_can_join_again() {
    let near = Machine::with_switch();
    let far = near.plug_in(2);
    let mut prompt = near.meshell(&[]);
    let address = listen(&mut prompt, 2, "10.9.0.1");
    let mut node = far.join(&address);
    fill(&mut prompt);
    stall(&mut prompt);

    // Neither end is told: packets just stop arriving.
    near.ip("link set port2 nomaster");
    let cut = Instant::now();
    prompt.wait_for_end("sess.restart() replaces them\n>>>");
    assert!(cut.elapsed() < LONGEST_LOSS);
    assert!(prompt.screen().contains("workers 2-3 were lost with node 1, which fell silent"));
    prompt.check("w.local.worker(1)\r", "array([0, 1, 2])\n>>>");
    node.wait_for("the controller is gone");
    assert_eq!(node.exit_status(), Some(1));

    near.ip("link set port2 master switch");
    prompt.send("sess.restart(); 8 * 8\r");
    let _node = far.join(&address);
    prompt.wait_for_end("64\n>>>");
    assert_works(&mut prompt, 1);
}

#[test]
fn a_cut_between_two_nodes_costs_one_of_them() {
    let near = Machine::with_switch();
    let machines = [near.plug_in(2), near.plug_in(3)];
    let mut prompt = near.meshell(&[]);
    let address = listen(&mut prompt, 3, "10.9.0.1");
    let _nodes = machines.each_ref().map(|machine| machine.join(&address));
    fill(&mut prompt);
    assert_works(&mut prompt, 1);

    let isolate = |state: &str| {
        for port in ["port2", "port3"] {
            near.ip(&format!("link set {port} type bridge_slave isolated {state}"));
        }
    };
    isolate("on");
    let cut = Instant::now();
    prompt.check("sess.allreduce(w.local)\r", "sess.restart() replaces them\n>>>");
    assert!(cut.elapsed() < LONGEST_LOSS);
    let screen = prompt.screen();
    assert!(screen.contains("which was cut off from node"), "{screen}");

    isolate("off");
    let lost = usize::from(screen.contains("lost with node 2"));
    let _successor = machines[lost].join(&address);
    prompt.check("sess.restart(); 8 * 8\r", "64\n>>>");
    assert_works(&mut prompt, 2);
}
