//! Checks a call's arguments against the global signature, and brings them to the workers.

use super::{GlobalValue, ShardedFunction};
use crate::{Layout, SessionExt, redistribute};
use meshell_api::{DType, Error, Mesh, Result, Session, Value, text};
use meshell_ir::{PrimExpr, Shape, TensorType, Type};
use std::collections::HashMap;

/// The value of each symbolic size in one call, and the argument that gave it.
#[derive(Default)]
pub(super) struct Sizes(HashMap<String, (i64, String)>);

impl Sizes {
    pub(super) fn value(&self, name: &str) -> Result<i64> {
        self.0.get(name).map(|(value, _)| *value).ok_or_else(|| {
            Error::value(format!(
                "no argument gives the size {name}; make it an extent of a parameter by itself"
            ))
        })
    }

    /// `ty` with numbers for extents. A shape that they do not settle keeps only its rank.
    pub(super) fn filled_in(&self, ty: &Type) -> Type {
        ty.substituted(&|name| self.0.get(name).map(|(value, _)| PrimExpr::Int(*value)))
    }
}

/// An argument, or an item of one, that has extents.
struct Shaped<'a> {
    name: String,
    ty: &'a Type,
    extents: Vec<i64>,
}

/// Nothing has been sent when this fails.
pub(super) fn check(function: &ShardedFunction, args: &[GlobalValue]) -> Result<Sizes> {
    let (names, types) = (function.parameter_names(), &function.signature().params);
    if args.len() != types.len() {
        let takes = text::count(types.len(), "argument");
        let (name, names) = (function.name(), names.join(", "));
        return Err(Error::wrong_type(format!(
            "{name}({names}) takes {takes}, not {}",
            args.len()
        )));
    }
    let mut check = Check { function, sizes: Sizes::default(), shaped: Vec::new() };
    for ((&name, ty), given) in names.iter().zip(types).zip(args) {
        if let (Type::Prim(DType::Int64), GlobalValue::Other(Value::Int(value))) = (ty, given) {
            check.sizes.0.insert(name.to_owned(), (*value, name.to_owned()));
        }
    }
    for ((&name, ty), given) in names.iter().zip(types).zip(args) {
        check.kind(name.to_owned(), ty, given)?;
    }
    check.shaped.iter().try_for_each(|shaped| check.extents(shaped))?;
    function.signature().sizes.iter().try_for_each(|name| check.sizes.value(name).map(drop))?;
    Ok(check.sizes)
}

struct Check<'a> {
    function: &'a ShardedFunction,
    sizes: Sizes,
    shaped: Vec<Shaped<'a>>,
}

impl<'a> Check<'a> {
    /// Checks all but the extents, since one such as `n * 2` may need a later argument.
    fn kind(&mut self, name: String, ty: &'a Type, given: &GlobalValue) -> Result<()> {
        use GlobalValue::{Distributed, Other, Tuple};
        let session = self.function.module.session();
        match given {
            Distributed(tensor) => session.check_owns(&tensor.local)?,
            Other(value) => session.check_values(std::slice::from_ref(value))?,
            _ => {}
        }
        let extents = match (ty, given, form(given)) {
            (Type::Tuple(tuple), Tuple(items), _) if tuple.fields().len() == items.len() => {
                let mut pairs = tuple.fields().iter().zip(items).enumerate();
                return pairs
                    .try_for_each(|(at, (ty, it))| self.kind(format!("{name}[{at}]"), ty, it));
            }
            (_, _, Some((dtype, shape)))
                if ty.tensor().is_some_and(|due| due.dtype.is_none_or(|due| due == dtype)) =>
            {
                shape.iter().map(|&extent| extent as i64).collect()
            }
            (Type::Shape(_), Other(Value::Shape(extents)), _) => extents.clone(),
            (Type::Prim(_), Other(Value::Int(_) | Value::Bool(_)), _) => return Ok(()),
            (Type::Prim(dtype), Other(Value::Float(_)), _) if dtype.is_float() => return Ok(()),
            (Type::Any, ..) | (Type::Callable(_), Other(_), _) => return Ok(()),
            _ => return Err(Error::wrong_type(self.mismatch(&name, ty, &describe(given, ty)))),
        };
        if let Some(Shape::Known(written)) = ty.shape() {
            for (written, &extent) in written.iter().zip(&extents) {
                if let PrimExpr::Var(size) = written {
                    self.sizes.0.entry(size.to_string()).or_insert_with(|| (extent, name.clone()));
                }
            }
        }
        self.shaped.push(Shaped { name, ty, extents });
        Ok(())
    }

