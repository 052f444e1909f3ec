//! The Rust type of each dtype's elements, and the conversions between them.

use crate::Scalar;
use crate::float8::{E4M3Fn, E5M2};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use meshell_api::DType;

/// A Rust type that a tensor's elements can be read and written as.
///
/// # Safety
/// The type has no padding, any bytes are a valid value, and its size is `DTYPE.size()`.
pub unsafe trait Element: Copy + Default + 'static {
    /// The dtype with this representation.
    const DTYPE: DType;

    /// The exact value.
    fn to_scalar(self) -> Scalar;

    /// Converts as `astype` does, and says whether an integer type could not hold the value.
    fn convert(value: Scalar) -> (Self, bool);
}

/// A bool element. Files and other processes may hold any byte, and all but zero are true.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(crate) struct Bool(u8);

impl Bool {
    #[inline(always)]
    pub fn new(value: bool) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    pub fn get(self) -> bool {
        self.0 != 0
    }
}

macro_rules! element {
    ($rust:ty, $dtype:ident, |$x:ident| $to:expr, |$value:ident| $from:expr) => {
        // SAFETY: a primitive number of the dtype's size, or a transparent wrapper of one.
        unsafe impl Element for $rust {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn to_scalar(self) -> Scalar {
                let $x = self;
                $to
            }

            #[inline(always)]
            fn convert($value: Scalar) -> (Self, bool) {
                $from
            }
        }
    };
}

macro_rules! int_elements {
    ($($rust:ty: $dtype:ident through $wide:ty),*) => {$(
        element!($rust, $dtype, |x| Scalar::Int(x.into()), |value| match value {
            Scalar::Bool(value) => (value.into(), false),
            Scalar::Int(value) => (value as Self, Self::try_from(value).is_err()),
            Scalar::Float(value) => {
                let (low, high) = (Self::MIN as f64, Self::MAX as f64 + 1.0);
                if value - low > -1.0 && value < high {
                    (value as Self, false)
                } else if value.abs() < -(<$wide>::MIN as f64) {
                    (value as $wide as Self, true)
                } else {
                    // What x86 gives, and so NumPy, when even the wide type cannot hold it.
                    (<$wide>::MIN as Self, true)
                }
            }
        });
    )*};
}
int_elements!(i8: Int8 through i32, i16: Int16 through i32, i32: Int32 through i32);
int_elements!(u8: UInt8 through i32, u16: UInt16 through i32, u32: UInt32 through i64);
int_elements!(i64: Int64 through i64, u64: UInt64 through i64);

macro_rules! narrow_float_elements {
    ($($rust:ty: $dtype:ident by $narrow:ident),*) => {$(
        element!($rust, $dtype, |x| Scalar::Float(x.to_f32().into()), |value| {
            (Self::from_f32($narrow(value)), false)
        });
    )*};
}
// `ml_dtypes` rounds twice, through float32; NumPy's float16 rounds once.
narrow_float_elements!(f16: Float16 by to_odd_f32, bf16: BFloat16 by to_f32);
narrow_float_elements!(E4M3Fn: Float8E4M3Fn by to_f32, E5M2: Float8E5M2 by to_f32);

element!(Bool, Bool, |x| Scalar::Bool(x.get()), |value| (Bool::new(value.is_true()), false));
element!(f32, Float32, |x| Scalar::Float(x.into()), |value| (to_f32(value), false));
element!(f64, Float64, |x| Scalar::Float(x), |value| (value.to_f64(), false));

#[inline(always)]
fn to_f32(value: Scalar) -> f32 {
    match value {
        Scalar::Int(value) => value as f32,
        _ => value.to_f64() as f32,
    }
}

/// Rounds to the neighbour whose last bit is odd, so that a second rounding is still correct.
fn to_odd_f32(value: Scalar) -> f32 {
    let exact = value.to_f64();
    let near = exact as f32;
    if !near.is_finite() || f64::from(near) == exact || near.to_bits() & 1 == 1 {
        near
    } else if f64::from(near) < exact {
        near.next_up()
    } else {
        near.next_down()
    }
}

/// Evaluates `$body` with `$T` as the element type of `$dtype`, if that is one of those listed.
macro_rules! match_dtype {
    ($dtype:expr, [$($variant:ident: $rust:ty),*],
     $T:ident => $body:expr $(, else $other:expr)?) => {
        match $dtype {
            $(meshell_api::DType::$variant => {
                type $T = $rust;
                $body
            })*
            $(_ => $other,)?
        }
    };
}

/// [`match_dtype`] for the integer types, and any others listed.
macro_rules! match_int {
    ($dtype:expr, [$($more:tt)*], $($rest:tt)*) => {
        $crate::element::match_dtype!($dtype, [
            Int8: i8, Int16: i16, Int32: i32, Int64: i64,
            UInt8: u8, UInt16: u16, UInt32: u32, UInt64: u64 $($more)*
        ], $($rest)*)
    };
}

