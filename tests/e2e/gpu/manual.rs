//! The examples in the manual's pages on GPUs.

use serde_json::json;

use super::support::Gpus;
use crate::manual::{GPU_PAGES, Page};
use crate::support::{Scratch, repository};

#[test]
fn the_examples_of_each_page_run_in_order() {
    let Some(gpus) = Gpus::new() else { return };
    for name in GPU_PAGES {
        let cell = |source| json!({"cell_type": "code", "source": source, "outputs": []});
        let page = Page::read(&repository(name));
        let cells: Vec<_> = page.bare_cells().map(cell).collect();
        assert!(!cells.is_empty(), "{name} has no examples");
        let notebook = json!({"nbformat": 4, "cells": cells}).to_string();
        gpus.meshell(&Scratch::with(&[("page.ipynb", &notebook)]), &["run", "page.ipynb"])
            .success();
    }
}
