//! The messages between a cell and the shell. Both ends are compiled from this file, so it is no
//! stable interface. Arrays go straight from their memory to the socket, and back.

pub use super::facts::{error_kind, pack_error, pack_status, unpack_error};

use crate::host::Request;
use crate::{Array, ArrayView, Buffer, DRef, DType, Device, Error, FromValue, Packed, Place};
use crate::{Result, Role, Session, Value};
use std::io::{self, Read, Write};

/// Holds the path of the shell's socket.
pub const SOCKET_VARIABLE: &str = "MESHELL_SOCKET";
/// Ends a line of a cell's output where the shell is to show the next value that it was given.
pub const DISPLAY_MARK: &str = "MESHELL_DISPLAY\u{1}";
/// How deeply values may nest.
pub const DEEPEST: usize = 64;

const ROLES: [Role; 3] = [Role::Value, Role::Function, Role::Module];

/// What differs between the two ends.
pub trait Handles {
    /// What the other end knows `remote` by.
    fn describe(&mut self, remote: &DRef) -> Value;
    /// The handle that the other end has described.
    fn resolve(&mut self, description: Value) -> Result<DRef>;
    /// Room for an array that is arriving.
    fn buffer(&mut self, dtype: DType, count: usize) -> Result<Box<dyn Buffer>>;
}

/// What a cell sends.
pub enum Message {
    /// These leases are over. There is no reply.
    Release(Vec<u64>),
    /// An operation and its arguments, unless they could not be taken in.
    Request(Result<(String, Vec<Value>)>),
}

/// A handle to the global function `name`, whether or not the workers have one.
pub fn global(session: &Session, name: String) -> DRef {
    DRef::new(session, Place::Global(name))
}

pub(super) fn release(output: &mut dyn Write, leases: &[u64]) -> io::Result<()> {
    output.write_all(b"-")?;
    write_numbers(output, leases.iter().copied())?;
    output.flush()
}

fn write_numbers(
    output: &mut dyn Write,
    mut numbers: impl ExactSizeIterator<Item = u64>,
) -> io::Result<()> {
    output.write_all(&(numbers.len() as u64).to_le_bytes())?;
    numbers.try_for_each(|number| output.write_all(&number.to_le_bytes()))
}

/// Writes messages.
pub struct Writer<'a> {
    output: &'a mut dyn Write,
    handles: &'a mut dyn Handles,
}

impl<'a> Writer<'a> {
    /// One that leaves flushing to the caller.
    pub fn new(output: &'a mut dyn Write, handles: &'a mut dyn Handles) -> Self {
        Self { output, handles }
    }

    pub(super) fn request(&mut self, request: &Request) -> io::Result<()> {
        self.bytes(b'?', request.operation.as_bytes())?;
        self.number(b'(', (request.args.len() + usize::from(request.input.is_some())) as u64)?;
        request.args.iter().try_for_each(|arg| self.value(arg))?;
        request.input.map_or(Ok(()), |input| self.array(input))
    }

    /// The reply to a request that failed.
    pub fn error(&mut self, error: &Error) -> io::Result<()> {
        self.output.write_all(b"!")?;
        self.value(&pack_error(error))
    }

    /// An array, which may be a whole reply.
    pub fn array(&mut self, array: ArrayView) -> io::Result<()> {
        self.number(b'a', array.dtype().code().into())?;
        write_numbers(self.output, array.shape().iter().map(|&extent| extent as u64))?;
        self.output.write_all(array.bytes())
    }

    /// A value, which may be a whole reply.
    pub fn value(&mut self, value: &Value) -> io::Result<()> {
        match value {
            Value::None => self.output.write_all(b"n"),
            Value::Bool(flag) => self.number(b'b', (*flag).into()),
            Value::Int(int) => self.number(b'i', *int as u64),
            Value::Float(float) => self.number(b'f', float.to_bits()),
            Value::Str(text) => self.bytes(b's', text.as_bytes()),
            Value::Bytes(bytes) => self.bytes(b'y', bytes),
            Value::Function(name) => self.bytes(b'g', name.as_bytes()),
            Value::DType(dtype) => self.number(b'd', dtype.code().into()),
            Value::Device(Device::Cpu(index)) => self.number(b'c', (*index).into()),
            Value::Device(Device::Cuda(index)) => self.number(b'u', (*index).into()),
            Value::Tensor(array) => self.array(array.view()),
            Value::Tuple(items) => self.items(items),
            Value::Shape(extents) => {
                self.output.write_all(b"h")?;
                write_numbers(self.output, extents.iter().map(|&extent| extent as u64))
            }
            Value::Ref(remote) => {
                let role = ROLES.iter().position(|&role| role == remote.role());
                self.number(b'r', role.unwrap_or(0) as u64)?;
                let description = self.handles.describe(remote);
                self.value(&description)
            }
            Value::Packed(packed) => {
                self.bytes(b'p', packed.kind.as_bytes())?;
                self.bytes(b'y', &packed.bytes)?;
                self.items(&packed.parts)
            }
        }
    }

    fn items(&mut self, items: &[Value]) -> io::Result<()> {
        self.number(b'(', items.len() as u64)?;
        items.iter().try_for_each(|item| self.value(item))
    }

    fn number(&mut self, tag: u8, number: u64) -> io::Result<()> {
        self.output.write_all(&[tag])?;
        self.output.write_all(&number.to_le_bytes())
    }

    fn bytes(&mut self, tag: u8, bytes: &[u8]) -> io::Result<()> {
        self.number(tag, bytes.len() as u64)?;
        self.output.write_all(bytes)
    }
}

