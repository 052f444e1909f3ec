//! Decodes a Relax function. Its types are inferred again, and checked against the stored ones.

use super::arguments::read_call;
use super::constants::{read_array, read_scalar};
use super::item::{Item, each};
use super::types::{Plain, read_map};
use crate::relax::{Body, Expr, Function, FunctionBuilder, Var};
use crate::{PrimExpr, Type};
use meshell_api::{DType, Error, Result};

pub fn function(name: &str, item: &Item) -> Result<Function> {
    let ("function", [symbol, pure, attrs, params, body, ret_ty]) = item.form()? else {
        return Err(item.unknown("function"));
    };
    let vars =
        each(params.list()?, |param| definition(param).map(|(name, ty)| Var::new(name, ty)))?;
    let mut builder = FunctionBuilder::new(vars.clone(), pure.bool()?)?;
    builder.attrs = read_map(attrs, Plain::read)?;
    let mut reader = Reader { builder, vars };
    let result = reader.body(body)?;
    let function = reader.builder.finish(name, &result, Some(&Type::read(ret_ty)?))?;
    Ok(Function { global_symbol: Plain::read(symbol)?, ..function })
}

fn definition<'a>(item: &'a Item) -> Result<(&'a str, Type)> {
    let [name, ty] = item.fields()?;
    Ok((name.text()?, Type::read(ty)?))
}

struct Reader {
    builder: FunctionBuilder,
    /// Every variable so far. The builder knows which are visible.
    vars: Vec<Var>,
}

impl Reader {
    fn var(&self, item: &Item) -> Result<Var> {
        let found = self.vars.get(item.int::<usize>()?).cloned();
        found.ok_or_else(|| Error::value("a variable is used before it is assigned"))
    }

    /// Adds the steps of a body, and gives its result.
    fn body(&mut self, item: &Item) -> Result<Expr> {
        let ("body", [result, blocks @ ..]) = item.form()? else {
            return Err(item.unknown("body"));
        };
        for block in blocks {
            match block.form()? {
                ("block", [bindings]) => self.bindings(bindings)?,
                ("dataflow", [bindings, outputs]) => {
                    self.builder.begin_dataflow()?;
                    self.bindings(bindings)?;
                    let outputs = each(outputs.list()?, |output| self.var(output))?;
                    self.builder.end_dataflow(&outputs)?;
                }
                _ => return Err(block.unknown("block")),
            }
        }
        self.operand(result)
    }

    fn bindings(&mut self, bindings: &Item) -> Result<()> {
        for binding in bindings.list()? {
            let var = match binding.form()? {
                ("bind", [var, value]) => {
                    let ((name, ty), value) = (definition(var)?, self.expr(value)?);
                    self.builder.bind(name, &value, Some(&ty))?
                }
                ("if", [var, condition, then, otherwise]) => {
                    let condition = self.operand(condition)?;
                    let branches = [self.branch(then)?, self.branch(otherwise)?];
                    self.builder.bind_if(definition(var)?.0, condition, branches)?
                }
                _ => return Err(binding.unknown("binding")),
            };
            self.vars.push(var);
        }
        Ok(())
    }

    fn branch(&mut self, item: &Item) -> Result<Body> {
        self.builder.begin_branch()?;
        let result = self.body(item)?;
        Ok(Body { blocks: self.builder.leave_branch(), result })
    }

    fn operand(&mut self, item: &Item) -> Result<Expr> {
        let expr = self.expr(item)?;
        self.builder.operand(&expr)
    }

    fn expr(&self, item: &Item) -> Result<Expr> {
        self.simple(item, &|item| self.operation(item))
    }

    /// A variable, a literal or a tuple of those; `other` reads anything else. Only tuples nest,
    /// since a function is in normal form.
    fn simple(&self, item: &Item, other: &dyn Fn(&Item) -> Result<Expr>) -> Result<Expr> {
        match item {
            Item::Int(_) => self.var(item).map(Expr::from),
            _ => match item.form()? {
                ("tuple", items) => Expr::tuple(each(items, |item| self.simple(item, &literal))?),
                _ => other(item),
            },
        }
    }

    fn operation(&self, item: &Item) -> Result<Expr> {
        let operand = |item: &Item| self.simple(item, &literal);
        match item.form()? {
            ("item", [tuple, index]) => operand(tuple)?.item(index.int()?),
            ("call", [name, arguments]) => read_call(name.text()?, arguments, &operand),
            ("apply", [callee, arguments @ ..]) => {
                operand(callee)?.apply(each(arguments, operand)?)
            }
            ("match_cast", [value, ty]) => operand(value)?.match_cast(Type::read(ty)?),
            _ => literal(item),
        }
    }
}

fn literal(item: &Item) -> Result<Expr> {
    match item.form()? {
        ("global", [name, ty]) => Ok(Expr::global(name.text()?, Type::read(ty)?)),
        ("constant", [value, ty]) => read_scalar(value, Type::read(ty)?),
        ("size", [size]) => PrimExpr::read(size).map(Expr::size),
        ("shape", extents) => each(extents, PrimExpr::read).map(Expr::shape),
        ("str", [text]) => text.text().map(Expr::string),
        ("array", [Item::Bytes(elements), ty]) => read_array(elements, Type::read(ty)?),
        ("dtype", [dtype]) => DType::read(dtype).map(Expr::dtype),
        ("null", []) => Ok(Expr::null()),
        _ => Err(item.unknown("expression")),
    }
}
