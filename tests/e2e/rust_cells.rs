//! Rust cells at a terminal, and where tools are missing. `tests/transcripts/rust_cells.txt` has the
//! language, and `tests/jupyter/test_rust.py` the kernel.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::pty::{CTRL_C, CTRL_D, Terminal};
use crate::support::{Scratch, files_in, meshell, run};

fn install_script(scratch: &Scratch, name: &str, body: &str) {
    let path = scratch.path("bin").join(name);
    fs::create_dir_all(scratch.path("bin")).unwrap();
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_missing_or_broken_toolchain_is_named_and_scripts_run_without_it() {
    let scratch = Scratch::with(&[]);
    let run_cell = |arguments: &[&str]| {
        run(meshell(arguments).env("PATH", scratch.path("bin")).env("CARGO_HOME", scratch.path("")))
    };
    assert_eq!(run_cell(&["--rust", "-c", "%%script\n6 * 7"]).success(), "42\n");
    if !cfg!(feature = "rust") {
        return run_cell(&["--rust", "-c", "1"]).assert_error(1, "built without Rust cells");
    }
    let advice = "need cargo, which was not found; install Rust with rustup";
    run_cell(&["--rust", "-c", "1"]).assert_error(1, advice);
    install_script(&scratch, "cargo", "exit 1");
    run_cell(&["-c", "%%rust\n1"]).assert_error(1, "need rustc, which was not found");
    install_script(&scratch, "rustc", "echo no default toolchain >&2; exit 1");
    run_cell(&["-c", "%%rust\n1"]).assert_error(1, "no default toolchain");
}

/// `meshell --rust` as it is after an installation: away from the checkout, with no network, no
/// crates and no rust-src, in a folder whose settings are not meant for it.
fn installed(scratch: &Scratch) -> Command {
    let sysroot = run(Command::new("rustc").args(["--print", "sysroot"]));
    let tools = PathBuf::from(sysroot.success().trim()).join("bin");
    let (root, real) = (scratch.path(""), tools.join("rustc"));
    let rustc = format!("[ \"$*\" = '--print sysroot' ] && echo {root:?} || exec {real:?} \"$@\"");
    install_script(scratch, "rustc", &rustc);
    let rustup = format!("echo \"$*\" >>{:?}; exit 1", scratch.path("rustup.log"));
    install_script(scratch, "rustup", &rustup);
    let path = env::var_os("PATH").unwrap();
    let path = [scratch.path("bin"), tools].into_iter().chain(env::split_paths(&path));

    let mut command = meshell(&["--rust"]);
    command.current_dir(root).env("PATH", env::join_paths(path).unwrap());
    command.env_remove("RUST_SRC_PATH").env("CARGO_NET_OFFLINE", "true");
    for name in ["CARGO_HOME", "XDG_CACHE_HOME", "TMPDIR"] {
        fs::create_dir_all(scratch.path(name)).unwrap();
        command.env(name, scratch.path(name));
    }
    command
}

/// It checks much in one sitting, since each start of evcxr takes seconds.
#[test]
#[cfg_attr(not(feature = "rust"), ignore)]
fn a_sitting_at_the_terminal() {
    let scratch = Scratch::with(&[
        ("rustup.log", ""),
        ("evcxr.toml", "not TOML"),
        ("half/Cargo.toml", "[package]\nname = \"half\"\nversion = \"0.1.0\"\nedition = \"2024\""),
        ("half/src/lib.rs", "pub fn of(number: u32) -> u32 { number / 2 }"),
    ]);
    let temporary = || fs::read_dir(scratch.path("TMPDIR")).unwrap().map(Result::unwrap);
    let mut terminal = Terminal::start(installed(&scratch));
    terminal.wait_for_end(">>>");
    terminal.check("%%script\rsess = di.ThreadedSession(2); sess.num_workers\r\r", "\n2\n>>>");
    assert_eq!(temporary().count(), 0, "the helper started before a Rust cell");

    terminal.send("fn triple(n: u32) -> u32 {\r3 * n\r}\r");
    terminal.wait_for("\n...     3 * n\n... }\nnote: rust-src is not installed");
    terminal.wait_for("`rustup component add rust-src`");
    terminal.wait_for_end(">>>");
    let modes = temporary().map(|folder| folder.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o700], "others can reach the socket");

    terminal.check(":dep half = { path = \"half\" }\r", "}\n>>>");
    terminal.check("let answer = half::of(triple(28)); answer\r", "\n42\n>>>");
    terminal.check("answ\t", ">>> answer");
    terminal.check(" + missing\r", "[E0425]\n>>>");
    assert!(terminal.screen().contains("answer + missing\n  |          ^^^^^^^ not found"));

    let cell =
        "let x: DRef = shell::eval(\"sess.scatter(np.arange(2))\")?; shell::set(\"x\", &x)?; 1";
    terminal.check(&format!("{cell}\r"), "\n1\n>>>");
    terminal.check("println!(\"{}\", 11 * 11); while answer > 0 {}\r", "\n121");
    terminal.check(
        CTRL_C,
        "\nwarning: these Rust variables are gone: answer, x\nKeyboardInterrupt\n>>>",
    );
    terminal.check("shell::get::<DRef>(\"x\")?.worker::<i64>(1)? as u32 + triple(2)\r", "\n7\n>>>");
    terminal.check("%time triple(5)\r", "\n15\n>>>");

    terminal.send(CTRL_D);
    assert_eq!(terminal.exit_status(), Some(0));
    assert_eq!(temporary().count(), 0, "the helper's folder was left behind");
    assert!(!scratch.read("rustup.log").contains("add"), "the toolchain was changed");

    // The compiled API is kept for the next sitting, which mends it if need be.
    let [library] = &files_in(&scratch.path("XDG_CACHE_HOME"), "rlib")[..] else { panic!() };
    fs::write(library, "damaged").unwrap();
    let cell = "shell::is_present()";
    assert_eq!(run(installed(&scratch).args(["-c", cell])).success(), "true\n");
    assert!(fs::read(library).unwrap().len() > 1000);
}
