//! The functions in `T` that make expressions.

use super::values::{is_symbolic, scalar_value, to_dtype, to_scalar};
use crate::errors::raise;
use crate::script::size::declares_size;
use meshell_api::DType;
use meshell_ir::tir::{Expr, Intrinsic, Op, Var};
use meshell_lang::prelude::*;

const OPERATIONS: [(&str, Op); 6] = [
    ("truncdiv", Op::Div),
    ("truncmod", Op::Mod),
    ("floordiv", Op::FloorDiv),
    ("floormod", Op::FloorMod),
    ("And", Op::And),
    ("Or", Op::Or),
];

pub(super) fn install(module: &Module) {
    module.add_functions(FUNCTIONS);
    // `T.int64` is with the sizes.
    for dtype in DType::ALL.into_iter().filter(|dtype| *dtype != DType::Int64) {
        module.set(dtype.name(), Value::object(ScalarType(dtype)));
    }
    for (name, op) in OPERATIONS {
        module.set(
            name,
            Value::closure(name, move |interp: &Interp, args: Args| operation(interp, args, op)),
        );
    }
    for function in Intrinsic::all() {
        let call = move |interp: &Interp, args: Args| {
            // Older scripts name the type of the result, which follows from the operands.
            args.bind_keywords(["dtype?"])?;
            let operands = args.positional.iter().map(|operand| to_scalar(interp, operand));
            scalar_value(Expr::call(function, operands.collect::<Result<_>>()?))
        };
        module.set(function.name(), Value::closure(function.name(), call));
    }
}

fn scalars<const N: usize>(interp: &Interp, args: &[Arg; N]) -> Result<[Expr; N]> {
    let scalars =
        args.iter().map(|arg| to_scalar(interp, arg.value())).collect::<Result<Vec<_>>>()?;
    Ok(scalars.try_into().expect("there is one for each argument"))
}

/// A call such as `T.max(a, b)`.
pub(in crate::script) fn operation(interp: &Interp, args: Args, op: Op) -> Result<Value> {
    let [left, right] = scalars(interp, &args.bind(["a", "b"])?)?;
    scalar_value(Expr::binary(op, left, right))
}

fn limit(args: Args, which: usize) -> Result<Value> {
    let [dtype] = args.bind(["dtype"])?;
    scalar_value(Ok(Expr::limits(to_dtype(dtype)?)[which].clone()))
}

static FUNCTIONS: &[Native] = &[
    Native::new("Cast", |interp, args| {
        let [dtype, value] = args.bind(["dtype", "value"])?;
        scalar_value(to_scalar(interp, value.value())?.cast_node(to_dtype(dtype)?))
    }),
    Native::new("cast", |interp, args| {
        let [value, dtype] = args.bind(["value", "dtype"])?;
        scalar_value(to_scalar(interp, value.value())?.cast(to_dtype(dtype)?))
    }),
    Native::new("Select", |interp, args| {
        let [condition, then, otherwise] =
            scalars(interp, &args.bind(["condition", "true_value", "false_value"])?)?;
        scalar_value(Expr::select(condition, then, otherwise))
    }),
    Native::new("if_then_else", |interp, args| {
        let [condition, then, otherwise, _] = args.bind(["cond", "t", "f", "*dtype?"])?;
        let [condition, then, otherwise] = scalars(interp, &[condition, then, otherwise])?;
        scalar_value(Expr::if_then_else(condition, then, otherwise))
    }),
    Native::new("Not", |interp, args| {
        let [condition] = scalars(interp, &args.bind(["a"])?)?;
        scalar_value(condition.negation())
    }),
    Native::new("abs", |interp, args| {
        let [value] = scalars(interp, &args.bind(["x"])?)?;
        scalar_value(value.abs())
    }),
    Native::new("meta_var", |_, args| Ok(args.bind(["value"])?[0].value().clone())),
    Native::new("ceildiv", |interp, args| {
        let [left, right] = scalars(interp, &args.bind(["a", "b"])?)?;
        let raised =
            Expr::binary(Op::Add, left, right.clone()).and_then(|sum| sum.with(Op::Sub, 1));
        scalar_value(Expr::binary(Op::FloorDiv, raised.map_err(raise)?, right))
    }),
    Native::new("min_value", |_, args| limit(args, 0)),
    Native::new("max_value", |_, args| limit(args, 1)),
];

/// A call such as `T.float32(value)`.
pub(in crate::script) fn constant_or_cast(
    interp: &Interp,
    value: &Value,
    dtype: DType,
) -> Result<Value> {
    scalar_value(match (value.as_str(), interp.try_index(value)?) {
        _ if is_symbolic(value) => to_scalar(interp, value)?.cast(dtype),
        (Some("inf"), _) => Expr::float(f64::INFINITY, dtype),
        (Some("-inf"), _) => Expr::float(f64::NEG_INFINITY, dtype),
        (Some("nan"), _) => Expr::float(f64::NAN, dtype),
        (_, Some(int)) if let Some(Ok(int)) = int.to_bigint().map(i128::try_from) => {
            Expr::int(int, dtype)
        }
        _ => Expr::float(interp.float(value)?, dtype),
    })
}

/// `T.float32` and the like.
pub(in crate::script) struct ScalarType(pub DType);

/// The dtype that an annotation such as `T.int32` names.
pub(in crate::script) fn scalar_type(value: &Value) -> Option<DType> {
    value
        .downcast::<ScalarType>()
        .map(|ty| ty.0)
        .or_else(|| declares_size(value).then_some(DType::Int64))
}

static SCALAR_TYPE: NativeType = NativeType::new("tvm.script.ScalarType");

impl Object for ScalarType {
    fn native_type(&self) -> &'static NativeType {
        &SCALAR_TYPE
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        let [value] = args.named(self.0.name()).bind(["expr?"])?;
        match value.some() {
            Some(value) => constant_or_cast(interp, value, self.0),
            None => scalar_value(Ok(Var::new("v", self.0).into())),
        }
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("T.{}", self.0))
    }
}
