//! The statements of a `@T.prim_func`.

use super::blocks::{OpenBlock, misplaced};
use super::directives::{self, Directive};
use super::functions::scalar_type;
use super::values::{BufferObject, ScalarObject, is_symbolic, items, to_scalar};
use crate::errors::raise;
use meshell_api::{DType, text};
use meshell_ir::MAX_NESTING;
use meshell_ir::tir::{self, Attrs, Loop, Param, Range, Var};
use meshell_lang::ast::{self, Expr, Stmt};
use meshell_lang::prelude::*;
use meshell_lang::{Definition, Ranged};
use std::collections::{HashMap, HashSet};

/// Reads one function.
pub(super) struct Reader<'a> {
    pub interp: &'a Interp,
    pub definition: &'a Definition,
    /// `None` for a handle that has no buffer yet.
    pub params: Vec<Option<Param>>,
    pub sizes: Vec<Var>,
    pub attrs: Attrs,
    /// The first stands for the function itself.
    pub blocks: Vec<OpenBlock>,
    pub in_scope: HashSet<Var>,
    /// Whether the statement that is being read is all that the function does.
    pub may_be_root: bool,
    pub scopes: Vec<HashMap<String, Value>>,
    pub loops: HashMap<Var, Range>,
}

impl<'a> Reader<'a> {
    pub fn new(interp: &'a Interp, definition: &'a Definition) -> Self {
        Self {
            interp,
            definition,
            params: Vec::new(),
            sizes: Vec::new(),
            attrs: Attrs::new(),
            blocks: vec![OpenBlock { depth: 1, ..OpenBlock::default() }],
            in_scope: HashSet::new(),
            may_be_root: false,
            scopes: vec![HashMap::new()],
            loops: HashMap::new(),
        }
    }

