//! Where the workers' time went.

use trace_analysis::{Account, Accounting, WaitKind};

use super::sampling::counted;
use crate::units::{duration, percent};

/// Sleep is worth a mention from this share on.
const NOTABLE_SLEEP: f64 = 0.1;

/// What an account holds, in a few words.
pub fn account(account: Account, is_training: bool) -> &'static str {
    match account {
        Account::Transfer if is_training => "communication or copies, with no compute beside them",
        Account::Idle if is_training => "gaps before work that is launched already",
        Account::Useful => "useful work",
        Account::Wait(WaitKind::LateSender) => "waits for late senders",
        Account::Wait(WaitKind::LateReceiver) => "waits for late receivers",
        Account::Wait(WaitKind::Collective) => "waits in collectives",
        Account::Wait(WaitKind::OneSided) => "waits in one-sided calls",
        Account::Wait(WaitKind::OpenMpBarrier) => "waits in OpenMP barriers",
        Account::Wait(WaitKind::OpenMpTasks) => "waits for OpenMP tasks",
        Account::Wait(WaitKind::HostWaiting) => "waits for devices",
        Account::Wait(WaitKind::DeviceStarved) => "waits for launches",
        Account::DataLoading => "waits for data",
        Account::Synchronising => "waits for launches, after a synchronisation",
        Account::Transfer => "other time in MPI",
        Account::Io => "files",
        Account::Lock => "locks",
        Account::Runtime => "other time in runtimes",
        Account::Idle => "no work",
        Account::Blocked => "sleep, or calls that are not recorded",
        Account::Preempted => "waits for a processor",
        Account::Tracer => "rtrace itself",
        Account::Unfinished => "calls that have not returned",
        Account::Unexplained => "time that the trace does not cover",
    }
}

/// How much time there is to account for.
pub fn accounting_headline(accounting: &Accounting) -> String {
    let workers = counted(accounting.workers as u64, "worker");
    let elapsed = duration(accounting.elapsed_ns);
    let startup = match accounting.startup_ns {
        0 => String::new(),
        ns => format!(", after {} of start-up", duration(ns)),
    };
    let each = if accounting.workers == 1 { "" } else { " each" };
    let skipped = match accounting.skipped_ns {
        0 => String::new(),
        ns => format!(" The {} between the recorded steps count only in the critical path.", duration(ns)),
    };
    format!("{workers} had {elapsed}{each}{startup}.{skipped}")
}

/// What to say where there is no finding. It says that all is well only if the accounting does.
pub fn without_findings(accounting: &Accounting) -> String {
    let lost = percent(accounting.share(accounting.lost_ns()));
    if accounting.total_ns() == 0 {
        "No worker has any time here.".into()
    } else if !accounting.is_well() {
        format!(
            "The workers lose {lost} of their time, and no one cause stands out. A lower --threshold lists small ones."
        )
    } else if accounting.is_training {
        format!(
            "No findings: the workers lose only {lost} of their time. How well they compute is not judged."
        )
    } else if !accounting.knows_states {
        format!(
            "No findings: the workers lose only {lost} of their time. Without samples, sleep and preemption count as work."
        )
    } else if accounting.share(accounting.ns(Account::Blocked)) > NOTABLE_SLEEP {
        let asleep = percent(accounting.share(accounting.ns(Account::Blocked)));
        format!(
            "The workers lose only {lost} of their time to each other, but are asleep or in unrecorded calls for {asleep}."
        )
    } else {
        format!("No findings: the workers lose only {lost} of their time.")
    }
}
