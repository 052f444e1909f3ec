//! Links between the axes of tensors, and the flood that spreads shardings along them.

use super::moves::{Home, is_short};
use crate::Shape;
use meshell_api::AxisPlacement::{Replicate, Shard};
use meshell_api::{Mesh, Placement, TensorAxis};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// A tensor, numbered in the order of the program.
pub(super) type TensorId = usize;

/// One axis of a tensor.
pub(super) type Axis = (TensorId, usize);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    ToConsumer,
    ToProducer,
    Sideways,
}

/// How a sharding reached an axis. As in TVM, a later variant beats an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Path {
    Backward,
    Mixed,
    Forward,
    Stated,
}

/// A sharding that reached an axis of a tensor.
#[derive(Clone, Copy)]
struct Claim {
    path: Path,
    axis: usize,
    mesh_axis: usize,
}

/// What the program says about a tensor.
struct Pin {
    home: Home,
    /// Whether an `R` entry stops every sharding, or only one that the value already has.
    is_exact: bool,
}

struct Tensor {
    shape: Shape,
    pin: Option<Pin>,
    /// The pinned tensor whose mesh it shares.
    anchor: Option<TensorId>,
    neighbours: Vec<TensorId>,
    links: Vec<Vec<(Axis, Direction)>>,
}

#[derive(Default)]
pub(super) struct Graph {
    tensors: Vec<Tensor>,
}

impl Graph {
    pub(super) fn add(&mut self, shape: &Shape) -> TensorId {
        let links = vec![Vec::new(); shape.ndim().unwrap_or(0)];
        let shape = shape.clone();
        self.tensors.push(Tensor { shape, pin: None, anchor: None, neighbours: vec![], links });
        self.tensors.len() - 1
    }

    pub(super) fn rank(&self, tensor: TensorId) -> usize {
        self.tensors[tensor].links.len()
    }

    /// `tensor` is at `home`.
    pub(super) fn pin(&mut self, tensor: TensorId, home: Home) {
        self.tensors[tensor].pin = Some(Pin { home, is_exact: true });
        self.tensors[tensor].anchor = Some(tensor);
    }

    /// As in TVM, an axis that is too short stays whole, and the `R` of `"S[0], R"` is left open.
    pub(super) fn annotate(&mut self, id: TensorId, home: Home) {
        let tensor = &mut self.tensors[id];
        let is_exact = home == Home::replicated(&home.mesh);
        tensor.pin = Some(Pin { home: home.without_short_cuts(&tensor.shape), is_exact });
        tensor.anchor = Some(id);
    }

    /// `outputs` are computed from `inputs`, and so on the mesh of the latest stage among them.
    pub(super) fn derive(&mut self, inputs: &[TensorId], outputs: &[TensorId]) {
        let Some(&hub) = outputs.first() else { return };
        let anchor = inputs.iter().filter_map(|&input| self.tensors[input].anchor).max();
        for &output in outputs {
            self.tensors[output].anchor = self.tensors[output].anchor.or(anchor);
        }
        for &other in inputs.iter().chain(&outputs[1..]) {
            self.tensors[other].neighbours.push(hub);
            self.tensors[hub].neighbours.push(other);
        }
    }

    fn add_link(&mut self, from: Axis, to: Axis, direction: Direction) {
        if from.1 < self.rank(from.0) && to.1 < self.rank(to.0) {
            self.tensors[from.0].links[from.1].push((to, direction));
        }
    }

    /// A sharding of `input` passes to `output`, but not back.
    pub(super) fn link_forward(&mut self, input: Axis, output: Axis) {
        self.add_link(input, output, Direction::ToConsumer);
    }

    pub(super) fn link(&mut self, input: Axis, output: Axis) {
        self.link_forward(input, output);
        self.add_link(output, input, Direction::ToProducer);
    }

    /// Links two axes of which neither is computed from the other.
    pub(super) fn link_peers(&mut self, one: Axis, other: Axis) {
        self.add_link(one, other, Direction::Sideways);
        self.add_link(other, one, Direction::Sideways);
    }

    /// Where each tensor should be. One that nothing reaches is replicated on `fallback`.
    pub(super) fn solve(mut self, fallback: &Mesh) -> Vec<Home> {
        self.spread_meshes();
        let mut claims = vec![Vec::new(); self.tensors.len()];
        for ((mesh, mesh_axis), sources) in self.sources() {
            for ((tensor, axis), path) in self.flood(mesh, mesh_axis, sources) {
                claims[tensor].push(Claim { path, axis, mesh_axis });
            }
        }
        let homes = claims.into_iter().enumerate().map(|(tensor, claims)| {
            let mesh = self.mesh(tensor).unwrap_or(fallback).clone();
            let stated = self.tensors[tensor].pin.as_ref().map(|pin| pin.home.placement.clone());
            let placement = settled(stated.unwrap_or_else(|| Placement::replicated(&mesh)), claims);
            Home { mesh, placement }
        });
        homes.collect()
    }

