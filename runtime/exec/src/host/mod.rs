//! The work behind `meshell_api`'s DTensor methods. The shell runs it for Rust cells, and
//! [`install`] runs it in a program, so the same lines do the same in both.

mod apply;

use crate::shard::describe;
use crate::{DTensorExt, Layout, Rules, Savable, SessionExt};
use meshell_api::host::Request;
use meshell_api::{Array, DRef, DTensor, DTensorType, Error, FromValue, IntoValue, Mesh};
use meshell_api::{Placement, Result, Session, Value, kinds, text};
use meshell_session::{SessionBuilder, Setup, group_workers};
use meshell_tensor::Tensor;
use meshell_tensor::files::Checkpoint;
use std::collections::BTreeMap;
use std::sync::OnceLock;

static SETUP: OnceLock<Setup> = OnceLock::new();

/// Call this first in `main`, to use all of `meshell_api` as a Rust cell does. `setup` gives each
/// worker its functions: it is [`setup`](crate::setup), or calls that. In a process that a session
/// started as a worker, this never returns.
pub fn install(setup: Setup) {
    meshell_session::worker_hook(setup);
    SETUP.get_or_init(|| setup);
    meshell_api::host::install(in_program);
}

/// What an operation gives.
#[non_exhaustive]
pub enum Answer {
    /// Anything but a large array.
    Value(Value),
    /// An array that is yet to be copied to where it is wanted.
    Tensor(Tensor),
}

impl Answer {
    /// The answer that is `value`.
    pub fn of(value: impl IntoValue) -> Result<Self> {
        value.into_value().map(Self::Value)
    }

    /// The array, if it is one, or else the value.
    pub fn into_tensor(self) -> Result<Tensor, Value> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            Self::Value(value) => Err(value),
        }
    }
}

/// `args` as a tuple of the types that an operation takes.
pub fn arguments<T: FromValue>(args: Vec<Value>) -> Result<T> {
    T::from_value(Value::Tuple(args))
}

/// Performs an operation on DTensors.
pub fn perform(operation: &str, args: Vec<Value>) -> Result<Answer> {
    match operation {
        "distribute" => {
            let (session, mesh, placement, array): (Session, _, _, Array) = arguments(args)?;
            Answer::of(session.distribute(&Tensor::from_array(array)?, &layout(mesh, placement))?)
        }
        "from_local" => {
            let (session, mesh, placement, local): (Session, _, _, DRef) = arguments(args)?;
            Answer::of(session.from_local(&local, &layout(mesh, placement))?)
        }
        "load" => {
            let (session, mesh, placement, path, name): (Session, _, _, String, Option<String>) =
                arguments(args)?;
            let checkpoint = Checkpoint::open(&path)?;
            let entry = match (name, checkpoint.entries()) {
                (Some(name), _) => checkpoint.get(&name)?,
                (None, [only]) => only,
                (None, _) => {
                    let names = checkpoint.sample_of_names();
                    let remedy = "name one, or load them all with load_checkpoint";
                    return Err(Error::value(format!("{path} has {names}\n  {remedy}")));
                }
            };
            Answer::of(session.load(entry, &layout(mesh, placement))?)
        }
        "load_checkpoint" => {
            let (session, mesh, path, rules): (Session, Mesh, String, _) = arguments(args)?;
            let checkpoint = Checkpoint::open(&path)?;
            let tensors = Rules(rules).apply(&checkpoint, Some(&mesh))?;
            let names = tensors.iter().map(|(entry, _)| entry.name().to_owned());
            Answer::of(names.zip(session.load_all(&tensors)?).collect::<BTreeMap<_, _>>())
        }
        "apply" => {
            let (session, name, args): (Session, String, _) = arguments(args)?;
            apply::apply(&session, &name, args).map(Answer::Value)
        }
        "gather" => arguments::<(DTensor,)>(args)?.0.gather().map(Answer::Tensor),
        "redistribute" => {
            let (tensor, mesh, placement) = arguments(args)?;
            Answer::of(crate::redistribute(&tensor, &layout(mesh, placement))?)
        }
        "save" => {
            let (tensor, path, name): (_, String, _) = arguments(args)?;
            let tensors = [(name, Savable::Distributed(tensor))];
            Answer::of(crate::save(&tensors, path.as_ref(), &BTreeMap::new(), &mut |_, _| {})?)
        }
        _ => Err(Error::runtime(format!("there is no operation {operation:?}"))),
    }
}

