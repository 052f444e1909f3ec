//! Brings SIGINT and SIGWINCH to the shell's thread, where they end a blocking read.

use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use libc::{SIG_BLOCK, SIG_UNBLOCK, SIGINT, SIGWINCH, c_int};
use meshell_shell::Interrupter;

/// Null, or a leaked box: a handler may be reading it at any time.
static INTERRUPTER: AtomicPtr<Interrupter> = AtomicPtr::new(null_mut());
static SHELL_THREAD: AtomicUsize = AtomicUsize::new(0);
static RECEIVED: AtomicUsize = AtomicUsize::new(0);
static FORGOTTEN: AtomicUsize = AtomicUsize::new(0);

/// Keeps both signals from this thread and the threads that it starts. As in Python, a write past
/// `ulimit -f` becomes an error, where SIGXFSZ would end the sitting.
pub fn hold() {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    mask(SIG_BLOCK, SIGINT);
    mask(SIG_BLOCK, SIGWINCH);
}

/// Makes this the thread that handles SIGINT. It must live as long as any shell.
pub fn receive_on_this_thread() {
    // SAFETY: all zeros is a valid `sigaction`, and the handler is async-signal-safe. Its flags
    // lack SA_RESTART, so that a blocking call returns.
    unsafe {
        SHELL_THREAD.store(libc::pthread_self() as usize, SeqCst);
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = on_sigint as extern "C" fn(c_int) as usize;
        libc::sigaction(SIGINT, &action, null_mut());
    }
    mask(SIG_UNBLOCK, SIGINT);
}

/// Sets the shell that SIGINT interrupts, and passes on one that came before it was there.
pub fn aim_at(interrupter: Interrupter) {
    INTERRUPTER.store(Box::into_raw(Box::new(interrupter)), SeqCst);
    if was_interrupted() {
        interrupt_shell();
    }
}

/// Interrupts the running cell, as SIGINT does.
pub fn interrupt_shell() {
    if let Some(interrupter) = interrupter() {
        interrupter.interrupt();
    }
}

/// Withdraws an interrupt that the running cell has not answered, and says whether there was one.
pub fn take_unanswered() -> bool {
    interrupter().is_some_and(Interrupter::take)
}

fn interrupter() -> Option<&'static Interrupter> {
    // SAFETY: the pointer is null or from a box that is never freed.
    unsafe { INTERRUPTER.load(SeqCst).as_ref() }
}

/// How many times SIGINT has come.
pub fn interrupt_count() -> usize {
    RECEIVED.load(SeqCst)
}

/// Whether SIGINT came since the last [`forget_interrupt`].
pub fn was_interrupted() -> bool {
    interrupt_count() != FORGOTTEN.load(SeqCst)
}

pub fn forget_interrupt() {
    FORGOTTEN.store(interrupt_count(), SeqCst);
}

/// Runs `body` as the only code that sees SIGWINCH. The line editor notices a resize only when the
/// signal ends its own read.
pub fn with_resizes<T>(body: impl FnOnce() -> T) -> T {
    mask(SIG_UNBLOCK, SIGWINCH);
    let result = body();
    mask(SIG_BLOCK, SIGWINCH);
    result
}

extern "C" fn on_sigint(_: c_int) {
    let shell_thread = SHELL_THREAD.load(SeqCst) as libc::pthread_t;
    // SAFETY: both calls are async-signal-safe, and the shell's thread outlives the threads that it
    // starts, which are the only others that leave SIGINT unblocked.
    unsafe {
        if libc::pthread_self() != shell_thread {
            libc::pthread_kill(shell_thread, SIGINT);
            return;
        }
    }
    RECEIVED.fetch_add(1, SeqCst);
    interrupt_shell();
}

fn mask(how: c_int, signal: c_int) {
    // SAFETY: the set is initialised by `sigemptyset` before it is read.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(how, &set, null_mut());
    }
}
