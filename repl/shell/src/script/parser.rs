//! `@I.ir_module` and `@R.function`, which read their definitions instead of running them.
//!
//! Statements are interpreted here. Expressions go to the evaluator, with the function's own
//! variables standing in front of the cell's.

use super::attrs::attr_map;
use super::eager::in_script;
use super::expr::expr_value;
use super::function::size_value;
use super::program::{FunctionObject, ModuleObject, add_global_infos, insert_function};
use super::tir::{PrimFuncDecorator, PrimFuncObject};
use super::vdevice::VDeviceObject;
use crate::errors::raise;
use meshell_api::Mesh;
use meshell_ir::{Type, VDevice, relax};
use meshell_lang::ast::{Expr, Stmt, StmtClassDef, StmtFunctionDef};
use meshell_lang::prelude::*;
use meshell_lang::{Definition, Ranged};
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

/// The modules whose classes are being read, the innermost last.
#[derive(Default)]
struct OpenModules(RefCell<Vec<meshell_ir::Module>>);

fn edit_open_module(interp: &Interp, edit: impl FnOnce(&mut meshell_ir::Module)) -> Result<Value> {
    let open = interp.state::<OpenModules>();
    let edited = open.0.borrow_mut().last_mut().map(edit);
    edited
        .map(Value::from)
        .ok_or_else(|| runtime_error("this belongs in the body of an @I.ir_module class"))
}

/// The mesh that a text like `mesh[0]` names in the module being read.
pub(super) fn listed_mesh(interp: &Interp, reference: &str) -> Result<Mesh> {
    let (open, none) = (interp.state::<OpenModules>(), meshell_ir::Module::default());
    open.0.borrow().last().unwrap_or(&none).mesh(reference).cloned().map_err(raise)
}

/// An `I.vdevice`, or the text that names one in the module being read.
pub(super) fn vdevice_arg(interp: &Interp, arg: Arg) -> Result<VDevice> {
    if let Some(device) = arg.value().downcast::<VDeviceObject>() {
        return Ok(device.0.clone());
    }
    let (open, none) = (interp.state::<OpenModules>(), meshell_ir::Module::default());
    open.0.borrow().last().unwrap_or(&none).vdevice(arg.get()?).cloned().map_err(raise)
}

/// What a class's own name means in its body: the type of each of its functions.
#[derive(Default)]
pub(super) struct OpenModule(RefCell<HashMap<String, Type>>);

static OPEN_MODULE: NativeType = NativeType::new("tvm.script.OpenModule");

impl Object for OpenModule {
    fn native_type(&self) -> &'static NativeType {
        &OPEN_MODULE
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        Ok(self.0.borrow().get(name).map(|ty| expr_value(relax::Expr::global(name, ty.clone()))))
    }

    fn attr_names(&self) -> Vec<String> {
        self.0.borrow().keys().cloned().collect()
    }
}

pub(super) static MODULE_STATEMENTS: &[Native] = &[
    Native::new("module_global_infos", |interp, args| {
        let mut listed = meshell_ir::Module::default();
        add_global_infos(&mut listed, args, args.bind(["global_infos"])?[0])?;
        edit_open_module(interp, |module| {
            module.global_infos.extend(listed.global_infos);
            module.vdevices.extend(listed.vdevices);
        })
    }),
    Native::new("module_attrs", |interp, args| {
        let attrs = attr_map(interp, args.bind(["attrs"])?[0])?;
        edit_open_module(interp, |module| module.attrs.extend(attrs))
    }),
];

static DECORATOR: NativeType = NativeType::new("tvm.script.Decorator");

pub(super) struct ModuleDecorator;

impl Object for ModuleDecorator {
    fn native_type(&self) -> &'static NativeType {
        &DECORATOR
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _: &Interp, args: Args) -> Result<Value> {
        // Both are accepted for TVM's scripts, and ignored.
        args.named("ir_module").bind(["*check_well_formed?", "*s_tir?"])?;
        Ok(Value::object(Self))
    }

    fn takes_syntax(&self) -> bool {
        true
    }

    fn decorate_syntax(&self, interp: &Interp, definition: &Definition) -> Result<Value> {
        let Stmt::ClassDef(class) = definition.syntax() else {
            return Err(type_error("@I.ir_module decorates a class; for a def, use @R.function"));
        };
        let open = interp.state::<OpenModules>();
        open.0.borrow_mut().push(meshell_ir::Module::default());
        let outcome = in_script(interp, || Reader::new(interp, definition).class(class));
        let module = open.0.borrow_mut().pop().unwrap_or_default();
        outcome.map(|()| Value::object(ModuleObject(module.into())))
    }
}

#[derive(Default)]
pub(super) struct FunctionDecorator {
    pub impure: bool,
    pub private: bool,
}

impl Object for FunctionDecorator {
    fn native_type(&self) -> &'static NativeType {
        &DECORATOR
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _: &Interp, args: Args) -> Result<Value> {
        let [pure, private, _] =
            args.named("function").bind(["*pure?", "*private?", "*check_well_formed?"])?;
        Ok(Value::object(Self { impure: !pure.or(true)?, private: private.or(false)? }))
    }

    fn takes_syntax(&self) -> bool {
        true
    }

    fn decorate_syntax(&self, interp: &Interp, definition: &Definition) -> Result<Value> {
        let Stmt::FunctionDef(def) = definition.syntax() else {
            return Err(type_error("@R.function decorates a def; for a class, use @I.ir_module"));
        };
        let function = in_script(interp, || Reader::new(interp, definition).function(def, self))?;
        Ok(Value::object(FunctionObject(Arc::new(function))))
    }
}

