//! Walks one function's blocks and branches, and knows where each of its values is.

use super::shapes::LocalSizes;
use super::survey::{Survey, allreduce_op, variables};
use super::{Arrival, Program, distributed, params};
use crate::relax::{Binding, Block, Body, Expr, ExprKind, Function, FunctionBuilder, Var};
use crate::{DistType, Shape, Type};
use meshell_api::{Error, Mesh, Placement, ReduceOp, Result};
use std::collections::{HashMap, HashSet};

/// A value of the old function, as the workers hold it.
#[derive(Clone)]
pub(super) struct Value {
    /// This worker's part.
    pub expr: Expr,
    /// Where it is. Unlike its declared type, this has `P` wherever a reduction is pending.
    pub ty: Type,
    /// How the terms along a `P` combine.
    pub op: ReduceOp,
    /// Whether it comes of a reduction that no allreduce of the program's own has yet answered.
    pub awaits_allreduce: bool,
}

impl Value {
    pub(super) fn new(expr: Expr, ty: Type) -> Self {
        Self { expr, ty, op: ReduceOp::Sum, awaits_allreduce: false }
    }
}

pub(super) struct Lowering<'a> {
    pub program: &'a Program<'a>,
    pub survey: &'a Survey,
    pub sizes: LocalSizes<'a>,
    pub values: HashMap<Var, Value>,
    /// The moves made so far in this block.
    pub moves: HashMap<(Var, Type), Expr>,
    /// The old and the new variable of each parameter that comes from worker 0.
    pub dealt: Vec<(Var, Var)>,
    /// Whether to write what TVM does. The result is of no use once `went_past_tvm`.
    pub as_tvm: bool,
    pub went_past_tvm: bool,
    builder: FunctionBuilder,
    in_dataflow: bool,
}

impl<'a> Lowering<'a> {
    /// The lowered function, and whether it needed more than TVM's operators.
    pub(super) fn run(
        program: &'a Program<'a>,
        function: &Function,
        survey: &'a Survey,
        arrival: Arrival,
        as_tvm: bool,
    ) -> Result<(Function, bool)> {
        let mut sizes = LocalSizes::new(survey);
        let params = params::new_params(function, arrival, &mut sizes)?;
        let (mut values, mut dealt) = (HashMap::new(), Vec::new());
        for (old, new) in function.params.iter().zip(&params) {
            if arrival == Arrival::OnWorker0 && distributed(old.ty()).next().is_some() {
                dealt.push((old.clone(), new.clone()));
            } else {
                values.insert(old.clone(), Value::new(new.clone().into(), old.ty().clone()));
            }
        }
        let mut builder = FunctionBuilder::new(params, function.pure)?;
        builder.attrs = function.attrs.clone();
        let (moves, went_past_tvm, in_dataflow) = Default::default();
        let mut lowering = Self {
            program,
            survey,
            sizes,
            values,
            moves,
            dealt,
            as_tvm,
            went_past_tvm,
            builder,
            in_dataflow,
        };
        if !as_tvm {
            lowering.deal_params()?;
        }
        let declared = match distributed(&function.ret_ty).next() {
            Some(_) => &function.ret_ty,
            None => function.body.result.ty(),
        };
        let result = lowering.body(&function.body, declared)?;
        let lowered = lowering.builder.finish("the function", &result, None)?;
        Ok((
            Function { global_symbol: function.global_symbol.clone(), ..lowered },
            lowering.went_past_tvm,
        ))
    }

    /// Assigns `value` to a temporary.
    pub(super) fn emit(&mut self, value: &Expr) -> Result<Expr> {
        let value = value.with_operands(&mut |operand| self.simple(operand))?;
        let mut counts = self.program.temporaries.borrow_mut();
        let count = &mut counts[usize::from(self.in_dataflow)];
        let stem = if self.in_dataflow { "lv" } else { "gv" };
        let name = if *count == 0 { stem.to_owned() } else { format!("{stem}{count}") };
        *count += 1;
        self.builder.bind(&name, &value, None).map(Expr::from)
    }

    /// `expr` as a variable, a literal or a tuple of those.
    pub(super) fn simple(&mut self, expr: &Expr) -> Result<Expr> {
        match expr.is_step() {
            true => self.emit(expr),
            false => expr.with_operands(&mut |operand| self.simple(operand)),
        }
    }

