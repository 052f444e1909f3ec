//! What this machine has of everything that meshell can use.

use super::trial::Patience;
use crate::rust::toolchain::{INSTALL, Sources, Toolchain};
use crate::{Role, Text, View, gpu};
use meshell_api::{Error, Result, text};
use meshell_cuda::compile::Compiler;
use meshell_cuda::driver::{DRIVER, Driver, Properties};
use meshell_cuda::nvml::{self, Survey};
use meshell_cuda::report::{Finding, findings};
use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;

const C_COMPILER: &str = "C compiler";
/// Variables that start so choose libraries and GPUs, or change what they do.
const SETTINGS: [&str; 8] = [
    meshell_mpi::OVERRIDE,
    "CUDA_",
    "NCCL_",
    "NVSHMEM_",
    "TVM_",
    "LD_LIBRARY_PATH",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
];

/// What a check cannot run without.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    CCompiler,
    Gpu,
    Compiler,
    Cublas,
    Nccl,
    Nvshmem,
    Linker,
}

impl Need {
    pub fn name(self) -> &'static str {
        match self {
            Self::CCompiler => "a C compiler",
            Self::Gpu => "a GPU",
            Self::Compiler => "NVRTC",
            Self::Cublas => "cuBLAS",
            Self::Nccl => "NCCL",
            Self::Nvshmem => "NVSHMEM",
            Self::Linker => "nvJitLink",
        }
    }
}

/// A program or library: its version and file, or how to get it.
struct Piece {
    name: &'static str,
    purpose: &'static str,
    found: Result<String>,
}

#[derive(Default)]
pub struct Inventory {
    pieces: Vec<Piece>,
    gpus: Vec<Properties>,
    survey: Option<Result<Survey>>,
    compiles: bool,
    /// The part that gave no answer.
    pub stalled: Option<&'static str>,
}

type Addition = Box<dyn FnOnce(&mut Inventory) + Send>;
type Look = fn() -> Addition;

impl Inventory {
    /// Each look has a thread, because a sick driver can keep one forever.
    pub fn take(patience: &Patience) -> Self {
        let looks: [(&str, Look); 5] = [
            ("the C compiler and TVM", look_at_host),
            ("Rust", look_at_rust),
            ("MPI", look_at_mpi),
            ("CUDA's libraries", look_at_cuda),
            ("NVML", look_at_nvml),
        ];
        let mut inventory = Self::default();
        for (subject, look) in looks {
            let (sender, receiver) = mpsc::channel();
            std::thread::spawn(move || drop(sender.send(look())));
            match patience.receive(&receiver, Instant::now()) {
                Ok(add) => add(&mut inventory),
                Err(_) => inventory.stalled = inventory.stalled.or(Some(subject)),
            }
        }
        inventory
    }

    pub fn has(&self, need: Need) -> bool {
        let found = |name| self.pieces.iter().any(|it| it.name == name && it.found.is_ok());
        match need {
            Need::CCompiler => found(C_COMPILER),
            Need::Gpu => !self.gpus.is_empty(),
            Need::Compiler => self.compiles,
            library => found(library.name()),
        }
    }

    pub fn view(&self) -> View {
        let title = format!("meshell {}", env!("CARGO_PKG_VERSION"));
        let mut view = View::default().lines(Text::new(Role::Heading, title)).lines(system());
        let mut settings: Vec<_> = env::vars_os().collect();
        settings.sort();
        for (name, value) in settings {
            if SETTINGS.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                view = view.lines(format!("{}={}", name.display(), value.display()));
            }
        }
        view = view.lines("").heading("Installed");
        for Piece { name, purpose, found } in &self.pieces {
            let start = Text::new(Role::Plain, format!(" {name:<21} "));
            view = view.lines(match found {
                Ok(found) => start.with(Role::Plain, found),
                Err(error) => (start.with(Role::Warning, "missing"))
                    .with(Role::Plain, format!(", for {purpose}"))
                    .with(Role::Dim, format!("\n    {}", advice(&error.message))),
            });
        }
        view = view.lines("").heading("GPUs");
        for (index, gpu) in self.gpus.iter().enumerate() {
            let Properties { name, architecture, memory, bus_id, .. } = gpu;
            let memory = text::bytes(*memory as u64);
            view =
                view.lines(format!(" cuda:{index}  {name}, {architecture}, {memory}, at {bus_id}"));
        }
        match &self.survey {
            Some(Ok(survey)) => {
                let version = survey.driver.as_deref().unwrap_or("of an unknown version");
                let view = view.lines(format!(" NVML, with driver {version}:"));
                view.table(gpu::table::table(survey, &[]))
            }
            Some(Err(error)) if self.has_driver() => view.lines(format!(" {error}")),
            _ if self.gpus.is_empty() => view.lines(" none"),
            _ => view,
        }
    }

    fn has_driver(&self) -> bool {
        self.pieces.iter().any(|piece| piece.name == DRIVER.name && piece.found.is_ok())
    }
}

