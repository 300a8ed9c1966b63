//! One process of an archive as it is written: its names and its communicators.

use rustc_hash::FxHashMap;
use trace_core::{Category, LocalNs, NameId, meta};

use super::archive::Archive;
use super::communicators::Communicator;
use super::report::Report;
use crate::import::naming::plain_name;
use crate::sink::{ProcessSink, Sink};

/// What tells names apart. A region may have several definitions, and must have one id for its leaves to find their
/// enters.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NameKey {
    text: String,
    category: Category,
    file: String,
    line: u32,
}

/// A process's part in a collective that no member leaves before all have come.
#[derive(Clone, Copy)]
pub struct Synchronisation {
    /// The archive's id.
    pub communicator: u32,
    /// How many such collectives the communicator has had, with this one.
    pub number: u64,
    pub start: LocalNs,
    pub end: LocalNs,
}

pub struct ProcessWriter<'a> {
    pub archive: &'a Archive,
    pub about: meta::Process,
    pub out: ProcessSink<'a, NameKey>,
    pub report: Report,
    /// A few of the process's synchronisations, spread over its life.
    pub synchronisations: Vec<Synchronisation>,
    /// The nonblocking receives that have begun, less those that have ended.
    pub receive_balance: i64,
    names_of_strings: FxHashMap<u32, NameId>,
    strings_of_names: FxHashMap<NameId, u32>,
    /// By the instance of a metric, and the string that names its member.
    names_of_counters: FxHashMap<(u32, u32), NameId>,
    /// By the archive's ids.
    communicators: FxHashMap<u32, Communicator>,
}

impl<'a> ProcessWriter<'a> {
    pub fn begin(archive: &'a Archive, about: meta::Process, sink: &'a Sink<'a>, slot: u32) -> Self {
        Self {
            archive,
            out: sink.begin_process(slot, &about),
            about,
            report: Report::default(),
            synchronisations: Vec::new(),
            receive_balance: 0,
            names_of_strings: FxHashMap::default(),
            strings_of_names: FxHashMap::default(),
            names_of_counters: FxHashMap::default(),
            communicators: FxHashMap::default(),
        }
    }

    /// Counts a synchronisation, and keeps it if its number is a power of two.
    pub fn add_synchronisation(&mut self, communicator: u32, start: LocalNs, end: LocalNs) {
        let count = &mut self.communicator(communicator).synchronisations;
        *count += 1;
        let number = *count;
        if number.is_power_of_two() {
            self.synchronisations.push(Synchronisation { communicator, number, start, end });
        }
    }

    /// The id of a name, which is defined the first time.
    pub fn name_id(&mut self, name: meta::Name) -> NameId {
        let key = NameKey {
            text: name.text.clone(),
            category: name.category,
            file: name.file.clone(),
            line: name.line,
        };
        self.out.name_id(key, || name)
    }

    /// The id of a name that is no region's.
    pub fn text_id(&mut self, text: &str) -> NameId {
        self.name_id(plain_name(text, Category::User))
    }

    /// The id of the name that is the archive's string `string`.
    pub fn string_id(&mut self, string: u32) -> NameId {
        if let Some(&id) = self.names_of_strings.get(&string) {
            return id;
        }
        let id = self.text_id(self.archive.definitions.string(string));
        self.names_of_strings.insert(string, id);
        self.strings_of_names.insert(id, string);
        id
    }

    /// The text of a name that [`ProcessWriter::string_id`] has given.
    pub fn text_of_string(&self, name: NameId) -> Option<&'a str> {
        Some(self.archive.definitions.string(*self.strings_of_names.get(&name)?))
    }

    /// The id of the name of a metric's member, which includes the metric's scope if it has one.
    pub fn counter_id(&mut self, metric: u32, member_name: u32) -> NameId {
        let Some(scope) = self.archive.metric_scopes.get(&metric) else { return self.string_id(member_name) };
        if let Some(&id) = self.names_of_counters.get(&(metric, member_name)) {
            return id;
        }
        let id = self.text_id(&format!("{} ({scope})", self.archive.definitions.string(member_name)));
        self.names_of_counters.insert((metric, member_name), id);
        id
    }

    /// The communicator with this id in the archive, which is defined the first time.
    pub fn communicator(&mut self, archive_id: u32) -> &mut Communicator {
        let unused_id = self.communicators.len() as u32 + 1;
        self.communicators.entry(archive_id).or_insert_with(|| {
            let (communicator, definition) =
                Communicator::define(self.archive, archive_id, &self.about, unused_id);
            self.out.define(&definition);
            communicator
        })
    }
}
