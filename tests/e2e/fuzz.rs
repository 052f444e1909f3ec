//! Feeds our parsers with mutations of the repository's own files.
//!
//! A case depends only on its number and the seeds. `MESHELL_FUZZ=0..50000` chooses the numbers.
//! Cases run in a process of their own, so a panic, an overflow, a hang and a runaway allocation
//! all end the same way, and the run goes on with the next case.

mod bytes;
mod mutate;
mod texts;

use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, panic, thread};

use crate::support::Scratch;
use mutate::Corpus;

const CASES: &str = "MESHELL_FUZZ";
const IS_SUBJECT: &str = "MESHELL_FUZZ_SUBJECT";
/// The files, in the current directory, that hold the running case and its number.
const CASE: &str = "case";
const NUMBER: &str = "number";

/// What one case may take, in a debug build. The memory includes the shell's stack.
const CPU_SECONDS: u64 = 10;
const WALL_SECONDS: u32 = 300;
const MEMORY: u64 = 1 << 30;
const MOST_FAULTS: usize = 12;

/// The cases of one process.
struct Cases(Range<u64>);

impl Cases {
    /// Gives each case to `check`, which may also read it from the file [`CASE`].
    fn of(self, corpus: &Corpus, mut check: impl FnMut(&[u8])) {
        // The shell would turn a panic into an error of the cell.
        panic::set_hook(Box::new(|info| {
            eprintln!("{info}");
            std::process::exit(101);
        }));
        for number in self.0 {
            let case = corpus.case(number);
            fs::write(NUMBER, number.to_string()).unwrap();
            fs::write(CASE, &case).unwrap();
            renew_limits();
            check(&case);
        }
    }
}

fn renew_limits() {
    // SAFETY: each pointer is to a local of the right type, for which zeros are a valid value.
    unsafe {
        let mut used: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut used);
        let seconds = used.tv_sec as u64 + 1 + CPU_SECONDS;
        for (resource, most) in
            [(libc::RLIMIT_CPU, seconds), (libc::RLIMIT_DATA, MEMORY), (libc::RLIMIT_CORE, 0)]
        {
            let mut limit: libc::rlimit = std::mem::zeroed();
            libc::getrlimit(resource, &mut limit);
            limit.rlim_cur = most.min(limit.rlim_max);
            assert_eq!(libc::setrlimit(resource, &limit), 0);
        }
        libc::alarm(WALL_SECONDS);
    }
}

/// Runs `subject` on the first `count` cases, or on those that the environment names.
fn fuzz(count: u64, subject: impl FnOnce(Cases) + Send) {
    let mut numbers = env::var(CASES).map_or(0..count, |text| {
        let (start, end) = text.split_once("..").expect("MESHELL_FUZZ is a range, as in 0..1000");
        start.parse().unwrap()..end.parse().unwrap()
    });
    if env::var_os(IS_SUBJECT).is_some() {
        return meshell_shell::with_stack(|| subject(Cases(numbers)));
    }
    let test = thread::current().name().unwrap().to_owned();
    let mut faults = vec![];
    while !numbers.is_empty() && faults.len() < MOST_FAULTS {
        let folder = Scratch::with(&[]);
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", &test, "--nocapture"]).current_dir(folder.path(""));
        command.env(IS_SUBJECT, "1").env(CASES, format!("{numbers:?}")).stdin(Stdio::null());
        let ended = command.output().unwrap();
        let report = format!("{}\n{:.1500}", ended.status, String::from_utf8_lossy(&ended.stderr));
        assert!(folder.path(NUMBER).exists(), "no case ran: {report}");
        let number: u64 = folder.read(NUMBER).parse().unwrap();
        numbers.start = number + 1;
        if !ended.status.success() {
            let name = format!("{}-{number}", test.replace("::", "-"));
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
            fs::create_dir_all(kept.parent().unwrap()).unwrap();
            fs::copy(folder.path(CASE), &kept).unwrap();
            faults.push(format!("{}: {report}", kept.display()));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
