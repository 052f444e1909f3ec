//! Routes are run on sets of indices, each move as its collective is defined.

use super::*;
use meshell_api::{DType, Region};
use std::collections::BTreeMap;

/// The value of each element that a worker holds.
type Held = BTreeMap<Vec<usize>, i64>;

fn indices(region: &Region) -> Vec<Vec<usize>> {
    region.0.iter().fold(vec![vec![]], |all, range| {
        all.iter().flat_map(|start| range.clone().map(|i| [&start[..], &[i]].concat())).collect()
    })
}

fn value(index: &[usize], term: usize) -> i64 {
    index.iter().fold(1, |value, &i| value * 7 + i as i64) * (term as i64 * 100 + 1)
}

fn owned(ty: &DTensorType, worker: usize) -> Vec<Vec<usize>> {
    indices(&ty.region(worker).unwrap())
}

fn run(step: &Step, before: &BTreeMap<usize, Held>) -> BTreeMap<usize, Held> {
    let (mesh, transfers) = (step.from.mesh(), step.transfers());
    let mut sent = 0;
    let mut after = |worker: usize| -> Held {
        let mut held: Held = owned(&step.to, worker).into_iter().map(|index| (index, 0)).collect();
        let axes = match &step.action {
            Move::PointToPoint => {
                for transfer in transfers.iter().filter(|transfer| transfer.to == worker) {
                    for index in indices(&transfer.region) {
                        *held.get_mut(&index).unwrap() += before[&transfer.from][&index];
                        sent += u128::from(transfer.from != worker);
                    }
                }
                return held;
            }
            Move::ZeroFill(MeshAxis(axis))
                if entry_of(&step.from, *axis) == Replicate
                    && mesh.coordinates(worker).unwrap()[*axis] > 0 =>
            {
                return held;
            }
            Move::Slice(_) | Move::ZeroFill(_) => vec![],
            Move::AllGather(axis) | Move::AllToAll(axis) | Move::ReduceScatter(axis) => vec![*axis],
            Move::AllReduce(axes) => axes.clone(),
        };
        let own = mesh.coordinates(worker).unwrap();
        for &peer in mesh.device_ids() {
            let theirs = mesh.coordinates(peer).unwrap();
            if (0..own.len())
                .all(|axis| own[axis] == theirs[axis] || axes.contains(&MeshAxis(axis)))
            {
                for (index, value) in &mut held {
                    *value += before[&peer].get(index).unwrap_or(&0);
                    sent += u128::from(peer != worker && before[&peer].contains_key(index));
                }
            }
        }
        held
    };
    let after = step.to.mesh().device_ids().iter().map(|&id| (id, after(id))).collect();
    if !matches!(step.action, Move::AllReduce(_)) {
        assert_eq!(step.total_bytes(), sent * 4, "{step:?}");
    }
    after
}

/// The whole tensor, with its terms summed. Replicas must agree.
fn whole(ty: &DTensorType, state: &BTreeMap<usize, Held>) -> Held {
    let mut whole = Held::new();
    for group in ty.replica_groups() {
        assert!(group.iter().all(|worker| state[worker] == state[&group[0]]), "{ty}");
        assert!(state[&group[0]].keys().eq(&owned(ty, group[0])), "{ty}");
        for (index, value) in &state[&group[0]] {
            *whole.entry(index.clone()).or_default() += value;
        }
    }
    whole
}

fn check(from: &DTensorType, to: &DTensorType) {
    let held = |id| {
        owned(from, id).into_iter().map(move |i| (i.clone(), value(&i, from.term(id).unwrap())))
    };
    let start = from.mesh().device_ids().iter().map(|&id| (id, held(id).collect())).collect();
    let steps = route(from, to.mesh(), to.placement()).unwrap();
    let expected = whole(from, &start);
    let end = steps.iter().fold(start, |state, step| run(step, &state));
    assert_eq!(whole(to, &end), expected, "{from} to {to}");
    if from.mesh() == to.mesh() && !from.placement().is_partial() && !to.placement().is_partial() {
        let lacks =
            |&id: &usize| owned(to, id).iter().filter(|i| !owned(from, id).contains(i)).count();
        let least: usize = to.mesh().device_ids().iter().map(lacks).sum();
        assert_eq!(
            steps.iter().map(Step::total_bytes).sum::<u128>(),
            least as u128 * 4,
            "{from} to {to}"
        );
    }
}

fn ty(shape: &[usize], mesh: &Mesh, placement: Placement) -> DTensorType {
    DTensorType::new(shape, DType::Int32, mesh.clone(), placement).unwrap()
}

#[test]
fn any_layout_reaches_any_other() {
    let mut seed = 1_u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % bound
    };
    let mut meshes = [&[3][..], &[2, 2], &[2, 3], &[1, 4], &[2, 2, 2]]
        .map(|shape| Mesh::new(shape).unwrap())
        .to_vec();
    meshes.push(Mesh::with_ids(&[2, 2], &[5, 0, 3, 1]).unwrap());
    for _ in 0..3000 {
        let shape: Vec<usize> = (0..below(4)).map(|_| [0, 1, 2, 3, 4, 5, 5][below(7)]).collect();
        let source = &meshes[below(meshes.len())];
        let target = if below(3) == 0 { &meshes[below(meshes.len())] } else { source };
        let [from, to] = [source, target].map(|mesh| {
            let entries = (0..mesh.ndim()).map(|_| match below(shape.len() + 2) {
                0 => Replicate,
                1 => Partial,
                axis => Shard(TensorAxis(axis - 2)),
            });
            ty(&shape, mesh, Placement::new(entries.collect()))
        });
        check(&from, &to);
    }
}

#[test]
fn each_change_takes_its_own_collective() {
    let mesh = Mesh::new(&[32, 32]).unwrap();
    for (from, to, expected) in [
        ("S[0], R", "S[0], R", ""),
        ("R, R", "S[0], S[0]", "local slice 0, local slice 0"),
        ("S[0], R", "R, R", "allgather 3968"),
        ("S[0], R", "S[1], R", "all-to-all 124"),
        ("P, R", "S[0], R", "reduce-scatter 3968"),
        ("P, R", "R, S[1]", "local slice 0, allreduce 248"),
        ("P, P", "R, R", "allreduce 8184"),
        ("S[0], R", "P, R", "zero fill 0"),
        ("S[0], S[1]", "S[1], S[0]", "point-to-point 4"),
    ] {
        let from = ty(&[1024, 1024], &mesh, from.parse().unwrap());
        let steps = route(&from, &mesh, &to.parse().unwrap()).unwrap();
        let kibibytes = |step: &Step| format!("{} {}", step.action, step.bytes_sent()[&1] / 1024);
        assert_eq!(steps.iter().map(kibibytes).collect::<Vec<_>>().join(", "), expected);
    }
}
