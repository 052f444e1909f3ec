//! The kernel from start to end. However it is asked to end, it leaves no worker and no ipc file.

use std::os::unix::process::parent_id;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use jupyter_protocol::ConnectionInfo;
use meshell_shell::Language;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::channels::{Channels, Sockets};
use crate::{requests, spawn};

/// How long a cell has to stop. Jupyter's own patience ends after 2.5 s.
const CELL_PATIENCE: Duration = Duration::from_millis(1200);
/// How long clients have to take the last messages.
const CLIENT_PATIENCE: Duration = Duration::from_millis(500);
/// How often a cell that catches `KeyboardInterrupt` is interrupted again.
const INSISTENCE: Duration = Duration::from_millis(100);
const PARENT_CHECK: Duration = Duration::from_millis(500);

/// Serves until the kernel is to end. The process must then exit.
pub fn run(connection_file: &Path, language: Language) -> Result<(), String> {
    let failed = |error: io::Error| format!("cannot start the kernel: {error}");
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP]).map_err(failed)?;
    let info = read_connection(connection_file)
        .map_err(|problem| format!("cannot use {}: {problem}", connection_file.display()))?;
    let sockets = Sockets::bind(&info)?;
    let channels = Arc::new(Channels::new(&info.key, language));
    sockets.serve(&channels).map_err(failed)?;
    watch_signals(signals, channels.clone()).map_err(failed)?;
    watch_parent(channels.clone()).map_err(failed)?;

    let (alive, shell_ended) = mpsc::channel::<()>();
    let served = channels.clone();
    let serve = move || {
        let result = requests::serve(&served);
        result.unwrap_or_else(|error| crate::log(&failed(error)));
        served.inbox.close();
        drop(alive);
    };
    spawn("requests", serve).map_err(failed)?;

    channels.inbox.wait_until_closed();
    // If the cell will not stop, the system ends the workers when this process exits.
    let deadline = Instant::now() + CELL_PATIENCE;
    while Instant::now() < deadline {
        channels.inbox.interrupt();
        if shell_ended.recv_timeout(INSISTENCE) != Err(RecvTimeoutError::Timeout) {
            break;
        }
    }
    channels.drain(Instant::now() + CLIENT_PATIENCE);
    Ok(())
}

fn read_connection(file: &Path) -> Result<ConnectionInfo, String> {
    let text = fs::read(file).map_err(|error| error.to_string())?;
    let info: ConnectionInfo = serde_json::from_slice(&text)
        .map_err(|error| format!("it is not a Jupyter connection file: {error}"))?;
    if !info.key.is_empty() && info.signature_scheme != "hmac-sha256" {
        return Err(format!("{} is not supported; use hmac-sha256", info.signature_scheme));
    }
    Ok(info)
}

fn watch_signals(mut signals: Signals, channels: Arc<Channels>) -> io::Result<()> {
    spawn("signals", move || {
        for signal in signals.forever() {
            match signal {
                SIGINT => channels.inbox.interrupt(),
                _ => channels.inbox.close(),
            }
        }
    })
}

/// Ends the kernel with the process that Jupyter names. PR_SET_PDEATHSIG would end it with the
/// thread that started it, and would not see past a wrapper script.
fn watch_parent(channels: Arc<Channels>) -> io::Result<()> {
    let owner = env::var("JPY_PARENT_PID").ok().and_then(|id| id.parse::<libc::pid_t>().ok());
    let Some(owner) = owner.filter(|id| *id > 1) else { return Ok(()) };
    let is_parent = move || parent_id() == owner.unsigned_abs();
    // A parent that nobody has waited for still exists, but it has no children any more.
    let was_parent = is_parent();
    spawn("parent", move || {
        while if was_parent { is_parent() } else { exists(owner) } {
            thread::sleep(PARENT_CHECK);
        }
        crate::log(&format!("the kernel ends, because its owner (process {owner}) is gone"));
        channels.inbox.close();
    })
}

fn exists(process: libc::pid_t) -> bool {
    // SAFETY: the call takes plain numbers, and signal 0 only checks that there is such a process.
    let found = unsafe { libc::kill(process, 0) } == 0;
    found || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}
