//! The hidden worker's side: it holds the blocks, and passes each request to the real GPU.

use super::request::{Layout, Opened, Request, SERVE, Statistics, decode, encode};
use crate::gpu::{attributes, kernel};
use meshell_api::{DType, Device, Error, ErrorKind, Result};
use meshell_cuda::nvshmem;
use meshell_session::{Local, Worker};
use meshell_tensor::{Grid, KernelId, Tensor, accelerator, open_accelerators};
use std::cell::RefCell;
use std::collections::HashMap;

#[derive(Default)]
struct Blocks(HashMap<u64, Tensor>);

/// An error is answered as its exception, its message, and whether the GPUs are of no more use.
pub fn register(worker: &Worker) {
    let blocks = RefCell::new(Blocks::default());
    worker.register(SERVE, 2, move |worker, args| {
        let Local::Bytes(bytes) = args.get(0) else { return Err(Error::wrong_type("no request")) };
        let (freed, request): (Vec<u64>, Request) = decode(bytes)?;
        let mut blocks = blocks.borrow_mut();
        freed.iter().for_each(|block| drop(blocks.0.remove(block)));
        match blocks.serve(worker, request, args.tensor(1, "the upload")) {
            Err(error) if error.kind != ErrorKind::Interrupted => Ok(Local::Tuple(vec![
                Local::Str(error.kind.exception_name().to_owned()),
                Local::Str(error.message.clone()),
                Local::Bool(is_poisoned()),
            ])),
            answer => answer,
        }
    });
}

/// A poisoned context refuses even to clear one byte.
fn is_poisoned() -> bool {
    let refuses = |error: Error| error.kind == ErrorKind::Runtime;
    open_accelerators().iter().any(|gpu| gpu.allocate(1, true).is_err_and(refuses))
}

fn answer(value: &impl serde::Serialize) -> Result<Local> {
    encode(value).map(Local::Bytes)
}

impl Blocks {
    fn view(&self, layout: &Layout) -> Result<Tensor> {
        let known = self.0.get(&layout.block).zip(DType::from_code(layout.dtype));
        let (block, dtype) = known.ok_or_else(|| Error::runtime("the tensor has been freed"))?;
        // SAFETY: the prompt has a tensor with this layout over as many bytes.
        Ok(unsafe { block.with_layout(dtype, layout.offset, &layout.shape, &layout.strides) })
    }

    fn serve(
        &mut self,
        worker: &Worker,
        request: Request,
        upload: Result<&Tensor>,
    ) -> Result<Local> {
        let open = |gpu| accelerator(Device::Cuda(gpu));
        let done = |()| Local::None;
        match request {
            Request::Nothing => Ok(Local::None),
            Request::CompiledCcl => Ok(Local::Str(worker.compiled_ccl())),
            Request::HasNvshmem => nvshmem::check_available().map(done),
            Request::NvshmemUid => Ok(Local::Shape(nvshmem::abi::UniqueId::new()?.to_numbers())),
            Request::Attribute { gpu, name } => attributes::read(gpu, &name),
            Request::Check { source, kernels } => kernel::check(&source, &kernels),
            Request::Open { gpu } => {
                let opened = open(gpu)?;
                let pairs = DType::ALL.iter().flat_map(|&a| DType::ALL.map(|b| [a, b]));
                let products = pairs.filter(|&[inputs, out]| opened.multiplies(inputs, out));
                answer(&Opened {
                    bus_id: attributes::bus_id(gpu)?,
                    products: products.map(|pair| pair.map(DType::code)).collect(),
                })
            }
            Request::Allocate { gpu, block, bytes, zeroed } => {
                let allocate = if zeroed { Tensor::zeros_on } else { Tensor::empty_on };
                let tensor = allocate(&open(gpu)?, DType::UInt8, &[bytes])?;
                let address = tensor.device_address()?;
                self.0.insert(block, tensor);
                answer(&address)
            }
            Request::Upload { dst } => self.view(&dst)?.copy_from(upload?).map(done),
            Request::Download { src } => self.view(&src)?.to_host().map(Local::Tensor),
            Request::Transfer { gpu, dst, src } => {
                open(gpu)?.transfer(&self.view(&dst)?, &self.view(&src)?).map(done)
            }
            Request::Rearrange { gpu, dst, src } => {
                open(gpu)?.rearrange(&self.view(&dst)?, &self.view(&src)?).map(done)
            }
            Request::Matmul { gpu, out, a, b } => {
                open(gpu)?.matmul(&self.view(&out)?, &self.view(&a)?, &self.view(&b)?).map(done)
            }
            Request::Summary { tensor } => {
                answer(&Statistics::from(self.view(&tensor)?.summary()?))
            }
            Request::Sketch { tensor, range, bins } => {
                answer(&self.view(&tensor)?.sketch(range, bins)?)
            }
            Request::Load { gpu, source, names } => {
                let names: Vec<&str> = names.iter().map(String::as_str).collect();
                let kernels = open(gpu)?.load(&source, &names)?;
                answer(&kernels.iter().map(|kernel| kernel.0).collect::<Vec<_>>())
            }
            Request::Launch { gpu, kernel, grid: (blocks, threads, shared_bytes), parameters } => {
                let parameters: Vec<&[u8]> = parameters.iter().map(Vec::as_slice).collect();
                let grid = Grid { blocks, threads, shared_bytes };
                // SAFETY: whoever launched it on the proxy vouched for the parameters.
                unsafe { open(gpu)?.launch(KernelId(kernel), grid, &parameters) }.map(done)
            }
            Request::Wait { gpu } => open(gpu)?.wait().map(done),
        }
    }
}
