//! Each fault gives its error, and then the session works.

use crate::support::{Kind, OnBoth, Plainly, Rig, assert_fails, fetch, int, signal, until};
use crate::tests;
use meshell_api::{Activity, Among, DRef, DType, ErrorKind, Origin, ReduceOp};

pub const ON_BOTH: OnBoth = tests![
    a_failure_is_raised_once_and_then_by_reading,
    a_panic_fails_its_call_while_others_wait,
    ranks_that_disagree_move_no_data,
    a_skipped_collective_names_who_waited_for_whom,
    sends_that_wait_for_each_other_are_a_deadlock,
    a_slow_rank_is_waited_for,
    an_interrupt_drops_the_queue_and_marks_half_written_tensors,
    an_interrupt_ends_the_wait_for_a_full_queue,
    a_long_wait_says_what_it_waits_for,
    memory_beyond_the_machine_is_refused,
    handles_of_other_and_closed_sessions_are_refused,
];

pub const LOSSES: OnBoth = tests![
    a_crash_is_a_loss_and_a_restart_restores_replicas,
    a_loss_does_not_wait_for_busy_survivors,
    a_second_interrupt_ends_a_stuck_worker,
    a_stopped_worker_shows_and_resumes,
];

pub const ON_PROCESSES: Plainly = tests![a_program_that_is_no_worker_fails_the_start];

fn with_fault(rig: &Rig, function: &str, x: &DRef, culprit: usize, fault: &str) -> DRef {
    rig.call(function, &[x.into(), int(culprit), fault.into()]).unwrap()
}

fn is_waiting(rig: &Rig, worker: usize) -> bool {
    matches!(rig.status()[worker].activity, Activity::Waiting { .. })
}

/// A fault that never ends says when it has begun.
fn has_started(rig: &Rig, worker: usize) -> bool {
    rig.text().contains(&format!("[worker {worker}] started"))
}

fn a_failure_is_raised_once_and_then_by_reading(kind: Kind) {
    let rig = Rig::new(kind, 3);
    let x = rig.counting();
    rig.set_origin(Origin { file: "job.py".into(), line: 7 });
    let bad = with_fault(&rig, "increment", &x, 1, "fail");
    rig.set_origin(Origin { file: "job.py".into(), line: 8 });
    let derived = rig.call("allreduce", &[(&bad).into()]).unwrap();
    let unrelated = rig.call("increment", &[(&x).into()]).unwrap();
    let error = assert_fails(
        rig.sync(),
        ErrorKind::Worker,
        &["increment at line 7 failed on worker 1: ValueError: planted"],
    );
    assert_eq!((&error.workers[..], error.origin.as_ref().unwrap().line), (&[1][..], 7));
    rig.sync().unwrap();
    assert_eq!(fetch::<i64>(&bad, 2).unwrap(), [4]);
    assert_eq!(fetch::<i64>(&unrelated, 1).unwrap(), [3]);
    for worker in 0..3 {
        assert_fails(
            fetch::<i64>(&derived, worker),
            ErrorKind::Worker,
            &["line 7 failed on worker 1"],
        );
    }
    assert_eq!(rig.text(), "");
    rig.call("increment", &[(&bad).into()]).unwrap();
    rig.sync().unwrap();
    assert!(
        rig.text().starts_with("warning: increment at line 8 did not run on worker 1"),
        "{}",
        rig.text()
    );
    rig.assert_works();
}

fn a_panic_fails_its_call_while_others_wait(kind: Kind) {
    let rig = Rig::new(kind, 3);
    with_fault(&rig, "allreduce", &rig.counting(), 2, "panic");
    assert_fails(
        rig.sync(),
        ErrorKind::Worker,
        &["on worker 2: panic: planted", "workers 0-1 gave up waiting in allreduce(sum)"],
    );
    rig.assert_works();
}

