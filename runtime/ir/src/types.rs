//! The types of Relax values.

use crate::{MAX_NESTING, PrimExpr, VDevice, sizes};
use meshell_api::{DTensorType, DType, Error, Mesh, Placement, Result};
use std::sync::Arc;

/// What is known of a value before the program runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// `R.Any`.
    Any,
    /// `R.Tensor(...)`.
    Tensor(TensorType),
    /// `R.DTensor(...)`.
    DTensor(DistType),
    /// `R.Tuple(...)`.
    Tuple(TupleType),
    /// `R.Shape(...)`.
    Shape(Shape),
    /// A number that is not a tensor: `T.int64`, or `R.Prim("int64")`.
    Prim(DType),
    /// `R.Callable(...)`.
    Callable(CallableType),
}

/// What is known of a tensor's shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Nothing.
    Unknown,
    /// Only the number of axes.
    Rank(usize),
    /// Each extent, as a number or symbolically.
    Known(Vec<PrimExpr>),
}

impl Shape {
    /// The extents, if they are all numbers.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        let Self::Known(extents) = self else { return None };
        let size = |extent: &PrimExpr| match extent {
            PrimExpr::Int(extent) => usize::try_from(*extent).ok(),
            _ => None,
        };
        extents.iter().map(size).collect()
    }

    fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unknown, _) => true,
            _ if self.ndim() != other.ndim() => false,
            (Self::Known(ours), Self::Known(theirs)) => {
                ours.iter().zip(theirs).all(|(a, b)| sizes::equal(a, b) == Some(true))
            }
            _ => matches!(self, Self::Rank(_)),
        }
    }

    fn join(&self, other: &Self) -> Self {
        match self.ndim() {
            _ if self.includes(other) => self.clone(),
            Some(ndim) if other.ndim() == Some(ndim) => Self::Rank(ndim),
            _ => Self::Unknown,
        }
    }

    /// The number of axes, if that is known.
    pub fn ndim(&self) -> Option<usize> {
        match self {
            Self::Unknown => None,
            Self::Rank(ndim) => Some(*ndim),
            Self::Known(extents) => Some(extents.len()),
        }
    }
}

/// The type of a tensor on one device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    /// As much of the shape as is known.
    pub shape: Shape,
    /// The type of the elements, if it is known.
    pub dtype: Option<DType>,
    /// Where it lives, if that is known.
    pub vdevice: Option<VDevice>,
}

impl TensorType {
    /// A tensor on no particular device.
    pub fn new(shape: Shape, dtype: Option<DType>) -> Self {
        Self { shape, dtype, vdevice: None }
    }

    fn join(&self, other: &Self) -> Self {
        Self {
            shape: self.shape.join(&other.shape),
            dtype: self.dtype.filter(|_| self.dtype == other.dtype),
            vdevice: self.vdevice.clone().filter(|_| self.vdevice == other.vdevice),
        }
    }

    fn includes(&self, other: &Self) -> bool {
        self.shape.includes(&other.shape)
            && (self.dtype.is_none() || self.dtype == other.dtype)
            && (self.vdevice.is_none() || self.vdevice == other.vdevice)
    }
}

/// The type of a distributed tensor. Unlike a [`DTensorType`], which describes a tensor that
/// exists, it may leave the shape or dtype open.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DistType {
    tensor: TensorType,
    mesh: Mesh,
    placement: Placement,
}

impl DistType {
    /// Fails unless `placement` suits both `mesh` and `tensor`.
    pub fn new(tensor: TensorType, mesh: Mesh, placement: Placement) -> Result<Self> {
        placement.check(&mesh, tensor.shape.ndim())?;
        Ok(Self { tensor, mesh, placement })
    }

    /// The type of the whole tensor.
    pub fn tensor(&self) -> &TensorType {
        &self.tensor
    }

    /// The devices that hold the tensor.
    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// What each mesh axis does to the tensor.
    pub fn placement(&self) -> &Placement {
        &self.placement
    }
}

impl From<&DTensorType> for DistType {
    fn from(ty: &DTensorType) -> Self {
        let extents = ty.shape().iter().map(|&extent| PrimExpr::Int(extent as i64)).collect();
        let tensor = TensorType::new(Shape::Known(extents), Some(ty.dtype()));
        Self { tensor, mesh: ty.mesh().clone(), placement: ty.placement().clone() }
    }
}

/// The type of a tuple.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TupleType {
    fields: Arc<[Type]>,
    depth: usize,
    /// Fields at all depths. They are shared, so a short program could otherwise make a type
    /// that takes for ever to print.
    total_fields: usize,
}

impl TupleType {
    /// The most fields in a tuple, counting those of the tuples inside it.
    pub const MAX_FIELDS: usize = 100_000;

    /// Fails past [`MAX_NESTING`] or [`Self::MAX_FIELDS`].
    pub fn new(fields: Vec<Type>) -> Result<Self> {
        let (mut depth, mut total_fields) = (1, fields.len());
        for field in &fields {
            if let Type::Tuple(inner) | Type::Callable(CallableType { signature: inner, .. }) =
                field
            {
                depth = depth.max(inner.depth + 1);
                total_fields += inner.total_fields;
            }
        }
        if depth > MAX_NESTING || total_fields > Self::MAX_FIELDS {
            return Err(Error::value(format!(
                "a tuple type can nest {MAX_NESTING} deep and have {} fields in all",
                Self::MAX_FIELDS
            )));
        }
        Ok(Self { fields: fields.into(), depth, total_fields })
    }

