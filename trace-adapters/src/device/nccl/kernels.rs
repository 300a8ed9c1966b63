//! Joining each collective to the kernel that does it.
//!
//! NCCL gathers the calls of a *group*, and as the group ends makes a *plan*, which is one kernel, for as many of one
//! communicator's calls as fit. It launches that kernel, and then tells the plugin of the plan's collectives.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::Detail;
use trace_writer::adapter::{self, ProcessLocal, lock};

/// The collectives of only so many kernels are kept, in case CUPTI never reports them.
const MAX_KERNELS: usize = 1 << 16;
/// A collective that has been given to the wrong one of its group's kernels is looked for in so many of the latest.
const KERNELS_OF_GROUP: usize = 64;

/// What became of the kernel of a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    /// The calling thread has launched it, with this link.
    Made(u64),
    /// It was captured into a graph, or its launch failed.
    TakenBack,
    /// The calling thread was not seen to launch it. CUPTI is off, or the thread is CUDA's own.
    Unseen,
}

/// A collective whose kernel has not been reported yet.
struct Pending {
    /// The handle by which NCCL refers to the call, or 0.
    handle: u64,
    detail: Detail,
}

/// A call whose kernel has not been launched yet.
struct Unlaunched {
    collective: Pending,
    communicator: u32,
    stream: u64,
    group: u64,
}

#[derive(Default)]
struct Collectives {
    unlaunched: Vec<Unlaunched>,
    /// By the link of their kernel.
    launched: BTreeMap<u64, Vec<Pending>>,
}

static COLLECTIVES: ProcessLocal<Mutex<Collectives>> = ProcessLocal::new();
/// The last number given to a group or a call.
static LAST_SERIAL: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The number of the thread's latest group.
    static GROUP: Cell<u64> = const { Cell::new(0) };
    /// The communicator whose kernel NCCL has said that it launches next.
    static LAUNCHING: Cell<Option<u32>> = const { Cell::new(None) };
    /// The thread's latest launch, until the plugin hears of its plan.
    static LAST_LAUNCH: Cell<Launch> = const { Cell::new(Launch::Unseen) };
    /// The launch of the plan that the plugin is hearing of.
    static PLAN: Cell<Launch> = const { Cell::new(Launch::Unseen) };
}

fn with_collectives<R>(act: impl FnOnce(&mut Collectives) -> R) -> Option<R> {
    adapter::within_guest(|_| Some(act(&mut lock(COLLECTIVES.get_or_init(Mutex::default)?))))?
}

fn next_serial() -> u64 {
    LAST_SERIAL.fetch_add(1, Relaxed) + 1
}

/// Notes that the calling thread begins a group, with a call on this communicator.
pub fn begin_group(communicator: u32) {
    GROUP.set(next_serial());
    forget_earlier_groups(communicator);
}

/// Forgets the calls of earlier groups that never got a kernel, such as those that NCCL gives to the copy engines.
pub fn forget_earlier_groups(communicator: u32) {
    with_collectives(|all| all.forget_earlier_groups(communicator));
}

/// Keeps a call until its kernel is launched, and returns a handle for it.
pub fn add_call(communicator: u32, stream: u64, detail: Detail) -> u64 {
    let handle = next_serial();
    with_collectives(|all| {
        all.forget_earlier_groups(communicator);
        let collective = Pending { handle, detail };
        all.unlaunched.push(Unlaunched { collective, communicator, stream, group: GROUP.get() });
    });
    handle
}

/// Notes that the calling thread is about to launch a kernel for this communicator.
pub fn expect_launch(communicator: u32) {
    LAUNCHING.set(Some(communicator));
}

/// Notes that the calling thread launches one of NCCL's kernels, and gives that kernel its communicator's calls.
pub fn note_launch(link: u64, stream: u64) {
    LAST_LAUNCH.set(Launch::Made(link));
    let expected = LAUNCHING.take();
    with_collectives(|all| {
        let Some(communicator) = expected.or_else(|| all.only_communicator_on(stream)) else { return };
        let calls: Vec<_> = all.unlaunched.extract_if(.., |call| call.communicator == communicator).collect();
        for call in calls {
            all.add_to_kernel(link, call.collective);
        }
    });
}

/// Notes that the launch with this link has put nothing in a stream after all.
pub fn take_launch_back(link: u64) {
    LAST_LAUNCH.set(Launch::TakenBack);
    with_collectives(|all| all.launched.remove(&link));
}

/// Notes that NCCL is about to tell of a plan's collectives.
pub fn begin_plan() {
    PLAN.set(LAST_LAUNCH.replace(Launch::Unseen));
}

/// The launch of the plan that NCCL is telling of.
pub fn launch_of_plan() -> Launch {
    PLAN.get()
}

/// Gives a collective to the kernel with this link.
pub fn add_to_kernel(link: u64, detail: Detail) {
    with_collectives(|all| all.add_to_kernel(link, Pending { handle: 0, detail }));
}

/// Moves a call to the kernel with this link. A group that needs several kernels has given all its calls to the first.
pub fn move_to_kernel(link: u64, handle: u64) {
    with_collectives(|all| {
        let mut latest = all.launched.iter_mut().rev().take(KERNELS_OF_GROUP);
        let found = latest.find_map(|(&kernel, collectives)| {
            let index = collectives.iter().position(|collective| collective.handle == handle)?;
            Some((kernel, collectives, index))
        });
        if let Some((kernel, collectives, index)) = found
            && kernel != link
        {
            let collective = collectives.remove(index);
            all.add_to_kernel(link, collective);
        }
    });
}

/// The details of the collectives that the kernel with this link has done.
pub fn take_collectives(link: u64) -> Vec<Detail> {
    let collectives = with_collectives(|all| all.launched.remove(&link)).flatten();
    collectives.unwrap_or_default().iter().map(|collective| collective.detail).collect()
}

impl Collectives {
    fn forget_earlier_groups(&mut self, communicator: u32) {
        self.unlaunched.retain(|call| call.communicator != communicator || call.group == GROUP.get());
    }

    /// The communicator that has calls on this stream, if just one has. NCCL launches broadcasts and the kernels for
    /// symmetric memory without telling the plugin.
    fn only_communicator_on(&self, stream: u64) -> Option<u32> {
        let mut on_stream = self.unlaunched.iter().filter(|call| call.stream == stream);
        let communicator = on_stream.next()?.communicator;
        on_stream.all(|call| call.communicator == communicator).then_some(communicator)
    }

    fn add_to_kernel(&mut self, link: u64, collective: Pending) {
        self.launched.entry(link).or_default().push(collective);
        if self.launched.len() > MAX_KERNELS {
            self.launched.pop_first();
        }
    }
}