fn ranks_that_disagree_move_no_data(kind: Kind) {
    let rig = Rig::new(kind, 3);
    let x = rig.counting();
    for (fault, passed) in [
        ("op", "allreduce(max) int64 (1,)"),
        ("size", "allreduce(sum) int64 (2,)"),
        ("dtype", "allreduce(sum) float64 (1,)"),
        ("barrier", "barrier"),
    ] {
        with_fault(&rig, "allreduce", &x, 2, fault);
        let rows = format!(
            "\n  workers 0-1  allreduce(sum) int64 (1,)\n  worker 2     {passed}\n  nothing was sent"
        );
        assert_fails(rig.sync(), ErrorKind::Collective, &[&rows]);
    }
    rig.call("broadcast_from_self", &[(&x).into()]).unwrap();
    assert_fails(
        rig.sync(),
        ErrorKind::Collective,
        &["worker 0  broadcast(root=0)", "worker 2  broadcast(root=2)"],
    );

    let ragged = rig.place(&[vec![1i64], vec![2], vec![3, 4]]);
    rig.allreduce(&ragged, Some(&x), ReduceOp::Sum, &Among::World).unwrap();
    assert_fails(rig.sync(), ErrorKind::Collective, &["worker 2     allreduce(sum) int64 (2,)"]);
    assert_fails(fetch::<i64>(&x, 0), ErrorKind::Collective, &["differs between workers"]);
    rig.allreduce(&ragged, Some(&ragged), ReduceOp::Sum, &Among::World).unwrap();
    assert_fails(rig.sync(), ErrorKind::Collective, &["differs between workers"]);
    assert_eq!(fetch::<i64>(&ragged, 2).unwrap(), [3, 4]);

    rig.allreduce(&rig.counting(), Some(&x), ReduceOp::Sum, &Among::World).unwrap();
    assert_eq!(fetch::<i64>(&x, 0).unwrap(), [6]);
}

fn a_skipped_collective_names_who_waited_for_whom(kind: Kind) {
    let rig = Rig::new(kind, 4);
    let x = rig.counting();
    rig.set_origin(Origin { file: "job.py".into(), line: 5 });
    with_fault(&rig, "allreduce", &x, 1, "skip");
    // The rank that skipped must not be paired with the others' earlier call.
    let next = rig.call("allreduce", &[(&x).into()]).unwrap();
    let expected = "workers 0, 2-3 waited in allreduce(sum) int64 (1,) at line 5 for worker 1, which went on without it";
    assert_eq!(assert_fails(rig.sync(), ErrorKind::Collective, &[expected]).workers, [1]);
    assert_eq!(fetch::<i64>(&next, 1).unwrap(), [10]);
}

fn sends_that_wait_for_each_other_are_a_deadlock(kind: Kind) {
    for workers in [2, 3] {
        let rig = Rig::new(kind, workers);
        rig.call("all_send_first", &[(&rig.counting()).into()]).unwrap();
        assert_fails(
            rig.sync(),
            ErrorKind::Collective,
            &[
                "deadlock",
                "worker 0  waited for worker 1 in send(to=1)",
                "for worker 0 in send(to=0)",
            ],
        );
        with_fault(&rig, "allreduce", &rig.counting(), 0, "send");
        assert_fails(
            rig.sync(),
            ErrorKind::Collective,
            &["deadlock", "worker 1  waited for worker 0 in allreduce(sum)"],
        );
        rig.assert_works();
    }
}

fn a_slow_rank_is_waited_for(kind: Kind) {
    let rig = Rig::new(kind, 3);
    let total = with_fault(&rig, "allreduce", &rig.counting(), 1, "slow");
    assert_eq!(fetch::<i64>(&total, 0).unwrap(), [6]);
}

