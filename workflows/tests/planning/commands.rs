use proptest::prelude::*;
use undraft_workflows::commands::parse;

#[test]
fn spelling_does_not_matter() {
    for text in [
        "/RELEASE Hold",
        "  /release \t hold  ",
        "Wait.\r\n/release hold\r\n",
        "/release hold <!-- a note -->",
        "> quoted\n\n/release hold",
    ] {
        assert_eq!(parse(text), parse("/release hold"), "{text:?}");
    }
    assert_eq!(parse("/release hold\n/lgtm\n/release status").len(), 2);
}

#[test]
fn code_quotes_and_other_commands_are_not_commands() {
    for text in [
        "```\n/release hold\n```",
        "~~~sh\n/release hold",
        "    /release hold",
        "`/release hold`",
        "see `the\n/release hold\ncommand`",
        "> /release hold",
        "> They said\n/release hold",
        "<!--\n/release hold\n-->",
        "text <!--\n/release hold\n-->",
        "<pre>\n/release hold\n</pre>",
        "please /release hold",
        "/release-note-none",
        "/releases",
    ] {
        assert_eq!(parse(text), [], "{text:?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_comment_gives_more_commands_than_it_has(text in "(/release|hold|v1\\.0|[ \r\n>`é<!\u{a0}-]|İ){0,40}") {
        prop_assert!(parse(&text).len() <= text.matches("/release").count());
    }
}
