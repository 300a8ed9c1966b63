//! The process's table of names and their ids. Looking a name up takes no lock. A forked child inherits the table.

use std::sync::Mutex;

use trace_core::text::{mix, name_from_bytes};
use trace_core::{Meaning, NameId, meta};

use super::name_ids::NameIds;
use crate::config::Filter;
use crate::sys::fork::ProcessLocal;
use crate::sys::id_table::{IdTable, ReferenceTable};
use crate::sys::lock::{Locked, lock};
use crate::sys::memory;

/// A name whose id is wanted, with what to say of it if it is new.
pub struct NameRequest<'a> {
    pub name: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
    pub meaning: Meaning,
}

impl<'a> NameRequest<'a> {
    /// A request for one of the program's own names, at a place in its source.
    #[inline]
    pub fn user(name: &'a [u8], file: &'a [u8], line: u32) -> Self {
        Self { name, file, line, meaning: Meaning::USER }
    }

    /// A request for the name of time that rtrace takes from the program.
    pub fn tracer(name: &'a str) -> Self {
        Self { name: name.as_bytes(), file: b"", line: 0, meaning: Meaning::TRACER }
    }
}

/// What a name is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameUse {
    /// A region, which the filter may leave out.
    Region,
    /// A region that the filter has admitted already, perhaps under another name.
    AdmittedRegion,
    /// One place in a function, from which something is called. Unlike a region, each place has its own id,
    /// and has another for each call site that is its `caller`.
    CallSite { caller: NameId },
}

struct Entry {
    /// The bytes that the entry is looked up by.
    identity: Box<[u8]>,
    definition: meta::Name,
    /// Whether the filter is not to be asked about the name again.
    is_admitted: bool,
}

/// The entries, by the hash of their identity. One whose key is taken has the next free key.
static BY_HASH: ReferenceTable<Entry> = ReferenceTable::new();
static BY_ID: ReferenceTable<Entry> = ReferenceTable::new();
/// From [`numbered_key`] to the id of the numbered name.
static NUMBERED: IdTable = IdTable::new();
/// Whoever changes one of the tables holds this lock.
static CHANGING: ProcessLocal<Mutex<()>> = ProcessLocal::new();
static IDS: NameIds = NameIds::new();

fn lock_for_change() -> Option<Locked<'static, ()>> {
    CHANGING.get_or_init(Mutex::default).map(lock)
}

/// The first key to try for an identity. Keys are odd, so none is zero.
#[inline]
fn first_key(identity: &[u8]) -> u64 {
    let (words, rest) = identity.as_chunks();
    let hash_of_words = words.iter().fold(0, |hash, &word| mix(hash ^ u64::from_le_bytes(word)));
    let last_word =
        rest.iter().fold(identity.len() as u64, |word, &byte| word.rotate_left(8) ^ u64::from(byte));
    mix(hash_of_words ^ last_word) | 1
}

#[inline]
fn next_key(key: u64) -> u64 {
    key.wrapping_add(2)
}

enum Search {
    Found(NameId),
    Absent { free_key: u64 },
}

/// Searches for a name. A kernel may have the name of the region around its launch, so the meaning is part of a name.
#[inline]
fn search(identity: &[u8], meaning: Meaning) -> Search {
    let mut key = first_key(identity);
    while let Some(entry) = BY_HASH.get(key) {
        if *entry.identity == *identity && entry.definition.meaning == meaning {
            return Search::Found(entry.definition.id);
        }
        key = next_key(key);
    }
    Search::Absent { free_key: key }
}

/// The id of a name that has been defined.
#[inline]
pub fn find(name: &[u8], meaning: Meaning) -> Option<NameId> {
    match search(name, meaning) {
        Search::Found(id) => Some(id),
        Search::Absent { .. } => None,
    }
}

/// An id that no name of this copy of the writer has, as the `choose_id` of [`find_or_add`].
pub fn next_id() -> NameId {
    IDS.next_kept()
}

/// The definition of a text that the table does not keep, with a new id.
pub fn passing_text(request: &NameRequest) -> Option<meta::Name> {
    let id = {
        let _changing = lock_for_change()?;
        IDS.next_passing()?
    };
    Some(definition_of(request, id, NameId::NONE))
}

fn definition_of(request: &NameRequest, id: NameId, caller: NameId) -> meta::Name {
    meta::Name {
        id,
        category: request.meaning.category(),
        line: request.line,
        text: name_from_bytes(request.name),
        file: name_from_bytes(request.file),
        meaning: request.meaning,
        caller,
    }
}

