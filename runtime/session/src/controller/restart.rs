//! Starting workers, and giving a replacement what the lost one had.

use super::driver::Driver;
use super::registers::Recipe;
use super::values::{Staged, decode};
use crate::wire::{Action, RegisterId, Wire};
use crate::worker::POLL;
use meshell_api::{Array, Callee, Error, ErrorKind, Packed, Register, Result, Value};
use std::time::{Duration, Instant};

/// Only a program that is not a worker at all takes this long to start.
const LONGEST_START: Duration = Duration::from_secs(60);
/// Bytes between two checks for an interrupt.
const COMPARED_AT_ONCE: usize = 4 << 20;

/// A definition, kept with what it refers to so that it can be repeated.
pub struct Definition {
    name: String,
    packed: Wire,
    staged: Staged,
}

impl Driver {
    /// Starts these workers and waits until they are ready.
    pub fn launch(&mut self, ranks: &[usize]) -> Result<()> {
        self.gather_nodes()?;
        ranks.iter().try_for_each(|&rank| self.spawn(rank))?;
        self.await_ready(ranks)
    }

    /// Starts worker `rank` on a fresh post, wherever it belongs.
    fn spawn(&self, rank: usize) -> Result<()> {
        let failed = |error| {
            Error::new(ErrorKind::Os, format!("cannot clear worker {rank}'s memory: {error}"))
        };
        if let Some(hub) = self.crew.hub_of(rank) {
            return hub.spawn(rank, self.last_seq).map_err(failed);
        }
        let post = self.shared.post(rank);
        if post.is_lost() {
            self.shared.reset(rank, self.last_seq).map_err(failed)?;
        }
        post.life.add(1);
        self.crew.spawn(rank)
    }

    fn await_ready(&mut self, ranks: &[usize]) -> Result<()> {
        let shared = self.shared.clone();
        let settled = || {
            ranks
                .iter()
                .map(|&rank| shared.post(rank))
                .all(|post| post.pid.get() != 0 || post.is_lost())
        };
        let start = Instant::now();
        while !settled() {
            self.check_wanted()?;
            if start.elapsed() > LONGEST_START {
                return Err(Error::runtime(
                    "the workers did not start; does their program call worker_hook first in main?",
                ));
            }
            shared.board().controller_needed.sleep(Some(POLL), settled);
        }
        match ranks.iter().find(|&&rank| shared.post(rank).is_lost()) {
            Some(&rank) => Err(Error::new(
                ErrorKind::WorkerLost,
                format!("at the start, worker {rank} {}", self.crew.end_of(rank)),
            )),
            None => Ok(()),
        }
    }

    pub fn define(&mut self, name: &str, packed: &Packed) -> Result<()> {
        let mut staged = Staged::default();
        let packed = staged.encode_packed(&self.arena, packed)?;
        let definition = Definition { name: name.to_owned(), packed, staged };
        self.submit(definition.action((0..self.shared.num_workers()).collect()), vec![])?;
        definition.staged.registers.iter().for_each(|&register| self.registers.pin(register));
        if let Some(index) = self.definitions.iter().position(|old| old.name == name) {
            let Staged { blocks, registers } = self.definitions.remove(index).staged;
            registers.into_iter().for_each(|register| self.registers.unpin(register));
            // A worker may have yet to read the old definition's tensors.
            self.outbox.keep(self.shared.board().commands.head(), blocks);
        }
        self.definitions.push(definition);
        Ok(())
    }

    pub fn call_lasting(&mut self, function: &str, args: &[Value]) -> Result<Register> {
        let mut staged = Staged::default();
        let kept = staged.encode_all(&self.arena, args)?;
        if !staged.blocks.is_empty() {
            return Err(Error::value("a call that a restart repeats cannot take a host tensor"));
        }
        let result = self.call(Callee::Global(function), args)?;
        staged.registers.iter().for_each(|&register| self.registers.pin(register));
        let callee = Wire::Function(function.to_owned());
        let recipe = Recipe { seq: self.last_seq, callee, args: kept, inputs: staged.registers };
        self.registers.recipes.insert(result, recipe);
        Ok(result)
    }

