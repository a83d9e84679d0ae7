//! A docker-registry of its own for one test.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

pub struct DockerRegistry {
    /// As `HOST:PORT`.
    pub address: String,
    process: Child,
    _folder: TempDir,
}

impl DockerRegistry {
    pub fn start() -> Self {
        Self::start_with("store", "")
    }

    /// Two that are given one `store` serve the same images.
    pub fn start_with(store: &str, more_config: &str) -> Self {
        let config = format!(
            "version: 0.1\n\
             storage: {{filesystem: {{rootdirectory: '{store}'}}, delete: {{enabled: true}}}}\n\
             http: {{addr: '127.0.0.1:0'}}\n\
             {more_config}"
        );
        let folder = tempfile::tempdir().expect("a temporary folder");
        fs::write(folder.path().join("registry.yaml"), config).expect("a writable folder");
        let mut process = Command::new("docker-registry")
            .current_dir(folder.path())
            .args(["serve", "registry.yaml"])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .expect("docker-registry is installed");
        let log = BufReader::new(process.stderr.take().expect("a pipe"));
        let mut lines = log.lines().map_while(Result::ok);
        let address = lines.find_map(|line| {
            let (_, rest) = line.split_once("listening on ")?;
            rest.split('"').next().map(String::from)
        });
        // It would block on a full pipe.
        std::thread::spawn(move || lines.count());
        Self {
            address: address.expect("docker-registry listens"),
            process,
            _folder: folder,
        }
    }
}

impl Drop for DockerRegistry {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