    fn extents(&self, Shaped { name, ty, extents }: &Shaped) -> Result<()> {
        let found = || format!("one of shape {}", text::shape(extents));
        let fits = match self.sizes.filled_in(ty).shape() {
            Some(Shape::Known(due)) => {
                due.iter().cloned().eq(extents.iter().map(|&it| PrimExpr::Int(it)))
            }
            Some(Shape::Rank(ndim)) => *ndim == extents.len(),
            _ => true,
        };
        if let (true, Type::DTensor(dist)) = (fits, ty) {
            return dist.placement().check(dist.mesh(), Some(extents.len()));
        } else if fits {
            return Ok(());
        }
        let mut message = self.mismatch(name, ty, &found());
        let mut sizes: Vec<&str> = ty.extents().into_iter().flat_map(PrimExpr::vars).collect();
        sizes.sort_unstable();
        sizes.dedup();
        for (size, (value, source)) in sizes.iter().filter_map(|&it| self.sizes.0.get_key_value(it))
        {
            message += &format!("\n  {size} is {value}, from {source}");
        }
        Err(Error::value(message))
    }

    fn mismatch(&self, name: &str, ty: &Type, found: &str) -> String {
        // A layout is never the trouble, so it is left out.
        let whole = ty.map_tensors(&mut |tensor: &TensorType| Ok(Type::Tensor(tensor.clone())));
        let whole = whole.as_ref().unwrap_or(ty);
        format!("argument {name} of {} must be {whole}, not {found}", self.function.name())
    }
}

fn form(value: &GlobalValue) -> Option<(DType, &[usize])> {
    match value {
        GlobalValue::Host(tensor) => Some((tensor.dtype(), tensor.shape())),
        GlobalValue::Distributed(tensor) => Some((tensor.ty.dtype(), tensor.ty.shape())),
        _ => None,
    }
}

fn describe(value: &GlobalValue, wanted: &Type) -> String {
    match (value, form(value)) {
        (_, Some((dtype, shape))) => format!("{dtype} {}", text::shape(shape)),
        (GlobalValue::Other(Value::Ref(_)), _) if wanted.tensor().is_some() => {
            "a DRef; sess.from_local gives one a layout".to_owned()
        }
        (GlobalValue::Other(other), _) => other.type_name().to_owned(),
        (GlobalValue::Tuple(items), _) => format!("a tuple of {}", items.len()),
        _ => "a tensor".to_owned(),
    }
}

/// `given` as the workers take it. A tensor that `ty` does not place goes whole to each of them.
pub(super) fn place(session: &Session, given: &GlobalValue, ty: &Type) -> Result<Value> {
    let layout = || match ty {
        Type::DTensor(dist) => Ok(Layout {
            mesh: Some(dist.mesh().clone()),
            placement: Some(dist.placement().clone()),
        }),
        _ => {
            Mesh::new(&[session.num_workers()]).map(|it| Layout { mesh: Some(it), placement: None })
        }
    };
    Ok(Value::Ref(match given {
        GlobalValue::Host(tensor) => session.distribute(tensor, &layout()?)?.local,
        GlobalValue::Distributed(tensor) => {
            let layout = layout()?;
            match layout.ty(session, tensor.ty.dtype(), tensor.ty.shape())? == tensor.ty {
                true => tensor.local.clone(),
                false => redistribute(tensor, &layout)?.local,
            }
        }
        GlobalValue::Tuple(items) => {
            let fields = if let Type::Tuple(tuple) = ty { tuple.fields() } else { &[] };
            let items = items.iter().enumerate();
            let items =
                items.map(|(at, item)| place(session, item, fields.get(at).unwrap_or(&Type::Any)));
            return items.collect::<Result<_>>().map(Value::Tuple);
        }
        GlobalValue::Other(value) => return Ok(value.clone()),
    }))
}
