//! Finding a range's name in the payloads of NVTX's payload extension.

use std::ffi::{CStr, c_char};

use super::schemas::{self, MessageForm};

/// `nvtxPayloadData_t`. Only NVTX makes one.
#[repr(C)]
pub struct Payload {
    schema: u64,
    /// `usize::MAX` leaves the size to the schema.
    size: usize,
    bytes: *const u8,
}

/// What a range or a mark is called.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Bytes(&'a [u8]),
    /// The handle of a registered string.
    Registered(u64),
}

/// The first message in some payloads of a domain, or else the first name of one's schema.
///
/// # Safety
/// `first` is null or points to `count` payloads, which follow their schemas and last for `'a`.
pub unsafe fn name_in<'a>(domain: u64, first: *const Payload, count: usize) -> Option<Text<'a>> {
    if first.is_null() {
        return None;
    }
    let mut schema_name = None;
    // SAFETY: the caller promises the payloads.
    for payload in unsafe { std::slice::from_raw_parts(first, count) } {
        let Some(schema) = schemas::find(domain, payload.schema) else { continue };
        // SAFETY: the caller promises that the payload follows this schema.
        let message = schema.message.and_then(|(offset, form)| unsafe { payload.message_at(offset, form) });
        if message.is_some() {
            return message;
        }
        if schema_name.is_none() && !schema.name.is_empty() {
            schema_name = Some(Text::Bytes(&schema.name));
        }
    }
    schema_name
}

impl Payload {
    /// # Safety
    /// The payload has a message of this form at this offset, unless it ends before that. The message lasts for `'a`.
    unsafe fn message_at<'a>(&self, offset: usize, form: MessageForm) -> Option<Text<'a>> {
        if self.bytes.is_null() {
            return None;
        }
        let room = self.size.checked_sub(offset)?;
        let field = self.bytes.wrapping_add(offset);
        match form {
            MessageForm::Embedded(most) => {
                // SAFETY: each byte is in the payload, and no earlier one has ended the string.
                let is_in_string = |&index: &usize| unsafe { field.add(index).read() } != 0;
                let len = (0..most.min(room)).take_while(is_in_string).count();
                // SAFETY: these bytes have just been read.
                Some(Text::Bytes(unsafe { std::slice::from_raw_parts(field, len) }))
            }
            _ if room < size_of::<u64>() => None,
            MessageForm::Registered => {
                // SAFETY: the field is in the payload.
                let handle = unsafe { field.cast::<u64>().read_unaligned() };
                Some(Text::Registered(handle))
            }
            MessageForm::Pointer => {
                // SAFETY: the field is in the payload.
                let text = unsafe { field.cast::<*const c_char>().read_unaligned() };
                if text.is_null() {
                    return None;
                }
                // SAFETY: the caller promises the string.
                Some(Text::Bytes(unsafe { CStr::from_ptr(text) }.to_bytes()))
            }
        }
    }
}