    /// An operand of the old function, wherever it is.
    pub(super) fn operand(&mut self, old: &Expr) -> Result<Value> {
        let part = match (old.kind(), old.ty()) {
            (ExprKind::Var(var), _) => {
                let unbound = || Error::value(format!("{} has no value here", var.name()));
                return self.values.get(var).cloned().ok_or_else(unbound);
            }
            (ExprKind::Tuple(items), _) => {
                Expr::tuple(items.iter().map(|item| self.typed(item)).collect::<Result<_>>()?)?
            }
            (_, Type::DTensor(dist)) if old.is_constant() => {
                let whole = Type::Tensor(dist.tensor().clone());
                self.brought(&Value::new(old.retyped_constant(whole.clone()), whole), old.ty())?
            }
            (ExprKind::Global(name), Type::Callable(ty))
                if ty
                    .params()
                    .iter()
                    .chain([ty.result()])
                    .flat_map(distributed)
                    .next()
                    .is_some() =>
            {
                return Err(Error::value(format!(
                    "{name} works on distributed tensors, so it can be called but not passed as a value"
                )));
            }
            _ => old.clone(),
        };
        Ok(Value::new(part, old.ty().clone()))
    }

    /// An operand of the old function, where `target` says.
    pub(super) fn operand_as(&mut self, old: &Expr, target: &Type) -> Result<Expr> {
        let value = self.operand(old)?;
        self.brought(&value, target)
    }

    /// An operand of the old function, where its type says.
    pub(super) fn typed(&mut self, old: &Expr) -> Result<Expr> {
        self.operand_as(old, old.ty())
    }

    fn body(&mut self, body: &Body, result_ty: &Type) -> Result<Expr> {
        for block in &body.blocks {
            self.block(block)?;
        }
        // What was dealt inside a dataflow block has ended with it.
        let is_dealt = |var: &Var| self.dealt.iter().any(|(old, _)| old == var);
        if self.as_tvm
            && body.blocks.last().is_none_or(|block| block.outputs.is_some())
            && variables(&body.result).into_iter().any(is_dealt)
        {
            self.deal_params()?;
        }
        let result = self.operand_as(&body.result, result_ty)?;
        self.simple(&result)
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        if block.outputs.is_some() {
            self.builder.begin_dataflow()?;
            self.in_dataflow = true;
        }
        if self.as_tvm {
            self.deal_params()?;
        }
        let wanted: HashSet<&Var> = block.outputs.iter().flatten().collect();
        let mut outputs = Vec::new();
        for binding in &block.bindings {
            let is_output = wanted.contains(&binding.var);
            let new = self.binding(binding, is_output)?;
            outputs.extend(new.filter(|_| is_output));
        }
        if block.outputs.is_some() {
            self.builder.end_dataflow(&outputs)?;
            (self.in_dataflow, self.moves) = Default::default();
        }
        Ok(())
    }

    fn binding(&mut self, binding: &Binding, is_output: bool) -> Result<Option<Var>> {
        let Binding { var, value: old } = binding;
        let is_allreduce =
            matches!(old.kind(), ExprKind::Call(call) if allreduce_op(call).is_some());
        let mut value = match old.kind() {
            ExprKind::If(condition, branches) => {
                let new = self.branches(var, condition, branches)?;
                self.values.insert(var.clone(), Value::new(new.clone().into(), var.ty().clone()));
                return Ok(Some(new));
            }
            ExprKind::TupleItem(tuple, index) => {
                let tuple = self.operand(tuple)?;
                let ty = match &tuple.ty {
                    Type::Tuple(actual) => &actual.fields()[*index],
                    _ => old.ty(),
                };
                let item = Value { expr: tuple.expr.item(*index as i64)?, ty: ty.clone(), ..tuple };
                // An item of a parameter has been given a variable already.
                if matches!(item.expr.kind(), ExprKind::Var(_)) && !is_output {
                    self.values.insert(var.clone(), item);
                    return Ok(None);
                }
                item
            }
            ExprKind::Call(call) if !call.is_literal() => self.call(var, call, old.ty())?,
            ExprKind::Apply(callee, given) => {
                Value::new(self.apply(callee, given, old.ty())?, old.ty().clone())
            }
            ExprKind::MatchCast(cast) => {
                Value::new(self.match_cast(cast, old.ty())?, old.ty().clone())
            }
            _ => self.operand(old)?,
        };
        let is_pending = super::reductions::is_pending(&value.ty, var.ty());
        if !is_allreduce && !super::may_hide_reduction(old) {
            let awaits = |read: &&Var| self.values.get(read).is_some_and(|it| it.awaits_allreduce);
            value.awaits_allreduce = variables(old).iter().any(awaits);
        }
        value.awaits_allreduce |= is_pending;
        let can_wait =
            self.survey.before_allreduce.contains(var) || self.survey.redistributed.contains(var);
        if !(is_pending && can_wait) {
            (value.expr, value.ty) = (self.moved(&value, var.ty())?, var.ty().clone());
            value.op = ReduceOp::Sum;
        }
        let part = value.expr.with_operands(&mut |operand| self.simple(operand))?;
        let declared = (part.ty() == old.ty() && value.ty == *var.ty()).then(|| var.ty());
        let new = self.builder.bind(var.name(), &part, declared)?;
        self.values.insert(var.clone(), Value { expr: new.clone().into(), ..value });
        Ok(Some(new))
    }

