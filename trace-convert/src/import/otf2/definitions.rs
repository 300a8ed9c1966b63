//! An archive's global definitions. Each `name` in them is the id of a string.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::anchor::{self, Anchor, ChunkSizes};
use super::records::{self, Fields, RecordHandler};
use super::report::Report;
use crate::error::Error;
use crate::otf2::{self, UNDEFINED, base, definition, group};
use crate::progress::Progress;

pub struct Region {
    pub name: u32,
    pub file: u32,
    pub line: u32,
    pub role: u8,
    pub paradigm: u8,
}

/// A process, or an accelerator.
pub struct LocationGroup {
    pub name: u32,
    pub node: u32,
    /// An accelerator's process.
    pub creator: u32,
}

/// A thread, a stream or a recorder of metrics.
#[derive(Clone, Copy)]
pub struct Location {
    pub name: u32,
    pub kind: u8,
    /// Not every producer counts the events, but 0 excuses a missing file.
    pub event_count: u64,
    pub group: u32,
}

/// A list of locations, or of ranks.
pub struct MemberGroup {
    pub name: u32,
    pub kind: u8,
    pub paradigm: u8,
    /// Whether events give ranks in the paradigm's world, and not in the group.
    pub has_global_ranks: bool,
    pub members: Vec<u64>,
}

/// A communicator.
pub struct Comm {
    pub name: u32,
    pub group: u32,
    /// The second group of an intercommunicator, and otherwise undefined.
    pub other_group: u32,
}

/// One value of a metric.
#[derive(Clone, Copy)]
pub struct MetricMember {
    pub name: u32,
    /// What to multiply the values by.
    pub scale: f64,
}

/// A metric that one location records about something else.
pub struct MetricInstance {
    pub class: u32,
    pub recorder: u64,
    pub scope: MetricScope,
}

/// What an instance of a metric measures: a kind of definition, and an id of that kind.
#[derive(Clone, Copy, PartialEq)]
pub struct MetricScope {
    pub kind: u8,
    pub id: u64,
}

/// An open file, in one layer of I/O.
pub struct IoHandle {
    pub name: u32,
    /// Undefined for a stream that is no file.
    pub file: u32,
    pub paradigm: u8,
}

/// A node of the tree of call paths.
#[derive(Clone, Copy)]
pub struct CallingContext {
    pub region: u32,
    pub parent: u32,
}

#[derive(Default)]
pub struct Definitions {
    pub chunk_sizes: ChunkSizes,
    /// Whether rtrace has written the archive.
    pub is_ours: bool,
    pub ticks_per_second: u64,
    pub first_tick: u64,
    /// The date of the first tick, or 0.
    pub unix_ns: u64,
    strings: FxHashMap<u32, String>,
    /// The names of the system tree's nodes, which are hosts.
    pub node_names: FxHashMap<u32, u32>,
    pub location_groups: BTreeMap<u32, LocationGroup>,
    /// Each is a location group, and the name of a property that it has.
    properties: FxHashSet<(u32, String)>,
    pub locations: BTreeMap<u64, Location>,
    pub regions: FxHashMap<u32, Region>,
    /// By paradigm, the locations in the order of their ranks.
    pub worlds: FxHashMap<u8, Vec<u64>>,
    pub groups: FxHashMap<u32, MemberGroup>,
    pub comms: BTreeMap<u32, Comm>,
    pub metric_members: FxHashMap<u32, MetricMember>,
    /// The members of each class of metric.
    pub metric_classes: FxHashMap<u32, Vec<u64>>,
    pub metric_instances: FxHashMap<u32, MetricInstance>,
    pub attribute_names: FxHashMap<u32, u32>,
    pub parameter_names: FxHashMap<u32, u32>,
    pub contexts: FxHashMap<u32, CallingContext>,
    /// The communicator of each window.
    pub window_comms: FxHashMap<u32, u32>,
    pub file_names: FxHashMap<u32, u32>,
    pub io_handles: FxHashMap<u32, IoHandle>,
    /// The I/O paradigm that is the system's own calls.
    pub posix_paradigm: Option<u8>,
    /// The paths of the files that have a handle in that paradigm.
    pub posix_files: FxHashSet<u32>,
    /// How many definitions had an id that was taken.
    pub duplicates: u64,
}

