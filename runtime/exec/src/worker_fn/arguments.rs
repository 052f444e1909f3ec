//! Checks a call's arguments against a worker function's parameters, and lends them to it.
//!
//! Nothing is lent until all are accepted, so a refused call leaves its tensors sound.

use meshell_api::worker::abi::{Datum, Kind, Parameter, Slice};
use meshell_api::{DType, Error, ErrorKind, Result, text};
use meshell_session::Local;
use meshell_tensor::{Scalar, Tensor, int_range};

/// A [`Parameter`], read.
pub struct Wanted<'a> {
    name: &'a str,
    kind: Kind,
    dtype: DType,
    is_optional: bool,
}

impl Wanted<'_> {
    /// # Safety
    /// The parameter's name outlives the result.
    pub unsafe fn new(parameter: &Parameter) -> Result<Self> {
        let &Parameter { name, kind, dtype, is_optional } = parameter;
        // SAFETY: the caller's promise.
        Ok(Self { name: unsafe { name.text() }, kind, dtype: dtype_of(dtype)?, is_optional })
    }

    fn refuse(&self, found: &Local) -> Error {
        let Self { name, dtype, .. } = self;
        let expected = match self.kind {
            Kind::Bool => "a bool".to_owned(),
            Kind::Int => "an int".to_owned(),
            Kind::Float => "a float".to_owned(),
            Kind::Str => "a str".to_owned(),
            Kind::Tuple if dtype.is_float() => "a list or tuple of floats".to_owned(),
            Kind::Tuple => "a list or tuple of ints".to_owned(),
            _ => format!("a tensor of {dtype}"),
        };
        let found = match found {
            Local::Tensor(tensor) => format!("a tensor of {}", tensor.dtype()),
            other => other.type_name(),
        };
        Error::wrong_type(format!("{name} must be {expected}, not {found}"))
    }

    fn number(&self, kind: Kind, value: &Local) -> Result<Datum> {
        let scalar = match value {
            Local::Bool(flag) => Scalar::Bool(*flag),
            Local::Int(int) => Scalar::Int((*int).into()),
            Local::Float(float) => Scalar::Float(*float),
            Local::Tensor(tensor) if tensor.ndim() == 0 => tensor.item()?,
            _ => return Err(self.refuse(value)),
        };
        let int = match (kind, scalar) {
            (Kind::Bool, Scalar::Bool(flag)) => flag.into(),
            (Kind::Int, Scalar::Int(int)) => {
                if int_range(self.dtype).is_some_and(|range| !range.contains(&int)) {
                    let message =
                        format!("{} is {int}, which does not fit {}", self.name, self.dtype);
                    return Err(Error::new(ErrorKind::Overflow, message));
                }
                // A uint64 keeps its bits.
                int as i64
            }
            (Kind::Float, Scalar::Int(_) | Scalar::Float(_)) => 0,
            _ => return Err(self.refuse(value)),
        };
        Ok(Datum { int, float: scalar.to_f64(), ..Datum::of(kind) })
    }

    fn numbers(&self, value: &Local) -> Result<Vec<Datum>> {
        let items = match value {
            Local::Shape(extents) => Some(extents.iter().copied().map(Local::Int).collect()),
            Local::Tuple(items) => Some(items.clone()),
            Local::Object(object) => object.items(),
            _ => None,
        };
        let kind = if self.dtype.is_float() { Kind::Float } else { Kind::Int };
        let each = Wanted { name: &format!("each item of {}", self.name), kind, ..*self };
        items
            .ok_or_else(|| self.refuse(value))?
            .iter()
            .map(|item| each.number(kind, item))
            .collect()
    }
}

pub fn dtype_of(code: u8) -> Result<DType> {
    DType::from_code(code).ok_or_else(|| Error::wrong_type(format!("{code} is no dtype's code")))
}

/// Describes a contiguous host tensor, which must not move while the result is in use.
pub fn describe(tensor: &Tensor, kind: Kind) -> Datum {
    let (data, len) = (tensor.as_ptr().cast_mut(), tensor.size());
    let (dtype, shape) = (tensor.dtype().code(), Slice::new(tensor.shape()));
    Datum { dtype, data, len, shape, ..Datum::of(kind) }
}

struct Loan {
    parameter: usize,
    argument: Tensor,
    /// The argument itself, or if that is strided or on a GPU, a copy.
    dense: Tensor,
    is_mutable: bool,
}

/// Keeps what a function's arguments point at.
#[derive(Default)]
pub struct Loans {
    tensors: Vec<Loan>,
    lists: Vec<Vec<Datum>>,
}

