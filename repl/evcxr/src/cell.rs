//! A cell as it was typed: its commands, its statements, and the variables that they declare.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use ra_ap_syntax::ast::{self, HasName};
use ra_ap_syntax::{AstNode, Edition, SourceFile, SyntaxKind, SyntaxNode, TextRange};

use crate::protocol::{Diagnostic, Place};

const OPENING: &str = "fn f(){";

/// The macros whose arguments are expressions that they neither quote nor put off.
const PLAIN_MACROS: [&str; 10] = [
    "assert_eq",
    "assert_ne",
    "eprint",
    "eprintln",
    "format",
    "print",
    "println",
    "vec",
    "write",
    "writeln",
];

pub struct Cell {
    pub name: String,
    pub text: String,
    /// The lines such as `:dep regex` with which it starts.
    pub commands: Vec<Range<usize>>,
    pub statements: Vec<Statement>,
    /// Each `expression?` that would end the cell.
    pub tries: Vec<Range<usize>>,
    /// The variables whose types are not written out.
    pub untyped: Vec<Variable>,
    /// What the parser here makes of it. rustc's errors are better, if they lie in the cell.
    pub syntax_error: Option<Diagnostic>,
}

pub struct Statement {
    pub range: Range<usize>,
    pub kind: Kind,
    /// What evcxr is given in front of it.
    pub lead: String,
}

#[derive(PartialEq)]
pub enum Kind {
    /// With its name, if it has one that can be part of a type.
    Item(Option<String>),
    /// The expression whose value is shown.
    Value,
    /// A last `let` without its semicolon.
    OpenLet,
    Other,
}

pub struct Variable {
    pub name: String,
    pub is_mut: bool,
    pub range: Range<usize>,
    /// The index of its `let`.
    pub statement: usize,
    /// Whether `: Type` can follow its name.
    pub stands_alone: bool,
}

impl Cell {
    pub fn new(name: String, text: String) -> Self {
        let (mut commands, mut start) = (vec![], 0);
        for line in text.split_inclusive('\n') {
            let code = line.trim();
            if code.starts_with(':') && !code.starts_with("::") {
                let first = start + line.len() - line.trim_start().len();
                commands.push(first..first + code.len());
            } else if !code.is_empty() && !code.starts_with("//") {
                break;
            }
            start += line.len();
        }
        let parsed =
            SourceFile::parse(&format!("{OPENING}{}\n}}", &text[start..]), Edition::Edition2024);
        let offset = |at: usize| ((at + start).saturating_sub(OPENING.len())).min(text.len());
        let range = |range: TextRange| offset(range.start().into())..offset(range.end().into());
        let body = parsed.syntax_node().descendants().find(|it| it.kind() == SyntaxKind::STMT_LIST);
        let nodes: Vec<_> = body.iter().flat_map(SyntaxNode::children).collect();

        let (mut statements, mut tries, mut untyped) = (vec![], vec![], vec![]);
        for (index, node) in nodes.iter().enumerate() {
            find_tries(node, &range, &mut tries);
            let kind = kind_of(node, index + 1 == nodes.len());
            let lead = lead_of(node, &nodes[..index]);
            statements.push(Statement { range: range(node.text_range()), kind, lead });
            for (pattern, stands_alone) in
                ast::LetStmt::cast(node.clone()).iter().flat_map(bindings)
            {
                let Some(name) = pattern.name() else { continue };
                let (range, name) = (range(name.syntax().text_range()), name.to_string());
                let is_mut = pattern.mut_token().is_some() && pattern.ref_token().is_none();
                untyped.push(Variable { name, is_mut, range, statement: index, stands_alone });
            }
        }
        let is_open_let = statements.last().is_some_and(|last| last.kind == Kind::OpenLet);
        let errors = parsed.errors();
        let syntax_error = errors.first().filter(|_| errors.len() > usize::from(is_open_let));
        let syntax_error = syntax_error.map(|error| {
            let (message, at) = unmatched_delimiter(&parsed.syntax_node())
                .unwrap_or_else(|| (in_plain_words(&error.to_string()), error.range()));
            let places = vec![Place::new(&name, &text, range(at))];
            Diagnostic { message, places, ..Diagnostic::default() }
        });
        // What does not parse goes to rustc as it is.
        if syntax_error.is_some() {
            let (range, lead) = (start..text.len(), String::new());
            statements = vec![Statement { range, kind: Kind::Other, lead }];
            (tries, untyped) = (vec![], vec![]);
        }
        Self { name, text, commands, statements, tries, untyped, syntax_error }
    }

