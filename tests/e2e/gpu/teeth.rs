//! The stand-in catches the mistakes that it is there to catch.

use std::process::Command;

use super::support::Gpus;
use crate::support::{Finished, python, repository, run};

/// Work that nobody waits for never starts, so that a slow machine changes no result.
fn unhurried() -> Option<Gpus> {
    Some(Gpus::new()?.with("STANDIN_DEFER_MS", "1000000"))
}

fn check_rule(gpus: &Gpus, mut python: Command, name: &str) -> Finished {
    run(gpus.host(&mut python).arg("-B").arg(repository("tests/standin/checks/rules.py")).arg(name))
}

fn holds(rule: &str) {
    let (Some(gpus), Some(python)) = (unhurried(), python()) else { return };
    check_rule(&gpus, python, rule).success();
}

tests!(holds:
    a_stream_that_does_not_wait_reads_poison,
    pinned_memory_is_copied_late,
    barriers_shuffles_and_atomics_work,
    a_compile_error_names_its_line,
    a_stray_access_leaves_a_sticky_error,
    a_kernel_cannot_use_the_hosts_memory,
    a_spinning_kernel_does_not_block_a_query,
    memory_runs_out
);

#[test]
fn misuse_of_the_driver_ends_the_process() {
    for (misuse, reason) in [
        ("a_copy_overruns", "out of bounds"),
        ("a_kernel_gets_freed_memory", "use after free"),
        ("a_free_overtakes_a_kernel", "use after free"),
        ("a_kernel_gets_another_devices_memory", "wrong device"),
        ("a_stream_is_used_under_another_context", "wrong device"),
        // The processor reports this one.
        ("the_host_reads_device_memory", ""),
    ] {
        let (Some(gpus), Some(python)) = (unhurried(), python()) else { return };
        assert_eq!(check_rule(&gpus, python, misuse).status, None, "{misuse}");
        assert!(gpus.take_log().contains(reason), "{misuse}");
    }
}

/// Copies a tensor from one GPU to another, drops the original, and reads the copy.
const PEER_COPY: &str = "
@tvm.register_global_func('move')
def move():
    x = tvm.runtime.tensor(np.arange(3, dtype='float32'), tvm.cuda(0)).copyto(tvm.cuda(1))
    return x.numpy().tolist()
print(di.ThreadedSession(1).get_global_func('move')().worker(0))
";

/// Runs meshell's own code soundly, and then with the driver acting as if it had made `mistake`.
fn with_mistake(mistake: &str) -> Option<(Finished, String)> {
    assert_eq!(unhurried()?.script(PEER_COPY).success(), "[0.0, 1.0, 2.0]\n");
    // With no pools, fresh memory is usable at once, so an early read shows as a wrong value.
    let pools = if mistake == "no-stream-wait" { "0" } else { "1" };
    let gpus = unhurried()?.with("STANDIN_SABOTAGE", mistake).with("STANDIN_MEMORY_POOLS", pools);
    Some((gpus.script(PEER_COPY), gpus.take_log()))
}

#[test]
fn meshell_fails_without_its_wait_between_streams() {
    let Some((finished, _)) = with_mistake("no-stream-wait") else { return };
    assert_eq!(finished.success(), "[nan, nan, nan]\n");
}

#[test]
fn meshell_fails_without_its_wait_for_a_download() {
    let Some((finished, _)) = with_mistake("no-host-wait") else { return };
    assert_eq!(finished.stdout, "[nan, nan, nan]\n");
}

#[test]
fn meshell_fails_if_it_allocates_on_the_wrong_device() {
    let Some((finished, log)) = with_mistake("wrong-device") else { return };
    assert!(finished.status != Some(0) && log.contains("wrong device"), "{finished:?}\n{log}");
}

#[test]
fn meshell_fails_if_it_frees_before_the_queued_work_has_run() {
    let Some((finished, log)) = with_mistake("early-free") else { return };
    assert!(finished.status != Some(0) && log.contains("use after free"), "{finished:?}\n{log}");
}
