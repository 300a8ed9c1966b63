//! The pictures of ribbons: those of a dense layout, or of the devices' rows.
//!
//! A sheet is the picture of all ribbons for one view, cut into bands of a few ribbons each. Until its bands have
//! come, earlier sheets show through, stretched to the view.

use std::cmp::Reverse;
use std::sync::Arc;

use egui::Rangef;
use trace_core::text::mix;
use trace_core::zoom::TileKey;
use trace_source::{Band, Query, Ribbon};

use crate::data::Queries;
use crate::timeline::viewport::TimeView;

/// A band has about this many ribbons, so that the cores share a picture of a few dozen.
const RIBBONS_PER_BAND: usize = 16;
/// A sheet's edges are at multiples of this many columns, so that a small move needs no new one.
const COLUMN_ALIGNMENT: i64 = 32;
/// How many earlier sheets are kept that were complete, and how many that were only begun.
const KEPT_OF_EACH_KIND: usize = 3;

#[derive(Clone, PartialEq)]
pub struct Sheet {
    /// The sheet as one band of all its ribbons.
    pub whole: Band,
}

/// One band of a sheet.
pub struct PlacedBand {
    /// The position of the band's first ribbon among the sheet's.
    pub first_position: usize,
    pub band: Band,
}

impl Sheet {
    /// The sheet for `view` on so many pixels, in which `per_row` ribbons share a row of texels.
    pub fn new(ribbons: Arc<[Ribbon]>, per_row: usize, view: &TimeView, pixels: u32) -> Self {
        let (from, to) = view.range();
        let level = TileKey::level_for(to.abs_diff(from), pixels);
        let first_block = (from >> level).div_euclid(COLUMN_ALIGNMENT);
        let end_block = (to >> level).div_euclid(COLUMN_ALIGNMENT) + 1;
        let first = first_block * COLUMN_ALIGNMENT;
        let columns = ((end_block - first_block) * COLUMN_ALIGNMENT) as usize;
        Self { whole: Band { ribbons, per_row, level, first, columns } }
    }

    /// The bands that have any of the ribbons at `positions`.
    pub fn bands(&self, positions: Rangef) -> impl Iterator<Item = PlacedBand> {
        let per_row = self.whole.per_row;
        let band_size = per_row * (RIBBONS_PER_BAND / per_row).max(1);
        let first = positions.min as usize / band_size;
        let last = positions.max as usize / band_size;
        let in_range = self.whole.ribbons.chunks(band_size).enumerate().take(last + 1).skip(first);
        in_range.map(move |(index, ribbons)| PlacedBand {
            first_position: index * band_size,
            band: Band { ribbons: ribbons.into(), ..self.whole },
        })
    }

    fn queries(&self, positions: Rangef) -> impl Iterator<Item = Query> {
        self.bands(positions).map(|placed| Query::Band(placed.band))
    }

    /// How many of the bands at `positions` are here. Each is kept for this frame.
    fn count_arrived(&self, queries: &mut Queries, positions: Rangef) -> usize {
        self.queries(positions).filter(|query| queries.touch(query)).count()
    }

    /// Asks for the missing bands at `positions`. Returns whether none was missing.
    fn ask_for_missing(&self, queries: &mut Queries, positions: Rangef) -> bool {
        let mut missing = Vec::from_iter(self.queries(positions).filter(|query| !queries.touch(query)));
        if missing.is_empty() {
            return true;
        }
        // While the view moves, only the first bands of each sheet get done, so each sheet starts with others.
        let first = mix(self.whole.first as u64 ^ u64::from(self.whole.level)) as usize % missing.len();
        missing.rotate_left(first);
        for query in missing {
            queries.want(query);
        }
        false
    }
}

struct RecentSheet {
    sheet: Sheet,
    /// Whether all its visible bands were here when it was last the current sheet.
    was_complete: bool,
}

/// The sheets of the last few views.
#[derive(Default)]
pub struct Sheets {
    /// The oldest first.
    recent: Vec<RecentSheet>,
}

impl Sheets {
    /// The sheets to paint for the ribbons at `positions`, from the bottom up. It asks for what is missing.
    ///
    /// The last is `current`. Until that is complete, `whole_run` and the recent sheets lie under it, the coarsest
    /// lowest.
    pub fn stack(
        &mut self,
        queries: &mut Queries,
        current: Sheet,
        whole_run: Sheet,
        positions: Rangef,
    ) -> Vec<Sheet> {
        let is_complete = current.ask_for_missing(queries, positions);
        for query in whole_run.queries(positions) {
            queries.prefetch(query);
        }
        self.recent.retain(|RecentSheet { sheet, .. }| {
            let has_same_ribbons = Arc::ptr_eq(&sheet.whole.ribbons, &current.whole.ribbons);
            has_same_ribbons && *sheet != current && sheet.count_arrived(queries, positions) > 0
        });
        self.drop_oldest(false);
        self.drop_oldest(true);

        let mut stack = Vec::new();
        if !is_complete {
            if whole_run.count_arrived(queries, positions) < whole_run.bands(positions).count() {
                queries.note_gap();
            }
            stack.push(whole_run);
            stack.extend(self.recent.iter().map(|recent| recent.sheet.clone()));
            stack.sort_by_key(|sheet| Reverse(sheet.whole.level));
        }
        self.recent.push(RecentSheet { sheet: current.clone(), was_complete: is_complete });
        stack.push(current);
        stack
    }

    /// Keeps only the newest few of the sheets that were complete, or of those that were not.
    fn drop_oldest(&mut self, was_complete: bool) {
        let of_this_kind = self.recent.iter().filter(|recent| recent.was_complete == was_complete).count();
        let mut excess = of_this_kind.saturating_sub(KEPT_OF_EACH_KIND);
        self.recent.retain(|recent| {
            let is_dropped = recent.was_complete == was_complete && excess > 0;
            if is_dropped {
                excess -= 1;
            }
            !is_dropped
        });
    }
}
