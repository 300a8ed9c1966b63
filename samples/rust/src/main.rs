//! Finds the pitch of a tone with a recursive Fourier transform.

use std::f64::consts::TAU;

use trace_writer::{attribute, counter, end, function, last_time, mark, scope, section, start};

type Complex = (f64, f64);

fn transform(signal: &[Complex]) -> Vec<Complex> {
    if signal.len() == 1 {
        return signal.into();
    }
    scope!("size", signal.len());
    let [even, odd] =
        [0, 1].map(|first| transform(&signal[first..].iter().step_by(2).copied().collect::<Vec<_>>()));
    let butterfly = |k: usize| {
        let (sin, cos) = (-TAU * k as f64 / signal.len() as f64).sin_cos();
        let (a, b) = (even[k % even.len()], odd[k % odd.len()]);
        (a.0 + cos * b.0 - sin * b.1, a.1 + cos * b.1 + sin * b.0)
    };
    (0..signal.len()).map(butterfly).collect()
}

fn main() {
    const SAMPLES: usize = 16;
    function!();
    attribute!("samples", SAMPLES);
    let tone = |i| ((TAU * 3.0 * i as f64 / SAMPLES as f64).cos(), 0.0);
    let signal: Vec<Complex> = section!("sample", (0..SAMPLES).map(tone).collect());

    start!("transform");
    let spectrum = transform(&signal);
    end!("transform");

    let pitch = spectrum.iter().position(|(re, im)| re.hypot(*im) > 1.0).expect("a tone has a peak");
    counter!("pitch", pitch as f64);
    mark!(format!("found {pitch}"));
    println!("{pitch} cycles, found in {} s", last_time("transform"));
}
