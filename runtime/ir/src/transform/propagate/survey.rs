//! Reads a function into a [`Graph`], and says where each of its values should be.

use super::caches::Caches;
use super::form::Form;
use super::graph::{Axis, Graph, TensorId};
use super::{Context, Home};
use crate::Type;
use crate::relax::{Binding, Body, Call, Expr, ExprKind, Function, Var};
use crate::sharding::Rule;
use meshell_api::{Mesh, Result};
use std::collections::HashMap;

/// Where each variable's tensors should be, with tuples flattened.
pub(super) struct Layout {
    pub caches: Caches,
    homes: Vec<Home>,
    tensors: HashMap<Var, Vec<TensorId>>,
}

impl Layout {
    /// Values that nothing reaches are replicated on `fallback`.
    pub(super) fn of(function: &Function, context: &mut Context, fallback: &Mesh) -> Result<Self> {
        let (graph, tensors, field_starts, caches, appended) = Default::default();
        let mut survey = Survey { context, graph, tensors, field_starts, caches, appended };
        for param in &function.params {
            let tensors = survey.fresh(param.ty());
            survey.tensors.insert(param.clone(), tensors);
        }
        survey.body(&function.body)?;
        Ok(Self {
            homes: survey.graph.solve(fallback),
            tensors: survey.tensors,
            caches: survey.caches,
        })
    }

    pub(super) fn homes(&self, var: &Var) -> Vec<Home> {
        let tensors = self.tensors.get(var).into_iter().flatten();
        tensors.map(|&tensor| self.homes[tensor].clone()).collect()
    }
}

struct Survey<'a, 'm> {
    context: &'a mut Context<'m>,
    graph: Graph,
    /// An alias, a tuple and its items share their tensors.
    tensors: HashMap<Var, Vec<TensorId>>,
    /// Where each field of a tuple starts among its tensors. A model's weights make a long one.
    field_starts: HashMap<Var, Vec<usize>>,
    caches: Caches,
    /// What was last appended to each KV cache.
    appended: HashMap<Var, Vec<TensorId>>,
}

/// Whether TVM lacks the link between these axes. Asked for a sharded result, it computes the whole
/// and slices that, which is right; so here too no sharding passes back.
fn is_one_way(call: &Call, rule: &Rule, input_axis: usize, output_axis: usize) -> bool {
    match (call.operator().name, &rule.inputs[..]) {
        ("reshape", _) => input_axis == 0 || output_axis == 0,
        // A batch axis that only one operand has.
        ("matmul", [left, right]) => output_axis < left.len().max(2).abs_diff(right.len().max(2)),
        _ => false,
    }
}

impl Survey<'_, '_> {
    /// New tensors for a value of type `ty`. Those that are distributed already stay put.
    fn fresh(&mut self, ty: &Type) -> Vec<TensorId> {
        let tensors = ty.tensors().into_iter().filter_map(|ty| {
            let tensor = self.graph.add(ty.shape()?);
            Home::of(ty).into_iter().for_each(|home| self.graph.pin(tensor, home));
            Some(tensor)
        });
        tensors.collect()
    }

    fn body(&mut self, body: &Body) -> Result<Vec<TensorId>> {
        for binding in body.blocks.iter().flat_map(|block| &block.bindings) {
            self.caches.note(binding);
            let tensors = self.binding(binding)?;
            self.tensors.insert(binding.var.clone(), tensors);
        }
        Ok(self.operand(&body.result))
    }

    fn operand(&mut self, expr: &Expr) -> Vec<TensorId> {
        match expr.kind() {
            ExprKind::Var(var) if let Some(tensors) = self.tensors.get(var) => tensors.clone(),
            ExprKind::Tuple(items) => items.iter().flat_map(|item| self.operand(item)).collect(),
            _ => self.fresh(expr.ty()),
        }
    }

    fn binding(&mut self, Binding { var, value }: &Binding) -> Result<Vec<TensorId>> {
        let sources = match value.kind() {
            _ if var.ty().tensors().len() != value.ty().tensors().len() => vec![],
            ExprKind::Call(call) if !call.is_literal() => return self.call(var, call),
            ExprKind::Apply(callee, arguments) => return Ok(self.apply(var, callee, arguments)),
            ExprKind::TupleItem(tuple, index) => return Ok(self.item(var, tuple, *index)),
            ExprKind::MatchCast(value) => vec![self.operand(value)],
            ExprKind::If(_, branches) => vec![self.body(&branches[0])?, self.body(&branches[1])?],
            _ => return Ok(self.operand(value)),
        };
        let outputs = self.fresh(var.ty());
        sources.iter().for_each(|inputs| self.copy(inputs, &outputs, 0));
        Ok(outputs)
    }

