//! Literals that have the form of a call. They are not in the table, and take no operands.

use super::table::{DTYPE, operator};
use super::{Argument, Call, Operator};
use crate::Type;
use crate::relax::{Expr, ExprKind, Scalar};
use meshell_api::DType;
use std::sync::Arc;

static ARRAY: Operator = operator("const", &[], |_| Ok(Type::Any));
static DATA_TYPE: Operator = operator("dtype", &[DTYPE], |_| Ok(Type::Any));
static NULL: Operator = operator("null_value", &[], |_| Ok(Type::Any));

impl Call {
    pub(in crate::relax) fn array(elements: Arc<[Scalar]>) -> Self {
        Self { operator: &ARRAY, arguments: vec![], elements: Some(elements) }
    }

    pub(in crate::relax) fn data_type(dtype: DType) -> Self {
        Self { operator: &DATA_TYPE, arguments: vec![Argument::DType(dtype)], elements: None }
    }

    pub(in crate::relax) fn null() -> Self {
        Self { operator: &NULL, arguments: vec![], elements: None }
    }

    /// Whether it is an `R.const` with axes, an `R.dtype` or an `R.null_value`, and so computes
    /// nothing.
    pub fn is_literal(&self) -> bool {
        [&ARRAY, &DATA_TYPE, &NULL].into_iter().any(|it| std::ptr::eq(it, self.operator))
    }
}

impl Expr {
    fn literal(&self, operator: &Operator) -> Option<&Call> {
        let ExprKind::Call(call) = self.kind() else { return None };
        std::ptr::eq(call.operator, operator).then_some(call)
    }

    /// The elements, in row-major order, of a constant tensor that has axes.
    pub fn elements(&self) -> Option<&Arc<[Scalar]>> {
        self.literal(&ARRAY)?.elements.as_ref()
    }

    /// The value of an `R.dtype(...)`.
    pub fn as_dtype(&self) -> Option<DType> {
        self.literal(&DATA_TYPE)?.dtype("dtype")
    }

    /// Whether it is `R.null_value()`.
    pub fn is_null(&self) -> bool {
        self.literal(&NULL).is_some()
    }
}
