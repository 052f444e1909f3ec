//! One step of a route, and what it sends.

use super::transfers::{self, Transfer, elements, overlap};
use meshell_api::{DTensorType, MeshAxis};
use std::collections::BTreeMap;
use std::fmt;

/// What the workers do. The entries of the step's two types say which tensor axes it concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    /// `R` to `S`: each keeps a part of what it holds.
    Slice(MeshAxis),
    /// `R` to `P`: all but the first of each line hold zeros. `S` to `P`: each surrounds its shard
    /// with zeros.
    ZeroFill(MeshAxis),
    /// `S` to `R`, within each line along the axis.
    AllGather(MeshAxis),
    /// `S[j]` to `S[k]`.
    AllToAll(MeshAxis),
    /// `P` to `S`.
    ReduceScatter(MeshAxis),
    /// `P` to `R`, among the workers that differ only along these axes.
    AllReduce(Vec<MeshAxis>),
    /// The [transfers](Step::transfers), within a mesh or between two. What none fills is zero.
    PointToPoint,
}

/// One change of a tensor's layout.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// How it is made.
    pub action: Move,
    /// The layout before.
    pub from: DTensorType,
    /// The layout after.
    pub to: DTensorType,
}

impl Step {
    /// The bytes that each worker of the first mesh sends to others, by worker id. An allreduce
    /// counts as a reduce-scatter and an allgather.
    pub fn bytes_sent(&self) -> BTreeMap<usize, u128> {
        let mesh = self.from.mesh();
        let width = self.from.dtype().size() as u128;
        let mut sent: BTreeMap<usize, u128> = mesh.device_ids().iter().map(|&id| (id, 0)).collect();
        if self.action == Move::PointToPoint {
            transfers::visit(&self.from, &self.to, &mut |from, to, region| {
                if from != to {
                    *sent.entry(from).or_default() += elements(region) * width;
                }
            });
            return sent;
        }
        let count = |axis: &MeshAxis| mesh.shape()[axis.0] as u128;
        for (index, &worker) in mesh.device_ids().iter().enumerate() {
            let position = mesh.coordinates_at(index);
            let before = self.from.region_at(&position);
            let held = elements(&before) * width;
            let bytes = match &self.action {
                Move::AllGather(axis) => held * (count(axis) - 1),
                Move::AllToAll(_) | Move::ReduceScatter(_) => {
                    held - overlap(&before, &self.to.region_at(&position)) * width
                }
                Move::AllReduce(axes) => {
                    let workers: u128 = axes.iter().map(count).product();
                    (2 * held * (workers - 1)).div_ceil(workers)
                }
                Move::Slice(_) | Move::ZeroFill(_) | Move::PointToPoint => 0,
            };
            sent.insert(worker, bytes);
        }
        sent
    }

    pub(super) fn total_bytes(&self) -> u128 {
        self.bytes_sent().values().sum()
    }

    /// The copies that make up a [`Move::PointToPoint`], including those within one worker. Every
    /// worker computes the same list.
    pub fn transfers(&self) -> Vec<Transfer> {
        let mut all = Vec::new();
        if self.action == Move::PointToPoint {
            transfers::visit(&self.from, &self.to, &mut |from, to, region| {
                all.push(Transfer { from, to, region: region.clone() });
            });
        }
        all
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Slice(_) => "local slice",
            Self::ZeroFill(_) => "zero fill",
            Self::AllGather(_) => "allgather",
            Self::AllToAll(_) => "all-to-all",
            Self::ReduceScatter(_) => "reduce-scatter",
            Self::AllReduce(_) => "allreduce",
            Self::PointToPoint => "point-to-point",
        })
    }
}
