//! Which processes and tracks are shown, and in what order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use trace_analysis::{Counter, Matcher, Matches, Pattern, Ranks, Scope, Series};
use trace_core::TrackKind;
use trace_core::read::{Run, Track, TrackIndex};
use trace_core::text::natural_order;
use trace_source::{Arrangement, Layout, Order, RowKey, SampledTotals, StackView, request};

use super::row::RowContent;
use crate::data::Analyses;

/// The answers that the rows depend on, as far as they are wanted and known.
pub struct RowAnalyses {
    /// All counters and marks, by track.
    pub series: Option<Arc<Vec<Series>>>,
    /// The groups of processes that behave alike.
    pub similar_ranks: Option<Arc<Vec<Vec<usize>>>>,
    /// The calls of the region by whose time the rows are sorted.
    pub sort_times: Option<Arc<Matches>>,
    /// The samples of the function of that name.
    pub sort_samples: Option<Arc<SampledTotals>>,
    /// How many levels each sampled thread's stacks need, in a compact row and in a whole one.
    compact_depths: Option<Arc<BTreeMap<TrackIndex, usize>>>,
    whole_depths: Option<Arc<BTreeMap<TrackIndex, usize>>>,
}

impl RowAnalyses {
    /// Asks for what `arrangement` needs, the most urgent first.
    pub fn ask(analyses: &mut Analyses, arrangement: &Arrangement, has_samples: bool) -> Self {
        let mut depths_in = |view, is_wanted: bool| {
            if is_wanted { analyses.get(&request::StackDepths { view }) } else { None }
        };
        let has_stacks = has_samples
            && !arrangement.no_stacks
            && !arrangement.layout.is_some_and(|layout| layout.is_dense());
        let has_whole_stacks = arrangement.whole_stacks || !arrangement.flipped_stacks.is_empty();
        let compact_depths = depths_in(StackView::Compact, has_stacks);
        let whole_depths = depths_in(StackView::Whole, has_stacks && has_whole_stacks);
        let sort_samples = match &arrangement.order {
            Order::Time(function) if has_samples => {
                let pattern = Pattern::Exact(function.clone());
                analyses.get(&request::SampledMatches { pattern, scope: Scope::default() })
            }
            _ => None,
        };
        let sort_times = match &arrangement.order {
            Order::Time(region) => {
                let pattern = Pattern::Exact(region.clone());
                analyses.get(&request::Matches { pattern, scope: Scope::default() })
            }
            Order::Rank | Order::Host | Order::Name => None,
        };
        let similar_ranks = if arrangement.fold { analyses.get(&request::SimilarRanks) } else { None };
        Self {
            series: analyses.get(&request::Series),
            similar_ranks,
            sort_times,
            sort_samples,
            compact_depths,
            whole_depths,
        }
    }

    fn series_of(&self, track: TrackIndex) -> &[Series] {
        let Some(all) = &self.series else { return &[] };
        let first = all.partition_point(|series| series.id.track < track);
        let end = all.partition_point(|series| series.id.track <= track);
        &all[first..end]
    }

    /// A track's time in the region that the rows are sorted by, or if there is no such region, in that function.
    fn sort_ns_of(&self, track: TrackIndex) -> u64 {
        let Some(matches) = &self.sort_times else { return 0 };
        let ns_by_track = match &self.sort_samples {
            Some(sampled) if matches.longest.is_none() => &sampled.ns_by_track,
            _ => &matches.ns_by_track,
        };
        ns_by_track.get(&track).copied().unwrap_or(0)
    }
}

/// Answers never change, so their addresses are compared.
impl PartialEq for RowAnalyses {
    fn eq(&self, other: &Self) -> bool {
        fn is_same<T>(one: &Option<Arc<T>>, other: &Option<Arc<T>>) -> bool {
            one.as_ref().map(Arc::as_ptr) == other.as_ref().map(Arc::as_ptr)
        }
        is_same(&self.series, &other.series)
            && is_same(&self.similar_ranks, &other.similar_ranks)
            && is_same(&self.sort_times, &other.sort_times)
            && is_same(&self.sort_samples, &other.sort_samples)
            && is_same(&self.compact_depths, &other.compact_depths)
            && is_same(&self.whole_depths, &other.whole_depths)
    }
}

/// A group of processes that behave alike.
pub struct RankGroup {
    pub ranks: Ranks,
    /// The number of processes.
    pub size: usize,
    /// Whether only the first process is shown.
    pub is_folded: bool,
}

