//! The copies on a device's stream, as intervals.

use trace_core::files::BYTES_KEY;

use super::EventReader;
use super::attributes::unsigned_attribute;
use crate::import::otf2::copies::{CopyId, DeviceCopy};
use crate::import::otf2::records::Fields;
use crate::import::otf2::track::OpenInterval;

impl EventReader<'_, '_> {
    pub(super) fn begin_copy(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let copy = DeviceCopy::parse(kind, fields, self.definitions(), &self.local)?;
        let mut attributes = std::mem::take(&mut self.attributes);
        attributes.push(unsigned_attribute(self.process.text_id(BYTES_KEY), copy.bytes));
        let name = self.process.name_id(copy.name());
        let interval = OpenInterval { name, start: self.now, link: self.links.take(self.now), attributes };
        if self.copies.insert(copy.id, interval).is_some() {
            self.process.report.unpaired += 1;
        }
        Some(())
    }

    pub(super) fn complete_copy(&mut self, fields: &mut Fields) -> Option<()> {
        if let Some(mut interval) = self.copies.remove(&CopyId::of_completion(fields)?) {
            interval.attributes.append(&mut self.attributes);
            self.track.write_interval(self.process, interval, self.now);
        }
        Some(())
    }
}
