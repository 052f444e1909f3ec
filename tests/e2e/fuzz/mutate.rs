//! Makes cases from seeds, by their structure and by their bytes.

use std::ops::Range;

/// A repetition stops at this size. It is enough for any stack, and for a quadratic loop to show.
const LONGEST: usize = 200_000;
const REPEATS: [usize; 8] = [2, 3, 9, 70, 190, 1000, 20_000, LONGEST];

const NUMBERS: &str = "0 1 2 -1 -2 255 65536 2147483647 2147483648 4294967296 -2147483649 \
    1000000000000 4611686018427387904 9223372036854775807 -9223372036854775808 \
    9223372036854775808 18446744073709551615 340282366920938463463374607431768211456 \
    0.5 -0.0 1e308 1e999 1e-999";
const ODD_TEXT: &str = "\0¦\r¦\r\n¦\n¦\t¦\x0c¦ ¦\\¦\\\n¦\"¦'¦\"\"\"¦é¦日本¦🦀¦\u{feff}¦\u{2028}¦\u{a0}¦\
    \u{301}¦İ¦²¦(¦)¦[¦]¦{¦}¦,¦:¦.¦-¦*¦**¦%¦?¦#¦=¦>>> ¦... ¦```¦None¦null¦True¦()¦[]¦{}¦\"\"¦\\ud800";
const ODD_WORDS: [u64; 10] =
    [0, 1, 0x7f, 0xff, 0xffff, 0x7fff_ffff, 0xffff_ffff, 1 << 62, i64::MAX as u64, u64::MAX];

/// SplitMix64, which never changes, so neither do the cases.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % bound.max(1)
    }

    fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items = Vec::from_iter(items);
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }
}

/// A part of an input. Another of the same kind probably fits in its place.
struct Span {
    kind: u8,
    range: Range<usize>,
}

/// The kind of a number, in text and in CBOR.
const NUMBER: u8 = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Cbor,
    Binary,
}

impl Format {
    fn spans(self, bytes: &[u8]) -> Vec<Span> {
        let mut spans = vec![];
        match self {
            Self::Text => text_spans(bytes, &mut spans),
            Self::Cbor => _ = cbor_spans(bytes, 0, 0, &mut spans),
            Self::Binary => {
                let pieces = (0..bytes.len()).flat_map(|at| [at..at + 1, at..at + 2, at..at + 9]);
                let pieces = pieces.filter(|range| range.end <= bytes.len());
                spans.extend(pieces.map(|range| Span { kind: 1, range }));
            }
        }
        spans
    }
}

/// Tokens, lines, and brackets with what they hold and the name before them.
fn text_spans(text: &[u8], spans: &mut Vec<Span>) {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || *byte >= 0x80;
    let (mut at, mut line, mut name, mut open) = (0, 0, 0, vec![]);
    while let Some(&byte) = text.get(at) {
        let rest = &text[at + 1..];
        let (kind, length) = match byte {
            b'0'..=b'9' => (NUMBER, rest.iter().take_while(|it| is_word(it)).count()),
            _ if is_word(&byte) => (b'a', rest.iter().take_while(|it| is_word(it)).count()),
            b'"' => (b'"', rest.iter().take(40).position(|it| *it == b'"').map_or(0, |it| it + 1)),
            _ => (b'+', 0),
        };
        let end = at + 1 + length;
        match byte {
            b' ' => {}
            b'\n' => spans.push(Span { kind: byte, range: std::mem::replace(&mut line, end)..end }),
            b'(' | b'[' | b'{' => open.push(name),
            b')' | b']' | b'}' => {
                spans.extend(open.pop().map(|start| Span { kind: b'(', range: start..end }))
            }
            _ => spans.push(Span { kind, range: at..end }),
        }
        if kind != b'a' && byte != b'.' {
            name = end;
        }
        at = end;
    }
}

