//! `meshell doctor`: what is installed, then a test of this machine against the CPU's results.
//!
//! Each check runs `suite.py` in a new process of this program, so it can crash or hang alone.

mod inventory;
mod trial;

use crate::{Frontend, Outcome, Output, Role, Status, Text, View};
use inventory::{Inventory, Need};
use meshell_api::text;
use std::time::Duration;
use trial::{Patience, Verdict};

const SUITE: &str = include_str!("suite.py");
const KERNEL: &str = concat!("%%cuda\n", include_str!("row_sums.cu"));
/// The report shows this many of one check's failures.
const MOST_FAILURES: usize = 12;

struct Check {
    name: &'static str,
    needs: &'static [Need],
    /// What runs after the suite's definitions.
    cells: &'static [&'static str],
}

const CHECKS: [Check; 11] = {
    use Need::*;
    const fn check(
        name: &'static str,
        needs: &'static [Need],
        cells: &'static [&'static str],
    ) -> Check {
        Check { name, needs, cells }
    }
    [
        check("cpu-operators", &[], &["cpu_operators()"]),
        check("cpu-collectives", &[], &["collectives([])"]),
        check("cpu-primfunc", &[CCompiler], &["compiled('llvm', tvm.cpu())"]),
        check("cpu-one-sided", &[], &["one_sided([])"]),
        check("gpu-copies", &[Gpu, Compiler], &["gpu_copies()"]),
        check("gpu-operators", &[Gpu, Compiler], &["gpu_operators()"]),
        check("gpu-products", &[Gpu, Compiler, Cublas], &["gpu_products()"]),
        check("gpu-primfunc", &[Gpu, Compiler], &["compiled('cuda', tvm.cuda())"]),
        check("gpu-kernel", &[Gpu, Compiler], &[KERNEL, "cuda_cell(row_sums)"]),
        check("gpu-collectives", &[Gpu, Compiler, Nccl], &["gpu_collectives()"]),
        check("gpu-one-sided", &[Gpu, Compiler, Nccl, Nvshmem, Linker], &["one_sided(gpus())"]),
    ]
};

/// The checks' names, in the order in which they run.
pub fn check_names() -> impl Iterator<Item = &'static str> {
    CHECKS.iter().map(|check| check.name)
}

/// Shows the report as it grows. It runs the checks in `only`, or all if that is empty, and gives
/// each of their steps the time `limit`. This program has to be `meshell`.
pub fn run(
    only: &[String],
    limit: Duration,
    frontend: &dyn Frontend,
    interrupted: &dyn Fn() -> bool,
) -> Outcome {
    let show = |view: View| frontend.output(Output::Display(view));
    let line = |role, name: &str, word: &str, detail: &str| {
        let text = Text::new(Role::Plain, format!(" {name:<16} ")).with(role, word);
        show(View::default().lines(text.with(Role::Plain, detail)));
    };
    let patience = Patience { limit, interrupted };
    let inventory = Inventory::take(&patience);
    if interrupted() {
        return Outcome::Interrupted;
    }
    show(inventory.view().lines("").heading("Checks"));
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    if let Some(subject) = inventory.stalled {
        line(Role::Error, "looking", "FAILED", &format!(": no answer about {subject}"));
        failed += 1;
    }
    let is_chosen = |check: &&Check| only.is_empty() || only.iter().any(|name| name == check.name);
    for check in CHECKS.iter().filter(is_chosen) {
        if let Some(missing) = check.needs.iter().find(|need| !inventory.has(**need)) {
            line(Role::Dim, check.name, "skipped", &format!(": it needs {}", missing.name()));
            skipped += 1;
            continue;
        }
        let announce = |step: &str| {
            let label = format!("{}: {step}", check.name);
            frontend.output(Output::Status(Some(Status { label, progress: None })));
        };
        let verdict = trial::run(&[&[SUITE], check.cells].concat(), &patience, &announce);
        frontend.output(Output::Status(None));
        match verdict {
            _ if interrupted() => return Outcome::Interrupted,
            Verdict { steps, failures } if failures.is_empty() => {
                line(Role::Plain, check.name, "ok", &format!(": {}", text::count(steps, "step")));
                passed += 1;
            }
            Verdict { mut failures, .. } => {
                if let Some(more @ 1..) = failures.len().checked_sub(MOST_FAILURES) {
                    failures.splice(MOST_FAILURES.., [format!("and {more} more")]);
                }
                let lines = failures.iter().flat_map(|failure| failure.lines());
                let detail: String = lines.map(|line| format!("\n    {line}")).collect();
                line(Role::Error, check.name, "FAILED", &detail);
                failed += 1;
            }
        }
    }
    show(View::default().lines(format!("\n{passed} passed, {failed} failed, {skipped} skipped")));
    if failed == 0 { Outcome::Done } else { Outcome::Failed }
}
