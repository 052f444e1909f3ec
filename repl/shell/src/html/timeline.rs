//! A trace's timelines as an image.

use super::svg::{Canvas, outline, text_width};
use crate::debug::trace::{Lanes, OCCUPATIONS, duration, operation};
use crate::output::{one_line, shorten};
use meshell_api::text;

/// The colour and the height of each occupation's bars. A wait is thin, as hue alone would not do.
const LOOKS: [(&str, f64); 3] = [("#3b6fd0", 18.0), ("#14805f", 18.0), ("#e0731a", 5.0)];
const WIDTH: usize = 640;
const ROW: f64 = 24.0;
const SHORTEST_LABEL: usize = 10;

pub fn html(lanes: &Lanes, names: [&str; 3]) -> String {
    let left = text_width(&format!("worker {}", lanes.timelines.len())) + 10.0;
    let (rows, width) = (lanes.rows(), WIDTH as f64);
    let bottom = rows.len() as f64 * ROW;
    let mut canvas = Canvas::default();
    for quarter in 0..=4 {
        let x = left + width * quarter as f64 / 4.0;
        canvas.rules(&format!("M{x},0V{bottom}"), 0.3);
        canvas.text(x, bottom + 10.0, &duration(lanes.length * quarter / 4));
    }
    for (index, row) in rows.into_iter().enumerate() {
        let y = (index as f64 + 0.5) * ROW;
        match row {
            Ok(worker) => lane(&mut canvas, lanes, worker, left, y),
            Err(hidden) => canvas.text(left + width / 2.0, y, &text::count(hidden, "more worker")),
        }
    }
    let (mut x, y) = (left, bottom + 34.0);
    canvas.group("text-anchor='start'", |canvas| {
        for (kind, name) in names.into_iter().enumerate() {
            canvas.paths([bar(kind, x, 22.0, y)]);
            canvas.text(x + 28.0, y, name);
            x += 48.0 + text_width(name);
        }
    });
    let description = format!("timelines of {}", text::count(lanes.timelines.len(), "worker"));
    format!("<div>{}</div>\n", canvas.image(left + width + 70.0, bottom + 46.0, &description))
}

fn bar(kind: usize, x: f64, width: f64, y: f64) -> (String, String) {
    let (colour, height) = LOOKS[kind];
    (outline([x, y - height / 2.0, width, height]), format!("fill='{colour}'"))
}

fn lane(canvas: &mut Canvas, lanes: &Lanes, worker: usize, left: f64, y: f64) {
    canvas.group("text-anchor='end'", |it| it.text(left - 6.0, y, &format!("worker {worker}")));
    if lanes.stragglers.first() == Some(&worker) {
        let x = left + WIDTH as f64 + 6.0;
        canvas.group("text-anchor='start' fill='#e03e3e'", |it| it.text(x, y, "straggler"));
    }
    // By pixels, so that the image does not grow with the trace.
    let (cells, mut x) = (lanes.cells(worker, WIDTH), left);
    canvas.paths(cells.chunk_by(|a, b| a == b).filter_map(|run| {
        let start = x;
        x += run.len() as f64;
        Some(bar(run[0]?, start, run.len() as f64, y))
    }));
    let (timeline, scale) = (&lanes.timelines[worker], WIDTH as f64 / lanes.length.max(1) as f64);
    canvas.group("fill='white' font-size='11'", |canvas| {
        for span in &timeline.spans {
            let label = &timeline.totals[span.label as usize].label;
            let room = ((span.end - span.start) as f64 * scale / text_width("0")) as usize;
            if room >= SHORTEST_LABEL && label.occupation != OCCUPATIONS[2] {
                let words = shorten(&one_line(&operation(&label.name, label.line)), room);
                canvas.text(left + span.start.midpoint(span.end) as f64 * scale, y, &words);
            }
        }
    });
}
