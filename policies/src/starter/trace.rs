//! Follows a workflow into the workflows, actions, Makefiles and scripts that it runs.

use std::collections::BTreeSet;

use super::{
    makefile::Makefile,
    shell::{self, Variables},
    tools::{Act, Tool},
    tree::{Tree, has_extension},
};
use crate::yaml::Node;

const DEEPEST: usize = 30;
const MOST_CALLS: usize = 2000;

/// What started the run, as far as that decides which jobs and steps are left out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Event {
    Tag,
    Other,
}

/// What the workflow does about a release, in the order of its files.
pub(super) fn acts(tree: &Tree, path: &str, event: Event, variables: &Variables) -> Vec<Act> {
    let mut trace = Trace {
        tree,
        event,
        acts: Vec::new(),
        stack: Vec::new(),
        calls: 0,
    };
    trace.workflow(path, variables.clone());
    trace.acts
}

struct Trace<'a> {
    tree: &'a Tree,
    event: Event,
    acts: Vec<Act>,
    /// What is being followed, so that a circle ends.
    stack: Vec<String>,
    calls: usize,
}

impl Trace<'_> {
    fn enter(&mut self, name: &str, follow: impl FnOnce(&mut Self)) {
        self.calls += 1;
        let is_circle = self.stack.iter().any(|entered| entered == name);
        if is_circle || self.stack.len() >= DEEPEST || self.calls > MOST_CALLS {
            return;
        }
        self.stack.push(name.into());
        follow(self);
        self.stack.pop();
    }

    fn workflow(&mut self, path: &str, mut variables: Variables) {
        let Some(workflow) = self.tree.yaml(path) else {
            return;
        };
        set_default_inputs(&mut variables, workflow.at("on.workflow_call.inputs"));
        set_all(&mut variables, "", workflow.get("env"));
        for (_, job) in workflow.entries_at("jobs") {
            if self.leaves_out(job) {
                continue;
            }
            let mut variables = variables.clone();
            set_all(&mut variables, "", job.get("env"));
            match job.text_at("uses") {
                Some(called) if called.starts_with("./") => {
                    set_all(&mut variables, "inputs.", job.get("with"));
                    let called = called.trim_start_matches("./");
                    self.enter(called, |trace| trace.workflow(called, variables));
                }
                Some(called) => self.acts.push(Act::Calls(called.into())),
                None => self.steps(path, job, &variables),
            }
        }
    }

    /// Whether the condition of a job or step plainly rules this run out.
    fn leaves_out(&self, node: &Node) -> bool {
        const NO_TAG: [&str; 6] = [
            "github.ref=='refs/heads/",
            "github.ref_type=='branch'",
            "github.ref_type!='tag'",
            "github.event_name=='pull_request'",
            "github.event_name=='schedule'",
            "!startsWith(github.ref,'refs/tags/",
        ];
        let condition = node.text_at("if").unwrap_or_default();
        let condition = condition.replace(char::is_whitespace, "");
        let condition = condition.trim_start_matches("${{").trim_end_matches("}}");
        let rules_out = |term: &str| {
            let is_no_tag = NO_TAG.iter().any(|start| term.starts_with(start));
            ["false", "failure()"].contains(&term) || (self.event == Event::Tag && is_no_tag)
        };
        condition
            .split("||")
            .all(|alternative| alternative.split("&&").any(rules_out))
    }

    fn steps(&mut self, file: &str, parent: &Node, variables: &Variables) {
        for step in parent.items_at("steps") {
            if self.leaves_out(step) {
                continue;
            }
            let mut variables = variables.clone();
            set_all(&mut variables, "", step.get("env"));
            if let Some(script) = step.text_at("run") {
                self.script(file, script, variables);
            } else if let Some(action) = step.text_at("uses") {
                if action.starts_with("./") {
                    set_all(&mut variables, "inputs.", step.get("with"));
                    self.local_action(action, variables);
                } else {
                    let acts = self.tool(file, &variables).action(action, step);
                    self.acts.extend(acts);
                }
            }
        }
    }

    fn local_action(&mut self, folder: &str, mut variables: Variables) {
        let tree = self.tree;
        let path = ["action.yml", "action.yaml"]
            .iter()
            .filter_map(|name| tree.find(&format!("{folder}/{name}")))
            .max_by_key(|path| path.len());
        if let Some(path) = path
            && let Some(action) = tree.yaml(path)
            && let Some(runs) = action.get("runs")
        {
            set_default_inputs(&mut variables, action.get("inputs"));
            self.enter(path, |trace| trace.steps(path, runs, &variables));
        }
    }

    fn script(&mut self, file: &str, script: &str, mut variables: Variables) {
        let tree = self.tree;
        for words in shell::commands(script) {
            for word in &words {
                variables.assign(word);
            }
            let acts = self.tool(file, &variables).command(&words);
            self.acts.extend(acts);
            // Any word may be the program, after a wrapper such as `sudo` or `devbox run --`.
            if let Some(start) = words.iter().position(|word| shell::program(word) == "make") {
                self.make(&words[start + 1..], &variables);
            }
            for word in &words {
                if has_extension(word, &["sh", "bash"])
                    && let Some(path) = tree.find(word)
                    && let Some(text) = tree.text(path)
                {
                    self.enter(path, |trace| trace.script(path, text, variables.clone()));
                }
            }
        }
    }

    fn make(&mut self, arguments: &[String], variables: &Variables) {
        let named = shell::option(arguments, &["-f", "--file"]).map(String::from);
        let in_folder = shell::option(arguments, &["-C", "--directory"])
            .map(|folder| format!("{}/Makefile", variables.expand(folder)));
        let written = named.or(in_folder).unwrap_or_else(|| "Makefile".into());
        let Some(path) = self.tree.find(&written) else {
            return;
        };
        let makefile = Makefile::read(self.tree, path, variables.clone());
        let mut made = BTreeSet::new();
        for target in arguments {
            self.target(&makefile, &variables.expand(target), &mut made);
        }
    }

    fn target(&mut self, makefile: &Makefile, target: &str, made: &mut BTreeSet<String>) {
        if !made.insert(target.into()) {
            return;
        }
        for rule in makefile.rules_for(target) {
            self.enter(&format!("{}:{target}", rule.file), |trace| {
                for prerequisite in &rule.prerequisites {
                    trace.target(makefile, prerequisite, made);
                }
                trace.script(&rule.file, &rule.recipe, makefile.variables.clone());
            });
        }
    }

    fn tool<'a>(&'a self, file: &'a str, variables: &'a Variables) -> Tool<'a> {
        Tool {
            tree: self.tree,
            file,
            variables,
            has_draft: self.acts.contains(&Act::Drafts),
        }
    }
}

fn set_all(variables: &mut Variables, prefix: &str, mapping: Option<&Node>) {
    for (name, value) in mapping.map_or(&[][..], Node::entries) {
        if let (Some(name), Some(value)) = (name.text(), value.text()) {
            variables.set(&format!("{prefix}{name}"), &variables.expand(value));
        }
    }
}

fn set_default_inputs(variables: &mut Variables, inputs: Option<&Node>) {
    for (name, input) in inputs.map_or(&[][..], Node::entries) {
        if let (Some(name), Some(value)) = (name.text(), input.text_at("default")) {
            variables.set_default(&format!("inputs.{name}"), value);
        }
    }
}
