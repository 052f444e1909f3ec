//! A cell as it was typed: its commands, its statements, and the variables that they declare.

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
            statements.push(Statement { range: range(node.text_range()), kind });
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
        let syntax_error = syntax_error.map(|error| Diagnostic {
            message: match error.to_string().replace("R_CURLY", "`}`").replace("R_PAREN", "`)`") {
                message if message.contains("an item") => "unexpected closing delimiter".to_owned(),
                message => message.replace("R_BRACK", "`]`").replace("SEMICOLON", "`;`"),
            },
            places: vec![Place::new(&name, &text, range(error.range()))],
            ..Diagnostic::default()
        });
        // What does not parse goes to rustc as it is.
        if syntax_error.is_some() {
            statements = vec![Statement { range: start..text.len(), kind: Kind::Other }];
            (tries, untyped) = (vec![], vec![]);
        }
        Self { name, text, commands, statements, tries, untyped, syntax_error }
    }

    pub fn place(&self, range: Range<usize>) -> Place {
        Place::new(&self.name, &self.text, range)
    }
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
