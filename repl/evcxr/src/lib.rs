//! The helper process that evaluates Rust cells.
