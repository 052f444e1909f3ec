//! The command line and the environment of each launcher.

use super::task::{FLAG, FOLDER_VARIABLE, RANK_VARIABLES};
use super::{ClusterPlan, Launch};
use crate::launch::this_program;
use meshell_api::{Error, ErrorKind, Result};
use meshell_link::{Secret, TOKEN_VARIABLE};
use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

/// The variables that reach other machines through `ssh` and Open MPI, which drop all others.
const FORWARDED: [&str; 4] = ["MESHELL_", "NCCL_", "NVSHMEM_", "LD_LIBRARY_PATH"];
/// Open MPI 4 and 5 would otherwise confine all of a worker's threads to one core.
const BINDING: [&str; 2] =
    ["OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"];

/// Open MPI 4 and 5 would otherwise refuse more workers than cores.
const OVERSUBSCRIBING: [(&str, &str); 2] = [
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
];
/// Set inside an allocation of Slurm, PBS, LSF or Grid Engine, whose machines `mpirun` then uses.
const ALLOCATIONS: [&str; 4] = ["SLURM_JOB_ID", "PBS_NODEFILE", "LSB_JOBID", "PE_HOSTFILE"];

pub struct Commands {
    plan: ClusterPlan,
    pub launch: Launch,
    address: String,
    pub secret: Secret,
    program: PathBuf,
}

impl Commands {
    pub fn new(plan: ClusterPlan, launch: Launch, address: String, secret: Secret) -> Result<Self> {
        let program = match &plan.program {
            Some(program) => program.clone(),
            None if launch == Launch::Local => this_program(vec![])?.executable,
            None => this_program(vec![])?.executable.canonicalize().map_err(|error| {
                let message = format!("cannot find this program's file: {error}; pass program");
                Error::new(ErrorKind::Os, message)
            })?,
        };
        Ok(Self { plan, launch, address, secret, program })
    }

    /// The machine that `ssh` starts `node` on.
    pub fn host_of(&self, node: usize) -> Option<&str> {
        let place = node.checked_sub(self.plan.has_local_node().into())?;
        self.plan.hosts.get(place).map(String::as_str)
    }

