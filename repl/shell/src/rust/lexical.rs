//! Where Rust's literals and comments end, for the editor and for worker functions.
//!
//! Each function takes text that starts with its token, and gives `None` if that has no end.

/// The length of a string or a character, which starts with `quote`.
pub fn quoted(text: &str, quote: u8) -> Option<usize> {
    let mut at = 1;
    loop {
        match *text.as_bytes().get(at)? {
            byte if byte == quote => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// Whether `text` starts with a raw string, such as `r#"..."#`.
pub fn is_raw_string(text: &str) -> bool {
    let mut afters = ["r", "br", "cr"].into_iter().filter_map(|prefix| text.strip_prefix(prefix));
    afters.any(|after| after.trim_start_matches('#').starts_with('"'))
}

/// The length of a raw string.
pub fn raw_string(text: &str) -> Option<usize> {
    let (opening, inside) = text.split_once('"')?;
    let closing = format!("\"{}", opening.trim_start_matches(char::is_alphabetic));
    Some(opening.len() + 1 + inside.find(&closing)? + closing.len())
}

/// The length of a `/* */` comment, with those nested in it.
pub fn block_comment(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at + 2, depth + 1),
            b"*/" => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}
