//! Rust cells on the sessions of script cells.
