//! Encodes a TIR function. A variable or a buffer is its place among those in scope.

use super::item::{Item, Names, form};
use super::types::Plain;
use crate::tir::{
    Attr, Attrs, AxisKind, Block, Buffer, Expr, ExprKind, Loop, LoopKind, Op, Param, PrimFunc,
    Range, Region, Stmt, Var,
};
use meshell_api::{Error, Result};

pub const OPS: Names<Op> = Names(&[
    (Op::Add, "add"),
    (Op::Sub, "sub"),
    (Op::Mul, "mul"),
    (Op::Div, "div"),
    (Op::Mod, "mod"),
    (Op::FloorDiv, "floordiv"),
    (Op::FloorMod, "floormod"),
    (Op::Min, "min"),
    (Op::Max, "max"),
    (Op::Eq, "eq"),
    (Op::Ne, "ne"),
    (Op::Lt, "lt"),
    (Op::Le, "le"),
    (Op::Gt, "gt"),
    (Op::Ge, "ge"),
    (Op::And, "and"),
    (Op::Or, "or"),
]);

pub const AXIS_KINDS: Names<AxisKind> = Names(&[
    (AxisKind::Spatial, "spatial"),
    (AxisKind::Reduce, "reduce"),
    (AxisKind::Scan, "scan"),
    (AxisKind::Opaque, "opaque"),
]);

/// The variables and buffers that can be used, outermost first.
#[derive(Default)]
pub struct Scope {
    pub vars: Vec<Var>,
    pub buffers: Vec<Buffer>,
}

impl Scope {
    /// What `inner` defines is out of scope afterwards.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = (self.vars.len(), self.buffers.len());
        let result = inner(self);
        self.vars.truncate(outer.0);
        self.buffers.truncate(outer.1);
        result
    }
}

/// The scalar parameters are defined first, since the shape of any buffer may use them.
pub fn function(function: &PrimFunc) -> Result<Item<'_>> {
    let scope = &mut Scope::default();
    let scalars: Vec<_> = function.scalars().map(|var| define(scope, var)).collect();
    let sizes: Vec<_> = function.sizes.iter().map(|var| define(scope, var)).collect();
    let params = all(&function.params, |param| match param {
        Param::Scalar(_) => Ok(Item::Null),
        Param::Buffer(buffer) => allocate(scope, buffer),
    })?;
    let (symbol, attrs) = (function.global_symbol.write(), attrs(scope, &function.attrs)?);
    let body = body(scope, &function.body)?;
    Ok(form!("prim_func", symbol, function.s_tir, scalars, sizes, params, attrs, body))
}

fn all<'a, T>(
    values: &'a [T],
    mut write: impl FnMut(&'a T) -> Result<Item<'a>>,
) -> Result<Vec<Item<'a>>> {
    let mut items = Vec::with_capacity(values.len());
    for value in values {
        items.push(write(value)?);
    }
    Ok(items)
}

fn define<'a>(scope: &mut Scope, var: &'a Var) -> Item<'a> {
    scope.vars.push(var.clone());
    form!(var.name(), var.dtype())
}

fn allocate<'a>(scope: &mut Scope, buffer: &'a Buffer) -> Result<Item<'a>> {
    let shape = exprs(scope, buffer.shape())?;
    scope.buffers.push(buffer.clone());
    Ok(form!("buffer", buffer.name(), shape, buffer.dtype(), buffer.scope()))
}

fn place<T: PartialEq>(defined: &[T], wanted: &T, name: &str) -> Result<Item<'static>> {
    let place = defined.iter().rposition(|known| known == wanted).map(Item::from);
    place.ok_or_else(|| Error::value(format!("{name} is used where it is not defined")))
}

fn buffer(scope: &Scope, buffer: &Buffer) -> Result<Item<'static>> {
    place(&scope.buffers, buffer, buffer.name())
}

fn exprs<'a>(scope: &Scope, values: &'a [Expr]) -> Result<Vec<Item<'a>>> {
    all(values, |value| expr(scope, value))
}

fn expr<'a>(scope: &Scope, value: &'a Expr) -> Result<Item<'a>> {
    let operands = exprs(scope, value.kind().operands())?;
    node(scope, value, operands)
}

