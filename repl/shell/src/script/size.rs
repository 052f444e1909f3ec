//! Extents, which may be symbolic, and the shapes made of them.

use super::{equality, hash_of, tir};
use crate::errors::raise;
use crate::tuple_like::tuple_like;
use meshell_ir::tir::Op as TirOp;
use meshell_ir::{BinaryOp as Op, PrimExpr};
use meshell_lang::ast::{self, Expr, Operator};
use meshell_lang::prelude::*;
use std::cell::Cell;

/// Keeps the parser's recursion shallow.
const LONGEST_TEXT: usize = 400;

pub(super) struct SizeObject(pub PrimExpr);

static SIZE: NativeType = NativeType::new("tvm.ir.PrimExpr");

impl Object for SizeObject {
    fn native_type(&self) -> &'static NativeType {
        &SIZE
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        Ok(match (name, &self.0) {
            ("value", PrimExpr::Int(value)) => Some((*value).into()),
            ("name", PrimExpr::Var(name)) => Some((&**name).into()),
            _ => None,
        })
    }

    fn binary(
        &self,
        interp: &Interp,
        op: BinaryOp,
        left: &Value,
        right: &Value,
    ) -> Result<Option<Value>> {
        let op = match op {
            BinaryOp::Add => Op::Add,
            BinaryOp::Sub => Op::Sub,
            BinaryOp::Mul => Op::Mul,
            BinaryOp::FloorDiv => Op::FloorDiv,
            BinaryOp::Mod => Op::FloorMod,
            _ => return Ok(None),
        };
        let operands = operand(interp, left)?.zip(operand(interp, right)?);
        operands.map(|(left, right)| combine(op, left, right)).transpose()
    }

    fn unary(&self, _: &Interp, op: UnaryOp) -> Result<Option<Value>> {
        (op == UnaryOp::Neg)
            .then(|| combine(Op::Mul, self.0.clone(), PrimExpr::Int(-1)))
            .transpose()
    }

    fn compare(&self, interp: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        match self.0 {
            PrimExpr::Int(value) => interp.compare(op, &value.into(), other).map(Some),
            _ => Ok(equality(op, &self.0, other.downcast::<Self>().map(|other| &other.0))),
        }
    }

    fn hash(&self, interp: &Interp) -> Result<Option<i64>> {
        self.to_index(interp)?.map_or(Ok(hash_of(&self.0)), |int| interp.hash(&int).map(Some))
    }

    fn truth(&self, _: &Interp) -> Result<bool> {
        match &self.0 {
            PrimExpr::Int(value) => Ok(*value != 0),
            size => Err(value_error(format!("the symbolic size {size} is neither true nor false"))),
        }
    }

    fn to_index(&self, _: &Interp) -> Result<Option<Value>> {
        Ok(if let PrimExpr::Int(value) = self.0 { Some(value.into()) } else { None })
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("{:#}", self.0))
    }
}

fn combine(op: Op, left: PrimExpr, right: PrimExpr) -> Result<Value> {
    Ok(Value::object(SizeObject(PrimExpr::binary(op, left, right).map_err(raise)?)))
}

/// A size or an integer.
fn operand(interp: &Interp, value: &Value) -> Result<Option<PrimExpr>> {
    match value.downcast::<SizeObject>() {
        Some(size) => Ok(Some(size.0.clone())),
        None => Ok(i64::from_value(interp, value)?.map(PrimExpr::Int)),
    }
}

/// The extents of a shape argument: integers, sizes, or texts such as `"seq * 2"`.
pub(super) fn extents(interp: &Interp, shape: Arg) -> Result<Vec<PrimExpr>> {
    let wrong = || shape.mismatch("a tuple of integers and names, such as (\"batch\", 768)");
    let items = Vec::<Value>::from_value(interp, shape.value())?.ok_or_else(wrong)?;
    let extent = |item: &Value| match item.as_str() {
        Some(text) => parse(text),
        None => operand(interp, item)?.ok_or_else(wrong),
    };
    items.iter().map(extent).collect()
}

pub(super) fn parse(text: &str) -> Result<PrimExpr> {
    if text.len() > LONGEST_TEXT {
        return Err(value_error(format!("a size can be {LONGEST_TEXT} characters long")));
    }
    let parsed = meshell_lang::parse_expression(text.trim()).ok();
    parsed.and_then(|parsed| from_syntax(parsed.expr())).unwrap_or_else(|| {
        Err(value_error(format!(
            "{text:?} is not a size; it can have names, integers, + - * // %, T.Div, T.min and T.max"
        )))
    })
}

