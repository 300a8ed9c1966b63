//! Listing the calls that launch work, or the work on streams.

use std::path::Path;

use rustc_hash::FxHashMap;
use trace_core::LocalNs;

use crate::import::otf2::copies::DeviceCopy;
use crate::import::otf2::definitions::Definitions;
use crate::import::otf2::device_calls::WorkKind;
use crate::import::otf2::local::{IdKind, LocalDefinitions};
use crate::import::otf2::records::{self, Fields, RecordHandler};
use crate::import::otf2::regions;
use crate::import::otf2::report::Report;
use crate::otf2::{event, location, value};
use crate::progress::Progress;

/// The attribute in which Score-P names a call's stream, if `SCOREP_CUDA_ENABLE` has `references`.
const STREAM_ATTRIBUTE: &str = "CUDA_STREAM_REF";

/// A call that launches work, or a piece of work.
#[derive(Clone, Copy)]
pub struct Entry {
    pub location: u64,
    pub kind: WorkKind,
    pub start: LocalNs,
    /// When a call returns.
    pub end: LocalNs,
    /// The stream that a call names.
    pub stream: Option<u64>,
    /// Whether a call holds another, as one of CUDA's runtime holds one of its driver. The inner call launches the work.
    pub is_outer: bool,
}

/// The entries of these locations, each location's in the order of its records.
pub fn read(definitions: &Definitions, folder: &Path, locations: &[u64]) -> Vec<Entry> {
    // The import reads the files again. It then shows the progress, and reports any damage.
    let progress = &Progress::default();
    let report = &mut Report::default();
    let mut entries = Vec::new();
    for &id in locations {
        let mut scanner = Scanner {
            definitions,
            local: LocalDefinitions::read(definitions, folder, id, progress, report),
            location: id,
            is_on_device: definitions.locations[&id].kind == location::STREAM,
            tick: 0,
            kinds: FxHashMap::default(),
            named_stream: None,
            open: Vec::new(),
            entries: &mut entries,
        };
        let path = folder.join(format!("{id}.evt"));
        report.check(&path, records::read(&path, definitions.chunk_sizes.events, progress, &mut scanner));
    }
    entries
}

struct Scanner<'a> {
    definitions: &'a Definitions,
    local: LocalDefinitions,
    location: u64,
    is_on_device: bool,
    tick: u64,
    /// By the archive's id of a region.
    kinds: FxHashMap<u32, Option<WorkKind>>,
    /// The stream in the attributes of the next event.
    named_stream: Option<u64>,
    /// The indexes of the entries that have been entered and not left.
    open: Vec<usize>,
    entries: &'a mut Vec<Entry>,
}

impl RecordHandler for Scanner<'_> {
    const IS_FOR_EVENTS: bool = true;

    fn take(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        match kind {
            event::TIME => self.tick = fields.fixed()?,
            event::ATTRIBUTES => self.named_stream = self.find_stream(fields),
            _ => {
                let stream = self.named_stream.take();
                self.take_event(kind, &mut fields, stream)?;
            }
        }
        Some(())
    }
}

impl Scanner<'_> {
    fn take_event(&mut self, kind: u8, fields: &mut Fields, stream: Option<u64>) -> Option<()> {
        let region = match kind {
            event::ENTER | event::LEAVE => self.local.global_id(IdKind::Region, fields.id()?),
            event::CONTEXT_ENTER | event::CONTEXT_LEAVE => {
                let context = self.local.global_id(IdKind::Context, fields.id()?);
                self.definitions.contexts.get(&context)?.region
            }
            event::PUT | event::GET if self.is_on_device => {
                let copy = DeviceCopy::parse(kind, fields, self.definitions, &self.local)?;
                self.add_entry(WorkKind::Copy(copy.direction), None);
                return Some(());
            }
            _ => return Some(()),
        };
        let work_of_region = || regions::work_of(self.definitions, region, self.is_on_device);
        let Some(work) = *self.kinds.entry(region).or_insert_with(work_of_region) else { return Some(()) };
        if matches!(kind, event::ENTER | event::CONTEXT_ENTER) {
            if let Some(&outer) = self.open.last() {
                self.entries[outer].is_outer = true;
            }
            self.open.push(self.entries.len());
            self.add_entry(work, stream);
        } else if let Some(index) = self.open.pop() {
            let entry = &mut self.entries[index];
            entry.end = self.local.time(self.tick);
            entry.stream = entry.stream.or(stream);
        }
        Some(())
    }

    fn add_entry(&mut self, kind: WorkKind, stream: Option<u64>) {
        let start = self.local.time(self.tick);
        self.entries.push(Entry {
            location: self.location,
            kind,
            start,
            end: LocalNs::MAX,
            stream,
            is_outer: false,
        });
    }

    /// The stream that a list of attributes names.
    fn find_stream(&self, mut fields: Fields) -> Option<u64> {
        for _ in 0..fields.id()? {
            let attribute = self.local.global_id(IdKind::Attribute, fields.id()?);
            let value_type = fields.byte()?;
            let bits = match value_type {
                value::UINT8 | value::INT8 => fields.byte()?.into(),
                value::UINT16 | value::INT16 => u16::from_le_bytes(fields.bytes()?).into(),
                value::FLOAT => u32::from_le_bytes(fields.bytes()?).into(),
                value::DOUBLE => fields.fixed()?,
                _ => fields.varint()?,
            };
            let name = self.definitions.string(*self.definitions.attribute_names.get(&attribute)?);
            if value_type == value::LOCATION && name == STREAM_ATTRIBUTE {
                return Some(self.local.global_location(bits));
            }
        }
        None
    }
}
