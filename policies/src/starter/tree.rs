//! A project's files. Only those that turn out to matter are read, since each may cost a request.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use crate::yaml::{Node, Reader};

#[derive(Default)]
pub struct Tree {
    paths: BTreeSet<String>,
    texts: BTreeMap<String, String>,
    /// The files that were asked for before they had been read.
    missed: RefCell<BTreeSet<String>>,
}

impl Tree {
    pub fn new(paths: impl IntoIterator<Item = String>) -> Self {
        Self {
            paths: paths.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn insert(&mut self, path: String, text: String) {
        self.paths.insert(path.clone());
        self.texts.insert(path, text);
    }

    pub(super) fn take_missed(&self) -> BTreeSet<String> {
        self.missed.take()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    pub(super) fn text(&self, path: &str) -> Option<&str> {
        let text = self.texts.get(path);
        if text.is_none() && self.has(path) {
            self.missed.borrow_mut().insert(path.into());
        }
        Some(text?.trim_start_matches('\u{feff}'))
    }

    /// Nothing when the file is missing, empty or not YAML.
    pub(super) fn yaml(&self, path: &str) -> Option<Rc<Node<'_>>> {
        let documents = Reader::default().read(self.text(path)?, 0).ok()?;
        documents.into_iter().find(|document| !document.is_null())
    }

    pub(super) fn is_broken_yaml(&self, path: &str) -> bool {
        self.text(path)
            .is_some_and(|text| Reader::default().read(text, 0).is_err())
    }

    /// The file that a command means by `written`, whose start may be a variable or another
    /// checkout's folder: the one that shares the longest end with it.
    pub(super) fn find(&self, written: &str) -> Option<&str> {
        let known = written.rsplit(['}', ')']).next()?;
        let parts: Vec<_> = known
            .split('/')
            .filter(|part| !["", ".", ".."].contains(part))
            .collect();
        let exact = (0..parts.len()).find_map(|start| self.paths.get(&parts[start..].join("/")));
        let end = format!("/{}", parts.join("/"));
        exact.map(String::as_str).or_else(|| {
            self.paths()
                .filter(|path| path.ends_with(&end))
                .min_by_key(|path| path.len())
        })
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| extensions.contains(&extension))
}
