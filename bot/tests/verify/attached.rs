//! Checksum files, binaries and archives.

use std::io::{Cursor, Write};

use aws_lc_rs::digest::{SHA256, SHA512, digest};
use undraft_sim::{Compression, Layer, MAINTAINER, program};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{workspace::Workspace, world::World};

const NONE: [&str; 0] = [];
const MISMATCH: [&str; 1] = ["checksums.mismatch"];
const WRONG: [&str; 1] = ["binaries.wrong-platform"];
const AMD64: &str = "linux/amd64";
const ARM64: &str = "linux/arm64";

fn findings(files: &[(&str, &[u8])]) -> Vec<String> {
    let workspace = Workspace::new();
    for (name, bytes) in files {
        std::fs::write(workspace.path("out").join(name), bytes).unwrap();
    }
    workspace.findings("--offline")
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

fn sha512(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA512, bytes))
}

fn tar(entries: &[(&str, &str)], compression: Compression) -> Vec<u8> {
    let mut archive = Layer::new().file("README.md", "Read me.");
    for (path, platform) in entries {
        archive = archive.program(path, program(platform));
    }
    archive.compressed(compression).bytes()
}

fn zip(path: &str, content: &[u8]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(path, SimpleFileOptions::default()).unwrap();
    zip.write_all(content).unwrap();
    zip.finish().unwrap().into_inner()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn checksums_are_read_in_each_form() {
    for (name, form) in [
        ("checksums.txt", "<256>  tool\n"),
        (
            "pond_1.2.0_checksums.txt",
            "\u{feff}# Sums\r\n\r\n<UPPER> *tool\r\n",
        ),
        ("SHA256SUMS", "<256>  ./tool"),
        ("pond_1.2.0_SHA512SUMS", "<512>  dist/tool\n"),
        ("sha256sum-amd64.txt", "<256> tool\n"),
        ("CHECKSUMS", "SHA256 (tool) = <256>\n"),
        ("CHECKSUMS", "SHA2-512(tool)= <512>\n"),
        ("checksums.txt", "tool: sha256:<256>\n"),
        (
            "SHA256SUMS",
            "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n<256>  tool\n",
        ),
        ("tool.sha256", "<256>"),
        ("tool.sha512", "<512>  -\n"),
        ("tool.sha256sum", "<256>  bin/manager\n"),
        ("tool.sha256.txt", "<256>\n"),
    ] {
        let text = form
            .replace("<256>", &sha256(b"built"))
            .replace("<UPPER>", &sha256(b"built").to_uppercase())
            .replace("<512>", &sha512(b"built"));
        let with = |tool: &[u8]| findings(&[("tool", tool), (name, text.as_bytes())]);
        assert_eq!(with(b"built"), NONE, "{name}: {form}");
        assert_eq!(with(b"rebuilt"), MISMATCH, "{name}: {form}");
    }
}

#[test]
fn what_else_a_checksum_file_holds_does_not_block() {
    let with = |text: &str| findings(&[("tool", b"built"), ("checksums.txt", text.as_bytes())]);
    let right = sha256(b"built");
    let other = sha256(b"other");
    assert_eq!(
        with(&format!("{other}  checksums.txt\n{right}  tool")),
        NONE
    );
    assert_eq!(with(&format!("{other}  a/tool\n{right}  b/tool")), NONE);
    assert_eq!(with(&format!("{}  tool", &other[..32])), NONE);
    assert_eq!(with(&format!("{other}  tool\n{right}  tool")), MISMATCH);
    assert_eq!(with(&format!("{other}  lost")), ["checksums.not-attached"]);
    assert_eq!(
        with(&format!("{}  tool", &right[..63])),
        ["checksums.unreadable"]
    );
    assert_eq!(
        findings(&[("checksums.txt", b"\xff\xfea\0")]),
        ["checksums.unreadable"]
    );
    assert_eq!(findings(&[("checksums.txt.sig", b"MEUCIQ")]), NONE);
}

#[test]
fn the_previous_releases_checksums_fail() {
    let workspace = Workspace::new();
    workspace.release("v1.1.0", "registry.test/pond/controller:v1.1.0");
    workspace.write("out/tool-1.2.0.txt", "new");
    let text = format!("{}  tool-1.1.0.txt", sha256(b"old"));
    workspace.write("out/checksums.txt", &text);
    assert_eq!(
        workspace.findings("--offline --previous v1.1.0"),
        ["checksums.stale"]
    );
}

#[test]
fn a_binary_is_for_the_platform_in_its_name() {
    for (name, right, wrong) in [
        ("tool-linux-arm64", ARM64, AMD64),
        ("tool_1.2.386_Linux_x86_64", AMD64, "linux/s390x"),
        ("tool-aarch64-apple-darwin", "darwin/arm64", ARM64),
        ("tool-darwin-arm", "darwin/arm64", "darwin/amd64"),
        ("tool.linux-armv7", "linux/arm", ARM64),
        ("tool.ppc64le", "linux/ppc64le", AMD64),
        ("tool-amd64.exe", "windows/amd64", AMD64),
        ("windows-exporter-linux-amd64", AMD64, "darwin/amd64"),
        ("arm-tool-linux", AMD64, "windows/amd64"),
        ("checksum-tool-linux-amd64", AMD64, ARM64),
    ] {
        assert_eq!(findings(&[(name, &program(right))]), NONE, "{name}");
        assert_eq!(findings(&[(name, &program(wrong))]), WRONG, "{name}");
    }
    assert_eq!(findings(&[("install-linux-arm64", b"#!/bin/sh\n")]), NONE);
}

#[test]
fn archives_of_each_kind_are_looked_into() {
    for (platform, expected) in [(ARM64, &NONE[..]), (AMD64, &WRONG)] {
        let entries = [("bin/tool", platform)];
        let plain = tar(&entries, Compression::None);
        let mut bzip = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
        bzip.write_all(&plain).unwrap();
        for (end, bytes) in [
            ("tar.gz", gzip(&plain)),
            ("tgz", gzip(&plain)),
            ("tar.zst", tar(&entries, Compression::Zstd)),
            ("tar.xz", liblzma::encode_all(&*plain, 1).unwrap()),
            ("tar.bz2", bzip.finish().unwrap()),
            ("zip", zip("tool", &program(platform))),
            ("gz", gzip(&program(platform))),
            ("tar", plain),
        ] {
            let name = format!("tool_linux_arm64.{end}");
            assert_eq!(findings(&[(&name, &bytes)]), expected, "{name}");
        }
    }
}

#[test]
fn an_archive_may_bring_programs_for_other_machines() {
    let with = |path, platform| {
        let archive = tar(&[("bin/tool", ARM64), (path, platform)], Compression::Gzip);
        findings(&[("tool-linux-arm64.tar.gz", &archive)])
    };
    assert_eq!(with("bin/agent-linux-amd64", AMD64), NONE);
    assert_eq!(with("share/agent", AMD64), NONE);
    assert_eq!(with("bin/System.dll", "windows/amd64"), NONE);
    assert_eq!(with("bin/plugin", AMD64), WRONG);
}

#[test]
fn an_archive_that_does_not_unpack_or_is_past_the_limit_fails() {
    let with = |end: &str, bytes: &[u8]| findings(&[(&format!("tool-linux-arm64.{end}"), bytes)]);
    let plain = tar(&[("tool", ARM64)], Compression::None);
    let packed = gzip(&plain);
    let zipped = zip("tool", &program(ARM64));
    for (end, bytes) in [
        ("tar.gz", &packed[..packed.len() - 30]),
        ("tar.gz", b"Not Found"),
        ("zip", &zipped[..zipped.len() - 30]),
    ] {
        assert_eq!(with(end, bytes), ["binaries.damaged"], "{end}");
    }
    let mut header = tar::Header::new_gnu();
    header.set_size(5 << 30);
    header.set_cksum();
    assert_eq!(
        with("tar.gz", &gzip(header.as_bytes())),
        ["binaries.too-large"]
    );
}

#[test]
fn on_github_a_maintainer_and_a_stranger_see_the_same() {
    let mut world = World::new();
    let repository = world.sim.add_repository("frogs/pond");
    repository.set_policy("build: {quiet_period: 0s}");
    let mut large = program(AMD64);
    large.resize(1 << 20, 0);
    world
        .draft(&repository, "v1.2.0")
        .upload("tool-linux-arm64", large)
        .upload("tool-linux-arm64.zip", zip("tool", &program(AMD64)))
        .upload("metadata.yaml.sha512", sha512(b"other"))
        .publish();
    for token in [String::new(), world.sim.user_token(MAINTAINER)] {
        world.token = token;
        let run = world.undraft("verify frogs/pond --tag v1.2.0 --format json");
        let report: undraft_policies::Report = serde_json::from_str(&run.stdout).unwrap();
        let codes: Vec<_> = report.findings().map(|each| each.code.as_str()).collect();
        assert_eq!(codes, [MISMATCH, WRONG, WRONG].concat());
    }
}