/// Reads one class or one function.
pub(super) struct Reader<'a> {
    pub interp: &'a Interp,
    definition: &'a Definition,
    pub variables: HashMap<String, Value>,
    outer: Option<&'a Reader<'a>>,
}

impl<'a> Reader<'a> {
    fn new(interp: &'a Interp, definition: &'a Definition) -> Self {
        Self { interp, definition, variables: HashMap::new(), outer: None }
    }

    /// A reader that sees these variables, and keeps its own to itself.
    pub fn inner(&self) -> Reader<'_> {
        Reader { outer: Some(self), ..Reader::new(self.interp, self.definition) }
    }

    /// One of the script's own variables. A `TypeVar` of the cell stands for a size.
    fn variable(&self, name: &str) -> Option<Value> {
        self.variables.get(name).cloned().or_else(|| match self.outer {
            Some(outer) => outer.variable(name),
            None => (self.definition.lookup(self.interp, name))
                .and_then(|value| (value.type_name() == "TypeVar").then(|| size_value(name))),
        })
    }

    pub fn eval(&self, expr: &Expr) -> Result<Value> {
        self.definition.eval(self.interp, expr, &|name| self.variable(name))
    }

    /// Points an error at `node`, unless it already points somewhere.
    pub fn blame<T>(&self, node: impl Ranged, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| match error.traceback().is_empty() {
            true => error.with_location(self.definition.location(node.range())),
            false => error,
        })
    }

    /// Functions come last, so that they can name a mesh or a function that stands below them.
    fn class(mut self, class: &StmtClassDef) -> Result<()> {
        let this = Value::object(OpenModule::default());
        self.variables.insert(class.name.to_string(), this.clone());
        let declared = &this.cast::<OpenModule>()?.0;
        let declare = |name: &str, ty| match declared.borrow_mut().insert(name.to_owned(), ty) {
            Some(_) => Err(value_error(format!("the module defines {name} twice"))),
            None => Ok(()),
        };
        let mut definitions = Vec::new();
        for statement in &class.body {
            match statement {
                Stmt::FunctionDef(def) => definitions.push((statement, def)),
                other => self.blame(other, self.module_statement(other, &declare))?,
            }
        }
        let mut functions = Vec::new();
        for (statement, def) in definitions {
            let decorator = match &def.decorator_list[..] {
                [only] => self.eval(&only.expression)?,
                _ => Value::None,
            };
            let ty = match decorator.downcast() {
                Some(options) => self.inner().signature(def, options),
                None => self.prim_func(def, &decorator),
            };
            self.blame(statement, ty.and_then(|ty| declare(&def.name, ty)))?;
            functions.push((def, decorator));
        }
        let mut written = Vec::new();
        for (def, decorator) in functions {
            let Some(options) = decorator.downcast() else { continue };
            let function = Arc::new(self.inner().function(def, options)?);
            declared.borrow_mut().insert(def.name.to_string(), function.ty().map_err(raise)?);
            edit_open_module(self.interp, |module| {
                module.functions.insert(def.name.to_string(), function);
            })?;
            written.push(def.name.to_string());
        }
        edit_open_module(self.interp, |module| module.set_written_order(&written))?;
        Ok(())
    }

    fn prim_func(&self, def: &StmtFunctionDef, decorator: &Value) -> Result<Type> {
        let decorator: &PrimFuncDecorator = decorator.downcast().ok_or_else(|| {
            type_error(format!(
                "{} needs @R.function or @T.prim_func as its one decorator",
                def.name
            ))
        })?;
        let function = PrimFuncObject(decorator.read(self.interp, self.definition, def)?);
        self.add_function(&def.name, &Value::object(function))
    }

    /// Adds a finished function to the module being read, and returns its type.
    fn add_function(&self, name: &str, function: &Value) -> Result<Type> {
        let mut ty = Ok(Type::Any);
        edit_open_module(self.interp, |module| ty = insert_function(module, name, function))?;
        ty
    }

    fn module_statement(
        &self,
        statement: &Stmt,
        declare: &dyn Fn(&str, Type) -> Result<()>,
    ) -> Result<()> {
        match statement {
            Stmt::Pass(_) => Ok(()),
            Stmt::Expr(line) if line.value.is_string_literal_expr() => Ok(()),
            Stmt::Expr(line) if self.eval(&line.value)?.is_none() => Ok(()),
            Stmt::Assign(assign) if let [Expr::Name(name)] = &assign.targets[..] => {
                declare(&name.id, self.add_function(&name.id, &self.eval(&assign.value)?)?)
            }
            other => Err(unsupported(format!("{} in an @I.ir_module", describe(other)))),
        }
    }
}

pub(super) fn describe(statement: &Stmt) -> &'static str {
    match statement {
        Stmt::With(_) => "a with block",
        Stmt::If(_) => "if",
        Stmt::For(_) | Stmt::While(_) => "a loop",
        Stmt::FunctionDef(_) | Stmt::ClassDef(_) => "a nested definition",
        Stmt::Return(_) => "a return before the last line",
        Stmt::Assign(_) | Stmt::AnnAssign(_) | Stmt::AugAssign(_) => "this assignment",
        _ => "this statement",
    }
}
