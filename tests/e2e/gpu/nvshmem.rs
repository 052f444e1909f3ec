//! NVSHMEM where a transcript will not do: other machines, Ctrl-C, and NVIDIA's real libraries.

use super::libraries::{wheels, with_wheels};
use super::support::Gpus;
use crate::pty::Terminal;
use crate::support::{Scratch, meshell, run};
use meshell_api::{DType, ReduceOp};
use meshell_cuda::compile::{Architecture, Program};
use meshell_cuda::nvshmem::abi::{self, InitAttributes, Nvshmem, UniqueId};
use meshell_cuda::nvshmem::{StreamOperations, link};
use std::mem::offset_of;
use std::process::Command;

const CTRL_C: &str = "\x03";
const START: &str = "
def start(sess, pes=None, first=0, uid=None):
    uid = uid or tvm.get_global_func('runtime.disco.nvshmem.init_nvshmem_uid')()
    sess.get_global_func('runtime.disco.nvshmem.init_nvshmem')(uid, pes or sess.num_workers, first)
sess = di.ProcessSession(2)
";
const SHIFT: &str = "#include <nvshmem.h>
#include <nvshmemx.h>
__global__ void shift(float* inbox, const float* own, uint64_t* flag, int count) {
    int next = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
    nvshmemx_putmem_signal_block(inbox, own, count * 4, flag, 1, NVSHMEM_SIGNAL_ADD, next);
    nvshmem_signal_wait_until(flag, NVSHMEM_CMP_GE, 1);
}";

fn terminal(gpus: &Gpus, setup: &str) -> Terminal {
    let scratch = Scratch::with(&[("setup.py", &format!("{START}{setup}"))]);
    let mut command = meshell(&["run", "-i", scratch.path("setup.py").to_str().unwrap()]);
    gpus.host(&mut command);
    let mut terminal = Terminal::start(command);
    terminal.wait_for_end(">>>");
    terminal
}

fn assert_restart_cures(terminal: &mut Terminal) {
    let line =
        "sess.restart(); start(sess); int(sess.symmetric((3,), 'int8').worker(1).size) * 41\r";
    terminal.check(line, "123\n>>>");
}

#[test]
fn a_program_can_ask_first() {
    let Some(gpus) = Gpus::new().map(|gpus| gpus.with("STANDIN_GPUS", "0")) else { return };
    let finished = gpus.script(
        "name = 'runtime.disco.nvshmem.init_nvshmem_uid'
print(tvm.get_global_func(name, True))
tvm.get_global_func(name)",
    );
    finished.assert_error(1, "no GPU can be used");
    assert_eq!(finished.stdout, "None\n");
}

#[test]
fn peers_behind_a_network_are_reached_through_symmetric_memory() {
    let Some(gpus) = Gpus::new().map(|gpus| gpus.with("NVSHMEM_DISABLE_P2P", "1")) else { return };
    let script = "
start(sess)
@tvm.register_global_func('swap')
def swap(inbox, flag):
    other, ramp = 1 - ms.rank(), np.arange(inbox.size, dtype='int32')
    ms.put(inbox, ramp + ms.rank(), other)
    ms.signal(flag, 1, other)
    ms.wait(flag, 1)
    back = np.zeros_like(ramp)
    ms.get(back, inbox, other)
    assert (inbox.numpy() == ramp + other).all() and (back == ramp + ms.rank()).all()
sess.get_global_func('swap')(sess.symmetric((1_100_000,), 'int32'), sess.symmetric((1,), 'int16'))
sess.sync()";
    gpus.script(&format!("{START}{script}")).success();
}

