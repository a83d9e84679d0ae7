//! Runs the random simulation for many seeds, or tells the whole of one.

use std::{collections::BTreeMap, process::ExitCode};

use clap::Parser;
use undraft_scenarios::simulation;

/// Run whole releases under random faults, and check the promises after each
#[derive(Parser)]
struct Arguments {
    /// The first seed
    first: u64,
    /// How many seeds to run. Without it, the one seed is told in full
    count: Option<u64>,
}

fn main() -> ExitCode {
    let Arguments { first, count } = Arguments::parse();
    let (mut endings, mut failures) = (BTreeMap::new(), 0);
    for seed in first..first + count.unwrap_or(1) {
        let Ok(run) = std::panic::catch_unwind(|| simulation::run(seed)) else {
            println!("seed {seed}: panicked");
            failures += 1;
            continue;
        };
        if count.is_none() {
            println!("{}\n\n{}\n", run.requests.join("\n"), run.diary.join("\n"));
        }
        for fault in &run.faults {
            println!("seed {seed}: {fault}");
        }
        failures += u64::from(!run.faults.is_empty());
        *endings.entry(run.ending).or_insert(0_u64) += 1;
    }
    println!(
        "{failures} of {} seeds failed. Endings: {endings:?}",
        count.unwrap_or(1)
    );
    ExitCode::from(u8::from(failures > 0))
}
