//! The statements in `T` that only a GPU can run.

use super::directives::Directive;
use super::values::{items, to_scalar};
use crate::errors::raise;
use meshell_ir::tir::{Block, Expr, KernelArgument};
use meshell_lang::prelude::*;
use std::path::Path;

pub(super) static FUNCTIONS: &[Native] = &[
    Native::new("call_kernel", call_kernel),
    Native::new("tvm_storage_sync", |_, args| match args.bind(["storage_scope"])?[0].get()? {
        "shared" | "shared.dyn" => statement(Block::barrier()),
        other => Err(unsupported(format!("T.tvm_storage_sync of the scope {other:?}"))),
    }),
];

fn statement(block: Block) -> Result<Value> {
    Ok(Value::object(Directive::Statement(Box::new(block))))
}

fn call_kernel(interp: &Interp, args: Args) -> Result<Value> {
    let [name] = args.bind_keywords(["kernel_name"])?;
    let [kernel, launch, given @ ..] = args.positional else {
        return Err(type_error("T.call_kernel takes CUDA source, then (blocks, threads)"));
    };
    let launch = args.arg("launch_args", launch);
    let wrong = || launch.mismatch("(blocks, threads), each a tuple of up to three extents");
    let axes = |extents: &Value| -> Result<[Expr; 3]> {
        let mut extents = extents.sequence_items().filter(|it| it.len() <= 3).ok_or_else(wrong)?;
        extents.resize(3, Value::Int(1));
        let extent =
            |axis: usize| to_scalar(interp, &extents[axis])?.integer("an extent").map_err(raise);
        Ok([extent(0)?, extent(1)?, extent(2)?])
    };
    let [blocks, threads] = &items(launch.value())[..] else { return Err(wrong()) };
    let arguments = given.iter().map(|argument| match argument.downcast() {
        Some(Directive::Data(buffer)) => Ok(KernelArgument::Data(buffer.clone())),
        _ => to_scalar(interp, argument).map(KernelArgument::Value),
    });
    let source = source(args.arg("kernel", kernel).get()?)?;
    let (grid, arguments) = ([axes(blocks)?, axes(threads)?], arguments.collect::<Result<_>>()?);
    statement(Block::launching(&source, name.get()?, grid, arguments).map_err(raise)?)
}

/// As in TVM, a text that names a file stands for what is in it.
fn source(text: &str) -> Result<String> {
    if !Path::new(text).is_file() {
        return Ok(text.to_owned());
    }
    std::fs::read_to_string(text)
        .map_err(|error| value_error(format!("cannot read {text}: {error}")))
}
