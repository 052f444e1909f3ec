//! Typed expressions.

use super::{Body, Call};
use crate::{MAX_NESTING, PrimExpr, Shape, TensorType, TupleType, Type, sizes};
use meshell_api::{DType, Error, ErrorKind, Result, text};
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A parameter or an assigned variable. It equals only its own clones, whatever its name.
#[derive(Clone, Debug)]
pub struct Var(Arc<(String, Type)>);

impl Var {
    /// A new variable.
    pub fn new(name: &str, ty: Type) -> Self {
        Self(Arc::new((name.to_owned(), ty)))
    }

    /// The name it prints with, unless another variable has taken it.
    pub fn name(&self) -> &str {
        &self.0.0
    }

    /// Its type.
    pub fn ty(&self) -> &Type {
        &self.0.1
    }
}

impl PartialEq for Var {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Var {}

impl Hash for Var {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

/// One element, already rounded to its constant's dtype.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool(bool),
    Int(i128),
    Float(f64),
}

/// The most operations in one expression, counting a shared one each time that it is used.
const MAX_NODES: usize = 200_000;

/// An expression with its type. Cloning is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr(Arc<Node>);

#[derive(Debug, PartialEq)]
struct Node {
    kind: ExprKind,
    ty: Type,
    depth: usize,
    count: usize,
}

/// The forms of an [`Expr`].
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// The use of a variable.
    Var(Var),
    /// A function of the module, by name.
    Global(Arc<str>),
    /// A tensor of the shape `()`, or a prim value, as the type says.
    Constant(Scalar),
    /// An `int64` prim value.
    Size(PrimExpr),
    /// `R.shape([...])`, whose extents are those of its type.
    Shape,
    /// `R.str(...)`.
    Str(Arc<str>),
    /// `(a, b)`.
    Tuple(Vec<Expr>),
    /// `tuple[index]`.
    TupleItem(Expr, usize),
    /// The call of an operator, or a [literal](Call::is_literal) that is written like one.
    Call(Call),
    /// The call of a function.
    Apply(Expr, Vec<Expr>),
    /// A check, when the program runs, that a value has this expression's type.
    MatchCast(Expr),
    /// A condition and its two branches.
    If(Expr, Box<[Body; 2]>),
}

impl ExprKind {
    /// The expressions directly inside, leaving out branches.
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Tuple(items) => items.iter().collect(),
            Self::TupleItem(only, _) | Self::MatchCast(only) | Self::If(only, _) => vec![only],
            Self::Call(call) => call.operands().collect(),
            Self::Apply(callee, arguments) => [callee].into_iter().chain(arguments).collect(),
            _ => vec![],
        }
    }

    fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Tuple(items) => items.iter_mut().collect(),
            Self::TupleItem(only, _) | Self::MatchCast(only) | Self::If(only, _) => vec![only],
            Self::Call(call) => call.operands_mut().collect(),
            Self::Apply(callee, arguments) => [callee].into_iter().chain(arguments).collect(),
            _ => vec![],
        }
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        let ty = var.ty().clone();
        Self::leaf(ExprKind::Var(var), ty)
    }
}

impl Expr {
    fn leaf(kind: ExprKind, ty: Type) -> Self {
        Self(Arc::new(Node { kind, ty, depth: 0, count: 1 }))
    }

    pub(crate) fn new(kind: ExprKind, ty: Type) -> Result<Self> {
        let (depth, count) = (kind.operands().iter()).fold((0, 1), |(depth, count), operand| {
            (depth.max(operand.0.depth + 1), count + operand.0.count)
        });
        if depth > MAX_NESTING || count > MAX_NODES {
            return Err(Error::value(format!(
                "an expression can nest {MAX_NESTING} deep and have {MAX_NODES} parts; \
                 assign some to variables"
            )));
        }
        Ok(Self(Arc::new(Node { kind, ty, depth, count })))
    }

    /// This expression with each operand replaced by one of the same type.
    pub(super) fn map_operands(&self, map: &mut dyn FnMut(&Self) -> Result<Self>) -> Result<Self> {
        let mut kind = self.kind().clone();
        for operand in kind.operands_mut() {
            *operand = map(operand)?;
        }
        Self::new(kind, self.ty().clone())
    }

    /// This expression with each operand replaced. If one changes its type, the type of the whole
    /// is inferred again.
    pub fn with_operands(&self, map: &mut dyn FnMut(&Self) -> Result<Self>) -> Result<Self> {
        let mut retyped = false;
        let mapped =
            self.map_operands(&mut |old| map(old).inspect(|new| retyped |= new.ty() != old.ty()))?;
        match mapped.kind() {
            _ if !retyped => Ok(mapped),
            ExprKind::Tuple(items) => Self::tuple(items.clone()),
            ExprKind::TupleItem(tuple, index) => tuple.item(*index as i64),
            ExprKind::Call(call) => {
                call.operator().call(call.arguments().map(|(_, given)| given.clone()).collect())
            }
            ExprKind::Apply(callee, arguments) => callee.apply(arguments.clone()),
            _ => Ok(mapped),
        }
    }

