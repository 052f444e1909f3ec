//! Turns a function into a flat list of steps over numbered slots.

use meshell_api::{Error, Result};
use meshell_ir::relax::{Argument, Body, Call, Expr, ExprKind, Function, Var};
use meshell_ir::{Module, PrimExpr, Type};
use meshell_session::Local;
use std::collections::HashMap;

pub(super) type Slot = usize;

pub(super) struct Prepared {
    pub name: String,
    /// They fill the first slots.
    pub params: Vec<Var>,
    /// The variable that each slot holds, unless it is a temporary.
    pub slots: Vec<Option<Var>>,
    /// Jumps only go forward, and the last step returns.
    pub steps: Vec<Step>,
}

pub(super) struct Step {
    pub action: Action,
    pub operands: Vec<Operand>,
    pub target: Slot,
    /// What it computes, for its type and for messages.
    pub source: Expr,
    /// The slots that no later step reads.
    pub frees: Vec<Slot>,
}

pub(super) enum Action {
    Copy,
    Item(usize),
    MatchCast,
    Compute(Call),
    Collective(Call),
    Transfer,
    /// A TIR function, given a tuple of inputs and perhaps a shape of sizes.
    Kernel(String),
    /// A global function, given a tuple of inputs, that fills outputs.
    Fill(String),
    Packed(String),
    /// Calls the first operand.
    Apply,
    /// Goes on if the condition holds. Without a condition, neither branch runs.
    Branch {
        otherwise: usize,
        end: usize,
    },
    /// Ends a branch with its value.
    Join {
        end: usize,
    },
    Return,
}

pub(super) enum Operand {
    Slot(Slot),
    /// With its type, which says where it is.
    Constant(Box<(Local, Type)>),
    Size(PrimExpr),
    Shape(Vec<PrimExpr>),
    Tuple(Vec<Operand>),
    Global(super::Entry),
}

pub(super) fn prepare(module: &Module, name: &str, function: &Function) -> Result<Prepared> {
    let mut builder =
        Builder { module, name, slots: vec![], places: HashMap::new(), steps: vec![] };
    for param in &function.params {
        if param.ty().tensors().iter().any(|ty| matches!(ty, Type::DTensor(_))) {
            return Err(builder.not_lowered("takes an R.DTensor"));
        }
        builder.slot(Some(param));
    }
    let result = builder.body(&function.body)?;
    let unused = builder.slot(None);
    builder.push(Action::Return, vec![result], unused, &function.body.result);
    let Builder { slots, mut steps, .. } = builder;
    plan_frees(&mut steps, slots.len());
    Ok(Prepared { name: name.to_owned(), params: function.params.clone(), slots, steps })
}

fn plan_frees(steps: &mut [Step], slots: usize) {
    fn note(operand: &Operand, at: usize, last_use: &mut [usize]) {
        match operand {
            Operand::Slot(slot) => last_use[*slot] = at,
            Operand::Tuple(items) => items.iter().for_each(|item| note(item, at, last_use)),
            _ => {}
        }
    }
    let mut last_use = vec![0; slots];
    for (at, step) in steps.iter().enumerate() {
        last_use[step.target] = at;
        step.operands.iter().for_each(|operand| note(operand, at, &mut last_use));
    }
    last_use.into_iter().enumerate().for_each(|(slot, at)| steps[at].frees.push(slot));
}

struct Builder<'a> {
    module: &'a Module,
    name: &'a str,
    slots: Vec<Option<Var>>,
    places: HashMap<Var, Slot>,
    steps: Vec<Step>,
}

