//! An explanation as an image: for each step its layout, what a worker holds, and what it sends.

use super::paragraph;
use super::svg::{Canvas, Rect, outline, text_width};
use crate::debug::explain::{Chart, ChartRow};
use crate::{Role, Text};
use meshell_api::{AxisPlacement, DTensorType, TensorAxis, text};

const MOST_ROWS: usize = 48;
const ROW: f64 = 24.0;
const BAR: f64 = 150.0;
const GLYPH: [f64; 2] = [32.0, 16.0];
/// More pieces than this would be a blur.
const MOST_PIECES: usize = 8;
const HELD: &str = "#3b7ddd";
const SENT: &str = "#e0731a";

pub fn html(chart: &Chart) -> String {
    // Of a long function, the collectives are what matters.
    let is_short = chart.rows.len() <= MOST_ROWS || chart.rows.iter().all(|row| row.sent == 0);
    let rows = chart.rows.iter().filter(|row| is_short || row.sent > 0);
    let rows: Vec<&ChartRow> = rows.take(MOST_ROWS).collect();
    let label = |row: &ChartRow| match row.times {
        1 => format!("line {}: {}", row.line, row.name),
        times => format!("line {}: {} × {times}", row.line, row.name),
    };
    let widest = |of: &dyn Fn(&ChartRow) -> String| {
        rows.iter().map(|row| text_width(&of(row))).fold(0.0, f64::max)
    };
    let layouts = widest(&label) + 12.0;
    let held = layouts + GLYPH[0] + widest(&|row| row.ty.placement().to_string()) + 28.0;
    let sent = held + BAR + 80.0;
    let most = rows.iter().map(|row| row.held.max(row.sent)).max().unwrap_or(0).max(1) as f64;

    let mut canvas = Canvas::default();
    canvas.group("text-anchor='start'", |canvas| {
        for (left, title) in
            [(layouts, "layout"), (held, "a worker holds"), (sent, "a worker sends")]
        {
            canvas.text(left, ROW / 2.0, title);
        }
        for (index, row) in rows.iter().enumerate() {
            let middle = ROW * (index as f64 + 1.5);
            let colour = if row.sent > 0 { SENT } else { HELD };
            canvas.text(0.0, middle, &label(row));
            glyph(canvas, &row.ty, [layouts, middle - GLYPH[1] / 2.0, GLYPH[0], GLYPH[1]], colour);
            canvas.text(layouts + GLYPH[0] + 10.0, middle, &row.ty.placement().to_string());
            for (left, bytes, colour) in [(held, row.held, HELD), (sent, row.sent, SENT)] {
                if bytes > 0 {
                    let length = (BAR * bytes as f64 / most).max(1.0);
                    canvas.path(
                        &outline([left, middle - 6.0, length, 12.0]),
                        &format!("fill='{colour}'"),
                    );
                    canvas.text(
                        left + length + 6.0,
                        middle,
                        &text::bytes(bytes.try_into().unwrap_or(u64::MAX)),
                    );
                }
            }
        }
    });
    let height = ROW * (rows.len() as f64 + 1.0);
    let image = canvas.image(sent + BAR + 80.0, height, "each step's layout, memory and traffic");
    let note = match (rows.len() < chart.rows.len(), is_short) {
        (false, _) => String::new(),
        (true, true) => {
            paragraph(&Text::new(Role::Dim, format!("The first {} steps.", rows.len())))
        }
        (true, false) => paragraph(&Text::new(
            Role::Dim,
            format!("The first {}.", text::count(rows.len(), "collective")),
        )),
    };
    format!(
        "{}<div style=\"margin:4px 0\">{image}</div>\n{note}",
        paragraph(&Text::new(Role::Heading, &chart.summary))
    )
}

/// The tensor, with the first worker's part filled in. Its last axis runs across, and the others
/// down. A term of a sum is pale, with another behind it.
fn glyph(canvas: &mut Canvas, ty: &DTensorType, whole: Rect, colour: &str) {
    let [left, top, width, height] = whole;
    let (mut rows, mut columns) = (1, 1);
    for (entry, workers) in ty.placement().axes().iter().zip(ty.mesh().shape()) {
        if let AxisPlacement::Shard(TensorAxis(axis)) = entry {
            let pieces = if axis + 1 == ty.shape().len() { &mut columns } else { &mut rows };
            *pieces *= workers;
        }
    }
    let (rows, columns) = (rows.min(MOST_PIECES / 2), columns.min(MOST_PIECES));
    let (across, down) = (width / columns as f64, height / rows as f64);
    let is_term = ty.placement().is_partial();
    let opacity = if is_term { 0.3 } else { 0.85 };
    canvas.path(
        &outline([left, top, across, down]),
        &format!("fill='{colour}' fill-opacity='{opacity}'"),
    );
    let mut lines = outline(whole);
    lines
        .extend((1..columns).map(|at| format!("M{:.1},{top}v{height}", left + across * at as f64)));
    lines.extend((1..rows).map(|at| format!("M{left},{:.1}h{width}", top + down * at as f64)));
    if is_term {
        lines += &format!("M{},{top}v-3h{width}v{height}h-3", left + 3.0);
    }
    canvas.rules(&lines, 0.9);
}
