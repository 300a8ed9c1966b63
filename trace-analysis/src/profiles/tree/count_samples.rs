//! The call tree of a process that was sampled: its regions, and the frames of its call stacks among them.
//!
//! - A region stays right under the region around it. An MPI call hangs under the frames of its call path.
//! - A sample's frames go under the innermost region that is open, without those that lead to that region.
//! - A sample within a runtime's call belongs to that call.
//!
//! A frame and a region that have one name and one parent are one node.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_core::meta::Name;
use trace_core::read::{Names, Process, ProcessSamples, Track};
use trace_core::samples::{PathId, Sample, Trigger};
use trace_core::{Category, Meaning, NameId};

use super::align::{align, is_runtime_call, without_qualifier};
use super::count_calls::{SampleCounts, add_calls};
use super::count_work::add_work;
use super::rank_tree::{PathFigures, RankTree, SampledFigures};
use super::result::View;
use super::steps::{Owner, Step, StepSource};
use crate::base::labeller::Labeller;
use crate::base::paths::RegionClass;
use crate::base::scope::Window;
use crate::base::sums::{add, scaled};
use crate::base::trie::{Node, ROOT};
use crate::base::{Frame, RegionKind};

const TRACER_CLASS: RegionClass = RegionClass { category: Category::Tracer, meaning: Meaning::TRACER };

/// The top-down tree of `process`, with all its figures derived.
///
/// If it is for a `view` from the bottom up, its samples keep the frames that lead to their regions, so that a
/// function has all the samples that were taken under it.
pub fn sampled_tree(process: &Process, samples: &ProcessSamples, window: Window, view: View) -> RankTree {
    let names = process.names();
    let read_samples = |track: &Track| -> Vec<Sample> {
        let Some(thread) = &track.sampled else { return Vec::new() };
        thread.samples(Trigger::CLOCK, window.from, window.to).collect()
    };
    let by_track: Vec<Vec<Sample>> = process.tracks.par_iter().map(read_samples).collect();

    let mut exact = RankTree::default();
    let counts = add_calls(&mut exact, process, window, &mut Labeller::numbering_sites(names), &by_track);
    add_work(&mut exact, process, window, Labeller::numbering_sites(names));
    exact.derive_figures();

    let mut builder = TreeBuilder::new(&exact, names, StepSource::new(names, samples.read_stacks()));
    builder.add_regions();
    builder.add_samples(&counts, samples.sampling.period_ns, view);
    builder.tree
}

/// Makes a tree with frames from one without.
struct TreeBuilder<'a> {
    /// The regions alone, with their call sites [numbered](Labeller::numbering_sites).
    exact: &'a RankTree,
    names: &'a Names,
    /// The definition of each region on a thread.
    definitions: FxHashMap<&'a str, &'a Name>,
    steps: StepSource<'a>,
    tree: RankTree,
    /// Where each node of `exact` is in `tree`.
    places: Vec<Node>,
    /// The label in `tree` of each function.
    labels: FxHashMap<Arc<str>, u32>,
    /// By a parent in `tree` and a function's label, the region of that function's name with a qualifier. It is `None`
    /// where there are several.
    homonyms: FxHashMap<(Node, u32), Option<Node>>,
}

impl<'a> TreeBuilder<'a> {
    fn new(exact: &'a RankTree, names: &'a Names, steps: StepSource<'a>) -> Self {
        // A call site may have a region's text. The region's own definition has the greater class, or no caller.
        let precedence = |name: &Name| (RegionClass::of(name), name.caller == NameId::NONE);
        let mut definitions = FxHashMap::<&str, &Name>::default();
        for name in names.all() {
            let known = definitions.entry(&name.text).or_insert(name);
            if precedence(name) > precedence(known) {
                *known = name;
            }
        }
        Self {
            exact,
            names,
            definitions,
            steps,
            tree: RankTree::default(),
            places: vec![ROOT],
            labels: FxHashMap::default(),
            homonyms: FxHashMap::default(),
        }
    }

    /// Adds every path of the exact tree, with its figures.
    fn add_regions(&mut self) {
        let exact = self.exact;
        for node in exact.paths.nodes() {
            let exact_parent = exact.paths.parent(node);
            let figures = &exact.figures[node as usize];
            let mut parent = self.places[exact_parent as usize];
            let mut frame = exact.paths.frame(node).clone();
            let site = Labeller::numbered_site(&frame);
            frame.caller = None;

            if let Some(steps) = self.call_path_of(node) {
                let inside_from = align(&self.regions_of(exact_parent), &steps).inside_from;
                for step in &steps[inside_from..] {
                    let label = self.label_of(step);
                    parent = self.tree.paths.trie.child(parent, label);
                    self.tree
                        .add(parent, &PathFigures { device_ns: figures.device_ns, ..Default::default() });
                }
            } else if let Some(site) = site {
                let caller = &self.names.get(site).text;
                if parent == ROOT || self.tree.paths.frame(parent).name != *caller {
                    frame.caller = Some(caller.clone());
                }
            }

            let place = self.tree.paths.child(parent, &frame, exact.paths.class(node));
            self.tree.add(place, figures);
            self.places.push(place);
            self.note_homonym(parent, &frame, place);
        }
    }

    fn note_homonym(&mut self, parent: Node, region: &Frame, place: Node) {
        if region.kind == RegionKind::Host
            && let Some(function) = without_qualifier(&region.name)
        {
            let label = self.tree.paths.label(&Frame::plain(function, RegionKind::Host), RegionClass::USER);
            let known = self.homonyms.entry((parent, label)).or_insert(Some(place));
            if *known != Some(place) {
                *known = None;
            }
        }
    }

