//! End-to-end tests: each runs the `meshell` program as a user would.
//!
//! They are one binary because linking is slow. `support` holds what they share.

/// One test for each name, which gives that name to `$check`.
macro_rules! tests {
    ($check:ident: $($name:ident),*) => {$(
        #[test]
        fn $name() {
            $check(stringify!($name));
        }
    )*};
}

mod bench;
mod command_line;
mod conformance;
mod eager;
mod editor;
mod faults;
mod fuzz;
mod gpu;
mod install;
mod jupyter;
mod launchers;
mod manual;
mod models;
mod mpi;
mod notebooks;
mod numpy;
mod operators;
mod pty;
mod replay;
// Only a debug build has the hooks that these use.
#[cfg(debug_assertions)]
mod rust_api;
mod rust_cells;
mod sharding;
mod sockets;
mod support;
mod tensor_files;
mod tools;
mod tracing;
mod transcripts;
mod tvm_libraries;
mod worker_fns;