/// What [`Plan::choose_processes`] gives.
pub struct ChosenProcesses {
    /// The processes that are shown, from the top.
    pub processes: Vec<usize>,
    /// The groups, by the process that leads each.
    pub groups: HashMap<usize, RankGroup>,
    pub is_grouped_by_host: bool,
}

/// What stands beside the name of a device's stream, and nothing for any other track.
pub fn device_label(track: &Track) -> Option<String> {
    (track.meta.kind == TrackKind::Device).then(|| format!("device {}", track.meta.device))
}

/// Whether `filter` takes any of the text that a track's row shows.
pub fn passes(filter: &Matcher, track: &Track) -> bool {
    let name = &track.meta.name;
    filter.takes(name)
        || device_label(track)
            .is_some_and(|device| filter.takes(&device) || filter.takes(&format!("{name} {device}")))
}

/// What the rows are made from.
pub struct Plan<'a> {
    pub run: &'a Run,
    pub arrangement: &'a Arrangement,
    analyses: &'a RowAnalyses,
    track_filter: Option<Matcher>,
}

impl<'a> Plan<'a> {
    pub fn new(run: &'a Run, arrangement: &'a Arrangement, analyses: &'a RowAnalyses) -> Self {
        Self { run, arrangement, analyses, track_filter: Matcher::of_field(&arrangement.filter) }
    }

    pub fn choose_processes(&self) -> ChosenProcesses {
        let all = 0..self.run.processes().len();
        let mut is_shown = Vec::from_iter(all.clone().map(|process| self.wants_process(process)));
        let groups = self.fold_similar_ranks(&mut is_shown);
        let mut processes = Vec::from_iter(all.filter(|&process| is_shown[process]));

        let mut is_grouped_by_host = false;
        if let Order::Time(_) = self.arrangement.order {
            processes.sort_by_cached_key(|&process| Reverse(self.sort_ns_of_process(process)));
        } else if groups.is_empty() {
            if self.arrangement.order == Order::Host {
                self.sort_by_host(&mut processes);
            }
            is_grouped_by_host = self.has_hosts_in_blocks(&processes);
        }
        ChosenProcesses { processes, groups, is_grouped_by_host }
    }

    fn wants_process(&self, process: usize) -> bool {
        self.arrangement.ranks.contains(self.run.processes()[process].meta.rank)
            && !self.arrangement.hidden.contains(&RowKey::of_process(self.run, process))
            && (self.track_filter.is_none() || !self.contents_of(process).is_empty())
    }

    /// Finds the groups with at least two shown processes, and hides all but the first of each that is folded.
    fn fold_similar_ranks(&self, is_shown: &mut [bool]) -> HashMap<usize, RankGroup> {
        let mut groups = HashMap::new();
        let Some(similar_ranks) = &self.analyses.similar_ranks else { return groups };
        for group in similar_ranks.iter() {
            let members =
                Vec::from_iter(group.iter().copied().filter(|&member| is_shown.get(member) == Some(&true)));
            let Some((&leader, followers)) = members.split_first() else { continue };
            if followers.is_empty() {
                continue;
            }
            let is_folded = !self.arrangement.unfolded.contains(&RowKey::of_process(self.run, leader));
            for &follower in followers {
                is_shown[follower] = !is_folded;
            }
            let ranks = members.iter().map(|&member| self.run.processes()[member].meta.rank).collect();
            groups.insert(leader, RankGroup { ranks, size: members.len(), is_folded });
        }
        groups
    }

    fn sort_ns_of_process(&self, process: usize) -> u128 {
        self.tracks_of(process).map(|track| u128::from(self.analyses.sort_ns_of(track))).sum()
    }

    /// Puts each host's processes together, with the hosts in the order of their first processes.
    fn sort_by_host(&self, processes: &mut [usize]) {
        let all = self.run.processes();
        let mut first_on_host = HashMap::new();
        for (index, process) in all.iter().enumerate() {
            first_on_host.entry(&process.meta.host).or_insert(index);
        }
        processes.sort_by_cached_key(|&process| first_on_host[&all[process].meta.host]);
    }

    /// Whether the run has several hosts, and each host's part of `processes` is in one piece.
    fn has_hosts_in_blocks(&self, processes: &[usize]) -> bool {
        let all = self.run.processes();
        let mut hosts = Vec::from_iter(processes.iter().map(|&process| &all[process].meta.host));
        hosts.dedup();
        let has_several_hosts = all.iter().any(|process| process.meta.host != all[0].meta.host);
        has_several_hosts && BTreeSet::from_iter(&hosts).len() == hosts.len()
    }

