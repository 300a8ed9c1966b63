//! A span's fields, which become its attributes.

use std::fmt::{Debug, Write};

use trace_core::Detail;
use tracing_core::field::{Field, Visit};

use super::passing_texts;
use crate::api::region::Region;

enum FieldValue {
    Integer(i64),
    Float(f64),
    Text(String),
}

struct NamedValue {
    key: &'static str,
    value: FieldValue,
}

impl NamedValue {
    fn attribute(&self) -> Detail {
        let Region(key) = Region::named(self.key);
        match &self.value {
            FieldValue::Integer(value) => Detail::AttributeInt { key, value: *value },
            FieldValue::Float(value) => Detail::AttributeFloat { key, value: *value },
            FieldValue::Text(text) => Detail::AttributeText { key, value: passing_texts::id_of(text, "", 0) },
        }
    }
}

/// The fields of a span, in the order in which they were last set.
#[derive(Default)]
pub struct Fields(Vec<NamedValue>);

impl Fields {
    /// Adds the `newer` fields, each in place of an older one with its key.
    pub fn update(&mut self, newer: Self) {
        for NamedValue { key, value } in newer.0 {
            self.set(key, value);
        }
    }

    /// The fields as attributes. Their texts go into the trace now.
    pub fn attributes(&self) -> impl Iterator<Item = Detail> {
        self.0.iter().map(NamedValue::attribute)
    }

    fn set(&mut self, key: &'static str, value: FieldValue) {
        self.0.retain(|earlier| earlier.key != key);
        self.0.push(NamedValue { key, value });
    }
}

impl Visit for Fields {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), FieldValue::Integer(value));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match i64::try_from(value) {
            Ok(small) => self.record_i64(field, small),
            // Past 63 bits, a text keeps every digit.
            Err(_) => self.record_debug(field, &value),
        }
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), FieldValue::Float(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), FieldValue::Text(value.into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let mut text = String::new();
        // Where the program's formatting fails, `format!` would panic. What it has written is kept.
        let _ = write!(text, "{value:?}");
        self.set(field.name(), FieldValue::Text(text));
    }
}
