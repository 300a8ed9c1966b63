//! Folding, merging and renaming keep what joining shows.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use trace_core::meta;
use trace_core::read::{Namer, find_damage};
use trace_core::rewrite::{Folding, merge, rename_addresses, seal};
use trace_core::samples::{Binary, SourceFrame};

use super::job::{MS, Watched, problems, sampler_name, seen, trace_name, write_random_job};
use super::round_trip::trace_of;
use crate::sample_script::{BINARY, ThreadScript};
use crate::{Folder, bytes, is_incomplete, mentions, open, sealed};

const NO_LIMIT: u64 = u64::MAX;

fn fold_with(folder: &Folder, limit: u64, namer: &Namer) -> Vec<PathBuf> {
    let create_trace = |about: &meta::Process| {
        let path = folder.path().join(trace_name(about));
        Ok((File::create_new(&path)?, path))
    };
    let folding = Folding { limit, exit_of: &|_| None, namer, create_trace: &create_trace };
    let mut files = folding.fold(&folder.files()).unwrap();
    files.sort();
    assert_eq!(files, folder.files());
    files
}

fn fold(folder: &Folder, limit: u64) -> Vec<PathBuf> {
    fold_with(folder, limit, &|_, _| None)
}

fn len_of(path: &Path) -> u64 {
    path.metadata().unwrap().len()
}

#[test]
fn folding_and_merging_give_the_run_that_joining_gives() {
    for seed in 0..10 {
        let folder = Folder::new();
        let elsewhere = Folder::new();
        let sampler = write_random_job(&folder, &mut Rng::with_seed(seed), 30);
        let joined = open(folder.path());
        let wanted = seen(&joined);
        assert_eq!((wanted.len(), wanted[0].helpers.len(), problems(&joined)), (4, 2, vec![]));
        merge(&joined, &elsewhere.path().join("joined.rtrace")).unwrap();

        let files = fold(&folder, NO_LIMIT);
        assert!(files.len() == 4 && !sampler.exists());
        merge(&open(folder.path()), &elsewhere.path().join("folded.rtrace")).unwrap();
        for path in elsewhere.files().iter().map(PathBuf::as_path).chain([folder.path()]) {
            let run = open(path);
            assert!(seen(&run) == wanted, "seed {seed}, {}", path.display());
            assert_eq!((run.duration(), problems(&run)), (joined.duration(), vec![]));
        }
        for path in files.iter().chain(&elsewhere.files()) {
            assert_eq!(find_damage(path).unwrap(), []);
        }
    }
}

#[test]
fn folding_can_be_interrupted_anywhere_and_repeated() {
    let rng = &mut Rng::with_seed(11);
    let whole = Folder::new();
    let sampler = write_random_job(&whole, rng, 5);
    let sampler_bytes = fs::read(&sampler).unwrap();
    let own_traces = whole.files();
    let wanted = seen(&open(whole.path()));
    let folded = fold(&whole, NO_LIMIT);

    for round in 0..60 {
        let folder = Folder::new();
        folder.write(&sampler_name(1), &sampler_bytes);
        for path in &folded {
            let mut file = fs::read(path).unwrap();
            let frames = bytes::placed_frames(&file);
            let (old_directory, _) = frames.iter().find(|(_, frame)| frame.kind == bytes::DIRECTORY).unwrap();
            match rng.u8(..4) {
                0 => {}
                1 if !own_traces.contains(path) => continue,
                // Folding appends frames, and then points the header at the new directory.
                _ => {
                    file.truncate(rng.usize(old_directory.end..=file.len()));
                    file[24..32].copy_from_slice(&(old_directory.start as u64).to_le_bytes());
                }
            }
            folder.write(path.file_name().unwrap().to_str().unwrap(), &file);
        }
        for _ in 0..2 {
            let run = open(folder.path());
            assert!(seen(&run) == wanted, "round {round}");
            assert_eq!(problems(&run), [""; 0], "round {round}");
            let files = fold(&folder, NO_LIMIT);
            assert!(files.iter().map(|path| path.file_name()).eq(folded.iter().map(|path| path.file_name())));
        }
    }
}

#[test]
fn an_inner_job_and_the_untraced_programs_around_it_stay_one_run() {
    let folder = Folder::new();
    let watched = [Watched::busy("mesher", 7, MS, 100 * MS), Watched::busy("solver", 8, 100 * MS, 200 * MS)];
    let mut trace = watched[1].trace_from(101 * MS);
    trace.about.run = "inner".into();
    folder.add_trace(&trace);
    folder.add_sampler(&watched);
    let wanted = seen(&open(folder.path()));
    assert_eq!(fold(&folder, NO_LIMIT).len(), 2);
    let run = open(folder.path());
    assert!(wanted.len() == 2 && seen(&run) == wanted);
    assert_eq!(problems(&run), [""; 0]);
}

#[test]
fn folding_keeps_to_the_size_limit_and_says_what_it_left_out() {
    let folder = Folder::new();
    let rng = &mut Rng::with_seed(12);
    let mut watched = Watched::busy("solver", 7, MS, 2 * MS);
    let mut thread = ThreadScript::random(rng, 7, MS, 4000);
    for (_, stack) in thread.samples.values_mut().flatten() {
        stack.truncate(1);
        stack[0] = ("main".into(), 1);
    }
    watched.script.threads = vec![thread.clone()];
    let trace = folder.add_trace(&watched.trace_from(MS + 1));
    let sampler = folder.add_sampler(&[watched]);
    let before = fs::read(&trace).unwrap();

    // With no room for any sample, the sampler's file stays.
    assert_eq!(fold(&folder, len_of(&trace) + 100).len(), 2);
    assert_eq!(fs::read(&trace).unwrap(), before);

    let limit = len_of(&sampler) / 3;
    assert_eq!(fold(&folder, limit), std::slice::from_ref(&trace));
    assert!((limit / 3..=limit).contains(&len_of(&trace)), "{} of {limit}", len_of(&trace));
    let run = open(folder.path());
    let kept = seen(&run).remove(0).samples.unwrap().threads[0].clock_times();
    assert!(kept.len() > 100 && thread.clock_times().starts_with(&kept));
    assert!(is_incomplete(&run) && mentions(&run, "max-size"));
}

