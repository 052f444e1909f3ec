//! What TVM's test programs import besides the runtime: older names, `tvm.error` and `tvm.testing`.

use meshell_lang::Source;
use meshell_lang::prelude::*;

const OLDER_MODULES: [(&str, &str); 5] = [
    ("tvm._ffi", "tvm_ffi"),
    ("tvm.ffi", "tvm_ffi"),
    ("tvm.runtime.ndarray", "tvm.nd"),
    ("tvm.runtime.relax_vm", "tvm.runtime.vm"),
    ("tvm.testing.disco", "tvm.exec.disco_worker"),
];

static MAIN: Native = Native::new("main", |interp, args| {
    args.bind([])?;
    for (name, test) in interp.globals().items() {
        if name.as_str().is_some_and(|name| name.starts_with("test_"))
            && matches!(test, Value::Function(_))
        {
            interp.call(&test, &[])?;
        }
    }
    Ok(Value::None)
});

pub fn install(interp: &Interp) {
    OLDER_MODULES.iter().for_each(|(alias, name)| interp.alias_module(alias, name));
    for name in ["tvm", "tvm_ffi"] {
        interp.define_module(name, |_, module| {
            module.set("register_func", Value::Native(&super::registry::FUNCTIONS[0]));
            Ok(())
        });
    }
    interp.define_module("tvm.nd", |interp, module| {
        let runtime = interp.import("tvm.runtime")?;
        for (older, name) in [("array", "tensor"), ("empty", "empty"), ("NDArray", "Tensor")] {
            module.set(older, interp.get_attr(&runtime, name)?);
        }
        Ok(())
    });
    interp.define_module("tvm.runtime", |_, module| {
        module.set("NDArray", &crate::numpy::TENSOR);
        Ok(())
    });
    // Our errors have Python's own classes, so only their common base catches what these would.
    interp.define_module("tvm.error", |_, module| {
        for name in ["TVMError", "InternalError", "DiagnosticError"] {
            module.set(name, &exc::EXCEPTION);
        }
        Ok(())
    });
    interp.define_module("tvm.testing.env", |interp, module| {
        run(interp, module, include_str!("testing_env.py"))
    });
    interp.define_module("tvm.testing", |interp, module| {
        module.set("main", Value::Native(&MAIN));
        run(interp, module, include_str!("testing.py"))
    });
}

fn run(interp: &Interp, module: &Module, text: &str) -> Result<()> {
    let source = Source::new(format!("<module {}>", module.name()), text);
    interp.run_in(&source, module.members(interp)?).map(drop)
}
