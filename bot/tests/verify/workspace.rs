//! A scratch folder with a release in `out`, and the program to run in it.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use tempfile::TempDir;
use undraft_policies::Report;

pub(crate) const IMAGE: &str = "registry.test/pond/controller:v1.2.0";

pub(crate) struct Workspace(TempDir);

pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// A file or folder of the corpus of real releases, which is not part of this repository.
pub(crate) fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("UNDRAFT_CORPUS").expect("UNDRAFT_CORPUS names the corpus"))
        .join(path)
}

impl Workspace {
    pub(crate) fn new() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        workspace.release("out", IMAGE);
        workspace.write("policy.yaml", "");
        workspace
    }

    pub(crate) fn release(&self, folder: &str, image: &str) {
        let metadata = "apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata\nreleaseSeries:\n\
                        - {major: 1, minor: 1, contract: v1beta2}\n- {major: 1, minor: 2, contract: v1beta2}\n";
        // A provider of machines alone needs no cluster template.
        let components = include_str!("../../../policies/tests/gates/components.yaml")
            .replace(IMAGE, image)
            .replace("PondCluster", "PondMachine")
            .replace("pondclusters", "pondmachines");
        self.write(&format!("{folder}/metadata.yaml"), metadata);
        self.write(
            &format!("{folder}/infrastructure-components.yaml"),
            &components,
        );
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// A command that sees none of the user's settings, credentials or proxies.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path());
        command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        command
    }

    pub(crate) fn undraft(&self, arguments: &str) -> Run {
        Run::of(
            self.command(env!("CARGO_BIN_EXE_undraft"))
                .args(arguments.split_whitespace()),
        )
    }

    /// Verifies `out` under `policy.yaml`, and gives each finding's code.
    pub(crate) fn findings(&self, arguments: &str) -> Vec<String> {
        self.report(arguments)
            .findings()
            .map(|finding| finding.code.clone())
            .collect()
    }

    pub(crate) fn report(&self, arguments: &str) -> Report {
        let run = self.undraft(&format!(
            "verify --dir out --tag v1.2.0 --policy policy.yaml --format json {arguments}"
        ));
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no report: {}", run.stderr))
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let Output {
            status,
            stdout,
            stderr,
        } = command
            .output()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: status.code().unwrap(),
            stdout: text(stdout),
            stderr: text(stderr),
        }
    }
}
