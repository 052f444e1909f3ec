//! `PropagateSharding`: from a few annotations to the placement of every tensor.
//!
//! [`survey`] links the axes that each call cuts together, [`graph`] spreads the annotations along
//! those links, and [`distribute`] rewrites the function. A call's result is typed by its sharding
//! rule, and a value that is wanted elsewhere gets there by `R.dist.redistribute`.

mod allreduces;
mod caches;
mod calls;
mod distribute;
mod form;
mod graph;
mod moves;
mod survey;

use crate::relax::{Argument, Call, Expr, ExprKind, Function};
use crate::sharding::{self, Rule};
use crate::{CallableType, Module, Shape, Type};
use distribute::distribute;
use form::Form;
use meshell_api::{Error, Mesh, Result};
use moves::Home;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

/// Distributes each function that has an `R.dist.annotate_sharding` or calls one that has.
pub fn propagate_sharding(module: &Module) -> Result<Module> {
    let mut context = Context {
        old: module,
        new: module.clone(),
        signatures: HashMap::new(),
        kernel_rules: HashMap::new(),
        copies: HashMap::new(),
        pending_copies: Vec::new(),
    };
    for (name, mesh) in callees_first(module)? {
        let function =
            distribute(&*allreduces::restored(&module.functions[name])?, &mut context, &mesh)?;
        context.signatures.insert(name.to_owned(), function.ty()?);
        context.new.functions.insert(name.to_owned(), Arc::new(function));
    }
    while let Some((copy, original, mesh)) = context.pending_copies.pop() {
        let function = distribute(&*allreduces::restored(&original)?, &mut context, &mesh)?;
        context.new.functions.insert(copy, Arc::new(Function { global_symbol: None, ..function }));
    }
    Ok(context.new)
}

/// The functions to distribute, each with the mesh of its first annotation, or of a callee's.
fn callees_first(module: &Module) -> Result<Vec<(&str, Mesh)>> {
    let mut meshes: BTreeMap<&str, Mesh> = BTreeMap::new();
    let mut callers: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for (name, function) in &module.functions {
        function.body.visit(&mut |expr| match expr.kind() {
            ExprKind::Call(call) if let Form::Annotation(home) = Form::of(call) => {
                meshes.entry(name).or_insert(home.mesh);
            }
            ExprKind::Global(callee) => _ = callers.entry(callee).or_default().insert(name),
            _ => {}
        });
    }
    let callers_of = |name| callers.get(name).into_iter().flatten().copied();
    let mut waits: HashMap<&str, usize> = HashMap::new();
    let mut pending: Vec<&str> = meshes.keys().copied().collect();
    while let Some(callee) = pending.pop() {
        for caller in callers_of(callee) {
            *waits.entry(caller).or_default() += 1;
            if !meshes.contains_key(caller) {
                meshes.insert(caller, meshes[callee].clone());
                pending.push(caller);
            }
        }
    }
    let mut ready: Vec<&str> = meshes.keys().copied().filter(|f| !waits.contains_key(f)).collect();
    let mut order = Vec::new();
    while let Some(callee) = ready.pop() {
        order.extend(meshes.remove_entry(callee));
        ready.extend(callers_of(callee).filter(|caller| {
            *waits.entry(caller).and_modify(|count| *count -= 1).or_default() == 0
        }));
    }
    match meshes.keys().next() {
        None => Ok(order),
        Some(name) => Err(Error::value(format!(
            "PropagateSharding cannot follow annotations through the recursion that {name} has \
             or calls; annotate a function that calls the recursive one instead"
        ))),
    }
}

/// What the functions of a module share while they are distributed.
struct Context<'m> {
    old: &'m Module,
    new: Module,
    /// The types of the functions that are distributed by now.
    signatures: HashMap<String, Type>,
    kernel_rules: HashMap<(Arc<str>, usize), Rc<Rule>>,
    /// A function without annotations stays as it is, and gets a copy for each mesh that calls it.
    copies: HashMap<(Arc<str>, Mesh), Expr>,
    pending_copies: Vec<(String, Arc<Function>, Mesh)>,
}

impl Context<'_> {
    /// The type that `callee` has by now.
    fn type_of(&self, callee: &Expr) -> Type {
        match callee.kind() {
            ExprKind::Global(name) if let Some(ty) = self.signatures.get(&**name) => ty.clone(),
            _ => callee.ty().clone(),
        }
    }

    /// A function that does on DTensors what the module's `name`, of type `ty`, did.
    fn callee(&mut self, name: &Arc<str>, ty: &Type, mesh: &Mesh) -> Result<Expr> {
        if let Some(ty) = self.signatures.get(&**name) {
            return Ok(Expr::global(name, ty.clone()));
        }
        let key = (name.clone(), mesh.clone());
        if let Some(copy) = self.copies.get(&key) {
            return Ok(copy.clone());
        }
        let (Type::Callable(old), Some(function)) = (ty, self.old.functions.get(&**name)) else {
            return Ok(Expr::global(name, ty.clone()));
        };
        let replicated = |ty: &Type| moves::typed(ty, &moves::homes_or_replicas(ty, mesh));
        let params = old.params().iter().map(replicated).collect::<Result<_>>()?;
        let new = CallableType::new(params, replicated(old.result())?, old.pure)?;
        if new == *old {
            return Ok(Expr::global(name, ty.clone()));
        }
        let mut copy = format!("{name}_replicated");
        while self.new.functions.contains_key(&copy) || self.new.prim_funcs.contains_key(&copy) {
            copy.push('_');
        }
        self.new.functions.insert(copy.clone(), function.clone());
        let global = Expr::global(&copy, Type::Callable(new));
        self.pending_copies.push((copy, function.clone(), mesh.clone()));
        self.copies.insert(key, global.clone());
        Ok(global)
    }

    /// The rule of the function that an `R.call_tir` calls.
    fn kernel_rule(&mut self, call: &Call) -> Result<Rc<Rule>> {
        let (Some(ExprKind::Global(name)), Argument::Types(outputs)) =
            (call.operands().next().map(Expr::kind), call.get("out_ty"))
        else {
            return Err(call.error("func must name a T.prim_func of the module"));
        };
        let function = (self.old.prim_funcs.get(&**name))
            .ok_or_else(|| call.error(format!("the module has no T.prim_func {name}")))?;
        let rule = (self.kernel_rules.entry((name.clone(), outputs.len())))
            .or_insert_with(|| Rc::new(sharding::of_prim_func(function, outputs.len())));
        let tensors = call.tensors().into_iter().chain(outputs);
        let ranks = tensors.map(|ty| ty.shape().and_then(Shape::ndim));
        let buffers = rule.inputs.iter().chain(&rule.outputs);
        if call.tensors().len() != rule.inputs.len()
            || outputs.len() != rule.outputs.len()
            || ranks.zip(buffers).any(|(rank, axes)| rank.is_some_and(|rank| rank != axes.len()))
        {
            return Err(call.error(format!("the tensors do not match the buffers of {name}")));
        }
        Ok(rule.clone())
    }
}
