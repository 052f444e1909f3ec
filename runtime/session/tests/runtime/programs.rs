//! Random programs with random faults, against a sequential model.
//!
//! The model says, for each value and worker, what the tensor is or that it holds an error. An
//! interrupt or a kill may turn a tensor into an error, but never into another tensor.

use crate::support::{Kind, OnBoth, Rig, fetch, int, parent_of, signal, workers_per_node};
use crate::tests;
use fastrand::Rng;
use meshell_api::{Among, DRef, ErrorKind, ReduceOp, Result};
use std::time::Duration;

pub const ON_BOTH: OnBoth = tests![random_programs_match_the_model];

fn random_programs_match_the_model(kind: Kind) {
    let faults: usize = (0..40).map(|seed| run(kind, seed)).sum();
    assert!(faults > 200, "only {faults} faults were injected");
}

/// Each worker's tensor, or `None` for an error.
type Parts = Vec<Option<Vec<i64>>>;

struct Modelled {
    remote: DRef,
    parts: Parts,
    /// An interrupt or a kill may have reached it.
    doubtful: bool,
}

struct Program {
    rig: Rig,
    kind: Kind,
    random: Rng,
    length: usize,
    values: Vec<Modelled>,
    /// What the next wait raises.
    due: Option<ErrorKind>,
    faults: usize,
}

/// Runs the program of this seed, and returns how many faults it had.
pub fn run(kind: Kind, seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let groups = random.usize(1..=2);
    let rig = Rig::in_groups(kind, groups * random.usize(1..=3), groups);
    let length = [1, 5, 6000][random.usize(..3)];
    let mut program = Program { rig, kind, random, length, values: vec![], due: None, faults: 0 };
    let rounds = std::panic::AssertUnwindSafe(|| (0..8).for_each(|_| program.round()));
    assert!(std::panic::catch_unwind(rounds).is_ok(), "the program of seed {seed} failed");
    program.faults
}

fn sum(parts: &[Option<Vec<i64>>]) -> Option<Vec<i64>> {
    let parts: Vec<&Vec<i64>> = parts.iter().map(Option::as_ref).collect::<Option<_>>()?;
    Some((0..parts[0].len()).map(|index| parts.iter().map(|part| part[index]).sum()).collect())
}

impl Program {
    fn round(&mut self) {
        self.values.retain(|value| {
            !value.doubtful && value.parts.iter().flatten().all(|part| part[0] < 1000)
        });
        self.values.truncate(3);
        let mut fresh = || (0..self.length).map(|_| self.random.i64(0..10)).collect();
        let parts: Vec<Vec<i64>> = (0..self.rig.num_workers()).map(|_| fresh()).collect();
        self.values.push(Modelled {
            remote: self.rig.place(&parts),
            parts: parts.into_iter().map(Some).collect(),
            doubtful: false,
        });

        match self.random.usize(..4) {
            0 => self.disturbed_batch(None),
            1 if self.kind != Kind::Threads => {
                let victim = self.random.usize(..self.rig.num_workers());
                self.disturbed_batch(Some(victim));
            }
            _ => {
                self.batch().unwrap();
                assert_eq!(self.rig.sync().err().map(|error| error.kind), self.due.take());
            }
        }
        self.rig.sync().unwrap();
        self.values.iter().for_each(|value| self.check(value));
    }

    fn batch(&mut self) -> Result<()> {
        (0..self.random.usize(1..12)).try_for_each(|_| self.step())
    }

