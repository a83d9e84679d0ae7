//! Which of a comment's commands count. Each rule needs one more thing to be looked up, so they are
//! applied one by one, the cheapest first.

use std::collections::BTreeMap;

use undraft_policies::Tag;

use super::{Invocation, Place, parse, parse::Form};
use crate::{github::Comment, owners::Role, release::ReleaseState, repository::Baseline};

pub struct Selection(Vec<Invocation>);

impl Selection {
    /// None from before the bot's time, and only the stops of a comment that cannot give a go.
    pub fn of(comment: &Comment, baseline: Option<&Baseline>) -> Self {
        let Some(baseline) = baseline.filter(|baseline| baseline.admits(comment)) else {
            return Self(Vec::new());
        };
        let all = Self(parse(&comment.body));
        if baseline.admits_go(comment) {
            all
        } else {
            all.only_stops()
        }
    }

    pub fn depends_on_place(&self) -> bool {
        self.0.iter().any(Invocation::needs_release_place)
    }

    pub fn at(mut self, place: &Place, releases: &BTreeMap<Tag, ReleaseState>) -> Self {
        if !place.is_about_a_release(releases) {
            self.0
                .retain(|invocation| !invocation.needs_release_place());
        }
        self
    }

    /// A stranger's ordinary words are not addressed to the bot, and get no answer.
    pub fn by(mut self, role: Role) -> Self {
        if role == Role::Anyone {
            self.0.retain(|invocation| invocation.form != Form::Words);
        }
        self
    }

    /// Whether somebody with this role would let a release go with them.
    pub fn gives_go(&self, role: Role) -> bool {
        role == Role::Approver && self.0.iter().any(Invocation::is_go)
    }

    pub fn only_stops(mut self) -> Self {
        self.0.retain(Invocation::is_stop);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn invocations(&self) -> &[Invocation] {
        &self.0
    }
}
