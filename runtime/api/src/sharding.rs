//! Making and reading DTensors. The [host](crate::host) does the work.

use crate::host::Request;
use crate::{Array, AsArray, Buffer, DRef, DTensor, DTensorType, DType, Error, FromValue};
use crate::{IntoValue, Mesh, Placement, Plain, Result, Session, Value};
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

/// The ways to make a [`DTensor`]. A `mesh` is a [`Mesh`] or its shape, such as `[2, 2]`. A
/// `placement` is a [`Placement`] or its text, such as `"S[1], R"`.
pub trait Sharding {
    /// Copies each worker's part of a host array to it.
    fn distribute(
        &self,
        host: impl AsArray,
        mesh: impl IntoMesh,
        placement: impl IntoPlacement,
    ) -> Result<DTensor>;

    /// Declares that the tensors of `local` are the parts of one tensor, and checks their shapes.
    #[allow(clippy::wrong_self_convention, reason = "the name that cells and PyTorch use")]
    fn from_local(
        &self,
        local: &DRef,
        mesh: impl IntoMesh,
        placement: impl IntoPlacement,
    ) -> Result<DTensor>;

    /// Has each worker read its part of the tensor `name` in a file or a checkpoint folder. A file
    /// with one tensor needs no name: give `None`.
    fn load<'a>(
        &self,
        path: impl AsRef<Path>,
        name: impl Into<Option<&'a str>>,
        mesh: impl IntoMesh,
        placement: impl IntoPlacement,
    ) -> Result<DTensor>;

    /// Loads a whole checkpoint. Each rule is a pattern of names, such as `"*.c_fc.weight"`, and a
    /// placement. The first that matches decides, and a tensor that none matches is replicated.
    fn load_checkpoint(
        &self,
        path: impl AsRef<Path>,
        mesh: impl IntoMesh,
        rules: &[(&str, &str)],
    ) -> Result<BTreeMap<String, DTensor>>;
}

impl Sharding for Session {
    fn distribute(
        &self,
        host: impl AsArray,
        mesh: impl IntoMesh,
        placement: impl IntoPlacement,
    ) -> Result<DTensor> {
        let args = (self, mesh.into_mesh()?, placement.into_placement()?).into_args()?;
        host.with_view(|view| ask(self, Request::new("distribute", args).lending(view)))
    }

    fn from_local(
        &self,
        local: &DRef,
        mesh: impl IntoMesh,
        placement: impl IntoPlacement,
    ) -> Result<DTensor> {
        self.check_owns(local)?;
        let args = (self, mesh.into_mesh()?, placement.into_placement()?, local).into_args()?;
        ask(self, Request::new("from_local", args))
    }

    fn load<'a>(
        &self,
        path: impl AsRef<Path>,
        name: impl Into<Option<&'a str>>,
        mesh: impl IntoMesh,
        placement: impl IntoPlacement,
    ) -> Result<DTensor> {
        let (mesh, placement) = (mesh.into_mesh()?, placement.into_placement()?);
        let args = (self, mesh, placement, text_of(path.as_ref())?, name.into()).into_args()?;
        ask(self, Request::new("load", args))
    }

    fn load_checkpoint(
        &self,
        path: impl AsRef<Path>,
        mesh: impl IntoMesh,
        rules: &[(&str, &str)],
    ) -> Result<BTreeMap<String, DTensor>> {
        let args = (self, mesh.into_mesh()?, text_of(path.as_ref())?, rules).into_args()?;
        ask(self, Request::new("load_checkpoint", args))
    }
}

fn ask<T: FromValue>(session: &Session, request: Request) -> Result<T> {
    T::from_value(request.perform(Some(session))?)
}

/// A cell's folder need not be the shell's, so the path is made absolute.
fn text_of(path: &Path) -> Result<String> {
    let absolute = std::path::absolute(path).ok().filter(|_| !path.starts_with("~"));
    let path = absolute.as_deref().unwrap_or(path);
    let text = path.to_str().map(str::to_owned);
    text.ok_or_else(|| Error::value(format!("the path {path:?} is not valid UTF-8")))
}

impl DTensor {
    /// The session whose workers hold it.
    pub fn session(&self) -> &Session {
        self.local.session()
    }

    /// The shape of the whole tensor.
    pub fn shape(&self) -> &[usize] {
        self.ty.shape()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.ty.dtype()
    }

    /// Waits, then returns the whole tensor's elements in row-major order, with any pending sum
    /// taken. They must be of type `T`.
    pub fn to_vec<T: Plain>(&self) -> Result<Vec<T>> {
        if T::DTYPE != self.dtype() {
            let message = format!("the tensor holds {}, not {}", self.dtype(), T::DTYPE);
            return Err(Error::wrong_type(message));
        }
        let count = self.shape().iter().try_fold(1usize, |count, &n| count.checked_mul(n));
        let mut values = crate::array::zeros::<T>(count.unwrap_or(usize::MAX))?;
        let request = Request::new("gather", self.into_args()?).filling(values.bytes_mut());
        request.perform(Some(self.session()))?;
        Ok(values)
    }

    /// [`to_vec`](Self::to_vec) for any dtype, and with the shape.
    pub fn to_array(&self) -> Result<Array> {
        ask(self.session(), Request::new("gather", self.into_args()?))
    }

    /// The same tensor under another placement. No data passes the controller.
    pub fn redistribute(&self, placement: impl IntoPlacement) -> Result<DTensor> {
        self.redistribute_on(self.ty.mesh(), placement)
    }

    /// [`redistribute`](Self::redistribute) onto another mesh of the same session.
    pub fn redistribute_on(
        &self,
        mesh: impl IntoMesh,
        placement: impl IntoPlacement,
    ) -> Result<DTensor> {
        let args = (self, mesh.into_mesh()?, placement.into_placement()?).into_args()?;
        ask(self.session(), Request::new("redistribute", args))
    }

    /// Saves the whole tensor under `name`, in the format that the path's extension names.
    pub fn save(&self, path: impl AsRef<Path>, name: &str) -> Result<()> {
        let args = (self, text_of(path.as_ref())?, name).into_args()?;
        ask::<Value>(self.session(), Request::new("save", args)).map(drop)
    }
}

/// Its [type](DTensorType), in script syntax.
impl fmt::Display for DTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        <DTensorType as fmt::Display>::fmt(&self.ty, f)
    }
}

/// A [`Mesh`], or the shape of one over workers 0, 1, 2, ...
pub trait IntoMesh {
    /// The mesh.
    fn into_mesh(self) -> Result<Mesh>;
}

/// A [`Placement`], or its text.
pub trait IntoPlacement {
    /// The placement.
    fn into_placement(self) -> Result<Placement>;
}

macro_rules! accept {
    ($trait:ident::$method:ident -> $made:ty: $([$($generic:tt)*] $rust:ty => $make:expr),*) => {$(
        impl<$($generic)*> $trait for $rust {
            fn $method(self) -> Result<$made> {
                let make: fn($rust) -> Result<$made> = $make;
                make(self)
            }
        }
    )*};
}
accept!(IntoMesh::into_mesh -> Mesh:
    [] Mesh => Ok,
    [] &Mesh => |mesh| Ok(mesh.clone()),
    [] &[usize] => Mesh::new,
    [const N: usize] [usize; N] => |shape| Mesh::new(&shape),
    [const N: usize] &[usize; N] => |shape| Mesh::new(shape)
);
accept!(IntoPlacement::into_placement -> Placement:
    [] Placement => Ok,
    [] &Placement => |placement| Ok(placement.clone()),
    [] &str => str::parse,
    [] &String => |text| text.parse()
);
