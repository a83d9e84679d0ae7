//! What in release notes is left for a person to fill in.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Readers do not see comments, and code is an example for them.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)<!--.*?-->"));
static CODE_BLOCK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?ms)^[ \t]*(?:```.*?^[ \t]*```|~~~.*?^[ \t]*~~~)"));

/// Headings, bullets, boxes, emphasis and emoji around a line's words.
static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
    let leading = r"^(?:\[[ xX]\]|[0-9]+[.)]\s|:[a-z_]+:|[^\p{L}\p{N}<\[({$])+";
    regex(&format!(r"{leading}|[\s*_`.!…]+$"))
});
static BULLET: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(?:[-*+]|[0-9]+[.)])\s"));

/// A line that names a pull request or starts with a commit tells of a change, whatever its words.
static CHANGE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"#[0-9]+\b|/(?:pull|commit)/[0-9a-f]+|^[0-9a-f]{7,40}\b"));

/// What the generators of Cluster API and its providers leave, wherever it stands.
static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:MISSING_AREA:|MULTIPLE_AREAS\[|Sort these by hand$)|\bv[0-9]+\.\*\*X\*\*\.x")
});

/// Outside a list, a line that starts so is no change's title.
static OPENING_MARK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^[\[(<]?(?:(?:TODO|TBD|FIXME)\b|(?i:todo|tbd|fixme)\s*:)"));

static PLACEHOLDER: LazyLock<RegexSet> = LazyLock::new(|| {
    let mark = r"to-?do|tb[acdw]|fix ?me|wip|x{3,}|placeholder|(?:change|replace|edit|fill)[ _-]?me(?: in)?";
    let verb = r"add|insert|write|put|enter|paste|describe|list|summari[sz]e|fill (?:in|out)";
    let notes = r"(?:the )?(?:(?:release )?notes|change ?log|description|highlights|summary)";
    let later = r"coming soon|(?:to|will) be (?:added|written|filled(?: in)?|done|updated)(?: (?:here|later|soon|shortly|manually))?";
    // Such as "Highlights: ".
    let label = r"(?:[^:]{1,40}:[\s*_`]+)?";
    let patterns = [
        format!(r"(?i)^[\[(<]?(?:{mark}|{later}|work in progress)[\])>]?$"),
        format!(r"^{label}[\[(<]?(?:TODO|TBD|TBA|FIXME)[\])>]?$"),
        r"^(?:TODO|TBD|FIXME)(?:\([^)]*\))?[*_]*(?::| -)".into(),
        r"^(?:\[GitHub issue #)?(?:REPLACE|CHANGE)[ _-]?ME\b".into(),
        format!(r"(?i)^{label}(?:<(?:{verb})\s[^<>]*>|\[(?:{verb})\s[^\[\]]*\])$"),
        format!(
            r"(?i)^[\[(<]?(?:please )?(?:{verb})\s.{{0,30}}(?:notes|changes|change ?log|description|highlights|summary|release) here[\])>]?$"
        ),
        format!(
            r"(?i)^[\[(<]?{notes}(?: for \S+)?:? (?:are |is )?(?:(?:go(?:es)? )?here|to follow|to come|pending|{mark}|{later})[\])>]?$"
        ),
        r"(?i)^lorem ipsum\b".into(),
        // A template's variable that nothing replaced, or a script's missing value.
        r"^(?:\$?\{\{[^{}]*\}\}|\$\{?[A-Z_]{4,}\}?|null|undefined)$".into(),
    ];
    RegexSet::new(patterns).expect("the patterns are valid")
});

/// The words of each line that is a placeholder, once each. `own` are the policy's.
pub(crate) fn placeholders(notes: &str, own: &[String]) -> Vec<String> {
    let lower_case = notes.to_lowercase();
    let is_used = |text: &&String| {
        let text = text.trim().to_lowercase();
        let mut lines = lower_case.lines();
        lines.any(|line| line.contains(&text) && !CHANGE.is_match(line))
    };
    let mut found: Vec<_> = own.iter().filter(is_used).cloned().collect();

    let visible = COMMENT.replace_all(notes, "");
    for line in CODE_BLOCK.replace_all(&visible, "").lines() {
        let words = DECORATION.replace_all(line, "");
        let is_marked = PLACEHOLDER.is_match(&words)
            || (!BULLET.is_match(line) && OPENING_MARK.is_match(&words));
        let is_placeholder = GENERATED.is_match(&words) || (is_marked && !CHANGE.is_match(&words));
        if is_placeholder && !found.iter().any(|known| *known == words) {
            found.push(words.into_owned());
        }
    }
    found
}

/// Whether readers would see no more than headings.
pub(crate) fn is_empty(notes: &str) -> bool {
    let visible = COMMENT.replace_all(notes, "");
    visible.lines().all(|line| {
        let is_heading = line.trim_start_matches(['\u{feff}', ' ']).starts_with('#');
        !line.contains(char::is_alphanumeric) || (is_heading && !CHANGE.is_match(line))
    })
}
