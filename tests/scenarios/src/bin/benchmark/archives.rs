//! `undraft verify --offline` on a large archive of binaries, and on one that is past the limit.

use std::{
    fs::File,
    io::{Seek, Write},
    path::Path,
    process::Command,
    time::Instant,
};

use anyhow::{Context, ensure};
use undraft_scenarios::Server;

use crate::{Row, megabytes};

const ASSET: &str = "tool-linux-arm64.tar.gz";

pub(crate) fn measure() -> anyhow::Result<Vec<Row>> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    std::fs::create_dir(folder.join("out"))?;

    // The wrong program comes last, so that finding it shows that all was read.
    let mut data = File::create(folder.join("data"))?;
    let mut block = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut block);
    while data.stream_position()? < 1_000_000_000 {
        data.write_all(&block)?;
    }
    std::fs::write(folder.join("tool"), undraft_sim::program("linux/amd64"))?;
    pack(folder)?;
    let (large_seconds, large_memory) = verify(folder, "binaries.wrong-platform")?;

    File::create(folder.join("data"))?.set_len(5 << 30)?;
    pack(folder)?;
    let (bomb_seconds, bomb_memory) = verify(folder, "binaries.too-large")?;
    Ok(vec![
        Row {
            what: "An archive of 1 GB",
            target: "checked in under 100 MB",
            measured: format!("{large_memory:.0} MB, {large_seconds:.1} s"),
            met: large_memory < 100.0,
        },
        Row {
            what: "An archive that unpacks to 5 GiB",
            target: "refused in under 2 s",
            measured: format!("{bomb_seconds:.2} s, {bomb_memory:.0} MB"),
            met: bomb_seconds < 2.0,
        },
    ])
}

fn pack(folder: &Path) -> anyhow::Result<()> {
    let status = Command::new("tar")
        .current_dir(folder)
        .args(["--use-compress-program", "gzip -1", "-cf"])
        .args([&format!("out/{ASSET}"), "data", "tool"])
        .status()
        .context("cannot run tar")?;
    ensure!(status.success(), "tar failed");
    Ok(())
}

/// The seconds and the megabytes that it takes to come to this finding.
fn verify(folder: &Path, code: &str) -> anyhow::Result<(f64, f64)> {
    let start = Instant::now();
    let output = Command::new("time")
        .current_dir(folder)
        .args(["--format", "%M"])
        .arg(Server::program())
        .args(["verify", "--offline", "--tag", "v1.0.0", "--dir", "out"])
        .args(["--format", "json"])
        .output()
        .context("cannot run GNU time")?;
    let seconds = start.elapsed().as_secs_f64();
    let report = String::from_utf8(output.stdout)?;
    ensure!(report.contains(code), "the report lacks {code}");
    let errors = String::from_utf8(output.stderr)?;
    let memory = megabytes(errors.lines().last().unwrap_or_default())?;
    Ok((seconds, memory))
}
