//! The `tests.disco` functions and their kin, which Disco's examples call.

use meshell_api::{DType, Error, Result};
use meshell_exec::compute::Operation;
use meshell_session::{Args, ENGINE, Fault, Local, Object, Worker};
use meshell_tensor::{BinaryOp, Operand, Scalar, Tensor, binary};
use std::rc::Rc;

pub fn register(worker: &Worker) {
    worker.register("tests.disco.add_one", 1, |_, args| {
        let sum = args.int(0, "x")?.checked_add(1);
        sum.map(Local::Int).ok_or_else(|| Error::value("the result does not fit in 64 bits"))
    });
    worker.register("tests.disco.add_one_float", 1, |_, args| match args.get(0) {
        Local::Float(x) => Ok(Local::Float(x + 0.5)),
        _ => Ok(Local::Float(args.int(0, "x")? as f64 + 0.5)),
    });
    for name in ["tests.disco.add_one_tensor", "tests.disco.add_one_ndarray"] {
        worker.register(name, 1, |_, args| {
            let x = args.tensor(0, "x")?;
            match x.accelerator() {
                Some(_) => Operation::named("add")?.run(&[Local::Tensor(x.clone()), Local::Int(1)]),
                None => binary(BinaryOp::Add, x, Operand::from(Scalar::Int(1))).map(Local::Tensor),
            }
        });
    }
    for name in ["tests.disco.str", "tests.disco.str_obj"] {
        worker.register(name, 1, |_, args| Ok(Local::Str(format!("{}_suffix", args.str(0, "x")?))));
    }
    worker.register("tests.disco.shape_tuple", 1, |_, args| {
        Ok(Local::shape(&[args.sizes(0, "x")?, vec![4, 5]].concat()))
    });
    worker
        .register("tests.disco.test_callback", 1, |_, _| Ok(Local::Object(Rc::new(WeightSource))));
    register_hand_over(worker, "test_worker2_sends_to_worker0", &[(2, 0)]);
    register_hand_over(worker, "test_send_to_next_group_recv_from_prev_group", &[(0, 2), (1, 3)]);
}

/// A function that copies its argument from the first worker of each pair to the second.
fn register_hand_over(worker: &Worker, name: &str, pairs: &'static [(usize, usize)]) {
    worker.register(&format!("runtime.disco.{ENGINE}.{name}"), 1, move |worker, args| {
        if (worker.world_size(), worker.group_size()) != (4, 2) {
            return Err(Error::value("it needs a session of 4 workers in 2 groups"));
        }
        let buffer = args.tensor(0, "the buffer")?;
        for &(from, to) in pairs {
            if worker.rank() == from {
                worker.send(buffer, to)?;
            } else if worker.rank() == to {
                worker.recv(buffer, from)?;
            }
        }
        Ok(Local::None)
    });
}

/// A callback that gives a model's weights by name and index, as a lazy loader would.
struct WeightSource;

impl WeightSource {
    fn weight(args: Args) -> Result<Tensor> {
        let (dtype, side) = match (args.str(0, "name")?, args.int(1, "index")?) {
            ("A", 0) => (DType::Int32, 4),
            ("B", 1) => (DType::Float32, 2),
            (name, index) => {
                return Err(Error::value(format!(
                    "there is no weight {name:?} at index {index}; there are A at 0 and B at 1"
                )));
            }
        };
        let counting: Vec<Scalar> =
            (0..side * side).map(|value| Scalar::Int(value as i128)).collect();
        Tensor::from_scalars(dtype, &[side, side], &counting)
    }
}

impl Object for WeightSource {
    fn type_name(&self) -> String {
        "function".to_owned()
    }

    fn describe(&self) -> String {
        "fget_item".to_owned()
    }

    fn call(&self, worker: &Worker, args: &[Local]) -> Result<Local, Fault> {
        Ok(Local::Tensor(Self::weight(Args(args))?.to_device(worker.device())?))
    }
}
