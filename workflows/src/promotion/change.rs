//! The change to the promoter's `images.yaml`: lines are added in the file's own order and style, and every other
//! byte stays. The result is parsed again, so a layout that this code misreads gives an error, never a wrong file.

use std::{cmp::Ordering, ops::Range};

use undraft_policies::{Digest, Tag, promotion::ImageList};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addition {
    pub image: String,
    pub tag: String,
    pub digest: Digest,
}

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("images.yaml does not parse: {0}")]
    Unreadable(String),
    #[error(
        "`{image}:{tag}` is already promoted as `{digest}`, and a promoted tag cannot move; release a higher version"
    )]
    Spent {
        image: String,
        tag: String,
        digest: Digest,
    },
    #[error("images.yaml is not laid out one digest to a line; add `\"{}\": [\"{}\"]` to `{}` by hand", .0.digest, .0.tag, .0.image)]
    Layout(Addition),
}

pub fn apply(text: &str, additions: &[Addition]) -> Result<String, ChangeError> {
    additions
        .iter()
        .try_fold(text.to_owned(), |text, addition| add(&text, addition))
}

/// A unified diff that `git apply` takes.
pub fn diff(path: &str, before: &str, after: &str) -> String {
    let diff = similar::TextDiff::from_lines(before, after);
    diff.unified_diff()
        .context_radius(2)
        .header(&format!("a/{path}"), &format!("b/{path}"))
        .to_string()
}

fn add(text: &str, addition: &Addition) -> Result<String, ChangeError> {
    let Addition { image, tag, digest } = addition;
    let before = ImageList::parse(text).map_err(ChangeError::Unreadable)?;
    let mut malformed = before.malformed.iter();
    if let Some(line) = malformed.find(|line| line.is_about(image, tag)) {
        return Err(ChangeError::Unreadable(line.to_string()));
    }
    match before.digest(image, tag) {
        Some(listed) if listed == digest => return Ok(text.into()),
        Some(listed) => {
            return Err(ChangeError::Spent {
                image: image.clone(),
                tag: tag.clone(),
                digest: listed.clone(),
            });
        }
        None => {}
    }

    let mut file = File::new(text);
    let edited = file.add(&before, addition).map(|()| file.text());
    let mut expected = before.entries();
    expected.insert((image.clone(), tag.clone(), digest.clone()));
    edited
        .filter(|edited| ImageList::parse(edited).is_ok_and(|after| after.entries() == expected))
        .ok_or_else(|| ChangeError::Layout(addition.clone()))
}

struct File {
    byte_order_mark: &'static str,
    /// Each with its own line ending.
    lines: Vec<String>,
    newline: &'static str,
}

/// A digest and its tags, which may take several lines.
struct Entry<'a> {
    lines: Range<usize>,
    digest: &'a Digest,
    first_tag: &'a str,
}

impl File {
    fn new(text: &str) -> Self {
        let (byte_order_mark, text) = text
            .strip_prefix('\u{feff}')
            .map_or(("", text), |rest| ("\u{feff}", rest));
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        Self {
            byte_order_mark,
            lines: text.split_inclusive('\n').map(String::from).collect(),
            newline,
        }
    }

    fn text(&self) -> String {
        self.byte_order_mark.to_owned() + &self.lines.concat()
    }

    fn add(&mut self, list: &ImageList, addition: &Addition) -> Option<()> {
        let items = self.items();
        let line = format!("\"{}\": [\"{}\"]", addition.digest, addition.tag);
        let Some(index) = list
            .images
            .iter()
            .position(|image| image.name == addition.image)
        else {
            self.add_image(list, &items, &addition.image, &line);
            return Some(());
        };
        let item = items.get(index)?.clone();
        let mut entries = Vec::new();
        for (digest, tags) in &list.images[index].digests {
            let start = item
                .clone()
                .find(|line| content(&self.lines[*line]).contains(digest.as_str()))?;
            let first_tag = tags.iter().min().map_or("", String::as_str);
            entries.push(Entry {
                lines: start..self.end_of(start, item.end),
                digest,
                first_tag,
            });
        }
        entries.sort_by_key(|entry| entry.lines.start);

        if let Some(entry) = entries
            .iter()
            .find(|entry| *entry.digest == addition.digest)
        {
            return self.add_tag(entry, &addition.tag, tag_separator(&self.lines));
        }
        let Some(first) = entries.first() else {
            let dmap = item
                .into_iter()
                .find(|line| content(&self.lines[*line]).contains("dmap:"))?;
            self.lines[dmap] = self.lines[dmap].replacen(" {}", "", 1);
            let depth = self.lines[dmap].find("dmap:")? + 2;
            self.insert(dmap + 1, depth, &line);
            return Some(());
        };
        let order = order_of(&entries);
        let earlier = entries
            .iter()
            .filter(|entry| order(entry.first_tag, &addition.tag).is_lt());
        let at = earlier
            .max_by(|a, b| order(a.first_tag, b.first_tag))
            .map_or(first.lines.start, |entry| entry.lines.end);
        self.insert(at, indent(&self.lines[first.lines.start]), &line);
        Some(())
    }

