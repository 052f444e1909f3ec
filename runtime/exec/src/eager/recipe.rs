//! The part of a plan that goes to the workers, with every call. It takes a few dozen bytes, and
//! leaves a worker nothing to remember that an interrupt or a restart could lose.

use super::{Pick, Routine};
use meshell_api::{AxisPlacement, DTensorType, DType, Error, Mesh, Placement, Result, TensorAxis};
use meshell_ir::relax::Argument;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Recipe {
    pub mesh_shape: Vec<usize>,
    pub device_ids: Vec<usize>,
    pub sources: Vec<Reading>,
    pub work: Work,
}

/// How a worker reads one operand.
#[derive(Serialize, Deserialize)]
pub(super) enum Reading {
    /// As a tensor of the dtype with this code.
    Number(u8),
    /// All that it holds.
    Whole(Form),
    /// The part of what it holds under the first form that it would hold under the second.
    Part(Form, Form),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Work {
    Compute(Computation),
    Assign(Vec<Pick>),
    /// A view with the axes in this order.
    Transpose(Vec<usize>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Computation {
    pub operator: String,
    pub attributes: Vec<Attribute>,
    /// What runs in the place of the operator.
    pub routine: Option<Routine>,
    pub operands: Vec<Slot>,
    pub results: Vec<Form>,
    pub gives_tuple: bool,
    /// Whether it is a `take` along an axis that is cut.
    pub is_lookup: bool,
    /// Whether narrow floats are kept as float32 until the workers' results are combined.
    pub widens: bool,
    /// The count that makes a term of a mean out of a sum.
    pub divisor: Option<f64>,
    /// The code of a reduction, and the mesh axes along which it is made.
    pub combination: Option<(u8, Vec<usize>)>,
}

/// Where an operand comes from.
#[derive(Serialize, Deserialize)]
pub(super) enum Slot {
    None,
    /// The next of the sources.
    Source,
    /// The shape of the worker's part of the result.
    ResultShape,
    Bool(bool),
    Int(i64),
    Float(f64),
    List(Vec<Slot>),
}

#[derive(Hash, Serialize, Deserialize)]
pub(super) enum Attribute {
    None,
    Int(i64),
    Ints(Vec<i64>),
    FloatBits(u64),
    Bool(bool),
    Str(String),
    DType(u8),
}

/// A DTensor's type without its mesh.
#[derive(Serialize, Deserialize)]
pub(super) struct Form {
    dtype: u8,
    shape: Vec<usize>,
    /// 0 for `R`, 1 for `P`, and `k + 2` for `S[k]`.
    placement: Vec<usize>,
}

pub(super) fn malformed() -> Error {
    Error::wrong_type("the functions of eager DTensors are for meshell's own use")
}

pub(super) fn dtype(code: u8) -> Result<DType> {
    DType::from_code(code).ok_or_else(malformed)
}

impl Recipe {
    pub fn encode(mesh: &Mesh, sources: Vec<Reading>, work: Work) -> Vec<u8> {
        let (mesh_shape, device_ids) = (mesh.shape().to_vec(), mesh.device_ids().to_vec());
        postcard::to_extend(&Self { mesh_shape, device_ids, sources, work }, Vec::new())
            .expect("plain data can always be written to memory")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes).map_err(|_| malformed())
    }
}

impl Attribute {
    pub fn of(argument: &Argument) -> Self {
        match argument {
            Argument::Int(value) => Self::Int(*value),
            Argument::Ints(values) => Self::Ints(values.clone()),
            Argument::Float(value) => Self::FloatBits(value.to_bits()),
            Argument::Bool(value) => Self::Bool(*value),
            Argument::Str(value) => Self::Str(value.clone()),
            Argument::DType(value) => Self::DType(value.code()),
            _ => Self::None,
        }
    }

    pub fn argument(&self) -> Result<Argument> {
        Ok(match self {
            Self::None => Argument::None,
            Self::Int(value) => Argument::Int(*value),
            Self::Ints(values) => Argument::Ints(values.clone()),
            Self::FloatBits(bits) => Argument::Float(f64::from_bits(*bits)),
            Self::Bool(value) => Argument::Bool(*value),
            Self::Str(value) => Argument::Str(value.clone()),
            Self::DType(code) => Argument::DType(dtype(*code)?),
        })
    }
}

impl Form {
    pub fn of(ty: &DTensorType) -> Self {
        let placement = ty.placement().axes().iter().map(|entry| match entry {
            AxisPlacement::Replicate => 0,
            AxisPlacement::Partial => 1,
            AxisPlacement::Shard(TensorAxis(axis)) => axis + 2,
        });
        Self {
            dtype: ty.dtype().code(),
            shape: ty.shape().to_vec(),
            placement: placement.collect(),
        }
    }

    pub fn on(&self, mesh: &Mesh) -> Result<DTensorType> {
        let entries = self.placement.iter().map(|&code| match code {
            0 => AxisPlacement::Replicate,
            1 => AxisPlacement::Partial,
            _ => AxisPlacement::Shard(TensorAxis(code - 2)),
        });
        let placement = Placement::new(entries.collect());
        DTensorType::new(&self.shape, dtype(self.dtype)?, mesh.clone(), placement)
    }
}
