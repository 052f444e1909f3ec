//! The source text of a step and of its operands, for a report.

use meshell_lang::ast::Expr;
use meshell_lang::prelude::*;
use meshell_lang::{Ranged, Step, StepKind, parse_expression};

pub struct Wording {
    pub code: String,
    /// One for each operand.
    pub operands: Vec<String>,
}

impl Wording {
    /// For the step that is running, which is called `name`.
    pub fn of(interp: &Interp, step: &Step, name: &str) -> Self {
        let code = interp.location().and_then(|at| Some(at.source.text().get(at.span)?.to_owned()));
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let written = code.and_then(|code| {
            let operands = operands(&code, step).filter(|all| all.len() == step.operands.len())?;
            Some(Self {
                code: one_line(&code),
                operands: operands.iter().map(|it| one_line(it)).collect(),
            })
        });
        written.unwrap_or_else(|| {
            let first = usize::from(step.kind != StepKind::Call);
            let operands = (first..first + step.operands.len()).map(|at| format!("input {at}"));
            let code = if name.is_empty() { "the call" } else { name };
            Self { code: code.to_owned(), operands: operands.collect() }
        })
    }
}

fn operands(code: &str, step: &Step) -> Option<Vec<String>> {
    match step.kind {
        StepKind::StoreItem => return Some([code, "index", "value"].map(String::from).to_vec()),
        StepKind::InPlace => {
            let symbol = step.name.split(' ').next()?;
            let (target, value) = code.split_once(&format!("{symbol}="))?;
            return Some(vec![target.to_owned(), value.to_owned()]);
        }
        _ => {}
    }
    // In brackets, it may run over several lines.
    let code = format!("({code})");
    let parsed = parse_expression(&code).ok()?;
    let parts: Vec<&Expr> = match parsed.expr() {
        Expr::BinOp(both) => vec![&both.left, &both.right],
        Expr::Call(call) => {
            let first = call.func.as_attribute_expr().map_or(&*call.func, |method| &method.value);
            let keywords = call.arguments.keywords.iter().map(|keyword| &keyword.value);
            [first].into_iter().chain(&call.arguments.args).chain(keywords).collect()
        }
        _ => return None,
    };
    Some(parts.into_iter().map(|part| code[part.range()].to_owned()).collect())
}
