//! `templates/local-tag.sh`, with real git.

use std::{path::Path, process::Command};

fn run(folder: &Path, program: &str, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .args(arguments)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    }
}

#[test]
#[ignore = "needs git"]
fn git_describe_gives_the_version_and_nothing_is_pushed() {
    let folder = tempfile::tempdir().unwrap();
    let (origin, clone) = (folder.path().join("origin"), folder.path().join("clone"));
    let git = |at: &Path, line: &str| {
        let identity = [
            "-c",
            "user.name=maintainer",
            "-c",
            "user.email=maintainer@example.com",
        ];
        run(
            at,
            "git",
            &identity
                .into_iter()
                .chain(line.split(' '))
                .collect::<Vec<_>>(),
        )
        .unwrap()
    };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/templates/local-tag.sh");
    let stamp = |reference| {
        run(&clone, "sh", &[script, reference]).map(|_| git(&clone, "describe --abbrev=0"))
    };
    git(folder.path(), "init --initial-branch=main origin");
    for line in [
        "commit --allow-empty -m one",
        "tag -a v1.0.0 -m v1.0.0",
        "commit --allow-empty -m two",
        "tag -a v1.1.0-rc.0 -m rc",
        "branch v1.1.0",
    ] {
        git(&origin, line);
    }
    git(folder.path(), "clone --branch v1.1.0 origin clone");

    assert_eq!(stamp("main").unwrap(), "v1.1.0-rc.0");
    assert_eq!(stamp("v1.1.0; echo").unwrap(), "v1.1.0-rc.0");
    assert_eq!(stamp("v1.1.0").unwrap(), "v1.1.0");
    assert_eq!(
        stamp("v1.1.0").unwrap(),
        "v1.1.0",
        "as when the final tag starts the build again"
    );
    assert_eq!(
        (
            git(&clone, "cat-file -t refs/tags/v1.1.0"),
            git(&clone, "describe --tags")
        ),
        ("tag".into(), "v1.1.0".into())
    );
    assert!(stamp("v1.0.0").unwrap_err().contains("another commit"));
    assert_eq!(git(&origin, "tag"), "v1.0.0\nv1.1.0-rc.0");
}
