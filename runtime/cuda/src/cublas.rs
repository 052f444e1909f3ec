//! Matrix products by cuBLAS. It is large, so it is opened only at the first product.

use crate::compile::Architecture;
use crate::device::Stream;
use crate::library::{Origin, Package, functions};
use cudarc::cublas::sys::{
    self, cublasComputeType_t as Compute, cublasGemmAlgo_t as Algorithm, cublasHandle_t as Handle,
    cublasMath_t, cublasOperation_t as Operation, cudaDataType_t as DataType, libraryPropertyType,
};
use meshell_api::{DType, Error, ErrorKind, Result};
use meshell_tensor::Tensor;
use std::cell::Cell;
use std::ffi::{c_int, c_longlong, c_uint, c_void};
use std::rc::Rc;

type Status = c_uint;

/// `libcublas`.
pub const CUBLAS: Package = Package {
    name: "cuBLAS",
    file: "libcublas.so.{}",
    variables: &[],
    origin: Origin::Toolkit {
        folder: "cublas",
        pip: ["nvidia-cublas", "nvidia-cublas-cu12"],
        conda: "libcublas",
    },
};

functions! {
    /// The functions of `libcublas`.
    pub struct Cublas in CUBLAS like sys {
        fn cublasCreate_v2(*mut Handle) -> Status;
        fn cublasDestroy_v2(Handle) -> Status;
        fn cublasGetProperty(libraryPropertyType, *mut c_int) -> Status;
        fn cublasSetStream_v2(Handle, sys::cudaStream_t) -> Status;
        fn cublasSetMathMode(Handle, cublasMath_t) -> Status;
        fn cublasGemmEx(
            Handle, Operation, Operation, c_int, c_int, c_int, *const c_void,
            *const c_void, DataType, c_int, *const c_void, DataType, c_int, *const c_void,
            *mut c_void, DataType, c_int, Compute, Algorithm,
        ) -> Status;
        fn cublasGemmStridedBatchedEx(
            Handle, Operation, Operation, c_int, c_int, c_int, *const c_void,
            *const c_void, DataType, c_int, c_longlong, *const c_void, DataType, c_int, c_longlong,
            *const c_void, *mut c_void, DataType, c_int, c_longlong, c_int, Compute, Algorithm,
        ) -> Status;
    }
}

impl Cublas {
    /// Its major and minor version.
    pub fn version(&self) -> Result<(u32, u32)> {
        let get = |property| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            let status = unsafe { (self.cublasGetProperty)(property, &mut value) };
            check("cublasGetProperty", status).map(|()| value as u32)
        };
        Ok((get(libraryPropertyType::MAJOR_VERSION)?, get(libraryPropertyType::MINOR_VERSION)?))
    }
}

/// The cuBLAS handle of one stream.
pub(crate) struct Blas {
    stream: Rc<Stream>,
    open: Cell<Option<(&'static Cublas, Handle)>>,
}

pub(crate) fn multiplies(inputs: DType, out: DType, architecture: Architecture) -> bool {
    match inputs {
        DType::BFloat16 if architecture < Architecture(80) => false,
        DType::Float16 | DType::BFloat16 => out == inputs || out == DType::Float32,
        DType::Float32 | DType::Float64 => out == inputs,
        _ => false,
    }
}

impl Blas {
    pub fn new(stream: Rc<Stream>) -> Self {
        Self { stream, open: Cell::new(None) }
    }

    fn handle(&self) -> Result<(&'static Cublas, Handle)> {
        if let Some(open) = self.open.get() {
            return Ok(open);
        }
        let (cublas, mut handle) = (Cublas::get()?, std::ptr::null_mut());
        // Making a handle may wait for the GPU, so that wait is made where it can be interrupted.
        self.stream.wait()?;
        let stream = self.stream.bind()?;
        // Otherwise partial sums of 16-bit products may be added in 16 bits. TF32 stays off.
        let math = cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the first writes the handle that the others take, and the stream outlives it.
        unsafe {
            check("cublasCreate", (cublas.cublasCreate_v2)(&mut handle))?;
            check("cublasSetStream", (cublas.cublasSetStream_v2)(handle, stream.cast()))?;
            check("cublasSetMathMode", (cublas.cublasSetMathMode)(handle, math))?;
        }
        self.open.set(Some((cublas, handle)));
        Ok((cublas, handle))
    }

