//! The ways in which NVTX names a range: a narrow string, a wide string, a struct of attributes, or payloads.
//!
//! Only NVTX makes values of these types, as arguments that last for the call.

use std::marker::PhantomData;

use trace_core::Detail;
use trace_writer::Region;
use trace_writer::adapter;

use super::names::{self, Label};
use super::payloads::{self, Payload, Text};
use crate::runtime::c_text::CText;

const UNNAMED: &std::ffi::CStr = c"(unnamed)";
const NO_TEXT: Text = Text::Bytes(UNNAMED.to_bytes());

/// Something that NVTX names a range by.
pub trait Message {
    /// Shows `act` the message, which is given in `domain`.
    fn with_text<R>(&self, domain: u64, act: impl FnOnce(Text) -> R) -> R;

    /// The number that comes with the message, as an attribute.
    fn payload(&self) -> Option<Detail> {
        None
    }

    /// Shows `act` a message that is a plain string.
    fn with_bytes<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R {
        self.with_text(0, |text| match text {
            Text::Bytes(bytes) => act(bytes),
            Text::Registered(_) => act(UNNAMED.to_bytes()),
        })
    }

    /// The region and the attributes of a range with this message.
    #[inline]
    fn label(&self, domain: u64) -> Label {
        let mut label = self.with_text(domain, |text| match text {
            Text::Bytes(bytes) => Label::of_text(bytes),
            Text::Registered(handle) => {
                Label::of_handle(handle).unwrap_or_else(|| Label::of_text(UNNAMED.to_bytes()))
            }
        });
        if let Some(payload) = self.payload() {
            label.attach(payload);
        }
        label
    }

    /// The name of a mark with this message.
    fn mark_name(&self, domain: u64) -> Region {
        self.with_text(domain, |text| match text {
            Text::Bytes(bytes) => names::mark_of_text(bytes),
            Text::Registered(handle) => {
                names::mark_of_handle(handle).unwrap_or_else(|| names::mark_of_text(UNNAMED.to_bytes()))
            }
        })
    }
}

/// The name that has been found in some payloads, if any has.
impl Message for Option<Text<'_>> {
    fn with_text<R>(&self, _: u64, act: impl FnOnce(Text) -> R) -> R {
        act(self.unwrap_or(NO_TEXT))
    }
}

/// A `char` string, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Narrow<'a>(CText<'a>);

impl Message for Narrow<'_> {
    fn with_text<R>(&self, _: u64, act: impl FnOnce(Text) -> R) -> R {
        act(Text::Bytes(self.0.bytes_or(UNNAMED)))
    }
}

/// A `wchar_t` string, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Wide<'a>(*const u32, PhantomData<&'a [u32]>);

impl Message for Wide<'_> {
    fn with_text<R>(&self, _: u64, act: impl FnOnce(Text) -> R) -> R {
        if self.0.is_null() {
            return act(NO_TEXT);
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
        act(Text::Bytes(text.as_bytes()))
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
/// `NVTX_PAYLOAD_TYPE_EXT`.
const PAYLOAD_EXTENSION: i32 = 0xDFBD_0009_u32 as i32;

/// `nvtxMessageValue_t`.
#[repr(C)]
union MessageValue<'a> {
    ascii: Narrow<'a>,
    unicode: Wide<'a>,
    /// The handle of a registered string.
    registered: u64,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
pub struct EventAttributes<'a> {
    version: u16,
    size: u16,
    category_and_colour: [u32; 3],
    payload_type: i32,
    /// How many payloads there are, if they are the extension's.
    payload_count: i32,
    payload: u64,
    message_type: i32,
    message: MessageValue<'a>,
}
const _: () = assert!(size_of::<EventAttributes>() == 48);

/// A pointer to an event's attributes, or null.
pub type Attributes<'a> = Option<&'a EventAttributes<'a>>;

impl Message for Attributes<'_> {
    #[inline]
    fn with_text<R>(&self, domain: u64, act: impl FnOnce(Text) -> R) -> R {
        let Some(attributes) = self else { return act(NO_TEXT) };
        match attributes.message_type {
            // SAFETY: the type says which field of the union is in use.
            MESSAGE_ASCII => unsafe { attributes.message.ascii }.with_text(domain, act),
            // SAFETY: the type says which field of the union is in use.
            MESSAGE_UNICODE => unsafe { attributes.message.unicode }.with_text(domain, act),
            // SAFETY: the type says which field of the union is in use.
            MESSAGE_REGISTERED => act(Text::Registered(unsafe { attributes.message.registered })),
            _ if attributes.payload_type == PAYLOAD_EXTENSION => {
                let first = std::ptr::with_exposed_provenance::<Payload>(attributes.payload as usize);
                let count = usize::try_from(attributes.payload_count).unwrap_or(0);
                // SAFETY: with this type, the attributes point to so many payloads.
                unsafe { payloads::name_in(domain, first, count) }.with_text(domain, act)
            }
            _ => act(NO_TEXT),
        }
    }

    #[inline]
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
