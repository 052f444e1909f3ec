//! `time_evaluator` and its result.

use crate::errors::raise;
use meshell_lang::prelude::*;
use std::time::{Duration, Instant};

/// How long a cooldown sleeps between two looks for an interrupt.
const NAP: Duration = Duration::from_millis(10);

/// `time_evaluator(func_name, dev, ...)`. `find` gives the function of a name.
pub fn time_evaluator(args: Args, find: impl FnOnce(&str) -> Result<Value>) -> Result<Value> {
    let [name, device, number, repeat, least, cooldown, between, before] = args.bind([
        "func_name",
        "dev",
        "number?",
        "repeat?",
        "min_repeat_ms?",
        "cooldown_interval_ms?",
        "repeats_to_cooldown?",
        "f_preproc?",
    ])?;
    device.get::<&crate::numpy::DeviceObject>()?;
    if !before.or("")?.is_empty() {
        return Err(unsupported("f_preproc"));
    }
    let (number, repeat, between): (usize, usize, usize) =
        (number.or(10)?, repeat.or(1)?, between.or(1)?);
    if [number, repeat, between].contains(&0) {
        return Err(value_error("number, repeat and repeats_to_cooldown must be at least 1"));
    }
    let milliseconds = |arg: Arg| arg.or(0usize).map(|count| Duration::from_millis(count as u64));
    let (least, cooldown) = (milliseconds(least)?, milliseconds(cooldown)?);
    let function = find(name.get()?)?;
    Ok(Value::closure("evaluator", move |interp, args| {
        args.bind_keywords([])?;
        let run = || interp.call(&function, args.positional).map(drop);
        // The first call warms the caches, and is not counted.
        run()?;
        let finish = || crate::gpu::finish(interp).map_err(raise);
        finish()?;
        let mut seconds = vec![];
        for round in 1..=repeat {
            let (start, mut calls) = (Instant::now(), 0);
            while calls == 0 || start.elapsed() < least {
                for _ in 0..number {
                    meshell_tensor::check_interrupt().map_err(raise)?;
                    run()?;
                }
                finish()?;
                calls += number;
            }
            seconds.push(start.elapsed().as_secs_f64() / calls as f64);
            let start = Instant::now();
            while round % between == 0 && round < repeat && start.elapsed() < cooldown {
                meshell_tensor::check_interrupt().map_err(raise)?;
                std::thread::sleep(NAP.min(cooldown));
            }
        }
        Ok(Value::object(BenchmarkResult(seconds)))
    }))
}

/// The seconds that one call took in each round. There is at least one.
struct BenchmarkResult(Vec<f64>);

impl BenchmarkResult {
    fn statistics(&self) -> [(&'static str, f64); 5] {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        let mean = sorted.iter().sum::<f64>() / count as f64;
        let squares = sorted.iter().map(|time| (time - mean).powi(2)).sum::<f64>();
        [
            ("mean", mean),
            ("median", sorted[count / 2].midpoint(sorted[(count - 1) / 2])),
            ("max", sorted[count - 1]),
            ("min", sorted[0]),
            ("std", (squares / count as f64).sqrt()),
        ]
    }
}

impl Object for BenchmarkResult {
    fn native_type(&self) -> &'static NativeType {
        static RESULT: NativeType = NativeType::new("tvm.runtime.module.BenchmarkResult");
        &RESULT
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        Ok(match name {
            "results" => Some(Value::tuple(self.0.iter().copied())),
            _ => self.statistics().iter().find(|(known, _)| *known == name).map(|it| it.1.into()),
        })
    }

    fn attr_names(&self) -> Vec<String> {
        self.statistics().iter().map(|(name, _)| *name).chain(["results"]).map(Into::into).collect()
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        let fields = self.statistics().map(|(name, seconds)| format!("{name}={seconds:.3e}"));
        Ok(format!("BenchmarkResult({})", fields.join(", ")))
    }

    fn str(&self, _: &Interp) -> Result<String> {
        let names = self.statistics().map(|(name, _)| format!("{:>12}", format!("{name} (ms)")));
        let times = self.statistics().map(|(_, seconds)| format!("{:12.4}", seconds * 1e3));
        Ok(format!("Execution time summary:\n{}\n{}", names.concat(), times.concat()))
    }
}
