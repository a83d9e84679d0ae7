//! Other people's text, as a Markdown parser reads it once the bot has quoted it.

use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag};
use undraft_workflows::markdown::{cell, finish, text};

const HOSTILE: &str = "(@all|/approve|<!-- undraft:status -->|</details>|https://a\\.b/_c_|&#64;|[\\\\`|\r\n *_~\\[\\]()#é<>!-]){0,14}";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn it_stays_text_and_mentions_nobody(hostile in HOSTILE) {
        let markdown = finish(&format!("It says: {}", text(&hostile)));
        prop_assert!(!markdown.contains("<!--") && markdown.lines().count() == 1);
        let mut shown = String::new();
        for event in Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH) {
            match event {
                Event::Text(text) => shown += &text,
                Event::Code(_) => shown += " ",
                // Only a plain address is left as it is, and GitHub makes a link of it before it looks for emphasis.
                Event::Start(Tag::Emphasis | Tag::Strong) => prop_assert!(hostile.contains("https")),
                Event::Start(Tag::Paragraph) | Event::End(_) => {}
                other => prop_assert!(false, "{other:?} in {markdown:?}"),
            }
        }
        prop_assert!(!shown.contains("@all"), "{shown:?}");
    }

    #[test]
    fn it_keeps_to_its_cell(hostile in HOSTILE) {
        let table = format!("| a | b |\n| - | - |\n| {} | end |\n", cell(&hostile));
        let events: Vec<_> = Parser::new_ext(&table, Options::ENABLE_TABLES).collect();
        prop_assert_eq!(&events[events.len() - 4], &Event::Text("end".into()));
    }

    #[test]
    fn no_line_starts_with_a_slash(hostile in HOSTILE) {
        prop_assert!(finish(&hostile).split(['\r', '\n']).all(|line| !line.trim_start().starts_with('/')));
    }
}

#[test]
fn a_long_body_is_cut_between_characters() {
    assert!(finish(&"é".repeat(70_000)).len() < 65_000);
}
