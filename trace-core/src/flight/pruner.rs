//! The rounds of pruning, in steps that each take about as long as the encoding of a chunk.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;

use zerocopy::FromBytes;

use super::blocks::{Block, BlockHead, Blocks};
use super::chunks::{Chunks, Listed};
use super::copy::FileCopy;
use super::file::Prunable;
use super::index::{Extent, Index, Place};
use super::policy::{Notices, Policy};
use super::slow_calls;
use super::stretches::Stretches;
use crate::Malformed;
use crate::format::Definition;
use crate::format::chunk::ChunkHead;
use crate::format::frame::{FileHeader, FrameHeader, FrameKind};
use crate::format::samples::{SamplesHead, StatesHead};
use crate::model::samples::SampledThread;
use crate::model::{LocalNs, meta};

/// So many frames are listed in one step.
const FRAMES_PER_STEP: usize = 64;
/// So much is read at a frame's start. Nearly every head fits in it.
const FIRST_READ_LEN: u64 = 512;
/// Until the last round, a file is not replaced in order to save less than this.
const LEAST_SAVED_BYTES: u64 = 32 << 10;

/// The time past which a call of the region with this name is slow, if it has one.
type LimitOf = Box<dyn Fn(&str) -> Option<u64> + Send>;

/// What a later frame has in common with an earlier one that it replaces.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Alive { has_open_regions: bool },
    Totals { track: u32, name: u32 },
    SampledThread { process: u32, id: u32 },
}

/// What the next step does.
enum Phase {
    /// Nothing: no round is under way.
    Resting,
    /// It lists the frames before `end`.
    Listing {
        end: u64,
    },
    /// It reads one of the chunks that may show a slow call, or where their tracks stand.
    Looking,
    /// It settles one of these old chunks, or an old block.
    Settling(VecDeque<Listed>),
    Copying(FileCopy),
}

/// The flight recorder of one file.
pub struct Pruner {
    policy: Policy,
    limit_of: LimitOf,
    /// The lowest limit that any name has so far.
    lowest_limit_ns: u64,
    phase: Phase,
    /// When the present round began, the file had every event before this time.
    now: LocalNs,
    is_last_round: bool,
    /// How far the file has been listed.
    listed_until: u64,
    index: Index,
    replaceable: BTreeMap<Subject, Place>,
    chunks: Chunks,
    blocks: Blocks,
    to_look_at: Vec<Listed>,
    kept: Stretches,
    /// When notices are next collected.
    next_notices: LocalNs,
    /// Whether anything has been let go since the file was last replaced.
    has_let_go: bool,
}

impl Pruner {
    /// The pruner of a file that has its header at least.
    pub fn new(policy: Policy, limit_of: LimitOf) -> Self {
        let header = Extent { offset: 0, len: size_of::<FileHeader>() as u64 };
        let mut index = Index::default();
        index.add_fixed(header);
        Self {
            policy,
            limit_of,
            lowest_limit_ns: u64::MAX,
            phase: Phase::Resting,
            now: 0,
            is_last_round: false,
            listed_until: header.end(),
            index,
            replaceable: BTreeMap::new(),
            chunks: Chunks::default(),
            blocks: Blocks::default(),
            to_look_at: Vec::new(),
            kept: Stretches::default(),
            next_notices: 0,
            has_let_go: false,
        }
    }

    /// Begins a round, unless one is under way. The file has every event before `now`.
    pub fn begin_round(&mut self, file: &mut impl Prunable, now: LocalNs) -> io::Result<()> {
        if matches!(self.phase, Phase::Resting) {
            self.phase = Phase::Listing { end: file.end()? };
            self.now = now;
        }
        Ok(())
    }

    /// Does a whole round over a file that is about to be finished, and leaves nothing in it that can go.
    pub fn do_last_round(
        &mut self,
        file: &mut impl Prunable,
        notices: &mut impl Notices,
        now: LocalNs,
    ) -> io::Result<()> {
        // What a round has left undone is found again, and its copy would only be replaced at once.
        file.remove_copy();
        self.phase = Phase::Resting;
        self.is_last_round = true;
        self.begin_round(file, now)?;
        while self.step(file, notices)? {}
        Ok(())
    }

