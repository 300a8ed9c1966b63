//! Names to ids. Looking one up takes no lock; defining one writes it to the trace at once.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use trace_core::text::{mix, name_from_bytes};
use trace_core::{Category, NameId, meta};

use crate::sys::fork::ProcessLocal;
use crate::sys::guest::{Guest, lock};
use crate::table::IdTable;
use crate::{forward, gate, producer, session};

/// A name, with what to say of it if it is new.
pub struct Wanted<'a> {
    pub name: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
    pub category: Category,
}

impl<'a> Wanted<'a> {
    pub fn tracer(name: &'a str) -> Self {
        Self { name: name.as_bytes(), file: b"", line: 0, category: Category::Tracer }
    }
}

struct Entry {
    bytes: Box<[u8]>,
    definition: meta::Name,
}

/// From a name's hash to the address of its leaked [`Entry`]. A forked child inherits it.
static ENTRIES: IdTable = IdTable::new();
/// The same entries, by id.
static BY_ID: IdTable = IdTable::new();
/// From a name's id and a number, in 32 bits each, to the id of the numbered name.
static NUMBERED: IdTable = IdTable::new();
static DEFINING: ProcessLocal<Mutex<()>> = ProcessLocal::new();
static LAST_ID: AtomicU32 = AtomicU32::new(0);

fn entry_at(address: u64) -> &'static Entry {
    // SAFETY: every value in `ENTRIES` and `BY_ID` is the address of an entry that is never freed or changed.
    unsafe { &*ptr::with_exposed_provenance(address as usize) }
}

#[inline]
fn hash(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let last = rest.iter().fold(bytes.len() as u64, |word, &byte| word.rotate_left(8) ^ u64::from(byte));
    mix(words.iter().fold(0, |hash, &word| mix(hash ^ u64::from_le_bytes(word))) ^ last)
}

/// The name's id, or else the free key under which it belongs.
///
/// A kernel may have the name of the region around its launch, so the category is part of a name.
#[inline]
fn find(name: &[u8], category: Category) -> Result<NameId, u64> {
    let mut key = hash(name) | 1;
    while let Some(entry) = ENTRIES.get(key).map(entry_at) {
        if *entry.bytes == *name && entry.definition.category == category {
            return Ok(entry.definition.id);
        }
        key = key.wrapping_add(2);
    }
    Err(key)
}

/// The id of one of the program's own names.
#[inline]
pub fn known(name: &[u8]) -> Option<NameId> {
    find(name, Category::User).ok()
}

#[inline]
pub fn id_of(wanted: &Wanted) -> NameId {
    find(wanted.name, wanted.category)
        .ok()
        .or_else(|| producer::within_guest(|guest| define(guest, wanted)))
        .unwrap_or_default()
}

/// The id of a function's name at one place in it. Unlike a region, each place has its own.
pub fn place(guest: &Guest, wanted: &Wanted) -> NameId {
    let identity = [wanted.name, b"\0", wanted.file, b"\0", &wanted.line.to_le_bytes()].concat();
    define_as(guest, wanted, &identity)
}

pub fn define(guest: &Guest, wanted: &Wanted) -> NameId {
    define_as(guest, wanted, wanted.name)
}

#[cold]
fn define_as(guest: &Guest, wanted: &Wanted, identity: &[u8]) -> NameId {
    if session::OUT_OF_MEMORY.load(Ordering::Relaxed) {
        return NameId::NONE;
    }
    let host = forward::host(guest);
    let session = if host.is_none() { session::start(guest) } else { None };
    let Some(_held) = DEFINING.get_or_init(Mutex::default).map(lock) else { return NameId::NONE };
    let key = match find(identity, wanted.category) {
        Ok(id) => return id,
        Err(key) => key,
    };
    let next = || NameId(LAST_ID.fetch_add(1, Ordering::Relaxed) + 1);
    let id = host.map_or_else(next, |host| host.define(wanted));
    let (text, file) = (name_from_bytes(wanted.name), name_from_bytes(wanted.file));
    let may_be_entered = wanted.category != Category::Tracer && identity == wanted.name;
    if session.is_some_and(|session| may_be_entered && !session.config.filter.admits(&text)) {
        gate::begin_filtering();
    }
    let definition = meta::Name { id, category: wanted.category, line: wanted.line, text, file };
    // Written before any thread can find the id, so no event is ever without its name.
    if let Some(session) = session {
        session.define(&definition);
    }
    let entry = Box::into_raw(Box::new(Entry { bytes: identity.into(), definition }));
    if id != NameId::NONE {
        BY_ID.set(id.0.into(), entry.expose_provenance() as u64);
    }
    ENTRIES.set(key, entry.expose_provenance() as u64);
    id
}

pub fn get(id: NameId) -> Option<&'static meta::Name> {
    BY_ID.get(id.0.into()).map(|address| &entry_at(address).definition)
}

/// The id of `name_number`, which has the source place of `name`.
#[inline]
pub fn numbered(name: NameId, number: i64) -> NameId {
    let key = i32::try_from(number).ok().map(|number| u64::from(name.0) << 32 | u64::from(number as u32));
    let known = key.and_then(|key| NUMBERED.get(key)).map(|id| NameId(id as u32));
    known.or_else(|| define_numbered(name, number, key)).unwrap_or(name)
}

#[cold]
fn define_numbered(name: NameId, number: i64, key: Option<u64>) -> Option<NameId> {
    let Entry { bytes, definition } = entry_at(BY_ID.get(name.0.into())?);
    producer::as_guest(|guest| {
        let name = [bytes, format!("_{number}").as_bytes()].concat();
        let (file, line, category) = (definition.file.as_bytes(), definition.line, definition.category);
        let id = define(guest, &Wanted { name: &name, file, line, category });
        if let Some((key, _held)) = key.zip(DEFINING.get().map(lock)) {
            NUMBERED.set(key, id.0.into());
        }
        id
    })
}

/// Every name so far, by id.
pub fn all() -> Vec<&'static meta::Name> {
    let mut names: Vec<_> = ENTRIES.entries().map(|(_, address)| &entry_at(address).definition).collect();
    names.sort_by_key(|name| name.id);
    names
}
