//! `meshell`, `-c` and `run`: arguments, streams, exit statuses and signals.

use std::fs::File;
use std::io::Write;

use crate::support::{
    Scratch, assert_same_as_python, finish, meshell, next_line, run, run_with_input, send_signal,
    start,
};

#[test]
fn code_prints_its_last_value() {
    assert_eq!(run(&mut meshell(&["-c", "x = 6; print('a'); x; x * 7"])).success(), "a\n42\n");
    assert_eq!(run(&mut meshell(&["-c", "-1"])).success(), "-1\n");
}

#[test]
fn piped_input_is_a_script() {
    let script = "def f():\n    x = 1\n\n    return x\nprint(f())\nf()\n";
    assert_eq!(run_with_input(&mut meshell(&[]), script).success(), "1\n");
}

#[test]
fn a_script_gets_every_argument_after_its_name() {
    let scratch = Scratch::with(&[("s.py", "import sys\nprint(sys.argv)\n")]);
    let result = scratch.meshell(&["run", "s.py", "-i", "--help", "a b"]);
    assert_eq!(result.success(), "['s.py', '-i', '--help', 'a b']\n");
}

#[test]
fn a_script_saved_on_windows_runs_as_under_python() {
    let scratch =
        Scratch::with(&[("s.py", "\u{feff}if 1:\r\n\tprint(repr('''a\r\nb''')) \r\nprint('é')")]);
    assert_same_as_python(&scratch.path("s.py"));
}

#[test]
fn a_copied_sitting_runs_as_a_script_and_keeps_its_line_numbers() {
    for text in [
        "# From the manual\n>>> if 1:\n...     print('é')\né\n>>> 1 / 0",
        "\r\n\t>>>\u{a0}if 1:\r\n\t...\tprint('é')\r\n\té\r\n\t>>> 1 / 0 \r\n",
        "In [9]: if 1:\n   ...:     print('é')\né\n\nIn [10]: 1 / 0\n",
        "  if 1:\r      print('é')\r\r\r  1 / 0\r",
    ] {
        let scratch = Scratch::with(&[("my files/é.py", text)]);
        let result = run(meshell(&["run", "~/my files/é.py"]).env("HOME", scratch.path("")));
        result.assert_error(1, "é.py:5:1");
        assert_eq!(result.stdout, "é\n", "{text:?}");
    }
}

#[test]
fn run_can_stay_at_the_prompt_even_after_an_error() {
    let scratch = Scratch::with(&[("s.py", "x = 2\n1 / 0\n")]);
    let mut command = meshell(&["run", "-i", "s.py"]);
    let result =
        run_with_input(command.current_dir(scratch.path("")), "x\nif x:\n    print(x + 1)\n");
    assert_eq!(result.success(), "2\n3\n");
    result.assert_error(0, "ZeroDivisionError");
}

#[test]
fn input_reads_standard_input() {
    let result = run_with_input(&mut meshell(&["-c", "print(input('? ')); input()"]), "yes\r\n");
    assert_eq!(result.stdout, "? yes\n");
    result.assert_error(1, "EOFError");
}

#[test]
fn exit_status_tells_failure_from_wrong_usage() {
    let scratch = Scratch::with(&[("s.py", ""), ("n.ipynb", "{}")]);
    let failed = scratch.meshell(&["-c", "print('before'); 1 / 0"]);
    assert_eq!(failed.stdout, "before\n");
    failed.assert_error(1, "ZeroDivisionError");
    assert!(!failed.stderr.contains('\x1b'));
    scratch.meshell(&["-c", "import sys; sys.exit(7)"]).stdout_with_status(7);
    scratch.meshell(&["run", "missing.py"]).assert_error(1, "missing.py");
    scratch.meshell(&["run", "n.ipynb"]).assert_error(1, "n.ipynb: not a notebook");
    scratch.meshell(&["s.py"]).assert_error(2, "meshell run s.py");
    for arguments in [&["--nope"][..], &["-c"], &["run"], &["replay"], &["-c", "1", "run", "s.py"]]
    {
        scratch.meshell(arguments).assert_error(2, "error:");
    }
}

#[test]
fn help_and_version() {
    assert!(run(&mut meshell(&["--help"])).success().contains("Examples:"));
    let version = concat!("meshell ", env!("CARGO_PKG_VERSION"), "\n");
    assert_eq!(run(&mut meshell(&["--version"])).success(), version);
}

#[test]
fn both_streams_keep_their_order_in_one_file() {
    let scratch = Scratch::with(&[]);
    let log = File::create(scratch.path("log")).unwrap();
    let mut command = meshell(&["-c", "import sys; print(1); print(2, file=sys.stderr); print(3)"]);
    assert!(command.stdout(log.try_clone().unwrap()).stderr(log).status().unwrap().success());
    assert_eq!(scratch.read("log"), "1\n2\n3\n");
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let mut child = start(&mut meshell(&["-c", "while True: print('y')"]));
    assert_eq!(next_line(&mut child), "y");
    drop(child.stdout.take());
    let result = finish(child);
    assert_eq!((result.status, result.stderr.as_str()), (Some(1), ""));
}

#[test]
fn a_full_disk_is_an_error() {
    let full = File::create("/dev/full").unwrap();
    let output = meshell(&["-c", "1"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the output"));
}

#[test]
fn output_appears_before_a_wait_which_sigint_ends() {
    for wait in ["import time; time.sleep(1000)", "while True: pass"] {
        let mut child = start(&mut meshell(&["-c", &format!("print('ready')\n{wait}")]));
        assert_eq!(next_line(&mut child), "ready");
        send_signal(child.id(), libc::SIGINT);
        finish(child).assert_error(130, "KeyboardInterrupt");
    }
}

#[test]
fn sigint_ends_a_wait_for_input() {
    let mut child = start(&mut meshell(&["-c", "input('ready\\n')"]));
    let _open = child.stdin.take();
    assert_eq!(next_line(&mut child), "ready");
    send_signal(child.id(), libc::SIGINT);
    finish(child).assert_error(130, "KeyboardInterrupt");
}

#[test]
fn sigint_ends_a_wait_for_the_reader() {
    let mut child = start(&mut meshell(&["-c", "print('ready\\n' * 10**6)\nwhile True: pass"]));
    assert_eq!(next_line(&mut child), "ready");
    let _unread = child.stdout.take();
    send_signal(child.id(), libc::SIGINT);
    finish(child).assert_error(130, "KeyboardInterrupt");
}

#[test]
fn piped_input_must_be_utf8() {
    let mut child = start(&mut meshell(&[]));
    child.stdin.take().unwrap().write_all(b"1\n'\xe9'\n").unwrap();
    finish(child).assert_error(1, "line 2 is not UTF-8");
}
