//! The helper process that evaluates Rust cells.
//!
//! evcxr and its rust-analyzer live here, so that the shell stays small. The helper is the shell's
//! own program, and so is the process in which the helper runs cells. They share a process group
//! with the compilers: SIGINT to it stops whatever is under way, and never the helper.

mod cell;
mod compiled;
mod errors;
mod evaluator;
mod lifetime;
mod plain;
#[path = "../../shell/src/rust/protocol.rs"]
mod protocol;
mod redefinition;
mod rewrite;
mod runtime;
mod start;

use std::io::{self, Write};
use std::{env, process};

/// Call this first in `main`. If the program was started for Rust cells, it never returns.
pub fn hook() {
    if env::var_os("EVCXR_RUSTC_WRAPPER").is_some() {
        evcxr::runtime_hook();
    }
    let mut arguments = env::args_os().skip(1);
    let role: fn(&str) -> io::Result<()> = match arguments.next().unwrap_or_default().to_str() {
        Some(protocol::HELPER_FLAG) => start::serve,
        Some(runtime::FLAG) => runtime::serve,
        Some(lifetime::SWEEPER_FLAG) => lifetime::sweep,
        Some(plain::FLAG) => plain::serve,
        _ => return,
    };
    let ended = role(&arguments.next().unwrap_or_default().to_string_lossy());
    if let Err(error) = &ended {
        let _ = writeln!(io::stderr(), "{error}");
    }
    process::exit(ended.is_err().into());
}
