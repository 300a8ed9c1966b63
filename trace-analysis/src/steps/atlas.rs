//! Call paths, each with the part that it plays when threads wait for each other.

use trace_core::Category;

use crate::paths::{Frame, Node, Paths, ROOT, has_sites};
use crate::profile::RegionKind;

/// What a path's last step is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The program's own work.
    #[default]
    Work,
    Init,
    Finalize,
    /// An MPI call that looks for a message, and leaves it to another call to receive it.
    Probe,
    /// Any other MPI call.
    Mpi,
    /// An OpenMP parallel region.
    Parallel,
    Barrier,
    /// Any other wait in OpenMP's runtime.
    Runtime,
    /// A call into a device's runtime that may wait for the device.
    DeviceWait,
    /// Any other such call.
    DeviceCall,
}

impl Role {
    fn of(name: &str, category: Category) -> Self {
        const WAITS: [&str; 9] = [
            "Synchronize",
            "Memcpy",
            "Free",
            "clFinish",
            "clWaitForEvents",
            "clEnqueueRead",
            "clEnqueueWrite",
            "clEnqueueMap",
            "clEnqueueSVMMap",
        ];
        match (category, name) {
            (Category::Mpi, "MPI_Init" | "MPI_Init_thread") => Self::Init,
            (Category::Mpi, "MPI_Finalize") => Self::Finalize,
            (Category::Mpi, "MPI_Probe" | "MPI_Iprobe" | "MPI_Mprobe" | "MPI_Improbe") => Self::Probe,
            _ if has_sites(category) => Self::Mpi,
            (Category::OpenMp, _) if name.contains("barrier") => Self::Barrier,
            (Category::OpenMp, _) => Self::Runtime,
            (Category::DeviceApi, _) if WAITS.iter().any(|part| name.contains(part)) => Self::DeviceWait,
            // Kokkos's fences are named by their labels, and hold the runtime's own calls.
            (Category::DeviceApi, _) if ["cu", "cl", "hip"].iter().any(|start| name.starts_with(start)) => {
                Self::DeviceCall
            }
            (Category::User, _) if name.trim_start_matches("!$").starts_with("omp parallel") => {
                Self::Parallel
            }
            _ => Self::Work,
        }
    }

    pub fn is_mpi(self) -> bool {
        matches!(self, Self::Init | Self::Finalize | Self::Probe | Self::Mpi)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Within a call, that of the call.
    pub role: Role,
    /// The call into MPI or a device's runtime that the path is in, or the barrier that it ends in. Else the root.
    pub call: Node,
    /// The path from its innermost parallel region on, which is the same on every thread of the team.
    pub twin: Node,
    /// That region's twin, or the root if there is none.
    pub team: Node,
}

pub struct Atlas {
    pub paths: Paths,
    facts: Vec<Facts>,
    /// The label under a call for what leads up to it and is in no region.
    before: u32,
}

impl Default for Atlas {
    fn default() -> Self {
        let mut paths = Paths::default();
        // No trace has a call site on anything but a thread.
        let frame = Frame { name: String::new(), caller: Some(String::new()), kind: RegionKind::Async };
        Self { before: paths.number(&frame, Category::User), paths, facts: vec![Facts::default()] }
    }
}

impl Atlas {
    #[inline]
    pub fn facts(&self, node: Node) -> Facts {
        self.facts[node as usize]
    }

    #[inline]
    pub fn child(&mut self, parent: Node, label: u32) -> Node {
        let node = self.paths.trie.child(parent, label);
        if node as usize == self.facts.len() {
            self.learn(node, parent, label);
        }
        node
    }

    #[cold]
    fn learn(&mut self, node: Node, parent: Node, label: u32) {
        let (frame, above) = (self.paths.frame(node), self.facts(parent));
        let is_call = frame.kind == RegionKind::Host;
        let role = if is_call { Role::of(&frame.name, self.paths.category(node)) } else { Role::Work };
        let (role, call) = match role {
            _ if !is_call => (role, ROOT),
            _ if above.call != ROOT && above.role != Role::Barrier => (above.role, above.call),
            Role::Work | Role::Parallel | Role::Runtime => (role, ROOT),
            _ => (role, node),
        };
        self.facts.push(Facts { role, call, twin: node, team: above.team });
        let base = if role == Role::Parallel { ROOT } else { above.twin };
        let twin = if base == parent { node } else { self.child(base, label) };
        let team = if role == Role::Parallel { twin } else { above.team };
        self.facts[node as usize] = Facts { role, call, twin, team };
    }

    /// What stands for the time that leads up to `node`, where no region does.
    pub fn before(&mut self, node: Node) -> Node {
        if node == ROOT { ROOT } else { self.child(node, self.before) }
    }

    /// A path's steps, outermost first. What is in no region is put in words.
    pub fn frames_of(&self, node: Node) -> Vec<Frame> {
        let (parent, label) = self.paths.trie.branch(node);
        if node == ROOT {
            return vec![Frame::outside()];
        } else if label != self.before {
            return self.paths.frames_of(node);
        }
        let mut frames = self.paths.frames_of(parent);
        let Some(next) = frames.pop() else { return frames };
        if next.kind == RegionKind::Host {
            return vec![Frame::plain(&format!("code before {}", next.label()), next.kind)];
        }
        frames.push(Frame::plain(&format!("the start of {}", next.name), next.kind));
        frames
    }

    /// The parent of `node` as [`Atlas::frames_of`] shows it.
    pub fn shown_parent(&self, node: Node) -> Node {
        match self.paths.trie.branch(node) {
            (ROOT, _) => ROOT,
            (parent, label) if label != self.before => parent,
            (next, _) if self.paths.frame(next).kind == RegionKind::Host => ROOT,
            (next, _) => self.paths.parent(next),
        }
    }
}
