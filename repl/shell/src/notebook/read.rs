//! Reads a notebook's code cells, noting where their outputs are so that they can be replaced.

use super::{Cell, Kind, Notebook, Spans, Stored};
use crate::{ErrorReport, Language};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

const MAX_BYTES: u64 = 256 << 20;

/// The fields of a JSON object, each as a slice of the file's text.
type Fields<'a> = HashMap<String, &'a RawValue>;

/// Reads a notebook. What is wrong with its contents is an error of the kind `InvalidData`.
pub fn read(path: &Path) -> io::Result<Notebook> {
    let mut bytes = vec![];
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    parse(bytes).map_err(|problem| io::Error::new(io::ErrorKind::InvalidData, problem))
}

fn parse(bytes: Vec<u8>) -> Result<Notebook, String> {
    if bytes.len() as u64 > MAX_BYTES {
        let limit = meshell_api::text::bytes(MAX_BYTES);
        return Err(format!("too long for a notebook; the limit is {limit}"));
    }
    let text = crate::source::decode(bytes)?;
    let top: Fields = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| describe_invalid(&text, &error))?;
    check_version(&value(&top, "nbformat")?)?;
    let metadata = value(&top, "metadata")?;
    let (language, other_kernel) = if metadata["kernelspec"]["name"] == Language::Rust.kernel() {
        (Language::Rust, None)
    } else {
        (Language::Script, other_kernel(&metadata)?)
    };
    let all: Vec<&RawValue> = (top.get("cells"))
        .and_then(|cells| serde_json::from_str(cells.get()).ok())
        .ok_or("not a notebook: it has no list of \"cells\"")?;

    let (mut cells, mut line, mut counted) = (vec![], 1, 0);
    for (raw, number) in all.into_iter().zip(1..) {
        let start = span(&text, raw).start;
        line += text[counted..start].matches('\n').count();
        counted = start;
        let cell = code_cell(&text, raw, number, line, language);
        cells.extend(cell.map_err(|problem| format!("cell {number}, at line {line}: {problem}"))?);
    }
    Ok(Notebook { text, other_kernel, cells })
}

fn describe_invalid(text: &str, error: &serde_json::Error) -> String {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    if text.trim().is_empty() {
        "not a notebook: the file is empty".to_owned()
    } else if line.starts_with("<<<<<<<") {
        format!("line {} starts a merge conflict; resolve it first", error.line())
    } else if error.is_data() {
        "not a notebook: its JSON is not an object".to_owned()
    } else {
        format!("not a notebook: invalid JSON: {error}")
    }
}

fn check_version(nbformat: &Json) -> Result<(), String> {
    match nbformat.as_u64() {
        Some(4) => Ok(()),
        Some(old @ ..4) => Err(format!(
            "it is in nbformat {old}, and meshell reads 4; `jupyter nbconvert --to notebook` \
             converts it"
        )),
        Some(new) => Err(format!("it is in nbformat {new}, and meshell reads 4")),
        None => Err("not a notebook: it has no \"nbformat\" number".to_owned()),
    }
}

/// Another language's cells could run with another meaning, so they are refused.
fn other_kernel(metadata: &Json) -> Result<Option<String>, String> {
    let text = |pointer| metadata.pointer(pointer).and_then(Json::as_str);
    let is_ours = |name: &str| name.to_lowercase().starts_with("meshell");
    let language = text("/kernelspec/language").or(text("/language_info/name")).unwrap_or("python");
    if !is_ours(language) && !language.to_lowercase().contains("python") {
        return Err(format!("its cells are in {language}, and meshell runs Python's syntax"));
    }
    Ok(text("/kernelspec/name").filter(|name| !is_ours(name)).map(str::to_owned))
}

fn code_cell(
    text: &str,
    raw: &RawValue,
    number: usize,
    line: usize,
    language: Language,
) -> Result<Option<Cell>, String> {
    let fields: Fields = serde_json::from_str(raw.get()).map_err(|_| "it is not an object")?;
    match value(&fields, "cell_type")?.as_str() {
        Some("code") => {}
        Some("markdown" | "raw") => return Ok(None),
        _ => return Err("its \"cell_type\" is not code, markdown or raw".to_owned()),
    }
    let source = joined(&value(&fields, "source")?).ok_or("its \"source\" is not text")?;
    if source.trim().is_empty() {
        return Ok(None);
    }
    let outputs = match value(&fields, "outputs")? {
        Json::Array(outputs) => outputs.into_iter().map(Stored::read).collect::<Result<_, _>>()?,
        Json::Null => vec![],
        _ => return Err("its \"outputs\" are not a list".to_owned()),
    };
    let metadata = value(&fields, "metadata")?;
    let has_tag = |names: &[&str]| {
        let mut tags = metadata["tags"].as_array().into_iter().flatten();
        tags.any(|tag| names.iter().any(|name| tag == name))
    };
    let span_of = |name: &str| fields.get(name).map(|raw| span(text, raw));
    Ok(Some(Cell {
        number,
        line,
        source,
        execution_count: value(&fields, "execution_count")?.as_u64(),
        outputs,
        skip: has_tag(&["skip-execution", "nbval-skip"]),
        may_raise: has_tag(&["raises-exception", "nbval-raises-exception"]),
        varies: has_tag(&["nbval-ignore-output"]),
        language,
        spans: Spans {
            start: span(text, raw).start,
            execution_count: span_of("execution_count"),
            outputs: span_of("outputs"),
        },
    }))
}

impl Stored {
    fn read(json: Json) -> Result<Self, String> {
        let text = |name: &str| joined(&json[name]).ok_or(format!("an output has no \"{name}\""));
        let (kind, text) = match text("output_type")?.as_str() {
            "stream" if json["name"] == "stderr" => (Kind::Stderr, text("text")?),
            "stream" => (Kind::Stdout, text("text")?),
            "execute_result" | "display_data" => {
                (Kind::Display, joined(&json["data"]["text/plain"]).unwrap_or_default())
            }
            "error" => {
                let (name, message) = (text("ename")?, text("evalue")?);
                (Kind::Error, ErrorReport { name, message, ..Default::default() }.headline())
            }
            other => return Err(format!("an output has the unknown type {other:?}")),
        };
        Ok(Self { kind, text, json })
    }
}

/// The value of a field, or null without one.
fn value(fields: &Fields, name: &str) -> Result<Json, String> {
    let Some(raw) = fields.get(name) else { return Ok(Json::Null) };
    serde_json::from_str(raw.get()).map_err(|error| format!("{error} of \"{name}\""))
}

/// Text is stored as one string, or as a list of its lines.
fn joined(json: &Json) -> Option<String> {
    match json {
        Json::Array(lines) => lines.iter().map(Json::as_str).collect(),
        _ => json.as_str().map(str::to_owned),
    }
}

/// Where in `text` a value that was borrowed from it lies.
fn span(text: &str, raw: &RawValue) -> Range<usize> {
    let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
    start..start + raw.get().len()
}
