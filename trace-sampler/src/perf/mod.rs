//! Linux's perf events: opening them as an unprivileged user, and reading what they report.

mod activity;
mod attributes;
mod counters;
mod event;
mod event_set;
mod limits;
mod records;
mod refusal;
mod ring;
mod ring_plan;
mod scheduling;
mod watcher;

pub use attributes::Start;
pub use counters::{Counter, UnknownCounter};
pub use event::wait_for_any;
pub use event_set::{EventSet, Handler, can_count, can_sample};
pub use records::{CodeMapping, Record, RecordBody, Registers, StackCopy};
pub use refusal::Refusal;
pub use watcher::{Observer, ObserverFactory, PROMPT_NS, Urgency};