/// Reads one message.
pub struct Reader<'a> {
    input: &'a mut dyn Read,
    handles: &'a mut dyn Handles,
    /// The first part that could not be taken in. The rest is still read, to stay in step.
    refused: Option<Error>,
}

fn garbled() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a message is garbled, or nests too deeply")
}

impl<'a> Reader<'a> {
    /// One that waits for as long as `input` does.
    pub fn new(input: &'a mut dyn Read, handles: &'a mut dyn Handles) -> Self {
        Self { input, handles, refused: None }
    }

    /// What a cell has sent.
    pub fn message(mut self) -> io::Result<Message> {
        match self.tag()? {
            b'-' => self.numbers().map(Message::Release),
            b'?' => {
                let (operation, args) = (self.text()?, self.value(0)?);
                let args = self.refused.map_or_else(|| Vec::from_value(args), Err);
                Ok(Message::Request(args.map(|args| (operation, args))))
            }
            _ => Err(garbled()),
        }
    }

    pub(super) fn reply(mut self, output: Option<&mut [u8]>) -> io::Result<Result<Value>> {
        let value = match (self.tag()?, output) {
            (b'!', _) => return Ok(Err(unpack_error(self.value(0)?))),
            (b'a', Some(output)) => {
                let (dtype, _, count) = self.form()?;
                if count * dtype.size() != output.len() {
                    return Err(garbled());
                }
                self.input.read_exact(output).map(|()| Value::None)?
            }
            (tag, _) => self.tagged(tag, 0)?,
        };
        Ok(self.refused.map_or(Ok(value), Err))
    }

    fn value(&mut self, depth: usize) -> io::Result<Value> {
        let tag = self.tag()?;
        if depth > 4 * DEEPEST { Err(garbled()) } else { self.tagged(tag, depth + 1) }
    }

    fn tagged(&mut self, tag: u8, depth: usize) -> io::Result<Value> {
        Ok(match tag {
            b'n' => Value::None,
            b'b' => Value::Bool(self.number()? != 0),
            b'i' => Value::Int(self.number()? as i64),
            b'f' => Value::Float(f64::from_bits(self.number()?)),
            b's' => Value::Str(self.text()?),
            b'y' => Value::Bytes(self.bytes()?),
            b'g' => Value::Function(self.text()?),
            b'd' => Value::DType(self.dtype()?),
            b'c' => Value::Device(Device::Cpu(self.number()? as u32)),
            b'u' => Value::Device(Device::Cuda(self.number()? as u32)),
            b'h' => Value::Shape(self.numbers()?.into_iter().map(|it| it as i64).collect()),
            b'a' => self.array()?,
            b'(' => {
                let items = (0..self.number()?).map(|_| self.value(depth));
                Value::Tuple(items.collect::<io::Result<_>>()?)
            }
            b'r' => {
                let role = *ROLES.get(self.number()? as usize).ok_or_else(garbled)?;
                let description = self.value(depth)?;
                let remote = self.handles.resolve(description);
                self.unless_refused(remote.map(|remote| Value::Ref(remote.with_role(role))))
            }
            b'p' => match (self.text()?, self.value(depth)?, self.value(depth)?) {
                (kind, Value::Bytes(bytes), Value::Tuple(parts)) => {
                    Value::Packed(Box::new(Packed { kind, bytes, parts }))
                }
                _ => return Err(garbled()),
            },
            _ => return Err(garbled()),
        })
    }

    fn unless_refused(&mut self, value: Result<Value>) -> Value {
        value.unwrap_or_else(|error| {
            self.refused.get_or_insert(error);
            Value::None
        })
    }

    /// An array's dtype, shape and number of elements, whose size in bytes does not overflow.
    fn form(&mut self) -> io::Result<(DType, Vec<usize>, usize)> {
        let dtype = self.dtype()?;
        let shape: Vec<usize> = self.numbers()?.into_iter().map(|it| it as usize).collect();
        let size = shape.iter().try_fold(dtype.size(), |size, &extent| size.checked_mul(extent));
        Ok((dtype, shape, size.ok_or_else(garbled)? / dtype.size()))
    }

    fn array(&mut self) -> io::Result<Value> {
        let (dtype, shape, count) = self.form()?;
        let array = match self.handles.buffer(dtype, count) {
            Ok(mut buffer) => {
                self.input.read_exact(buffer.bytes_mut())?;
                Array::from_buffer(dtype, &shape, buffer)
            }
            Err(error) => {
                let size = (count * dtype.size()) as u64;
                io::copy(&mut Read::take(&mut *self.input, size), &mut io::sink())?;
                Err(error)
            }
        };
        Ok(self.unless_refused(array.map(Value::Tensor)))
    }

    fn tag(&mut self) -> io::Result<u8> {
        let mut tag = [0];
        self.input.read_exact(&mut tag).map(|()| tag[0])
    }

    fn number(&mut self) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.input.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    fn numbers(&mut self) -> io::Result<Vec<u64>> {
        (0..self.number()?).map(|_| self.number()).collect()
    }

    fn dtype(&mut self) -> io::Result<DType> {
        u8::try_from(self.number()?).ok().and_then(DType::from_code).ok_or_else(garbled)
    }

    fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let (length, mut bytes) = (self.number()?, vec![]);
        let read = Read::take(&mut *self.input, length).read_to_end(&mut bytes)?;
        if read as u64 == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn text(&mut self) -> io::Result<String> {
        String::from_utf8(self.bytes()?).map_err(|_| garbled())
    }
}
