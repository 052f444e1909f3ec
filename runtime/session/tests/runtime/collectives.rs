//! Collectives against the same arithmetic done on the host.

use crate::support::{Kind, OnBoth, Rig, assert_fails, fetch, int};
use crate::tests;
use meshell_api::{Among, Array, DRef, ErrorKind, ReduceOp, Value};

pub const ON_BOTH: OnBoth = tests![
    every_collective_matches_the_host,
    sixty_four_workers_agree,
    ranks_that_come_unevenly_get_the_right_sums,
    a_wrong_dst_is_refused_and_kept,
    printing_comes_in_worker_order,
    dropped_handles_free_their_memory,
    host_arguments_are_read_before_the_call_returns,
];

fn reduce(op: ReduceOp, parts: &[&Vec<f32>]) -> Vec<f32> {
    let combine = |a: f32, b: f32| match op {
        ReduceOp::Sum | ReduceOp::Avg => a + b,
        ReduceOp::Prod => a * b,
        ReduceOp::Min => a.min(b),
        ReduceOp::Max => a.max(b),
    };
    let divisor = if op == ReduceOp::Avg { parts.len() as f32 } else { 1.0 };
    (0..parts[0].len())
        .map(|index| parts.iter().map(|part| part[index]).reduce(combine).unwrap() / divisor)
        .collect()
}

/// What the member at a position gets, from all members' tensors.
type Reference<'a> = &'a dyn Fn(&[&Vec<f32>], usize) -> Option<Vec<f32>>;

fn check(
    rig: &Rig,
    among: &Among,
    sets: &[Vec<usize>],
    length: usize,
    run: &dyn Fn(&DRef, Option<&DRef>) -> DRef,
    reference: Reference,
) {
    let mut random = fastrand::Rng::with_seed(length as u64);
    let parts: Vec<Vec<f32>> = (0..rig.num_workers())
        .map(|_| (0..length).map(|_| random.f32() * 4.0 - 2.0).collect())
        .collect();
    let mut expected = vec![None; rig.num_workers()];
    for set in sets {
        let members: Vec<&Vec<f32>> = set.iter().map(|&worker| &parts[worker]).collect();
        set.iter()
            .enumerate()
            .for_each(|(position, &worker)| expected[worker] = reference(&members, position));
    }
    let result_length = expected.iter().flatten().next().unwrap().len();
    let src = rig.place(&parts);
    let given = rig.place(&vec![vec![f32::NAN; result_length]; rig.num_workers()]);
    for (form, dst) in [("new", None), ("given", Some(&given)), ("in place", Some(&src))] {
        if form == "in place" && result_length != length {
            continue;
        }
        let result = run(&src, dst);
        for (worker, expected) in expected.iter().enumerate() {
            let context = format!("{form}, {among:?}, length {length}, worker {worker}");
            match expected {
                Some(expected) => {
                    assert!(fetch::<f32>(&result, worker).unwrap() == *expected, "{context}")
                }
                None if dst.is_none() => assert!(
                    matches!(result.debug_get_from_remote(worker), Ok(Value::None)),
                    "{context}"
                ),
                None => {}
            }
        }
    }
}

fn every_collective_matches_the_host(kind: Kind) {
    let all = |count: usize| vec![(0..count).collect::<Vec<_>>()];
    let shuffled = vec![vec![4, 0], vec![1, 3]];
    for (workers, groups, among, sets) in [
        (1, 1, Among::World, all(1)),
        (2, 1, Among::Group, all(2)),
        (3, 3, Among::World, all(3)),
        (6, 2, Among::Group, vec![vec![0, 1, 2], vec![3, 4, 5]]),
        (5, 1, Among::Sets(shuffled.clone()), shuffled),
    ] {
        let rig = Rig::in_groups(kind, workers, groups);
        let members = sets[0].len();
        // The last is past the size at which allreduce changes its algorithm.
        for part in [0, 1, 7, 9001] {
            let check = |run: &dyn Fn(&DRef, Option<&DRef>) -> DRef, reference: Reference| {
                check(&rig, &among, &sets, part * members, run, reference);
            };
            let share = |whole: &[f32], position: usize| whole[position * part..][..part].to_vec();
            let joined =
                |parts: &[&Vec<f32>]| parts.iter().copied().flatten().copied().collect::<Vec<_>>();
            for op in ReduceOp::ALL {
                check(&|src, dst| rig.allreduce(src, dst, op, &among).unwrap(), &|parts, _| {
                    Some(reduce(op, parts))
                });
                check(
                    &|src, dst| rig.reduce_scatter(src, dst, op, &among).unwrap(),
                    &|parts, at| Some(share(&reduce(op, parts), at)),
                );
            }
            check(&|src, dst| rig.allgather(src, dst, &among).unwrap(), &|parts, _| {
                Some(joined(parts))
            });
            check(&|src, dst| rig.gather_to_worker0(src, dst, &among).unwrap(), &|parts, at| {
                (at == 0).then(|| joined(parts))
            });
            check(&|src, dst| rig.all_to_all(src, dst, &among).unwrap(), &|parts, at| {
                Some(parts.iter().flat_map(|whole| share(whole, at)).collect())
            });
            check(
                &|src, dst| rig.broadcast_from_worker0(src, dst, &among).unwrap(),
                &|parts, _| Some(parts[0].clone()),
            );
            check(&|src, dst| rig.scatter_from_worker0(src, dst, &among).unwrap(), &|parts, at| {
                Some(share(parts[0], at))
            });
        }
    }
}

