//! The program as a stranger has it: out of an archive, away from the checkout, not as root.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::pty::{CTRL_D, Terminal};
use crate::support::{Scratch, finish, meshell, python, repository, run, start};

const NOBODY: u32 = 65534;
const ALLREDUCE: &str =
    "s = di.ProcessSession(2); int(s.allreduce(s.scatter(np.arange(1, 3))).worker(1))";

/// One of each thing that is compiled, and so would like a cache.
const COMPILING: &str = r#"
>>> %%rust
... #[worker_fn]
... fn after(worker: &Worker) -> usize { worker.rank() + 1 }
... 6 * 7
42
>>> di.ProcessSession(2).get_global_func("after")().worker(1)
2
>>> @T.prim_func
... def fill(x: T.Buffer((2,), "int32")):
...     for i in range(2):
...         x[i] = i + 5
>>> x = np.zeros(2, "int32")
>>> tvm.compile(fill)(x)
>>> x.tolist()
[5, 6]
"#;

/// Prints the value of the cell `argv[2]` in the kernel of the connection file `argv[1]`.
const CLIENT: &str = "
import sys, support
client = support.connect(sys.argv[1])
print(client.value(sys.argv[2]))
client.ask('shutdown_request', {'restart': False}, 'control')
";

/// A user whose home is read-only, and who can write only to `tmp`.
struct Stranger {
    scratch: Scratch,
    program: PathBuf,
    /// Root can write anywhere, so it takes another user's id.
    is_root: bool,
}

impl Stranger {
    fn new() -> Self {
        let scratch = Scratch::with(&[("compiling.txt", COMPILING)]);
        for (name, mode) in [("", 0o755), ("home", 0o555), ("tmp", 0o1777), ("bin", 0o755)] {
            fs::create_dir_all(scratch.path(name)).unwrap();
            allow(&scratch.path(name), mode);
        }
        allow(&scratch.path("compiling.txt"), 0o644);
        let program = scratch.path("bin/meshell");
        link_or_copy(Path::new(env!("CARGO_BIN_EXE_meshell")), &program);
        let is_root = fs::metadata(scratch.path("")).unwrap().uid() == 0;
        Self { scratch, program, is_root }
    }

    /// Gives the user a toolchain, since the one in root's home is out of reach.
    fn with_rust(self) -> Self {
        let sysroot = run(Command::new("rustc").args(["--print", "sysroot"]));
        let sysroot = Path::new(sysroot.success().trim());
        fs::create_dir(self.scratch.path("rust")).unwrap();
        if self.is_root && !sysroot.ancestors().all(|it| it.metadata().unwrap().mode() & 1 == 1) {
            for part in ["bin", "lib"] {
                link_or_copy(&sysroot.join(part), &self.scratch.path("rust").join(part));
            }
        } else {
            std::os::unix::fs::symlink(sysroot.join("bin"), self.scratch.path("rust/bin")).unwrap();
        }
        self
    }

