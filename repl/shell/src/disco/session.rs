//! The Session object.

use super::among::{Request, among};
use super::dref::{self, DRefObject, dref_value, worker_id};
use super::evaluator::IMPORT;
use super::registry::{Registry, no_such_function};
use super::sessions::{self, prepare};
use crate::dtensor::{self, DTensorObject};
use crate::errors::raise;
use crate::numpy::{DeviceObject, as_tensor, to_dtype, to_shape, to_tensor};
use meshell_api::{Among, DRef, DType, Packed, ReduceOp, Session, Value as Remote};
use meshell_lang::prelude::*;
use meshell_session::SessionBuilder;
use meshell_tensor::Tensor;

/// The module that Disco's process workers start from.
const DEFAULT_ENTRYPOINT: &str = "tvm.exec.disco_worker";

pub struct SessionObject(pub Session);

macro_rules! methods {
    ($($name:literal => $body:expr),* $(,)?) => {
        &[$(Method::new($name, |interp, this, args| on_session(interp, this, args, $body))),*]
    };
}

pub static SESSION: NativeType = NativeType::new("tvm.runtime.disco.Session")
    .getters(&[
        Getter::new("num_workers", |_, this| Ok(this.cast::<SessionObject>()?.0.num_workers().into())),
        Getter::new("num_groups", |_, this| Ok(this.cast::<SessionObject>()?.0.num_groups().into())),
        Getter::new("pids", |_, this| Ok(Value::list(this.cast::<SessionObject>()?.0.pids()))),
    ])
    .methods(methods! {
        "empty" => empty,
        "symmetric" => symmetric,
        "get_global_func" => get_global_func,
        "_get_cached_method" => get_global_func,
        "_clear_ipc_memory_pool" => sync,
        "call_packed" => call_packed,
        "import_python_module" => |interp, session, args| import_module(interp, session, args.bind(["module_name"])?[0].get()?),
        "copy_to_worker_0" => copy_to_worker_0,
        "copy_from_worker_0" => copy_from_worker_0,
        "init_ccl" => init_ccl,
        "broadcast" => broadcast,
        "scatter" => scatter,
        "allreduce" => |_, session, args| reduction(session, args, Session::allreduce),
        "reduce_scatter" => |_, session, args| reduction(session, args, Session::reduce_scatter),
        "allgather" => |_, session, args| exchange(session, args, ["src", "dst?"], Session::allgather),
        "all_to_all" => |_, session, args| exchange(session, args, ["src", "dst?"], Session::all_to_all),
        "broadcast_from_worker0" => |_, session, args| exchange(session, args, ["src", "dst?"], Session::broadcast_from_worker0),
        "scatter_from_worker0" => |_, session, args| exchange(session, args, ["from_array", "to_array?"], Session::scatter_from_worker0),
        "gather_to_worker0" => |_, session, args| exchange(session, args, ["from_array", "to_array?"], Session::gather_to_worker0),
        "barrier" => barrier,
        "load_vm_module" => crate::compile::load_vm_module,
        "distribute" => dtensor::distribute,
        "from_local" => dtensor::from_local,
        "load" => dtensor::load,
        "rand" => dtensor::rand,
        "randn" => dtensor::randn,
        "compile" => dtensor::compile,
        "sync" => sync,
        "sync_worker_0" => sync,
        "_sync_all" => sync,
        "_sync_worker" => sync_worker,
        "restart" => restart,
        "shutdown" => shutdown,
    });

pub static THREADED_SESSION: NativeType = NativeType::new("tvm.runtime.disco.ThreadedSession")
    .base(&SESSION)
    .constructor(|interp, args| {
        let builder = builder(args.bind(["num_workers", "num_groups?"])?)?;
        let session =
            sessions::start(interp, builder, |builder| builder.threads(super::setup_worker))?;
        Ok(Value::object(SessionObject(session)))
    });

pub static PROCESS_SESSION: NativeType = NativeType::new("tvm.runtime.disco.ProcessSession")
    .base(&SESSION)
    .constructor(|interp, args| {
        let [size @ .., entrypoint] = args.bind(["num_workers", "num_groups?", "entrypoint?"])?;
        let entrypoint = entrypoint.or(DEFAULT_ENTRYPOINT)?;
        let session = sessions::start(interp, builder(size)?, SessionBuilder::processes)?;
        if entrypoint != DEFAULT_ENTRYPOINT {
            import_module(interp, &session, entrypoint)?;
        }
        Ok(Value::object(SessionObject(session)))
    });

/// A number of workers, groups or nodes. The session refuses zero.
pub fn count(arg: Arg, count: i64) -> Result<usize> {
    usize::try_from(count)
        .map_err(|_| value_error(format!("{} must be at least 1, not {count}", arg.name())))
}

