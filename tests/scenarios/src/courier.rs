//! Delivers webhooks in the middle of a pass, while the bot waits for one of its calls.

use std::{convert::Infallible, sync::mpsc::sync_channel};

use axum::{Router, body::Body, http::Request};
use tokio::sync::mpsc;
use tower::ServiceExt;
use undraft_sim::{Sim, Webhook};

type Receipt = std::sync::mpsc::SyncSender<()>;

#[derive(Clone)]
pub struct Courier(mpsc::UnboundedSender<Receipt>);

pub(crate) struct Orders(mpsc::UnboundedReceiver<Receipt>);

pub(crate) fn new() -> (Courier, Orders) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Courier(sender), Orders(receiver))
}

impl Courier {
    /// For a hook of [`Sim::before`]. Returns once the bot has answered every webhook that is due.
    pub fn deliver(&self) {
        let (receipt, delivered) = sync_channel(1);
        if self.0.send(receipt).is_ok() {
            tokio::task::block_in_place(|| delivered.recv().ok());
        }
    }
}

impl Orders {
    pub(crate) async fn carry_out(&mut self, sim: &Sim, router: Router) -> Infallible {
        while let Some(receipt) = self.0.recv().await {
            for webhook in sim.take_webhooks() {
                let Ok(answer) = router.clone().oneshot(request(&webhook)).await;
                assert!(answer.status().is_success(), "the bot refused a webhook");
            }
            receipt.send(()).ok();
        }
        std::future::pending().await
    }
}

pub(crate) fn request(webhook: &Webhook) -> Request<Body> {
    let mut request = Request::post("/webhook");
    for (name, value) in &webhook.headers {
        request = request.header(*name, value);
    }
    let body = Body::from(webhook.body.clone());
    request.body(body).expect("a request")
}
