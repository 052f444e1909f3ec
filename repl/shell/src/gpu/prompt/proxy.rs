//! A GPU of the hidden worker, as an accelerator of the prompt. It outlives that worker.

use super::hidden::{Hidden, Process};
use super::request::{Layout, Opened, Request, Statistics, decode};
use meshell_api::{DType, Device, Error, Result, Value};
use meshell_tensor::{Accelerator, DeviceMemory, Grid, KernelId, Sketch, Summary, Tensor};
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

/// Copies to and from the host pass through shared memory in pieces of this size.
const PIECE_BYTES: usize = 64 << 20;

pub struct Proxy {
    hidden: Rc<Hidden>,
    gpu: u32,
    products: Vec<[u8; 2]>,
    /// By [`KernelId`]: a module, and the kernel's place among its names.
    kernels: RefCell<Vec<(Rc<Module>, usize)>>,
    /// What each source has been loaded with.
    ids: RefCell<HashMap<String, Vec<NamesAndIds>>>,
}

type NamesAndIds = (Vec<String>, Vec<KernelId>);

/// Kernels that a new process loads again.
struct Module {
    source: String,
    names: Vec<String>,
    loaded: RefCell<(Weak<Process>, Vec<u64>)>,
}

struct Block {
    process: Rc<Process>,
    id: u64,
    address: u64,
}

impl DeviceMemory for Block {
    fn address(&self) -> u64 {
        self.address
    }

    fn check(&self) -> Result<()> {
        self.process.check()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.process.freed.borrow_mut().push(self.id);
    }
}

fn read<T: DeserializeOwned>(answer: Value) -> Result<T> {
    match answer {
        Value::Bytes(bytes) => decode(&bytes),
        other => Err(Error::runtime(format!("the GPU answered with {}", other.type_name()))),
    }
}

fn layout(tensor: &Tensor) -> Result<Layout> {
    let address = tensor.device_address()?;
    let block = tensor.storage().device_memory::<Block>();
    let block = block.ok_or_else(|| Error::value("this GPU tensor is not the prompt's"))?;
    Ok(Layout {
        block: block.id,
        dtype: tensor.dtype().code(),
        offset: (address - block.address) as isize / tensor.dtype().size() as isize,
        shape: tensor.shape().to_vec(),
        strides: tensor.strides().to_vec(),
    })
}

fn open_in(process: &Process, gpu: u32) -> Result<Vec<[u8; 2]>> {
    let Opened { bus_id, products } = read(process.ask(Request::Open { gpu })?)?;
    process.opened.borrow_mut().insert(gpu, bus_id);
    Ok(products)
}

impl Proxy {
    pub fn open(hidden: Rc<Hidden>, gpu: u32) -> Result<Self> {
        let products = open_in(&*hidden.process()?, gpu)?;
        Ok(Self { hidden, gpu, products, kernels: RefCell::default(), ids: RefCell::default() })
    }

    fn process(&self) -> Result<Rc<Process>> {
        let process = self.hidden.process()?;
        if !process.opened.borrow().contains_key(&self.gpu) {
            open_in(&process, self.gpu)?;
        }
        Ok(process)
    }

    fn ask(&self, request: Request) -> Result<Value> {
        self.process()?.ask(request)
    }

    fn queue(&self, request: Request, upload: Value) -> Result<()> {
        let process = self.process()?;
        process.ask_with(request, upload)?;
        process.busy.borrow_mut().insert(self.gpu);
        Ok(())
    }

    /// The running process's id for a kernel of `module`.
    fn id(&self, module: &Module, index: usize) -> Result<u64> {
        let process = Rc::downgrade(&self.process()?);
        if !module.loaded.borrow().0.ptr_eq(&process) {
            let (source, names) = (module.source.clone(), module.names.clone());
            let ids = read(self.ask(Request::Load { gpu: self.gpu, source, names })?)?;
            module.loaded.replace((process, ids));
        }
        Ok(module.loaded.borrow().1[index])
    }
}

