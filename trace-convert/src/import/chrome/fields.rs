//! The keys of one event, and its times.

use std::ops::Range;

use trace_core::TIME_LIMIT;
use trace_core::text::brief;

use super::scan::Value;
use crate::import::spans::TIME_BIAS;

/// The times that fit in a trace, in nanoseconds. The last is in the year 2110.
pub const TIMES_IN_RANGE: Range<i64> = -TIME_BIAS..TIME_LIMIT as i64 - 2 * TIME_BIAS;

/// An event's keys. Those that it lacks are absent.
#[derive(Default)]
pub struct Fields<'a> {
    /// `ph`, the kind of event.
    pub phase: Value<'a>,
    pub name: Value<'a>,
    /// `cat`.
    pub category: Value<'a>,
    pub ts: Value<'a>,
    pub dur: Value<'a>,
    pub pid: Value<'a>,
    pub tid: Value<'a>,
    pub id: Value<'a>,
    pub id2: Value<'a>,
    /// The namespace of an asynchronous event's id.
    pub scope: Value<'a>,
    /// `s`, which says what an instant belongs to: its thread, its process or all.
    pub instant_scope: Value<'a>,
    /// `bp`. A flow's end with `e` is in the enclosing span, and any other is in the next.
    pub binding_point: Value<'a>,
    /// The id of the flow that a span itself ends, with `flow_in`, or starts, with `flow_out`.
    pub bind_id: Value<'a>,
    pub flow_in: bool,
    pub flow_out: bool,
    /// The arguments as they are written, if they are an object.
    pub args: Value<'a>,
    /// The argument by which PyTorch links a call to its device work.
    pub correlation: Option<u64>,
    pub has_keys: bool,
}

/// An event's time or length is no number, or is out of range.
#[derive(Debug, thiserror::Error)]
#[error("this event's {key}, {text:?}, {fault} microseconds")]
pub struct BadTime {
    key: &'static str,
    text: String,
    fault: &'static str,
}

/// The nanoseconds in `value`, which is that of `key`.
#[inline]
pub fn parse_time(key: &'static str, value: Value) -> Result<i64, Box<BadTime>> {
    match value.nanoseconds() {
        Some(ns) if TIMES_IN_RANGE.contains(&ns) => Ok(ns),
        _ => Err(bad_time(key, value)),
    }
}

#[cold]
fn bad_time(key: &'static str, value: Value) -> Box<BadTime> {
    const MAX_QUOTED_LENGTH: usize = 40;
    let is_number = value.parse::<f64>().is_some_and(f64::is_finite);
    Box::new(BadTime {
        key,
        text: brief(&String::from_utf8_lossy(value.bytes), MAX_QUOTED_LENGTH),
        fault: if is_number { "is out of range for" } else { "is not a number of" },
    })
}
