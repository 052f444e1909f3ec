//! Dense row-major arrays in the caller's memory: the form in which tensors cross the API.

use crate::{DType, Error, ErrorKind, Result};
use std::alloc::{Layout, alloc_zeroed};
use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// A run of initialised bytes that stays in place, owned by whoever holds the value.
pub trait Buffer: Send + Sync + Any {
    /// The bytes.
    fn bytes(&self) -> &[u8];
    /// The same bytes, to write.
    fn bytes_mut(&mut self) -> &mut [u8];
}

/// A Rust number that can be a tensor's element.
///
/// # Safety
/// The type has no padding, every bit pattern is a valid value, and its size is `DTYPE.size()`.
pub unsafe trait Plain: Copy + Default + Send + Sync + 'static {
    /// The dtype with the same representation.
    const DTYPE: DType;
}

macro_rules! plain {
    ($($rust:ty => $dtype:ident),*) => {$(
        // SAFETY: a primitive number of the dtype's size.
        unsafe impl Plain for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}
plain!(i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64, f32 => Float32, f64 => Float64);
plain!(u8 => UInt8, u16 => UInt16, u32 => UInt32, u64 => UInt64);

fn bytes_of<T: Plain>(values: &[T]) -> &[u8] {
    // SAFETY: `Plain` types have no padding, so each of their bytes is initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

pub(crate) fn bytes_of_mut<T: Plain>(values: &mut [T]) -> &mut [u8] {
    let length = size_of_val(values);
    // SAFETY: as in `bytes_of`, and any bytes written make a valid `Plain` value.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), length) }
}

/// Unlike `vec!`, this survives a refusal. Like it, it leaves fresh pages untouched.
pub(crate) fn zeros<T: Plain>(count: usize) -> Result<Vec<T>> {
    let refusal = || {
        let size = crate::text::bytes((count as u64).saturating_mul(size_of::<T>() as u64));
        Error::new(ErrorKind::Memory, format!("cannot allocate {size} for a copy on the host"))
    };
    if count == 0 {
        return Ok(vec![]);
    }
    let layout = Layout::array::<T>(count).map_err(|_| refusal())?;
    // SAFETY: the size is not zero, since no dtype's is.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return Err(refusal());
    }
    // SAFETY: the global allocator gave room for exactly `count`, and zeros are `Plain` values.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), count, count) })
}

/// Room for `count` elements, as the vector that [`Array::into_vec`] gives away without a copy.
pub(crate) fn new_buffer(dtype: DType, count: usize) -> Result<Box<dyn Buffer>> {
    Ok(match dtype {
        DType::Int8 => Box::new(zeros::<i8>(count)?),
        DType::Int16 => Box::new(zeros::<i16>(count)?),
        DType::Int32 => Box::new(zeros::<i32>(count)?),
        DType::Int64 => Box::new(zeros::<i64>(count)?),
        DType::UInt32 => Box::new(zeros::<u32>(count)?),
        DType::UInt64 => Box::new(zeros::<u64>(count)?),
        DType::Float32 => Box::new(zeros::<f32>(count)?),
        DType::Float64 => Box::new(zeros::<f64>(count)?),
        DType::UInt16 | DType::Float16 | DType::BFloat16 => Box::new(zeros::<u16>(count)?),
        DType::UInt8 | DType::Bool | DType::Float8E4M3Fn | DType::Float8E5M2 => {
            Box::new(zeros::<u8>(count)?)
        }
    })
}

impl<T: Plain> Buffer for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytes_of(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytes_of_mut(self)
    }
}

/// A borrowed array.
#[derive(Clone, Copy)]
pub struct ArrayView<'a> {
    dtype: DType,
    shape: &'a [usize],
    bytes: &'a [u8],
}

impl<'a> ArrayView<'a> {
    /// Views `values` as an array of `shape`.
    pub fn new<T: Plain>(values: &'a [T], shape: &'a [usize]) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape, bytes_of(values))
    }

    /// Views native-endian `bytes` as an array of `dtype` and `shape`.
    pub fn from_bytes(dtype: DType, shape: &'a [usize], bytes: &'a [u8]) -> Result<Self> {
        let needed = shape.iter().try_fold(dtype.size(), |size, &extent| size.checked_mul(extent));
        if needed != Some(bytes.len()) {
            return Err(Error::value(format!(
                "{} bytes are not a {dtype} array of shape {}",
                bytes.len(),
                crate::text::shape(shape)
            )));
        }
        Ok(Self { dtype, shape, bytes })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    /// The elements in row-major order.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }
}

