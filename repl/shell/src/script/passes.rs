//! Passes as values, and the context that decides which ones a `Sequential` runs.

use super::program::ModuleObject;
use crate::errors::raise;
use meshell_ir::relax::Operator;
use meshell_ir::transform;
use meshell_lang::prelude::*;
use std::cell::RefCell;

type Transform = dyn Fn(&meshell_ir::Module) -> meshell_api::Result<meshell_ir::Module>;

enum Action {
    Native(Box<Transform>),
    /// Called with the module and the context.
    Python(Value),
    Sequence(Vec<Rc<PassObject>>),
}

struct PassObject {
    info: PassInfo,
    action: Action,
}

static PASS: NativeType = NativeType::new("tvm.transform.Pass")
    .getters(&[Getter::new("info", |_, this| {
        Ok(Value::object(this.cast::<PassObject>()?.info.clone()))
    })]);

fn pass(name: &str, opt_level: i64, action: Action) -> Value {
    Value::object(PassObject { info: PassInfo { name: name.to_owned(), opt_level }, action })
}

/// A pass that returns its module as it is.
pub(super) fn unchanging(name: &str, opt_level: i64) -> Value {
    pass(name, opt_level, Action::Native(Box::new(|module| Ok(module.clone()))))
}

impl PassObject {
    fn run(&self, interp: &Interp, module: &meshell_ir::Module) -> Result<meshell_ir::Module> {
        interp.check_interrupt()?;
        let context = current_context(interp);
        match &self.action {
            Action::Native(transform) => transform(module).map_err(raise),
            Action::Python(function) => {
                let copy = Value::object(ModuleObject(module.clone().into()));
                let result = interp.call(function, &[copy, Value::object(context)])?;
                let found = result.downcast::<ModuleObject>().ok_or_else(|| {
                    let (name, found) = (&self.info.name, result.type_name());
                    type_error(format!("the pass {name} must return an IRModule, not {found}"))
                })?;
                Ok(found.0.borrow().clone())
            }
            Action::Sequence(passes) => (passes.iter().filter(|pass| context.enables(&pass.info)))
                .try_fold(module.clone(), |module, pass| {
                    interp.nested(|| pass.run(interp, &module))
                }),
        }
    }
}

impl Object for PassObject {
    fn native_type(&self) -> &'static NativeType {
        &PASS
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        let [module] = args.named(&self.info.name).bind(["mod"])?;
        let Some(ModuleObject(module)) = module.value().downcast() else {
            return Err(module.mismatch("an IRModule, such as tvm.IRModule.from_expr(function)"));
        };
        let module = module.borrow().clone();
        Ok(Value::object(ModuleObject(self.run(interp, &module)?.into())))
    }

    fn repr(&self, interp: &Interp) -> Result<String> {
        let info = self.info.repr(interp)?;
        let Action::Sequence(passes) = &self.action else {
            return Ok(format!("transform.ModulePass(pass_info={info})"));
        };
        let passes = passes.iter().map(|pass| interp.nested(|| pass.repr(interp)));
        let passes = meshell_api::text::shape(&passes.collect::<Result<Vec<_>>>()?);
        Ok(format!("transform.Sequential(pass_info={info}, passes={passes})"))
    }
}

#[derive(Clone)]
struct PassInfo {
    name: String,
    opt_level: i64,
}

static PASS_INFO: NativeType = NativeType::new("tvm.transform.PassInfo").getters(&[
    Getter::new("name", |_, this| Ok((&this.cast::<PassInfo>()?.name).into())),
    Getter::new("opt_level", |_, this| Ok(this.cast::<PassInfo>()?.opt_level.into())),
]);

impl Object for PassInfo {
    fn native_type(&self) -> &'static NativeType {
        &PASS_INFO
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        let Self { name, opt_level } = self;
        Ok(format!(
            "transform.PassInfo(opt_level={opt_level}, name={name:?}, required=(), traceable=False)"
        ))
    }
}

#[derive(Clone)]
struct PassContext {
    opt_level: i64,
    required: Vec<String>,
    disabled: Vec<String>,
}

const DEFAULT_OPT_LEVEL: i64 = 2;

/// The contexts whose `with` blocks are open, the innermost last.
#[derive(Default)]
struct OpenContexts(RefCell<Vec<PassContext>>);

fn current_context(interp: &Interp) -> PassContext {
    let innermost = interp.state::<OpenContexts>().0.borrow().last().cloned();
    innermost.unwrap_or(PassContext {
        opt_level: DEFAULT_OPT_LEVEL,
        required: vec![],
        disabled: vec![],
    })
}

static PASS_CONTEXT: NativeType = NativeType::new("tvm.transform.PassContext")
    .constructor(|interp, args| {
        // The config holds options of TVM's code generators, which no pass here reads.
        let [level, required, disabled, instruments, _] = args.bind([
            "opt_level?",
            "required_pass?",
            "disabled_pass?",
            "instruments?",
            "config?",
        ])?;
        refuse(interp, instruments)?;
        Ok(Value::object(PassContext {
            opt_level: level.or(DEFAULT_OPT_LEVEL)?,
            required: required.opt()?.unwrap_or_default(),
            disabled: disabled.opt()?.unwrap_or_default(),
        }))
    })
    .functions(&[Native::new("current", |interp, args| {
        args.bind([]).map(|[]| Value::object(current_context(interp)))
    })])
    .getters(&[Getter::new("opt_level", |_, this| {
        Ok(this.cast::<PassContext>()?.opt_level.into())
    })]);

