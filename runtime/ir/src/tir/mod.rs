//! TIR: functions of loops over buffers.
//!
//! Variables and buffers are the same only if one is a clone of the other, whatever their names.
//! Expressions are typed when they are made, and share their operands.

mod access;
pub(crate) mod agreements;
mod build;
mod device;
mod expr;
mod linear;
mod simplify;
mod stmt;

pub use device::{ExternalKernel, KernelArgument};
pub use expr::{Buffer, Expr, ExprKind, Intrinsic, Op, Var};
pub use stmt::{Attr, Attrs, Axis, AxisKind, Block, Loop, LoopKind, Range, Region, Stmt};

/// What `@T.prim_func` makes. Two are equal if they differ only in the names of their variables,
/// buffers and blocks.
#[derive(Clone, Debug)]
pub struct PrimFunc {
    /// The name by which it is called from outside its module. A private function has none.
    pub global_symbol: Option<String>,
    /// Whether it is marked as schedulable TIR, which every function with blocks is.
    pub s_tir: bool,
    /// Inputs and outputs alike.
    pub params: Vec<Param>,
    /// The other variables in the shapes of the parameters, which a call gives their values.
    pub sizes: Vec<Var>,
    /// From `T.func_attr`.
    pub attrs: Attrs,
    /// If there is any block, this is one block without axes, which owns the allocations.
    pub body: Vec<Stmt>,
}

impl PrimFunc {
    /// The parameters that are buffers.
    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.params.iter().filter_map(|param| match param {
            Param::Buffer(buffer) => Some(buffer),
            Param::Scalar(_) => None,
        })
    }

    /// The parameters that are numbers.
    pub fn scalars(&self) -> impl Iterator<Item = &Var> {
        self.params.iter().filter_map(|param| match param {
            Param::Buffer(_) => None,
            Param::Scalar(var) => Some(var),
        })
    }
}

/// A parameter of a [`PrimFunc`].
#[derive(Clone, Debug)]
pub enum Param {
    /// A `T.Buffer`, or a `T.handle` with its `T.match_buffer`.
    Buffer(Buffer),
    /// A number.
    Scalar(Var),
}
