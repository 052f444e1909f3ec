//! The workers' back end, which is the same on all of them, and their GPUs' health.

use super::driver::Driver;
use crate::ENGINE;
use crate::collective::TIED_BY_MPI;
use crate::wire::{Action, Wire};
use crate::worker::{DIAGNOSE, INIT_CCL};
use meshell_api::ErrorKind::{Collective, Interrupted};
use meshell_api::{Error, Result, Value, text};

/// The arguments of `init_ccl`.
#[derive(Clone)]
pub struct Choice {
    pub name: String,
    pub devices: Vec<usize>,
}

impl Driver {
    /// Starts a back end on every worker, or leaves them all with the one they had.
    pub fn init_ccl(&mut self, choice: Choice) -> Result<()> {
        self.settle()?;
        self.require_all_workers()?;
        let answers = self.ask_to_start(&choice);
        let any_started = !answers.as_ref().is_ok_and(|all| all.iter().all(Result::is_err));
        let outcome = answers.and_then(first_cause);
        if outcome.is_ok() {
            self.choice = Some(choice);
        } else if any_started {
            let cpu = || Choice { name: ENGINE.to_owned(), devices: vec![] };
            let go_back = self.start_action(&self.choice.clone().unwrap_or_else(cpu));
            self.submit(go_back, vec![])?;
        }
        outcome
    }

    /// Starts the chosen back end again, now that some workers are new.
    pub fn repeat_init_ccl(&mut self) -> Result<()> {
        let Some(choice) = self.choice.clone() else { return Ok(()) };
        self.ask_to_start(&choice).and_then(first_cause)
    }

    fn everyone(&self) -> Vec<usize> {
        (0..self.shared.num_workers()).collect()
    }

    fn start_action(&self, Choice { name, devices }: &Choice) -> Action {
        let devices = devices.iter().map(|&device| device as i64).collect();
        let args = vec![Wire::Str(name.clone()), Wire::Shape(devices)];
        Action::Query { workers: self.everyone(), function: INIT_CCL.to_owned(), args }
    }

    fn ask_to_start(&mut self, choice: &Choice) -> Result<Vec<Result<Wire>>> {
        self.ask(&self.everyone(), self.start_action(choice), vec![])
    }

    /// Whether a worker's GPU has work that no wait has covered.
    pub fn has_device_work(&self) -> bool {
        self.shared.live().any(|(_, post)| post.device_work.get() != 0)
    }

    /// Ends the workers whose GPUs only a new process can use.
    pub fn end_workers_with_broken_devices(&mut self) -> Result<()> {
        let live: Vec<usize> = self.shared.live().map(|(rank, _)| rank).collect();
        let answers = self.query(&live, DIAGNOSE, &[])?;
        let broken = live.into_iter().zip(answers).filter_map(|(rank, answer)| match answer {
            Ok(Value::Str(why)) => Some((rank, why)),
            _ => None,
        });
        let (ranks, reasons): (Vec<usize>, Vec<String>) = broken.unzip();
        if let Some(why) = reasons.first().filter(|_| !self.crew.has_processes()) {
            return Err(Error::runtime(format!(
                "{} cannot be replaced: {why}, and only a new process cures that; start meshell \
                 again, and use a ProcessSession",
                text::workers(&ranks)
            )));
        }
        for (&rank, why) in ranks.iter().zip(reasons) {
            self.crew.kill(rank, &format!("was replaced because {why}"));
        }
        self.crew.await_end(&ranks);
        self.end_tied_workers();
        Ok(())
    }

    /// The live workers that NVSHMEM or MPI ties to a lost one. Neither can take in a replacement.
    pub fn tied_to_lost(&self) -> Vec<usize> {
        let is_torn = self.shared.posts().iter().any(|post| post.is_lost() && post.tied.get() != 0);
        let tied = self.shared.live().filter(|(_, post)| is_torn && post.tied.get() != 0);
        tied.map(|(rank, _)| rank).collect()
    }

    /// The library that ties the workers together, and its word for one of them.
    pub fn tying_library(&self) -> (&'static str, &'static str) {
        let by_mpi = self.shared.posts().iter().any(|post| post.tied.get() == TIED_BY_MPI);
        if by_mpi { ("MPI", "rank") } else { ("NVSHMEM", "PE") }
    }

    /// Whether a restart has to replace every node in order to replace one worker.
    pub fn restarts_all_nodes(&self) -> bool {
        self.crew.hub.as_ref().is_some_and(|hub| hub.restarts_all())
    }

    pub fn end_tied_workers(&mut self) {
        let ranks = self.tied_to_lost();
        let (library, member) = self.tying_library();
        let end = format!("was replaced because {library} had lost another {member}");
        for &rank in &ranks {
            self.crew.kill(rank, &end);
        }
        self.crew.await_end(&ranks);
        if self.restarts_all_nodes() && !self.lost_workers().is_empty() {
            let end = "was replaced because its launcher starts all nodes together";
            self.crew.hub.iter().for_each(|hub| hub.expel_all(end));
        }
    }
}

/// A worker's own error, before that of one which was left waiting for it.
fn first_cause(answers: Vec<Result<Wire>>) -> Result<()> {
    let errors = answers.into_iter().filter_map(Result::err);
    errors.min_by_key(|error| matches!(error.kind, Collective | Interrupted)).map_or(Ok(()), Err)
}
