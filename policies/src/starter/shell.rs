//! Enough of the shell to see which programs a script runs, and with what. Nothing is run.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};

/// Variables may refer to each other in a circle, or double at each step.
const MOST_EXPANSIONS: usize = 5;
const LONGEST_VALUE: usize = 4096;

const SUBSTITUTION: &str = r"\$\(((?:[^()]|\([^()]*\))*)\)";

static SUBSTITUTIONS: LazyLock<Regex> = LazyLock::new(|| regex(SUBSTITUTION));
/// A comment, the end of a command, or a word. An apostrophe in prose must not swallow the rest.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let word = format!(r#"(?:"(?:[^"\\]|\\.)*"|'[^'\n]*'|{SUBSTITUTION}|[^\s;&|])+"#);
    regex(&format!(r"#[^\n]*|(?<end>[\n;&|])|(?<word>{word})"))
});
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)\$\{\{(.*?)\}\}"));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\$(?:\{(?<braced>[\w.-]+)(?::[-=](?<default>[^{}]*))?\}|(?<bare>\w+))")
});

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The variables whose values the files show. Any other stays in the text, as `${NAME}`.
#[derive(Clone, Default)]
pub(super) struct Variables(BTreeMap<String, String>);

impl Variables {
    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| self.expand(value))
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    pub(super) fn set_default(&mut self, name: &str, value: &str) {
        self.0.entry(name.into()).or_insert_with(|| value.into());
    }

    /// Takes note of a word such as `NAME=value`.
    pub(super) fn assign(&mut self, word: &str) {
        if let Some((name, value)) = word.split_once('=')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        {
            self.set(name, &self.expand(value));
        }
    }

    pub(super) fn expand(&self, text: &str) -> String {
        let mut text = without_expressions(text);
        for _ in 0..MOST_EXPANSIONS {
            if !text.contains('$') || text.len() > LONGEST_VALUE {
                break;
            }
            text = VARIABLE
                .replace_all(&text, |found: &Captures| self.value(found))
                .into_owned();
        }
        text
    }

    fn value(&self, found: &Captures) -> String {
        let part = |name| found.name(name).map(|part| part.as_str());
        let name = part("braced").or(part("bare")).unwrap_or_default();
        let known = self.0.get(name).map(String::as_str).or(part("default"));
        let value = known.filter(|value| value.len() <= LONGEST_VALUE);
        value.unwrap_or(&found[0]).into()
    }
}

/// Writes each expression of GitHub Actions as a variable, so that it is one word.
fn without_expressions(text: &str) -> String {
    let as_variable = |found: &Captures| {
        let name = found[1].trim().trim_start_matches("env.");
        let is_foreign = |c: char| !c.is_alphanumeric() && !".-".contains(c);
        format!("${{{}}}", name.replace(is_foreign, "_"))
    };
    EXPRESSION.replace_all(text, as_variable).into_owned()
}

/// The words of each command, whichever branch or function it is in.
pub(super) fn commands(script: &str) -> Vec<Vec<String>> {
    let script = without_expressions(script)
        .replace("\r\n", "\n")
        .replace("\\\n", " ");
    let mut commands = split(&script);
    let substituted: Vec<_> = commands
        .iter()
        .flatten()
        .flat_map(|word| SUBSTITUTIONS.captures_iter(word))
        .flat_map(|found| split(&found[1]))
        .collect();
    commands.extend(substituted);
    commands.retain(|words| {
        let first = words.first().map(|word| word.trim_start_matches('@'));
        !matches!(first, None | Some("echo" | "printf"))
    });
    commands
}

fn split(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    for token in TOKEN.captures_iter(script) {
        if let Some(word) = token.name("word") {
            words.push(word.as_str().replace(['"', '\''], ""));
        } else if token.name("end").is_some() {
            commands.push(std::mem::take(&mut words));
        }
    }
    commands.push(words);
    commands
}

/// The program that a word names: `gh` for `bin/gh`, `${GH}` and `${GH_BIN}` alike.
pub(super) fn program(word: &str) -> String {
    let name = super::tree::file_name(word)
        .trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase();
    name.trim_end_matches("_bin")
        .trim_end_matches("_cmd")
        .into()
}

/// The value of an option, written as `--name value` or as `--name=value`.
pub(super) fn option<'a>(arguments: &'a [String], names: &[&str]) -> Option<&'a str> {
    arguments
        .iter()
        .enumerate()
        .find_map(|(index, argument)| match argument.split_once('=') {
            Some((name, value)) if names.contains(&name) => Some(value),
            None if names.contains(&argument.as_str()) => Some(arguments.get(index + 1)?.as_str()),
            _ => None,
        })
}