    /// The type of each item.
    pub fn fields(&self) -> &[Type] {
        &self.fields
    }
}

/// The type of a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallableType {
    /// The types of the parameters, then that of the result.
    signature: TupleType,
    /// Whether a call is free of side effects.
    pub pure: bool,
}

impl CallableType {
    /// Fails where a tuple of the same types would.
    pub fn new(mut params: Vec<Type>, result: Type, pure: bool) -> Result<Self> {
        params.push(result);
        Ok(Self { signature: TupleType::new(params)?, pure })
    }

    /// What it takes.
    pub fn params(&self) -> &[Type] {
        &self.signature.fields[..self.signature.fields.len() - 1]
    }

    /// What it returns.
    pub fn result(&self) -> &Type {
        &self.signature.fields[self.params().len()]
    }
}

impl Type {
    /// Whether every value of type `other` also has this type.
    pub fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Tensor(wide), Self::Tensor(narrow)) => wide.includes(narrow),
            (Self::DTensor(wide), Self::DTensor(narrow)) => {
                wide.tensor.includes(&narrow.tensor)
                    && (&wide.mesh, &wide.placement) == (&narrow.mesh, &narrow.placement)
            }
            (Self::Tuple(wide), Self::Tuple(narrow)) => {
                wide.fields.len() == narrow.fields.len()
                    && wide.fields().iter().zip(narrow.fields()).all(|(a, b)| a.includes(b))
            }
            (Self::Shape(wide), Self::Shape(narrow)) => wide.includes(narrow),
            _ => self == other,
        }
    }

    /// The narrowest type that includes both.
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self.includes(other) => self.clone(),
            _ if other.includes(self) => other.clone(),
            (Self::Shape(a), Self::Shape(b)) => Self::Shape(a.join(b)),
            (Self::Tensor(a), Self::Tensor(b)) => Self::Tensor(a.join(b)),
            (Self::DTensor(a), Self::DTensor(b))
                if (&a.mesh, &a.placement) == (&b.mesh, &b.placement) =>
            {
                Self::DTensor(DistType { tensor: a.tensor.join(&b.tensor), ..a.clone() })
            }
            (Self::Tuple(a), Self::Tuple(b)) if a.fields.len() == b.fields.len() => {
                let fields = a.fields().iter().zip(b.fields()).map(|(a, b)| a.join(b));
                TupleType::new(fields.collect()).map_or(Self::Any, Self::Tuple)
            }
            _ => Self::Any,
        }
    }

    /// Whether this is `R.Tuple()`, the type of a call made only for its effect.
    pub fn is_void(&self) -> bool {
        matches!(self, Self::Tuple(tuple) if tuple.fields.is_empty())
    }

    /// The tensor type of a tensor, or of the whole of a distributed one.
    pub fn tensor(&self) -> Option<&TensorType> {
        match self {
            Self::Tensor(tensor) | Self::DTensor(DistType { tensor, .. }) => Some(tensor),
            _ => None,
        }
    }

    /// The types of the tensors in a value of this type, with tuples flattened.
    pub fn tensors(&self) -> Vec<&Self> {
        match self {
            Self::Tuple(tuple) => tuple.fields().iter().flat_map(Self::tensors).collect(),
            _ => self.tensor().map(|_| self).into_iter().collect(),
        }
    }

    /// With each of its [`tensors`](Self::tensors) replaced, in order.
    pub fn map_tensors(&self, map: &mut dyn FnMut(&TensorType) -> Result<Self>) -> Result<Self> {
        match self {
            Self::Tuple(tuple) => {
                let fields = tuple.fields().iter().map(|field| field.map_tensors(map));
                TupleType::new(fields.collect::<Result<_>>()?).map(Self::Tuple)
            }
            _ => self.tensor().map_or_else(|| Ok(self.clone()), map),
        }
    }

    /// The shape of a tensor, or the value of a shape.
    pub fn shape(&self) -> Option<&Shape> {
        match self {
            Self::Shape(shape) => Some(shape),
            _ => self.tensor().map(|tensor| &tensor.shape),
        }
    }

    /// The known extents in this type, in the order they print.
    pub fn extents(&self) -> Vec<&PrimExpr> {
        match (self, self.shape()) {
            (Self::Tuple(tuple) | Self::Callable(CallableType { signature: tuple, .. }), _) => {
                tuple.fields().iter().flat_map(Self::extents).collect()
            }
            (_, Some(Shape::Known(extents))) => extents.iter().collect(),
            _ => vec![],
        }
    }

    /// With each symbolic size replaced. A shape with one that has no replacement keeps only its
    /// rank. The sizes of a callable are its own, and stay.
    pub fn substituted(&self, value_of: &dyn Fn(&str) -> Option<PrimExpr>) -> Self {
        let mut ty = self.clone();
        match &mut ty {
            Self::Shape(shape)
            | Self::Tensor(TensorType { shape, .. })
            | Self::DTensor(DistType { tensor: TensorType { shape, .. }, .. }) => {
                if let Shape::Known(extents) = shape {
                    let known = extents.iter().map(|extent| sizes::substituted(extent, value_of));
                    let known: Option<_> = known.collect();
                    *shape = known.map_or(Shape::Rank(extents.len()), Shape::Known);
                }
            }
            Self::Tuple(tuple) => {
                tuple.fields = tuple.fields.iter().map(|ty| ty.substituted(value_of)).collect();
            }
            Self::Any | Self::Prim(_) | Self::Callable(_) => {}
        }
        ty
    }
}
