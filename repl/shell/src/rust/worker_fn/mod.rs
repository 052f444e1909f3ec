//! Compiles the functions that a cell marks with `#[worker_fn]`.
