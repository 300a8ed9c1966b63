//! The three ways in which NVTX names a range: a narrow string, a wide string, or a struct of attributes.
//!
//! Only NVTX makes values of these types, as arguments that last for the call.

use std::marker::PhantomData;

use trace_core::Detail;
use trace_writer::Region;
use trace_writer::adapter;

use crate::runtime::c_text::CText;

const UNNAMED: &std::ffi::CStr = c"(unnamed)";

/// Something that NVTX names a range by.
pub trait Message {
    fn with_text<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R;

    fn region(&self) -> Region {
        self.with_text(adapter::region)
    }

    /// The number that comes with the message, as an attribute.
    fn payload(&self) -> Option<Detail> {
        None
    }
}

/// A `char` string, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Narrow<'a>(CText<'a>);

impl Message for Narrow<'_> {
    fn with_text<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R {
        act(self.0.bytes_or(UNNAMED))
    }
}

/// A `wchar_t` string, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Wide<'a>(*const u32, PhantomData<&'a [u32]>);

impl Message for Wide<'_> {
    fn with_text<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R {
        if self.0.is_null() {
            return act(UNNAMED.to_bytes());
        }
        let mut text = String::new();
        for index in 0.. {
            // SAFETY: the string outlives the call that it was passed to, and is read only up to its terminator.
            let unit = unsafe { *self.0.add(index) };
            if unit == 0 {
                break;
            }
            text.push(char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        act(text.as_bytes())
    }
}

// `nvtxMessageType_t`.
const MESSAGE_ASCII: i32 = 1;
const MESSAGE_UNICODE: i32 = 2;
const MESSAGE_REGISTERED: i32 = 3;

// `nvtxPayloadType_t`.
const PAYLOAD_U64: i32 = 1;
const PAYLOAD_I64: i32 = 2;
const PAYLOAD_F64: i32 = 3;
const PAYLOAD_U32: i32 = 4;
const PAYLOAD_I32: i32 = 5;
const PAYLOAD_F32: i32 = 6;

/// `nvtxMessageValue_t`.
#[repr(C)]
union MessageValue<'a> {
    ascii: Narrow<'a>,
    unicode: Wide<'a>,
    /// The handle of a registered string, which is its region's id.
    registered: u64,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
pub struct EventAttributes<'a> {
    version: u16,
    size: u16,
    category_and_colour: [u32; 3],
    payload_type: i32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: MessageValue<'a>,
}
const _: () = assert!(size_of::<EventAttributes>() == 48);

/// A pointer to an event's attributes, or null.
pub type Attributes<'a> = Option<&'a EventAttributes<'a>>;

impl EventAttributes<'_> {
    /// The region of the registered string that is the message, if the message is one that this library gave out.
    fn registered_region(&self) -> Option<Region> {
        if self.message_type != MESSAGE_REGISTERED {
            return None;
        }
        // SAFETY: the type says which field of the union is in use.
        let region = adapter::region_from_id(unsafe { self.message.registered });
        adapter::text_of(region).is_some().then_some(region)
    }
}

impl Message for Attributes<'_> {
    fn with_text<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R {
        let Some(attributes) = self else { return act(UNNAMED.to_bytes()) };
        match attributes.message_type {
            // SAFETY: the type says which field of the union is in use.
            MESSAGE_ASCII => unsafe { attributes.message.ascii }.with_text(act),
            // SAFETY: the type says which field of the union is in use.
            MESSAGE_UNICODE => unsafe { attributes.message.unicode }.with_text(act),
            _ => act(UNNAMED.to_bytes()),
        }
    }

    fn region(&self) -> Region {
        match self.and_then(EventAttributes::registered_region) {
            Some(region) => region,
            None => self.with_text(adapter::region),
        }
    }

    fn payload(&self) -> Option<Detail> {
        let attributes = (*self)?;
        let bits = attributes.payload;
        let key = || adapter::name_of(Region::named("payload"));
        let integer = |value: i64| Detail::AttributeInt { key: key(), value };
        let float = |value: f64| Detail::AttributeFloat { key: key(), value };
        // A conversion may raise a floating-point exception, which the program may be trapping.
        let detail = match attributes.payload_type {
            PAYLOAD_U64 if bits > i64::MAX as u64 => float(adapter::with_default_float_state(|| bits as f64)),
            PAYLOAD_U64 | PAYLOAD_I64 => integer(bits as i64),
            PAYLOAD_F64 => float(f64::from_bits(bits)),
            PAYLOAD_U32 => integer((bits as u32).into()),
            PAYLOAD_I32 => integer((bits as i32).into()),
            PAYLOAD_F32 => float(adapter::with_default_float_state(|| f32::from_bits(bits as u32).into())),
            _ => return None,
        };
        Some(detail)
    }
}
