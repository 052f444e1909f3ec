//! Builds a function one statement at a time.

use super::expr::{may_match, mismatch};
use super::{Binding, Block, Body, Expr, ExprKind, Function, Var};
use crate::{Attr, PrimExpr, Shape, TensorType, Type};
use meshell_api::{DType, Error, Result};
use std::collections::{BTreeMap, HashSet};

/// The body of the function or of a branch, while it is written.
#[derive(Default)]
struct Scope {
    blocks: Vec<Block>,
    /// The symbolic sizes that get their values here.
    sizes: HashSet<String>,
}

/// A function whose body is still being written. What it finishes is well formed.
pub struct FunctionBuilder {
    /// From `R.func_attr`.
    pub attrs: BTreeMap<String, Attr>,
    pure: bool,
    params: Vec<Var>,
    param_sizes: HashSet<String>,
    scope: Scope,
    /// The scopes around the current branch.
    outer: Vec<Scope>,
    /// Where the open `with R.dataflow()` starts in the last block.
    dataflow_start: Option<usize>,
    visible: HashSet<Var>,
    /// Bindings so far, outside and inside dataflow blocks. TVM numbers temporaries by them.
    counts: [usize; 2],
}

impl FunctionBuilder {
    /// Starts a function. Each symbolic size must be a parameter or a whole extent of one, so
    /// that a call can tell its value.
    pub fn new(params: Vec<Var>, pure: bool) -> Result<Self> {
        let mut sizes = HashSet::new();
        for param in &params {
            sizes.extend(whole_extents(param.ty()));
            sizes.extend((*param.ty() == Type::Prim(DType::Int64)).then(|| param.name().into()));
        }
        for extent in params.iter().flat_map(|param| param.ty().extents()) {
            if let Some(name) = extent.vars().iter().find(|name| !sizes.contains(**name)) {
                return Err(Error::value(format!(
                    "the size \"{extent}\" uses {name}, which no parameter has as a whole extent"
                )));
            }
        }
        Ok(Self {
            attrs: BTreeMap::new(),
            pure,
            visible: params.iter().cloned().collect(),
            params,
            param_sizes: sizes,
            scope: Scope::default(),
            outer: Vec::new(),
            dataflow_start: None,
            counts: [0; 2],
        })
    }

    /// Assigns `value` to a new variable, which takes the more exact of its type and `annotation`.
    pub fn bind(&mut self, name: &str, value: &Expr, annotation: Option<&Type>) -> Result<Var> {
        let ty = annotated(name, annotation, value.ty())?;
        let value = self.with_simple_operands(value)?;
        self.check_sizes(ty.extents())?;
        Ok(self.push(name, value, ty))
    }

    /// `expr` as a variable, a literal or a tuple of those.
    pub fn operand(&mut self, expr: &Expr) -> Result<Expr> {
        let expr = self.with_simple_operands(expr)?;
        if !expr.is_step() && !expr.is_null() {
            return Ok(expr);
        }
        let prefix = if self.dataflow_start.is_some() { "lv" } else { "gv" };
        let name = match *self.count() {
            0 => prefix.to_owned(),
            place => format!("{prefix}{place}"),
        };
        let ty = expr.ty().clone();
        Ok(self.push(&name, expr, ty).into())
    }

    /// Opens `with R.dataflow()`. As in TVM, it continues one that has just closed.
    pub fn begin_dataflow(&mut self) -> Result<()> {
        self.outside_dataflow("another one")?;
        self.dataflow_start = Some(self.block(true).bindings.len());
        Ok(())
    }

    /// Closes the block. Of its variables, only `outputs` stay visible.
    pub fn end_dataflow(&mut self, outputs: &[Var]) -> Result<()> {
        let (Some(start), Some(block)) = (self.dataflow_start.take(), self.scope.blocks.last_mut())
        else {
            return Err(Error::value("no dataflow block is open"));
        };
        let mut wanted: HashSet<&Var> = outputs.iter().collect();
        for Binding { var, .. } in &block.bindings[start..] {
            if wanted.remove(var) {
                block.outputs.get_or_insert_default().push(var.clone());
            } else {
                self.visible.remove(var);
            }
        }
        self.scope.blocks.pop_if(|block| block.bindings.is_empty());
        outputs.iter().find(|var| wanted.contains(var)).map_or(Ok(()), |var| {
            Err(Error::value(format!(
                "R.output names {}, which this block does not assign",
                var.name()
            )))
        })
    }

    /// Opens one branch of an `if`.
    pub fn begin_branch(&mut self) -> Result<()> {
        self.outside_dataflow("an if")?;
        self.outer.push(std::mem::take(&mut self.scope));
        Ok(())
    }

    /// Closes the branch, whose last assignment is its value and takes `suffix` on its name.
    pub fn end_branch(&mut self, suffix: &str) -> Result<Body> {
        let mut blocks = self.leave_branch();
        let block = blocks.last_mut().filter(|block| block.outputs.is_none());
        let Some((Binding { var, value }, block)) =
            block.and_then(|block| Some((block.bindings.pop()?, block)))
        else {
            return Err(Error::value("a branch must end with an assignment"));
        };
        let is_nothing = matches!(value.kind(), ExprKind::Tuple(items) if items.is_empty());
        let result = if is_nothing || matches!(value.kind(), ExprKind::Var(_)) {
            value
        } else {
            let var = Var::new(&format!("{}{suffix}", var.name()), var.ty().clone());
            block.bindings.push(Binding { var: var.clone(), value });
            var.into()
        };
        blocks.pop_if(|block| block.bindings.is_empty());
        Ok(Body { blocks, result })
    }

