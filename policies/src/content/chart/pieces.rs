//! A Go template, cut into its text and its actions.

use std::collections::BTreeMap;

/// Of one template. One with more is not read.
const MAX_PIECES: usize = 20_000;

pub(super) enum Piece<'a> {
    Text(&'a str),
    /// Such as `if .Values.enabled`.
    Open(&'a str),
    /// With what follows the word `else`.
    Else(&'a str),
    End,
    Output(&'a str),
}

/// The body of each `define`, by its name.
pub(super) type Definitions<'a> = BTreeMap<&'a str, &'a [Piece<'a>]>;

pub(super) fn split(template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some((text, after)) = rest.split_once("{{") {
        if pieces.len() > MAX_PIECES {
            return Vec::new();
        }
        let trims = after.starts_with('-');
        pieces.push(Piece::Text(if trims { text.trim_end() } else { text }));
        let after = after.trim_start_matches('-').trim_start();
        // A comment may hold `}}`.
        let after = match after.strip_prefix("/*") {
            Some(comment) => comment.split_once("*/").unwrap_or_default().1,
            None => after,
        };
        let (inside, after) = after.split_once("}}").unwrap_or_default();
        pieces.extend(action(inside.trim_end_matches('-').trim()));
        rest = if inside.ends_with('-') {
            after.trim_start()
        } else {
            after
        };
    }
    pieces.push(Piece::Text(rest));
    pieces
}

/// Nothing for a comment or an assignment, which write nothing.
fn action(action: &str) -> Option<Piece<'_>> {
    match first_word(action) {
        ("", _) => None,
        ("if" | "with" | "range" | "define" | "block", _) => Some(Piece::Open(action)),
        ("else", rest) => Some(Piece::Else(rest)),
        ("end", _) => Some(Piece::End),
        (_, rest) if rest.starts_with(":=") || rest.starts_with('=') => None,
        _ => Some(Piece::Output(action)),
    }
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

pub(super) fn definitions<'a>(templates: &'a [Vec<Piece<'a>>]) -> Definitions<'a> {
    let mut definitions = Definitions::new();
    for pieces in templates {
        let mut open = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Open(head) => open.push((index, first_word(head))),
                Piece::End => {
                    if let Some((start, ("define", name))) = open.pop() {
                        definitions.insert(name.trim_matches('"'), &pieces[start + 1..index]);
                    }
                }
                _ => {}
            }
        }
    }
    definitions
}
