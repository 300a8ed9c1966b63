//! An archive's anchor and global definitions.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_core::{Category, meta};

use super::records::{self, Fields, Taker};
use crate::import::category_by_name;
use crate::otf2::{self, LITTLE_ENDIAN, UNDEFINED, definition, group, paradigm, role};
use crate::sink::plain_name;
use crate::{Error, Progress};

pub struct Region {
    name: u32,
    file: u32,
    line: u32,
    role: u8,
    paradigm: u8,
}

pub struct LocationGroup {
    pub name: u32,
    pub node: u32,
    /// The process whose accelerator it is.
    pub creator: u32,
}

#[derive(Clone, Copy)]
pub struct Location {
    pub name: u32,
    pub kind: u8,
    /// Not every producer counts them, but 0 excuses a missing file.
    pub events: u64,
    pub group: u32,
}

pub struct Group {
    pub name: u32,
    pub kind: u8,
    pub paradigm: u8,
    /// Whether events give ranks in the paradigm's world, and not in the group.
    pub has_global_ranks: bool,
    pub members: Vec<u64>,
}

pub struct Comm {
    pub name: u32,
    /// An intercommunicator has two.
    pub groups: [u32; 2],
}

/// A metric that one location records about something else.
pub struct Instance {
    pub class: u32,
    pub recorder: u64,
    /// A kind of definition, and an id.
    pub scope: (u8, u64),
}

#[derive(Default)]
pub struct Definitions {
    pub event_chunk: u64,
    pub definition_chunk: u64,
    pub ticks_per_second: u64,
    pub first_tick: u64,
    pub unix_ns: u64,
    strings: FxHashMap<u32, String>,
    pub nodes: FxHashMap<u32, u32>,
    pub location_groups: BTreeMap<u32, LocationGroup>,
    /// Each a location group, and the name of a property that it has.
    properties: FxHashSet<(u32, String)>,
    pub locations: BTreeMap<u64, Location>,
    regions: FxHashMap<u32, Region>,
    /// By paradigm, the locations in the order of their ranks.
    pub worlds: FxHashMap<u8, Vec<u64>>,
    pub groups: FxHashMap<u32, Group>,
    pub comms: BTreeMap<u32, Comm>,
    /// Each with its name, and what to multiply its values by.
    pub metric_members: FxHashMap<u32, (u32, f64)>,
    pub metric_classes: FxHashMap<u32, Vec<u64>>,
    pub metric_instances: FxHashMap<u32, Instance>,
    pub attributes: FxHashMap<u32, u32>,
    pub parameters: FxHashMap<u32, u32>,
    /// Each calling context's region and parent.
    pub contexts: FxHashMap<u32, (u32, u32)>,
    /// Definitions of an id that had one already.
    pub duplicates: u64,
}

impl Definitions {
    /// Also returns what is wrong with their file, if some of it could be read.
    pub fn read(anchor: &Path, progress: &Progress) -> Result<(Self, Option<String>), Error> {
        let bytes = std::fs::read(anchor).map_err(Error::io(anchor))?;
        let mut fields = Fields(bytes.get(12..).unwrap_or_default());
        let head = (|| Some((fields.full()?, fields.full()?, fields.byte()?, fields.byte()?)))();
        let refusal = match head {
            None => "the anchor file is cut short",
            _ if bytes[1] != LITTLE_ENDIAN => {
                "it was written on a big-endian machine, and rtrace cannot read that"
            }
            _ if bytes[8] > 2 => "its format is newer than OTF2 3; upgrade rtrace",
            Some((.., 2.., _)) => {
                "its events are in a SION container or in no files; write it with one file for each location"
            }
            Some((.., 2..)) => "it is compressed, which OTF2 itself no longer reads",
            Some((events, definitions, ..))
                if ![events, definitions].iter().all(|size| (256..=1 << 30).contains(size)) =>
            {
                "the anchor file is damaged"
            }
            Some((event_chunk, definition_chunk, ..)) => {
                let (mut all, [path, _]) =
                    (Self { event_chunk, definition_chunk, ..Self::default() }, otf2::beside(anchor));
                let fault = records::read(&path, definition_chunk, false, progress, &mut all).err();
                return match fault {
                    Some(fault) if all.locations.is_empty() => {
                        Err(Error::new(&path, format!("the archive's definitions cannot be read: {fault}")))
                    }
                    None if all.locations.is_empty() => {
                        Err(Error::new(anchor, "the archive defines no locations"))
                    }
                    _ if all.ticks_per_second == 0 => {
                        Err(Error::new(&path, "the archive does not say how fast its clock ticks"))
                    }
                    fault => Ok((all, fault)),
                };
            }
        };
        Err(Error::new(anchor, refusal))
    }

