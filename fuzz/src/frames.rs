//! Gets a changed trace past its checksums and its compression, to the code behind them.

use std::ops::Range;

const HEADER: usize = 32;
/// The kinds of frame that make the index.
const INDEX: [u8; 2] = [9, 10];

fn field(header: &[u8], at: usize) -> usize {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte])) as usize
}

/// The start and the body of each frame, for as long as their lengths fit.
fn frames(file: &[u8]) -> Vec<(usize, Range<usize>)> {
    let mut end = HEADER;
    let next = || {
        let (start, header) = (end, file.get(end..end + HEADER)?);
        let body = start + HEADER + field(header, 16);
        end = body + field(header, 20);
        (end <= file.len() && header.starts_with(&trace_core::frame::SYNC)).then_some((start, body..end))
    };
    std::iter::from_fn(next).collect()
}

pub fn with_checksums(file: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    for (start, body) in frames(&file) {
        let of_body = crc32fast::hash(&file[body.clone()]);
        file[start + 28..][..4].copy_from_slice(&of_body.to_le_bytes());
        let of_head = crc32fast::hash(&file[start + 8..body.start]);
        file[start + 4..][..4].copy_from_slice(&of_head.to_le_bytes());
    }
    file
}

/// A sound trace with raw bodies, wrong checksums and no index.
pub fn unpacked(file: &[u8]) -> Vec<u8> {
    let mut out = [&file[..24], &[0; 8]].concat();
    for (start, body) in frames(file).into_iter().filter(|(start, _)| !INDEX.contains(&file[start + 8])) {
        let (mut head, mut body) = (file[start..body.start].to_vec(), file[body].to_vec());
        if std::mem::take(&mut head[11]) == 1 {
            body = lz4_flex::decompress(&body, field(&head, 24)).expect("the body is sound");
        }
        head.copy_within(24..28, 20);
        out.extend(head.iter().chain(&body));
    }
    out
}
