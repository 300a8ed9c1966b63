//! An archive's global definitions, gathered while its events are written. Each `name` is the id of a string.

use trace_core::meta;

use super::numbered::Numbered;
use super::regions::{self, RegionKind};

pub struct Location {
    pub name: u32,
    pub kind: u8,
    pub event_count: u64,
    pub group: u32,
}

/// A process, or an accelerator.
pub struct LocationGroup {
    pub name: u32,
    /// An id in [`Definitions::hosts`].
    pub host: u32,
    /// An accelerator's process.
    pub creator: Option<u32>,
}

pub struct Property {
    pub location_group: u32,
    pub name: u32,
    /// The id of a string.
    pub value: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Region {
    pub name: u32,
    pub file: u32,
    pub line: u32,
    pub kind: RegionKind,
}

/// What all members know a communicator by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Comm {
    key: u64,
    pub members: Vec<u32>,
}

/// A communicator as one process's events refer to it.
#[derive(Clone, Copy)]
pub struct CommRef {
    pub id: u32,
    /// What to add to a peer's rank.
    pub peer_offset: u32,
}

/// One process's handle for one file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct IoHandle {
    /// An id in [`Definitions::files`].
    pub file: u32,
    pub location_group: u32,
}

/// A metric, a parameter or an attribute.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TypedName {
    pub name: u32,
    pub value_type: u8,
}

#[derive(Default)]
pub struct Definitions {
    pub strings: Numbered<String>,
    /// The names of the hosts.
    pub hosts: Numbered<u32>,
    pub location_groups: Vec<LocationGroup>,
    pub properties: Vec<Property>,
    pub locations: Vec<Location>,
    /// The main location of each rank.
    pub world: Vec<u64>,
    pub regions: Numbered<Region>,
    pub comms: Numbered<Comm>,
    /// Indexed by the id of a communicator.
    pub comm_names: Vec<u32>,
    pub metrics: Numbered<TypedName>,
    pub parameters: Numbered<TypedName>,
    pub attributes: Numbered<TypedName>,
    /// The paths of the files.
    pub files: Numbered<u32>,
    pub io_handles: Numbered<IoHandle>,
    /// The communicators that one-sided calls go through. Traces do not tell a communicator's windows apart.
    pub windows: Numbered<u32>,
}

impl Definitions {
    pub fn string_id(&mut self, text: &str) -> u32 {
        self.strings.id_of(text.into())
    }

    /// Returns the group's id.
    pub fn add_location_group(&mut self, name: &str, host: &str, creator: Option<u32>) -> u32 {
        let name = self.string_id(name);
        let host_name = self.string_id(if host.is_empty() { "unknown host" } else { host });
        let host = self.hosts.id_of(host_name);
        self.location_groups.push(LocationGroup { name, host, creator });
        self.location_groups.len() as u32 - 1
    }

    pub fn add_location(&mut self, name: &str, kind: u8, event_count: u64, group: u32) {
        let name = self.string_id(name);
        self.locations.push(Location { name, kind, event_count, group });
    }

    /// Gives a location group the property with this name, and the value `true`.
    pub fn add_property(&mut self, location_group: u32, name: &str) {
        let name = self.string_id(name);
        let value = self.string_id("true");
        self.properties.push(Property { location_group, name, value });
    }

    pub fn region_id(&mut self, name: &meta::Name, is_on_device: bool) -> u32 {
        let region = Region {
            name: self.string_id(&name.text),
            file: self.string_id(&name.file),
            line: name.line,
            kind: regions::kind_of(name.meaning, is_on_device),
        };
        self.regions.id_of(region)
    }

    /// Python's otf2 reads no archive that has an intercommunicator, so one is written as a communicator of both its
    /// groups. The group that sorts lower comes first.
    pub fn comm_ref(&mut self, communicator: &meta::Communicator) -> CommRef {
        let own = &communicator.members.to_vec()[..];
        let remote = &communicator.remote_members.to_vec()[..];
        let is_own_first = own < remote;
        let members = if is_own_first { [own, remote].concat() } else { [remote, own].concat() };
        let id = self.comms.id_of(Comm { key: communicator.key, members });
        if id as usize == self.comm_names.len() {
            let name = match communicator.name.as_str() {
                "" => self.string_id(&format!("communicator {id}")),
                name => self.string_id(name),
            };
            self.comm_names.push(name);
        }
        CommRef { id, peer_offset: if is_own_first { own.len() as u32 } else { 0 } }
    }
}
