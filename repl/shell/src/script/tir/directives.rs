//! The names in `T` that declare or open something. Each gives a [`Directive`] for the reader.

use super::functions::scalar_type;
use super::values::{
    BufferObject, RegionObject, ScalarObject, is_symbolic, items, to_dtype, to_scalar,
};
use crate::errors::raise;
use crate::script::target::{Target, target_arg};
use meshell_api::DType;
use meshell_ir::Attr as Plain;
use meshell_ir::tir::{
    Attr, Attrs, AxisKind, Block, Buffer, Expr, ExprKind, LoopKind, Range, Region,
};
use meshell_lang::prelude::*;

/// A buffer that has no name yet. Its extents may still be texts.
#[derive(Clone)]
pub(super) struct BufferType {
    pub shape: Vec<Value>,
    pub dtype: DType,
    pub scope: String,
}

#[derive(Clone)]
pub(super) enum Directive {
    /// `T.Buffer`, before it is called.
    BufferMaker,
    Buffer(BufferType),
    /// `T.handle`.
    HandleType,
    /// The parameter at a position, whose type is `T.handle`.
    Handle(usize),
    Match(usize, BufferType),
    Allocate(BufferType),
    Let(Option<DType>),
    /// `T.axis`.
    AxisMaker,
    /// An axis without a domain takes that of its loop.
    Axes(Vec<(AxisKind, Option<Range>, Expr)>),
    Loops(Vec<Range>, LoopKind, Attrs),
    Block(String),
    Init,
    Where(Expr),
    Reads(Vec<Region>),
    Writes(Vec<Region>),
    BlockAttrs(Attrs),
    FunctionAttrs(Attrs),
    Evaluate(Expr),
    /// `buffer.data`.
    Data(Buffer),
    /// What a function in [`super::device`] stands for.
    Statement(Box<Block>),
}

impl Directive {
    /// How it is written in its proper place.
    pub fn usage(&self) -> &'static str {
        match self {
            Self::BufferMaker | Self::Buffer(_) => "def f(A: T.Buffer(shape, dtype))",
            Self::HandleType => "def f(a: T.handle)",
            Self::Handle(_) | Self::Match(..) => "A = T.match_buffer(a, shape, dtype)",
            Self::Allocate(_) => "A = T.sblock_alloc_buffer(shape, dtype)",
            Self::Let(_) => "x: T.let = value",
            Self::AxisMaker | Self::Axes(_) => "vi = T.axis.spatial(extent, i)",
            Self::Loops(..) => "for i in T.serial(extent):",
            Self::Block(_) => "with T.sblock(name):",
            Self::Init => "with T.init():",
            Self::Where(_) => "T.where(condition)",
            Self::Reads(_) => "T.reads(regions)",
            Self::Writes(_) => "T.writes(regions)",
            Self::BlockAttrs(_) => "T.sblock_attr(attrs)",
            Self::FunctionAttrs(_) => "T.func_attr(attrs)",
            Self::Evaluate(_) => "T.evaluate(value)",
            Self::Statement(block) if block.is_barrier() => "T.tvm_storage_sync(\"shared\")",
            Self::Data(_) | Self::Statement(_) => {
                "T.call_kernel(source, (blocks, threads), A.data, kernel_name=name)"
            }
        }
    }

    fn into_value(self) -> Result<Value> {
        Ok(Value::object(self))
    }
}

static DIRECTIVE: NativeType = NativeType::new("tvm.script.Directive");

impl Object for Directive {
    fn native_type(&self) -> &'static NativeType {
        &DIRECTIVE
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        let found =
            AXES.iter().find(|function| matches!(self, Self::AxisMaker) && function.name == name);
        Ok(found.map(Value::Native))
    }

    fn call(&self, _: &Interp, args: Args) -> Result<Value> {
        match self {
            Self::BufferMaker => Self::Buffer(buffer_type(args.named("Buffer"))?).into_value(),
            _ => Err(type_error(format!("this cannot be called; write {}", self.usage()))),
        }
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        match (self, scalar_type(index)) {
            (Self::BufferMaker, _) => self.call(interp, Args::new(interp, &items(index), &[])),
            (Self::Let(None), dtype @ Some(_)) => Self::Let(dtype).into_value(),
            _ => Err(type_error(format!("this cannot be indexed so; write {}", self.usage()))),
        }
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("<a part of `{}`>", self.usage()))
    }
}

pub(super) fn install(module: &Module) {
    module.add_functions(FUNCTIONS);
    module.add_functions(super::device::FUNCTIONS);
    module.set("Buffer", Value::object(Directive::BufferMaker));
    module.set("handle", Value::object(Directive::HandleType));
    module.set("let", Value::object(Directive::Let(None)));
    module.set("axis", Value::object(Directive::AxisMaker));
}

