//! How each dtype is spelt, stored and converted.
//!
//! A float of under 32 bits is computed as an `f32` that is rounded after each operation. A
//! signed integer may be held in a wider type than its own.

use meshell_api::DType;

/// The type in which values are computed.
pub fn computed(dtype: DType) -> &'static str {
    if dtype.is_narrow_float() { "f32" } else { stored(dtype) }
}

/// The type of a buffer's elements.
pub fn stored(dtype: DType) -> &'static str {
    match dtype {
        DType::Int8 => "i8",
        DType::Int16 => "i16",
        DType::Int32 => "i32",
        DType::Int64 => "i64",
        DType::Bool | DType::UInt8 | DType::Float8E4M3Fn | DType::Float8E5M2 => "u8",
        DType::UInt16 | DType::Float16 | DType::BFloat16 => "u16",
        DType::UInt32 => "u32",
        DType::UInt64 => "u64",
        DType::Float32 => "f32",
        DType::Float64 => "f64",
    }
}

/// A type in which arithmetic on an integer dtype wraps around.
pub fn wrapping(dtype: DType) -> &'static str {
    if dtype.size() == 8 { "u64" } else { "u32" }
}

/// The value of an element.
pub fn unpack(dtype: DType, element: &str) -> String {
    match dtype {
        DType::Bool => format!("{element} != 0"),
        _ if dtype.is_narrow_float() => format!("unpack_{dtype}({element})"),
        _ => element.to_owned(),
    }
}

/// The element for a value.
pub fn pack(dtype: DType, value: &str) -> String {
    if dtype.is_narrow_float() { format!("pack_{dtype}({value})") } else { value.to_owned() }
}

/// The result of an operation as a value of `dtype`.
pub fn rounded(dtype: DType, result: &str) -> String {
    match dtype {
        DType::Bool => format!("({result}) != 0"),
        _ => unpack(dtype, &pack(dtype, result)),
    }
}

/// `value`, which is a name or a constant, converted.
pub fn cast(from: DType, to: DType, value: &str) -> String {
    let exact = format!("({}){value}", computed(from));
    match to {
        DType::Bool => format!("{value} != 0"),
        _ if to.is_narrow_float() && computed(from) != "f32" => {
            rounded(to, &format!("round_to_odd({exact})"))
        }
        _ if to.is_float() || !from.is_float() => rounded(to, &exact),
        DType::UInt64 => format!("TO_U64({value})"),
        DType::Int64 | DType::UInt32 => format!("TO_I64({value})"),
        _ => format!("TO_I32({value})"),
    }
}

pub fn int(dtype: DType, value: i128) -> String {
    match value {
        _ if i32::try_from(value).is_ok() => format!("(({}){value})", computed(dtype)),
        _ => format!("(({}){}ull)", computed(dtype), value as u64),
    }
}

/// An `f64` constant.
pub fn float(value: f64) -> String {
    if value.is_finite() {
        format!("({value:e})")
    } else {
        format!("f64_of({:#x}ull)", value.to_bits())
    }
}
