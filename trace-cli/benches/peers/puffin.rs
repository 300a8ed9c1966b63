//! puffin, with a thread that packs each frame into a file. After the figures it prints the events in them.

#[path = "../main_path/timed.rs"]
mod timed;

use std::io::BufWriter;
use std::sync::{Arc, mpsc};

use puffin::{FrameData, GlobalProfiler};

const FRAME_PAIRS: usize = 20_000;

/// A thread hands over its events when its outermost scope ends, so each frame has one.
fn begin_frame() -> Option<puffin::ProfilerScope> {
    puffin::profile_scope_custom!("frame")
}

fn main() {
    let (sender, frames) = mpsc::sync_channel::<Arc<FrameData>>(64);
    let packer = std::thread::spawn(move || {
        let mut file = BufWriter::new(std::fs::File::create_new("frames.puffin").unwrap());
        let write = |frame: Arc<FrameData>| {
            frame.write_into(None, &mut file).unwrap();
            2 * (frame.meta().num_scopes - 1)
        };
        frames.into_iter().map(write).sum::<usize>()
    });
    let sink = GlobalProfiler::lock().add_sink(Box::new(move |frame| sender.send(frame).unwrap()));
    puffin::set_scopes_on(true);
    let mut frame = begin_frame();
    let mut pairs = 0_usize;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    timed::time_pairs(&arguments, || {
        drop(puffin::profile_scope_custom!("region"));
        pairs += 1;
        if pairs.is_multiple_of(FRAME_PAIRS) {
            frame = None;
            GlobalProfiler::lock().new_frame();
            frame = begin_frame();
        }
    });
    drop(frame);
    GlobalProfiler::lock().new_frame();
    drop(GlobalProfiler::lock().remove_sink(sink));
    println!("{}", packer.join().unwrap());
}