impl Accelerator for Proxy {
    fn device(&self) -> Device {
        Device::Cuda(self.gpu)
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Box<dyn DeviceMemory>> {
        let process = self.process()?;
        process.last_block.update(|last| last + 1);
        // Made first, so that it is freed even if the answer is interrupted.
        let mut block = Box::new(Block { id: process.last_block.get(), process, address: 0 });
        let request = Request::Allocate { gpu: self.gpu, block: block.id, bytes, zeroed };
        block.address = read(block.process.ask(request)?)?;
        Ok(block)
    }

    fn transfer(&self, dst: &Tensor, src: &Tensor) -> Result<()> {
        if dst.accelerator().is_some() && src.accelerator().is_some() {
            let request = Request::Transfer { gpu: self.gpu, dst: layout(dst)?, src: layout(src)? };
            return self.queue(request, Value::None);
        }
        let (size, step) = (dst.size(), PIECE_BYTES / dst.dtype().size());
        let (dst, src) = (dst.ravel()?, src.ravel()?);
        (0..size).step_by(step).try_for_each(|start| {
            let piece = start..size.min(start + step);
            let (dst, src) = (dst.narrow(0, piece.clone())?, src.narrow(0, piece)?);
            if dst.accelerator().is_some() {
                return self.queue(Request::Upload { dst: layout(&dst)? }, src.to_array()?.into());
            }
            let array = self.ask(Request::Download { src: layout(&src)? })?.try_into()?;
            dst.copy_from(&Tensor::from_array(array)?)
        })
    }

    fn rearrange(&self, dst: &Tensor, src: &Tensor) -> Result<()> {
        let request = Request::Rearrange { gpu: self.gpu, dst: layout(dst)?, src: layout(src)? };
        self.queue(request, Value::None)
    }

    fn matmul(&self, out: &Tensor, a: &Tensor, b: &Tensor) -> Result<()> {
        let (out, a, b) = (layout(out)?, layout(a)?, layout(b)?);
        self.queue(Request::Matmul { gpu: self.gpu, out, a, b }, Value::None)
    }

    fn multiplies(&self, inputs: DType, out: DType) -> bool {
        self.products.contains(&[inputs.code(), out.code()])
    }

    fn summary(&self, tensor: &Tensor) -> Result<Summary> {
        read::<Statistics>(self.ask(Request::Summary { tensor: layout(tensor)? })?).map(Into::into)
    }

    fn sketch(&self, tensor: &Tensor, range: [f64; 2], bins: usize) -> Result<Sketch> {
        let answer = self.ask(Request::Sketch { tensor: layout(tensor)?, range, bins })?;
        read(answer)
    }

    fn load(&self, source: &str, names: &[&str]) -> Result<Vec<KernelId>> {
        let known = self.ids.borrow().get(source).and_then(|by_names| {
            by_names.iter().find(|(known, _)| known == names).map(|(_, ids)| ids.clone())
        });
        if let Some(known) = known {
            return Ok(known);
        }
        let names: Vec<String> = names.iter().map(|&name| name.to_owned()).collect();
        let loaded = RefCell::default();
        let module = Rc::new(Module { source: source.to_owned(), names: names.clone(), loaded });
        let add = |index| {
            self.id(&module, index)?;
            let mut kernels = self.kernels.borrow_mut();
            kernels.push((module.clone(), index));
            Ok(KernelId(kernels.len() as u64 - 1))
        };
        let ids: Vec<KernelId> = (0..names.len()).map(add).collect::<Result<_>>()?;
        self.ids.borrow_mut().entry(source.to_owned()).or_default().push((names, ids.clone()));
        Ok(ids)
    }

    unsafe fn launch(&self, kernel: KernelId, grid: Grid, parameters: &[&[u8]]) -> Result<()> {
        let (module, index) = self.kernels.borrow()[kernel.0 as usize].clone();
        let request = Request::Launch {
            gpu: self.gpu,
            kernel: self.id(&module, index)?,
            grid: (grid.blocks, grid.threads, grid.shared_bytes),
            parameters: parameters.iter().map(|bytes| bytes.to_vec()).collect(),
        };
        self.queue(request, Value::None)
    }

    fn wait(&self) -> Result<()> {
        let process = self.process()?;
        process.busy.borrow_mut().remove(&self.gpu);
        process.ask(Request::Wait { gpu: self.gpu }).map(drop)
    }
}
