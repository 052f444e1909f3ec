//! `init_ccl("mpi")`: checks that the workers are one MPI job, and starts it.
//!
//! Whatever can be checked is checked before `MPI_Init`, which ends the process when it fails.

use crate::engine::MpiEngine;
use crate::launcher::{Launcher, Task};
use crate::library::Library;
use crate::runtime::Mpi;
use crate::{NAME, OVERRIDE, find};
use meshell_api::{Device, Error, Result, text};
use meshell_session::{BackEnd, ENGINE, Worker};
use std::cell::OnceCell;
use std::ffi::c_int;
use std::rc::Rc;

const CALL: &str = "init_ccl(\"mpi\")";

#[derive(Default)]
pub struct MpiBackEnd {
    /// It outlives a change of back end, since it keeps what abandoned calls may touch.
    engine: OnceCell<Rc<MpiEngine>>,
}

impl BackEnd for MpiBackEnd {
    fn is_available(&self) -> bool {
        let task = Worker::current().and_then(|worker| own_task(&worker).ok());
        task.is_some_and(|task| open(task).is_ok())
    }

    fn start(&self, worker: &Worker, _devices: &[usize]) -> Result<Device> {
        let task = own_task(worker)?;
        let mpi = open(task)?;
        let mut tasks = worker.agree(CALL, &task.rank.to_le_bytes())?;
        tasks.sort();
        tasks.dedup();
        if tasks.len() != worker.world_size() {
            return Err(not_launched("several of its workers belong to one task"));
        }
        worker.agree(&format!("{CALL} with {}", mpi.library.version), &[])?;
        worker.tie_to_mpi_job(Mpi::diagnose);
        let check = || worker.check_interrupt().and_then(|()| worker.require_peers(CALL));
        let world = mpi.initialize(check)?;
        if world.size != task.tasks {
            let (rank, size) = (world.rank, world.size);
            let sign = format!("it sees rank {rank} of {size}, in a job of {} tasks", task.tasks);
            return Err(mismatch(task, &mpi.library, &sign));
        }
        let decode = |bytes: Vec<u8>| bytes.try_into().map(c_int::from_le_bytes).unwrap_or(-1);
        let ranks = worker.agree(CALL, &world.rank.to_le_bytes())?.into_iter().map(decode);
        let engine = self.engine.get_or_init(|| Rc::new(MpiEngine::new(mpi, ranks.collect())));
        worker.set_host_engine(Some(engine.clone()));
        worker.name_collectives_after(NAME).map(|()| worker.host())
    }

    fn stop(&self, worker: &Worker) {
        worker.set_host_engine(None);
    }
}

impl Drop for MpiBackEnd {
    fn drop(&mut self) {
        if self.engine.get().is_some() {
            Mpi::finalize();
        }
    }
}

fn own_task(worker: &Worker) -> Result<Task> {
    let task = Task::of_this_process().filter(|_| !worker.is_thread());
    let task = task.ok_or_else(|| not_launched("this session was not started that way"))?;
    if task.tasks != worker.world_size() {
        let (tasks, workers) =
            (text::count(task.tasks, "task"), text::count(worker.world_size(), "worker"));
        return Err(not_launched(&format!("this session has {workers} in {tasks}")));
    }
    Ok(task)
}

fn not_launched(why: &str) -> Error {
    Error::runtime(format!(
        "MPI needs each worker to be one task of mpirun or srun, and {why}\n  \
         use di.SocketSession(..., launcher=\"mpirun\"), or init_ccl(\"{ENGINE}\"), which needs \
         no MPI"
    ))
}

fn open(task: Task) -> Result<&'static Mpi> {
    Mpi::get(|| {
        let library = find::library(Some(task.launcher))?;
        match (task.launcher, library.is_open_mpi()) {
            (Launcher::Hydra, true) | (Launcher::OpenMpi, false) => {
                Err(mismatch(task, &library, "each worker would be rank 0 of 1, or would crash"))
            }
            _ => Ok(library),
        }
    })
}

fn mismatch(task: Task, library: &Library, sign: &str) -> Error {
    let advice = match task.launcher {
        Launcher::Slurm => "set SLURM_MPI_TYPE to the library's kind, such as pmix or pmi2",
        _ => "put the library's own mpirun first on PATH",
    };
    Error::runtime(format!(
        "{} does not match the launcher, {}: {sign}\n  the library is {}\n  {advice}, or name \
         another library in {OVERRIDE}",
        library.version,
        task.launcher.name(),
        library.path.display()
    ))
}
