//! NVIDIA's real compilers and libraries, which need no GPU, and what is said when one is missing.

use crate::support::{Scratch, in_own_process, provided, run};
use meshell_api::{DType, ErrorKind};
use meshell_cuda::compile::{Architecture, Compiler, Program};
use meshell_cuda::driver::Driver;
use meshell_cuda::kernels::Builtin;
use meshell_cuda::report::findings;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const ARCHITECTURES: [Architecture; 2] = [Architecture(80), Architecture(90)];
const TEMPLATE: &str = "#include <cuda_fp16.h>
namespace ops {
template <class T> __global__ void twice(T* x) { x[threadIdx.x] += x[threadIdx.x]; }
}
__global__ void plain(int* x) { *x = 1; }
extern \"C\" __global__ void bare() {}";

pub fn wheels() -> Option<PathBuf> {
    provided("MESHELL_TEST_CUDA_WHEELS")
}

/// Leaves `command` no way to find CUDA but a toolkit on the system.
fn without_cuda(command: &mut Command) -> &mut Command {
    let variables = "LD_LIBRARY_PATH CUDA_HOME CUDA_PATH CONDA_PREFIX VIRTUAL_ENV PYTHONPATH";
    for variable in variables.split(' ').chain(["TVM_CUDA_COMPILE_MODE"]) {
        command.env_remove(variable);
    }
    command
}

/// Runs `body` as for a user who installed the wheels with pip, and has an empty cache.
pub fn with_wheels(mode: &str, body: impl FnOnce()) {
    let (Some(wheels), cache) = (wheels(), Scratch::with(&[])) else { return };
    let prepare = |command: &mut Command| {
        without_cuda(command).env("PYTHONPATH", wheels).env("TVM_CUDA_COMPILE_MODE", mode);
        command.env("XDG_CACHE_HOME", cache.path(""));
    };
    in_own_process(prepare, body);
}

fn contains(image: &[u8], text: &str) -> bool {
    image.windows(text.len()).any(|window| window == text.as_bytes())
}

#[track_caller]
fn check_compiles(program: &Program, architecture: Architecture) -> Vec<String> {
    let binary = program.compile(architecture).unwrap_or_else(|error| panic!("{error}"));
    assert!(binary.image.starts_with(b"\x7fELF"));
    assert_eq!(binary.log, "");
    for symbol in &binary.symbols {
        assert!(contains(&binary.image, &format!(".text.{symbol}\0")), "{symbol}");
    }
    binary.symbols
}

/// Each dtype is read by one conversion and written by another.
#[test]
fn every_built_in_kernel_compiles_for_every_dtype() {
    check_built_in(|builtin| match *builtin {
        Builtin::Convert(from, to) => {
            usize::from(from.code() + 7) % DType::ALL.len() == to as usize
        }
        _ => true,
    });
}

#[test]
#[ignore = "takes minutes"]
fn every_pair_of_dtypes_compiles() {
    check_built_in(|builtin| matches!(builtin, Builtin::Convert(..)));
}

fn check_built_in(is_wanted: fn(&Builtin) -> bool) {
    let (Some(wheels), Some(build)) = (wheels(), provided("MESHELL_TEST_STANDIN")) else { return };
    // The cache is kept between runs, since this is slow.
    let prepare = |command: &mut Command| {
        without_cuda(command).env("PYTHONPATH", wheels).env("XDG_CACHE_HOME", build.join("real"));
    };
    in_own_process(prepare, || {
        std::thread::scope(|scope| {
            for architecture in ARCHITECTURES {
                scope.spawn(move || {
                    for program in
                        Builtin::all().into_iter().filter(is_wanted).map(Builtin::program)
                    {
                        assert_eq!(check_compiles(&program, architecture), program.kernels);
                    }
                });
            }
        });
    });
}

