//! `@T.prim_func`, and the names in `T` that its body uses.

mod blocks;
mod declare;
mod device;
mod directives;
mod evaluate;
mod functions;
mod reader;
mod values;

pub(super) use functions::ScalarType;
pub(super) use functions::{constant_or_cast, operation};
pub(super) use values::{ScalarObject, is_more_than_a_size};

use super::{SCRIPT_METHODS, equality};
use meshell_ir::tir::PrimFunc;
use meshell_lang::Definition;
use meshell_lang::ast::{Stmt, StmtFunctionDef};
use meshell_lang::prelude::*;
use std::sync::Arc;

/// Adds the names to `T`.
pub(super) fn install(module: &Module) {
    module.set("prim_func", Value::object(PrimFuncDecorator::default()));
    functions::install(module);
    directives::install(module);
}

pub(super) struct PrimFuncObject(pub Arc<PrimFunc>);

pub(super) static PRIM_FUNC: NativeType =
    NativeType::new("tvm.tirx.PrimFunc").methods(SCRIPT_METHODS);

impl Object for PrimFuncObject {
    fn native_type(&self) -> &'static NativeType {
        &PRIM_FUNC
    }

    fn call(&self, _: &Interp, _: Args) -> Result<Value> {
        Err(unsupported("calling a @T.prim_func"))
    }

    fn compare(&self, _: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        Ok(equality(op, &self.0, other.downcast::<Self>().map(|other| &other.0)))
    }

    fn hash(&self, _: &Interp) -> Result<Option<i64>> {
        Ok(super::hash_of(&self.0.canonical_lines()))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.0.to_string())
    }
}

#[derive(Default)]
pub(super) struct PrimFuncDecorator {
    private: bool,
    s_tir: bool,
}

impl PrimFuncDecorator {
    /// Reads `def`, which is `definition` or a part of it.
    pub(super) fn read(
        &self,
        interp: &Interp,
        definition: &Definition,
        def: &StmtFunctionDef,
    ) -> Result<Arc<PrimFunc>> {
        reader::Reader::new(interp, definition).function(def, self).map(Arc::new)
    }
}

static DECORATOR: NativeType = NativeType::new("tvm.script.PrimFuncDecorator");

impl Object for PrimFuncDecorator {
    fn native_type(&self) -> &'static NativeType {
        &DECORATOR
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _: &Interp, args: Args) -> Result<Value> {
        let [private, s_tir, _] =
            args.named("prim_func").bind(["*private?", "*s_tir?", "*check_well_formed?"])?;
        Ok(Value::object(Self { private: private.or(false)?, s_tir: s_tir.or(false)? }))
    }

    fn takes_syntax(&self) -> bool {
        true
    }

    fn decorate_syntax(&self, interp: &Interp, definition: &Definition) -> Result<Value> {
        let Stmt::FunctionDef(def) = definition.syntax() else {
            return Err(type_error("@T.prim_func decorates a def; for a class, use @I.ir_module"));
        };
        Ok(Value::object(PrimFuncObject(self.read(interp, definition, def)?)))
    }
}
