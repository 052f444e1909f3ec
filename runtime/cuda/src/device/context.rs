//! What the threads of a process share of one GPU: its primary context and its memory pool.

use crate::driver::{CUcontext, CUdevice, CUdevice_attribute, Driver, fatal};
use cudarc::driver::sys::{
    CUmemAccess_flags, CUmemAccessDesc, CUmemLocation, CUmemLocationType, CUmemPool_attribute,
    CUmemoryPool,
};
use meshell_api::{Error, Result};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The contexts in use. One is listed once for each of its users.
static IN_USE: Mutex<Vec<Handles>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
struct Handles {
    device: CUdevice,
    context: CUcontext,
    pool: Option<CUmemoryPool>,
}

// SAFETY: the driver's handles belong to the process.
unsafe impl Send for Handles {}

/// One use of a GPU's primary context, which is the one that NCCL and cuBLAS use too. It is kept
/// for the next user, since making one takes a good part of a second.
pub(super) struct Context {
    pub driver: &'static Driver,
    pub index: u32,
    /// How many of this user's streams may hold work.
    pub streams: Cell<usize>,
    handles: Handles,
}

impl Context {
    pub fn open(index: u32) -> Result<Self> {
        let driver = Driver::started()?;
        let mut handles =
            Handles { device: driver.device(index)?, context: null_mut(), pool: None };
        // SAFETY: it writes one handle.
        let status =
            unsafe { (driver.cuDevicePrimaryCtxRetain)(&mut handles.context, handles.device) };
        if let Some(cause) = fatal(status) {
            return Err(Error::runtime(format!(
                "cuda:{index} cannot be used in this process any more, because {cause}; start \
                 meshell again, or use a ProcessSession, whose workers can be replaced"
            )));
        }
        driver.check("cuDevicePrimaryCtxRetain", status)?;
        let has_pools = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
        // SAFETY: the context is retained.
        driver.check("cuCtxSetCurrent", unsafe { (driver.cuCtxSetCurrent)(handles.context) })?;
        if driver.attribute(handles.device, has_pools)? != 0 {
            handles.pool = Some(pool(driver, handles.device)?);
        }
        let mut in_use = in_use();
        for other in in_use.iter().filter(|other| other.device != handles.device) {
            share(driver, &handles, other);
            share(driver, other, &handles);
        }
        in_use.push(handles);
        Ok(Self { driver, index, streams: Cell::new(0), handles })
    }

    pub fn handle(&self) -> CUcontext {
        self.handles.context
    }

    /// None on a GPU that has no pools, as some virtual ones do.
    pub fn pool(&self) -> Option<CUmemoryPool> {
        self.handles.pool
    }

    #[inline]
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained.
        self.driver
            .check("cuCtxSetCurrent", unsafe { (self.driver.cuCtxSetCurrent)(self.handle()) })
    }

    /// Whether no other thread can have work on this GPU.
    pub fn is_sole_user(&self) -> bool {
        in_use().iter().filter(|it| it.device == self.handles.device).count() == 1
    }

    /// Gives the pool's unused memory back to the system.
    pub fn trim(&self) {
        if let Some(pool) = self.pool() {
            // SAFETY: the pool is the device's own, and keeps what is still in use.
            unsafe { (self.driver.cuMemPoolTrimTo)(pool, 0) };
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let device = self.handles.device;
        let mut in_use = in_use();
        if let Some(position) = in_use.iter().position(|it| it.device == device) {
            in_use.swap_remove(position);
        }
        if in_use.iter().all(|it| it.device != device) && self.bind().is_ok() {
            self.trim();
        }
    }
}

fn in_use() -> MutexGuard<'static, Vec<Handles>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pool(driver: &Driver, device: CUdevice) -> Result<CUmemoryPool> {
    use CUmemPool_attribute::*;
    let (mut pool, mut kept_bytes, mut no) = (null_mut(), u64::MAX, 0i32);
    // SAFETY: each attribute is given a value of its documented type.
    unsafe {
        let status = (driver.cuDeviceGetDefaultMemPool)(&mut pool, device);
        driver.check("cuDeviceGetDefaultMemPool", status)?;
        for (attribute, value) in [
            (CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut kept_bytes).cast()),
            // Reuse must not make one worker's stream wait for another's, which may wait for it.
            (CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, (&raw mut no).cast()),
        ] {
            let status = (driver.cuMemPoolSetAttribute)(pool, attribute, value);
            driver.check("cuMemPoolSetAttribute", status)?;
        }
    }
    Ok(pool)
}

/// Lets `peer` reach the pool of `owner`, if they are linked. Peer copies are then direct, and
/// NCCL needs it: ranks in one process write into each other's buffers.
fn share(driver: &Driver, owner: &Handles, peer: &Handles) {
    let Some(pool) = owner.pool else { return };
    let location =
        CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: peer.device };
    let flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    let mut is_linked = 0;
    // SAFETY: the first writes one integer, and the second reads one description.
    unsafe {
        (driver.cuDeviceCanAccessPeer)(&mut is_linked, peer.device, owner.device);
        if is_linked != 0 {
            (driver.cuMemPoolSetAccess)(pool, &CUmemAccessDesc { location, flags }, 1);
        }
    }
}