/// [`match_dtype`] for every dtype.
macro_rules! match_any {
    ($dtype:expr, $($rest:tt)*) => {
        $crate::element::match_int!($dtype, [,
            Bool: $crate::element::Bool, Float16: half::f16, BFloat16: half::bf16,
            Float32: f32, Float64: f64,
            Float8E4M3Fn: $crate::float8::E4M3Fn, Float8E5M2: $crate::float8::E5M2
        ], $($rest)*)
    };
}

/// Evaluates `$body` with `$T` as the unsigned integer of `$size` bytes, to move elements as bits.
macro_rules! match_size {
    ($size:expr, $T:ident => $body:expr) => {
        $crate::element::match_dtype!(
            $crate::element::unsigned_of_size($size),
            [UInt8: u8, UInt16: u16, UInt32: u32], $T => $body,
            else { type $T = u64; $body }
        )
    };
}
pub(crate) use {match_dtype, match_int, match_size};

pub(crate) fn unsigned_of_size(size: usize) -> DType {
    match size {
        1 => DType::UInt8,
        2 => DType::UInt16,
        4 => DType::UInt32,
        _ => DType::UInt64,
    }
}

/// Views aligned bytes as elements.
#[inline(always)]
pub(crate) fn typed<T: Element>(bytes: &[u8]) -> &[T] {
    // SAFETY: any bytes are valid elements.
    let (before, elements, _) = unsafe { bytes.align_to() };
    assert!(before.is_empty(), "tensor data is aligned");
    elements
}

/// [`typed`], to write.
#[inline(always)]
pub(crate) fn typed_mut<T: Element>(bytes: &mut [u8]) -> &mut [T] {
    // SAFETY: any bytes are valid elements, and elements have no padding.
    let (before, elements, _) = unsafe { bytes.align_to_mut() };
    assert!(before.is_empty(), "tensor data is aligned");
    elements
}

pub(crate) fn bytes_of<T: Element>(elements: &[T]) -> &[u8] {
    // SAFETY: elements have no padding.
    unsafe { elements.align_to().1 }
}

pub(crate) fn bytes_of_mut<T: Element>(elements: &mut [T]) -> &mut [u8] {
    // SAFETY: elements have no padding, and any bytes are valid elements.
    unsafe { elements.align_to_mut().1 }
}

/// Converts a run of elements, and says whether any did not fit an integer type.
pub(crate) type Cast = fn(&[u8], &mut [u8]) -> bool;

pub(crate) fn cast_between(from: DType, to: DType) -> Cast {
    match (from, to) {
        (DType::Float16, DType::Float32) => |source, target| {
            typed::<f16>(source).convert_to_f32_slice(typed_mut(target));
            false
        },
        (DType::Float32, DType::Float16) => |source, target| {
            typed_mut::<f16>(target).convert_from_f32_slice(typed(source));
            false
        },
        (DType::BFloat16, DType::Float32) => {
            |source, target| convert_each(source, target, |bits: u16| u32::from(bits) << 16)
        }
        (DType::Float32, DType::BFloat16) => |source, target| {
            convert_each(source, target, |x: f32| {
                let bits = x.to_bits();
                let nearest_even = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
                (if x.is_nan() { bits | 1 << 22 } else { nearest_even } >> 16) as u16
            })
        },
        (DType::Float32, DType::Float64) => {
            |source, target| convert_each(source, target, |x: f32| f64::from(x))
        }
        (DType::Float64, DType::Float32) => {
            |source, target| convert_each(source, target, |x: f64| x as f32)
        }
        _ => match_any!(from, S => match_any!(to, T => cast::<S, T>)),
    }
}

/// A [`Cast`] between floats, which always fits.
fn convert_each<S: Element, T: Element>(
    source: &[u8],
    target: &mut [u8],
    convert: impl Fn(S) -> T,
) -> bool {
    crate::simd::widest(
        #[inline(always)]
        || {
            for (target, &source) in typed_mut::<T>(target).iter_mut().zip(typed::<S>(source)) {
                *target = convert(source);
            }
        },
    );
    false
}

fn cast<S: Element, T: Element>(source: &[u8], target: &mut [u8]) -> bool {
    let mut any_misfit = false;
    for (target, source) in typed_mut::<T>(target).iter_mut().zip(typed::<S>(source)) {
        let (value, misfit) = T::convert(source.to_scalar());
        *target = value;
        any_misfit |= misfit;
    }
    any_misfit
}

/// The element of `dtype` that `bytes` begins with.
pub(crate) fn decode(dtype: DType, bytes: &[u8]) -> Scalar {
    match_any!(dtype, T => typed::<T>(bytes)[0].to_scalar())
}

/// Converts `value` to `dtype` as `astype` does, and puts it at the start of `bytes`.
pub(crate) fn encode(dtype: DType, value: Scalar, bytes: &mut [u8]) {
    match_any!(dtype, T => typed_mut::<T>(bytes)[0] = T::convert(value).0);
}
