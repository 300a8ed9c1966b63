//! A location's own definitions: from its ids to the archive's, and from its ticks to nanoseconds.

use rustc_hash::FxHashMap;
use trace_core::{LocalNs, TIME_LIMIT};

use super::definitions::Definitions;
use super::records::{Fields, Taker};
use crate::otf2::definition;

#[derive(Clone, Copy)]
pub enum Ids {
    String = 0,
    Attribute = 1,
    Region = 3,
    Metric = 5,
    Comm = 6,
    Parameter = 7,
    Context = 10,
}

pub struct Local {
    /// By kind and own id.
    ids: FxHashMap<(u8, u32), u32>,
    /// Each a tick, and what to add to it.
    offsets: Vec<(u64, i64)>,
    /// The tick that is time 0. It is 0 too, unless times would then be out of range.
    origin: u64,
    /// The nanoseconds in a tick: whole ones, and a fraction in 64 bits.
    rate: (u64, u64),
}

impl Local {
    pub fn new(definitions: &Definitions) -> Self {
        const SECOND: u128 = 1_000_000_000;
        let ticks = u128::from(definitions.ticks_per_second);
        let rate = ((SECOND / ticks) as u64, (((SECOND % ticks) << 64) / ticks) as u64);
        let is_late = u128::from(definitions.first_tick) * SECOND / ticks > u128::from(TIME_LIMIT / 2);
        let origin = if is_late {
            definitions.first_tick.saturating_sub(definitions.ticks_per_second.saturating_mul(1 << 20))
        } else {
            0
        };
        Self { ids: FxHashMap::default(), offsets: Vec::new(), origin, rate }
    }

    pub fn has_offsets(&self) -> bool {
        self.offsets.len() > 1
    }

    pub fn global(&self, ids: Ids, own: u32) -> u32 {
        self.ids.get(&(ids as u8, own)).copied().unwrap_or(own)
    }

    /// Offsets are joined by straight lines, which go on past both ends. OTF2 ignores a lone one.
    #[inline(always)]
    pub fn time(&self, mut tick: u64) -> LocalNs {
        if self.offsets.len() > 1 {
            let next =
                self.offsets.partition_point(|offset| offset.0 < tick).clamp(1, self.offsets.len() - 1);
            let (from, to) = (self.offsets[next - 1], self.offsets[next]);
            let slope = to.1.wrapping_sub(from.1) as f64 / (to.0 - from.0) as f64;
            let drift = slope * tick.wrapping_sub(from.0) as i64 as f64;
            tick =
                tick.saturating_add_signed(from.1.saturating_add((drift + 0.5_f64.copysign(drift)) as i64));
        }
        let ticks = tick.saturating_sub(self.origin);
        let fraction = (u128::from(ticks) * u128::from(self.rate.1) + (1 << 63)) >> 64;
        ticks.saturating_mul(self.rate.0).saturating_add(fraction as u64)
    }
}

impl Taker for Local {
    fn take(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        match kind {
            definition::MAPPING => {
                let (ids, count, is_sparse) = (fields.byte()?, fields.long()?, fields.byte()? != 0);
                for index in 0..count {
                    self.ids.insert((ids, if is_sparse { fields.id()? } else { index as u32 }), fields.id()?);
                }
            }
            definition::CLOCK_OFFSET => {
                let offset = (fields.full()?, fields.long()? as i64);
                self.offsets
                    .extend(self.offsets.last().is_none_or(|last| last.0 < offset.0).then_some(offset));
            }
            _ => {}
        }
        Some(())
    }
}
