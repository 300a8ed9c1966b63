//! A location's own definitions: from its ids to the archive's, and from its ticks to nanoseconds.

use std::path::Path;

use rustc_hash::FxHashMap;
use trace_core::{LocalNs, TIME_LIMIT};

use super::definitions::Definitions;
use super::records::{self, Fields, RecordHandler};
use super::report::Report;
use crate::otf2::definition;
use crate::progress::Progress;

const NS_PER_SECOND: u128 = 1_000_000_000;
/// If an archive's times are out of range, they count from this many seconds before its first tick: about 12 days.
const SECONDS_BEFORE_FIRST_TICK: u64 = 1 << 20;

/// The kinds of id that a location may map, with OTF2's codes for them.
#[derive(Clone, Copy)]
pub enum IdKind {
    String = 0,
    Attribute = 1,
    Location = 2,
    Region = 3,
    Metric = 5,
    Comm = 6,
    Parameter = 7,
    Window = 8,
    Context = 10,
    IoHandle = 13,
}

/// A measurement of how a location's clock differs from the archive's.
#[derive(Clone, Copy)]
struct ClockOffset {
    tick: u64,
    /// What to add to that tick.
    offset: i64,
}

pub struct LocalDefinitions {
    /// By the code of a kind of id, and the location's own id.
    global_ids: FxHashMap<(u8, u32), u32>,
    /// The same for the ids of locations, which have 64 bits.
    global_locations: FxHashMap<u64, u64>,
    /// Their ticks rise.
    clock_offsets: Vec<ClockOffset>,
    /// The tick that is time 0. It is 0 too, unless times would then be out of range.
    origin: u64,
    /// The whole nanoseconds in a tick.
    whole_ns_per_tick: u64,
    /// The rest of a tick, in units of 2^-64 ns.
    fraction_per_tick: u64,
}

impl LocalDefinitions {
    /// The definitions of a location that has none of its own so far.
    pub fn new(definitions: &Definitions) -> Self {
        let ticks_per_second = u128::from(definitions.ticks_per_second);
        let first_ns = u128::from(definitions.first_tick) * NS_PER_SECOND / ticks_per_second;
        let mut origin = 0;
        if first_ns > u128::from(TIME_LIMIT / 2) {
            let margin = definitions.ticks_per_second.saturating_mul(SECONDS_BEFORE_FIRST_TICK);
            origin = definitions.first_tick.saturating_sub(margin);
        }
        Self {
            global_ids: FxHashMap::default(),
            global_locations: FxHashMap::default(),
            clock_offsets: Vec::new(),
            origin,
            whole_ns_per_tick: (NS_PER_SECOND / ticks_per_second) as u64,
            fraction_per_tick: (((NS_PER_SECOND % ticks_per_second) << 64) / ticks_per_second) as u64,
        }
    }

    /// Reads a location's file of definitions in `folder`. A location need not have one.
    pub fn read(
        definitions: &Definitions,
        folder: &Path,
        location: u64,
        progress: &Progress,
        report: &mut Report,
    ) -> Self {
        let mut local = Self::new(definitions);
        let path = folder.join(format!("{location}.def"));
        if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            let outcome = records::read(&path, definitions.chunk_sizes.definitions, progress, &mut local);
            report.check(&path, outcome);
        }
        local
    }

    /// Whether the location's clock is corrected. OTF2 ignores a lone offset.
    #[inline(always)]
    pub fn has_clock_offsets(&self) -> bool {
        self.clock_offsets.len() > 1
    }

    /// The archive's id for one of the location's own.
    pub fn global_id(&self, kind: IdKind, own: u32) -> u32 {
        self.global_ids.get(&(kind as u8, own)).copied().unwrap_or(own)
    }

    /// The archive's id for a location that this one's events name.
    pub fn global_location(&self, own: u64) -> u64 {
        self.global_locations.get(&own).copied().unwrap_or(own)
    }

    /// A tick of the location's clock, as nanoseconds on the archive's.
    #[inline(always)]
    pub fn time(&self, tick: u64) -> LocalNs {
        const HALF_NS: u128 = 1 << 63;
        let tick = if self.has_clock_offsets() { self.corrected(tick) } else { tick };
        let ticks = tick.saturating_sub(self.origin);
        let ns_from_fractions = (u128::from(ticks) * u128::from(self.fraction_per_tick) + HALF_NS) >> 64;
        ticks.saturating_mul(self.whole_ns_per_tick).saturating_add(ns_from_fractions as u64)
    }

    /// Offsets are joined by straight lines, which go on past both ends.
    #[inline(always)]
    fn corrected(&self, tick: u64) -> u64 {
        let offsets = &self.clock_offsets;
        let next = offsets.partition_point(|offset| offset.tick < tick).clamp(1, offsets.len() - 1);
        let from = offsets[next - 1];
        let to = offsets[next];
        let slope = to.offset.wrapping_sub(from.offset) as f64 / (to.tick - from.tick) as f64;
        let drift = slope * tick.wrapping_sub(from.tick) as i64 as f64;
        let rounded_drift = (drift + 0.5_f64.copysign(drift)) as i64;
        tick.saturating_add_signed(from.offset.saturating_add(rounded_drift))
    }

    fn take_mapping(&mut self, mut fields: Fields) -> Option<()> {
        let kind = fields.byte()?;
        let count = fields.varint()?;
        let is_sparse = fields.byte()? != 0;
        for index in 0..count {
            let own = if is_sparse { fields.varint()? } else { index };
            let global = fields.varint()?;
            if kind == IdKind::Location as u8 {
                self.global_locations.insert(own, global);
            } else {
                self.global_ids.insert((kind, own as u32), global as u32);
            }
        }
        Some(())
    }

    fn take_clock_offset(&mut self, mut fields: Fields) -> Option<()> {
        let tick = fields.fixed()?;
        let offset = fields.varint()? as i64;
        if self.clock_offsets.last().is_none_or(|last| last.tick < tick) {
            self.clock_offsets.push(ClockOffset { tick, offset });
        }
        Some(())
    }
}

impl RecordHandler for LocalDefinitions {
    fn take(&mut self, kind: u8, fields: Fields) -> Option<()> {
        match kind {
            definition::MAPPING => self.take_mapping(fields),
            definition::CLOCK_OFFSET => self.take_clock_offset(fields),
            _ => Some(()),
        }
    }
}