impl Builder<'_> {
    fn slot(&mut self, var: Option<&Var>) -> Slot {
        self.places.extend(var.map(|var| (var.clone(), self.slots.len())));
        self.slots.push(var.cloned());
        self.slots.len() - 1
    }

    fn push(&mut self, action: Action, operands: Vec<Operand>, target: Slot, source: &Expr) {
        self.steps.push(Step { action, operands, target, source: source.clone(), frees: vec![] });
    }

    fn body(&mut self, body: &Body) -> Result<Operand> {
        for binding in body.blocks.iter().flat_map(|block| &block.bindings) {
            let target = self.slot(Some(&binding.var));
            self.assign(target, &binding.value)?;
        }
        self.operand(&body.result)
    }

    fn assign(&mut self, target: Slot, value: &Expr) -> Result<()> {
        let mut operands = value.kind().operands();
        let action = match value.kind() {
            ExprKind::If(condition, branches) => return self.branch(target, condition, branches),
            ExprKind::TupleItem(_, index) => Action::Item(*index),
            ExprKind::MatchCast(_) => Action::MatchCast,
            ExprKind::Apply(..) => Action::Apply,
            ExprKind::Call(call) if call.operator().name == "call_tir" => {
                match operands.remove(0).kind() {
                    ExprKind::Global(name) => Action::Kernel(name.to_string()),
                    _ => return Err(self.error("gives R.call_tir no function of the module")),
                }
            }
            ExprKind::Call(call) if !call.is_literal() => self.action(call)?,
            _ => {
                operands = vec![value];
                Action::Copy
            }
        };
        let operands = operands.into_iter().map(|operand| self.operand(operand));
        let operands = operands.collect::<Result<_>>()?;
        self.push(action, operands, target, value);
        Ok(())
    }

    fn action(&self, call: &Call) -> Result<Action> {
        Ok(match (call.operator().name, call.get("func")) {
            ("call_dps_packed", Argument::Str(name)) => Action::Fill(name.clone()),
            ("call_packed" | "call_pure_packed", Argument::Str(name)) => {
                Action::Packed(name.clone())
            }
            ("to_vdevice", _) => Action::Transfer,
            // It changes no value, so an annotated module is its own unsharded reference.
            ("dist.annotate_sharding", _) => Action::Copy,
            (name @ ("dist.redistribute" | "dist.call_tir" | "dist.call_tir_local_view"), _) => {
                return Err(self.not_lowered(&format!("calls R.{name}")));
            }
            _ if crate::collectives::handles(call) => Action::Collective(call.clone()),
            _ => Action::Compute(call.clone()),
        })
    }

    fn branch(&mut self, target: Slot, condition: &Expr, branches: &[Body; 2]) -> Result<()> {
        let tested = self.operand(condition)?;
        let start = self.steps.len();
        self.push(Action::Copy, vec![tested], target, condition);
        let mut ends = [0; 2];
        for (branch, end) in branches.iter().zip(&mut ends) {
            let result = self.body(branch)?;
            self.push(Action::Copy, vec![result], target, &branch.result);
            *end = self.steps.len();
        }
        let [otherwise, end] = ends;
        self.steps[start].action = Action::Branch { otherwise, end };
        ends.iter().for_each(|after| self.steps[after - 1].action = Action::Join { end });
        Ok(())
    }

    fn operand(&mut self, expr: &Expr) -> Result<Operand> {
        let constant = |value| Operand::Constant(Box::new((value, expr.ty().clone())));
        Ok(match expr.kind() {
            ExprKind::Var(var) => Operand::Slot(*self.places.get(var).ok_or_else(|| {
                self.error(&format!("uses {}, which it does not define", var.name()))
            })?),
            ExprKind::Global(name) => self.global(name)?,
            ExprKind::Constant(_) => constant(self.value_of(expr)?),
            _ if expr.elements().is_some() => constant(self.value_of(expr)?),
            ExprKind::Str(text) => constant(Local::Str(text.to_string())),
            _ if let Some(dtype) = expr.as_dtype() => constant(Local::DType(dtype)),
            _ if expr.is_null() => constant(Local::None),
            ExprKind::Size(size) => Operand::Size(size.clone()),
            ExprKind::Shape => Operand::Shape(expr.ty().extents().into_iter().cloned().collect()),
            ExprKind::Tuple(items) => {
                Operand::Tuple(items.iter().map(|item| self.operand(item)).collect::<Result<_>>()?)
            }
            ExprKind::TupleItem(..)
            | ExprKind::Call(_)
            | ExprKind::Apply(..)
            | ExprKind::MatchCast(_)
            | ExprKind::If(..) => {
                let temporary = self.slot(None);
                self.assign(temporary, expr)?;
                Operand::Slot(temporary)
            }
        })
    }

    fn global(&self, name: &str) -> Result<Operand> {
        Ok(Operand::Global(match self.module.functions.keys().position(|key| key == name) {
            Some(index) => super::Entry::Relax(index),
            None if self.module.prim_funcs.contains_key(name) => super::Entry::Kernel(name.into()),
            None => return Err(self.error(&format!("uses {name}, which the module lacks"))),
        }))
    }

    fn value_of(&self, constant: &Expr) -> Result<Local> {
        crate::compute::constant(constant)?.ok_or_else(|| {
            self.not_lowered(&format!("has a constant of the type {}", constant.ty()))
        })
    }

    fn error(&self, problem: &str) -> Error {
        Error::value(format!("{} {problem}", self.name))
    }

    fn not_lowered(&self, problem: &str) -> Error {
        self.error(&format!(
            "{problem}, so it describes all workers at once; run it by sess.compile(mod), or \
             apply the distributed passes first"
        ))
    }
}
