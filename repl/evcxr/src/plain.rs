//! evcxr with its defaults and nothing of ours, which `benches/rust.py` compares with.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use evcxr::{CommandContext, EvalContext};

pub const FLAG: &str = "--plain-evcxr";

/// Runs each line of standard input as a cell, and answers it with one line. `folder` is empty.
pub fn serve(folder: &str) -> io::Result<()> {
    evcxr::runtime_hook();
    // Left to itself, evcxr would have rustup install the standard library's source.
    let sources = env::var_os("RUST_SRC_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    let library = crate::start::link_library(Path::new(folder), sources.as_deref())?;
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var("RUST_SRC_PATH", library) };
    let mut runtime = Command::new(meshell_os::this_program_for_others());
    runtime.arg(FLAG);
    let (context, outputs) =
        EvalContext::with_subprocess_command(runtime).map_err(io::Error::other)?;
    thread::spawn(move || outputs.stdout.iter().count());
    let mut context = CommandContext::with_eval_context(context);
    for cell in io::stdin().lines() {
        let outputs = context.execute(&cell?).map_err(io::Error::other)?;
        writeln!(io::stdout(), "{}", outputs.get("text/plain").unwrap_or_default())?;
    }
    Ok(())
}
