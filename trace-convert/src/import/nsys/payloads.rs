//! The structured payloads of NVTX ranges, in which NCCL gives each call's communicator and size.

use rustc_hash::FxHashMap;

use super::tables::Tables;
use crate::import::collectives::{COMMUNICATOR_KEY, MESSAGE_BYTES_KEY};

/// The fields that are read. Each has 64 bits.
const KEYS: [&str; 2] = [COMMUNICATOR_KEY, MESSAGE_BYTES_KEY];

/// A payload in `binaryData` follows four 64-bit words: its domain, its schema, and two sizes.
const HEADER_BYTES: usize = 32;
const SCHEMA_OFFSET: usize = 8;

struct Field {
    key: &'static str,
    offset: usize,
}

/// Where the fields are in each kind of payload.
#[derive(Default)]
pub struct Schemas {
    /// By domain and schema.
    fields: FxHashMap<(i64, i64), Vec<Field>>,
}

impl Schemas {
    pub fn read(tables: &Tables) -> rusqlite::Result<Self> {
        let mut schemas = Self::default();
        tables.read("NVTX_PAYLOAD_SCHEMA_ENTRIES", "domainId schemaId name offset", |cells| {
            let schema = (cells.number()?, cells.number()?);
            let name = cells.text()?;
            let key = KEYS.into_iter().find(|key| key.as_bytes() == name)?;
            let offset = cells.number().unwrap_or(0).try_into().ok()?;
            let fields = schemas.fields.entry(schema).or_default();
            // Each process lists its schemas again.
            if fields.iter().all(|field| field.key != key) {
                fields.push(Field { key, offset });
            }
            Some(())
        })?;
        Ok(schemas)
    }

    /// The known fields of a payload of this domain, each with its name.
    pub fn fields_of(&self, domain: i64, data: &[u8]) -> impl Iterator<Item = (&'static str, Option<i64>)> {
        let fields = word_at(data, SCHEMA_OFFSET).and_then(|schema| self.fields.get(&(domain, schema)));
        let value_of = |field: &Field| word_at(data, field.offset.checked_add(HEADER_BYTES)?);
        fields.into_iter().flatten().map(move |field| (field.key, value_of(field)))
    }
}

fn word_at(data: &[u8], offset: usize) -> Option<i64> {
    data.get(offset..)?.first_chunk().copied().map(i64::from_le_bytes)
}
