//! One run of a launcher: what it has printed, and its end.

use crate::controller::lock;
use crate::os;
use std::io::{self, PipeReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How much of the latest output is kept for a report.
const MOST_KEPT: usize = 8 << 10;
/// How long a launcher gets to end its tasks or to cancel its job, before it is killed.
const LONGEST_TIDYING: Duration = Duration::from_secs(4);
/// A program that it left behind may hold its output open for ever.
const LONGEST_DRAINING: Duration = Duration::from_millis(500);

enum Output {
    Kept(Vec<u8>),
    /// It is the workers' now, such as NCCL's log, and goes where a process worker's would.
    PassedOn,
    Dropped,
}

pub struct Process {
    /// Not reaped until it has been stopped, so its id is safe to signal.
    child: Child,
    is_reaped: bool,
    /// Ends when the child has. The kernel ends the child if this thread dies first.
    keeper: JoinHandle<()>,
    reader: JoinHandle<()>,
    output: Arc<Mutex<Output>>,
}

impl Process {
    /// Starts `command`. With an `input`, its standard input has that text and then stays open.
    pub fn start(mut command: Command, input: Option<&str>) -> io::Result<Self> {
        let (pipe, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
        os::detach_until_orphaned(&mut command);
        let output = Arc::new(Mutex::new(Output::Kept(vec![])));
        let shared = output.clone();
        let reader = spawn(move || read(pipe, &shared))?;
        let (started, outcome) = mpsc::channel();
        let keeper = spawn(move || {
            let child = command.spawn();
            drop(command);
            let pid = child.as_ref().map(Child::id).ok();
            let _ = started.send(child);
            pid.into_iter().for_each(os::wait_for_end);
        })?;
        let mut child = outcome.recv().map_err(io::Error::other)??;
        if let (Some(stdin), Some(input)) = (&mut child.stdin, input) {
            // A launcher that has failed already is reported by its status.
            let _ = stdin.write_all(input.as_bytes());
        }
        Ok(Self { child, is_reaped: false, keeper, reader, output })
    }

    pub fn has_ended(&self) -> bool {
        self.keeper.is_finished()
    }

    /// The end of what it has printed so far, without control characters.
    pub fn output(&self) -> String {
        let Output::Kept(bytes) = &*lock(&self.output) else { return String::new() };
        let is_noise = |it: char| it.is_control() && !matches!(it, '\n' | '\t');
        String::from_utf8_lossy(bytes).replace(is_noise, "")
    }

    /// Its [`output`](Self::output), less a line that it is still writing.
    pub fn whole_lines(&self) -> String {
        self.output().rsplit_once('\n').map(|(lines, _)| lines.to_owned()).unwrap_or_default()
    }

    pub fn pass_output_on(&self) {
        *lock(&self.output) = Output::PassedOn;
    }

    /// How one that [`has_ended`](Self::has_ended) did so, and what it printed.
    pub fn finish(mut self) -> (String, String) {
        let end = self.reap();
        wait_until(LONGEST_DRAINING, || self.reader.is_finished());
        (end, self.output())
    }

    /// Gives `processes` the time `grace` to end by themselves, and then ends them, all at once.
    pub fn stop_all(processes: Vec<Self>, grace: Duration) {
        processes.iter().for_each(|process| *lock(&process.output) = Output::Dropped);
        let have_ended = || processes.iter().all(Self::has_ended);
        wait_until(grace, have_ended);
        for process in processes.iter().filter(|process| !process.has_ended()) {
            // The launcher alone, so that it can take its tasks down in order.
            process.signal(1, libc::SIGTERM);
            process.signal(-1, libc::SIGCONT);
        }
        wait_until(LONGEST_TIDYING, have_ended);
    }

    /// Kills whatever is left of its process group, and says how it ended.
    fn reap(&mut self) -> String {
        self.signal(-1, libc::SIGKILL);
        self.is_reaped = true;
        // Stuck in the kernel, as on a dead file server, it would outlast any wait.
        wait_until(LONGEST_DRAINING, || self.has_ended());
        self.child.try_wait().ok().flatten().map_or_else(|| "ended".to_owned(), os::describe_end)
    }

    /// A `sign` of -1 means its whole process group.
    fn signal(&self, sign: libc::pid_t, signal: libc::c_int) {
        if !self.is_reaped {
            // SAFETY: `kill` takes no pointers, and the id is still our child's.
            unsafe { libc::kill(sign * self.child.id() as libc::pid_t, signal) };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.is_reaped {
            self.reap();
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("launcher".to_owned()).stack_size(256 << 10).spawn(work)
}

fn read(mut pipe: PipeReader, output: &Mutex<Output>) {
    let mut buffer = [0; 4096];
    loop {
        let bytes = match pipe.read(&mut buffer) {
            Ok(count @ 1..) => &buffer[..count],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            _ => return,
        };
        match &mut *lock(output) {
            Output::Kept(kept) => {
                kept.extend_from_slice(bytes);
                kept.drain(..kept.len().saturating_sub(MOST_KEPT));
                continue;
            }
            Output::Dropped => continue,
            Output::PassedOn => {}
        }
        // A closed pipe is no reason to stop reading.
        let _ = io::stderr().write_all(bytes);
    }
}

fn wait_until(limit: Duration, is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(1));
    }
}
