//! The signature of a `@T.prim_func`: its parameters, their buffers and their symbolic sizes.

use super::PrimFuncDecorator;
use super::directives::{BufferType, Directive};
use super::functions::scalar_type;
use super::reader::Reader;
use super::values::{BufferObject, ScalarObject, to_scalar};
use crate::errors::raise;
use crate::script::size::parse as parse_size;
use meshell_api::DType;
use meshell_ir::tir::{self, Attr, Block, Buffer, Param, PrimFunc, Var};
use meshell_lang::ast::{Expr, Stmt, StmtFunctionDef};
use meshell_lang::prelude::*;

impl Reader<'_> {
    pub(super) fn function(
        mut self,
        def: &StmtFunctionDef,
        options: &PrimFuncDecorator,
    ) -> Result<PrimFunc> {
        // The signature may use the sizes that the body declares.
        let statements: Vec<&Stmt> =
            def.body.iter().filter(|statement| !self.declare_sizes(statement)).collect();
        let outcome = self.parameters(def);
        self.blame(&*def.parameters, outcome)?;
        if let Some(returns) = def.returns.as_deref().filter(|ty| !ty.is_none_literal_expr()) {
            return self.blame(returns, Err(unsupported("a @T.prim_func that returns a value")));
        }
        let (last, before) =
            statements.split_last().map_or((None, &[][..]), |(last, before)| (Some(*last), before));
        let mut body = self.suite(before.iter().copied())?;
        self.may_be_root = body.is_empty() && self.blocks[0].block.allocations.is_empty();
        body.extend(self.suite(last)?);
        let matched = self.params.iter().zip(&def.parameters.args).map(|(param, syntax)| {
            let refusal = || unsupported("a T.handle parameter without a T.match_buffer");
            self.blame(syntax, param.clone().ok_or_else(refusal))
        });
        let params = matched.collect::<Result<_>>()?;
        let allocations = self.blocks.swap_remove(0).block.allocations;
        let root = Block { name: "root".to_owned(), allocations, body, ..Block::default() };
        let body =
            if root.is_implied_root() { vec![tir::Stmt::Block(Box::new(root))] } else { root.body };
        let global_symbol = match self.attrs.remove("global_symbol") {
            None => (!options.private).then(|| def.name.to_string()),
            Some(Attr::Plain(meshell_ir::Attr::Str(symbol))) if !options.private => Some(symbol),
            Some(_) => {
                let message = "global_symbol must be a str, and a private function has none";
                return self.blame(&def.name, Err(value_error(message)));
            }
        };
        let s_tir = options.s_tir || body.iter().any(tir::Stmt::has_block);
        Ok(PrimFunc { global_symbol, s_tir, params, sizes: self.sizes, attrs: self.attrs, body })
    }

    /// Handles `n = T.int64()` and `m, n = T.int32(), T.int64()`, and says whether it was either.
    fn declare_sizes(&mut self, statement: &Stmt) -> bool {
        let Stmt::Assign(assign) = statement else { return false };
        let (names, calls) = match (&assign.targets[..], &*assign.value) {
            ([Expr::Tuple(names)], Expr::Tuple(calls)) if names.len() == calls.len() => {
                (&names.elts[..], &calls.elts[..])
            }
            (name @ [_], call) => (name, std::slice::from_ref(call)),
            _ => return false,
        };
        let size = |(name, call): (&Expr, &Expr)| {
            let call = call
                .as_call_expr()
                .filter(|call| call.arguments.args.is_empty() && call.func.is_attribute_expr())?;
            let is_hint = |keyword: &meshell_lang::ast::Keyword| {
                keyword.arg.as_ref().is_some_and(|name| name == "is_size_var")
            };
            let dtype = scalar_type(&self.eval(&call.func).ok()?)
                .filter(|_| call.arguments.keywords.iter().all(is_hint))?;
            Some(Var::new(&name.as_name_expr()?.id, dtype))
        };
        let sizes: Option<Vec<Var>> = names.iter().zip(calls).map(size).collect();
        sizes.iter().flatten().for_each(|size| self.name_var(size));
        sizes.is_some()
    }

    fn parameters(&mut self, def: &StmtFunctionDef) -> Result<()> {
        let plain = &def.parameters.args;
        if def.is_async
            || def.parameters.len() != plain.len()
            || plain.iter().any(|p| p.default.is_some())
        {
            return Err(unsupported("defaults, *, / or async in the signature of a @T.prim_func"));
        }
        // Scalars come first, because a shape may use one that follows it.
        for parameter in plain {
            let annotation = parameter.annotation().filter(|ty| ty.is_attribute_expr());
            let dtype =
                annotation.map(|ty| self.eval(ty)).transpose()?.as_ref().and_then(scalar_type);
            let scalar = dtype.map(|dtype| Param::Scalar(self.define(parameter.name(), dtype)));
            self.params.push(scalar);
        }
        for (index, parameter) in plain.iter().enumerate() {
            if self.params[index].is_some() {
                continue;
            }
            let name = parameter.name().as_str();
            let ty =
                parameter.annotation().map(|ty| self.eval(ty)).transpose()?.unwrap_or_default();
            let outcome = match ty.downcast() {
                Some(Directive::Buffer(ty)) => self.match_buffer(index, name, ty),
                Some(Directive::HandleType) => {
                    self.name(name, Value::object(Directive::Handle(index)));
                    Ok(())
                }
                _ => Err(type_error(format!(
                    "{name} needs a type: T.Buffer(shape, dtype), T.handle, or a scalar type such as T.int32"
                ))),
            };
            self.blame(parameter, outcome)?;
        }
        Ok(())
    }

    /// Makes the parameter at `index` a buffer, whose shape brings its sizes into scope.
    pub(super) fn match_buffer(&mut self, index: usize, name: &str, ty: &BufferType) -> Result<()> {
        if !matches!(self.params.get(index), Some(None)) {
            return Err(value_error("this parameter already has a buffer"));
        }
        let buffer = self.buffer(name, ty)?;
        for extent in buffer.shape() {
            extent.walk(&mut |part| {
                let new = part.as_var().filter(|var| self.in_scope.insert((*var).clone()));
                self.sizes.extend(new.cloned());
            });
        }
        self.params[index] = Some(Param::Buffer(buffer));
        Ok(())
    }

    pub(super) fn buffer(&mut self, name: &str, ty: &BufferType) -> Result<Buffer> {
        let shape = ty.shape.iter().map(|extent| self.extent(extent)).collect::<Result<_>>()?;
        let buffer = Buffer::new(name, shape, ty.dtype, &ty.scope);
        self.name(name, Value::object(BufferObject(buffer.clone())));
        Ok(buffer)
    }

    fn extent(&mut self, extent: &Value) -> Result<tir::Expr> {
        let extent = match extent.as_str() {
            Some(text) => self.quoted_extent(text)?,
            None if extent.type_name() == "TypeVar" => {
                let name = self.interp.get_attr(extent, "__name__")?;
                let name: &str = self.interp.extract(&name)?;
                if self.local(name).is_none() {
                    self.name_var(&Var::new(name, DType::Int64));
                }
                self.quoted_extent(name)?
            }
            None => to_scalar(self.interp, extent)?,
        };
        match extent.as_int() {
            Some(..0) => Err(value_error(format!("an extent cannot be negative, as {extent} is"))),
            _ => extent.integer("an extent").map_err(raise),
        }
    }

    /// A text such as `"n * 2"`. A name that nothing declares is a new `int32` size, as in TVM.
    fn quoted_extent(&mut self, text: &str) -> Result<tir::Expr> {
        let size = tir::Expr::from_size(&parse_size(text)?, &mut |name| {
            let known = self
                .local(name)
                .and_then(|value| value.downcast::<ScalarObject>()?.0.as_var().cloned());
            known.unwrap_or_else(|| {
                let var = Var::new(name, DType::Int32);
                self.name_var(&var);
                var
            })
        });
        // Its numbers take the type of its variables.
        let untyped =
            size.and_then(|size| size.rewrite(&mut |part| tir::Expr::literal(part.as_int()?).ok()));
        untyped.map_err(raise)
    }
}
