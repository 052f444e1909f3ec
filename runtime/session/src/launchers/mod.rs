//! Where a socket session listens, and the programs that start its nodes.
//!
//! The secret reaches a launched node through a pipe or its environment. No command passes a
//! shell, except on the far side of `ssh`, where it is quoted.

mod commands;
mod process;
mod running;
mod task;

pub(crate) use task::node_hook;

use crate::{Cluster, MAX_WORKERS, os};
use commands::Commands;
use meshell_api::{Error, ErrorKind, Result, text};
use meshell_link::{Secret, SecretError, TOKEN_VARIABLE};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::path::PathBuf;
use std::str::FromStr;

/// A way to start the nodes of a [`ClusterPlan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Launch {
    /// Each node is a process on this machine.
    Local,
    /// One `ssh` for each host.
    Ssh,
    /// One `mpirun`, with a task for each worker.
    Mpirun,
    /// One step of a Slurm job, with a task for each worker.
    Srun,
}

impl Launch {
    /// The name that [`str::parse`] takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Ssh => "ssh",
            Self::Mpirun => "mpirun",
            Self::Srun => "srun",
        }
    }

    /// Whether one command starts everything. Each of its tasks joins as a node of one worker.
    fn starts_tasks(self) -> bool {
        matches!(self, Self::Mpirun | Self::Srun)
    }
}

impl FromStr for Launch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [Self::Local, Self::Ssh, Self::Mpirun, Self::Srun];
        all.into_iter().find(|launch| launch.name() == name).ok_or_else(|| {
            Error::value(format!(
                r#"launcher must be "local", "ssh", "mpirun" or "srun", not {name:?}"#
            ))
        })
    }
}

/// Makes the [`Cluster`] for [`SessionBuilder::nodes`](crate::SessionBuilder::nodes).
///
/// ```no_run
/// use meshell_session::{ClusterPlan, Launch, SessionBuilder};
///
/// let plan = ClusterPlan::new(2, 4).launcher(Launch::Ssh).hosts(["gpu1", "gpu2"]);
/// let session = SessionBuilder::new(plan.num_workers()).nodes(plan.listen()?)?;
/// # Ok::<(), meshell_api::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ClusterPlan {
    num_nodes: usize,
    per_node: usize,
    host: Option<String>,
    port: u16,
    launch: Option<Launch>,
    hosts: Vec<String>,
    arguments: Vec<String>,
    program: Option<PathBuf>,
    environment: Vec<(String, Option<String>)>,
}

impl ClusterPlan {
    /// This machine and `num_nodes - 1` others, on which the user starts the nodes.
    pub fn new(num_nodes: usize, num_workers_per_node: usize) -> Self {
        Self {
            num_nodes,
            per_node: num_workers_per_node,
            host: None,
            port: 0,
            launch: None,
            hosts: vec![],
            arguments: vec![],
            program: None,
            environment: vec![],
        }
    }

    /// The workers of all nodes together.
    pub fn num_workers(&self) -> usize {
        self.num_nodes.saturating_mul(self.per_node)
    }

    /// The name or address of this machine at which nodes join. By default it listens on every
    /// interface and gives out its host name, and for [`Launch::Local`] on loopback alone.
    pub fn host(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// The port at which nodes join. The default, 0, picks a free one.
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// Has the session start its nodes, and start them again at a restart.
    pub fn launcher(self, launch: Launch) -> Self {
        Self { launch: Some(launch), ..self }
    }

    /// One machine for each node. With [`Launch::Ssh`], one fewer makes this machine node 0.
    pub fn hosts(self, hosts: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { hosts: hosts.into_iter().map(Into::into).collect(), ..self }
    }

    /// More options for `ssh`, `mpirun` or `srun`.
    pub fn arguments(self, arguments: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..self }
    }

