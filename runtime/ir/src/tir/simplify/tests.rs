use crate::tir::{Expr, Op, Var};
use meshell_api::DType::Int64;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    fn number(&mut self) -> Expr {
        let numbers = [-5, -2, -1, 1, 2, 2, 3, 4, 4, 6, 8, 12, 24];
        Expr::int(numbers[self.below(numbers.len())], Int64).unwrap()
    }

    fn expr(&mut self, vars: &[Var], depth: usize) -> Expr {
        use Op::{Add, Div, FloorDiv, FloorMod, Max, Min, Mod, Mul, Sub};
        if depth == 0 {
            return vars[self.below(vars.len())].clone().into();
        }
        let ops = [Add, Add, Sub, Mul, Mul, FloorDiv, FloorDiv, FloorMod, FloorMod];
        let op = match self.below(6) {
            0 => [Min, Max, Div, Mod][self.below(4)],
            _ => ops[self.below(ops.len())],
        };
        let left = self.expr(vars, depth - 1);
        let right = match self.below(if matches!(op, Add | Sub) { 2 } else { 5 }) {
            0 => {
                let depth = self.below(depth);
                self.expr(vars, depth)
            }
            _ => self.number(),
        };
        Expr::binary(op, left.clone(), right).unwrap_or(left)
    }
}

/// `None` where it divides by zero.
fn value(expr: &Expr, vars: &[Var], values: &[i128]) -> Option<i128> {
    let known = expr.rewrite(&mut |part| {
        let place = vars.iter().position(|var| part.as_var() == Some(var))?;
        Expr::int(values[place], Int64).ok()
    });
    known.ok()?.as_int()
}

#[test]
fn simplifying_keeps_the_value() {
    let vars = ["i", "j"].map(|name| Var::new(name, Int64));
    let (mut random, mut compared) = (Random(1), 0);
    for case in 0..3000 {
        let original = random.expr(&vars, 2 + case % 5);
        let simple = original.simplified().unwrap();
        for _ in 0..6 {
            let values = [(); 2].map(|()| random.below(81) as i128 - 40);
            let Some(wanted) = value(&original, &vars, &values) else { continue };
            let found = value(&simple, &vars, &values);
            assert_eq!(found, Some(wanted), "{original} became {simple}, at {values:?}");
            compared += 1;
        }
    }
    assert!(compared > 15_000, "only {compared} values were compared");
}

#[test]
fn digits_join_again() {
    let index = Expr::from(Var::new("i", Int64));
    let high = index.clone().with(Op::FloorDiv, 4).unwrap().with(Op::Mul, 4).unwrap();
    let sum = Expr::binary(Op::Add, index.clone().with(Op::FloorMod, 4).unwrap(), high).unwrap();
    assert_eq!(sum.simplified().unwrap(), index);
}

#[test]
fn constants_that_would_overflow_are_left_apart() {
    let index = Expr::from(Var::new("i", Int64));
    let huge = index.with(Op::Mul, 1 << 40).unwrap().with(Op::Mul, 1 << 40).unwrap();
    assert_eq!(huge.simplified().unwrap(), huge);
}