#[test]
fn the_samplers_file_stays_while_it_or_a_trace_is_in_use() {
    for limit in [NO_LIMIT, 1 << 20] {
        let folder = Folder::new();
        let watched = [Watched::busy("traced", 7, MS, 100 * MS), Watched::busy("plain", 8, MS, 100 * MS)];
        let trace = watched[0].trace_from(2 * MS);
        let trace = folder.write(&trace_name(&trace.about), &trace.bytes());
        let sampler = folder.add_sampler(&watched);
        let wanted = seen(&open(folder.path()));
        let check = |file_count: usize| {
            assert_eq!(fold(&folder, limit).len(), file_count);
            let run = open(folder.path());
            assert!(seen(&run) == wanted && run.problems().is_empty(), "{:?}", problems(&run));
        };
        let while_locked = |path: &Path, file_count: usize| {
            let file = File::open(path).unwrap();
            file.lock().unwrap();
            check(file_count);
            file.unlock().unwrap();
        };
        while_locked(&sampler, 2);
        check(3);
        assert!(seal(&trace).unwrap());
        while_locked(&trace, 3);
        check(2);
        assert!(!sampler.exists());
    }
}

#[test]
fn folding_removes_no_file_that_is_damaged_empty_or_only_named_like_a_samplers() {
    let folder = Folder::new();
    let watched = Watched::busy("solver", 7, MS, 100 * MS);
    let sampler = folder.add_sampler(std::slice::from_ref(&watched));
    folder.write(&sampler_name(1), &bytes::with_bodies_spoilt(&fs::read(sampler).unwrap(), bytes::SAMPLES));
    folder.write(&sampler_name(2), &[]);
    folder.write(&sampler_name(3), &sealed(&watched.trace_from(2 * MS).bytes()));
    let before = folder.files();
    assert_eq!(fold(&folder, NO_LIMIT), before);
}

#[test]
fn the_losses_of_a_sampler_are_still_told_after_folding_and_merging() {
    let folder = Folder::new();
    let elsewhere = Folder::new();
    let merged = elsewhere.path();
    let watched = [
        Watched { has_ended: false, ..Watched::busy("traced", 7, MS, 100 * MS) },
        Watched::busy("plain", 8, MS, 100 * MS),
    ];
    folder.add_trace(&watched[0].trace_from(2 * MS));
    let sampler = folder.add_sampler(&watched);
    let merged_run = |name: &str| {
        merge(&open(folder.path()), &merged.join(name)).unwrap();
        open(&merged.join(name))
    };
    assert!(mentions(&merged_run("joined.rtrace"), "the sampler stopped"));

    let sound = fs::read(&sampler).unwrap();
    let mut damaged = sound.clone();
    let (of_traced, _) =
        bytes::placed_frames(&sound).into_iter().find(|(_, frame)| frame.kind == bytes::SAMPLES).unwrap();
    damaged[of_traced.end - 1] ^= 1;
    folder.write(&sampler_name(1), &damaged);
    let repaired = merged_run("repaired.rtrace");
    assert!(mentions(&repaired, "checksum"), "{:?}", problems(&repaired));
    assert_eq!(Vec::from_iter(seen(&repaired).iter().map(|process| process.tracks[0].2)), [10, 0]);

    folder.write(&sampler_name(1), &sound);
    assert_eq!(fold(&folder, NO_LIMIT).len(), 2);
    assert!(mentions(&open(folder.path()), "the sampler stopped"));
}

/// Names the address 1 of the test's binary, which is the first after `_start`.
fn better_names(binary: &Binary, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
    let frame =
        |function: &str, line| SourceFrame { function: function.into(), line, ..SourceFrame::default() };
    let name =
        |&address: &u64| if address == 1 { vec![frame("outer", 5), frame("inlined", 6)] } else { Vec::new() };
    (binary.path == BINARY).then(|| addresses.iter().map(name).collect())
}

#[test]
fn better_names_replace_the_old_ones_in_folding_and_later() {
    let first_stack = |path: &Path| {
        let script = seen(&open(path)).remove(0).samples.unwrap();
        script.threads[0].samples.values().next().unwrap()[0].1.clone()
    };
    let wanted = [("outer".into(), 5), ("inlined".into(), 6)];
    let watched = Watched::busy("solver", 7, MS, 100 * MS);
    let folder = Folder::new();
    folder.add_sampler(std::slice::from_ref(&watched));
    assert_eq!(first_stack(&fold_with(&folder, NO_LIMIT, &better_names)[0]), wanted);

    let unsealed = trace_of(watched.script.builder());
    let path = folder.write("later.rtrace", &unsealed);
    assert!(rename_addresses(&path, &better_names).unwrap_err().to_string().contains("rtrace merge"));
    assert_eq!(fs::read(&path).unwrap(), unsealed);
    assert!(seal(&path).unwrap());
    assert_eq!(rename_addresses(&path, &|_, _| None).unwrap(), 0);
    assert_eq!(first_stack(&path), [("solver".into(), 1)]);
    assert_eq!(rename_addresses(&path, &better_names).unwrap(), 1);
    assert_eq!(rename_addresses(&path, &better_names).unwrap(), 0);
    assert_eq!((first_stack(&path), find_damage(&path).unwrap()), (wanted.into(), vec![]));
}
