//! The tvm-ffi C ABI: its entry points, and its values with their ownership.

use libloading::os::unix::Library;
use meshell_api::{Error, Result};
use meshell_session::{Fault, FaultFacts};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{OnceLock, PoisonError, RwLock};
use std::{ptr, slice};

/// The type indices that the ABI fixes.
pub mod kind {
    pub const NONE: i32 = 0;
    pub const INT: i32 = 1;
    pub const BOOL: i32 = 2;
    pub const FLOAT: i32 = 3;
    pub const DTYPE: i32 = 5;
    pub const DEVICE: i32 = 6;
    pub const TENSOR_POINTER: i32 = 7;
    pub const SMALL_STR: i32 = 11;
    pub const SMALL_BYTES: i32 = 12;
    pub const FIRST_OBJECT: i32 = 64;
    pub const STR: i32 = 65;
    pub const BYTES: i32 = 66;
    pub const ERROR: i32 = 67;
    pub const FUNCTION: i32 = 68;
    pub const SHAPE: i32 = 69;
    pub const TENSOR: i32 = 70;
    pub const ARRAY: i32 = 71;
}

/// An object's contents follow a header of this many bytes.
const HEADER: usize = 24;

pub type Handle = *mut c_void;
pub type Callback = unsafe extern "C" fn(Handle, *const Any, i32, *mut Any) -> c_int;
pub type Deleter = unsafe extern "C" fn(Handle);

#[repr(C)]
struct Span<T>(*const T, usize);

impl<T> Span<T> {
    fn of(items: &[T]) -> Self {
        Self(items.as_ptr(), items.len())
    }

    /// # Safety
    /// The items must live as long as the span.
    unsafe fn items(&self) -> &[T] {
        // SAFETY: the caller's promise. An empty span may have a null pointer.
        if self.1 == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, self.1) } }
    }
}

#[repr(C)]
struct TypeInfo {
    index_and_depth: [i32; 2],
    key: Span<u8>,
}

