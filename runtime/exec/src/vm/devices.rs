//! Which device each tensor is on.

use meshell_api::{Device, Error, Result, text};
use meshell_ir::{TensorType, Type, VDevice};
use meshell_session::Local;
use meshell_tensor::Tensor;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub(super) enum Devices {
    /// Every virtual device is this one.
    Only(Device),
    /// Each virtual device is the device at its own place. There is at least one device.
    Listed { vdevices: Vec<VDevice>, devices: Vec<Device> },
}

impl Devices {
    pub fn listed(vdevices: &[VDevice], devices: &[Device]) -> Result<Self> {
        if devices.is_empty() {
            return Err(Error::value("a virtual machine needs a device, such as tvm.cpu()"));
        }
        for gpu in devices.iter().filter(|device| !matches!(device, Device::Cpu(_))) {
            meshell_tensor::accelerator(*gpu)?;
        }
        Ok(Self::Listed { vdevices: vdevices.to_vec(), devices: devices.to_vec() })
    }

    fn choose(&self, vdevice: Option<&VDevice>) -> Result<Device> {
        let (vdevices, devices) = match self {
            Self::Only(device) => return Ok(*device),
            Self::Listed { vdevices, devices } => (vdevices, devices),
        };
        let place = vdevices.iter().position(|listed| Some(listed) == vdevice).unwrap_or(0);
        devices.get(place).copied().ok_or_else(|| {
            Error::value(format!(
                "the module has {}, and the virtual machine was given {}; give it a list with \
                 one device for each",
                text::count(vdevices.len(), "virtual device"),
                text::count(devices.len(), "device")
            ))
        })
    }

    /// Fails if a tensor in `value` is not on the virtual device that `ty` gives it.
    pub fn check(&self, value: &Local, ty: &Type, subject: &dyn Fn() -> String) -> Result<()> {
        match (self, value, ty) {
            (Self::Listed { .. }, Local::Tensor(tensor), Type::Tensor(ty))
                if ty.vdevice.is_some() =>
            {
                let (found, due) = (tensor.device(), self.choose(ty.vdevice.as_ref())?);
                if found == due {
                    return Ok(());
                }
                Err(Error::value(format!(
                    "{} is on {found}, and must be on {due}; tvm.runtime.tensor(array, \
                     tvm.device(\"{due}\")) makes a copy there",
                    subject()
                )))
            }
            (_, Local::Tuple(items), Type::Tuple(ty)) => items
                .iter()
                .zip(ty.fields())
                .try_for_each(|(item, ty)| self.check(item, ty, subject)),
            _ => Ok(()),
        }
    }

    /// Moves an argument to the machine's device, unless the module tells devices apart.
    pub fn receive(&self, argument: &mut Local) -> Result<()> {
        match self {
            Self::Listed { vdevices, .. } if !vdevices.is_empty() => Ok(()),
            _ => bring(argument, self.choose(None)?),
        }
    }

    /// The device that computes a value of the type `ty` from `operands`, which are moved there.
    pub fn gather(&self, operands: &mut [Local], ty: &Type) -> Result<Device> {
        let vdevice = ty.tensors().into_iter().find_map(|ty| ty.tensor()?.vdevice.as_ref());
        let device = vdevice.map_or_else(|| self.home(operands), |it| self.choose(Some(it)))?;
        operands.iter_mut().try_for_each(|operand| bring(operand, device)).map(|()| device)
    }

    /// Where a step puts the results whose type has no virtual device: in a module that has
    /// some, with its first tensor operand.
    pub fn home(&self, operands: &[Local]) -> Result<Device> {
        let mut first = None;
        if matches!(self, Self::Listed { vdevices, .. } if !vdevices.is_empty()) {
            for operand in operands {
                operand.visit_tensors(&mut |tensor| first = first.or(Some(tensor.device())));
            }
        }
        first.map_or_else(|| self.choose(None), Ok)
    }

    pub fn device_of(&self, ty: &TensorType, home: Device) -> Result<Device> {
        ty.vdevice.as_ref().map_or(Ok(home), |vdevice| self.choose(Some(vdevice)))
    }

    /// A tensor of zeros for a value of the type `ty`.
    pub fn allocate(&self, ty: &TensorType, shape: &[usize], home: Device) -> Result<Tensor> {
        let dtype = ty.dtype.ok_or_else(|| Error::wrong_type("an output needs a dtype"))?;
        Tensor::zeros_at(self.device_of(ty, home)?, dtype, shape)
    }

    /// `value` with its tensors where `ty` puts them. CPUs share their memory, and copy none.
    pub fn place(&self, value: Local, ty: &Type, home: Device) -> Result<Local> {
        Ok(match (value, ty) {
            (Local::Tensor(tensor), Type::Tensor(ty)) => {
                Local::Tensor(tensor.to_device(self.device_of(ty, home)?)?)
            }
            (Local::Tuple(items), Type::Tuple(ty)) if items.len() == ty.fields().len() => {
                let fields = items.into_iter().zip(ty.fields());
                let placed = fields.map(|(item, ty)| self.place(item, ty, home));
                Local::Tuple(placed.collect::<Result<_>>()?)
            }
            (value, _) => value,
        })
    }
}

/// Copies the tensors in `value` that are in other memory than that of `device`.
fn bring(value: &mut Local, device: Device) -> Result<()> {
    match value {
        Local::Tensor(it) if it.accelerator().is_some() || !matches!(device, Device::Cpu(_)) => {
            it.to_device(device).map(|moved| *it = moved)
        }
        Local::Tuple(items) => items.iter_mut().try_for_each(|item| bring(item, device)),
        _ => Ok(()),
    }
}

/// The copies of a module's constants on GPUs, which are made once.
#[derive(Default)]
pub(super) struct Constants(RefCell<HashMap<(usize, Device), Tensor>>);

impl Constants {
    /// `constant`, which lives as long as this, on `device`.
    pub fn on(&self, constant: &Tensor, device: Device) -> Result<Tensor> {
        if let Device::Cpu(_) = device {
            return constant.to_device(device);
        }
        let key = (Rc::as_ptr(constant.storage()).addr(), device);
        if let Some(copy) = self.0.borrow().get(&key) {
            return Ok(copy.clone());
        }
        let copy = constant.to_device(device)?.read_only();
        self.0.borrow_mut().insert(key, copy.clone());
        Ok(copy)
    }
}