/// Every node is its name, one field of its own, and its operands.
fn node<'a>(scope: &Scope, value: &'a Expr, operands: Vec<Item<'a>>) -> Result<Item<'a>> {
    let (name, field) = match value.kind() {
        ExprKind::Var(var) => return place(&scope.vars, var, var.name()),
        ExprKind::Int(number) => return Ok(form!("number", value.dtype(), *number)),
        ExprKind::Float(number) => return Ok(form!("number", value.dtype(), *number)),
        ExprKind::Load(source, _) => ("load", buffer(scope, source)?),
        ExprKind::Cast(_) => ("cast", value.dtype().into()),
        ExprKind::Binary(op, _) => ("binary", OPS.name(op).into()),
        ExprKind::Not(_) => ("not", Item::Null),
        ExprKind::Select(_) => ("select", Item::Null),
        ExprKind::IfThenElse(_) => ("if_then_else", Item::Null),
        ExprKind::Call(function, _) => ("call", function.name().into()),
    };
    Ok(form!(name, field; operands))
}

fn range<'a>(scope: &Scope, range: &'a Range) -> Result<Item<'a>> {
    Ok(vec![expr(scope, &range.min)?, expr(scope, &range.extent)?].into())
}

fn regions<'a>(scope: &Scope, regions: &'a [Region]) -> Result<Vec<Item<'a>>> {
    all(regions, |region| {
        let ranges = all(&region.ranges, |each| range(scope, each))?;
        Ok(form!(buffer(scope, &region.buffer)?; ranges))
    })
}

fn attrs<'a>(scope: &Scope, attrs: &'a Attrs) -> Result<Item<'a>> {
    let entries = attrs.iter().map(|(key, value)| Ok((key.as_str(), attr(scope, value)?)));
    entries.collect::<Result<_>>().map(Item::Map)
}

fn attr<'a>(scope: &Scope, value: &'a Attr) -> Result<Item<'a>> {
    Ok(match value {
        Attr::Plain(plain) => form!("plain", plain.write()),
        Attr::Float(number) => form!("float", *number),
        Attr::Expr(value) => form!("expr", expr(scope, value)?),
        Attr::List(items) => form!("list"; all(items, |item| attr(scope, item))?),
    })
}

fn body<'a>(scope: &mut Scope, statements: &'a [Stmt]) -> Result<Vec<Item<'a>>> {
    scope.nested(|scope| all(statements, |each| statement(scope, each)))
}

fn statement<'a>(scope: &mut Scope, statement: &'a Stmt) -> Result<Item<'a>> {
    Ok(match statement {
        Stmt::Store(target, indices, value) => {
            form!("store", buffer(scope, target)?, exprs(scope, indices)?, expr(scope, value)?)
        }
        Stmt::Bind(var, value) => form!("bind", expr(scope, value)?, define(scope, var)),
        Stmt::If(condition, then, otherwise) => {
            form!("if", expr(scope, condition)?, body(scope, then)?, body(scope, otherwise)?)
        }
        Stmt::For(inner) => scope.nested(|scope| for_loop(scope, inner))?,
        Stmt::Block(inner) => scope.nested(|scope| block(scope, inner))?,
        Stmt::Evaluate(value) => form!("evaluate", expr(scope, value)?),
    })
}

fn for_loop<'a>(scope: &mut Scope, inner: &'a Loop) -> Result<Item<'a>> {
    let kind = match &inner.kind {
        LoopKind::Serial => form!("serial"),
        LoopKind::Parallel => form!("parallel"),
        LoopKind::Vectorized => form!("vectorized"),
        LoopKind::Unrolled => form!("unrolled"),
        LoopKind::Thread(axis) => form!("thread", axis.write()),
    };
    let (range, var) = (range(scope, &inner.range)?, define(scope, &inner.var));
    Ok(form!("for", range, var, kind, attrs(scope, &inner.annotations)?, body(scope, &inner.body)?))
}

fn block<'a>(scope: &mut Scope, block: &'a Block) -> Result<Item<'a>> {
    let axes = all(&block.axes, |axis| {
        let (domain, value) = (range(scope, &axis.domain)?, expr(scope, &axis.value)?);
        Ok(form!(AXIS_KINDS.name(&axis.kind), domain, value, define(scope, &axis.var)))
    })?;
    Ok(form!(
        "block",
        block.name.write(),
        axes,
        block.predicate.as_ref().map(|predicate| expr(scope, predicate)).transpose()?,
        all(&block.allocations, |buffer| allocate(scope, buffer))?,
        regions(scope, &block.reads)?,
        regions(scope, &block.writes)?,
        attrs(scope, &block.attrs)?,
        body(scope, &block.init)?,
        body(scope, &block.body)?
    ))
}
