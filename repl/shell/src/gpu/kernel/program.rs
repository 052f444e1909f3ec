//! Reads the kernels of a `%%cuda` cell, and makes the source that is compiled.
//!
//! Signatures are read from the text, which macros can mislead. So each kernel is followed by an
//! assertion, with which the compiler confirms what was read. No line changes its number.

use super::parameter::{HINTS, Parameter, kind_of, without_name};
use super::tokens::{Token, after_group, is_word, scan, scan_line, texts};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ops::Range;

/// What the compiler calls the cell in its messages.
pub const FILE: &str = "meshell_cell.cu";

const PRELUDE: &str = "\
template <class A, class B> struct meshell_same { static const bool value = false; };
template <class A> struct meshell_same<A, A> { static const bool value = true; };";

/// NVRTC has none of C's headers, which pasted kernels include. These stand for them.
const C_HEADERS: [(&str, &str); 8] = [
    ("assert", ""),
    ("float", "#include <cuda/std/cfloat>"),
    ("limits", "#include <cuda/std/climits>"),
    ("math", "#ifndef INFINITY\n#define INFINITY __int_as_float(0x7f800000)\n#endif"),
    ("stddef", ""),
    ("stdint", "#include <cuda/std/cstdint>"),
    ("stdio", ""),
    ("stdlib", ""),
];

/// An alias for more tokens than this is no type that a parameter can have.
const LONGEST_ALIAS: usize = 16;

/// The kernels of one cell.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub source: String,
    pub kernels: Vec<Signature>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    /// The name with its namespaces.
    pub path: String,
    pub parameters: Vec<Parameter>,
}

/// A kernel that could not be launched: the bytes at fault, and why.
pub type Refusal = (Range<usize>, String);

