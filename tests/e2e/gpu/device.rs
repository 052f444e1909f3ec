//! The CUDA device on the stand-in's GPUs. The reference is the same work on the host.

use super::support::Gpus;
use crate::support::in_own_process;
use meshell_api::{DType, Device, ErrorKind};
use meshell_tensor::{
    Accelerator, Grid, Scalar, Summary, Tensor, accelerator, set_thread_interrupt,
};
use std::process::Command;
use std::rc::Rc;

const ONE_THREAD: Grid = Grid { blocks: [1; 3], threads: [1; 3], shared_bytes: 0 };

fn on_gpu(body: impl FnOnce(Rc<dyn Accelerator>)) {
    let Some(gpus) = Gpus::new().map(|it| it.with("STANDIN_MEMORY_MB", "64")) else { return };
    let prepare = |command: &mut Command| _ = gpus.host(command);
    in_own_process(prepare, || {
        meshell_cuda::enable();
        body(accelerator(Device::Cuda(1)).unwrap());
    });
}

/// Whole numbers from -60 to 66 in no simple order.
fn numbers(dtype: DType, shape: &[usize]) -> Tensor {
    let values: Vec<_> =
        (0..shape.iter().product::<usize>() as i32).map(|i| i * 37 % 127 - 60).collect();
    Tensor::from_slice(&values, shape).unwrap().astype(dtype).unwrap()
}

/// Values at the edges of every dtype, and halfway between neighbours of the narrow floats.
fn edges() -> Tensor {
    let mut values =
        vec![0.0, f64::NAN, f64::INFINITY, f64::MAX, 448.0, 464.0, 465.0, 61440.0, 65520.0];
    for exponent in (-27..=17).chain([-150, -133, -127, 31, 32, 63, 64, 127]) {
        let steps = [1, 3, 4, 8, 11].map(|bits| 0.5f64.powi(bits));
        let fractions = steps.into_iter().flat_map(|it| [it, 3.0 * it, it + 1e-12, it - 1e-12]);
        values.extend(fractions.chain([0.0]).map(|it| (1.0 + it) * 2f64.powi(exponent)));
    }
    values.extend(values.clone().iter().map(|value| -value));
    Tensor::from_slice(&values, &[values.len()]).unwrap()
}

#[track_caller]
fn check_same(found: &Tensor, expected: &Tensor, what: impl std::fmt::Debug) {
    assert_eq!((found.dtype(), found.shape()), (expected.dtype(), expected.shape()));
    let [found, expected] = [found, expected].map(|it| it.to_host().unwrap().to_scalars().unwrap());
    for (i, pair) in found.into_iter().zip(expected).enumerate() {
        let is_same = match pair {
            (Scalar::Float(a), Scalar::Float(b)) => {
                a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
            }
            (a, b) => a == b,
        };
        assert!(is_same, "{what:?}, element {i}: {pair:?}");
    }
}

#[test]
fn conversions_agree_with_the_host() {
    on_gpu(|gpu| {
        for dtype in DType::ALL {
            for (from, to) in [(DType::Float64, dtype), (dtype, DType::Float32)] {
                let host = edges().astype(from).unwrap();
                let found = host.to_accelerator(&gpu).unwrap().astype(to).unwrap();
                check_same(&found, &host.astype(to).unwrap(), (from, to));
            }
        }
    });
}

#[test]
fn views_are_copied_from_and_into() {
    type View = fn(&Tensor) -> meshell_api::Result<Tensor>;
    let views: [View; 9] = [
        |x| x.transpose(&[0, 2, 1]),
        |x| x.transpose(&[2, 1, 0])?.flip(Some(&[1])),
        |x| x.transpose(&[1, 0, 2]),
        |x| x.flip(None),
        |x| x.narrow(2, 1..47),
        |x| x.narrow(2, 2..46),
        |x| x.ravel()?.narrow(0, 1..1000),
        |x| x.region(&[1..2, 2..3, 3..4]),
        |x| Ok(x.ravel()?.narrow(0, 0..1024)?.reshape(&[2; 10])?.t()),
    ];
    on_gpu(|gpu| {
        for (from, to) in [(DType::Int8, DType::Int8), (DType::Float16, DType::Float32)] {
            let host = numbers(from, &[3, 37, 48]);
            let device = host.to_accelerator(&gpu).unwrap();
            for (number, view) in views.iter().enumerate() {
                let results = [&device, &host].map(|x| {
                    let dense = x.empty_beside(to, view(x).unwrap().shape()).unwrap();
                    dense.copy_from(&view(x).unwrap()).unwrap();
                    let spread = x.zeros_beside(to, x.shape()).unwrap();
                    view(&spread).unwrap().copy_from(&dense).unwrap();
                    [dense, spread]
                });
                (0..2).for_each(|i| check_same(&results[0][i], &results[1][i], (from, number, i)));
            }
        }
    });
}

