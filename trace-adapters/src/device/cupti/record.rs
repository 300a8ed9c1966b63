//! Reading the fields of one of CUPTI's activity records.

use std::ffi::{CStr, c_char};

/// A record, and whatever follows it in its buffer. A field past the buffer's end reads as 0.
pub struct Record<'a>(pub &'a [u8]);

impl Record<'_> {
    pub fn bytes_at<const N: usize>(&self, offset: usize) -> [u8; N] {
        let bytes = self.0.get(offset..).and_then(<[u8]>::first_chunk);
        bytes.copied().unwrap_or([0; N])
    }

    pub fn u8_at(&self, offset: usize) -> u8 {
        u8::from_ne_bytes(self.bytes_at(offset))
    }

    pub fn u16_at(&self, offset: usize) -> u16 {
        u16::from_ne_bytes(self.bytes_at(offset))
    }

    pub fn u32_at(&self, offset: usize) -> u32 {
        u32::from_ne_bytes(self.bytes_at(offset))
    }

    pub fn u64_at(&self, offset: usize) -> u64 {
        u64::from_ne_bytes(self.bytes_at(offset))
    }

    /// The C string whose address is at `offset`, unless that is null.
    ///
    /// # Safety
    /// The field is null, or the address of a C string that outlives the record.
    pub unsafe fn text_at(&self, offset: usize) -> Option<&CStr> {
        let text = std::ptr::with_exposed_provenance::<c_char>(self.u64_at(offset) as usize);
        // SAFETY: the caller promises the string.
        if text.is_null() { None } else { Some(unsafe { CStr::from_ptr(text) }) }
    }

    /// The record's `CUpti_ActivityKind`.
    pub fn kind(&self) -> u32 {
        self.u32_at(0)
    }
}
