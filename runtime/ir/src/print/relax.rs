//! Relax expressions and functions.

use super::literal::{float, string};
use super::script::{ScriptOptions, attr_dict, list};
use super::types::{Context, call};
use crate::relax::{
    Argument, Binding, Body, Call, Expr, ExprKind, Function, Kind, Param, Scalar, Var,
};
use crate::{Attr, Module, PrimExpr, Type};
use meshell_api::{DType, text};
use std::collections::{HashMap, HashSet};

/// Prints one function, giving each of its variables a name of its own.
struct Printer<'a> {
    context: Context<'a>,
    options: &'a ScriptOptions,
    names: HashMap<Var, String>,
    /// Each name in use, with the last suffix that was tried for it.
    taken: HashMap<String, usize>,
    /// The same names in order, so that a branch can free its own.
    defined: Vec<String>,
    lines: Vec<String>,
    depth: usize,
}

/// The definition of `function`. If `numbered`, its variables and sizes have numbers for names.
pub(super) fn function_lines(
    name: &str,
    function: &Function,
    module: Option<&Module>,
    options: &ScriptOptions,
    numbered: bool,
) -> Vec<String> {
    let sizes = symbolic_sizes(function);
    let numbers: HashMap<&str, usize> = sizes.iter().copied().zip(0..).collect();
    let context = Context { module, numbers: numbered.then_some(&numbers), ..Context::default() };
    Printer::new(context, options).function(name, function, &sizes)
}

pub(super) fn lone_expr(expr: &Expr) -> String {
    Printer::new(Context::default(), &ScriptOptions::default()).expr(expr)
}

fn nested_lists(elements: &[Scalar], extents: &[&PrimExpr]) -> String {
    match extents {
        [PrimExpr::Int(rows), inner @ ..] => {
            let rows = elements.chunks(elements.len() / *rows as usize);
            list(rows.map(|row| nested_lists(row, inner)))
        }
        _ => elements[0].to_string(),
    }
}

fn is_size(param: &Var) -> bool {
    *param.ty() == Type::Prim(DType::Int64)
}

/// In order of first appearance.
pub(crate) fn symbolic_sizes(function: &Function) -> Vec<&str> {
    let mut names = Vec::new();
    for param in &function.params {
        names.extend(is_size(param).then(|| param.name()));
        names.extend(param.ty().extents().into_iter().flat_map(PrimExpr::vars));
    }
    function.body.visit(&mut |expr| {
        if let ExprKind::MatchCast(_) = expr.kind() {
            names.extend(expr.ty().extents().into_iter().flat_map(PrimExpr::vars));
        }
    });
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    names
}

impl<'a> Printer<'a> {
    fn new(context: Context<'a>, options: &'a ScriptOptions) -> Self {
        let taken = ["R", "T"].into_iter().map(|prefix| (prefix.to_owned(), 0)).collect();
        let (names, defined, lines) = Default::default();
        Self { context, options, names, taken, defined, lines, depth: 0 }
    }

    fn line(&mut self, text: &str) {
        self.lines.push("    ".repeat(self.depth) + text);
    }

    fn define(&mut self, var: &Var) -> String {
        let mut name = match self.context.numbers {
            Some(_) => format!("v{}", self.names.len()),
            None => var.name().to_owned(),
        };
        while self.context.numbers.is_none() && self.taken.contains_key(&name) {
            let suffix = self.taken.entry(var.name().to_owned()).or_default();
            *suffix += 1;
            name = format!("{}_{suffix}", var.name());
        }
        self.taken.insert(name.clone(), 0);
        self.defined.push(name.clone());
        self.names.insert(var.clone(), name.clone());
        name
    }

