//! `relax.VirtualMachine`.

use super::calls::{self, in_order};
use super::library::{self, LibraryObject};
use super::timing::time_evaluator;
use crate::errors::raise;
use crate::numpy::DeviceObject;
use meshell_api::Device;
use meshell_exec::tvm_ffi::Library;
use meshell_exec::vm::{Executable, VirtualMachine};
use meshell_lang::prelude::*;
use meshell_session::Local;
use std::cell::RefCell;
use std::collections::HashMap;

enum Machine {
    Ours(VirtualMachine),
    Tvms(Library),
}

struct MachineObject {
    vm: Machine,
    inputs: RefCell<HashMap<String, Vec<Value>>>,
    outputs: RefCell<HashMap<String, Value>>,
    saved: RefCell<HashMap<String, Value>>,
}

static VIRTUAL_MACHINE: NativeType = NativeType::new("tvm.runtime.vm.VirtualMachine")
    .constructor(|interp, args| {
        let [module, device, _] = args.bind(["rt_mod", "device", "memory_cfg?"])?;
        let devices = devices(device)?;
        let vm = match module.value().downcast() {
            Some(LibraryObject(library)) => {
                Library::check_devices(&devices).map(|()| Machine::Tvms(library.clone()))
            }
            None => VirtualMachine::new(super::executable_of(interp, module)?, &devices)
                .map(Machine::Ours),
        };
        let (inputs, outputs, saved) = Default::default();
        Ok(Value::object(MachineObject { vm: vm.map_err(raise)?, inputs, outputs, saved }))
    })
    .methods(&[
        Method::new("set_input", set_input),
        Method::new("invoke_stateful", invoke_stateful),
        Method::new("get_outputs", get_outputs),
        Method::new("save_function", save_function),
        Method::new("time_evaluator", |interp, this, args| {
            time_evaluator(args, |name| match name {
                "invoke_stateful" => interp.get_attr(this, name),
                _ => interp.get_item(this, &name.into()),
            })
        }),
    ]);

pub fn install(interp: &Interp) {
    for name in ["tvm.relax", "tvm.runtime.vm"] {
        interp.define_module(name, |_, module| {
            module.add_type(&VIRTUAL_MACHINE);
            Ok(())
        });
    }
}

fn devices(given: Arg) -> Result<Vec<Device>> {
    let listed = given.value().sequence_items().unwrap_or_else(|| vec![given.value().clone()]);
    let devices = listed.iter().map(|item| item.downcast().map(|DeviceObject(device)| *device));
    devices.collect::<Option<_>>().ok_or_else(|| given.mismatch("a Device or a list of them"))
}

fn machine(this: &Value) -> Result<&MachineObject> {
    this.downcast().ok_or_else(|| type_error("expected a VirtualMachine"))
}

/// As in TVM, a name that the module lacks is an `AttributeError`.
fn function(vm: &Machine, name: &str) -> Result<Local> {
    match vm {
        Machine::Ours(vm) => {
            vm.function(name).map(Local::from).map_err(|error| attribute_error(&error.message))
        }
        Machine::Tvms(library) => library::function(library, name),
    }
}

/// A function of `executable`, on the first CPU.
pub fn function_value(interp: &Interp, executable: Rc<Executable>, name: &str) -> Result<Value> {
    let vm = VirtualMachine::new(executable, &[Device::Cpu(0)]).map_err(raise)?;
    Ok(calls::to_cell(interp, &function(&Machine::Ours(vm), name)?))
}

fn set_input(_: &Interp, this: &Value, args: Args) -> Result<Value> {
    let (machine, (name, rest)) = (machine(this)?, args.split_first("func_name")?);
    let name: &str = args.arg("func_name", name).get()?;
    let inputs = in_order(&function(&machine.vm, name)?, rest)?;
    let _stale = machine.outputs.borrow_mut().remove(name);
    let _replaced = machine.inputs.borrow_mut().insert(name.to_owned(), inputs);
    Ok(Value::None)
}

fn invoke_stateful(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let (machine, name) = (machine(this)?, args.bind(["func_name"])?[0].get::<&str>()?);
    let function = function(&machine.vm, name)?;
    let inputs = machine.inputs.borrow().get(name).cloned();
    let inputs = inputs
        .ok_or_else(|| value_error(format!("{name} has no inputs yet; call set_input first")))?;
    let output = calls::call(interp, &function, &inputs)?;
    let _replaced = machine.outputs.borrow_mut().insert(name.to_owned(), output);
    Ok(Value::None)
}

fn get_outputs(_: &Interp, this: &Value, args: Args) -> Result<Value> {
    let name: &str = args.bind(["func_name"])?[0].get()?;
    machine(this)?.outputs.borrow().get(name).cloned().ok_or_else(|| {
        value_error(format!("{name} has no outputs yet; call invoke_stateful first"))
    })
}

fn save_function(_: &Interp, this: &Value, args: Args) -> Result<Value> {
    let (name, rest) = args.split_first("func_name")?;
    let (saved_name, rest) = rest.split_first("saved_name")?;
    let saved_name: String = args.arg("saved_name", saved_name).get()?;
    let function = function(&machine(this)?.vm, args.arg("func_name", name).get()?)?;
    let [include_return] = rest.bind_keywords(["*include_return?"])?;
    let (include_return, inputs) = (include_return.or(true)?, rest.positional.to_vec());
    let saved = Value::closure(saved_name.clone(), move |interp, args| {
        args.bind([])?;
        let output = calls::call(interp, &function, &inputs)?;
        Ok(if include_return { output } else { Value::None })
    });
    let _replaced = machine(this)?.saved.borrow_mut().insert(saved_name, saved);
    Ok(Value::None)
}

impl Object for MachineObject {
    fn native_type(&self) -> &'static NativeType {
        &VIRTUAL_MACHINE
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        let name: &str = interp.extract(index)?;
        match self.saved.borrow().get(name) {
            Some(saved) => Ok(saved.clone()),
            None => Ok(calls::to_cell(interp, &function(&self.vm, name)?)),
        }
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        let names = match &self.vm {
            Machine::Ours(vm) => vm.executable().function_names().join(", "),
            Machine::Tvms(library) => library.function_names().join(", "),
        };
        Ok(format!("<VirtualMachine of {names}>"))
    }
}
