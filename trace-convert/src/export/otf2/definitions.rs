//! An archive's global definitions, gathered while its events are written, and its anchor.

use std::hash::Hash;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use trace_core::text::stable_hash;
use trace_core::{Category, meta};

use super::chunks::{Chunks, Fields};
use crate::otf2::{
    self, CHUNK, END_OF_FILE, LITTLE_ENDIAN, MAGIC, UNDEFINED, definition, group, paradigm, role, value,
};

pub const EVENT_CHUNK: usize = 1 << 20;
/// A group of a million locations fits in one.
const DEFINITION_CHUNK: usize = 4 << 20;

/// Things in the order in which they were first met.
pub struct Numbered<T> {
    all: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { all: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Hash + Eq> Numbered<T> {
    pub fn of(&mut self, thing: T) -> u32 {
        *self.numbers.entry(thing).or_insert_with_key(|thing| {
            self.all.push(thing.clone());
            self.all.len() as u32 - 1
        })
    }

    fn each(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.all)
    }
}

pub struct Location {
    pub name: u32,
    pub kind: u8,
    pub events: u64,
    pub group: u32,
}

pub struct LocationGroup {
    pub name: u32,
    pub node: u32,
    /// If it is an accelerator's, its process's group.
    pub creator: Option<u32>,
}

/// Names in these are numbers of `strings`.
#[derive(Default)]
pub struct Definitions {
    strings: Numbered<String>,
    pub hosts: Numbered<u32>,
    pub groups: Vec<LocationGroup>,
    /// Each a group, and the name and the value of a property that it has.
    flags: Vec<(u32, [u32; 2])>,
    pub locations: Vec<Location>,
    /// By rank, its location.
    pub world: Vec<u64>,
    /// Each a name, a file, a line, a role and a paradigm.
    regions: Numbered<(u32, u32, u32, u8, u8)>,
    /// Each a key and its members.
    comms: Numbered<(u64, Vec<u32>)>,
    comm_names: Vec<u32>,
    /// Each a name and a type.
    pub metrics: Numbered<(u32, u8)>,
    pub parameters: Numbered<(u32, u8)>,
}

/// The code of the collective with this name, blocking or not.
pub fn collective_code(name: &str) -> Option<u8> {
    let name = name.strip_prefix("MPI_")?.trim_end_matches("_init");
    let is_it = |known: &&str| {
        name == *known || name.strip_prefix('I').is_some_and(|rest| rest.eq_ignore_ascii_case(known))
    };
    otf2::COLLECTIVES.iter().position(is_it).map(|code| code as u8)
}

impl Definitions {
    pub fn string(&mut self, text: &str) -> u32 {
        self.strings.of(text.into())
    }

    /// Gives a location group the property with this name.
    pub fn flag(&mut self, group: u32, name: &str) {
        let texts = [name, "true"].map(|text| self.string(text));
        self.flags.push((group, texts));
    }

    pub fn region(&mut self, name: &meta::Name, is_on_device: bool) -> u32 {
        let text = name.text.as_str();
        let (role, paradigm) = match name.category {
            Category::Mpi => match collective_code(text) {
                Some(0) => (role::BARRIER, paradigm::MPI),
                Some(1 | 4 | 5) => (role::ONE_TO_ALL, paradigm::MPI),
                Some(2 | 3 | 12) => (role::ALL_TO_ONE, paradigm::MPI),
                Some(14 | 15) => (role::OTHER_COLLECTIVE, paradigm::MPI),
                Some(_) => (role::ALL_TO_ALL, paradigm::MPI),
                None if ["send", "recv"].iter().any(|word| text.to_ascii_lowercase().contains(word)) => {
                    (role::POINT_TO_POINT, paradigm::MPI)
                }
                None => (role::FUNCTION, paradigm::MPI),
            },
            Category::Io => (role::FILE_IO, paradigm::MPI),
            Category::OpenMp if text.contains("implicit barrier") => {
                (role::IMPLICIT_BARRIER, paradigm::OPENMP)
            }
            Category::OpenMp if text.contains("barrier") => (role::BARRIER, paradigm::OPENMP),
            Category::OpenMp => (role::TASK_WAIT, paradigm::OPENMP),
            Category::DeviceApi => {
                (role::WRAPPER, if text.starts_with("cl") { paradigm::OPENCL } else { paradigm::CUDA })
            }
            Category::Kernel => (role::FUNCTION, paradigm::CUDA),
            Category::Copy => (role::DATA_TRANSFER, paradigm::CUDA),
            Category::Tracer => (role::ARTIFICIAL, paradigm::MEASUREMENT),
            Category::User if is_on_device => (role::CODE, paradigm::USER),
            Category::User if text.trim_start_matches("!$").starts_with("omp parallel") => {
                (role::PARALLEL, paradigm::OPENMP)
            }
            Category::User => (role::FUNCTION, paradigm::USER),
        };
        let (text, file) = (self.string(text), self.string(&name.file));
        self.regions.of((text, file, name.line, role, paradigm))
    }

    /// Its id, and what to add to a peer's rank. Python's otf2 reads no archive that has an intercommunicator, so
    /// one is written as a communicator of both its groups.
    pub fn comm(&mut self, known: &meta::Communicator) -> (u32, u32) {
        let (own, remote) = (&known.members, &known.remote_members);
        let (first, second) = if own < remote { (own, remote) } else { (remote, own) };
        let number = self.comms.of((known.key, [&first[..], second].concat()));
        if number as usize == self.comm_names.len() {
            let name = self.string(&if known.name.is_empty() {
                format!("communicator {number}")
            } else {
                known.name.clone()
            });
            self.comm_names.push(name);
        }
        (number, if own < remote { own.len() as u32 } else { 0 })
    }

