//! The workers as threads or processes: starting them, noticing their end, and ending them.

use super::lock;
use crate::cluster::Hub;
use crate::collective::diagnosis;
use crate::launch::{WORKER_FLAG, WORKER_STACK_BYTES};
use crate::one_sided::waiting::Wait;
use crate::os;
use crate::shared::{Owner, Shared, read_text};
use crate::wire::Line;
use crate::worker::{POLL, Setup, serve};
use meshell_api::{Activity, Error, ErrorKind, Origin, Result, WorkerStatus};
use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long workers get to leave by themselves, and then to die.
const FAREWELL: Duration = Duration::from_millis(250);
/// The same where the word has to cross a network, and come back.
const FAR_FAREWELL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Launcher {
    Threads(Setup),
    Processes(Program),
}

/// What a process worker runs.
#[derive(Clone)]
pub struct Program {
    pub executable: PathBuf,
    /// Variables to set, or with `None` to remove.
    pub environment: Vec<(String, Option<String>)>,
}

/// What a worker's keeper thread shares with the controller.
#[derive(Default)]
struct Fate {
    child: Option<Child>,
    /// Why the worker is gone or is being ended, such as `was killed by SIGKILL (signal 9)`.
    end: Option<String>,
    /// Why it was to be ended while it had no process, so that its keeper does not start one.
    called_off: Option<String>,
}

struct Member {
    fate: Arc<Mutex<Fate>>,
    keeper: JoinHandle<()>,
}

/// The names of the source files that commands came from. Index 0 is no file.
#[derive(Default)]
struct Files {
    names: Vec<Arc<str>>,
    indices: HashMap<Arc<str>, u32>,
}

/// Nothing here waits for a worker to do its work, so any thread can ask for the status.
pub struct Crew {
    pub shared: Arc<Shared>,
    launcher: Launcher,
    /// The way to the workers on other machines, if this is the controller's crew and has any.
    pub hub: Option<Arc<Hub>>,
    members: Mutex<Vec<Option<Member>>>,
    files: Mutex<Files>,
}

/// Runs a worker process to its end. The kernel ends the child with this thread, so a controller
/// that is killed leaves no worker behind.
fn keep_process(
    shared: &Shared,
    rank: usize,
    program: &Program,
    fate: &Mutex<Fate>,
) -> std::io::Result<String> {
    let pid = {
        let mut fate = lock(fate);
        if let Some(why) = fate.called_off.take() {
            return Ok(why);
        }
        let mut command = Command::new(&program.executable);
        for (name, value) in &program.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
            .arg0("meshell")
            .arg(WORKER_FLAG)
            .arg(rank.to_string())
            .stdin(shared.file().try_clone()?);
        // Outside the terminal's process group, Ctrl-C and Ctrl-Z do not reach it.
        fate.child.insert(command.process_group(0).spawn()?).id()
    };
    os::wait_for_end(pid);
    let status = lock(fate).child.take().map(|mut child| child.wait());
    Ok(status.and_then(std::io::Result::ok).map_or_else(|| "ended".to_owned(), os::describe_end))
}

fn keep_thread(shared: &Arc<Shared>, rank: usize, setup: Setup) -> String {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        serve(shared.clone(), rank, setup)
    })) {
        Ok(Ok(())) => "ended".to_owned(),
        Ok(Err(error)) => format!("ended: {error}"),
        Err(_) => "panicked outside any call".to_owned(),
    }
}

impl Crew {
    pub fn new(shared: Arc<Shared>, launcher: Launcher, hub: Option<Arc<Hub>>) -> Self {
        let members = Mutex::new((0..shared.num_workers()).map(|_| None).collect());
        Self { shared, launcher, hub, members, files: Mutex::default() }
    }

