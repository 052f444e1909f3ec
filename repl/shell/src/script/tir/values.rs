//! TIR's scalars, buffers and regions as values, with their operators.

use crate::errors::raise;
use crate::script::size::SizeObject;
use meshell_api::DType;
use meshell_ir::tir::{Buffer, Expr, Intrinsic, Op, Range, Region, Var};
use meshell_lang::prelude::*;
use std::cell::RefCell;
use std::collections::HashMap;

pub(in crate::script) struct ScalarObject(pub Expr);

pub(super) fn scalar_value(expr: meshell_api::Result<Expr>) -> Result<Value> {
    Ok(Value::object(ScalarObject(expr.map_err(raise)?)))
}

/// Whether `value` is an expression, rather than one of Python's own values.
pub(super) fn is_symbolic(value: &Value) -> bool {
    value.downcast::<ScalarObject>().is_some() || value.downcast::<SizeObject>().is_some()
}

/// Whether `value` is a scalar that Relax's sizes cannot hold.
pub(in crate::script) fn is_more_than_a_size(value: &Value) -> bool {
    value.downcast::<ScalarObject>().is_some() || matches!(value, Value::Float(_))
}

/// The variable for a size that was made outside any function, where sizes go by name.
fn outer_size(interp: &Interp, name: &str) -> Var {
    #[derive(Default)]
    struct OuterSizes(RefCell<HashMap<String, Var>>);
    let sizes = interp.state::<OuterSizes>();
    sizes
        .0
        .borrow_mut()
        .entry(name.to_owned())
        .or_insert_with(|| Var::new(name, DType::Int64))
        .clone()
}

/// An expression, or a number: `int32` or `float32`, as in TVM.
pub(super) fn to_scalar(interp: &Interp, value: &Value) -> Result<Expr> {
    let expr = if let Some(scalar) = value.downcast::<ScalarObject>() {
        Ok(scalar.0.clone())
    } else if let Some(size) = value.downcast::<SizeObject>() {
        Expr::from_size(&size.0, &mut |name| outer_size(interp, name))
    } else if let Value::Bool(value) = value {
        Ok(Expr::bool(*value))
    } else if let Some(int) = i64::from_value(interp, value)? {
        Expr::literal(int.into())
    } else if let Some(float) = interp.try_float(value)? {
        Expr::float(float, DType::Float32)
    } else {
        let found = interp.brief_repr(value);
        return Err(type_error(format!("expected a number or a TIR expression, not {found}")));
    };
    expr.map_err(raise)
}

pub(super) fn to_dtype(dtype: Arg) -> Result<DType> {
    let name = dtype.or("float32")?;
    let found = DType::ALL.into_iter().find(|dtype| dtype.name() == name);
    found.ok_or_else(|| unsupported(format!("the dtype {name:?} in TIR")))
}

/// The items of a tuple or a list, or else the value alone.
pub(super) fn items(value: &Value) -> Vec<Value> {
    value.sequence_items().map_or_else(|| vec![value.clone()], |items| items.to_vec())
}

pub(super) fn arithmetic(
    interp: &Interp,
    op: BinaryOp,
    left: &Value,
    right: &Value,
) -> Result<Value> {
    let (left, right) = (to_scalar(interp, left)?, to_scalar(interp, right)?);
    let call = |name: &str| {
        let function = Intrinsic::named(name).expect("these are intrinsics");
        scalar_value(Expr::call(function, vec![left.clone(), right.clone()]))
    };
    let op = match op {
        BinaryOp::Add => Op::Add,
        BinaryOp::Sub => Op::Sub,
        BinaryOp::Mul => Op::Mul,
        BinaryOp::Div if left.dtype().is_float() || right.dtype().is_float() => Op::Div,
        BinaryOp::Div => {
            return Err(type_error(
                "/ on two integers is ambiguous in TIR; use // or T.truncdiv, or cast to a float",
            ));
        }
        BinaryOp::FloorDiv => Op::FloorDiv,
        BinaryOp::Mod => Op::FloorMod,
        BinaryOp::LShift => return call("shift_left"),
        BinaryOp::RShift => return call("shift_right"),
        BinaryOp::And => return call("bitwise_and"),
        BinaryOp::Or => return call("bitwise_or"),
        BinaryOp::Xor => return call("bitwise_xor"),
        BinaryOp::Pow => return Err(type_error("TIR has no ** operator; use T.pow")),
        _ => return Err(unsupported(format!("the operator {} in TIR", op.symbol()))),
    };
    scalar_value(Expr::binary(op, left, right))
}

