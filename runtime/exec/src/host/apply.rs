//! `Session::apply`: an operator by name, with its arguments by position.

use crate::Layout;
use crate::compute::Operation;
use crate::eager::{Input, Plan};
use meshell_api::{
    Array, DTensor, DType, Error, FromValue, IntoValue, Result, Session, Value, kinds,
};
use meshell_ir::relax::{Argument, Kind};

/// An operand, with its DTensors in the open.
enum Operand {
    Distributed(DTensor),
    List(Vec<Operand>),
    Other(Value),
}

pub(super) fn apply(session: &Session, name: &str, args: Vec<Value>) -> Result<Value> {
    let (operation, operands) = bind(name, args)?;
    let opened = operands.iter().cloned().map(Operand::of).collect::<Result<Vec<_>>>()?;
    if !opened.iter().any(Operand::is_distributed) {
        return operation.send(session, &operands).map(Value::Ref);
    }
    let inputs = opened.iter().map(Operand::input).collect::<Result<Vec<_>>>()?;
    let plan = Plan::of(&operation, &inputs)?;
    let placed = plan.sources.iter().map(|source| {
        let operand = match (&opened[source.input], source.item) {
            (Operand::List(items), Some(item)) => &items[item],
            (operand, _) => operand,
        };
        Ok(match (operand, &source.motion) {
            (Operand::Distributed(tensor), Some(motion)) => {
                let (mesh, placement) = (motion.to.mesh().clone(), motion.to.placement().clone());
                let layout = Layout { mesh: Some(mesh), placement: Some(placement) };
                Value::Ref(crate::redistribute(tensor, &layout)?.local)
            }
            (Operand::Distributed(tensor), None) => Value::from(&tensor.local),
            (Operand::Other(value), _) => value.clone(),
            (Operand::List(_), _) => {
                return Err(Error::wrong_type("expected a tensor, not a list"));
            }
        })
    });
    let mut results = plan.send(session, placed.collect::<Result<_>>()?)?;
    if plan.gives_tuple { results.into_value() } else { results.pop().into_value() }
}

/// The operation with its attributes, and its operands.
fn bind(name: &str, args: Vec<Value>) -> Result<(Operation, Vec<Value>)> {
    let (mut operation, mut operands) = (Operation::named(name)?, vec![]);
    let params = operation.operator().params;
    if args.len() > params.len() {
        let names: Vec<&str> = params.iter().map(|param| param.name).collect();
        let (names, given) = (names.join(", "), args.len());
        return Err(Error::wrong_type(format!("R.{name} takes ({names}), not {given} arguments")));
    }
    for (param, value) in params.iter().zip(args) {
        let about = |error: Error| {
            error.with(|facts| facts.message.insert_str(0, &format!("R.{name}: {}: ", param.name)))
        };
        match (param.kind, value) {
            (Kind::Shape, value @ Value::Tensor(_)) => {
                let extents = integers(value).map_err(about)?;
                operands.push(Value::Tuple(extents.into_iter().map(Value::Int).collect()));
            }
            (_, value) if Operation::is_operand(param) => operands.push(value),
            (kind, value) => {
                operation = operation.with(param.name, attribute(kind, value).map_err(about)?)?;
            }
        }
    }
    Ok((operation, operands))
}

fn attribute(kind: Kind, value: Value) -> Result<Argument> {
    Ok(match (kind, value) {
        (_, Value::None) => Argument::None,
        (Kind::Axes, Value::Int(axis)) => Argument::Ints(vec![axis]),
        (Kind::Cuts, Value::Int(sections)) => Argument::Int(sections),
        (Kind::Axes | Kind::Cuts, value) => Argument::Ints(integers(value)?),
        (Kind::Int, value) => Argument::Int(i64::from_value(value)?),
        (Kind::Float, value) => Argument::Float(f64::from_value(value)?),
        (Kind::Bool, value) => Argument::Bool(bool::from_value(value)?),
        (Kind::DType, Value::Str(name)) => Argument::DType(name.parse()?),
        (Kind::DType, value) => Argument::DType(DType::from_value(value)?),
        (_, value) => Argument::Str(String::from_value(value)?),
    })
}

/// A Rust list such as `[1, 0]` arrives as an array of int32.
fn integers(value: Value) -> Result<Vec<i64>> {
    match value {
        Value::Tensor(array) if array.dtype() == DType::Int32 => {
            Ok(Array::into_vec::<i32>(array)?.into_iter().map(i64::from).collect())
        }
        other => Vec::from_value(other),
    }
}

impl Operand {
    fn of(value: Value) -> Result<Self> {
        match value {
            Value::Packed(ref packed) if packed.kind == kinds::DTENSOR => {
                DTensor::from_value(value).map(Self::Distributed)
            }
            Value::Tuple(items) => {
                items.into_iter().map(Self::of).collect::<Result<_>>().map(Self::List)
            }
            _ => Ok(Self::Other(value)),
        }
    }

    fn is_distributed(&self) -> bool {
        match self {
            Self::Distributed(_) => true,
            Self::List(items) => items.iter().any(Self::is_distributed),
            Self::Other(_) => false,
        }
    }

    fn input(&self) -> Result<Input<'_>> {
        Ok(match self {
            Self::Distributed(tensor) => Input::Distributed(&tensor.ty),
            Self::List(items) => Input::List(items.iter().map(Self::input).collect::<Result<_>>()?),
            Self::Other(Value::None) => Input::None,
            Self::Other(Value::Bool(number)) => Input::Number((*number).into()),
            Self::Other(Value::Int(number)) => Input::Number((*number).into()),
            Self::Other(Value::Float(number)) => Input::Number((*number).into()),
            Self::Other(Value::Shape(extents)) => Input::Shape(extents),
            Self::Other(Value::Tensor(array)) => Input::Host(array.dtype(), array.shape()),
            Self::Other(other) => {
                let remedy = match other {
                    Value::Ref(_) => "; from_local gives it a layout",
                    _ => "",
                };
                let found = other.type_name();
                let message = format!("a {found} cannot be an operand beside a DTensor{remedy}");
                return Err(Error::wrong_type(message));
            }
        })
    }
}