    pub fn kind(&self) -> &'static str {
        match (&self.hub, &self.launcher) {
            (Some(_), _) => "SocketSession",
            (None, Launcher::Processes(_)) => "ProcessSession",
            (None, Launcher::Threads(_)) => "ThreadedSession",
        }
    }

    /// The hub, if worker `rank` is on another machine.
    pub fn hub_of(&self, rank: usize) -> Option<&Hub> {
        self.hub.as_deref().filter(|_| self.shared.is_far(Owner::Worker(rank)))
    }

    pub fn has_processes(&self) -> bool {
        matches!(self.launcher, Launcher::Processes(_))
    }

    /// Starts worker `rank`, whose post is fresh. It shows its pid there when it is ready.
    pub fn spawn(&self, rank: usize) -> Result<()> {
        let fate = Arc::new(Mutex::new(Fate::default()));
        let (shared, launcher, shared_fate) =
            (self.shared.clone(), self.launcher.clone(), fate.clone());
        let stack_bytes = if self.has_processes() { 256 << 10 } else { WORKER_STACK_BYTES };
        let keeper = thread::Builder::new()
            .name(format!("worker {rank}"))
            .stack_size(stack_bytes)
            .spawn(move || {
                let end = match launcher {
                    Launcher::Threads(setup) => keep_thread(&shared, rank, setup),
                    Launcher::Processes(program) => {
                        keep_process(&shared, rank, &program, &shared_fate).unwrap_or_else(
                            |error| {
                                format!(
                                    "could not be started from {}: {error}",
                                    program.executable.display()
                                )
                            },
                        )
                    }
                };
                let end = lock(&shared_fate).end.get_or_insert(end).clone();
                shared.lose(rank..rank + 1, &end);
            });
        match keeper {
            Ok(keeper) => lock(&self.members)[rank] = Some(Member { fate, keeper }),
            Err(error) => {
                self.shared.lose(rank..rank + 1, &format!("could not be started: {error}"));
                return Err(Error::new(
                    ErrorKind::Os,
                    format!("cannot start worker {rank}: {error}"),
                ));
            }
        }
        Ok(())
    }

    /// Ends a process worker at once. `why` continues the words "worker 3".
    pub fn kill(&self, rank: usize, why: &str) {
        if let Some(hub) = self.hub_of(rank) {
            hub.kill(rank, why);
        } else if let Some(member) = &lock(&self.members)[rank] {
            let mut fate = lock(&member.fate);
            if fate.child.as_mut().is_some_and(|child| child.kill().is_ok()) {
                fate.end.get_or_insert_with(|| why.to_owned());
            } else {
                fate.called_off = Some(why.to_owned());
            }
        }
    }

    /// Why a lost worker is gone.
    pub fn end_of(&self, rank: usize) -> String {
        if self.hub_of(rank).is_some() {
            return read_text(&self.shared.post(rank).end);
        }
        let end =
            lock(&self.members)[rank].as_ref().and_then(|member| lock(&member.fate).end.clone());
        end.unwrap_or_else(|| "could not be started".to_owned())
    }

    /// Waits a moment for these workers to be gone.
    pub fn await_end(&self, ranks: &[usize]) {
        let gone = || ranks.iter().all(|&rank| self.shared.post(rank).is_lost());
        let start = Instant::now();
        let patience = if self.hub.is_some() { FAR_FAREWELL } else { FAREWELL };
        while !gone() && start.elapsed() < patience {
            self.shared.board().controller_needed.sleep(Some(POLL), gone);
        }
    }

    /// Ends all workers. A thread that is stuck in native code is left to end by itself.
    pub fn dismiss(&self) {
        self.shared.close();
        self.hub.iter().for_each(|hub| hub.close());
        let started: Vec<usize> = lock(&self.members)
            .iter()
            .enumerate()
            .filter_map(|(rank, member)| member.as_ref().map(|_| rank))
            .collect();
        self.await_end(&started);
        if self.has_processes() {
            started.iter().for_each(|&rank| self.kill(rank, "was shut down"));
            self.await_end(&started);
        }
        for rank in started.into_iter().filter(|&rank| self.shared.post(rank).is_lost()) {
            if let Some(member) = lock(&self.members)[rank].take() {
                let _ = member.keeper.join();
            }
            // A tensor that a thread leaked would otherwise keep the whole arena.
            let _ = self.shared.release(rank);
        }
    }

    pub fn line_of(&self, origin: &Origin) -> Line {
        let mut files = lock(&self.files);
        let Files { names, indices } = &mut *files;
        let file = *indices.entry(origin.file.clone()).or_insert_with(|| {
            names.push(origin.file.clone());
            names.len() as u32
        });
        Line { file, number: origin.line }
    }

    pub fn origin_of(&self, line: Line) -> Option<Origin> {
        let file = lock(&self.files).names.get((line.file as usize).checked_sub(1)?)?.clone();
        Some(Origin { file, line: line.number })
    }

    /// The line of the command that `rank` has yet to finish, if there is one.
    pub fn busy_with(&self, rank: usize) -> Option<Line> {
        let post = self.shared.post(rank);
        let behind = post.commands_read.get() < self.shared.board().commands.head();
        behind.then(|| Line::unpack(post.running.get()))
    }

    fn is_stopped(&self, rank: usize) -> bool {
        let post = self.shared.post(rank);
        match self.hub_of(rank) {
            Some(_) => post.stopped.get() != 0,
            None => self.has_processes() && os::is_stopped(post.pid.get() as u32),
        }
    }

    pub fn status(&self, rank: usize) -> WorkerStatus {
        let post = self.shared.post(rank);
        let pid = post.pid.get() as u32;
        let line = self.busy_with(rank).filter(|_| !post.is_lost());
        let activity = if post.is_lost() {
            Activity::Lost(self.end_of(rank))
        } else if self.is_stopped(rank) {
            Activity::Stopped
        } else if let Some((collective, absent)) = diagnosis::waiting(&self.shared, rank) {
            Activity::Waiting { collective, absent }
        } else if let Some(wait) = Wait::shown_by(post) {
            Activity::Waiting { collective: wait.to_string(), absent: vec![] }
        } else if line.is_some_and(|line| line != Line::TIDYING) {
            Activity::Busy
        } else {
            Activity::Idle
        };
        WorkerStatus {
            worker: rank,
            group: rank / (self.shared.num_workers() / self.shared.num_groups()),
            device: post.device(rank),
            pid,
            activity,
            origin: line.and_then(|line| self.origin_of(line)),
            memory: if post.is_lost() {
                0
            } else {
                post.account.in_use.get() + post.device_bytes.get()
            },
            collectives: diagnosis::history(&self.shared, rank)
                .into_iter()
                .map(|(call, line)| (call, self.origin_of(line)))
                .collect(),
        }
    }
}
