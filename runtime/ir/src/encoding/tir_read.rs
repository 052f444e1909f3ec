//! Decodes a TIR function. Only what is in scope can be named, and every expression is typed anew.

use super::item::{Item, each, unknown};
use super::tir_write::{AXIS_KINDS, OPS, Scope};
use super::types::{Plain, read_map};
use crate::tir::{
    Attr, Attrs, Axis, Block, Buffer, Expr, Intrinsic, Loop, LoopKind, Param, PrimFunc, Range,
    Region, Stmt, Var,
};
use meshell_api::{DType, Error, Result};

pub fn function(item: &Item) -> Result<PrimFunc> {
    let ("prim_func", [symbol, s_tir, scalars, sizes, params, attributes, statements]) =
        item.form()?
    else {
        return Err(item.unknown("function"));
    };
    let scope = &mut Scope::default();
    let mut scalars = each(scalars.list()?, |var| define(scope, var))?.into_iter();
    let sizes = each(sizes.list()?, |var| define_integer(scope, var))?;
    let miscounted = || Error::value("the scalar parameters are miscounted");
    let params = each(params.list()?, |param| match param.optional() {
        Some(buffer) => allocate(scope, buffer).map(Param::Buffer),
        None => scalars.next().map(Param::Scalar).ok_or_else(miscounted),
    })?;
    if scalars.next().is_some() {
        return Err(miscounted());
    }
    Ok(PrimFunc {
        global_symbol: Plain::read(symbol)?,
        s_tir: s_tir.bool()?,
        params,
        sizes,
        attrs: attrs(scope, attributes)?,
        body: body(scope, statements)?,
    })
}

fn define(scope: &mut Scope, item: &Item) -> Result<Var> {
    let [name, dtype] = item.fields()?;
    let var = Var::new(name.text()?, DType::read(dtype)?);
    scope.vars.push(var.clone());
    Ok(var)
}

fn define_integer(scope: &mut Scope, item: &Item) -> Result<Var> {
    let var = define(scope, item)?;
    Expr::from(var.clone()).integer("a size or an index").map(|_| var)
}

fn allocate(scope: &mut Scope, item: &Item) -> Result<Buffer> {
    let ("buffer", [name, shape, dtype, memory]) = item.form()? else {
        return Err(item.unknown("buffer"));
    };
    let shape = each(shape.list()?, |extent| expr(scope, extent)?.integer("an extent"))?;
    let buffer = Buffer::new(name.text()?, shape, DType::read(dtype)?, memory.text()?);
    scope.buffers.push(buffer.clone());
    Ok(buffer)
}

fn defined<'a, T>(defined: &'a [T], place: &Item) -> Result<&'a T> {
    let found = defined.get(place.int::<usize>()?);
    found.ok_or_else(|| Error::value("a variable or a buffer is used where it is not defined"))
}

fn exprs(scope: &Scope, items: &[Item]) -> Result<Vec<Expr>> {
    each(items, |item| expr(scope, item))
}

fn expr(scope: &Scope, item: &Item) -> Result<Expr> {
    if let Item::Int(_) = item {
        return defined(&scope.vars, item).cloned().map(Expr::from);
    }
    match item.form()? {
        ("number", [dtype, Item::Int(value)]) => Expr::int(*value, DType::read(dtype)?),
        ("number", [dtype, Item::Float(value)]) => Expr::float(*value, DType::read(dtype)?),
        (name, [field, operands @ ..]) => node(scope, name, field, exprs(scope, operands)?),
        _ => Err(item.unknown("expression")),
    }
}

fn node(scope: &Scope, name: &str, field: &Item, operands: Vec<Expr>) -> Result<Expr> {
    match (name, &operands[..]) {
        ("load", _) => Expr::load(defined(&scope.buffers, field)?, operands),
        ("cast", [value]) => value.clone().cast_node(DType::read(field)?),
        ("binary", [left, right]) => {
            Expr::binary(OPS.value("operation", field.text()?)?, left.clone(), right.clone())
        }
        ("not", [value]) => value.clone().negation(),
        ("select", [test, a, b]) => Expr::select(test.clone(), a.clone(), b.clone()),
        ("if_then_else", [test, a, b]) => Expr::if_then_else(test.clone(), a.clone(), b.clone()),
        ("call", _) => {
            let name = field.text()?;
            Expr::call(Intrinsic::named(name).ok_or_else(|| unknown("function", name))?, operands)
        }
        _ => Err(unknown("expression", name)),
    }
}

fn range(scope: &Scope, item: &Item) -> Result<Range> {
    let [min, extent] = item.fields()?;
    let bound = |item| expr(scope, item)?.integer("a bound");
    Ok(Range { min: bound(min)?, extent: bound(extent)? })
}

