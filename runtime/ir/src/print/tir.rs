//! TIR functions and their statements.

use super::literal::string;
use super::tir_expr::Names;
use crate::tir::{
    Attrs, Axis, AxisKind, Block, Buffer, Expr, ExternalKernel, KernelArgument, Loop, LoopKind,
    Param, PrimFunc, Range, Region, Stmt, Var,
};
use meshell_api::{DType, text};
use std::collections::HashMap;
use std::fmt;

#[derive(Default)]
struct Printer {
    names: Names,
    loops: HashMap<Var, Range>,
    lines: Vec<String>,
    depth: usize,
}

impl PrimFunc {
    /// Its definition under `name`, without the import comments.
    pub fn lines(&self, name: &str) -> Vec<String> {
        Printer::default().function(name, self)
    }

    /// Its definition with numbers for names: the same lines exactly for equal functions.
    pub fn canonical_lines(&self) -> Vec<String> {
        Printer { names: Names::numbered(), ..Printer::default() }.function(self.own_name(), self)
    }

    fn own_name(&self) -> &str {
        let is_name = |name: &&str| {
            name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c == '_' || c.is_alphanumeric())
        };
        self.global_symbol.as_deref().filter(is_name).unwrap_or("main")
    }
}

impl PartialEq for PrimFunc {
    fn eq(&self, other: &Self) -> bool {
        self.canonical_lines() == other.canonical_lines()
    }
}

impl fmt::Display for PrimFunc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("# from tvm.script import tirx as T\n# from tvm.tirx.layout import Axis\n\n")?;
        f.write_str(&self.lines(self.own_name()).join("\n"))
    }
}

impl Printer {
    fn line(&mut self, text: impl fmt::Display) {
        self.lines.push(format!("{:1$}{text}", "", 4 * self.depth));
    }

    /// Indents what `body` prints, and frees the names that were defined since `mark`.
    fn suite(&mut self, head: String, mark: usize, body: impl FnOnce(&mut Self)) {
        self.line(head);
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.names.release(mark);
    }

    fn plain_suite(&mut self, head: String, body: &[Stmt]) {
        self.suite(head, self.names.mark(), |this| this.statements(body));
    }

    fn function(mut self, name: &str, function: &PrimFunc) -> Vec<String> {
        let options = [
            function.global_symbol.is_none().then_some("private=True"),
            (function.s_tir && !self.names.is_numbered()).then_some("s_tir=True"),
        ];
        match options.into_iter().flatten().collect::<Vec<_>>().join(", ") {
            options if options.is_empty() => self.line("@T.prim_func"),
            options => self.line(format!("@T.prim_func({options})")),
        }
        let scalars: Vec<&Var> = function.scalars().collect();
        let (params, sizes): (Vec<_>, Vec<_>) =
            function.params.iter().map(|param| self.param(param)).unzip();
        let mut sizes = sizes.concat();
        sizes.iter_mut().for_each(|sizes| sizes.retain(|size| !scalars.contains(&size)));
        let mut attrs = function.attrs.clone();
        attrs.remove(crate::tir::agreements::AGREEMENTS);
        if let Some(symbol) = function.global_symbol.as_ref().filter(|symbol| *symbol != name) {
            let symbol = crate::tir::Attr::Plain(crate::Attr::Str(symbol.clone()));
            attrs.insert("global_symbol".to_owned(), symbol);
        }
        self.suite(format!("def {name}({}):", params.join(", ")), 0, |this| {
            for sizes in sizes.iter().filter(|sizes| !sizes.is_empty()) {
                let names: Vec<&str> = sizes.iter().map(|size| this.names.var(size)).collect();
                let types: Vec<String> =
                    sizes.iter().map(|size| format!("T.{}()", size.dtype())).collect();
                this.line(format!("{} = {}", names.join(", "), types.join(", ")));
            }
            this.attrs("T.func_attr", &attrs);
            match &function.body[..] {
                [Stmt::Block(root)] if root.is_implied_root() => {
                    this.line("# with T.sblock(\"root\"):");
                    this.allocations(root);
                    this.statements(&root.body);
                }
                body => this.statements(body),
            }
        });
        self.lines
    }

