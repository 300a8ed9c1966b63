//! How large the rings are.
//!
//! Inherited events need a ring on each processor, and rings are locked memory. A node's ranks may each have a sampler,
//! so each can afford large rings only where its program runs. Every processor has a small *side ring*, for forks,
//! mappings and switches. A *sample ring* is mapped once the program is seen on that processor.

/// All side rings together take no more than this, if their smallest size allows.
const SIDE_RINGS_BYTES: u64 = 3 << 20;
const LARGEST_SIDE_RING: u64 = 128 << 10;
/// A sample ring holds at least three samples, and at most a sixteenth of a second's.
const SMALLEST_SAMPLE_RING: u64 = 128 << 10;
const SAMPLE_RING_PER_HZ: u64 = 2 << 10;
const LARGEST_SAMPLE_RING: u64 = 4 << 20;
/// The sample rings of a program that may run on no more processors than this are all mapped from the start.
pub const FEW_CPUS: usize = 8;

/// What the sizes follow from.
pub struct Machine {
    pub page_bytes: u64,
    /// How many processors are online.
    pub cpus: usize,
    /// How many of them the program starts out allowed to use.
    pub allowed_cpus: usize,
    /// The locked memory that this sampler can count on.
    pub lockable_bytes: u64,
}

/// The bytes for records in each kind of ring. A ring takes one more page.
#[derive(Clone, Copy, Debug)]
pub struct RingPlan {
    pub sample_bytes: usize,
    /// The side ring of a processor on which the program is expected.
    pub near_side_bytes: usize,
    /// The side ring of any other processor.
    pub far_side_bytes: usize,
    /// Whether the allowed processors are so few that the program is expected on each.
    pub expects_all_allowed: bool,
}

/// The largest power of two from `smallest` to `largest` of which `count` rings fit into `bytes`, or else `smallest`.
fn fitting(machine: &Machine, count: usize, bytes: u64, smallest: u64, largest: u64) -> u64 {
    let mut size = largest.max(smallest);
    while size > smallest && count as u64 * (size + machine.page_bytes) > bytes {
        size /= 2;
    }
    size
}

impl RingPlan {
    pub fn new(machine: &Machine, hz: u32) -> Self {
        let page = machine.page_bytes;
        let expects_all_allowed = machine.allowed_cpus <= FEW_CPUS;
        let near_count = machine.allowed_cpus.min(FEW_CPUS);

        let for_sides = SIDE_RINGS_BYTES.min(machine.lockable_bytes / 3);
        let far_side = fitting(machine, machine.cpus, for_sides, page, LARGEST_SIDE_RING);
        let near_side = fitting(machine, near_count, machine.lockable_bytes / 8, far_side, LARGEST_SIDE_RING);

        let taken = machine.cpus as u64 * (far_side + page) + near_count as u64 * (near_side - far_side);
        let for_samples = machine.lockable_bytes.saturating_sub(taken);
        let mut wanted = (u64::from(hz) * SAMPLE_RING_PER_HZ).next_power_of_two().min(LARGEST_SAMPLE_RING);
        if !expects_all_allowed {
            wanted /= 2;
        }
        let sample = fitting(machine, near_count, for_samples, SMALLEST_SAMPLE_RING, wanted);
        Self {
            sample_bytes: sample as usize,
            near_side_bytes: near_side as usize,
            far_side_bytes: far_side as usize,
            expects_all_allowed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each rank has the default limit of 8 MiB, with none of the pool that a user's processes share.
    #[test]
    fn a_rank_fits_the_default_limit_on_any_node() {
        let limit = 8 << 20;
        for cpus in [1, 2, 8, 64, 128, 256, 512] {
            for allowed_cpus in [1, 2, 8, cpus].into_iter().filter(|&allowed| allowed <= cpus) {
                let machine = Machine { page_bytes: 4096, cpus, allowed_cpus, lockable_bytes: limit as u64 };
                let plan = RingPlan::new(&machine, 250);
                let in_use = allowed_cpus.min(FEW_CPUS);
                let sides =
                    in_use * (plan.near_side_bytes + 4096) + (cpus - in_use) * (plan.far_side_bytes + 4096);
                let total = sides + in_use * (plan.sample_bytes + 4096);
                assert!(total <= limit, "{cpus} and {allowed_cpus} take {total}: {plan:?}");
                assert!(plan.sample_bytes >= 256 << 10, "{cpus} and {allowed_cpus}: {plan:?}");
            }
        }
    }
}
