//! Statements, loops and blocks.

use super::{Buffer, Expr, Var};
use std::collections::BTreeMap;

/// A statement.
#[derive(Clone, Debug)]
pub enum Stmt {
    /// `buffer[indices] = value`, where the value has the buffer's dtype.
    Store(Buffer, Vec<Expr>, Expr),
    /// Gives a variable its one value, for the statements that follow.
    Bind(Var, Expr),
    /// A condition, what is done if it holds, and what is done if not.
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// A loop.
    For(Box<Loop>),
    /// A block.
    Block(Box<Block>),
    /// `T.evaluate`: a value that is dropped.
    Evaluate(Expr),
}

/// The integers from `min` up to, but not including, `min + extent`.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Range {
    pub min: Expr,
    pub extent: Expr,
}

/// A `for` statement.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Loop {
    pub var: Var,
    pub range: Range,
    pub kind: LoopKind,
    pub annotations: Attrs,
    pub body: Vec<Stmt>,
}

/// How the iterations of a loop are meant to run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum LoopKind {
    Serial,
    Parallel,
    Vectorized,
    Unrolled,
    /// One on each thread of an axis such as `threadIdx.x`.
    Thread(String),
}

/// A `T.sblock`: one computation, with the space that it ranges over and the data that it touches.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// For the reader only.
    pub name: String,
    /// The block's variables.
    pub axes: Vec<Axis>,
    /// From `T.where`: the block runs only where this holds.
    pub predicate: Option<Expr>,
    /// What one run of the body may read.
    pub reads: Vec<Region>,
    /// What one run of the body may write.
    pub writes: Vec<Region>,
    /// From `T.sblock_attr`.
    pub attrs: Attrs,
    /// Buffers that live as long as one run of the block.
    pub allocations: Vec<Buffer>,
    /// Runs before the body, when every reduction axis is at its start.
    pub init: Vec<Stmt>,
    /// The computation.
    pub body: Vec<Stmt>,
}

/// A variable of a block, and the value that the enclosing loops give it.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Axis {
    pub var: Var,
    pub kind: AxisKind,
    pub domain: Range,
    pub value: Expr,
}

/// How the runs of a block along an axis depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AxisKind {
    Spatial,
    Reduce,
    Scan,
    Opaque,
}

/// A box within a buffer.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Region {
    pub buffer: Buffer,
    pub ranges: Vec<Range>,
}

/// The attributes of a function, a loop or a block.
pub type Attrs = BTreeMap<String, Attr>;

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Attr {
    Plain(crate::Attr),
    Float(f64),
    Expr(Expr),
    List(Vec<Attr>),
}

impl Stmt {
    /// Whether it is a block, or has one inside.
    pub fn has_block(&self) -> bool {
        match self {
            Self::Block(_) => true,
            Self::For(inner) => inner.body.iter().any(Self::has_block),
            Self::If(_, then, otherwise) => then.iter().chain(otherwise).any(Self::has_block),
            _ => false,
        }
    }
}

impl Block {
    /// Whether, as the outermost block of a function, it goes without saying.
    pub fn is_implied_root(&self) -> bool {
        let is_bare = self.axes.is_empty()
            && self.predicate.is_none()
            && self.reads.is_empty()
            && self.writes.is_empty()
            && self.attrs.is_empty()
            && self.init.is_empty();
        let is_needed = match &self.body[..] {
            [Stmt::Block(only)] => {
                !only.axes.is_empty() || only.is_barrier() || only.external().is_some()
            }
            body => body.iter().any(Stmt::has_block),
        };
        is_bare && (is_needed || !self.allocations.is_empty())
    }
}
