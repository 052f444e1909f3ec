//! Constants. The elements of an array are little-endian bytes, and a float narrower than
//! `float32` is stored as one, which is exact.

use super::item::{Item, form};
use super::types::Plain;
use crate::relax::{Expr, Scalar};
use crate::{Type, tir};
use meshell_api::{DType, Error, Result};

fn mistyped(ty: &Type) -> Error {
    Error::value(format!("a constant does not have its type, {ty}"))
}

fn dtype_of(ty: &Type) -> Result<DType> {
    match ty {
        Type::Prim(dtype) => Ok(*dtype),
        _ => ty.tensor().and_then(|tensor| tensor.dtype).ok_or_else(|| mistyped(ty)),
    }
}

fn stored_size(dtype: DType) -> usize {
    if dtype.is_float() { dtype.size().max(4) } else { dtype.size() }
}

pub fn write_scalar(value: Scalar, ty: &Type) -> Item<'_> {
    match value {
        Scalar::Bool(value) => form!("constant", value, ty.write()),
        Scalar::Int(value) => form!("constant", value, ty.write()),
        Scalar::Float(value) => form!("constant", value, ty.write()),
    }
}

pub fn read_scalar(value: &Item, ty: Type) -> Result<Expr> {
    let dtype = dtype_of(&ty)?;
    let value = match *value {
        Item::Bool(value) if dtype == DType::Bool => Scalar::Bool(value),
        Item::Float(value) if dtype.is_float() => Scalar::Float(value),
        Item::Int(value) if dtype.is_signed_int() || dtype.is_unsigned_int() => {
            tir::Expr::int(value, dtype).map(|_| Scalar::Int(value))?
        }
        _ => return Err(mistyped(&ty)),
    };
    Expr::constant(value, ty)
}

pub fn write_array<'a>(elements: &[Scalar], ty: &'a Type) -> Result<Item<'a>> {
    let size = stored_size(dtype_of(ty)?);
    let mut bytes = Vec::with_capacity(size * elements.len());
    for element in elements {
        let bits: u64 = match *element {
            Scalar::Bool(value) => value.into(),
            Scalar::Int(value) => value as u64,
            Scalar::Float(value) if size == 4 => (value as f32).to_bits().into(),
            Scalar::Float(value) => value.to_bits(),
        };
        bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
    }
    Ok(form!("array", Item::Bytes(bytes.into()), ty.write()))
}

pub fn read_array(bytes: &[u8], ty: Type) -> Result<Expr> {
    let dtype = dtype_of(&ty)?;
    let size = stored_size(dtype);
    if !bytes.len().is_multiple_of(size) {
        return Err(mistyped(&ty));
    }
    let element = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * size;
        match dtype {
            DType::Bool => Scalar::Bool(bits != 0),
            DType::Float64 => Scalar::Float(f64::from_bits(bits)),
            _ if dtype.is_float() => Scalar::Float(f32::from_bits(bits as u32).into()),
            _ if dtype.is_unsigned_int() => Scalar::Int(bits.into()),
            _ => Scalar::Int(((bits << unused).cast_signed() >> unused).into()),
        }
    };
    Expr::array(bytes.chunks_exact(size).map(element).collect(), ty)
}
