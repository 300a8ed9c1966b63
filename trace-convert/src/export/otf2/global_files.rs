//! Writing an archive's file of global definitions, and its anchor.

use std::io;
use std::path::Path;

use trace_core::text::stable_hash;

use super::chunks::{ChunkWriter, DEFINITION_CHUNK_BYTES, EVENT_CHUNK_BYTES, FILE_END, Fields};
use super::definitions::Definitions;
use super::numbered::Numbered;
use crate::otf2::{self, UNDEFINED, base, definition, group, location_group, paradigm, value};

const TICKS_PER_SECOND: u64 = 1_000_000_000;
/// The root of the system tree. The hosts' nodes have the ids after it.
const MACHINE_NODE: u32 = 0;
/// The group of all ranks' locations. The communicators' groups have the ids after it.
const WORLD_GROUP: u32 = 0;
const NO_FLAGS: u32 = 0;

/// The time that an archive covers.
pub struct Clock {
    pub first_tick: u64,
    pub length: u64,
    /// The date of the first tick.
    pub unix_ns: Option<u64>,
}

impl Clock {
    /// The first tick, the length and the date, as the definition has them.
    fn fields(&self) -> [u64; 3] {
        [self.first_tick, self.length, self.unix_ns.unwrap_or(u64::MAX)]
    }
}

pub fn write(mut definitions: Definitions, anchor: &Path, clock: Clock) -> io::Result<()> {
    let mut file = DefinitionFile {
        empty_string: definitions.string_id(""),
        machine_string: definitions.string_id("machine"),
        node_string: definitions.string_id("node"),
        posix_string: (definitions.files.iter().count() > 0).then(|| definitions.string_id(otf2::io::POSIX)),
        out: ChunkWriter::create(&otf2::definitions_path(anchor), DEFINITION_CHUNK_BYTES)?,
        count: 0,
    };
    // A definition must come after all that it refers to.
    file.add_clock(&clock);
    file.add_strings(&definitions);
    file.add_system_tree(&definitions);
    file.add_locations(&definitions);
    file.add_regions(&definitions);
    file.add_communicators(&definitions);
    file.add_metrics(&definitions);
    file.add_parameters(&definitions);
    file.add_attributes(&definitions);
    file.add_windows(&definitions);
    file.add_files(&definitions);
    file.out.finish()?;
    std::fs::write(anchor, anchor_bytes(&clock, definitions.locations.len() as u64, file.count))
}

fn anchor_bytes(clock: &Clock, location_count: u64, definition_count: u64) -> Vec<u8> {
    const ANCHOR_FORMAT: u8 = 3;
    const OTF2_VERSION: [u8; 3] = [3, 0, 0];
    const NONE_OF_THEM: [u8; 4] = 0_u32.to_le_bytes();
    let archive_id = stable_hash(format!("{:?} {definition_count}", clock.fields()).as_bytes());

    let mut anchor = Fields::default();
    anchor.raw(&[otf2::CHUNK, otf2::LITTLE_ENDIAN]);
    anchor.raw(otf2::MAGIC);
    anchor.byte(ANCHOR_FORMAT);
    anchor.byte(otf2::TRACE_FORMAT);
    anchor.raw(&OTF2_VERSION);
    anchor.fixed(EVENT_CHUNK_BYTES as u64);
    anchor.fixed(DEFINITION_CHUNK_BYTES as u64);
    anchor.byte(otf2::PLAIN_FILES);
    anchor.byte(otf2::NO_COMPRESSION);
    anchor.fixed(location_count);
    anchor.fixed(definition_count);
    anchor.text(""); // The machine's name.
    anchor.text(&format!("{}{}", otf2::CREATOR_PREFIX, env!("CARGO_PKG_VERSION")));
    anchor.text(""); // The description.
    anchor.raw(&NONE_OF_THEM); // Properties.
    anchor.fixed(archive_id);
    anchor.raw(&NONE_OF_THEM); // Snapshots.
    anchor.raw(&NONE_OF_THEM); // Thumbnails.
    anchor.raw(&FILE_END);
    anchor.bytes
}

struct DefinitionFile {
    out: ChunkWriter,
    count: u64,
    empty_string: u32,
    machine_string: u32,
    node_string: u32,
    /// `None` if the archive has no files.
    posix_string: Option<u32>,
}

fn node_of_host(host: u32) -> u32 {
    MACHINE_NODE + 1 + host
}

