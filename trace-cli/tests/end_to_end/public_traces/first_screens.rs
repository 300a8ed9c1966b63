//! What the window shows at first of two public traces.

use trace_source::RunLocation;
use trace_viewer::OpenRequest;

use super::public_trace;
use crate::support::Sandbox;
use crate::support::headless::Window;

fn first_screen(sandbox: &Sandbox, name: &str) -> Window {
    let place = RunLocation { paths: vec![public_trace(name).into()], ..RunLocation::default() };
    Window::open(sandbox, OpenRequest { place, ..OpenRequest::default() })
}

/// The ranks that the timeline names, from the top.
fn named_ranks(window: &Window) -> Vec<u32> {
    window.painted().iter().filter_map(|text| text.strip_prefix("Rank ")?.parse().ok()).collect()
}

#[test]
#[ignore = "needs the public traces in ../shared"]
fn the_stencil_opens_on_its_work_with_all_ranks_in_their_order() {
    let window = first_screen(&Sandbox::new(), "otf2/stencil4d-32");
    assert_eq!(named_ranks(&window), Vec::from_iter(0..32));
    // Of its 1.55 s, all but about 4 ms are in `MPI_Init`.
    window.assert_shows("(4.16 ms)");
    window.assert_shows("Slow transfers");
    window.assert_shows("Rank 26 comes late to collectives");
}

#[test]
#[ignore = "needs the public traces in ../shared"]
fn dlrm_opens_with_each_ranks_gpu_in_sight_and_its_work_first_in_the_profile() {
    let window = first_screen(&Sandbox::new(), "chrome/dlrm-8");
    assert_eq!(named_ranks(&window), Vec::from_iter(0..8));
    assert_eq!(window.painted().iter().filter(|text| text.starts_with("GPU ")).count(), 8);
    window.assert_shows("Starved device");
    window.assert_shows("ncclKernel_SendRecv");
    assert!(window.text("PyTorch Profiler").is_none());
}
