//! What NVML says of this machine's GPUs. Asking makes no CUDA context.

use meshell_api::{Error, Result};
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

/// No GPU has more NVLinks than this.
const MOST_LINKS: u32 = 36;

/// The GPUs at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The version of the kernel driver, such as `580.65.06`.
    pub driver: Option<String>,
    /// In NVML's order, which is that of `nvidia-smi`. CUDA may number them otherwise.
    pub gpus: Vec<Gpu>,
}

/// One GPU. What it does not report is `None`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Gpu {
    /// Why it cannot be asked anything, such as having fallen off the bus.
    pub trouble: Option<String>,
    /// Its model.
    pub name: Option<String>,
    /// `GPU-`, then 32 hexadecimal digits in five groups.
    pub uuid: Option<String>,
    /// Its PCI domain, bus and device.
    pub bus: Option<[u32; 3]>,
    /// The bytes in use, and those that there are.
    pub memory: Option<(u64, u64)>,
    /// The percentage of the last moments in which a kernel ran.
    pub utilization: Option<u32>,
    /// In degrees Celsius.
    pub temperature: Option<u32>,
    /// In milliwatts.
    pub power: Option<u32>,
    /// In milliwatts.
    pub power_limit: Option<u32>,
    /// The generation and the number of lanes that its PCIe link can reach.
    pub pcie: Option<(u32, u32)>,
    /// For each active NVLink, the [`bus`](Self::bus) of its other end: a GPU or a switch.
    pub nvlinks: Vec<Option<[u32; 3]>>,
}

/// Asks about every GPU. It can take seconds if the driver has to wake them.
pub fn survey() -> Result<Survey> {
    let nvml = Nvml::init().map_err(explain)?;
    let gpu = |index| match nvml.device_by_index(index) {
        Ok(device) => describe(&device),
        Err(error) => Gpu { trouble: Some(error.to_string()), ..Gpu::default() },
    };
    let gpus = (0..nvml.device_count().map_err(explain)?).map(gpu).collect();
    Ok(Survey { driver: nvml.sys_driver_version().ok(), gpus })
}

fn describe(device: &Device) -> Gpu {
    let links = (0..MOST_LINKS).map(|link| device.link_wrapper_for(link));
    let active = links.filter(|link| link.is_active().unwrap_or(false));
    let far_ends = active.map(|link| link.remote_pci_info().ok());
    Gpu {
        trouble: None,
        name: device.name().ok(),
        uuid: device.uuid().ok(),
        bus: device.pci_info().ok().map(|pci| [pci.domain, pci.bus, pci.device]),
        memory: device.memory_info().ok().map(|memory| (memory.used, memory.total)),
        utilization: device.utilization_rates().ok().map(|rates| rates.gpu),
        temperature: device.temperature(TemperatureSensor::Gpu).ok(),
        power: device.power_usage().ok(),
        power_limit: device.enforced_power_limit().ok(),
        pcie: device.max_pcie_link_gen().ok().zip(device.max_pcie_link_width().ok()),
        nvlinks: far_ends.map(|end| end.map(|pci| [pci.domain, pci.bus, pci.device])).collect(),
    }
}

fn explain(error: NvmlError) -> Error {
    Error::runtime(match error {
        NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound => {
            "there is no NVIDIA driver here: libnvidia-ml.so.1, which comes with it, was not found"
                .to_owned()
        }
        NvmlError::DriverNotLoaded => "the NVIDIA driver is installed but not loaded".to_owned(),
        NvmlError::LibRmVersionMismatch => {
            "the NVIDIA driver was updated since it was loaded; restart the machine".to_owned()
        }
        error => format!("NVML failed: {error}"),
    })
}
