//! TVMScript's names: meshes, placements, types, and the functions and modules that carry them.

mod attrs;
mod constant;
mod eager;
mod expr;
mod function;
mod mesh;
mod operators;
mod parser;
mod passes;
mod pipelines;
mod placement;
mod program;
#[cfg(test)]
mod round_trip;
mod size;
mod target;
mod text;
mod tir;
mod types;
mod vdevice;

pub use eager::to_local;
pub use mesh::{MeshObject, mesh_arg};
pub use pipelines::apply_pipeline;
pub use placement::{PlacementObject, placement_arg};
pub(crate) use program::MODULE;
pub use program::{ModuleObject, module_arg};
pub use target::{Target, target_arg};
use text::SCRIPT_METHODS;
pub use types::TypeObject;

use crate::{Picture, View, highlight};
use meshell_lang::prelude::*;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The other names under which TVM's users import these modules.
const ALIASES: [(&str, &str); 9] = [
    ("tvm.ir.base", "tvm.ir"),
    ("tvm.ir.transform", "tvm.transform"),
    ("tvm.ir.module", "tvm.ir"),
    ("tvm.script.tir", "tvm.script.tirx"),
    ("tvm.script.parser.ir", "tvm.script.ir"),
    ("tvm.script.parser.relax", "tvm.script.relax"),
    ("tvm.script.parser.tirx", "tvm.script.tirx"),
    ("tvm.script.parser.tir", "tvm.script.tirx"),
    ("tvm.tir", "tvm.tirx"),
];

/// Whether the `repr` of `value` is TVMScript.
pub fn is_script(value: &Value) -> bool {
    value.downcast::<TypeObject>().is_some()
        || value.downcast::<MeshObject>().is_some()
        || value.downcast::<PlacementObject>().is_some()
        || value.downcast::<expr::ExprObject>().is_some()
        || value.downcast::<program::FunctionObject>().is_some()
        || value.downcast::<tir::PrimFuncObject>().is_some()
        || value.downcast::<program::ModuleObject>().is_some()
}

/// The script of `value`, highlighted. A mesh is drawn too.
pub fn illustrated(interp: &Interp, value: &Value) -> Result<View> {
    let view = View::default().lines(highlight(&interp.repr(value)?));
    Ok(match value.downcast::<MeshObject>() {
        Some(MeshObject(mesh)) => view.picture(Picture::Mesh(mesh.clone())),
        None => view,
    })
}