fn builder([num_workers, num_groups]: [Arg; 2]) -> Result<SessionBuilder> {
    Ok(SessionBuilder::new(count(num_workers, num_workers.get()?)?)
        .groups(count(num_groups, num_groups.or(1)?)?))
}

fn on_session(
    interp: &Interp,
    this: &Value,
    args: Args,
    body: fn(&Interp, &Session, Args) -> Result<Value>,
) -> Result<Value> {
    let SessionObject(session) = this.cast()?;
    if !dtensor::plans_method(interp, args.function_name()) {
        prepare(interp, session)?;
    }
    body(interp, session, args)
}

fn nothing(done: meshell_api::Result<()>) -> Result<Value> {
    done.map(|()| Value::None).map_err(raise)
}

fn remote<'a>(arg: Arg<'a>) -> Result<&'a DRef> {
    let hint = match arg.value() {
        value if value.downcast::<DTensorObject>().is_some() => {
            "a DRef, such as a DTensor's .local"
        }
        value if as_tensor(value).is_some() => {
            "a DRef, such as one from sess.scatter or sess.broadcast"
        }
        _ => "a DRef",
    };
    arg.value().downcast().map(|DRefObject(remote)| remote).ok_or_else(|| arg.mismatch(hint))
}

fn optional_remote<'a>(arg: Arg<'a>) -> Result<Option<&'a DRef>> {
    arg.some().map(|_| remote(arg)).transpose()
}

/// Lends a host argument to `copy`, and returns the DRef that it makes.
fn from_host(
    interp: &Interp,
    host: Arg,
    copy: impl FnOnce(meshell_api::ArrayView) -> meshell_api::Result<DRef>,
) -> Result<Value> {
    if host.value().downcast::<DRefObject>().is_some() {
        return Err(host.mismatch("an array on the host"));
    }
    to_tensor(interp, host.value(), None)?.with_view(copy).flatten().map(dref_value).map_err(raise)
}

fn empty(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [shape, dtype, device, worker0_only, in_group] =
        args.bind(["shape", "dtype?", "device?", "worker0_only?", "in_group?"])?;
    let shape = to_shape(interp, shape.value())?;
    let dtype = dtype.some().map_or(Ok(DType::Float32), |dtype| to_dtype(interp, dtype))?;
    let device = device.opt::<&DeviceObject>()?.map_or(Remote::None, |device| device.0.into());
    let args = [
        Remote::shape(&shape),
        dtype.into(),
        device,
        worker0_only.or(false)?.into(),
        in_group.or(true)?.into(),
    ];
    session.call("runtime.disco.empty", &args).map(dref_value).map_err(raise)
}

fn symmetric(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [shape, dtype] = args.bind(["shape", "dtype?"])?;
    let shape = to_shape(interp, shape.value())?;
    let dtype = dtype.some().map_or(Ok(DType::Float32), |dtype| to_dtype(interp, dtype))?;
    session.symmetric(&shape, dtype).map(dref_value).map_err(raise)
}

fn get_global_func(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [name, allow_missing] = args.bind(["name", "allow_missing?"])?;
    let name = name.get()?;
    interp.state::<Registry>().check_sent(interp, session, name)?;
    match session.find_global_func(name).map_err(raise)? {
        Some(function) => Ok(dref_value(function)),
        None if allow_missing.or(false)? => Ok(Value::None),
        None => Err(no_such_function(name, session.global_func_names().map_err(raise)?)),
    }
}

fn call_packed(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let (function, rest) = args.split_first("func")?;
    let function = remote(args.arg("func", function))?;
    session.check_owns(function).map_err(raise)?;
    dref::call(interp, function, rest)
}

fn import_module(interp: &Interp, session: &Session, name: &str) -> Result<Value> {
    // A restart repeats the import, perhaps after the folder has been renamed or left.
    let absolute = |folder: String| {
        let folder = std::path::absolute(if folder.is_empty() { "." } else { &folder })?;
        Ok(Remote::Str(folder.to_string_lossy().into_owned()))
    };
    let parts = interp
        .extract::<Vec<Value>>(&interp.sys_path())?
        .iter()
        .map(|folder| absolute(interp.str(folder)?))
        .collect::<Result<_>>()?;
    let definition = Packed { kind: IMPORT.to_owned(), bytes: name.into(), parts };
    nothing(session.define(&format!("import {name}"), &definition).and_then(|()| session.settle()))
}

fn copy_to_worker_0(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [host, target] = args.bind(["host_array", "remote_array?"])?;
    let target = optional_remote(target)?;
    from_host(interp, host, |view| session.copy_to_worker_0(view, target))
}

