//! The call of an operator: its name, and each argument under the name of its parameter.
//!
//! A parameter's kind says how to read its argument. One that an operator gains later is absent
//! from older bytes, and takes its default.

use super::item::{Item, each, form, unknown};
use super::types::{Plain, read_list, write_list};
use crate::Type;
use crate::relax::{Argument, Call, Expr, Kind, Operator, Param};
use meshell_api::{Error, Result};

pub fn write_call<'a>(
    call: &'a Call,
    operand: &dyn Fn(&'a Expr) -> Result<Item<'a>>,
) -> Result<Item<'a>> {
    let arguments = call.arguments().map(|(param, argument)| {
        let item = match argument {
            Argument::None => Item::Null,
            Argument::Expr(expr) => operand(expr)?,
            Argument::Exprs(exprs) => Item::List(exprs.iter().map(operand).collect::<Result<_>>()?),
            Argument::Int(value) => value.write(),
            Argument::Ints(values) => write_list(values),
            Argument::Float(value) => (*value).into(),
            Argument::Bool(value) => (*value).into(),
            Argument::Str(text) => text.write(),
            Argument::DType(dtype) => dtype.write(),
            Argument::Mesh(mesh) => mesh.write(),
            Argument::Placement(placement) => placement.write(),
            Argument::VDevice(device) => device.write(),
            Argument::Device(kind, index) => vec![kind.write(), index.write()].into(),
            Argument::Types(types) => write_list(types),
        };
        Ok((param.name, item))
    });
    Ok(form!("call", call.operator().name, Item::Map(arguments.collect::<Result<_>>()?)))
}

pub fn read_call(
    name: &str,
    given: &Item,
    operand: &dyn Fn(&Item) -> Result<Expr>,
) -> Result<Expr> {
    let operator = Operator::named(name).ok_or_else(|| unknown("operator", name))?;
    let given = given.map()?;
    let is_param = |key: &str| operator.params.iter().any(|param| param.name == key);
    if let Some(key) = given.keys().find(|key| !is_param(key)) {
        return Err(unknown(&format!("parameter of R.{name}"), key));
    }
    let arguments = operator.params.iter().map(|param| {
        match (given.get(param.name), param.default.map(|default| default())) {
            (None, Some(default)) | (Some(Item::Null), Some(default @ Argument::None)) => {
                Ok(default)
            }
            (Some(Item::Null), Some(_)) if param.kind == Kind::DType => Ok(Argument::None),
            (Some(item), _) => read_argument(param, item, operand),
            (None, None) => Err(Error::value(format!("R.{name} needs {}", param.name))),
        }
    });
    operator.call(arguments.collect::<Result<_>>()?)
}

fn read_argument(
    param: &Param,
    item: &Item,
    operand: &dyn Fn(&Item) -> Result<Expr>,
) -> Result<Argument> {
    Ok(match (param.kind, item) {
        (Kind::Operand | Kind::Shape, _) => Argument::Expr(operand(item)?),
        (Kind::Tuple, _) => match operand(item)? {
            tuple if matches!(tuple.ty(), Type::Tuple(_)) => Argument::Expr(tuple),
            _ => return Err(Error::value(format!("{} must be a tuple", param.name))),
        },
        (Kind::Rest, _) => Argument::Exprs(each(item.list()?, operand)?),
        (Kind::Axes, _) | (Kind::Cuts, Item::List(_)) => Argument::Ints(read_list(item)?),
        (Kind::Int | Kind::Cuts, _) => Argument::Int(item.int()?),
        (Kind::Float, Item::Float(value)) => Argument::Float(*value),
        (Kind::Float, _) => return Err(item.unknown("float")),
        (Kind::Bool, _) => Argument::Bool(item.bool()?),
        (Kind::Str, _) => Argument::Str(Plain::read(item)?),
        (Kind::DType, _) => Argument::DType(Plain::read(item)?),
        (Kind::Mesh, _) => Argument::Mesh(Plain::read(item)?),
        (Kind::Placement, _) => Argument::Placement(Plain::read(item)?),
        (Kind::VDevice, _) => Argument::VDevice(Plain::read(item)?),
        (Kind::Device, _) => {
            let [kind, index] = item.fields()?;
            Argument::Device(kind.int()?, index.int()?)
        }
        (Kind::Types | Kind::Outputs, _) => Argument::Types(read_list(item)?),
    })
}