    /// Its text, and the sizes that it is the first to use, grouped as they are declared. An
    /// extent with such a use is quoted.
    fn param(&mut self, param: &Param) -> (String, Vec<Vec<Var>>) {
        let buffer = match param {
            Param::Scalar(var) => {
                if !self.names.knows(var) {
                    self.names.define_var(var);
                }
                return (format!("{}: T.{}", self.names.var(var), var.dtype()), Vec::new());
            }
            Param::Buffer(buffer) => buffer,
        };
        let (mut extents, mut sizes, mut inner) = (Vec::new(), Vec::new(), Vec::new());
        for extent in buffer.shape() {
            let sizes = if extent.as_var().is_some() { &mut sizes } else { &mut inner };
            let known = sizes.len();
            extent.walk(&mut |part| {
                if let Some(var) = part.as_var().filter(|var| !self.names.knows(var)) {
                    self.names.define_var(var);
                    sizes.push(var.clone());
                }
            });
            let text = self.names.expr(extent);
            let is_quoted =
                sizes.len() > known && extent.to_size().is_some() && !text.contains('"');
            extents.push(if is_quoted { string(&text) } else { text });
        }
        let (name, shape) = (self.names.define_buffer(buffer), text::shape(&extents));
        let sizes = inner.into_iter().map(|size| vec![size]).chain([sizes]).collect();
        (format!("{name}: T.Buffer({shape}, \"{}\"{})", buffer.dtype(), scope(buffer)), sizes)
    }

    fn attrs(&mut self, function: &str, attrs: &Attrs) {
        if !attrs.is_empty() {
            self.line(format!("{function}({})", self.names.attrs(attrs)));
        }
    }

    fn allocations(&mut self, block: &Block) {
        for buffer in &block.allocations {
            let shape: Vec<String> =
                buffer.shape().iter().map(|extent| self.names.expr(extent)).collect();
            let dtype = match buffer.dtype() {
                DType::Float32 => String::new(),
                dtype => format!(", \"{dtype}\""),
            };
            let (name, shape) = (self.names.define_buffer(buffer), text::shape(&shape));
            self.line(format!("{name} = T.sblock_alloc_buffer({shape}{dtype}{})", scope(buffer)));
        }
    }

    fn statements(&mut self, statements: &[Stmt]) {
        if statements.is_empty() {
            self.line("T.evaluate(0)");
        }
        for statement in statements {
            match statement {
                Stmt::Store(buffer, indices, value) => {
                    self.line(format!(
                        "{} = {}",
                        self.names.element(buffer, indices),
                        self.names.expr(value)
                    ));
                }
                Stmt::Bind(var, value) => {
                    let (value, name) = (self.names.expr(value), self.names.define_var(var));
                    self.line(format!("{name}: T.let[T.{}] = {value}", var.dtype()));
                }
                Stmt::If(condition, then, otherwise) => {
                    self.plain_suite(format!("if {}:", self.names.expr(condition)), then);
                    if !otherwise.is_empty() {
                        self.plain_suite("else:".to_owned(), otherwise);
                    }
                }
                Stmt::For(outer) => self.loop_nest(outer),
                Stmt::Block(block) if block.is_barrier() => {
                    self.line("T.tvm_storage_sync(\"shared\")");
                }
                Stmt::Block(block) if let Some(kernel) = block.external() => self.launch(&kernel),
                Stmt::Block(block) => {
                    let name = string(if self.names.is_numbered() { "" } else { &block.name });
                    self.suite(format!("with T.sblock({name}):"), self.names.mark(), |this| {
                        this.block(block)
                    });
                }
                Stmt::Evaluate(value) => {
                    self.line(format!("T.evaluate({})", self.names.expr(value)))
                }
            }
        }
    }

    fn launch(&mut self, kernel: &ExternalKernel) {
        let [blocks, threads] =
            [&kernel.blocks, &kernel.threads].map(|it| self.names.list(it.iter()));
        let mut parts = vec![string(&kernel.source), format!("(({blocks}), ({threads}))")];
        parts.extend(kernel.arguments.iter().map(|argument| match argument {
            KernelArgument::Data(buffer) => format!("{}.data", self.names.buffer(buffer)),
            KernelArgument::Value(value) => self.names.expr(value),
        }));
        let name = string(&kernel.name);
        self.line(format!("T.call_kernel({}, kernel_name={name})", parts.join(", ")));
    }

