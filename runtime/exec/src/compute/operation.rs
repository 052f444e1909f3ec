//! One operator run at once, outside any function: here, or on every worker.

use super::inputs::{Inputs, number, stand_in};
use super::{computes, constant, not_computed, run};
use meshell_api::{DRef, DType, Device, Error, Result, Session, Value};
use meshell_ir::relax::{Argument, Call, Expr, ExprKind, Kind, Operator, Param, Var};
use meshell_ir::{PrimExpr, Shape, Type};
use meshell_session::{Args, Local, Worker};
use meshell_tensor::{Scalar, Tensor};
use std::borrow::Cow;

const RUN: &str = "meshell.operator";

/// An operator with its attributes, yet to be given operands.
///
/// ```
/// use meshell_exec::compute::Operation;
/// use meshell_ir::relax::Argument;
/// use meshell_session::Local;
/// use meshell_tensor::Tensor;
///
/// let x = Local::Tensor(Tensor::from_slice(&[1, 2, 3, 4], &[2, 2])?);
/// let sums = Operation::named("sum")?.with("axis", Argument::Ints(vec![0]))?.run(&[x])?;
/// let Local::Tensor(halves) = Operation::named("divide")?.run(&[sums, Local::Int(2)])? else {
///     unreachable!()
/// };
/// assert_eq!(halves.to_vec::<i32>()?, [2, 3]);
/// # Ok::<(), meshell_api::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Operation {
    operator: &'static Operator,
    /// One for each parameter. [`Argument::None`] stands for an operand, and for a default.
    attributes: Vec<Argument>,
}

impl Operation {
    /// `operator` with its defaults. Fails unless it [`computes`].
    pub fn new(operator: &'static Operator) -> Result<Self> {
        let attributes = vec![Argument::None; operator.params.len()];
        computes(operator)
            .then_some(Self { operator, attributes })
            .ok_or_else(|| not_computed(operator.name))
    }

    /// The operator that is written `R.name`.
    pub fn named(name: &str) -> Result<Self> {
        let unknown = || Error::value(format!("there is no operator R.{name}"));
        Self::new(Operator::named(name).ok_or_else(unknown)?)
    }

    /// Whether the argument for `param` is an operand, and not an attribute.
    pub fn is_operand(param: &Param) -> bool {
        matches!(param.kind, Kind::Operand | Kind::Shape)
    }

    /// With `value` for the attribute `name`.
    pub fn with(mut self, name: &str, value: Argument) -> Result<Self> {
        let mut params = self.operator.params.iter();
        let place = params.position(|param| param.name == name && !Self::is_operand(param));
        let fits = |place: &usize| suits(self.operator.params[*place].kind, &value);
        let place = place.filter(fits).ok_or_else(|| {
            let operator = self.operator.name;
            Error::wrong_type(format!("R.{operator} has no attribute {name} that takes {value:?}"))
        })?;
        self.attributes[place] = value;
        Ok(self)
    }

    /// The typed call on `operands`, in the order of the parameters. `None`, and any that are left
    /// out at the end, take their defaults.
    pub fn call(&self, operands: impl IntoIterator<Item = Option<Expr>>) -> Result<Expr> {
        let (name, mut operands) = (self.operator.name, operands.into_iter());
        let arguments = self.operator.params.iter().zip(&self.attributes).map(|(param, given)| {
            let operand = if Self::is_operand(param) { operands.next().flatten() } else { None };
            match (operand.map_or_else(|| given.clone(), Argument::Expr), param.default) {
                (Argument::None, Some(default)) => Ok(default()),
                (Argument::None, None) => {
                    Err(Error::wrong_type(format!("R.{name} needs {}", param.name)))
                }
                (argument, _) => Ok(argument),
            }
        });
        let arguments = arguments.collect::<Result<_>>()?;
        match operands.next() {
            Some(_) => Err(Error::wrong_type(format!("R.{name} was given too many operands"))),
            None => self.operator.call(arguments),
        }
    }

    /// The result on `operands`, which are ordered as for [`call`](Self::call).
    ///
    /// A number in the place of a tensor takes the dtype of the tensor that it is combined with.
    /// In a shape that is a tuple, -1 and 0 mean what they do in a script; a [`Local::Shape`] is
    /// taken as it stands.
    pub fn run(&self, operands: &[Local]) -> Result<Local> {
        self.run_at(None, operands)
    }