    fn item(&mut self, var: &Var, tuple: &Expr, index: usize) -> Vec<TensorId> {
        let (ExprKind::Var(tuple), Type::Tuple(ty)) = (tuple.kind(), tuple.ty()) else {
            return self.fresh(var.ty());
        };
        let starts = self.field_starts.entry(tuple.clone()).or_insert_with(|| {
            let ends = ty.fields().iter().scan(0, |end, field| {
                *end += field.tensors().len();
                Some(*end)
            });
            [0].into_iter().chain(ends).collect()
        });
        self.tensors[tuple][starts[index]..starts[index + 1]].to_vec()
    }

    /// Each output holds the values of its input, along the axes from `first_axis` on.
    fn copy(&mut self, inputs: &[TensorId], outputs: &[TensorId], first_axis: usize) {
        for (&input, &output) in
            inputs.iter().zip(outputs).filter(|_| inputs.len() == outputs.len())
        {
            self.graph.derive(&[input], &[output]);
            for axis in first_axis..self.graph.rank(output) {
                self.graph.link((input, axis), (output, axis));
            }
        }
    }

    fn apply(&mut self, var: &Var, callee: &Expr, arguments: &[Expr]) -> Vec<TensorId> {
        let ty = self.context.type_of(callee);
        let Type::Callable(signature) = &ty else { return self.fresh(var.ty()) };
        let mut inputs = Vec::new();
        for (argument, param) in arguments.iter().zip(signature.params()) {
            let (given, taken) = (self.operand(argument), self.fresh(param));
            self.copy(&given, &taken, 0);
            inputs.extend(taken);
        }
        let is_alike = signature.result().tensors().len() == var.ty().tensors().len();
        let outputs = self.fresh(if is_alike { signature.result() } else { var.ty() });
        self.graph.derive(&inputs, &outputs);
        outputs
    }

    fn call(&mut self, var: &Var, call: &Call) -> Result<Vec<TensorId>> {
        let inputs: Vec<_> = call.operands().flat_map(|operand| self.operand(operand)).collect();
        let outputs = self.fresh(var.ty());
        self.graph.derive(&inputs, &outputs);
        match Form::of(call) {
            Form::Annotation(home) => {
                self.graph.annotate(outputs[0], home);
                self.copy(&inputs, &outputs, 0);
            }
            Form::Operator => self.follow(call, &call.sharding_rule(), &inputs, &outputs),
            Form::Kernel => {
                let rule = self.context.kernel_rule(call)?;
                self.follow(call, &rule, &inputs, &outputs);
            }
            Form::CacheAppend => {
                self.appended.extend(self.caches.of(call).map(|cache| (cache, inputs)))
            }
            Form::CacheView => {
                let appended =
                    self.caches.of(call).and_then(|cache| self.appended.get(&cache)).cloned();
                self.copy(&appended.unwrap_or_default(), &outputs, 1);
            }
            Form::Packed | Form::Unplaced => {}
        }
        Ok(outputs)
    }

    /// Links the axes of each factor.
    fn follow(&mut self, call: &Call, rule: &Rule, inputs: &[TensorId], outputs: &[TensorId]) {
        let by_factor = |tensors: &[TensorId], factors: &[Vec<Option<usize>>]| {
            let mut axes: Vec<Vec<Axis>> = vec![Vec::new(); rule.factors.len()];
            for (&tensor, factors) in tensors.iter().zip(factors) {
                for (axis, factor) in factors.iter().enumerate() {
                    factor.iter().for_each(|&factor| axes[factor].push((tensor, axis)));
                }
            }
            axes
        };
        let outputs = by_factor(outputs, &rule.outputs);
        for (inputs, outputs) in by_factor(inputs, &rule.inputs).iter().zip(&outputs) {
            for (&input, &output) in inputs.iter().flat_map(|i| outputs.iter().map(move |o| (i, o)))
            {
                match is_one_way(call, rule, input.1, output.1) {
                    true => self.graph.link_forward(input, output),
                    false => self.graph.link(input, output),
                }
            }
            if inputs.is_empty() || outputs.is_empty() {
                for peers in [inputs, outputs].into_iter().flat_map(|axes| axes.windows(2)) {
                    self.graph.link_peers(peers[0], peers[1]);
                }
            }
        }
    }
}
