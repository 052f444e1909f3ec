//! Variables, buffers and scalar expressions.

use crate::{BinaryOp, PrimExpr};
use meshell_api::{DType, Error, Result};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The most nodes in one expression, counting a shared operand at each use.
const MAX_NODES: usize = 20_000;

/// A scalar variable.
#[derive(Clone, Debug)]
pub struct Var(Arc<(String, DType)>);

#[allow(missing_docs)]
impl Var {
    pub fn new(name: &str, dtype: DType) -> Self {
        Self(Arc::new((name.to_owned(), dtype)))
    }

    pub fn name(&self) -> &str {
        &self.0.0
    }

    pub fn dtype(&self) -> DType {
        self.0.1
    }
}

/// A dense array in row-major order.
#[derive(Clone, Debug)]
pub struct Buffer(Arc<BufferData>);

#[derive(Debug)]
struct BufferData {
    name: String,
    shape: Vec<Expr>,
    dtype: DType,
    scope: String,
}

#[allow(missing_docs)]
impl Buffer {
    /// `scope` is the kind of memory, such as `global` or `shared`.
    pub fn new(name: &str, shape: Vec<Expr>, dtype: DType, scope: &str) -> Self {
        Self(Arc::new(BufferData { name: name.to_owned(), shape, dtype, scope: scope.to_owned() }))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn shape(&self) -> &[Expr] {
        &self.0.shape
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    pub fn scope(&self) -> &str {
        &self.0.scope
    }
}

macro_rules! compared_by_identity {
    ($($type:ty),*) => {$(
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                Arc::ptr_eq(&self.0, &other.0)
            }
        }

        impl Eq for $type {}

        impl Hash for $type {
            fn hash<H: Hasher>(&self, state: &mut H) {
                Arc::as_ptr(&self.0).hash(state);
            }
        }
    )*};
}
compared_by_identity!(Var, Buffer);

/// A scalar expression. Two are equal if they are the same operations on the same variables.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr(Arc<Node>);

#[derive(Debug, PartialEq)]
struct Node {
    dtype: DType,
    depth: usize,
    count: usize,
    kind: ExprKind,
}

/// What an [`Expr`] computes.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// An integer, or a bool as 0 or 1.
    Int(i128),
    /// A number, not yet rounded to its dtype.
    Float(f64),
    /// A variable.
    Var(Var),
    /// An element of a buffer.
    Load(Buffer, Vec<Expr>),
    /// A conversion to the expression's dtype.
    Cast(Expr),
    /// An operation on two values of one dtype.
    Binary(Op, [Expr; 2]),
    /// The opposite of a condition.
    Not(Expr),
    /// A condition and two values, both of which may be computed.
    Select([Expr; 3]),
    /// A condition and two values, of which only the chosen one is computed.
    IfThenElse([Expr; 3]),
    /// A function of values of one dtype.
    Call(Intrinsic, Vec<Expr>),
}

/// An operation on two values. `Div` and `Mod` are C's; `FloorDiv` and `FloorMod` are Python's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    FloorDiv,
    FloorMod,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
}

/// A math or bitwise function, by the name that it has in `T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intrinsic(pub(super) &'static str);

impl Intrinsic {
    /// Its name, such as `exp`.
    pub fn name(self) -> &'static str {
        self.0
    }
}

impl ExprKind {
    /// The expressions directly inside this one.
    pub fn operands(&self) -> &[Expr] {
        match self {
            Self::Int(_) | Self::Float(_) | Self::Var(_) => &[],
            Self::Cast(operand) | Self::Not(operand) => std::slice::from_ref(operand),
            Self::Binary(_, operands) => operands,
            Self::Select(operands) | Self::IfThenElse(operands) => operands,
            Self::Load(_, operands) | Self::Call(_, operands) => operands,
        }
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        Self::leaf(var.dtype(), ExprKind::Var(var))
    }
}

impl Expr {
    pub(super) fn leaf(dtype: DType, kind: ExprKind) -> Self {
        Self(Arc::new(Node { dtype, depth: 1, count: 1, kind }))
    }

