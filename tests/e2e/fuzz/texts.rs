//! The parsers of text.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use meshell_api::{DTensorType, DType, Mesh, Placement};
use meshell_shell::notebook::{self, NewOutputs};
use meshell_shell::transcript::{self, Syntax};
use meshell_shell::{Capture, CellKind, Outcome, Shell, completeness, highlight};
use meshell_tensor::Tensor;
use meshell_tensor::files::{CacheOptions, CacheWriter, TensorCache};

use super::mutate::{Corpus, Format};
use super::{CASE, Cases, fuzz};
use crate::support::{files_in, repository};

fn texts_in(folder: &str, extension: &str) -> Vec<String> {
    let files = files_in(&repository(folder), extension);
    files.iter().map(|file| fs::read_to_string(file).unwrap()).collect()
}

/// The cells of the transcripts and the manual.
fn examples() -> Vec<String> {
    let folders = [("tests/transcripts", "txt", Syntax::Text), ("docs", "md", Syntax::Markdown)];
    let files = folders.into_iter().flat_map(|(folder, extension, syntax)| {
        texts_in(folder, extension).into_iter().map(move |text| transcript::parse(&text, syntax))
    });
    files.flatten().flatten().map(|example| example.source).collect()
}

/// The statements of a program that start at the margin, each with its decorators.
fn statements(program: &str) -> Vec<String> {
    let (mut found, mut is_decorated) = (Vec::<String>::new(), false);
    for line in program.split_inclusive('\n') {
        match found.last_mut() {
            Some(last) if is_decorated || line.starts_with([' ', '\n', ')']) => *last += line,
            _ => found.push(line.to_owned()),
        }
        is_decorated = line.starts_with('@');
    }
    found
}

/// A shell that has run `tests/fuzz/checks.py`.
pub fn shell() -> (Shell, Arc<Capture>) {
    let capture = Arc::new(Capture::default());
    let mut shell = Shell::new(capture.clone());
    let outcome = shell.run_file(&repository("tests/fuzz/checks.py"), &[]);
    assert_eq!(outcome, Outcome::Done, "{}", capture.take());
    (shell, capture)
}

/// Gives each case to a function of `tests/fuzz/checks.py`.
fn check_in_shell(cases: Cases, function: &str, seeds: Vec<String>) {
    let (mut shell, capture) = shell();
    cases.of(&Corpus::new(Format::Text, seeds), |_| {
        let outcome = shell.run_as(CellKind::Silent, &format!("{function}(read({CASE:?}))"));
        let shown = capture.take();
        assert!(outcome == Outcome::Done, "{}", &shown[shown.rfind("Error: ").unwrap_or(0)..]);
    });
}

#[test]
fn cells() {
    fuzz(200, |cases| {
        let programs = texts_in("repl/lang/tests/programs", "py");
        let mut seeds = examples();
        seeds.retain(|cell| cell.len() > 60 || cell.contains(['%', '?', '!']));
        seeds.extend(programs.iter().flat_map(|program| statements(program)));
        let (mut shell, capture) = shell();
        cases.of(&Corpus::new(Format::Text, seeds), |case| {
            let source = String::from_utf8_lossy(case);
            completeness(&source);
            highlight(&source);
            for cursor in [source.len() / 2, source.len()] {
                assert!(source.is_char_boundary(shell.complete(&source, cursor).start));
                shell.inspect(&source, cursor);
            }
            // The whole cell is compiled, and none of it runs.
            let prompt = if source.contains(">>>") { ">>> " } else { "" };
            let cell = format!("{prompt}raise SystemExit\n{source}");
            assert_ne!(shell.run_as(CellKind::Silent, &cell), Outcome::Done);
            capture.take();
        });
    });
}

#[test]
fn tvmscript() {
    fuzz(100, |cases| {
        let mut programs = examples();
        programs.extend(["py", "out"].iter().flat_map(|it| texts_in("tests/conformance", it)));
        let mut seeds: Vec<_> = programs.iter().flat_map(|it| statements(it)).collect();
        let is_program = |it: &str| ["@I.", "@R.", "@T."].iter().any(|start| it.starts_with(start));
        seeds.retain(|it| is_program(it) && it.len() < 2500);
        check_in_shell(cases, "program", seeds);
    });
}

