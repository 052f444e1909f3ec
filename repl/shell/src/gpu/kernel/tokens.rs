//! Just enough of C++'s tokens to find the kernels of a cell.

/// A word, a literal, `::`, another sign, or a whole line for the preprocessor.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The offset of its first byte.
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

pub fn is_word(text: &str) -> bool {
    text.starts_with(is_in_word)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The tokens of `source`, without its comments and what `#if 0` leaves out.
pub fn scan(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut start, mut left_out) = (vec![], 0, 0usize);
    while start < source.len() {
        let rest = &source[start..];
        let token = Token { text: &rest[..length(rest)], start };
        start = token.end();
        let directive = token.text.strip_prefix('#').map(|line| texts(&scan_line(line)));
        match (directive.as_deref(), left_out) {
            (Some(["if", "0"]), 0) => left_out = 1,
            (Some(["if" | "ifdef" | "ifndef", ..]), 1..) => left_out += 1,
            (Some(["endif", ..]), 1..) | (Some(["else" | "elif", ..]), 1) => left_out -= 1,
            (_, 0) if !is_blank(token.text) => tokens.push(token),
            _ => {}
        }
    }
    tokens
}

/// The tokens of a directive, after its `#` and before any other.
pub fn scan_line(line: &str) -> Vec<Token<'_>> {
    scan(line.split('#').next().unwrap_or_default())
}

pub fn texts<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().map(|token| token.text).collect()
}

fn is_blank(text: &str) -> bool {
    text.starts_with("//") || text.starts_with("/*") || text.trim().is_empty()
}

/// The bytes of the token or comment that `rest` starts with.
fn length(rest: &str) -> usize {
    let through = |from: usize, end: &str| {
        rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
    };
    match rest.as_bytes() {
        [b'/', b'*', ..] => through(2, "*/"),
        [b'/', b'/', ..] | [b'#', ..] => {
            let mut ends = rest.match_indices('\n').map(|(at, _)| at);
            ends.find(|&at| !rest[..at].ends_with('\\')).unwrap_or(rest.len())
        }
        [b'R', b'"', ..] => {
            let open = through(2, "(");
            through(open, &format!("){}\"", rest[2..open].trim_end_matches('(')))
        }
        [quote @ (b'"' | b'\''), inside @ ..] => {
            let mut escaped = false;
            let end = inside.iter().position(|byte| {
                let ends = !escaped && (byte == quote || *byte == b'\n');
                escaped = !escaped && *byte == b'\\';
                ends
            });
            end.map_or(rest.len(), |at| at + 2)
        }
        [b':', b':', ..] => 2,
        [b'0'..=b'9', ..] => rest.find(|c| !is_in_word(c) && c != '\'').unwrap_or(rest.len()),
        _ if is_word(rest) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
        _ => rest.chars().next().map_or(0, char::len_utf8),
    }
}

/// The index after the bracket that closes the one at `open`, if one does.
pub fn after_group(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0usize;
    let close = tokens[open..].iter().position(|token| {
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0
    });
    close.map(|close| open + close + 1)
}

/// How many pairs of brackets `source` ends inside.
pub fn open_brackets(source: &str) -> usize {
    let tokens = scan(source);
    let count = |signs: [&str; 2]| tokens.iter().filter(|it| signs.contains(&it.text)).count();
    count(["(", "{"]).saturating_sub(count([")", "}"]))
}
