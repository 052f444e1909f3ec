//! Functions in Rust that run on every worker.
//!
//! Such a function is an ordinary one whose parameters are [`Argument`]s and whose result is an
//! [`Output`]. A cell marks it `#[worker_fn]`. A program wraps it with
//! [`worker_fn!`](crate::worker_fn) and hands that to `meshell_exec::worker_fn::register`.
//!
//! ```
//! use meshell_api::worker::{Tensor, View, Worker};
//! use meshell_api::{ReduceOp, Result, worker_fn};
//!
//! fn scaled_sum(worker: &Worker, x: View<f32>, factor: f32) -> Result<Tensor<f32>> {
//!     let mut total = worker.allreduce(&x, ReduceOp::Sum)?;
//!     total.iter_mut().for_each(|element| *element *= factor);
//!     Ok(total)
//! }
//!
//! let function = worker_fn!(scaled_sum(worker, x, factor));
//! ```

#[doc(hidden)]
pub mod abi;
mod argument;
mod collectives;
mod elements;
#[doc(hidden)]
pub mod entry;
mod handle;
mod output;
mod tensor;

pub use argument::{Argument, Number};
pub use elements::{Elements, ElementsMut};
pub use entry::Function;
pub use handle::Worker;
pub use output::Output;
pub use tensor::{Tensor, View, ViewMut};
