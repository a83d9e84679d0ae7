//! `undraft verify --offline`, beside PyYAML's C loader, and on a file ten times as large.

use std::{
    ffi::OsStr,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, ensure};
use undraft_scenarios::{Server, corpus};

use crate::{Row, megabytes};

const ROUNDS: usize = 3;
/// Prints the seconds that the parsing alone took.
const PYYAML: &str = "import sys, time, yaml; texts = [open(path).read() for path in sys.argv[1:]]; start = time.perf_counter(); \
                      [list(yaml.load_all(text, yaml.CSafeLoader)) for text in texts]; print(time.perf_counter() - start)";

#[derive(Clone, Copy, Default)]
struct Cost {
    seconds: f64,
    memory: f64,
}

pub(crate) fn measure() -> anyhow::Result<Vec<Row>> {
    let (mut ours, mut components) = (Cost::default(), Vec::new());
    for folder in corpus("releases").read_dir()? {
        let folder = folder?.path();
        let expected: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json"))?)?;
        let names = expected["components"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|name| name.as_str());
        components.extend(names.map(|name| folder.join(name)));
        let (cost, _) = verify(&folder, expected["tag"].as_str().context("no tag")?)?;
        ours = Cost {
            seconds: ours.seconds + cost.seconds,
            memory: ours.memory.max(cost.memory),
        };
    }
    let mut theirs = f64::INFINITY;
    for _ in 0..ROUNDS {
        let output = Command::new("python3")
            .args(["-c", PYYAML])
            .args(&components)
            .stderr(Stdio::inherit())
            .output()?;
        theirs = theirs.min(
            String::from_utf8(output.stdout)?
                .trim()
                .parse()
                .context("PyYAML did not run")?,
        );
    }

    let (small, large) = (verify_grown(3_000_000)?, verify_grown(30_000_000)?);
    let (time, memory) = (large.seconds / small.seconds, large.memory / small.memory);
    Ok(vec![
        Row {
            what: "`verify --offline` over the corpus",
            target: "three times as fast as PyYAML's C loader",
            measured: format!("{:.2} s against {theirs:.2} s", ours.seconds),
            met: ours.seconds * 3.0 <= theirs,
        },
        Row {
            what: "Its peak memory",
            target: "under 100 MB",
            measured: format!("{:.0} MB", ours.memory),
            met: ours.memory < 100.0,
        },
        Row {
            what: "Components of 30 MB against 3 MB",
            target: "at most 12 times the time and memory",
            measured: format!(
                "{time:.1} times the time ({:.2} s), {memory:.1} times the memory ({:.0} MB)",
                large.seconds, large.memory
            ),
            met: time <= 12.0 && memory <= 12.0,
        },
    ])
}

/// A real release, with its CRDs repeated under other API groups up to `size` bytes.
fn verify_grown(size: usize) -> anyhow::Result<Cost> {
    let (source, folder) = (corpus("releases/aws-v2.11.1"), tempfile::tempdir()?);
    let original = std::fs::read_to_string(source.join("infrastructure-components.yaml"))?;
    let crds: Vec<_> = original
        .split("\n---\n")
        .filter(|document| document.contains("\nkind: CustomResourceDefinition\n"))
        .collect();
    let mut text = original.clone();
    for (copy, crd) in crds.iter().cycle().enumerate() {
        if text.len() >= size {
            break;
        }
        text.extend([
            "\n---\n",
            &crd.replace("cluster.x-k8s.io\n", &format!("copy{copy}.x-k8s.io\n")),
        ]);
    }
    std::fs::write(folder.path().join("infrastructure-components.yaml"), text)?;
    std::fs::copy(
        source.join("metadata.yaml"),
        folder.path().join("metadata.yaml"),
    )?;
    let (cost, was_read) = verify(folder.path(), "v2.11.1")?;
    ensure!(
        was_read,
        "the grown components do not pass, so they may not have been read to the end"
    );
    Ok(cost)
}

/// The best of a few runs, process start included, and whether the `components` gate passes.
fn verify(folder: &Path, tag: &str) -> anyhow::Result<(Cost, bool)> {
    let (mut best, mut passes) = (
        Cost {
            seconds: f64::INFINITY,
            memory: 0.0,
        },
        false,
    );
    for _ in 0..ROUNDS {
        let mut command = Command::new("time");
        command
            .args(["--format", "%M"])
            .arg(Server::program())
            .args(["verify", "--offline", "--tag", tag]);
        let start = Instant::now();
        let output = command
            .args([OsStr::new("--dir"), folder.as_os_str()])
            .output()
            .context("cannot run GNU time")?;
        best.seconds = best.seconds.min(start.elapsed().as_secs_f64());
        best.memory = best.memory.max(megabytes(
            String::from_utf8(output.stderr)?
                .lines()
                .last()
                .unwrap_or_default(),
        )?);
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "undraft verify malfunctioned on {}",
            folder.display()
        );
        passes = String::from_utf8(output.stdout)?.contains("pass  components");
    }
    Ok((best, passes))
}
