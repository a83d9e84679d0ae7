//! One pass over one repository: read the policy, take in new tags and commands, and move each release on.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use undraft_policies::{
    Digest, ImageReference, Policy, Tag,
    policy::{self, PolicyError},
};
use undraft_workflows::{
    Baseline, Ledger, Record,
    record::{History, Origin},
    wording::checks,
};

use super::{Engine, errand::Mandate};
use crate::{
    execute,
    github::{self, Repository},
    observe::{Listing, activity::Depth},
    services::Site,
    store::Claim,
};

/// How soon a repository with nothing under way is looked at again, for the webhooks that never came.
const IDLE: SignedDuration = SignedDuration::from_mins(5);
/// A missing policy costs quota at each look, which an unchanged one does not.
const WITHOUT_POLICY: SignedDuration = SignedDuration::from_mins(15);
/// How long GitHub's lists may take to show a write.
const LIST_LAG: SignedDuration = SignedDuration::from_secs(20);

pub(super) struct Pass<'a> {
    pub(super) engine: &'a Engine,
    pub(super) claim: &'a Claim,
    pub(super) mandate: Mandate,
    pub(super) site: Site<'a>,
    pub(super) ledger: Ledger,
    pub(super) records: BTreeMap<Tag, Record>,
    /// Nothing before it is needed, and after a write has outdated it.
    pub(super) listing: Option<Listing>,
    /// When the next pass is due.
    pub(super) wake: Timestamp,
    pub(super) watches: Vec<ImageReference>,
}

/// Returns when the next pass is due.
pub(super) async fn run(engine: &Engine, claim: &Claim) -> anyhow::Result<Timestamp> {
    let ledger = claim.ledger()?;
    if let Some(until) = ledger.unsettled_until.filter(|until| engine.now() < *until) {
        return Ok(until);
    }
    let app = engine.app()?;
    let github = app.client(claim.installation)?.fenced(claim.fence());
    let site = Site {
        services: &engine.services,
        repository: Repository::by_id(github, claim.about.id, &app.login().await?),
        about: claim.about.clone(),
        policy: Policy::default(),
        fence: Some(claim.fence()),
    };
    let records = engine.store.unfinished_records(claim.about.id).await?;
    let mut pass = Pass { records, ..Pass::new(engine, claim, site, ledger) };

    let before = pass.ledger.clone();
    pass.ledger.unsettled_until = None;
    pass.run().await?;
    if pass.ledger != before {
        pass.save(None).await?;
    }
    engine.store.watch(claim, &pass.watches, engine.now()).await?;
    Ok(pass.wake)
}

impl<'a> Pass<'a> {
    pub(super) fn new(engine: &'a Engine, claim: &'a Claim, site: Site<'a>, ledger: Ledger) -> Self {
        let (records, wake) = (BTreeMap::new(), engine.now() + IDLE);
        Self { engine, claim, mandate: Mandate::App, site, ledger, records, listing: None, wake, watches: Vec::new() }
    }

    async fn run(&mut self) -> anyhow::Result<()> {
        let Some(text) = self.site.repository.file(policy::PATH).await? else { return self.without_policy().await };
        self.ledger.policy = Some(text.to_string());
        match Policy::parse(&text) {
            Ok(policy) => self.site.policy = policy,
            Err(error) => return self.with_broken_policy(&text, &error).await,
        }

        let tags = self.site.repository.tags().await?;
        self.take_in_history(&tags).await?;
        self.take_in_tags(tags).await?;
        let pulls = self.take_in_comments(Depth::Routine).await?;
        self.decide_commands().await?;

        // A release that was cut off between its tag and its publication goes first.
        let now = self.site.now();
        let due = self.records.values().filter(|record| record.needs_look(now));
        let mut due: Vec<_> = due.map(|record| (!record.draft.publishing, record.tag.clone())).collect();
        due.sort();
        let mut outcome = Ok(());
        for (_, tag) in due {
            // One release's trouble does not hold up the next, unless a write of unknown outcome is in the air.
            if self.ledger.unsettled_until.is_none() {
                outcome = outcome.and(self.advance(&tag).await);
            }
        }
        if self.ledger.unsettled_until.is_none() {
            outcome = outcome.and(self.answer_commands().await);
        }
        outcome?;
        self.check_pulls(pulls).await?;
        self.audit_if_due().await;
        Ok(())
    }

    /// Draws the line between history and the bot's own time, the first time that the policy is read.
    async fn take_in_history(&mut self, tags: &github::Tags) -> anyhow::Result<()> {
        if self.ledger.baseline.is_some() {
            return Ok(());
        }
        let (now, releases) = (self.site.now(), self.site.repository.releases().await?);
        let baseline = Baseline::new(now, tags.versions(), &releases);
        let mut found: Vec<_> = baseline
            .interrupted(&self.site.policy, &releases)
            .into_iter()
            .map(|(tag, commit)| (tag, commit, Origin::TagLast))
            .collect();
        for tag in baseline.unfinished(&self.site.policy, &releases) {
            found.extend(self.site.repository.commit_of(tags, &tag).await?.map(|commit| (tag, commit, Origin::Tag)));
        }
        let known = self.engine.store.all_records(self.claim.about.id).await?;
        for (tag, commit, origin) in found.into_iter().filter(|(tag, ..)| !known.contains_key(tag)) {
            self.records.insert(tag.clone(), Record::inherited(tag, commit, origin, now));
        }
        self.ledger.baseline = Some(baseline);
        self.engine.store.save(self.claim, &self.ledger, &self.records.values().collect::<Vec<_>>()).await
    }

