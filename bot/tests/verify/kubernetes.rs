//! A real kube-apiserver with its etcd, on loopback. It has no nodes and no controllers.

use std::{
    fs::{self, File},
    net::TcpListener,
    process::Child,
    time::{Duration, Instant},
};

use undraft_sim::Sim;

use crate::workspace::{Run, Workspace};

pub(crate) struct Cluster {
    /// Where commands run. It holds `.kube/config`, so kubectl and helm find the cluster.
    pub(crate) workspace: Workspace,
    processes: Vec<Child>,
}

impl Cluster {
    pub(crate) fn start() -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [client, peer, api] = listeners.map(|listener| listener.local_addr().unwrap());
        let mut cluster = Self {
            workspace: Workspace::new(),
            processes: Vec::new(),
        };
        let workspace = &cluster.workspace;
        workspace.write("tokens.csv", "test-token,admin,1,system:masters\n");
        // Any RSA key will do.
        workspace.write("accounts.pem", &Sim::start().private_key_pem());
        let config = format!(
            "apiVersion: v1
kind: Config
current-context: test
contexts: [{{name: test, context: {{cluster: test, user: admin}}}}]
clusters: [{{name: test, cluster: {{server: 'https://{api}', certificate-authority: ../certificates/apiserver.crt}}}}]
users: [{{name: admin, user: {{token: test-token}}}}]
"
        );
        workspace.write(".kube/config", &config);
        cluster.spawn(
            "etcd",
            &format!(
                "--data-dir etcd --listen-client-urls http://{client} --advertise-client-urls http://{client}
                 --listen-peer-urls http://{peer} --initial-advertise-peer-urls http://{peer}
                 --initial-cluster default=http://{peer}"
            ),
        );
        cluster.spawn(
            "kube-apiserver",
            &format!(
                "--etcd-servers=http://{client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
                 --secure-port={} --cert-dir=certificates --endpoint-reconciler-type=none
                 --service-account-key-file=accounts.pem --service-account-signing-key-file=accounts.pem
                 --service-account-issuer=https://localhost --token-auth-file=tokens.csv --authorization-mode=RBAC
                 --service-cluster-ip-range=10.0.0.0/24",
                api.port()
            ),
        );
        cluster.await_readiness();
        cluster
    }

    /// Requires success, and gives the output.
    #[track_caller]
    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        let run = self.try_kubectl(arguments);
        assert_eq!(run.code, 0, "kubectl {arguments}: {}", run.stderr);
        run.stdout
    }

    fn try_kubectl(&self, arguments: &str) -> Run {
        let mut command = self.workspace.command("kubectl");
        Run::of(
            command
                .arg("--kubeconfig=.kube/config")
                .args(arguments.split_whitespace()),
        )
    }

    fn spawn(&mut self, program: &str, arguments: &str) {
        let log = File::create(self.workspace.path(&format!("{program}.log"))).unwrap();
        let mut command = self.workspace.command(program);
        command
            .args(arguments.split_whitespace())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        self.processes.push(
            command
                .spawn()
                .unwrap_or_else(|error| panic!("cannot start {program}: {error}")),
        );
    }

    /// Real programs have no clock that a test could move.
    fn await_readiness(&mut self) {
        let deadline = Instant::now() + Duration::from_mins(2);
        while self
            .try_kubectl("get --raw /readyz --request-timeout 5s")
            .code
            != 0
        {
            let are_alive = self
                .processes
                .iter_mut()
                .all(|process| process.try_wait().unwrap().is_none());
            let logs = || {
                ["etcd.log", "kube-apiserver.log"]
                    .map(|log| fs::read_to_string(self.workspace.path(log)).unwrap())
            };
            assert!(
                are_alive && Instant::now() < deadline,
                "the cluster did not start:\n{}",
                logs().concat()
            );
            std::thread::sleep(Duration::from_millis(300));
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for process in self.processes.iter_mut().rev() {
            process.kill().and_then(|()| process.wait()).ok();
        }
    }
}