    /// This expression with each branch, if it is an `if`, replaced by one of the same type.
    pub(crate) fn with_branches(&self, map: &mut dyn FnMut(&Body) -> Result<Body>) -> Result<Self> {
        let ExprKind::If(condition, branches) = self.kind() else { return Ok(self.clone()) };
        let branches = Box::new([map(&branches[0])?, map(&branches[1])?]);
        Self::new(ExprKind::If(condition.clone(), branches), self.ty().clone())
    }

    /// A scalar constant. Fails unless `ty` is a prim type or has the shape `()`.
    pub fn constant(value: Scalar, ty: Type) -> Result<Self> {
        if !matches!(ty, Type::Prim(_)) && ty.shape() != Some(&Shape::Known(vec![])) {
            return Err(Error::value(format!("a scalar constant has the shape (), unlike {ty}")));
        }
        Ok(Self::leaf(ExprKind::Constant(value), ty))
    }

    /// A constant tensor of the type `ty`, whose extents must be numbers, and not 0.
    pub fn array(elements: Arc<[Scalar]>, ty: Type) -> Result<Self> {
        let size = ty.extents().into_iter().try_fold(1i64, |size, extent| match extent {
            PrimExpr::Int(extent) => size.checked_mul(*extent),
            _ => None,
        });
        if ty.extents().is_empty() || elements.is_empty() || size != Some(elements.len() as i64) {
            let count = text::count(elements.len(), "element");
            return Err(Error::value(format!("a constant of {count} cannot have the type {ty}")));
        }
        Ok(Self::leaf(ExprKind::Call(Call::array(elements)), ty))
    }

    /// The elements of this constant under another type of the same shape.
    pub(crate) fn retyped_constant(&self, ty: Type) -> Self {
        Self::leaf(self.kind().clone(), ty)
    }

    /// `R.dtype(dtype)`.
    pub fn dtype(dtype: DType) -> Self {
        Self::leaf(ExprKind::Call(Call::data_type(dtype)), Type::Any)
    }

    /// `R.null_value()`.
    pub fn null() -> Self {
        Self::leaf(ExprKind::Call(Call::null()), Type::Any)
    }

    /// The function that a module calls `name`.
    pub fn global(name: &str, ty: Type) -> Self {
        Self::leaf(ExprKind::Global(name.into()), ty)
    }

    /// A size as a prim value.
    pub fn size(size: PrimExpr) -> Self {
        Self::leaf(ExprKind::Size(size), Type::Prim(DType::Int64))
    }

    /// `R.shape(extents)`.
    pub fn shape(extents: Vec<PrimExpr>) -> Self {
        Self::leaf(ExprKind::Shape, Type::Shape(Shape::Known(extents)))
    }

    /// `R.str(text)`.
    pub fn string(text: &str) -> Self {
        Self::leaf(ExprKind::Str(text.into()), Type::Any)
    }

    /// `R.match_cast(self, ty)`. Fails if no value could pass.
    pub fn match_cast(&self, ty: Type) -> Result<Self> {
        if !may_match(&ty, self.ty()) {
            return Err(mismatch("R.match_cast can never succeed", &ty, self.ty()));
        }
        Self::new(ExprKind::MatchCast(self.clone()), ty)
    }

    /// A call of this function. The arguments' extents give the values of its symbolic sizes.
    pub fn apply(&self, arguments: Vec<Self>) -> Result<Self> {
        let Type::Callable(callable) = self.ty() else {
            return Err(Error::wrong_type(format!(
                "{self} has the type {}, not R.Callable; a T.prim_func is called by R.call_tir",
                self.ty()
            )));
        };
        if callable.params().len() != arguments.len() {
            let wanted = text::count(callable.params().len(), "argument");
            let message = format!("{self} takes {wanted}, not {}", arguments.len());
            return Err(Error::wrong_type(message));
        }
        let pairs = || callable.params().iter().zip(arguments.iter().map(Self::ty));
        let mut values = HashMap::new();
        pairs().for_each(|(param, given)| match_sizes(param, given, &mut values));
        let value_of = |name: &str| values.get(name).map(|&size| size.clone());
        for (place, (param, given)) in (1..).zip(pairs()) {
            if !may_match(&param.substituted(&value_of), given) {
                let problem = format!("argument {place} of {self} has the wrong type");
                return Err(mismatch(&problem, param, given));
            }
        }
        let result = callable.result().substituted(&value_of);
        Self::new(ExprKind::Apply(self.clone(), arguments), result)
    }

