//! Functions and modules as values.

use super::attrs::{attr_map, attrs_value, to_attr};
use super::expr::{ExprObject, expr_value};
use super::tir::PrimFuncObject;
use super::vdevice::VDeviceObject;
use super::{MeshObject, SCRIPT_METHODS, types};
use crate::errors::raise;
use meshell_ir::relax::{self, Expr, ExprKind};
use meshell_ir::{Attr, Type};
use meshell_lang::prelude::*;
use std::cell::{Ref, RefCell};
use std::sync::Arc;

pub(super) struct FunctionObject(pub Arc<relax::Function>);

pub(super) static FUNCTION: NativeType = NativeType::new("tvm.relax.Function")
    .method_tables(&[SCRIPT_METHODS, FUNCTION_METHODS])
    .getters(&[
        Getter::new("params", |_, this| {
            Ok(Value::tuple(
                this.cast::<FunctionObject>()?.0.params.iter().cloned().map(expr_value),
            ))
        }),
        Getter::new("ret_ty", ret_ty),
        Getter::new("ret_struct_info", ret_ty),
        Getter::new("attrs", |_, this| {
            let function = &this.cast::<FunctionObject>()?.0;
            let mut attrs = function.attrs.clone();
            let symbol = function.global_symbol.clone();
            attrs.extend(symbol.map(|symbol| ("global_symbol".to_owned(), Attr::Str(symbol))));
            Ok(attrs_value(&attrs))
        }),
    ]);

static FUNCTION_METHODS: &[Method] = &[Method::new("with_attr", |interp, this, args| {
    let [key, value] = args.bind(["attr_key", "attr_value"])?;
    let mut function = (*this.cast::<FunctionObject>()?.0).clone();
    match key.get()? {
        "global_symbol" => function.global_symbol = Some(value.get()?),
        key => drop(function.attrs.insert(key.to_owned(), to_attr(interp, value.value())?)),
    }
    Ok(Value::object(FunctionObject(Arc::new(function))))
})];

fn ret_ty(_: &Interp, this: &Value) -> Result<Value> {
    Ok(types::value(this.cast::<FunctionObject>()?.0.ret_ty.clone()))
}

impl Object for FunctionObject {
    fn native_type(&self) -> &'static NativeType {
        &FUNCTION
    }

    fn call(&self, _: &Interp, _: Args) -> Result<Value> {
        Err(unsupported("calling an @R.function, except as cls.name(...) in its module"))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.0.to_string())
    }
}

pub struct ModuleObject(pub RefCell<meshell_ir::Module>);

pub(crate) static MODULE: NativeType = NativeType::new("tvm.ir.IRModule")
    .method_tables(&[SCRIPT_METHODS, MODULE_METHODS])
    .functions(MODULE_FUNCTIONS)
    .constructor(|interp, args| {
        let [functions, attrs, infos] = args.bind(["functions?", "attrs?", "global_infos?"])?;
        let mut module = module_of(interp, functions)?;
        if attrs.some().is_some() {
            module.0.get_mut().attrs = attr_map(interp, attrs)?;
        }
        add_global_infos(module.0.get_mut(), args, infos)?;
        Ok(Value::object(module))
    })
    .getters(&[
        Getter::new("functions", |interp, this| {
            let pairs = entries(&*module(this)?)?
                .into_iter()
                .map(|(var, function)| Value::tuple([var, function]));
            let dict = Rc::new(Dict::new());
            interp.update_dict(&dict, &Value::list(pairs))?;
            Ok(dict.into())
        }),
        Getter::new("global_infos", |_, this| {
            let module = module(this)?;
            let meshes = module.global_infos.iter().map(|(key, meshes)| {
                (&**key, Value::tuple(meshes.iter().cloned().map(MeshObject).map(Value::object)))
            });
            let devices = module.vdevices.iter().cloned().map(VDeviceObject).map(Value::object);
            let devices = (devices.len() > 0).then(|| ("vdevice", Value::tuple(devices)));
            Ok(Value::dict(meshes.chain(devices)))
        }),
        Getter::new("attrs", |_, this| Ok(attrs_value(&module(this)?.stated_attrs()))),
    ]);

