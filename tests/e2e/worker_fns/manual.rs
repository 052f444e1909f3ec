//! The manual's Rust blocks, compiled into a program.

use meshell_api::prelude::*;
use meshell_session::SessionBuilder;

use crate::manual::Page;
use crate::support::repository;

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct Bf16(u16);
// SAFETY: any 16 bits are a `Bf16`, and it has no padding.
unsafe impl meshell_api::Plain for Bf16 {
    const DTYPE: DType = DType::BFloat16;
}

fn normalize(worker: &Worker, x: &mut [f32]) -> Result<f32> {
    let total = worker.allreduce(&[x.iter().sum::<f32>()], ReduceOp::Sum)?[0];
    x.iter_mut().for_each(|element| *element /= total);
    Ok(total)
}

fn setup(worker: &meshell_session::Worker) {
    meshell_exec::setup(worker);
    let function = meshell_api::worker_fn!(normalize(worker, x));
    meshell_exec::worker_fn::register(worker, "demo.normalize", function);
}

#[test]
fn the_blocks_are_this_code() {
    fn words(text: &str) -> String {
        let code = text.lines().filter(|line| !line.starts_with("//"));
        code.flat_map(str::split_whitespace).collect()
    }
    let page = Page::read(&repository("docs/worker-functions.md"));
    let source = words(include_str!("manual.rs"));
    let found: Vec<_> = page.blocks_in("rust").map(|it| source.contains(&words(it))).collect();
    assert_eq!(found, [true, true]);
}

#[test]
fn they_run() -> Result<()> {
    let session = SessionBuilder::new(2).threads(setup)?;
    let x = session.scatter_rows([[1f32, 1.], [2., 4.]])?;
    assert_eq!(session.invoke("demo.normalize", (&x,))?.worker::<f32>(0)?, 8.0);
    assert_eq!(x.worker::<Vec<f32>>(1)?, [0.25, 0.5]);

    let one = Array::new(vec![Bf16(0x3f80)], &[1])?;
    let back: Array = session.replicate(&one)?.worker(1)?;
    assert_eq!(back.to_vec::<Bf16>()?[0].0, 0x3f80);
    Ok(())
}
