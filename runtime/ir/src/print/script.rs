//! Whole functions and modules, and the first difference between two.

use super::literal::string;
use super::relax::{function_lines, lone_expr};
use super::types::mesh;
use crate::relax::{Expr, Function};
use crate::tir::PrimFunc;
use crate::{Attr, Module, VDevice};
use std::collections::BTreeMap;
use std::fmt;

/// The options of `.script()`.
#[derive(Clone, Debug)]
pub struct ScriptOptions {
    /// The name of the class, or of a lone function.
    pub name: Option<String>,
    /// What functions call their module. If it is empty, they use the name of the class.
    pub module_alias: String,
    /// Whether to annotate assignments with types that can be inferred.
    pub show_all_ty: bool,
}

impl Default for ScriptOptions {
    fn default() -> Self {
        Self { name: None, module_alias: "cls".to_owned(), show_all_ty: true }
    }
}

impl ScriptOptions {
    pub(super) fn class_name(&self) -> &str {
        self.name.as_deref().unwrap_or("Module")
    }

    pub(super) fn module_prefix(&self) -> &str {
        if self.module_alias.is_empty() { self.class_name() } else { &self.module_alias }
    }
}

/// The import comments for the prefixes that `lines` use, and a blank line.
fn header(lines: &[String]) -> String {
    let uses = |prefix: &str| {
        lines.iter().any(|line| {
            line.match_indices(prefix)
                .any(|(at, _)| line[..at].ends_with([' ', '(', '[', '@']) || at == 0)
        })
    };
    let tir = "# from tvm.script import tirx as T\n# from tvm.tirx.layout import Axis\n";
    let relax = "# from tvm.script import relax as R\n";
    format!("{}{}\n", if uses("T.") { tir } else { "" }, if uses("R.") { relax } else { "" })
}

pub(super) fn dict<'a>(entries: impl Iterator<Item = (&'a str, String)>) -> String {
    let entries = entries.map(|(key, value)| format!("{}: {value}", string(key)));
    format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
}

pub(super) fn attr_dict(attrs: &BTreeMap<String, Attr>) -> String {
    dict(attrs.iter().map(|(key, value)| (&**key, value.to_string())))
}

pub(super) fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

/// The first lines, as they print, at which the numbered texts of two programs part.
fn first_difference(lines: [&dyn Fn(bool) -> Vec<String>; 2]) -> Option<[String; 2]> {
    let [lhs, rhs] = lines.map(|lines| lines(true));
    let place = (0..lhs.len().max(rhs.len())).find(|&place| lhs.get(place) != rhs.get(place))?;
    Some(
        lines.map(|lines| {
            lines(false).get(place).map_or("(nothing)", |line| line.trim()).to_owned()
        }),
    )
}

impl Function {
    fn lines(&self, options: &ScriptOptions, numbered: bool) -> Vec<String> {
        let name = options.name.as_ref().or(self.global_symbol.as_ref());
        function_lines(name.map_or("main", String::as_str), self, None, options, numbered)
    }

    /// Its TVMScript.
    pub fn script(&self, options: &ScriptOptions) -> String {
        let lines = self.lines(options, false);
        header(&lines) + &lines.join("\n")
    }

    /// The first line of each that differs by more than the names of variables and sizes.
    pub fn difference(&self, other: &Self) -> Option<[String; 2]> {
        let options = &ScriptOptions::default();
        first_difference([&|mode| self.lines(options, mode), &|mode| other.lines(options, mode)])
    }
}

impl PrimFunc {
    /// The first line of each that differs by more than the names of variables and buffers.
    pub fn difference(&self, other: &Self) -> Option<[String; 2]> {
        let lines = |this: &Self, numbered| match numbered {
            true => this.canonical_lines(),
            false => this.lines(this.global_symbol.as_deref().unwrap_or("main")),
        };
        first_difference([&|mode| lines(self, mode), &|mode| lines(other, mode)])
    }
}

impl Module {
    fn lines(&self, options: &ScriptOptions, numbered: bool) -> Vec<String> {
        let mut lines = Vec::new();
        let attrs = self.stated_attrs();
        if !attrs.is_empty() {
            lines.push(format!("I.module_attrs({})", attr_dict(&attrs)));
        }
        let meshes = self.global_infos.iter();
        let mut infos: BTreeMap<&str, String> =
            meshes.map(|(key, all)| (&**key, list(all.iter().map(|one| mesh(one, 'I'))))).collect();
        if !self.vdevices.is_empty() {
            infos.insert("vdevice", list(self.vdevices.iter().map(VDevice::to_string)));
        }
        if !infos.is_empty() {
            lines.push(format!("I.module_global_infos({})", dict(infos.into_iter())));
        }
        let kernels = (self.prim_funcs.iter()).map(|(name, kernel)| match numbered {
            true => {
                let mut lines = kernel.canonical_lines();
                lines[0] += name;
                lines
            }
            false => kernel.lines(name),
        });
        let functions = (self.functions.iter())
            .map(|(name, function)| function_lines(name, function, Some(self), options, numbered));
        for (index, definition) in kernels.chain(functions).enumerate() {
            lines.extend((index > 0).then(String::new));
            lines.extend(definition);
        }
        lines
    }

    /// Its TVMScript.
    pub fn script(&self, options: &ScriptOptions) -> String {
        let mut lines = self.lines(options, false);
        if lines.is_empty() {
            lines.push("pass".to_owned());
        }
        let (header, name) = (header(&lines), options.class_name());
        let mut text =
            format!("# from tvm.script import ir as I\n{header}@I.ir_module\nclass {name}:");
        for line in &lines {
            text.extend([if line.is_empty() { "\n" } else { "\n    " }, line]);
        }
        text
    }

    /// The first line of each that differs by more than the names of variables and sizes.
    pub fn difference(&self, other: &Self) -> Option<[String; 2]> {
        let options = &ScriptOptions::default();
        first_difference([&|mode| self.lines(options, mode), &|mode| other.lines(options, mode)])
    }
}

impl fmt::Display for VDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = match self.options().is_empty() {
            true => string(self.kind()),
            false => super::literal::json(&self.target_dict()),
        };
        write!(f, "I.vdevice({target}, {}, {})", self.id, string(&self.scope))
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&lone_expr(self))
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.script(&ScriptOptions::default()))
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.script(&ScriptOptions::default()))
    }
}