    /// cuBLAS is column-major, where a row-major `out` is the product of `b` and `a` as stored.
    pub fn matmul(&self, out: &Tensor, a: &Tensor, b: &Tensor) -> Result<()> {
        let (&[batch, m, n], &[_, _, k]) = (out.shape(), a.shape()) else {
            return Err(Error::value("cuBLAS multiplies stacks of matrices, which have 3 axes"));
        };
        let fits = a.shape() == [batch, m, k] && b.shape() == [batch, k, n];
        if !fits || a.dtype() != b.dtype() || !out.is_contiguous() {
            return Err(Error::value("the operands of a matrix product do not match its result"));
        }
        if out.size() == 0 {
            return Ok(());
        }
        let target = out.device_address_mut()?;
        if k == 0 {
            let (driver, stream) = (self.stream.driver(), self.stream.enter()?);
            // SAFETY: the tensor is contiguous.
            let status = unsafe { (driver.cuMemsetD8Async)(target, 0, out.nbytes(), stream) };
            return driver.check("cuMemsetD8Async", status);
        }
        let (left, right) = (Matrices::of(b)?, Matrices::of(a)?);
        let (inputs, output) = (data_type(a.dtype())?, data_type(out.dtype())?);
        let (one, zero, compute): (*const c_void, *const c_void, _) = match a.dtype() {
            DType::Float64 => (scalar(&1f64), scalar(&0f64), Compute::CUBLAS_COMPUTE_64F),
            _ => (scalar(&1f32), scalar(&0f32), Compute::CUBLAS_COMPUTE_32F),
        };
        let (rows, columns, depth, count) = (int(n)?, int(m)?, int(k)?, int(batch)?);
        let (target, algorithm) = (target as *mut c_void, Algorithm::CUBLAS_GEMM_DFALT);
        let (cublas, handle) = self.handle()?;
        self.stream.enter()?;
        // SAFETY: the extents and strides are those of the tensors, which are on this GPU.
        #[rustfmt::skip]
        let status = unsafe {
            if batch == 1 {
                (cublas.cublasGemmEx)(
                    handle, left.operation, right.operation, rows, columns, depth, one,
                    left.address, inputs, left.leading, right.address, inputs, right.leading,
                    zero, target, output, rows, compute, algorithm,
                )
            } else {
                (cublas.cublasGemmStridedBatchedEx)(
                    handle, left.operation, right.operation, rows, columns, depth, one,
                    left.address, inputs, left.leading, left.stride,
                    right.address, inputs, right.leading, right.stride,
                    zero, target, output, rows, (m * n) as c_longlong, count, compute, algorithm,
                )
            }
        };
        // After a kernel's fault every call fails, and only the driver can say why.
        check("a matrix product", status).or_else(|error| self.stream.is_idle().and(Err(error)))
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        if let Some((cublas, handle)) = self.open.get().filter(|_| self.stream.can_release()) {
            // SAFETY: the handle is not used again.
            unsafe { (cublas.cublasDestroy_v2)(handle) };
        }
    }
}

/// How cuBLAS gets the transposes of a stack of matrices.
struct Matrices {
    address: *const c_void,
    operation: Operation,
    leading: c_int,
    stride: c_longlong,
}

impl Matrices {
    fn of(tensor: &Tensor) -> Result<Self> {
        let (shape, strides) = (tensor.shape(), tensor.strides());
        // An axis of one element may have any stride.
        let leading = |outer: usize, inner: usize| {
            let step = if shape[outer] == 1 { shape[inner] as isize } else { strides[outer] };
            let is_dense = shape[inner] == 1 || strides[inner] == 1;
            (is_dense && step >= shape[inner] as isize).then_some(step as usize)
        };
        let (operation, leading) = (leading(1, 2).map(|it| (Operation::CUBLAS_OP_N, it)))
            .or_else(|| leading(2, 1).map(|it| (Operation::CUBLAS_OP_T, it)))
            .ok_or_else(|| Error::value("cuBLAS needs row-major or column-major matrices"))?;
        let address = tensor.device_address()? as *const c_void;
        Ok(Self { address, operation, leading: int(leading)?, stride: strides[0] as c_longlong })
    }
}

fn scalar<T>(value: &'static T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

fn int(extent: usize) -> Result<c_int> {
    extent.try_into().map_err(|_| {
        Error::value(format!("cuBLAS takes extents and strides up to {}, not {extent}", c_int::MAX))
    })
}

fn data_type(dtype: DType) -> Result<DataType> {
    match dtype {
        DType::Float16 => Ok(DataType::CUDA_R_16F),
        DType::BFloat16 => Ok(DataType::CUDA_R_16BF),
        DType::Float32 => Ok(DataType::CUDA_R_32F),
        DType::Float64 => Ok(DataType::CUDA_R_64F),
        _ => Err(Error::wrong_type(format!("cuBLAS does not multiply {dtype}"))),
    }
}

fn check(call: &str, status: Status) -> Result<()> {
    let (kind, why) = match status {
        0 => return Ok(()),
        1 => (ErrorKind::Runtime, "it could not start; the GPU may be out of memory"),
        3 => (ErrorKind::Memory, "the GPU is out of memory"),
        7 => (ErrorKind::Runtime, "it refused an argument"),
        8 | 15 => (ErrorKind::Runtime, "this cuBLAS does not support it on this GPU"),
        _ => (ErrorKind::Runtime, "it could not run its kernel"),
    };
    Err(Error::new(kind, format!("{call} failed in cuBLAS with status {status}: {why}")))
}