fn an_interrupt_drops_the_queue_and_marks_half_written_tensors(kind: Kind) {
    let rig = Rig::new(kind, 2);
    let (x, y, out) = (rig.counting(), rig.counting(), rig.counting());
    with_fault(&rig, "allreduce", &x, 1, "write");
    let queued = rig.call("increment", &[(&y).into()]).unwrap();
    rig.allreduce(&y, Some(&out), ReduceOp::Sum, &Among::World).unwrap();
    let both_started = |rig: &Rig| is_waiting(rig, 0) && has_started(rig, 1);
    let interrupted = rig.meanwhile(both_started, || rig.interrupt.raise(), || rig.sync());
    assert_fails(interrupted, ErrorKind::Interrupted, &[]);
    rig.sync().unwrap();
    assert_eq!(fetch::<i64>(&x, 0).unwrap(), [1]);
    assert_fails(fetch::<i64>(&x, 1), ErrorKind::Worker, &["half written on worker 1"]);
    assert_fails(fetch::<i64>(&queued, 0), ErrorKind::Worker, &["never computed"]);
    assert_fails(fetch::<i64>(&out, 0), ErrorKind::Worker, &["never computed"]);
    assert_eq!(fetch::<i64>(&y, 1).unwrap(), [2]);
    rig.assert_works();
}

fn an_interrupt_ends_the_wait_for_a_full_queue(kind: Kind) {
    let rig = Rig::new(kind, 2);
    let x = rig.counting();
    with_fault(&rig, "increment", &x, 0, "forever");
    let is_held_up = |rig: &Rig| !rig.shown.waits.lock().unwrap().is_empty();
    let issue = || (0..).take_while(|_| rig.call("increment", &[(&x).into()]).is_ok()).count();
    let accepted = rig.meanwhile(is_held_up, || rig.interrupt.raise(), issue);
    assert!(accepted < 20_000, "the queue took {accepted} calls");
    rig.assert_works();
}

fn a_long_wait_says_what_it_waits_for(kind: Kind) {
    let rig = Rig::new(kind, 3);
    let x = rig.counting();
    rig.set_origin(Origin { file: "job.py".into(), line: 3 });
    with_fault(&rig, "allreduce", &x, 1, "forever");
    let expected = "worker 1 busy with line 3 of job.py; workers 0, 2 waiting for 1 in allreduce(sum) int64 (1,) at line 3";
    let was_shown =
        |rig: &Rig| rig.shown.waits.lock().unwrap().iter().any(|label| label.ends_with(expected));
    assert_fails(
        rig.meanwhile(was_shown, || rig.interrupt.raise(), || rig.sync()),
        ErrorKind::Interrupted,
        &[],
    );
    assert_eq!(
        rig.status()[0].collectives,
        [(
            "allreduce(sum) of 1 int64 at line 3".to_owned(),
            Some(Origin { file: "job.py".into(), line: 3 })
        )]
    );
    rig.assert_works();
}

fn memory_beyond_the_machine_is_refused(kind: Kind) {
    let rig = Rig::new(kind, 2);
    rig.empty(&[1 << 50], DType::UInt8).unwrap();
    assert_fails(
        rig.sync(),
        ErrorKind::Worker,
        &["MemoryError: cannot allocate 1.0 PiB", "is free"],
    );
    rig.empty(&[1 << 40, 1 << 40], DType::Float64).unwrap();
    assert_fails(rig.sync(), ErrorKind::Worker, &["workers 0-1"]);
    rig.assert_works();
}

fn handles_of_other_and_closed_sessions_are_refused(kind: Kind) {
    let (rig, other) = (Rig::new(kind, 2), Rig::new(kind, 2));
    let foreign = other.counting();
    assert_fails(
        rig.call("increment", &[(&foreign).into()]),
        ErrorKind::Value,
        &["another session"],
    );
    assert_fails(fetch::<i64>(&foreign, 2), ErrorKind::Index, &["no worker 2", "workers 0-1"]);
    other.shutdown();
    assert_fails(fetch::<i64>(&foreign, 0), ErrorKind::Runtime, &["shut down"]);
    rig.assert_works();
}

