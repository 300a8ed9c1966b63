//! The offset and the drift between two clocks.
//!
//! The second clock's *lead* is how far it is ahead of the first. A message from the first to the second bounds the
//! lead from above, and one back bounds it from below. The fit is the straight line that keeps farthest from both.

use std::ops::RangeInclusive;

use trace_core::RunNs;

use crate::base::sums::median;

/// No working clock drifts by more than this.
const MAX_DRIFT: f64 = 500e-6;
/// Bounds that are farther apart than this say less than the hosts' dates may.
const LOOSE_NS: f64 = 1e6;
/// How far the line keeps from bounds that are loose.
const CLEARANCE_NS: f64 = 25e3;
/// A drift does nearly as well as the best if it loses only one part in so many of the room between the bounds.
const NEARLY_AS_GOOD: f64 = 20.0;
/// The members of one collective on devices end about so far apart. A smaller lead is no reason to doubt the dates.
const ESTIMATE_NOISE_NS: f64 = 200e3;

const TERNARY_SEARCH_ROUNDS: usize = 80;
const BISECTION_ROUNDS: usize = 60;
/// Each round of the inversion shrinks its error by the drift, so this many make it exact.
const INVERSION_ROUNDS: usize = 6;

/// How far the second clock was ahead at one time.
#[derive(Clone, Copy)]
pub struct Lead {
    /// On the first clock.
    pub time: RunNs,
    pub ns: i64,
}

/// What is known of the second clock's lead.
#[derive(Default)]
pub struct LeadBounds {
    pub upper: Vec<Lead>,
    pub lower: Vec<Lead>,
    /// Roughly what the lead was at some time.
    pub hint_ns: Option<i64>,
    /// Many rough readings of the lead. If there are any, they place the line, and the bounds only limit it.
    pub estimates: Vec<Lead>,
}

/// The second clock's lead as a straight line.
pub struct Fit {
    /// Times and leads count from here, which keeps them exact as floats.
    origin: Lead,
    line: Line,
    /// `None` if the lead is bounded on one side only.
    pub error_ns: Option<f64>,
}

impl Fit {
    /// The fit's error is the worst within `period`, provided that the drift is steady.
    pub fn new(bounds: &LeadBounds, period: &RangeInclusive<RunNs>) -> Option<Self> {
        let origin = *bounds.upper.first().or(bounds.lower.first())?;
        let x_of = |time: RunNs| time.saturating_sub(origin.time) as f64;
        let y_of = |lead_ns: i64| lead_ns.saturating_sub(origin.ns) as f64;
        let upper = bounds.upper.iter().map(|lead| Point { x: x_of(lead.time), y: y_of(lead.ns) });
        let mirrored_lower = bounds.lower.iter().map(|lead| Point { x: x_of(lead.time), y: -y_of(lead.ns) });
        let corridor = Corridor {
            upper: lower_hull(upper.collect()),
            mirrored_lower: lower_hull(mirrored_lower.collect()),
        };

        let drift = corridor.choose_drift();
        let offset = corridor.choose_offset(drift, y_of(0), bounds.hint_ns.map(y_of));
        let estimated_offset = |drift: f64| {
            let at_origin = |lead: &Lead| (y_of(lead.ns) - drift * x_of(lead.time)) as i64;
            median(bounds.estimates.iter().map(at_origin)).map(|offset| offset as f64)
        };
        let line =
            corridor.line_by_estimates(drift, y_of(0), estimated_offset).unwrap_or(Line { offset, drift });
        let mut error_ns = None;
        if corridor.is_two_sided() {
            error_ns = Some(corridor.worst_error(line, x_of(*period.start()), x_of(*period.end())));
        }
        Some(Self { origin, line, error_ns })
    }

    /// The second clock's reading when the first reads `time`.
    pub fn second_from_first(&self, time: RunNs) -> RunNs {
        time.saturating_add(self.lead_at(time))
    }

    /// The first clock's reading when the second reads `time`.
    pub fn first_from_second(&self, time: RunNs) -> RunNs {
        let mut first = self.origin.time;
        for _ in 0..INVERSION_ROUNDS {
            first = time.saturating_sub(self.lead_at(first));
        }
        first
    }

    fn lead_at(&self, first: RunNs) -> i64 {
        let beyond_origin = self.line.at(first.saturating_sub(self.origin.time) as f64);
        self.origin.ns.saturating_add(beyond_origin.round() as i64)
    }
}

/// A time and a lead, both from a fit's origin.
#[derive(Clone, Copy)]
struct Point {
    x: f64,
    y: f64,
}

#[derive(Clone, Copy)]
struct Line {
    offset: f64,
    drift: f64,
}

impl Line {
    fn at(self, x: f64) -> f64 {
        self.offset + self.drift * x
    }
}

/// The bounds between which the line must pass, reduced to their convex hulls.
struct Corridor {
    upper: Vec<Point>,
    /// The lower bounds with their leads negated, so that both sides are lower hulls.
    mirrored_lower: Vec<Point>,
}

impl Corridor {
    fn is_two_sided(&self) -> bool {
        !self.upper.is_empty() && !self.mirrored_lower.is_empty()
    }