    /// [`run`](Self::run), where an operator that makes a tensor from numbers makes it on `home`.
    pub fn run_on(&self, home: Device, operands: &[Local]) -> Result<Local> {
        self.run_at(Some(home), operands)
    }

    fn run_at(&self, home: Option<Device>, operands: &[Local]) -> Result<Local> {
        let mut values = operands.to_vec();
        for (param, value) in self.operand_params().zip(&mut values) {
            if let Some(number) = number(value).filter(|_| Self::takes_tensor(param)) {
                *value = Local::Tensor(self.tensor_of(number, param, operands)?);
            }
        }
        self.prepare(&values)?.run(home, values)
    }

    /// The call typed for `operands`, which have tensors wherever the operator takes them.
    pub(crate) fn prepare(&self, operands: &[Local]) -> Result<Prepared> {
        let mut exprs = vec![None; operands.len()];
        for ((param, value), expr) in self.operand_params().zip(operands).zip(&mut exprs) {
            *expr = match value {
                Local::None => None,
                Local::Shape(extents) => {
                    Some(Var::new("", Type::Shape(Shape::Rank(extents.len()))).into())
                }
                Local::Tuple(items) if param.kind == Kind::Shape => Some(shape(items)?),
                _ => Some(stand_in(value)?),
            };
        }
        let typed = self.call(exprs)?;
        let ExprKind::Call(call) = typed.kind() else { unreachable!("it was made as a call") };
        let constants = call.operands().map(constant).collect::<Result<_>>()?;
        let mut prepared = Prepared { call: call.clone(), constants, result: typed.ty().clone() };
        if operands.iter().any(|given| matches!(given, Local::Shape(_))) {
            let values = prepared.completed(operands.to_vec());
            prepared.result = Inputs::checked(call, &values)?.result.into_owned();
        }
        Ok(prepared)
    }

    /// What it computes.
    pub fn operator(&self) -> &'static Operator {
        self.operator
    }

    pub(crate) fn attributes(&self) -> &[Argument] {
        &self.attributes
    }

    pub(crate) fn operand_params(&self) -> impl Iterator<Item = &'static Param> + use<> {
        self.operator.params.iter().filter(|param| Self::is_operand(param))
    }

    /// Whether a number that is given for `param` stands for a tensor.
    pub(crate) fn takes_tensor(param: &Param) -> bool {
        matches!(param.name, "x" | "x1" | "x2" | "data" | "condition")
    }

    /// [`run`](Self::run) on every worker, as one command. A worker on which every DRef among
    /// `operands` holds `None`, such as one outside a mesh, gets `None`.
    pub fn send(&self, session: &Session, operands: &[Value]) -> Result<DRef> {
        let attributes = self.attributes.iter().map(|attribute| match attribute {
            Argument::Int(value) => Value::Int(*value),
            Argument::Ints(values) => Value::Shape(values.clone()),
            Argument::Float(value) => Value::Float(*value),
            Argument::Bool(value) => Value::Bool(*value),
            Argument::Str(value) => Value::Str(value.clone()),
            Argument::DType(value) => Value::DType(*value),
            _ => Value::None,
        });
        let mut remote = Vec::new();
        operands.iter().for_each(|operand| refs(operand, &mut remote));
        let head =
            [self.operator.name.into(), attributes.collect::<Vec<_>>().into(), remote.into()];
        session.call(RUN, &[&head, operands].concat())
    }

    pub(crate) fn tensor_of(
        &self,
        value: Scalar,
        param: &Param,
        operands: &[Local],
    ) -> Result<Tensor> {
        // The two that are combined come last.
        let pair = &operands[operands.len().saturating_sub(2)..];
        let pair = if matches!(param.name, "x1" | "x2") { pair } else { &[] };
        let peer = pair.iter().find_map(|operand| match operand {
            Local::Tensor(tensor) => Some(tensor.dtype()),
            _ => None,
        });
        let numbers = || pair.iter().filter_map(number).chain([value]);
        let dtype = peer.unwrap_or_else(|| match () {
            _ if numbers().any(|number| matches!(number, Scalar::Float(_))) => DType::Float32,
            _ if numbers().any(|number| matches!(number, Scalar::Int(_))) => DType::Int32,
            _ => DType::Bool,
        });
        let kind = match value {
            Scalar::Float(_) if !dtype.is_float() => "a float",
            Scalar::Int(_) if dtype == DType::Bool => "an int",
            _ => return Tensor::scalar(dtype, value),
        };
        Err(Error::wrong_type(format!(
            "R.{}: {} is {kind}, and the tensor beside it is {dtype}; R.astype converts a tensor",
            self.operator.name, param.name
        )))
    }
}