    fn mesh(&self, tensor: TensorId) -> Option<&Mesh> {
        self.tensors[self.tensors[tensor].anchor?].pin.as_ref().map(|pin| &pin.home.mesh)
    }

    /// A tensor that follows from no pinned one joins the earliest stage that it is connected to.
    fn spread_meshes(&mut self) {
        let anchored = |&tensor: &TensorId| self.tensors[tensor].anchor.is_some();
        let mut pending: Vec<_> = (0..self.tensors.len()).rev().filter(anchored).collect();
        while let Some(tensor) = pending.pop() {
            for neighbour in std::mem::take(&mut self.tensors[tensor].neighbours) {
                if self.tensors[neighbour].anchor.is_none() {
                    self.tensors[neighbour].anchor = self.tensors[tensor].anchor;
                    pending.push(neighbour);
                }
            }
        }
    }

    /// The tensor axes that are stated to be cut along each mesh axis, in order of appearance.
    fn sources(&self) -> Vec<((&Mesh, usize), Vec<Axis>)> {
        let (mut sources, mut places) = (Vec::new(), HashMap::new());
        for (id, tensor) in self.tensors.iter().enumerate() {
            let Some(Pin { home, .. }) = &tensor.pin else { continue };
            for (mesh_axis, entry) in home.placement.axes().iter().enumerate() {
                let Shard(TensorAxis(axis)) = *entry else { continue };
                let place = *places.entry((&home.mesh, mesh_axis)).or_insert_with(|| {
                    sources.push(((&home.mesh, mesh_axis), Vec::new()));
                    sources.len() - 1
                });
                sources[place].1.extend((axis < tensor.links.len()).then_some((id, axis)));
            }
        }
        sources
    }

    /// The axes that a cut along `mesh_axis` reaches from `sources`, the nearest first.
    fn flood(&self, mesh: &Mesh, mesh_axis: usize, sources: Vec<Axis>) -> Vec<(Axis, Path)> {
        let mut seen: HashSet<Axis> = sources.iter().copied().collect();
        let mut reached: Vec<_> = sources.into_iter().map(|axis| (axis, Path::Stated)).collect();
        for (path, only) in [
            (Path::Forward, Some(Direction::ToConsumer)),
            (Path::Backward, Some(Direction::ToProducer)),
            (Path::Mixed, None),
        ] {
            let mut next = 0;
            while let Some(&((tensor, axis), so_far)) = reached.get(next) {
                next += 1;
                if only.is_some() && ![Path::Stated, path].contains(&so_far) {
                    continue;
                }
                for &(to, direction) in &self.tensors[tensor].links[axis] {
                    if only.is_none_or(|only| only == direction)
                        && seen.insert(to)
                        && self.admits(to, mesh, mesh_axis, path)
                    {
                        reached.push((to, path));
                    }
                }
            }
        }
        reached
    }

    fn admits(&self, (id, axis): Axis, mesh: &Mesh, mesh_axis: usize, path: Path) -> bool {
        let tensor = &self.tensors[id];
        let is_open = |Pin { home, is_exact }: &Pin| {
            let entries = home.placement.axes();
            (!is_exact && path != Path::Forward)
                && entries[mesh_axis] == Replicate
                && !entries.contains(&Shard(TensorAxis(axis)))
        };
        self.mesh(id) == Some(mesh)
            && !is_short(&tensor.shape, axis, mesh.shape()[mesh_axis])
            && tensor.pin.as_ref().is_none_or(is_open)
    }
}

/// `stated` with the strongest claims in its open entries. Of equal ones, the first wins.
fn settled(stated: Placement, mut claims: Vec<Claim>) -> Placement {
    claims.sort_by_key(|claim| Reverse(claim.path));
    let mut entries = stated.axes().to_vec();
    for claim in &claims {
        let is_beaten = |other: &Claim| other.axis == claim.axis && other.path > claim.path;
        if entries[claim.mesh_axis] == Replicate && !claims.iter().any(is_beaten) {
            entries[claim.mesh_axis] = Shard(TensorAxis(claim.axis));
        }
    }
    Placement::new(entries)
}