impl PassContext {
    fn enables(&self, pass: &PassInfo) -> bool {
        !self.disabled.contains(&pass.name)
            && (pass.opt_level <= self.opt_level || self.required.contains(&pass.name))
    }
}

impl Object for PassContext {
    fn native_type(&self) -> &'static NativeType {
        &PASS_CONTEXT
    }

    fn enter(&self, interp: &Interp, this: &Value) -> Result<Value> {
        interp.state::<OpenContexts>().0.borrow_mut().push(self.clone());
        Ok(this.clone())
    }

    fn exit(&self, interp: &Interp, _: Option<&Exception>) -> Result<bool> {
        interp.state::<OpenContexts>().0.borrow_mut().pop();
        Ok(false)
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        let Self { opt_level, required, disabled } = self;
        Ok(format!(
            "transform.PassContext(opt_level={opt_level}, required_pass={required:?}, \
             disabled_pass={disabled:?})"
        ))
    }
}

/// Fails unless an option of TVM's that has no effect here is left empty.
fn refuse(interp: &Interp, option: Arg) -> Result<()> {
    match option.some() {
        Some(given) if interp.truth(given)? => {
            Err(unsupported(format!("the option {} of a pass", option.name())))
        }
        _ => Ok(()),
    }
}

/// A pass that takes no options.
fn plain(
    args: Args,
    opt_level: i64,
    transform: fn(&meshell_ir::Module) -> meshell_api::Result<meshell_ir::Module>,
) -> Result<Value> {
    let [] = args.bind([])?;
    Ok(pass(args.function_name(), opt_level, Action::Native(Box::new(transform))))
}

static INFRASTRUCTURE: &[Native] = &[
    Native::new("Sequential", |interp, args| {
        let [passes, level, name, required] =
            args.bind(["passes?", "opt_level?", "name?", "required?"])?;
        refuse(interp, required)?;
        let passes = Action::Sequence(passes.opt()?.unwrap_or_default());
        Ok(pass(name.or("sequential")?, level.or(0)?, passes))
    }),
    Native::new("module_pass", |interp, args| {
        let [function, level, name, required] =
            args.bind(["pass_func?", "opt_level", "name?", "required?"])?;
        refuse(interp, required)?;
        let (level, name): (i64, Option<String>) = (level.get()?, name.opt()?);
        let wrap = move |interp: &Interp, function: &Value| {
            let own_name = interp.get_attr(function, "__name__")?;
            let name = name.as_deref().or(own_name.as_str()).unwrap_or_default();
            match function.type_name() == "type" {
                true => Err(unsupported("module_pass on a class; give it a function")),
                false => Ok(pass(name, level, Action::Python(function.clone()))),
            }
        };
        match function.some() {
            Some(function) => wrap(interp, function),
            None => Ok(Value::closure("module_pass", move |interp, args| {
                wrap(interp, args.bind(["pass_func"])?[0].value())
            })),
        }
    }),
];

static RELAX: &[Native] = &[
    Native::new("LegalizeOps", |interp, args| {
        let [custom, skipped, _] =
            args.bind(["customize_legalize_map?", "skip_ops?", "enable_warning?"])?;
        refuse(interp, custom)?;
        let names: Vec<String> = skipped.opt()?.unwrap_or_default();
        let operator = |name: &String| {
            name.strip_prefix("relax.").and_then(Operator::named).ok_or_else(|| {
                value_error(format!(
                    "skip_ops names operators as \"relax.add\" does; {name:?} is none"
                ))
            })
        };
        let skipped = names.iter().map(operator).collect::<Result<Vec<_>>>()?;
        let legalize = move |module: &_| transform::legalize_ops(module, &skipped);
        Ok(pass("LegalizeOps", 0, Action::Native(Box::new(legalize))))
    }),
    Native::new("RealizeVDevice", |_, args| plain(args, 0, transform::realize_vdevice)),
    Native::new("DeadCodeElimination", |_, args| {
        let entries: Vec<String> = args.bind(["entry_functions?"])?[0].opt()?.unwrap_or_default();
        let prune = move |module: &_| transform::dead_code_elimination(module, &entries);
        Ok(pass("DeadCodeElimination", 1, Action::Native(Box::new(prune))))
    }),
];

static DISTRIBUTED: &[Native] = &[
    Native::new("PropagateSharding", |_, args| plain(args, 1, transform::propagate_sharding)),
    Native::new("LowerGlobalViewToLocalView", |_, args| {
        plain(args, 1, transform::lower_global_view_to_local_view)
    }),
    Native::new("LegalizeRedistribute", |_, args| plain(args, 1, transform::legalize_redistribute)),
    Native::new("LowerDistIR", |_, args| plain(args, 1, transform::lower_dist_ir)),
];

pub(super) fn install(interp: &Interp) {
    interp.define_module("tvm.transform", |_, module| {
        module.add_functions(INFRASTRUCTURE);
        [&PASS, &PASS_CONTEXT].into_iter().for_each(|native| module.add_type(native));
        super::refuse_the_rest(module, "tvm.transform");
        Ok(())
    });
    interp.define_module("tvm.relax.transform", |_, module| {
        module.add_functions(RELAX);
        super::refuse_the_rest(module, "relax.transform");
        Ok(())
    });
    interp.define_module("tvm.relax.distributed.transform", |_, module| {
        module.add_functions(DISTRIBUTED);
        super::refuse_the_rest(module, "relax.distributed.transform");
        Ok(())
    });
}
