//! A cell as evcxr sees it, and the way back from there to what was typed.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::cell::{Cell, Kind, Statement};

/// What a cell needs beyond its own text, for evcxr to keep its variables.
#[derive(Default)]
pub struct Plan {
    /// By the index of the variable among the untyped ones.
    pub types: BTreeMap<usize, String>,
    /// The variables that cannot outlive the cell, each with the reason.
    pub transient: BTreeMap<String, &'static str>,
    /// Whether `:fmt` or `:types` has asked evcxr to format values.
    pub evcxr_formats: bool,
}

pub struct Rewritten {
    pub text: String,
    /// Where each copied run starts in `text`, and which bytes of the cell it is.
    copies: Vec<(usize, Range<usize>)>,
    /// Where the cell's statements are in `text`.
    pub statements: Vec<Range<usize>>,
}

/// Code after which evcxr no longer has the variable `name`, whatever its type.
pub fn forgetting(name: &str) -> String {
    format!(
        "let {name}: std::string::String = std::string::String::new(); std::mem::drop({name});\n"
    )
}

impl Rewritten {
    /// The code to run.
    pub fn new(cell: &Cell, plan: &Plan) -> Self {
        let typed = || plan.types.iter().map(|(index, ty)| (&cell.untyped[*index], ty));
        let mut insertions = tries(cell);
        let in_place = typed().filter(|(variable, _)| variable.stands_alone);
        insertions.extend(in_place.map(|(variable, ty)| (variable.range.end, format!(": {ty}"))));
        let mut this = Self::empty();
        for (index, statement) in cell.statements.iter().enumerate() {
            // evcxr shows only a last expression, and transient variables are dropped after it.
            let (before, after) = match (plan.evcxr_formats, plan.transient.is_empty()) {
                _ if statement.kind != Kind::Value => ("", ""),
                (false, true) => ("&(", ")"),
                (false, false) => ("(&(", ")).evcxr_display();"),
                (true, true) => ("", ""),
                (true, false) => ("std::println!(\"{:?}\", ", ");"),
            };
            this.text += before;
            this.copy(cell, statement, &insertions);
            this.text += after;
            for (variable, ty) in
                typed().filter(|(it, _)| it.statement == index && !it.stands_alone)
            {
                let (name, mutable) = (&variable.name, if variable.is_mut { "mut " } else { "" });
                this.text += &format!("\nlet {mutable}{name}: {ty} = {name};");
            }
            this.text += "\n";
        }
        this.text.extend(plan.transient.keys().map(|name| forgetting(name)));
        this
    }

    /// Code that never compiles. If the cell is sound, its errors give the untyped variables' types.
    pub fn probe(cell: &Cell) -> Self {
        let (mut this, insertions) = (Self::empty(), tries(cell));
        let is_item = |statement: &Statement| matches!(statement.kind, Kind::Item(_));
        for item in cell.statements.iter().filter(|it| is_item(it)) {
            this.copy(cell, item, &insertions);
            this.text += "\n";
        }
        let probe =
            |index, name: &str| format!("\nmeshell_cell::meshell_type_of::<{index}, _>(&{name});");
        // In a block, the variables are none of evcxr's business.
        this.text += &format!("{{{}\n", probe(cell.untyped.len(), "()"));
        for (index, statement) in cell.statements.iter().enumerate().filter(|(_, it)| !is_item(it))
        {
            this.text += if statement.kind == Kind::Value { "let _ = &(" } else { "" };
            this.copy(cell, statement, &insertions);
            this.text += if statement.kind == Kind::Value { ");" } else { "" };
            let declared = cell.untyped.iter().enumerate().filter(|(_, it)| it.statement == index);
            this.text.extend(declared.map(|(number, variable)| probe(number, &variable.name)));
            this.text += "\n";
        }
        this.text += "};\n";
        this
    }

    /// After the comment, evcxr takes no line for a command of its own or of the system's.
    fn empty() -> Self {
        Self { text: "/**/".to_owned(), copies: vec![], statements: vec![] }
    }

    fn copy(&mut self, cell: &Cell, statement: &Statement, insertions: &BTreeMap<usize, String>) {
        self.text += &statement.lead;
        let (first, mut from) = (self.text.len(), statement.range.start);
        let inside =
            insertions.range(statement.range.clone()).map(|(at, text)| (*at, text.as_str()));
        for (to, insertion) in inside.chain([(statement.range.end, "")]) {
            self.copies.push((self.text.len(), from..to));
            self.text.extend([&cell.text[from..to], insertion]);
            from = to;
        }
        self.statements.push(first..self.text.len());
        self.text += if statement.kind == Kind::OpenLet { ";" } else { "" };
    }

    /// The byte of the cell that the byte `offset` of this text is, or follows.
    pub fn original(&self, offset: usize) -> usize {
        let copy = self.copies.iter().rfind(|(start, _)| *start <= offset).or(self.copies.first());
        copy.map_or(0, |(start, bytes)| {
            (bytes.start + offset.saturating_sub(*start)).min(bytes.end)
        })
    }
}

/// evcxr only prints the error of a `?`, and calls the cell a success.
fn tries(cell: &Cell) -> BTreeMap<usize, String> {
    let report = |Range { start, end }: &Range<usize>| {
        let text = "|meshell_error| (&meshell_cell::Failure(meshell_error)).meshell_text()";
        (end - 1, format!(".meshell_try({start}, {end}, {text})"))
    };
    cell.tries.iter().map(report).collect()
}

/// The byte of `text` at a line and a column of characters, both counted from 1.
pub fn offset_of(text: &str, line: usize, column: usize) -> usize {
    let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let mut offsets = text[start..].char_indices().map(|(at, _)| start + at);
    offsets.nth(column.saturating_sub(1)).unwrap_or(text.len())
}
