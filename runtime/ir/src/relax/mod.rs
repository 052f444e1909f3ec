//! Relax expressions and functions.
//!
//! A function is in normal form: each step is bound to a variable, and each expression knows its
//! type. [`FunctionBuilder`] brings nested expressions into that form.

mod builder;
mod expr;
mod op;
mod rewrite;

pub use builder::FunctionBuilder;
pub(crate) use expr::match_sizes;
pub use expr::{Expr, ExprKind, Scalar, Var};
pub use op::{Argument, Call, Kind, Operator, Param};
pub use rewrite::{Rewriter, Step};

use crate::{Attr, CallableType, Type};
use meshell_api::Result;
use std::collections::BTreeMap;

/// One assignment.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// What is assigned.
    pub var: Var,
    /// Its value.
    pub value: Expr,
}

/// A run of assignments.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The steps, in order.
    pub bindings: Vec<Binding>,
    /// For `with R.dataflow()`, the variables that outlive the block.
    pub outputs: Option<Vec<Var>>,
}

/// The body of a function or of a branch.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    /// Its steps.
    pub blocks: Vec<Block>,
    /// Its value.
    pub result: Expr,
}

impl Body {
    /// Visits each expression, with those in operands and branches.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        fn descend<'a>(expr: &'a Expr, visit: &mut dyn FnMut(&'a Expr)) {
            visit(expr);
            expr.kind().operands().into_iter().for_each(|operand| descend(operand, visit));
            if let ExprKind::If(_, branches) = expr.kind() {
                branches.iter().for_each(|branch| branch.visit(visit));
            }
        }
        let values = self.blocks.iter().flat_map(|block| &block.bindings).map(|step| &step.value);
        values.chain([&self.result]).for_each(|expr| descend(expr, visit));
    }
}

/// What `@R.function` makes.
#[derive(Clone, Debug)]
pub struct Function {
    /// The name that callers outside the module use. A private function has none.
    pub global_symbol: Option<String>,
    /// Whether the function is free of side effects.
    pub pure: bool,
    /// From `R.func_attr`.
    pub attrs: BTreeMap<String, Attr>,
    /// The parameters. One of the type `T.int64` is also the symbolic size of its name.
    pub params: Vec<Var>,
    /// The steps and the result.
    pub body: Body,
    /// The type of the result, in terms of the parameters' sizes.
    pub ret_ty: Type,
}

impl Function {
    /// The type of the function itself.
    pub fn ty(&self) -> Result<Type> {
        let params = self.params.iter().map(|param| param.ty().clone()).collect();
        CallableType::new(params, self.ret_ty.clone(), self.pure).map(Type::Callable)
    }
}
