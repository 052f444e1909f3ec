//! `launcher="ssh"`, with OpenSSH's client and server.

use std::fs;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::thread;

use super::{session, sit, with_token};
use crate::support::{Scratch, provided, run};

/// A server on loopback, and a client configuration in which every host name means that server.
struct Server(Scratch);

impl Server {
    fn start() -> Option<Server> {
        let sshd = provided("MESHELL_TEST_SSHD")?;
        let folder = Scratch::with(&[]);
        for key in ["host", "user"] {
            let options = ["-q", "-t", "ed25519", "-N", "", "-f"];
            run(Command::new("ssh-keygen").args(options).arg(folder.path(key))).success();
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, root) = (listener.local_addr().unwrap().port(), folder.path(""));
        let root = root.display();
        // With another home, a node has neither the user's secret nor their start-up files.
        let server = format!(
            "HostKey {root}host\nAuthorizedKeysFile {root}user.pub\nStrictModes no\nUsePAM no\n\
             PasswordAuthentication no\nPermitUserRC no\nSetEnv HOME={root}\n"
        );
        let client = format!(
            "HostName 127.0.0.1\nPort {port}\nIdentityFile {root}user\nIdentitiesOnly yes\n\
             IdentityAgent none\nUserKnownHostsFile {root}known\nStrictHostKeyChecking no\n\
             LogLevel ERROR\n"
        );
        let settings = folder.path("sshd_config");
        fs::write(&settings, server).unwrap();
        fs::write(folder.path("ssh_config"), client).unwrap();
        // As under inetd, each sshd ends with its connection, so none outlives the test.
        thread::spawn(move || {
            for stream in listener.incoming().flatten().map(OwnedFd::from) {
                let mut command = Command::new(&sshd);
                command.args(["-i", "-e", "-f"]).arg(&settings).stderr(Stdio::null());
                command.stdin(stream.try_clone().unwrap()).stdout(stream);
                thread::spawn(move || command.status().unwrap());
            }
        });
        Some(Server(folder))
    }

    fn options(&self, more: &str) -> String {
        format!("launcher='ssh', launcher_args=['-F', {:?}], {more}", self.0.path("ssh_config"))
    }
}

#[test]
fn all_nodes_start_over_ssh() {
    let Some(server) = Server::start() else { return };
    assert_eq!(sit(&server.options("hosts=['gpu1', 'gpu2']"), |_| {}), [3]);
}

#[test]
fn a_path_stays_text_and_this_machine_can_be_node_0() {
    let Some(server) = Server::start() else { return };
    let name = "it's $(touch made); `touch made` *";
    symlink(env!("CARGO_BIN_EXE_meshell"), server.0.path(name)).unwrap();
    sit(&server.options(&format!("hosts=['gpu1'], program={:?}", format!("~/{name}"))), |_| {});
}

#[test]
fn a_failure_names_the_host_and_shows_what_ssh_said() {
    let Some(server) = Server::start() else { return };
    let attempt = |more| run(&mut with_token(&["-c", &session(&server.options(more))]));
    let missing = attempt("hosts=['gpu1'], program='/absent/meshell'");
    missing.assert_error(1, "ssh to gpu1 exited with status 127 before node 1 had joined");
    missing.assert_error(1, "pass that as program");

    fs::write(server.0.path("user.pub"), "").unwrap();
    attempt("hosts=['gpu1']").assert_error(1, "Permission denied");
}
