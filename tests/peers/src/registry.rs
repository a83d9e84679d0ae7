//! A docker-registry of its own for one test.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

const CONFIG: &str = "\
version: 0.1
storage: {filesystem: {rootdirectory: store}, delete: {enabled: true}}
http: {addr: '127.0.0.1:0'}
";

pub struct DockerRegistry {
    /// As `HOST:PORT`.
    pub address: String,
    process: Child,
    _folder: TempDir,
}

impl DockerRegistry {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        fs::write(folder.path().join("registry.yaml"), CONFIG).expect("a writable folder");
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
