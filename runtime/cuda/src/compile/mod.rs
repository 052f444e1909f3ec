//! CUDA C to machine code for a named architecture. It needs no GPU and no driver.

mod nvcc;
mod nvrtc;

pub use nvcc::NVCC;
pub use nvrtc::{NVRTC, Nvrtc};

use crate::library::{Origin, Package};
use crate::nvshmem::link;
use meshell_api::{Error, ErrorKind, Result};
use meshell_cache::{Cache, digest, identity};
use nvcc::Nvcc;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// What a compiler's log calls the source, unless a `#line` in it says otherwise.
pub const FILE_NAME: &str = "kernels.cu";

/// The toolkit's headers, which users' kernels may include. Ours need none.
pub const HEADERS: [Package; 3] = [
    headers(
        "cuda_fp16.h",
        "cuda_runtime",
        ["nvidia-cuda-runtime", "nvidia-cuda-runtime-cu12"],
        "cuda-cudart-dev",
    ),
    headers(
        "cuda/std/type_traits",
        "cuda_cccl",
        ["nvidia-cuda-cccl", "nvidia-cuda-cccl-cu12"],
        "cuda-cccl",
    ),
    headers("crt/mma.h", "cuda_nvcc", ["nvidia-cuda-crt", "nvidia-cuda-nvcc-cu12"], "cuda-crt"),
];

const fn headers(
    file: &'static str,
    folder: &'static str,
    pip: [&'static str; 2],
    conda: &'static str,
) -> Package {
    Package { name: file, file, variables: &[], origin: Origin::Toolkit { folder, pip, conda } }
}

/// A compute capability, such as 90 for `sm_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Architecture(pub u32);

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

/// What to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Program {
    /// CUDA C++.
    pub source: String,
    /// The kernels that are wanted, as C++ names them: `scale`, `ops::scale<float>`.
    pub kernels: Vec<String>,
    /// Folders of headers, besides the toolkit's.
    pub includes: Vec<PathBuf>,
    /// Whether the code is to be linked before it is loaded.
    pub relocatable: bool,
    /// Text that only NVRTC reads, before the source. Line numbers do not count it.
    pub nvrtc_prelude: String,
    /// Options that only NVRTC gets.
    pub nvrtc_options: Vec<String>,
}

/// Compiled code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binary {
    /// A cubin; or for a GPU newer than the compiler, PTX that ends in a zero.
    pub image: Vec<u8>,
    /// The linker's name for each of the program's kernels.
    pub symbols: Vec<String>,
    /// The compiler's warnings.
    pub log: String,
    /// Whether it was linked with NVSHMEM.
    pub uses_nvshmem: bool,
}

/// What a compiler is asked to make.
#[derive(Clone, Copy, Debug)]
enum Target {
    Cubin(Architecture),
    /// The driver finishes the work for any later architecture.
    Ptx(Architecture),
}

impl Target {
    /// Its name for `program`. A cubin is for one architecture alone, so it may use what only that
    /// one has, such as the `wgmma` of `sm_90a`. Code to be linked matches the libraries instead.
    fn name(self, program: &Program) -> String {
        match self {
            Self::Cubin(it @ Architecture(90..)) if !program.relocatable => format!("{it}a"),
            Self::Cubin(it) => it.to_string(),
            Self::Ptx(Architecture(number)) => format!("compute_{number}"),
        }
    }
}

/// The compiler that `TVM_CUDA_COMPILE_MODE` asks for.
#[derive(Clone)]
pub struct Compiler(Tool);

#[derive(Clone)]
enum Tool {
    Nvrtc(&'static Nvrtc),
    Nvcc(Nvcc),
}

impl Compiler {
    /// NVRTC, unless the variable says `nvcc`.
    pub fn chosen() -> Result<Self> {
        match std::env::var("TVM_CUDA_COMPILE_MODE").unwrap_or_default().to_lowercase().as_str() {
            "" | "nvrtc" => Self::nvrtc(),
            "nvcc" => Self::nvcc(),
            other => Err(Error::value(format!(
                "TVM_CUDA_COMPILE_MODE is {other:?}; it can be \"nvrtc\" or \"nvcc\""
            ))),
        }
    }

    /// NVRTC, which is a library.
    pub fn nvrtc() -> Result<Self> {
        Nvrtc::ready().map(Tool::Nvrtc).map(Self)
    }

    /// The toolkit's program, which needs a C++ compiler too.
    pub fn nvcc() -> Result<Self> {
        Nvcc::find().map(Tool::Nvcc).map(Self)
    }

    pub(crate) fn is_nvcc(&self) -> bool {
        matches!(self.0, Tool::Nvcc(_))
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        match &self.0 {
            Tool::Nvrtc(nvrtc) => nvrtc.library.path(),
            Tool::Nvcc(nvcc) => &nvcc.path,
        }
    }

    /// The folder that has one of [`HEADERS`]: that of its own installation if there is one.
    pub fn folder_of(&self, header: &Package) -> Option<PathBuf> {
        let files = [header.file.to_owned(), format!("cccl/{}", header.file)];
        let home = self.path().parent()?.with_file_name("lib");
        let path = (header.find_from(&home, "include", &files))
            .or_else(|| header.find("include", &files))
            .or_else(|| header.find_from("/usr".as_ref(), "include", &files))?;
        path.ancestors().nth(Path::new(header.file).iter().count()).map(Path::to_owned)
    }

