//! Deliveries that the simulator would not send.

use aws_lc_rs::hmac;
use undraft_sim::Webhook;

/// A JSON delivery with a new id, whatever `body` holds.
pub fn signed(secret: &str, event: &str, body: impl Into<Vec<u8>>) -> Webhook {
    let body = body.into();
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &body);
    let headers = vec![
        ("content-type", "application/json".to_owned()),
        ("x-github-event", event.to_owned()),
        ("x-github-delivery", format!("{:032x}", fastrand::u128(..))),
        (
            "x-hub-signature-256",
            format!("sha256={}", hex::encode(signature)),
        ),
    ];
    Webhook {
        id: 0,
        event: "custom",
        action: None,
        headers,
        body: body.into(),
    }
}

/// The same delivery with one header replaced, or without it.
pub fn with_header(webhook: &Webhook, name: &'static str, value: Option<&str>) -> Webhook {
    let mut webhook = webhook.clone();
    webhook.headers.retain(|(other, _)| *other != name);
    webhook
        .headers
        .extend(value.map(|value| (name, value.to_owned())));
    webhook
}
