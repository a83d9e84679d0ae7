//! A thin client, and the world that most tests start from.

use bytes::Bytes;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use undraft_sim::{Repository, Sim};

pub(crate) const IMAGE: &str = "registry.k8s.io/example/controller:v1.0.0";

pub(crate) const COMPONENTS: (&str, &str) = (
    "infrastructure-components.yaml",
    "kind: Namespace\n---\nkind: Deployment\nspec:\n  template:\n    spec:\n      containers:\n      \
     - image: ${IMAGE:=registry.k8s.io/example/controller:v1.0.0}\n",
);

pub(crate) const METADATA: (&str, &str) = (
    "metadata.yaml",
    "releaseSeries:\n- {major: 1, minor: 0, contract: v1beta1}\n",
);

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) json: Value,
    pub(crate) body: Bytes,
    headers: HeaderMap,
}

impl Answer {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// One field of each item of a list.
    pub(crate) fn each(&self, field: &str) -> Value {
        self.json
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item[field].clone())
            .collect()
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    /// What a path that does not start with a slash is relative to.
    repository_url: String,
    api_url: String,
    headers: HeaderMap,
}

/// `example/provider` with an empty policy, and a client with the App's installation token.
pub(crate) async fn provider() -> (Sim, Repository, Client) {
    provider_in(Sim::start()).await
}

pub(crate) async fn provider_in(sim: Sim) -> (Sim, Repository, Client) {
    let repository = sim.add_repository("example/provider");
    repository.set_policy("");
    let client = Client::installation(&sim).await;
    (sim, repository, client)
}

impl Client {
    pub(crate) fn anonymous(sim: &Sim) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .user_agent("test");
        Self {
            http: http
                .redirect(reqwest::redirect::Policy::none())
                .build()
                .unwrap(),
            repository_url: format!("{}/repos/example/provider", sim.api_url()),
            api_url: sim.api_url(),
            headers: HeaderMap::new(),
        }
    }

    /// For a repository on github.com itself.
    pub(crate) fn on_github(repository: &str, token: &str) -> Self {
        let http = reqwest::Client::builder()
            .user_agent("undraft-tests")
            .redirect(reqwest::redirect::Policy::none());
        let api_url = "https://api.github.com".to_owned();
        let repository_url = format!("{api_url}/repos/{repository}");
        Self {
            http: http.build().unwrap(),
            repository_url,
            api_url,
            headers: HeaderMap::new(),
        }
        .with_token(token)
    }

    pub(crate) fn app(sim: &Sim, lifetime: i64) -> Self {
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({"iss": sim.app_id(), "iat": now - 60, "exp": now + lifetime});
        let key = EncodingKey::from_rsa_pem(sim.private_key_pem().as_bytes()).unwrap();
        Self::anonymous(sim).with_token(
            &jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).unwrap(),
        )
    }

    pub(crate) async fn installation(sim: &Sim) -> Self {
        Self::anonymous(sim).with_token(
            Self::mint(sim, json!({})).await.json["token"]
                .as_str()
                .unwrap(),
        )
    }

    pub(crate) async fn mint(sim: &Sim, narrowing: Value) -> Answer {
        let path = format!(
            "/app/installations/{}/access_tokens",
            sim.installation("example").id()
        );
        Self::app(sim, 540).post(&path, narrowing).await
    }

    pub(crate) fn with_token(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub(crate) fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, value.parse().unwrap());
        client
    }

    pub(crate) async fn send(&self, method: &str, path: &str, body: String) -> Answer {
        let url = match path {
            _ if path.starts_with("http://") || path.starts_with("https://") => path.to_owned(),
            _ if path.starts_with('/') => format!("{}{path}", self.api_url),
            _ => format!("{}/{path}", self.repository_url),
        };
        let request = self
            .http
            .request(method.parse().unwrap(), url)
            .headers(self.headers.clone())
            .body(body);
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = response.bytes().await.unwrap();
        Answer {
            status,
            json: serde_json::from_slice(&body).unwrap_or_default(),
            body,
            headers,
        }
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, String::new()).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, String::new()).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string()).await
    }

    pub(crate) async fn patch(&self, path: &str, body: Value) -> Answer {
        self.send("PATCH", path, body.to_string()).await
    }

    pub(crate) async fn draft(&self, tag: &str) -> Answer {
        self.post("releases", json!({"tag_name": tag, "draft": true}))
            .await
    }

    pub(crate) async fn upload(&self, release: u64, name: &str, content: &str) -> Answer {
        let release = self.get(&format!("releases/{release}")).await;
        let url = release.json["upload_url"]
            .as_str()
            .unwrap()
            .replace("{?name,label}", &format!("?name={name}"));
        self.with("content-type", "text/plain")
            .send("POST", &url, content.to_owned())
            .await
    }

    pub(crate) async fn publish(&self, release: u64, tag: &str) -> Answer {
        self.patch(
            &format!("releases/{release}"),
            json!({"tag_name": tag, "draft": false}),
        )
        .await
    }
}