    /// Adds the samples, whose paths are those of the exact tree.
    fn add_samples(&mut self, counts: &SampleCounts, period_ns: u64, view: View) {
        let mut placed = Vec::with_capacity(counts.len());
        // By node of the exact tree, the time of its samples that end under it.
        let mut ns_in_frames = vec![0; self.exact.paths.len()];
        for (&(open, stack), &samples) in counts {
            let place = match view {
                View::TopDown => self.place_under_regions(open, stack),
                View::BottomUp { .. } => self.place_with_all_frames(open, stack),
            };
            let ns = samples.saturating_mul(period_ns);
            let figures = SampledFigures {
                inclusive_samples: samples,
                exclusive_samples: samples,
                inclusive_ns: ns,
                exclusive_ns: ns,
                ..SampledFigures::default()
            };
            self.add_figures(place, figures);
            if view == View::TopDown && place != self.places[open as usize] {
                add(&mut ns_in_frames[open as usize], ns);
                placed.push((open, place, ns));
            }
        }
        for (open, place, ns) in placed {
            self.lend_width(open, place, ns, ns_in_frames[open as usize]);
        }

        self.tree.cover_all_paths();
        // Children come after their parents, so each is whole by the time that it is reached.
        for node in self.tree.paths.nodes().rev() {
            let SampledFigures { inclusive_samples, inclusive_ns, .. } =
                self.tree.figures[node as usize].sampled;
            let passed_up = SampledFigures { inclusive_samples, inclusive_ns, ..SampledFigures::default() };
            self.add_figures(self.tree.paths.parent(node), passed_up);
        }
    }

    /// Gives `place` the width of samples that stand for `ns`, and takes it from the region that was `open`.
    ///
    /// By chance, all such samples of the region may stand for more than its exclusive time. They then share that.
    fn lend_width(&mut self, open: Node, place: Node, mut ns: u64, all_ns: u64) {
        if open != ROOT {
            ns = scaled(ns, self.exact.figures[open as usize].exclusive_ns.min(all_ns), all_ns);
            self.add_figures(
                self.places[open as usize],
                SampledFigures { lent_ns: ns, ..Default::default() },
            );
        }
        self.add_figures(place, SampledFigures { borrowed_ns: ns, ..Default::default() });
    }

    fn add_figures(&mut self, node: Node, sampled: SampledFigures) {
        self.tree.add(node, &PathFigures { sampled, ..PathFigures::default() });
    }

    /// The node of a sample that was taken while the exact path `open` was.
    fn place_under_regions(&mut self, open: Node, stack: PathId) -> Node {
        let region = self.places[open as usize];
        if self.ends_in_runtime(open) {
            return region;
        }
        let steps = self.steps.of_stack(stack);
        let inside_from = align(&self.regions_of(open), &steps).inside_from;
        self.descend(region, &steps[inside_from..])
    }

    /// Like [`TreeBuilder::place_under_regions`], on a path that also has the frames which lead to each region.
    fn place_with_all_frames(&mut self, open: Node, stack: PathId) -> Node {
        let mut regions = self.regions_of(open);
        let call_path = self.call_path_of(open);
        let call = if call_path.is_some() { regions.pop() } else { None };
        let steps = call_path.unwrap_or_else(|| self.steps.of_stack(stack));
        let alignment = align(&regions, &steps);

        let mut node = ROOT;
        for (region, leading) in regions.into_iter().zip(alignment.leading_to) {
            node = self.descend(node, &steps[leading]);
            node = self.child_region(node, region);
        }
        if call.is_some() || !self.ends_in_runtime(open) {
            node = self.descend(node, &steps[alignment.inside_from..]);
        }
        call.map_or(node, |call| self.child_region(node, call))
    }

    fn child_region(&mut self, parent: Node, region: &Name) -> Node {
        self.tree.paths.child(parent, &Frame::plain(&region.text, RegionKind::Host), RegionClass::of(region))
    }

    /// The node that `steps` lead to from `node`.
    ///
    /// A hooked function is on the stack a little before its enter and after its leave, and then joins its region.
    fn descend(&mut self, mut node: Node, steps: &[Step]) -> Node {
        for step in steps {
            let label = self.label_of(step);
            node = match self.homonyms.get(&(node, label)) {
                Some(&Some(region)) => region,
                _ => self.tree.paths.trie.child(node, label),
            };
        }
        node
    }

    fn label_of(&mut self, step: &Step) -> u32 {
        if let Some(&label) = self.labels.get(&step.function) {
            return label;
        }
        let class = if step.owner == Owner::Tracer { TRACER_CLASS } else { RegionClass::USER };
        let label = self.tree.paths.label(&Frame::plain(&step.function, RegionKind::Host), class);
        self.labels.insert(step.function.clone(), label);
        label
    }

    /// The regions of an exact path on a thread, outermost first.
    fn regions_of(&self, node: Node) -> Vec<&'a Name> {
        let paths = &self.exact.paths;
        let definition = |node| self.definitions.get(paths.frame(node).name.as_str()).copied();
        let mut regions: Vec<&Name> = paths.upward_from(node).filter_map(definition).collect();
        regions.reverse();
        regions
    }

    /// The steps that lead to the last call of an exact path, if that is an MPI call and they are known.
    fn call_path_of(&self, node: Node) -> Option<Vec<Step>> {
        if node == ROOT {
            return None;
        }
        self.steps.of_call_path(Labeller::numbered_site(self.exact.paths.frame(node))?)
    }

    fn ends_in_runtime(&self, node: Node) -> bool {
        node != ROOT && is_runtime_call(self.exact.paths.class(node).category)
    }
}