/// Unlike in arithmetic, a plain number here takes the type of the other side.
pub(super) fn comparison(
    interp: &Interp,
    op: CompareOp,
    left: &Value,
    right: &Value,
) -> Result<Value> {
    let op = match op {
        CompareOp::Eq => Op::Eq,
        CompareOp::Ne => Op::Ne,
        CompareOp::Lt => Op::Lt,
        CompareOp::Le => Op::Le,
        CompareOp::Gt => Op::Gt,
        CompareOp::Ge => Op::Ge,
    };
    let (first, second) = (to_scalar(interp, left)?, to_scalar(interp, right)?);
    let like = |value: &Value, expr: &Expr, other: DType| {
        let typed = match *value {
            Value::Int(int) => Expr::int(int.into(), other).ok(),
            Value::Float(float) if other.is_float() => Expr::float(float, other).ok(),
            _ => None,
        };
        typed.unwrap_or_else(|| expr.clone())
    };
    scalar_value(Expr::binary(
        op,
        like(left, &first, second.dtype()),
        like(right, &second, first.dtype()),
    ))
}

static SCALAR: NativeType = NativeType::new("tvm.tirx.Expr")
    .getters(&[Getter::new("dtype", |_, this| {
        Ok(this.cast::<ScalarObject>()?.0.dtype().name().into())
    })])
    .methods(&[Method::new("astype", |_, this, args| {
        let [dtype] = args.bind(["dtype"])?;
        scalar_value(this.cast::<ScalarObject>()?.0.clone().cast(to_dtype(dtype)?))
    })]);

impl Object for ScalarObject {
    fn native_type(&self) -> &'static NativeType {
        &SCALAR
    }

    fn binary(
        &self,
        interp: &Interp,
        op: BinaryOp,
        left: &Value,
        right: &Value,
    ) -> Result<Option<Value>> {
        arithmetic(interp, op, left, right).map(Some)
    }

    fn unary(&self, _: &Interp, op: UnaryOp) -> Result<Option<Value>> {
        let expr = self.0.clone();
        let result = match op {
            UnaryOp::Pos => Ok(expr),
            UnaryOp::Neg => expr.with(Op::Mul, -1),
            UnaryOp::Abs => expr.abs(),
            UnaryOp::Invert => {
                Expr::call(Intrinsic::named("bitwise_not").expect("it is an intrinsic"), vec![expr])
            }
        };
        scalar_value(result).map(Some)
    }

    fn compare(&self, interp: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        let is_number = is_symbolic(other) || interp.try_float(other)?.is_some();
        is_number
            .then(|| comparison(interp, op, &Value::object(Self(self.0.clone())), other))
            .transpose()
    }

    fn truth(&self, _: &Interp) -> Result<bool> {
        self.0.as_int().map(|value| value != 0).ok_or_else(|| {
            value_error(format!(
                "{} is not known until the function runs; use T.if_then_else, T.min or T.max",
                self.0
            ))
        })
    }

    fn to_index(&self, _: &Interp) -> Result<Option<Value>> {
        Ok(self.0.as_int().and_then(|int| i64::try_from(int).ok()).map(Value::from))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.0.to_string())
    }
}

pub(super) struct BufferObject(pub Buffer);

static BUFFER: NativeType = NativeType::new("tvm.tirx.Buffer");

impl Object for BufferObject {
    fn native_type(&self) -> &'static NativeType {
        &BUFFER
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        let extent = |extent: &Expr| Value::object(ScalarObject(extent.clone()));
        Ok(match name {
            "shape" => Some(Value::tuple(self.0.shape().iter().map(extent))),
            "dtype" => Some(self.0.dtype().name().into()),
            "data" => Some(Value::object(super::directives::Directive::Data(self.0.clone()))),
            _ => None,
        })
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        let indices = items(index);
        if !indices.iter().any(|index| matches!(index, Value::Slice(_))) {
            let indices = indices.iter().map(|index| to_scalar(interp, index));
            return scalar_value(Expr::load(&self.0, indices.collect::<Result<_>>()?));
        }
        self.0.check_rank(indices.len()).map_err(raise)?;
        let range = |(index, extent): (&Value, &Expr)| {
            let Value::Slice(slice) = index else {
                return Range::point(to_scalar(interp, index)?).map_err(raise);
            };
            if !slice.step.is_none() {
                return Err(unsupported("a slice with a step in TIR"));
            }
            let start = to_scalar(
                interp,
                if slice.start.is_none() { &Value::Int(0) } else { &slice.start },
            )?;
            let stop =
                if slice.stop.is_none() { extent.clone() } else { to_scalar(interp, &slice.stop)? };
            Range::between(start, stop).map_err(raise)
        };
        let ranges = indices.iter().zip(self.0.shape()).map(range).collect::<Result<_>>()?;
        Ok(Value::object(RegionObject(Region { buffer: self.0.clone(), ranges })))
    }

    fn iter(&self, _: &Interp, _: &Value) -> Result<Option<Value>> {
        Err(type_error("a buffer is not iterable; loop over range(...) and index it"))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("the buffer {}", self.0.name()))
    }
}

pub(super) struct RegionObject(pub Region);

static REGION: NativeType = NativeType::new("tvm.tirx.BufferRegion");

impl Object for RegionObject {
    fn native_type(&self) -> &'static NativeType {
        &REGION
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("a slice of {}", self.0.buffer.name()))
    }
}
