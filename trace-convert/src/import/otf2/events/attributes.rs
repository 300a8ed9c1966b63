//! Attributes and parameters.

use trace_core::files::FILE_KEY;
use trace_core::{Detail, NameId};

use super::EventReader;
use crate::import::otf2::local::IdKind;
use crate::import::otf2::records::Fields;
use crate::otf2::{self, UNDEFINED, event, value};

impl EventReader<'_, '_> {
    #[inline(always)]
    pub(super) fn add_attributes(&mut self) {
        if !self.attributes.is_empty() {
            for attribute in std::mem::take(&mut self.attributes) {
                self.add(attribute);
            }
        }
    }

    /// The id of the name that is one of the location's strings.
    fn local_string_id(&mut self, own_id: u32) -> NameId {
        self.process.string_id(self.local.global_id(IdKind::String, own_id))
    }

    pub(super) fn take_attributes(&mut self, fields: &mut Fields) -> Option<()> {
        for _ in 0..fields.id()? {
            let id = self.local.global_id(IdKind::Attribute, fields.id()?);
            let value_type = fields.byte()?;
            let name = self.definitions().attribute_names.get(&id).copied().unwrap_or(UNDEFINED);
            let key = self.process.string_id(name);
            let integer = |value: i64| Detail::AttributeInt { key, value };
            let attribute = match value_type {
                value::UINT8 => integer(fields.byte()?.into()),
                value::UINT16 => integer(u16::from_le_bytes(fields.bytes()?).into()),
                value::UINT32 => integer(fields.id()?.into()),
                value::UINT64 => unsigned_attribute(key, fields.varint()?),
                value::INT8 => integer((fields.byte()? as i8).into()),
                value::INT16 => integer(i16::from_le_bytes(fields.bytes()?).into()),
                value::INT32 => integer((fields.id()? as i32).into()),
                value::INT64 => integer(fields.varint()? as i64),
                value::FLOAT => {
                    Detail::AttributeFloat { key, value: f32::from_le_bytes(fields.bytes()?).into() }
                }
                value::DOUBLE => Detail::AttributeFloat { key, value: f64::from_bits(fields.fixed()?) },
                value::STRING => Detail::AttributeText { key, value: self.local_string_id(fields.id()?) },
                // The value refers to another kind of definition, and is left out.
                _ => {
                    fields.varint()?;
                    continue;
                }
            };
            self.attributes.push(attribute);
        }
        Some(())
    }

    pub(super) fn take_parameter(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let definitions = self.definitions();
        let id = self.local.global_id(IdKind::Parameter, fields.id()?);
        let name = definitions.parameter_names.get(&id).copied().unwrap_or(UNDEFINED);
        let key = self.process.string_id(name);
        let value = fields.varint()?;
        let detail = match kind {
            event::PARAMETER_INT => Detail::AttributeInt { key, value: value as i64 },
            event::PARAMETER_UNSIGNED => unsigned_attribute(key, value),
            _ if definitions.string(name) == otf2::MARK => {
                Detail::Mark { name: self.local_string_id(value as u32) }
            }
            _ if definitions.string(name) == otf2::WAITS_FOR && self.awaits_name => {
                let object = self.local_string_id(value as u32);
                self.name_wait(object);
                return Some(());
            }
            _ => Detail::AttributeText { key, value: self.local_string_id(value as u32) },
        };
        if let Detail::AttributeText { value: file, .. } = detail
            && definitions.string(name) == FILE_KEY
        {
            self.system_calls.note_file(file);
        }
        self.add(detail);
        Some(())
    }
}

/// An attribute that is exact if it fits a signed integer.
pub(super) fn unsigned_attribute(key: NameId, value: u64) -> Detail {
    match i64::try_from(value) {
        Ok(value) => Detail::AttributeInt { key, value },
        Err(_) => Detail::AttributeFloat { key, value: value as f64 },
    }
}
