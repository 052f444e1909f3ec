//! The global functions, with the names and arguments that Disco gives them.

use super::abi::UniqueId;
use super::collectives::Collective;
use super::job::{Job, Span};
use super::streams::{self, Lane};
use super::transfers::{self, Split};
use meshell_api::{Device, Error, ReduceOp, Result};
use meshell_session::{Args, Local, Worker};
use std::rc::Rc;

/// What the names of NVSHMEM's own functions begin with.
pub const PREFIX: &str = "runtime.disco.nvshmem.";
/// The one that the controller can run too.
pub const UID_FUNCTION: &str = "runtime.disco.nvshmem.init_nvshmem_uid";

type Function = fn(&Worker, Args) -> Result<Local>;
type Procedure = fn(&Worker, Args) -> Result<()>;
type Choose = fn(Args) -> Result<Collective>;

/// Each row has a name, and the most arguments that it takes.
const FUNCTIONS: [(&str, usize, Function); 4] = [
    (UID_FUNCTION, 0, |_, _| Ok(Local::Shape(UniqueId::new()?.to_numbers()))),
    ("runtime.disco.nvshmem.empty", 3, empty),
    ("runtime.disco.stream_create", 0, |worker, _| streams::create(worker).map(Local::Int)),
    ("runtime.get_cuda_stream", 0, |worker, _| Lane::known_as(worker, 0)?.handle().map(Local::Int)),
];

const PROCEDURES: [(&str, usize, Procedure); 13] = [
    ("runtime.disco.nvshmem.init_nvshmem", 3, init),
    ("runtime.disco.nvshmem.init_nvshmem_wrapper", 1, init_from_json),
    ("runtime.disco.nvshmem.finalize_nvshmem", 0, |worker, _| Job::current(worker)?.leave(worker)),
    ("runtime.disco.nvshmem.barrier", 0, barrier),
    ("runtime.disco.nvshmem.barrier_all_on_current_stream", 0, barrier),
    ("runtime.disco.nvshmem.barrier_all_on_stream", 1, barrier),
    ("runtime.nvshmem.cumodule_init", 1, cumodule_init),
    ("runtime.disco.stream_sync", 2, stream_sync),
    ("runtime.disco.cu_stream_wait_value64", 3, wait_value),
    ("runtime.disco.set_streaming_policy", 3, set_streaming_policy),
    ("runtime.disco.copy_to_peer", 5, copy_to_peer),
    ("runtime.disco.transfer_to_peers_all_gather", 7, transfer_for_all_gather),
    ("runtime.disco.transfer_to_peers_reduce_scatter", 9, transfer_for_reduce_scatter),
];

/// Each takes `(src, dst)`, and then perhaps an op or a root.
const COLLECTIVES: [(&str, usize, Choose); 5] = [
    ("runtime.disco.nvshmem.reduce", 3, |args| op(args).map(Collective::Reduce)),
    ("runtime.disco.nvshmem.reduce_scatter", 3, |args| op(args).map(Collective::ReduceScatter)),
    ("runtime.disco.nvshmem.fcollect", 2, |_| Ok(Collective::Fcollect)),
    ("runtime.disco.nvshmem.alltoall", 2, |_| Ok(Collective::AllToAll)),
    ("runtime.disco.nvshmem.broadcast", 3, |args| match args.get(2) {
        Local::None => Ok(Collective::Broadcast { root: 0 }),
        _ => Ok(Collective::Broadcast { root: count(args, 2, "root")? }),
    }),
];

/// The names of them all.
pub fn function_names() -> impl Iterator<Item = String> {
    let names = FUNCTIONS.map(|row| row.0).into_iter().chain(PROCEDURES.map(|row| row.0));
    names.chain(COLLECTIVES.map(|row| row.0)).map(str::to_owned)
}

pub(super) fn register(worker: &Worker) {
    for (name, most_args, run) in FUNCTIONS {
        worker.register(name, most_args, run);
    }
    for (name, most_args, run) in PROCEDURES {
        worker
            .register(name, most_args, move |worker, args| run(worker, args).map(|()| Local::None));
    }
    for (name, most_args, choose) in COLLECTIVES {
        worker.register_writer(name, most_args, 1, move |worker, args| {
            let (src, dst) = (args.tensor(0, "src")?, args.tensor(1, "dst")?);
            Job::current(worker)?.collective(worker, choose(args)?, src, dst).map(|()| Local::None)
        });
    }
}

fn op(args: Args) -> Result<ReduceOp> {
    match args.get(2) {
        Local::None => Ok(ReduceOp::Sum),
        _ => args.str(2, "op")?.parse(),
    }
}

fn count(args: Args, index: usize, name: &str) -> Result<usize> {
    let value = args.int(index, name)?;
    usize::try_from(value).map_err(|_| Error::value(format!("{name} cannot be {value}")))
}

fn lane(worker: &Worker, args: Args, index: usize) -> Result<Rc<Lane>> {
    match args.get(index) {
        Local::None => Lane::known_as(worker, 0),
        _ => Lane::known_as(worker, args.int(index, "stream")?),
    }
}