    pub fn place(&self, range: Range<usize>) -> Place {
        Place::new(&self.name, &self.text, range)
    }
}

/// The first bracket without a partner. The parser would blame some later token.
fn unmatched_delimiter(root: &SyntaxNode) -> Option<(String, TextRange)> {
    let typed = OPENING.len()..usize::from(root.text_range().end()) - 1;
    let tokens = root.descendants_with_tokens().filter_map(|it| it.into_token());
    let mut open = vec![];
    for token in tokens.filter(|it| typed.contains(&usize::from(it.text_range().start()))) {
        match token.text() {
            "(" => open.push((")", token.text_range())),
            "[" => open.push(("]", token.text_range())),
            "{" => open.push(("}", token.text_range())),
            text @ (")" | "]" | "}") if open.pop().is_none_or(|(closing, _)| closing != text) => {
                return Some((
                    format!("unexpected closing delimiter `{text}`"),
                    token.text_range(),
                ));
            }
            _ => {}
        }
    }
    open.pop().map(|(closing, at)| (format!("unclosed delimiter: `{closing}` is missing"), at))
}

fn in_plain_words(message: &str) -> String {
    let names =
        [("R_CURLY", "}"), ("R_PAREN", ")"), ("R_BRACK", "]"), ("SEMICOLON", ";"), ("COMMA", ",")];
    let spell =
        |text: String, (name, token): (&str, &str)| text.replace(name, &format!("`{token}`"));
    names.into_iter().fold(message.to_owned(), spell)
}

fn kind_of(node: &SyntaxNode, is_last: bool) -> Kind {
    match ast::Item::cast(node.clone()) {
        Some(ast::Item::Fn(_) | ast::Item::MacroRules(_)) => Kind::Item(None),
        Some(_) => Kind::Item(node.children().find_map(ast::Name::cast).map(|it| it.to_string())),
        None if ast::Attr::can_cast(node.kind()) => Kind::Item(None),
        None if is_last && ast::Expr::can_cast(node.kind()) => Kind::Value,
        None => match ast::LetStmt::cast(node.clone()) {
            Some(last) if is_last && last.semicolon_token().is_none() => Kind::OpenLet,
            _ => Kind::Other,
        },
    }
}

/// evcxr keeps items by their names, and writes them out in any order.
fn lead_of(node: &SyntaxNode, earlier: &[SyntaxNode]) -> String {
    let is_export =
        |it: SyntaxNode| it.kind() == SyntaxKind::ATTR && it.to_string().contains("macro_export");
    let is_named = |it: &SyntaxNode| {
        it.kind() != SyntaxKind::MACRO_RULES
            && it.children().any(|it| it.kind() == SyntaxKind::NAME)
    };
    match node.kind() {
        // An exported macro can be used above its definition.
        SyntaxKind::MACRO_RULES if !node.children().any(is_export) => "#[macro_export] ".to_owned(),
        // An `impl` is replaced with the named item before it. Without one, it would last for ever.
        SyntaxKind::IMPL if !earlier.iter().any(is_named) => {
            format!("mod meshell_impl_{:x} {{}}\n", impl_key(node))
        }
        _ => String::new(),
    }
}

