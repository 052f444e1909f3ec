//! Every Linux-only call of this crate.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

fn check(status: libc::c_int) -> io::Result<libc::c_int> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

/// A nameless file in memory, mapped whole. It vanishes with the last process that holds it.
pub struct Mapping {
    file: File,
    base: NonNull<u8>,
    length: usize,
}

// SAFETY: a `Mapping` only hands out a raw pointer; its users synchronise what they do with it.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Sparse and zeroed: only the pages that are touched cost memory.
    pub fn create(length: usize) -> io::Result<Self> {
        // Growing a file past this limit would raise a fatal signal instead of failing.
        if length as u64 > limit(libc::RLIMIT_FSIZE as _) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        // SAFETY: the name is a C string, and nothing else owns the new descriptor.
        let file = unsafe {
            File::from_raw_fd(check(libc::memfd_create(c"meshell".as_ptr(), libc::MFD_CLOEXEC))?)
        };
        file.set_len(length as u64)?;
        Self::open(file)
    }

    /// Maps the file that another process created.
    pub fn open(file: File) -> io::Result<Self> {
        let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE;
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let base =
            unsafe { libc::mmap(std::ptr::null_mut(), length, access, flags, file.as_raw_fd(), 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // A core dump would otherwise walk, and so allocate, every page of the sparse file.
        // SAFETY: advice about our own mapping, which changes no data.
        unsafe { libc::madvise(base, length, libc::MADV_DONTDUMP) };
        let base = NonNull::new(base.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        Ok(Self { file, base, length })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// Gives whole pages back to the system. They read as zeros afterwards.
    pub fn release(&self, offset: usize, length: usize) -> io::Result<()> {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: a call on our own descriptor; the mapping stays valid.
        check(unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset as _, length as _) })
            .map(drop)
    }

    /// The files of this kind, other than this one, that process `pid` has open.
    pub fn others_of(&self, pid: u32) -> Vec<File> {
        let inode = |file: &File| file.metadata().map(|metadata| metadata.ino()).ok();
        let descriptors =
            std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let is_ours = |path: &PathBuf| {
            path.read_link().is_ok_and(|target| target == *"/memfd:meshell (deleted)")
        };
        let paths = descriptors.map(|descriptor| descriptor.path()).filter(is_ours);
        let files = paths.filter_map(|path| File::options().read(true).write(true).open(path).ok());
        let mut seen = HashSet::from([inode(&self.file)]);
        files.filter(|file| seen.insert(inode(file))).collect()
    }

    /// Bytes of the file that have been touched.
    pub fn resident(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.blocks() * 512)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whatever points into the mapping also keeps it alive.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.length) };
    }
}

fn limit(resource: libc::c_int) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is a valid place for the answer.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    limit.rlim_cur
}

pub fn physical_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let (pages, size) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    (pages.max(1) as usize).saturating_mul(size.max(1) as usize)
}

/// Sleeps while `word` holds `expected`, until a wake-up, a signal or the timeout.
pub fn futex_wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|time| libc::timespec {
        tv_sec: time.as_secs() as _,
        tv_nsec: time.subsec_nanos().into(),
    });
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both pointers are valid for the length of the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, expected, timeout) };
}

pub fn futex_wake_all(word: &AtomicU32) {
    // SAFETY: the pointer is valid for the length of the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

/// Refuses further connections, and wakes a thread that is waiting for one.
pub fn stop_listening(listener: &TcpListener) {
    // SAFETY: a call on a descriptor that `listener` keeps open.
    unsafe { libc::shutdown(listener.as_raw_fd(), libc::SHUT_RDWR) };
}

/// Breaks the connection if the other machine leaves what was sent unacknowledged for this long.
/// While nothing is sent, the system asks it each second.
pub fn limit_unacknowledged(stream: &TcpStream, limit: Duration) {
    for (level, option, value) in [
        (libc::IPPROTO_TCP, libc::TCP_USER_TIMEOUT, limit.as_millis() as libc::c_int),
        (libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, 1),
        (libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, 1),
        (libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1),
    ] {
        let (value, size) = (std::ptr::from_ref(&value).cast(), size_of_val(&value) as _);
        // SAFETY: `value` points to `size` bytes. If this fails, the system's own limit applies.
        unsafe { libc::setsockopt(stream.as_raw_fd(), level, option, value, size) };
    }
}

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

/// Makes this process a worker, and returns the session's memory, which came as standard input.
pub fn become_worker() -> io::Result<File> {
    // SAFETY: these calls take plain numbers and a C string, and only set process attributes.
    unsafe {
        // The kernel ends us with our owner, even if we are stopped or stuck in native code.
        check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))?;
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

pub fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.map_or_else(|_| "localhost".to_owned(), |name| name.trim().to_owned())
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