    /// A batch during which, at a random moment, a worker or its node is killed, or the user interrupts.
    fn disturbed_batch(&mut self, victim: Option<usize>) {
        self.faults += 1;
        let delay = Duration::from_micros(self.random.u64(..1500));
        let (interrupt, mut pid) =
            (self.rig.interrupt.clone(), victim.map(|victim| self.rig.pids()[victim]));
        let mut lost = Vec::from_iter(victim);
        let per_node = workers_per_node(self.rig.num_workers());
        let node = victim.map_or(0, |victim| victim / per_node);
        if self.kind == Kind::Nodes && node > 0 && self.random.bool() {
            (pid, lost) = (pid.map(parent_of), (node * per_node..(node + 1) * per_node).collect());
        }
        let disturbance = std::thread::spawn(move || {
            std::thread::sleep(delay);
            pid.map_or_else(|| interrupt.raise(), |pid| signal(pid, libc::SIGKILL));
        });
        let mut errors: Vec<ErrorKind> = self
            .batch()
            .and_then(|()| self.rig.sync())
            .err()
            .map(|error| error.kind)
            .into_iter()
            .collect();
        disturbance.join().unwrap();
        errors.extend((0..3).filter_map(|_| self.rig.sync().err()).map(|error| error.kind));
        let expected =
            if victim.is_some() { ErrorKind::WorkerLost } else { ErrorKind::Interrupted };
        assert!(errors.contains(&expected), "{errors:?}");
        assert_eq!(self.rig.restart().unwrap(), lost);
        self.due = None;
        self.values.iter_mut().for_each(|value| value.doubtful = true);
    }

    fn check(&self, value: &Modelled) {
        for (worker, expected) in value.parts.iter().enumerate() {
            match fetch::<i64>(&value.remote, worker) {
                Ok(found) => assert!(
                    Some(&found) == expected.as_ref(),
                    "worker {worker} holds a wrong tensor"
                ),
                Err(error) => assert!(expected.is_none() || value.doubtful, "{error}"),
            }
        }
    }

    fn step(&mut self) -> Result<()> {
        let (count, index) = (self.rig.num_workers(), self.random.usize(..self.values.len()));
        let (x, input) = (self.values[index].remote.clone(), self.values[index].parts.clone());
        let culprit = self.random.usize(..count);
        let is_sound = input.iter().all(Option::is_some);
        let incremented = || {
            input
                .iter()
                .map(|part| Some(part.as_ref()?.iter().map(|value| value + 1).collect()))
                .collect::<Parts>()
        };
        let in_sets = |size: usize| {
            input.chunks(size).flat_map(|set| vec![sum(set); size]).collect::<Parts>()
        };
        let (among, size) = if self.random.bool() {
            (Among::Group, self.rig.group_size())
        } else {
            (Among::World, count)
        };
        let mut fault = None;
        let (remote, parts) = match self.random.usize(..7) {
            0 => {
                self.rig.allreduce(&x, Some(&x), ReduceOp::Sum, &among)?;
                self.values[index].parts = in_sets(size);
                return Ok(());
            }
            1 => (self.rig.allreduce(&x, None, ReduceOp::Sum, &among)?, in_sets(size)),
            2 if is_sound => (
                self.rig.call("rotate", &[(&x).into()])?,
                (0..count).map(|rank| input[(rank + count - 1) % count].clone()).collect(),
            ),
            3 => {
                let roots =
                    input.chunks(size).flat_map(|set| vec![sum(set).and(set[0].clone()); size]);
                (self.rig.broadcast_from_worker0(&x, None, &among)?, roots.collect())
            }
            4 => {
                let mut parts = incremented();
                fault = parts[culprit].take().map(|_| ErrorKind::Worker);
                let how = ["fail", "panic"][self.random.usize(..2)];
                (self.rig.call("increment", &[(&x).into(), int(culprit), how.into()])?, parts)
            }
            5 if is_sound && count > 1 => {
                let how = ["fail", "skip", "op", "size", "dtype", "barrier", "send"]
                    [self.random.usize(..7)];
                fault = Some(if how == "fail" { ErrorKind::Worker } else { ErrorKind::Collective });
                let parts = (0..count)
                    .map(|rank| input[rank].clone().filter(|_| how == "skip" && rank == culprit));
                (
                    self.rig.call("allreduce", &[(&x).into(), int(culprit), how.into()])?,
                    parts.collect(),
                )
            }
            _ => (self.rig.call("increment", &[(&x).into()])?, incremented()),
        };
        self.faults += usize::from(fault.is_some());
        self.due = self.due.or(fault);
        self.values.push(Modelled { remote, parts, doubtful: false });
        Ok(())
    }
}