fn check_names_and_errors() {
    let program = Program::new(TEMPLATE, &["ops::twice<__half>", "plain", "bare"]);
    let symbols = check_compiles(&program, ARCHITECTURES[1]);
    assert_eq!(symbols, ["_ZN3ops5twiceI6__halfEEvPT_", "_Z5plainPi", "bare"]);

    let mut wrong = Program::new("\n__global__ void f() {\n  missing = 1;\n}", &["f"]);
    wrong.nvrtc_prelude = "typedef int a;\ntypedef int b;".to_owned();
    let error = wrong.compile(ARCHITECTURES[0]).unwrap_err().to_string();
    assert!(error.contains("kernels.cu(3): error: identifier \"missing\""), "{error}");

    let hopper = "__global__ void f() { asm volatile(\"wgmma.fence.sync.aligned;\"); }";
    Program::new(hopper, &["f"]).compile(Architecture(90)).unwrap();

    let small = Program::new("extern \"C\" __global__ void f() {}", &["f"]);
    let newer = small.compile(Architecture(990)).unwrap().image;
    assert!(contains(&newer, ".target sm_121") && newer.ends_with(b"\0"));
    let error = small.compile(Architecture(70)).unwrap_err().to_string();
    assert!(error.contains("cannot compile for sm_70") && error.contains("nvrtc-cu12"), "{error}");
}

#[test]
fn nvrtc_knows_cpp_names_lines_and_architectures() {
    with_wheels("", check_names_and_errors);
}

#[test]
fn nvcc_does_the_same() {
    with_wheels("nvcc", || {
        assert!(Compiler::chosen().unwrap().path().ends_with("bin/nvcc"));
        check_names_and_errors();
        let conversion = Builtin::Convert(DType::Float64, DType::Float16);
        check_compiles(&conversion.program(), ARCHITECTURES[0]);
        check_compiles(&Builtin::Statistics(DType::BFloat16).program(), ARCHITECTURES[1]);
    });
}

#[test]
fn the_cache_is_used_but_never_hides_an_edited_header() {
    with_wheels("", || {
        let folder = Path::new(&env::var_os("XDG_CACHE_HOME").unwrap()).join("meshell/cuda");
        let entries = || fs::read_dir(&folder).unwrap().count() / 2;
        let program = Program::new("__global__ void f() {}", &["f"]);
        for (architecture, count) in [(80, 1), (80, 1), (90, 2)] {
            program.compile(Architecture(architecture)).unwrap();
            assert_eq!(entries(), count);
        }
        let header = folder.with_file_name("mine.h");
        let program = Program::new(&format!("#include {header:?}"), &["f"]);
        for (parameter, symbol) in [("int", "_Z1fi"), ("float", "_Z1ff")] {
            fs::write(&header, format!("__global__ void f({parameter}) {{}}")).unwrap();
            assert_eq!(program.compile(ARCHITECTURES[0]).unwrap().symbols, [symbol]);
        }
    });
}

#[test]
fn compiling_stops_at_an_interrupt() {
    with_wheels("", || {
        meshell_tensor::set_thread_interrupt(Box::new(|| true));
        let error = Program::new(TEMPLATE, &[]).compile(ARCHITECTURES[0]).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Interrupted);
    });
}

#[test]
fn every_symbol_resolves_in_the_wheels() {
    with_wheels("", || {
        for finding in &findings()[1..] {
            let found = finding.found.as_ref().unwrap_or_else(|error| panic!("{error}"));
            assert!(found.path.starts_with(wheels().unwrap()), "{finding:?}");
            assert_eq!(found.version.is_some(), !finding.symbols.is_empty());
        }
    });
}

/// No wheel has the driver. Its header for profilers lists each symbol with its exact suffix.
#[test]
fn every_symbol_of_the_driver_is_in_cuda_12_0() {
    let Some(include) = wheels().map(|it| it.join("nvidia/cu13/include")) else { return };
    let header = run(Command::new("cc").args(["-E", "-P"]).arg(include.join("cuda.h")));
    let typedefs = fs::read_to_string(include.join("cudaTypedefs.h")).unwrap();
    for symbol in Driver::SYMBOLS {
        assert!(header.success().contains(&format!(" {symbol}(")), "cuda.h lacks {symbol}");
        let start = format!("*PFN_{}_v", symbol.trim_end_matches("_v2"));
        let versions = typedefs.split(&start).skip(1);
        let newest = versions.filter_map(|it| it.split_once(')')?.0.parse::<u32>().ok()).max();
        assert!(newest.is_some_and(|version| version <= 12000), "{symbol}: {newest:?}");
    }
}

