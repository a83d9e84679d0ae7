//! A quick batch of the random simulation. `cargo run --release --bin simulate -- SEED` tells one run in full.

use undraft_scenarios::simulation;

#[test]
fn the_promises_hold_under_random_faults() {
    // Each of these once found a fault.
    assert_promises_hold([13, 36]);
}

#[test]
#[ignore = "slow, so tests/peers/run runs it"]
fn the_promises_hold_under_more_seeds() {
    assert_promises_hold(2..14);
}

fn assert_promises_hold(seeds: impl IntoIterator<Item = u64>) {
    for seed in seeds {
        let run = simulation::run(seed);
        assert_eq!(
            run.faults,
            [""; 0],
            "seed {seed}:\n{}",
            run.diary.join("\n")
        );
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 12..14 {
        assert_eq!(
            simulation::run(seed).requests,
            simulation::run(seed).requests,
            "seed {seed}"
        );
    }
}
