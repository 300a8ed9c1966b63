//! A track of intervals as several locations. A location's times must rise and its regions must nest, so each lane is
//! one, and is sorted.

use trace_core::codec::Visitor;
use trace_core::read::Track;
use trace_core::{Detail, LocalNs, Open};

use super::events::EventWriter;

/// An interval, or a point such as a counter's value.
pub struct Entry {
    time: LocalNs,
    detail: Detail,
    attributes: Vec<Detail>,
}

impl Entry {
    fn duration_ns(&self) -> u64 {
        match self.detail {
            Detail::Interval { duration_ns, .. } => duration_ns,
            _ => 0,
        }
    }
}

/// The sorted entries of each lane that has any. Points have a lane of their own, which is the last.
pub fn of(track: &Track) -> Vec<Vec<Entry>> {
    let mut sorter = LaneSorter { lanes: Vec::new(), latest_lane: 0 };
    sorter.lanes.resize_with(track.depth() as usize + 1, Vec::new);
    track.visit(&mut sorter);
    let mut lanes = sorter.lanes;
    lanes.retain(|lane| !lane.is_empty());
    for lane in &mut lanes {
        lane.sort_by_key(|entry| (entry.time, entry.duration_ns()));
    }
    lanes
}

pub fn write(lane: &[Entry], events: &mut EventWriter) {
    for entry in lane {
        match entry.detail {
            Detail::Interval { name, .. } => events.enter(entry.time, name),
            point => events.write_detail(entry.time, point),
        }
        for &attribute in &entry.attributes {
            events.write_detail(entry.time, attribute);
        }
        // After a point nothing is open, and this does nothing.
        events.leave(entry.time + entry.duration_ns());
    }
}

struct LaneSorter {
    lanes: Vec<Vec<Entry>>,
    /// The lane of the latest entry, which takes the attributes that follow.
    latest_lane: usize,
}

impl Visitor for LaneSorter {
    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        if detail.annotates() {
            if let Some(entry) = self.lanes[self.latest_lane].last_mut() {
                entry.attributes.push(detail);
            }
            return;
        }
        self.latest_lane = match detail {
            Detail::Interval { lane, .. } => lane as usize,
            _ => self.lanes.len() - 1,
        };
        self.lanes[self.latest_lane].push(Entry { time, detail, attributes: Vec::new() });
    }
}
