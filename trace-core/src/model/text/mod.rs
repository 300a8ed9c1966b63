//! Users' text on its way into a trace and out to a screen.

mod display;
mod hash;
mod names;
mod python;
mod run_id;
mod running_numbers;

pub use display::{brief, printable, printable_json, quoted, signal_name};
pub use hash::{mix, stable_hash};
pub use names::{MAX_NAME, glob_for, name_from_bytes, natural_order};
pub use python::{GIL, UNREAD_PYTHON};
pub use run_id::{HYDRA_RUN, PART_RUN, part_of_job, run_tag};
pub use running_numbers::{NameBudget, NumberedName, STEP_KEY, without_digits};
