//! The sampled functions that stop scaling.

use trace_analysis::scaling::{Excess, Measurement, Scaling, Study};
use trace_core::Category;

use crate::{MS, Recorder};

/// A run of this `size`, with so many samples of each stack, and so many within an MPI call.
fn measured(size: usize, stacks: &[(&str, u64)], samples_in_mpi: u64) -> Measurement {
    let mut recorder = Recorder::new(MS);
    recorder.enter("all", Category::User);
    for &(stack, samples) in stacks {
        recorder.run(stack, samples);
    }
    recorder.enter_mpi("MPI_Barrier", "main").run("main MPI_Barrier poll", samples_in_mpi).leave().leave();
    Measurement::of(&recorder.finish().run, Some(size)).unwrap()
}

#[test]
fn a_function_is_listed_only_if_its_own_code_has_grown_by_more_than_chance() {
    let smallest = measured(1, &[("main solve", 800), ("main noisy", 100), ("main pack", 100)], 10);
    // `solve` only moves to other callers. `noisy` grows by 2 standard deviations, and `pack` by 13.
    let stacks = [("main solve", 200), ("worker solve", 600), ("main noisy", 130), ("main pack", 400)];
    let largest = measured(4, &stacks, 500);
    let study = Study::of(vec![smallest, largest], Scaling::Strong).unwrap();
    let pack = Excess { place: "pack".to_owned(), smallest_ns: 100e6, ns: 100e6, ideal_ns: 25e6 };
    assert_eq!(study.function_excesses(), [pack]);
}
