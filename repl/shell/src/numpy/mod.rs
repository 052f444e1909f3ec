//! The module `numpy`, and the tensor, scalar, dtype and device objects of cells.
//!
//! The files bind the tensor crate, one subject each; rare functions are composed from its
//! kernels. Results, dtypes, text and error types are those of NumPy 2, and whatever is missing is
//! refused by name. Other bindings use the conversions exported here.

mod binding;
mod convert;
mod creation;
mod device;
mod dtype;
mod elementwise;
mod files;
mod joining;
mod on_gpu;
mod operators;
mod ordering;
mod printing;
mod products;
mod random;
mod record;
mod reductions;
mod scalar;
mod selection;
mod setting;
mod tensor;
mod testing;
mod type_info;
mod ufunc;
mod views;
mod warnings;

use meshell_api::DType;
use meshell_lang::prelude::*;

pub use convert::{
    as_scalar, as_tensor, number_value, scalar_value, selected_value, tensor_or_scalar,
    tensor_value, to_indices, to_operand, to_shape, to_tensor,
};
pub use device::{DEVICE, DeviceObject};
pub use dtype::{DTypeObject, dtype_value, to_dtype};
pub use files::path_arg;
pub use operators::{binary_ufunc, comparison_ufunc, unary_ufunc};
pub use printing::print_options;
pub use random::{generator, generator_state};
pub use selection::unravel;
pub use tensor::TENSOR;
pub use type_info::largest_float;
pub use warnings::report as report_warnings;

/// The release of NumPy whose behaviour this follows.
const NUMPY_VERSION: &str = "2.4.6";

/// Defines `numpy`, `ml_dtypes` and `tvm.testing`, which are filled on first use.
pub fn install(interp: &Interp) {
    interp.define_module("numpy", fill);
    interp.define_module("ml_dtypes", |_, module| {
        let narrow = DType::ALL.into_iter().filter(|&dtype| !dtype::is_builtin(dtype));
        narrow.for_each(|dtype| module.add_type(scalar::scalar_type(dtype)));
        module.add_type(&type_info::FINFO);
        Ok(())
    });
    interp.define_module("numpy.exceptions", |_, module| {
        module.add_type(&crate::errors::AXIS_ERROR);
        Ok(())
    });
    interp.define_module("numpy.typing", |interp, module| {
        let hint = interp.get_attr(&interp.import("typing")?, "_Hint")?;
        for name in ["ArrayLike", "DTypeLike", "NDArray"] {
            module.set(name, interp.call(&hint, &[name.into()])?);
        }
        Ok(())
    });
    interp.define_module("numpy.linalg", |_, module| add_subset(module, &[products::LINALG]));
    interp.define_module("numpy.testing", |_, module| add_subset(module, &[testing::NUMPY]));
    interp.define_module("tvm.testing", |_, module| {
        module.add_functions(testing::TVM);
        Ok(())
    });
    interp.define_module("numpy.random", random::fill);
}

/// Adds functions to a module that has only part of NumPy's, and says so of any name it lacks.
fn add_subset(module: &Module, tables: &[&'static [Native]]) -> Result<()> {
    tables.iter().for_each(|functions| module.add_functions(functions));
    let owner = module.name().to_owned();
    let refuse = move |interp: &Interp, args: Args| {
        let name: &str = args.bind(["name"])?[0].get()?;
        let message = format!("meshell's {owner} has no '{name}'; `%help numpy` lists what it has");
        Err(attribute_error(message).suggesting(name, interp.dir(&interp.import(&owner)?)))
    };
    module.set("__getattr__", Value::closure("__getattr__", refuse));
    Ok(())
}

fn fill(_: &Interp, module: &Module) -> Result<()> {
    use DType::{Bool, Float16, Float32, Float64, Int32, Int64};
    let tables = [
        creation::FUNCTIONS,
        elementwise::FUNCTIONS,
        files::FUNCTIONS,
        joining::FUNCTIONS,
        ordering::FUNCTIONS,
        printing::FUNCTIONS,
        products::FUNCTIONS,
        reductions::FUNCTIONS,
        reductions::SHARED,
        selection::FUNCTIONS,
        type_info::FUNCTIONS,
        views::FUNCTIONS,
        warnings::FUNCTIONS,
    ];
    add_subset(module, &tables)?;
    ufunc::add_all(module);
    module.set("ndarray", &TENSOR);
    for native in [&dtype::DTYPE, &type_info::FINFO, &type_info::IINFO] {
        module.add_type(native);
    }
    scalar::FAMILIES.into_iter().for_each(|family| module.add_type(family));
    let builtin = DType::ALL.into_iter().filter(|&dtype| dtype::is_builtin(dtype));
    let aliases = [("bool_", Bool), ("intc", Int32), ("int_", Int64), ("intp", Int64)];
    let floats = [("half", Float16), ("single", Float32), ("double", Float64)];
    for (name, dtype) in builtin.map(|dtype| (dtype.name(), dtype)).chain(aliases).chain(floats) {
        module.set(name, scalar::scalar_type(dtype));
    }
    module.set("True_", scalar_value(Bool, true.into()));
    module.set("False_", scalar_value(Bool, false.into()));
    module.set("pi", std::f64::consts::PI);
    module.set("__version__", NUMPY_VERSION);
    module.set("e", std::f64::consts::E);
    module.set("inf", f64::INFINITY);
    module.set("nan", f64::NAN);
    module.set("s_", Value::object(selection::Subscripts));
    module.set("newaxis", Value::None);
    Ok(())
}