    fn meshell(&self, arguments: &[&str]) -> Command {
        let path = |name| self.scratch.path(name);
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(path("")).env_clear();
        command.env("HOME", path("home")).env("TMPDIR", path("tmp"));
        command.env("PATH", format!("{}:/usr/bin:/bin", path("rust/bin").display()));
        command.envs([("TERM", "xterm"), ("RUST_SRC_PATH", ""), ("CARGO_NET_OFFLINE", "true")]);
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    #[track_caller]
    fn assert_left_nothing(&self) {
        let left: Vec<_> = fs::read_dir(self.scratch.path("tmp")).unwrap().collect();
        assert!(left.is_empty(), "{left:?}");
    }
}

fn allow(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn link_or_copy(from: &Path, to: &Path) {
    let copy = |options| run(Command::new("cp").args([options, "-T"]).args([from, to]));
    if copy("-Rl").status != Some(0) {
        copy("-R").success();
    }
}

#[test]
fn an_unpacked_archive_replays_its_own_readme_and_a_notebook() {
    let mut stranger = Stranger::new();
    let folder = stranger.scratch.path("");
    let mut pack = Command::new(repository("scripts/archive"));
    let archive =
        run(pack.args(["--binary", "bin/meshell", "--output", "a b"]).current_dir(&folder));
    let archive = Path::new(archive.success().trim());
    let sum = format!("{}.sha256", archive.display());
    run(Command::new("sha256sum").args(["--check", &sum]).current_dir(folder.join("a b")))
        .success();
    run(Command::new("tar").arg("-xpf").arg(archive).current_dir(&folder)).success();

    let name = format!("meshell-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let unpacked = folder.join(name);
    for file in ["LICENSE", "docs/install.md", "completions/_meshell", "completions/meshell.fish"] {
        assert!(fs::metadata(unpacked.join(file)).unwrap().len() > 0, "{file}");
    }
    stranger.program = unpacked.join("bin/meshell");
    let mut replay = stranger.meshell(&["replay", "README.md", "notebooks/01-first-session.ipynb"]);
    run(replay.current_dir(&unpacked)).success();

    let complete = "source completions/meshell.bash; COMP_WORDS=(meshell kernel in); COMP_CWORD=2; \
                    _meshell meshell in kernel; echo ${COMPREPLY[@]}";
    let completed = run(Command::new("bash").args(["-c", complete]).current_dir(&unpacked));
    assert_eq!(completed.success(), "install\n");
}

#[test]
fn the_prompt_and_workers_need_no_home() {
    let stranger = Stranger::new();
    for home in [Some("home"), Some("missing"), None] {
        let mut command = stranger.meshell(&[]);
        match home {
            Some(home) => command.env("HOME", stranger.scratch.path(home)),
            None => command.env_remove("HOME"),
        };
        let mut terminal = Terminal::start(command);
        terminal.wait_for_end(">>>");
        terminal.check(&format!("{ALLREDUCE}\r"), "\n3\n>>>");
        terminal.check("\x1b[A + 1\r", "\n4\n>>>");
        terminal.send(CTRL_D);
        assert_eq!(terminal.exit_status(), Some(0));
    }
    stranger.assert_left_nothing();
}

#[test]
fn compiling_needs_no_checkout_no_network_and_no_writable_home() {
    let stranger = Stranger::new().with_rust();
    run(&mut stranger.meshell(&["replay", "compiling.txt"])).success();
    stranger.assert_left_nothing();
}

#[test]
fn the_kernel_needs_no_writable_home() {
    let (stranger, Some(mut python)) = (Stranger::new(), python()) else { return };
    run(&mut stranger.meshell(&["kernel", "install"])).assert_error(1, "--prefix");
    run(&mut stranger.meshell(&["kernel", "install", "--prefix", "tmp"])).success();
    let description = stranger.scratch.read("tmp/share/jupyter/kernels/meshell/kernel.json");
    assert!(description.contains(stranger.program.to_str().unwrap()), "{description}");

    let file = stranger.scratch.path("connection.json");
    let connection = serde_json::json!({
        "transport": "ipc", "ip": stranger.scratch.path("tmp/ipc"), "key": "key",
        "signature_scheme": "hmac-sha256",
        "shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5,
    });
    fs::write(&file, connection.to_string()).unwrap();
    allow(&file, 0o644);
    let kernel = start(&mut stranger.meshell(&["kernel", "start", "connection.json"]));
    python.args(["-B", "-c", CLIENT]).arg(&file).arg(ALLREDUCE);
    let client = run(python.env("PYTHONPATH", repository("tests/jupyter")));
    let kernel = finish(kernel);
    assert_eq!(client.success(), "3\n");
    kernel.success();
}

#[test]
fn every_subcommand_has_help_with_an_example() {
    let mut commands = vec![String::new()];
    let mut checked = 0;
    while let Some(command) = commands.pop() {
        let words: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        let help = run(&mut meshell(&words));
        let examples = help.success().split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("meshell{command}")), "{}", help.stdout);
        let listed = help.stdout.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        commands.extend(names.filter(|name| *name != "help").map(|it| format!("{command} {it}")));
        checked += 1;
    }
    assert!(checked >= 9, "{checked}");
}