    /// Does the next step of the round, and says whether there are more. An error ends the round, and loses nothing.
    pub fn step(&mut self, file: &mut impl Prunable, notices: &mut impl Notices) -> io::Result<bool> {
        let next = match std::mem::replace(&mut self.phase, Phase::Resting) {
            Phase::Resting => Ok(Phase::Resting),
            Phase::Listing { end } => self.list_some(file, end),
            Phase::Looking => self.look_at_one(file, notices),
            Phase::Settling(old_chunks) => self.settle_one(file, old_chunks),
            Phase::Copying(copy) => self.copy_some(file, copy),
        };
        self.phase = next.inspect_err(|_| file.remove_copy())?;
        Ok(!matches!(self.phase, Phase::Resting))
    }

    fn list_some(&mut self, file: &mut impl Prunable, end: u64) -> io::Result<Phase> {
        for _ in 0..FRAMES_PER_STEP {
            let offset = self.listed_until;
            if offset >= end {
                self.to_look_at.extend(self.chunks.unseen_last_chunks());
                self.to_look_at.sort_by_key(|chunk| chunk.place);
                self.to_look_at.dedup_by_key(|chunk| chunk.place);
                return Ok(Phase::Looking);
            }
            let (header, head) = read_head(file, offset, end)?;
            let extent = Extent { offset, len: header.frame_len() };
            self.add_frame(header, &head, extent).map_err(io::Error::other)?;
            self.listed_until = extent.end();
        }
        Ok(Phase::Listing { end })
    }

    fn add_frame(&mut self, header: FrameHeader, head: &[u8], extent: Extent) -> Result<(), Malformed> {
        let process = header.process();
        match header.kind() {
            Ok(FrameKind::Chunk) => {
                let head = ChunkHead::parse(head)?;
                let chunk = Listed { place: self.index.add(extent), head: head.fixed };
                self.chunks.add(chunk);
                if slow_calls::may_end_in(&head, self.lowest_limit_ns) {
                    self.to_look_at.push(chunk);
                }
            }
            Ok(FrameKind::Samples) => {
                self.add_block(process, BlockHead::Samples(SamplesHead::parse(head)?), extent)
            }
            Ok(FrameKind::States) => {
                self.add_block(process, BlockHead::States(StatesHead::parse(head)?), extent)
            }
            Ok(FrameKind::Name) => {
                let name = meta::Name::parse(head)?;
                let limit_ns = (self.limit_of)(&name.text);
                self.lowest_limit_ns = self.lowest_limit_ns.min(limit_ns.unwrap_or(u64::MAX));
                self.chunks.names.add(&name, limit_ns);
                self.index.add_fixed(extent);
            }
            Ok(FrameKind::Alive) => {
                let meta::Alive { has_open_regions, .. } = Definition::parse(head)?;
                self.replace(Subject::Alive { has_open_regions }, extent);
            }
            Ok(FrameKind::Totals) => {
                let meta::Totals { track, name, .. } = Definition::parse(head)?;
                self.replace(Subject::Totals { track: track.0, name: name.0 }, extent);
            }
            Ok(FrameKind::SampledThread) => {
                self.replace(Subject::SampledThread { process, id: SampledThread::parse(head)?.id }, extent);
            }
            Ok(FrameKind::Helpers) => {
                self.blocks.add_helpers(Definition::parse(head)?);
                self.index.unwanted_bytes += extent.len;
            }
            _ => self.index.add_fixed(extent),
        }
        Ok(())
    }

    fn add_block(&mut self, process: u32, head: BlockHead, extent: Extent) {
        self.blocks.add(Block { place: self.index.add(extent), process, head });
    }