/// The same for two versions of one `impl`: its header, and its first name unless it is a trait's.
fn impl_key(node: &SyntaxNode) -> u64 {
    let is_of_trait = node.children_with_tokens().any(|it| it.kind() == SyntaxKind::FOR_KW);
    let mut hasher = DefaultHasher::new();
    for part in node.children().filter(|it| it.kind() != SyntaxKind::ATTR) {
        let text = match part.kind() {
            SyntaxKind::ASSOC_ITEM_LIST if is_of_trait => None,
            SyntaxKind::ASSOC_ITEM_LIST => {
                part.descendants().find(|it| it.kind() == SyntaxKind::NAME)
            }
            _ => Some(part),
        };
        text.map(|it| it.to_string().replace(char::is_whitespace, "")).hash(&mut hasher);
    }
    hasher.finish()
}

/// The names that `statement` binds without a whole type, and whether each is all of its pattern.
fn bindings(statement: &ast::LetStmt) -> Vec<(ast::IdentPat, bool)> {
    let (Some(pattern), Some(_)) = (statement.pat(), statement.initializer()) else {
        return vec![];
    };
    let has_gap =
        |ty: ast::Type| ty.syntax().descendants().any(|it| it.kind() == SyntaxKind::INFER_TYPE);
    match (&pattern, statement.ty().map(has_gap)) {
        (ast::Pat::IdentPat(_), Some(false)) => vec![],
        (ast::Pat::IdentPat(name), None) if name.ref_token().is_none() && name.pat().is_none() => {
            vec![(name.clone(), true)]
        }
        _ => {
            // `None` and constants look like names.
            let is_variable =
                |name: &ast::IdentPat| !name.to_string().starts_with(char::is_uppercase);
            let names = pattern.syntax().descendants().filter_map(ast::IdentPat::cast);
            names.filter(is_variable).map(|name| (name, false)).collect()
        }
    }
}

/// Adds the `?` expressions in `node` that belong to no function, closure or async block.
fn find_tries(
    node: &SyntaxNode,
    range: &dyn Fn(TextRange) -> Range<usize>,
    found: &mut Vec<Range<usize>>,
) {
    if let Some(call) = ast::MacroCall::cast(node.clone()) {
        let is_plain = call.path().is_some_and(|path| PLAIN_MACROS.contains(&&*path.to_string()));
        let Some(arguments) = call.token_tree().filter(|_| is_plain) else { return };
        let (text, start) = (arguments.to_string(), range(arguments.syntax().text_range()).start);
        let Some(inside) = text.get(1..text.len().saturating_sub(1)) else { return };
        let parsed = SourceFile::parse(&format!("{OPENING}[{inside}]}}"), Edition::Edition2024);
        let offset = |at: usize| (at + start).saturating_sub(OPENING.len());
        let array =
            parsed.syntax_node().descendants().find(|it| it.kind() == SyntaxKind::ARRAY_EXPR);
        if let Some(array) = array.filter(|_| parsed.errors().is_empty()) {
            find_tries(&array, &|it| offset(it.start().into())..offset(it.end().into()), found);
        }
        return;
    }
    let is_async = ast::BlockExpr::cast(node.clone()).is_some_and(|it| it.async_token().is_some());
    if is_async || ast::Item::can_cast(node.kind()) || node.kind() == SyntaxKind::CLOSURE_EXPR {
        return;
    }
    node.children().for_each(|child| find_tries(&child, range, found));
    if node.kind() == SyntaxKind::TRY_EXPR {
        found.push(range(node.text_range()));
    }
}

/// `text` with its open brackets closed. In what evcxr analyses, an unfinished function would
/// otherwise swallow the items and `use` lines that follow it.
pub fn closed(text: &str) -> String {
    let mut closers = vec![];
    let tree = SourceFile::parse(text, Edition::Edition2024).syntax_node();
    for element in tree.descendants_with_tokens() {
        match element.kind() {
            SyntaxKind::L_PAREN => closers.push(')'),
            SyntaxKind::L_BRACK => closers.push(']'),
            SyntaxKind::L_CURLY => closers.push('}'),
            SyntaxKind::R_PAREN | SyntaxKind::R_BRACK | SyntaxKind::R_CURLY => _ = closers.pop(),
            _ => {}
        }
    }
    text.chars().chain(closers.into_iter().rev()).collect()
}