    /// The sizes that a cast names are those of the whole tensor, and every worker learns them.
    fn match_cast(&mut self, cast: &Expr, ty: &Type) -> Result<Expr> {
        let part = self.operand_as(cast, &forgotten(cast.ty(), ty)?)?;
        for (from, to) in cast.ty().tensors().into_iter().zip(ty.tensors()) {
            if let (Type::DTensor(dist), Some(Shape::Known(whole)), Some(named @ Shape::Known(_))) =
                (to, from.shape(), to.shape())
                && from.shape() != to.shape()
                && !(self.as_tvm && *dist.placement() == Placement::replicated(dist.mesh()))
            {
                self.emit(&Expr::shape(whole.clone()).match_cast(Type::Shape(named.clone()))?)?;
            }
        }
        part.match_cast(self.allocated_type(ty)?)
    }

    fn branches(&mut self, var: &Var, condition: &Expr, branches: &[Body; 2]) -> Result<Var> {
        // The branches may communicate between any of the meshes.
        let target = match condition.ty() {
            Type::DTensor(dist) if !self.as_tvm => {
                let devices = &self.program.devices;
                let mesh = match dist.mesh() {
                    own if own.device_ids().len() == devices.len() => own.clone(),
                    _ => Mesh::with_ids(&[devices.len()], devices)?,
                };
                let placement = Placement::replicated(&mesh);
                Type::DTensor(DistType::new(dist.tensor().clone(), mesh, placement)?)
            }
            _ => Type::Any,
        };
        let condition = self.operand_as(condition, &target)?;
        self.allocated_type(var.ty())?;
        let branches = [self.branch(&branches[0], var.ty())?, self.branch(&branches[1], var.ty())?];
        self.builder.bind_if(var.name(), condition, branches)
    }

    fn branch(&mut self, branch: &Body, ty: &Type) -> Result<Body> {
        let dealt = self.dealt.iter().filter(|_| self.as_tvm);
        let params: Vec<_> = dealt
            .filter_map(|(old, _)| Some((old.clone(), self.values.get(old)?.clone())))
            .collect();
        let (sizes, moves) = (self.sizes.count(), std::mem::take(&mut self.moves));
        self.builder.begin_branch()?;
        let mut result = self.body(branch, ty)?;
        if !matches!(result.kind(), ExprKind::Var(_)) {
            result = self.emit(&result)?;
        }
        self.values.extend(params);
        self.sizes.truncate(sizes);
        self.moves = moves;
        Ok(Body { blocks: self.builder.leave_branch(), result })
    }
}

/// `from` without what a cast to `to` forgets. A tensor that loses its placement must be whole.
fn forgotten(from: &Type, to: &Type) -> Result<Type> {
    match (from, to) {
        (_, Type::Any) => Ok(Type::Any),
        (Type::Tuple(from), Type::Tuple(to)) if from.fields().len() == to.fields().len() => {
            let fields =
                from.fields().iter().zip(to.fields()).map(|(from, to)| forgotten(from, to));
            crate::TupleType::new(fields.collect::<Result<_>>()?).map(Type::Tuple)
        }
        _ => Ok(from.clone()),
    }
}