#[test]
fn copies_longer_than_the_staging_buffer_cross_two_gpus() {
    on_gpu(|gpu| {
        let words: Vec<u64> = (0..(13 << 17) + 5).collect();
        let first =
            Tensor::from_slice(&words, &[words.len()]).unwrap().to_accelerator(&gpu).unwrap();
        let second = first.to_device(Device::Cuda(0)).unwrap();
        // The source's memory is freed and used again, with no wait on the host.
        drop(first);
        let _zeros = Tensor::zeros_on(&gpu, DType::UInt64, &[words.len()]).unwrap();
        assert!(second.to_host().unwrap().to_vec::<u64>().unwrap() == words);
    });
}

#[test]
fn statistics_agree_with_the_host() {
    let is_close =
        |a: f64, b: f64| a == b || (a - b).abs() <= 1e-9 * b.abs() || a.is_nan() && b.is_nan();
    on_gpu(|gpu| {
        let huge = Tensor::from_slice(&[f64::MAX, f64::MAX, 0.0], &[3]).unwrap();
        let longs = Tensor::from_slice(&[u64::MAX, u64::MAX, 7], &[3]).unwrap();
        let mut tensors = vec![huge, longs, edges().astype(DType::Float16).unwrap()];
        tensors.extend([DType::Bool, DType::Int8].map(|dtype| numbers(dtype, &[131, 70])));
        tensors.extend([&[][..], &[0, 3], &[5, 3, 600]].map(|it| numbers(DType::Float64, it)));
        for host in tensors {
            let (device, host) = (host.to_accelerator(&gpu).unwrap().t(), host.t());
            let (found, expected) = (gpu.summary(&device).unwrap(), host.summary().unwrap());
            assert_eq!(Summary { hash: expected.hash, mean: expected.mean, ..found }, expected);
            let means = [found, expected].map(|it| it.mean.unwrap_or(f64::NAN));
            assert!(is_close(means[0], means[1]), "{means:?}");
            let range = [found.min, found.max].map(|it| it.map_or(0.0, Scalar::to_f64));
            for bins in [12, 1500] {
                let found = gpu.sketch(&device, range, bins).unwrap();
                let expected = host.sketch(range, bins).unwrap();
                assert_eq!((found.columns, found.counts), (expected.columns, expected.counts));
                assert_eq!(found.cells.len(), expected.cells.len());
                assert!(found.cells.iter().zip(expected.cells).all(|(&a, b)| is_close(a, b)));
            }
        }
    });
}

#[test]
fn the_hash_is_of_the_elements_in_order() {
    on_gpu(|gpu| {
        let hash = |x: &Tensor| gpu.summary(&x.to_accelerator(&gpu).unwrap()).unwrap().hash;
        let x = numbers(DType::Float64, &[60, 60]).to_accelerator(&gpu).unwrap();
        assert_eq!(hash(&x.t()), hash(&x.t().copy().unwrap()));
        assert_ne!(hash(&x.t()), hash(&x));
        let pair = |values: [f64; 2]| hash(&Tensor::from_slice(&values, &[2]).unwrap());
        assert_ne!(pair([0.0, 1.0]), pair([-0.0, 1.0]));
        assert_ne!(pair([0.0, 1.0]), pair([0.0, 1f64.next_up()]));
    });
}

