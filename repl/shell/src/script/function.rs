//! Reads the signature and statements of an `@R.function`.

use super::attrs::attr_map;
use super::expr::{ExprObject, expr_value, to_expr};
use super::parser::{FunctionDecorator, OpenModule, Reader, describe};
use super::program::ModuleObject;
use super::size::{SizeObject, declares_size};
use super::types::{self, NamedPrim};
use crate::errors::raise;
use meshell_api::{DType, text};
use meshell_ir::relax::{self, Body, ExprKind, Function, FunctionBuilder, Var};
use meshell_ir::{Attr, CallableType, PrimExpr, Type};
use meshell_lang::ast::{CmpOp, ElifElseClause, Expr, Stmt, StmtFunctionDef, StmtWith};
use meshell_lang::prelude::*;
use std::collections::BTreeMap;

/// What `R.dataflow()`, `R.output(...)` and `R.func_attr(...)` tell the reader.
enum Directive {
    Dataflow,
    Output(Vec<Var>),
    Attrs(BTreeMap<String, Attr>),
}

static DIRECTIVE: NativeType = NativeType::new("tvm.script.Directive");

impl Object for Directive {
    fn native_type(&self) -> &'static NativeType {
        &DIRECTIVE
    }
}

pub(super) static STATEMENTS: &[Native] = &[
    Native::new("dataflow", |_, args| args.bind([]).map(|[]| Value::object(Directive::Dataflow))),
    Native::new("output", |_, args| {
        let [] = args.bind_keywords([])?;
        let var = |value: &Value| match value.downcast::<ExprObject>().map(|expr| expr.0.kind()) {
            Some(ExprKind::Var(var)) => Ok(var.clone()),
            _ => Err(args.arg("vars", value).mismatch("variables")),
        };
        Ok(Value::object(Directive::Output(
            args.positional.iter().map(var).collect::<Result<_>>()?,
        )))
    }),
    Native::new("func_attr", |interp, args| {
        Ok(Value::object(Directive::Attrs(attr_map(interp, args.bind(["attrs"])?[0])?)))
    }),
];

pub(super) fn size_value(name: &str) -> Value {
    Value::object(SizeObject(PrimExpr::var(name)))
}

