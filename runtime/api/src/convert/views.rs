//! The host arrays that can be lent without a copy.

use crate::{Array, ArrayView, Plain, Result};

/// An array in the caller's memory: a slice or vector of numbers, rows such as `[[1, 2], [3, 4]]`,
/// elements with a shape such as `(&values, [4, 3])`, an [`Array`] or an [`ArrayView`].
pub trait AsArray {
    /// Lends it to `borrower`.
    fn with_view<R>(&self, borrower: impl FnOnce(ArrayView) -> Result<R>) -> Result<R>;
}

macro_rules! views {
    ($([$($generic:tt)*] $rust:ty, $this:ident => $view:expr;)*) => {$(
        impl<$($generic)*> AsArray for $rust {
            fn with_view<R>(&self, borrower: impl FnOnce(ArrayView) -> Result<R>) -> Result<R> {
                let $this = self;
                borrower($view)
            }
        }
    )*};
}
views! {
    [] ArrayView<'_>, view => *view;
    [] Array, array => array.view();
    [T: Plain] [T], values => ArrayView::new(values, &[values.len()])?;
    [T: Plain] Vec<T>, values => ArrayView::new(values, &[values.len()])?;
    [T: Plain, const N: usize] [T; N], values => ArrayView::new(values, &[N])?;
    [T: Plain, const N: usize] [[T; N]], rows =>
        ArrayView::new(rows.as_flattened(), &[rows.len(), N])?;
    [T: Plain, const N: usize] Vec<[T; N]>, rows =>
        ArrayView::new(rows.as_flattened(), &[rows.len(), N])?;
    [T: Plain, const N: usize, const M: usize] [[T; N]; M], rows =>
        ArrayView::new(rows.as_flattened(), &[M, N])?;
}

impl<A: AsArray + ?Sized> AsArray for &A {
    fn with_view<R>(&self, borrower: impl FnOnce(ArrayView) -> Result<R>) -> Result<R> {
        A::with_view(self, borrower)
    }
}

impl<A: AsArray, Shape: AsRef<[usize]>> AsArray for (A, Shape) {
    fn with_view<R>(&self, borrower: impl FnOnce(ArrayView) -> Result<R>) -> Result<R> {
        let (elements, shape) = self;
        elements.with_view(|view| {
            borrower(ArrayView::from_bytes(view.dtype(), shape.as_ref(), view.bytes())?)
        })
    }
}