    pub fn string(&self, id: u32) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }

    pub fn has_property(&self, group: u32, name: &str) -> bool {
        self.properties.contains(&(group, name.into()))
    }

    /// A region as a name, on a device's stream or elsewhere.
    pub fn region(&self, id: u32, is_on_device: bool) -> meta::Name {
        let Some(region) = self.regions.get(&id) else {
            return plain_name(&format!("(undefined region {id})"), Category::User);
        };
        let text = self.string(region.name);
        let is_copy = region.role == role::DATA_TRANSFER
            || ["memcpy", "memset"].iter().any(|word| text.to_ascii_lowercase().contains(word));
        let category = match (region.paradigm, region.role) {
            (paradigm::MEASUREMENT, _) if text.starts_with("rtrace: ") => Category::Tracer,
            // Score-P fills a stream's gaps with regions of its own.
            (paradigm::MEASUREMENT, _) => Category::User,
            _ if is_on_device && (text.ends_with("IDLE") || region.role == role::CODE) => Category::User,
            _ if is_on_device => {
                if is_copy {
                    Category::Copy
                } else {
                    Category::Kernel
                }
            }
            (_, role::FILE_IO | role::FILE_IO_METADATA) if text.starts_with("MPI_") => Category::Io,
            (paradigm::MPI, _) => category_by_name(text.as_bytes()).max(Category::Mpi),
            (
                paradigm::OPENMP,
                role::BARRIER | role::IMPLICIT_BARRIER | role::TASK_WAIT | role::THREAD_WAIT,
            ) => Category::OpenMp,
            (paradigm::CUDA | paradigm::OPENCL | paradigm::OPENACC | paradigm::HIP, role::WRAPPER) => {
                Category::DeviceApi
            }
            _ if text.starts_with("OpenMP") && text.contains("barrier") => Category::OpenMp,
            _ => category_by_name(text.as_bytes()),
        };
        meta::Name { line: region.line, file: self.string(region.file).into(), ..plain_name(text, category) }
    }
}

impl Taker for Definitions {
    fn take(&mut self, kind: u8, mut it: Fields) -> Option<()> {
        let is_again = match kind {
            definition::CLOCK => {
                (self.ticks_per_second, self.first_tick, _) = (it.long()?, it.long()?, it.long()?);
                self.unix_ns = it.long().filter(|&date| date != u64::MAX).unwrap_or(0);
                false
            }
            definition::STRING => {
                self.strings.insert(it.id()?, String::from_utf8_lossy(it.text()?).into()).is_some()
            }
            definition::ATTRIBUTE => self.attributes.insert(it.id()?, it.id()?).is_some(),
            definition::PARAMETER => self.parameters.insert(it.id()?, it.id()?).is_some(),
            definition::CONTEXT => {
                let (id, region, _, parent) = (it.id()?, it.id()?, it.id()?, it.id()?);
                self.contexts.insert(id, (region, parent)).is_some()
            }
            definition::LOCATION_GROUP_PROPERTY => {
                self.properties.insert((it.id()?, self.string(it.id()?).into()));
                false
            }
            definition::NODE => self.nodes.insert(it.id()?, it.id()?).is_some(),
            definition::LOCATION_GROUP => {
                let (id, name, _, node) = (it.id()?, it.id()?, it.byte()?, it.id()?);
                self.location_groups
                    .insert(id, LocationGroup { name, node, creator: it.id().unwrap_or(UNDEFINED) })
                    .is_some()
            }
            definition::LOCATION => {
                let (id, name, kind, events, group) =
                    (it.long()?, it.id()?, it.byte()?, it.long()?, it.id()?);
                self.locations.insert(id, Location { name, kind, events, group }).is_some()
            }
            definition::REGION => {
                let (id, name, _, _, file, line, _) =
                    (it.id()?, it.id()?, it.id()?, it.byte()?, it.id()?, it.id()?, it.id()?);
                let (_, role, paradigm) = (it.id(), it.byte().unwrap_or(0), it.byte().unwrap_or(0));
                self.regions.insert(id, Region { name, file, line, role, paradigm }).is_some()
            }
            definition::GROUP => {
                let (id, name, _, count) = (it.id()?, it.id()?, it.byte()?, it.long()?);
                let (members, kind, paradigm) =
                    (it.list(count)?, it.byte().unwrap_or(0), it.byte().unwrap_or(0));
                if kind == group::COMM_LOCATIONS {
                    self.worlds.insert(paradigm, members.clone());
                }
                let (new, old) = (
                    Group { name, kind, paradigm, has_global_ranks: it.id().unwrap_or(0) & 1 != 0, members },
                    self.groups.remove(&id),
                );
                let is_again = old.is_some();
                // EZTrace gives the world's locations and its ranks one id.
                self.groups.insert(id, old.filter(|_| kind == group::COMM_LOCATIONS).unwrap_or(new));
                is_again
            }
            definition::COMM => {
                self.comms.insert(it.id()?, Comm { name: it.id()?, groups: [it.id()?, UNDEFINED] }).is_some()
            }
            definition::INTERCOMM => {
                self.comms.insert(it.id()?, Comm { name: it.id()?, groups: [it.id()?, it.id()?] }).is_some()
            }
            definition::METRIC_MEMBER => {
                let (id, name, _, [.., base], exponent) =
                    (it.id()?, it.id()?, it.id()?, it.raw::<4>()?, it.long()? as i32);
                self.metric_members
                    .insert(id, (name, f64::powi(if base == 0 { 2.0 } else { 10.0 }, exponent)))
                    .is_some()
            }
            definition::METRIC_CLASS => {
                let (id, count) = (it.id()?, it.byte()?);
                self.metric_classes.insert(id, it.list(count.into())?).is_some()
            }
            definition::METRIC_INSTANCE => {
                let (id, class, recorder, scope) = (it.id()?, it.id()?, it.long()?, (it.byte()?, it.long()?));
                self.metric_instances.insert(id, Instance { class, recorder, scope }).is_some()
            }
            _ => false,
        };
        self.duplicates += u64::from(is_again);
        Some(())
    }
}
