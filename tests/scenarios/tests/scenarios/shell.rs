//! A maintainer's shell: an empty folder, a token, and the real program pointed at a simulator on the real clock.

use std::{
    ffi::OsStr,
    path::PathBuf,
    process::{Command, Output},
};

use tempfile::TempDir;
use undraft_scenarios::{Server, provider};
use undraft_sim::{ClockMode, MAINTAINER, Options, Repository, Sim};

pub(crate) struct Shell {
    pub(crate) sim: Sim,
    /// The App is not installed on it.
    pub(crate) repository: Repository,
    folder: TempDir,
}

pub(crate) struct Run {
    code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Shell {
    pub(crate) fn new() -> Self {
        let sim = Sim::start_with(Options {
            clock: ClockMode::Real,
            ..Options::default()
        });
        let repository = sim.add_repository_without_app(provider::REPOSITORY);
        repository.commit("main", &[("OWNERS", provider::OWNERS)]);
        Self {
            sim,
            repository,
            folder: TempDir::new().expect("a temporary folder"),
        }
    }

    /// In the world of a story, where the App is at work too.
    pub(crate) fn beside(story: &undraft_scenarios::Story) -> Self {
        Self {
            sim: story.sim.clone(),
            repository: story.repository.clone(),
            folder: TempDir::new().expect("a temporary folder"),
        }
    }

    /// For a story that makes a draft and does not want to wait until GitHub lists it.
    pub(crate) fn without_list_lag(&self) {
        self.sim
            .set_switches(|switches| switches.list_lag = std::time::Duration::ZERO);
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).expect("the file was written")
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).with_file_name("")).expect("a writable folder");
        std::fs::write(self.path(name), content).expect("a writable folder");
    }

    /// Sees none of the user's settings, credentials or proxies.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("HOME", self.folder.path());
        command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        command
            .env("GITHUB_API_URL", self.sim.api_url())
            .env("GITHUB_TOKEN", self.sim.user_token(MAINTAINER));
        command
            .env("UNDRAFT_GITHUB__API_URL", self.sim.api_url())
            .env("UNDRAFT_GO_PROXY", self.sim.go_proxy_url());
        command
    }

    pub(crate) fn mirrors(&self) -> Vec<String> {
        self.sim
            .mirrors()
            .iter()
            .map(|(host, url)| format!("{host}={url}"))
            .collect()
    }

    pub(crate) fn undraft(&self, arguments: &str) -> Run {
        let mut command = self.command(Server::program());
        command.args(arguments.split_whitespace());
        if ["init", "publish", "verify"]
            .iter()
            .any(|name| arguments.starts_with(name))
        {
            command.args(
                self.mirrors()
                    .iter()
                    .flat_map(|mirror| ["--mirror", mirror]),
            );
        }
        Run::of(&mut command)
    }

    /// Tags `main`, and finishes the workflow with the provider's files as its artifact.
    pub(crate) fn tag_and_build(&self, tag: &str) {
        self.repository.push_tag(tag, "main");
        self.repository
            .start_run("release.yaml", tag)
            .add_artifact("release-assets", &provider::files(tag))
            .succeed();
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let Output {
            status,
            stdout,
            stderr,
        } = command.output().expect("the program starts");
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self {
            code: status.code(),
            stdout: text(stdout),
            stderr: text(stderr),
        }
    }

    /// Requires this exit code, and each of these texts on either stream.
    #[track_caller]
    pub(crate) fn ends(self, code: i32, saying: &[&str]) -> Self {
        let all = format!("{}{}", self.stderr, self.stdout);
        assert_eq!(self.code, Some(code), "{all}");
        for text in saying {
            assert!(all.contains(text), "no {text:?} in:\n{all}");
        }
        self
    }
}

#[test]
fn there_are_completions_a_version_and_examples() {
    let shell = Shell::new();
    shell
        .undraft("completions bash")
        .ends(0, &["complete -F _undraft", "--dry-run"]);
    shell.undraft("--version").ends(0, &["undraft 0."]);
    for command in [
        "",
        "init",
        "serve",
        "doctor",
        "verify",
        "publish",
        "promote",
        "completions",
    ] {
        shell
            .undraft(&format!("{command} --help"))
            .ends(0, &["Example"]);
    }
}

#[test]
fn no_color_wins_over_a_forced_colour() {
    let shell = Shell::new();
    let has_colour = |no_color| {
        let mut command = shell.command(Server::program());
        Run::of(
            command
                .arg("doctor")
                .env("CLICOLOR_FORCE", "1")
                .env("NO_COLOR", no_color),
        )
        .stdout
        .contains('\x1b')
    };
    assert_eq!((has_colour(""), has_colour("1")), (true, false));
}
