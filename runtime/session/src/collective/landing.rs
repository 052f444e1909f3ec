//! Puts a rank's tensors where a collective can use them: densely, in shared memory or on the
//! engine's device.

use crate::shared::Address;
use crate::worker::Worker;
use meshell_api::{DType, Result};
use meshell_tensor::{Accelerator, Tensor};
use std::rc::Rc;

/// The engine's device, or `None` for shared memory.
pub type Side = Option<Rc<dyn Accelerator>>;

/// Where a rank receives: `dst` itself, or a stand-in where peers could not use `dst`.
pub struct Landing<'a> {
    pub buffer: Tensor,
    /// In shared memory; 0 on a device.
    pub address: Address,
    dst: Option<&'a Tensor>,
}

impl<'a> Landing<'a> {
    pub fn new(worker: &Worker, side: &Side, dtype: DType, shape: &[usize]) -> Result<Self> {
        let (buffer, address) = match side {
            Some(device) => (Tensor::empty_on(device, dtype, shape)?, 0),
            None => worker.share(&Tensor::empty(dtype, shape)?)?,
        };
        Ok(Self { buffer, address, dst: None })
    }

    pub fn into(worker: &Worker, side: &Side, dst: &'a Tensor) -> Result<Self> {
        // A host engine may move a tensor away from a call that it has given up.
        let must_stay =
            || worker.host_engine().is_some() && worker.one_sided.is_symmetric_on_host(dst);
        let (buffer, address) = match side {
            Some(device) if dst.is_contiguous() && dst.device() == device.device() => {
                (dst.clone(), 0)
            }
            None if worker.is_shared(dst) && !must_stay() => worker.share(dst)?,
            _ => {
                let stand_in = Self::new(worker, side, dst.dtype(), dst.shape())?;
                (stand_in.buffer, stand_in.address)
            }
        };
        Ok(Self { buffer, address, dst: Some(dst) })
    }

    pub fn deliver(self) -> Result<Tensor> {
        let Some(dst) = self.dst else { return Ok(self.buffer) };
        if !dst.shares_storage(&self.buffer) {
            dst.copy_from(&self.buffer)?;
        }
        Ok(dst.clone())
    }
}

impl Worker {
    /// Where a collective on `tensor` runs.
    pub(super) fn side_of(&self, tensor: &Tensor) -> Side {
        tensor.accelerator().and_then(|_| self.engine_device())
    }

    /// `src` where peers can read it, and where writing the landing does not disturb them.
    pub(super) fn source(
        &self,
        side: &Side,
        src: &Tensor,
        landing: Option<&Landing>,
        works_in_place: bool,
    ) -> Result<(Tensor, Address)> {
        let place = |src: &Tensor| match side {
            Some(device) => Ok((src.to_accelerator(device)?.contiguous()?, 0)),
            None => self.share(src),
        };
        let start = |tensor: &Tensor, address| match side {
            Some(_) => tensor.device_address().ok(),
            None => Some(address),
        };
        let (tensor, address) = place(src)?;
        let disturbs = |Landing { buffer, address: target, .. }: &Landing| {
            tensor.may_overlap(buffer)
                && !(works_in_place && start(buffer, *target) == start(&tensor, address))
        };
        if landing.is_some_and(disturbs) { place(&src.copy()?) } else { Ok((tensor, address)) }
    }
}
