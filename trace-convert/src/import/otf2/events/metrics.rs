//! Metrics, as counters.

use trace_core::{Detail, NameId};

use super::EventReader;
use crate::import::otf2::definitions::MetricMember;
use crate::import::otf2::local::IdKind;
use crate::import::otf2::records::Fields;
use crate::otf2::value;

impl EventReader<'_, '_> {
    /// Each value of a metric is a counter of its own.
    pub(super) fn take_metric(&mut self, fields: &mut Fields) -> Option<()> {
        let definitions = self.definitions();
        let metric = self.local.global_id(IdKind::Metric, fields.id()?);
        let class = definitions.metric_instances.get(&metric).map_or(metric, |instance| instance.class);
        let member_ids = definitions.metric_classes.get(&class).map_or(&[][..], Vec::as_slice);
        for index in 0..usize::from(fields.byte()?) {
            let value_type = fields.byte()?;
            let bits = fields.varint()?;
            let member = member_ids.get(index).and_then(|&id| definitions.metric_members.get(&(id as u32)));
            let counter = match member {
                Some(&MetricMember { name, scale }) => {
                    counter(self.process.counter_id(metric, name), value_type, bits, scale)
                }
                None => {
                    let name = self.process.text_id(&format!("(undefined metric {metric}, value {index})"));
                    counter(name, value_type, bits, 1.0)
                }
            };
            self.add(counter);
        }
        Some(())
    }
}

/// A counter that is exact if its value is an integer that fits and needs no scaling.
fn counter(name: NameId, value_type: u8, bits: u64, scale: f64) -> Detail {
    if value_type == value::DOUBLE {
        return Detail::Counter { name, value: f64::from_bits(bits) * scale };
    }
    let is_signed = value_type == value::INT64;
    if scale == 1.0 && (is_signed || i64::try_from(bits).is_ok()) {
        return Detail::CounterInt { name, value: bits as i64 };
    }
    let unscaled = if is_signed { bits as i64 as f64 } else { bits as f64 };
    Detail::Counter { name, value: unscaled * scale }
}