/// `None` for syntax that is no size.
fn from_syntax(expr: &Expr) -> Option<Result<PrimExpr>> {
    let (op, left, right) = match expr {
        Expr::Name(name) => return Some(Ok(PrimExpr::var(&name.id))),
        Expr::NumberLiteral(number) => {
            return Some(Ok(PrimExpr::Int(number.value.as_int()?.as_i64()?)));
        }
        Expr::UnaryOp(unary) if unary.op == ast::UnaryOp::USub => {
            (Op::Mul, from_syntax(&unary.operand)?, Ok(PrimExpr::Int(-1)))
        }
        Expr::BinOp(binary) => {
            let op = match binary.op {
                Operator::Add => Op::Add,
                Operator::Sub => Op::Sub,
                Operator::Mult => Op::Mul,
                Operator::FloorDiv => Op::FloorDiv,
                Operator::Mod => Op::FloorMod,
                _ => return None,
            };
            (op, from_syntax(&binary.left)?, from_syntax(&binary.right)?)
        }
        Expr::Call(call) if call.arguments.keywords.is_empty() => {
            let function = call.func.as_attribute_expr()?;
            match (
                function.value.as_name_expr()?.id.as_str(),
                function.attr.as_str(),
                &call.arguments.args[..],
            ) {
                ("T", "int64", [number]) => return from_syntax(number),
                ("T", "Div", [left, right]) => {
                    let (left, right) = (from_syntax(left)?, from_syntax(right)?);
                    let divide = |left| PrimExpr::truncating_div(left, right?).map_err(raise);
                    return Some(left.and_then(divide));
                }
                ("T", "min", [left, right]) => (Op::Min, from_syntax(left)?, from_syntax(right)?),
                ("T", "max", [left, right]) => (Op::Max, from_syntax(left)?, from_syntax(right)?),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(left.and_then(|left| PrimExpr::binary(op, left, right?).map_err(raise)))
}

pub(super) static FUNCTIONS: &[Native] = &[
    Native::new("int64", |interp, args| {
        let [value] = args.bind(["expr?"])?;
        if value.value().downcast::<SizeObject>().is_some() {
            return Ok(value.value().clone());
        } else if value.value().downcast::<tir::ScalarObject>().is_some() {
            return tir::constant_or_cast(interp, value.value(), meshell_api::DType::Int64);
        }
        let size = match value.opt()? {
            Some(value) => PrimExpr::Int(value),
            None => PrimExpr::var(&assigned_name(interp).unwrap_or_else(|| fresh_name(interp))),
        };
        Ok(Value::object(SizeObject(size)))
    }),
    Native::new("Div", |interp, args| {
        match args.positional.iter().any(|arg| arg.downcast::<SizeObject>().is_some()) {
            true => operation(interp, args, PrimExpr::truncating_div, TirOp::Div),
            false => tir::operation(interp, args, TirOp::Div),
        }
    }),
    Native::new("min", |interp, args| {
        operation(interp, args, |a, b| PrimExpr::binary(Op::Min, a, b), TirOp::Min)
    }),
    Native::new("max", |interp, args| {
        operation(interp, args, |a, b| PrimExpr::binary(Op::Max, a, b), TirOp::Max)
    }),
];

/// Whether `function` is `T.int64`.
pub(super) fn declares_size(function: &Value) -> bool {
    function.is(&Value::Native(&FUNCTIONS[0]))
}

/// The `n` of a running `n = T.int64()`, so that the size prints as it was typed.
fn assigned_name(interp: &Interp) -> Option<String> {
    let location = interp.location()?;
    let before = location.source.text().get(..location.span.start)?;
    let name = before.rsplit(['\n', ';']).next()?.trim_end().strip_suffix('=')?.trim();
    is_name(name).then(|| name.to_owned())
}

fn fresh_name(interp: &Interp) -> String {
    #[derive(Default)]
    struct Unnamed(Cell<u64>);
    let count = &interp.state::<Unnamed>().0;
    count.set(count.get() + 1);
    format!("v_{}", count.get())
}

pub(super) fn is_name(text: &str) -> bool {
    matches!(parse(text), Ok(PrimExpr::Var(name)) if *name == *text)
}

/// `op` on sizes, or `tir_op` on any other numbers.
fn operation(
    interp: &Interp,
    args: Args,
    op: fn(PrimExpr, PrimExpr) -> meshell_api::Result<PrimExpr>,
    tir_op: TirOp,
) -> Result<Value> {
    let size = |arg: Arg| operand(interp, arg.value())?.ok_or_else(|| arg.mismatch("a size"));
    let [left, right] = args.bind(["a", "b"])?;
    if [left, right].iter().any(|arg| tir::is_more_than_a_size(arg.value())) {
        return tir::operation(interp, args, tir_op);
    }
    Ok(Value::object(SizeObject(op(size(left)?, size(right)?).map_err(raise)?)))
}

pub(super) static CONSTRUCTORS: &[Native] = &[Native::new("Var", |_, args| {
    let [name, dtype] = args.bind(["name", "dtype"])?;
    if dtype.get::<&str>()? != "int64" {
        return Err(unsupported("a Var whose dtype is not \"int64\""));
    }
    match name.get::<&str>()? {
        name if is_name(name) => Ok(Value::object(SizeObject(PrimExpr::var(name)))),
        name => Err(value_error(format!("{name:?} is not a name"))),
    }
})];

/// The shape of a tensor type: a sequence of sizes.
pub(super) struct ShapeObject(pub Vec<PrimExpr>);

static SHAPE: NativeType = NativeType::new("tvm.relax.ShapeExpr")
    .getters(&[Getter::new("values", |_, this| Ok(this.cast::<ShapeObject>()?.tuple()))]);

impl ShapeObject {
    fn tuple(&self) -> Value {
        Value::tuple(self.0.iter().map(|extent| Value::object(SizeObject(extent.clone()))))
    }
}

impl Object for ShapeObject {
    fn native_type(&self) -> &'static NativeType {
        &SHAPE
    }

    tuple_like!();

    fn compare(&self, interp: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        (op == CompareOp::Eq).then(|| interp.compare(op, other, &self.tuple())).transpose()
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        let extents: Vec<String> = self.0.iter().map(ToString::to_string).collect();
        Ok(format!("R.shape([{}])", extents.join(", ")))
    }
}
