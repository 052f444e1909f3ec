//! GPU tensors in cells: their arithmetic, and work on them that never ends.

use super::support::Gpus;
use crate::pty::Terminal;
use crate::support::{Scratch, meshell};

#[test]
fn operators_methods_and_subscripts_agree_with_the_host() {
    let Some(gpus) = Gpus::new() else { return };
    assert_eq!(gpus.script(include_str!("arithmetic.py")).success(), "all agree\n");
}

const SPINNING: &str = r#"
sess.init_ccl("nccl", 0, 1)
kept = sess.distribute(np.arange(3), (2,), "R").local
flags, pids = sess.scatter(np.array([[0], [1]], dtype="int32")), sess.pids
"#;

#[test]
fn a_kernel_that_never_ends_is_interrupted_and_its_process_replaced() {
    let Some(gpus) = Gpus::new() else { return };
    for kind in ["ProcessSession", "ThreadedSession"] {
        let scratch = Scratch::with(&[("setup.py", &format!("sess = di.{kind}(2){SPINNING}"))]);
        let mut command = meshell(&["run", "-i", scratch.path("setup.py").to_str().unwrap()]);
        gpus.host(&mut command);
        let mut terminal = Terminal::start(command);
        terminal.wait_for_end(">>>");
        let kernel = "__global__ void spin(volatile int* flag) { while (*flag) {} }";
        terminal.check(&format!("%%cuda\r{kernel}\r\r\r"), ">>>");
        terminal.send("spin[1, 1](flags); print('queued', 'it')\r");
        terminal.wait_for("worker 1 busy");
        terminal.check("\x03", "KeyboardInterrupt\n>>>");
        terminal.check("kept.worker(0)\r", "array([0, 1, 2])\n>>>");
        if kind == "ThreadedSession" {
            terminal.check("sess.restart()\r", "ProcessSession\n>>>");
            assert!(terminal.screen().contains("a kernel on its GPU does not end"));
            continue;
        }
        let after = "sess.restart(); sess.allreduce(kept).worker(1), sess.pids[0] == pids[0]\r";
        terminal.check(after, "(array([0, 2, 4]), True)\n>>>");
    }
}
