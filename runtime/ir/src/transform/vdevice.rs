//! `RealizeVDevice`.
//!
//! A step's operands and result share a device, unless the step is a hint or a move. Stated
//! devices spread along those links first, and then a hint places its operand if nothing else has.
//! As in TVM, the parameters take the devices so found, and the steps infer theirs from those.

use crate::relax::{Argument, Binding, Body, Call, Expr, ExprKind, Function, Rewriter, Var};
use crate::{Module, TensorType, Type, VDevice};
use meshell_api::{Error, Result};
use std::collections::HashMap;
use std::sync::Arc;

/// Gives each tensor the virtual device that follows from annotations and `R.hint_on_device`.
/// A hint becomes its operand, or an `R.to_vdevice` if that lies elsewhere.
pub fn realize_vdevice(module: &Module) -> Result<Module> {
    let mut realized = module.clone();
    for function in realized.functions.values_mut() {
        *function = Arc::new(realize(function, module)?);
    }
    Ok(realized)
}

fn realize(function: &Function, module: &Module) -> Result<Function> {
    let mut facts = Facts::default();
    function.params.iter().for_each(|param| facts.define(param));
    facts.read(&function.body, module)?;
    facts.returned(&function.body.result, &function.ret_ty);
    let devices = facts.devices();
    let params = function.params.iter().map(|param| match (param.ty(), devices.get(param)) {
        (Type::Tensor(tensor), Some(&device)) => {
            let placed = TensorType { vdevice: Some(device.clone()), ..tensor.clone() };
            Var::new(param.name(), Type::Tensor(placed))
        }
        _ => param.clone(),
    });
    Rewriter::new(function, params.collect())?.run(&mut |rewriter, binding| {
        let Some((hint, operand)) = as_hint(&binding.value) else {
            return rewriter.expr(&binding.value).map(Some);
        };
        let (operand, device) = (rewriter.expr(operand)?, hinted_device(hint, module)?);
        if device_of(operand.ty()) == Some(device) {
            return Ok(Some(operand));
        }
        let arguments = [Argument::Expr(operand), Argument::VDevice(device.clone())];
        super::call("to_vdevice", arguments).map(Some)
    })
}

#[derive(Default)]
struct Facts<'a> {
    stated: Vec<(&'a Var, &'a VDevice)>,
    hinted: Vec<(&'a Var, &'a VDevice)>,
    neighbours: HashMap<&'a Var, Vec<&'a Var>>,
    values: HashMap<&'a Var, &'a Expr>,
}

impl<'a> Facts<'a> {
    fn define(&mut self, var: &'a Var) {
        self.stated.extend(device_of(var.ty()).map(|device| (var, device)));
    }

    fn read(&mut self, body: &'a Body, module: &'a Module) -> Result<()> {
        for Binding { var, value } in body.blocks.iter().flat_map(|block| &block.bindings) {
            self.values.insert(var, value);
            if let Some((hint, operand)) = as_hint(value) {
                let device = hinted_device(hint, module)?;
                self.stated.push((var, device));
                if let ExprKind::Var(operand) = operand.kind() {
                    self.hinted.push((operand, device));
                }
                continue;
            }
            self.define(var);
            match value.kind() {
                ExprKind::Call(call) if call.operator().name == "to_vdevice" => continue,
                ExprKind::If(_, branches) => {
                    for branch in &**branches {
                        self.read(branch, module)?;
                        self.link(var, &branch.result);
                    }
                }
                _ => {}
            }
            self.link(var, value);
        }
        Ok(())
    }

    fn link(&mut self, var: &'a Var, expr: &'a Expr) {
        if let ExprKind::Var(used) = expr.kind()
            && ![var, used].iter().any(|end| matches!(end.ty(), Type::Prim(_)))
        {
            self.neighbours.entry(var).or_default().push(used);
            self.neighbours.entry(used).or_default().push(var);
        }
        expr.kind().operands().into_iter().for_each(|operand| self.link(var, operand));
    }

    /// Notes the devices that the function's result type states.
    fn returned(&mut self, mut result: &'a Expr, ty: &'a Type) {
        if let (ExprKind::Var(var), Some(device)) = (result.kind(), device_of(ty)) {
            self.stated.push((var, device));
        }
        while let ExprKind::Var(var) = result.kind()
            && let Some(value) = self.values.get(var)
        {
            result = value;
        }
        if let (ExprKind::Tuple(items), Type::Tuple(tuple)) = (result.kind(), ty) {
            items.iter().zip(tuple.fields()).for_each(|(item, ty)| self.returned(item, ty));
        }
    }

    fn devices(&self) -> HashMap<&'a Var, &'a VDevice> {
        let mut devices: HashMap<&Var, &VDevice> = HashMap::new();
        for seeds in [&self.stated, &self.hinted] {
            let mut pending = seeds.clone();
            pending.retain(|&(var, device)| *devices.entry(var).or_insert(device) == device);
            while let Some((var, device)) = pending.pop() {
                for &neighbour in self.neighbours.get(var).into_iter().flatten() {
                    devices.entry(neighbour).or_insert_with(|| {
                        pending.push((neighbour, device));
                        device
                    });
                }
            }
        }
        devices
    }
}

fn device_of(ty: &Type) -> Option<&VDevice> {
    ty.tensor()?.vdevice.as_ref()
}

/// An `R.hint_on_device` and its operand.
fn as_hint(value: &Expr) -> Option<(&Call, &Expr)> {
    match value.kind() {
        ExprKind::Call(call) if call.operator().name == "hint_on_device" => {
            Some((call, call.operands().next()?))
        }
        _ => None,
    }
}

fn hinted_device<'a>(hint: &Call, module: &'a Module) -> Result<&'a VDevice> {
    let (&Argument::Device(kind, id), Argument::Str(scope)) =
        (hint.get("dst_vdevice"), hint.get("memory_scope"))
    else {
        return Err(Error::wrong_type("R.hint_on_device takes a device and a memory scope"));
    };
    let fits = |device: &&VDevice| {
        (device.device_type(), device.id, &*device.scope) == (Some(kind), id, &**scope)
    };
    module.vdevices.iter().find(fits).ok_or_else(|| {
        let target = VDevice::target_of(kind).unwrap_or("...");
        Error::value(format!(
            "R.hint_on_device names a device that the module lacks; list it by \
             I.module_global_infos({{\"vdevice\": [I.vdevice({target:?}, {id}, {scope:?})]}})"
        ))
    })
}
