//! The global functions that every worker has: Disco's, under Disco's names, and the few that
//! the handles need.

use crate::collective::Collective;
use crate::worker::{Args, DIAGNOSE, Fault, INIT_CCL, Local, Object, Worker, not_a_module};
use crate::{one_sided, os, slicing, summary};
use meshell_api::{Among, Device, Error, ErrorKind, ReduceOp, Result, text};
use meshell_tensor::Tensor;
use std::rc::Rc;

/// The name that `init_ccl` knows the collective engine by. Disco also reaches each function under its engine's name.
pub const ENGINE: &str = "cpu";

pub fn register(worker: &Worker) {
    register_facts(worker);
    register_collectives(worker);
    register_pairs(worker);
    worker.register("runtime.disco.empty", 5, empty);
    worker.define("ffi.ModuleGetFunction", Rc::new(ModuleGetFunction));
    worker.register("meshell.identity", 1, |_, args| Ok(args.get(0).clone()));
    worker.register(INIT_CCL, 2, Worker::init_ccl);
    worker.register(DIAGNOSE, 0, Worker::diagnose_device);
    worker.register("meshell.function_names", 0, |worker, _| {
        Ok(Local::Tuple(worker.function_names().into_iter().map(Local::Str).collect()))
    });
    worker.register(one_sided::FUNCTION, 2, one_sided::on_worker);
    worker.register(slicing::FUNCTION, 2, slicing::on_worker);
    worker.register(summary::FUNCTION, 2, summary::on_worker);
    worker.register(summary::SKETCH_FUNCTION, 2, summary::sketch_on_worker);
}

fn register_facts(worker: &Worker) {
    worker
        .register("runtime.disco.worker_rank", 0, |worker, _| Ok(Local::Int(worker.rank() as i64)));
    worker.register("runtime.disco.worker_id", 0, |worker, _| Ok(Local::shape(&[worker.rank()])));
    worker.register("runtime.disco.world_size", 0, |worker, _| {
        Ok(Local::Int(worker.world_size() as i64))
    });
    worker.register("runtime.disco.device", 0, |worker, _| Ok(Local::Device(worker.device())));
    worker.register("runtime.disco.compiled_ccl", 0, |worker, _| {
        Ok(Local::Str(worker.compiled_ccl()))
    });
    worker.register("runtime.disco.sync_worker", 0, |worker, _| {
        worker.wait_for_devices().map(|()| Local::None)
    });
    worker.register("runtime.disco.bind_worker_to_cpu_core", 1, |worker, args| {
        let cores = args.sizes(0, "cores")?;
        let core = *cores.get(worker.rank()).ok_or_else(|| {
            Error::value(format!(
                "{} for {} workers",
                text::count(cores.len(), "core"),
                worker.world_size()
            ))
        })?;
        os::bind_thread_to_core(core).map_err(|error| {
            Error::new(ErrorKind::Os, format!("cannot bind to core {core}: {error}"))
        })?;
        Ok(Local::None)
    });
}

/// Disco leaves the elements undefined. Zeros cost little, and keep sittings repeatable.
fn empty(worker: &Worker, args: Args) -> Result<Local> {
    let (shape, dtype) = (args.sizes(0, "shape")?, args.dtype(1, "dtype")?);
    let device = match args.get(2) {
        Local::None => worker.device(),
        Local::Device(Device::Cpu(_)) => worker.host(),
        Local::Device(device) => *device,
        other => {
            return Err(Error::wrong_type(format!(
                "device must be a Device, not {}",
                other.type_name()
            )));
        }
    };
    let roots_apart =
        if args.flag(4, "in_group", true)? { worker.group_size() } else { worker.world_size() };
    if args.flag(3, "worker0_only", false)? && !worker.rank().is_multiple_of(roots_apart) {
        return Ok(Local::None);
    }
    Tensor::zeros_at(device, dtype, &shape).map(Local::Tensor)
}

/// Disco's `in_group`, or a tuple of the sets of workers.
fn among(args: Args, index: usize) -> Result<Among> {
    Ok(match args.get(index) {
        Local::Tuple(sets) => Among::Sets(
            (0..sets.len())
                .map(|set| Args(sets).sizes(set, "a set of workers"))
                .collect::<Result<_>>()?,
        ),
        _ if args.flag(index, "in_group", true)? => Among::Group,
        _ => Among::World,
    })
}