    fn expr(&self, expr: &Expr) -> String {
        match (expr.kind(), expr.ty()) {
            (ExprKind::Var(var), _) => {
                self.names.get(var).map_or(var.name(), String::as_str).to_owned()
            }
            (ExprKind::Global(name), _) if self.context.module.is_none() => name.to_string(),
            (ExprKind::Global(name), _) => format!("{}.{name}", self.options.module_prefix()),
            (ExprKind::Constant(value), Type::Prim(dtype)) => format!("T.{dtype}({value})"),
            (ExprKind::Constant(value), Type::Tensor(tensor)) => {
                format!("R.const({value}, \"{}\")", tensor.dtype.map_or("", DType::name))
            }
            (ExprKind::Constant(value), ty) => {
                format!("R.dist.const({value}, {})", self.context.ty(ty))
            }
            (_, ty) if let Some(elements) = expr.elements() => {
                let rows = nested_lists(elements, &ty.extents());
                match ty {
                    Type::Tensor(tensor) => {
                        format!("R.const({rows}, \"{}\")", tensor.dtype.map_or("", DType::name))
                    }
                    _ => format!("R.dist.const({rows}, {})", self.context.ty(ty)),
                }
            }
            _ if let Some(dtype) = expr.as_dtype() => format!("R.dtype(\"{dtype}\")"),
            (ExprKind::Size(size), _) => self.context.size(size),
            (ExprKind::Shape, ty) => format!("R.shape({})", self.context.size_list(ty)),
            (ExprKind::Str(text), _) => format!("R.str({})", string(text)),
            (ExprKind::Tuple(items), _) if items.is_empty() => "R.tuple()".to_owned(),
            (ExprKind::Tuple(items), _) => text::shape(&self.exprs(items)),
            (ExprKind::TupleItem(tuple, index), _) => format!("{}[{index}]", self.expr(tuple)),
            (ExprKind::Call(call), _) => self.call(call),
            (ExprKind::Apply(callee, arguments), _) => {
                format!("{}({})", self.expr(callee), self.exprs(arguments).join(", "))
            }
            (ExprKind::MatchCast(value), ty) => {
                format!("R.match_cast({}, {})", self.expr(value), self.context.ty(ty))
            }
            (ExprKind::If(condition, _), _) => format!("if {}:", self.expr(condition)),
        }
    }

    fn exprs(&self, items: &[Expr]) -> Vec<String> {
        items.iter().map(|item| self.expr(item)).collect()
    }

    fn call(&self, call: &Call) -> String {
        let arguments = call.arguments().filter_map(|(param, argument)| {
            let value = self.argument(param, argument)?;
            Some(if param.positional { value } else { format!("{}={value}", param.name) })
        });
        format!("R.{}({})", call.operator().name, arguments.collect::<Vec<_>>().join(", "))
    }

    /// `None` for what TVM leaves out.
    fn argument(&self, param: &Param, argument: &Argument) -> Option<String> {
        Some(match argument {
            Argument::None if matches!(param.kind, Kind::Operand | Kind::Shape | Kind::Types) => {
                return None;
            }
            Argument::None => "None".to_owned(),
            Argument::Expr(expr) => self.expr(expr),
            Argument::Exprs(exprs) if exprs.is_empty() => return None,
            Argument::Exprs(exprs) => self.exprs(exprs).join(", "),
            Argument::Int(value) => value.to_string(),
            Argument::Ints(values) => format!("{values:?}"),
            Argument::Float(value) => float(*value),
            Argument::Bool(value) => Attr::Bool(*value).to_string(),
            Argument::Str(text) => string(text),
            Argument::DType(dtype) => string(dtype.name()),
            Argument::Mesh(mesh) => self.context.mesh(mesh),
            Argument::Placement(placement) => string(&placement.to_string()),
            Argument::VDevice(device) => self.context.vdevice(device),
            Argument::Device(kind, index) => format!("R.device(device_type={kind}, index={index})"),
            Argument::Types(types) => {
                let types: Vec<String> = types.iter().map(|ty| self.context.ty(ty)).collect();
                match (param.kind, &types[..]) {
                    (_, []) => return None,
                    (Kind::Outputs, [only]) => only.clone(),
                    (Kind::Outputs, _) => format!("[{}]", types.join(", ")),
                    _ => text::shape(&types),
                }
            }
        })
    }

    /// The left side of an assignment. A type that the call spells out is not repeated.
    fn target(&mut self, Binding { var, value }: &Binding) -> String {
        let is_stated = matches!(value.kind(), ExprKind::Call(call) if call.operator().hides_type);
        let is_inferred = var.ty() == value.ty() && !matches!(value.kind(), ExprKind::Size(_));
        let name = self.define(var);
        if is_inferred && (is_stated || !self.options.show_all_ty) {
            return name;
        }
        format!("{name}: {}", self.context.ty(var.ty()))
    }

