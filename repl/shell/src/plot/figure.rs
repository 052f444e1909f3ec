//! A plot as data: its axes, and each line cut down to the points that can be told apart.

use super::axis::Axis;
use meshell_api::{Result, text};
use meshell_tensor::{check_interrupt, fraction};

/// The stretches that long lines are cut into: for one line, and for all together.
const MOST_STRETCHES: (usize, usize) = (400, 800);
const GAP: [f64; 2] = [f64::NAN; 2];

/// The x and the y of each point.
type Coordinates = (Vec<f64>, Vec<f64>);

/// Lines on shared axes.
#[derive(Clone, Debug)]
pub struct Plot {
    pub(crate) title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) series: Vec<Series>,
}

impl Plot {
    /// Named lines of x and y, where x is a size in bytes. `None` if they have no point to show.
    pub(crate) fn over_sizes(
        lines: Vec<(String, Coordinates)>,
        unit: &str,
    ) -> Result<Option<Self>> {
        let count = lines.len();
        let line =
            |(name, (x, y)): (_, Coordinates)| Series::new(name, [&x, &y], [true, false], count);
        let series: Vec<Series> = lines.into_iter().map(line).collect::<Result<_>>()?;
        let side = |side: usize| -> Vec<f64> {
            let points = series.iter().flat_map(|it| &it.points);
            points.map(|point| point[side]).filter(|value| !value.is_nan()).collect()
        };
        if side(0).is_empty() {
            return Ok(None);
        }
        let x = Axis::spanning(&side(0), true, "bytes".to_owned());
        let y = Axis::spanning(&side(1), false, unit.to_owned());
        Ok(Some(Self { title: String::new(), x, y, series }))
    }
}

#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    /// NaNs break the line.
    pub points: Vec<[f64; 2]>,
    /// How many of the given points have no place on the axes.
    pub unplaced: usize,
}

impl Series {
    /// One of `lines` lines. `is_log` says so for x and for y.
    ///
    /// Of each stretch of a long line it keeps the ends and the extremes, so no spike is lost.
    pub fn new(name: String, [x, y]: [&[f64]; 2], is_log: [bool; 2], lines: usize) -> Result<Self> {
        let fits = |value: f64, is_log: bool| value.is_finite() && (value > 0.0 || !is_log);
        let is_placed = |at: usize| fits(x[at], is_log[0]) && fits(y[at], is_log[1]);
        let stretches = (MOST_STRETCHES.1 / lines).min(MOST_STRETCHES.0);
        // Where x only rises or only falls, stretches are equally wide. Otherwise, equally long.
        let (is_few, is_sorted) =
            (x.len() <= 4 * stretches, x.is_sorted() || x.iter().rev().is_sorted());
        let scaled = |at: usize| if is_log[0] { x[at].log2() } else { x[at] };
        let ends = [(0..x.len()).position(is_placed), (0..x.len()).rposition(is_placed)];
        let ends = ends.map(|end| end.map_or(0.0, scaled));
        let stretch_of = |at: usize| match is_sorted {
            _ if is_few => at,
            true => (fraction(scaled(at), ends) * stretches as f64) as usize,
            false => at * stretches / x.len(),
        };

        let mut series = Self { name, points: vec![], unplaced: 0 };
        let (mut stretch, mut after_gap): (Option<Stretch>, _) = (None, false);
        for at in 0..x.len() {
            if at % (1 << 16) == 0 {
                check_interrupt()?;
            }
            if !is_placed(at) {
                (series.unplaced, after_gap) = (series.unplaced + 1, true);
                continue;
            }
            let index = stretch_of(at);
            match &mut stretch {
                Some(open) if open.index == index => open.add(at, [x, y], after_gap),
                _ => {
                    let closed = stretch.replace(Stretch::new(index, at, after_gap));
                    series.points.extend(closed.iter().flat_map(|it| it.points([x, y])));
                }
            }
            after_gap = false;
        }
        series.points.extend(stretch.iter().flat_map(|it| it.points([x, y])));
        Ok(series)
    }
}

/// The positions to keep from consecutive points.
struct Stretch {
    index: usize,
    ends: [usize; 2],
    /// The least and the greatest, for x and for y.
    extremes: [[usize; 2]; 2],
    /// The point after its first gap. Later gaps are too close to it to see.
    after_gap: Option<usize>,
    /// The point before that gap, if it is in this stretch.
    before_gap: Option<usize>,
}

impl Stretch {
    fn new(index: usize, at: usize, after_gap: bool) -> Self {
        let after_gap = after_gap.then_some(at);
        Self { index, ends: [at; 2], extremes: [[at; 2]; 2], after_gap, before_gap: None }
    }

    fn add(&mut self, at: usize, data: [&[f64]; 2], after_gap: bool) {
        if after_gap && self.after_gap.is_none() {
            (self.before_gap, self.after_gap) = (Some(self.ends[1]), Some(at));
        }
        self.ends[1] = at;
        for ([least, greatest], values) in self.extremes.iter_mut().zip(data) {
            if values[at] < values[*least] {
                *least = at;
            } else if values[at] > values[*greatest] {
                *greatest = at;
            }
        }
    }

    fn points(&self, [x, y]: [&[f64]; 2]) -> Vec<[f64; 2]> {
        let mut kept = [&self.ends, self.extremes.as_flattened()].concat();
        kept.extend(self.before_gap.into_iter().chain(self.after_gap));
        kept.sort_unstable();
        kept.dedup();
        let point =
            |at| (self.after_gap == Some(at)).then_some(GAP).into_iter().chain([[x[at], y[at]]]);
        kept.into_iter().flat_map(point).collect()
    }
}

impl Plot {
    /// The unbroken parts of a line, as places from 0 to 1 on each axis.
    pub(crate) fn runs(&self, series: &Series) -> impl Iterator<Item = Vec<[f64; 2]>> {
        let runs = series.points.split(|point| point[0].is_nan()).filter(|run| !run.is_empty());
        runs.map(|run| run.iter().map(|&[x, y]| [self.x.place(x), self.y.place(y)]).collect())
    }

    /// What is missing from the picture, if anything.
    pub(crate) fn remark(&self) -> String {
        match self.series.iter().map(|series| series.unplaced).sum() {
            0 => String::new(),
            count => format!(
                "{} not drawn: NaN, infinite, or not positive on a log axis",
                text::count(count, "point")
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_keeps_its_ends_spikes_and_gaps() {
        let x: Vec<f64> = (0..1_000_000).map(f64::from).collect();
        let mut y = vec![1.0; x.len()];
        (y[123_457], y[123_458], y[700_001]) = (9.0, -9.0, f64::NAN);
        let Series { points, unplaced, .. } =
            Series::new(String::new(), [&x, &y], [false; 2], 1).unwrap();
        assert!(points.len() < 1000 && unplaced == 1);
        for point in [[0.0, 1.0], [123_457.0, 9.0], [123_458.0, -9.0], [999_999.0, 1.0]] {
            assert!(points.contains(&point), "{point:?}");
        }
        let gap = points.iter().position(|point| point[0].is_nan()).unwrap();
        assert_eq!([points[gap - 1][0], points[gap + 1][0]], [700_000.0, 700_002.0]);
    }
}
