//! Sets evcxr up in the shell's temporary folder, and answers the shell's requests.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{env, fs, thread};

use evcxr::{CommandContext, EvalContext};

use crate::evaluator::Evaluator;
use crate::protocol::{Answer, Request, Setup};
use crate::{lifetime, runtime};

/// The API only passes messages on, and optimising it would take most of the first cell's time.
const CARGO_CONFIG: &str = "\
[profile.dev.package.meshell-api]
opt-level = 0
incremental = false
debug-assertions = false
";

/// Replies once when it is ready, and then once to each request.
pub fn serve(setup: &str) -> io::Result<()> {
    let setup: Setup = serde_json::from_str(setup)?;
    lifetime::note_interrupts();
    runtime::set_inherited(setup.descriptors, false);
    let runtime = runtime::command(setup.descriptors);
    prepare_folder(&setup)?;

    let mut shell = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (sender, requests) = mpsc::channel();
    let (lines, folder) = (BufReader::new(shell.try_clone()?).lines(), setup.folder.clone());
    thread::spawn(move || {
        lines.map_while(Result::ok).for_each(|line| drop(sender.send(line)));
        lifetime::leave(&folder)
    });

    let served = || -> io::Result<()> {
        // Its channels stay empty, since cells write to the shell.
        let (context, _) =
            EvalContext::with_subprocess_command(runtime).map_err(io::Error::other)?;
        let mut evaluator = Evaluator::new(CommandContext::with_eval_context(context), &setup)?;
        let mut answer = Answer::Done(None);
        loop {
            shell
                .write_all((serde_json::to_string(&evaluator.reply(answer))? + "\n").as_bytes())?;
            let request: Request =
                serde_json::from_str(&requests.recv().map_err(io::Error::other)?)?;
            lifetime::forget_interrupt();
            answer = evaluator.answer(request);
        }
    };
    match served() {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => lifetime::leave(&setup.folder),
        ended => ended,
    }
}

/// Keeps evcxr inside the folder, away from any `evcxr.toml` and from the user's toolchain.
fn prepare_folder(setup: &Setup) -> io::Result<()> {
    let folder = &setup.folder;
    env::set_current_dir(folder)?;
    fs::create_dir_all(".cargo")?;
    fs::write(".cargo/config.toml", CARGO_CONFIG)?;
    let library = link_library(folder, setup.sources.as_deref())?;
    // SAFETY: there is no other thread yet.
    unsafe {
        env::set_var("EVCXR_TMPDIR", folder.join("cells"));
        env::set_var("EVCXR_CONFIG_DIR", folder);
        env::set_var("RUST_SRC_PATH", library);
        env::set_var("TMPDIR", folder);
        env::remove_var("CARGO_ENCODED_RUSTFLAGS");
    }
    Ok(())
}

/// The standard library as rust-analyzer is to see it. Unless it finds a folder `core`, it has
/// rustup install one. If it finds the library's manifest, it has cargo fetch its dependencies.
pub fn link_library(folder: &Path, sources: Option<&Path>) -> io::Result<PathBuf> {
    let library = folder.join("library");
    fs::create_dir(&library)?;
    for entry in sources.map(fs::read_dir).transpose()?.into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name();
        let is_unused = name == "vendor" || name.to_string_lossy().ends_with("tests");
        if entry.path().is_dir() && !is_unused {
            symlink(entry.path(), library.join(name))?;
        }
    }
    fs::create_dir_all(library.join("core"))?;
    Ok(library)
}