    /// The rows under a process's heading, pinned ones included.
    pub fn contents_of(&self, process: usize) -> Vec<RowContent> {
        let mut contents = Vec::new();
        for index in self.sorted_tracks_of(process) {
            let track = self.track(index);
            let all_series = self.analyses.series_of(index);
            let track_passes = self.track_filter.as_ref().is_none_or(|filter| passes(filter, track));
            let has_other_rows = !all_series.is_empty() || track.sampled.is_some();
            if track_passes && (track.depth() > 0 || !has_other_rows) {
                contents.push(RowContent::Track(index));
            }
            if track_passes && track.sampled.is_some() {
                contents.push(RowContent::Samples(index));
            }
            let name_passes =
                |counter: Counter| self.passes_filter(&counter.name(&self.run.processes()[process]));
            for &series in all_series {
                if track_passes || series.id.counter.is_some_and(name_passes) {
                    contents.push(RowContent::Series(series));
                }
            }
        }
        contents
    }

    /// The rows of all pinned tracks, with their counters and marks.
    pub fn pinned_contents(&self) -> impl Iterator<Item = RowContent> {
        let pinned = self.run.track_indexes().filter(|&track| self.is_among(&self.arrangement.pinned, track));
        pinned.flat_map(|track| {
            let of_process = self.contents_of(track.process);
            of_process.into_iter().filter(move |content| content.track() == Some(track))
        })
    }

    /// The levels of a sampled thread's row. Until its stacks are read, that is as many as a compact row may have.
    pub fn stack_levels_of(&self, index: TrackIndex) -> usize {
        let has_samples = self.track(index).sampled.as_ref().is_some_and(|thread| thread.summary.samples > 0);
        if self.arrangement.no_stacks || !has_samples {
            return 0;
        }
        let view = self.arrangement.stack_view(RowKey::of_track(self.run, index));
        let depths = match view {
            StackView::Innermost | StackView::Compact => &self.analyses.compact_depths,
            StackView::Whole => &self.analyses.whole_depths,
        };
        let depth = depths.as_ref().and_then(|depths| depths.get(&index).copied());
        depth.unwrap_or(StackView::Compact.max_levels()).min(view.max_levels())
    }

    /// Whether only the tracks that pass a filter are shown.
    pub fn has_filter(&self) -> bool {
        self.track_filter.is_some()
    }

    /// A process's tracks that are not hidden, from the top.
    fn sorted_tracks_of(&self, process: usize) -> Vec<TrackIndex> {
        let mut tracks = Vec::from_iter(self.tracks_of(process));
        tracks.retain(|&track| !self.is_among(&self.arrangement.hidden, track));
        if !self.arrangement.dormant {
            tracks.retain(|&track| !self.run.processes()[process].is_dormant(self.track(track)));
        }
        match self.arrangement.order {
            Order::Rank | Order::Host => {}
            Order::Name => {
                tracks.sort_by_cached_key(|&index| natural_order(self.track(index).meta.name.as_bytes()))
            }
            Order::Time(_) => tracks.sort_by_key(|&index| Reverse(self.analyses.sort_ns_of(index))),
        }
        tracks
    }

    fn tracks_of(&self, process: usize) -> impl Iterator<Item = TrackIndex> {
        (0..self.run.processes()[process].tracks.len()).map(move |track| TrackIndex { process, track })
    }

    fn track(&self, index: TrackIndex) -> &'a Track {
        let (_, track) = self.run.track(index);
        track
    }

    /// Whether `keys` names a track, or its whole process.
    fn is_among(&self, keys: &BTreeSet<RowKey>, track: TrackIndex) -> bool {
        !keys.is_empty()
            && (keys.contains(&RowKey::of_track(self.run, track))
                || keys.contains(&RowKey::of_process(self.run, track.process)))
    }

    fn passes_filter(&self, name: &str) -> bool {
        self.track_filter.as_ref().is_none_or(|filter| filter.takes(name))
    }
}

/// Whether a process has only its heading and its devices.
pub(super) fn is_collapsed_in(layout: Layout, arrangement: &Arrangement, process: RowKey) -> bool {
    (layout == Layout::Collapsed) != arrangement.flipped.contains(&process)
}
