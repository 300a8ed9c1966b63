//! Why a run was slow: who waited, because of what, and the chain of work that set its length.
//!
//! `cues` reads the synchronisation events of all processes. `replay` goes through them in time order, and `player` acts on each. Five
//! models say what a call waited for: `mpi`, `groups`, `teams`, `handovers` and `streams`. `tracks` then shares the wait among the call paths
//! that caused it, and moves the critical path on. `findings`, `efficiency` and `overlay` read the outcome.
//! `ledger` lays the waits over each worker's time, from which `causes` explains them and `diagnosis` finds the other losses.

mod accounting;
mod analysis;
mod binding;
mod causes;
mod charges;
mod cues;
mod diagnosis;
mod efficiency;
mod excess;
mod findings;
mod gil;
mod groups;
mod handovers;
mod history;
mod kind;
mod lanes;
mod ledger;
mod mpi;
mod overlay;
mod pairs;
mod path_list;
mod player;
mod progress;
mod python_code;
mod recorder;
mod replay;
mod replayed_overlay;
mod streams;
mod symptoms;
mod tasks;
mod teams;
mod teamwork;
mod time_shares;
mod tracks;
mod trail;
mod worker_times;

pub use accounting::{Account, Accounting};
pub use analysis::{
    Analysis, Charge, Critical, PathWaits, RankShare, RankedFinding, USUAL_THRESHOLD, analyze,
};
pub use binding::Binding;
pub use charges::Instance;
pub use efficiency::Efficiency;
pub use findings::{CauseState, Finding, HotCode};
pub use kind::WaitKind;
pub use overlay::overlay;
pub use pairs::waits_by_pair;
pub use path_list::PathList;
pub use recorder::Waited;
pub use replayed_overlay::{Leg, Overlay};
pub use symptoms::{Symptom, SymptomKind};
pub use teamwork::{Leader, assist};