/// An owned array. Clones share the elements, which never change.
#[derive(Clone)]
pub struct Array {
    dtype: DType,
    shape: Vec<usize>,
    buffer: Arc<Box<dyn Buffer>>,
}

impl Array {
    /// Takes `values` as an array of `shape`.
    pub fn new<T: Plain>(values: Vec<T>, shape: &[usize]) -> Result<Self> {
        Self::from_buffer(T::DTYPE, shape, Box::new(values))
    }

    /// Takes native-endian bytes as an array of `dtype` and `shape`.
    pub fn from_buffer(dtype: DType, shape: &[usize], buffer: Box<dyn Buffer>) -> Result<Self> {
        ArrayView::from_bytes(dtype, shape, buffer.bytes())?;
        Ok(Self { dtype, shape: shape.to_vec(), buffer: Arc::new(buffer) })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Borrows the array.
    pub fn view(&self) -> ArrayView<'_> {
        ArrayView { dtype: self.dtype, shape: &self.shape, bytes: self.buffer.bytes() }
    }

    /// A copy of the elements, which must be of type `T`.
    pub fn to_vec<T: Plain>(&self) -> Result<Vec<T>> {
        if T::DTYPE != self.dtype {
            let message = format!("the array holds {}, not {}", self.dtype, T::DTYPE);
            return Err(Error::wrong_type(message));
        }
        let mut values = vec![T::default(); self.shape.iter().product()];
        values.bytes_mut().copy_from_slice(self.buffer.bytes());
        Ok(values)
    }

    /// The elements, which must be of type `T`. They are copied only if they must be.
    pub fn into_vec<T: Plain>(mut self) -> Result<Vec<T>> {
        let buffer = Arc::get_mut(&mut self.buffer).filter(|_| T::DTYPE == self.dtype);
        match buffer.and_then(|buffer| (&mut **buffer as &mut dyn Any).downcast_mut::<Vec<T>>()) {
            Some(values) => Ok(std::mem::take(values)),
            None => self.to_vec(),
        }
    }

    /// A copy of `parts`, one after the other, which together fill `shape`.
    pub(crate) fn from_parts(dtype: DType, shape: &[usize], parts: &[ArrayView]) -> Result<Self> {
        let bytes: usize = parts.iter().map(|part| part.bytes.len()).sum();
        let mut buffer = new_buffer(dtype, bytes / dtype.size())?;
        let mut start = 0;
        for part in parts {
            buffer.bytes_mut()[start..][..part.bytes.len()].copy_from_slice(part.bytes);
            start += part.bytes.len();
        }
        Self::from_buffer(dtype, shape, buffer)
    }

    /// The array of these rows, if there are some and they are alike.
    pub(crate) fn stack(rows: &[ArrayView]) -> Option<Result<Self>> {
        let ArrayView { dtype, shape, .. } = *rows.first()?;
        let alike = rows.iter().all(|row| (row.dtype, row.shape) == (dtype, shape));
        alike.then(|| Self::from_parts(dtype, &[&[rows.len()], shape].concat(), rows))
    }

    /// Copies of the parts along axis 0, which are arrays themselves.
    pub(crate) fn rows(&self) -> Result<Vec<Self>> {
        let Some((&count, shape)) = self.shape.split_first().filter(|(_, rest)| !rest.is_empty())
        else {
            return Err(Error::wrong_type(format!(
                "the items of an array of {} {} are numbers",
                self.dtype,
                crate::text::shape(&self.shape)
            )));
        };
        let size = self.buffer.bytes().len() / count.max(1);
        let row = |index: usize| {
            let bytes = &self.buffer.bytes()[index * size..][..size];
            Self::from_parts(self.dtype, shape, &[ArrayView { dtype: self.dtype, shape, bytes }])
        };
        (0..count).map(row).collect()
    }

    /// The memory itself, or the array back if a clone still shares it.
    pub fn into_buffer(self) -> Result<Box<dyn Buffer>, Self> {
        let Self { dtype, shape, buffer } = self;
        Arc::try_unwrap(buffer).map_err(|buffer| Self { dtype, shape, buffer })
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({} {})", self.dtype, crate::text::shape(&self.shape))
    }
}
