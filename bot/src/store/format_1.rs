//! Converting the JSON of database format 1, which SQL cannot do alike on SQLite and Postgres.
//! Nothing else reads that shape.

use anyhow::Context;
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use undraft_workflows::{ReleaseState, RepositoryState};

use super::Store;

impl Store {
    /// Does nothing unless the migration has asked for it. All rows change in one transaction.
    pub(super) async fn convert_format_1(&self) -> anyhow::Result<()> {
        let mut transaction = self.pool.begin().await?;
        let claim = sqlx::query("DELETE FROM conversions WHERE format = 1");
        if claim.execute(&mut transaction).await?.rows_affected() == 0 {
            return Ok(());
        }

        let select = sqlx::query_as::<_, (i64, String)>("SELECT id, ledger FROM repositories");
        for (id, old) in select.fetch_all(&mut transaction).await? {
            let update = sqlx::query("UPDATE repositories SET ledger = $1 WHERE id = $2");
            let new = convert::<RepositoryState>(&old, repository);
            update.bind(new).bind(id).execute(&mut transaction).await?;
        }
        let select = sqlx::query_as::<_, (i64, String, String)>(
            "SELECT repository, tag, record FROM releases",
        );
        for (id, tag, old) in select.fetch_all(&mut transaction).await? {
            let update =
                sqlx::query("UPDATE releases SET record = $1 WHERE repository = $2 AND tag = $3");
            let new = convert::<ReleaseState>(&old, release);
            update
                .bind(new)
                .bind(id)
                .bind(tag)
                .execute(&mut transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}

/// A damaged row keeps its text and still does not parse, so it stays its own repository's trouble.
fn convert<T: Serialize + DeserializeOwned>(old: &str, reshape: fn(&Value) -> Value) -> String {
    let converted = || {
        let old: Map<String, Value> = serde_json::from_str(old)?;
        let new: T = serde_json::from_value(reshape(&old.into()))?;
        serde_json::to_string(&new).context("it cannot be written")
    };
    converted().unwrap_or_else(|error| {
        tracing::warn!("a damaged row of the database is left unconverted: {error:#}");
        format!("damaged: {old}")
    })
}

fn repository(old: &Value) -> Value {
    let baseline = &old["baseline"];
    let phase = if baseline.is_null() {
        json!("Unseen")
    } else {
        json!({ "Managed": {
            "baseline": {
                "since": baseline["since"],
                "policy_since": baseline["since"],
                "tags": baseline["tags"],
                "drafts": baseline["drafts"],
                "history_listed": true,
                "shapes_told": [],
                "low_tags": [],
            },
            "policy": old["policy"],
            "policy_reported": old["policy_reported"],
            "put_off": items(&old["put_off"]),
            "scanned": baseline["scanned"],
            "pulls_to_check": items(&old["pulls_to_check"]),
            "checked": old["checked"],
            "audit": old["audit"],
            "next_audit": old["next_audit"],
        }})
    };
    json!({
        "phase": phase,
        "in_advance": each_value(&old["early"], |early| json!([decisions(early), items(&early["log"])])),
        "strangers_answered": items(&old["small_talk"]),
        "write_pending_until": old["unsettled_until"],
    })
}

fn release(old: &Value) -> Value {
    let build = &old["build"];
    let staging_branch = if !build["stale_branch"].is_null() {
        json!({ "LeftOver": build["stale_branch"] })
    } else if build["branch_removed"] == true {
        json!("Removed")
    } else if !build["staged"].is_null() {
        json!({ "Pushed": build["staged"] })
    } else {
        json!("Awaited")
    };
    json!({
        "tag": old["tag"],
        "commit": old["commit"],
        "origin": old["origin"],
        "began": old["began"],
        "phase": phase(old),
        "draft": old["draft"],
        "staging_branch": staging_branch,
        "promotion": old["promotion"],
        "shown": old["shown"],
        // They were kept under their wording. Each is tried again, and noted again if it fails.
        "failures": { "writes": [], "overtaken": 0 },
        "events": old["decisions"]["log"],
        "waits": items(&old["waits"]).iter().map(wait).collect::<Value>(),
        "report": old["report"],
        "next_look": if old["finished"] == true { "Never" } else { "NextPass" },
    })
}

fn phase(old: &Value) -> Value {
    let published = &old["published"];
    let build = &old["build"];
    let assets = each_value(&old["fingerprint"]["assets"], Value::clone);
    if !published.is_null() {
        let verification = if published["verified"] == true {
            json!({ "Passed": { "assets": assets, "downloads": published["downloads"] } })
        } else {
            let waived = old["decisions"]["waivers"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys);
            json!({ "Pending": { "waived": waived.collect::<Vec<_>>() } })
        };
        json!({ "Published": {
            "tagged": old["tagged"],
            "at": published["at"],
            "url": published["url"],
            "run": build["run"],
            "verification": verification,
        }})
    } else if old["abandoned"] == true {
        json!({ "Abandoned": {
            "tagged": old["tagged"],
            "hold": statement(&old["decisions"]["hold"]),
            "last_run": build["run"].as_u64().or(build["spent_run"].as_u64()),
        }})
    } else if old["history"] == "Release" && old["decisions"]["approval"].is_null() {
        json!({ "Dormant": work(old) })
    } else if old["draft"]["publishing"] == true {
        json!({ "Publishing": { "work": work(old), "assets": assets } })
    } else {
        json!({ "Preparing": work(old) })
    }
}

fn work(old: &Value) -> Value {
    let build = &old["build"];
    let tagging = if old["tagged"].is_null() {
        json!({ "Pending": { "object": build["tag_object"], "release_branch": build["release_branch"] } })
    } else {
        json!({ "Seen": old["tagged"] })
    };
    let age = match old["history"].as_str() {
        Some("None") => "New",
        Some("Draft") => "OldDraft",
        _ => "OldRelease",
    };
    let snapshots_shown =
        snapshot(&old["fingerprint"]).map(|snapshot| json!([old["began"], snapshot]));
    json!({
        "tagging": tagging,
        "age": age,
        "decisions": decisions(&old["decisions"]),
        "build": {
            "notes_commits": Vec::from_iter(build["notes_commit"].as_str()),
            "run": build["run"],
            "spent_run": build["spent_run"],
            "unpacked": build["unpacked"],
            "dispatches": build["dispatches"],
            "restarted": build["restarted"],
            "assets_seen": old["draft"]["assets_seen"],
        },
        "snapshots_shown": Vec::from_iter(snapshots_shown),
    })
}

fn decisions(old: &Value) -> Value {
    let approval = old["approval"].as_object().map(|_| {
        let approval = &old["approval"];
        // Only the log has its time.
        let logged = items(&old["log"])
            .iter()
            .rfind(|event| event["what"] == "approved it");
        let at = logged.map_or(json!(Timestamp::UNIX_EPOCH), |event| event["at"].clone());
        let coverage = snapshot(&approval["covers"])
            .map_or(json!("InAdvance"), |snapshot| json!({ "Shown": snapshot }));
        json!({ "given": given(&approval["by"], &at), "coverage": coverage })
    });
    json!({ "hold": statement(&old["hold"]), "approval": approval, "waivers": each_value(&old["waivers"], statement) })
}

fn statement(old: &Value) -> Value {
    if old.is_null() {
        return Value::Null;
    }
    json!({ "given": given(&old["by"], &old["at"]), "reason": old["reason"] })
}

/// The time is when the bot read the comment, so it says nothing about the order of comments.
fn given(by: &Value, at: &Value) -> Value {
    json!({ "by": by, "at": at, "position": [0, 0] })
}

fn snapshot(fingerprint: &Value) -> Option<Value> {
    let has_assets = !fingerprint["assets"].as_object()?.is_empty();
    Some(json!({ "fingerprint": fingerprint, "built": has_assets, "doubts": [] }))
}

fn wait(old: &Value) -> Value {
    let reason = &old["wait"];
    let cause = match reason["key"].as_str().unwrap_or_default() {
        "outage" => json!("Outage"),
        "refused" => json!("RefusedWrite"),
        "ignored" => json!("Ignored"),
        "hold" => json!("Hold"),
        "stale-assets" => json!("StaleAssets"),
        "task" => json!("Task"),
        "approval" => json!("Approval"),
        "report-only" => json!("ReportOnly"),
        "push-tag" => json!("PushTag"),
        "published-broken" => json!("PublishedBroken"),
        "downloads" => json!("Downloads"),
        code => json!({ "Finding": code }),
    };
    let urgency = match reason["alarm"].as_bool() {
        Some(true) if cause == "PushTag" => "Prompt",
        Some(true) => "Fault",
        _ => "Routine",
    };
    json!({
        "reason": {
            "cause": cause,
            "what": reason["what"],
            "how": reason["how"],
            "who": reason["who"],
            "people": reason["people"],
            "urgency": urgency,
        },
        "since": old["since"],
        "until": old["until"],
        "reminders": old["reminders"],
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn each_value(object: &Value, convert: impl Fn(&Value) -> Value) -> Value {
    let entries = object.as_object().into_iter().flatten();
    entries
        .map(|(key, value)| (key.clone(), convert(value)))
        .collect::<Map<_, _>>()
        .into()
}
