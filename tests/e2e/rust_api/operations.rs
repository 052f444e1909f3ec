//! What sessions and DTensors do, which is the same in a cell and in a program.

use super::{assert_fails, in_cell_and_program};
use meshell_api::Activity;
use meshell_api::prelude::*;

#[test]
fn copies_and_collectives() {
    in_cell_and_program(|| {
        let sess = Session::start("ThreadedSession", 4, 2)?;
        assert_eq!(format!("{sess:?}"), "ThreadedSession(num_workers=4, num_groups=2)");
        let x = sess.scatter_rows(((1..=8).collect::<Vec<i32>>(), [4, 2]))?;
        let all = |remote: DRef| remote.workers::<Vec<i32>>();
        assert_eq!(all(x.allreduce(ReduceOp::Sum)?)?, [[4, 6], [4, 6], [12, 14], [12, 14]]);
        assert_eq!(all(x.reduce_scatter(ReduceOp::Max)?)?, [[3], [4], [7], [8]]);
        assert_eq!(all(x.all_to_all()?)?, [[1, 3], [2, 4], [5, 7], [6, 8]]);
        assert_eq!(x.allgather()?.worker::<Vec<i32>>(3)?, [5, 6, 7, 8]);
        sess.allreduce(&x, Some(&x), ReduceOp::Sum, &Among::World)?;
        assert_eq!(sess.copy_from_worker_0::<i32>(&x, &[2])?, [16, 20]);
        assert_eq!(all(sess.replicate(&[7, 8][..])?)?, [[7, 8]; 4]);

        x.write(2, [-1, -2])?;
        let mut host = [0; 2];
        x.read(2, &[2], &mut host)?;
        assert_eq!(host, [-1, -2]);
        assert_fails(x.read(2, &[2], &mut [0f32; 2]), ErrorKind::Value, "nothing was written");
        assert_fails(x.write(0, ([1, 2, 3], [2])), ErrorKind::Value, "12 bytes are not");
        assert_fails(x.worker::<Array>(4), ErrorKind::Index, "there is no worker 4");

        let large: Vec<u32> = (0..1 << 20).collect();
        let on_first = sess.to_worker_0(&large)?;
        assert!(on_first.worker::<Vec<u32>>(0)? == large);
        assert_eq!(on_first.worker::<Option<Array>>(1)?.map(drop), None);

        sess.sync()?;
        let status = &sess.status()[3];
        assert_eq!((status.worker, status.group, &status.activity), (3, 1, &Activity::Idle));
        sess.shutdown();
        assert!(sess.is_closed());
        assert_fails(x.worker::<Array>(0), ErrorKind::Runtime, "shut down");
        Ok(())
    });
}

#[test]
fn dtensors_keep_their_values_under_every_layout() {
    in_cell_and_program(|| {
        let sess = Session::threads(4)?;
        let values: Vec<f32> = (0..15).map(|n| n as f32).collect();
        let placements = ["S[0], S[1]", "R, S[0]", "S[1], S[1]", "P, R"];
        for from in placements {
            let tensor = sess.distribute((&values, [5, 3]), [2, 2], from)?;
            for to in placements {
                let moved = tensor.redistribute(to)?;
                assert_eq!(moved.ty.placement().to_string(), to);
                assert_eq!(moved.to_vec::<f32>()?, values);
            }
        }
        let rows = sess.distribute((&values, [5, 3]), [4], "S[0]")?;
        assert_eq!(rows.local.worker::<Vec<f32>>(2)?, [12., 13., 14.]);
        let pair = rows.redistribute_on(Mesh::with_ids(&[2], &[3, 1])?, "S[1]")?;
        assert_eq!(pair.local.worker::<Vec<f32>>(1)?, [2., 5., 8., 11., 14.]);
        assert_eq!(pair.to_array()?.shape(), [5, 3]);
        let terms = sess.from_local(&sess.replicate([1i64, 2])?, [4], "P")?;
        assert_eq!(terms.to_vec::<i64>()?, [4, 8]);

        assert_fails(rows.to_vec::<f64>(), ErrorKind::Type, "holds float32, not float64");
        assert_fails(rows.redistribute("S[2]"), ErrorKind::Value, "its last axis is S[1]");
        assert_fails(sess.distribute(&values, [8], "R"), ErrorKind::Value, "needs worker 7");
        Ok(())
    });
}