    /// The program on the nodes: `meshell`, or any that calls [`worker_hook`](crate::worker_hook).
    /// The default is the path of this one.
    pub fn program(self, program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    /// Variables to set for the launcher, or with `None` to remove.
    pub fn environment(self, environment: Vec<(String, Option<String>)>) -> Self {
        Self { environment, ..self }
    }

    /// Checks the plan and opens its port. Nothing is launched until the session starts.
    pub fn listen(self) -> Result<Cluster> {
        self.check_size()?;
        self.check_launch()?;
        let (listener, address) = self.bind()?;
        let secret = self.secret().map_err(|error| Error::new(ErrorKind::Os, error.to_string()))?;
        let Some(launch) = self.launch else {
            let command = format!("meshell node {}", commands::quoted(&address));
            return Ok(Cluster::new(self.num_nodes, listener, secret).command(command));
        };
        let num_nodes = if launch.starts_tasks() { self.num_workers() } else { self.num_nodes };
        let (cluster, has_local_node) =
            (Cluster::new(num_nodes, listener, secret.clone()), self.has_local_node());
        let commands = Commands::new(self, launch, address, secret)?;
        let cluster = cluster.launcher(Box::new(running::Running::new(commands)));
        Ok(if has_local_node { cluster } else { cluster.without_local_node() })
    }

    fn has_local_node(&self) -> bool {
        !self.launch.is_some_and(Launch::starts_tasks) && self.hosts.len() < self.num_nodes
    }

    /// A variable as the launcher will see it.
    fn variable(&self, name: &str) -> Option<String> {
        let changed = self.environment.iter().rev().find(|(changed, _)| changed == name);
        let value = changed.map_or_else(|| std::env::var(name).ok(), |(_, value)| value.clone());
        value.filter(|value| !value.trim().is_empty())
    }

    fn secret(&self) -> Result<Secret, SecretError> {
        let token = self.variable(TOKEN_VARIABLE);
        match token.map_or_else(Secret::load, |token| Ok(Secret::from_token(&token))) {
            // A launcher hands the secret over, so it need not be kept anywhere.
            Err(SecretError::NoHome | SecretError::File(..)) if self.launch.is_some() => {
                Secret::fresh()
            }
            loaded => loaded,
        }
    }

    fn check_size(&self) -> Result<()> {
        let Self { num_nodes, per_node, .. } = *self;
        for (name, count) in [("num_nodes", num_nodes), ("num_workers_per_node", per_node)] {
            if count == 0 {
                return Err(Error::value(format!("{name} must be at least 1, not 0")));
            }
        }
        if self.num_workers() > MAX_WORKERS {
            return Err(Error::value(format!(
                "a session has at most {MAX_WORKERS} workers, not {} of {per_node}",
                text::count(num_nodes, "node")
            )));
        }
        Ok(())
    }

    fn check_launch(&self) -> Result<()> {
        let refuse = |message: String| Err(Error::value(message));
        let (nodes, hosts) = (self.num_nodes, self.hosts.len());
        let elsewhere = r#"needs launcher="ssh", "mpirun" or "srun""#;
        match self.launch {
            None | Some(Launch::Local) if hosts > 0 => return refuse(format!("hosts {elsewhere}")),
            None | Some(Launch::Local) if !self.arguments.is_empty() => {
                return refuse(format!("launcher_args {elsewhere}"));
            }
            None if self.program.is_some() => return refuse("program needs a launcher".into()),
            Some(Launch::Ssh) if hosts != nodes && hosts + 1 != nodes => {
                return refuse(format!(
                    "hosts must name {}, or {} if this machine is to be node 0, and it names {hosts}",
                    text::count(nodes, "machine"),
                    nodes - 1
                ));
            }
            Some(Launch::Mpirun | Launch::Srun) if hosts != nodes && hosts != 0 => {
                let machines = text::count(nodes, "machine");
                return refuse(format!("hosts must name {machines} or none, and it names {hosts}"));
            }
            _ => {}
        }
        // To mpirun and srun, the other marks would mean slots, ranges or a file of names.
        let marks = if self.launch == Some(Launch::Ssh) { "._-@:%" } else { "._-" };
        let is_name = |host: &&String| {
            host.starts_with(|first: char| first != '-')
                && host.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
        };
        if let Some(host) = self.hosts.iter().find(|host| !is_name(host)) {
            return refuse(format!(
                "{host:?} is not a host name; give one machine in each item of hosts, \
                 and options in launcher_args"
            ));
        }
        match self.program.as_ref().map(|program| program.to_string_lossy()) {
            Some(program) if program.is_empty() || program.starts_with('-') => {
                refuse(format!("program must be a path, not {program:?}"))
            }
            _ => Ok(()),
        }
    }

    /// The listener, and the `HOST:PORT` by which nodes reach it.
    fn bind(&self) -> Result<(TcpListener, String)> {
        let host = match (self.host.as_deref(), self.launch) {
            (Some(host), _) => host.trim_start_matches('[').trim_end_matches(']'),
            (None, Some(Launch::Local)) => "127.0.0.1",
            (None, _) => "",
        };
        let (host, port) = (if host.is_empty() { "0.0.0.0" } else { host }, self.port);
        let failed = |error: std::io::Error| {
            let advice = match error.kind() {
                std::io::ErrorKind::AddrInUse | std::io::ErrorKind::PermissionDenied => {
                    "port=0 picks a free port"
                }
                _ => "host must be a name or an address of this machine",
            };
            Error::new(ErrorKind::Os, format!("cannot listen at {host}:{port}: {error}; {advice}"))
        };
        let listener = TcpListener::bind((host, port)).map_err(failed)?;
        let bound = listener.local_addr().map_err(failed)?;
        let host = match (bound.ip().is_unspecified(), self.launch) {
            (false, _) => host.to_owned(),
            (true, Some(Launch::Local)) if bound.is_ipv6() => Ipv6Addr::LOCALHOST.to_string(),
            (true, Some(Launch::Local)) => Ipv4Addr::LOCALHOST.to_string(),
            (true, _) => os::host_name(),
        };
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        Ok((listener, format!("{host}:{}", bound.port())))
    }
}
