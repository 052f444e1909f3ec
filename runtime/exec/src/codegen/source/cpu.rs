//! The dialect for CPUs: C, in which every kind of loop runs in order on the calling thread.

use super::types::{computed, stored};
use super::{Dialect, Source, Writer, begin};
use crate::codegen::bounds::Bounds;
use meshell_api::Result;
use meshell_ir::tir::{AxisKind, Buffer, Expr, Loop, Param, PrimFunc, Stmt};

/// The most operations that run without being counted towards the next look for an interrupt.
const UNCOUNTED_WORK: u64 = 1 << 18;
/// The most bytes of one function's buffers that are on the stack.
const STACK_BYTES: u64 = 32 << 10;

/// The dialect, with what it keeps count of in one function.
#[derive(Default)]
pub struct Cpu {
    stack_bytes: u64,
}

impl Cpu {
    /// Defines `KERNEL` as `function`, for calls in which its variables have the `known` values.
    pub fn generate(function: &PrimFunc, known: Bounds) -> Result<Source> {
        let (mut writer, params) = begin(function, Self::default(), known)?;
        writer.statements(&function.body)?;
        Ok(Source { text: Self::frame(&params, &writer.source.text), ..writer.source })
    }

    /// One file of C, in which the functions are called `kernel0`, `kernel1` and so on.
    pub fn file(functions: &[&str]) -> String {
        let mut file = String::from(concat!(include_str!("cpu.h"), include_str!("common.h")));
        for (number, text) in functions.iter().enumerate() {
            file += &format!("#define KERNEL kernel{number}\n#define BODY body{number}\n");
            file += text;
            file += "#undef KERNEL\n#undef BODY\n";
        }
        file
    }
}

impl Dialect for Cpu {
    fn write_loop(writer: &mut Writer<Self>, it: &Loop, min: &str, extent: &str) -> Result<()> {
        // With its first iteration apart, a reduction need not ask in the others whether to start.
        let skipped = i128::from(starts_reduction(it));
        if skipped == 1 {
            writer.line(format!("if ({extent} > 0) {{"));
            writer.iteration(it, min, "0", 0)?;
            writer.line("}");
        }
        let (count, start, stop) = (writer.name(), writer.name(), writer.name());
        let each = work(&it.body);
        let (opening, closing) = if uncounted_work(it, each).is_some() {
            (format!("for (i64 {count} = {skipped}; {count} < {extent}; {count}++) {{"), "}".into())
        } else {
            // Counting between strips leaves the loop within them free to be vectorised.
            let strip = (UNCOUNTED_WORK / each).max(1).next_power_of_two();
            let opening = format!(
                "for (i64 {start} = {skipped}, {stop}; {start} < {extent}; {start} = {stop}) {{\n\
                 {stop} = {extent} - {start} > {strip} ? {start} + {strip} : {extent};\n\
                 for (i64 {count} = {start}; {count} < {stop}; {count}++) {{"
            );
            (opening, format!("}}\nSPEND(({stop} - {start}) * {each});\n}}"))
        };
        let header = writer.source.text.len() + opening.rfind('\n').map_or(0, |at| at + 1);
        writer.line(opening);
        let (body, checks) = (writer.source.text.len(), writer.source.checks.len());
        writer.iteration(it, min, &count, skipped)?;
        // Compilers do not unroll unasked. Reductions and calls of the math library gain nothing.
        let text = &writer.source.text[body..];
        let is_light = skipped == 0 && !text.contains("MATH(");
        if (is_light || writer.source.checks.len() > checks) && !text.contains("for (") {
            writer.source.text.insert_str(header, "#pragma GCC unroll 4\n");
        }
        writer.line(closing);
        Ok(())
    }

