//! Where particular stacks go in a tree, and how the tree is shown.

use trace_analysis::profiles::{Content, tree, tree_of};
use trace_analysis::{Scope, Tree, View};
use trace_core::Category::{OpenMp, User};
use trace_report::page::RowLimit;
use trace_report::render::json::{self, Layout};
use trace_report::{pages, tables};

use crate::{MS, Recorder, lines_of};

fn top_down(recorder: Recorder) -> Tree {
    tree(&recorder.finish().run, &Scope::default(), View::TopDown).unwrap()
}

/// Each node's label under its parent's, with `~` if it is sampled, and then its samples.
fn outline(tree: &Tree) -> Vec<String> {
    let line = |node: &trace_analysis::TreeNode| {
        let mark = if node.is_sampled { "~" } else { "" };
        let samples = node.estimate.as_ref().map_or(0, |estimate| estimate.samples.sum);
        format!("{}{mark}{} {samples}", " ".repeat(node.depth), node.frame.label())
    };
    tree.nodes.iter().map(line).collect()
}

/// A solver whose receive sleeps for longer than the whole program runs.
fn sleepy_solver() -> Recorder {
    let mut recorder = Recorder::new(MS);
    recorder
        .run("main parse dispatch command solve relax", 300)
        .run("main parse dispatch command solve norm", 4);
    recorder.enter_mpi("MPI_Recv", "main parse dispatch command solve exchange");
    recorder.run("main parse dispatch command solve exchange PMPI_Recv poll", 20).wait(676 * MS).leave();
    recorder
}

#[test]
fn the_text_marks_estimates_and_adds_no_exact_time_to_them() {
    let tree = top_down(sleepy_solver());
    let wanted = [
        "Inclusive    Share  Exclusive  Calls  Exact beneath  Call path",
        "  ~324 ms   ~32.4%          -      -         696 ms  main > … > command > solve",
        "   696 ms    69.6%     696 ms      1              -    exchange > MPI_Recv",
        "  ~300 ms   ~30.0%    ~300 ms      -              -    relax",
        "  too few  too few    too few      -              -    norm",
        "",
        "~ is running time, estimated from 324 samples. Shares are of all thread time, 1.00 s.",
    ];
    assert_eq!(lines_of(&pages::tree(&tree, View::TopDown, usize::MAX, RowLimit::Top(4))), wanted);

    let all = lines_of(&pages::tree(&tree, View::TopDown, usize::MAX, RowLimit::All));
    assert_eq!(all.len(), 1 + tree.nodes.len() + 2);
    let two = lines_of(&pages::tree(&tree, View::TopDown, usize::MAX, RowLimit::Top(2)));
    assert_eq!(two[3], "and 2 more paths, which --top 0 shows");
}

