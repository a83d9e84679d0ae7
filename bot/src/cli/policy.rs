//! `undraft policy`

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::Context;
use undraft_policies::{Policy, PolicyError, PolicyFile, policy::PATH};

use super::{Exit, terminal};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Check a policy file, and show a mistake at its line
    #[command(after_help = "Exit codes: 0 valid, 1 invalid, 2 unreadable.")]
    Check {
        #[arg(default_value = PATH)]
        file: PathBuf,
    },
    /// Print the JSON Schema of the policy file, for editors
    Schema,
}

pub(super) fn run(command: &Command) -> anyhow::Result<Exit> {
    match command {
        Command::Schema => terminal::print(&Policy::schema())?,
        Command::Check { file } if check(file)?.is_none() => return Ok(Exit::Fails),
        Command::Check { file } => {
            terminal::print(&format!("{} is a valid policy.\n", file.display()))?
        }
    }
    Ok(Exit::Passes)
}

/// For commands that cannot go on without a valid policy.
pub(super) fn load(path: &Path) -> anyhow::Result<Policy> {
    check(path)?.with_context(|| format!("{} is not a valid policy", path.display()))
}

/// The policy of the checkout that holds the folder or, if none does, of the current one.
pub(super) fn of_checkout(folder: &Path) -> anyhow::Result<Option<Policy>> {
    let root_above = |start: &Path| {
        let start = start.canonicalize().ok()?;
        let is_root = |folder: &&Path| folder.join(".git").exists() || folder.join(PATH).exists();
        start.ancestors().find(is_root).map(Path::to_owned)
    };
    let Some(root) = root_above(folder).or_else(|| root_above(Path::new("."))) else {
        return Ok(None);
    };
    let path = root.join(PATH);
    if !path.exists() {
        return Ok(None);
    }
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(&path);
    let shown = terminal::printable(&path.to_string_lossy());
    eprintln!("Using the policy {shown}.");
    load(path).map(Some)
}

/// The policy on a repository's default branch. One that has none gets the empty policy.
pub(super) fn of_repository(file: PolicyFile) -> anyhow::Result<Policy> {
    accept(Path::new(PATH), file).context("the repository's policy is not valid")
}

/// Nothing, once the mistake has been shown, when the policy is invalid.
fn check(path: &Path) -> anyhow::Result<Option<Policy>> {
    // Enough to be told that it is too large.
    const READ_LIMIT: u64 = 1 << 20;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(READ_LIMIT).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the policy {}", path.display()))?;
    Ok(accept(
        path,
        PolicyFile::read(Some(&String::from_utf8_lossy(&bytes))),
    ))
}

fn accept(path: &Path, file: PolicyFile) -> Option<Policy> {
    match file {
        PolicyFile::Missing => Some(Policy::default()),
        PolicyFile::Valid { policy, .. } => Some(*policy),
        PolicyFile::Invalid { text, error } => {
            anstream::eprintln!("{}", annotated(path, &text, &error));
            None
        }
    }
}

fn annotated(path: &Path, text: &str, error: &PolicyError) -> String {
    let number = |position: u64| usize::try_from(position).unwrap_or(usize::MAX).max(1);
    let line = text
        .trim_start_matches('\u{feff}')
        .lines()
        .nth(number(error.line) - 1)
        .unwrap_or_default();
    let start = line
        .char_indices()
        .nth(number(error.column) - 1)
        .map_or(line.len(), |(offset, _)| offset);
    let word = line[start..]
        .split([' ', ',', ']'])
        .next()
        .unwrap_or_default()
        .trim_end_matches(':');
    let snippet = Snippet::source(line)
        .path(path.to_string_lossy())
        .line_start(number(error.line))
        .annotation(AnnotationKind::Primary.span(start..start + word.len()));
    let message = terminal::printable(&error.message);
    let hint = terminal::printable(&error.hint);
    let group = Level::ERROR
        .primary_title(message)
        .element(snippet)
        .element(Level::HELP.with_name("hint").message(hint));
    Renderer::styled().render(&[group])
}