fn layout(mesh: Mesh, placement: Placement) -> Layout {
    Layout { mesh: Some(mesh), placement: Some(placement) }
}

fn in_program(Request { operation, mut args, input, output, .. }: Request) -> Result<Value> {
    args.extend(input.map(IntoValue::into_value).transpose()?);
    let answer = match operation {
        "start" => Answer::of(start(arguments(args)?)?),
        "show" | "conclude" => {
            println!("{}", plain_text(arguments::<(Value,)>(args)?.0)?);
            Answer::of(())
        }
        _ => perform(operation, args),
    };
    match (answer?.into_tensor(), output) {
        (Ok(tensor), Some(output)) => tensor.copy_to_bytes(output).map(|()| Value::None),
        (Ok(tensor), None) => tensor.to_array().map(Value::Tensor),
        (Err(value), _) => Ok(value),
    }
}

/// The error for a kind of session that `Session::start` does not know.
pub fn unknown_kind(kind: &str) -> Error {
    Error::value(format!(
        "the kind must be \"ThreadedSession\" or \"ProcessSession\", not {kind:?}"
    ))
}

fn start((kind, num_workers, num_groups): (String, usize, usize)) -> Result<Session> {
    let builder = SessionBuilder::new(num_workers).groups(num_groups);
    match kind.as_str() {
        "ThreadedSession" => builder.threads(SETUP.get().copied().unwrap_or(crate::setup)),
        "ProcessSession" => builder.processes(),
        _ => Err(unknown_kind(&kind)),
    }
}

/// What a program shows. The tables and pictures are the shell's.
fn plain_text(value: Value) -> Result<String> {
    Ok(match &value {
        Value::Ref(remote) => {
            let workers: Vec<usize> = (0..remote.session().num_workers()).collect();
            let shards = describe(remote, &workers, false)?.into_iter();
            let holdings = shards.map(|shard| Ok(shard?.holding)).collect::<Result<Vec<_>>>()?;
            let rows = group_workers(holdings.into_iter().enumerate()).into_iter();
            let rows = rows.map(|(workers, held)| format!("{held} on {}", text::workers(&workers)));
            format!("DRef {}", rows.collect::<Vec<_>>().join("; "))
        }
        Value::Packed(packed) => match packed.kind.as_str() {
            kinds::SESSION => format!("{:?}", Session::from_value(value)?),
            kinds::DTENSOR => DTensor::from_value(value)?.to_string(),
            kinds::DTENSOR_TYPE => DTensorType::from_value(value)?.to_string(),
            kinds::MESH => Mesh::from_value(value)?.to_string(),
            kinds::PLACEMENT => Placement::from_value(value)?.to_string(),
            kinds::DICT => format!("{{{}}}", listed(&packed.parts)?),
            kind => format!("<{kind}>"),
        },
        Value::Tuple(items) => format!("({})", listed(items)?),
        Value::Tensor(array) => format!("array {} {}", array.dtype(), text::shape(array.shape())),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(int) => int.to_string(),
        Value::Float(float) => format!("{float:?}"),
        Value::Str(text) => format!("{text:?}"),
        Value::Shape(extents) => text::shape(extents),
        Value::DType(dtype) => dtype.to_string(),
        Value::Device(device) => device.to_string(),
        Value::None | Value::Bytes(_) | Value::Function(_) => format!("{value:?}"),
    })
}

fn listed(values: &[Value]) -> Result<String> {
    Ok(values.iter().cloned().map(plain_text).collect::<Result<Vec<_>>>()?.join(", "))
}
