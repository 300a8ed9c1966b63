//! The results' tables, on results that are small enough to work out by hand.

use std::borrow::Cow;

use trace_analysis::{Frame, Means, RegionKind, RegionProfile, Spread, Traffic, Tree, TreeNode, View};
use trace_core::Category;
use trace_report::page::RowLimit;
use trace_report::render::{csv, text};
use trace_report::table::{Cell, Table};
use trace_report::tables::BeforeAndAfter;
use trace_report::{pages, tables};

fn as_csv(table: &Table) -> String {
    let mut bytes = Vec::new();
    csv::write(&mut bytes, table).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn column_texts(table: &Table, key: &str) -> Vec<String> {
    let column = table.column_index(key);
    (0..table.len()).map(|row| table.text(row, column)).collect()
}

fn path_labels(table: &Table, row: usize) -> Vec<String> {
    let Cell::List(steps) = table.cell(row, table.column_index("path")) else { panic!("a path is a list") };
    let label = |step: Cell| match step {
        Cell::Text(label) => label.into_owned(),
        _ => panic!("a step is a text"),
    };
    steps.into_iter().map(label).collect()
}

fn frame(name: &str, kind: RegionKind) -> Frame {
    Frame { name: name.into(), caller: None, kind }
}

/// Adds a node that has the same inclusive and exclusive time.
fn add_node(tree: &mut Tree, parent: Option<usize>, frame: Frame, ns: u64) {
    let time = Spread { sum: ns, ..Spread::default() };
    tree.nodes.push(TreeNode {
        parent,
        depth: parent.map_or(0, |parent| tree.nodes[parent].depth + 1),
        frame,
        category: Category::Mpi,
        calls: Spread { sum: 1, ..Spread::default() },
        inclusive_ns: time,
        exclusive_ns: time,
        device_ns: Spread::default(),
        unfinished: 0,
        is_sampled: false,
        estimate: None,
        exact_beneath_ns: 0,
        width_ns: ns,
        own_width_ns: ns,
    });
}

#[test]
fn a_region_with_no_timed_call_has_no_extremes() {
    let timed = RegionProfile {
        name: "solve".into(),
        kind: RegionKind::Host,
        category: Category::Mpi,
        calls: 2,
        throttled: 0,
        total_ns: 30,
        inclusive_ns: 30,
        exclusive_ns: 30,
        min_ns: 10,
        max_ns: 20,
        unfinished: 0,
        bytes: 0,
    };
    let never_ends = RegionProfile {
        name: "main".into(),
        calls: 0,
        total_ns: 0,
        inclusive_ns: 40,
        exclusive_ns: 10,
        min_ns: 0,
        max_ns: 0,
        unfinished: 1,
        ..timed.clone()
    };
    let regions = [timed, never_ends];
    let table = tables::regions(&regions);
    assert_eq!(column_texts(&table, "mean_ns"), ["15 ns", "-"]);
    assert_eq!(column_texts(&table, "max_ns"), ["20 ns", "-"]);
    assert_eq!(column_texts(&table, "label"), ["solve", "main (1 unfinished)"]);
    let expected = [
        "name,kind,category,calls,throttled,total_ns,inclusive_ns,exclusive_ns,min_ns,max_ns,unfinished,bytes\n",
        "solve,host,mpi,2,0,30,30,30,10,20,0,0\n",
        "main,host,mpi,0,0,0,40,10,0,0,1,0\n",
    ];
    assert_eq!(as_csv(&table), expected.concat());
}

#[test]
fn a_deep_path_keeps_sixty_four_frames_at_each_end() {
    let mut tree = Tree::default();
    for depth in 0..300_usize {
        add_node(&mut tree, depth.checked_sub(1), frame(&depth.to_string(), RegionKind::Host), 1);
    }
    let frames: Vec<Frame> = tree.nodes.iter().map(|node| node.frame.clone()).collect();
    let prefixes: Vec<&[Frame]> = (1..=frames.len()).map(|length| &frames[..length]).collect();
    let unchanged = |_: &&[Frame]| BeforeAndAfter { before: Means::default(), after: Means::default() };

    let from_tree = tables::tree_nodes(&tree, View::TopDown);
    let from_slices = tables::path_changes(&prefixes, |path| Cow::Borrowed(*path), unchanged);
    for row in 0..frames.len() {
        let mut expected: Vec<String> = (0..=row).map(|depth| depth.to_string()).collect();
        if expected.len() > 128 {
            expected.splice(64..expected.len() - 64, ["…".to_owned()]);
        }
        assert_eq!(path_labels(&from_tree, row), expected);
        assert_eq!(path_labels(&from_slices, row), expected);
    }
    assert_eq!(column_texts(&from_tree, "path")[299], "… > 296 > 297 > 298 > 299");
}

#[test]
fn a_share_is_of_the_time_of_one_kind_of_region() {
    let mut tree = Tree::default();
    add_node(&mut tree, None, frame("kernel", RegionKind::Device), 40);
    add_node(&mut tree, Some(0), frame("launch", RegionKind::Host), 10);
    add_node(&mut tree, None, frame("main", RegionKind::Host), 90);
    assert_eq!(tables::tree_shares(&tree, View::TopDown), [1.0, 0.1, 0.9]);
    // From the bottom up, the node `launch` holds a part of the kernel's time.
    assert_eq!(tables::tree_shares(&tree, View::BottomUp { levels: 2 }), [1.0, 0.25, 1.0]);
}

#[test]
fn shares_survive_a_parent_that_is_not_in_the_tree() {
    let mut tree = Tree::default();
    add_node(&mut tree, None, frame("main", RegionKind::Host), 90);
    tree.nodes[0].parent = Some(7);
    assert_eq!(tables::tree_shares(&tree, View::BottomUp { levels: 2 }), [1.0]);
}

#[test]
fn a_cut_tree_shows_no_path_without_its_parent() {
    let mut tree = Tree::default();
    add_node(&mut tree, None, frame("main", RegionKind::Host), 50);
    add_node(&mut tree, None, frame("launch", RegionKind::Host), 10);
    add_node(&mut tree, Some(1), frame("kernel", RegionKind::Device), 900);
    let mut bytes = Vec::new();
    text::write_page(&mut bytes, &pages::tree(&tree, View::TopDown, usize::MAX, RowLimit::Top(2))).unwrap();
    let expected = [
        "Inclusive   Share  Exclusive  Calls  Call path\n",
        "    10 ns   16.7%      10 ns      1  launch\n",
        "   900 ns  100.0%     900 ns      1    kernel [device]\n",
        "and 1 more path, which --top 0 shows\n",
    ];
    assert_eq!(String::from_utf8(bytes).unwrap(), expected.concat());
}

#[test]
fn a_change_is_the_second_run_less_the_first() {
    let slower = BeforeAndAfter {
        before: Means { calls: 10.0, inclusive_ns: 900.0, exclusive_ns: 400.0 },
        after: Means { calls: 12.5, inclusive_ns: 700.0, exclusive_ns: 500.0 },
    };
    let changes = [slower];
    let path = [frame("main", RegionKind::Host)];
    let table = tables::path_changes(&changes, |_| Cow::Borrowed(&path[..]), |means| *means);
    assert_eq!(column_texts(&table, "growth"), ["+25.0%"]);
    assert_eq!(column_texts(&table, "calls"), ["10 to 13"]);
    assert_eq!(as_csv(&table).lines().nth(1), Some("main,100,400,500,-200,900,700,10.0,12.5"));
}

#[test]
fn traffic_has_a_row_for_each_pair_of_blocks() {
    let cells = vec![vec![[1, 10], [2, 20]], vec![[3, 30], [4, 40]]];
    let traffic = Traffic { blocks: vec![vec![0, 1], vec![2]], cells, ..Traffic::default() };
    let expected = "from_ranks,to_ranks,messages,bytes\n0 1,0 1,1,10\n0 1,2,2,20\n2,0 1,3,30\n2,2,4,40\n";
    let pairs = tables::rank_pairs(&traffic, None);
    let table = tables::traffic(&traffic, &pairs);
    assert_eq!(as_csv(&table), expected);
    assert_eq!(column_texts(&table, "mean_bytes"), ["10 B"; 4]);
}
