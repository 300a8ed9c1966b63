//! From one process's name ids to the labels of one [`Paths`].

use rustc_hash::FxHashMap;
use trace_core::NameId;
use trace_core::read::Names;

use super::frame::{Frame, RegionKind};
use super::paths::{Paths, RegionClass};
use super::trie::{Node, ROOT};

/// A [`Frame`] by its ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FrameIds {
    name: NameId,
    site: NameId,
    kind: RegionKind,
}

#[derive(Clone, Copy)]
struct FrameLabels {
    frame: u32,
    /// The label of the frame's call site, taken as a region.
    site: Option<u32>,
}

/// Finds the labels of one process's regions, and remembers them. Every call must be given the same [`Paths`].
pub struct Labeller<'a> {
    pub names: &'a Names,
    /// By name slot, for regions on a thread that have no call site.
    plain: Vec<Option<u32>>,
    /// For calls with a site, and for intervals.
    others: FxHashMap<FrameIds, FrameLabels>,
    /// See [`Labeller::numbering_sites`].
    numbers_sites: bool,
}

impl<'a> Labeller<'a> {
    pub fn new(names: &'a Names) -> Self {
        let plain = vec![None; names.all().len()];
        Self { names, plain, others: FxHashMap::default(), numbers_sites: false }
    }

    /// A labeller that keeps all call sites apart: a frame's caller is its site's number, which
    /// [`Labeller::numbered_site`] reads back. Such paths mean something only within the one process.
    pub fn numbering_sites(names: &'a Names) -> Self {
        Self { numbers_sites: true, ..Self::new(names) }
    }

    /// The call site of a frame that [`Labeller::numbering_sites`] has labelled.
    pub fn numbered_site(frame: &Frame) -> Option<NameId> {
        frame.caller.as_ref()?.parse().ok().map(NameId)
    }

    /// The label of a region on a thread.
    #[inline]
    pub fn call(&mut self, paths: &mut Paths, name: NameId) -> u32 {
        *self.plain[self.names.slot(name)].get_or_insert_with(|| {
            let name = self.names.get(name);
            paths.label(&Frame::plain(&name.text, RegionKind::Host), RegionClass::of(name))
        })
    }

    /// The label of a call that is made from `site`, under `parent`. It has no site if `parent` ends in that function.
    pub fn call_from(&mut self, paths: &mut Paths, parent: Node, name: NameId, site: NameId) -> u32 {
        let labels = self.labels_of(paths, FrameIds { name, site, kind: RegionKind::Host });
        let is_site_the_parent = parent != ROOT && labels.site == Some(paths.trie.branch(parent).label);
        if is_site_the_parent { self.call(paths, name) } else { labels.frame }
    }

    /// The label of an interval.
    pub fn interval(&mut self, paths: &mut Paths, name: NameId, kind: RegionKind) -> u32 {
        self.labels_of(paths, FrameIds { name, site: NameId::NONE, kind }).frame
    }

    fn labels_of(&mut self, paths: &mut Paths, ids: FrameIds) -> FrameLabels {
        *self.others.entry(ids).or_insert_with(|| {
            let name = self.names.get(ids.name);
            let mut frame = Frame::plain(&name.text, ids.kind);
            let mut site = None;
            if ids.site != NameId::NONE && self.numbers_sites {
                frame.caller = Some(ids.site.0.to_string());
            } else if ids.site != NameId::NONE {
                let caller = &self.names.get(ids.site).text;
                site = Some(paths.label(&Frame::plain(caller, ids.kind), RegionClass::USER));
                frame.caller = Some(caller.clone());
            }
            FrameLabels { frame: paths.label(&frame, RegionClass::of(name)), site }
        })
    }
}
