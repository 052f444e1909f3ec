//! Distributed tensors on a session: placing, loading, gathering and saving them.
//!
//! [`SessionExt`] makes [`DTensor`]s and [`DTensorExt`] reads them. The session's workers need
//! the functions that [`setup`] registers.
//!
//! ```
//! use meshell_exec::{DTensorExt, Layout, SessionExt};
//! use meshell_session::SessionBuilder;
//! use meshell_tensor::Tensor;
//!
//! let session = SessionBuilder::new(4).threads(meshell_exec::setup)?;
//! let whole = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
//! let columns = session.distribute(&whole, &Layout::new(&[2, 2], "S[1], R")?)?;
//! assert_eq!(columns.ty.region(3).unwrap().to_string(), "[0:2, 2:3]");
//! assert_eq!(columns.gather()?.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6]);
//! # Ok::<(), meshell_api::Error>(())
//! ```
#![warn(missing_docs)]

pub mod bench;
pub mod codegen;
pub mod collectives;
pub mod compute;
pub mod eager;
mod gather;
pub mod host;
mod layout;
mod load;
pub mod modules;
mod place;
mod random;
mod redistribute;
mod save;
mod segments;
mod shard;
mod shard_loader;
mod sharded;
pub mod tvm_ffi;
pub mod vm;
pub mod worker_fn;

pub use host::install;
pub use layout::{Layout, Rules, choose_patterns};
pub use load::RankPattern;
pub use random::random;
pub use redistribute::redistribute;
pub use save::{Savable, save};
pub use segments::segments;
pub use sharded::{GlobalValue, ShardedFunction, ShardedModule};

use meshell_api::{DRef, DTensor, Result, Session};
use meshell_session::Worker;
use meshell_tensor::Tensor;
use meshell_tensor::files::Entry;

/// Registers the functions that this crate calls on a worker.
pub fn setup(worker: &Worker) {
    bench::register(worker);
    shard::register(worker);
    load::register(worker);
    random::register(worker);
    modules::register(worker);
    shard_loader::register(worker);
    compute::register(worker);
    eager::register(worker);
    redistribute::register(worker);
    sharded::register(worker);
    vm::register(worker);
    worker_fn::register_loader(worker);
}

/// The ways to make a [`DTensor`].
///
/// Each leaves `None` on the workers outside the mesh, and tells the session which workers are
/// replicas, so that [`Session::restart`] can restore them.
pub trait SessionExt {
    /// Copies each worker's part of `tensor` to it. Along a `P` axis, the first worker gets the
    /// values and the others get zeros.
    fn distribute(&self, tensor: &Tensor, layout: &Layout) -> Result<DTensor>;

    /// Declares that the tensors of `local` are the parts of one tensor, without copying them.
    /// Fails unless each worker of the mesh has the dtype and the shape that this implies.
    #[allow(clippy::wrong_self_convention, reason = "the name that cells and PyTorch use")]
    fn from_local(&self, local: &DRef, layout: &Layout) -> Result<DTensor>;

    /// Has each worker read its own part of a tensor in a file, and waits for that.
    fn load(&self, entry: &Entry, layout: &Layout) -> Result<DTensor>;

    /// [`load`](Self::load) for many tensors. Every layout is checked before anything is read.
    fn load_all(&self, tensors: &[(&Entry, Layout)]) -> Result<Vec<DTensor>>;

    /// Has each worker read a whole tensor of its own, and waits for that. Each of `tensors`
    /// lists one entry for each worker.
    fn load_per_worker(&self, tensors: &[Vec<&Entry>]) -> Result<Vec<DRef>>;
}

impl SessionExt for Session {
    fn distribute(&self, tensor: &Tensor, layout: &Layout) -> Result<DTensor> {
        place::distribute(self, tensor, layout)
    }

    fn from_local(&self, local: &DRef, layout: &Layout) -> Result<DTensor> {
        place::from_local(self, local, layout)
    }

    fn load(&self, entry: &Entry, layout: &Layout) -> Result<DTensor> {
        Ok(self.load_all(&[(entry, layout.clone())])?.swap_remove(0))
    }

    fn load_all(&self, tensors: &[(&Entry, Layout)]) -> Result<Vec<DTensor>> {
        load::sharded(self, tensors)
    }

    fn load_per_worker(&self, tensors: &[Vec<&Entry>]) -> Result<Vec<DRef>> {
        load::per_worker(self, tensors)
    }
}

/// The way to read a [`DTensor`].
pub trait DTensorExt {
    /// Waits, then copies the whole tensor to the host, taking any pending sum. A lost worker's
    /// part comes from a replica. Replicas that differ are an error.
    fn gather(&self) -> Result<Tensor>;
}

impl DTensorExt for DTensor {
    fn gather(&self) -> Result<Tensor> {
        gather::gather(self)
    }
}
