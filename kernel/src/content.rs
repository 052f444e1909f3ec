//! The shell's data as the content of messages.

pub use meshell_shell::notebook::{display_json as display, error_json as error};
use meshell_shell::{CandidateKind, Completeness, Completions, ErrorReport, Language};
use serde_json::{Value, json};

use crate::wire::PROTOCOL_VERSION;

pub fn kernel_info(language: Language) -> Value {
    let version = env!("CARGO_PKG_VERSION");
    let mut info = json!({
        "status": "ok",
        "protocol_version": PROTOCOL_VERSION,
        "implementation": "meshell",
        "implementation_version": version,
        "banner": format!("meshell {version}. Type %help for help."),
        "help_links": [],
        "debugger": false,
        // Cells have Python's syntax, and editors choose their highlighting by these.
        "language_info": {
            "name": "python",
            "version": "3.11",
            "mimetype": "text/x-python",
            "file_extension": ".py",
            "pygments_lexer": "ipython3",
            "codemirror_mode": { "name": "ipython", "version": 3 },
            "nbconvert_exporter": "python",
        },
    });
    if language == Language::Rust {
        info["language_info"] = json!({
            "name": "rust",
            "version": "2024",
            "mimetype": "text/rust",
            "file_extension": ".rs",
            "pygments_lexer": "rust",
            "codemirror_mode": "rust",
        });
    }
    info
}

/// An error that has no place in the user's code.
pub fn plain_error(name: &str, message: &str) -> ErrorReport {
    ErrorReport { name: name.into(), message: message.into(), ..ErrorReport::default() }
}

/// The reply to a request that cannot be answered as it stands.
pub fn refusal(problem: &str) -> Value {
    with_status(error(&plain_error("ValueError", problem)), "error")
}

pub fn with_status(mut content: Value, status: &str) -> Value {
    content["status"] = status.into();
    content
}

/// The protocol counts code points, and the shell bytes. No position means the end.
pub fn byte_offset(code: &str, position: Option<usize>) -> usize {
    let found = position.and_then(|position| code.char_indices().nth(position));
    found.map_or(code.len(), |(offset, _)| offset)
}

/// The reply that offers `completions` at the byte offset `cursor`.
pub fn completions(code: &str, cursor: usize, completions: &Completions) -> Value {
    let position = |offset| code.char_indices().take_while(|(at, _)| *at < offset).count();
    let (start, end) = (position(completions.start), position(cursor));
    let candidates = completions.candidates.iter();
    let typed = candidates.clone().map(|candidate| {
        let kind = match candidate.kind {
            CandidateKind::Argument => "param",
            CandidateKind::Name => "instance",
            CandidateKind::Keyword => "keyword",
            CandidateKind::Module => "module",
            CandidateKind::Magic => "magic",
            CandidateKind::Key => "dict key",
            CandidateKind::Path => "path",
        };
        json!({ "start": start, "end": end, "text": candidate.text, "type": kind })
    });
    json!({
        "status": "ok",
        "matches": candidates.map(|candidate| &*candidate.text).collect::<Value>(),
        "cursor_start": start,
        "cursor_end": end,
        "metadata": { "_jupyter_types_experimental": typed.collect::<Value>() },
    })
}

pub fn completeness(language: Language, code: &str) -> Value {
    match language.completeness(code) {
        Completeness::Complete => json!({ "status": "complete" }),
        Completeness::Incomplete { indent } => json!({ "status": "incomplete", "indent": indent }),
        Completeness::Invalid => json!({ "status": "invalid" }),
    }
}
