//! What `tvm.compile` returns, and its file.

use crate::errors::raise;
use crate::numpy::path_arg;
use meshell_exec::modules::{Exported, read_file};
use meshell_exec::vm::Executable;
use meshell_lang::prelude::*;

/// TVM has two classes for what is one thing here.
#[derive(Clone, Copy)]
pub enum Facade {
    Executable,
    Module,
}

#[derive(Clone)]
pub struct ExecutableObject {
    pub exported: Rc<Exported>,
    compiled: Rc<Executable>,
    facade: Facade,
}

pub static EXECUTABLE: NativeType = NativeType::new("tvm.runtime.Executable")
    .method_tables(&[METHODS, &[Method::new("jit", jit)]])
    .getters(&[Getter::new("mod", |_, this| as_module(this))]);

pub static MODULE: NativeType =
    NativeType::new("tvm.runtime.Module").method_tables(&[METHODS, LOOKUPS]).getters(&[
        Getter::new("main", |interp, this| this.cast::<ExecutableObject>()?.entry_function(interp)),
    ]);

static METHODS: &[Method] = &[
    Method::new("export_library", |interp, this, args| {
        // The others are options of TVM's linker, and nothing is linked.
        let [path, _, addons, _, _] =
            args.bind(["file_name", "*fcompile?", "*addons?", "*workspace_dir?", "*options?"])?;
        if addons.some().map_or(Ok(false), |given| interp.truth(given))? {
            return Err(unsupported("the option addons of export_library"));
        }
        this.cast::<ExecutableObject>()?
            .exported
            .save(path_arg(interp, path)?.as_ref())
            .map_err(raise)?;
        Ok(Value::None)
    }),
    Method::new("as_text", |_, this, args| {
        let [] = args.bind([])?;
        Ok(this.cast::<ExecutableObject>()?.compiled.module().to_string().into())
    }),
    Method::new("inspect_source", source),
    Method::new("get_source", source),
];

static LOOKUPS: &[Method] = &[
    Method::new("get_function", |interp, this, args| {
        let [name, _] = args.bind(["name", "query_imports?"])?;
        this.cast::<ExecutableObject>()?.function(interp, name.get()?)
    }),
    Method::new("implements_function", |interp, this, args| {
        let [name, _] = args.bind(["name", "query_imports?"])?;
        Ok(this.cast::<ExecutableObject>()?.function(interp, name.get()?).is_ok().into())
    }),
    Method::new("time_evaluator", |interp, this, args| {
        super::timing::time_evaluator(args, |name| interp.get_item(this, &name.into()))
    }),
];

pub static LOAD_MODULE: Native = Native::new("load_module", |interp, args| {
    let path = path_arg(interp, args.bind(["path"])?[0])?;
    let bytes = read_file(path.as_ref()).map_err(raise)?;
    if meshell_exec::tvm_ffi::is_library(&bytes) {
        return super::library::LibraryObject::load(&path, &bytes);
    }
    ExecutableObject::compile(Exported::from_bytes(&path, &bytes).map_err(raise)?, Facade::Module)
});

fn as_module(this: &Value) -> Result<Value> {
    let this = this.cast::<ExecutableObject>()?.clone();
    Ok(Value::object(ExecutableObject { facade: Facade::Module, ..this }))
}

fn jit(_: &Interp, this: &Value, args: Args) -> Result<Value> {
    args.bind(["*fcompile?", "*force_recompile?"])?;
    as_module(this)
}

fn source(_: &Interp, this: &Value, args: Args) -> Result<Value> {
    let ExecutableObject { exported, compiled, .. } = this.cast()?;
    let for_gpus = meshell_exec::modules::is_for_gpus(&exported.target);
    match (args.bind(["fmt?"])?[0].or("")?, for_gpus) {
        ("" | "c", false) => Ok(compiled.kernels().source().into()),
        ("" | "cu" | "cuda", true) => Ok(compiled.kernels().cuda_source().map_err(raise)?.into()),
        (other, _) => {
            let own = if for_gpus { "cuda" } else { "c" };
            Err(value_error(format!("the generated source is {own:?}, not {other:?}")))
        }
    }
}

/// What was compiled, for an argument that is an `Executable` or a runtime `Module`.
pub fn executable_of(_: &Interp, given: Arg) -> Result<Rc<Executable>> {
    let found = given.value().downcast::<ExecutableObject>();
    found.map(|it| it.compiled.clone()).ok_or_else(|| given.mismatch("what tvm.compile returns"))
}

impl ExecutableObject {
    pub fn compile(exported: Exported, facade: Facade) -> Result<Value> {
        let compiled =
            Rc::new(Executable::for_target(&exported.module, &exported.target).map_err(raise)?);
        Ok(Value::object(Self { exported: Rc::new(exported), compiled, facade }))
    }

    /// Compiles again, on another side, the executable that gave these bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Value> {
        let exported = Exported::from_bytes("the executable", bytes).map_err(raise)?;
        Self::compile(exported, Facade::Executable)
    }

    fn function(&self, interp: &Interp, name: &str) -> Result<Value> {
        super::machine::function_value(interp, self.compiled.clone(), name)
    }

    /// The only function, or else `main`.
    fn entry_function(&self, interp: &Interp) -> Result<Value> {
        match self.compiled.function_names()[..] {
            [only] => self.function(interp, only),
            _ => self.function(interp, "main"),
        }
    }
}

impl Object for ExecutableObject {
    fn native_type(&self) -> &'static NativeType {
        match self.facade {
            Facade::Executable => &EXECUTABLE,
            Facade::Module => &MODULE,
        }
    }

    /// As in TVM, a runtime module's functions are also its attributes.
    fn get_attr(&self, interp: &Interp, name: &str) -> Result<Option<Value>> {
        let is_function =
            matches!(self.facade, Facade::Module) && self.compiled.function_names().contains(&name);
        is_function.then(|| self.function(interp, name)).transpose()
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        self.function(interp, interp.extract(index)?)
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        let function = self.entry_function(interp)?;
        let arguments = super::calls::in_order(&super::calls::to_local(interp, &function), args)?;
        interp.call(&function, &arguments)
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        let (class, names) = (self.native_type().name(), self.compiled.function_names().join(", "));
        let kind = self.exported.target.split(' ').next().unwrap_or_default();
        Ok(format!("<{class} for {kind}: {names}>"))
    }
}
