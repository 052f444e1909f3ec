//! Rebuilds a function one binding at a time, which is what most passes do.

use super::{Binding, Body, Expr, ExprKind, Function, FunctionBuilder, Var};
use crate::Type;
use meshell_api::Result;
use std::collections::HashMap;

/// Gives the new value of a binding of the old function, or `None` to leave the binding out.
/// `|rewriter, binding| rewriter.expr(&binding.value).map(Some)` changes nothing.
pub type Step<'a> = dyn FnMut(&mut Rewriter, &Binding) -> Result<Option<Expr>> + 'a;

/// Gives the new result of a branch, with the old variable that the `if` assigns, or of the function.
pub type End<'a> = dyn FnMut(&mut Rewriter, Option<&Var>, Expr) -> Result<Expr> + 'a;

/// A new function in the making. It keeps the old one's names, blocks, branches and attributes.
pub struct Rewriter {
    /// The new types of the module's functions, where they have changed.
    pub callees: HashMap<String, Type>,
    old: Function,
    builder: FunctionBuilder,
    replacements: HashMap<Var, Expr>,
    in_dataflow: bool,
    /// Temporaries so far, outside and inside dataflow blocks.
    temporaries: [usize; 2],
}

impl Rewriter {
    /// Starts over with `params`, each of which stands for the old parameter in its place.
    pub fn new(function: &Function, params: Vec<Var>) -> Result<Self> {
        let pairs = function.params.iter().zip(&params);
        let replacements = pairs.map(|(old, new)| (old.clone(), new.clone().into())).collect();
        let mut builder = FunctionBuilder::new(params, function.pure)?;
        builder.attrs = function.attrs.clone();
        Ok(Self {
            callees: HashMap::new(),
            old: function.clone(),
            builder,
            replacements,
            in_dataflow: false,
            temporaries: [0; 2],
        })
    }

    /// Calls `step` on each binding in order, and in place of an `if` on those of its branches.
    pub fn run(self, step: &mut Step) -> Result<Function> {
        self.run_to(step, &mut |_, _, result| Ok(result))
    }

    /// The same, and calls `end` on the result of each branch and of the function.
    pub fn run_to(mut self, step: &mut Step, end: &mut End) -> Result<Function> {
        let blocks = std::mem::take(&mut self.old.body.blocks);
        let body = Body { blocks, result: self.old.body.result.clone() };
        let result = self.body(&body, step, end)?;
        let result = end(&mut self, None, result)?;
        let declared = (result.ty() == body.result.ty()).then_some(&self.old.ret_ty);
        let name = self.old.global_symbol.as_deref().unwrap_or("the function");
        let mut function = self.builder.finish(name, &result, declared)?;
        function.global_symbol = self.old.global_symbol;
        Ok(function)
    }

    /// An expression of the old function in terms of the new one's variables. Its type is
    /// inferred again if that of an operand has changed.
    pub fn expr(&self, old: &Expr) -> Result<Expr> {
        match old.kind() {
            ExprKind::Var(var) => Ok(self.replacements.get(var).unwrap_or(old).clone()),
            ExprKind::Global(name) => Ok(match self.callees.get(&**name) {
                Some(ty) => Expr::global(name, ty.clone()),
                None => old.clone(),
            }),
            _ => old.with_operands(&mut |operand| self.expr(operand)),
        }
    }

    /// What TVM calls a temporary here: `lv` in a dataflow block, and `gv` outside.
    pub fn temporary_stem(&self) -> &'static str {
        if self.in_dataflow { "lv" } else { "gv" }
    }

    /// Has the later uses of the old variable read `new`.
    pub fn replace(&mut self, old: &Var, new: Expr) {
        self.replacements.insert(old.clone(), new);
    }

    /// Adds a step that assigns `value` to a temporary, named as TVM's passes name theirs.
    pub fn emit(&mut self, value: &Expr) -> Result<Expr> {
        let value = self.with_simple_operands(value)?;
        let prefix = self.temporary_stem();
        let count = &mut self.temporaries[usize::from(self.in_dataflow)];
        let name = if *count == 0 { prefix.to_owned() } else { format!("{prefix}{count}") };
        *count += 1;
        self.emit_named(&name, &value)
    }

    /// Adds a step that assigns `value` to a new variable called `name`.
    pub fn emit_named(&mut self, name: &str, value: &Expr) -> Result<Expr> {
        let value = self.with_simple_operands(value)?;
        self.builder.bind(name, &value, None).map(Expr::from)
    }

    fn with_simple_operands(&mut self, value: &Expr) -> Result<Expr> {
        value.map_operands(&mut |operand| match operand.is_step() {
            true => self.emit(operand),
            false => self.with_simple_operands(operand),
        })
    }

    fn body(&mut self, body: &Body, step: &mut Step, end: &mut End) -> Result<Expr> {
        for block in &body.blocks {
            if block.outputs.is_some() {
                self.builder.begin_dataflow()?;
                self.in_dataflow = true;
            }
            let mut bound = HashMap::new();
            for binding in &block.bindings {
                if let Some(var) = self.binding(binding, step, end)? {
                    self.replace(&binding.var, var.clone().into());
                    bound.insert(&binding.var, var);
                }
            }
            if let Some(outputs) = &block.outputs {
                let outputs = outputs.iter().filter_map(|output| bound.remove(output));
                self.builder.end_dataflow(&outputs.collect::<Vec<_>>())?;
                self.in_dataflow = false;
            }
        }
        self.expr(&body.result)
    }

    fn binding(
        &mut self,
        binding: &Binding,
        step: &mut Step,
        end: &mut End,
    ) -> Result<Option<Var>> {
        let Binding { var, value } = binding;
        if let ExprKind::If(condition, branches) = value.kind() {
            let condition = self.expr(condition)?;
            let mut branch = |body| self.branch(var, body, step, end);
            let branches = [branch(&branches[0])?, branch(&branches[1])?];
            return self.builder.bind_if(var.name(), condition, branches).map(Some);
        }
        let Some(new) = step(self, binding)? else { return Ok(None) };
        let new = self.with_simple_operands(&new)?;
        let declared = (new.ty() == value.ty()).then(|| var.ty());
        self.builder.bind(var.name(), &new, declared).map(Some)
    }

    fn branch(&mut self, var: &Var, branch: &Body, step: &mut Step, end: &mut End) -> Result<Body> {
        self.builder.begin_branch()?;
        let result = self.body(branch, step, end)?;
        let result = end(self, Some(var), result)?;
        Ok(Body { blocks: self.builder.leave_branch(), result })
    }
}
