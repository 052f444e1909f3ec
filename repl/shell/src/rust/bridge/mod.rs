//! Serves the sessions and variables of the shell to Rust cells.
