//! How the helper outlives an interrupt, and does not outlive the shell.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, mem, ptr, thread};

pub const SWEEPER_FLAG: &str = "--meshell-rust-sweeper";

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Has SIGINT only noted. Unlike an ignored or a blocked signal, it still ends the compilers.
pub fn note_interrupts() {
    extern "C" fn note(_: libc::c_int) {
        INTERRUPTED.store(true, Ordering::SeqCst);
    }
    // SAFETY: the handler is async-signal-safe, and `sigemptyset` initialises the set.
    unsafe {
        libc::signal(libc::SIGINT, note as extern "C" fn(libc::c_int) as usize);
        let mut nothing = mem::zeroed();
        libc::sigemptyset(&mut nothing);
        libc::pthread_sigmask(libc::SIG_SETMASK, &nothing, ptr::null_mut());
    }
}

pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

pub fn forget_interrupt() {
    INTERRUPTED.store(false, Ordering::SeqCst);
}

/// Ends this process and all that it started. A process outside the group then removes `folder`,
/// to which a compiler may be writing until that moment.
pub fn leave(folder: &Path) -> ! {
    let mut sweeper = Command::new(meshell_os::THIS_PROGRAM);
    sweeper.arg(SWEEPER_FLAG).arg(folder).stdin(Stdio::piped()).process_group(0);
    let _holds_its_input = sweeper.spawn();
    // SAFETY: these take no pointers. The group is the helper's own, if the shell made it so.
    unsafe {
        if libc::getpgrp() == libc::getpid() {
            libc::kill(0, libc::SIGKILL);
        }
    }
    std::process::exit(1)
}

/// Removes `folder` once standard input has ended.
pub fn sweep(folder: &str) -> io::Result<()> {
    io::stdin().read_to_end(&mut vec![])?;
    for _ in 0..50 {
        if fs::remove_dir_all(folder).is_ok() || !Path::new(folder).exists() {
            break;
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