    /// Points an error at `node`, unless it already points somewhere.
    pub fn blame<T>(&self, node: impl Ranged, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| match error.traceback().is_empty() {
            true => error.with_location(self.definition.location(node.range())),
            false => error,
        })
    }

    pub fn local(&self, name: &str) -> Option<&Value> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    pub fn lookup(&self, name: &str) -> Option<Value> {
        self.local(name).cloned().or_else(|| self.definition.lookup(self.interp, name))
    }

    pub fn name(&mut self, name: &str, value: Value) {
        self.scopes.last_mut().expect("the function's scope stays").insert(name.to_owned(), value);
    }

    pub fn name_var(&mut self, var: &Var) {
        self.name(var.name(), Value::object(ScalarObject(var.clone().into())));
    }

    pub fn define(&mut self, name: &str, dtype: DType) -> Var {
        let var = Var::new(name, dtype);
        self.name_var(&var);
        self.in_scope.insert(var.clone());
        var
    }

    pub fn scalar(&self, expr: &Expr) -> Result<tir::Expr> {
        self.blame(expr, self.checked(&self.eval(expr)?))
    }

    fn checked(&self, value: &Value) -> Result<tir::Expr> {
        let scalar = to_scalar(self.interp, value)?;
        self.check([&scalar], &[]).map(|()| scalar)
    }

    /// Refuses a variable that nothing gives a value, or that is one of those bound `later`.
    pub fn check<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e tir::Expr>,
        later: &[Var],
    ) -> Result<()> {
        let mut problem = None;
        for expr in exprs {
            expr.walk(&mut |part| match part.as_var() {
                Some(var) if !self.in_scope.contains(var) => {
                    problem = Some(format!(
                        "{part} has no value; a size must be in the shape of a parameter"
                    ));
                }
                Some(var) if later.contains(var) => {
                    problem = Some(format!(
                        "this takes effect where its block begins, and {part} has no value there"
                    ));
                }
                _ => {}
            });
        }
        problem.map_or(Ok(()), |problem| Err(value_error(problem)))
    }

    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.scopes.len() >= MAX_NESTING {
            return Err(value_error(format!("statements can be nested {MAX_NESTING} deep")));
        }
        self.scopes.push(HashMap::new());
        let outcome = read(self);
        self.scopes.pop();
        outcome
    }

    pub fn suite<'s>(
        &mut self,
        statements: impl IntoIterator<Item = &'s Stmt>,
    ) -> Result<Vec<tir::Stmt>> {
        let mut body = Vec::new();
        for statement in statements {
            self.interp.check_interrupt()?;
            let outcome = self.statement(statement, &mut body);
            // A compound statement is blamed for its first line only.
            match statement {
                Stmt::For(head) => {
                    self.blame(head.target.range().cover(head.iter.range()), outcome)?
                }
                Stmt::With(head) => self.blame(&head.items[0], outcome)?,
                _ => self.blame(statement, outcome)?,
            }
        }
        Ok(body)
    }

    fn statement(&mut self, statement: &Stmt, body: &mut Vec<tir::Stmt>) -> Result<()> {
        let refused = match statement {
            Stmt::Pass(_) => return Ok(()),
            Stmt::Expr(line) if line.value.is_string_literal_expr() => return Ok(()),
            Stmt::Expr(line) => return self.directive(&self.eval(&line.value)?, body),
            Stmt::Assign(assign) if let [target] = &assign.targets[..] => {
                return self.assign(target, &self.eval(&assign.value)?, body);
            }
            Stmt::AugAssign(update) => {
                let value = self.binary(
                    update.op,
                    &self.eval(&update.target)?,
                    &self.eval(&update.value)?,
                )?;
                return self.assign(&update.target, &value, body);
            }
            Stmt::AnnAssign(assign)
                if let (Expr::Name(name), Some(value)) = (&*assign.target, &assign.value) =>
            {
                let (ty, value) = (self.eval(&assign.annotation)?, self.scalar(value)?);
                let dtype = match ty.downcast() {
                    Some(Directive::Let(dtype)) => dtype.unwrap_or(value.dtype()),
                    _ => scalar_type(&ty).ok_or_else(|| {
                        type_error(
                            "a local's type must be T.let, or a scalar type such as T.float32",
                        )
                    })?,
                };
                return self.bind(&name.id, value.cast(dtype).map_err(raise)?, body);
            }
            Stmt::If(choice) => {
                return self.branch(
                    Some(&choice.test),
                    &choice.body,
                    &choice.elif_else_clauses,
                    body,
                );
            }
            Stmt::For(syntax) if !syntax.is_async && syntax.orelse.is_empty() => {
                body.extend(self.scoped(|this| this.loop_nest(syntax))?);
                return Ok(());
            }
            Stmt::With(with)
                if let [ast::WithItem { context_expr, optional_vars: None, .. }] =
                    &with.items[..] =>
            {
                return self.with(&self.eval(context_expr)?, &with.body, body);
            }
            Stmt::While(_) => "while",
            Stmt::Return(_) => "return",
            Stmt::Assert(_) => "assert",
            Stmt::Break(_) | Stmt::Continue(_) => "break or continue",
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => "a nested definition",
            _ => "this statement",
        };
        Err(unsupported(format!("{refused} in a @T.prim_func")))
    }

    fn assign(&mut self, target: &Expr, value: &Value, body: &mut Vec<tir::Stmt>) -> Result<()> {
        match (target, value.downcast::<Directive>()) {
            (_, Some(directive @ Directive::Axes(axes))) => {
                self.block(directive)?;
                let names = names(target, axes.len())?;
                names.into_iter().zip(axes).try_for_each(|(name, axis)| self.axis(name, axis))
            }
            (Expr::Name(name), Some(Directive::Match(index, ty))) if self.scopes.len() == 1 => {
                self.match_buffer(*index, &name.id, ty)
            }
            (Expr::Name(name), Some(Directive::Allocate(ty))) => {
                if self.innermost().depth != self.scopes.len() {
                    return Err(unsupported(
                        "an allocation that is not directly inside a block or the function",
                    ));
                }
                let buffer = self.buffer(&name.id, ty)?;
                self.check_head(buffer.shape())?;
                self.innermost().block.allocations.push(buffer);
                Ok(())
            }
            (_, Some(directive)) => Err(misplaced(directive)),
            (Expr::Subscript(element), None) => {
                let buffer = self.eval(&element.value)?;
                let Some(BufferObject(buffer)) = buffer.downcast() else {
                    return Err(type_error(format!(
                        "only a buffer can be stored to, not {}",
                        buffer.type_name()
                    )));
                };
                let indices = items(&self.eval(&element.slice)?);
                let indices =
                    indices.iter().map(|index| self.checked(index)).collect::<Result<_>>()?;
                let store = tir::Stmt::store(buffer, indices, self.checked(value)?).map_err(raise);
                body.push(self.blame(target, store)?);
                Ok(())
            }
            (Expr::Name(name), None)
                if is_symbolic(value)
                    || matches!(value, Value::Bool(_) | Value::Int(_) | Value::Float(_)) =>
            {
                self.bind(&name.id, self.checked(value)?, body)
            }
            (Expr::Name(name), None) => {
                self.check_new(&name.id).map(|()| self.name(&name.id, value.clone()))
            }
            (Expr::Tuple(targets), None)
                if let Some(values) =
                    value.sequence_items().filter(|values| values.len() == targets.len()) =>
            {
                if targets.iter().any(Expr::is_subscript_expr) {
                    return Err(unsupported("several stores in one assignment"));
                }
                targets
                    .iter()
                    .zip(values.iter())
                    .try_for_each(|(target, value)| self.assign(target, value, body))
            }
            _ => Err(unsupported("this assignment in a @T.prim_func")),
        }
    }

    /// A second assignment would look like an update, and would not be one.
    fn check_new(&self, name: &str) -> Result<()> {
        match self.local(name) {
            Some(_) => Err(unsupported(format!(
                "assigning to {name} again in a @T.prim_func (keep a value that changes in a buffer)"
            ))),
            None => Ok(()),
        }
    }

    fn bind(&mut self, name: &str, value: tir::Expr, body: &mut Vec<tir::Stmt>) -> Result<()> {
        self.check_new(name)?;
        let var = self.define(name, value.dtype());
        self.innermost().bound.push(var.clone());
        body.push(tir::Stmt::Bind(var, value));
        Ok(())
    }

    /// An `if`, `elif` or `else`. A condition that Python can decide leaves only its branch.
    fn branch(
        &mut self,
        test: Option<&Expr>,
        then: &[Stmt],
        rest: &[ast::ElifElseClause],
        body: &mut Vec<tir::Stmt>,
    ) -> Result<()> {
        let otherwise = |this: &mut Self, body: &mut Vec<tir::Stmt>| match rest {
            [next, rest @ ..] => this.branch(next.test.as_ref(), &next.body, rest, body),
            [] => Ok(()),
        };
        match test.map(|test| self.eval(test).map(|value| (test, value))).transpose()? {
            Some((test, value)) if is_symbolic(&value) => {
                let condition =
                    self.checked(&value).and_then(|test| test.condition().map_err(raise));
                let condition = self.blame(test, condition)?;
                let (then, mut others) = (self.scoped(|this| this.suite(then))?, Vec::new());
                self.scoped(|this| otherwise(this, &mut others))?;
                body.push(tir::Stmt::If(condition, then, others));
            }
            Some((_, value)) if !self.interp.truth(&value)? => otherwise(self, body)?,
            _ => body.extend(self.suite(then)?),
        }
        Ok(())
    }

    fn loop_nest(&mut self, syntax: &ast::StmtFor) -> Result<Vec<tir::Stmt>> {
        static RANGE: Native = Native::new("range", directives::serial);
        let iterable = match &*syntax.iter {
            Expr::Call(call) if call.func.as_name_expr().is_some_and(|name| name.id == "range") => {
                self.call(&Value::Native(&RANGE), call)?
            }
            other => self.eval(other)?,
        };
        let Some(Directive::Loops(ranges, kind, annotations)) = iterable.downcast() else {
            return Err(type_error(format!(
                "a TIR loop is over range, T.grid, T.serial, T.parallel, T.vectorized, T.unroll or T.thread_binding, not {}",
                self.interp.brief_repr(&iterable)
            )));
        };
        if ranges.is_empty() || self.scopes.len() + ranges.len() > MAX_NESTING {
            return Err(value_error(format!(
                "a grid has at least 1 loop, within {MAX_NESTING} levels of nesting"
            )));
        }
        let mut vars = Vec::new();
        for (name, range) in names(&syntax.target, ranges.len())?.into_iter().zip(ranges) {
            self.check([&range.min, &range.extent], &[])?;
            let unified = range.clone().unified().map_err(raise)?;
            let var = self.define(name, unified.extent.dtype());
            self.loops.insert(var.clone(), range.clone());
            vars.push((var, unified));
        }
        Ok(vars.into_iter().rfold(self.suite(&syntax.body)?, |body, (var, range)| {
            let (kind, annotations) = (kind.clone(), annotations.clone());
            vec![tir::Stmt::For(Box::new(Loop { var, range, kind, annotations, body }))]
        }))
    }
}

/// The names that `target` lists, of which there must be `count`.
fn names(target: &Expr, count: usize) -> Result<Vec<&str>> {
    let targets = match target {
        Expr::Tuple(tuple) => &tuple.elts[..],
        Expr::List(list) => &list.elts[..],
        single => std::slice::from_ref(single),
    };
    let names: Option<Vec<&str>> =
        targets.iter().map(|name| Some(name.as_name_expr()?.id.as_str())).collect();
    names
        .filter(|names| names.len() == count)
        .ok_or_else(|| value_error(format!("this needs {}", text::count(count, "name"))))
}
