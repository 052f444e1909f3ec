//! Asks the workers for the heat maps and histograms of a table. No tensor moves.

use super::dref::Held;
use crate::output::Sketches;
use meshell_api::{DRef, Result};
use meshell_session::{SketchRequest, sketch};

/// It bounds the size of the page, and the work.
const MOST_SKETCHES: usize = 16;
const BINS: u8 = 24;

/// A row of the table, which shows what `worker` holds.
pub struct Shown {
    pub worker: usize,
    pub is_flagged: bool,
}

/// The sketches of `rows`, to stand before `column`, unless none of the rows has an element.
pub fn of(remote: &DRef, held: &[Held], rows: &[Shown], column: usize) -> Result<Option<Sketches>> {
    let size = |worker: usize| held[worker].tensor().map_or(0, |it| it.shape.iter().product());
    let mut chosen: Vec<&Shown> = rows.iter().filter(|row| size(row.worker) > 0).collect();
    if chosen.is_empty() {
        return Ok(None);
    }
    // The flagged rows come first, with one ordinary row to compare them with.
    let ordinary = chosen.iter().find(|row| !row.is_flagged).map(|row| row.worker);
    chosen.sort_by_key(|row| (Some(row.worker) != ordinary, !row.is_flagged));
    let workers = chosen.iter().take(MOST_SKETCHES).map(|row| row.worker).collect();

    let tensors = || held.iter().filter_map(Held::tensor);
    let range = tensors()
        .filter_map(|tensor| Some([tensor.min?.to_f64(), tensor.max?.to_f64()]))
        .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    let [low, high] = range.unwrap_or_default();
    // A few integers get a bin each.
    let is_whole = tensors().all(|tensor| !tensor.dtype.is_float());
    let bins = if is_whole { ((high - low + 1.0) as u8).min(BINS) } else { BINS };

    let mut found = sketch(remote, &SketchRequest { workers, range: [low, high], bins })?;
    let averaged = (found.iter().enumerate())
        .any(|(worker, found)| found.as_ref().is_some_and(|it| it.cells.len() < size(worker)));
    let rows = rows.iter().map(|row| found[row.worker].take()).collect();
    Ok(Some(Sketches { column, subject: None, range, rows, averaged }))
}
