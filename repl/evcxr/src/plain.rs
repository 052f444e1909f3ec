//! evcxr with its defaults and nothing of ours, which `benches/rust.py` compares with.

use std::io::{self, Write};
use std::process::Command;
use std::thread;

use evcxr::{CommandContext, EvalContext};

pub const FLAG: &str = "--plain-evcxr";

/// Runs each line of standard input as a cell, and answers it with one line.
pub fn serve(_: &str) -> io::Result<()> {
    evcxr::runtime_hook();
    let mut runtime = Command::new(crate::this_program());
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