/// The id of a name, which is added if it is new. Without the memory for that, the id is [`NameId::NONE`].
///
/// `choose_id` gives a new name its id. `announce` is shown the definition before any thread can find that id.
#[cold]
pub fn find_or_add(
    request: &NameRequest,
    name_use: NameUse,
    choose_id: impl FnOnce() -> NameId,
    announce: impl FnOnce(&meta::Name),
) -> NameId {
    if memory::is_exhausted() {
        return NameId::NONE;
    }
    let (identity, caller) = match name_use {
        NameUse::CallSite { caller } => (&call_site_identity(request, caller)[..], caller),
        NameUse::Region | NameUse::AdmittedRegion => (request.name, NameId::NONE),
    };
    let Some(_changing) = lock_for_change() else { return NameId::NONE };
    let key = match search(identity, request.meaning) {
        Search::Found(id) => return id,
        Search::Absent { free_key } => free_key,
    };
    let definition = definition_of(request, choose_id(), caller);
    announce(&definition);
    let is_admitted = name_use == NameUse::AdmittedRegion;
    insert(key, Entry { identity: identity.into(), definition, is_admitted }).definition.id
}

fn call_site_identity(request: &NameRequest, caller: NameId) -> Vec<u8> {
    [request.name, b"\0", request.file, b"\0", &request.line.to_le_bytes(), &caller.0.to_le_bytes()].concat()
}

/// Lets all threads find an entry. The caller holds [`CHANGING`].
fn insert(key: u64, entry: Entry) -> &'static Entry {
    let entry: &Entry = Box::leak(Box::new(entry));
    let id = entry.definition.id;
    if id != NameId::NONE {
        BY_ID.set(id.0.into(), entry);
    }
    BY_HASH.set(key, entry);
    memory::note_name_count(BY_HASH.key_count());
    entry
}

/// Gives the function `id` a new text, and frees its old one for another name.
///
/// `announce` is shown the new definition before any thread can find it.
pub fn rename(id: NameId, text: &[u8], announce: impl FnOnce(&meta::Name)) {
    let Some(_changing) = lock_for_change() else { return };
    let Some(old) = BY_ID.get(id.0.into()) else { return };
    let Search::Absent { free_key } = search(text, old.definition.meaning) else { return };
    let definition = meta::Name { text: name_from_bytes(text), ..old.definition.clone() };
    announce(&definition);
    let renamed = insert(free_key, Entry { identity: text.into(), definition, is_admitted: true });
    // The old key stays in use, since a search for another name may have to pass it.
    let mut key = first_key(&old.identity);
    while let Some(entry) = BY_HASH.get(key) {
        if entry.definition.id == id {
            BY_HASH.set(key, renamed);
        }
        key = next_key(key);
    }
}

/// The definition of the name with this id.
pub fn get(id: NameId) -> Option<&'static meta::Name> {
    BY_ID.get(id.0.into()).map(|entry| &entry.definition)
}

/// The bytes that the name with this id was defined with, which need not be UTF-8.
pub fn bytes_of(id: NameId) -> Option<&'static [u8]> {
    BY_ID.get(id.0.into()).map(|entry| &*entry.identity)
}

/// Every name so far, by id.
pub fn all() -> Vec<&'static meta::Name> {
    let mut names: Vec<_> = BY_ID.values().map(|entry| &entry.definition).collect();
    names.sort_by_key(|name| name.id);
    names
}

/// Whether a name came from a compiler's hook.
pub fn is_hooked_function(id: NameId) -> bool {
    BY_ID.get(id.0.into()).is_some_and(|entry| entry.is_admitted || is_forwarded_function(&entry.definition))
}

/// Whether a name looks like a hooked function that another copy of the writer forwards: it has a binary and no line.
fn is_forwarded_function(name: &meta::Name) -> bool {
    name.line == 0 && !name.file.is_empty()
}

/// Whether `filter` leaves out the region with this id.
pub fn is_excluded(id: NameId, filter: &Filter) -> bool {
    let Some(entry) = BY_ID.get(id.0.into()) else { return false };
    !entry.is_admitted && !passes_filter(&entry.definition, filter)
}

/// Whether `filter` admits a name. A hooked function that another copy of the writer forwards also matches without
/// its qualifier.
pub fn passes_filter(name: &meta::Name, filter: &Filter) -> bool {
    match name.text.rsplit_once(" (") {
        Some((unqualified, _)) if is_forwarded_function(name) => {
            filter.admits_any(&[&name.text, unqualified])
        }
        _ => filter.admits(&name.text),
    }
}

/// A name's id and a number, in 32 bits each. A larger number has no key.
#[inline]
fn numbered_key(name: NameId, number: i64) -> Option<u64> {
    let number = i32::try_from(number).ok()?;
    Some(u64::from(name.0) << 32 | u64::from(number as u32))
}

/// The id of `name_number`, if [`remember_numbered`] has kept it.
#[inline]
pub fn find_numbered(name: NameId, number: i64) -> Option<NameId> {
    let id = NUMBERED.get(numbered_key(name, number)?)?;
    Some(NameId(id as u32))
}

/// Keeps the id of `name_number`, so that its text need not be made again.
pub fn remember_numbered(name: NameId, number: i64, id: NameId) {
    let Some(key) = numbered_key(name, number) else { return };
    let Some(_changing) = CHANGING.get().map(lock) else { return };
    NUMBERED.set(key, id.0.into());
}