    fn allocate(writer: &mut Writer<Self>, buffer: &Buffer, name: &str, shape: &[String]) {
        let (ty, size) = (stored(buffer.dtype()), buffer.dtype().size() as u64);
        let mut extents = buffer.shape().iter();
        let bytes = extents.try_fold(size, |bytes, extent| bytes.checked_mul(constant(extent)?));
        match bytes {
            Some(bytes @ 1..) if bytes <= STACK_BYTES - writer.dialect.stack_bytes => {
                writer.dialect.stack_bytes += bytes;
                writer.line(format!("{ty} {name}[{}] = {{0}};", bytes / size));
            }
            _ => {
                let number = writer.source.scratch.len();
                writer.source.scratch.push(buffer.clone());
                let shape: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
                writer
                    .line(format!("{ty} *{name} = allocate(host, {number}, (i64[]){{{shape}0}});"));
                writer.line(format!("if (!{name}) return STOPPED;"));
            }
        }
    }

    /// One thread has none to wait for.
    fn barrier(_: &mut Writer<Self>) {}
}

impl Cpu {
    /// The whole function, given the variable or buffer and the C name of each parameter.
    fn frame(params: &[(Param, String)], body: &str) -> String {
        let (mut declared, mut passed) = (String::new(), String::new());
        for (place, (param, name)) in params.iter().enumerate() {
            let (ty, field) = match param {
                Param::Buffer(buffer) => (format!("{} *restrict", stored(buffer.dtype())), "data"),
                Param::Scalar(var) if var.dtype().is_float() => {
                    (computed(var.dtype()).into(), "real")
                }
                Param::Scalar(var) => (computed(var.dtype()).into(), "whole"),
            };
            declared += &format!(", {ty} {name}");
            passed += &format!(", args[{place}].{field}");
        }
        format!(
            "static i64 BODY(Host *host{declared}) {{\ni64 fuel = FUEL;\n{body}return DONE;\n}}\n\
             i64 KERNEL(Host *host, const Word *args) {{ return BODY(host{passed}); }}\n"
        )
    }
}

fn constant(extent: &Expr) -> Option<u64> {
    u64::try_from(extent.as_int()?).ok()
}

/// Whether this is an innermost loop, and runs along a reduction axis of a block with an `init`.
fn starts_reduction(it: &Loop) -> bool {
    let [Stmt::Block(block)] = &it.body[..] else { return false };
    let mut is_reduced = false;
    for axis in block.axes.iter().filter(|axis| axis.kind == AxisKind::Reduce) {
        axis.value.walk(&mut |part| is_reduced |= part.as_var() == Some(&it.var));
    }
    let is_plain = |statement: &Stmt| matches!(statement, Stmt::Store(..) | Stmt::Bind(..));
    is_reduced && !block.init.is_empty() && block.init.iter().chain(&block.body).all(is_plain)
}

/// The work of a loop that is too short to count its own, given that of one iteration.
fn uncounted_work(it: &Loop, each: u64) -> Option<u64> {
    constant(&it.range.extent)?.checked_mul(each).filter(|total| *total <= UNCOUNTED_WORK)
}

/// Roughly the operations in `statements`, but for those that loops among them count themselves.
fn work(statements: &[Stmt]) -> u64 {
    let terms = |expr: &Expr| {
        let mut count = 0;
        expr.walk(&mut |part| count += u64::from(!part.kind().operands().is_empty()));
        count
    };
    let each = statements.iter().map(|statement| match statement {
        Stmt::Store(_, _, value) | Stmt::Bind(_, value) | Stmt::Evaluate(value) => terms(value),
        Stmt::If(condition, then, otherwise) => terms(condition) + work(then) + work(otherwise),
        Stmt::For(it) => {
            let each = work(&it.body);
            uncounted_work(it, each).unwrap_or(each)
        }
        // Clearing a buffer on the stack, or asking for one, takes time too.
        Stmt::Block(block) => {
            64 * block.allocations.len() as u64 + work(&block.init) + work(&block.body)
        }
    });
    1 + each.sum::<u64>()
}