fn copy_from_worker_0(_: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [host, source] = args.bind(["host_array", "remote_array"])?;
    let (host, source) =
        (as_tensor(host.value()).ok_or_else(|| host.mismatch("an array"))?, remote(source)?);
    session.check_owns(source).map_err(raise)?;
    let fill = |into: &Tensor| {
        into.with_bytes_mut(|bytes| source.copy_into(0, host.dtype(), host.shape(), bytes))?
    };
    // Disco's programs pass tensors on the controller's own GPU here.
    nothing(match host.accelerator() {
        None => fill(host),
        Some(_) => Tensor::empty(host.dtype(), host.shape())
            .and_then(|staged| fill(&staged).and_then(|()| host.copy_from(&staged))),
    })
}

fn init_ccl(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    args.bind_keywords([])?;
    let (engine, devices) = args.split_first("ccl")?;
    let devices: Vec<usize> =
        devices.positional.iter().map(|device| interp.extract(device)).collect::<Result<_>>()?;
    session.init_ccl(args.arg("ccl", engine).get()?, &devices).map_err(raise)?;
    nothing(crate::gpu::table::note_places(interp, session))
}

/// Every group gets the array, so `in_group` changes nothing.
fn broadcast(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [src, dst, _] = args.bind(["src", "dst?", "in_group?"])?;
    let dst = optional_remote(dst)?;
    from_host(interp, src, |view| session.broadcast(view, dst))
}

fn scatter(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [src, dst, in_group] = args.bind(["src", "dst?", "in_group?"])?;
    let (dst, in_group) = (optional_remote(dst)?, in_group.or(true)?);
    from_host(interp, src, |view| session.scatter(view, dst, in_group))
}

/// As in Disco, a collective that is given `dst` returns nothing.
fn run(
    request: &Request,
    collective: impl FnOnce(&DRef, Option<&DRef>) -> meshell_api::Result<DRef>,
) -> Result<Value> {
    let dst = optional_remote(request.dst)?;
    let result = collective(remote(request.src)?, dst).map_err(raise)?;
    Ok(if dst.is_some() { Value::None } else { dref_value(result) })
}

type Reduction = fn(&Session, &DRef, Option<&DRef>, ReduceOp, &Among) -> meshell_api::Result<DRef>;
type Exchange = fn(&Session, &DRef, Option<&DRef>, &Among) -> meshell_api::Result<DRef>;

fn reduction(session: &Session, args: Args, collective: Reduction) -> Result<Value> {
    let (request, op) = Request::reduction(args, session.num_workers())?;
    run(&request, |src, dst| collective(session, src, dst, op, &request.among))
}

fn exchange(
    session: &Session,
    args: Args,
    names: [&'static str; 2],
    collective: Exchange,
) -> Result<Value> {
    let request = Request::plain(args, names, session.num_workers())?;
    run(&request, |src, dst| collective(session, src, dst, &request.among))
}

fn barrier(_: &Interp, session: &Session, args: Args) -> Result<Value> {
    nothing(session.barrier(&among(
        args.bind(["in_group?", "*mesh?", "*mesh_axis?"])?,
        session.num_workers(),
    )?))
}

fn sync(_: &Interp, session: &Session, args: Args) -> Result<Value> {
    args.bind([])?;
    nothing(session.sync())
}

fn sync_worker(_: &Interp, session: &Session, args: Args) -> Result<Value> {
    worker_id(session, args.bind(["worker_id"])?[0])?;
    nothing(session.sync())
}

fn restart(_: &Interp, session: &Session, args: Args) -> Result<Value> {
    args.bind([])?;
    nothing(session.restart().map(drop))
}

/// Queued calls finish first, as in Disco. Ctrl-C in that wait leaves the session open.
fn shutdown(_: &Interp, session: &Session, args: Args) -> Result<Value> {
    args.bind([])?;
    let settled = session.settle();
    if !settled.as_ref().is_err_and(|error| error.kind == meshell_api::ErrorKind::Interrupted) {
        session.shutdown();
    }
    nothing(settled)
}

impl Object for SessionObject {
    fn native_type(&self) -> &'static NativeType {
        let others = [&THREADED_SESSION, &crate::cluster::SOCKET_SESSION];
        others.into_iter().find(|class| class.name() == self.0.kind()).unwrap_or(&PROCESS_SESSION)
    }

    fn hash(&self, _: &Interp) -> Result<Option<i64>> {
        Ok(Some(std::sync::Arc::as_ptr(self.0.transport()).addr() as i64))
    }

    fn compare(&self, _: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        Ok(other
            .downcast::<Self>()
            .filter(|_| op == CompareOp::Eq)
            .map(|other| (other.0 == self.0).into()))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("{:?}", self.0))
    }

    fn enter(&self, _: &Interp, this: &Value) -> Result<Value> {
        Ok(this.clone())
    }

    /// A body that ended normally has already waited for its calls.
    fn exit(&self, _: &Interp, _: Option<&Exception>) -> Result<bool> {
        self.0.shutdown();
        Ok(false)
    }
}
