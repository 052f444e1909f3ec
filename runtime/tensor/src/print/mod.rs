//! Tensors and their elements as text, exactly as NumPy 2 writes them.

mod column;
mod digits;
mod preview;

pub use digits::{scalar_repr, scalar_str};

use crate::interrupt::pace;
use crate::shape::Dims;
use crate::{Scalar, Tensor, check_free_memory};
use column::Column;
use meshell_api::{DType, Result, text};

/// The settings of `np.set_printoptions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrintOptions {
    /// The most digits after the point.
    pub precision: usize,
    /// Whether small numbers stay out of scientific notation.
    pub suppress: bool,
    /// The most elements that are shown in full.
    pub threshold: usize,
    /// The elements shown at each end of an axis past the threshold.
    pub edgeitems: usize,
    /// Where lines wrap.
    pub linewidth: usize,
}

impl Default for PrintOptions {
    fn default() -> Self {
        Self { precision: 8, suppress: false, threshold: 1000, edgeitems: 3, linewidth: 75 }
    }
}

impl Tensor {
    /// `str(array)`.
    pub fn str(&self, options: &PrintOptions) -> Result<String> {
        if self.ndim() == 0 {
            return Ok(scalar_str(self.dtype, self.item()?));
        }
        self.array2string(options, " ", 0, 0)
    }

    /// `repr(array)`.
    pub fn repr(&self, options: &PrintOptions) -> Result<String> {
        const PREFIX: &str = "array(";
        let body = PREFIX.to_owned() + &self.array2string(options, ", ", PREFIX.len(), 1)?;
        let mut extras = Vec::new();
        if (self.size() == 0 && self.ndim() > 1) || self.size() > options.threshold {
            extras.push(format!("shape={}", text::shape(&self.shape)));
        }
        if self.size() == 0 || !matches!(self.dtype, DType::Bool | DType::Int64 | DType::Float64) {
            extras.push(format!("dtype={}", self.dtype));
        }
        if self.accelerator().is_some() {
            extras.push(format!("device='{}'", self.device));
        }
        let extras = extras.join(", ");
        let last_line = body.rsplit('\n').next().unwrap_or_default();
        Ok(if extras.is_empty() {
            body + ")"
        } else if last_line.len() + ", )".len() + extras.len() > options.linewidth {
            format!("{body},\n{}{extras})", " ".repeat(PREFIX.len()))
        } else {
            format!("{body}, {extras})")
        })
    }

    /// `np.array2string`: the brackets and elements, leaving room for `prefix` characters before
    /// and `suffix` after.
    pub fn array2string(
        &self,
        options: &PrintOptions,
        separator: &str,
        prefix: usize,
        suffix: usize,
    ) -> Result<String> {
        if self.size() == 0 {
            return Ok("[]".into());
        }
        let edge = if self.size() > options.threshold { options.edgeitems } else { usize::MAX };
        let ends: Vec<Ends> = self.shape.iter().map(|&n| Ends::new(n, edge, edge.max(1))).collect();
        let values = self.shown(&ends)?;
        let column = Column::new(self.dtype, &values, options, self.ndim() > 0)?;
        let words = &mut values.into_iter().map(|value| column.word(value));
        let mut page = Page { text: String::new(), line_length: prefix, separator, words };
        page.block(&ends, prefix + 1, options.linewidth.saturating_sub(suffix))?;
        Ok(page.text)
    }