    /// Whether it computes a value, and so is assigned to a variable before it is an operand.
    pub(crate) fn is_step(&self) -> bool {
        use ExprKind::{Apply, Call, If, MatchCast, TupleItem};
        match self.kind() {
            Call(call) => !call.is_literal(),
            other => matches!(other, TupleItem(..) | Apply(..) | MatchCast(_) | If(..)),
        }
    }

    /// Whether it is a constant, with or without axes.
    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.kind(), ExprKind::Constant(_)) || self.elements().is_some()
    }

    /// Whether evaluating it has no side effect, leaving out its operands and branches.
    pub fn is_pure(&self) -> bool {
        match self.kind() {
            ExprKind::Call(call) => call.operator().pure,
            ExprKind::Apply(callee, _) => matches!(callee.ty(), Type::Callable(ty) if ty.pure),
            _ => true,
        }
    }

    /// A tuple of `items`.
    pub fn tuple(items: Vec<Self>) -> Result<Self> {
        let ty = TupleType::new(items.iter().map(|item| item.ty().clone()).collect())?;
        Self::new(ExprKind::Tuple(items), Type::Tuple(ty))
    }

    /// Item `index` of this tuple; a negative one counts from the last.
    pub fn item(&self, index: i64) -> Result<Self> {
        let Type::Tuple(tuple) = self.ty() else {
            let message = format!("only a tuple can be indexed, and this is {}", self.ty());
            return Err(Error::wrong_type(message));
        };
        let length = tuple.fields().len();
        let position = usize::try_from(if index < 0 { index + length as i64 } else { index });
        match (position, self.kind()) {
            (Ok(position), ExprKind::Tuple(items)) if position < length => {
                Ok(items[position].clone())
            }
            (Ok(position), _) if position < length => Self::new(
                ExprKind::TupleItem(self.clone(), position),
                tuple.fields()[position].clone(),
            ),
            _ => Err(Error::new(
                ErrorKind::Index,
                format!("index {index} is outside a tuple of {}", text::count(length, "item")),
            )),
        }
    }

    /// Which form this is.
    pub fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    /// The type of its value.
    pub fn ty(&self) -> &Type {
        &self.0.ty
    }
}

/// Whether some value could have both types.
pub(super) fn may_match(a: &Type, b: &Type) -> bool {
    fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.zip(b).is_none_or(|(a, b)| a == b)
    }
    let shapes_agree = || match (a.shape(), b.shape()) {
        (Some(Shape::Known(a)), Some(Shape::Known(b))) if a.len() == b.len() => {
            a.iter().zip(b).all(|(a, b)| sizes::equal(a, b) != Some(false))
        }
        (a, b) => agree(a.and_then(Shape::ndim), b.and_then(Shape::ndim)),
    };
    let tensors_agree = |a: &TensorType, b: &TensorType| {
        agree(a.dtype, b.dtype) && agree(a.vdevice.as_ref(), b.vdevice.as_ref()) && shapes_agree()
    };
    match (a, b) {
        (Type::Any, _) | (_, Type::Any) => true,
        (Type::Shape(_), Type::Shape(_)) => shapes_agree(),
        (Type::Tensor(a), Type::Tensor(b)) => tensors_agree(a, b),
        (Type::DTensor(a), Type::DTensor(b)) => {
            (a.mesh(), a.placement()) == (b.mesh(), b.placement())
                && tensors_agree(a.tensor(), b.tensor())
        }
        (Type::Tuple(a), Type::Tuple(b)) => {
            a.fields().len() == b.fields().len()
                && a.fields().iter().zip(b.fields()).all(|(a, b)| may_match(a, b))
        }
        (Type::Callable(a), Type::Callable(b)) => a.params().len() == b.params().len(),
        _ => a == b,
    }
}

/// Notes the first extent of `given` that stands where `param` has each symbolic size.
pub(crate) fn match_sizes<'a>(
    param: &'a Type,
    given: &'a Type,
    values: &mut HashMap<&'a str, &'a PrimExpr>,
) {
    if let (Type::Tuple(params), Type::Tuple(given)) = (param, given) {
        params.fields().iter().zip(given.fields()).for_each(|(a, b)| match_sizes(a, b, values));
    }
    if let (Some(Shape::Known(wanted)), Some(Shape::Known(given))) = (param.shape(), given.shape())
    {
        for pair in wanted.iter().zip(given) {
            if let (PrimExpr::Var(name), size) = pair {
                values.entry(name).or_insert(size);
            }
        }
    }
}

pub(super) fn mismatch(problem: &str, declared: &Type, found: &Type) -> Error {
    Error::wrong_type(format!("{problem}\n  declared  {declared}\n  found     {found}"))
}
