//! `cargo demo`, as a newcomer runs it.

use std::process::{Command, Stdio};

use undraft_scenarios::provider;

fn demo(arguments: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_demo"))
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn it_refuses_promotes_and_publishes() {
    let (code, text) = demo(&[]);
    assert_eq!(code, Some(0), "{text}");
    for told in [
        "drafts the release",
        "is waiting",
        "clusterctl upgrade fails",
        "opens the promotion",
        "publishes the release",
    ] {
        assert!(text.contains(told), "{told}:\n{text}");
    }
}

#[test]
fn in_tag_last_the_window_is_one_call() {
    let (code, text) = demo(&["--flow", "tag-last"]);
    assert!(
        code == Some(0)
            && text.contains("from tag to publication: 100ms")
            && !text.contains("fails"),
        "{text}"
    );
}

#[test]
fn a_folder_that_is_broken_is_not_published() {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in provider::files("v1.0.0") {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let release = |tag| demo(&["--from", folder.path().to_str().unwrap(), "--tag", tag]);
    assert_eq!(release("v1.0.0").0, Some(0));
    let (code, text) = release("v1.1.0");
    assert!(
        code == Some(1) && text.contains("metadata.series-missing"),
        "{text}"
    );
}
