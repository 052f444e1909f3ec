//! Rust cells.

pub mod bridge;
mod worker_fn;