/// A typed call, which runs on any operands of the types that it was prepared for.
pub(crate) struct Prepared {
    call: Call,
    /// The operands that the call has filled in or rewritten.
    constants: Vec<Option<Local>>,
    result: Type,
}

impl Prepared {
    pub(crate) fn run(&self, home: Option<Device>, operands: Vec<Local>) -> Result<Local> {
        run(
            &Inputs::typed(&self.call, &self.completed(operands), Cow::Borrowed(&self.result)),
            home,
        )
    }

    fn completed(&self, mut operands: Vec<Local>) -> Vec<Local> {
        operands.resize(self.constants.len(), Local::None);
        for (operand, constant) in operands.iter_mut().zip(&self.constants) {
            if let Some(constant) = constant {
                *operand = constant.clone();
            }
        }
        operands
    }
}

fn suits(kind: Kind, value: &Argument) -> bool {
    matches!(
        (kind, value),
        (_, Argument::None)
            | (Kind::Int | Kind::Cuts, Argument::Int(_))
            | (Kind::Axes | Kind::Cuts, Argument::Ints(_))
            | (Kind::Float, Argument::Float(_))
            | (Kind::Bool, Argument::Bool(_))
            | (Kind::Str, Argument::Str(_))
            | (Kind::DType, Argument::DType(_))
    )
}

fn shape(items: &[Local]) -> Result<Expr> {
    let extents = items.iter().map(|item| match item {
        Local::Int(extent) => Ok(PrimExpr::Int(*extent)),
        _ => Err(Error::wrong_type(format!("a shape has integers, not {}", item.type_name()))),
    });
    extents.collect::<Result<_>>().map(Expr::shape)
}

fn refs(value: &Value, found: &mut Vec<Value>) {
    match value {
        Value::Ref(_) => found.push(value.clone()),
        Value::Tuple(items) => items.iter().for_each(|item| refs(item, found)),
        _ => {}
    }
}

pub(crate) fn register(worker: &Worker) {
    worker.register(RUN, usize::MAX, |worker, Args(args)| {
        let [Local::Str(name), Local::Tuple(attributes), Local::Tuple(remote), operands @ ..] =
            args
        else {
            return Err(Error::wrong_type(format!("{RUN} is for meshell's own use")));
        };
        if !remote.is_empty() && remote.iter().all(|part| matches!(part, Local::None)) {
            return Ok(Local::None);
        }
        let mut operation = Operation::named(name)?;
        for (param, attribute) in operation.operator.params.iter().zip(attributes) {
            let value = match attribute {
                Local::Int(value) => Argument::Int(*value),
                Local::Shape(values) => Argument::Ints(values.clone()),
                Local::Float(value) => Argument::Float(*value),
                Local::Bool(value) => Argument::Bool(*value),
                Local::Str(value) => Argument::Str(value.clone()),
                Local::DType(value) => Argument::DType(*value),
                _ => continue,
            };
            operation = operation.with(param.name, value)?;
        }
        let operands = operands.iter().map(|operand| moved_to(worker.device(), operand));
        operation.run_on(worker.device(), &operands.collect::<Result<Vec<_>>>()?)
    });
}

/// An array that was sent beside the DRefs arrives on the host, and has to join them on a GPU.
pub(crate) fn moved_to(home: Device, operand: &Local) -> Result<Local> {
    match (operand, home) {
        (Local::Tensor(tensor), Device::Cuda(_)) if tensor.accelerator().is_none() => {
            tensor.to_device(home).map(Local::Tensor)
        }
        (Local::Tuple(items), Device::Cuda(_)) => {
            let items = items.iter().map(|item| moved_to(home, item));
            Ok(Local::Tuple(items.collect::<Result<_>>()?))
        }
        _ => Ok(operand.clone()),
    }
}