impl DefinitionFile {
    fn add(&mut self, kind: u8, add_fields: impl FnOnce(&mut Fields)) {
        self.out.definition(kind, add_fields);
        self.count += 1;
    }

    fn add_clock(&mut self, clock: &Clock) {
        self.add(definition::CLOCK, |fields| {
            fields.varint(TICKS_PER_SECOND);
            for value in clock.fields() {
                fields.varint(value);
            }
        });
    }

    fn add_strings(&mut self, definitions: &Definitions) {
        for (id, text) in definitions.strings.iter() {
            self.add(definition::STRING, |fields| {
                fields.id(id);
                fields.text(text);
            });
        }
    }

    fn add_system_tree(&mut self, definitions: &Definitions) {
        self.add_node(MACHINE_NODE, self.machine_string, self.machine_string, UNDEFINED);
        for (host, &name) in definitions.hosts.iter() {
            self.add_node(node_of_host(host), name, self.node_string, MACHINE_NODE);
        }
    }

    fn add_node(&mut self, id: u32, name: u32, class_name: u32, parent: u32) {
        self.add(definition::NODE, |fields| {
            fields.id(id);
            fields.id(name);
            fields.id(class_name);
            fields.id(parent);
        });
    }

    fn add_locations(&mut self, definitions: &Definitions) {
        for (id, group) in (0..).zip(&definitions.location_groups) {
            self.add(definition::LOCATION_GROUP, |fields| {
                fields.id(id);
                fields.id(group.name);
                fields.byte(if group.creator.is_some() {
                    location_group::ACCELERATOR
                } else {
                    location_group::PROCESS
                });
                fields.id(node_of_host(group.host));
                fields.id(group.creator.unwrap_or(UNDEFINED));
            });
        }
        for property in &definitions.properties {
            self.add(definition::LOCATION_GROUP_PROPERTY, |fields| {
                fields.id(property.location_group);
                fields.id(property.name);
                fields.id(property.value); // Before version 2, the value had no type.
                fields.byte(value::STRING);
                fields.id(property.value);
            });
        }
        for (id, location) in (0..).zip(&definitions.locations) {
            self.add(definition::LOCATION, |fields| {
                fields.varint(id);
                fields.id(location.name);
                fields.byte(location.kind);
                fields.varint(location.event_count);
                fields.id(location.group);
            });
        }
    }

    fn add_regions(&mut self, definitions: &Definitions) {
        let description = self.empty_string;
        for (id, region) in definitions.regions.iter() {
            self.add(definition::REGION, |fields| {
                fields.id(id);
                fields.id(region.name);
                fields.id(description);
                fields.byte(0); // The kind that early versions had in place of a role: unknown.
                fields.id(region.file);
                fields.id(region.line);
                fields.id(0); // The last line.
                fields.id(region.name); // The canonical name.
                fields.byte(region.kind.role);
                fields.byte(region.kind.paradigm);
                fields.id(NO_FLAGS);
            });
        }
    }

    fn add_communicators(&mut self, definitions: &Definitions) {
        // Communicators that have the same members share a group.
        let mut member_lists = Numbered::default();
        let group_of_list = |list: u32| WORLD_GROUP + 1 + list;
        let mut comm_groups = Vec::new();
        for (_, comm) in definitions.comms.iter() {
            comm_groups.push(group_of_list(member_lists.id_of(&comm.members)));
        }
        if !definitions.world.is_empty() {
            self.add_group(WORLD_GROUP, group::COMM_LOCATIONS, &definitions.world);
            for (list, ranks) in member_lists.iter() {
                let members: Vec<u64> = ranks.iter().map(|&rank| rank.into()).collect();
                self.add_group(group_of_list(list), group::COMM_GROUP, &members);
            }
        }
        for (id, (&name, group)) in (0..).zip(definitions.comm_names.iter().zip(comm_groups)) {
            self.add(definition::COMM, |fields| {
                fields.id(id);
                fields.id(name);
                fields.id(group);
                fields.id(UNDEFINED); // The parent.
                fields.id(NO_FLAGS);
            });
        }
    }

