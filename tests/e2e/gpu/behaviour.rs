//! The transcripts and programs that test the CPU back end, moved to GPUs as they are read.

use std::fs;
use std::path::{Path, PathBuf};

use super::port;
use super::support::Gpus;
use crate::support::{Scratch, files_in, repository};
use crate::transcripts::replay_with;

/// Where GPUs differ by design: a transcript, text in it, and what stands for that on GPUs.
const DIFFERENCES: &[(&str, &str, &str)] = &[
    // Each worker says how much of its own GPU is free.
    (
        "both/bad_input.txt",
        "workers 0-1: MemoryError: cannot allocate 1.0 PiB: ... of memory is free",
        "worker 0: MemoryError: cuda:0 is out of memory: 1.0 PiB were asked for, ...",
    ),
    // Arithmetic on a GPU gives no warnings.
    (
        "both/groups.txt",
        "[worker 0] RuntimeWarning: the int8 sum across workers wrapped around\n\
         [worker 1] RuntimeWarning: the int8 sum across workers wrapped around\n",
        "",
    ),
    ("both/shard_loader.txt", "init_ccl(\"cpu\"", "init_ccl(\"nccl\""),
    // What NumPy makes in a worker function stays on the host unless it is moved.
    (
        "shell/dref_table.txt",
        ">>> def on_each(session, make):\n",
        ">>> class OnGpu:\n\
         ...     def __getattr__(self, name, np=np):\n\
         ...         make, move = getattr(np, name), tvm.runtime.tensor\n\
         ...         return lambda *args: move(make(*args), tvm.cuda(ms.rank()))\n\
         >>> gp = OnGpu()\n\
         >>> def on_each(session, make):\n",
    ),
    ("shell/dref_table.txt", "lambda rank: np.", "lambda rank: gp."),
    ("shell/dref_table.txt", "rank == 1 else np.", "rank == 1 else gp."),
    // Each of these calls waits for the GPU, and 12000 waits take the stand-in too long.
    ("vm/language.txt", "(2000))) == sum(range(2001))", "(20))) == sum(range(21))"),
    ("vm/language.txt", "(np.array(-1))", "(np.array(-1))  # doctest: +SKIP"),
    // Results stay on the GPU, and arrays from NumPy on the host.
    ("vm/language.txt", "dtype=int8), ())", "dtype=int8, device='cuda:0'), ())"),
    ("vm/language.txt", "3, 0, 5])", "3, 0, 5], device='cuda:0')"),
    ("vm/language.txt", "]), array([ 0, 12])", "], device='cuda:0'), array([ 0, 12], ...)"),
    ("vm/callbacks.txt", "]), array([16, 81])", "], device='cuda:0'), array([16, 81], ...)"),
    ("vm/callbacks.txt", "rows[a:b], (b,))", "rows[a:b], (b,)).numpy()"),
    ("vm/devices.txt", "is on cuda:0, and", "is on cpu:0, and"),
    ("vm/devices.txt", "such as tvm.cpu()", "such as ..."),
    // The collectives keep 1 KiB on each GPU.
    ("shell/workers.txt", "3.0 KiB", "4.0 KiB"),
    ("shell/workers.txt", "memory\n 0-15    cuda:0-15  idle      0 B", " memory\n... 1.0 KiB"),
    ("shell/restart.txt", "   memory  last", "... memory  last"),
    ("shell/restart.txt", "  128 B", "... KiB"),
    ("shell/restart.txt", "(signal 9)     0 B", "(signal 9) ... 0 B"),
    // The wider device column leaves the values less room.
    ("dtensor/many_workers.txt", "values                               min", "values ... min"),
    ("dtensor/many_workers.txt", "114. ... 125. 126.", "114. ... 126."),
    ("dtensor/many_workers.txt", ".]  112", ".]    112"),
    ("dtensor/many_workers.txt", ".]      ", ".]..."),
];

/// It only mentions a session.
const LEFT_OUT: &[&str] = &["shell/magics.txt"];

fn transcripts(folder: &str) -> Vec<PathBuf> {
    let mut files = files_in(&repository("tests/transcripts").join(folder), "txt");
    files.retain(|file| !LEFT_OUT.iter().any(|name| file.ends_with(name)));
    files
}

