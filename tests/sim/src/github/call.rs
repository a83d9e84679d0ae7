//! An authenticated API request, and the ways to read it and to page its answer.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::access::Caller;
use crate::Fault;
use crate::wire::{Outcome, Request, Response};
use crate::world::World;

pub(super) struct Call<'a> {
    pub(super) request: &'a Request,
    /// Without an Enterprise Server's prefix.
    pub(super) path: &'a str,
    pub(super) caller: Caller,
    pub(super) body: Value,
    pub(super) fault: Option<Fault>,
}

/// Paths name most things by number; anything else names nothing.
pub(super) fn number(segment: &str) -> Outcome<u64> {
    segment.parse().map_err(|_| Response::not_found())
}

/// Puts a list whose order GitHub does not document in one that is arbitrary, but stable.
pub(super) fn in_undocumented_order<T>(
    world: &World,
    items: impl IntoIterator<Item = T>,
    id: fn(&T) -> u64,
) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    if world.options.switches.shuffle_lists {
        items.sort_by_cached_key(|item| {
            fastrand::Rng::with_seed(id(item) ^ world.options.seed).u64(..)
        });
    } else {
        items.sort_by_key(|item| Reverse(id(item)));
    }
    items
}

impl Call<'_> {
    pub(super) fn login(&self) -> &str {
        self.caller.login().unwrap_or_default()
    }

    pub(super) fn fields<T: DeserializeOwned>(&self) -> Outcome<T> {
        let body = if self.body.is_null() {
            json!({})
        } else {
            self.body.clone()
        };
        serde_json::from_value(body).map_err(|error| Response::malformed(&error.to_string()))
    }

    pub(super) fn required(&self, field: &str) -> Outcome<&str> {
        self.body[field]
            .as_str()
            .ok_or_else(|| Response::malformed(&format!("\"{field}\" wasn't supplied.")))
    }

    pub(super) fn uses_newer_api(&self) -> bool {
        self.request.header("x-github-api-version") == Some("2026-03-10")
    }

    /// Gives the test that `since` puts to a time. GitHub keeps whole seconds.
    pub(super) fn since(&self) -> Outcome<impl Fn(Timestamp) -> bool> {
        let since = self
            .request
            .query("since")
            .map(str::parse::<Timestamp>)
            .transpose();
        let since = since.map_err(|_| {
            Response::error(422, "The since parameter needs to be in ISO 8601 format")
        })?;
        Ok(move |time: Timestamp| since.is_none_or(|since| time.as_second() >= since.as_second()))
    }

    /// Applies `sort` and `direction` to items in order of creation.
    pub(super) fn sort<T>(
        &self,
        items: &mut [T],
        default_direction: &str,
        updated: fn(&T) -> Timestamp,
    ) {
        if self.request.query("sort") == Some("updated") {
            items.sort_by_key(updated);
        }
        if self.request.query("direction").unwrap_or(default_direction) == "desc" {
            items.reverse();
        }
    }

    pub(super) fn page_size(&self, world: &World) -> usize {
        self.count("per_page")
            .unwrap_or(30)
            .min(world.options.switches.page_size)
            .max(1)
    }

    pub(super) fn page_number(&self) -> usize {
        self.count("page").unwrap_or(1)
    }

    fn count(&self, name: &str) -> Option<usize> {
        self.request
            .query(name)?
            .parse()
            .ok()
            .filter(|count| *count > 0)
    }

    /// One page of a list that is a bare array.
    pub(super) fn page<T>(
        &self,
        world: &World,
        items: &[T],
        render: impl Fn(&T) -> Value,
    ) -> Response {
        self.linked(
            world,
            items.len(),
            Response::json(200, &self.slice(world, items).map(render).collect()),
        )
    }

    /// One page of a list that sits under `field`, beside its `total_count`.
    pub(super) fn counted_page<T>(
        &self,
        world: &World,
        field: &str,
        items: &[T],
        render: impl Fn(&T) -> Value,
    ) -> Response {
        let mut body = json!({"total_count": items.len()});
        body[field] = self.slice(world, items).map(render).collect();
        self.linked(world, items.len(), Response::json(200, &body))
    }

    fn slice<'a, T>(&self, world: &World, items: &'a [T]) -> impl Iterator<Item = &'a T> {
        let size = self.page_size(world);
        items
            .iter()
            .skip((self.page_number() - 1).saturating_mul(size))
            .take(size)
    }

    fn linked(&self, world: &World, total: usize, response: Response) -> Response {
        let (page, last) = (self.page_number(), total.div_ceil(self.page_size(world)));
        let mut links = Vec::new();
        if page > 1 {
            links.extend([("prev", page - 1), ("first", 1)]);
        }
        if page < last {
            links.extend([("next", page + 1), ("last", last)]);
        }
        let link =
            |(relation, page): (&str, usize)| self.link(world, relation, "page", &page.to_string());
        let header = links.into_iter().map(link).collect::<Vec<_>>().join(", ");
        if header.is_empty() {
            response
        } else {
            response.with("link", header)
        }
    }

    pub(super) fn link(
        &self,
        world: &World,
        relation: &str,
        parameter: &str,
        value: &str,
    ) -> String {
        let query = self.request.query_with(parameter, value);
        format!(
            "<{}{}?{query}>; rel=\"{relation}\"",
            world.urls.api,
            self.path_by_id(world)
        )
    }

    /// The path with `/repositories/{id}` in place of a repository's name.
    pub(super) fn path_by_id(&self, world: &World) -> String {
        let by_id = || {
            let mut parts = self.path.strip_prefix("/repos/")?.splitn(3, '/');
            let repo = world.find_repo(&format!("{}/{}", parts.next()?, parts.next()?))?;
            let rest = parts
                .next()
                .map(|rest| format!("/{rest}"))
                .unwrap_or_default();
            Some(format!("/repositories/{}{rest}", world.repos[repo].id))
        };
        by_id().unwrap_or_else(|| self.path.to_owned())
    }
}