/// `(uid, num_workers, worker_id_start)`
fn init(worker: &Worker, args: Args) -> Result<()> {
    let numbers = match args.get(0) {
        Local::Shape(numbers) => numbers.clone(),
        Local::Tuple(items) => {
            (0..items.len()).map(|at| Args(items).int(at, "uid")).collect::<Result<_>>()?
        }
        other => {
            let message = format!("uid must be a Shape, not {}", other.type_name());
            return Err(Error::wrong_type(message));
        }
    };
    let span =
        Span { pes: count(args, 1, "num_workers")?, first: count(args, 2, "worker_id_start")? };
    Job::join(worker, UniqueId::from_numbers(&numbers)?, span)
}

fn init_from_json(worker: &Worker, args: Args) -> Result<()> {
    let json: serde_json::Value = serde_json::from_str(args.str(0, "args")?).unwrap_or_default();
    let read = || {
        let uid = json["uid"].as_array()?.iter().map(|it| it.as_i64()).collect::<Option<_>>()?;
        let (pes, first) = (json["npes"].as_i64()?, json["pe_start"].as_i64()?);
        Some([Local::Shape(uid), Local::Int(pes), Local::Int(first)])
    };
    let expected = r#"args must be JSON such as {"uid": [...], "npes": 2, "pe_start": 0}"#;
    init(worker, Args(&read().ok_or_else(|| Error::value(expected))?))
}

/// `(shape, dtype, device)`. Disco's programs pass `cuda:0` to every worker to mean its own GPU.
fn empty(worker: &Worker, args: Args) -> Result<Local> {
    let (shape, dtype) = (args.sizes(0, "shape")?, args.dtype(1, "dtype")?);
    if !matches!(args.get(2), Local::None | Local::Device(Device::Cuda(_))) {
        return Err(Error::value("device must be None or a GPU: NVSHMEM has no other memory"));
    }
    Job::current(worker)?.allocate(worker, dtype, &shape).map(Local::Tensor)
}

fn barrier(worker: &Worker, args: Args) -> Result<()> {
    Job::current(worker)?.barrier(worker, &*lane(worker, args, 0)?)
}

/// Modules are registered as they are loaded, so this only tries again where that was interrupted.
fn cumodule_init(worker: &Worker, args: Args) -> Result<()> {
    if !matches!(args.get(0), Local::Object(_)) {
        let found = args.get(0).type_name();
        return Err(Error::wrong_type(format!("it takes a loaded module, not {found}")));
    }
    Job::existing().map_or(Ok(()), |job| job.register_modules(worker))
}

/// `(from, to)`
fn stream_sync(worker: &Worker, args: Args) -> Result<()> {
    worker.note_device_work();
    streams::order(&*lane(worker, args, 0)?, &*lane(worker, args, 1)?)
}

/// `(stream, address, expected)`
fn wait_value(worker: &Worker, args: Args) -> Result<()> {
    let (lane, expected) = (lane(worker, args, 0)?, args.int(2, "expected")?);
    let address = transfers::words(&lane, args.tensor(1, "addr")?, "addr", 1)?;
    lane.wait_for_value(address, expected as u64)
}

/// `(stream, tensor, size)`
fn set_streaming_policy(worker: &Worker, args: Args) -> Result<()> {
    let (lane, tensor) = (lane(worker, args, 0)?, args.tensor(1, "ptr")?);
    let bytes = count(args, 2, "size")?.min(tensor.nbytes());
    lane.set_streaming_policy(lane.lend(tensor, "ptr")?, bytes)
}

/// `(dst, pe, src, size, stream)`
fn copy_to_peer(worker: &Worker, args: Args) -> Result<()> {
    let (job, lane) = (Job::current(worker)?, lane(worker, args, 4)?);
    let landing = (args.tensor(0, "dst")?, count(args, 1, "dst_device")?);
    job.copy_to_peer(&lane, landing, args.tensor(2, "src")?, count(args, 3, "size")?)
}

/// `(semaphore, A, ag_out, stream, M, K, WORLD_SIZE)`
fn transfer_for_all_gather(worker: &Worker, args: Args) -> Result<()> {
    let (job, lane) = (Job::current(worker)?, lane(worker, args, 3)?);
    let tensors = [args.tensor(0, "semaphore")?, args.tensor(1, "A")?, args.tensor(2, "ag_out")?];
    let (rows, columns) = (count(args, 4, "M")?, count(args, 5, "K")?);
    let split = Split { rows, columns, pes: count(args, 6, "WORLD_SIZE")? };
    job.send_for_all_gather(&lane, tensors, &split)
}

/// `(semaphore, gemm_out, staging_buffer, stream, M, N, BLK_M, BLK_N, WORLD_SIZE)`
fn transfer_for_reduce_scatter(worker: &Worker, args: Args) -> Result<()> {
    let (job, lane) = (Job::current(worker)?, lane(worker, args, 3)?);
    let tensors = [
        args.tensor(0, "semaphore")?,
        args.tensor(1, "gemm_out")?,
        args.tensor(2, "staging_buffer")?,
    ];
    let (rows, columns) = (count(args, 4, "M")?, count(args, 5, "N")?);
    let tile = [count(args, 6, "BLK_M")?, count(args, 7, "BLK_N")?];
    let split = Split { rows, columns, pes: count(args, 8, "WORLD_SIZE")? };
    job.send_for_reduce_scatter(&lane, tensors, &split, tile)
}
