//! The offset and the drift between two clocks.
//!
//! A message from the first to the second bounds the second's lead from above, and one back bounds it
//! from below. The fit is the straight line that keeps farthest from both.

use trace_core::RunNs;

/// No working clock drifts by more than this.
const MOST_DRIFT: f64 = 500e-6;
/// Bounds that are farther apart than this say less than the hosts' dates may.
const LOOSE_NS: f64 = 1e6;
/// How far the line then keeps from them.
const CLEARANCE_NS: f64 = 25e3;

/// A time on the first clock, and how far the second was ahead of it.
pub type Lead = (RunNs, i64);

/// What is known of the second clock's lead.
#[derive(Default)]
pub struct Bounds {
    pub upper: Vec<Lead>,
    pub lower: Vec<Lead>,
    /// Roughly what it was at some time.
    pub hint: Option<i64>,
}

pub struct Fit {
    /// Times and leads count from here, which keeps them exact as floats.
    origin: Lead,
    offset: f64,
    drift: f64,
    /// Nothing if the lead is bounded on one side only.
    pub error_ns: Option<f64>,
}

/// Those of the points that a line below all of them can touch.
fn lower_hull(mut points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut hull: Vec<(f64, f64)> = Vec::new();
    for point in points {
        while let [.., a, b] = hull[..]
            && (b.0 - a.0) * (point.1 - a.1) <= (b.1 - a.1) * (point.0 - a.0)
        {
            hull.pop();
        }
        hull.push(point);
    }
    hull
}

/// Where a concave function is highest.
fn peak(mut from: f64, mut to: f64, value: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..80 {
        let (one, other) = (from + (to - from) / 3.0, to - (to - from) / 3.0);
        if value(one) < value(other) { from = one } else { to = other }
    }
    from
}

/// The farthest place towards `outside` at which `holds` still does.
fn edge(mut inside: f64, mut outside: f64, holds: impl Fn(f64) -> bool) -> f64 {
    if holds(outside) {
        return outside;
    }
    for _ in 0..60 {
        let middle = inside.midpoint(outside);
        if holds(middle) { inside = middle } else { outside = middle }
    }
    inside
}

impl Fit {
    /// Its error is the worst within `period`, provided that the drift is steady.
    pub fn new(bounds: &Bounds, period: [RunNs; 2]) -> Option<Self> {
        let origin = *bounds.upper.first().or(bounds.lower.first())?;
        let x = |time: RunNs| time.saturating_sub(origin.0) as f64;
        let y = |lead: i64| lead.saturating_sub(origin.1) as f64;
        let hull = |leads: &[Lead], sign: f64| {
            lower_hull(leads.iter().map(|lead| (x(lead.0), sign * y(lead.1))).collect())
        };
        let (upper, lower) = (hull(&bounds.upper, 1.0), hull(&bounds.lower, -1.0));
        let under = |hull: &[(f64, f64)], drift: f64| {
            hull.iter().map(|(x, y)| y - drift * x).fold(f64::INFINITY, f64::min)
        };
        let (highest, lowest) = (|drift| under(&upper, drift), |drift: f64| -under(&lower, -drift));
        let room = |drift| highest(drift) - lowest(drift);

        let is_two_way = !upper.is_empty() && !lower.is_empty();
        let best = if is_two_way { peak(-MOST_DRIFT, MOST_DRIFT, room) } else { 0.0 };
        // Of the drifts that do nearly as well, the least: a short run says little about it.
        let drift = edge(best, 0.0, |drift| room(drift) >= room(best) - room(best).abs() / 20.0);
        let (low, high) = (lowest(drift), highest(drift));
        let offset = if high - low < LOOSE_NS {
            low.midpoint(high)
        } else {
            let otherwise = bounds.hint.map_or(if is_two_way { low.midpoint(high) } else { y(0) }, y);
            let guess = if (low..=high).contains(&y(0)) { y(0) } else { otherwise };
            guess.clamp(low + CLEARANCE_NS, high - CLEARANCE_NS)
        };

        let error = || {
            if high < low {
                return low - high;
            }
            let [least, most] =
                [-MOST_DRIFT, MOST_DRIFT].map(|limit| edge(drift, limit, |drift| room(drift) >= 0.0));
            let at = |x: f64| {
                let above = |other: f64| highest(other) + other * x - (offset + drift * x);
                let below = |other: f64| offset + drift * x - (lowest(other) + other * x);
                above(peak(least, most, above)).max(below(peak(least, most, below)))
            };
            at(x(period[0])).max(at(x(period[1])))
        };
        Some(Self { origin, offset, drift, error_ns: is_two_way.then(error) })
    }

    fn lead_at(&self, first: RunNs) -> i64 {
        let beyond = self.offset + self.drift * first.saturating_sub(self.origin.0) as f64;
        self.origin.1.saturating_add(beyond.round() as i64)
    }

    /// The second clock's reading when the first has this one.
    pub fn second_from_first(&self, time: RunNs) -> RunNs {
        time.saturating_add(self.lead_at(time))
    }

    pub fn first_from_second(&self, time: RunNs) -> RunNs {
        (0..6).fold(self.origin.0, |first, _| time.saturating_sub(self.lead_at(first)))
    }
}
