//! Processes: their state, their programs, and what makes one a worker.

use crate::check;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::process::ExitStatus;

/// Blocks until a child has ended, without reaping it: its id stays safe to signal.
pub fn wait_for_end(pid: u32) {
    loop {
        // SAFETY: all zeros is a valid `siginfo_t`, which the call then fills.
        let status = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, pid, &mut info, libc::WEXITED | libc::WNOWAIT)
        };
        if !check(status).is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
            return;
        }
    }
}

/// `was killed by SIGKILL (signal 9)` or `exited with status 3`.
pub fn describe_end(status: ExitStatus) -> String {
    use std::os::unix::process::ExitStatusExt;
    const NAMES: [(libc::c_int, &str); 14] = [
        (libc::SIGHUP, "SIGHUP"),
        (libc::SIGINT, "SIGINT"),
        (libc::SIGQUIT, "SIGQUIT"),
        (libc::SIGILL, "SIGILL"),
        (libc::SIGTRAP, "SIGTRAP"),
        (libc::SIGABRT, "SIGABRT"),
        (libc::SIGBUS, "SIGBUS"),
        (libc::SIGFPE, "SIGFPE"),
        (libc::SIGKILL, "SIGKILL"),
        (libc::SIGUSR1, "SIGUSR1"),
        (libc::SIGSEGV, "SIGSEGV"),
        (libc::SIGUSR2, "SIGUSR2"),
        (libc::SIGTERM, "SIGTERM"),
        (libc::SIGXCPU, "SIGXCPU"),
    ];
    match status.signal() {
        None => format!("exited with status {}", status.code().unwrap_or_default()),
        Some(signal) => match NAMES.iter().find(|(number, _)| *number == signal) {
            Some((_, name)) => format!("was killed by {name} (signal {signal})"),
            None => format!("was killed by signal {signal}"),
        },
    }
}

/// The letter that `ps` shows for a process.
fn state(pid: u32) -> Option<char> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

/// Whether a signal or a debugger has stopped the process.
pub fn is_stopped(pid: u32) -> bool {
    matches!(state(pid), Some('T' | 't'))
}

/// Whether the process exists and has not ended.
pub fn is_running(pid: u32) -> bool {
    pid == std::os::unix::process::parent_id() || state(pid).is_some_and(|state| state != 'Z')
}

/// The running program, even if its file has since been replaced.
pub const THIS_PROGRAM: &str = "/proc/self/exe";

/// [`THIS_PROGRAM`], under a name that other processes can use.
pub fn this_program_for_others() -> String {
    format!("/proc/{}/exe", std::process::id())
}

/// The file that the process runs.
pub fn program_of(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// The id of the process's parent.
pub fn parent_of(pid: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

/// Has the kernel end this process with the thread that started it, even if it is stopped or stuck
/// in native code. It is async-signal-safe.
pub fn end_with_parent() -> io::Result<()> {
    // SAFETY: it takes plain numbers.
    check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) }).map(drop)
}

/// Makes this process a worker, and returns the session's memory, which came as standard input.
pub fn become_worker() -> io::Result<File> {
    end_with_parent()?;
    // SAFETY: these calls take plain numbers and a C string, and only set process attributes.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, c"meshell-worker".as_ptr());
        // Interrupts come through the controller, also when a launcher signals a whole job.
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        // Rust's handler for these swallows one that another process sends.
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::signal(libc::SIGBUS, libc::SIG_DFL);
    }
    // If memory does run out, losing a worker is better than losing the sitting.
    let _ = std::fs::write("/proc/self/oom_score_adj", "500");
    let memory = io::stdin().as_fd().try_clone_to_owned()?;
    let nothing = File::open("/dev/null")?;
    // SAFETY: replaces standard input, which nothing has read or buffered yet.
    check(unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) })?;
    Ok(memory.into())
}

/// Has `command` run without a terminal, and be asked to end if the thread that starts it does.
pub fn detach_until_orphaned(command: &mut std::process::Command) {
    use std::os::unix::process::CommandExt;
    let parent = std::process::id();
    let prepare = move || {
        // SAFETY: these calls take plain numbers, and only set process attributes.
        unsafe {
            check(libc::setsid())?;
            check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM))?;
        }
        let is_orphan = std::os::unix::process::parent_id() != parent;
        if is_orphan { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
    };
    // SAFETY: `prepare` makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

pub fn bind_thread_to_core(core: usize) -> io::Result<()> {
    if core >= libc::CPU_SETSIZE as usize {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // SAFETY: all zeros is the empty set, and `core` fits in it.
    let status = unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(core, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    check(status).map(drop)
}
