//! Gets a changed trace past its checksums and its compression, to the code behind them.
//!
//! A frame is a header, a head and a body. The offsets here are those of docs/format.md.

use std::ops::{Range, RangeInclusive};

use trace_core::format::frame::SYNC;

const FILE_HEADER_BYTES: usize = 32;
/// Where a file's header has the offset of its index's directory.
const DIRECTORY_OFFSET: Range<usize> = 24..32;
const FRAME_HEADER_BYTES: usize = 32;

// The offsets of the fields in a frame's header.
const HEAD_CHECKSUM: usize = 4;
const KIND: usize = 8;
const CODEC: usize = 11;
const PROCESS: usize = 12;
const HEAD_LENGTH: usize = 16;
const STORED_BODY_LENGTH: usize = 20;
const RAW_BODY_LENGTH: usize = 24;
const BODY_CHECKSUM: usize = 28;

const CODEC_RAW: u8 = 0;
const CODEC_LZ4: u8 = 1;
/// The kinds of frame that make the index.
const INDEX_KINDS: [u8; 2] = [9, 10];
const PROCESS_KIND: u8 = 1;
const SAMPLING_KIND: u8 = 14;
/// The kinds of the sampler's frames.
const SAMPLER_KINDS: RangeInclusive<u8> = SAMPLING_KIND..=20;
/// The offset of `is_provisional` in a sampling frame's head.
const IS_PROVISIONAL: usize = 8;

/// Where a frame is in its file.
struct Frame {
    start: usize,
    body: Range<usize>,
}

fn length_at(header: &[u8], offset: usize) -> usize {
    let bytes = header[offset..].first_chunk().expect("the header is whole");
    u32::from_le_bytes(*bytes) as usize
}

fn set_field(bytes: &mut [u8], offset: usize, value: u32) {
    bytes[offset..][..size_of::<u32>()].copy_from_slice(&value.to_le_bytes());
}

/// The frames of a file, for as long as their lengths fit.
fn frames(file: &[u8]) -> Vec<Frame> {
    let mut frames = Vec::new();
    let mut start = FILE_HEADER_BYTES;
    while let Some(header) = file.get(start..start + FRAME_HEADER_BYTES) {
        let body_start = start + FRAME_HEADER_BYTES + length_at(header, HEAD_LENGTH);
        let end = body_start + length_at(header, STORED_BODY_LENGTH);
        if end > file.len() || !header.starts_with(&SYNC) {
            break;
        }
        frames.push(Frame { start, body: body_start..end });
        start = end;
    }
    frames
}

/// A copy of `file` in which every frame has the right checksums.
pub fn with_checksums(file: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    for Frame { start, body } in frames(&file) {
        let body_checksum = crc32fast::hash(&file[body.clone()]);
        set_field(&mut file, start + BODY_CHECKSUM, body_checksum);
        // The head's checksum covers the rest of the header too, and so the body's checksum.
        let head_checksum = crc32fast::hash(&file[start + KIND..body.start]);
        set_field(&mut file, start + HEAD_CHECKSUM, head_checksum);
    }
    file
}

/// A copy of a sound trace that has raw bodies, wrong checksums and no index.
pub fn unpacked(file: &[u8]) -> Vec<u8> {
    let mut out = file[..FILE_HEADER_BYTES].to_vec();
    out[DIRECTORY_OFFSET].fill(0);
    for frame in frames(file) {
        let mut head = file[frame.start..frame.body.start].to_vec();
        if INDEX_KINDS.contains(&head[KIND]) {
            continue;
        }
        let raw_length = length_at(&head, RAW_BODY_LENGTH);
        let mut body = file[frame.body].to_vec();
        if head[CODEC] == CODEC_LZ4 {
            body = lz4_flex::decompress(&body, raw_length).expect("the body is sound");
        }
        head[CODEC] = CODEC_RAW;
        set_field(&mut head, STORED_BODY_LENGTH, raw_length as u32);
        out.extend(head);
        out.extend(body);
    }
    out
}

/// A copy of an [`unpacked`] trace whose samples are provisional and in a second process, for the reader to join.
pub fn with_provisional_samples(file: &[u8]) -> Vec<u8> {
    let mut out = file[..FILE_HEADER_BYTES].to_vec();
    for frame in frames(file) {
        let mut bytes = file[frame.start..frame.body.end].to_vec();
        let kind = bytes[KIND];
        if kind == PROCESS_KIND {
            out.extend(&bytes);
        }
        if kind == PROCESS_KIND || SAMPLER_KINDS.contains(&kind) {
            set_field(&mut bytes, PROCESS, 1);
        }
        if kind == SAMPLING_KIND {
            set_field(&mut bytes, FRAME_HEADER_BYTES + IS_PROVISIONAL, 1);
        }
        out.extend(bytes);
    }
    out
}