fn reduction(args: Args) -> Result<ReduceOp> {
    let op = match args.sizes(1, "the reduction kind")?.as_slice() {
        &[code] => u8::try_from(code).ok().and_then(ReduceOp::from_code),
        _ => None,
    };
    op.ok_or_else(|| {
        Error::value(
            "the reduction kind is Shape([k]), with k from 0 to 4: sum, prod, min, max, avg",
        )
    })
}

/// Registers `runtime.disco.NAME`, and the same under the engine's name.
fn register_disco(
    worker: &Worker,
    name: &str,
    most_args: usize,
    output: Option<usize>,
    run: impl Fn(&Worker, Args) -> Result<Local> + Copy + 'static,
) {
    for name in [format!("runtime.disco.{name}"), format!("runtime.disco.{ENGINE}.{name}")] {
        match output {
            Some(output) => worker.register_writer(&name, most_args, output, run),
            None => worker.register(&name, most_args, run),
        }
    }
}

/// Each takes `(send, [kind,] in_group, recv)`, and returns a new tensor if `recv` is `None`.
fn register_collectives(worker: &Worker) {
    type Choose = fn(Args) -> Result<Collective>;
    let collectives: [(&str, usize, Choose); 7] = [
        ("allreduce", 3, |args| reduction(args).map(Collective::AllReduce)),
        ("reduce_scatter", 3, |args| reduction(args).map(Collective::ReduceScatter)),
        ("allgather", 2, |_| Ok(Collective::AllGather)),
        ("all_to_all", 2, |_| Ok(Collective::AllToAll)),
        ("broadcast_from_worker0", 2, |_| Ok(Collective::Broadcast { root: 0 })),
        ("scatter_from_worker0", 2, |_| Ok(Collective::Scatter { root: 0 })),
        ("gather_to_worker0", 2, |_| Ok(Collective::Gather { root: 0 })),
    ];
    for (name, recv, choose) in collectives {
        register_disco(worker, name, recv + 1, Some(recv), move |worker, args| {
            let (src, dst) = (args.optional_tensor(0, "src")?, args.optional_tensor(recv, "dst")?);
            let result = worker.collective(choose(args)?, &among(args, recv - 1)?, src, dst)?;
            Ok(result.filter(|_| dst.is_none()).map_or(Local::None, Local::Tensor))
        });
    }
    register_disco(worker, "barrier", 1, None, |worker, args| {
        worker.collective(Collective::Barrier, &among(args, 0)?, None, None).map(|_| Local::None)
    });
}

fn register_pairs(worker: &Worker) {
    type Peer = fn(&Worker, Args) -> Result<usize>;
    let given: Peer = |worker, args| {
        let id = args.int(1, "the other worker's id")?;
        usize::try_from(id).map_err(|_| worker.no_such_worker(id))
    };
    let next_group: Peer = |worker, _| {
        let peer =
            Some(worker.rank() + worker.group_size()).filter(|&peer| peer < worker.world_size());
        peer.ok_or_else(|| Error::value("the last group has no next group to send to"))
    };
    let previous_group: Peer = |worker, _| {
        let peer = worker.rank().checked_sub(worker.group_size());
        peer.ok_or_else(|| Error::value("the first group has no previous group to receive from"))
    };
    for (name, most_args, peer) in
        [("send_to_worker", 2, given), ("send_to_next_group", 1, next_group)]
    {
        register_disco(worker, name, most_args, None, move |worker, args| {
            worker.send(args.tensor(0, "the buffer")?, peer(worker, args)?).map(|()| Local::None)
        });
    }
    let receivers = [
        ("recv_from_worker", 2, given),
        ("recv_from_prev_group", 1, previous_group),
        ("recv_from_worker0", 1, |_, _| Ok(0)),
    ];
    for (name, most_args, peer) in receivers {
        register_disco(worker, name, most_args, Some(0), move |worker, args| {
            worker.recv(args.tensor(0, "the buffer")?, peer(worker, args)?).map(|()| Local::None)
        });
    }
}

/// `(module, name, query_imports)`. It passes on the module's own fault, traceback and all.
struct ModuleGetFunction;

impl Object for ModuleGetFunction {
    fn type_name(&self) -> String {
        "function".to_owned()
    }

    fn describe(&self) -> String {
        "ffi.ModuleGetFunction".to_owned()
    }

    fn call(&self, _: &Worker, args: &[Local]) -> Result<Local, Fault> {
        match Args(args).get(0) {
            Local::Object(module) => module.get_function(Args(args).str(1, "name")?),
            other => Err(not_a_module(&other.type_name()).into()),
        }
    }
}
