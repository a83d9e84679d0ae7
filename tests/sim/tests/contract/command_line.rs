use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

fn command(dir: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_undraft-sim"));
    command
        .current_dir(dir)
        .env_remove("UNDRAFT_SIM_DIR")
        .args(arguments.split(' '))
        .kill_on_drop(true);
    command
}

#[tokio::test]
async fn a_shell_drives_the_simulator_and_the_bot_gets_webhooks() {
    let dir = tempfile::tempdir().unwrap();
    let run = async |arguments: &str| command(dir.path(), arguments).output().await.unwrap();
    assert_eq!(run("state").await.status.code(), Some(2));

    let bot = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let serve = format!("serve --bot-port {}", bot.local_addr().unwrap().port());
    let mut server = command(dir.path(), &serve)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    server.stdout.as_mut().unwrap().read_u8().await.unwrap();
    let config = std::fs::read_to_string(dir.path().join("undraft.toml")).unwrap();
    assert!(config.contains("\"registry.k8s.io\" = \"http://127.0.0.1:"));

    std::fs::write(dir.path().join("file.yaml"), "{}").unwrap();
    for arguments in [
        "add-repository example/provider",
        "commit example/provider .github/undraft.yaml file.yaml",
        "push-tag example/provider v1.0.0",
        "finish-workflow example/provider release.yaml v1.0.0 file.yaml",
        "draft example/provider v1.0.0 file.yaml",
        "push-image gcr.io/staging/controller:v1.0.0",
        "push-image registry.k8s.io/example/controller:v1.0.0 --from gcr.io/staging/controller:v1.0.0",
        "open-issue example/provider Question",
        "comment example/provider 1 Hello --as stranger",
        "fault error-after --method POST --times 2",
        "clear-faults",
    ] {
        assert!(run(arguments).await.status.success(), "{arguments}");
    }
    assert_eq!(
        run("push-tag example/absent v1.0.0").await.stderr,
        b"error: there is no repository example/absent\n"
    );
    let state = String::from_utf8(run("state").await.stdout).unwrap();
    for line in [
        "asset file.yaml: 2 bytes",
        "comment by stranger\n      | Hello",
        "broken promises: 0",
    ] {
        assert!(state.contains(line), "{state}");
    }
    assert_eq!(
        BufReader::new(bot.accept().unwrap().0)
            .lines()
            .next()
            .unwrap()
            .unwrap(),
        "POST /webhook HTTP/1.1"
    );
}
