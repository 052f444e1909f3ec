//! The manual's links lead somewhere, and none of its examples escapes the tests.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{files_in, repository};

/// Their examples need a GPU, so they are `python` and `cuda` blocks, which `meshell replay` passes
/// over. The GPU tests run them.
pub const GPU_PAGES: [&str; 2] = ["docs/gpus.md", "docs/nvshmem.md"];
/// Its bare blocks name other machines, so the launcher tests run them with scripts as launchers.
pub const CLUSTER_PAGE: &str = "docs/clusters.md";

/// A Markdown file, split at its fences.
pub struct Page {
    prose: String,
    /// Each fenced block's language and text.
    blocks: Vec<(String, String)>,
}

impl Page {
    pub fn read(path: &Path) -> Page {
        let (mut page, mut in_block) = (Page { prose: String::new(), blocks: vec![] }, false);
        for line in fs::read_to_string(path).unwrap().split_inclusive('\n') {
            match line.trim().strip_prefix("```") {
                Some(_) if in_block => in_block = false,
                Some(language) => {
                    page.blocks.push((language.to_owned(), String::new()));
                    in_block = true;
                }
                None if in_block => page.blocks.last_mut().unwrap().1 += line,
                None => page.prose += line,
            }
        }
        page
    }

    /// The blocks that are cells without prompts.
    pub fn bare_cells(&self) -> impl Iterator<Item = &str> {
        let is_cell = |language: &str| ["python", "py", "cuda"].contains(&language);
        let cells = self.blocks.iter().filter(move |(language, _)| is_cell(language));
        cells.map(|(_, text)| text.as_str()).filter(|text| !text.starts_with(">>> "))
    }

    /// The blocks in `language`.
    pub fn blocks_in(&self, language: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |(it, _)| it == language).map(|(_, text)| text.as_str())
    }

    fn links(&self) -> Vec<String> {
        let outside_code: String = self.prose.split('`').step_by(2).collect();
        let targets = outside_code.split("](").skip(1);
        targets.map(|rest| rest.split(')').next().unwrap().to_owned()).collect()
    }

    /// Whether GitHub gives one of the headings this anchor.
    fn has_anchor(&self, anchor: &str) -> bool {
        self.prose.lines().filter(|line| line.starts_with('#')).any(|heading| {
            let mut words = heading.trim_start_matches('#').trim().to_lowercase();
            words.retain(|c| c.is_alphanumeric() || " -_".contains(c));
            words.replace(' ', "-") == anchor
        })
    }
}

fn pages() -> Vec<PathBuf> {
    [files_in(&repository("docs"), "md"), vec![repository("README.md")]].concat()
}

#[test]
fn links_resolve() {
    let (mut broken, mut checked) = (Vec::new(), 0);
    for path in pages() {
        for link in Page::read(&path).links().iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            if !(target.exists() && (anchor.is_empty() || Page::read(&target).has_anchor(anchor))) {
                broken.push(format!("{}: {link}", path.display()));
            }
            checked += 1;
        }
    }
    assert!(broken.is_empty() && checked > 0, "\n{}", broken.join("\n"));
}

#[test]
fn every_example_is_where_a_test_runs_it() {
    let mut unrun = Vec::new();
    for path in pages() {
        let page = Page::read(&path);
        let is_prompt = |line: &&str| line.trim_start().starts_with(">>> ");
        let unreplayed = page.blocks.iter().map(|(_, text)| text);
        let unreplayed = unreplayed.filter(|text| !is_prompt(&text.as_str())).chain([&page.prose]);
        let mut found: Vec<_> = unreplayed.flat_map(|text| text.lines().find(is_prompt)).collect();
        if !GPU_PAGES.iter().chain([&CLUSTER_PAGE]).any(|name| path == repository(name)) {
            found.extend(page.bare_cells());
        }
        unrun.extend(found.iter().map(|example| format!("{}: {example}", path.display())));
    }
    assert!(unrun.is_empty(), "put these in blocks that start with `>>> `:\n{}", unrun.join("\n"));
}
