//! Tensors across the boundary, as DLPack describes them.

use super::abi::Any;
use super::callbacks::ThreadBound;
use meshell_api::{ArrayView, DType, Error, Result};
use meshell_session::Fault;
use meshell_tensor::Tensor;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::slice;

/// DLPack's number for host memory.
pub const CPU: i32 = 1;
/// TVM's kernels assume this of every tensor, and do not check.
const ALIGNMENT: usize = 64;

#[repr(C)]
struct DLTensor {
    data: *mut u8,
    device: [i32; 2],
    ndim: i32,
    dtype: [u8; 4],
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// A `DLManagedTensor`, followed by what it points to.
#[repr(C)]
struct Loan {
    described: DLTensor,
    _context: usize,
    deleter: unsafe extern "C" fn(*mut Loan),
    _axes: [Vec<i64>; 2],
    _lent: ThreadBound<Lent>,
}

thread_local! {
    /// The tensors that TVM holds, by address and size, each with its number of loans.
    static LENT: RefCell<BTreeMap<(usize, usize), (Tensor, usize)>> = RefCell::default();
}

/// One loan in [`LENT`].
struct Lent(Tensor);

impl Lent {
    fn new(tensor: &Tensor) -> Self {
        let loan = Self(tensor.clone());
        LENT.with_borrow_mut(|lent| lent.entry(loan.key()).or_insert((tensor.clone(), 0)).1 += 1);
        loan
    }

    fn key(&self) -> (usize, usize) {
        (self.0.as_ptr().addr(), self.0.nbytes())
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let _ = LENT.try_with(|lent| {
            let mut lent = lent.borrow_mut();
            if let Some((tensor, loans)) = lent.remove(&self.key())
                && loans > 1
            {
                lent.insert(self.key(), (tensor, loans - 1));
            }
        });
    }
}

/// DLPack's code, bits and two bytes of lanes.
pub fn encode_dtype(dtype: DType) -> [u8; 4] {
    let code = match dtype {
        DType::Bool => 6,
        DType::BFloat16 => 4,
        DType::Float8E4M3Fn => 10,
        DType::Float8E5M2 => 12,
        _ if dtype.is_float() => 2,
        _ if dtype.is_unsigned_int() => 1,
        _ => 0,
    };
    [code, 8 * dtype.size() as u8, 1, 0]
}

pub fn decode_dtype(encoded: [u8; 4]) -> Result<DType> {
    DType::ALL.into_iter().find(|&dtype| encode_dtype(dtype) == encoded).ok_or_else(|| {
        let [code, bits, lanes, _] = encoded;
        Error::wrong_type(format!(
            "there is no dtype with DLPack's code {code}, {bits} bits and {lanes} lanes; \
             cast it in the library"
        ))
    })
}

/// Whether TVM's kernels can use the tensor where it lies.
pub fn can_lend(tensor: &Tensor) -> bool {
    let is_aligned = tensor.as_ptr().addr().is_multiple_of(ALIGNMENT);
    tensor.accelerator().is_none() && is_aligned && tensor.is_contiguous() && tensor.is_writable()
}

/// TVM's tensor over the same memory, which stays for as long as TVM holds it.
pub fn lend(tensor: &Tensor) -> Result<Any, Fault> {
    unsafe extern "C" fn give_back(loan: *mut Loan) {
        // SAFETY: TVM calls this once, with the box that was made below.
        drop(unsafe { Box::from_raw(loan) });
    }
    assert!(can_lend(tensor), "a tensor is copied before it is lent");
    let shape: Vec<i64> = tensor.shape().iter().map(|&extent| extent as i64).collect();
    let strides: Vec<i64> = (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect();
    let described = DLTensor {
        data: tensor.as_ptr().cast_mut(),
        device: [CPU, 0],
        ndim: shape.len() as i32,
        dtype: encode_dtype(tensor.dtype()),
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
    };
    let (_axes, _lent) = ([shape, strides], ThreadBound::new(Lent::new(tensor)));
    let loan = Box::new(Loan { described, _context: 0, deleter: give_back, _axes, _lent });
    // SAFETY: a loan starts as a `DLManagedTensor`, and owns all that it points to.
    unsafe { Any::tensor(Box::into_raw(loan).cast()) }
}

/// The elements of one of TVM's tensors.
pub struct Foreign {
    _owner: Any,
    data: *mut u8,
    size: usize,
    dtype: DType,
    shape: Vec<usize>,
}

impl Foreign {
    /// `None` if the value is not a tensor.
    pub fn of(value: &Any) -> Result<Option<Self>, Fault> {
        let Some(described) = value.as_tensor() else { return Ok(None) };
        // SAFETY: the value keeps its `DLTensor`.
        let described = unsafe { &*described.cast::<DLTensor>() };
        let axes = |start: *const i64| match described.ndim {
            // SAFETY: the shape, and the strides if there are any, have `ndim` entries.
            1.. if !start.is_null() => unsafe {
                slice::from_raw_parts(start, described.ndim as usize)
            },
            _ => &[],
        };
        let (shape, strides) = (axes(described.shape), axes(described.strides));
        let elements = |axes: &[i64]| axes.iter().product::<i64>();
        let is_dense = elements(shape) == 0
            || (strides.iter().enumerate())
                .all(|(axis, &step)| shape[axis] == 1 || step == elements(&shape[axis + 1..]));
        if described.device[0] != CPU || !is_dense {
            let refusal = "only a contiguous tensor on the CPU can leave a TVM library";
            return Err(Error::value(refusal).into());
        }
        let dtype = decode_dtype(described.dtype)?;
        Ok(Some(Self {
            _owner: value.share()?,
            data: described.data.wrapping_add(described.byte_offset as usize),
            size: elements(shape) as usize * dtype.size(),
            dtype,
            shape: shape.iter().map(|&extent| extent as usize).collect(),
        }))
    }

    /// A view of our own tensor, if this is one that was lent.
    pub fn as_lent(&self) -> Option<Tensor> {
        let (tensor, _) =
            LENT.with_borrow(|lent| lent.get(&(self.data.addr(), self.size)).cloned())?;
        tensor.ravel().and_then(|flat| flat.view_as(self.dtype)?.reshape(&self.shape)).ok()
    }

    /// A copy in this thread's memory, which on a worker its peers can read.
    pub fn copy(&self) -> Result<Tensor> {
        // SAFETY: the owner keeps the elements, and TVM's code is not running on them.
        let bytes = unsafe { slice::from_raw_parts(self.start(), self.size) };
        Tensor::from_view(ArrayView::from_bytes(self.dtype, &self.shape, bytes)?)
    }

    /// Overwrites the elements with those of a [`copy`](Self::copy).
    pub fn write(&self, copy: &Tensor) -> Result<()> {
        // SAFETY: as in `copy`; and a copy does not overlap the elements.
        copy.copy_to_bytes(unsafe { slice::from_raw_parts_mut(self.start(), self.size) })
    }

    fn start(&self) -> *mut u8 {
        if self.size == 0 { std::ptr::dangling_mut() } else { self.data }
    }
}