    /// `clock` is the first time, the length, and the date.
    pub fn write(mut self, anchor: &Path, clock: [u64; 3]) -> io::Result<()> {
        let [nothing, machine, node] = ["", "machine", "node"].map(|text| self.string(text));
        let (mut out, mut count) = (Chunks::create(&otf2::beside(anchor)[0], DEFINITION_CHUNK)?, 0_u64);
        let mut add = |kind, write: &dyn Fn(&mut Fields) -> &mut Fields| {
            out.definition(kind, write);
            count += 1;
        };
        add(definition::CLOCK, &|it| it.long(1_000_000_000).long(clock[0]).long(clock[1]).long(clock[2]));
        self.strings.each().for_each(|(id, text)| add(definition::STRING, &|it| it.id(id).text(text)));
        add(definition::NODE, &|it| it.id(0).id(machine).id(machine).id(UNDEFINED));
        self.hosts
            .each()
            .for_each(|(id, &name)| add(definition::NODE, &|it| it.id(id + 1).id(name).id(node).id(0)));
        for (id, LocationGroup { name, node, creator }) in (0..).zip(&self.groups) {
            let kind = 1 + u8::from(creator.is_some());
            add(definition::LOCATION_GROUP, &|it| {
                it.id(id).id(*name).byte(kind).id(node + 1).id(creator.unwrap_or(UNDEFINED))
            });
        }
        for &(group, [name, text]) in &self.flags {
            // Before version 2, the value had no type.
            add(definition::LOCATION_GROUP_PROPERTY, &|it| {
                it.id(group).id(name).id(text).byte(value::STRING).id(text)
            });
        }
        for (id, Location { name, kind, events, group }) in (0..).zip(&self.locations) {
            add(definition::LOCATION, &|it| it.long(id).id(*name).byte(*kind).long(*events).id(*group));
        }
        for (id, &(name, file, line, role, paradigm)) in self.regions.each() {
            add(definition::REGION, &|it| {
                it.id(id)
                    .id(name)
                    .id(nothing)
                    .byte(0)
                    .id(file)
                    .id(line)
                    .id(0)
                    .id(name)
                    .byte(role)
                    .byte(paradigm)
                    .id(0)
            });
        }
        let mut groups = Numbered::default();
        let own_groups = Vec::from_iter(self.comms.each().map(|(_, (_, members))| groups.of(members)));
        let members = groups.each().map(|(id, members)| {
            (id + 1, group::COMM_GROUP, members.iter().map(|&rank| rank.into()).collect())
        });
        for (id, kind, members) in [(0, group::COMM_LOCATIONS, self.world.clone())]
            .into_iter()
            .chain(members)
            .filter(|_| !self.world.is_empty())
        {
            // Before version 1.2, these kinds had other codes.
            let old_kind = if kind == group::COMM_GROUP { 4 } else { 6 };
            add(definition::GROUP, &|it| {
                members
                    .iter()
                    .fold(it.id(id).id(nothing).byte(old_kind).id(members.len() as u32), |it, &member| {
                        it.long(member)
                    })
                    .byte(kind)
                    .byte(paradigm::MPI)
                    .id(0)
            });
        }
        for (id, (&name, group)) in (0..).zip(self.comm_names.iter().zip(own_groups)) {
            add(definition::COMM, &|it| it.id(id).id(name).id(group + 1).id(UNDEFINED).id(0));
        }
        for (id, &(name, kind)) in self.metrics.each() {
            // A user's metric, whose value holds until the next; decimal, with no exponent and no unit.
            add(definition::METRIC_MEMBER, &|it| {
                it.id(id).id(name).id(nothing).byte(3).byte(0x31).byte(kind).byte(1).signed(0).id(nothing)
            });
        }
        self.metrics.each().for_each(|(id, _)| {
            add(definition::METRIC_CLASS, &|it| it.id(id).byte(1).id(id).byte(2).byte(1))
        });
        self.parameters
            .each()
            .for_each(|(id, &(name, kind))| add(definition::PARAMETER, &|it| it.id(id).id(name).byte(kind)));
        out.finish()?;

        let mut bytes = Fields([&[CHUNK, LITTLE_ENDIAN][..], MAGIC, &[3, 2, 3, 0, 0]].concat());
        let full = |bytes: &mut Fields, values: [u64; 2]| {
            bytes.0.extend(values.into_iter().flat_map(u64::to_le_bytes))
        };
        full(&mut bytes, [EVENT_CHUNK as u64, DEFINITION_CHUNK as u64]);
        // Plain files, not compressed.
        full(bytes.byte(1).byte(1), [self.locations.len() as u64, count]);
        bytes.text("").text(concat!("rtrace ", env!("CARGO_PKG_VERSION"))).text("").0.extend([0; 4]);
        // Its id; then no snapshots, and no thumbnails.
        full(&mut bytes, [stable_hash(format!("{clock:?} {count}").as_bytes()), 0]);
        std::fs::write(anchor, &bytes.byte(END_OF_FILE).byte(1).0)
    }
}
