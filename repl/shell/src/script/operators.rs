//! `R.add` and the rest: turns Python's arguments into those of the operator table.

use super::expr::{expr_value, to_expr};
use super::size::extents;
use super::{eager, parser, placement_arg, types};
use crate::dtensor;
use crate::errors::raise;
use crate::numpy::{DeviceObject, to_dtype};
use meshell_api::Device;
use meshell_exec::compute::Operation;
use meshell_ir::Type;
use meshell_ir::relax::{Argument, Expr, Kind, Operator, Param};
use meshell_lang::prelude::*;

/// Keywords of other versions of TVM, with those of 0.26.
const OTHER_KEYWORDS: [(&str, &str); 3] =
    [("out_sinfo", "out_ty"), ("sinfo_args", "ty_args"), ("ty_args", "out_ty")];

/// Adds the operators whose names are `prefix` and one more word.
pub(super) fn install(module: &Module, prefix: &str) {
    for operator in Operator::all() {
        if let Some(name) = operator.name.strip_prefix(prefix).filter(|name| !name.contains('.')) {
            module.set(name, Value::closure(name, |interp, args| call(interp, operator, args)));
        }
    }
}

/// A call of the operator `name`, which is in the table.
pub(super) fn apply(name: &str, arguments: impl IntoIterator<Item = Argument>) -> Result<Expr> {
    named(name)?.call(arguments.into_iter().collect()).map_err(raise)
}

fn named(name: &str) -> Result<&'static Operator> {
    Operator::named(name).ok_or_else(|| unsupported(format!("R.{name}")))
}

pub(super) static LINEAR: Native = Native::new("linear", |interp, args| {
    let [data, weight, bias, dtype] = args.bind(["data", "weight", "bias?", "out_dtype?"])?;
    let run = |name, values: &[Value]| call(interp, named(name)?, Args::new(interp, values, &[]));
    let weight = match dtensor::Handle::of(weight.value()) {
        Some(_) => dtensor::transposed(interp, weight.value())?,
        None => run("permute_dims", &[weight.value().clone()])?,
    };
    let dtype = dtype.some().cloned().unwrap_or(Value::None);
    let product = run("matmul", &[data.value().clone(), weight, dtype])?;
    match bias.some() {
        Some(bias) => run("add", &[product, bias.clone()]),
        None => Ok(product),
    }
});

fn call(interp: &Interp, operator: &'static Operator, args: Args) -> Result<Value> {
    let (name, params) = (operator.name, operator.params);
    let mut given: Vec<Option<Value>> = vec![None; params.len()];
    let rest = params.iter().position(|param| param.kind == Kind::Rest);
    let (single, more) =
        args.positional.split_at(rest.unwrap_or(usize::MAX).min(args.positional.len()));
    if single.len() > params.len() {
        let (most, count) = (params.len(), single.len());
        return Err(type_error(format!("R.{name} takes up to {most} arguments, not {count}")));
    }
    given.iter_mut().zip(single).for_each(|(slot, value)| *slot = Some(value.clone()));
    if let Some(rest) = rest {
        given[rest] = Some(Value::tuple(more));
    }
    for (keyword, value) in args.keywords() {
        let keyword: &str = keyword;
        let renamed = OTHER_KEYWORDS.iter().find(|(other, _)| *other == keyword);
        let place_of = |keyword| params.iter().position(|param| param.name == keyword);
        let place = place_of(keyword).or_else(|| place_of(renamed?.1)).ok_or_else(|| {
            type_error(format!("R.{name} has no parameter {keyword}"))
                .suggesting(keyword, params.iter().map(|param| param.name.to_owned()).collect())
        })?;
        if given[place].replace(value.clone()).is_some() {
            return Err(type_error(format!("R.{name} got {keyword} twice")));
        }
    }
    let argument = |(param, value): (&Param, &Option<Value>)| match (value, param.default) {
        (None | Some(Value::None), Some(default))
            if value.is_none() || default() == Argument::None =>
        {
            Ok(default())
        }
        (Some(value), _) => convert(interp, param, args.arg(param.name, value)),
        (None, _) => Err(type_error(format!("R.{name} needs {}", param.name))),
    };
    let arguments = params.iter().zip(&given);
    if !eager::runs(interp, operator, &given) {
        let arguments = arguments.map(argument).collect::<Result<_>>()?;
        return operator.call(arguments).map(expr_value).map_err(raise);
    }
    if dtensor::places(operator)
        && let Some(tensor) = given[0].as_ref().filter(|it| dtensor::Handle::of(it).is_some())
    {
        let [mesh, placement] = [1, 2].map(|place| argument((&params[place], &given[place])));
        return dtensor::place(interp, tensor, mesh?, placement?);
    }
    let (mut operation, mut operands) = (Operation::new(operator).map_err(raise)?, Vec::new());
    for (param, value) in arguments {
        if Operation::is_operand(param) {
            operands.push((param, value.clone().unwrap_or(Value::None)));
        } else {
            operation = operation.with(param.name, argument((param, value))?).map_err(raise)?;
        }
    }
    eager::run(interp, &operation, &operands)
}

