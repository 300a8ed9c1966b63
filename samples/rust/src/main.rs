//! Finds the pitch of a tone with a recursive Fourier transform.

use std::f64::consts::TAU;

use trace_writer::{attribute, counter, end, function, last_time, mark, scope, section, start};

#[derive(Clone, Copy)]
struct Complex {
    re: f64,
    im: f64,
}

/// Every other value of `signal`, from the index `first`.
fn every_other(signal: &[Complex], first: usize) -> Vec<Complex> {
    signal[first..].iter().step_by(2).copied().collect()
}

fn transform(signal: &[Complex]) -> Vec<Complex> {
    if signal.len() == 1 {
        return signal.into();
    }
    scope!("size", signal.len());
    let evens = transform(&every_other(signal, 0));
    let odds = transform(&every_other(signal, 1));
    let butterfly = |k: usize| {
        let (sin, cos) = (-TAU * k as f64 / signal.len() as f64).sin_cos();
        let even = evens[k % evens.len()];
        let odd = odds[k % odds.len()];
        Complex { re: even.re + cos * odd.re - sin * odd.im, im: even.im + cos * odd.im + sin * odd.re }
    };
    (0..signal.len()).map(butterfly).collect()
}

fn main() {
    const SAMPLES: usize = 16;
    function!();
    attribute!("samples", SAMPLES);
    let tone = |i| Complex { re: (TAU * 3.0 * i as f64 / SAMPLES as f64).cos(), im: 0.0 };
    let signal: Vec<Complex> = section!("sample", (0..SAMPLES).map(tone).collect());

    start!("transform");
    let spectrum = transform(&signal);
    end!("transform");

    let pitch = spectrum.iter().position(|value| value.re.hypot(value.im) > 1.0).expect("a tone has a peak");
    counter!("pitch", pitch as f64);
    mark!(format!("found {pitch}"));
    println!("{pitch} cycles, found in {} s", last_time("transform"));
}
