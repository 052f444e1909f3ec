//! Finding and running the system's C compiler.

use super::library::Library;
use meshell_api::{Error, ErrorKind, Result};
use meshell_cache::{digest, identity, wait};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// Floats are rounded after each operation, so results are the same on every machine.
const FLAGS: &str = "-std=gnu11 -O3 -pipe -w -fPIC -shared -ffp-contract=off -fno-math-errno \
                     -fno-trapping-math -fno-stack-protector -fno-asynchronous-unwind-tables";
const HOW_TO_INSTALL: &str = "install gcc or clang (`apt install gcc`, `dnf install gcc` or \
                              `conda install c-compiler`), or set CC to one";
/// How much of a compiler's complaint is shown.
const SHOWN_LINES: usize = 12;

/// What tells this processor from others, if code can be tuned to it.
static PROCESSOR: LazyLock<Option<String>> = LazyLock::new(meshell_os::processor);

/// A C compiler.
pub struct Compiler {
    program: PathBuf,
    /// The other words of `CC`.
    args: Vec<String>,
}

/// The C compiler that PrimFuncs are built with, or how to install one.
pub fn c_compiler() -> Result<PathBuf> {
    Compiler::find().map(|compiler| compiler.program)
}

/// The making of one shared library.
pub struct Job {
    compiler: Compiler,
    source: String,
    flags: Vec<&'static str>,
}

impl Compiler {
    /// The one that `CC` names, or else the first of the usual ones on the `PATH`.
    pub fn find() -> Result<Self> {
        Self::named(&std::env::var("CC").unwrap_or_default())
    }

    /// The one that `command` starts, or if that is blank, a usual one.
    pub fn named(command: &str) -> Result<Self> {
        let mut words = command.split_whitespace();
        let missing = |what: &str| {
            Error::runtime(format!("a PrimFunc needs a C compiler, but {what}; {HOW_TO_INSTALL}"))
        };
        let program = match words.next() {
            Some(name) => locate(name)
                .ok_or_else(|| missing(&format!("CC is {name}, and there is no such program")))?,
            None => (["cc", "gcc", "clang"].into_iter().find_map(locate))
                .ok_or_else(|| missing("none of cc, gcc and clang is on the PATH"))?,
        };
        Ok(Self { program, args: words.map(str::to_owned).collect() })
    }

    pub fn job(self, source: String, calls_math: bool) -> Job {
        let mut flags: Vec<_> = FLAGS.split(' ').collect();
        flags.extend(PROCESSOR.is_some().then_some("-march=native"));
        // Reading libraries takes the linker long. The process already has memset and the like.
        if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            flags.extend(["-nostdlib", "-s", "-fno-use-linker-plugin"]);
        }
        flags.extend(calls_math.then_some("-lm"));
        Job { compiler: self, source, flags }
    }
}

fn locate(name: &str) -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0);
    if name.contains('/') {
        return Some(name.into()).filter(is_program);
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(is_program)
}

impl meshell_cache::Job for Job {
    type Output = Library;
    const EXTENSION: &'static str = "so";

    fn key(&self) -> String {
        let Self { compiler: Compiler { program, args }, source, flags } = self;
        // In `ccache gcc`, the compiler is a later word.
        let programs = [program.clone()].into_iter().chain(args.iter().filter_map(|it| locate(it)));
        let files: Vec<_> = programs.filter_map(|path| identity(&path)).collect();
        let machine = (std::env::consts::ARCH, &*PROCESSOR);
        digest(format!("{:?}\n{source}", (program, args, files, flags, machine)).as_bytes())
    }

    fn open(path: &Path) -> Result<Library> {
        Library::open(path)
    }

    fn run(&self, folder: &Path) -> Result<PathBuf> {
        let program = self.compiler.program.display();
        let failed = |error| Error::new(ErrorKind::Os, format!("cannot run {program}: {error}"));
        let [source, library, log] = ["kernels.c", "kernels.so", "log"].map(|it| folder.join(it));
        fs::write(&source, &self.source).map_err(failed)?;
        let mut command = Command::new(&self.compiler.program);
        command.args(&self.compiler.args).arg(source).arg("-o").arg(&library).args(&self.flags);
        command.env("TMPDIR", folder).stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(File::create(&log).map_err(failed)?).process_group(0);
        let status = wait(command.spawn().map_err(failed)?)?.map_err(failed)?;
        if status.success() && library.exists() {
            return Ok(library);
        }
        let said = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
        let said: String = said.lines().take(SHOWN_LINES).map(|line| format!("\n{line}")).collect();
        Err(Error::runtime(format!(
            "{program} did not compile the code for a PrimFunc ({status}); {HOW_TO_INSTALL}{said}"
        )))
    }
}
