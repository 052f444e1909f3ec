//! `sess.compile`, and the module and functions that it gives.

use super::object::{self, DTensorObject};
use crate::compile::by_parameters;
use crate::disco::{DRefObject, prepare, to_cell, to_remote};
use crate::errors::raise;
use crate::numpy::{as_tensor, to_tensor};
use crate::script::{ModuleObject, TypeObject, module_arg};
use meshell_api::{Session, Value as Remote};
use meshell_exec::{GlobalValue, ShardedFunction, ShardedModule};
use meshell_ir::Type;
use meshell_lang::prelude::*;

struct CompiledModule(ShardedModule);

struct CompiledFunction(ShardedFunction);

/// `sess.compile(mod)`.
pub fn compile(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [module] = args.bind(["mod"])?;
    let module = module_arg(interp, module)?;
    Ok(Value::object(CompiledModule(ShardedModule::compile(session, &module).map_err(raise)?)))
}

static MODULE: NativeType =
    NativeType::new("meshell.ShardedModule").getters(&[Getter::new("lowered", |_, this| {
        Ok(Value::object(ModuleObject(this.cast::<CompiledModule>()?.0.lowered().clone().into())))
    })]);

static FUNCTION: NativeType = NativeType::new("meshell.ShardedFunction").getters(&[
    Getter::new("params", |_, this| {
        let CompiledFunction(function) = this.cast()?;
        let types = function.signature().params.iter().map(type_value);
        Ok(Value::dict(function.parameter_names().into_iter().zip(types)))
    }),
    Getter::new("ret_ty", |_, this| {
        Ok(type_value(&this.cast::<CompiledFunction>()?.0.signature().result))
    }),
]);

fn type_value(ty: &Type) -> Value {
    Value::object(TypeObject(ty.clone()))
}

impl Object for CompiledModule {
    fn native_type(&self) -> &'static NativeType {
        &MODULE
    }

    fn get_item(&self, interp: &Interp, name: &Value) -> Result<Value> {
        let function = self.0.function(interp.extract(name)?).map_err(raise)?;
        Ok(Value::object(CompiledFunction(function)))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        let names = self.0.function_names().join(", ");
        Ok(format!("<ShardedModule of {names} on {:?}>", self.0.session()))
    }
}

impl Object for CompiledFunction {
    fn native_type(&self) -> &'static NativeType {
        &FUNCTION
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        let types = self.0.signature().params.iter().chain(std::iter::repeat(&Type::Any));
        let given = by_parameters(self.0.name(), &self.0.parameter_names(), args)?;
        let given = given.iter().zip(types);
        let given = given.map(|(value, ty)| argument(interp, value, ty));
        let given = given.collect::<Result<Vec<_>>>()?;
        prepare(interp, self.0.module().session())?;
        result(interp, self.0.call(&given).map_err(raise)?)
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        let signature = self.0.signature();
        let params = self.0.parameter_names().into_iter().zip(&signature.params);
        let params: String = params.map(|(name, ty)| format!("\n    {name}: {ty},")).collect();
        let end = if params.is_empty() { "" } else { "\n" };
        Ok(format!("{}({params}{end}) -> {}", self.0.name(), signature.result))
    }
}

/// Lists and numbers are read as `ty` says. An array is never converted.
fn argument(interp: &Interp, value: &Value, ty: &Type) -> Result<GlobalValue> {
    if let Some(DTensorObject(tensor)) = value.downcast() {
        return Ok(GlobalValue::Distributed(tensor.clone()));
    }
    if let Some(tensor) = as_tensor(value) {
        return Ok(GlobalValue::Host(tensor.clone()));
    }
    let is_sequence = matches!(value, Value::Tuple(_) | Value::List(_));
    let is_array_like =
        !(value.is_none() || value.as_str().is_some() || value.downcast::<DRefObject>().is_some());
    Ok(match (ty, ty.tensor()) {
        (Type::Tuple(tuple), _) if is_sequence => {
            let types = tuple.fields().iter().chain(std::iter::repeat(&Type::Any));
            let items: Vec<Value> = interp.extract(value)?;
            let items = items.iter().zip(types).map(|(item, ty)| argument(interp, item, ty));
            GlobalValue::Tuple(items.collect::<Result<_>>()?)
        }
        (Type::Shape(_), _) if is_sequence => {
            GlobalValue::Other(Remote::Shape(interp.extract(value)?))
        }
        (_, Some(tensor)) if is_array_like => {
            // Fractions are not to become integers unnoticed.
            let natural = to_tensor(interp, value, None)?;
            match tensor.dtype.filter(|dtype| dtype.is_float() || !natural.dtype().is_float()) {
                Some(dtype) => GlobalValue::Host(to_tensor(interp, value, Some(dtype))?),
                None => GlobalValue::Host(natural),
            }
        }
        _ => GlobalValue::Other(to_remote(interp, value)?),
    })
}

fn result(interp: &Interp, value: GlobalValue) -> Result<Value> {
    match value {
        GlobalValue::Distributed(tensor) => Ok(object::value(tensor)),
        GlobalValue::Tuple(items) => {
            let items = items.into_iter().map(|item| result(interp, item));
            items.collect::<Result<Vec<_>>>().map(Value::tuple)
        }
        GlobalValue::Other(value) => to_cell(interp, value),
        _ => Err(type_error("a cell cannot hold this result")),
    }
}
