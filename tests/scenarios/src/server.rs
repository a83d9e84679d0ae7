//! A real `undraft serve` process.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, mpsc},
    time::{Duration, Instant},
};

/// Killed when it is dropped.
pub struct Server {
    process: Child,
    pub url: String,
    log: Arc<Mutex<String>>,
}

impl Server {
    /// Starts `program` and waits until it listens.
    pub fn start(
        program: &Path,
        config: &Path,
        environment: &[(&str, &str)],
    ) -> Result<Self, String> {
        let mut command = Command::new(program);
        command
            .arg("serve")
            .arg("--config")
            .arg(config)
            .env_remove("RUST_LOG")
            .envs(environment.iter().copied());
        let mut process = command
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| format!("{}: {error}", program.display()))?;

        let (log, (listening, address)) = (Arc::new(Mutex::new(String::new())), mpsc::channel());
        let (lines, kept) = (
            BufReader::new(process.stderr.take().expect("a pipe")).lines(),
            log.clone(),
        );
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                kept.lock().expect("the log").extend([&line, "\n"]);
                if let Some((_, url)) = line.split_once("listening on ") {
                    listening
                        .send(url.split('"').next().unwrap_or_default().to_owned())
                        .ok();
                }
            }
        });
        let mut server = Self {
            process,
            url: String::new(),
            log,
        };
        server.url = address
            .recv_timeout(Duration::from_mins(1))
            .map_err(|_| server.log())?;
        Ok(server)
    }

    /// The `undraft` that was built beside the running test or benchmark.
    pub fn program() -> PathBuf {
        let this = std::env::current_exe().expect("the path of this program");
        let mut beside = this
            .ancestors()
            .take(3)
            .map(|folder| folder.with_file_name("undraft"));
        beside
            .find(|path| path.is_file())
            .expect("undraft is built: run `cargo build`, or test with --workspace")
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn log(&self) -> String {
        self.log.lock().expect("the log").clone()
    }

    /// Sends a signal such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh")
            .args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()])
            .status();
        assert!(
            sent.is_ok_and(|status| status.success()),
            "cannot send {name}"
        );
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.process.wait().expect("the process was started")
    }

    /// A real process runs on the real clock, so this polls. Returns how long it took.
    #[track_caller]
    pub fn eventually(&self, what: &str, limit: Duration, is_so: impl Fn() -> bool) -> Duration {
        let start = Instant::now();
        while !is_so() {
            assert!(
                start.elapsed() < limit,
                "not after {limit:?}: {what}\n{}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(25));
        }
        start.elapsed()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
