//! The lack of a value, on a worker outside a mesh.
//!
//! Outside a function it is `None`. Inside, it must differ from `R.null_value()`, which a packed
//! function can be given.

use meshell_ir::Type;
use meshell_session::{Local, Object};
use std::rc::Rc;

struct Missing;

impl Object for Missing {
    fn type_name(&self) -> String {
        "None".to_owned()
    }

    fn describe(&self) -> String {
        self.type_name()
    }
}

pub fn value() -> Local {
    Local::Object(Rc::new(Missing))
}

pub fn is(value: &Local) -> bool {
    value.downcast::<Missing>().is_some()
}

/// Whether `value` or any item in it is missing.
pub fn is_in(value: &Local) -> bool {
    match value {
        Local::Tuple(items) => items.iter().any(is_in),
        _ => is(value),
    }
}

/// `given` with each `None` that `ty` does not allow marked as missing.
pub fn from_none(given: Local, ty: &Type) -> Local {
    match (given, ty) {
        (given, Type::Any) => given,
        (Local::None, _) => value(),
        (Local::Tuple(items), Type::Tuple(ty)) if items.len() == ty.fields().len() => {
            Local::Tuple(items.into_iter().zip(ty.fields()).map(|(a, b)| from_none(a, b)).collect())
        }
        (given, _) => given,
    }
}

pub fn to_none(value: Local) -> Local {
    match value {
        Local::Tuple(items) => Local::Tuple(items.into_iter().map(to_none).collect()),
        _ if is(&value) => Local::None,
        _ => value,
    }
}
