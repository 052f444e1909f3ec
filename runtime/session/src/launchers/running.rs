//! The launchers that a session has running, from its start to its shutdown.

use super::Launch;
use super::commands::Commands;
use super::process::Process;
use crate::NodeLauncher;
use meshell_api::{Error, ErrorKind, Result};
use std::collections::{BTreeMap, HashSet};
use std::process::Command;
use std::time::{Duration, Instant};

/// How long nodes that were told to leave may take. MPI's tasks close the library first.
const LONGEST_LEAVING: Duration = Duration::from_secs(4);

/// What a process is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    Node(usize),
    /// Finding out whose `mpirun` it is.
    Version,
    AllTasks,
}

pub struct Running {
    commands: Commands,
    processes: BTreeMap<Purpose, Process>,
    /// The launch that nodes are awaited from.
    attempt: Option<Attempt>,
}

struct Attempt {
    nodes: Vec<usize>,
    start: Instant,
    /// The lines of output that have been news.
    told: HashSet<String>,
}

impl Running {
    pub fn new(commands: Commands) -> Self {
        Self { commands, processes: BTreeMap::new(), attempt: None }
    }

    fn run(&mut self, purpose: Purpose, command: Command) -> Result<()> {
        let program = command.get_program().display().to_string();
        let input = matches!(purpose, Purpose::Node(_)).then(|| self.commands.input());
        let process = Process::start(command, input.as_deref()).map_err(|error| {
            let mut message = format!("cannot run {program}: {error}");
            if self.commands.launch != Launch::Local {
                let variable = self.commands.override_variable();
                message += &format!("; put it on PATH, or set {variable} to its path");
            }
            Error::new(ErrorKind::Os, message)
        })?;
        self.processes.insert(purpose, process);
        Ok(())
    }

    fn stop(&mut self, grace: Duration, is_chosen: impl Fn(Purpose) -> bool) {
        let chosen = self.processes.extract_if(.., |purpose, _| is_chosen(*purpose));
        Process::stop_all(chosen.map(|(_, process)| process).collect(), grace);
    }

    /// Ends the launchers of `nodes` at once.
    fn stop_nodes(&mut self, nodes: &[usize]) {
        self.stop(Duration::ZERO, |purpose| match purpose {
            Purpose::Node(node) => nodes.contains(&node),
            Purpose::Version | Purpose::AllTasks => true,
        });
    }

    /// A launcher may print its environment, or echo its input.
    fn without_secret(&self, output: &str) -> String {
        output.replace(self.commands.secret.reveal(), "<secret>")
    }

    fn failure(&self, purpose: Purpose, end: &str, output: &str) -> Error {
        let name = self.commands.launch.name();
        let mut message = match purpose {
            Purpose::Node(node) => match self.commands.host_of(node) {
                Some(host) => format!("{name} to {host} {end} before node {node} had joined"),
                None => format!("node {node} {end} before it had joined"),
            },
            _ => format!("{name} {end} before all workers had joined"),
        };
        for line in self.without_secret(output).lines().filter(|line| !line.trim().is_empty()) {
            message += &format!("\n  {}", line.trim_end());
        }
        if end.ends_with("status 127") {
            message += "\n  if meshell is at another path there, pass that as program";
        }
        Error::runtime(message)
    }
}

impl NodeLauncher for Running {
    fn start(&mut self, nodes: &[usize]) -> Result<()> {
        self.stop_nodes(nodes);
        // A node can outlive its `ssh`, whose end is then no failure of this launch.
        self.processes.retain(|_, process| !process.has_ended());
        let (start, told) = (Instant::now(), HashSet::new());
        self.attempt = Some(Attempt { nodes: nodes.to_vec(), start, told });
        match self.commands.launch {
            Launch::Mpirun => self.run(Purpose::Version, self.commands.version()),
            Launch::Srun => self.run(Purpose::AllTasks, self.commands.srun()),
            Launch::Local | Launch::Ssh => nodes
                .iter()
                .try_for_each(|&node| self.run(Purpose::Node(node), self.commands.node(node))),
        }
    }

    fn poll(&mut self) -> Result<Option<String>> {
        let ended = self.processes.extract_if(.., |_, process| process.has_ended()).next();
        if let Some((purpose, process)) = ended {
            let (end, output) = process.finish();
            if purpose != Purpose::Version {
                return Err(self.failure(purpose, &end, &output));
            }
            self.run(Purpose::AllTasks, self.commands.mpirun(&output))?;
        }
        // Its latest line says what a launcher waits for, such as its turn in Slurm's queue.
        let mut outputs =
            self.processes.iter().filter(|(purpose, _)| **purpose != Purpose::Version);
        Ok(outputs.find_map(|(_, process)| {
            self.without_secret(&process.output()).trim().lines().next_back().map(str::to_owned)
        }))
    }

    /// What Slurm says of its queue, since a batch job's log or a pipe has no status line.
    fn take_news(&mut self) -> Vec<String> {
        let output = self.processes.get(&Purpose::AllTasks).map(Process::whole_lines);
        let output = self.without_secret(&output.unwrap_or_default());
        let Some(Attempt { start, told, .. }) = &mut self.attempt else { return vec![] };
        let is_about_queue = |line: &&str| line.to_lowercase().starts_with("srun: job ");
        let lines = output.lines().filter(is_about_queue);
        let with_time = |line: &str| match line.ends_with("allocated resources") {
            true => format!("{line} after {} s", start.elapsed().as_secs()),
            false => line.to_owned(),
        };
        lines.filter(|line| told.insert((*line).to_owned())).map(with_time).collect()
    }

    fn joined(&mut self) {
        self.attempt = None;
        self.processes.values().for_each(Process::pass_output_on);
    }

    fn give_up(&mut self) {
        if let Some(Attempt { nodes, .. }) = self.attempt.take() {
            self.stop_nodes(&nodes);
        }
    }

    fn restarts_all(&self) -> bool {
        self.commands.launch.starts_tasks()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.give_up();
        self.stop(LONGEST_LEAVING, |_| true);
    }
}