#[test]
fn a_sampled_node_has_no_exact_figures_in_json() {
    let tree = top_down(sleepy_solver());
    let mut bytes = Vec::new();
    json::write(&mut bytes, &tables::tree_nodes(&tree, View::TopDown), Layout::RowPerLine).unwrap();
    let text = String::from_utf8(bytes).unwrap();
    let assert_has = |name: &str, members: &[&str]| {
        let row = text.lines().find(|row| row.contains(&format!(r#""name":"{name}""#))).unwrap();
        for member in members {
            assert!(row.contains(member), "{member} is not in {row}");
        }
    };
    assert_has("exchange", &[r#""calls":null,"#, r#""inclusive_ns":null,"#, r#""sampled":true,"#]);
    assert_has("exchange", &[r#""estimated_inclusive_ns":20000000,"#, r#""exact_beneath_ns":696000000,"#]);
    assert_has("MPI_Recv", &[r#""calls":1,"#, r#""inclusive_ns":696000000,"#, r#""sampled":false,"#]);
}

#[test]
fn the_regions_alone_keep_their_callers() {
    let recorded = sleepy_solver().finish();
    let exact = tree_of(&recorded.run, &Scope::default(), View::TopDown, Content::Exact).unwrap();
    assert_eq!(outline(&exact), ["MPI_Recv from exchange 0"]);
    let unsampled = sleepy_solver().finish_without_samples();
    assert_eq!(tree(&unsampled.run, &Scope::default(), View::TopDown).unwrap(), exact);
}

#[test]
fn a_call_whose_caller_alone_is_known_says_so() {
    let mut recorder = Recorder::new(MS);
    recorder
        .run("main exchange", 1)
        .enter_mpi("MPI_Send", "exchange")
        .run("main exchange PMPI_Send", 2)
        .leave();
    assert_eq!(outline(&top_down(recorder)), ["MPI_Send from exchange 2", "~main 1", " ~exchange 1"]);
}

#[test]
fn a_nameless_call_site_is_in_its_function() {
    let mut recorder = Recorder::new(MS);
    recorder.run("main app+0x100", 1).enter_mpi("MPI_Send", "main app+0x100 app+0x134").wait(MS).leave();
    assert_eq!(outline(&top_down(recorder)), ["~main 1", " ~app+0x100 1", "  MPI_Send 0"]);
}

#[test]
fn cut_stacks_and_lost_samples_are_named() {
    let mut recorder = Recorder::new(MS);
    recorder.run("[cut] deep", 2).run("[lost]", 1);
    recorder.enter("solve", User).run("[cut] solve relax", 4).run("[cut] norm", 3).leave();
    let wanted = ["solve 7", " ~relax 4", " ~[cut] 3", "  ~norm 3", "~[cut] 2", " ~deep 2", "~[lost] 1"];
    assert_eq!(outline(&top_down(recorder)), wanted);
}

#[test]
fn a_team_has_one_path_whichever_thread_started_it() {
    let mut recorder = Recorder::new(MS);
    recorder.enter("omp parallel in solve", User);
    recorder.run("main solve __kmpc_fork_call __kmp_invoke_microtask body relax", 5);
    recorder.run("__kmp_launch_worker __kmp_launch_thread __kmp_invoke_microtask body relax", 6);
    recorder.enter("omp barrier", OpenMp).run("__kmp_launch_worker __kmp_barrier sched_yield", 3);
    recorder
        .enter("omp task in solve", User)
        .run("__kmp_launch_worker __kmp_barrier __kmp_invoke_task job", 2);
    recorder.leave().leave().leave();
    let wanted = [
        "omp parallel in solve 16",
        " ~body 11",
        "  ~relax 11",
        " omp barrier 5",
        "  omp task in solve 2",
        "   ~job 2",
    ];
    assert_eq!(outline(&top_down(recorder)), wanted);
}

#[test]
fn a_hooked_function_is_shown_once_even_where_it_runs_without_its_region() {
    let mut recorder = Recorder::new(MS);
    recorder.enter("main", User).enter("setup (a.c)", User).run("main setup", 1).leave();
    recorder.run("main setup", 40).leave();
    let tree = top_down(recorder);
    assert_eq!(outline(&tree), ["main 41", " setup (a.c) 41"]);
    assert_eq!((tree.nodes[1].inclusive_ns.sum, tree.nodes[1].width_ns), (MS, 41 * MS));
    let lines = lines_of(&pages::tree(&tree, View::TopDown, usize::MAX, RowLimit::All));
    assert!(lines[2].ends_with("setup (a.c) (~41.0 ms by its samples)"), "{lines:?}");
}

#[test]
fn a_device_s_time_is_on_every_frame_above_its_launch() {
    use trace_core::{Category, Detail, Event, NameId, TrackKind};

    let mut recorder = Recorder::new(MS);
    let stream = recorder.builder.track("stream", TrackKind::Device);
    let name = recorder.define("pack", Category::Kernel, NameId::NONE);
    recorder.enter_mpi("MPI_Send", "main exchange");
    recorder.builder.event(recorder.track, 0, Event::Detail(Detail::LinkSource { link: 7 })).unwrap();
    let kernel = Detail::Interval { name, duration_ns: 500, lane: 0, link: 7 };
    recorder.builder.event(stream, 10, Event::Detail(kernel)).unwrap();
    recorder.wait(MS).leave();
    let tree = top_down(recorder);
    assert_eq!(outline(&tree), ["~main 0", " ~exchange 0", "  MPI_Send 0", "   pack [device] 0"]);
    assert!(tree.nodes.iter().all(|node| node.device_ns.sum == 500));
    assert_eq!(tree.nodes[0].width_ns, MS);
}