impl Definitions {
    /// Reads the definitions that go with `anchor`. Damage goes into `report`, if enough of them can be read.
    pub fn read(anchor: &Path, progress: &Progress, report: &mut Report) -> Result<Self, Error> {
        let Anchor { chunk_sizes, is_ours, .. } = anchor::read(anchor)?;
        let path = otf2::definitions_path(anchor);
        let mut definitions = Self { chunk_sizes, is_ours, ..Self::default() };
        let outcome = records::read(&path, chunk_sizes.definitions, progress, &mut definitions);
        if definitions.locations.is_empty() {
            return Err(match outcome {
                Err(cause) => Error::at(&path, format!("the archive's definitions cannot be read: {cause}")),
                Ok(()) => Error::at(anchor, "the archive defines no locations"),
            });
        }
        if definitions.ticks_per_second == 0 {
            return Err(Error::at(&path, "the archive does not say how fast its clock ticks"));
        }
        report.check(&path, outcome);
        Ok(definitions)
    }

    /// The string with this id. One that is not defined is empty.
    pub fn string(&self, id: u32) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }

    pub fn has_property(&self, location_group: u32, name: &str) -> bool {
        self.properties.contains(&(location_group, name.into()))
    }

    /// The main location of each MPI rank.
    pub fn mpi_world(&self) -> &[u64] {
        self.worlds.get(&otf2::paradigm::MPI).map_or(&[], Vec::as_slice)
    }

    fn take_clock(&mut self, mut fields: Fields) -> Option<()> {
        let ticks_per_second = fields.varint()?;
        let first_tick = fields.varint()?;
        let _length = fields.varint()?;
        self.ticks_per_second = ticks_per_second;
        self.first_tick = first_tick;
        self.unix_ns = fields.varint().filter(|&date| date != u64::MAX).unwrap_or(0);
        Some(())
    }

    /// Takes a definition that has an id. Returns whether that id was taken.
    fn take_with_id(&mut self, kind: u8, mut fields: Fields) -> Option<bool> {
        let fields = &mut fields;
        Some(match kind {
            definition::STRING => {
                let id = fields.id()?;
                self.strings.insert(id, String::from_utf8_lossy(fields.text()?).into()).is_some()
            }
            definition::ATTRIBUTE => self.attribute_names.insert(fields.id()?, fields.id()?).is_some(),
            definition::PARAMETER => self.parameter_names.insert(fields.id()?, fields.id()?).is_some(),
            definition::NODE => self.node_names.insert(fields.id()?, fields.id()?).is_some(),
            definition::CONTEXT => self.contexts.insert(fields.id()?, parse_context(fields)?).is_some(),
            definition::LOCATION_GROUP => {
                self.location_groups.insert(fields.id()?, parse_location_group(fields)?).is_some()
            }
            definition::LOCATION => {
                self.locations.insert(fields.varint()?, parse_location(fields)?).is_some()
            }
            definition::REGION => self.regions.insert(fields.id()?, parse_region(fields)?).is_some(),
            definition::GROUP => self.add_group(fields.id()?, parse_group(fields)?),
            definition::COMM | definition::INTERCOMM => {
                self.comms.insert(fields.id()?, parse_comm(kind, fields)?).is_some()
            }
            definition::METRIC_MEMBER => {
                self.metric_members.insert(fields.id()?, parse_metric_member(fields)?).is_some()
            }
            definition::METRIC_CLASS => {
                let id = fields.id()?;
                let count = fields.byte()?;
                self.metric_classes.insert(id, fields.varints(count.into())?).is_some()
            }
            definition::METRIC_INSTANCE => {
                self.metric_instances.insert(fields.id()?, parse_metric_instance(fields)?).is_some()
            }
            definition::WINDOW => {
                let id = fields.id()?;
                let _name = fields.id()?;
                self.window_comms.insert(id, fields.id()?).is_some()
            }
            definition::REGULAR_FILE => self.file_names.insert(fields.id()?, fields.id()?).is_some(),
            definition::IO_HANDLE => {
                let id = fields.id()?;
                let handle = IoHandle { name: fields.id()?, file: fields.id()?, paradigm: fields.byte()? };
                if Some(handle.paradigm) == self.posix_paradigm {
                    self.posix_files.insert(self.path_of(&handle));
                }
                self.io_handles.insert(id, handle).is_some()
            }
            _ => false,
        })
    }

    /// The id of the string that names a handle's file, or else the handle.
    pub fn path_of(&self, handle: &IoHandle) -> u32 {
        self.file_names.get(&handle.file).copied().unwrap_or(handle.name)
    }

    /// Returns whether the id was taken.
    fn add_group(&mut self, id: u32, new: MemberGroup) -> bool {
        let is_world = new.kind == group::COMM_LOCATIONS;
        if is_world {
            self.worlds.insert(new.paradigm, new.members.clone());
        }
        let is_taken = self.groups.contains_key(&id);
        // EZTrace gives the world's locations and its ranks one id. Communicators need the ranks.
        if !(is_world && is_taken) {
            self.groups.insert(id, new);
        }
        is_taken
    }
}

