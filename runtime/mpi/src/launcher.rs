//! What the launcher that started this process says about it.

use std::env;
use std::path::PathBuf;

/// The programs whose children are the tasks of an `mpirun`.
const DAEMONS: [&str; 6] =
    ["hydra_pmi_proxy", "mpiexec.gforker", "prted", "prterun", "orted", "orterun"];
/// How many wrappers, such as shells, may lie between such a program and its task.
const MOST_WRAPPERS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Launcher {
    OpenMpi,
    /// The `mpirun` of MPICH and its relatives.
    Hydra,
    Slurm,
}

impl Launcher {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI's mpirun",
            Self::Hydra => "MPICH's mpirun",
            Self::Slurm => "srun",
        }
    }
}

/// This process's place in a launcher's job.
#[derive(Clone, Copy)]
pub struct Task {
    pub launcher: Launcher,
    pub rank: usize,
    pub tasks: usize,
}

impl Task {
    pub fn of_this_process() -> Option<Self> {
        let number = |name| env::var(name).ok()?.parse().ok();
        // Slurm comes last, since an `mpirun` in an allocation passes its variables on. A batch
        // script has a rank too, but is no step.
        let signs = [
            (
                Launcher::OpenMpi,
                "OMPI_COMM_WORLD_RANK",
                "OMPI_COMM_WORLD_RANK",
                "OMPI_COMM_WORLD_SIZE",
            ),
            (Launcher::Hydra, "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE"),
            (Launcher::Slurm, "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
            (Launcher::Hydra, "PMI_RANK", "PMI_RANK", "PMI_SIZE"),
        ];
        signs.into_iter().find_map(|(launcher, sign, rank, tasks)| {
            number(sign)?;
            Some(Self { launcher, rank: number(rank)?, tasks: number(tasks)? })
        })
    }
}

/// The program of the `mpirun` that started this process, on this machine.
pub fn daemon() -> Option<PathBuf> {
    let parent = std::os::unix::process::parent_id();
    std::iter::successors(Some(parent), |pid| meshell_os::parent_of(*pid))
        .take(MOST_WRAPPERS + 1)
        .filter_map(meshell_os::program_of)
        .find(|program| DAEMONS.iter().any(|daemon| program.ends_with(daemon)))
}

/// The `mpirun` that a session would start.
pub fn on_path() -> Option<PathBuf> {
    let name = env::var_os("MESHELL_MPIRUN").filter(|name| !name.is_empty());
    let (name, folders) = (name.unwrap_or_else(|| "mpirun".into()), env::var_os("PATH")?);
    // Joining an absolute name gives that name.
    let programs = env::split_paths(&folders).map(|folder| folder.join(&name));
    programs.filter(|program| program.is_absolute()).find_map(|it| it.canonicalize().ok())
}
