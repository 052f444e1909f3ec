//! Rust cells.

mod bridge;
mod worker_fn;