#[test]
fn files_are_saved_and_loaded() {
    in_cell_and_program(|| {
        let sess = Session::threads(2)?;
        let tensor = sess.distribute([[1i16, 2], [3, 4]], [2], "S[0]")?;
        tensor.save("w.safetensors", "mlp.weight")?;
        for name in [Some("mlp.weight"), None] {
            let columns = sess.load("w.safetensors", name, [2], "S[1]")?;
            assert_eq!(columns.local.workers::<Vec<i16>>()?, [[1, 3], [2, 4]]);
        }
        let all = sess.load_checkpoint("w.safetensors", [2], &[("*.weight", "S[0]")])?;
        assert_eq!(all["mlp.weight"].ty, tensor.ty);
        assert_fails(sess.load("w.safetensors", "bias", [2], "R"), ErrorKind::Key, "mlp.weight");
        assert_fails(sess.load("no.npy", None, [2], "R"), ErrorKind::FileNotFound, "no.npy");
        Ok(())
    });
}

#[test]
fn operators_give_the_unsharded_results() {
    in_cell_and_program(|| {
        let sess = Session::threads(2)?;
        let values = |tensor: Result<DTensor>| tensor?.to_vec::<f32>();
        for (left, right) in [("S[0]", "R"), ("S[1]", "S[0]"), ("S[0]", "S[1]")] {
            let a = sess.distribute([[1f32, -2.], [3., 4.]], [2], left)?;
            let b = sess.distribute([[5f32, 6.], [7., 8.]], [2], right)?;
            assert_eq!(values(a.matmul(&b)?.apply("nn.relu", ()))?, [0., 0., 43., 50.]);
            assert_eq!(values((&a * 2)? - &b)?, [-3., -10., -1., 0.]);
            assert_eq!(values((-&a)? / [1f32, 2.])?, [-1., 1., -3., -2.]);
            assert_eq!(values(a.apply("sum", [0]))?, [4., 2.]);
            assert_eq!(a.apply("sum", (1, true))?.shape(), [2, 1]);
            assert_eq!(a.apply("reshape", [-1, 1])?.shape(), [4, 1]);
            assert_eq!(a.apply("astype", "int8")?.to_vec::<i8>()?, [1, -2, 3, 4]);
            let joined = sess.apply("concat", ((&a, &b), 1));
            assert_eq!(values(joined)?, [1., -2., 5., 6., 3., 4., 7., 8.]);
            let halves: Vec<DTensor> = sess.apply("split", (&b, 2))?;
            assert_eq!(halves[1].to_vec::<f32>()?, [7., 8.]);
        }
        let x = sess.scatter_rows([[1, 2], [3, 4]])?;
        assert_eq!((&x + &x)?.apply("sum", ())?.workers::<i32>()?, [6, 14]);

        let a = sess.from_local(&x, [2], "S[0]")?;
        assert_fails(&a + &x, ErrorKind::Type, "from_local gives it a layout");
        assert_fails(a.apply("nope", ()), ErrorKind::Value, "no operator R.nope");
        assert_fails(a.apply("exp", 1), ErrorKind::Type, "R.exp takes (x), not 2");
        assert_fails(a.apply("sum", "rows"), ErrorKind::Type, "R.sum: axis: expected");
        let elsewhere = Session::threads(2)?.distribute([1, 2, 3, 4], [2], "S[0]")?;
        assert_fails(&a + elsewhere, ErrorKind::Value, "another session");
        Ok(())
    });
}
