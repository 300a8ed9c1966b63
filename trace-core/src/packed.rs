//! An enter or a leave together with its details, in one or two of a ring's slots.
//!
//! An MPI call has five events, which would take ten slots. Writing and reading those would be most of
//! its cost, so the thread packs them as the chunk will have them.
//!
//! ```text
//! word: | 1 | form: 2 | length: 5 | site: 28 | name: 28 |     next slot: `length` bytes of a detail
//! ```

use crate::ring::Slot;
use crate::{Detail, Event, NameId, varint};

const ID_BITS: u32 = 28;

/// Which events it stands for.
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
pub struct Group {
    /// Which.
    pub form: Form,
    /// The region.
    pub name: NameId,
    /// The call site, or none.
    pub site: NameId,
    /// Any detail but an interval or a repeat.
    pub detail: Option<Detail>,
}

/// A slot's word, taken apart.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub form: Form,
    pub name: NameId,
    pub site: NameId,
    /// The detail's bytes in the next slot, if it has any.
    pub len: usize,
}

impl Head {
    #[inline(always)]
    pub fn of(word: u64) -> Option<Self> {
        let id = |shift: u32| NameId((word >> shift) as u32 & ((1 << ID_BITS) - 1));
        let form = match word >> 61 {
            4 => Form::Enter,
            5 => Form::Leave,
            6 => Form::Alone,
            _ => return None,
        };
        Some(Self { form, name: id(0), site: id(ID_BITS), len: ((word >> 56) as usize & 31).min(16) })
    }
}

#[inline(always)]
pub(crate) fn bytes_of(slot: Slot) -> [u8; 16] {
    (u128::from(slot.word) << 64 | u128::from(slot.ticks)).to_le_bytes()
}

/// A detail as a chunk has it, and its length, if that is 16 bytes at most.
#[inline(always)]
fn encode(kind: u32, words: &[u64]) -> Option<(u128, u32)> {
    let (mut bytes, mut len) = (0_u128, 0);
    // From the last, so that each shift is by a constant.
    for &word in words.iter().rev() {
        let (seven, more) = (|part: u32| u128::from(word >> (7 * part) & 0x7f) << (8 * part), 0x80);
        (bytes, len) = match word {
            ..0x80 => (bytes << 8 | u128::from(word), len + 1),
            0x80..0x4000 => (bytes << 16 | seven(1) | seven(0) | more, len + 2),
            0x4000..0x20_0000 => (bytes << 24 | seven(2) | seven(1) | seven(0) | more << 8 | more, len + 3),
            0x20_0000..0x1000_0000 => {
                (bytes << 32 | seven(3) | seven(2) | seven(1) | seven(0) | 0x80_8080, len + 4)
            }
            _ => return None,
        };
    }
    (len <= 14).then_some((bytes << 16 | (words.len() as u128) << 8 | u128::from(kind), len + 2))
}

impl Group {
    /// Its slot's word, and the next slot if it has one. Nothing if its numbers are too large.
    #[inline(always)]
    #[expect(clippy::redundant_closure, reason = "the closure carries the order to inline")]
    pub fn pack(self) -> Option<(u64, Option<Slot>)> {
        let (bytes, len) = match self.detail {
            Some(detail) => detail.with_words(
                #[inline(always)]
                |kind, words| encode(kind, words),
            )?,
            None => (0, 0),
        };
        let ids = u64::from(self.site.0) << ID_BITS | u64::from(self.name.0);
        let word = (4 + self.form as u64) << 61 | u64::from(len) << 56 | ids;
        let rest = self.detail.map(|_| Slot { ticks: bytes as u64, word: (bytes >> 64) as u64 });
        ((self.site.0 | self.name.0) >> ID_BITS == 0).then_some((word, rest))
    }

    /// The reverse.
    pub(crate) fn unpack(Head { form, name, site, len }: Head, next: impl FnOnce() -> Slot) -> Self {
        let decode = |bytes: &[u8]| {
            let (mut at, mut words) = (0, [0; Detail::MAX_WORDS]);
            let (kind, count) = (varint::take_u32(bytes, &mut at).ok()?, varint::take(bytes, &mut at).ok()?);
            for word in words.get_mut(..count as usize)? {
                *word = varint::take(bytes, &mut at).ok()?;
            }
            Detail::from_words(kind, &words)
        };
        Self { form, name, site, detail: (len > 0).then(|| decode(&bytes_of(next())[..len])).flatten() }
    }

    /// Its events, in order.
    #[inline]
    pub fn events(self) -> impl Iterator<Item = Event> {
        let Self { form, name, site, detail } = self;
        let site = (form == Form::Enter && site != NameId::NONE).then_some(Detail::CallSite { name: site });
        let (enter, leave) = (
            (form == Form::Enter).then_some(Event::Enter(name)),
            (form == Form::Leave).then_some(Event::Leave(name)),
        );
        [enter, site.map(Event::Detail), detail.map(Event::Detail), leave].into_iter().flatten()
    }
}
