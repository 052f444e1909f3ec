//! Rust cells in each front end, through evcxr.
