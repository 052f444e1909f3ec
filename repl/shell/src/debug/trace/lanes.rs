//! The timelines as a picture, and its form in characters.

use super::{duration, name_of};
use crate::output::Drawing;
use crate::views::elide;
use crate::{Role, Text};
use meshell_api::text;
use meshell_session::trace::{Occupation, Timeline};
use std::sync::Arc;

pub const OCCUPATIONS: [Occupation; 3] =
    [Occupation::Compute, Occupation::Communication, Occupation::Waiting];
const MARKS: [(Role, &str); 3] =
    [(Role::Definition, "█"), (Role::String, "▒"), (Role::Warning, "·")];
const WIDEST: usize = 100;

#[derive(Debug)]
pub struct Lanes {
    pub timelines: Arc<Vec<Timeline>>,
    /// In nanoseconds.
    pub length: i64,
    pub stragglers: Vec<usize>,
}

impl Lanes {
    /// The workers to show, and between them how many are left out.
    pub fn rows(&self) -> Vec<Result<usize, usize>> {
        let workers: Vec<usize> = (0..self.timelines.len()).collect();
        let worst = &self.stragglers[..self.stragglers.len().min(8)];
        let rows = elide(&workers, |worker| worst.contains(worker));
        rows.into_iter().map(|row| row.copied().map_err(<[_]>::len)).collect()
    }

    /// For each of `count` equal stretches of time, what the worker mostly did there, as an index
    /// into [`OCCUPATIONS`]. It is `None` where it did nothing at all.
    pub fn cells(&self, worker: usize, count: usize) -> Vec<Option<usize>> {
        let timeline = &self.timelines[worker];
        let scale = count as f64 / self.length.max(1) as f64;
        let mut shares = vec![[0.0; 3]; count];
        for span in &timeline.spans {
            let occupation = timeline.totals[span.label as usize].label.occupation;
            let kind = OCCUPATIONS.iter().position(|it| *it == occupation).unwrap_or(0);
            let (start, end) = (span.start as f64 * scale, span.end as f64 * scale);
            let covered = shares.iter_mut().enumerate().take(end.ceil() as usize);
            for (cell, shares) in covered.skip(start as usize) {
                shares[kind] += end.min(cell as f64 + 1.0) - start.max(cell as f64);
            }
        }
        let most = |shares: [f64; 3]| {
            (0..3).filter(|&it| shares[it] > 0.0).max_by(|&a, &b| shares[a].total_cmp(&shares[b]))
        };
        shares.into_iter().map(most).collect()
    }
}

impl Drawing for Lanes {
    fn text(&self, width: usize) -> Text {
        let digits = self.timelines.len().saturating_sub(1).to_string().len();
        let count = width.min(WIDEST).saturating_sub(digits + 4).max(12);
        let margin = " ".repeat(digits + 2);
        let mut drawn = Text::default();
        for row in self.rows() {
            match row {
                Ok(worker) => {
                    let is_slow = self.stragglers.contains(&worker);
                    let role = if is_slow { Role::Error } else { Role::Plain };
                    drawn.push(role, &format!(" {worker:>digits$}"));
                    drawn.push(Role::Dim, " │");
                    for cell in self.cells(worker, count) {
                        let (role, mark) = cell.map_or((Role::Plain, " "), |kind| MARKS[kind]);
                        drawn.push(role, mark);
                    }
                    drawn.push(Role::Dim, "│\n");
                }
                Err(hidden) => drawn
                    .push(Role::Dim, &format!("{margin}{}\n", text::count(hidden, "more worker"))),
            }
        }
        let (end, room) = (duration(self.length), count + 1);
        drawn.push(Role::Dim, &format!("{margin}0{end:>room$}\n{margin}"));
        for ((role, mark), occupation) in MARKS.into_iter().zip(OCCUPATIONS) {
            drawn.push(role, mark);
            let gap = if occupation == Occupation::Waiting { "" } else { "  " };
            drawn.push(Role::Dim, &format!(" {}{gap}", name_of(occupation)));
        }
        drawn
    }

    fn html(&self) -> String {
        crate::html::timeline(self, OCCUPATIONS.map(name_of))
    }
}
