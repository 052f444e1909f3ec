//! The HTML rendering of outputs, for notebooks.
//!
//! It is the same on every run, and has no script, link, id or style sheet. It keeps to what
//! JupyterLab lets through in a notebook that is not trusted, and its tables still read well
//! without their `style` attributes.

mod explanation;
mod layout;
mod markup;
mod plot;
mod sketches;
mod svg;
mod table;
mod timeline;

pub(crate) use explanation::html as explanation;
pub(crate) use timeline::html as timeline;

use crate::output::Drawing;
use crate::{Block, Picture, Role, Status, Text, View, highlight};
use markup::{CODE_FONT, content, runs};

impl View {
    /// The view as HTML, or `None` if it is plain text that HTML would add nothing to.
    pub fn html(&self) -> Option<String> {
        let is_plain = |block: &Block| match block {
            Block::Lines(text) | Block::Paragraph(text) => {
                text.runs().all(|(role, _)| role == Role::Plain)
            }
            _ => false,
        };
        if self.blocks().iter().all(is_plain) {
            return None;
        }
        let blocks: String = self
            .parts()
            .map(|(part, drawing)| drawing.map_or_else(|| block(part), Drawing::html))
            .collect();
        Some(format!("<div>\n{blocks}</div>"))
    }
}

fn block(block: &Block) -> String {
    match block {
        Block::Lines(text) if text.to_string().is_empty() => "<br/>\n".into(),
        Block::Lines(text) => lines(text),
        Block::Paragraph(text) => paragraph(text),
        Block::Table(table) => table::html(table),
        Block::Picture(Picture::Layout(ty)) => {
            lines(&highlight(&ty.to_string())) + &layout::html(ty)
        }
        Block::Picture(Picture::Mesh(mesh)) => layout::mesh_html(mesh),
        Block::Picture(Picture::Plot(plot)) => plot::html(plot),
    }
}

fn lines(text: &Text) -> String {
    format!("<pre style=\"margin:4px 0;white-space:pre-wrap;{CODE_FONT}\">{}</pre>\n", runs(text))
}

fn paragraph(text: &Text) -> String {
    format!("<div style=\"margin:4px 0\">{}</div>\n", runs(text))
}

impl Status {
    /// The label, after a progress bar if the total is known.
    pub fn html(&self) -> String {
        let bar = self.progress.filter(|&(_, total)| total > 0).map(|(done, total)| {
            let percent = u128::from(done.min(total)) * 100 / u128::from(total);
            format!(
                "<progress max=\"100\" value=\"{percent}\" \
                 style=\"width:240px;vertical-align:middle\"></progress> {percent}% "
            )
        });
        format!("<div>{}{}</div>", bar.unwrap_or_default(), content(&self.label))
    }
}
