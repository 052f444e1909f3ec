//! The long run, outside CI:
//!
//!     cargo test --release -p meshell-session --test runtime -- --ignored soak

use crate::programs;
use crate::support::{Kind, Rig, fetch, never_hangs};

/// What the allocator may keep beyond the level after warming up.
const SLACK_KIB: u64 = 8 << 10;

#[derive(Debug)]
struct Usage {
    resident_kib: u64,
    descriptors: usize,
    threads: usize,
}

fn usage(pid: u32) -> Usage {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    let entries =
        |folder: &str| std::fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap().count();
    Usage {
        resident_kib: resident.trim_end_matches("kB").trim().parse().unwrap(),
        descriptors: entries("fd"),
        threads: entries("task"),
    }
}

/// Runs `work` for a tenth to warm up and then in full, and checks that nothing grew.
fn assert_flat(what: &str, pids: &[u32], times: usize, mut work: impl FnMut(usize)) {
    work(times / 10);
    let before: Vec<Usage> = pids.iter().copied().map(usage).collect();
    work(times);
    // A link's threads end by themselves, just after their session.
    std::thread::sleep(std::time::Duration::from_millis(200));
    for (&pid, before) in pids.iter().zip(before) {
        let after = usage(pid);
        println!("{times} {what}: {before:?} -> {after:?}");
        assert!(after.resident_kib <= before.resident_kib + SLACK_KIB);
        assert!(after.descriptors <= before.descriptors && after.threads <= before.threads);
    }
}

pub fn run() {
    let own = std::process::id();
    for kind in [Kind::Threads, Kind::Processes, Kind::Nodes] {
        let mut faults = 0;
        for seed in 1000..3000 {
            never_hangs(&format!("seed {seed}"), || faults += programs::run(kind, seed));
        }
        println!("{kind:?}: {faults} faults, no hang and no wrong value");
        assert!(faults >= 1000);

        let rig = Rig::new(kind, 2);
        assert_flat("calls", &[own, rig.pids()[1]], 1_000_000, |times| {
            let last = (0..times)
                .fold(rig.counting(), |x, _| rig.call("increment", &[(&x).into()]).unwrap());
            assert_eq!(fetch::<i64>(&last, 1).unwrap(), [2 + times as i64]);
        });
        drop(rig);
        assert_flat("sessions", &[own], 1000, |times| {
            (0..times).for_each(|_| Rig::new(kind, 2).assert_works())
        });
    }
}
