//! The structured form of a displayed value.

use super::{Look, Picture, Role, Table, Text};
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// A picture that renders itself.
pub(crate) trait Drawing: fmt::Debug + Send + Sync + RefUnwindSafe {
    /// Its form in characters, for a window of this width.
    fn text(&self, width: usize) -> Text;
    fn html(&self) -> String;
}

/// Blocks shown one under the other. `Display` gives the text of `repr`.
#[derive(Clone, Debug, Default)]
pub struct View {
    blocks: Vec<Block>,
    /// Each is rendered in place of the block at its index, which holds its plain text.
    drawings: Vec<(usize, Arc<dyn Drawing>)>,
    /// What a recording holds instead, if the view differs from run to run.
    recorded: Option<String>,
}

/// One part of a [`View`].
#[derive(Clone, Debug)]
pub enum Block {
    /// Lines to show exactly as they are.
    Lines(Text),
    /// Prose, to be broken into lines that fit.
    Paragraph(Text),
    Table(Table),
    Picture(Picture),
}

impl View {
    /// Adds lines that are shown exactly as they are.
    pub fn lines(mut self, text: impl Into<Text>) -> Self {
        self.blocks.push(Block::Lines(text.into()));
        self
    }

    /// Adds prose.
    pub fn paragraph(mut self, text: impl Into<Text>) -> Self {
        self.blocks.push(Block::Paragraph(text.into()));
        self
    }

    /// Adds a title.
    pub fn heading(self, title: impl AsRef<str>) -> Self {
        self.paragraph(Text::new(Role::Heading, title))
    }

    /// Adds a remark about something that is probably not intended.
    pub fn warning(self, remark: impl AsRef<str>) -> Self {
        self.paragraph(Text::new(Role::Warning, remark))
    }

    /// Adds a table.
    pub fn table(mut self, table: Table) -> Self {
        self.blocks.push(Block::Table(table));
        self
    }

    /// Adds a picture.
    pub fn picture(mut self, picture: Picture) -> Self {
        self.blocks.push(Block::Picture(picture));
        self
    }

    /// Adds a drawing.
    pub(crate) fn drawing(mut self, drawing: impl Drawing + 'static) -> Self {
        let text = drawing.text(Look::PLAIN.width);
        self.drawings.push((self.blocks.len(), Arc::new(drawing)));
        self.lines(text)
    }

    /// Each block, with the drawing that it stands for, if any.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (&Block, Option<&dyn Drawing>)> {
        self.blocks.iter().enumerate().map(|(index, block)| {
            let drawing = self.drawings.iter().find(|(at, _)| *at == index);
            (block, drawing.map(|(_, drawing)| drawing.as_ref()))
        })
    }

    /// Says that the view differs from run to run, and that `%record` is to write `pattern`,
    /// in which `...` matches anything.
    pub fn recorded_as(self, pattern: impl Into<String>) -> Self {
        Self { recorded: Some(pattern.into()), ..self }
    }

    /// What a transcript should expect in place of this view, if anything.
    pub fn stable(&self) -> Option<Self> {
        match self.recorded.as_deref() {
            None => Some(self.clone()),
            Some("") => None,
            Some(pattern) => Some(Self::default().lines(pattern)),
        }
    }

    /// The blocks, from the top.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The view as text, without a final line ending.
    pub fn render(&self, look: Look) -> String {
        let render = |block: &Block| match block {
            Block::Lines(text) => Some(text.render(look.color)),
            Block::Paragraph(text) => Some(text.wrapped(look.width).render(look.color)),
            Block::Table(table) => Some(table.text(look.width).render(look.color)),
            Block::Picture(picture) => Some(picture.text(look)?.render(look.color)),
        };
        let part = |(block, drawing): (&Block, Option<&dyn Drawing>)| match drawing {
            Some(drawing) => Some(drawing.text(look.width).render(look.color)),
            None => render(block),
        };
        self.parts().filter_map(part).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Look::PLAIN))
    }
}