#[test]
fn small_languages() {
    fuzz(200, |cases| {
        let seeds = fs::read_to_string(repository("tests/fuzz/phrases.txt")).unwrap();
        check_in_shell(cases, "phrase", seeds.lines().map(str::to_owned).collect());
    });
}

#[test]
fn placements() {
    fuzz(500, |cases| {
        let seeds = ["S[0]", "R, S[1]", "P S [ 1 ]", "S[1], S[1]"];
        cases.of(&Corpus::new(Format::Text, seeds), |case| {
            let Ok(placement) = String::from_utf8_lossy(case).parse::<Placement>() else { return };
            assert_eq!(placement.to_string().parse::<Placement>().unwrap(), placement);
            let mesh = Mesh::new(&[2, 3]).unwrap();
            if let Ok(ty) = DTensorType::new(&[5, 2], DType::Int8, mesh, placement) {
                assert!((0..6).all(|worker| ty.region(worker).unwrap().fits(&[5, 2])));
            }
        });
    });
}

#[test]
fn transcripts() {
    fuzz(200, |cases| {
        let files = [texts_in("tests/transcripts", "txt"), texts_in("docs", "md")].concat();
        let seeds = files.iter().map(|text| &text[..text.floor_char_boundary(1500)]);
        cases.of(&Corpus::new(Format::Text, seeds), |case| {
            let text = String::from_utf8_lossy(case);
            for syntax in [Syntax::Text, Syntax::Markdown] {
                let Ok(before) = transcript::parse(&text, syntax) else { continue };
                let outcome = transcript::Outcome { output: "new\n".to_owned(), error: None };
                let changes: Vec<_> = before.iter().map(|it| (it, outcome.clone())).collect();
                let after = transcript::parse(&transcript::bless(&text, &changes), syntax).unwrap();
                assert_eq!(before.len(), after.len());
                for (before, after) in before.iter().zip(after) {
                    assert_eq!((&before.source, &outcome), (&after.source, &after.expected));
                }
            }
        });
    });
}

#[test]
fn notebooks() {
    fuzz(100, |cases| {
        let seeds = texts_in("notebooks", "ipynb").into_iter().map(|text| {
            let mut json: serde_json::Value = serde_json::from_str(&text).unwrap();
            json["cells"].as_array_mut().unwrap().truncate(4);
            serde_json::to_string_pretty(&json).unwrap()
        });
        cases.of(&Corpus::new(Format::Text, seeds), |_| {
            let Ok(before) = notebook::read(Path::new(CASE)) else { return };
            let swapped = before.cells.iter().zip(before.cells.iter().rev());
            let changes = Vec::from_iter(swapped.map(|(cell, other)| NewOutputs {
                cell,
                execution_count: 7,
                outputs: other.outputs.clone(),
            }));
            fs::write("stored", notebook::store(&before, &changes)).unwrap();
            let after = notebook::read(Path::new("stored")).unwrap();
            assert_eq!(after.cells.len(), changes.len());
            for (cell, change) in after.cells.iter().zip(changes) {
                assert_eq!((&cell.source, cell.execution_count), (&change.cell.source, Some(7)));
                assert!(!NewOutputs { cell, ..change }.is_change());
            }
        });
    });
}

#[test]
fn tensor_caches() {
    fuzz(300, |cases| {
        let mut writer = CacheWriter::new(Path::new("."), CacheOptions::default()).unwrap();
        let shapes: [&[usize]; 4] = [&[2, 3], &[], &[0, 4], &[5]];
        let dtypes = [DType::Float32, DType::Bool, DType::Int64, DType::BFloat16];
        for (shape, dtype) in shapes.into_iter().zip(dtypes) {
            writer.add(&format!("w.{dtype}"), &Tensor::zeros(dtype, shape).unwrap()).unwrap();
        }
        writer.finish(Some(r#"{"layers": [1, 2]}"#)).unwrap();
        let index = fs::read("tensor-cache.json").unwrap();
        cases.of(&Corpus::new(Format::Text, [index]), |_| {
            let Ok(cache) = TensorCache::open(CASE) else { return };
            let Ok(tensors) = cache.read_all() else { return };
            assert!(tensors.iter().map(|(name, _)| name).eq(cache.params().map(|it| it.name())));
        });
    });
}
