//! What a call could come to use, found without making it.

use rustc_hash::FxHashSet;

use crate::compile::{Code, Op};
use crate::value::Callee;
use crate::{Function, Interp, Result, Str, Type, Value};

/// See [`Interp::reach`].
#[derive(Default)]
#[non_exhaustive]
pub struct Reach {
    /// The native functions and host objects.
    pub values: Vec<Value>,
    /// The attributes that the functions' code reads.
    pub attributes: Vec<Str>,
}

impl Interp {
    /// Follows `roots` through containers, attributes, and the variables and members of modules
    /// that functions name.
    pub fn reach(&self, roots: &[Value]) -> Result<Reach> {
        let (mut reach, mut seen) = (Reach::default(), FxHashSet::default());
        let mut pending: Vec<Value> = roots.iter().rev().cloned().collect();
        while let Some(value) = pending.pop() {
            self.check_interrupt()?;
            let kind = std::mem::discriminant(&value);
            if value.address().is_some_and(|address| !seen.insert((address, kind))) {
                continue;
            }
            match &value {
                Value::Native(_) | Value::Object(_) => reach.values.push(value.clone()),
                Value::Dict(dict) => pending.extend(dict.values()),
                Value::Instance(instance) => {
                    pending.extend(instance.attrs.values());
                    pending.push(instance.class.clone().into());
                }
                Value::Class(class) => {
                    pending.extend(class.attrs.values());
                    pending.extend(class.bases.iter().map(|base| Type::clone(base).into()));
                }
                Value::Method(method) => {
                    pending.push(method.receiver.clone());
                    if let Callee::Value(function) = &method.callee {
                        pending.push(function.clone());
                    }
                }
                Value::Function(function) => {
                    pending.extend(function.defaults.iter().cloned());
                    pending.extend(function.closure.iter().filter_map(|it| it.borrow().clone()));
                    for code in function.code.family() {
                        self.follow(function, code, &mut pending, &mut reach.attributes)?;
                    }
                }
                _ => pending.extend(value.sequence_items().unwrap_or_default()),
            }
        }
        Ok(reach)
    }

    fn follow(
        &self,
        function: &Function,
        code: &Code,
        pending: &mut Vec<Value>,
        attributes: &mut Vec<Str>,
    ) -> Result<()> {
        let text = |name: u32| &code.tables.names[name as usize].text;
        // What the last instruction loaded, and the native modules that this code imports.
        let (mut loaded, mut imported) = (None, vec![]);
        for op in &code.tables.ops {
            loaded = match (*op, loaded) {
                (Op::LoadGlobal(name) | Op::LoadName(name), _) => (function.globals)
                    .get_str(text(name))
                    .or_else(|| self.builtins().get_str(text(name))),
                (Op::LoadAttr(name) | Op::LoadMethod(name), Some(Value::Module(module))) => {
                    module.members(self)?.get_str(text(name))
                }
                (Op::Import { name, .. }, _) => {
                    let modules = self.native_modules().into_iter();
                    imported.extend(modules.filter(|module| module.name() == text(name).as_str()));
                    None
                }
                (Op::LoadAttr(name) | Op::LoadMethod(name) | Op::ImportFrom(name), _) => {
                    attributes.push(text(name).clone());
                    for module in &imported {
                        pending.extend(module.members(self)?.get_str(text(name)));
                    }
                    None
                }
                _ => None,
            };
            pending.extend(loaded.clone());
        }
        Ok(())
    }
}