#[test]
fn two_sessions_make_one_job() {
    let Some(gpus) = Gpus::new() else { return };
    let script = "
sessions = [sess, di.ProcessSession(2)]
uid = tvm.get_global_func('runtime.disco.nvshmem.init_nvshmem_uid')()
def on_both(name, arguments):
    functions = [it.get_global_func('runtime.disco.nvshmem.' + name) for it in sessions]
    return [function(*arguments(at)) for at, function in enumerate(functions)]
on_both('init_nvshmem', lambda at: (uid, 4, 2 * at))
src, dst = [on_both('empty', lambda at: ((size,), 'int32', None)) for size in (1, 4)]
for pe in range(4):
    src[pe // 2].debug_copy_from(pe % 2, np.array([pe + 1], 'int32'))
on_both('fcollect', lambda at: (src[at], dst[at]))
print(dst[1].worker(0))";
    assert_eq!(gpus.script(&format!("{START}{script}")).success(), "[1 2 3 4]\n");
}

#[test]
fn workers_on_one_gpu_share_its_free_memory() {
    let Some(gpus) = Gpus::new().map(|gpus| gpus.with("STANDIN_MEMORY_MB", "64")) else { return };
    let script = "
sess.init_ccl('nccl', 0, 0)
print(sess.symmetric((4,), 'int8').worker(1))
sess.symmetric((40 << 20,), 'int8').worker(1)";
    let finished = gpus.script(&format!("{START}{script}"));
    finished.assert_error(1, "free for each of its 2 workers");
    assert_eq!(finished.stdout, "[0 0 0 0]\n");
}

#[test]
fn a_failed_gpu_is_kept_from_the_library() {
    let Some(gpus) = Gpus::new() else { return };
    let script = r#"
start(sess)
x = sess.symmetric((4,), 'float32')
@T.prim_func
def trap(x: T.Buffer((4,), 'float32')):
    T.call_kernel('extern "C" __global__ void trap(float*) { __trap(); }', ((1,), (1,)), x.data, kernel_name='trap')
tvm.compile(trap, target='cuda').export_library('trap.so')
y, trap = sess.empty((4,), 'float32'), sess.load_vm_module('trap.so')['trap']
barrier, copy = [sess.get_global_func('runtime.disco.' + it) for it in ('nvshmem.barrier', 'copy_to_peer')]
for step in [lambda: trap(y), barrier, lambda: copy(x, 0, x, 4, 0)]:
    try:
        step()
        sess.sync()
    except Exception as error:
        print(type(error).__name__)"#;
    assert_eq!(gpus.script(&format!("{START}{script}")).success(), "WorkerError\n".repeat(3));
}

#[test]
fn a_wait_for_absent_pes_is_interrupted() {
    let Some(gpus) = Gpus::new() else { return };
    let mut terminal = terminal(&gpus, "");
    terminal.send("start(sess, 3)\r");
    terminal.wait_for("NVSHMEM waits for all 3 PEs");
    terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
    terminal.check("start(sess)\r", "sess.restart() starts new workers\n>>>");
    assert_restart_cures(&mut terminal);
}

#[test]
fn a_restart_ends_a_kernel_that_nobody_signals() {
    let Some(gpus) = Gpus::new() else { return };
    let setup = format!(
        "start(sess)
x, flag = sess.symmetric((4,), 'float32'), sess.symmetric((1,), 'uint64')
@T.prim_func
def shift(x: T.Buffer((4,), 'float32'), flag: T.Buffer((1,), 'uint64')):
    T.call_kernel({SHIFT:?}, ((1,), (1,)), x.data, x.data, flag.data, T.int32(4), kernel_name='shift')
tvm.compile(shift, target='cuda').export_library('shift.so')
module = sess.load_vm_module('shift.so')
@tvm.register_global_func('alone')
def alone(shift, x, flag):
    if ms.rank() == 0:
        shift(x, flag)
        print('launched')
"
    );
    let folder = Scratch::with(&[]);
    let path = format!("{:?}", folder.path("shift.so"));
    let mut terminal = terminal(&gpus, &setup.replace("'shift.so'", &path));
    terminal.send("sess.get_global_func('alone')(module['shift'], x, flag)\r");
    terminal.wait_for("launched");
    terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
    assert_restart_cures(&mut terminal);
}

/// The real library finds no GPU behind the stand-in driver, and would exit at the next call.
#[test]
fn the_real_library_bootstraps_and_its_failed_setup_is_reported() {
    let (Some(gpus), Some(wheels)) = (Gpus::new(), wheels()) else { return };
    let gpus = gpus
        .with("NVSHMEM_HOME", wheels.join("nvidia/nvshmem").to_str().unwrap())
        .with("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo")
        .with("NCCL_SOCKET_IFNAME", "lo")
        .with("NVSHMEM_REMOTE_TRANSPORT", "none");
    let script = "
pids = sess.pids
call = lambda name, *args: sess.get_global_func('runtime.disco.nvshmem.' + name)(*args)
for step in [lambda: start(sess), lambda: call('empty', (4,), 'int8'), lambda: call('finalize_nvshmem')]:
    try:
        step()
        sess.sync()
    except Exception as error:
        assert 'but could not set up its GPU' in str(error), error
        print(type(error).__name__, [f'PE {pe} of 2' in str(error) for pe in range(2)])
assert sess.pids == pids
sess.restart()
assert not set(sess.pids) & set(pids)";
    let finished = gpus.script(&format!("{START}{script}"));
    assert_eq!(finished.success(), "WorkerError [True, True]\n".repeat(3));
}

#[test]
fn the_real_library_reads_the_settings_for_a_shared_gpu() {
    let (Some(gpus), Some(wheels)) = (Gpus::new(), wheels()) else { return };
    let gpus = gpus
        .with("NVSHMEM_HOME", wheels.join("nvidia/nvshmem").to_str().unwrap())
        .with("NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo")
        .with("NVSHMEM_INFO", "1");
    let finished =
        gpus.script(&format!("{START}sess.init_ccl('nccl', 0, 0)\nsess.symmetric((1,), 'int8')"));
    let listed: Vec<_> = finished.stdout.split_whitespace().collect();
    for setting in [["NVSHMEM_DISABLE_NVLS", "true"], ["NVSHMEM_REMOTE_TRANSPORT", "\"none\""]] {
        assert!(listed.windows(2).any(|it| it == setting), "{setting:?}");
    }
}

#[test]
fn every_symbol_resolves() {
    with_wheels("", || {
        let library = Nvshmem::get().unwrap();
        assert_eq!(library.version(), [3, 4, 5]);
        link::JitLink::get().unwrap();
        for dtype in DType::ALL {
            for (op, scatters) in ReduceOp::ALL.into_iter().flat_map(|op| [(op, false), (op, true)])
            {
                let exists = op != ReduceOp::Avg && dtype != DType::Bool && !dtype.is_float8();
                assert_eq!(library.reduction(dtype, op, scatters).is_ok(), exists, "{dtype} {op}");
            }
        }
    });
}

#[test]
fn layouts_and_constants_are_the_headers() {
    let Some(wheels) = wheels() else { return };
    let numbers = [0x10080].into_iter().chain([1; 124]).collect::<Vec<_>>();
    let id = UniqueId::from_numbers(&numbers).unwrap();
    let attributes = InitAttributes::new(&id, 0, 1);
    let facts = [
        ("sizeof(id)", size_of::<UniqueId>()),
        ("id.version", id.version as usize),
        ("offsetof(nvshmemx_uniqueid_t, internal)", offset_of!(UniqueId, internal)),
        ("sizeof(attr)", size_of::<InitAttributes>()),
        ("alignof(nvshmemx_init_attr_t)", align_of::<InitAttributes>()),
        ("attr.version", attributes.version as usize),
        ("attr.args.version", attributes.args_version as usize),
        ("attr.args.uid_args.version", attributes.uid_args_version as usize),
        ("AT(mpi_comm)", offset_of!(InitAttributes, mpi_comm)),
        ("AT(args.version)", offset_of!(InitAttributes, args_version)),
        ("AT(args.uid_args.version)", offset_of!(InitAttributes, uid_args_version)),
        ("AT(args.uid_args.id)", offset_of!(InitAttributes, id)),
        ("AT(args.uid_args.myrank)", offset_of!(InitAttributes, myrank)),
        ("AT(args.uid_args.nranks)", offset_of!(InitAttributes, nranks)),
        ("sizeof(nvshmem_team_t)", size_of_val(&abi::TEAM_WORLD)),
        ("NVSHMEMX_INIT_WITH_UNIQUEID", abi::INIT_WITH_UNIQUEID as usize),
        ("NVSHMEM_TEAM_WORLD", abi::TEAM_WORLD as usize),
        ("NVSHMEM_SIGNAL_SET", abi::SIGNAL_SET as usize),
        ("NVSHMEM_STATUS_IS_INITIALIZED", abi::STATUS_IS_INITIALIZED as usize),
        ("NVSHMEM_STATUS_LIMITED_MPG", abi::STATUS_LIMITED_MPG as usize),
        ("NVJITLINK_INPUT_CUBIN", link::INPUT_CUBIN as usize),
        ("NVJITLINK_INPUT_LIBRARY", link::INPUT_LIBRARY as usize),
    ];
    let mut source = "#include <cuda_runtime.h>
#include <nvJitLink.h>
#include <nvshmem_host.h>
#define AT(field) offsetof(nvshmemx_init_attr_t, field)
constexpr nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
constexpr nvshmemx_init_attr_t attr = NVSHMEMX_INIT_ATTR_INITIALIZER;
"
    .to_owned();
    source.extend(facts.map(|(fact, ours)| format!("static_assert({fact} == {ours});\n")));
    source.extend(StreamOperations::SYMBOLS.iter().map(|it| format!("auto* has_{it} = {it};\n")));
    let scratch = Scratch::with(&[("facts.cc", &source)]);
    let mut compiler = Command::new("g++");
    for folder in ["cu13/include", "cu13/include/cccl", "nvshmem/include"] {
        compiler.arg("-isystem").arg(wheels.join("nvidia").join(folder));
    }
    run(compiler.args(["-std=c++17", "-fsyntax-only"]).arg(scratch.path("facts.cc"))).success();
}

fn check_links(architecture: u32) {
    let program = Program::new(SHIFT, &["shift"]);
    let binary = program.compile(Architecture(architecture)).unwrap_or_else(|it| panic!("{it}"));
    assert_eq!((&binary.symbols[0][..], &binary.log[..]), ("_Z5shiftPfPKfPmi", ""));
    // An ELF file of type 2 is an executable, where the compiler's is relocatable.
    assert_eq!((&binary.image[..4], binary.image[16]), (&b"\x7fELF"[..], 2));
    for name in
        [".text._Z5shiftPfPKfPmi\0", "nvshmemi_device_state_d\0", "nvshmemi_device_lib_version_d\0"]
    {
        assert!(binary.image.windows(name.len()).any(|it| it == name.as_bytes()), "{name}");
    }
}

#[test]
fn a_put_with_a_signal_links_for_sm_80() {
    with_wheels("", || check_links(80));
}

#[test]
fn a_put_with_a_signal_links_for_sm_90() {
    with_wheels("", || check_links(90));
}

#[test]
fn a_put_with_a_signal_links_through_nvcc() {
    with_wheels("nvcc", || check_links(90));
}
