//! The schemas of NVTX's payload extension. All that is taken from one is where its payloads have their range's name.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::text::mix;
use trace_writer::adapter::{self, ProcessLocal, ReferenceTable, lock};

use crate::runtime::c_text::CText;

// `NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_`: which fields of a schema's attributes are set.
const HAS_NAME: u64 = 1 << 1;
const HAS_ENTRIES: u64 = 1 << 4;
const HAS_ENTRY_COUNT: u64 = 1 << 5;
const HAS_ALIGNMENT: u64 = 1 << 7;
const HAS_ID: u64 = 1 << 8;

// `NVTX_PAYLOAD_ENTRY_FLAG_`.
const IS_POINTER: u64 = 1 << 1;
const IS_OFFSET: u64 = 3 << 2;
const ARRAY_KIND: u64 = 7 << 4;
const FIXED_ARRAY: u64 = 1 << 4;
const TERMINATED_ARRAY: u64 = 2 << 4;
const IS_MESSAGE: u64 = 1 << 10;

// `NVTX_PAYLOAD_ENTRY_TYPE_`.
const STRING_TYPES: [u64; 2] = [75, 76];
const REGISTERED_STRING: u64 = 80;

/// By [`key_of`].
static SCHEMAS: ReferenceTable<Schema> = ReferenceTable::new();
/// Held while writing to [`SCHEMAS`].
static ADDING_SCHEMA: ProcessLocal<Mutex<()>> = ProcessLocal::new();
/// The ids that a tool chooses start at `NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START`.
static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 32);

/// `nvtxPayloadSchemaEntry_t`.
#[repr(C)]
struct Entry {
    flags: u64,
    entry_type: u64,
    name_and_description: [usize; 2],
    /// The length of an array or a string, or 0.
    length: u64,
    /// 0 in any entry but the first means that the entry follows the one before it.
    offset: u64,
    unused: [usize; 2],
}

/// `nvtxPayloadSchemaAttr_t`. Only NVTX makes one.
#[repr(C)]
pub struct SchemaAttributes<'a> {
    fields: u64,
    name: CText<'a>,
    type_and_flags: [u64; 2],
    entries: *const Entry,
    entry_count: usize,
    static_size: usize,
    alignment: u64,
    id: u64,
}

/// How a payload has its message.
#[derive(Clone, Copy)]
pub enum MessageForm {
    /// The address of a C string.
    Pointer,
    /// The string itself, up to a terminator or so many bytes.
    Embedded(usize),
    /// The handle of a registered string.
    Registered,
}

pub struct Schema {
    /// The schema's own name, which may be empty.
    pub name: Box<[u8]>,
    /// The offset and the form of the message, if the schema has one that can be found.
    pub message: Option<(usize, MessageForm)>,
}

/// An id is unique only within its domain. No key may be 0.
fn key_of(domain: u64, id: u64) -> u64 {
    mix(mix(domain) ^ id) | 1
}

pub fn find(domain: u64, id: u64) -> Option<&'static Schema> {
    SCHEMAS.get(key_of(domain, id))
}

/// `nvtxPayloadSchemaRegister`: gives the schema's id, or 0.
pub extern "C" fn register(domain: u64, attributes: Option<&SchemaAttributes>) -> u64 {
    let Some(attributes) = attributes else { return 0 };
    let has_own_id = attributes.has(HAS_ID) && attributes.id != 0;
    let id = if has_own_id { attributes.id } else { NEXT_ID.fetch_add(1, Relaxed) };
    adapter::within_guest(|_| {
        let name = if attributes.has(HAS_NAME) { attributes.name.bytes_or(c"") } else { b"" };
        let schema = Box::leak(Box::new(Schema { name: name.into(), message: attributes.message() }));
        if let Some(_adding) = ADDING_SCHEMA.get_or_init(Mutex::default).map(lock) {
            SCHEMAS.set(key_of(domain, id), schema);
        }
    });
    id
}

impl SchemaAttributes<'_> {
    fn has(&self, field: u64) -> bool {
        self.fields & field != 0
    }

    fn message(&self) -> Option<(usize, MessageForm)> {
        if !self.has(HAS_ENTRIES) || self.entries.is_null() {
            return None;
        }
        // With no count, an entry of type 0 ends the list.
        let count =
            if self.has(HAS_ENTRY_COUNT) && self.entry_count > 0 { self.entry_count } else { usize::MAX };
        let most_alignment =
            if self.has(HAS_ALIGNMENT) && self.alignment > 0 { self.alignment } else { u64::MAX };
        // Where the entry before has ended, if that is known.
        let mut end = Some(0_u64);
        for index in 0..count {
            // SAFETY: the list has so many entries, or no earlier one has ended it.
            let entry = unsafe { &*self.entries.add(index) };
            if entry.entry_type == 0 {
                break;
            }
            let shape = entry.alignment_and_size();
            let offset = if entry.offset > 0 || index == 0 {
                Some(entry.offset)
            } else {
                end.zip(shape).and_then(|(end, (alignment, _))| {
                    end.checked_next_multiple_of(alignment.min(most_alignment))
                })
            };
            if entry.flags & IS_MESSAGE != 0 {
                return Some((offset? as usize, entry.message_form()?));
            }
            end = offset.zip(shape).and_then(|(offset, (_, size))| offset.checked_add(size?));
        }
        None
    }
}

impl Entry {
    fn message_form(&self) -> Option<MessageForm> {
        if self.flags & IS_OFFSET != 0 {
            return None;
        }
        let is_pointer = self.flags & IS_POINTER != 0;
        if self.entry_type == REGISTERED_STRING && !is_pointer {
            return Some(MessageForm::Registered);
        }
        if !STRING_TYPES.contains(&self.entry_type) {
            return None;
        }
        match (self.flags & ARRAY_KIND, self.length) {
            (0, 0) => Some(MessageForm::Pointer),
            (TERMINATED_ARRAY, 0) if is_pointer => Some(MessageForm::Pointer),
            (TERMINATED_ARRAY, 0) => Some(MessageForm::Embedded(usize::MAX)),
            (0 | FIXED_ARRAY, length) if !is_pointer => Some(MessageForm::Embedded(length as usize)),
            _ => None,
        }
    }

    /// The entry's alignment if its type is a plain one, and its size if that is fixed.
    fn alignment_and_size(&self) -> Option<(u64, Option<u64>)> {
        const POINTER: u64 = size_of::<usize>() as u64;
        let is_string = STRING_TYPES.contains(&self.entry_type);
        let array_kind = self.flags & ARRAY_KIND;
        if self.flags & IS_POINTER != 0 || (is_string && array_kind == 0 && self.length == 0) {
            return Some((POINTER, Some(POINTER)));
        }
        let element = if is_string { 1 } else { size_of_type(self.entry_type)? };
        let size = match array_kind {
            0 if !is_string => Some(element),
            0 | FIXED_ARRAY => element.checked_mul(self.length),
            _ => None,
        };
        Some((element, size))
    }
}

/// The size of a number or a handle, by `NVTX_PAYLOAD_ENTRY_TYPE_`.
fn size_of_type(entry_type: u64) -> Option<u64> {
    match entry_type {
        1 | 2 | 11 | 12 | 25 | 32 => Some(1),
        3 | 4 | 13 | 14 | 26 | 42 | 50 => Some(2),
        5 | 6 | 15 | 16 | 19 | 24 | 27 | 43 | 52 | 68 | 69 | 71 | 73 => Some(4),
        7..=10 | 17 | 18 | 20 | 22 | 23 | 44 | 70 | 72 | 74 | REGISTERED_STRING => Some(8),
        _ => None,
    }
}