fn convert(interp: &Interp, param: &Param, arg: Arg) -> Result<Argument> {
    let value = arg.value();
    let items =
        || value.sequence_items().map_or_else(|| vec![value.clone()], |items| items.to_vec());
    Ok(match param.kind {
        Kind::Operand => Argument::Expr(to_expr(interp, value)?),
        Kind::Tuple => Argument::Expr(match to_expr(interp, value)? {
            tuple if matches!(tuple.ty(), Type::Tuple(_)) => tuple,
            lone => Expr::tuple(vec![lone]).map_err(raise)?,
        }),
        Kind::Shape if value.sequence_items().is_some() => {
            Argument::Expr(Expr::shape(extents(interp, arg)?))
        }
        Kind::Shape => Argument::Expr(to_expr(interp, value)?),
        Kind::Rest => Argument::Exprs(
            items().iter().map(|item| to_expr(interp, item)).collect::<Result<_>>()?,
        ),
        Kind::Axes | Kind::Cuts if value.sequence_items().is_some() => Argument::Ints(arg.get()?),
        Kind::Axes => Argument::Ints(vec![arg.get()?]),
        Kind::Int | Kind::Cuts => Argument::Int(arg.get()?),
        Kind::Float
            if let Some(super::tir::ScalarObject(scalar)) = value.downcast()
                && let meshell_ir::tir::ExprKind::Float(number) = scalar.kind() =>
        {
            Argument::Float(*number)
        }
        Kind::Float => Argument::Float(arg.get()?),
        Kind::Bool => Argument::Bool(arg.get()?),
        Kind::Str if let Some(super::expr::ExternFunc(name)) = value.downcast() => {
            Argument::Str(name.clone())
        }
        Kind::Str => Argument::Str(arg.get()?),
        Kind::DType if param.default.is_some() => optional_dtype(interp, arg)?,
        Kind::DType => Argument::DType(to_dtype(interp, value)?),
        Kind::Mesh => Argument::Mesh(types::named_mesh(interp, arg)?),
        Kind::Placement => Argument::Placement(placement_arg(arg)?),
        Kind::VDevice => Argument::VDevice(parser::vdevice_arg(interp, arg)?),
        Kind::Device => match value.downcast::<DeviceObject>().map(|device| device.0) {
            Some(Device::Cpu(index)) => Argument::Device(1, index.into()),
            Some(Device::Cuda(index)) => Argument::Device(2, index.into()),
            None => return Err(arg.mismatch("a device, such as tvm.cpu()")),
        },
        Kind::Types | Kind::Outputs => {
            let types: Option<_> = items().iter().map(types::type_of).collect();
            Argument::Types(types.ok_or_else(|| arg.mismatch("a type or a list of types"))?)
        }
    })
}

fn optional_dtype(interp: &Interp, arg: Arg) -> Result<Argument> {
    match arg.some() {
        Some(dtype) if !matches!(dtype.as_str(), Some("" | "void")) => {
            to_dtype(interp, dtype).map(Argument::DType)
        }
        _ => Ok(Argument::None),
    }
}

/// How a device prints inside `R.hint_on_device`.
pub(super) static DEVICE: Native = Native::new("device", |_, args| {
    let [kind, index] = args.bind(["device_type", "index?"])?;
    Ok(Value::object(DeviceObject(match kind.get::<i64>()? {
        1 => Device::Cpu(index.or(0)?),
        2 => Device::Cuda(index.or(0)?),
        other => return Err(unsupported(format!("the device type {other}"))),
    })))
});
