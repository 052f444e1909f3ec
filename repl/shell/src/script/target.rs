//! Targets as values, and the one that a `with` block makes current.

use super::attrs::{attr_map, json_value};
use super::equality;
use crate::errors::raise;
use crate::numpy::DeviceObject;
use meshell_api::Device;
use meshell_ir::Attr;
use meshell_lang::prelude::*;
use serde_json::{Map, Value as Json};
use std::cell::RefCell;
use std::sync::Arc;

/// A kind of target with its options, which are kept and never interpreted.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub(super) kind: Arc<str>,
    pub(super) options: Map<String, Json>,
}

/// The targets whose `with` blocks are open, the innermost last.
#[derive(Default)]
struct OpenTargets(RefCell<Vec<Target>>);

pub(super) static TARGET: NativeType = NativeType::new("tvm.target.Target")
    .constructor(|interp, args| {
        let [target, host] = args.bind(["target", "host?"])?;
        let mut target = target_arg(interp, target)?;
        if host.some().is_some() {
            target
                .options
                .insert("host".to_owned(), target_arg(interp, host)?.to_attr()?.to_json());
        }
        Ok(Value::object(target))
    })
    .functions(&[
        Native::new("current", |interp, args| {
            match (Target::current(interp), args.bind(["allow_none?"])?[0].or(true)?) {
                (None, false) => {
                    Err(value_error("no target is current; `with tvm.target.Target(...)` sets one"))
                }
                (target, _) => Ok(target.map_or(Value::None, Value::object)),
            }
        }),
        Native::new("from_device", |_, args| {
            let DeviceObject(device) = args.bind(["device"])?[0].get::<&DeviceObject>()?;
            let is_cpu = matches!(device, Device::Cpu(_));
            Ok(Value::object(Target::of_kind(if is_cpu { "llvm" } else { device.kind() })))
        }),
    ])
    .getters(&[
        Getter::new("host", |interp, this| match this.cast::<Target>()?.options.get("host") {
            Some(host) => interp.call(&(&TARGET).into(), &[json_value(host)]),
            None => Ok(Value::None),
        }),
        Getter::new("kind", |_, this| {
            Ok(Value::object(TargetKind(this.cast::<Target>()?.kind.clone())))
        }),
        Getter::new("attrs", |_, this| {
            Ok(json_value(&this.cast::<Target>()?.options.clone().into()))
        }),
    ]);

impl Object for Target {
    fn native_type(&self) -> &'static NativeType {
        &TARGET
    }

    fn compare(&self, _: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        Ok(equality(op, self, other.downcast()))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.to_attr()?.to_string())
    }

    fn enter(&self, interp: &Interp, this: &Value) -> Result<Value> {
        interp.state::<OpenTargets>().0.borrow_mut().push(self.clone());
        Ok(this.clone())
    }

    fn exit(&self, interp: &Interp, _: Option<&Exception>) -> Result<bool> {
        interp.state::<OpenTargets>().0.borrow_mut().pop();
        Ok(false)
    }
}

impl Target {
    pub fn of_kind(kind: &str) -> Self {
        Self { kind: kind.into(), options: Map::new() }
    }

    /// That of the innermost `with` block.
    pub fn current(interp: &Interp) -> Option<Self> {
        interp.state::<OpenTargets>().0.borrow().last().cloned()
    }

    /// Runs `work` with this as the current target.
    pub fn within<T>(&self, interp: &Interp, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enter(interp, &Value::None)?;
        let result = work();
        self.exit(interp, None).and(result)
    }

    /// Its kind, and after a space any options as JSON.
    pub fn to_text(&self) -> String {
        match self.options.is_empty() {
            true => self.kind.to_string(),
            false => format!("{} {}", self.kind, Json::Object(self.options.clone())),
        }
    }

    pub(super) fn to_attr(&self) -> Result<Attr> {
        let mut entries = self.options.clone();
        entries.insert("kind".to_owned(), (*self.kind).into());
        Attr::from_json(entries.into()).map_err(raise)
    }
}

struct TargetKind(Arc<str>);

static TARGET_KIND: NativeType = NativeType::new("tvm.target.TargetKind")
    .getters(&[Getter::new("name", |_, this| Ok((&*this.cast::<TargetKind>()?.0).into()))]);

impl Object for TargetKind {
    fn native_type(&self) -> &'static NativeType {
        &TARGET_KIND
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.0.to_string())
    }
}

/// A `Target`, a dict with a `"kind"`, or a text such as `"cuda -arch=sm_80"`.
pub fn target_arg(interp: &Interp, target: Arg) -> Result<Target> {
    if let Some(target) = target.value().downcast::<Target>() {
        return Ok(target.clone());
    }
    let mut options: Map<String, Json> = match target.value().as_str() {
        Some(text) => {
            let mut words = text.split_whitespace();
            let kind = words.next().map(|kind| ("kind", kind));
            let flags = words.map(|flag| flag.trim_start_matches('-'));
            let flags = flags.map(|flag| flag.split_once('=').unwrap_or((flag, "1")));
            flags.chain(kind).map(|(key, value)| (key.into(), value.into())).collect()
        }
        None => {
            attr_map(interp, target)?.into_iter().map(|(key, it)| (key, it.to_json())).collect()
        }
    };
    match options.remove("kind") {
        Some(Json::String(kind)) if super::size::is_name(&kind) => {
            Ok(Target { kind: kind.into(), options })
        }
        _ => Err(value_error(
            "a target starts with its kind, such as \"llvm\" or {\"kind\": \"cuda\"}",
        )),
    }
}