static MODULE_METHODS: &[Method] = &[
    Method::new("clone", |_, this, args| {
        let [] = args.bind([])?;
        Ok(Value::object(ModuleObject(module(this)?.clone().into())))
    }),
    Method::new("with_attr", |interp, this, args| {
        let [key, value] = args.bind(["attr_key", "attr_value"])?;
        let mut module = module(this)?.clone();
        module.attrs.insert(key.get()?, to_attr(interp, value.value())?);
        Ok(Value::object(ModuleObject(module.into())))
    }),
    Method::new("functions_items", |_, this, args| {
        let [] = args.bind([])?;
        let mut items = entries(&*module(this)?)?;
        items.sort_by(|(a, _), (b, _)| key(a).cmp(&key(b)));
        Ok(Value::list(items.into_iter().map(|(var, function)| Value::tuple([var, function]))))
    }),
    Method::new("update", |interp, this, args| {
        let [other] = args.bind(["other"])?;
        let added = match other.value().downcast() {
            Some(ModuleObject(other)) => entries(&other.borrow())?,
            None => other.get::<&Dict>()?.items(),
        };
        let this = this.cast::<ModuleObject>()?;
        added.iter().try_for_each(|(name, function)| this.set_item(interp, name, function))?;
        Ok(Value::None)
    }),
    Method::new("get_global_var", |_, this, args| {
        let (name, module) = (args.bind(["name"])?[0].get()?, module(this)?);
        global_var(&module, name)?.ok_or_else(|| no_function(&module, name))
    }),
    Method::new("get_global_vars", |_, this, args| {
        let [] = args.bind([])?;
        Ok(Value::list(entries(&*module(this)?)?.into_iter().map(|(var, _)| var)))
    }),
];

static MODULE_FUNCTIONS: &[Native] = &[Native::new("from_expr", |interp, args| {
    let [function, others] = args.bind(["expr", "functions?"])?;
    let module = module_of(interp, others)?;
    let name = global_symbol(function.value()).unwrap_or("main");
    module.set_item(interp, &name.into(), function.value())?;
    Ok(Value::object(module))
})];

pub(super) static GLOBAL_VAR: Native = Native::new("GlobalVar", |_, args| {
    Ok(expr_value(Expr::global(args.bind(["name_hint"])?[0].get()?, Type::Any)))
});

fn module(this: &Value) -> Result<Ref<'_, meshell_ir::Module>> {
    Ok(this.cast::<ModuleObject>()?.0.borrow())
}

/// An `IRModule`, or a module of just the function that is given.
pub fn module_arg(interp: &Interp, given: Arg) -> Result<meshell_ir::Module> {
    let value = given.value();
    if let Some(ModuleObject(module)) = value.downcast() {
        return Ok(module.borrow().clone());
    }
    if value.downcast::<FunctionObject>().is_none() && value.downcast::<PrimFuncObject>().is_none()
    {
        return Err(given.mismatch("an IRModule, a T.prim_func or an R.function"));
    }
    let module = ModuleObject(RefCell::default());
    module.set_item(interp, &global_symbol(value).unwrap_or("main").into(), value)?;
    Ok(module.0.into_inner())
}

/// A module of the functions in a dict, if one is given.
fn module_of(interp: &Interp, functions: Arg) -> Result<ModuleObject> {
    let module = ModuleObject(RefCell::default());
    for (name, function) in functions.opt::<&Dict>()?.map(Dict::items).unwrap_or_default() {
        module.set_item(interp, &name, &function)?;
    }
    Ok(module)
}

/// Adds the meshes and virtual devices that a dict lists, if one is given.
pub(super) fn add_global_infos(
    module: &mut meshell_ir::Module,
    args: Args,
    infos: Arg,
) -> Result<()> {
    for (key, listed) in infos.opt::<&Dict>()?.map(Dict::items).unwrap_or_default() {
        let (key, listed): (String, _) =
            (args.arg("key", &key).get()?, args.arg("global_infos", &listed));
        if key == "vdevice" {
            let listed: Vec<Rc<VDeviceObject>> = listed.get()?;
            module.vdevices.extend(listed.iter().map(|device| device.0.clone()));
        } else {
            let listed: Vec<Rc<MeshObject>> = listed.get()?;
            module.global_infos.insert(key, listed.iter().map(|mesh| mesh.0.clone()).collect());
        }
    }
    Ok(())
}

