//! The hardware and software counters, by perf's names.

use perf_event_open_sys::bindings as abi;

/// A counter's period gives a few hundred samples a second at its usual rate. Each is a prime, so that it does not keep
/// step with a loop.
const EVERY_CYCLE: u64 = 10_000_019;
const FREQUENT: u64 = 2_000_003;
const OCCASIONAL: u64 = 100_003;
const EVERY_FAULT: u64 = 31;
const EACH_ONE: u64 = 1;

/// The names, codes and periods of the processor's generic counters.
const HARDWARE: [(&[&str], u32, u64); 10] = [
    (&["cycles", "cpu-cycles"], abi::PERF_COUNT_HW_CPU_CYCLES, EVERY_CYCLE),
    (&["instructions"], abi::PERF_COUNT_HW_INSTRUCTIONS, EVERY_CYCLE),
    (&["cache-references"], abi::PERF_COUNT_HW_CACHE_REFERENCES, OCCASIONAL),
    (&["cache-misses"], abi::PERF_COUNT_HW_CACHE_MISSES, OCCASIONAL),
    (&["branches", "branch-instructions"], abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, FREQUENT),
    (&["branch-misses"], abi::PERF_COUNT_HW_BRANCH_MISSES, OCCASIONAL),
    (&["bus-cycles"], abi::PERF_COUNT_HW_BUS_CYCLES, FREQUENT),
    (
        &["stalled-cycles-frontend", "idle-cycles-frontend"],
        abi::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
        EVERY_CYCLE,
    ),
    (
        &["stalled-cycles-backend", "idle-cycles-backend"],
        abi::PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
        EVERY_CYCLE,
    ),
    (&["ref-cycles"], abi::PERF_COUNT_HW_REF_CPU_CYCLES, EVERY_CYCLE),
];

/// The names, codes and periods of the kernel's own counters.
const SOFTWARE: [(&[&str], u32, u64); 7] = [
    (&["page-faults", "faults"], abi::PERF_COUNT_SW_PAGE_FAULTS, EVERY_FAULT),
    (&["minor-faults"], abi::PERF_COUNT_SW_PAGE_FAULTS_MIN, EVERY_FAULT),
    (&["major-faults"], abi::PERF_COUNT_SW_PAGE_FAULTS_MAJ, EACH_ONE),
    (&["context-switches", "cs"], abi::PERF_COUNT_SW_CONTEXT_SWITCHES, EVERY_FAULT),
    (&["cpu-migrations", "migrations"], abi::PERF_COUNT_SW_CPU_MIGRATIONS, EACH_ONE),
    (&["task-clock"], abi::PERF_COUNT_SW_TASK_CLOCK, EVERY_CYCLE),
    (&["cpu-clock"], abi::PERF_COUNT_SW_CPU_CLOCK, EVERY_CYCLE),
];

/// The caches, each at its code.
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
/// The ends of a cache counter's name: by the operation's code, and then for accesses and for misses.
const CACHE_OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// A counter that perf knows. The machine need not have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The first of perf's names for the counter.
    pub name: String,
    /// The count that one sample stands for.
    pub period: u64,
    /// The kernel's `type` and `config` for the counter.
    pub(super) kind: u32,
    pub(super) code: u64,
}

/// A name that is none of perf's.
#[derive(Debug, thiserror::Error)]
#[error(
    "no counter is called {0:?}. Use one of perf's generic names, such as cycles, instructions, cache-misses, \
     L1-dcache-load-misses or page-faults, or a raw code such as r01c2"
)]
pub struct UnknownCounter(pub String);

impl Counter {
    /// The counter with this name, in any case. The name may end in perf's `:u`, since only user code is counted.
    pub fn named(name: &str) -> Result<Self, UnknownCounter> {
        let plain = name.strip_suffix(":u").unwrap_or(name);
        let generic = Self::generic().into_iter().find(|(alias, _)| alias.eq_ignore_ascii_case(plain));
        generic
            .map(|(_, counter)| counter)
            .or_else(|| Self::raw(plain))
            .ok_or_else(|| UnknownCounter(name.into()))
    }

    /// Every counter that has a name, under each of its names.
    fn generic() -> Vec<(String, Self)> {
        let mut all = Vec::new();
        for (kind, table) in
            [(abi::PERF_TYPE_HARDWARE, &HARDWARE[..]), (abi::PERF_TYPE_SOFTWARE, &SOFTWARE[..])]
        {
            for &(names, code, period) in table {
                let counter = Self { name: names[0].into(), period, kind, code: code.into() };
                all.extend(names.iter().map(|&alias| (alias.into(), counter.clone())));
            }
        }
        for (cache, cache_name) in (0..).zip(CACHES) {
            for (operation, endings) in (0..).zip(CACHE_OPERATIONS) {
                for (is_miss, ending) in (0..).zip(endings) {
                    let name = format!("{cache_name}-{ending}");
                    let period = if is_miss == 1 { OCCASIONAL } else { FREQUENT };
                    let code = cache | operation << 8 | is_miss << 16;
                    all.push((name.clone(), Self { name, period, kind: abi::PERF_TYPE_HW_CACHE, code }));
                }
            }
        }
        all
    }

    /// The counter that `rHEX` names by the processor's own code.
    fn raw(name: &str) -> Option<Self> {
        let code = u64::from_str_radix(name.strip_prefix('r')?, 16).ok()?;
        Some(Self { name: name.into(), period: FREQUENT, kind: abi::PERF_TYPE_RAW, code })
    }

    /// Whether the processor counts this, rather than the kernel.
    pub fn is_hardware(&self) -> bool {
        self.kind != abi::PERF_TYPE_SOFTWARE
    }

    /// Whether the counted thing happens only in the kernel, where an unprivileged user's counter would stay at 0.
    pub(super) fn is_in_kernel(&self) -> bool {
        let in_kernel = [abi::PERF_COUNT_SW_CONTEXT_SWITCHES, abi::PERF_COUNT_SW_CPU_MIGRATIONS];
        !self.is_hardware() && in_kernel.map(u64::from).contains(&self.code)
    }
}

#[cfg(test)]
mod tests {
    use super::Counter;

    /// The codes are those that `perf stat -vv -e NAME` prints.
    #[test]
    fn names_have_perfs_codes() {
        let cases = [
            ("cpu-cycles", "cycles", 0, 0),
            ("instructions:u", "instructions", 0, 1),
            ("faults", "page-faults", 1, 2),
            ("l1-dcache-load-misses", "L1-dcache-load-misses", 3, 0x1_0000),
            ("LLC-stores", "LLC-stores", 3, 0x102),
            ("r01c2", "r01c2", 4, 0x1c2),
        ];
        for (given, name, kind, code) in cases {
            let counter = Counter::named(given).unwrap();
            assert_eq!((counter.name.as_str(), counter.kind, counter.code), (name, kind, code));
        }
        assert!(Counter::named("cylces").is_err());
        assert!(Counter::named("r").is_err());
    }
}