impl Loans {
    /// One datum for each parameter, good while `args` and the loans are.
    pub fn bind(&mut self, parameters: &[Wanted], args: &[Local]) -> Result<Vec<Datum>> {
        check_count(parameters, args.len())?;
        let (mut args, mut data, mut tensors) = (args.iter(), vec![], vec![]);
        for (index, wanted) in parameters.iter().enumerate() {
            let value = if wanted.kind == Kind::Worker { None } else { args.next() };
            data.push(match (wanted.kind, value.unwrap_or(&Local::None)) {
                (Kind::Worker, _) => Datum::of(Kind::Worker),
                (_, Local::None) if wanted.is_optional => Datum::NONE,
                (Kind::Bool | Kind::Int | Kind::Float, value) => {
                    wanted.number(wanted.kind, value)?
                }
                (Kind::Str, Local::Str(text)) => Datum::text(text),
                (Kind::Str, Local::DType(dtype)) => Datum::text(dtype.name()),
                (Kind::Tuple, value) => {
                    let mut items = wanted.numbers(value)?;
                    let (data, len) = (items.as_mut_ptr().cast(), items.len());
                    self.lists.push(items);
                    Datum { data, len, ..Datum::of(Kind::Tuple) }
                }
                (Kind::Tensor | Kind::TensorMut, Local::Tensor(tensor))
                    if tensor.dtype() == wanted.dtype =>
                {
                    tensors.push((index, tensor));
                    Datum::NONE
                }
                (_, value) => return Err(wanted.refuse(value)),
            });
        }
        check_writes(parameters, &tensors)?;
        for (parameter, tensor) in tensors {
            let (argument, dense) = (tensor.clone(), tensor.to_host()?.contiguous()?);
            let is_mutable = parameters[parameter].kind == Kind::TensorMut;
            self.tensors.push(Loan { parameter, argument, dense, is_mutable });
        }
        for Loan { parameter, argument, dense, is_mutable } in &self.tensors {
            if *is_mutable {
                argument.begin_write()?;
            }
            data[*parameter] = describe(dense, parameters[*parameter].kind);
        }
        Ok(data)
    }

    /// The part of an argument that `datum` describes, if it is one.
    pub fn find(&self, datum: &Datum) -> Option<Tensor> {
        self.tensors.iter().find_map(|Loan { dense, .. }| {
            let bytes = datum.data.addr().checked_sub(dense.as_ptr().addr())?;
            let first = bytes / dense.dtype().size();
            let is_inside = dense.dtype().code() == datum.dtype
                && datum.len > 0
                && first + datum.len <= dense.size();
            is_inside.then(|| dense.ravel().ok()?.narrow(0, first..first + datum.len).ok())?
        })
    }

    /// The first argument that is on a GPU.
    pub fn on_device(&self) -> Option<&Tensor> {
        let mut arguments = self.tensors.iter().map(|loan| &loan.argument);
        arguments.find(|argument| argument.accelerator().is_some())
    }

    /// Writes the copies that the function could change back into their arguments.
    pub fn write_back(&self) -> Result<()> {
        let is_due = |loan: &&Loan| loan.is_mutable && !loan.dense.shares_storage(&loan.argument);
        self.tensors.iter().filter(is_due).try_for_each(|loan| loan.argument.copy_from(&loan.dense))
    }
}

fn check_count(parameters: &[Wanted], given: usize) -> Result<()> {
    let taken: Vec<&Wanted> = parameters.iter().filter(|it| it.kind != Kind::Worker).collect();
    let least = taken.iter().rposition(|wanted| !wanted.is_optional).map_or(0, |last| last + 1);
    if (least..=taken.len()).contains(&given) {
        return Ok(());
    }
    let from = if least < taken.len() { format!("{least} to ") } else { String::new() };
    let most = text::count(taken.len(), "argument");
    let names = taken.iter().map(|wanted| wanted.name).collect::<Vec<_>>().join(", ");
    let names = if names.is_empty() { names } else { format!(" ({names})") };
    Err(Error::wrong_type(format!("it takes {from}{most}{names} but got {given}")))
}

/// Rust's rule: what is written through one reference is reached through no other.
fn check_writes(parameters: &[Wanted], tensors: &[(usize, &Tensor)]) -> Result<()> {
    for &(index, tensor) in tensors {
        let Wanted { name, kind: Kind::TensorMut, .. } = parameters[index] else { continue };
        if !tensor.is_writable() {
            return Err(Error::value(format!("{name} is mutable, but its tensor is read-only")));
        }
        let alias = tensors.iter().find(|(at, other)| *at != index && tensor.may_overlap(other));
        if let Some(&(alias, _)) = alias {
            return Err(Error::value(format!(
                "{name} is mutable, and its memory overlaps that of {}; pass a copy of one of them",
                parameters[alias].name
            )));
        }
    }
    Ok(())
}
