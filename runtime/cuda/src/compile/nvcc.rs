//! nvcc, the toolkit's compiler program.

use super::{Architecture, Binary, FILE_NAME, Program, Target, os_error, refused};
use crate::library::{Origin, Package};
use meshell_api::{Error, Result};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The start of the names of variables that hold the kernels' addresses.
const PROBE: &str = "meshell_address_of_kernel_";

/// `nvcc`. The wheel for CUDA 12 has no such program, so there it is conda or a toolkit.
pub const NVCC: Package = Package {
    name: "nvcc",
    file: "nvcc",
    variables: &["CUDA_HOME", "CUDA_PATH", "PATH"],
    origin: Origin::Toolkit {
        folder: "cuda_nvcc",
        pip: ["nvidia-cuda-nvcc", ""],
        conda: "cuda-nvcc",
    },
};

#[derive(Clone)]
pub(super) struct Nvcc {
    pub path: PathBuf,
}

impl Nvcc {
    pub fn find() -> Result<Self> {
        let why = "it is not on the PATH, under CUDA_HOME, in conda or in Python's packages \
                   (without TVM_CUDA_COMPILE_MODE=nvcc, NVRTC is used instead)";
        let path = NVCC.find("bin", &[NVCC.file]).ok_or_else(|| NVCC.unusable(why))?;
        Ok(Self { path: std::path::absolute(path).map_err(os_error)? })
    }

    pub fn architectures(&self) -> Result<Vec<Architecture>> {
        let folder = tempfile::tempdir().map_err(os_error)?;
        let list = self.run(folder.path(), |command| command.arg("--list-gpu-code"))?;
        let numbers = list.lines().filter_map(|line| line.strip_prefix("sm_")?.parse().ok());
        Ok(numbers.map(Architecture).collect())
    }

    /// nvcc cannot be asked for a kernel's symbol. So the source gets a variable with each kernel's
    /// address, which is read from the PTX and taken out before that is assembled.
    pub fn compile(&self, program: &Program, target: Target, folder: &Path) -> Result<Binary> {
        let [source, ptx, cubin] =
            ["in.cu", "kernels.ptx", "kernels.cubin"].map(|it| folder.join(it));
        let mut text = format!("#line 1 \"{FILE_NAME}\"\n{}\n#line 1 \"names\"\n", program.source);
        for (number, name) in program.kernels.iter().enumerate() {
            text +=
                &format!("extern \"C\" {{ __device__ void* {PROBE}{number} = (void*)&{name}; }}\n");
        }
        fs::write(&source, text).map_err(os_error)?;
        let architecture = target.name(program);
        let common = [format!("-arch={architecture}"), format!("-rdc={}", program.relocatable)];
        let mut log = self.run(folder, |command| {
            command.args(program.includes.iter().flat_map(|it| [Path::new("-I"), it.as_path()]));
            command.args(["-I.", "-ptx", "-o"]).args([&ptx, &source]).args(&common)
        })?;
        let text = fs::read_to_string(&ptx).map_err(os_error)?;
        let symbols = program.kernels.iter().enumerate().map(|(number, name)| {
            let after = text.split_once(&format!("{PROBE}{number} = "));
            let symbol = after.and_then(|(_, rest)| rest.split_once(';')).map(|it| it.0.to_owned());
            symbol.ok_or_else(|| Error::value(format!("{name} is not a kernel")))
        });
        let symbols = symbols.collect::<Result<_>>()?;
        let text: String =
            text.split_inclusive('\n').filter(|line| !line.contains(PROBE)).collect();
        if let Target::Ptx(_) = target {
            return Ok(Binary {
                image: (text + "\0").into_bytes(),
                symbols,
                log,
                uses_nvshmem: false,
            });
        }
        fs::write(&ptx, text).map_err(os_error)?;
        log +=
            &self.run(folder, |it| it.args(["-cubin", "-o"]).args([&cubin, &ptx]).args(&common))?;
        Ok(Binary { image: fs::read(cubin).map_err(os_error)?, symbols, log, uses_nvshmem: false })
    }

    /// What it printed.
    fn run(&self, folder: &Path, add: impl FnOnce(&mut Command) -> &mut Command) -> Result<String> {
        let (mut command, path) = (Command::new(&self.path), folder.join("log"));
        let log = File::create(&path).map_err(os_error)?;
        add(&mut command).env("TMPDIR", folder).stdin(Stdio::null()).process_group(0);
        command.stdout(log.try_clone().map_err(os_error)?).stderr(log);
        let status = meshell_cache::wait(command.spawn().map_err(os_error)?)?.map_err(os_error)?;
        let log = String::from_utf8_lossy(&fs::read(path).map_err(os_error)?).replace('\0', "");
        if status.success() { Ok(log) } else { Err(refused(&log)) }
    }
}
