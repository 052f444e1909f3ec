//! Element types and devices.

use crate::{Error, ErrorKind};
use std::fmt;
use std::str::FromStr;

/// The type of a tensor's elements. The float8 types can be stored and converted only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum DType {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float16,
    BFloat16,
    Float32,
    Float64,
    Float8E4M3Fn,
    Float8E5M2,
}

impl DType {
    /// Every dtype, in the order of [`DType::code`].
    pub const ALL: [DType; 15] = [
        Self::Bool,
        Self::Int8,
        Self::Int16,
        Self::Int32,
        Self::Int64,
        Self::UInt8,
        Self::UInt16,
        Self::UInt32,
        Self::UInt64,
        Self::Float16,
        Self::BFloat16,
        Self::Float32,
        Self::Float64,
        Self::Float8E4M3Fn,
        Self::Float8E5M2,
    ];

    /// The name that NumPy and TVM use.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::UInt8 => "uint8",
            Self::UInt16 => "uint16",
            Self::UInt32 => "uint32",
            Self::UInt64 => "uint64",
            Self::Float16 => "float16",
            Self::BFloat16 => "bfloat16",
            Self::Float32 => "float32",
            Self::Float64 => "float64",
            Self::Float8E4M3Fn => "float8_e4m3fn",
            Self::Float8E5M2 => "float8_e5m2",
        }
    }

    /// Bytes in one element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::Int8 | Self::UInt8 | Self::Float8E4M3Fn | Self::Float8E5M2 => 1,
            Self::Int16 | Self::UInt16 | Self::Float16 | Self::BFloat16 => 2,
            Self::Int32 | Self::UInt32 | Self::Float32 => 4,
            Self::Int64 | Self::UInt64 | Self::Float64 => 8,
        }
    }

    /// Whether this is a floating-point type of any width.
    pub const fn is_float(self) -> bool {
        self.is_float8()
            || matches!(self, Self::Float16 | Self::BFloat16 | Self::Float32 | Self::Float64)
    }

    /// Whether this is one of the storage-only 8-bit floats.
    pub const fn is_float8(self) -> bool {
        matches!(self, Self::Float8E4M3Fn | Self::Float8E5M2)
    }

    /// Whether this is a float of fewer bits than `float32`.
    pub const fn is_narrow_float(self) -> bool {
        self.is_float() && self.size() < 4
    }

    /// `float32` for a narrow float, whose sums and products are kept in that; any other as it is.
    pub const fn widened(self) -> Self {
        if self.is_narrow_float() { Self::Float32 } else { self }
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed_int(self) -> bool {
        matches!(self, Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
    }

    /// Whether this is an unsigned integer type; `bool` is not.
    pub const fn is_unsigned_int(self) -> bool {
        matches!(self, Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64)
    }

    /// A small number that stands for this dtype in messages.
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// The inverse of [`DType::code`].
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.get(usize::from(code)).copied()
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Error::new(ErrorKind::Type, format!("unknown dtype {name:?}; the dtypes are {known}"))
        })
    }
}

/// Where a tensor lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Device {
    /// Host memory. The number only tells workers or virtual devices apart.
    Cpu(u32),
    /// The memory of one CUDA GPU.
    Cuda(u32),
}

impl Device {
    /// The number after the colon in `cpu:0`.
    pub const fn index(self) -> u32 {
        let (Self::Cpu(index) | Self::Cuda(index)) = self;
        index
    }

    /// The word before the colon in `cpu:0`.
    pub const fn kind(self) -> &'static str {
        match self {
            Self::Cpu(_) => "cpu",
            Self::Cuda(_) => "cuda",
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind(), self.index())
    }
}
