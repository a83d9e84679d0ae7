//! The rules and variables of a Makefile and of the files that it includes.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use wildmatch::WildMatch;

use super::{
    shell::{Variables, regex},
    tree::Tree,
};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$\((\w+)\)"));
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:export +|override +)?(\w+)\s*[:?]*=\s*([^#]*)"));
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| regex(r"^-?include\s+([^#]*)"));
static RULE: LazyLock<Regex> = LazyLock::new(|| regex(r"^([^:=#]+)::?([^=#;]*)(?:[#;]|$)"));

pub(super) struct Makefile {
    /// Those that it was given win over its own, as on make's command line.
    pub(super) variables: Variables,
    rules: Vec<Rule>,
    files: BTreeSet<String>,
}

pub(super) struct Rule {
    pub(super) file: String,
    targets: Vec<String>,
    pub(super) prerequisites: Vec<String>,
    pub(super) recipe: String,
}

impl Makefile {
    pub(super) fn read(tree: &Tree, path: &str, variables: Variables) -> Self {
        let mut makefile = Self {
            variables,
            rules: Vec::new(),
            files: BTreeSet::new(),
        };
        makefile.include(tree, path);
        makefile
    }

    pub(super) fn rules_for(&self, target: &str) -> impl Iterator<Item = &Rule> {
        self.rules
            .iter()
            .filter(move |rule| rule.targets.iter().any(|name| name == target))
    }

    /// Both sides of a condition count.
    fn include(&mut self, tree: &Tree, path: &str) {
        if !self.files.insert(path.into()) {
            return;
        }
        let text = tree.text(path).unwrap_or_default();
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        let text = REFERENCE.replace_all(&text, "$${$1}").replace("$$", "$");
        for line in text.lines() {
            if let Some(command) = line.strip_prefix('\t') {
                if let Some(rule) = self.rules.last_mut() {
                    rule.recipe += command;
                    rule.recipe.push('\n');
                }
            } else if let Some(found) = ASSIGNMENT.captures(line.trim()) {
                self.variables.set_default(&found[1], found[2].trim());
            } else if let Some(found) = INCLUDE.captures(line.trim()) {
                for file in included(tree, &found[1]) {
                    self.include(tree, file);
                }
            } else if let Some(found) = RULE.captures(line) {
                let names = |text: &str| text.split_whitespace().map(String::from).collect();
                self.rules.push(Rule {
                    file: path.into(),
                    targets: names(&found[1]),
                    prerequisites: names(&found[2]),
                    recipe: String::new(),
                });
            }
        }
    }
}

fn included<'a>(tree: &'a Tree, names: &str) -> Vec<&'a str> {
    let mut files = Vec::new();
    for name in names.split_whitespace() {
        if name.contains('*') {
            let pattern = WildMatch::new(name.trim_start_matches("./").trim_end_matches(')'));
            files.extend(tree.paths().filter(|path| pattern.matches(path)));
        } else {
            files.extend(tree.find(name));
        }
    }
    files
}
