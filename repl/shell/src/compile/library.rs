//! A library that TVM compiled, at the prompt.

use super::calls;
use crate::errors::raise;
use meshell_exec::tvm_ffi::Library;
use meshell_lang::prelude::*;
use meshell_session::Local;

pub struct LibraryObject(pub Library);

static LIBRARY: NativeType = NativeType::new("tvm_ffi.Module").methods(&[
    Method::new("get_function", |interp, this, args| {
        interp.get_item(this, args.bind(["name", "query_imports?"])?[0].value())
    }),
    Method::new("time_evaluator", |interp, this, args| {
        super::timing::time_evaluator(args, |name| interp.get_item(this, &name.into()))
    }),
]);

impl LibraryObject {
    pub fn load(name: &str, bytes: &[u8]) -> Result<Value> {
        Ok(Value::object(Self(Library::load(name, bytes).map_err(raise)?)))
    }
}

/// As in TVM, a name that the library lacks is an `AttributeError`.
pub fn function(library: &Library, name: &str) -> Result<Local> {
    library.function(name).map(Local::from).map_err(|error| attribute_error(&error.message))
}

impl Object for LibraryObject {
    fn native_type(&self) -> &'static NativeType {
        &LIBRARY
    }

    fn get_attr(&self, interp: &Interp, name: &str) -> Result<Option<Value>> {
        Ok(function(&self.0, name).ok().map(|function| calls::to_cell(interp, &function)))
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        Ok(calls::to_cell(interp, &function(&self.0, interp.extract(index)?)?))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        let main = function(&self.0, "main")?;
        calls::call(interp, &main, &calls::in_order(&main, args)?)
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("<tvm_ffi.Module of {}>", self.0.function_names().join(", ")))
    }
}