    pub(super) fn node(dtype: DType, kind: ExprKind) -> Result<Self> {
        let operands = kind.operands().iter();
        let depth = 1 + operands.clone().map(|operand| operand.0.depth).max().unwrap_or(0);
        let count = 1 + operands.map(|operand| operand.0.count).sum::<usize>();
        if depth > crate::MAX_NESTING || count > MAX_NODES {
            return Err(Error::value(format!(
                "an expression can be {} operations deep and have {MAX_NODES} terms",
                crate::MAX_NESTING
            )));
        }
        Ok(Self(Arc::new(Node { dtype, depth, count, kind })))
    }

    /// What it computes.
    pub fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    /// The type of its value.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// Its value, if it is an integer or a bool constant.
    pub fn as_int(&self) -> Option<i128> {
        if let ExprKind::Int(value) = self.kind() { Some(*value) } else { None }
    }

    /// The variable that it is, if it is one.
    pub fn as_var(&self) -> Option<&Var> {
        if let ExprKind::Var(var) = self.kind() { Some(var) } else { None }
    }

    /// Visits every expression in this one, operands first.
    pub fn walk(&self, visit: &mut dyn FnMut(&Expr)) {
        self.kind().operands().iter().for_each(|operand| operand.walk(visit));
        visit(self);
    }

    /// Exactly this expression, but reading other buffers of the same dtypes and ranks.
    pub(crate) fn with_buffers(&self, replace: &dyn Fn(&Buffer) -> Buffer) -> Self {
        let mut kind = self.kind().clone();
        let operands: &mut [Self] = match &mut kind {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Var(_) => return self.clone(),
            ExprKind::Load(buffer, indices) => {
                *buffer = replace(buffer);
                indices
            }
            ExprKind::Cast(operand) | ExprKind::Not(operand) => std::slice::from_mut(operand),
            ExprKind::Binary(_, operands) => operands,
            ExprKind::Select(operands) | ExprKind::IfThenElse(operands) => operands,
            ExprKind::Call(_, operands) => operands,
        };
        operands.iter_mut().for_each(|operand| *operand = operand.with_buffers(replace));
        Self(Arc::new(Node { kind, ..*self.0 }))
    }

    /// The same as a Relax size, with variables known by name, if it is arithmetic on integers.
    pub fn to_size(&self) -> Option<PrimExpr> {
        match self.kind() {
            _ if self.dtype().is_float() || self.dtype() == DType::Bool => None,
            ExprKind::Int(value) => i64::try_from(*value).ok().map(PrimExpr::Int),
            ExprKind::Var(var) => Some(PrimExpr::var(var.name())),
            ExprKind::Cast(operand) if self.dtype() == DType::Int64 => operand.to_size(),
            ExprKind::Binary(Op::Div, [left, right]) => {
                PrimExpr::truncating_div(left.to_size()?, right.to_size()?).ok()
            }
            ExprKind::Binary(op, [left, right]) => {
                let (op, _) = SIZE_OPS.iter().find(|(_, same)| same == op)?;
                PrimExpr::binary(*op, left.to_size()?, right.to_size()?).ok()
            }
            _ => None,
        }
    }

    /// A Relax size as an `int64` expression, given the variable for each name.
    pub fn from_size(size: &PrimExpr, var: &mut dyn FnMut(&str) -> Var) -> Result<Self> {
        match size {
            PrimExpr::Int(value) => Ok(Self::leaf(DType::Int64, ExprKind::Int((*value).into()))),
            PrimExpr::Var(name) => Ok(var(name).into()),
            PrimExpr::Binary(op, operands, spelling) => {
                let (_, op) = SIZE_OPS.iter().find(|(same, _)| same == op).expect("all are listed");
                let op = if *spelling == crate::Spelling::Div { &Op::Div } else { op };
                let [left, right] = &**operands;
                let operands = [Self::from_size(left, var)?, Self::from_size(right, var)?];
                Self::node(DType::Int64, ExprKind::Binary(*op, operands))
            }
        }
    }
}

const SIZE_OPS: [(BinaryOp, Op); 7] = [
    (BinaryOp::Add, Op::Add),
    (BinaryOp::Sub, Op::Sub),
    (BinaryOp::Mul, Op::Mul),
    (BinaryOp::FloorDiv, Op::FloorDiv),
    (BinaryOp::FloorMod, Op::FloorMod),
    (BinaryOp::Min, Op::Min),
    (BinaryOp::Max, Op::Max),
];
