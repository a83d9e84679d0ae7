//! Small releases, each with what real clusterctl did with it on a real API server.

use std::fs;

use serde::Deserialize;
use undraft_policies::{Report, Verdict};

use super::{corpus, folder, names};

#[derive(Deserialize)]
struct Case {
    tag: String,
    previous_tag: Option<String>,
    right: Right,
    needs_api_server: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Right {
    Passes,
    Fails,
    Flagged,
}

fn verify(name: &str) -> (Case, Report) {
    let path = format!("verdicts/{name}");
    let json = fs::read(corpus(&path).join("case.json")).unwrap();
    let case: Case = serde_json::from_slice(&json).unwrap();
    let mut release = folder(&path, &case.tag);
    if let Some(tag) = &case.previous_tag {
        release = release.after(folder(&format!("{path}/previous"), tag));
    }
    (case, release.report())
}

/// `docs/checks.md` gives these figures.
#[test]
#[ignore = "needs the corpus"]
fn verify_agrees_with_clusterctl_where_no_api_server_is_needed() {
    let names = names("verdicts");
    let mut decidable = 0;
    let mut wrong = Vec::new();
    for name in &names {
        let (case, report) = verify(name);
        let is_right = match case.right {
            Right::Passes => report.verdict == Verdict::Pass,
            Right::Fails => report.verdict == Verdict::Fail,
            Right::Flagged => report.findings().next().is_some(),
        };
        if !case.needs_api_server {
            decidable += 1;
        }
        if !is_right && (!case.needs_api_server || case.right == Right::Passes) {
            wrong.push(name);
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert_eq!((decidable, names.len()), (151, 203));
}