    /// Compiles `program`, or finds it in the disk cache.
    pub fn compile(&self, program: &Program, architecture: Architecture) -> Result<Binary> {
        if !program.relocatable && link::is_used_by(&program.source) {
            return link::build(self, program, architecture);
        }
        let mut program = program.clone();
        let included: Vec<_> =
            included(&program.source).chain(included(&program.nvrtc_prelude)).collect();
        // A header of the user's own may change, or include one that does.
        let is_cached = !included.iter().any(|header| Path::new(header).is_file());
        if !included.is_empty() {
            program.includes.extend(HEADERS.iter().filter_map(|header| self.folder_of(header)));
            program.includes.dedup();
        }
        let job = Job { compiler: self, program, architecture };
        if is_cached { Cache::of_user("cuda") } else { Cache::new(None, 0) }.get(&job)
    }

    fn target(&self, wanted: Architecture) -> Result<Target> {
        let known = match &self.0 {
            Tool::Nvrtc(nvrtc) => nvrtc.architectures()?,
            Tool::Nvcc(nvcc) => nvcc.architectures()?,
        };
        match known.iter().copied().filter(|&it| it <= wanted).max() {
            Some(nearest) if nearest == wanted => Ok(Target::Cubin(wanted)),
            Some(nearest) => Ok(Target::Ptx(nearest)),
            None => Err(Error::runtime(format!(
                "{} cannot compile for {wanted}: the oldest that it knows is {}. CUDA 12 knows \
                 sm_50 and later: `pip install nvidia-cuda-nvrtc-cu12`, and put its lib folder \
                 first in LD_LIBRARY_PATH",
                self.path().display(),
                known.iter().min().unwrap_or(&wanted)
            ))),
        }
    }
}

impl Program {
    /// A program with no options.
    pub fn new(source: &str, kernels: &[&str]) -> Self {
        Self {
            source: source.to_owned(),
            kernels: kernels.iter().map(|&name| name.to_owned()).collect(),
            includes: vec![],
            relocatable: false,
            nvrtc_prelude: String::new(),
            nvrtc_options: vec![],
        }
    }

    /// Compiles it with the [chosen](Compiler::chosen) compiler. An error holds the log.
    pub fn compile(&self, architecture: Architecture) -> Result<Binary> {
        Compiler::chosen()?.compile(self, architecture)
    }
}

/// The headers that `source` names.
pub(crate) fn included(source: &str) -> impl Iterator<Item = &str> {
    source.lines().filter_map(|line| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        Some(rest.split(['"', '<', '>']).nth(1).unwrap_or(rest))
    })
}

/// The error for a source that the compiler refused.
fn refused(log: &str) -> Error {
    let lacks_header = log.contains("open source file") || log.contains("No such file");
    let advice = "\nCUDA's headers come with a toolkit under CUDA_HOME, or with `pip install \
                  nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt` (for CUDA 12, \
                  nvidia-cuda-runtime-cu12, nvidia-cuda-cccl-cu12 and nvidia-cuda-nvcc-cu12)";
    let advice = if lacks_header { advice } else { "" };
    Error::runtime(format!("{REFUSED}\n{}{advice}", log.trim_end()))
}

const REFUSED: &str = "the CUDA code does not compile:";

struct Job<'a> {
    compiler: &'a Compiler,
    program: Program,
    architecture: Architecture,
}

/// An entry is a line of symbols, the log, a zero and the image.
impl meshell_cache::Job for Job<'_> {
    type Output = Binary;
    const EXTENSION: &'static str = "bin";

    fn key(&self) -> String {
        let Self { compiler, program, architecture } = self;
        // Installing other headers writes to their folder.
        let files = [compiler.path()].into_iter().chain(program.includes.iter().map(AsRef::as_ref));
        let files: Vec<_> = files.map(identity).collect();
        let version = env!("CARGO_PKG_VERSION");
        digest(format!("{:?}", (version, compiler.path(), files, architecture, program)).as_bytes())
    }

    fn run(&self, folder: &Path) -> Result<PathBuf> {
        let target = self.compiler.target(self.architecture)?;
        let Binary { image, symbols, log, .. } = match &self.compiler.0 {
            Tool::Nvrtc(nvrtc) => nvrtc.compile(&self.program, target)?,
            Tool::Nvcc(nvcc) => nvcc.compile(&self.program, target, folder)?,
        };
        let (path, head) = (folder.join("entry"), format!("{}\n{log}\0", symbols.join(" ")));
        fs::write(&path, [head.as_bytes(), &image].concat()).map_err(os_error)?;
        Ok(path)
    }

    fn open(path: &Path) -> Result<Binary> {
        let mut head = fs::read(path).map_err(os_error)?;
        let image = head.split_off(head.iter().position(|&it| it == 0).map_or(0, |end| end + 1));
        let head = String::from_utf8_lossy(&head);
        let (symbols, log) = head.trim_end_matches('\0').split_once('\n').unwrap_or_default();
        let symbols = symbols.split_whitespace().map(str::to_owned).collect();
        Ok(Binary { image, symbols, log: log.to_owned(), uses_nvshmem: false })
    }

    fn fails_anywhere(error: &Error) -> bool {
        error.message.starts_with(REFUSED) && !error.message.contains("No space left")
    }
}

fn os_error(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Os, format!("cannot compile CUDA code: {error}"))
}
