//! Answers kept for conditional reads, which cost no quota. They are kept parsed, which is many times smaller.

use std::{
    any::{Any, TypeId},
    sync::Arc,
};

use http::HeaderValue;
use jiff::Timestamp;
use quick_cache::Weighter;
use url::Url;

const CAPACITY: u64 = 96 << 20;
const OVERHEAD: u64 = 512;

pub(super) type Cache = quick_cache::sync::Cache<Key, Entry, BySize>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    /// Whose answer it is: one tenant must never see another's.
    pub(super) reader: u64,
    pub(super) url: Url,
    pub(super) parsed_as: TypeId,
}

#[derive(Clone)]
pub(super) struct Entry {
    /// Nothing for "not found".
    pub(super) value: Option<Arc<dyn Any + Send + Sync>>,
    pub(super) etag: Option<HeaderValue>,
    pub(super) next_page: Option<Url>,
    pub(super) read: Timestamp,
    pub(super) size: u64,
}

#[derive(Clone)]
pub(super) struct BySize;

impl Weighter<Key, Entry> for BySize {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        entry.size + OVERHEAD
    }
}

pub(super) fn new() -> Cache {
    Cache::with_weighter(4096, CAPACITY, BySize)
}