    fn add_group(&mut self, id: u32, kind: u8, members: &[u64]) {
        // Before version 1.2, the two kinds had these codes.
        const OLD_COMM_GROUP: u8 = 4;
        const OLD_COMM_LOCATIONS: u8 = 6;
        let name = self.empty_string;
        self.add(definition::GROUP, |fields| {
            fields.id(id);
            fields.id(name);
            fields.byte(if kind == group::COMM_GROUP { OLD_COMM_GROUP } else { OLD_COMM_LOCATIONS });
            fields.id(members.len() as u32);
            for &member in members {
                fields.varint(member);
            }
            fields.byte(kind);
            fields.byte(paradigm::MPI);
            fields.id(NO_FLAGS);
        });
    }

    /// Each counter is a class of metric with one member, and both have its id.
    fn add_metrics(&mut self, definitions: &Definitions) {
        const USER_METRIC: u8 = 3;
        /// The value is absolute, and holds until the next.
        const ABSOLUTE_NEXT: u8 = 0x31;
        /// The values come at any time, and not with enters and leaves.
        const ASYNCHRONOUS: u8 = 2;
        const RECORDED_BY_CPU: u8 = 1;
        let empty_string = self.empty_string;
        for (id, metric) in definitions.metrics.iter() {
            self.add(definition::METRIC_MEMBER, |fields| {
                fields.id(id);
                fields.id(metric.name);
                fields.id(empty_string); // The description.
                fields.byte(USER_METRIC);
                fields.byte(ABSOLUTE_NEXT);
                fields.byte(metric.value_type);
                fields.byte(base::DECIMAL);
                fields.signed(0); // The exponent.
                fields.id(empty_string); // The unit.
            });
        }
        for (id, _) in definitions.metrics.iter() {
            self.add(definition::METRIC_CLASS, |fields| {
                fields.id(id);
                fields.byte(1); // The number of members.
                fields.id(id);
                fields.byte(ASYNCHRONOUS);
                fields.byte(RECORDED_BY_CPU);
            });
        }
    }

    fn add_attributes(&mut self, definitions: &Definitions) {
        let description = self.empty_string;
        for (id, attribute) in definitions.attributes.iter() {
            self.add(definition::ATTRIBUTE, |fields| {
                fields.id(id);
                fields.id(attribute.name);
                fields.byte(attribute.value_type);
                fields.id(description);
            });
        }
    }

    fn add_windows(&mut self, definitions: &Definitions) {
        for (id, &comm) in definitions.windows.iter() {
            self.add(definition::WINDOW, |fields| {
                fields.id(id);
                fields.id(definitions.comm_names[comm as usize]);
                fields.id(comm);
                fields.id(NO_FLAGS);
            });
        }
    }

    /// Every handle is open from the start, since a trace need not have each `open` as a span.
    fn add_files(&mut self, definitions: &Definitions) {
        const POSIX_PARADIGM: u8 = 0;
        const SERIAL: u8 = 0;
        const OF_THE_SYSTEM: u32 = 1;
        const PRE_CREATED: u32 = 1;
        const READ_WRITE: u8 = 2;
        let Some(posix) = self.posix_string else { return };
        self.add(definition::IO_PARADIGM, |fields| {
            fields.byte(POSIX_PARADIGM);
            fields.id(posix); // The identification.
            fields.id(posix); // The name.
            fields.byte(SERIAL);
            fields.id(OF_THE_SYSTEM);
            fields.byte(0); // The number of properties.
        });
        let paths: Vec<u32> = definitions.files.iter().map(|(_, &path)| path).collect();
        for (id, &path) in (0..).zip(&paths) {
            self.add(definition::REGULAR_FILE, |fields| {
                fields.id(id);
                fields.id(path);
                fields.id(MACHINE_NODE); // The scope.
            });
        }
        for (id, handle) in definitions.io_handles.iter() {
            self.add(definition::IO_HANDLE, |fields| {
                fields.id(id);
                fields.id(paths[handle.file as usize]);
                fields.id(handle.file);
                fields.byte(POSIX_PARADIGM);
                fields.id(PRE_CREATED);
                fields.id(UNDEFINED); // The communicator.
                fields.id(UNDEFINED); // The parent.
            });
            self.add(definition::PRE_CREATED_HANDLE, |fields| {
                fields.id(id);
                fields.byte(READ_WRITE);
                fields.id(NO_FLAGS);
            });
        }
    }

    fn add_parameters(&mut self, definitions: &Definitions) {
        for (id, parameter) in definitions.parameters.iter() {
            self.add(definition::PARAMETER, |fields| {
                fields.id(id);
                fields.id(parameter.name);
                fields.byte(parameter.value_type);
            });
        }
    }
}