fn regions(scope: &Scope, item: &Item) -> Result<Vec<Region>> {
    each(item.list()?, |region| {
        let [buffer, ranges @ ..] = region.list()? else { return Err(region.unknown("region")) };
        let buffer = defined(&scope.buffers, buffer)?.clone();
        buffer.check_rank(ranges.len())?;
        Ok(Region { buffer, ranges: each(ranges, |item| range(scope, item))? })
    })
}

fn attrs(scope: &Scope, item: &Item) -> Result<Attrs> {
    read_map(item, |value| attr(scope, value))
}

fn attr(scope: &Scope, item: &Item) -> Result<Attr> {
    match item.form()? {
        ("plain", [plain]) => Plain::read(plain).map(Attr::Plain),
        ("float", [Item::Float(number)]) => Ok(Attr::Float(*number)),
        ("expr", [value]) => expr(scope, value).map(Attr::Expr),
        ("list", items) => each(items, |item| attr(scope, item)).map(Attr::List),
        _ => Err(item.unknown("attribute")),
    }
}

fn body(scope: &mut Scope, item: &Item) -> Result<Vec<Stmt>> {
    scope.nested(|scope| each(item.list()?, |item| statement(scope, item)))
}

fn statement(scope: &mut Scope, item: &Item) -> Result<Stmt> {
    match item.form()? {
        ("if", [condition, then, otherwise]) => {
            let condition = expr(scope, condition)?.condition()?;
            Ok(Stmt::If(condition, body(scope, then)?, body(scope, otherwise)?))
        }
        ("for", _) => scope.nested(|scope| for_loop(scope, item)),
        ("block", _) => scope.nested(|scope| block(scope, item)),
        _ => flat_statement(scope, item),
    }
}

fn flat_statement(scope: &mut Scope, item: &Item) -> Result<Stmt> {
    match item.form()? {
        ("store", [buffer, indices, value]) => {
            let buffer = defined(&scope.buffers, buffer)?;
            Stmt::store(buffer, exprs(scope, indices.list()?)?, expr(scope, value)?)
        }
        ("bind", [value, var]) => {
            let (value, var) = (expr(scope, value)?, define(scope, var)?);
            Ok(Stmt::Bind(var.clone(), value.cast(var.dtype())?))
        }
        ("evaluate", [value]) => expr(scope, value).map(Stmt::Evaluate),
        _ => Err(item.unknown("statement")),
    }
}

fn loop_kind(item: &Item) -> Result<LoopKind> {
    Ok(match item.form()? {
        ("serial", []) => LoopKind::Serial,
        ("parallel", []) => LoopKind::Parallel,
        ("vectorized", []) => LoopKind::Vectorized,
        ("unrolled", []) => LoopKind::Unrolled,
        ("thread", [axis]) => LoopKind::Thread(Plain::read(axis)?),
        _ => return Err(item.unknown("loop")),
    })
}

fn for_loop(scope: &mut Scope, item: &Item) -> Result<Stmt> {
    let [_, bounds, var, kind, annotations, statements] = item.fields()?;
    Ok(Stmt::For(Box::new(Loop {
        range: range(scope, bounds)?,
        var: define_integer(scope, var)?,
        kind: loop_kind(kind)?,
        annotations: attrs(scope, annotations)?,
        body: body(scope, statements)?,
    })))
}

fn axis(scope: &mut Scope, item: &Item) -> Result<Axis> {
    let (kind, [domain, value, var]) = item.form()? else { return Err(item.unknown("axis")) };
    Ok(Axis {
        kind: AXIS_KINDS.value("axis", kind)?,
        domain: range(scope, domain)?,
        value: expr(scope, value)?.integer("the value of an axis")?,
        var: define_integer(scope, var)?,
    })
}

fn block(scope: &mut Scope, item: &Item) -> Result<Stmt> {
    let [_, header @ .., init, statements] = item.fields::<10>()?;
    let mut block = block_header(scope, header)?;
    block.init = body(scope, init)?;
    block.body = body(scope, statements)?;
    Ok(Stmt::Block(block))
}

fn block_header(scope: &mut Scope, header: &[Item; 7]) -> Result<Box<Block>> {
    let [name, axes, predicate, allocations, reads, writes, attributes] = header;
    Ok(Box::new(Block {
        name: Plain::read(name)?,
        axes: each(axes.list()?, |item| axis(scope, item))?,
        predicate: predicate.optional().map(|test| expr(scope, test)?.condition()).transpose()?,
        allocations: each(allocations.list()?, |buffer| allocate(scope, buffer))?,
        reads: regions(scope, reads)?,
        writes: regions(scope, writes)?,
        attrs: attrs(scope, attributes)?,
        ..Block::default()
    }))
}
