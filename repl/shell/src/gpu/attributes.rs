//! What `tvm.cuda(i)` says of itself, under TVM's names.

use super::prompt::{Hidden, Request};
use crate::disco::{from_local, to_cell};
use crate::errors::raise;
use meshell_api::{Device, Error};
use meshell_cuda::Gpu;
use meshell_cuda::driver::{CUdevice_attribute, Driver};
use meshell_lang::prelude::*;
use meshell_session::Local;
use meshell_tensor::open_accelerators;

pub const NAMES: [&str; 13] = [
    "api_version",
    "available_global_memory",
    "compute_version",
    "device_name",
    "exist",
    "l2_cache_size_bytes",
    "max_clock_rate",
    "max_shared_memory_per_block",
    "max_thread_dimensions",
    "max_threads_per_block",
    "multi_processor_count",
    "total_global_memory",
    "warp_size",
];

pub fn bus_id(gpu: u32) -> meshell_api::Result<String> {
    Ok(Driver::started()?.properties(gpu)?.bus_id)
}

/// One of [`NAMES`], in a process that may use the driver.
pub fn read(gpu: u32, name: &str) -> meshell_api::Result<Local> {
    use CUdevice_attribute::*;
    let found = Driver::started().and_then(|driver| Ok((driver, driver.device(gpu)?)));
    if name == "exist" {
        return Ok(Local::Bool(found.is_ok()));
    }
    let (driver, device) = found?;
    let number = |attribute| driver.attribute(device, attribute);
    let int = |attribute| number(attribute).map(|value| Local::Int(value.into()));
    match name {
        "api_version" => {
            driver.version().map(|(major, minor)| Local::Int((1000 * major + 10 * minor).into()))
        }
        "available_global_memory" => {
            Ok(Local::Int(Gpu::get(Device::Cuda(gpu))?.free_and_total()?.0 as i64))
        }
        "compute_version" => {
            let architecture = driver.properties(gpu)?.architecture.0;
            Ok(Local::Str(format!("{}.{}", architecture / 10, architecture % 10)))
        }
        "device_name" => Ok(Local::Str(driver.properties(gpu)?.name)),
        "l2_cache_size_bytes" => int(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        "max_clock_rate" => int(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
        "max_shared_memory_per_block" => int(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        "max_thread_dimensions" => Ok(Local::Tuple(vec![
            int(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            int(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            int(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ])),
        "max_threads_per_block" => int(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        "multi_processor_count" => int(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        "total_global_memory" => Ok(Local::Int(driver.properties(gpu)?.memory as i64)),
        "warp_size" => int(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        _ => Err(Error::value(format!("a GPU has no attribute {name}"))),
    }
}

/// One of [`NAMES`], in a cell. As in TVM, a CPU exists and says nothing more.
pub fn get(interp: &Interp, device: Device, name: &str) -> Result<Value> {
    let Device::Cuda(gpu) = device else {
        return Ok(if name == "exist" { true.into() } else { Value::None });
    };
    let value = match interp.try_state::<Hidden>() {
        Some(_) => {
            let request = Request::Attribute { gpu, name: name.to_owned() };
            to_cell(interp, super::ask(interp, request).map_err(raise)?)?
        }
        None => from_local(&read(gpu, name).map_err(raise)?, &|_| Value::None),
    };
    Ok(value.sequence_items().map_or(value, Value::list))
}

/// Waits for the work that is queued on `device`.
pub fn sync(interp: &Interp, device: Device) -> Result<()> {
    match open_accelerators().iter().find(|gpu| gpu.device() == device) {
        Some(gpu) => match meshell_session::Worker::current() {
            Some(worker) => worker.wait_for_devices(),
            None => gpu.wait(),
        }
        .map_err(raise),
        // Nothing is queued, but the device has to be there.
        None => get(interp, device, "warp_size").map(drop),
    }
}
