//! Compiles one worker function to a shared library.
//!
//! rustc does that alone, through the disk cache. Only a function that uses crates goes to cargo,
//! which knows when they have changed.

use super::source::{ROOT_FILE, Source};
use crate::errors::raise;
use crate::rust::bridge::api_folder;
use crate::rust::toolchain::{NO_INSTALLS, Toolchain};
use meshell_api::{Error, ErrorKind, Result};
use meshell_cache::{Cache, Job, digest, identity, wait};
use serde_json::Value as Json;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const COMMON_FLAGS: &str = "--edition=2024 --error-format=json -Awarnings";
/// Little of it is hot, and what is generic is compiled with the function.
const API_FLAGS: &str =
    "--crate-type=rlib --crate-name=meshell_api -Copt-level=1 -Cembed-bitcode=no";
/// Overflow panics, as it does in the rest of a cell.
const FLAGS: &str = "--crate-type=cdylib --crate-name=worker_function -O -Coverflow-checks=on \
                     -Ccodegen-units=1 -Cstrip=debuginfo --extern=meshell_api=libmeshell_api.rlib";
const CARGO_FLAGS: &str = "build --release --quiet --color=never --message-format=json \
                           --target-dir=target";

/// The bytes of the library. cargo keeps the crates that it has compiled under `scratch`.
pub fn compile(
    source: &Source,
    toolchain: &Toolchain,
    scratch: &Path,
) -> meshell_lang::Result<Vec<u8>> {
    let api = Api { rustc: &toolchain.rustc, folder: api_folder().map_err(raise)? };
    let made = match source.crates.is_empty() {
        true => Cache::of_user("rust-functions").get(&Build { source, api }),
        false => cargo(toolchain, &scratch.join("worker-function"), source, &api.folder),
    };
    made.map_err(|error| match error.kind {
        ErrorKind::Value => source.explain(&error.message),
        _ => raise(error),
    })
}

fn cargo(toolchain: &Toolchain, folder: &Path, source: &Source, api: &Path) -> Result<Vec<u8>> {
    fs::create_dir_all(folder).map_err(cannot_compile)?;
    write_source(source, folder)?;
    write(folder, "Cargo.toml", source.crates.manifest(api))?;
    let mut command = Command::new(&toolchain.cargo);
    command.args(CARGO_FLAGS.split(' ')).args(source.crates.is_offline.then_some("--offline"));
    let log = run(command.env("RUSTC", &toolchain.rustc), folder)?;
    // The function is the last thing that it builds.
    let made = log.lines().rev().find_map(|line| {
        Some(PathBuf::from(serde_json::from_str::<Json>(line).ok()?["filenames"][0].as_str()?))
    });
    read(&made.ok_or_else(|| Error::value(log))?)
}

/// The making of `meshell_api`, which every function is linked with.
struct Api<'a> {
    rustc: &'a Path,
    /// Named after its contents.
    folder: PathBuf,
}

struct Build<'a> {
    source: &'a Source<'a>,
    api: Api<'a>,
}

impl Job for Api<'_> {
    type Output = Vec<u8>;
    const EXTENSION: &'static str = "rlib";

    fn key(&self) -> String {
        let Self { rustc, folder } = self;
        let facts = (rustc, identity(rustc), folder.file_name(), COMMON_FLAGS, API_FLAGS);
        digest(format!("{facts:?} {}", std::env::consts::ARCH).as_bytes())
    }

    fn run(&self, folder: &Path) -> Result<PathBuf> {
        rustc(self.rustc, folder, &self.folder.join("src/lib.rs"), API_FLAGS)
    }

    fn open(path: &Path) -> Result<Vec<u8>> {
        read(path)
    }
}

impl Job for Build<'_> {
    type Output = Vec<u8>;
    const EXTENSION: &'static str = "so";

    fn key(&self) -> String {
        digest(format!("{:?}", (self.api.key(), FLAGS, self.source.files())).as_bytes())
    }

    fn run(&self, folder: &Path) -> Result<PathBuf> {
        write(folder, "libmeshell_api.rlib", Cache::of_user("rust-interface").get(&self.api)?)?;
        write_source(self.source, folder)?;
        rustc(self.api.rustc, folder, Path::new(ROOT_FILE), FLAGS)
    }

    fn open(path: &Path) -> Result<Vec<u8>> {
        read(path)
    }

    /// An error with a place in the source is not the folder's fault.
    fn fails_anywhere(error: &Error) -> bool {
        error.kind == ErrorKind::Value && error.message.contains("\"byte_start\"")
    }
}

fn cannot_compile(why: io::Error) -> Error {
    Error::new(ErrorKind::Os, format!("cannot compile a worker function: {why}"))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(cannot_compile)
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(folder.join(name), contents).map_err(cannot_compile)
}

fn write_source(source: &Source, folder: &Path) -> Result<()> {
    source.files().into_iter().try_for_each(|(name, text)| write(folder, name, text))
}

fn rustc(program: &Path, folder: &Path, root: &Path, flags: &str) -> Result<PathBuf> {
    let made = folder.join("made");
    let mut command = Command::new(program);
    command.args(COMMON_FLAGS.split(' ')).args(flags.split(' ')).arg(root).arg("-o").arg(&made);
    run(&mut command, folder).map(|_| made)
}

/// Runs a compiler in `folder`, and returns all that it said: as a `Value` error if it failed.
fn run(command: &mut Command, folder: &Path) -> Result<String> {
    let path = folder.join("log");
    let log = File::create(&path).map_err(cannot_compile)?;
    command.current_dir(folder).env("TMPDIR", folder).envs([NO_INSTALLS]).process_group(0);
    command.stdin(Stdio::null()).stdout(log.try_clone().map_err(cannot_compile)?).stderr(log);
    let status = wait(command.spawn().map_err(cannot_compile)?)?.map_err(cannot_compile)?;
    let said = String::from_utf8_lossy(&read(&path)?).into_owned();
    if status.success() { Ok(said) } else { Err(Error::value(format!("{said}{status}"))) }
}