fn global_symbol(function: &Value) -> Option<&str> {
    match function.downcast() {
        Some(PrimFuncObject(kernel)) => kernel.global_symbol.as_deref(),
        None => function.downcast::<FunctionObject>()?.0.global_symbol.as_deref(),
    }
}

fn names(module: &meshell_ir::Module) -> impl Iterator<Item = &String> {
    module.prim_funcs.keys().chain(module.functions.keys())
}

fn no_function(module: &meshell_ir::Module, name: &str) -> Exception {
    key_error(name).suggesting(name, names(module).cloned().collect())
}

fn function(module: &meshell_ir::Module, name: &str) -> Option<Value> {
    if let Some(kernel) = module.prim_funcs.get(name) {
        return Some(Value::object(PrimFuncObject(Arc::clone(kernel))));
    }
    module.functions.get(name).map(|function| Value::object(FunctionObject(Arc::clone(function))))
}

fn global_var(module: &meshell_ir::Module, name: &str) -> Result<Option<Value>> {
    let ty = match module.functions.get(name) {
        Some(function) => Some(function.ty().map_err(raise)?),
        None => module.prim_funcs.contains_key(name).then_some(Type::Any),
    };
    Ok(ty.map(|ty| expr_value(Expr::global(name, ty))))
}

/// Each function, after its global variable.
fn entries(module: &meshell_ir::Module) -> Result<Vec<(Value, Value)>> {
    names(module)
        .map(|name| Ok((global_var(module, name)?.into(), function(module, name).into())))
        .collect()
}

/// Adds a function of either kind, or replaces the one of that name. Returns its type.
pub(super) fn insert_function(
    module: &mut meshell_ir::Module,
    name: &str,
    function: &Value,
) -> Result<Type> {
    if let Some(PrimFuncObject(kernel)) = function.downcast() {
        module.functions.remove(name);
        module.prim_funcs.insert(name.to_owned(), Arc::clone(kernel));
        return Ok(Type::Any);
    }
    let Some(FunctionObject(function)) = function.downcast() else {
        return Err(type_error(format!("a module holds functions, not {}", function.type_name())));
    };
    let ty = function.ty().map_err(raise)?;
    module.prim_funcs.remove(name);
    module.functions.insert(name.to_owned(), Arc::clone(function));
    Ok(ty)
}

/// A name, or the name of a global variable.
fn key(value: &Value) -> Option<&str> {
    match value.downcast::<ExprObject>().map(|expr| expr.0.kind()) {
        Some(ExprKind::Global(name)) => Some(name),
        _ => value.as_str(),
    }
}

fn required_key(value: &Value) -> Result<&str> {
    key(value).ok_or_else(|| {
        type_error(format!("a module's key is a name or a GlobalVar, not {}", value.type_name()))
    })
}

impl Object for ModuleObject {
    fn native_type(&self) -> &'static NativeType {
        &MODULE
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        if MODULE.member_names().contains(&name) {
            Ok(None)
        } else {
            global_var(&self.0.borrow(), name)
        }
    }

    fn get_item(&self, _: &Interp, name: &Value) -> Result<Value> {
        let (name, module) = (required_key(name)?, self.0.borrow());
        function(&module, name).ok_or_else(|| no_function(&module, name))
    }

    fn set_item(&self, _: &Interp, name: &Value, function: &Value) -> Result<()> {
        match required_key(name)? {
            name if super::size::is_name(name) => {
                insert_function(&mut self.0.borrow_mut(), name, function).map(drop)
            }
            name => Err(value_error(format!("{name:?} is not a name"))),
        }
    }

    fn del_item(&self, _: &Interp, name: &Value) -> Result<()> {
        let (name, mut module) = (required_key(name)?, self.0.borrow_mut());
        let found =
            module.functions.remove(name).is_some() || module.prim_funcs.remove(name).is_some();
        if found { Ok(()) } else { Err(no_function(&module, name)) }
    }

    fn contains(&self, _: &Interp, name: &Value) -> Result<Option<bool>> {
        Ok(Some(key(name).is_some_and(|name| function(&self.0.borrow(), name).is_some())))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.0.borrow().to_string())
    }
}