static FUNCTIONS: &[Native] = &[
    Native::new("match_buffer", |_, args| {
        let (handle, rest) = args.split_first("param")?;
        match handle.downcast() {
            Some(Directive::Handle(index)) => {
                Directive::Match(*index, buffer_type(rest)?).into_value()
            }
            _ => Err(unsupported("T.match_buffer of anything but a T.handle parameter")),
        }
    }),
    Native::new("sblock_alloc_buffer", allocate),
    Native::new("alloc_buffer", allocate),
    Native::new("sblock", block),
    Native::new("block", block),
    Native::new("sblock_attr", block_attr),
    Native::new("block_attr", block_attr),
    Native::new("init", |_, args| args.bind([]).and_then(|[]| Directive::Init.into_value())),
    Native::new("where", |interp, args| {
        let [predicate] = args.bind(["predicate"])?;
        Directive::Where(to_scalar(interp, predicate.value())?.condition().map_err(raise)?)
            .into_value()
    }),
    Native::new("reads", |_, args| Directive::Reads(regions(args)?).into_value()),
    Native::new("writes", |_, args| Directive::Writes(regions(args)?).into_value()),
    Native::new("target", |interp, args| {
        Ok(Value::object(target_arg(interp, args.bind(["target"])?[0])?))
    }),
    Native::new("func_attr", |interp, args| {
        let [dict] = args.bind(["attrs"])?;
        let renamed =
            attrs(interp, dict)?.into_iter().map(|(key, value)| match key.strip_prefix("tir.") {
                Some(rest) => (format!("tirx.{rest}"), value),
                None => (key, value),
            });
        Directive::FunctionAttrs(renamed.collect()).into_value()
    }),
    Native::new("evaluate", |interp, args| {
        let [value] = args.bind(["value"])?;
        if let Some(Directive::Statement(_)) = value.value().downcast() {
            return Ok(value.value().clone());
        }
        Directive::Evaluate(to_scalar(interp, value.value())?).into_value()
    }),
    Native::new("grid", |interp, args| {
        let [] = args.bind_keywords([])?;
        let ranges = args.positional.iter().map(|extent| range(interp, extent, None));
        Directive::Loops(ranges.collect::<Result<_>>()?, LoopKind::Serial, Attrs::new())
            .into_value()
    }),
    Native::new("serial", serial),
    Native::new("parallel", |interp, args| one_loop(interp, args, LoopKind::Parallel)),
    Native::new("vectorized", |interp, args| one_loop(interp, args, LoopKind::Vectorized)),
    Native::new("unroll", |interp, args| one_loop(interp, args, LoopKind::Unrolled)),
    Native::new("thread_binding", |interp, args| {
        let [start, stop, thread, annotations] =
            args.bind(["start", "stop?", "thread?", "*annotations?"])?;
        let (stop, thread) = match thread.some() {
            None if stop.value().as_str().is_some() => (None, stop),
            _ => (stop.some(), thread),
        };
        let ranges = vec![range(interp, start.value(), stop)?];
        Directive::Loops(ranges, LoopKind::Thread(thread.get()?), attrs(interp, annotations)?)
            .into_value()
    }),
];

static AXES: &[Native] = &[
    Native::new("spatial", |interp, args| axis(interp, args, AxisKind::Spatial)),
    Native::new("S", |interp, args| axis(interp, args, AxisKind::Spatial)),
    Native::new("reduce", |interp, args| axis(interp, args, AxisKind::Reduce)),
    Native::new("R", |interp, args| axis(interp, args, AxisKind::Reduce)),
    Native::new("scan", |interp, args| axis(interp, args, AxisKind::Scan)),
    Native::new("opaque", |interp, args| axis(interp, args, AxisKind::Opaque)),
    Native::new("remap", |interp, args| {
        let [kinds, values] = args.bind(["kinds", "bindings"])?;
        let (kinds, values): (&str, _) = (kinds.get()?, items(values.value()));
        if kinds.len() != values.len() || kinds.contains(|kind| kind != 'S' && kind != 'R') {
            return Err(value_error(format!(
                "{kinds:?} must have one S or R for each loop variable, and there are {}",
                values.len()
            )));
        }
        let axes = kinds.chars().zip(&values).map(|(kind, value)| {
            Ok((
                if kind == 'S' { AxisKind::Spatial } else { AxisKind::Reduce },
                None,
                to_scalar(interp, value)?,
            ))
        });
        Directive::Axes(axes.collect::<Result<_>>()?).into_value()
    }),
];

fn axis(interp: &Interp, args: Args, kind: AxisKind) -> Result<Value> {
    let [domain, value] = args.bind(["dom", "binding"])?;
    let domain = match &items(domain.value())[..] {
        [extent] => range(interp, extent, None)?,
        [start, stop] => range(interp, start, Some(stop))?,
        _ => return Err(domain.mismatch("an extent or (start, stop)")),
    };
    let value = to_scalar(interp, value.value())?.integer("an axis").map_err(raise)?;
    Directive::Axes(vec![(kind, Some(domain), value)]).into_value()
}