/// Why a piece is missing and how to get it, a line each, without the name that is above them.
fn advice(message: &str) -> String {
    let why = message.split_once(": ").map_or(message, |(_, why)| why);
    why.replace("; install ", "\ninstall ").replace('\n', "\n    ")
}

/// A program's version and file.
fn describe(path: &Path) -> String {
    let output = Command::new(path).arg("--version").stdin(Stdio::null()).output();
    let output = output.map(|output| output.stdout).unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    format!("{}  {}", output.lines().next().unwrap_or_default(), path.display())
}

fn look_at_host() -> Addition {
    let compiler = meshell_exec::codegen::c_compiler().map(|path| describe(&path));
    let tvm = meshell_exec::tvm_ffi::runtime_path().map(|path| path.display().to_string());
    let pieces = [
        Piece { name: C_COMPILER, purpose: "PrimFuncs on the CPU", found: compiler },
        Piece { name: "TVM's runtime", purpose: "libraries that TVM compiled", found: tvm },
    ];
    Box::new(|inventory| inventory.pieces.extend(pieces))
}

fn look_at_rust() -> Addition {
    let toolchain = Toolchain::find().ok();
    let found = toolchain.as_ref().map(|toolchain| describe(&toolchain.rustc));
    let found = found.ok_or_else(|| Error::runtime(INSTALL));
    let mut pieces = vec![Piece { name: "Rust", purpose: "Rust cells", found }];
    pieces.extend(toolchain.map(|toolchain| {
        let found = match toolchain.sources() {
            Sources::At(folder) => Ok(folder.display().to_string()),
            Sources::Declined => Err(Error::runtime("RUST_SRC_PATH is set and empty")),
            Sources::Missing => Err(Error::runtime("run `rustup component add rust-src`")),
        };
        Piece { name: "rust-src", purpose: "completing the standard library's names", found }
    }));
    Box::new(|inventory| inventory.pieces.extend(pieces))
}

fn look_at_mpi() -> Addition {
    let piece = Piece { name: "MPI", purpose: "init_ccl(\"mpi\")", found: meshell_mpi::describe() };
    Box::new(|inventory| inventory.pieces.push(piece))
}

fn look_at_cuda() -> Addition {
    let piece = |Finding { name, purpose, found, .. }| {
        let found = found.map(|found| {
            let version = found.version.map(|version| version + "  ").unwrap_or_default();
            format!("{version}{}", found.path.display())
        });
        Piece { name, purpose, found }
    };
    let pieces: Vec<Piece> = findings().into_iter().map(piece).collect();
    let gpus = Driver::started().and_then(|driver| {
        (0..driver.device_count()?).map(|gpu| driver.properties(gpu)).collect::<Result<_>>()
    });
    let compiles = Compiler::chosen().is_ok();
    Box::new(move |inventory| {
        inventory.pieces.extend(pieces);
        (inventory.gpus, inventory.compiles) = (gpus.unwrap_or_default(), compiles);
    })
}

fn look_at_nvml() -> Addition {
    let survey = nvml::survey();
    Box::new(|inventory| inventory.survey = Some(survey))
}

/// Such as `Debian GNU/Linux 12 (bookworm), Linux 6.1.0, x86_64, 16 cores`.
fn system() -> String {
    let cores = text::count(std::thread::available_parallelism().map_or(1, usize::from), "core");
    format!("{}, {cores}", meshell_os::describe_machine())
}
