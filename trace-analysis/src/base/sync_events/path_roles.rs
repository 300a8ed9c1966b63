//! Call paths, each with the part that it plays when threads wait for each other.

use serde::{Deserialize, Serialize};
use trace_core::{Meaning, Paradigm, Role};

use crate::base::frame::{Frame, RegionKind};
use crate::base::paths::{Paths, RegionClass};
use crate::base::trie::{Branch, Node, ROOT};

const BACKWARD_TASK: Meaning = Meaning::new(Paradigm::PyTorch, Role::Task);

/// The part that a region plays in synchronisation. It is a coarser form of the region's [`Meaning`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SyncRole {
    /// The program's own work, and any call that waits for nothing that the trace shows.
    #[default]
    Work,
    MpiInit,
    MpiFinalize,
    /// An MPI call that looks for a message, and leaves it to another call to receive it.
    MpiProbe,
    /// Any other MPI call.
    Mpi,
    /// An OpenMP parallel region, or a `teams` construct.
    Parallel,
    /// An OpenMP barrier.
    Barrier,
    /// A wait for OpenMP's tasks.
    TaskWait,
    /// Any other wait for a thread, in OpenMP's runtime or in the C library.
    ThreadWait,
    /// A call into a device's runtime that may wait for the device.
    DeviceWait,
    /// Any other call into a device's runtime.
    DeviceCall,
}

impl SyncRole {
    fn of(meaning: Meaning) -> Self {
        match (meaning.paradigm, meaning.role) {
            (Paradigm::Mpi, Role::Init) => Self::MpiInit,
            (Paradigm::Mpi, Role::Finalize) => Self::MpiFinalize,
            (Paradigm::Mpi, Role::Probe | Role::PollingProbe) => Self::MpiProbe,
            (Paradigm::Mpi, _) => Self::Mpi,
            (Paradigm::OpenMp, Role::Parallel | Role::Teams) => Self::Parallel,
            (Paradigm::OpenMp, Role::Barrier | Role::ImplicitBarrier) => Self::Barrier,
            (Paradigm::OpenMp, Role::TaskWait) => Self::TaskWait,
            (Paradigm::OpenMp, Role::Lock) => Self::ThreadWait,
            (Paradigm::Posix, Role::Lock | Role::Barrier | Role::Idle) => Self::ThreadWait,
            (_, Role::DeviceWait) => Self::DeviceWait,
            (_, Role::DeviceCall) => Self::DeviceCall,
            // A library's fence is work too: the runtime's own calls are inside it.
            _ => Self::Work,
        }
    }

    pub fn is_mpi(self) -> bool {
        matches!(self, Self::MpiInit | Self::MpiFinalize | Self::MpiProbe | Self::Mpi)
    }

    /// Whether entering and leaving such a region are synchronisation events.
    fn is_call(self) -> bool {
        !matches!(self, Self::Work | Self::Parallel)
    }

    /// Whether such a call waits for the process's other threads. What runs within it, such as a task, is work.
    pub fn waits_for_threads(self) -> bool {
        matches!(self, Self::Barrier | Self::TaskWait | Self::ThreadWait)
    }
}

/// What follows from a path's steps.
#[derive(Clone, Copy, Default)]
pub struct PathFacts {
    /// The role of the last step. Within a call, the role of that call.
    pub role: SyncRole,
    /// The call into MPI or a device's runtime that the path is in, or the wait for threads that it ends in. Else the root.
    pub call: Node,
    /// The path from its innermost parallel region on, which is the same on every thread of the team.
    pub team_relative: Node,
    /// That parallel region as a path of one step, or the root if there is none.
    pub team: Node,
    /// The outermost task of PyTorch's backward pass that the path is in, or the root.
    pub backward_task: Node,
}

/// Call paths with their [`PathFacts`]. Of those that have been deserialised, only the frames can be read.
#[derive(Serialize, Deserialize)]
pub struct PathRoles {
    pub paths: Paths,
    /// By node.
    #[serde(skip)]
    facts: Vec<PathFacts>,
    /// The label of the child that stands for the time which leads up to its parent.
    lead_up_label: u32,
}

impl Default for PathRoles {
    fn default() -> Self {
        // No real frame is equal to this one, since only calls on threads have callers.
        let placeholder = Frame { name: String::new(), caller: Some(String::new()), kind: RegionKind::Async };
        let mut paths = Paths::default();
        let lead_up_label = paths.label(&placeholder, RegionClass::USER);
        Self { paths, facts: vec![PathFacts::default()], lead_up_label }
    }
}

impl PathRoles {
    #[inline]
    pub fn facts(&self, node: Node) -> PathFacts {
        self.facts[node as usize]
    }

    /// Finds or makes a path.
    #[inline]
    pub fn child(&mut self, parent: Node, label: u32) -> Node {
        let node = self.paths.trie.child(parent, label);
        if node as usize == self.facts.len() {
            self.add_facts(node, parent, label);
        }
        node
    }

    #[cold]
    fn add_facts(&mut self, node: Node, parent: Node, label: u32) {
        let above = self.facts(parent);
        let mut facts = PathFacts { role: SyncRole::Work, call: ROOT, team_relative: node, ..above };
        if self.paths.frame(node).kind == RegionKind::Host {
            let is_within_call = above.call != ROOT && !above.role.waits_for_threads();
            if is_within_call {
                facts.role = above.role;
                facts.call = above.call;
            } else {
                facts.role = SyncRole::of(self.paths.class(node).meaning);
                facts.call = if facts.role.is_call() { node } else { ROOT };
            }
        }
        if above.backward_task == ROOT && self.paths.class(node).meaning == BACKWARD_TASK {
            facts.backward_task = node;
        }
        // The facts take their place now, since the team-relative path may be a new node too.
        self.facts.push(facts);

        let starts_team = facts.role == SyncRole::Parallel;
        let relative_parent = if starts_team { ROOT } else { above.team_relative };
        if relative_parent != parent {
            facts.team_relative = self.child(relative_parent, label);
        }
        if starts_team {
            facts.team = facts.team_relative;
        }
        self.facts[node as usize] = facts;
    }

    /// The path that stands for the time which leads up to `node`, where no region does.
    pub fn lead_up_to(&mut self, node: Node) -> Node {
        if node == ROOT { ROOT } else { self.child(node, self.lead_up_label) }
    }

    /// The path that stands for many others, each of which is too small to keep.
    pub fn small_paths(&mut self) -> Node {
        let label =
            self.paths.label(&Frame::plain("[many small paths]", RegionKind::Host), RegionClass::USER);
        self.child(ROOT, label)
    }

    /// A path's steps, outermost first. Time in no region gets a pseudo-region.
    pub fn frames_of(&self, node: Node) -> Vec<Frame> {
        if node == ROOT {
            return vec![Frame::outside()];
        }
        let Branch { parent, label } = self.paths.trie.branch(node);
        if label != self.lead_up_label {
            return self.paths.frames_of(node);
        }
        let mut frames = self.paths.frames_of(self.shown_parent(node));
        frames.push(self.paths.frame(parent).lead_up());
        frames
    }

    /// The parent of `node` as [`PathRoles::frames_of`] shows it.
    pub fn shown_parent(&self, node: Node) -> Node {
        let Branch { parent, label } = self.paths.trie.branch(node);
        if parent == ROOT || label != self.lead_up_label {
            return parent;
        }
        // A thread's lead-up is in no region. That of device work stands beside the work, under its launch.
        if self.paths.frame(parent).kind == RegionKind::Host { ROOT } else { self.paths.parent(parent) }
    }
}