fn with_differences(file: &Path, text: String) -> String {
    let differences = DIFFERENCES.iter().filter(|(name, ..)| file.ends_with(name));
    differences.fold(text, |text, (name, on_cpus, on_gpus)| {
        assert!(text.contains(on_cpus), "{name} no longer has {on_cpus:?}");
        text.replace(on_cpus, on_gpus)
    })
}

fn replay(files: Vec<PathBuf>, edit: impl Fn(&str) -> String) {
    let Some(gpus) = Gpus::new().map(|gpus| gpus.with("STANDIN_GPUS", "64")) else { return };
    let edit = |file: &Path, text: String| edit(&with_differences(file, port::device_names(&text)));
    replay_with(files, edit, |folder, arguments| gpus.meshell(folder, arguments));
}

fn replay_sessions(folder: &str) {
    let mut files = transcripts(folder);
    files.retain(|file| fs::read_to_string(file).unwrap().contains("Session("));
    replay(files, port::sessions);
}

mod session_transcripts {
    use super::replay_sessions;

    tests!(replay_sessions: both, dtensor, relax, shell);
}

#[test]
fn transcripts_for_both_sessions_replay_on_threads() {
    let on_threads = |text: &str| port::sessions(text).replace("ProcessSession", "ThreadedSession");
    let mut files = transcripts("both");
    // NVSHMEM needs a process for each worker.
    files.retain(|file| !fs::read_to_string(file).unwrap().contains(".symmetric("));
    replay(files, on_threads);
}

#[test]
fn vm_transcripts_replay() {
    replay(transcripts("vm"), port::targets);
}

#[test]
fn transcripts_for_gpus_replay() {
    let (Some(gpus), files) = (Gpus::new(), transcripts("gpu")) else { return };
    replay_with(files, |_, text| text, |folder, arguments| gpus.meshell(folder, arguments));
}

#[test]
fn conformance_programs_print_what_tvm_prints_on_cpus() {
    let Some(gpus) = Gpus::new() else { return };
    let mut failures = String::new();
    for program in files_in(&repository("tests/conformance"), "py") {
        if !program.file_name().unwrap().to_str().unwrap().starts_with("run_") {
            continue;
        }
        let source = port::targets(&port::sessions(&fs::read_to_string(&program).unwrap()));
        let expected = fs::read_to_string(program.with_extension("out")).unwrap();
        let finished = gpus.script(&source);
        if finished.status != Some(0) || finished.stdout != port::device_names(&expected) {
            failures +=
                &format!("{}:\n{}{}\n", program.display(), finished.stdout, finished.stderr);
        }
    }
    assert!(failures.is_empty(), "\n{failures}");
}

/// Runs a script of `tests/sharding`, whose sessions are all made in `judge.py`.
fn check_sharded(command: &str, programs: usize, class: &str) {
    let Some(gpus) = Gpus::new() else { return };
    let folder = Scratch::with(&[("sharding/.keep", "")]);
    std::os::unix::fs::symlink(repository("tests/conformance"), folder.path("conformance"))
        .unwrap();
    let originals = repository("tests/sharding");
    for file in [files_in(&originals, "py"), files_in(&originals, "jsonl")].concat() {
        let text = fs::read_to_string(&file).unwrap().replace("ThreadedSession", class);
        let copy = folder.path("sharding").join(file.file_name().unwrap());
        fs::write(copy, port::targets(&port::sessions(&text))).unwrap();
    }
    let command = format!("run {}/{command}", folder.path("sharding").display());
    let finished = gpus.meshell(&folder, &command.split(' ').collect::<Vec<_>>());
    assert_eq!(finished.success(), format!("{programs} agree\n"));
}

#[test]
fn the_sharded_cases_agree_with_numpy() {
    check_sharded("cases.py", 20, "ThreadedSession");
}

#[test]
fn random_sharded_programs_agree_as_tir() {
    check_sharded("random_programs.py 300 302 legalized", 2, "ThreadedSession");
}

#[test]
fn random_sharded_programs_agree() {
    check_sharded("random_programs.py 0 4", 4, "ProcessSession");
}

#[test]
fn a_sharded_decoder_layer_agrees() {
    check_sharded("decoder.py", 3, "ProcessSession");
}
