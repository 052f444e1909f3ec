//! The controller: it numbers commands, posts them, and waits. It owns no device.

mod causes;
mod crew;
mod devices;
mod driver;
mod incidents;
mod interrupts;
mod losses;
mod nodes;
mod printing;
mod registers;
mod restart;
mod roll_call;
mod status;
mod values;
mod waiting;

pub use crew::{Crew, Launcher, Program};

use crate::observer::Observer;
use crate::wire::Form;
use driver::Driver;
use meshell_api::{ArrayView, Callee, DType, Error, Interrupt, Origin, Packed, Register, Result};
use meshell_api::{SessionInfo, Transport, Value, WorkerStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// A panic of ours fails one request; the session stays usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Controller {
    info: SessionInfo,
    /// `None` once shut down.
    driver: Mutex<Option<Driver>>,
    crew: Weak<Crew>,
    /// Registers whose handles are gone. A handle may drop while the driver is in use.
    dropped: Arc<Mutex<Vec<Register>>>,
    /// Those of small values, which are saved up because a command costs more than they do.
    small: Mutex<Vec<Register>>,
}

const SMALL_FREES_AT_ONCE: usize = 32;

impl Controller {
    pub fn start(crew: Crew, interrupt: Interrupt, observer: Arc<dyn Observer>) -> Result<Self> {
        let (num_workers, num_groups) = (crew.shared.num_workers(), crew.shared.num_groups());
        let (kind, crew) = (crew.kind().to_owned(), Arc::new(crew));
        let dropped = Arc::default();
        let mut driver = Driver::new(crew.clone(), interrupt, observer, Arc::clone(&dropped));
        driver.launch(&(0..num_workers).collect::<Vec<_>>())?;
        let info = SessionInfo { kind, num_workers, num_groups };
        let (driver, crew) = (Mutex::new(Some(driver)), Arc::downgrade(&crew));
        Ok(Self { info, driver, crew, dropped, small: Mutex::default() })
    }

    /// Leaves the small registers to the next [`Driver::post_frees`].
    fn release_small(&self) {
        lock(&self.dropped).append(&mut lock(&self.small));
    }

    fn drive<T>(&self, work: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
        self.with_driver(|driver| {
            driver.registers.rhythm = Default::default();
            driver.post_frees();
            work(driver)
        })
    }

    fn with_driver<T>(&self, work: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
        let mut driver = lock(&self.driver);
        let driver = driver
            .as_mut()
            .ok_or_else(|| Error::runtime("the session is shut down, and its values are gone"))?;
        driver.heed_interrupt()?;
        work(driver)
    }
}

impl Transport for Controller {
    fn info(&self) -> &SessionInfo {
        &self.info
    }

    fn set_origin(&self, origin: Origin) {
        if let Some(driver) = lock(&self.driver).as_mut() {
            driver.set_origin(origin);
        }
    }

    fn call(&self, callee: Callee, args: &[Value]) -> Result<Register> {
        self.with_driver(|driver| driver.call(callee, args))
    }

    fn call_lasting(&self, function: &str, args: &[Value]) -> Result<Register> {
        self.drive(|driver| driver.call_lasting(function, args))
    }

    fn free(&self, register: Register) {
        lock(&self.dropped).push(register);
        if let Ok(Some(driver)) = self.driver.try_lock().as_deref_mut() {
            if !driver.registers.rhythm.note_free() {
                driver.post_frees();
            }
        } else if self.is_closed() {
            lock(&self.dropped).clear();
        }
    }

    fn free_later(&self, register: Register) {
        let mut small = lock(&self.small);
        if small.len() + 1 < SMALL_FREES_AT_ONCE {
            return small.push(register);
        }
        drop(small);
        self.release_small();
        self.free(register);
    }

    fn define(&self, name: &str, definition: &Packed) -> Result<()> {
        self.drive(|driver| driver.define(name, definition))
    }

    fn function_names(&self) -> Result<Vec<String>> {
        self.drive(|driver| Ok(driver.refresh_names()?.iter().cloned().collect()))
    }

    fn has_function(&self, name: &str) -> Result<bool> {
        self.drive(|driver| {
            Ok(driver.known_names.contains(name) || driver.refresh_names()?.contains(name))
        })
    }

    fn query(
        &self,
        workers: &[usize],
        function: &str,
        args: &[Value],
    ) -> Result<Vec<Result<Value>>> {
        self.drive(|driver| driver.query(workers, function, args))
    }

    fn write(&self, register: Register, worker: usize, array: ArrayView) -> Result<()> {
        self.drive(|driver| driver.write(register, worker, array))
    }

    fn read(
        &self,
        register: Register,
        worker: usize,
        dtype: DType,
        shape: &[usize],
        into: &mut [u8],
    ) -> Result<()> {
        self.drive(|driver| driver.read(register, worker, &Form::new(dtype, shape), into))
    }

    fn declare_replicas(&self, register: Register, replicas: Vec<Vec<usize>>) {
        if let Some(driver) = lock(&self.driver).as_mut() {
            driver.registers.replicas.insert(register, replicas);
        }
    }

    fn init_ccl(&self, engine: &str, devices: &[usize]) -> Result<()> {
        let choice = devices::Choice { name: engine.to_owned(), devices: devices.to_vec() };
        self.drive(|driver| driver.init_ccl(choice))
    }

    fn sync(&self) -> Result<()> {
        self.release_small();
        self.drive(Driver::sync)
    }

    fn settle(&self) -> Result<()> {
        self.release_small();
        if self.is_closed() { Ok(()) } else { self.drive(Driver::settle) }
    }

    fn status(&self) -> Vec<WorkerStatus> {
        let of_all =
            |crew: Arc<Crew>| (0..self.info.num_workers).map(|rank| crew.status(rank)).collect();
        self.crew.upgrade().map(of_all).unwrap_or_default()
    }

    fn restart(&self) -> Result<Vec<usize>> {
        self.drive(Driver::restart)
    }

    fn shutdown(&self) {
        // Another thread may be waiting with the driver in hand; this ends its wait.
        if let Some(crew) = self.crew.upgrade() {
            crew.shared.board().closing.set(1);
        }
        lock(&self.driver).take();
    }

    fn is_closed(&self) -> bool {
        self.crew.strong_count() == 0
    }
}