/// A cell, as far as it has been read.
#[derive(Default)]
pub struct Reader<'a> {
    cell: &'a str,
    aliases: HashMap<&'a str, Vec<&'a str>>,
    /// What each open scope puts before a name, such as `tools::`.
    scopes: Vec<String>,
    /// What the source has more than the cell, each with its offset, in order.
    additions: Vec<(usize, String)>,
    kernels: Vec<Signature>,
    pub refusals: Vec<Refusal>,
    /// The names of kernels that have no one signature.
    pub templates: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    pub fn read(cell: &'a str) -> Self {
        let mut reader = Self { cell, ..Self::default() };
        let (tokens, mut start, mut at) = (scan(cell), 0, 0);
        while let Some(token) = tokens.get(at) {
            let head = &tokens[start..at];
            match token.text {
                "{" => match &texts(head)[..] {
                    ["namespace"] | ["extern", _] => reader.scopes.push(String::new()),
                    ["namespace", name @ ..] | ["inline", "namespace", name @ ..] => {
                        reader.scopes.push(name.concat() + "::");
                    }
                    _ => {
                        let end = after_group(&tokens, at).unwrap_or(tokens.len());
                        reader.function(head, tokens[end - 1].end());
                        at = end - 1;
                    }
                },
                ";" => reader.declaration(head),
                "}" => drop(reader.scopes.pop()),
                line if line.starts_with('#') && head.is_empty() => reader.directive(*token),
                _ => {
                    at += 1;
                    continue;
                }
            }
            at += 1;
            start = at;
        }
        reader
    }

    pub fn program(&mut self) -> Program {
        let (mut source, mut copied) = (format!("{PRELUDE}\n#line 1 \"{FILE}\"\n"), 0);
        for (offset, addition) in &self.additions {
            source.extend([&self.cell[copied..*offset], addition]);
            copied = *offset;
        }
        source.extend([&self.cell[copied..], "\n"]);
        Program { source, kernels: std::mem::take(&mut self.kernels) }
    }

    fn directive(&mut self, line: Token<'a>) {
        match &texts(&scan_line(&line.text[1..]))[..] {
            ["define", name, meaning @ ..] => self.alias(name, meaning),
            ["include", "<", header @ .., ">"] => {
                let header = header.concat();
                let name = header.strip_suffix(".h").or(header.strip_prefix('c'));
                let Some((_, own)) = C_HEADERS.iter().find(|(known, _)| Some(*known) == name)
                else {
                    return;
                };
                let number = self.cell[..line.start].matches('\n').count() + 1;
                let before = format!("#ifdef __CUDACC_RTC__\n#line {number}\n{own}\n#else\n");
                self.additions.push((line.start, format!("{before}#line {number}\n")));
                self.additions.push((line.end(), format!("\n#endif\n#line {}", number + 1)));
            }
            _ => {}
        }
    }

    fn declaration(&mut self, head: &[Token<'a>]) {
        if let ["typedef", meaning @ .., name] | ["using", name, "=", meaning @ ..] =
            &texts(head)[..]
        {
            self.alias(name, meaning);
        }
    }

    fn alias(&mut self, name: &'a str, meaning: &[&'a str]) {
        let meaning = self.expand(meaning);
        let is_of_type = |text: &&str| is_word(text) || matches!(*text, "*" | "::");
        if meaning.len() <= LONGEST_ALIAS && meaning.iter().all(is_of_type) {
            self.aliases.insert(name, meaning);
        }
    }

    fn expand(&self, tokens: &[&'a str]) -> Vec<&'a str> {
        let meaning = |token: &&'a str| self.aliases.get(token).cloned().unwrap_or(vec![*token]);
        tokens.iter().flat_map(meaning).filter(|token| !HINTS.contains(token)).collect()
    }

    /// Reads what comes before a function's body, which ends at `end`.
    fn function(&mut self, head: &[Token<'a>], end: usize) {
        let Some(marker) = head.iter().position(|token| token.text == "__global__") else { return };
        // Brackets after a name with two underscores belong to an attribute.
        let mut open = marker + 1;
        while head
            .get(open)
            .is_some_and(|it| it.text != "(" || head[open - 1].text.starts_with("__"))
        {
            open = after_group(head, open).unwrap_or(head.len());
        }
        let Some(close) = after_group(head, open) else { return };
        let name = head[open - 1];
        if let Some(word) = head[..open].iter().position(|token| token.text == "template") {
            let is_special = head.get(word + 2).is_some_and(|token| token.text == ">");
            self.templates.extend((!is_special).then_some(name.text));
            return;
        }
        match self.kernel(name, &head[open + 1..close - 1]) {
            Ok(assertion) => self.additions.push((end, assertion)),
            Err(refusal) => self.refusals.push(refusal),
        }
    }

    /// Adds a kernel, and returns the assertion that its parameters were read rightly.
    fn kernel(&mut self, name: Token, list: &[Token<'a>]) -> Result<String, Refusal> {
        let list = if texts(list) == ["void"] { &[] } else { list };
        let mut depth = 0;
        let parts = list.split(|token| {
            depth += i32::from(matches!(token.text, "(" | "<"));
            depth -= i32::from(matches!(token.text, ")" | ">"));
            depth == 0 && token.text == ","
        });
        let (mut parameters, mut types, mut conditions) = (vec![], vec![], String::new());
        for part in parts {
            let part = part.split(|token| token.text == "=").next().unwrap_or_default();
            let [first, last] = [part.first(), part.last()];
            let Some(span) = first.zip(last).map(|(first, last)| first.start..last.end()) else {
                continue;
            };
            let words = self.expand(&texts(part));
            let (declared, star): (&[&str], &[&str]) = match &words[..] {
                [declared @ .., "[", "]"] | [declared @ .., "[", _, "]"] => (declared, &["*"]),
                declared => (declared, &[]),
            };
            let spelled = [without_name(declared), star].concat();
            let written = self.cell[span.clone()].split_whitespace().collect::<Vec<_>>().join(" ");
            let Some((kind, record)) = kind_of(&spelled) else {
                let problem = format!("{} cannot be launched with `{written}`", name.text);
                return Err((
                    span,
                    problem + ": a parameter is a number, or a pointer for a tensor",
                ));
            };
            conditions
                .extend(record.map(|it| format!(" && (__is_class({it}) || __is_union({it}))")));
            types.push(spelled.join(" "));
            parameters.push(Parameter { written, kind });
        }
        let kernel = Signature {
            name: name.text.to_owned(),
            path: self.scopes.concat() + name.text,
            parameters,
        };
        match self.kernels.iter().find(|known| known.name == kernel.name) {
            Some(known) if *known != kernel => {
                let problem =
                    format!("two kernels are called {}; give each its own name", name.text);
                return Err((name.start..name.end(), problem));
            }
            Some(_) => {}
            None => self.kernels.push(kernel),
        }
        let (name, types) = (name.text, types.join(", "));
        Ok(format!(
            " static_assert(meshell_same<decltype({name}), void({types})>::value{conditions}, \
             \"the parameters of {name} cannot be read: write their types without macros or aliases\");"
        ))
    }
}
