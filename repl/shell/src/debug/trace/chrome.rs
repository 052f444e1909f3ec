//! The Trace Event format, which Perfetto and Chrome's `about:tracing` open.

use super::name_of;
use meshell_session::trace::Timeline;
use serde_json::json;
use std::io::{self, Write};

/// Each worker is a process with one thread. `check` is called often, and can stop the writing.
pub fn write(
    out: &mut impl Write,
    timelines: &[Timeline],
    straggler: Option<usize>,
    check: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    let facts = json!({ "straggler": straggler });
    write!(out, r#"{{"displayTimeUnit":"ms","otherData":{facts},"traceEvents":["#)?;
    let mut separator = "";
    let mut event = |event: serde_json::Value| {
        check()?;
        write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","))
    };
    for (worker, timeline) in timelines.iter().enumerate() {
        let name = json!({ "name": format!("worker {worker}") });
        let place = json!({ "sort_index": worker });
        for (kind, args) in
            [("process_name", &name), ("thread_name", &name), ("process_sort_index", &place)]
        {
            event(json!({ "ph": "M", "name": kind, "pid": worker, "tid": worker, "args": args }))?;
        }
        for span in &timeline.spans {
            let label = &timeline.totals[span.label as usize].label;
            let kind = name_of(label.occupation);
            // A viewer colours by name, and a wait must not look like the transfer after it.
            let name = match kind {
                "waiting" => format!("waiting: {}", label.name),
                _ => label.name.clone(),
            };
            event(json!({
                "ph": "X", "name": name, "cat": kind, "pid": worker, "tid": worker,
                "ts": span.start as f64 / 1e3, "dur": (span.end - span.start) as f64 / 1e3,
                "args": { "line": label.line },
            }))?;
        }
    }
    writeln!(out, "\n]}}")
}
