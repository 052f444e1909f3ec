//! Finds the user's Rust toolchain, and never changes it.

use meshell_lang::prelude::*;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const INSTALL: &str = "install Rust with rustup (https://rustup.rs) or from your package manager, \
                       and put cargo and rustc on PATH";

/// Keeps rustup's proxies from downloading a toolchain that is named but not installed.
pub const NO_INSTALLS: (&str, &str) = ("RUSTUP_AUTO_INSTALL", "0");

/// The programs that compile cells.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub cargo: PathBuf,
    pub rustc: PathBuf,
    /// The folder of the standard library's binaries.
    pub libraries: PathBuf,
    sysroot: PathBuf,
}

/// Where the source of the standard library is, which the `rust-src` component installs.
pub enum Sources {
    At(PathBuf),
    /// `RUST_SRC_PATH` is set and empty.
    Declined,
    Missing,
}

impl Toolchain {
    /// The default toolchain, whatever the current directory asks for.
    pub fn find() -> Result<Self> {
        let missing =
            |name| runtime_error(format!("Rust cells need {name}, which was not found; {INSTALL}"));
        let cargo = program("cargo").ok_or_else(|| missing("cargo"))?;
        let rustc = program("rustc").ok_or_else(|| missing("rustc"))?;
        let sysroot = printed_folder(&rustc, "sysroot")?;
        // Each call through rustup's proxy costs tens of milliseconds.
        let direct = |name: &str| Some(sysroot.join("bin").join(name)).filter(|it| it.is_file());
        let (cargo, rustc) = (direct("cargo").unwrap_or(cargo), direct("rustc").unwrap_or(rustc));
        let libraries = printed_folder(&rustc, "target-libdir")?;
        Ok(Self { cargo, rustc, libraries, sysroot })
    }

    pub fn sources(&self) -> Sources {
        let named = env::var_os("RUST_SRC_PATH");
        if named.as_ref().is_some_and(|path| path.is_empty()) {
            return Sources::Declined;
        }
        let named = named.and_then(|path| std::path::absolute(path).ok());
        let mut folders =
            named.into_iter().chain([self.sysroot.join("lib/rustlib/src/rust/library")]);
        folders.find(|folder| folder.join("core").is_dir()).map_or(Sources::Missing, Sources::At)
    }
}

fn printed_folder(rustc: &Path, name: &str) -> Result<PathBuf> {
    let mut command = Command::new(rustc);
    command.args(["--print", name]).current_dir("/").envs([NO_INSTALLS]);
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| os_error(&error, Some(rustc)))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(runtime_error(format!("rustc does not run; {INSTALL}\n{}", said.trim())));
    }
    Ok(PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()))
}

/// A program on `PATH`, or else where rustup puts it: Jupyter often starts without that on `PATH`.
fn program(name: &str) -> Option<PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(home.map(|home| home.join("bin")));
    let mut files = folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(name));
    files.find(|file| Path::is_file(file))
}