/// The item at `start` and those inside it. Returns its end.
fn cbor_spans(bytes: &[u8], start: usize, depth: usize, spans: &mut Vec<Span>) -> Option<usize> {
    let head = *bytes.get(start).filter(|_| depth < 100)?;
    let (major, small) = (head >> 5, head & 31);
    let mut end = start + 1 + if (24..28).contains(&small) { 1 << (small - 24) } else { 0 };
    let wide = bytes.get(start + 1..end)?.iter().fold(0, |sum, &byte| sum << 8 | byte as usize);
    let count = if small < 24 { small as usize } else { wide };
    match major {
        2 | 3 => end = end.checked_add(count).filter(|end| *end <= bytes.len())?,
        4 | 5 => {
            for _ in 0..count.checked_mul(major as usize - 3)? {
                end = cbor_spans(bytes, end, depth + 1, spans)?;
            }
        }
        _ => {}
    }
    spans.push(Span { kind: major, range: start..end });
    Some(end)
}

/// Valid inputs of one parser.
pub struct Corpus {
    format: Format,
    seeds: Vec<Vec<u8>>,
}

impl Corpus {
    pub fn new(format: Format, seeds: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        let seeds: Vec<_> = seeds.into_iter().map(Into::into).collect();
        assert!(!seeds.is_empty(), "there are no seeds");
        Self { format, seeds }
    }

    pub fn case(&self, number: u64) -> Vec<u8> {
        let random = &mut Random(number.wrapping_mul(0x2545_f491_4f6c_dd1d));
        let mut case = random.pick(&self.seeds).unwrap().clone();
        for _ in 0..random.pick([1, 1, 1, 2, 2, 4]).unwrap() {
            if let Some((range, bytes)) = self.edit(&case, random) {
                case.splice(range, bytes);
            }
            if case.len() > LONGEST / 2 {
                break;
            }
        }
        case
    }

    /// A part of `case`, and what to put in its place.
    fn edit(&self, case: &[u8], random: &mut Random) -> Option<(Range<usize>, Vec<u8>)> {
        let spans = self.format.spans(case);
        let Span { kind, range } = random.pick(&spans)?;
        let (range, at) = (range.clone(), random.below(case.len()));
        let repeats = random.pick(REPEATS)?;
        Some(match random.below(16) {
            0..=4 => {
                let donor =
                    if random.below(2) == 0 { case } else { &random.pick(&self.seeds)?[..] };
                let alike = self.format.spans(donor).into_iter().filter(|it| it.kind == *kind);
                (range, donor[random.pick(alike)?.range].to_vec())
            }
            5..=7 => match random.pick(spans.iter().filter(|it| it.kind == NUMBER)) {
                Some(number) => (number.range.clone(), self.odd_number(random)?),
                None => {
                    let number = self.odd_number(random)?;
                    (at..case.len().min(at + number.len()), number)
                }
            },
            8 => (range, vec![]),
            // One span, or a few in a row, such as an operator and its operand.
            9 | 10 => {
                let ends = spans.iter().map(|it| it.range.end).filter(|end| *end >= range.end);
                let range = range.start..random.pick(ends.take(3))?;
                (range.clone(), case[range.clone()].repeat(repeats.min(LONGEST / range.len())))
            }
            // What surrounds a span, around itself.
            11 | 12 => {
                let is_around =
                    |it: &&Span| it.range.start <= range.start && range.end < it.range.end;
                let outer = match self.format {
                    Format::Binary => {
                        return Some((at..at, case[range].repeat(repeats.min(20_000))));
                    }
                    _ => random.pick(spans.iter().filter(is_around).take(2))?.range.clone(),
                };
                let (before, after) =
                    (&case[outer.start..range.start], &case[range.end..outer.end]);
                let repeats = repeats.min(LONGEST / (before.len() + after.len()));
                (
                    outer,
                    [before.repeat(repeats), case[range].to_vec(), after.repeat(repeats)].concat(),
                )
            }
            13 if self.format == Format::Text => {
                let place = random.pick([at..at, range.start..range.start, range])?;
                (place, random.pick(ODD_TEXT.split('¦'))?.into())
            }
            13 | 14 => (at..at + 1, vec![case[at] ^ (1 << random.below(8))]),
            _ => (at..case.len(), vec![]),
        })
    }

    fn odd_number(&self, random: &mut Random) -> Option<Vec<u8>> {
        let word = random.pick(ODD_WORDS)?;
        Some(match self.format {
            Format::Text => random.pick(NUMBERS.split(' '))?.into(),
            Format::Cbor => [&[random.pick([0x1b, 0x1b, 0x3b])?][..], &word.to_be_bytes()].concat(),
            Format::Binary => random.pick([word.to_le_bytes(), word.to_be_bytes()])?.to_vec(),
        })
    }
}
