//! GPUs at the prompt, where a transcript cannot show it: signals, and NVIDIA's real compiler.

use std::fs;

use super::support::Gpus;
use crate::pty::Terminal;
use crate::support::{Finished, Scratch, meshell, provided, run, send_signal};

const CTRL_C: &str = "\x03";

/// A REPL with the GPU tensor `x`.
fn sitting(gpus: &Gpus) -> Terminal {
    let mut command = meshell(&[]);
    gpus.host(&mut command);
    let mut terminal = Terminal::start(command);
    terminal.wait_for_end(">>>");
    terminal.check("x = tvm.runtime.tensor(np.arange(2), tvm.cuda()); 6 * 7\r", "42\n>>>");
    terminal
}

fn assert_starts_afresh(terminal: &mut Terminal) {
    terminal.send("x.numpy()\r");
    terminal.wait_for("this GPU tensor was lost");
    terminal.wait_for_end(">>>");
    terminal.check("tvm.runtime.tensor([5], tvm.cuda()).numpy()\r", "array([5])\n>>>");
}

#[test]
fn a_second_ctrl_c_ends_a_kernel_that_never_does() {
    let Some(gpus) = Gpus::new() else { return };
    let mut terminal = sitting(&gpus);
    terminal.check("%%cuda\r__global__ void spin(volatile long* x) {\r", "...");
    terminal.check("while (x[0] == 0) {}\r\r}\r\r", ">>>");
    terminal.send("spin[1, 1](x)\r");
    terminal.wait_for("waiting for the GPU");
    terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
    terminal.check("7 * 8\r", "56\n>>>");
    terminal.send("tvm.cuda().sync()\r");
    terminal.wait_for("waiting for the GPU");
    terminal.send(CTRL_C);
    terminal.wait_for("ended the GPU's work");
    terminal.wait_for_end(">>>");
    assert_starts_afresh(&mut terminal);
}

#[test]
fn the_shell_outlives_its_hidden_worker_and_never_opens_the_driver() {
    let Some(gpus) = Gpus::new() else { return };
    let mut terminal = sitting(&gpus);
    let shell = format!("/proc/{}", terminal.process_id());
    assert!(!fs::read_to_string(format!("{shell}/maps")).unwrap().contains("libcuda"));
    let threads = fs::read_dir(format!("{shell}/task")).unwrap();
    let children =
        threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("children")));
    let children: String = children.map(Result::unwrap).collect();
    send_signal(children.trim().parse().unwrap(), libc::SIGKILL);
    terminal.send("x.numpy()\r");
    terminal.wait_for("SIGKILL");
    terminal.wait_for_end(">>>");
    assert_starts_afresh(&mut terminal);
}

#[test]
fn gpus_are_matched_by_bus_and_not_by_index() {
    let Some(gpus) = Gpus::new() else { return };
    let finished = gpus.script(
        "import os\n\
         assert tvm.cuda(2).exist\n\
         os.environ['CUDA_VISIBLE_DEVICES'] = '5,3'\n\
         assert not tvm.cuda(2).exist\n\
         pair = di.ProcessSession(2)\n\
         pair.init_ccl('nccl', 0, 1)\n\
         %gpus",
    );
    let rows: Vec<&str> = finished.success().lines().skip(1).collect();
    assert!(
        rows[5].ends_with("pair 0 (cuda:0)") && rows[3].ends_with("pair 1 (cuda:1)"),
        "{rows:?}"
    );
    assert!(!rows[0].contains("pair") && rows[3].contains("33°C"), "{rows:?}");
}

/// Runs a `%%cuda` cell where NVIDIA's wheels are, but no GPU.
fn compile(body: &str) -> Option<Finished> {
    let (wheels, cache) = (provided("MESHELL_TEST_CUDA_WHEELS")?, Scratch::with(&[]));
    let mut command = meshell(&["-c", &format!("%%cuda\n{body}")]);
    Some(run(command.env("CUDA_HOME", wheels).env("XDG_CACHE_HOME", cache.path(""))))
}

#[test]
fn nvrtc_confirms_the_signatures() {
    let cell = "#include <cuda_fp16.h>\n#include <stdint.h>\n#include <cmath>\n#include <stdio.h>\n\
        struct Point { float x, y; };\n\
        using real = float;\n\
        extern \"C\" __global__ void a(const half* __restrict__ x, float4* v, Point* p, real r) {}\n\
        namespace inner { static __global__ void __launch_bounds__(64) b(int64_t n, void* = 0) {\n\
        int unused; printf(\"%f\", -INFINITY); } }\n\
        template <class T> __global__ void c(T* x) {}";
    let Some(finished) = compile(cell) else { return };
    assert_eq!(finished.status, Some(0), "{finished:?}");
    for warning in ["line 10: variable \"unused\"", "c is a template"] {
        assert!(finished.stderr.contains(warning), "{finished:?}");
    }
}

#[test]
fn errors_point_into_the_cell() {
    for (cell, message) in [
        (
            "#include <stdio.h>\n__global__ void k(float* x) {\n  x[0] = nothing;\n}",
            "4 |   x[0] = nothing;\n  |          ^^^^^^^\nSyntaxError: identifier \"nothing\" is",
        ),
        (
            "#define T int\n#ifdef WIDE\n#define T long\n#endif\n__global__ void k(T* x) {}",
            "the parameters of k cannot be read",
        ),
        ("__global__ void k(int) {}\n__global__ void k(float) {}", "two kernels are called k"),
        ("__global__ void k(float** rows) {}", "k cannot be launched with `float** rows`"),
        ("__device__ int f() { return 1; }", "this cell has no kernel"),
    ] {
        let Some(finished) = compile(cell) else { return };
        finished.assert_error(1, message);
    }
}