    pub fn restart(&mut self) -> Result<Vec<usize>> {
        self.end_tied_workers();
        // The survivors must be done with the lost workers' memory. This round trip also finds
        // a worker that has only just been killed.
        self.drain_survivors()?;
        let earlier = self.incidents.take_unreported();
        if let Err(error) =
            self.end_workers_with_broken_devices().and_then(|()| self.drain_survivors())
        {
            self.incidents.put_back(earlier);
            return Err(error);
        }
        let lost = self.lost_workers();
        let ends: Vec<String> = lost.iter().map(|&rank| self.crew.end_of(rank)).collect();
        let restored = self.replace(&lost);
        if restored.is_err() {
            // Half a worker would be worse than none: the next restart begins again.
            lost.iter().zip(&ends).for_each(|(&rank, end)| self.crew.kill(rank, end));
            self.crew.await_end(&lost);
            self.acknowledge_losses();
        }
        self.incidents.put_back(earlier);
        restored.map(|()| lost)
    }

    fn drain_survivors(&mut self) -> Result<()> {
        loop {
            self.acknowledge_losses();
            match self.submit(Action::Nothing, vec![]).and_then(|()| self.drain()) {
                Err(error) if error.kind == ErrorKind::WorkerLost => {}
                other => return other,
            }
        }
    }

    fn replace(&mut self, lost: &[usize]) -> Result<()> {
        if !lost.is_empty() {
            self.gather_nodes()?;
        }
        for &rank in lost {
            self.incidents.record_loss(rank, self.crew.end_of(rank));
            self.watch.forget(rank);
            self.spawn(rank)?;
        }
        self.await_ready(lost)?;
        if !lost.is_empty() {
            self.submit(Action::Regroup, vec![])?;
            self.repeat_init_ccl()?;
        }
        for (register, sets) in self.registers.replicas.clone() {
            for set in sets {
                let (replaced, survivors): (Vec<usize>, Vec<usize>) =
                    set.into_iter().partition(|rank| lost.contains(rank));
                self.restore(register, &survivors, &replaced)?;
            }
        }
        let mut recipes: Vec<_> = self.registers.recipes.clone().into_iter().collect();
        recipes.sort_by_key(|(_, recipe)| recipe.seq);
        for (register, Recipe { callee, args, .. }) in recipes {
            let (workers, result) = (lost.to_vec(), RegisterId(register));
            self.submit(Action::Repeat { workers, callee, args, result }, vec![])?;
        }
        // These come last, since a function may have captured any of the values above.
        for index in 0..self.definitions.len() {
            self.submit(self.definitions[index].action(lost.to_vec()), vec![])?;
        }
        self.drain()?;
        // A definition that cannot be repeated says why when its function is called.
        self.incidents.put_back(None);
        self.incidents.take_skip_warning();
        Ok(())
    }

    /// Copies the survivors' tensor, if they still agree on it.
    fn restore(
        &mut self,
        register: Register,
        survivors: &[usize],
        replaced: &[usize],
    ) -> Result<()> {
        let mut agreed: Option<Array> = None;
        for &survivor in survivors.iter().filter(|_| !replaced.is_empty()) {
            match self.peek(register, survivor).and_then(|value| decode(&self.shared, value)) {
                Ok(Value::Tensor(array)) => match &agreed {
                    Some(first) if !self.are_equal(first, &array)? => return Ok(()),
                    Some(_) => {}
                    None => agreed = Some(array),
                },
                Err(error) if matches!(error.kind, ErrorKind::Interrupted | ErrorKind::Memory) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        agreed.map_or(Ok(()), |array| {
            replaced.iter().try_for_each(|&rank| self.write(register, rank, array.view()))
        })
    }

    fn are_equal(&mut self, a: &Array, b: &Array) -> Result<bool> {
        if (a.dtype(), a.shape()) != (b.dtype(), b.shape()) {
            return Ok(false);
        }
        let (a, b) = (a.view().bytes(), b.view().bytes());
        for (a, b) in a.chunks(COMPARED_AT_ONCE).zip(b.chunks(COMPARED_AT_ONCE)) {
            self.check_wanted()?;
            if a != b {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Definition {
    fn action(&self, workers: Vec<usize>) -> Action {
        Action::Define { workers, name: self.name.clone(), definition: self.packed.clone() }
    }
}
