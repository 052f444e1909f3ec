//! Sessions: a controller, its workers, and the collectives between them.
//!
//! [`SessionBuilder`] starts workers as threads, processes or on a [`Cluster`], and returns a
//! [`Session`](meshell_api::Session). A [`Setup`] adds functions to each [`Worker`].
//!
//! ```
//! use meshell_api::{Among, Array, ArrayView, ReduceOp};
//! use meshell_session::SessionBuilder;
//!
//! let session = SessionBuilder::new(2).threads(|_| {})?;
//! let rows = session.scatter(ArrayView::new(&[1, 2, 30, 40], &[2, 2])?, None, true)?;
//! let total = session.allreduce(&rows, None, ReduceOp::Sum, &Among::World)?;
//! let on_worker_1 = Array::try_from(total.debug_get_from_remote(1)?)?;
//! assert_eq!(on_worker_1.to_vec::<i32>()?, [31, 42]);
//! # Ok::<(), meshell_api::Error>(())
//! ```
//!
//! No wait is endless, and a failure never ends the session: it becomes the value of the call
//! that failed, and the error of the next wait.
#![warn(missing_docs)]

mod builtins;
mod cluster;
mod collective;
mod controller;
mod files;
mod launch;
mod launchers;
mod mailbox;
mod observer;
mod one_sided;
mod shared;
mod slicing;
mod summary;
pub mod trace;
mod wire;
mod worker;

use meshell_os as os;

pub use builtins::ENGINE;
pub use cluster::{Cluster, Node, NodeLauncher};
pub use collective::{Collective, Engine, HostEngine, Job, Members, Party};
pub use files::Files;
pub use launch::{SessionBuilder, worker_hook};
pub use launchers::{ClusterPlan, Launch};
pub use meshell_link::Secret;
pub use observer::{Observer, Waiting};
pub use one_sided::OneSided;
pub use shared::MAX_WORKERS;
pub use slicing::fetch_indexed;
pub use summary::{SketchRequest, Summary, TensorSummary, sketch, summarize};
pub use wire::Stream;
pub use worker::{Args, BackEnd, Fault, FaultFacts, Local, Object, Parcel, Setup, Worker};

/// Gathers the workers that have the same thing, in order of first appearance.
pub fn group_workers<T: PartialEq>(
    entries: impl Iterator<Item = (usize, T)>,
) -> Vec<(Vec<usize>, T)> {
    let mut groups: Vec<(Vec<usize>, T)> = vec![];
    for (worker, thing) in entries {
        match groups.iter_mut().find(|(_, known)| *known == thing) {
            Some((workers, _)) => workers.push(worker),
            None => groups.push((vec![worker], thing)),
        }
    }
    groups.iter_mut().for_each(|(workers, _)| workers.sort_unstable());
    groups
}
