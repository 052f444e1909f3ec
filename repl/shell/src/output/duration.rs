//! Lengths of time as text.

/// Three significant digits, in the unit that suits them.
pub fn duration(seconds: f64) -> String {
    let units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)];
    let (unit, size) =
        units.into_iter().find(|(_, size)| seconds >= size * 0.9995).unwrap_or(("ns", 1e-9));
    let amount = seconds / size;
    let decimals = usize::from(amount < 99.95) + usize::from(amount < 9.995);
    format!("{amount:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_have_three_digits() {
        let texts = [0.0, 4.56e-8, 9.999e-4, 0.012345, 125.4].map(super::duration);
        assert_eq!(texts, ["0.00 ns", "45.6 ns", "1.00 ms", "12.3 ms", "125 s"]);
    }
}
