//! Packed groups: an enter or a leave together with its details, in one or two of a ring's slots.
//!
//! An MPI call has five events, which would take ten slots. Writing and reading those would be most of
//! the call's cost, so the thread packs them as the chunk will have them.
//!
//! ```text
//! word: | 1 | form: 2 | length: 5 | site: 28 | name: 28 |     next slot: `length` bytes of a detail
//! ```

use super::ring::Slot;
use super::varint;
use crate::model::{Detail, Event, NameId};

/// The bits of each of the two ids in a word.
const ID_BITS: u32 = 28;
const LENGTH_SHIFT: u32 = 56;
const LENGTH_MASK: usize = 0b1_1111;
const FORM_SHIFT: u32 = 61;
/// The word's top bit, which marks a packed group, as it lies beside the form's two bits.
const PACKED_MARK: u64 = 0b100;
/// A detail's bytes must fit in one slot.
const MAX_DETAIL_LEN: usize = size_of::<Slot>();
/// A detail's kind and its number of words take a byte each.
const DETAIL_PREFIX_LEN: u32 = 2;

/// Which events a packed group stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// An enter, then any call site, then any detail.
    Enter = 0,
    /// Any detail, then a leave.
    Leave = 1,
    /// Only the detail.
    Alone = 2,
}

/// Up to three events that happen at one time.
#[derive(Clone, Copy, Debug)]
pub struct PackedGroup {
    /// Which events the group stands for.
    pub form: Form,
    /// The region that is entered or left.
    pub name: NameId,
    /// The call site, or [`NameId::NONE`].
    pub site: NameId,
    /// Any detail but an interval or a repeat.
    pub detail: Option<Detail>,
}

/// The word of a packed group's first slot, taken apart.
#[derive(Clone, Copy)]
pub(crate) struct PackedWord {
    pub form: Form,
    pub name: NameId,
    pub site: NameId,
    /// How many bytes of the next slot are the group's detail. 0 means that the group has only one slot.
    pub detail_len: usize,
}

impl PackedWord {
    /// Takes a slot's word apart, if the slot starts a packed group.
    #[inline(always)]
    pub fn parse(word: u64) -> Option<Self> {
        let form = match word >> FORM_SHIFT {
            0b100 => Form::Enter,
            0b101 => Form::Leave,
            0b110 => Form::Alone,
            _ => return None,
        };
        let id_at = |shift: u32| NameId((word >> shift) as u32 & ((1 << ID_BITS) - 1));
        let detail_len = ((word >> LENGTH_SHIFT) as usize & LENGTH_MASK).min(MAX_DETAIL_LEN);
        Some(Self { form, name: id_at(0), site: id_at(ID_BITS), detail_len })
    }
}

/// The bytes of a slot that holds a packed detail.
#[inline(always)]
pub(crate) fn detail_bytes(slot: Slot) -> [u8; MAX_DETAIL_LEN] {
    (u128::from(slot.word) << 64 | u128::from(slot.ticks)).to_le_bytes()
}

/// A detail as a chunk's details column has it.
#[derive(Clone, Copy)]
struct EncodedDetail {
    /// The bytes, with the first in the lowest bits.
    bytes: u128,
    len: u32,
}

impl EncodedDetail {
    const EMPTY: Self = Self { bytes: 0, len: 0 };

    /// Encodes a detail, if each word takes four bytes at most and the whole fits in a slot.
    #[inline(always)]
    fn new(kind: u32, words: &[u64]) -> Option<Self> {
        let mut bytes = 0_u128;
        let mut len = 0;
        // The words go in from the last, so that each shift is by a constant.
        for &word in words.iter().rev() {
            // Seven bits of the word, in their byte of its varint.
            let byte = |index: u32| u128::from(word >> (7 * index) & 0x7f) << (8 * index);
            // The constant at the end of each arm has the varint's continuation bits.
            (bytes, len) = match word {
                ..0x80 => (bytes << 8 | u128::from(word), len + 1),
                0x80..0x4000 => (bytes << 16 | byte(1) | byte(0) | 0x80, len + 2),
                0x4000..0x20_0000 => (bytes << 24 | byte(2) | byte(1) | byte(0) | 0x8080, len + 3),
                0x20_0000..0x1000_0000 => {
                    (bytes << 32 | byte(3) | byte(2) | byte(1) | byte(0) | 0x80_8080, len + 4)
                }
                _ => return None,
            };
        }
        let fits = len <= MAX_DETAIL_LEN as u32 - DETAIL_PREFIX_LEN;
        let with_prefix = bytes << 16 | (words.len() as u128) << 8 | u128::from(kind);
        fits.then_some(Self { bytes: with_prefix, len: len + DETAIL_PREFIX_LEN })
    }
}

/// Decodes a packed detail, unless it is damaged or of an unknown kind.
fn decode_detail(bytes: &[u8]) -> Option<Detail> {
    let mut at = 0;
    let kind = varint::take_u32(bytes, &mut at).ok()?;
    let count = varint::take(bytes, &mut at).ok()?;
    let mut words = [0; Detail::MAX_WORDS];
    for word in words.get_mut(..count as usize)? {
        *word = varint::take(bytes, &mut at).ok()?;
    }
    Detail::from_words(kind, &words)
}

impl PackedGroup {
    /// The word of the group's first slot, and its second slot if it has a detail.
    /// `None` means that the group's numbers are too large to pack.
    #[inline(always)]
    #[expect(clippy::redundant_closure, reason = "the closure carries the order to inline")]
    pub fn pack(self) -> Option<(u64, Option<Slot>)> {
        let EncodedDetail { bytes, len } = match self.detail {
            Some(detail) => detail.with_words(
                #[inline(always)]
                |kind, words| EncodedDetail::new(kind, words),
            )?,
            None => EncodedDetail::EMPTY,
        };
        let ids = u64::from(self.site.0) << ID_BITS | u64::from(self.name.0);
        let word = (PACKED_MARK + self.form as u64) << FORM_SHIFT | u64::from(len) << LENGTH_SHIFT | ids;
        let second_slot = self.detail.map(|_| Slot { ticks: bytes as u64, word: (bytes >> 64) as u64 });
        let ids_fit = (self.site.0 | self.name.0) >> ID_BITS == 0;
        ids_fit.then_some((word, second_slot))
    }

    /// The group whose first slot has `word`. `second_slot` is called only if the group has a detail.
    pub(crate) fn unpack(word: PackedWord, second_slot: impl FnOnce() -> Slot) -> Self {
        let PackedWord { form, name, site, detail_len } = word;
        let detail =
            if detail_len > 0 { decode_detail(&detail_bytes(second_slot())[..detail_len]) } else { None };
        Self { form, name, site, detail }
    }

    /// The group's events, in order.
    #[inline]
    pub fn events(self) -> impl Iterator<Item = Event> {
        let Self { form, name, site, detail } = self;
        let has_call_site = form == Form::Enter && site != NameId::NONE;
        let enter = (form == Form::Enter).then_some(Event::Enter(name));
        let call_site = has_call_site.then_some(Event::Detail(Detail::CallSite { name: site }));
        let leave = (form == Form::Leave).then_some(Event::Leave(name));
        [enter, call_site, detail.map(Event::Detail), leave].into_iter().flatten()
    }
}