fn ranks_that_come_unevenly_get_the_right_sums(kind: Kind) {
    for workers in [2, 3] {
        let rig = Rig::new(kind, workers);
        let steps = if matches!(kind, Kind::Nodes) { 50 } else { 2000 };
        let wrong = rig.call("jitter", &[int(steps)]).unwrap();
        for worker in 0..workers {
            assert!(matches!(wrong.debug_get_from_remote(worker), Ok(Value::Int(0))));
        }
    }
}

fn sixty_four_workers_agree(kind: Kind) {
    let rig = Rig::new(kind, 64);
    rig.assert_works();
    let rotated = rig.call("rotate", &[(&rig.counting()).into()]).unwrap();
    assert_eq!(fetch::<i64>(&rotated, 0).unwrap(), [64]);
    assert_eq!(fetch::<i64>(&rotated, 63).unwrap(), [63]);
    rig.call("allreduce", &[(&rotated).into(), int(40), "skip".into()]).unwrap();
    assert_fails(
        rig.sync(),
        ErrorKind::Collective,
        &["workers 0-39, 41-63 waited", "for worker 40,"],
    );
    rig.assert_works();
}

fn a_wrong_dst_is_refused_and_kept(kind: Kind) {
    let rig = Rig::new(kind, 2);
    let (src, dst) = (rig.counting(), rig.place(&[vec![7i64, 8], vec![9, 10]]));
    rig.allreduce(&src, Some(&dst), ReduceOp::Sum, &Among::World).unwrap();
    let from_stale_dst = rig.call("increment", &[(&dst).into()]).unwrap();
    assert_fails(
        rig.sync(),
        ErrorKind::Worker,
        &["workers 0-1", "gives int64 (1,), but dst is int64 (2,)"],
    );
    assert_eq!(fetch::<i64>(&dst, 1).unwrap(), [9, 10]);
    assert_fails(fetch::<i64>(&from_stale_dst, 1), ErrorKind::Worker, &["but dst is"]);
}

fn printing_comes_in_worker_order(kind: Kind) {
    let rig = Rig::new(kind, 3);
    // More than a reply ring holds.
    let lines = 4000;
    rig.call("count_aloud", &[int(lines)]).unwrap();
    rig.sync().unwrap();
    for worker in 0..3 {
        let own: Vec<String> = (0..lines).map(|line| format!("[worker {worker}] {line}")).collect();
        assert!(rig.text().lines().filter(|line| line.starts_with(&own[0][..10])).eq(&own));
    }
    rig.call("count_aloud", &[int(2)]).unwrap();
    rig.sync().unwrap();
    assert!(rig.text().ends_with(
        "[worker 0] 0\n[worker 0] 1\n[worker 1] 0\n[worker 1] 1\n[worker 2] 0\n[worker 2] 1\n"
    ));
}

fn dropped_handles_free_their_memory(kind: Kind) {
    let rig = Rig::new(kind, 2);
    let kept = rig.empty(&[1 << 20], meshell_api::DType::UInt8).unwrap();
    // More commands than the queue holds.
    for _ in 0..20_000 {
        rig.empty(&[100], meshell_api::DType::Float32).unwrap();
    }
    rig.sync().unwrap();
    assert_eq!(rig.status()[1].memory, 1 << 20);
    drop(kept);
    rig.sync().unwrap();
    assert_eq!(rig.status()[1].memory, 0);
}

fn host_arguments_are_read_before_the_call_returns(kind: Kind) {
    let rig = Rig::new(kind, 2);
    let pass = |value: i64| {
        rig.call("increment", &[Array::new(vec![value; 5000], &[5000]).unwrap().into()]).unwrap()
    };
    let results: Vec<DRef> = (0..200).map(pass).collect();
    for (value, result) in (1i64..).zip(&results) {
        assert!(fetch::<i64>(result, 1).unwrap() == [value; 5000]);
    }
}
