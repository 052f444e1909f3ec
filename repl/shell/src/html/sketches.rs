//! Heat maps and histograms for the rows of a table, and their legend.

use super::svg::{Canvas, outline, tenths};
use crate::output::Sketches;
use crate::views::number;
use meshell_tensor::{Sketch, fraction};

pub const TITLES: [&str; 2] = ["heat map", "histogram"];
const WIDTH: f64 = 96.0;
const HEIGHT: f64 = 32.0;

/// From dark blue to pale green. Lightness alone tells them apart, and warm colours stay free.
const SHADES: [&str; 12] = [
    "#253494", "#24489d", "#225ca7", "#2073b2", "#1e8abd", "#2a9fc1", "#3bb0c3", "#57bec1",
    "#79cabc", "#9ed9b8", "#c2e7b5", "#e0f3c2",
];
const NAN: &str = "#e8321e";
const INFINITY: &str = "#ffb000";
/// Up to this many cells with a NaN or an infinity get a marker that is larger than a cell.
const MOST_MARKERS: usize = 8;
const BARS: &str = "#3b8fd0";

/// Draws the rows of one table on the same scales.
pub struct Painter<'a> {
    sketches: &'a Sketches,
    /// The values of the first and the last shade.
    shades: [f64; 2],
}

impl<'a> Painter<'a> {
    pub fn new(sketches: &'a Sketches) -> Self {
        let range = sketches.range.unwrap_or_default();
        let means = cells(sketches).filter(|cell| cell.is_finite());
        let spread = means.map(|mean| [mean; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        // Means lie closer together than elements, so they get the whole scale, unless all that
        // parts them is rounding.
        let is_real = |&[low, high]: &[f64; 2]| fraction(high, range) - fraction(low, range) > 1e-9;
        let shades = spread.filter(|_| sketches.averaged).filter(is_real).unwrap_or(range);
        Self { sketches, shades }
    }

    /// The cells under [`TITLES`].
    pub fn row(&self, index: usize) -> [String; 2] {
        let sketch = self.sketches.rows.get(index).and_then(Option::as_ref);
        sketch.map(|it| [self.heat_map(it), histogram(&it.counts)]).unwrap_or_default()
    }

    fn colour(&self, cell: f64) -> &'static str {
        match cell {
            _ if cell.is_nan() => NAN,
            _ if cell.is_infinite() => INFINITY,
            _ => {
                let shade = (fraction(cell, self.shades) * SHADES.len() as f64) as usize;
                SHADES[shade.min(SHADES.len() - 1)]
            }
        }
    }

    fn heat_map(&self, Sketch { columns, cells, .. }: &Sketch) -> String {
        let colours: Vec<&str> = cells.iter().map(|&cell| self.colour(cell)).collect();
        let (mut canvas, rows) = (Canvas::default(), cells.len() / columns);
        grid(&mut canvas, &colours, *columns, HEIGHT);
        let marked: Vec<usize> = (0..cells.len()).filter(|&at| !cells[at].is_finite()).collect();
        if marked.len() <= MOST_MARKERS {
            for at in marked {
                let x = ((at % columns) as f64 + 0.5) * WIDTH / *columns as f64;
                let y = ((at / columns) as f64 + 0.5) * HEIGHT / rows as f64;
                marker(
                    &mut canvas,
                    x.clamp(5.0, WIDTH - 5.0),
                    y.clamp(5.0, HEIGHT - 5.0),
                    cells[at],
                );
            }
        }
        canvas.image(WIDTH, HEIGHT, TITLES[0])
    }

    pub fn legend(&self) -> String {
        let mut parts = vec![];
        if let Some([least, greatest]) = self.sketches.range {
            let [low, high] = self.shades;
            let colours = if low == high { &[self.colour(low)] } else { &SHADES[..] };
            let mut canvas = Canvas::default();
            grid(&mut canvas, colours, colours.len(), 10.0);
            let bar = canvas.image(WIDTH, 10.0, "to");
            let what = match (self.sketches.subject, self.sketches.averaged) {
                (None, false) => "values".to_owned(),
                (None, true) => "means of blocks".to_owned(),
                (Some(subject), false) => subject.to_owned(),
                (Some(subject), true) => format!("{subject}, as means of blocks"),
            };
            parts.push(format!("{what}: {} {bar} {}", number(low), number(high)));
            parts.push(format!("histograms: {} to {}", number(least), number(greatest)));
        }
        for (name, value) in [("NaN", f64::NAN), ("inf", f64::INFINITY)] {
            if cells(self.sketches).any(|cell| self.colour(cell) == self.colour(value)) {
                let mut canvas = Canvas::default();
                marker(&mut canvas, 6.0, 6.0, value);
                parts.push(format!("{} {name}", canvas.image(12.0, 12.0, "marker of")));
            }
        }
        format!("<div style=\"margin:4px 0;font-size:12px\">{}</div>\n", parts.join("\u{2003} "))
    }
}

fn cells(sketches: &Sketches) -> impl Iterator<Item = f64> {
    sketches.rows.iter().flatten().flat_map(|sketch| sketch.cells.iter().copied())
}

/// Each run of one colour is a stroke as thick as a row, which is the shortest way to write it.
fn grid(canvas: &mut Canvas, colours: &[&str], columns: usize, height: f64) {
    let mut strokes = vec![];
    for (y, row) in colours.chunks(columns).enumerate() {
        let mut x = 0;
        for run in row.chunk_by(|a, b| a == b) {
            strokes.push((format!("M{x},{y}h{}", run.len()), format!("stroke='{}'", run[0])));
            x += run.len();
        }
    }
    let (across, down) = (WIDTH / columns as f64, height / (colours.len() / columns) as f64);
    let style = format!(
        "transform='scale({across:.3},{down:.3})translate(0,.5)' shape-rendering='crispEdges'"
    );
    canvas.group(&style, |canvas| canvas.paths(strokes));
    canvas.rules(&outline([0.0, 0.0, WIDTH, height]), 0.8);
}

/// A square for NaN and a diamond for an infinity, so that colour is not all that parts them.
fn marker(canvas: &mut Canvas, x: f64, y: f64, value: f64) {
    let (shape, fill, edge) = match value.is_nan() {
        true => ("m-4,-4h8v8h-8z", NAN, "#fff"),
        false => ("m0,-5l5,5l-5,5l-5,-5z", INFINITY, "#222"),
    };
    canvas.path(&format!("M{x:.0},{y:.0}{shape}"), &format!("fill='{fill}' stroke='{edge}'"));
}

/// The fullest bin has the full height, and one element is enough for a bar that can be seen.
fn histogram(counts: &[u64]) -> String {
    let fullest = counts.iter().copied().max().unwrap_or(0) as f64;
    let (step, floor) = (WIDTH / counts.len() as f64, HEIGHT - 1.0);
    let bar = |(at, &count): (usize, &u64)| {
        let height = (count as f64 / fullest * floor).max(1.5);
        format!("M{},{floor}v-{}", tenths((at as f64 + 0.5) * step), tenths(height))
    };
    let bars: String =
        counts.iter().enumerate().filter(|(_, count)| **count > 0).map(bar).collect();
    let mut canvas = Canvas::default();
    canvas.path(&bars, &format!("stroke='{BARS}' stroke-width='{}'", tenths(step.min(13.0) - 1.0)));
    canvas.rules(&format!("M0,{}h{WIDTH}", HEIGHT - 0.5), 0.8);
    canvas.image(WIDTH, HEIGHT, TITLES[1])
}
