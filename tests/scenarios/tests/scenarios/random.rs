//! A quick batch of the random simulation. `cargo run --release --bin simulate -- SEED` tells one run in full.

use undraft_scenarios::simulation;

#[test]
fn the_promises_hold_under_random_faults() {
    // The last four once found a fault.
    for seed in [0, 2, 3, 4, 1, 237, 1212, 2359] {
        let run = simulation::run(seed);
        assert_eq!(run.faults, [""; 0], "seed {seed}:\n{}", run.diary.join("\n"));
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 12..14 {
        assert_eq!(simulation::run(seed).requests, simulation::run(seed).requests, "seed {seed}");
    }
}
