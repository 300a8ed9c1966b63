//! The meaning of the words in `calls.txt`.

use super::symbols::Row;

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            const WORDS: &[(&str, Self)] = &[$(($word, Self::$variant)),*];

            fn parse(word: &str) -> Option<Self> {
                Self::WORDS.iter().find(|known| known.0 == word).map(|known| known.1)
            }
        }
    };
}

words! {
    /// What is done for a call, beyond its span and its call site.
    Kind {
        Span = "span",
        Init = "init",
        Finalize = "finalize",
        Send = "send",
        Receive = "receive",
        /// A send and a receive.
        Exchange = "exchange",
        Probe = "probe",
        /// Receives a message that a probe has matched.
        Matched = "matched",
        Start = "start",
        Wait = "wait",
        Test = "test",
        /// Asks whether something is done, and completes no request.
        Poll = "poll",
        Cancel = "cancel",
        Forget = "forget",
        /// Makes a communicator with the members of another.
        Duplicate = "duplicate",
        /// Makes one in a call of all the members of another.
        Derive = "derive",
        /// Makes one in any other way.
        Assemble = "assemble",
        Free = "free",
        /// One-sided or to a file: it has a target, a size, or both.
        Transfer = "transfer",
    }
}

words! {
    /// Who gives and who gets in a collective operation.
    Pattern {
        Barrier = "barrier",
        Broadcast = "broadcast",
        Gather = "gather",
        Scatter = "scatter",
        Allgather = "allgather",
        Alltoall = "alltoall",
        Reduce = "reduce",
        Allreduce = "allreduce",
        Exscan = "exscan",
        ReduceScatter = "reduce_scatter",
        NearGather = "near_gather",
        NearAlltoall = "near_alltoall",
    }
}

words! {
    /// The part that an argument plays. One that starts with `R` is of the receiving side.
    Role {
        Buffer = "buffer",
        Count = "count",
        Counts = "counts",
        Type = "type",
        Types = "types",
        Peer = "peer",
        Tag = "tag",
        RBuffer = "rbuffer",
        RCount = "rcount",
        RCounts = "rcounts",
        RType = "rtype",
        RTypes = "rtypes",
        RPeer = "rpeer",
        RTag = "rtag",
        Root = "root",
        Comm = "comm",
        /// Points to a communicator that the call makes or frees.
        New = "new",
        Message = "message",
        /// Points to a request that the call makes and starts.
        Request = "request",
        /// Points to one that it makes and does not start.
        Persistent = "persistent",
        /// Points to `n` requests that exist, or to one.
        Requests = "requests",
        N = "n",
        Flag = "flag",
        Index = "index",
        /// Points to the number of `indices`.
        Done = "done",
        Indices = "indices",
        Status = "status",
        Statuses = "statuses",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Other(Kind),
    Collective(Pattern),
}

/// A line of the table, understood.
#[derive(Clone, Copy)]
pub struct Call {
    pub action: Action,
    pub arguments: usize,
    places: [Option<u8>; Role::WORDS.len()],
}

impl Call {
    pub fn parse(row: Row) -> Option<Self> {
        let mut words = row.words.split_whitespace();
        let word = words.next()?;
        let action = Kind::parse(word).map(Action::Other).or(Pattern::parse(word).map(Action::Collective))?;
        let mut call = Self { action, arguments: words.clone().count(), places: [None; _] };
        for (place, word) in (0..).zip(words).filter(|&(_, word)| word != "_") {
            call.places[Role::parse(word)? as usize] = Some(place);
        }
        Some(call)
    }

    /// Which argument plays this part, if any does.
    #[inline(always)]
    pub fn place(&self, role: Role) -> Option<usize> {
        self.places[role as usize].map(usize::from)
    }
}

#[cfg(test)]
mod tests {
    use super::super::arguments::MOST_ARGUMENTS;
    use super::super::routes::NUMBER_BITS;
    use super::super::symbols::{FORMS, rows};
    use super::*;

    #[test]
    fn every_line_is_understood_and_fits() {
        for row in rows() {
            let call = Call::parse(row).unwrap_or_else(|| panic!("{}", row.name));
            // Fortran adds the error code, and the lengths of up to two strings.
            assert!(call.arguments + 3 <= MOST_ARGUMENTS, "{}", row.name);
        }
        assert!((200..(1 << NUMBER_BITS) / FORMS.len()).contains(&rows().count()));
    }
}
