//! What is freed and what is kept when handles drop, cells die and waits are interrupted.

use super::{between, shell_with};
use crate::support::{finish, next_line, run, send_signal, start};
use meshell_api::prelude::*;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{env, fs, process, thread};

const MIB: usize = 1 << 20;

fn mebibytes(sess: &Session) -> Result<usize> {
    sess.sync()?;
    Ok(sess.status()[0].memory as usize / MIB)
}

#[test]
fn dropped_handles_free_their_registers_unless_a_variable_holds_them() {
    let body = || {
        let sess = Session::processes(1)?;
        let (kept, dropped) = (sess.empty(&[MIB], DType::Int8)?, sess.empty(&[MIB], DType::Int16)?);
        assert_eq!(mebibytes(&sess)?, 3);
        shell::set("kept", &kept)?;
        assert_eq!(shell::get::<DRef>("kept")?.session(), &sess);
        drop((kept, dropped));
        assert_eq!(mebibytes(&sess)?, 1);

        let churn = |number: i64| -> Result<()> {
            for _ in 0..50 {
                assert_eq!(sess.replicate([number])?.worker::<Vec<i64>>(0)?, [number]);
            }
            Ok(())
        };
        thread::scope(|scope| (0..4).for_each(|n| _ = scope.spawn(move || churn(n).unwrap())));
        shell::set("unused", Session::processes(1)?.pids()[0])
    };
    let after = "
import os
assert kept.shape == (1 << 20,) and 'rust_session' not in globals()
kept.session.sync()
try: pass
finally: assert not os.path.exists(f'/proc/{unused}')";
    between("", body, after);
}

#[test]
fn a_dead_cell_frees_what_it_held_and_leaves_its_sessions() {
    if shell::is_present() {
        if let Ok(sess) = shell::get::<Session>("rust_session") {
            return assert_eq!(mebibytes(&sess).unwrap(), 1);
        }
        let (sess, named) = (Session::processes(1).unwrap(), Session::threads(1).unwrap());
        let _lost = sess.empty(&[MIB], DType::Int64).unwrap();
        let kept = sess.replicate(vec![7u8; MIB]).unwrap();
        shell::set("kept", &kept).and(shell::set("named", &named)).unwrap();
        return send_signal(process::id(), libc::SIGKILL);
    }
    let script = "
assert not cell()
assert kept.session == rust_session and kept.worker(0)[-1] == 7
assert cell() and 'rust_session_2' not in globals()";
    let finished = run(&mut shell_with(script));
    finished.success();
    let note = "ProcessSession(num_workers=1) is still running, and is now the shell's variable";
    assert_eq!(finished.stderr, format!("warning: {note} rust_session\n"));
}

#[test]
fn an_interrupt_ends_a_cells_wait_and_the_session_lives() {
    if shell::is_present() {
        let sess: Session = shell::get("sess").unwrap();
        sess.invoke("forever", ()).unwrap();
        return assert_eq!(sess.sync().unwrap_err().kind, ErrorKind::Interrupted);
    }
    let script = "
import time
sess = di.ProcessSession(1)
@tvm.register_global_func('forever')
def forever():
    print('started', flush=True)
    while True: time.sleep(0.01)
try: cell()
except KeyboardInterrupt: print(sess.broadcast(np.arange(2)).worker(0))";
    let mut child = start(&mut shell_with(script));
    while !next_line(&mut child).contains("started") {}
    send_signal(child.id(), libc::SIGINT);
    assert!(finish(child).success().ends_with("[0 1]\n"));
}

#[test]
fn only_this_user_can_reach_the_socket_and_it_is_removed() {
    let body = || {
        let socket = PathBuf::from(env::var_os("MESHELL_SOCKET").unwrap());
        for path in [&socket, socket.parent().unwrap()] {
            assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
        }
        shell::set("socket", socket.to_str())
    };
    between("import os", body, "assert not os.path.exists(socket)");
}