fn range(interp: &Interp, first: &Value, stop: Option<&Value>) -> Result<Range> {
    let first = to_scalar(interp, first)?;
    let range = match stop {
        Some(stop) => Range::between(first, to_scalar(interp, stop)?),
        None => Range::up_to(first),
    };
    range.map_err(raise)
}

/// `T.serial`, and `range`.
pub(super) fn serial(interp: &Interp, args: Args) -> Result<Value> {
    one_loop(interp, args, LoopKind::Serial)
}

fn one_loop(interp: &Interp, args: Args, kind: LoopKind) -> Result<Value> {
    let [start, stop, step, annotations] =
        args.bind(["start", "stop?", "step?", "*annotations?"])?;
    if !matches!(step.value(), Value::None | Value::Int(1)) {
        return Err(unsupported("a loop with a step in TIR"));
    }
    let ranges = vec![range(interp, start.value(), stop.some())?];
    Directive::Loops(ranges, kind, attrs(interp, annotations)?).into_value()
}

fn block(_: &Interp, args: Args) -> Result<Value> {
    let [name] = args.bind(["name?"])?;
    Directive::Block(name.or(String::new())?).into_value()
}

fn block_attr(interp: &Interp, args: Args) -> Result<Value> {
    let [dict] = args.bind(["attrs"])?;
    Directive::BlockAttrs(attrs(interp, dict)?).into_value()
}

fn allocate(_: &Interp, args: Args) -> Result<Value> {
    Directive::Allocate(buffer_type(args)?).into_value()
}

fn buffer_type(args: Args) -> Result<BufferType> {
    const LAYOUT: [&str; 8] = [
        "data",
        "strides",
        "elem_offset",
        "align",
        "offset_factor",
        "buffer_type",
        "axis_separators",
        "layout",
    ];
    if let Some(keyword) = LAYOUT.into_iter().find(|keyword| args.keyword(keyword).is_some()) {
        return Err(unsupported(format!("a buffer with {keyword}=")));
    }
    let [shape, dtype, scope] = args.bind(["shape", "dtype?", "*scope?"])?;
    Ok(BufferType {
        shape: items(shape.value()),
        dtype: to_dtype(dtype)?,
        scope: scope.or("global")?.to_owned(),
    })
}

fn regions(args: Args) -> Result<Vec<Region>> {
    let [] = args.bind_keywords([])?;
    let region = |value: Value| {
        let (buffer, ranges): (_, meshell_api::Result<_>) =
            match value.downcast::<ScalarObject>().map(|scalar| scalar.0.kind()) {
                Some(ExprKind::Load(buffer, indices)) => {
                    (buffer, indices.iter().cloned().map(Range::point).collect())
                }
                _ if let Some(BufferObject(whole)) = value.downcast() => {
                    (whole, whole.shape().iter().cloned().map(Range::up_to).collect())
                }
                _ if let Some(RegionObject(region)) = value.downcast() => return Ok(region.clone()),
                _ => {
                    return Err(args
                        .arg("regions", &value)
                        .mismatch("parts of buffers, such as A[i, 0:4]"));
                }
            };
        Ok(Region { buffer: buffer.clone(), ranges: ranges.map_err(raise)? })
    };
    args.positional.iter().flat_map(items).map(region).collect()
}

fn attrs(interp: &Interp, dict: Arg) -> Result<Attrs> {
    let entries = dict.opt::<&Dict>()?.map(Dict::items).unwrap_or_default();
    entries.iter().map(|(key, value)| Ok((interp.extract(key)?, attr(interp, value, 0)?))).collect()
}

fn attr(interp: &Interp, value: &Value, depth: usize) -> Result<Attr> {
    const DEEPEST: usize = 4;
    interp.check_interrupt()?;
    Ok(match value {
        Value::Bool(value) => Attr::Plain(Plain::Bool(*value)),
        Value::Int(value) => Attr::Plain(Plain::Int(*value)),
        Value::Str(text) => Attr::Plain(Plain::from_json(text.to_string().into()).map_err(raise)?),
        Value::Float(value) => Attr::Float(*value),
        Value::List(_) | Value::Tuple(_) if depth < DEEPEST => Attr::List(
            items(value).iter().map(|item| attr(interp, item, depth + 1)).collect::<Result<_>>()?,
        ),
        _ if let Some(target) = value.downcast::<Target>() => Attr::Plain(target.to_attr()?),
        _ if is_symbolic(value) => Attr::Expr(to_scalar(interp, value)?),
        _ => return Err(unsupported(format!("the attribute value {}", interp.brief_repr(value)))),
    })
}
