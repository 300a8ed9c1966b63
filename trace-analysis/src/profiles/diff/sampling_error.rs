//! How far two runs' estimates of one time may lie apart by chance.
//!
//! Each sample falls on a path or does not, so a path's count is binomial. Bernstein's inequality bounds the difference
//! of two such counts. Unlike the normal approximation, it holds for small counts and unequal rates too.

/// At most this part of all comparisons of equal runs has any path beyond its error.
const FALSE_ALARMS: f64 = 0.01;

/// How finely one run was sampled. The times are means over its ranks.
#[derive(Clone, Copy)]
pub struct Resolution {
    /// What one sample adds to a path's time.
    pub sample_ns: f64,
    /// The time over which the samples could fall.
    pub thread_ns: f64,
}

/// The sampling errors of one comparison.
pub struct SamplingError {
    runs: [Resolution; 2],
    /// The negative logarithm of the chance that each path has of a false alarm.
    surprise: f64,
}

impl SamplingError {
    /// The errors where `paths` paths are compared. The more there are, the wider each one's error is.
    pub fn new(runs: [Resolution; 2], paths: usize) -> Self {
        Self { runs, surprise: (paths.max(1) as f64 / FALSE_ALARMS).ln() }
    }

    /// The error of the difference between a path's estimates in the two runs.
    pub fn of_change_ns(&self, before_ns: f64, after_ns: f64) -> f64 {
        let [before, after] = self.runs;
        // If nothing has changed, then the samples of both runs together give the path's time best.
        let samples = before_ns / before.sample_ns + after_ns / after.sample_ns;
        let common_ns = samples / (1.0 / before.sample_ns + 1.0 / after.sample_ns);
        let variance_in = |run: Resolution| {
            let share = (common_ns / run.thread_ns.max(1.0)).min(1.0);
            common_ns * run.sample_ns * (1.0 - share)
        };
        let variance = variance_in(before) + variance_in(after);
        let skew_ns = self.surprise * before.sample_ns.max(after.sample_ns) / 3.0;
        skew_ns + (skew_ns * skew_ns + 2.0 * self.surprise * variance).sqrt()
    }
}
