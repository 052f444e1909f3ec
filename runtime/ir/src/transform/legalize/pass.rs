//! The walk over a module. Lowering keeps each value's type, so variables stay as they are.

use super::{KernelCall, Lowered, agreements, ccl, lower, lowering};
use crate::print::symbolic_sizes;
use crate::relax::{Binding, Block, Body, Expr, ExprKind, Function, Operator, Var};
use crate::transform::additions::Additions;
use crate::{Attr, Module, PrimExpr, Shape, Type, tir};
use meshell_api::Result;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// `LegalizeOps`. A call is left alone if its operator is `skipped`, or a shape or dtype is unknown.
pub fn legalize_ops(module: &Module, skipped: &[&'static Operator]) -> Result<Module> {
    let mut pass = Pass {
        skipped: skipped.to_vec(),
        added: Additions::to(module),
        called: HashSet::new(),
        tuples: HashMap::new(),
        sizes: Default::default(),
    };
    for (name, function) in &module.functions {
        pass.sizes = symbolic_sizes(function).into_iter().map(str::to_owned).collect();
        let function = Function { body: pass.body(&function.body)?, ..Function::clone(function) };
        pass.added.module.functions.insert(name.clone(), Arc::new(function));
    }
    let is_needed =
        |name: &String| pass.called.contains(name) || module.prim_funcs.contains_key(name);
    pass.added.module.prim_funcs.retain(|name, _| is_needed(name));
    Ok(pass.added.module)
}

struct Pass {
    skipped: Vec<&'static Operator>,
    added: Additions,
    /// The TIR functions that the new calls name.
    called: HashSet<String>,
    /// The tuple that a variable was assigned.
    tuples: HashMap<Var, Expr>,
    /// The names of the symbolic sizes of the function that is being lowered.
    sizes: HashSet<String>,
}

impl Pass {
    fn body(&mut self, body: &Body) -> Result<Body> {
        let mut blocks = Vec::new();
        for old in &body.blocks {
            let mut block = Block { bindings: Vec::new(), outputs: old.outputs.clone() };
            for Binding { var, value } in &old.bindings {
                let value = self.value(value, &mut block)?;
                if let Some(tuple) = self.tuple(&value) {
                    self.tuples.insert(var.clone(), tuple);
                }
                block.bindings.push(Binding { var: var.clone(), value });
            }
            blocks.push(block);
        }
        Ok(Body { blocks, result: body.result.clone() })
    }

    fn tuple(&self, value: &Expr) -> Option<Expr> {
        match value.kind() {
            ExprKind::Tuple(_) => Some(value.clone()),
            ExprKind::Var(var) => self.tuples.get(var).cloned(),
            _ => None,
        }
    }

    /// `value` lowered. The steps that must come before it are added to `block`.
    fn value(&mut self, value: &Expr, block: &mut Block) -> Result<Expr> {
        if let ExprKind::If(condition, branches) = value.kind() {
            let branches = Box::new([self.body(&branches[0])?, self.body(&branches[1])?]);
            return Expr::new(ExprKind::If(condition.clone(), branches), value.ty().clone());
        }
        let is_skipped =
            matches!(value.kind(), ExprKind::Call(call) if self.skipped.contains(&call.operator()));
        if is_skipped || lowering(value).is_none() {
            return Ok(value.clone());
        }
        match lower(&value.with_operands(&mut |operand| self.unpacked(operand, block))?, false)? {
            Lowered::Kept => Ok(value.clone()),
            Lowered::Kernel(mut kernel) => {
                if let ExprKind::Call(call) = value.kind() {
                    kernel.function.require(&agreements::unproven(call, value.ty())?)?;
                }
                self.call(*kernel)
            }
            Lowered::PerWorker(mut kernel) => {
                kernel.arguments.pop();
                kernel.arguments.push(self.worker_id(block)?);
                self.call(*kernel)
            }
            Lowered::Expr(expr) => self.nested(&expr, block),
        }
    }

    fn nested(&mut self, expr: &Expr, block: &mut Block) -> Result<Expr> {
        let flat = expr.with_operands(&mut |operand| {
            let lowered = self.nested(operand, block)?;
            Ok(if lowered.is_step() { self.emit(lowered, block) } else { lowered })
        })?;
        self.value(&flat, block)
    }

    /// `operand`, written out item by item if it is a tuple.
    fn unpacked(&mut self, operand: &Expr, block: &mut Block) -> Result<Expr> {
        let Type::Tuple(ty) = operand.ty() else { return Ok(operand.clone()) };
        if let Some(tuple) = self.tuple(operand) {
            return Ok(tuple);
        }
        let items = (0..ty.fields().len()).map(|at| Ok(self.emit(operand.item(at as i64)?, block)));
        Expr::tuple(items.collect::<Result<_>>()?)
    }

    fn emit(&mut self, value: Expr, block: &mut Block) -> Expr {
        let name = self.added.fresh_name(if block.outputs.is_some() { "lv" } else { "gv" });
        let var = Var::new(&name, value.ty().clone());
        block.bindings.push(Binding { var: var.clone(), value });
        var.into()
    }

    /// A new symbolic size that holds the worker's id.
    fn worker_id(&mut self, block: &mut Block) -> Result<Expr> {
        let mut name = ccl::WORKER_ID.to_owned();
        for suffix in 1.. {
            if self.sizes.insert(name.clone()) {
                break;
            }
            name = format!("{}_{suffix}", ccl::WORKER_ID);
        }
        let (asked, size) = (self.emit(ccl::worker_id()?, block), PrimExpr::var(&name));
        self.emit(asked.match_cast(Type::Shape(Shape::Known(vec![size.clone()])))?, block);
        Ok(Expr::size(size))
    }

    fn call(&mut self, kernel: KernelCall) -> Result<Expr> {
        let device = kernel.outputs.iter().find_map(|ty| ty.tensor()?.vdevice.as_ref());
        let targeted = device.map(|device| (device, kernel.function.clone()));
        let mut name = self.added.add(&kernel.name, kernel.function);
        // As in TVM, each target gets a copy, named after the function without one.
        if let Some((device, mut function)) = targeted {
            let target = Attr::from_json(device.target_dict())?;
            function.attrs.insert("target".to_owned(), tir::Attr::Plain(target));
            name = self.added.add(&format!("{name}_{}", device.kind()), function);
        }
        self.called.insert(name.clone());
        KernelCall::call_tir(kernel.arguments, kernel.outputs, &name)
    }
}
