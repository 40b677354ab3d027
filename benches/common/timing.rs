//! Ratios of two times, within one run.

use std::time::{Duration, Instant};

/// The two sides of a ratio, measured one right after the other so that both meet the same noise.
pub type Round = [f64; 2];

/// Prints the round with the median ratio, and the ratios between which the middle half of the
/// rounds lie.
pub fn show(what: &str, mut rounds: Vec<Round>, unit: &str, target: &str) {
    let ratio = |[a, b]: Round| a / b;
    rounds.sort_by(|&a, &b| ratio(a).total_cmp(&ratio(b)));
    let [low, median @ [a, b], high] =
        [1, 2, 3].map(|quarters| rounds[rounds.len() * quarters / 4]);
    let [low, median, high] = [low, median, high].map(ratio);
    println!(
        "{what:<56} {a:>9.3} / {b:>9.3} {unit:<5} = {median:>5.2} ({low:.2} to {high:.2})  target: {target}"
    );
}

/// Rounds of the milliseconds that each takes.
pub fn race(mut runners: [&mut dyn FnMut(); 2]) -> Vec<Round> {
    let time = |run: &mut &mut dyn FnMut()| {
        let (started, mut runs) = (Instant::now(), 0);
        while started.elapsed() < Duration::from_millis(200) {
            run();
            runs += 1;
        }
        started.elapsed().as_secs_f64() * 1000.0 / f64::from(runs)
    };
    let started = Instant::now();
    let has_time = |&round: &usize| round < 5 || started.elapsed() < Duration::from_secs(15);
    (0..21)
        .take_while(has_time)
        .map(|_| runners.each_mut().map(time))
        .collect()
}
