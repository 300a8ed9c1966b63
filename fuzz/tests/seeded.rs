//! A short run of each target, with changes that a seed picks in place of libFuzzer's.

use fastrand::Rng;
use trace_fuzz::TARGETS;

fn changed(rng: &mut Rng, seed: &[u8]) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..rng.usize(1..4) {
        let [at, other] = [(); 2].map(|()| rng.usize(..bytes.len()));
        match rng.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, bytes[other]),
            2 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
            3 => bytes[at] = bytes[other],
            4 => bytes[at] = rng.u8(..),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}

#[test]
fn every_parser_accepts_its_seeds_and_survives_changes_to_them() {
    for target in &TARGETS {
        let seeds = (target.seeds)();
        for (number, seed) in seeds.iter().enumerate() {
            assert!((target.take)(seed), "{} refuses its seed {number}", target.name);
        }
        let is_accepted = |&round: &u64| {
            println!("{}, round {round}", target.name);
            (target.take)(&changed(&mut Rng::with_seed(round), &seeds[round as usize % seeds.len()]))
        };
        let accepted = (0..400).filter(is_accepted).count();
        assert!(accepted >= 20, "only {accepted} inputs get far in {}", target.name);
    }
}
