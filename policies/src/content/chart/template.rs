//! The `image:` lines of a chart's templates, as far as the default values decide them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Certainty,
    expression::Scope,
    pieces::{self, Definitions, Piece},
    values::{MAX_TEXT, Values},
};
use crate::ImageReference;

const MAX_INCLUDE_DEPTH: usize = 4;
/// For a whole chart, since a few includes can make very many.
const MAX_INCLUDED_PIECES: usize = 100_000;

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"^(?:include|template) +"([^"]+)" +(\S+)(?: *\| *(?:quote|squote|trim))*$"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether a part of the template is written out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shown {
    No,
    Perhaps,
    Yes,
}

/// An `if`, `with`, `range`, `define` or `include` that has not ended.
struct Block {
    /// With the blocks around it.
    shown: Shown,
    /// Whether an `else` would be, if the blocks around it are.
    otherwise: Shown,
    is_decided: bool,
    dot: Option<String>,
    root: Option<String>,
}

struct Line {
    /// Nothing once a part of it is not known.
    text: Option<String>,
    shown: Shown,
    /// More text may or may not belong to what it has.
    is_at_fork: bool,
}

impl Line {
    fn new() -> Self {
        Self {
            text: Some(String::new()),
            shown: Shown::Yes,
            is_at_fork: false,
        }
    }

    fn image_text(&self) -> Option<&str> {
        let text = self.text.as_ref()?.trim_start_matches([' ', '-']);
        text.strip_prefix("image:")
    }
}

/// What the `image:` lines hold.
#[derive(Default)]
pub(super) struct Images {
    pub(super) valid: BTreeMap<ImageReference, Certainty>,
    /// The names of those that surely run, and whose tag is empty or no tag.
    pub(super) untagged: BTreeSet<ImageReference>,
}

impl Images {
    fn add(&mut self, text: &str, certainty: Certainty) {
        let text = text.split(" #").next().unwrap_or_default();
        let text = text.trim().trim_matches(['"', '\'']);
        match text.parse::<ImageReference>() {
            Ok(image) if image.tag().is_some() || image.digest().is_some() => {
                let known = self.valid.entry(image).or_insert(certainty);
                *known = certainty.max(*known);
            }
            Err(_) if certainty == Certainty::Runs => {
                let name = text
                    .rsplit_once(':')
                    .map(|(name, _)| name.parse::<ImageReference>());
                self.untagged.extend(name.and_then(Result::ok));
            }
            Ok(_) | Err(_) => {}
        }
    }
}

struct Reader<'a> {
    values: &'a Values,
    definitions: &'a Definitions<'a>,
    includable: usize,
    blocks: Vec<Block>,
    line: Line,
    images: Images,
}

pub(super) fn images(templates: &[&str], values: &Values) -> Images {
    let pieces: Vec<_> = templates.iter().copied().map(pieces::split).collect();
    let definitions = pieces::definitions(&pieces);
    let mut reader = Reader {
        values,
        definitions: &definitions,
        includable: MAX_INCLUDED_PIECES,
        blocks: Vec::new(),
        line: Line::new(),
        images: Images::default(),
    };
    for (text, pieces) in templates.iter().zip(&pieces) {
        // Elsewhere an `image` may be a machine's, or a CRD's example.
        if text.contains("containers:") && !text.contains("openAPIV3Schema") {
            reader.read(pieces, 0);
            reader.end_line();
            reader.blocks.clear();
        }
    }
    reader.images
}

impl Reader<'_> {
    fn read(&mut self, pieces: &[Piece], depth: usize) {
        for piece in pieces {
            match piece {
                Piece::Text(text) => self.text(text),
                Piece::Open(head) => self.open(head, Shown::Yes),
                Piece::Else(head) => {
                    if let Some(block) = self.close() {
                        self.open(head, block.otherwise);
                    }
                }
                Piece::End => drop(self.close()),
                Piece::Output(expression) => self.output(expression, depth),
            }
        }
    }

    fn shown(&self) -> Shown {
        self.blocks.last().map_or(Shown::Yes, |block| block.shown)
    }

    fn scope(&self) -> Scope<'_> {
        let block = self.blocks.last();
        Scope {
            values: self.values,
            dot: block.map_or(Some(""), |block| block.dot.as_deref()),
            root: block.map_or(Some(""), |block| block.root.as_deref()),
        }
    }

    fn text(&mut self, text: &str) {
        if self.shown() == Shown::No {
            return;
        }
        for (index, part) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            if !part.trim().is_empty() {
                self.line.shown = self.line.shown.min(self.shown());
                if self.line.is_at_fork {
                    self.line.text = None;
                }
            }
            match &mut self.line.text {
                Some(line) if line.len() <= 2 * MAX_TEXT => line.push_str(part),
                _ => self.line.text = None,
            }
        }
    }

    fn output(&mut self, expression: &str, depth: usize) {
        if self.shown() == Shown::No {
            return;
        }
        if expression.contains("nindent") {
            self.end_line();
        }
        if let Some(value) = self.scope().evaluate(expression) {
            self.text(&value.text);
        } else if self.include(expression, depth).is_none() {
            self.line.text = None;
        }
    }

    /// Only within an image's name, which is all that is wanted of it.
    fn include(&mut self, expression: &str, depth: usize) -> Option<()> {
        self.line.image_text()?;
        let (_, [name, argument]) = INCLUDE.captures(expression)?.extract();
        let pieces = *self.definitions.get(name)?;
        if depth >= MAX_INCLUDE_DEPTH {
            return None;
        }
        self.includable = self.includable.checked_sub(pieces.len())?;
        let dot = self.scope().path(argument);
        self.blocks.push(Block {
            shown: self.shown(),
            otherwise: Shown::No,
            is_decided: true,
            root: dot.clone(),
            dot,
        });
        self.read(pieces, depth + 1);
        self.blocks.pop();
        Some(())
    }

    fn end_line(&mut self) {
        let line = std::mem::replace(&mut self.line, Line::new());
        let certainty = match line.shown {
            Shown::Yes => Certainty::Runs,
            Shown::Perhaps | Shown::No => Certainty::Named,
        };
        if let Some(text) = line.image_text() {
            self.images.add(text, certainty);
        }
    }

    /// `reached` is whether the branches before it have left this one its turn.
    fn open(&mut self, head: &str, reached: Shown) {
        let (keyword, condition) = pieces::first_word(head);
        let scope = self.scope();
        let holds = match keyword {
            "" => Some(true),
            "if" | "with" => scope.evaluate(condition).map(|value| value.is_true),
            _ => None,
        };
        let (this, otherwise) = match holds {
            Some(true) => (Shown::Yes, Shown::No),
            Some(false) => (Shown::No, Shown::Yes),
            None => (Shown::Perhaps, Shown::Perhaps),
        };
        let dot = match keyword {
            "" | "if" => scope.dot.map(Into::into),
            "with" => scope.path(condition),
            _ => None,
        };
        let shown = self.shown().min(reached).min(this);
        let block = Block {
            shown,
            otherwise: otherwise.min(reached),
            is_decided: shown == Shown::No || reached.min(this) == Shown::Yes,
            dot,
            root: scope.root.map(Into::into),
        };
        self.cross(&block);
        self.blocks.push(block);
    }

    fn close(&mut self) -> Option<Block> {
        let block = self.blocks.pop()?;
        self.cross(&block);
        Some(block)
    }

    fn cross(&mut self, block: &Block) {
        let has_text = |text: &String| !text.trim().is_empty();
        self.line.is_at_fork |= !block.is_decided && self.line.text.as_ref().is_some_and(has_text);
    }
}