    fn binding(&mut self, binding: &Binding) {
        let value = match binding.value.kind() {
            ExprKind::Tuple(items) if items.len() > 1 => self.exprs(items).join(", "),
            _ => self.expr(&binding.value),
        };
        if let ExprKind::If(_, branches) = binding.value.kind() {
            let target = self.target(binding);
            for (head, branch) in [&value, "else:"].into_iter().zip(&**branches) {
                self.line(head);
                let mark = self.defined.len();
                self.body(branch, &format!("{target} ="));
                for name in self.defined.drain(mark..) {
                    self.taken.remove(&name);
                }
            }
        } else if binding.var.ty().is_void() {
            // TVM drops such a variable, and writes out its one possible value where it is used.
            self.names.insert(binding.var.clone(), "R.tuple()".to_owned());
            self.line(&value);
        } else {
            let target = self.target(binding);
            self.line(&format!("{target} = {value}"));
        }
    }

    /// An indented body whose last line starts with `last`.
    fn body(&mut self, body: &Body, last: &str) {
        self.depth += 1;
        for block in &body.blocks {
            if block.outputs.is_some() {
                self.line("with R.dataflow():");
                self.depth += 1;
            }
            block.bindings.iter().for_each(|binding| self.binding(binding));
            if let Some(outputs) = &block.outputs {
                let outputs = outputs.iter().filter(|var| !var.ty().is_void());
                let outputs: Vec<Expr> = outputs.cloned().map(Expr::from).collect();
                self.line(&format!("R.output({})", self.exprs(&outputs).join(", ")));
                self.depth -= 1;
            }
        }
        self.line(&format!("{last} {}", self.expr(&body.result)));
        self.depth -= 1;
    }

    fn declare_sizes<'t>(&mut self, ty: &'t Type, declared: &mut HashSet<&'t str>) {
        for size in ty.extents().into_iter().flat_map(PrimExpr::vars) {
            if declared.insert(size) {
                self.line(&format!("    {} = T.int64()", self.context.size(&PrimExpr::var(size))));
            }
        }
    }

    fn function(mut self, name: &str, function: &Function, sizes: &[&str]) -> Vec<String> {
        let mut uses_module = false;
        function.body.visit(&mut |expr| uses_module |= matches!(expr.kind(), ExprKind::Global(_)));
        uses_module &= self.context.module.is_some();
        let module_names = [self.options.module_prefix(), self.options.class_name()];
        self.taken
            .extend(module_names.iter().filter(|_| uses_module).map(|&name| (name.to_owned(), 0)));
        self.taken.extend(sizes.iter().map(|&size| (size.to_owned(), 0)));
        let signature = Context { in_signature: true, ..self.context };
        let (mut params, mut declared) = (Vec::new(), HashSet::new());
        for param in &function.params {
            let name = if is_size(param) {
                declared.insert(param.name());
                self.context.size(&PrimExpr::var(param.name()))
            } else {
                self.define(param)
            };
            params.push(format!("{name}: {}", signature.ty(param.ty())));
        }
        let options = [
            (!function.pure).then(|| "pure=False".to_owned()),
            function.global_symbol.is_none().then(|| "private=True".to_owned()),
        ];
        self.line(&call("@R.function", options.into_iter().flatten()));
        let ret_ty = signature.ty(&function.ret_ty);
        self.line(&format!("def {name}({}) -> {ret_ty}:", params.join(", ")));
        for param in &function.params {
            self.declare_sizes(param.ty(), &mut declared);
        }
        let mut attrs = function.attrs.clone();
        let symbol = function.global_symbol.clone().filter(|symbol| symbol != name);
        attrs.extend(symbol.map(|symbol| ("global_symbol".to_owned(), Attr::Str(symbol))));
        if !attrs.is_empty() {
            self.line(&format!("    R.func_attr({})", attr_dict(&attrs)));
        }
        // TVM declares the alias and the other sizes in the order that the body comes to them.
        let mut needs_alias = uses_module && !self.options.module_alias.is_empty();
        function.body.visit(&mut |expr| match expr.kind() {
            ExprKind::Global(_) if std::mem::take(&mut needs_alias) => {
                let options = self.options;
                self.line(&format!("    {} = {}", options.module_alias, options.class_name()));
            }
            ExprKind::MatchCast(_) => self.declare_sizes(expr.ty(), &mut declared),
            _ => {}
        });
        self.body(&function.body, "return");
        self.lines
    }
}
