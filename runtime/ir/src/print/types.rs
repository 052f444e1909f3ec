//! Types, whose text depends on where they stand.

use super::literal;
use crate::{Attr, DistType, Module, PrimExpr, Shape, TensorType, Type, VDevice, sizes};
use meshell_api::{Mesh, text};
use std::collections::HashMap;
use std::fmt;

/// Where a type is being printed.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'a> {
    /// Inside a module, its meshes print by name.
    pub module: Option<&'a Module>,
    /// A signature comes before the sizes are declared, so it quotes them.
    pub in_signature: bool,
    /// TVM prints a tuple type that stands alone in the dialect of TIR.
    pub in_lone_tuple: bool,
    /// For comparing functions: a number to print for each symbolic size.
    pub numbers: Option<&'a HashMap<&'a str, usize>>,
}

impl Context<'_> {
    pub fn ty(self, ty: &Type) -> String {
        match ty {
            Type::Any => "R.Any".to_owned(),
            Type::Tensor(tensor) => self.tensor(tensor),
            Type::DTensor(dist) => self.dtensor(dist),
            Type::Shape(Shape::Known(_)) => format!("R.Shape({})", self.size_list(ty)),
            Type::Shape(shape) => {
                format!("R.Shape({})", ndim(shape).as_deref().unwrap_or("ndim=-1"))
            }
            Type::Prim(dtype) => format!("T.{dtype}"),
            Type::Callable(callable) => {
                let params: Vec<String> = callable.params().iter().map(|ty| self.ty(ty)).collect();
                let (result, pure) = (self.ty(callable.result()), Attr::Bool(callable.pure));
                format!("R.Callable({}, {result}, {pure})", text::shape(&params))
            }
            Type::Tuple(tuple) => call(
                if self.in_lone_tuple { "T.Tuple" } else { "R.Tuple" },
                tuple.fields().iter().map(|field| self.ty(field)),
            ),
        }
    }

    fn tensor(self, tensor: &TensorType) -> String {
        let dtype = tensor.dtype.map(|dtype| format!("dtype=\"{dtype}\""));
        let vdevice =
            tensor.vdevice.as_ref().map(|device| format!("vdevice={}", self.vdevice(device)));
        call(
            "R.Tensor",
            [self.shape(&tensor.shape), dtype, ndim(&tensor.shape), vdevice].into_iter().flatten(),
        )
    }

    /// Arguments are positional until one is left out.
    fn dtensor(self, dist: &DistType) -> String {
        let TensorType { shape, dtype, .. } = dist.tensor();
        let arguments = [
            ("shape", self.shape(shape)),
            ("dtype", dtype.map(|dtype| format!("\"{dtype}\""))),
            ("device_mesh", Some(self.mesh(dist.mesh()))),
            ("placement", Some(format!("\"{}\"", dist.placement()))),
        ];
        let mut positional = true;
        let arguments = arguments.into_iter().filter_map(|(keyword, value)| {
            positional &= value.is_some();
            value.map(|value| if positional { value } else { format!("{keyword}={value}") })
        });
        call("R.DTensor", arguments.chain(ndim(shape)))
    }

    fn shape(self, shape: &Shape) -> Option<String> {
        let Shape::Known(extents) = shape else { return None };
        Some(text::shape(&extents.iter().map(|extent| self.size(extent)).collect::<Vec<_>>()))
    }

    pub fn size(self, size: &PrimExpr) -> String {
        let numbered = self.numbers.and_then(|numbers| {
            sizes::substituted(size, &|name| {
                Some(PrimExpr::var(&format!("n{}", numbers.get(name)?)))
            })
        });
        match numbered.as_ref().unwrap_or(size) {
            size if self.in_signature && !matches!(size, PrimExpr::Int(_)) => format!("\"{size}\""),
            size if self.in_lone_tuple => format!("{size:#}"),
            size => size.to_string(),
        }
    }

    /// The extents of `ty` in square brackets.
    pub fn size_list(self, ty: &Type) -> String {
        let sizes: Vec<String> = ty.extents().into_iter().map(|size| self.size(size)).collect();
        format!("[{}]", sizes.join(", "))
    }

    pub fn mesh(self, value: &Mesh) -> String {
        match self.module.and_then(|module| module.mesh_reference(value)) {
            Some(name) => literal::string(&name),
            None => mesh(value, if self.in_lone_tuple { 'T' } else { 'R' }),
        }
    }

    /// By its place among the module's devices of its kind, which is -1 outside a module.
    pub fn vdevice(self, device: &VDevice) -> String {
        let place = self.module.and_then(|module| {
            module.vdevices_of(device.kind()).position(|listed| listed == device)
        });
        let unlisted = if self.numbers.is_some() { -1 - device.id } else { -1 };
        let place = place.map_or(unlisted, |place| place as i64);
        literal::string(&format!("{}:{place}:{}", device.kind(), device.scope))
    }
}

/// A range takes the prefix of the dialect around it.
pub(super) fn mesh(mesh: &Mesh, prefix: char) -> String {
    match mesh.device_range() {
        Some(ids) => {
            let shape = text::shape(mesh.shape());
            format!("R.device_mesh({shape}, {prefix}.Range({}, {}))", ids.start, ids.end)
        }
        None => mesh.to_string(),
    }
}

fn ndim(shape: &Shape) -> Option<String> {
    if let Shape::Rank(ndim) = shape { Some(format!("ndim={ndim}")) } else { None }
}

/// `name(arguments)`, or the bare name when there are none.
pub(super) fn call(name: &str, arguments: impl Iterator<Item = String>) -> String {
    let arguments: Vec<String> = arguments.collect();
    if arguments.is_empty() { name.to_owned() } else { format!("{name}({})", arguments.join(", ")) }
}

/// The alternate form, `{:#}`, is TVM's text for a type outside any function. It differs only for
/// tuples, which read `T.Tuple(R.Tensor((T.int64(2),)))`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_lone_tuple = f.alternate() && matches!(self, Self::Tuple(_));
        f.write_str(&Context { in_lone_tuple, ..Context::default() }.ty(self))
    }
}
