//! The launchers that a session has running, from its start to its shutdown.

use super::Launch;
use super::commands::Commands;
use super::process::Process;
use crate::NodeLauncher;
use meshell_api::{Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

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
    have_joined: bool,
}

impl Running {
    pub fn new(commands: Commands) -> Self {
        Self { commands, processes: BTreeMap::new(), have_joined: false }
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
        self.have_joined = false;
        self.stop(Duration::ZERO, |purpose| match purpose {
            Purpose::Node(node) => nodes.contains(&node),
            Purpose::Version | Purpose::AllTasks => true,
        });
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
            self.without_secret(&process.output()).lines().next_back().map(str::to_owned)
        }))
    }

    fn joined(&mut self) {
        self.have_joined = true;
        self.processes.values().for_each(Process::pass_output_on);
    }

    fn restarts_all(&self) -> bool {
        self.commands.launch.starts_tasks()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop(if self.have_joined { LONGEST_LEAVING } else { Duration::ZERO }, |_| true);
    }
}
