//! Programs as text: printing them, reading them back and finding where two differ.

use super::illustrated;
use super::program::{FunctionObject, ModuleObject};
use super::tir::PrimFuncObject;
use crate::{Console, View, highlight};
use meshell_ir::ScriptOptions;
use meshell_lang::Source;
use meshell_lang::prelude::*;

/// The methods of everything whose `repr` is its TVMScript.
pub(super) static SCRIPT_METHODS: &[Method] = &[
    Method::new("script", |interp, this, args| Ok(script(interp, this, args)?.into())),
    Method::new("show", |interp, this, args| {
        let text = script(interp, this, args)?;
        match Console::of(interp).filter(Console::wants_pictures) {
            Some(console) if args.keywords().len() == 0 => {
                console.display(illustrated(interp, this)?)
            }
            Some(console) => console.display(View::default().lines(highlight(&text))),
            None => interp.host().write(meshell_lang::Stream::Stdout, &(text + "\n"))?,
        }
        Ok(Value::None)
    }),
];

fn script(interp: &Interp, this: &Value, args: Args) -> Result<String> {
    // No program has metadata to show, `black_format` only moves line breaks, `style` only colours
    // and `verbose_expr` is for lone TIR expressions.
    let [name, alias, all, all_older, indent, ..] = args.bind([
        "*name?",
        "*module_alias?",
        "*show_all_ty?",
        "*show_all_struct_info?",
        "*indent_spaces?",
        "*show_meta?",
        "*black_format?",
        "*style?",
        "*verbose_expr?",
    ])?;
    let options = ScriptOptions {
        name: name.opt()?,
        module_alias: alias.or("cls")?.to_owned(),
        show_all_ty: all.or(all_older.or(true)?)?,
    };
    let text = match (this.downcast(), this.downcast()) {
        (Some(ModuleObject(module)), _) => module.borrow().script(&options),
        (_, Some(FunctionObject(function))) => function.script(&options),
        _ => interp.repr(this)?,
    };
    let width = match indent.or(4usize)? {
        4 => return Ok(text),
        width @ 1..=16 => width,
        _ => return Err(indent.mismatch("a number from 1 to 16")),
    };
    let lines = text.lines().map(|line| {
        let content = line.trim_start();
        " ".repeat((line.len() - content.len()) / 4 * width) + content
    });
    Ok(lines.collect::<Vec<_>>().join("\n"))
}

pub(super) static FROM_SOURCE: Native = Native::new("from_source", |interp, args| {
    let [program, extra, _, _] =
        args.bind(["program", "extra_vars?", "check_well_formed?", "s_tir?"])?;
    let scope = Rc::new(Dict::new());
    scope.set_str("tvm", interp.import("tvm")?);
    for (prefix, name) in [("I", "ir"), ("R", "relax"), ("T", "tirx")] {
        scope.set_str(prefix, interp.import(&format!("tvm.script.{name}"))?);
    }
    extra.some().map_or(Ok(()), |extra| interp.update_dict(&scope, extra))?;
    let text: &str = program.get()?;
    // Import comments stay comments, but that for `TypeVar` is needed.
    scope.set_str("TypeVar", interp.get_attr(&interp.import("typing")?, "TypeVar")?);
    let dedented = interp.call_method(&interp.import("textwrap")?, "dedent", &[text.into()])?;
    let source = Source::new("<script>", interp.extract::<&str>(&dedented)?);
    let last = source.text().lines().rev().find_map(|line| {
        line.strip_prefix("class ").or_else(|| line.strip_prefix("def "))?.split(['(', ':']).next()
    });
    interp.run_in(&source, &scope)?;
    (last.and_then(|name| scope.get_str(name.trim())))
        .ok_or_else(|| value_error("the text defines no module and no function"))
});

pub(super) static COMPARISONS: &[Native] = &[
    Native::new("structural_equal", |interp, args| Ok(difference(interp, args)?.is_none().into())),
    Native::new("assert_structural_equal", |interp, args| match difference(interp, args)? {
        Some([lhs, rhs]) => {
            Err(value_error(format!("not structurally equal\n  lhs  {lhs}\n  rhs  {rhs}")))
        }
        None => Ok(Value::None),
    }),
];

/// The first line of each side that differs.
fn difference(interp: &Interp, args: Args) -> Result<Option<[String; 2]>> {
    // Functions and modules have no free variables to map.
    let [lhs, rhs, _] = args.bind(["lhs", "rhs", "map_free_vars?"])?.map(|side| side.value());
    if let (Some(ModuleObject(lhs)), Some(ModuleObject(rhs))) = (lhs.downcast(), rhs.downcast()) {
        return Ok(lhs.borrow().difference(&rhs.borrow()));
    }
    if let (Some(FunctionObject(lhs)), Some(FunctionObject(rhs))) = (lhs.downcast(), rhs.downcast())
    {
        return Ok(lhs.difference(rhs));
    }
    if let (Some(PrimFuncObject(lhs)), Some(PrimFuncObject(rhs))) = (lhs.downcast(), rhs.downcast())
    {
        return Ok(lhs.difference(rhs));
    }
    Ok(if interp.eq(lhs, rhs)? { None } else { Some([interp.repr(lhs)?, interp.repr(rhs)?]) })
}
