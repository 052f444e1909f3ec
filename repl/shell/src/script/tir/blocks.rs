//! The blocks of a `@T.prim_func`: `with T.sblock`, and the directives that describe one.

use super::directives::Directive;
use super::reader::Reader;
use crate::errors::raise;
use meshell_api::DType;
use meshell_ir::tir::{self, Axis, AxisKind, Block, Range, Var};
use meshell_lang::ast::Stmt;
use meshell_lang::prelude::*;

/// A block that is being read.
#[derive(Default)]
pub(super) struct OpenBlock {
    pub block: Block,
    /// How many scopes are open directly in its body.
    pub depth: usize,
    pub reads: Option<Vec<tir::Region>>,
    pub writes: Option<Vec<tir::Region>>,
    /// The variables of its `T.let` statements, which its head cannot use.
    pub bound: Vec<Var>,
}

impl Reader<'_> {
    pub fn innermost(&mut self) -> &mut OpenBlock {
        self.blocks.last_mut().expect("the function's own stays")
    }

    /// The block in whose body the reader directly is.
    pub fn block(&mut self, directive: &Directive) -> Result<&mut OpenBlock> {
        match self.blocks.len() > 1 && self.innermost().depth == self.scopes.len() {
            true => Ok(self.innermost()),
            false => Err(value_error(format!(
                "`{}` belongs directly inside a T.sblock",
                directive.usage()
            ))),
        }
    }

    /// Checks expressions that go in the head of the innermost block.
    pub fn check_head<'e>(&self, exprs: impl IntoIterator<Item = &'e tir::Expr>) -> Result<()> {
        self.check(exprs, self.blocks.last().map_or(&[], |open| &open.bound))
    }

    pub fn directive(&mut self, value: &Value, body: &mut Vec<tir::Stmt>) -> Result<()> {
        let Some(directive) = value.downcast::<Directive>() else {
            return match value {
                Value::None => Ok(()),
                _ => Err(value_error("this value is not used; store it, or pass it to T.evaluate")),
            };
        };
        let is_repeated = match directive {
            Directive::Evaluate(value) => {
                self.check([value], &[])?;
                body.extend(
                    (value.as_int() != Some(0)).then(|| tir::Stmt::Evaluate(value.clone())),
                );
                false
            }
            Directive::Statement(block) => {
                for statement in &block.body {
                    if let tir::Stmt::Evaluate(value) = statement {
                        self.check([value], &[])?;
                    }
                }
                body.push(tir::Stmt::Block(block.clone()));
                false
            }
            Directive::FunctionAttrs(attrs) => {
                self.attrs.extend(attrs.clone());
                false
            }
            Directive::BlockAttrs(attrs) => {
                self.block(directive)?.block.attrs.extend(attrs.clone());
                false
            }
            Directive::Where(predicate) => {
                self.check_head([predicate])?;
                let axes = &self.block(directive)?.block.axes;
                let axes: Vec<Var> = axes.iter().map(|axis| axis.var.clone()).collect();
                self.check([predicate], &axes)?;
                self.innermost().block.predicate.replace(predicate.clone()).is_some()
            }
            Directive::Reads(regions) | Directive::Writes(regions) => {
                let ranges = regions.iter().flat_map(|region| &region.ranges);
                self.check_head(ranges.flat_map(|range| [&range.min, &range.extent]))?;
                let open = self.block(directive)?;
                if regions.iter().any(|region| open.block.allocations.contains(&region.buffer)) {
                    return Err(value_error("a block does not list the buffers that it allocates"));
                }
                let listed = if matches!(directive, Directive::Reads(_)) {
                    &mut open.reads
                } else {
                    &mut open.writes
                };
                listed.replace(regions.clone()).is_some()
            }
            _ => return Err(misplaced(directive)),
        };
        if is_repeated { Err(repeated(directive)) } else { Ok(()) }
    }

    pub fn axis(
        &mut self,
        name: &str,
        (kind, domain, value): &(AxisKind, Option<Range>, tir::Expr),
    ) -> Result<()> {
        let domain = domain.as_ref().or_else(|| self.loops.get(value.as_var()?));
        let Range { min, extent } = domain.cloned().ok_or_else(|| {
            value_error(format!("T.axis.remap takes loop variables, and {value} is not one"))
        })?;
        self.check_head([&min, &extent, value])?;
        let widest = [extent.dtype(), min.dtype(), value.dtype()]
            .into_iter()
            .max_by_key(|dtype| dtype.size());
        let var = self.define(name, widest.unwrap_or(DType::Int32));
        let extent = extent.cast(var.dtype()).map_err(raise)?;
        let domain = if min.as_int() == Some(0) {
            Range::up_to(extent).map_err(raise)?
        } else {
            Range { min, extent }
        };
        self.innermost().block.axes.push(Axis { var, kind: *kind, domain, value: value.clone() });
        Ok(())
    }

    pub fn with(
        &mut self,
        context: &Value,
        statements: &[Stmt],
        body: &mut Vec<tir::Stmt>,
    ) -> Result<()> {
        match context.downcast() {
            Some(directive @ Directive::Init) => {
                if !self.block(directive)?.block.init.is_empty() {
                    return Err(repeated(directive));
                }
                // It runs before the block's body, so it cannot see what that binds.
                if !self.innermost().bound.is_empty() {
                    return Err(unsupported("T.init() after a local binding of its block"));
                }
                self.innermost().block.init = self.scoped(|this| this.suite(statements))?;
            }
            Some(Directive::Block(name)) => {
                let is_whole_function = self.scopes.len() == 1 && self.may_be_root;
                self.blocks
                    .push(OpenBlock { depth: self.scopes.len() + 1, ..OpenBlock::default() });
                let inner = self.scoped(|this| this.suite(statements))?;
                let open = self.blocks.pop().expect("it was just pushed");
                let mut block = Block { name: name.clone(), body: inner, ..open.block };
                // As in TVM, nothing is inferred for the root.
                let is_root = is_whole_function && block.axes.is_empty();
                let [reads, writes] =
                    match is_root || (open.reads.is_some() && open.writes.is_some()) {
                        true => Default::default(),
                        false => block.accesses().map_err(raise)?,
                    };
                (block.reads, block.writes) =
                    (open.reads.unwrap_or(reads), open.writes.unwrap_or(writes));
                body.push(tir::Stmt::Block(Box::new(block)));
            }
            _ => {
                return Err(type_error("in a @T.prim_func, with opens T.sblock(name) or T.init()"));
            }
        }
        Ok(())
    }
}

pub fn misplaced(directive: &Directive) -> Exception {
    value_error(format!("this is out of place; it is written `{}`", directive.usage()))
}

fn repeated(directive: &Directive) -> Exception {
    value_error(format!("a block has only one `{}`", directive.usage()))
}