    /// Pins the commit of each new tag, and gives it its draft before anything else is read.
    async fn take_in_tags(&mut self, tags: github::Tags) -> anyhow::Result<()> {
        let Some(baseline) = &self.ledger.baseline else { return Ok(()) };
        let new: Vec<_> = tags.versions().difference(&baseline.tags).cloned().collect();
        let mut begun = Vec::new();
        for tag in new {
            let is_known = self.engine.store.has_record(self.claim.about.id, &tag).await?;
            let is_release = !is_known && !self.site.policy.ignores(&tag);
            let commit = if is_release { self.site.repository.commit_of(&tags, &tag).await? } else { None };
            let record = commit.map(|commit| self.ledger.begin(tag.clone(), commit, Origin::Tag, self.site.now()));
            self.ledger.baseline.iter_mut().for_each(|baseline| _ = baseline.tags.insert(tag.clone()));
            self.save(record.as_ref()).await?;
            begun.extend(record);
        }

        if !begun.is_empty() || self.records.values().any(|record| record.needs_look(self.site.now())) {
            let listing = Listing { releases: self.site.repository.releases().await?, tags };
            for record in &mut begun {
                self.draft_at_once(record, &listing).await?;
            }
            self.listing = Some(listing);
        }
        self.records.extend(begun.into_iter().map(|record| (record.tag.clone(), record)));
        Ok(())
    }

    async fn without_policy(&mut self) -> anyhow::Result<()> {
        if self.ledger.baseline.is_some() {
            // "Not found" is also what a repository that we may no longer see answers.
            self.site.repository.about().await?;
            // Nothing is in flight any more, and a policy that comes back must not pick up where it left off.
            for record in self.records.values_mut().filter(|record| record.is_open()) {
                (record.history, record.decisions.approval, record.looked) = (History::Release, None, None);
            }
            self.ledger.early.values_mut().for_each(|decisions| decisions.approval = None);
            self.engine.store.save(self.claim, &self.ledger, &self.records.values().collect::<Vec<_>>()).await?;
        }
        (self.ledger.baseline, self.ledger.policy, self.ledger.audit) = (None, None, None);
        self.wake = self.site.now() + WITHOUT_POLICY;
        self.refuse_commands(&format!("this repository has no `{}`, so undraft does nothing here", policy::PATH)).await
    }

    /// Says why on the default branch and on each commit that waits to be released.
    async fn with_broken_policy(&mut self, text: &str, error: &PolicyError) -> anyhow::Result<()> {
        let tags = self.site.repository.tags().await?;
        self.take_in_history(&tags).await?;
        let repository = &self.site.repository;
        let mut checks = Vec::new();
        for record in self.records.values_mut().filter(|record| record.is_open()) {
            checks.push((record.commit.clone(), checks::release_name(&record.tag)));
            if record.shown.check_run.take().is_some() {
                self.engine.store.save(self.claim, &self.ledger, &[record]).await?;
            }
        }
        let known = self.ledger.baseline.as_ref().map(|baseline| baseline.tags.clone()).unwrap_or_default();
        for tag in tags.versions().difference(&known) {
            checks.extend(repository.commit_of(&tags, tag).await?.map(|commit| (commit, checks::release_name(tag))));
        }
        let digest = Digest::of(text.as_bytes());
        if self.ledger.policy_reported.as_ref() != Some(&digest) {
            checks.push((repository.head(&self.site.about.default_branch).await?, checks::POLICY_NAME.into()));
        }
        for (commit, name) in checks {
            execute::ensure_check(&self.site, &commit, &checks::policy(&name, Some(error))).await?;
        }
        self.ledger.policy_reported = Some(digest);

        // Commands wait for a good policy, so that a hold is not lost, and the pull request that mends it is checked.
        let pulls = self.take_in_comments(Depth::Routine).await?;
        self.put_commands_off(error).await?;
        self.check_pulls(pulls).await
    }

    pub(super) async fn listing(&mut self) -> github::Result<Listing> {
        let listing = match self.listing.take() {
            Some(listing) => listing,
            None => Listing::read(&self.site.repository).await?,
        };
        Ok(self.listing.insert(listing).clone())
    }

    pub(super) fn wake_at(&mut self, at: Timestamp) {
        self.wake = self.wake.min(at);
    }

    /// Call before a write that must not be sent twice. Until [`Self::settle`], a crash or a failure makes the next
    /// pass wait for GitHub's lists to show whether it took effect.
    pub(super) fn unsettle(&mut self) {
        self.ledger.unsettled_until = Some(self.site.now() + LIST_LAG);
    }

    /// Call after that write, with its error if it failed.
    pub(super) fn settle(&mut self, error: Option<&anyhow::Error>) {
        let is_unclear = matches!(error.and_then(|error| error.downcast_ref()), Some(github::Error::Unclear(_)));
        if is_unclear && self.ledger.unsettled_until.is_some() {
            self.unsettle();
        } else {
            self.ledger.unsettled_until = None;
        }
    }

    pub(super) async fn save(&self, record: Option<&Record>) -> anyhow::Result<()> {
        self.engine.store.save(self.claim, &self.ledger, record.as_slice()).await
    }
}