/// Runs `body` with a driver in which each function returns 0, but for the given ones.
fn with_driver(functions: &[(&str, &str)], files: &[&str], body: impl FnOnce()) {
    let scratch = Scratch::with(&files.iter().map(|&file| (file, "no code")).collect::<Vec<_>>());
    let prepare = |command: &mut Command| {
        let definitions = Driver::SYMBOLS.iter().map(|symbol| {
            match functions.iter().find(|it| it.0 == *symbol).map_or("return 0;", |it| it.1) {
                "" => String::new(),
                code => format!("int {symbol}(int* out) {{ {code} }}\n"),
            }
        });
        let (source, library) = (scratch.path("driver.c"), scratch.path("libcuda.so.1"));
        fs::write(&source, definitions.collect::<String>()).unwrap();
        run(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([library, source])).success();
        without_cuda(command).env("LD_LIBRARY_PATH", scratch.path("")).env("PATH", "");
        command.env("VIRTUAL_ENV", scratch.path("venv")).env("CUDA_VISIBLE_DEVICES", "9");
    };
    in_own_process(prepare, body);
}

#[track_caller]
fn check_complaint(name: &str, parts: &[&str]) {
    let finding = findings().into_iter().find(|it| it.name == name).unwrap();
    // A toolkit on the system cannot be hidden.
    if finding
        .found
        .as_ref()
        .is_ok_and(|it| it.path.starts_with("/usr") || it.path.starts_with("/opt"))
    {
        return;
    }
    let error = finding.found.unwrap_err().to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
}

const DRIVER: &str = "the CUDA driver";

#[test]
fn a_missing_library_is_named_with_its_packages() {
    with_driver(&[("cuDriverGetVersion", "*out = 13000; return 0;")], &[], || {
        check_complaint(
            "NVRTC",
            &["libnvrtc.so.13 or libnvrtc.so.12", "install nvidia-cuda-nvrtc`"],
        );
        check_complaint("cuBLAS", &["`pip install nvidia-cublas`", "libcublas cuda-version=13"]);
    });
}

#[test]
fn a_driver_for_cuda_12_gets_the_libraries_of_cuda_12() {
    let files = [
        "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
        "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcublas.so.13",
        "venv/lib/python3.12/site-packages/nvidia/cublas/lib/libcublas.so.12",
    ];
    with_driver(&[("cuDriverGetVersion", "*out = 12040; return 0;")], &files, || {
        check_complaint("NVRTC", &["libnvrtc.so.13 is for CUDA 13", "nvidia-cuda-nvrtc-cu12"]);
        check_complaint("cuBLAS", &["cublas/lib/libcublas.so.12: file too short"]);
    });
}

#[test]
fn the_toolkits_stub_is_recognised() {
    with_driver(&[("cuInit", "return 34;")], &[], || {
        check_complaint(DRIVER, &["libcuda.so.1 is the CUDA toolkit's stub", "LD_LIBRARY_PATH"]);
    });
}

#[test]
fn hidden_gpus_are_explained() {
    with_driver(&[("cuInit", "return 100;")], &[], || {
        check_complaint(DRIVER, &["finds none with CUDA_VISIBLE_DEVICES=\"9\""]);
    });
}

#[test]
fn an_old_driver_is_refused_by_its_version() {
    with_driver(&[("cuDriverGetVersion", "*out = 11080; return 0;")], &[], || {
        check_complaint(DRIVER, &["it runs CUDA 11.8", "version 525 or later"]);
    });
}

#[test]
fn an_old_driver_is_refused_by_its_symbols() {
    with_driver(&[("cuMemAllocAsync", ""), ("cuMemFreeAsync", "")], &[], || {
        check_complaint(DRIVER, &["too old: it lacks cuMemAllocAsync, cuMemFreeAsync"]);
    });
}
