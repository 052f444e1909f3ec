//! What passes between a worker and a function in a shared library.
//!
//! The two may come from different compilers, so all of it has C's layout, nothing unwinds across
//! it, and each side frees only its own memory. Any change here needs a new [`SYMBOL`].
#![allow(missing_docs)]

use std::ffi::c_void;
use std::ptr;

/// The name under which a library exports its [`Function`](super::Function).
pub const SYMBOL: &str = "MESHELL_WORKER_FN_V1";

/// What a [`Parameter`] takes, or a [`Datum`] holds.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    None,
    Bool,
    Int,
    Float,
    Str,
    Tensor,
    TensorMut,
    /// As an argument, `len` numbers at `data`, each a [`Datum`]. As a result, it gathers the last
    /// `len` values that were given.
    Tuple,
    /// A parameter that takes no argument.
    Worker,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<T> {
    start: *const T,
    len: usize,
}

impl<T> Slice<T> {
    pub const fn new(items: &[T]) -> Self {
        Self { start: items.as_ptr(), len: items.len() }
    }

    /// # Safety
    /// The items that it was made from stay as they are for `'a`.
    pub unsafe fn get<'a>(self) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// UTF-8.
pub type Text = Slice<u8>;

impl Text {
    pub const fn of(text: &str) -> Self {
        Self::new(text.as_bytes())
    }

    /// # Safety
    /// It was made by [`Text::of`], from a string that stays as it is for `'a`.
    pub unsafe fn text<'a>(self) -> &'a str {
        // SAFETY: the caller's promise.
        unsafe { std::str::from_utf8_unchecked(self.get()) }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: Text,
    pub kind: Kind,
    /// The code of a number's dtype, or of the elements'.
    pub dtype: u8,
    pub is_optional: bool,
}

/// One value. Its kind says which fields count.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Datum {
    pub kind: Kind,
    pub dtype: u8,
    pub int: i64,
    pub float: f64,
    /// `len` bytes of a string, or `len` elements in row-major order.
    pub data: *mut u8,
    pub len: usize,
    pub shape: Slice<usize>,
    /// The worker's tensor that holds exactly these elements, or null.
    pub owner: *mut c_void,
}

impl Datum {
    pub const NONE: Self = Self::of(Kind::None);

    pub const fn of(kind: Kind) -> Self {
        let (data, owner) = (ptr::null_mut(), ptr::null_mut());
        Self { kind, dtype: 0, int: 0, float: 0.0, data, len: 0, shape: Slice::new(&[]), owner }
    }

    pub const fn text(text: &str) -> Self {
        Self { data: text.as_ptr().cast_mut(), len: text.len(), ..Self::of(Kind::Str) }
    }
}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
    Broadcast,
    Scatter,
    Gather,
    Barrier,
    Send,
    Recv,
    SendRecv,
}

/// A collective, or a transfer between two workers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Exchange {
    pub operation: Operation,
    /// The code of the reduction.
    pub reduce: u8,
    /// The worker that is sent to.
    pub to: usize,
    /// The root, or the worker that sends.
    pub from: usize,
    /// The workers that take part, root first.
    pub members: Slice<usize>,
    pub line: u32,
    pub src: Datum,
    pub dst: Datum,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Failure {
    /// The name of an exception, or [`PANIC`].
    pub exception: Text,
    pub message: Text,
    /// Empty if the place is not known.
    pub file: Text,
    pub line: u32,
}

pub const PANIC: &str = "panic";

pub type Context = *const c_void;

/// The worker's side of one call. A function that returns false has left a failure for `error`.
#[repr(C)]
pub struct Host {
    pub context: Context,
    pub rank: usize,
    pub world_size: usize,
    pub group_size: usize,
    /// Checks the arguments, and writes a datum for each parameter, good until the call ends.
    pub bind: unsafe extern "C" fn(Context, Slice<Parameter>, *mut Datum) -> bool,
    /// Replaces a dtype and a shape with a tensor of zeros, which the function then owns.
    pub zeros: unsafe extern "C" fn(Context, &mut Datum) -> bool,
    /// Frees an owner, on its thread, during or after the call.
    pub release: unsafe extern "C" fn(*mut c_void),
    /// If there is a result and no `dst`, writes a tensor that the function then owns.
    pub exchange: unsafe extern "C" fn(Context, &Exchange, &mut Datum) -> bool,
    pub is_interrupted: unsafe extern "C" fn(Context) -> bool,
    /// Writes to standard output, or with true, to standard error.
    pub print: unsafe extern "C" fn(Context, bool, Text),
    /// Hands over the result, or a part of it. A tensor with no owner is copied.
    pub give: unsafe extern "C" fn(Context, &Datum) -> bool,
    pub fail: unsafe extern "C" fn(Context, &Failure),
    /// The last failure, good until the next use of the host.
    pub error: unsafe extern "C" fn(Context) -> Failure,
}
