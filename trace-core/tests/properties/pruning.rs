//! Putting a finished trace through the flight recorder, as if it were being written.

use std::io;
use std::ops::Range;

use fastrand::Rng;
use trace_core::flight::{Notices, Policy, Prunable, Pruner};

const HEADER_LEN: usize = 32;
const END: u16 = 8;

/// A file in memory, whose every call may fail.
struct FileInMemory {
    bytes: Vec<u8>,
    copy: Vec<u8>,
    rng: Rng,
    may_fail: bool,
}

impl FileInMemory {
    fn luck(&mut self) -> io::Result<()> {
        if self.may_fail && self.rng.u8(..50) == 0 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

impl Prunable for FileInMemory {
    fn end(&mut self) -> io::Result<u64> {
        Ok(self.bytes.len() as u64)
    }

    fn read(&mut self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.luck()?;
        Ok(self.bytes[offset as usize..][..len].to_vec())
    }

    fn append_to_copy(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.copy.extend(bytes);
        self.luck()
    }

    fn replace_by_copy(&mut self, offset: u64) -> io::Result<()> {
        self.luck()?;
        self.copy.extend(&self.bytes[offset as usize..]);
        self.bytes = std::mem::take(&mut self.copy);
        Ok(())
    }

    fn remove_copy(&mut self) {
        self.copy.clear();
    }
}

/// The stretches that other processes want kept.
struct Wanted(Vec<Range<u64>>);

impl Notices for Wanted {
    fn announce(&mut self, _: Range<u64>) {}

    fn collect(&mut self) -> Vec<Range<u64>> {
        std::mem::take(&mut self.0)
    }
}

/// What is left of `trace` if its newest `last_ns` are kept, and the stretches `wanted`. With any of those, the newest is 3 s
/// longer. Rounds begin, go on and fail at random between the frames.
pub fn pruned(trace: &[u8], last_ns: u64, wanted: &[Range<u64>], rng: &mut Rng) -> Vec<u8> {
    let policy = Policy { last_ns, highest_limit_ns: (!wanted.is_empty()).then_some(0) };
    let mut pruner = Pruner::new(policy, Box::new(|_| None));
    let mut notices = Wanted(wanted.to_vec());
    let (header, mut rest) = trace.split_at(HEADER_LEN);
    let mut file = FileInMemory { bytes: header.into(), copy: Vec::new(), rng: rng.fork(), may_fail: true };
    while !rest.is_empty() && rest[8..10] != END.to_le_bytes() {
        let length_at = |at: usize| u32::from_le_bytes(rest[at..at + 4].try_into().unwrap()) as usize;
        let (frame, after) = rest.split_at(HEADER_LEN + length_at(16) + length_at(20));
        rest = after;
        file.bytes.extend(frame);
        if rng.bool() {
            pruner.begin_round(&mut file, 0).unwrap();
        }
        for _ in 0..rng.usize(..8) {
            let _ = pruner.step(&mut file, &mut notices);
        }
    }
    file.may_fail = false;
    pruner.do_last_round(&mut file, &mut notices, 0).unwrap();
    [&file.bytes, rest].concat()
}
