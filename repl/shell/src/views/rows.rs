//! The pieces that every table of workers shares.

use meshell_api::{Device, text};

/// A table shows at most about this many rows, besides those that need attention.
const ROWS: usize = 16;
const HEAD: usize = 6;
const TAIL: usize = 3;

/// The indices of `items` in classes of equal ones, ordered by their first members.
pub fn fold<T>(items: &[T], equal: impl Fn(&T, &T) -> bool) -> Vec<Vec<usize>> {
    let mut classes: Vec<Vec<usize>> = vec![];
    for (index, item) in items.iter().enumerate() {
        match classes.iter_mut().find(|class| equal(&items[class[0]], item)) {
            Some(class) => class.push(index),
            None => classes.push(vec![index]),
        }
    }
    classes
}

/// The rows of a long table in runs: `Ok` is a row to show, and `Err` a run to leave out.
/// The first and last few always show, and so does each that `must_show` picks.
pub fn elide<T>(rows: &[T], must_show: impl Fn(&T) -> bool) -> Vec<Result<&T, &[T]>> {
    let shown: Vec<bool> = (rows.iter().enumerate())
        .map(|(at, row)| {
            rows.len() <= ROWS || at < HEAD || at + TAIL >= rows.len() || must_show(row)
        })
        .collect();
    let (mut runs, mut rest) = (vec![], rows);
    for run in shown.chunk_by(|a, b| a == b) {
        let (these, later) = rest.split_at(run.len());
        if run[0] || run.len() == 1 {
            runs.extend(these.iter().map(Ok));
        } else {
            runs.push(Err(these));
        }
        rest = later;
    }
    runs
}

/// `0-3, 6` for ascending ids, or `0, 2, ..., 62` for many at even steps.
pub fn ids(ids: &[usize]) -> String {
    match ids {
        [first, second, _, _, .., last]
            if second - first > 1
                && ids.windows(2).all(|two| two[1] - two[0] == second - first) =>
        {
            format!("{first}, {second}, ..., {last}")
        }
        _ => text::ranges(ids),
    }
}

/// `cpu:0-3`, or `cpu:0 cuda:1-2` for devices of several kinds.
pub fn devices(devices: &[Device]) -> String {
    let of_one_kind = |class: Vec<usize>| {
        let mut indices: Vec<usize> =
            class.iter().map(|&at| devices[at].index() as usize).collect();
        // GPUs stay in the order of their workers, which `init_ccl` may have made any.
        if let Device::Cpu(_) = devices[class[0]] {
            indices.sort_unstable();
        }
        let mut seen = std::collections::HashSet::new();
        indices.retain(|&index| seen.insert(index));
        let runs = indices.chunk_by(|a, b| a < b).map(ids).collect::<Vec<_>>();
        format!("{}:{}", devices[class[0]].kind(), runs.join(", "))
    };
    let kinds = fold(devices, |a, b| a.kind() == b.kind());
    kinds.into_iter().map(of_one_kind).collect::<Vec<_>>().join(" ")
}

/// A statistic in four significant digits; whole numbers of moderate size stay exact.
pub fn number(value: f64) -> String {
    let size = value.abs();
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    if value.is_nan() {
        "nan".to_owned()
    } else if value.is_infinite() || (value.fract() == 0.0 && size < 1e10) {
        value.to_string()
    } else if (1e-4..1e6).contains(&size) {
        let decimals = (3 - size.log10().floor() as i32).max(1) as usize;
        trimmed(&format!("{value:.decimals$}"))
    } else {
        let scientific = format!("{value:.3e}");
        let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
        format!("{}e{:+03}", trimmed(digits), exponent.parse().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits() {
        let values = [0.0, 1200.0, 0.5, -1.23456, 9.99999, 12345.67, 0.000123456, 1.5e-7, 3e38];
        let expected = "0 1200 0.5 -1.235 10 12345.7 0.0001235 1.5e-07 3e+38";
        assert_eq!(values.map(number).join(" "), expected);
    }

    #[test]
    fn regular_ids_are_abbreviated() {
        assert_eq!(ids(&[0, 2, 4, 6, 8]), "0, 2, ..., 8");
        assert_eq!(ids(&[0, 2, 4, 6, 9]), "0, 2, 4, 6, 9");
        assert_eq!(devices(&[Device::Cpu(1), Device::Cuda(0), Device::Cpu(0)]), "cpu:0-1 cuda:0");
    }
}