/// Defines the modules.
pub fn install(interp: &Interp) {
    interp.define_module("tvm.script.ir", |_, module| {
        module.set("ir_module", Value::object(parser::ModuleDecorator));
        module.set("GlobalVar", Value::Native(&program::GLOBAL_VAR));
        module.add_functions(parser::MODULE_STATEMENTS);
        module.add_functions(vdevice::FUNCTIONS);
        module.add_type(&mesh::RANGE);
        refuse_the_rest(module, "I");
        Ok(())
    });
    interp.define_module("tvm.script.relax", |_, module| {
        module.set("function", Value::object(parser::FunctionDecorator::default()));
        for native in [
            &types::TENSOR,
            &types::DTENSOR,
            &types::TUPLE,
            &types::SHAPE,
            &types::PRIM,
            &types::CALLABLE,
            &operators::LINEAR,
            &operators::DEVICE,
        ] {
            module.set(native.name, Value::Native(native));
        }
        module.add_functions(mesh::FUNCTIONS);
        module.add_functions(expr::FUNCTIONS);
        module.add_functions(constant::FUNCTIONS);
        module.add_functions(vdevice::FUNCTIONS);
        module.add_functions(function::STATEMENTS);
        operators::install(module, "");
        module.add_type(&mesh::RANGE);
        for name in ["Any", "Object"] {
            module.set(name, Value::object(TypeObject(meshell_ir::Type::Any)));
        }
        refuse_the_rest(module, "R");
        Ok(())
    });
    interp.define_module("tvm.script.relax.dist", |_, module| {
        module.add_functions(constant::DIST_FUNCTIONS);
        operators::install(module, "dist.");
        module.add_functions(mesh::FUNCTIONS);
        refuse_the_rest(module, "R.dist");
        Ok(())
    });
    interp.define_module("tvm.script.relax.nn", |_, module| {
        operators::install(module, "nn.");
        refuse_the_rest(module, "R.nn");
        Ok(())
    });
    interp.define_module("tvm.script.relax.ccl", |_, module| {
        operators::install(module, "ccl.");
        refuse_the_rest(module, "R.ccl");
        Ok(())
    });
    interp.define_module("tvm.script", |_, module| {
        module.set("ir_module", Value::object(parser::ModuleDecorator));
        module.set("from_source", Value::Native(&text::FROM_SOURCE));
        Ok(())
    });
    interp.define_module("tvm.script.tirx", |_, module| {
        module.add_functions(size::FUNCTIONS);
        module.set("Tuple", Value::Native(&types::TUPLE));
        module.add_type(&mesh::RANGE);
        tir::install(module);
        refuse_the_rest(module, "T");
        Ok(())
    });
    interp.define_module("tvm.script.parser", |_, _| Ok(()));
    interp.define_module("tvm.tirx", |_, module| {
        module.add_functions(size::CONSTRUCTORS);
        module.add_type(&tir::PRIM_FUNC);
        refuse_the_rest(module, "tvm.tirx");
        Ok(())
    });
    interp.define_module("tvm.ir", |_, module| {
        module.add_functions(text::COMPARISONS);
        module.set("GlobalVar", Value::Native(&program::GLOBAL_VAR));
        [&mesh::RANGE, &types::TYPE, &types::TUPLE_TYPE, &program::MODULE, &vdevice::VDEVICE]
            .into_iter()
            .for_each(|native| module.add_type(native));
        refuse_the_rest(module, "tvm.ir");
        Ok(())
    });
    interp.define_module("tvm.relax", |_, module| {
        module.set("TensorStructInfo", &types::TENSOR_TYPE);
        module.add_functions(constant::FUNCTIONS);
        [&types::TENSOR_TYPE, &types::TUPLE_TYPE, &program::FUNCTION, &vdevice::VDEVICE]
            .into_iter()
            .for_each(|native| module.add_type(native));
        refuse_the_rest(module, "relax");
        Ok(())
    });
    interp.define_module("tvm.relax.distributed", |_, module| {
        module.add_functions(mesh::FUNCTIONS);
        module.set("DTensorStructInfo", &types::DTENSOR_TYPE);
        [&mesh::DEVICE_MESH, &placement::PLACEMENT, &placement::SPEC, &types::DTENSOR_TYPE]
            .into_iter()
            .for_each(|native| module.add_type(native));
        refuse_the_rest(module, "relax.distributed");
        Ok(())
    });
    interp.define_module("tvm.target", |_, module| {
        module.add_type(&target::TARGET);
        refuse_the_rest(module, "tvm.target");
        Ok(())
    });
    passes::install(interp);
    pipelines::install(interp);
    ALIASES.into_iter().for_each(|(alias, target)| interp.alias_module(alias, target));
}

/// Has a name that TVM has, and this module lacks, refused as unsupported rather than unknown.
fn refuse_the_rest(module: &Module, prefix: &'static str) {
    let module_name = module.name().to_owned();
    let refuse = move |interp: &Interp, args: Args| {
        let [name] = args.bind(["name"])?;
        let name: &str = name.get()?;
        let known = interp.dir(&interp.import(&module_name)?);
        Err(attribute_error(format!("meshell does not support {prefix}.{name}"))
            .suggesting(name, known))
    };
    module.set("__getattr__", Value::closure("__getattr__", refuse));
}

/// [`Object::compare`] for a value that has equality and no order.
fn equality<T: PartialEq>(op: CompareOp, this: &T, other: Option<&T>) -> Option<Value> {
    other.filter(|_| op == CompareOp::Eq).map(|other| (this == other).into())
}

/// [`Object::hash`] from Rust's own.
fn hash_of(value: &impl Hash) -> Option<i64> {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    Some(hasher.finish().cast_signed())
}