    fn replace(&mut self, subject: Subject, extent: Extent) {
        if let Some(earlier) = self.replaceable.insert(subject, self.index.add(extent)) {
            self.index.remove(earlier);
        }
    }

    fn look_at_one(&mut self, file: &mut impl Prunable, notices: &mut impl Notices) -> io::Result<Phase> {
        if let Some(&chunk) = self.to_look_at.last() {
            for call in self.chunks.look_at(chunk, &self.index, file)? {
                self.announce(notices, self.policy.around_start(call.start, call.end));
                self.announce(notices, self.policy.around(call.end, call.end));
            }
            self.to_look_at.pop();
            return Ok(Phase::Looking);
        }
        if self.policy.highest_limit_ns.is_some() {
            for call in self.chunks.open_slow_calls(self.now) {
                self.announce(notices, self.policy.around_start(call.start, call.end));
            }
            self.collect(notices);
        }
        Ok(Phase::Settling(self.chunks.older_than(self.policy.age_ns())))
    }

    fn announce(&mut self, notices: &mut impl Notices, stretch: Range<LocalNs>) {
        self.kept.add(stretch.clone());
        notices.announce(stretch);
    }

    fn collect(&mut self, notices: &mut impl Notices) {
        let now = self.now.max(self.chunks.latest_time);
        if now >= self.next_notices || self.is_last_round {
            self.next_notices = now + self.policy.notice_period_ns();
            for stretch in notices.collect() {
                self.kept.add(stretch);
            }
        }
    }

    fn settle_one(
        &mut self,
        file: &mut impl Prunable,
        mut old_chunks: VecDeque<Listed>,
    ) -> io::Result<Phase> {
        if let Some(chunk) = old_chunks.pop_front() {
            self.has_let_go |= self.chunks.settle(chunk, &self.kept, &mut self.index, file)?;
        } else if let Some(block) = self.blocks.first_older_than(self.policy.age_ns()) {
            self.has_let_go |= self.blocks.settle(block, &self.kept, &mut self.index, file)?;
        } else {
            return Ok(self.begin_copy_if_due());
        }
        Ok(Phase::Settling(old_chunks))
    }

    /// A file is replaced once half of it is unwanted, so the copying costs no more than the writing did.
    fn begin_copy_if_due(&mut self) -> Phase {
        let is_half_unwanted = self.index.unwanted_bytes >= (self.listed_until / 2).max(LEAST_SAVED_BYTES);
        let is_due = if self.is_last_round { self.has_let_go } else { is_half_unwanted };
        if !is_due {
            return Phase::Resting;
        }
        let mut sums = Vec::new();
        self.chunks.sum_up(&mut self.index, &mut sums);
        self.blocks.sum_up(&mut sums);
        Phase::Copying(FileCopy::of(&self.index, sums))
    }

    fn copy_some(&mut self, file: &mut impl Prunable, mut copy: FileCopy) -> io::Result<Phase> {
        if copy.step(file)? {
            return Ok(Phase::Copying(copy));
        }
        self.listed_until = copy.finish(file, &mut self.index, self.listed_until)?;
        self.has_let_go = false;
        Ok(Phase::Resting)
    }
}

/// The header and the head of the frame at `offset`, in a file that has `end` bytes.
fn read_head(file: &mut impl Prunable, offset: u64, end: u64) -> io::Result<(FrameHeader, Vec<u8>)> {
    let damaged = || io::Error::from(io::ErrorKind::InvalidData);
    let bytes = file.read(offset, (end - offset).min(FIRST_READ_LEN) as usize)?;
    let (header, rest) = FrameHeader::read_from_prefix(&bytes).map_err(|_| damaged())?;
    if !header.is_plausible() {
        return Err(damaged());
    }
    let head = match rest.get(..header.head_len()) {
        Some(head) => head.to_vec(),
        None => file.read(offset + FrameHeader::LEN as u64, header.head_len())?,
    };
    if header.matches(&head) { Ok((header, head)) } else { Err(damaged()) }
}
