//! What the steps of an explained function would make and send.

use crate::dtensor::{Handle, Step, shard_bytes};
use meshell_api::{DTensorType, MeshAxis};
use meshell_ir::sharding::{self, Move};
use meshell_lang::Location;
use meshell_lang::prelude::*;
use std::collections::{BTreeMap, HashMap};

/// Enough for many tokens of a large model. A loop that cannot end without values stops here.
const MOST_STEPS: usize = 1_000_000;

#[derive(Default)]
pub struct Account {
    pub steps: Vec<Entry>,
    /// Each distinct collective, and how often it is made.
    pub traffic: Vec<(Traffic, u128)>,
    known: HashMap<(DTensorType, DTensorType, String), usize>,
}

pub struct Entry {
    pub name: String,
    pub place: Option<Location>,
    pub results: Vec<DTensorType>,
    pub transfers: Vec<Transfer>,
}

/// One use of a collective.
pub struct Transfer {
    /// Its place in [`Account::traffic`].
    pub traffic: usize,
    pub reason: String,
    /// Whether it combines the step's results, and so comes after it.
    pub follows: bool,
}

pub struct Traffic {
    pub step: sharding::Step,
    by_worker: BTreeMap<usize, u128>,
    /// What the busiest worker sends.
    pub bytes: u128,
}

impl Account {
    pub fn add(&mut self, interp: &Interp, step: &Step) -> Result<()> {
        if self.steps.len() == MOST_STEPS {
            let problem = format!("no more than {MOST_STEPS} steps are explained");
            return Err(Exception::new(&crate::dtensor::NOT_COMPUTED, problem));
        }
        let mut transfers = Vec::new();
        let before = step.motions.iter().map(|motion| (*motion, false));
        for (motion, follows) in before.chain(step.combination.map(|motion| (motion, true))) {
            for part in motion
                .steps
                .iter()
                .filter(|it| !matches!(it.action, Move::Slice(_) | Move::ZeroFill(_)))
            {
                interp.check_interrupt()?;
                let traffic = self.count(part);
                if self.traffic[traffic].0.bytes > 0 {
                    transfers.push(Transfer { traffic, reason: motion.reason.clone(), follows });
                }
            }
        }
        let results = step.outputs.iter().filter_map(Handle::of).map(|it| it.ty.clone()).collect();
        self.steps.push(Entry {
            name: step.name.to_owned(),
            place: interp.location(),
            results,
            transfers,
        });
        Ok(())
    }

    /// Counting for a thousand workers takes a moment, and a model repeats its collectives.
    fn count(&mut self, step: &sharding::Step) -> usize {
        let key = (step.from.clone(), step.to.clone(), step.action.to_string());
        let place = *self.known.entry(key).or_insert_with(|| {
            let by_worker = step.bytes_sent();
            let bytes = by_worker.values().copied().max().unwrap_or(0);
            self.traffic.push((Traffic { step: step.clone(), by_worker, bytes }, 0));
            self.traffic.len() - 1
        });
        self.traffic[place].1 += 1;
        place
    }

    /// All that each worker sends.
    pub fn by_worker(&self) -> BTreeMap<usize, u128> {
        let mut totals = BTreeMap::new();
        for (traffic, times) in &self.traffic {
            for (worker, bytes) in &traffic.by_worker {
                *totals.entry(*worker).or_default() += bytes * times;
            }
        }
        totals
    }

    pub fn traffic_of(&self, transfer: &Transfer) -> &Traffic {
        &self.traffic[transfer.traffic].0
    }
}

impl Entry {
    pub fn line(&self) -> u32 {
        self.place.as_ref().map_or(0, |place| place.line)
    }

    /// The source text of the operation.
    pub fn code(&self) -> &str {
        let text = self.place.as_ref().and_then(|at| at.source.text().get(at.span.clone()));
        text.unwrap_or_default()
    }

    /// What the fullest worker holds of the results.
    pub fn bytes_held(&self) -> u128 {
        self.results.iter().map(shard_bytes).sum()
    }
}

impl Traffic {
    /// None for messages between pairs of workers.
    pub fn mesh_axes(&self) -> Vec<usize> {
        match &self.step.action {
            Move::AllGather(axis) | Move::AllToAll(axis) | Move::ReduceScatter(axis) => {
                vec![axis.0]
            }
            Move::AllReduce(axes) => axes.iter().map(|MeshAxis(axis)| *axis).collect(),
            _ => Vec::new(),
        }
    }
}
