//! Sums the columns of a sharded matrix. The body of `run` is a Rust cell as it stands.

use meshell_api::prelude::*;

pub fn main() -> Result<()> {
    meshell_exec::install(meshell_exec::setup);
    run()
}

pub fn run() -> Result<()> {
    let sess = Session::threads(2)?;
    let matrix = sess.distribute([[1f32, 2., 3.], [10., 20., 30.]], [2], "S[0]")?;
    println!("{matrix}");
    let sums: Vec<f32> = matrix.local.allreduce(ReduceOp::Sum)?.worker(0)?;
    println!("{sums:?}");
    Ok(())
}