    fn loop_nest(&mut self, outer: &Loop) {
        let nest = grid(outer);
        let iterable = if nest.len() > 1 {
            format!("T.grid({})", self.names.list(nest.iter().map(|each| &each.range.extent)))
        } else {
            let mut args = self.names.bounds(&outer.range);
            let function = match &outer.kind {
                LoopKind::Serial if outer.annotations.is_empty() => "range",
                LoopKind::Serial => "T.serial",
                LoopKind::Parallel => "T.parallel",
                LoopKind::Vectorized => "T.vectorized",
                LoopKind::Unrolled => "T.unroll",
                LoopKind::Thread(thread) => {
                    args += &format!(", thread={}", string(thread));
                    "T.thread_binding"
                }
            };
            if !outer.annotations.is_empty() {
                args += &format!(", annotations={}", self.names.attrs(&outer.annotations));
            }
            format!("{function}({args})")
        };
        let mark = self.names.mark();
        let vars: Vec<String> = nest.iter().map(|each| self.names.define_var(&each.var)).collect();
        self.loops.extend(nest.iter().map(|each| (each.var.clone(), each.range.clone())));
        let head = format!("for {} in {iterable}:", vars.join(", "));
        self.suite(head, mark, |this| this.statements(&nest[nest.len() - 1].body));
    }

    fn block(&mut self, block: &Block) {
        let is_remap = |axis: &Axis| {
            matches!(axis.kind, AxisKind::Spatial | AxisKind::Reduce)
                && axis.value.as_var().and_then(|var| self.loops.get(var)) == Some(&axis.domain)
        };
        let runs: Vec<&[Axis]> = block.axes.chunk_by(|a, b| is_remap(a) && is_remap(b)).collect();
        runs.into_iter().for_each(|run| self.axes(run));
        if let Some(predicate) = &block.predicate {
            self.line(format!("T.where({})", self.names.expr(predicate)));
        }
        for (function, regions) in [("reads", &block.reads), ("writes", &block.writes)] {
            let regions: Vec<String> =
                regions.iter().map(|region: &Region| self.names.region(region)).collect();
            self.line(format!("T.{function}({})", regions.join(", ")));
        }
        self.attrs("T.sblock_attr", &block.attrs);
        self.allocations(block);
        if !block.init.is_empty() {
            self.plain_suite("with T.init():".to_owned(), &block.init);
        }
        self.statements(&block.body);
    }

    fn axes(&mut self, run: &[Axis]) {
        let values = self.names.list(run.iter().map(|axis| &axis.value));
        let call = if let [axis] = run {
            let function = match axis.kind {
                AxisKind::Spatial => "spatial",
                AxisKind::Reduce => "reduce",
                AxisKind::Scan => "scan",
                AxisKind::Opaque => "opaque",
            };
            // Reading widens a constant extent to the type of the variable.
            let mut domain = axis.domain.clone();
            if self.names.is_numbered() && is_zero(&domain.min) {
                let widened = domain.extent.clone().cast(axis.var.dtype()).and_then(Range::up_to);
                domain = widened.unwrap_or(domain);
            }
            match self.names.bounds(&domain) {
                extent if is_zero(&axis.domain.min) => format!("{function}({extent}, {values})"),
                bounds => format!("{function}(({bounds}), {values})"),
            }
        } else {
            let letter = |axis: &Axis| if axis.kind == AxisKind::Spatial { 'S' } else { 'R' };
            format!("remap(\"{}\", [{values}])", run.iter().map(letter).collect::<String>())
        };
        let names: Vec<String> = run.iter().map(|axis| self.names.define_var(&axis.var)).collect();
        self.line(format!("{} = T.axis.{call}", names.join(", ")));
    }
}

pub(super) fn is_zero(expr: &Expr) -> bool {
    expr.as_int() == Some(0)
}

fn scope(buffer: &Buffer) -> String {
    match buffer.scope() {
        "global" => String::new(),
        scope => format!(", scope={}", string(scope)),
    }
}

/// `outer`, and the loops directly inside it that one `T.grid` can stand for.
fn grid(outer: &Loop) -> Vec<&Loop> {
    let is_plain = |each: &Loop| {
        each.kind == LoopKind::Serial && each.annotations.is_empty() && is_zero(&each.range.min)
    };
    let mut nest = vec![outer];
    while let [Stmt::For(inner)] = &nest[nest.len() - 1].body[..] {
        let mut is_dependent = false;
        inner.range.extent.walk(&mut |part| {
            is_dependent |= nest.iter().any(|each| part.as_var() == Some(&each.var));
        });
        if is_dependent || !is_plain(outer) || !is_plain(inner) {
            break;
        }
        nest.push(inner);
    }
    nest
}
