//! The process that a launcher starts: it finds out which node it is, and joins.

use super::Launch;
use crate::{Node, Setup, os};
use meshell_api::{Error, ErrorKind, Result};
use meshell_link::{Secret, TOKEN_VARIABLE};
use std::io::BufRead;
use std::net::ToSocketAddrs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io, process, thread};

/// The arguments are `node HOST:PORT --launched-by LAUNCHER`, and then a node's index and first
/// local rank, or the number of tasks.
pub const FLAG: &str = "--launched-by";

/// The controller's current folder, which a node enters if it has it.
pub const FOLDER_VARIABLE: &str = "MESHELL_NODE_FOLDER";

/// The variables that hold a task's rank, the number of tasks, and its rank on its machine.
/// `mpirun` in a batch script passes on Slurm's too, where they describe the script.
pub const RANK_VARIABLES: [(Launch, [&str; 3]); 3] = [
    (
        Launch::Mpirun,
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    ),
    (Launch::Mpirun, ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"]),
    (Launch::Srun, ["SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"]),
];

/// The controller was listening before the launch, so one that does not answer soon never will.
const PATIENCE: Duration = Duration::from_secs(10);

static HAS_JOINED: AtomicBool = AtomicBool::new(false);

/// Serves as a node and never returns, if a launcher started this process as one.
pub fn node_hook(setup: Setup) {
    if env::args_os().nth(3).is_none_or(|flag| flag != FLAG) {
        return;
    }
    let words: Vec<String> = env::args_os().map(|word| word.display().to_string()).collect();
    let [_, node, address, _, launch, numbers @ ..] = &words[..] else { return };
    if node != "node" {
        return;
    }
    match serve(address, launch, numbers, setup) {
        // From then on the controller reports what happens, and a launcher need not add to it.
        Err(error) if !HAS_JOINED.load(Ordering::SeqCst) => {
            eprintln!("meshell node: {error}");
            process::exit(1)
        }
        _ => process::exit(0),
    }
}

fn serve(address: &str, launch: &str, numbers: &[String], setup: Setup) -> Result<()> {
    let launch: Launch = launch.parse()?;
    let numbers: Option<Vec<usize>> = numbers.iter().map(|word| word.parse().ok()).collect();
    let address = reachable(address);
    let node = match (launch.starts_tasks(), numbers.as_deref()) {
        (true, Some(&[num_tasks])) => {
            let (rank, local_rank) = ranks(launch, num_tasks)?;
            let secret = secret_from_environment()?;
            Node::new(address, secret).index(rank).local_rank(local_rank).in_process(setup)
        }
        (false, Some(&[index, local_rank])) => {
            Node::new(address, read_input()?).index(index).local_rank(local_rank)
        }
        _ => return Err(Error::value("the controller runs another version of meshell")),
    };
    if let Some(folder) = env::var_os(FOLDER_VARIABLE) {
        // Machines need not share a file system.
        let _ = env::set_current_dir(folder);
    }
    let note = || HAS_JOINED.store(true, Ordering::SeqCst);
    node.patience(PATIENCE).on_joining(note).run().map_err(|error| match error.kind {
        ErrorKind::Os => error.with(|facts| {
            facts.message += "; pass as host an address of the controller that this machine reaches"
        }),
        _ => error,
    })
}

/// A laptop often cannot look up its own name.
fn reachable(address: &str) -> String {
    match address.rsplit_once(':') {
        Some((host, port)) if host == os::host_name() && address.to_socket_addrs().is_err() => {
            format!("127.0.0.1:{port}")
        }
        _ => address.to_owned(),
    }
}

/// This task's rank, and its rank on its machine.
fn ranks(launch: Launch, num_tasks: usize) -> Result<(usize, usize)> {
    let number = |name: &str| env::var(name).ok()?.parse::<usize>().ok();
    // Some sites' `mpirun` is a script round `srun`.
    let known = RANK_VARIABLES.iter().filter(|(by, _)| launch == Launch::Mpirun || *by == launch);
    let mut found = known.map(|(_, names)| names.map(number));
    let name = launch.name();
    match found.find(|[rank, ..]| rank.is_some()) {
        Some([_, Some(size), _]) if size != num_tasks => Err(Error::value(format!(
            "{name} started {size} tasks for {num_tasks} workers; \
             leave the number of tasks out of launcher_args"
        ))),
        Some([Some(rank), _, local_rank]) => Ok((rank, local_rank.unwrap_or(0))),
        _ => Err(Error::runtime(format!(
            "{name} gave this task no rank in OMPI_COMM_WORLD_RANK, PMI_RANK or SLURM_PROCID"
        ))),
    }
}

fn secret_from_environment() -> Result<Secret> {
    env::var(TOKEN_VARIABLE).map(|token| Secret::from_token(&token)).map_err(|_| {
        Error::runtime(format!("the launcher did not pass {TOKEN_VARIABLE} on to this task"))
    })
}

/// Takes on the controller's variables, and returns the secret. The input then stays open, so its
/// end says that the controller has given up the launch.
fn read_input() -> Result<Secret> {
    let fields = io::stdin().lock().split(0).map_while(io::Result::ok);
    let fields: Vec<String> = (fields.take_while(|field| !field.is_empty()))
        .map(|field| String::from_utf8_lossy(&field).into_owned())
        .collect();
    let Some((token, variables)) = fields.split_first() else {
        return Err(Error::runtime("no secret came on standard input; ssh must not be given -n"));
    };
    for (name, value) in variables.iter().filter_map(|variable| variable.split_once('=')) {
        // SAFETY: the hook is the first call in `main`, so there is no other thread yet.
        unsafe { env::set_var(name, value) };
    }
    thread::spawn(|| {
        let _ = io::stdin().read_line(&mut String::new());
        if !HAS_JOINED.load(Ordering::SeqCst) {
            process::exit(1);
        }
    });
    Ok(Secret::from_token(token))
}
