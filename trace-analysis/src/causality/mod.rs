//! Who waited for whom: in a run that was slow, and in one that hangs.

mod hangs;
mod waits;

pub use hangs::{
    AbsentMembers, AwaitedAction, Blocked, BlockedThread, Fault, GroupWait, MemberState, MissingRank,
    OtherCall, ProcessState, StackGroup, StrayMessage, Stuck, Substitute, Tag, UnfinishedKernel, Whereabouts,
    present_time, stuck,
};
pub use waits::{
    Account, Accounting, Analysis, Binding, CauseState, Charge, Critical, Efficiency, Finding, HotCode,
    Instance, Leader, Leg, Overlay, PathList, PathWaits, RankShare, RankedFinding, Symptom, SymptomKind,
    USUAL_THRESHOLD, WaitKind, Waited, analyze, assist, overlay, waits_by_pair,
};
