//! Launching a cell's kernel on the GPU of this thread: a worker's, or the prompt's proxy.

use super::program::{Program, Signature};
use crate::gpu::prompt::{decode, encode};
use meshell_api::{Device, Error, ErrorKind, Result, text};
use meshell_session::{Args, Fault, Local, Object, Worker};
use meshell_tensor::{Grid, accelerator};
use std::rc::Rc;

/// The kind of definition that makes a kernel a global function. Its arguments are the seven
/// numbers of a grid, the positions of the shards of DTensors, then the kernel's own.
pub const LAUNCHER: &str = "CUDA launcher";

/// One kernel of a cell.
#[derive(Clone)]
pub struct Kernel {
    pub program: Rc<Program>,
    pub index: usize,
}

pub fn register(worker: &Worker) {
    worker.register_loader(LAUNCHER, |_, parcel| {
        Ok(Local::Object(Rc::new(Kernel::from_bytes(&parcel.bytes)?)))
    });
}

impl Kernel {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(&(&self.program, self.index))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes).map(|(program, index)| Self { program, index })
    }

    pub fn signature(&self) -> &Signature {
        &self.program.kernels[self.index]
    }

    /// Such as `scale(float* x, int n)`.
    pub fn declaration(&self) -> String {
        let Signature { name, parameters, .. } = self.signature();
        let written: Vec<&str> = parameters.iter().map(|it| it.written.as_str()).collect();
        format!("{name}({})", written.join(", "))
    }

    pub fn check_count(&self, given: usize) -> Result<()> {
        let wanted = self.signature().parameters.len();
        let (kernel, count) = (|| self.declaration(), || text::count(wanted, "argument"));
        match given == wanted {
            true => Ok(()),
            false => Err(Error::wrong_type(format!("{} takes {}, not {given}", kernel(), count()))),
        }
    }

    /// `error`, which is about argument `index`, as a sentence.
    pub fn blame(&self, index: usize, error: Error) -> Error {
        let Signature { name, parameters, .. } = self.signature();
        let subject = format!("argument {} of {name}, `{}`", index + 1, parameters[index].written);
        let link = if error.kind == ErrorKind::Runtime { ":" } else { "," };
        Error::new(error.kind, format!("{subject}{link} {error}"))
    }

    /// Runs on a worker's GPU, or else on that of the first tensor on one.
    pub fn launch(&self, grid: Grid, arguments: &[Local]) -> Result<()> {
        self.check_count(arguments.len())?;
        let of_tensor = arguments.iter().find_map(|argument| match argument {
            Local::Tensor(tensor) => tensor.accelerator().map(|gpu| gpu.device()),
            _ => None,
        });
        let worker = Worker::current();
        let device = match (worker.as_ref().map(|worker| worker.device()), of_tensor) {
            (_, Some(device)) | (Some(device @ Device::Cuda(_)), _) => device,
            (None, None) => Device::Cuda(0),
            (Some(Device::Cpu(_)), None) => {
                return Err(Error::runtime(format!(
                    "{} needs a GPU, and this worker has none; call sess.init_ccl(\"nccl\", ...) \
                     before making its tensors",
                    self.signature().name
                )));
            }
        };
        let pairs = || self.signature().parameters.iter().zip(arguments);
        let encoded = pairs().enumerate().map(|(index, (parameter, argument))| {
            parameter.encode(argument, device).map_err(|error| self.blame(index, error))
        });
        let encoded: Vec<Vec<u8>> = encoded.collect::<Result<_>>()?;
        if grid.blocks.contains(&0) {
            return Ok(());
        }
        let gpu = accelerator(device)?;
        // All are loaded together, so that they share their `__device__` variables.
        let names: Vec<&str> = self.program.kernels.iter().map(|it| it.path.as_str()).collect();
        let id = gpu.load(&self.program.source, &names)?[self.index];
        let parameters: Vec<&[u8]> = encoded.iter().map(Vec::as_slice).collect();
        // SAFETY: the compiler has confirmed the types. What a kernel touches is up to its author,
        // and it can harm only the GPU's process.
        unsafe { gpu.launch(id, grid, &parameters) }?;
        worker.inspect(|worker| worker.note_device_work());
        pairs().try_for_each(|(parameter, argument)| match argument {
            Local::Tensor(tensor) if parameter.writes() => tensor.begin_write(),
            _ => Ok(()),
        })
    }
}

impl Object for Kernel {
    fn type_name(&self) -> String {
        "kernel".to_owned()
    }

    fn describe(&self) -> String {
        self.signature().name.clone()
    }

    fn call(&self, _: &Worker, args: &[Local]) -> Result<Local, Fault> {
        let (numbers, shards) = (Args(args).sizes(0, "grid")?, Args(args).sizes(1, "shards")?);
        let numbers: Vec<u32> = numbers.into_iter().map(|number| number as u32).collect();
        let [x, y, z, tx, ty, tz, shared_bytes] = numbers[..] else {
            return Err(Error::value("a grid is seven numbers").into());
        };
        let arguments = &args[2..];
        // A worker outside a DTensor's mesh has no part in the launch.
        if !shards.iter().any(|&shard| matches!(arguments.get(shard), Some(Local::None))) {
            let grid = Grid { blocks: [x, y, z], threads: [tx, ty, tz], shared_bytes };
            self.launch(grid, arguments)?;
        }
        Ok(Local::None)
    }
}