fn a_crash_is_a_loss_and_a_restart_restores_replicas(kind: Kind) {
    let rig = Rig::new(kind, 4);
    let x = rig.counting();
    let replicated = rig.place(&[vec![5i64], vec![6], vec![5], vec![6]]);
    replicated.declare_replicas(vec![vec![0, 2], vec![1, 3]]).unwrap();
    x.declare_replicas(vec![vec![0, 1, 2, 3]]).unwrap();
    let pids = rig.pids();
    let unfinished = with_fault(&rig, "allreduce", &x, 3, "crash");
    assert_eq!(
        assert_fails(rig.sync(), ErrorKind::WorkerLost, &["worker 3 was killed by SIGSEGV"])
            .workers,
        [3]
    );
    assert_eq!(fetch::<i64>(&x, 2).unwrap(), [3]);
    assert_fails(fetch::<i64>(&x, 3), ErrorKind::WorkerLost, &["SIGSEGV"]);
    assert_fails(fetch::<i64>(&unfinished, 0), ErrorKind::WorkerLost, &["worker 3 was lost"]);
    assert_fails(rig.nothing(), ErrorKind::WorkerLost, &["restart"]);

    assert_eq!(rig.restart().unwrap(), [3]);
    assert_eq!(rig.pids()[..3], pids[..3]);
    assert_eq!(fetch::<i64>(&replicated, 3).unwrap(), [6]);
    // Replicas that have drifted apart cannot say what the lost one held.
    assert_fails(
        fetch::<i64>(&x, 3),
        ErrorKind::WorkerLost,
        &["was lost when worker 3 was killed by SIGSEGV"],
    );
    rig.assert_works();
}

fn a_loss_does_not_wait_for_busy_survivors(kind: Kind) {
    let rig = Rig::new(kind, 2);
    with_fault(&rig, "increment", &rig.counting(), 0, "forever");
    signal(rig.pids()[1], libc::SIGKILL);
    assert_fails(rig.sync(), ErrorKind::WorkerLost, &["worker 1 was killed by SIGKILL"]);
    rig.interrupt.raise();
    assert_fails(rig.settle(), ErrorKind::Interrupted, &[]);
    rig.restart().unwrap();
    rig.assert_works();
}

fn a_second_interrupt_ends_a_stuck_worker(kind: Kind) {
    let rig = Rig::new(kind, 2);
    let x = rig.counting();
    with_fault(&rig, "allreduce", &x, 1, "stuck");
    let interrupted = rig.meanwhile(
        |rig| is_waiting(rig, 0) && has_started(rig, 1),
        || rig.interrupt.raise(),
        || rig.sync(),
    );
    assert_fails(interrupted, ErrorKind::Interrupted, &[]);
    assert!(rig.text().contains("did not stop; a second Ctrl-C ends it"), "{}", rig.text());
    until(|| rig.status()[0].activity == Activity::Idle);
    rig.interrupt.raise();
    assert_fails(rig.settle(), ErrorKind::Interrupted, &[]);
    assert!(rig.text().contains("ended worker 1, which would not stop"), "{}", rig.text());
    assert_eq!(fetch::<i64>(&x, 0).unwrap(), [1]);
    assert_eq!(rig.restart().unwrap(), [1]);
    rig.assert_works();
}

fn a_stopped_worker_shows_and_resumes(kind: Kind) {
    let rig = Rig::new(kind, 2);
    let x = rig.counting();
    signal(rig.pids()[1], libc::SIGSTOP);
    until(|| rig.status()[1].activity == Activity::Stopped);
    let total = rig.call("allreduce", &[(&x).into()]).unwrap();
    until(|| is_waiting(&rig, 0));
    signal(rig.pids()[1], libc::SIGCONT);
    assert_eq!(fetch::<i64>(&total, 1).unwrap(), [3]);
}

fn a_program_that_is_no_worker_fails_the_start() {
    let start = |program: &str| meshell_session::SessionBuilder::new(2).processes_of(program);
    assert_fails(start("false"), ErrorKind::WorkerLost, &["exited with status 1"]);
    assert_fails(
        start("/no/such/program"),
        ErrorKind::WorkerLost,
        &["could not be started from /no/such/program"],
    );
}