macro_rules! entry_points {
    ($($field:ident = $symbol:literal ($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        struct Api {
            $($field: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            _libraries: [Library; 2],
        }

        impl Api {
            fn new(ffi: Library, runtime: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of tvm/ffi/c_api.h, and the libraries are kept.
                unsafe { Ok(Self { $($field: *ffi.get($symbol)?,)* _libraries: [ffi, runtime] }) }
            }
        }
    };
}

entry_points! {
    release = "TVMFFIObjectDecRef"(Handle) -> c_int;
    own = "TVMFFIAnyViewToOwnedAny"(*const Any, *mut Any) -> c_int;
    call = "TVMFFIFunctionCall"(Handle, *const Any, i32, *mut Any) -> c_int;
    new_function = "TVMFFIFunctionCreate"(Handle, Callback, Option<Deleter>, *mut Handle) -> c_int;
    get_global = "TVMFFIFunctionGetGlobal"(*const Span<u8>, *mut Handle) -> c_int;
    set_global = "TVMFFIFunctionSetGlobal"(*const Span<u8>, Handle, c_int) -> c_int;
    new_str = "TVMFFIStringFromByteArray"(*const Span<u8>, *mut Any) -> c_int;
    new_bytes = "TVMFFIBytesFromByteArray"(*const Span<u8>, *mut Any) -> c_int;
    new_tensor = "TVMFFITensorFromDLPack"(Handle, i32, i32, *mut Handle) -> c_int;
    take_error = "TVMFFIErrorMoveFromRaised"(*mut Handle);
    raise = "TVMFFIErrorSetRaisedFromCStr"(*const c_char, *const c_char);
    type_info = "TVMFFIGetTypeInfo"(i32) -> *const TypeInfo;
    provide = "TVMFFIEnvModRegisterContextSymbol"(*const c_char, *const c_void) -> c_int;
}

static API: OnceLock<Api> = OnceLock::new();
/// TVM's table of globals has no lock of its own, and threaded workers share it.
static GLOBALS: RwLock<()> = RwLock::new(());

fn api() -> &'static Api {
    API.get().expect("TVM's runtime is opened before any of its values is made")
}

/// Keeps `libtvm_ffi` and `libtvm_runtime` for the life of the process.
pub fn install(ffi: Library, runtime: Library) -> Result<(), libloading::Error> {
    Api::new(ffi, runtime).map(|api| drop(API.set(api)))
}

/// Has the libraries that are loaded from now on call `function` for `symbol`.
///
/// # Safety
/// `function` must have the signature that TVM's code generator expects of `symbol`.
pub unsafe fn provide(symbol: &CStr, function: *const c_void) -> Result<(), Fault> {
    // SAFETY: TVM copies the name.
    check(unsafe { (api().provide)(symbol.as_ptr(), function) })
}

/// Turns a status into the error that this thread has raised.
pub fn check(status: c_int) -> Result<(), Fault> {
    if status == 0 {
        return Ok(());
    }
    let mut handle = ptr::null_mut();
    // SAFETY: it writes an owned error, or null.
    unsafe { (api().take_error)(&mut handle) };
    let error = Any::object(kind::ERROR, handle);
    if error.kind == kind::NONE {
        return Err(Error::runtime(format!("TVM's code failed with status {status}")).into());
    }
    // SAFETY: an error starts with its kind and its message, which it owns.
    let [exception, message] = unsafe {
        let texts = (*error.contents::<[Span<u8>; 2]>()).each_ref();
        texts.map(|text| String::from_utf8_lossy(text.items()).trim().to_owned())
    };
    Err(Fault(Box::new(FaultFacts { exception, message, ..FaultFacts::default() })))
}

/// Raises an error on this thread, and returns the status that says so.
pub fn raise(exception: &str, message: &str) -> c_int {
    let [exception, message] = [exception, message]
        .map(|text| CString::new(text.replace('\0', "\\0")).unwrap_or_default());
    // SAFETY: TVM copies both.
    unsafe { (api().raise)(exception.as_ptr(), message.as_ptr()) };
    -1
}

/// One of TVM's values. If it is an object, this holds a reference to it.
#[repr(C)]
#[derive(Default)]
pub struct Any {
    kind: i32,
    small_length: u32,
    payload: u64,
}

impl Drop for Any {
    fn drop(&mut self) {
        if self.kind >= kind::FIRST_OBJECT {
            // SAFETY: the reference is ours to give up.
            unsafe { (api().release)(self.handle()) };
        }
    }
}

impl Any {
    /// A number, dtype or device from its bits.
    pub fn plain(kind: i32, payload: u64) -> Self {
        assert!(kind <= kind::DEVICE, "only a plain value is made from bits");
        Self { kind, small_length: 0, payload }
    }

    pub fn int(value: i64) -> Self {
        Self::plain(kind::INT, value as u64)
    }

    fn object(kind: i32, handle: Handle) -> Self {
        let kind = if handle.is_null() { kind::NONE } else { kind };
        Self { kind, small_length: 0, payload: handle.expose_provenance() as u64 }
    }

    fn made(make: impl FnOnce(*mut Self) -> c_int) -> Result<Self, Fault> {
        let mut value = Self::default();
        check(make(&mut value)).map(|()| value)
    }

    fn made_object(kind: i32, make: impl FnOnce(*mut Handle) -> c_int) -> Result<Self, Fault> {
        let mut handle = ptr::null_mut();
        check(make(&mut handle)).map(|()| Self::object(kind, handle))
    }

    pub fn str(text: impl AsRef<[u8]>) -> Result<Self, Fault> {
        // SAFETY: TVM copies the bytes.
        Self::made(|value| unsafe { (api().new_str)(&Span::of(text.as_ref()), value) })
    }

    pub fn bytes(bytes: &[u8]) -> Result<Self, Fault> {
        // SAFETY: TVM copies the bytes.
        Self::made(|value| unsafe { (api().new_bytes)(&Span::of(bytes), value) })
    }

    /// # Safety
    /// `managed` must be a `DLManagedTensor` that is valid until its deleter is called.
    pub unsafe fn tensor(managed: Handle) -> Result<Self, Fault> {
        // SAFETY: the caller's promise.
        Self::made_object(kind::TENSOR, |out| unsafe { (api().new_tensor)(managed, 0, 0, out) })
    }

    /// # Safety
    /// `run` and `delete` must be sound for `state` on any thread, and must not unwind.
    pub unsafe fn function(
        state: Handle,
        run: Callback,
        delete: Option<Deleter>,
    ) -> Result<Self, Fault> {
        // SAFETY: the caller's promise.
        let make = |out| unsafe { (api().new_function)(state, run, delete, out) };
        Self::made_object(kind::FUNCTION, make)
    }

    /// The global function of this name, or `None` as a value.
    pub fn global(name: &str) -> Result<Self, Fault> {
        let _reading = GLOBALS.read().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: TVM only reads the name.
        let get = |out| unsafe { (api().get_global)(&Span::of(name.as_bytes()), out) };
        Self::made_object(kind::FUNCTION, get)
    }

    pub fn set_global(&self, name: &str) -> Result<(), Fault> {
        let function = self.as_function()?;
        let _writing = GLOBALS.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: TVM copies the name, and takes a reference of its own.
        check(unsafe { (api().set_global)(&Span::of(name.as_bytes()), function, 1) })
    }

    pub fn call(&self, args: &[Self]) -> Result<Self, Fault> {
        let (function, count) = (self.as_function()?, args.len() as i32);
        // SAFETY: the arguments are only borrowed, and the result starts as `None`.
        Self::made(|result| unsafe { (api().call)(function, args.as_ptr(), count, result) })
    }

    /// Another reference, which also owns the text that a borrowed argument points to.
    pub fn share(&self) -> Result<Self, Fault> {
        // SAFETY: `self` is a valid value.
        Self::made(|value| unsafe { (api().own)(self, value) })
    }

    pub fn kind(&self) -> i32 {
        self.kind
    }

    pub fn payload(&self) -> u64 {
        self.payload
    }

    /// Such as `ffi.Map`.
    pub fn type_key(&self) -> String {
        // SAFETY: a value's type is registered, and types are never removed.
        String::from_utf8_lossy(unsafe { (*(api().type_info)(self.kind)).key.items() }).into_owned()
    }

    /// The contents of a string or of bytes.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self.kind {
            // SAFETY: up to seven bytes lie in the payload itself.
            kind::SMALL_STR | kind::SMALL_BYTES => Some(unsafe {
                slice::from_raw_parts((&raw const self.payload).cast(), self.small_length as usize)
            }),
            _ => self.items_of(kind::STR).or_else(|| self.items_of(kind::BYTES)),
        }
    }

    pub fn as_shape(&self) -> Option<&[i64]> {
        self.items_of(kind::SHAPE)
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        self.items_of(kind::ARRAY)
    }

    /// The address of a tensor's `DLTensor`.
    pub fn as_tensor(&self) -> Option<*const c_void> {
        match self.kind {
            kind::TENSOR => Some(self.contents()),
            kind::TENSOR_POINTER => Some(self.handle().cast_const()),
            _ => None,
        }
    }

    fn as_function(&self) -> Result<Handle> {
        let refusal = || Error::wrong_type(format!("TVM's {} is not callable", self.type_key()));
        (self.kind == kind::FUNCTION).then(|| self.handle()).ok_or_else(refusal)
    }

    fn items_of<T>(&self, kind: i32) -> Option<&[T]> {
        // SAFETY: each caller names a kind that starts with a span of `T`, which it owns.
        (self.kind == kind).then(|| unsafe { (*self.contents::<Span<T>>()).items() })
    }

    fn handle(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.payload as usize)
    }

    fn contents<T>(&self) -> *const T {
        self.handle().wrapping_byte_add(HEADER).cast()
    }
}