impl RecordHandler for Definitions {
    fn take(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        match kind {
            definition::CLOCK => self.take_clock(fields)?,
            definition::IO_PARADIGM => {
                let id = fields.byte()?;
                if self.string(fields.id()?) == otf2::io::POSIX {
                    self.posix_paradigm = Some(id);
                }
            }
            definition::LOCATION_GROUP_PROPERTY => {
                let location_group = fields.id()?;
                let name = self.string(fields.id()?).to_owned();
                self.properties.insert((location_group, name));
            }
            _ => {
                if self.take_with_id(kind, fields)? {
                    self.duplicates += 1;
                }
            }
        }
        Some(())
    }
}

// Each of these parses the fields after a definition's id. A field with a default came with a later version.

fn parse_context(fields: &mut Fields) -> Option<CallingContext> {
    let region = fields.id()?;
    let _source_location = fields.id()?;
    let parent = fields.id()?;
    Some(CallingContext { region, parent })
}

fn parse_location_group(fields: &mut Fields) -> Option<LocationGroup> {
    let name = fields.id()?;
    let _kind = fields.byte()?;
    let node = fields.id()?;
    let creator = fields.id().unwrap_or(UNDEFINED);
    Some(LocationGroup { name, node, creator })
}

fn parse_location(fields: &mut Fields) -> Option<Location> {
    let name = fields.id()?;
    let kind = fields.byte()?;
    let event_count = fields.varint()?;
    let group = fields.id()?;
    Some(Location { name, kind, event_count, group })
}

fn parse_region(fields: &mut Fields) -> Option<Region> {
    let name = fields.id()?;
    let _description = fields.id()?;
    let _old_kind = fields.byte()?;
    let file = fields.id()?;
    let line = fields.id()?;
    let _last_line = fields.id()?;
    let _canonical_name = fields.id();
    let role = fields.byte().unwrap_or(0);
    let paradigm = fields.byte().unwrap_or(0);
    Some(Region { name, file, line, role, paradigm })
}

fn parse_group(fields: &mut Fields) -> Option<MemberGroup> {
    const GLOBAL_MEMBERS_FLAG: u32 = 1;
    let name = fields.id()?;
    let _old_kind = fields.byte()?;
    let count = fields.varint()?;
    let members = fields.varints(count)?;
    let kind = fields.byte().unwrap_or(0);
    let paradigm = fields.byte().unwrap_or(0);
    let flags = fields.id().unwrap_or(0);
    Some(MemberGroup { name, kind, paradigm, has_global_ranks: flags & GLOBAL_MEMBERS_FLAG != 0, members })
}

fn parse_comm(kind: u8, fields: &mut Fields) -> Option<Comm> {
    let name = fields.id()?;
    let group = fields.id()?;
    let other_group = if kind == definition::INTERCOMM { fields.id()? } else { UNDEFINED };
    Some(Comm { name, group, other_group })
}

fn parse_metric_member(fields: &mut Fields) -> Option<MetricMember> {
    let name = fields.id()?;
    let _description = fields.id()?;
    let [_kind, _mode, _value_type, base_code] = fields.bytes()?;
    let exponent = fields.varint()? as i32;
    let base: f64 = if base_code == base::BINARY { 2.0 } else { 10.0 };
    Some(MetricMember { name, scale: base.powi(exponent) })
}

fn parse_metric_instance(fields: &mut Fields) -> Option<MetricInstance> {
    let class = fields.id()?;
    let recorder = fields.varint()?;
    let scope = MetricScope { kind: fields.byte()?, id: fields.varint()? };
    Some(MetricInstance { class, recorder, scope })
}