    /// The highest offset that a line with this drift may have.
    fn highest_offset(&self, drift: f64) -> f64 {
        highest_offset_under(&self.upper, drift)
    }

    /// The lowest offset that a line with this drift may have.
    fn lowest_offset(&self, drift: f64) -> f64 {
        -highest_offset_under(&self.mirrored_lower, -drift)
    }

    /// How much room the bounds leave a line with this drift. It is negative if no such line fits.
    fn room(&self, drift: f64) -> f64 {
        self.highest_offset(drift) - self.lowest_offset(drift)
    }

    /// The least drift that does nearly as well as the best, since a short run says little about it.
    fn choose_drift(&self) -> f64 {
        let best = if self.is_two_sided() {
            find_peak(-MAX_DRIFT, MAX_DRIFT, |drift| self.room(drift))
        } else {
            0.0
        };
        let enough_room = self.room(best) - self.room(best).abs() / NEARLY_AS_GOOD;
        find_edge(best, 0.0, |drift| self.room(drift) >= enough_room)
    }

    /// The middle of the corridor if that is narrow. Otherwise the offset that the hosts' dates give, or else the hint.
    fn choose_offset(&self, drift: f64, by_dates: f64, hint: Option<f64>) -> f64 {
        let low = self.lowest_offset(drift);
        let high = self.highest_offset(drift);
        if high - low < LOOSE_NS {
            return low.midpoint(high);
        }
        let guess = if (low..=high).contains(&by_dates) {
            by_dates
        } else if let Some(hint) = hint {
            hint
        } else if self.is_two_sided() {
            low.midpoint(high)
        } else {
            by_dates
        };
        guess.clamp(low + CLEARANCE_NS, high - CLEARANCE_NS)
    }

    /// The hosts' dates, if neither the bounds nor the estimates speak against them. Otherwise the estimates' median.
    fn line_by_estimates(
        &self,
        drift: f64,
        by_dates: f64,
        estimated_offset: impl Fn(f64) -> Option<f64>,
    ) -> Option<Line> {
        let steady = Line { offset: estimated_offset(0.0)?, drift: 0.0 };
        let dates_fit = (self.lowest_offset(0.0)..=self.highest_offset(0.0)).contains(&by_dates);
        if dates_fit && (steady.offset - by_dates).abs() <= ESTIMATE_NOISE_NS {
            return Some(Line { offset: by_dates, ..steady });
        }
        if self.room(drift) < 0.0 {
            return Some(steady);
        }
        let offset = estimated_offset(drift)?.max(self.lowest_offset(drift)).min(self.highest_offset(drift));
        Some(Line { offset, drift })
    }

    /// How far from `line` any other line in the corridor can be, between `from` and `to`.
    fn worst_error(&self, line: Line, from: f64, to: f64) -> f64 {
        let room = self.room(line.drift);
        if room < 0.0 {
            return -room;
        }
        let fits = |drift| self.room(drift) >= 0.0;
        let least_drift = find_edge(line.drift, -MAX_DRIFT, fits);
        let most_drift = find_edge(line.drift, MAX_DRIFT, fits);
        let error_at = |x: f64| {
            let above = |drift: f64| Line { offset: self.highest_offset(drift), drift }.at(x) - line.at(x);
            let below = |drift: f64| line.at(x) - Line { offset: self.lowest_offset(drift), drift }.at(x);
            let most_above = above(find_peak(least_drift, most_drift, above));
            let most_below = below(find_peak(least_drift, most_drift, below));
            most_above.max(most_below)
        };
        error_at(from).max(error_at(to))
    }
}

/// The offset of the highest line with this drift that passes under all `points`.
fn highest_offset_under(points: &[Point], drift: f64) -> f64 {
    points.iter().map(|point| point.y - drift * point.x).fold(f64::INFINITY, f64::min)
}

/// The lower convex hull: those of the points that a line below all of them can touch.
fn lower_hull(mut points: Vec<Point>) -> Vec<Point> {
    points.sort_unstable_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    let mut hull: Vec<Point> = Vec::new();
    for point in points {
        while let [.., a, b] = hull[..]
            && (b.x - a.x) * (point.y - a.y) <= (b.y - a.y) * (point.x - a.x)
        {
            hull.pop();
        }
        hull.push(point);
    }
    hull
}

/// Where a concave function is highest, by ternary search.
fn find_peak(mut from: f64, mut to: f64, value: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..TERNARY_SEARCH_ROUNDS {
        let left = from + (to - from) / 3.0;
        let right = to - (to - from) / 3.0;
        if value(left) < value(right) {
            from = left;
        } else {
            to = right;
        }
    }
    from
}

/// The farthest place from `inside` towards `outside` at which `holds` still does, by bisection.
fn find_edge(mut inside: f64, mut outside: f64, holds: impl Fn(f64) -> bool) -> f64 {
    if holds(outside) {
        return outside;
    }
    for _ in 0..BISECTION_ROUNDS {
        let middle = inside.midpoint(outside);
        if holds(middle) {
            inside = middle;
        } else {
            outside = middle;
        }
    }
    inside
}