#[test]
fn products_take_either_order_of_each_operand() {
    on_gpu(|gpu| {
        let dtypes = [DType::Float16, DType::BFloat16, DType::Float32, DType::Float64];
        let sizes =
            [[1, 3, 4, 5], [2, 3, 4, 5], [2, 1, 4, 1], [2, 3, 1, 5], [2, 3, 0, 5], [0, 3, 4, 5]];
        for (dtype, [batch, m, k, n]) in dtypes.into_iter().flat_map(|it| sizes.map(|s| (it, s))) {
            let operands = |rows, columns| {
                let on_gpu = |shape: &[usize]| numbers(dtype, shape).to_accelerator(&gpu).unwrap();
                [
                    on_gpu(&[batch, rows, columns + 2]).narrow(2, 1..columns + 1).unwrap(),
                    on_gpu(&[batch, columns, rows]).swapaxes(1, 2).unwrap(),
                    on_gpu(&[rows, columns]).broadcast_to(&[batch, rows, columns]).unwrap(),
                ]
            };
            let exact = |x: &Tensor| x.to_host().unwrap().astype(DType::Float64).unwrap();
            for (a, b) in
                operands(m, k).into_iter().flat_map(|a| operands(k, n).map(|b| (a.clone(), b)))
            {
                let out = Tensor::empty_on(&gpu, dtype, &[batch, m, n]).unwrap();
                gpu.matmul(&out, &a, &b).unwrap();
                let expected = meshell_tensor::matmul(&exact(&a), &exact(&b)).unwrap();
                let values = |x: &Tensor| exact(x).to_vec::<f64>().unwrap();
                assert_eq!(values(&out), values(&expected.astype(dtype).unwrap()), "{dtype}");
            }
        }
    });
}

#[test]
fn running_out_of_memory_loses_nothing() {
    on_gpu(|gpu| {
        let first = gpu.allocate(40 << 20, false).unwrap();
        let error = gpu.allocate(40 << 20, false).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Memory);
        assert!(error.message.starts_with("cuda:1 is out of memory: 40"), "{error}");
        drop(first);
        gpu.allocate(50 << 20, false).unwrap();
    });
}

#[test]
fn nothing_blocks_behind_a_kernel_that_never_ends() {
    on_gpu(|gpu| {
        let source = "__global__ void spin(volatile int* flag) { while (!*flag); }";
        let kernel = gpu.load(source, &["spin"]).unwrap()[0];
        let flag = Tensor::zeros_on(&gpu, DType::Int32, &[1]).unwrap();
        let address = flag.device_address().unwrap().to_ne_bytes();
        // SAFETY: the kernel reads one int.
        let launch = || unsafe { gpu.launch(kernel, ONE_THREAD, &[&address]) };
        launch().unwrap();
        set_thread_interrupt(Box::new(|| true));
        let full_queue = (0..1000).try_for_each(|_| launch());
        for result in [full_queue, gpu.wait(), flag.to_host().map(drop)] {
            assert_eq!(result.unwrap_err().kind, ErrorKind::Interrupted);
        }
        meshell_tensor::close_accelerators();
    });
}

#[test]
fn a_kernels_fault_is_explained_at_every_later_use() {
    on_gpu(|gpu| {
        let kernel = gpu.load("__global__ void stray(int* x) { *x = 1; }", &["stray"]).unwrap()[0];
        let too_many = Grid { threads: [64, 32, 1], ..ONE_THREAD };
        // SAFETY: the GPU stops a kernel that writes to null.
        let launch = |grid| unsafe { gpu.launch(kernel, grid, &[&[0; 8]]) };
        assert!(launch(too_many).unwrap_err().message.contains("1 to 1024 in all"));
        launch(ONE_THREAD).unwrap();
        for error in [gpu.wait().unwrap_err(), gpu.allocate(8, true).err().unwrap()] {
            assert!(
                error.message.starts_with("a kernel read or wrote outside its memory"),
                "{error}"
            );
        }
        drop(gpu);
        meshell_tensor::close_accelerators();
        let error = accelerator(Device::Cuda(1)).err().unwrap();
        assert!(error.message.contains("start meshell again, or use a ProcessSession"), "{error}");
    });
}