    /// The elements at the `ends` of each axis.
    fn shown(&self, ends: &[Ends]) -> Result<Vec<Scalar>> {
        fn collect(tensor: &Tensor, ends: &[Ends], values: &mut Vec<Scalar>) -> Result<()> {
            if ends.iter().all(|ends| !ends.elided) {
                return tensor.to_scalars().map(|all| values.extend(all));
            }
            let (Ends { leading, trailing, .. }, extent) = (ends[0], tensor.shape[0]);
            let mut positions = (0..leading).chain(extent - trailing..extent);
            positions.try_for_each(|at| collect(&tensor.pick(0, at), &ends[1..], values))
        }
        // Each element takes two copies of its value, and its text.
        let count: usize = ends.iter().map(|ends| ends.leading + ends.trailing).product();
        if count > 1 << 16 {
            check_free_memory(count.saturating_mul(2 * size_of::<Scalar>() + 64))?;
        }
        let mut values = Vec::with_capacity(count);
        let edges = if self.accelerator().is_some() { &self.fetch_edges(ends)? } else { self };
        collect(edges, ends, &mut values).map(|()| values)
    }

    /// A host tensor with the same `ends` and no middle, fetched in one copy.
    fn fetch_edges(&self, ends: &[Ends]) -> Result<Self> {
        let mut edges =
            Self { shape: Dims::new(), strides: Dims::new(), writable: false, ..self.clone() };
        let mut shape = Dims::<usize>::new();
        for ((ends, &extent), &stride) in ends.iter().zip(&self.shape).zip(&self.strides) {
            let length = if ends.elided { ends.leading.max(ends.trailing) } else { extent };
            let sides = if ends.elided && ends.trailing > 0 { 2 } else { 1 };
            let axes = [(sides, (extent - length) as isize * stride), (length, stride)];
            for (extent, stride) in axes.into_iter().filter(|axis| axis.0 != 1) {
                edges.shape.push(extent);
                edges.strides.push(stride);
            }
            shape.push(sides * length);
        }
        edges.to_host()?.reshape(&shape)
    }
}

/// The part of one axis that is shown.
#[derive(Clone, Copy)]
struct Ends {
    leading: usize,
    trailing: usize,
    elided: bool,
}

impl Ends {
    fn new(extent: usize, leading: usize, trailing: usize) -> Self {
        if leading.saturating_add(trailing) < extent {
            Self { leading, trailing, elided: true }
        } else {
            Self { leading: extent, trailing: 0, elided: false }
        }
    }

    /// For each item in turn, whether it is the `...`.
    fn items(self) -> impl Iterator<Item = bool> {
        let count = self.leading + usize::from(self.elided) + self.trailing;
        (0..count).map(move |item| item == self.leading)
    }
}

/// Lays words out in nested brackets.
struct Page<'a> {
    text: String,
    line_length: usize,
    separator: &'a str,
    words: &'a mut dyn Iterator<Item = String>,
}

impl Page<'_> {
    fn push(&mut self, piece: &str) {
        self.text.push_str(piece);
        self.line_length += piece.len();
    }

    fn break_line(&mut self, newlines: usize, indent: usize) {
        self.text.truncate(self.text.trim_end().len());
        self.text
            .extend(std::iter::repeat_n('\n', newlines).chain(std::iter::repeat_n(' ', indent)));
        self.line_length = indent;
    }

    fn block(&mut self, axes: &[Ends], indent: usize, width: usize) -> Result<()> {
        let Some((ends, inner)) = axes.split_first() else {
            self.text.extend(self.words.next());
            return Ok(());
        };
        let room = width.saturating_sub(self.separator.trim_end().len().max(1));
        self.push("[");
        for (item, is_ellipsis) in ends.items().enumerate() {
            pace(16)?;
            if item > 0 {
                self.push(self.separator);
            }
            if inner.is_empty() {
                let word =
                    if is_ellipsis { "...".into() } else { self.words.next().unwrap_or_default() };
                if item > 0 && self.line_length + word.len() > room {
                    self.break_line(1, indent);
                }
                self.push(&word);
                continue;
            }
            if item > 0 {
                self.break_line(inner.len(), indent);
            }
            if is_ellipsis {
                self.push("...")
            } else {
                self.block(inner, indent + 1, width.saturating_sub(1))?
            }
        }
        self.push("]");
        Ok(())
    }
}
