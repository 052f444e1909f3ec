//! What a view can draw. A picture holds numbers only: each rendering decides how they look.

use super::{Look, Role, Text};
use crate::plot::Plot;
use meshell_api::{DTensorType, Mesh};

/// A block of a view that HTML shows as an image.
#[derive(Clone, Debug)]
pub enum Picture {
    /// A DTensor's type, its mesh, and which worker owns which part.
    Layout(DTensorType),
    /// The grid of a mesh's devices.
    Mesh(Mesh),
    Plot(Plot),
}

impl Picture {
    /// What a terminal shows instead, if the rest of the view does not say it already.
    pub(super) fn text(&self, look: Look) -> Option<Text> {
        match self {
            Self::Layout(ty) => Some(Text::new(Role::Heading, ty.to_string())),
            Self::Mesh(_) => None,
            Self::Plot(plot) => Some(plot.text(look.width)),
        }
    }
}

/// The heat maps and histograms of a table's rows, which share their scales.
#[derive(Clone, Debug)]
pub struct Sketches {
    /// The column that they come before.
    pub column: usize,
    /// What the elements are, if not plain values, such as `errors`.
    pub subject: Option<&'static str>,
    /// From the least finite element to the greatest, if there is any: the span of the bins.
    pub range: Option<[f64; 2]>,
    /// One for each row of cells.
    pub rows: Vec<Option<meshell_tensor::Sketch>>,
    /// Whether some cell of a heat map stands for several elements.
    pub averaged: bool,
}
