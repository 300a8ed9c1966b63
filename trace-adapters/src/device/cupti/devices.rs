//! Which GPU each of CUDA's device numbers stands for. CUPTI has a record for each as the driver starts.

use trace_core::meta;
use trace_writer::adapter;

use super::record::Record;

// Where fields are in `CUpti_ActivityDevice4` and its successors.
const ID: usize = 112;
const UUID: usize = 120;
const NAME: usize = 136;
const IS_VISIBLE: usize = 144;
const IS_MIG_INSTANCE: usize = 145;
const MIG_UUID: usize = 160;

/// Whether `CUDA_VISIBLE_DEVICES` lets the program see the device of a record.
pub fn is_visible(record: &Record) -> bool {
    record.u8_at(IS_VISIBLE) != 0
}

/// Defines the device of a record, if the program can see it.
///
/// # Safety
/// The record is CUPTI's and of a device, and its pointers are still good.
pub unsafe fn define(record: &Record) {
    if !is_visible(record) {
        return;
    }
    let uuid = if record.u8_at(IS_MIG_INSTANCE) == 0 {
        uuid_text("GPU", record.bytes_at(UUID))
    } else {
        uuid_text("MIG", record.bytes_at(MIG_UUID))
    };
    // SAFETY: the caller promises the pointer.
    let model = unsafe { record.text_at(NAME) }.unwrap_or_default().to_string_lossy().into();
    adapter::define(&meta::Device { id: record.u32_at(ID), model, uuid });
}

/// A UUID as `nvidia-smi -L` prints it.
fn uuid_text(prefix: &str, bytes: [u8; 16]) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(bytes));
    [prefix, &digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
}
