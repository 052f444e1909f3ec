//! A session that lives in the shell. Its registers are leases on the shell's own handles.

use super::connection::Connection;
use super::facts::unpack_status;
use super::wire::{self, Handles};
use crate::host::Request;
use crate::{ArrayView, Buffer, Callee, DRef, DType, Error, FromValue, IntoValue, Origin, Packed};
use crate::{Place, Register, Result, Session, SessionInfo, Transport, Value, WorkerStatus};
use std::sync::Arc;

struct Remote {
    connection: Arc<Connection>,
    lease: u64,
    identity: u64,
    info: SessionInfo,
}

fn register(lease: u64) -> Register {
    Register { index: lease as u32, generation: (lease >> 32) as u32 }
}

fn lease(register: Register) -> u64 {
    u64::from(register.generation) << 32 | u64::from(register.index)
}

fn named(register: Register) -> Value {
    Value::Int(lease(register) as i64)
}

/// Turns the shell's leases into handles, and back.
pub(super) struct Leases<'a>(pub &'a Arc<Connection>);

impl Handles for Leases<'_> {
    fn describe(&mut self, remote: &DRef) -> Value {
        let identity = remote.session().transport().identity();
        let place = match remote.place() {
            Place::Register(register) => named(*register),
            Place::Global(name) => name.as_str().into(),
        };
        Value::Tuple(vec![identity.map_or(Value::None, |it| Value::Int(it as i64)), place])
    }

    fn resolve(&mut self, description: Value) -> Result<DRef> {
        let (lease, identity, kind, num_workers, num_groups, place) =
            FromValue::from_value(description)?;
        let info = SessionInfo { kind, num_workers, num_groups };
        let remote = Remote { connection: self.0.clone(), lease, identity, info };
        let place = match place {
            Value::Str(name) => Place::Global(name),
            lease => Place::Register(register(u64::from_value(lease)?)),
        };
        Ok(DRef::new(&Session::new(Arc::new(remote)), place))
    }

    fn buffer(&mut self, dtype: DType, count: usize) -> Result<Box<dyn Buffer>> {
        crate::array::new_buffer(dtype, count)
    }
}

impl Remote {
    fn request<'a>(&self, operation: &'a str, args: impl IntoValue) -> Result<Request<'a>> {
        let mut args = args.into_args()?;
        args.insert(0, self.identity.into_value()?);
        Ok(Request::new(operation, args))
    }

    fn ask<T: FromValue>(&self, operation: &str, args: impl IntoValue) -> Result<T> {
        T::from_value(self.connection.perform(self.request(operation, args)?)?)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.connection.release(self.lease);
    }
}

impl Transport for Remote {
    fn info(&self) -> &SessionInfo {
        &self.info
    }

    fn identity(&self) -> Option<u64> {
        Some(self.identity)
    }

    fn set_origin(&self, origin: Origin) {
        let _ = self.ask::<()>("session.set_origin", (&*origin.file, origin.line));
    }

    fn call(&self, callee: Callee, args: &[Value]) -> Result<Register> {
        let callee = match callee {
            Callee::Global(name) => name.into(),
            Callee::Register(register) => named(register),
        };
        self.ask("session.call", (callee, args)).map(register)
    }

    fn call_lasting(&self, function: &str, args: &[Value]) -> Result<Register> {
        self.ask("session.call_lasting", (function, args)).map(register)
    }

    fn free(&self, register: Register) {
        self.connection.release(lease(register));
    }

    fn define(&self, name: &str, definition: &Packed) -> Result<()> {
        self.ask("session.define", (name, Value::Packed(Box::new(definition.clone()))))
    }

    fn function_names(&self) -> Result<Vec<String>> {
        self.ask("session.function_names", ())
    }

    fn has_function(&self, name: &str) -> Result<bool> {
        self.ask("session.has_function", name)
    }

    fn query(
        &self,
        workers: &[usize],
        function: &str,
        args: &[Value],
    ) -> Result<Vec<Result<Value>>> {
        let answers: Vec<(bool, Value)> = self.ask("session.query", (workers, function, args))?;
        let answer =
            |(is_ok, value)| if is_ok { Ok(value) } else { Err(wire::unpack_error(value)) };
        Ok(answers.into_iter().map(answer).collect())
    }

    fn write(&self, register: Register, worker: usize, array: ArrayView) -> Result<()> {
        let request = self.request("session.write", (named(register), worker))?;
        self.connection.perform(request.lending(array)).map(drop)
    }

    fn read(
        &self,
        register: Register,
        worker: usize,
        dtype: DType,
        shape: &[usize],
        into: &mut [u8],
    ) -> Result<()> {
        let request = self.request("session.read", (named(register), worker, dtype, shape))?;
        self.connection.perform(request.filling(into)).map(drop)
    }

    fn declare_replicas(&self, register: Register, replicas: Vec<Vec<usize>>) {
        let _ = self.ask::<()>("session.declare_replicas", (named(register), replicas));
    }

    fn init_ccl(&self, engine: &str, devices: &[usize]) -> Result<()> {
        self.ask("session.init_ccl", (engine, devices))
    }

    fn sync(&self) -> Result<()> {
        self.ask("session.sync", ())
    }

    fn settle(&self) -> Result<()> {
        self.ask("session.settle", ())
    }

    fn status(&self) -> Vec<WorkerStatus> {
        let all = self.ask::<Vec<Value>>("session.status", ());
        let all: Result<_, Error> =
            all.and_then(|all| all.into_iter().map(unpack_status).collect());
        all.unwrap_or_default()
    }

    fn restart(&self) -> Result<Vec<usize>> {
        self.ask("session.restart", ())
    }

    fn shutdown(&self) {
        let _ = self.ask::<()>("session.shutdown", ());
    }

    fn is_closed(&self) -> bool {
        self.ask("session.is_closed", ()).unwrap_or(true)
    }
}
