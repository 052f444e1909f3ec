//! The members of `ms` that a worker function calls.

use super::among::{Request, among};
use super::evaluator::Evaluator;
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor, number_value, tensor_or_scalar, tensor_value, to_tensor};
use meshell_lang::prelude::*;
use meshell_session::{Collective, Local, Worker};
use meshell_tensor::Tensor;

pub static FUNCTIONS: &[Native] = &[
    Native::new("rank", |interp, args| fact(interp, args, Worker::rank)),
    Native::new("world_size", |interp, args| fact(interp, args, Worker::world_size)),
    Native::new("group_size", |interp, args| fact(interp, args, Worker::group_size)),
    Native::new("allreduce", |interp, args| reduction(interp, args, Collective::AllReduce)),
    Native::new("reduce_scatter", |interp, args| {
        reduction(interp, args, Collective::ReduceScatter)
    }),
    Native::new("allgather", |interp, args| exchange(interp, args, Collective::AllGather)),
    Native::new("all_to_all", |interp, args| exchange(interp, args, Collective::AllToAll)),
    Native::new("broadcast", |interp, args| {
        rooted(interp, args, |root| Collective::Broadcast { root })
    }),
    Native::new("scatter", |interp, args| {
        rooted(interp, args, |root| Collective::Scatter { root })
    }),
    Native::new("gather", |interp, args| rooted(interp, args, |root| Collective::Gather { root })),
    Native::new("broadcast_from_worker0", |interp, args| {
        exchange(interp, args, Collective::Broadcast { root: 0 })
    }),
    Native::new("scatter_from_worker0", |interp, args| {
        exchange(interp, args, Collective::Scatter { root: 0 })
    }),
    Native::new("gather_to_worker0", |interp, args| {
        exchange(interp, args, Collective::Gather { root: 0 })
    }),
    Native::new("barrier", |interp, args| {
        let worker = worker(interp, args)?;
        let among = among(args.bind(["in_group?", "*mesh?", "*mesh_axis?"])?, worker.world_size())?;
        worker
            .collective(Collective::Barrier, &among, None, None)
            .map(|_| Value::None)
            .map_err(raise)
    }),
    Native::new("send", |interp, args| {
        let (worker, [x, to]) = (worker(interp, args)?, args.bind(["x", "to"])?);
        worker
            .send(&to_tensor(interp, x.value(), None)?, peer(&worker, to)?)
            .map(|()| Value::None)
            .map_err(raise)
    }),
    Native::new("recv", |interp, args| {
        let (worker, [out, src]) = (worker(interp, args)?, args.bind(["out", "src"])?);
        worker.recv(array(out)?, peer(&worker, src)?).map(|()| out.value().clone()).map_err(raise)
    }),
    Native::new("sendrecv", |interp, args| {
        let (worker, [x, to, src]) = (worker(interp, args)?, args.bind(["x", "to", "src"])?);
        let sent = to_tensor(interp, x.value(), None)?;
        let received = sent.empty_beside(sent.dtype(), sent.shape()).map_err(raise)?;
        worker
            .sendrecv(&sent, peer(&worker, to)?, &received, peer(&worker, src)?)
            .map_err(raise)?;
        like(x.value(), received)
    }),
    Native::new("send_to_next_group", |interp, args| {
        let [x] = args.bind(["x"])?;
        disco_function(interp, args, tensor_value(to_tensor(interp, x.value(), None)?))
    }),
    Native::new("recv_from_prev_group", |interp, args| {
        let [out] = args.bind(["out"])?;
        disco_function(interp, args, out.value().clone()).map(|_| out.value().clone())
    }),
];

/// The worker that runs this interpreter, told which line it is at.
pub fn worker(interp: &Interp, args: Args) -> Result<Rc<Worker>> {
    let worker = Worker::current().ok_or_else(|| {
        runtime_error(format!(
            "ms.{}() only works on a worker: put it in a function marked @tvm.register_global_func(name), \
             and call that through sess.get_global_func(name)",
            args.function_name()
        ))
    })?;
    worker.set_line(interp.location().map_or(0, |location| location.line));
    Ok(worker)
}

fn fact(interp: &Interp, args: Args, read: fn(&Worker) -> usize) -> Result<Value> {
    args.bind([])?;
    Ok(read(&*worker(interp, args)?).into())
}

/// Calls `runtime.disco.NAME`, where `NAME` is that of the function being called.
fn disco_function(interp: &Interp, args: Args, argument: Value) -> Result<Value> {
    worker(interp, args)?;
    let function = Local::Function(format!("runtime.disco.{}", args.function_name()));
    let function = Evaluator::of(interp).map(|evaluator| evaluator.to_cell(&function));
    interp.call(&function.unwrap_or_default(), &[argument])
}

pub fn peer(worker: &Worker, id: Arg) -> Result<usize> {
    let id: i64 = id.get()?;
    usize::try_from(id).map_err(|_| raise(worker.no_such_worker(id)))
}

fn array<'a>(arg: Arg<'a>) -> Result<&'a Tensor> {
    as_tensor(arg.value()).ok_or_else(|| arg.mismatch("an array"))
}

/// `result` as the kind of value that `source` was: a number gives a number.
fn like(source: &Value, result: Tensor) -> Result<Value> {
    match source {
        _ if result.ndim() > 0 || as_tensor(source).is_some() => Ok(tensor_value(result)),
        _ if as_scalar(source).is_some() => tensor_or_scalar(result),
        _ => Ok(number_value(result.item().map_err(raise)?)),
    }
}

fn run(
    interp: &Interp,
    worker: &Worker,
    collective: Collective,
    request: &Request,
) -> Result<Value> {
    let Request { src, dst, among } = request;
    let sent = src.some().map(|src| to_tensor(interp, src, None)).transpose()?;
    let into = dst.some().map(|_| array(*dst)).transpose()?;
    match worker.collective(collective, among, sent.as_ref(), into).map_err(raise)? {
        None => Ok(Value::None),
        Some(_) if into.is_some() => Ok(dst.value().clone()),
        Some(result) => like(src.value(), result),
    }
}

fn reduction(
    interp: &Interp,
    args: Args,
    collective: fn(meshell_api::ReduceOp) -> Collective,
) -> Result<Value> {
    let worker = worker(interp, args)?;
    let (request, op) = Request::reduction(args, worker.world_size())?;
    run(interp, &worker, collective(op), &request)
}

fn rooted(interp: &Interp, args: Args, collective: fn(usize) -> Collective) -> Result<Value> {
    let worker = worker(interp, args)?;
    let (request, root) = Request::with(args, "root?", worker.world_size())?;
    run(interp, &worker, collective(root.or(0)?), &request)
}

fn exchange(interp: &Interp, args: Args, collective: Collective) -> Result<Value> {
    let worker = worker(interp, args)?;
    run(interp, &worker, collective, &Request::plain(args, ["src", "dst?"], worker.world_size())?)
}
