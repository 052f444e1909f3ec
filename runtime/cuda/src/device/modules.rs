//! Loading compiled code, and launching its kernels.

use super::stream::Stream;
use crate::compile::Binary;
use crate::driver::{CUfunction, CUmodule};
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use meshell_api::{Error, Result};
use meshell_tensor::{Grid, KernelId};
use std::cell::RefCell;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

/// Limits that every GPU of CUDA 12 and 13 has.
const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MOST_THREADS: [u32; 3] = [1024, 1024, 64];
/// A kernel may have this much dynamic shared memory unasked, less its static shared memory.
const PLAIN_SHARED_BYTES: u32 = 48 << 10;
/// A launch with no more parameters allocates nothing.
const USUAL_PARAMETERS: usize = 16;

/// Code on a GPU. It stays loaded while the GPU is open.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The driver's handle.
    pub handle: CUmodule,
    /// One for each of the binary's symbols.
    pub kernels: Vec<KernelId>,
}

pub(super) struct Modules {
    stream: Rc<Stream>,
    handles: RefCell<Vec<CUmodule>>,
    kernels: RefCell<Vec<Kernel>>,
}

struct Kernel {
    function: CUfunction,
    /// The dynamic shared memory that the driver has been told to allow.
    shared_bytes: u32,
}

impl Modules {
    pub fn new(stream: Rc<Stream>) -> Self {
        Self { stream, handles: RefCell::default(), kernels: RefCell::default() }
    }

    pub fn load(&self, binary: &Binary) -> Result<Module> {
        // Loading may wait for the GPU, so that wait is made here, where it can be interrupted.
        self.stream.wait()?;
        let (driver, mut handle) = (self.stream.driver(), null_mut());
        // SAFETY: the image is a compiler's whole output.
        let status =
            unsafe { (driver.cuModuleLoadData)(&mut handle, binary.image.as_ptr().cast()) };
        driver.check("cuModuleLoadData", status)?;
        self.handles.borrow_mut().push(handle);
        let kernels = binary.symbols.iter().map(|symbol| {
            let name = CString::new(symbol.as_str()).map_err(|it| Error::value(it.to_string()))?;
            let mut function = null_mut();
            // SAFETY: the module is loaded, and the name ends in a zero.
            let status =
                unsafe { (driver.cuModuleGetFunction)(&mut function, handle, name.as_ptr()) };
            driver.check(&format!("looking for the kernel {symbol}"), status)?;
            let mut kernels = self.kernels.borrow_mut();
            kernels.push(Kernel { function, shared_bytes: 0 });
            Ok(KernelId(kernels.len() as u64 - 1))
        });
        Ok(Module { handle, kernels: kernels.collect::<Result<_>>()? })
    }

    /// The handle of `kernel`, which may then be launched with that much dynamic shared memory.
    pub fn function(&self, kernel: KernelId, shared_bytes: u32) -> Result<CUfunction> {
        let mut kernels = self.kernels.borrow_mut();
        let kernel = (kernels.get_mut(kernel.0 as usize))
            .ok_or_else(|| Error::value("this kernel was loaded on another GPU"))?;
        if shared_bytes > kernel.shared_bytes {
            self.stream.bind()?;
            let (driver, attribute) =
                (self.stream.driver(), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
            let bytes = i32::try_from(shared_bytes).unwrap_or(i32::MAX);
            // SAFETY: the function's module is loaded.
            let status = unsafe { (driver.cuFuncSetAttribute)(kernel.function, attribute, bytes) };
            driver.check("cuFuncSetAttribute", status).map_err(|error| match status {
                1 => Error::value(format!(
                    "this GPU cannot give a block {shared_bytes} bytes of dynamic shared memory; \
                     every GPU has {PLAIN_SHARED_BYTES}, static shared memory included"
                )),
                _ => error,
            })?;
            kernel.shared_bytes = shared_bytes;
        }
        Ok(kernel.function)
    }

    /// # Safety
    /// As for `Accelerator::launch`.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        kernel: KernelId,
        grid: Grid,
        parameters: &[&[u8]],
    ) -> Result<()> {
        check(grid)?;
        let Grid { blocks: [gx, gy, gz], threads: [bx, by, bz], shared_bytes: shared } = grid;
        if grid.blocks.contains(&0) {
            return Ok(());
        }
        let function = self.function(kernel, shared)?;
        let (mut few, mut many) = ([null_mut::<c_void>(); USUAL_PARAMETERS], vec![]);
        let pointers = few.get_mut(..parameters.len()).unwrap_or_else(|| {
            many.resize(parameters.len(), null_mut());
            many.as_mut_slice()
        });
        for (pointer, bytes) in pointers.iter_mut().zip(parameters) {
            *pointer = bytes.as_ptr().cast_mut().cast();
        }
        let (driver, stream, values) = (stream.driver(), stream.enter()?, pointers.as_mut_ptr());
        // SAFETY: the caller vouches for the values, which the driver only copies.
        driver.check("cuLaunchKernel", unsafe {
            (driver.cuLaunchKernel)(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared,
                stream,
                values,
                null_mut(),
            )
        })
    }
}

fn check(Grid { blocks, threads, .. }: Grid) -> Result<()> {
    let is_within = |extents: [u32; 3], most: [u32; 3]| (0..3).all(|i| extents[i] <= most[i]);
    if !is_within(threads, MOST_THREADS) || !(1..=1024).contains(&threads.iter().product::<u32>()) {
        return Err(Error::value(format!(
            "a block cannot have {threads:?} threads: it has 1 to 1024 in all, and at most 64 along z"
        )));
    }
    if !is_within(blocks, MOST_BLOCKS) {
        let message = format!("a grid cannot have {blocks:?} blocks: the most is {MOST_BLOCKS:?}");
        return Err(Error::value(message));
    }
    Ok(())
}

impl Drop for Modules {
    fn drop(&mut self) {
        if self.stream.can_release() {
            for handle in self.handles.take() {
                // SAFETY: none of its kernels is queued, or can be launched again.
                unsafe { (self.stream.driver().cuModuleUnload)(handle) };
            }
        }
    }
}
