//! Worker functions written in Rust.