    fn add_image(&mut self, list: &ImageList, items: &[Range<usize>], name: &str, line: &str) {
        self.lines.retain(|line| content(line) != "[]");
        let sorted = list.images.is_sorted_by_key(|image| &image.name);
        let earlier = list
            .images
            .iter()
            .filter(|image| !sorted || image.name.as_str() < name)
            .count();
        let at = match earlier.checked_sub(1) {
            Some(previous) => items.get(previous).map(|item| item.end),
            None => items.first().map(|item| item.start),
        };
        let at = at.unwrap_or(self.lines.len()).min(self.lines.len());
        let depth = items
            .first()
            .and_then(|item| self.lines.get(item.start))
            .map_or(0, |line| indent(line));
        self.insert(at, depth, &format!("- name: {name}"));
        self.insert(at + 1, depth + 2, "dmap:");
        self.insert(at + 2, depth + 4, line);
    }

    /// A digest can stand only once, so on a one-line entry this is the one edit that changes a line.
    fn add_tag(&mut self, entry: &Entry<'_>, tag: &str, separator: &str) -> Option<()> {
        let last = entry.lines.end - 1;
        let line = &self.lines[last];
        if content(line).starts_with("- ") {
            self.insert(last + 1, indent(line), &format!("- \"{tag}\""));
        } else {
            let separator = if entry.first_tag.is_empty() {
                ""
            } else {
                separator
            };
            let close = line.find(']')?;
            self.lines[last].insert_str(close, &format!("{separator}\"{tag}\""));
        }
        Some(())
    }

    /// The lines of each image, without the comments and blank lines that follow it.
    fn items(&self) -> Vec<Range<usize>> {
        let is_item = |line: &String| content(line).starts_with("- ") || content(line) == "-";
        let depth = self
            .lines
            .iter()
            .find(|line| is_item(line))
            .map(|line| indent(line));
        let starts = (0..self.lines.len())
            .filter(|at| is_item(&self.lines[*at]) && Some(indent(&self.lines[*at])) == depth);
        starts
            .map(|start| start..self.end_of(start, self.lines.len()))
            .collect()
    }

    /// Just past the last line that belongs to the node which begins at `start`.
    fn end_of(&self, start: usize, limit: usize) -> usize {
        let depth = indent(&self.lines[start]);
        let is_key = !content(&self.lines[start]).starts_with('-');
        let belongs = |line: &str| {
            indent(line) > depth
                || (is_key && indent(line) == depth && content(line).starts_with("- "))
        };
        let following = (start + 1..limit).filter(|at| !content(&self.lines[*at]).is_empty());
        following
            .take_while(|at| belongs(&self.lines[*at]))
            .last()
            .unwrap_or(start)
            + 1
    }

    fn insert(&mut self, at: usize, depth: usize, text: &str) {
        if let Some(unfinished) = self.lines[..at]
            .last_mut()
            .filter(|line| !line.ends_with('\n'))
        {
            unfinished.push_str(self.newline);
        }
        self.lines
            .insert(at, format!("{}{text}{}", " ".repeat(depth), self.newline));
    }
}

type Order = fn(&str, &str) -> Ordering;

/// kpromo sorts tags as text, people sort them as versions, and some put the newest first. The file
/// is in whichever order it breaks least.
fn order_of(entries: &[Entry<'_>]) -> Order {
    let breaks = |order: &Order| {
        let pairs = entries.windows(2);
        pairs
            .filter(|pair| order(pair[0].first_tag, pair[1].first_tag).is_gt())
            .count()
    };
    let orders: [Order; 3] = [str::cmp, as_versions, |a, b| as_versions(b, a)];
    orders.into_iter().min_by_key(breaks).unwrap_or(str::cmp)
}

fn as_versions(a: &str, b: &str) -> Ordering {
    // A chart's tag has no `v`.
    let version = |tag: &str| {
        format!("v{}", tag.trim_start_matches('v'))
            .parse::<Tag>()
            .ok()
    };
    (version(a), a).cmp(&(version(b), b))
}

fn tag_separator(lines: &[String]) -> &'static str {
    if lines.iter().any(|line| line.contains("\", \"")) {
        ", "
    } else {
        ","
    }
}

fn content(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
