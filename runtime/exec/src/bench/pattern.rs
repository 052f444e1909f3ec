//! The values that the tests send, and the values that must arrive.

use super::Test;
use meshell_api::Result;
use meshell_tensor::Tensor;

/// A prime, so that a misplaced block shows, and small, so that sums are exact.
const PERIOD: usize = 509;

fn element(worker: usize, index: usize) -> f32 {
    ((index + 17 * worker) % PERIOD) as f32
}

/// What `worker` sends.
pub(super) fn source(worker: usize, count: usize) -> Result<Tensor> {
    let period: Vec<f32> = (0..PERIOD).map(|index| element(worker, index)).collect();
    Tensor::build(&[count], |values: &mut [f32]| {
        values.chunks_mut(PERIOD).try_for_each(|run| {
            run.copy_from_slice(&period[..run.len()]);
            meshell_tensor::check_interrupt()
        })
    })
}

/// How many of the `values` that `worker` has after `test` are not what they should be.
pub(super) fn count_wrong(test: Test, worker: usize, workers: usize, values: &[f32]) -> u64 {
    let sum = |index| (0..workers).map(|sender| element(sender, index)).sum();
    let blocks = if matches!(test, Test::AllGather | Test::AllToAll) { workers } else { 1 };
    let length = (values.len() / blocks).max(1);
    let wrong_in_block = |(sender, block): (usize, &[f32])| {
        let expected = |index: usize| match test {
            Test::AllReduce => sum(index),
            Test::ReduceScatter => sum(worker * length + index),
            Test::AllGather => element(sender, index),
            Test::AllToAll => element(sender, worker * length + index),
            Test::CopyFrom => element(worker, index),
            Test::CopyTo | Test::Broadcast | Test::Call => element(0, index),
        };
        let period: Vec<f32> = (0..PERIOD.min(length)).map(expected).collect();
        let differing = |run: &[f32]| run.iter().zip(&period).filter(|(a, b)| a != b).count();
        block.chunks(PERIOD).map(differing).sum::<usize>() as u64
    };
    values.chunks(length).enumerate().map(wrong_in_block).sum()
}

#[test]
fn misplaced_and_missing_elements_are_counted() {
    assert_eq!(count_wrong(Test::AllGather, 0, 2, &[0., 1., 17., 18.]), 0);
    assert_eq!(count_wrong(Test::AllGather, 0, 2, &[17., 18., 0., 1.]), 4);
    assert_eq!(count_wrong(Test::AllToAll, 1, 2, &[2., 3., 19., 20.]), 0);
    assert_eq!(count_wrong(Test::AllReduce, 1, 2, &[17., f32::NAN, 2.]), 2);
}