    /// Starts one node, which reads [`input`](Self::input).
    pub fn node(&self, node: usize) -> Command {
        // Nodes that share a machine must not share its GPUs.
        let neighbours = (0..node).filter(|&other| self.host_of(other) == self.host_of(node));
        let arguments = self.node_arguments(&[node, neighbours.count() * self.plan.per_node]);
        let Some(host) = self.host_of(node) else {
            let mut command = self.command(self.program.clone());
            command.arg0("meshell").args(arguments);
            return command;
        };
        let program = self.program.to_string_lossy();
        let program = match program.strip_prefix("~/") {
            Some(rest) => format!("~/{}", quoted(rest)),
            None => quoted(&program),
        };
        let arguments: Vec<String> = arguments.iter().map(|word| quoted(word)).collect();
        let mut command = self.launcher();
        // The first value of an option counts, so the user's come first. Nobody could answer a
        // question, and a terminal would echo the secret.
        command.args(&self.plan.arguments);
        command.args(["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "--", host]);
        command.arg(format!("exec {program} {}", arguments.join(" ")));
        command
    }

    /// Prints whose `mpirun` it is.
    pub fn version(&self) -> Command {
        let mut command = self.launcher();
        command.arg("--version");
        command
    }

    /// Starts every task, given what [`version`](Self::version) printed.
    pub fn mpirun(&self, version: &str) -> Command {
        let ClusterPlan { hosts, per_node, .. } = &self.plan;
        let mut command = self.launcher();
        command.arg("-n").arg(self.plan.num_workers().to_string());
        if !hosts.is_empty() {
            let slots: Vec<String> =
                hosts.iter().map(|host| format!("{host}:{per_node}")).collect();
            command.arg("-host").arg(slots.join(","));
        }
        if ["Open MPI", "OpenRTE"].iter().any(|name| version.contains(name)) {
            self.add_for_open_mpi(&mut command);
        } else if ["HYDRA", "Intel"].iter().any(|name| version.contains(name)) {
            self.add_for_mpich(&mut command);
        }
        self.with_tasks(command)
    }

    fn add_for_open_mpi(&self, command: &mut Command) {
        let forwarded = self.forwarded();
        let names = forwarded.keys().map(String::as_str).chain([TOKEN_VARIABLE]);
        command.args(names.flat_map(|name| ["-x", name]));
        let is_set = |name: &str| self.plan.variable(name).is_some();
        if !BINDING.into_iter().any(is_set) {
            command.envs(BINDING.map(|name| (name, "none")));
        }
        if !self.plan.hosts.is_empty() || self.has_option(&["map-by", "N", "npernode"]) {
            return;
        }
        if ALLOCATIONS.into_iter().any(is_set) || self.has_option(&["hostfile", "machinefile"]) {
            // It would fill the first machine's cores before it used the second.
            command.arg("--map-by").arg(format!("ppr:{}:node", self.plan.per_node));
        }
        command.envs(OVERSUBSCRIBING.into_iter().filter(|(name, _)| !is_set(name)));
    }

    fn add_for_mpich(&self, command: &mut Command) {
        if self.plan.hosts.is_empty() && !self.has_option(&["ppn", "perhost"]) {
            command.arg("-ppn").arg(self.plan.per_node.to_string());
        }
        // It gives up on a machine that lacks the current folder.
        if !self.plan.hosts.is_empty() && !self.has_option(&["wdir"]) {
            command.args(["-wdir", "/"]);
        }
    }

    /// Whether the user passes one of these options, with any number of dashes.
    fn has_option(&self, names: &[&str]) -> bool {
        let options = self.plan.arguments.iter().filter(|word| word.starts_with('-'));
        let mut given = options.filter_map(|word| word.trim_start_matches('-').split('=').next());
        given.any(|name| names.contains(&name))
    }

    /// What a node gets of the controller's environment, apart from the secret.
    fn forwarded(&self) -> BTreeMap<String, String> {
        let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let folder = std::env::current_dir().ok().filter(|_| !self.has_option(&["wdir", "chdir"]));
        inherited
            .chain(self.plan.environment.iter().map(|(name, _)| name.clone()))
            .filter(|name| FORWARDED.iter().any(|start| name.starts_with(start)))
            .filter(|name| name != TOKEN_VARIABLE)
            .filter_map(|name| self.plan.variable(&name).map(|value| (name, value)))
            .chain(folder.map(|folder| (FOLDER_VARIABLE.to_owned(), folder.display().to_string())))
            .collect()
    }

    /// The standard input of a [`node`](Self::node): the secret, each variable, and an empty
    /// field, each ended by a NUL.
    pub fn input(&self) -> String {
        let variables = self.forwarded().into_iter().map(|(name, value)| format!("{name}={value}"));
        let fields = [self.secret.reveal().to_owned()].into_iter().chain(variables);
        fields.chain([String::new()]).map(|field| field + "\0").collect()
    }

    /// Starts every task.
    pub fn srun(&self) -> Command {
        let ClusterPlan { num_nodes, per_node, hosts, .. } = &self.plan;
        let mut command = self.launcher();
        command.args([
            format!("--nodes={num_nodes}"),
            format!("--ntasks={}", self.plan.num_workers()),
            format!("--ntasks-per-node={per_node}"),
        ]);
        // Unless a task that fails ends the others, they would wait for it for ever.
        command.args(["--kill-on-bad-exit=1", "--export=ALL", "--job-name=meshell"]);
        if !hosts.is_empty() {
            command.arg(format!("--nodelist={}", hosts.join(",")));
        }
        self.with_tasks(command)
    }

    fn with_tasks(&self, mut command: Command) -> Command {
        // A controller that is itself a task has ranks that are not its tasks'.
        for name in RANK_VARIABLES.iter().flat_map(|(_, names)| names) {
            command.env_remove(name);
        }
        command.envs(self.forwarded()).env(TOKEN_VARIABLE, self.secret.reveal());
        command.args(&self.plan.arguments);
        command.arg(&self.program).args(self.node_arguments(&[self.plan.num_workers()]));
        command
    }

    /// What [`node_hook`](super::node_hook) reads.
    fn node_arguments(&self, numbers: &[usize]) -> Vec<String> {
        let words = ["node", &self.address, FLAG, self.launch.name()].map(str::to_owned);
        words.into_iter().chain(numbers.iter().map(usize::to_string)).collect()
    }

    /// The variable that names the launcher's program, in place of the one on `PATH`.
    pub fn override_variable(&self) -> String {
        format!("MESHELL_{}", self.launch.name().to_uppercase())
    }

    fn launcher(&self) -> Command {
        let named = self.plan.variable(&self.override_variable());
        self.command(named.as_deref().unwrap_or(self.launch.name()).into())
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        for (name, value) in &self.plan.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

/// `word` as one word of a shell's command line.
pub fn quoted(word: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-/:".contains(it);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
