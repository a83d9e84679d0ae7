//! Whom the names in the configuration stand for. Anyone can take a name that was given up, so each is bound to the
//! id that it had when the App first saw it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use crate::github::{About, Account};

const ANY: &str = "*";

pub(crate) struct Tenants {
    accounts: BTreeSet<String>,
    /// Every `OWNER` and `OWNER/REPO` of the configuration, and the owner of each repository, in lower case.
    names: BTreeSet<String>,
    ids: RwLock<BTreeMap<String, u64>>,
    /// Nothing until GitHub has said.
    app_owner: RwLock<Option<Account>>,
}

/// One repository, and the names of the configuration that stand for it or for its owner.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Tenant {
    id: u64,
    names: BTreeSet<String>,
}

/// Why an account is not served.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "the operator does not allow this account: `github.accounts` is not set, so only the App's owner is served"
    )]
    NotTheOwner,
    #[error("the operator does not allow this account")]
    NotListed,
    #[error(
        "the operator does not allow this account: its name in `github.accounts` stands for an earlier one"
    )]
    TookTheName,
}

impl Tenant {
    pub(crate) fn is_meant_by(&self, name: &str) -> bool {
        self.names.contains(&name.to_lowercase())
    }
}

impl Tenants {
    pub(crate) fn new<'a>(accounts: &[String], others: impl Iterator<Item = &'a str>) -> Self {
        let mut accounts: BTreeSet<_> = accounts.iter().map(|it| it.to_lowercase()).collect();
        // An empty variable makes a list of one empty name.
        accounts.remove("");
        let mut names = accounts.clone();
        for name in others {
            let name = name.to_lowercase();
            names.extend(name.split_once('/').map(|(owner, _)| owner.to_owned()));
            names.insert(name);
        }
        names.remove(ANY);
        Self {
            accounts,
            names,
            ids: RwLock::default(),
            app_owner: RwLock::default(),
        }
    }

    pub(crate) fn names(&self) -> &BTreeSet<String> {
        &self.names
    }

    /// Takes the ids that the database has for the names.
    pub(crate) fn set_ids(&self, mut ids: BTreeMap<String, u64>) {
        ids.retain(|name, _| self.names.contains(name));
        *write(&self.ids) = ids;
    }

    pub(crate) fn set_app_owner(&self, owner: Account) {
        *write(&self.app_owner) = Some(owner);
    }

    /// With no accounts configured, it refuses nobody until [`Self::set_app_owner`] has been called.
    pub(crate) fn admit(&self, account: &Account) -> Result<(), Refusal> {
        if self.accounts.is_empty() {
            return match &*read(&self.app_owner) {
                Some(owner) if !owner.is(account) => Err(Refusal::NotTheOwner),
                _ => Ok(()),
            };
        }
        if self.accounts.contains(ANY) || !self.accounts.is_disjoint(&self.names_of(account)) {
            Ok(())
        } else if self.accounts.contains(&account.login.to_lowercase()) {
            Err(Refusal::TookTheName)
        } else {
            Err(Refusal::NotListed)
        }
    }

    /// `OWNER/REPO` needs both ids, so a repository that is given away takes nothing with it.
    pub(crate) fn identify(&self, about: &About) -> Tenant {
        let owners = self.names_of(&about.account());
        let ids = read(&self.ids);
        let mut names = owners.clone();
        for name in &self.names {
            let Some((owner, repository)) = name.split_once('/') else {
                continue;
            };
            let is_same = match ids.get(name) {
                Some(id) => *id == about.id.0,
                None => repository.eq_ignore_ascii_case(about.name.name()),
            };
            if is_same && owners.contains(owner) {
                names.insert(name.clone());
            }
        }
        Tenant {
            id: about.id.0,
            names,
        }
    }

    /// The names that are now to be bound to this account's id.
    pub(crate) fn unbound_of_account(&self, account: &Account) -> Vec<(String, u64)> {
        match account.id {
            Some(id) => self.unbound(self.names_of(account), id),
            None => Vec::new(),
        }
    }

    pub(crate) fn unbound_of_repository(&self, about: &About) -> Vec<(String, u64)> {
        let mut names = self.identify(about).names;
        names.retain(|name| name.contains('/'));
        self.unbound(names, about.id.0)
    }

    /// What to tell the operator if a configured name and this account have parted.
    pub(crate) fn partings_of_account(&self, account: &Account) -> Vec<String> {
        self.partings(&account.login, &self.names_of(account))
    }

    pub(crate) fn partings_of_repository(&self, about: &About) -> Vec<String> {
        let mut names = self.identify(about).names;
        names.retain(|name| name.contains('/'));
        self.partings(about.name.as_str(), &names)
    }

    fn partings(&self, present: &str, meant_by: &BTreeSet<String>) -> Vec<String> {
        let own = present.to_lowercase();
        let mut partings = Vec::new();
        for name in meant_by.iter().filter(|name| **name != own) {
            partings.push(format!(
                "`{name}` in the configuration is now called `{present}`, and keeps what it was given"
            ));
        }
        if self.names.contains(&own) && !meant_by.contains(&own) {
            partings.push(format!(
                "`{present}` is not the one that had this name first, and gets nothing that the configuration gives to it"
            ));
        }
        partings
    }

    fn names_of(&self, account: &Account) -> BTreeSet<String> {
        let ids = read(&self.ids);
        let stands_for_it = |name: &&String| match (ids.get(*name), account.id) {
            (Some(first), Some(id)) => *first == id,
            _ => name.eq_ignore_ascii_case(&account.login),
        };
        let owners = self.names.iter().filter(|name| !name.contains('/'));
        owners.filter(stands_for_it).cloned().collect()
    }

    fn unbound(&self, names: BTreeSet<String>, id: u64) -> Vec<(String, u64)> {
        let ids = read(&self.ids);
        let unbound = names.into_iter().filter(|name| !ids.contains_key(name));
        unbound.map(|name| (name, id)).collect()
    }
}

fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn about(name: &str, owner: u64, id: u64) -> About {
        let about = serde_json::json!({
            "id": id, "full_name": name, "owner": {"id": owner}, "html_url": "", "private": false, "default_branch": "main",
        });
        serde_json::from_value(about).unwrap()
    }

    #[test]
    fn a_repositorys_name_needs_both_ids() {
        let tenants = Tenants::new(&[], ["Pond/Frog"].into_iter());
        assert!(
            tenants
                .identify(&about("pond/frog", 1, 10))
                .is_meant_by("Pond/Frog")
        );
        tenants.set_ids([("pond".into(), 1), ("pond/frog".into(), 10)].into());

        for (case, about, is_meant, partings) in [
            ("unchanged", about("pond/frog", 1, 10), true, 0),
            ("renamed", about("pond/toad", 1, 10), true, 1),
            ("its owner renamed", about("lake/frog", 1, 10), true, 1),
            ("given away", about("lake/frog", 2, 10), false, 0),
            ("made anew", about("pond/frog", 1, 11), false, 1),
            (
                "of a new owner of that name",
                about("pond/frog", 2, 12),
                false,
                1,
            ),
        ] {
            assert_eq!(
                tenants.identify(&about).is_meant_by("pond/frog"),
                is_meant,
                "{case}"
            );
            assert_eq!(
                tenants.partings_of_repository(&about).len(),
                partings,
                "{case}"
            );
            assert_eq!(tenants.unbound_of_repository(&about), [], "{case}");
        }
    }
}
