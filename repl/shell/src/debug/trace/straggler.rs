//! Which workers held the others up. Only lengths of time are compared, so clocks do not matter.

use meshell_session::trace::{Label, Occupation, Timeline};

/// A smaller lag can be the operating system's doing.
pub const SMALLEST_LAG: i64 = 10_000_000;

/// A worker that computed for longer than its peers.
pub struct Laggard {
    pub worker: usize,
    pub compute: i64,
    /// The median of its peers'.
    pub typical: i64,
}

/// The workers that lag by a quarter of their peers' time and a tenth of the trace, slowest first.
pub fn laggards(timelines: &[Timeline], length: i64) -> Vec<Laggard> {
    let communicates = |timeline: &Timeline| {
        timeline.totals.iter().any(|total| total.label.occupation != Occupation::Compute)
    };
    // A worker outside the mesh that the work ran on is nobody's peer.
    let any_communicates = timelines.iter().filter(|it| communicates(it)).count() > 1;
    let peers =
        timelines.iter().enumerate().filter(|(_, it)| communicates(it) || !any_communicates);
    let times: Vec<(usize, i64)> =
        peers.map(|(worker, timeline)| (worker, timeline.time_in(Occupation::Compute))).collect();
    let lagging = |&(worker, compute): &(usize, i64)| {
        let typical = median(times.iter().filter(|it| it.0 != worker).map(|it| it.1))?;
        let lag = compute - typical;
        (lag >= typical / 4 && lag >= length / 10).then_some(Laggard { worker, compute, typical })
    };
    let mut laggards: Vec<Laggard> = times.iter().filter_map(lagging).collect();
    laggards.sort_by_key(|laggard| -laggard.compute);
    // Half of the workers, with nobody waiting for them, are just the ones that had the work.
    if !any_communicates && laggards.len() > 1 && laggards.len() * 2 >= times.len() {
        laggards.clear();
    }
    laggards
}

/// The operation in which `worker` lost the most time to the others.
pub fn cause(timelines: &[Timeline], worker: usize) -> Option<&Label> {
    let mut own: Vec<_> = timelines[worker].totals.iter().collect();
    own.retain(|total| total.label.occupation == Occupation::Compute);
    own.sort_by_key(|total| -total.nanoseconds);
    let lags = own.into_iter().take(32).map(|total| {
        let same = |timeline: &Timeline| {
            timeline.totals.iter().find(|it| it.label == total.label).map_or(0, |it| it.nanoseconds)
        };
        let others = timelines.iter().enumerate().filter(|(other, _)| *other != worker);
        (total.nanoseconds - median(others.map(|(_, it)| same(it))).unwrap_or(0), &total.label)
    });
    lags.max_by_key(|(lag, _)| *lag).map(|(_, label)| label)
}

fn median(values: impl Iterator<Item = i64>) -> Option<i64> {
    let mut values: Vec<i64> = values.collect();
    values.sort_unstable();
    Some(values.get(values.len().checked_sub(1)? / 2)?.midpoint(values[values.len() / 2]))
}