impl Reader<'_> {
    /// The type that callers see before the body has been read.
    pub(super) fn signature(
        mut self,
        def: &StmtFunctionDef,
        options: &FunctionDecorator,
    ) -> Result<Type> {
        let (params, result) = self.header(def)?;
        let params = params.iter().map(|param| param.ty().clone()).collect();
        let ty = CallableType::new(params, result.unwrap_or(Type::Any), !options.impure);
        ty.map(Type::Callable).map_err(raise)
    }

    pub(super) fn function(
        mut self,
        def: &StmtFunctionDef,
        options: &FunctionDecorator,
    ) -> Result<Function> {
        let (params, declared) = self.header(def)?;
        let builder = FunctionBuilder::new(params, !options.impure).map_err(raise);
        let mut builder = self.blame(&*def.parameters, builder)?;
        let (last, steps) = match def.body.split_last() {
            Some((Stmt::Return(last), steps)) => (last.value.as_deref(), steps),
            _ => (None, &def.body[..]),
        };
        self.statements(&mut builder, steps)?;
        let Some(last) = last else {
            let message = format!("{} must end by returning a value", def.name);
            return self.blame(&def.name, Err(value_error(message)));
        };
        let finished = builder.finish(&def.name, &self.expr(last)?, declared.as_ref());
        let mut function = self.blame(last, finished.map_err(raise))?;
        if let Some(Attr::Str(symbol)) = function.attrs.remove("global_symbol") {
            function.global_symbol = Some(symbol);
        }
        function.global_symbol.take_if(|_| options.private);
        Ok(function)
    }

    fn header(&mut self, def: &StmtFunctionDef) -> Result<(Vec<Var>, Option<Type>)> {
        let params = self.parameters(def);
        let params = self.blame(&*def.parameters, params)?;
        Ok((params, def.returns.as_deref().map(|result| self.annotation(result)).transpose()?))
    }

    fn parameters(&mut self, def: &StmtFunctionDef) -> Result<Vec<Var>> {
        let plain = &def.parameters.args;
        if def.is_async
            || def.parameters.len() != plain.len()
            || plain.iter().any(|p| p.default.is_some())
        {
            return Err(unsupported("defaults, *, / or async in the signature of an @R.function"));
        }
        let (mut params, mut values) = (Vec::new(), Vec::new());
        for parameter in plain {
            let name = parameter.name().as_str();
            let annotation = parameter.annotation().ok_or_else(|| {
                type_error(format!(
                    "{name} needs a type, as in {name}: R.Tensor((2, 3), \"float32\")"
                ))
            })?;
            let annotated = self.eval(annotation)?;
            let param = match annotated.downcast::<NamedPrim>() {
                Some(NamedPrim(size)) => Var::new(size, Type::Prim(DType::Int64)),
                None => Var::new(name, self.blame(annotation, self.as_type(&annotated))?),
            };
            let value = match param.ty() {
                Type::Prim(DType::Int64) => size_value(param.name()),
                _ => expr_value(param.clone()),
            };
            values.push((name.to_owned(), value));
            params.push(param);
        }
        self.variables.extend(values);
        Ok(params)
    }

    fn as_type(&self, value: &Value) -> Result<Type> {
        types::type_of(value).ok_or_else(|| {
            let found = self.interp.brief_repr(value);
            type_error(format!("expected a type, such as R.Tensor or R.Any, not {found}"))
        })
    }

    fn annotation(&self, annotation: &Expr) -> Result<Type> {
        self.blame(annotation, self.as_type(&self.eval(annotation)?))
    }

    fn expr(&self, syntax: &Expr) -> Result<relax::Expr> {
        self.refuse_symbolic_equality(syntax)?;
        self.blame(syntax, to_expr(self.interp, &self.eval(syntax)?))
    }

    /// `==` on sizes and expressions compares their text, which would pass for a test of their values.
    fn refuse_symbolic_equality(&self, syntax: &Expr) -> Result<()> {
        let check = |inner: &Expr| self.refuse_symbolic_equality(inner);
        match syntax {
            Expr::BoolOp(both) => both.values.iter().try_for_each(check),
            Expr::UnaryOp(unary) => check(&unary.operand),
            Expr::Call(call) => call.arguments.args.iter().try_for_each(check),
            Expr::Compare(test)
                if test.ops.iter().any(|op| matches!(op, CmpOp::Eq | CmpOp::NotEq)) =>
            {
                let is_symbolic = |side: Value| {
                    side.downcast::<ExprObject>().is_some()
                        || side
                            .downcast()
                            .is_some_and(|SizeObject(size)| !matches!(size, PrimExpr::Int(_)))
                };
                let mut sides = std::iter::once(&*test.left).chain(&test.comparators);
                // A side that cannot be evaluated alone is reported, if at all, with the whole.
                match sides.any(|side| self.eval(side).is_ok_and(is_symbolic)) {
                    true => self.blame(syntax, Err(unsupported(
                        "`==` and `!=` on symbolic values; use R.equal, with R.full((), n, \"int64\") for a size n",
                    ))),
                    false => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn statements(&mut self, builder: &mut FunctionBuilder, statements: &[Stmt]) -> Result<()> {
        statements.iter().try_for_each(|statement| {
            self.interp.check_interrupt()?;
            let outcome = self.statement(builder, statement);
            self.blame(statement, outcome)
        })
    }

    fn statement(&mut self, builder: &mut FunctionBuilder, statement: &Stmt) -> Result<()> {
        let (target, value, annotation) = match statement {
            Stmt::Pass(_) => return Ok(()),
            Stmt::Expr(line) if line.value.is_string_literal_expr() => return Ok(()),
            Stmt::Expr(line) => return self.effect(builder, &self.eval(&line.value)?),
            Stmt::With(with) => return self.dataflow(builder, with),
            Stmt::If(choice) => {
                return self
                    .choice(builder, &choice.test, &choice.body, &choice.elif_else_clauses)
                    .map(drop);
            }
            Stmt::Assign(assign) if let [target] = &assign.targets[..] => {
                (target, &*assign.value, None)
            }
            Stmt::AnnAssign(assign) if let Some(value) = &assign.value => {
                (&*assign.target, &**value, Some(self.annotation(&assign.annotation)?))
            }
            other => return Err(unsupported(format!("{} in an @R.function", describe(other)))),
        };
        if self.declare_sizes(target, value)? {
            return Ok(());
        }
        let value = self.eval(value)?;
        let is_alias = value.downcast::<OpenModule>().is_some()
            || value.downcast::<ModuleObject>().is_some()
            || value.downcast::<SizeObject>().is_some();
        if let (Expr::Name(name), None, true) = (target, &annotation, is_alias) {
            self.variables.insert(name.id.to_string(), value);
            return Ok(());
        }
        self.assign(builder, target, &to_expr(self.interp, &value)?, annotation.as_ref())
    }

    /// A statement that is only an expression.
    fn effect(&self, builder: &mut FunctionBuilder, value: &Value) -> Result<()> {
        match value.downcast::<Directive>() {
            Some(Directive::Attrs(attrs)) => {
                builder.attrs.extend(attrs.clone());
                Ok(())
            }
            Some(_) => {
                Err(value_error("`with R.dataflow():` opens a block, and R.output ends one"))
            }
            None => builder.bind("_", &to_expr(self.interp, value)?, None).map(drop).map_err(raise),
        }
    }

    fn dataflow(&mut self, builder: &mut FunctionBuilder, with: &StmtWith) -> Result<()> {
        let opener = match &with.items[..] {
            [only] if only.optional_vars.is_none() => self.eval(&only.context_expr)?,
            _ => Value::None,
        };
        if !matches!(opener.downcast(), Some(Directive::Dataflow)) {
            return Err(unsupported("a with block other than R.dataflow() in an @R.function"));
        }
        builder.begin_dataflow().map_err(raise)?;
        let Some((Stmt::Expr(last), steps)) = with.body.split_last() else {
            self.statements(builder, &with.body)?;
            return builder.end_dataflow(&[]).map_err(raise);
        };
        self.statements(builder, steps)?;
        let value = self.eval(&last.value)?;
        let outputs = match value.downcast() {
            Some(Directive::Output(outputs)) => &outputs[..],
            _ => self.blame(last, self.effect(builder, &value)).map(|()| &[])?,
        };
        self.blame(last, builder.end_dataflow(outputs).map_err(raise))
    }

    /// An `if` with its `elif` and `else`. Returns the one name that they all assign.
    fn choice(
        &mut self,
        builder: &mut FunctionBuilder,
        test: &Expr,
        body: &[Stmt],
        clauses: &[ElifElseClause],
    ) -> Result<String> {
        let (clause, later) = (clauses.split_first())
            .ok_or_else(|| value_error("an if in an @R.function needs an else"))?;
        let condition = self.blame(test, builder.operand(&self.expr(test)?).map_err(raise))?;
        let (name, then) =
            self.branch(builder, "_then", &|this, builder| this.suite(builder, body))?;
        let (other, otherwise) =
            self.branch(builder, "_else", &|this, builder| match &clause.test {
                Some(test) => this.choice(builder, test, &clause.body, later),
                None => this.suite(builder, &clause.body),
            })?;
        if name != other {
            return Err(value_error(format!(
                "both branches must end by assigning the same name, not {name} and {other}"
            )));
        }
        let var =
            self.blame(test, builder.bind_if(&name, condition, [then, otherwise]).map_err(raise))?;
        self.variables.insert(name.clone(), expr_value(var));
        Ok(name)
    }

    /// The statements of a branch. Returns the name that the last one assigns.
    fn suite(&mut self, builder: &mut FunctionBuilder, body: &[Stmt]) -> Result<String> {
        let (target, steps) = match body.split_last() {
            Some((Stmt::If(last), steps)) => {
                self.statements(builder, steps)?;
                return self.choice(builder, &last.test, &last.body, &last.elif_else_clauses);
            }
            Some((Stmt::Assign(last), _)) => (last.targets[0].as_name_expr(), body),
            Some((Stmt::AnnAssign(last), _)) => (last.target.as_name_expr(), body),
            _ => (None, body),
        };
        self.statements(builder, steps)?;
        let name = target.map(|name| name.id.to_string());
        name.filter(|name| {
            self.variables.get(name).is_some_and(|value| value.downcast::<ExprObject>().is_some())
        })
        .ok_or_else(|| value_error("a branch must end by assigning an expression to one name"))
    }

    /// Reads a branch in a scope of its own.
    fn branch(
        &mut self,
        builder: &mut FunctionBuilder,
        suffix: &str,
        read: &dyn Fn(&mut Reader, &mut FunctionBuilder) -> Result<String>,
    ) -> Result<(String, Body)> {
        builder.begin_branch().map_err(raise)?;
        let name = self.interp.nested(|| read(&mut self.inner(), builder))?;
        Ok((name, builder.end_branch(suffix).map_err(raise)?))
    }

    /// Handles `n = T.int64()` and `m, n = T.int64(), T.int64()`, and says whether it was either.
    fn declare_sizes(&mut self, target: &Expr, value: &Expr) -> Result<bool> {
        let pairs: Vec<(&Expr, &Expr)> = match (target, value) {
            (Expr::Tuple(names), Expr::Tuple(calls)) if names.len() == calls.len() => {
                names.iter().zip(calls).collect()
            }
            pair => vec![pair],
        };
        let mut sizes = Vec::new();
        for pair in pairs {
            match pair {
                (Expr::Name(name), Expr::Call(call))
                    if call.arguments.is_empty() && declares_size(&self.eval(&call.func)?) =>
                {
                    sizes.push((name.id.to_string(), size_value(&name.id)));
                }
                _ => return Ok(false),
            }
        }
        self.variables.extend(sizes);
        Ok(true)
    }

    fn assign(
        &mut self,
        builder: &mut FunctionBuilder,
        target: &Expr,
        value: &relax::Expr,
        annotation: Option<&Type>,
    ) -> Result<()> {
        match (target, value.ty()) {
            (Expr::Name(name), _) => {
                let var = builder.bind(&name.id, value, annotation).map_err(raise)?;
                self.variables.insert(name.id.to_string(), expr_value(var));
                Ok(())
            }
            (Expr::Tuple(names), Type::Tuple(tuple)) if names.len() == tuple.fields().len() => {
                let value = builder.operand(value).map_err(raise)?;
                (0..).zip(names).try_for_each(|(index, name)| {
                    self.assign(builder, name, &value.item(index).map_err(raise)?, None)
                })
            }
            (Expr::Tuple(names), ty) => Err(value_error(format!(
                "cannot unpack {ty} into {}",
                text::count(names.len(), "name")
            ))),
            _ => Err(unsupported("assigning to anything but names in an @R.function")),
        }
    }
}
