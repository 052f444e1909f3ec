//! Several workers on one GPU, which NCCL refuses unless it is told otherwise.
//!
//! It tells ranks apart by host and device, so a process that claims a host of its own passes.
//! Such ranks talk through sockets: it is for learning, and says nothing about speed.

use super::library::Nccl;
use crate::environment;
use meshell_api::{Error, Result, text};
use meshell_session::Worker;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

const HOST: &str = "NCCL_HOSTID";
const SEVERAL_RANKS: &str = "NCCL_MULTI_RANK_GPU_ENABLE";
/// The first version that knows [`SEVERAL_RANKS`].
const SEVERAL_RANKS_SINCE: i32 = 23000;
/// NCCL would first try InfiniBand, which cannot always reach its own host, and NVLink between
/// hosts, which would take the one GPU for two.
const THROUGH_SOCKETS: [(&str, &str); 3] =
    [("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_NET", "Socket"), ("NCCL_MNNVL_ENABLE", "0")];

/// NCCL reads its host's name once in a process.
static IS_USED: AtomicBool = AtomicBool::new(false);
static HAS_OWN_HOST: AtomicBool = AtomicBool::new(false);

pub fn note_use() {
    IS_USED.store(true, Ordering::Relaxed);
}

/// Prepares this worker for the `devices` of its node's workers, if any is named twice.
pub fn allow(nccl: &Nccl, worker: &Worker, devices: &BTreeMap<usize, usize>) -> Result<()> {
    let on = |device: usize| -> Vec<usize> {
        devices.keys().copied().filter(|rank| devices[rank] == device).collect()
    };
    let Some(&device) = devices.values().find(|&&device| on(device).len() > 1) else {
        return Ok(());
    };
    let is_allowed = nccl.version_code()? >= SEVERAL_RANKS_SINCE
        && std::env::var_os(SEVERAL_RANKS).is_some_and(|value| value == "1");
    if is_allowed || HAS_OWN_HOST.load(Ordering::Relaxed) {
        return Ok(());
    }
    let refuse = |why: String| {
        Err(Error::value(format!("{} cannot share cuda:{device}{why}", text::workers(&on(device)))))
    };
    if worker.is_thread() {
        return refuse(format!(
            " as threads; use a ProcessSession, or with NCCL 2.30 or later start meshell with \
             {SEVERAL_RANKS}=1"
        ));
    }
    if IS_USED.load(Ordering::Relaxed) {
        return refuse(" now that this session has used NCCL; start a new session".to_owned());
    }
    environment::set(HOST, &format!("meshell-worker-{}", std::process::id()));
    environment::set_defaults(&THROUGH_SOCKETS);
    HAS_OWN_HOST.store(true, Ordering::Relaxed);
    Ok(())
}