    /// Closes the branch, and gives its steps as they are.
    pub(crate) fn leave_branch(&mut self) -> Vec<Block> {
        let scope = std::mem::replace(&mut self.scope, self.outer.pop().unwrap_or_default());
        for binding in scope.blocks.iter().flat_map(|block| &block.bindings) {
            self.visible.remove(&binding.var);
        }
        scope.blocks
    }

    /// Assigns to a new variable the value of the branch that `condition` picks.
    pub fn bind_if(&mut self, name: &str, condition: Expr, branches: [Body; 2]) -> Result<Var> {
        let scalar = Type::Tensor(TensorType::new(Shape::Known(vec![]), Some(DType::Bool)));
        let whole = condition.ty().tensor().cloned().map(Type::Tensor);
        if !may_match(&scalar, whole.as_ref().unwrap_or(condition.ty()))
            && *condition.ty() != Type::Prim(DType::Bool)
        {
            let found = condition.ty();
            return Err(Error::wrong_type(format!(
                "a condition is {scalar} or T.bool, not {found}"
            )));
        }
        let [then, otherwise] = branches.each_ref().map(|branch| {
            branch.result.ty().substituted(&|name| self.knows(name).then(|| PrimExpr::var(name)))
        });
        let ty = then.join(&otherwise);
        let value = Expr::new(ExprKind::If(condition, Box::new(branches)), ty.clone())?;
        Ok(self.push(name, value, ty))
    }

    /// Ends the function by returning `result`.
    pub fn finish(
        mut self,
        name: &str,
        result: &Expr,
        annotation: Option<&Type>,
    ) -> Result<Function> {
        let result = self.operand(result)?;
        let in_signature =
            |size: &str| self.param_sizes.contains(size).then(|| PrimExpr::var(size));
        let ret_ty = annotated(&format!("the result of {name}"), annotation, result.ty())?;
        Ok(Function {
            global_symbol: Some(name.to_owned()),
            ret_ty: ret_ty.substituted(&in_signature),
            pure: self.pure,
            attrs: self.attrs,
            params: self.params,
            body: Body { blocks: self.scope.blocks, result },
        })
    }

    fn outside_dataflow(&self, what: &str) -> Result<()> {
        match self.dataflow_start {
            Some(_) => Err(Error::value(format!("a dataflow block cannot hold {what}"))),
            None => Ok(()),
        }
    }

    fn count(&mut self) -> &mut usize {
        &mut self.counts[usize::from(self.dataflow_start.is_some())]
    }

    /// The last block, or a new one if that is of the other kind.
    fn block(&mut self, dataflow: bool) -> &mut Block {
        let blocks = &mut self.scope.blocks;
        if blocks.last().is_none_or(|block| block.outputs.is_some() != dataflow) {
            blocks.push(Block { bindings: Vec::new(), outputs: dataflow.then(Vec::new) });
        }
        blocks.last_mut().expect("there is a block by now")
    }

    fn push(&mut self, name: &str, value: Expr, ty: Type) -> Var {
        let var = Var::new(name, ty);
        self.visible.insert(var.clone());
        *self.count() += 1;
        self.block(self.dataflow_start.is_some())
            .bindings
            .push(Binding { var: var.clone(), value });
        var
    }

    fn knows(&self, size: &str) -> bool {
        self.param_sizes.contains(size)
            || self.outer.iter().chain([&self.scope]).any(|scope| scope.sizes.contains(size))
    }

    fn check_sizes(&self, sizes: Vec<&PrimExpr>) -> Result<()> {
        let unknown = sizes.into_iter().flat_map(PrimExpr::vars).find(|name| !self.knows(name));
        unknown.map_or(Ok(()), |name| {
            Err(Error::value(format!(
                "the size {name} has no value here; a parameter's type or R.match_cast gives it one"
            )))
        })
    }

    fn with_simple_operands(&mut self, expr: &Expr) -> Result<Expr> {
        match expr.kind() {
            ExprKind::Var(var) if !self.visible.contains(var) => {
                return Err(Error::value(format!(
                    "{} is a variable of another function, or of a dataflow block whose R.output \
                     leaves it out",
                    var.name()
                )));
            }
            ExprKind::Var(_) | ExprKind::Global(_) => return Ok(expr.clone()),
            ExprKind::Size(size) => self.check_sizes(vec![size])?,
            ExprKind::MatchCast(_) => self.scope.sizes.extend(whole_extents(expr.ty())),
            _ if !expr.is_pure() => {
                self.outside_dataflow(&format!("a call with side effects: {expr}"))?;
                if self.pure && !self.attrs.contains_key("relax.force_pure") {
                    return Err(Error::value(format!(
                        "a call with side effects needs @R.function(pure=False): {expr}"
                    )));
                }
            }
            _ => {}
        }
        let expr = expr.map_operands(&mut |operand| self.operand(operand))?;
        self.check_sizes(expr.ty().extents())?;
        Ok(expr)
    }
}

/// The symbolic sizes whose values can be read off a value of type `ty`.
fn whole_extents(ty: &Type) -> impl Iterator<Item = String> {
    ty.extents().into_iter().filter_map(|extent| match extent {
        PrimExpr::Var(name) => Some(name.to_string()),
        _ => None,
    })
}

fn annotated(subject: &str, annotation: Option<&Type>, actual: &Type) -> Result<Type> {
    match annotation {
        Some(declared) if declared.includes(actual) => Ok(actual.clone()),
        Some(declared) if actual.includes(declared) => Ok(declared.clone()),
        Some(declared) => {
            Err(mismatch(&format!("{subject} does not have its declared type"), declared, actual))
        }
        None => Ok(actual.clone()),
    }
}
