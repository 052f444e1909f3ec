//! `meshell bench`: what it reports, never how fast that is.

use serde_json::Value;

use crate::support::{meshell, run};

#[test]
fn every_test_is_checked_and_has_its_bus_bandwidth() {
    let options = ["bench", "--json", "--seconds", "0", "--sizes", "4,100K", "--session"];
    let finished = run(meshell(&options).arg("di.ThreadedSession(4)"));
    let report: Value = serde_json::from_str(finished.success()).unwrap();
    assert_eq!((&report["workers"], &report["ccl"]), (&4.into(), &"cpu".into()));
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 15);
    assert!(rows.iter().all(|row| row["wrong"] == 0));
    for (test, factor) in [("allreduce", 1.5), ("allgather", 0.75), ("broadcast", 1.0)] {
        let row = rows.iter().rfind(|row| row["test"] == test).unwrap();
        let number = |key: &str| row[key].as_f64().unwrap();
        let expected = factor * 102_400.0 / number("time_us") / 1e3;
        assert!((number("busbw_gbps") / expected - 1.0).abs() < 1e-9, "{row}");
    }
}

#[test]
fn bad_options_are_refused_before_measuring() {
    run(&mut meshell(&["bench", "--sizes", "1T"])).assert_error(2, "such as 512");
    run(&mut meshell(&["bench", "reduce"])).assert_error(2, "allreduce");
    run(&mut meshell(&["bench", "--sizes", "999999G"])).assert_error(1, "MemoryError");
    run(&mut meshell(&["bench", "--session", "7"])).assert_error(1, "TypeError");
}
