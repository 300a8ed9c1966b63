//! The picture of a run's timeline: the viewer's, or a plain one that needs no viewer.

use anyhow::{Result, bail};
use trace_analysis::Accounting;
use trace_analysis::scaling::elapsed_scope;
use trace_core::Category;
use trace_core::read::{Run, TrackIndex};
use trace_core::zoom::TileKey;
use trace_report::document::{PlainTimeline, TimelineCell, TimelineRow};
use trace_report::documents::Timeline;
use trace_source::{Answer, Band, BandImage, BandRegion, Query, Ribbon, Source};

/// A plain timeline has at most this many rows. Beyond that, tracks share rows.
const MOST_ROWS: usize = 64;
/// A plain timeline has from half this many columns to this many.
const MOST_COLUMNS: u32 = 800;

/// Draws the run of `source`, whose whole accounting is `accounting`.
pub fn draw(source: &Source, accounting: &Accounting, is_plain: bool) -> Result<Timeline> {
    if !is_plain && let Some(drawn) = with_viewer(source)? {
        return Ok(drawn);
    }
    Ok(Timeline::Plain(plain(source, accounting)?))
}

/// The viewer's picture, as sharp as the page has room for. It is `None` if even the coarsest is too large.
#[cfg(feature = "viewer")]
fn with_viewer(source: &Source) -> Result<Option<Timeline>> {
    use trace_report::document::MOST_PNG_BYTES;
    use trace_source::Setup;
    use trace_viewer::{Format, Picture, Theme};

    const WIDTH: u32 = 1040;
    const LEAST_HEIGHT: u32 = 280;
    const MOST_HEIGHT: u32 = 560;
    const HEIGHT_PER_TRACK: u32 = 190;

    let tracks = u32::try_from(shown_tracks(source.run()).len()).unwrap_or(u32::MAX);
    let height = Some(tracks.saturating_mul(HEIGHT_PER_TRACK).clamp(LEAST_HEIGHT, MOST_HEIGHT));
    let setup = Setup::opening(source.run(), source.work_period()?.as_ref());
    for scale in [2.0, 1.0] {
        let picture = Picture {
            setup: setup.clone(),
            width: WIDTH,
            height,
            scale,
            theme: Theme::Light,
            format: Format::Png,
        };
        let rendered = trace_viewer::render(source, &picture)?;
        if rendered.bytes.len() <= MOST_PNG_BYTES {
            return Ok(Some(Timeline::Drawn { png: rendered.bytes, hidden_tracks: rendered.hidden_tracks }));
        }
    }
    Ok(None)
}

#[cfg(not(feature = "viewer"))]
fn with_viewer(_: &Source) -> Result<Option<Timeline>> {
    Ok(None)
}

/// The tracks that do more than sleep.
fn shown_tracks(run: &Run) -> Vec<TrackIndex> {
    let is_shown = |&index: &TrackIndex| {
        let (process, track) = run.track(index);
        track.lifetime().is_some() && !process.is_dormant(track)
    };
    run.track_indexes().filter(is_shown).collect()
}

/// The category of each track's innermost region, over the time that `accounting` covers.
fn plain(source: &Source, accounting: &Accounting) -> Result<PlainTimeline> {
    let run = source.run();
    let (from, to) = match elapsed_scope(accounting) {
        scope if accounting.total_ns() > 0 => (scope.from.unwrap_or(0), scope.to.unwrap_or(run.duration())),
        _ => (0, run.duration()),
    };
    let level = TileKey::level_for(to.abs_diff(from), MOST_COLUMNS);
    let first = from >> level;
    let columns = ((to.max(from) >> level) - first + 1) as usize;
    let tracks = shown_tracks(run);
    let per_row = tracks.len().div_ceil(MOST_ROWS).max(1);
    let ribbons = tracks.iter().copied().map(Ribbon::Track).collect();
    let band = Band { ribbons, per_row, level, first, columns };
    let Answer::Band(image) = source.answer(&Query::Band(band.clone()))? else {
        bail!("the timeline's query had an answer of another kind");
    };

    let mut rows = Vec::new();
    for (tracks, snapshots) in tracks.chunks(per_row).zip(image.snapshots.chunks(columns)) {
        let cells = snapshots.iter().map(|&snapshot| cell(run, &image, snapshot)).collect();
        rows.push(TimelineRow { label: row_label(run, tracks), cells });
    }
    Ok(PlainTimeline { from: band.start_of(0), column_ns: 1 << level, rows })
}

fn cell(run: &Run, image: &BandImage, snapshot: u16) -> TimelineCell {
    if snapshot == BandImage::ABSENT {
        return TimelineCell::Absent;
    }
    if snapshot == BandImage::OUTSIDE || snapshot == BandImage::IDLE {
        return TimelineCell::Outside;
    }
    TimelineCell::In(match image.regions[usize::from(snapshot)] {
        BandRegion::Exact(process, name) => run.processes()[process].names().get(name).category,
        BandRegion::Sampled(_) => Category::User,
    })
}

/// Names the track of a row, or the ranks of its tracks if it has several.
fn row_label(run: &Run, tracks: &[TrackIndex]) -> String {
    let (process, track) = run.track(tracks[0]);
    let (last_process, _) = run.track(tracks[tracks.len() - 1]);
    let rank = process.meta.rank;
    if tracks.len() == 1 {
        format!("rank {rank} · {}", track.meta.name)
    } else if last_process.meta.rank == rank {
        format!("rank {rank} · {} tracks", tracks.len())
    } else {
        format!("ranks {rank}-{}", last_process.meta.rank)
    }
}
