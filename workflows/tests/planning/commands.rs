use proptest::prelude::*;
use undraft_workflows::commands::{Invocation, parse};

fn is_stop(text: &str) -> bool {
    parse(text).iter().any(Invocation::is_stop)
}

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
fn a_go_counts_only_as_the_manual_writes_it() {
    assert!(parse("/release approve")[0].is_go() && parse("/release hold cancel")[0].is_go());
    for text in [
        "```\n/release approve\n```",
        "~~~sh\n/release approve",
        "    /release approve",
        "`/release approve`",
        "**/release approve**",
        "see `the\n/release approve\ncommand`",
        "> /release approve",
        "> They said\n/release approve",
        "<!--\n/release approve\n-->",
        "<pre>\n/release approve\n</pre>",
        "please /release approve",
        "/approve",
        "/hold cancel",
        "/unhold",
        "`/release hold cancel`",
        "/release-note-none",
        "/releases",
    ] {
        assert_eq!(parse(text), [], "{text:?}");
    }
}

#[test]
fn whatever_is_plausibly_meant_as_a_hold_is_a_stop() {
    let missed: Vec<_> = [
        "/hold",
        "/hold wait for the CVE fix",
        "/HOLD!",
        "/lgtm cancel",
        "/approve cancel",
        "/release hold: wait for the CVE fix",
        "/release hold, please",
        "/release hold.",
        "/hold needs another look",
        "/release stop will explain later",
        "> They said\n/release hold",
        "<img src=x>\n/release hold",
        "<b>/release hold</b>",
        "/release approve revoke",
        "/release approve wait for CI",
        "/release: hold",
        "/release-hold",
        "/releasehold",
        "/ release hold",
        "\\release hold",
        "/relase hold",
        "/realease hold",
        "/release hodl",
        "/release hol",
        "/release stop",
        "/release pause until Monday",
        "/release wait",
        "/release block",
        "/release cancel",
        "/release abort",
        "/release do not publish",
        "/release don't",
        "/release on hold",
        "/release v1.0.0 hold",
        "/release abandn v1.0.0 broken",
        "/release hold cancel the release, it is broken",
        "/release approve cancel",
        "/release approve cancle",
        "/undraft hold",
        "@undraft hold",
        "@undraft[bot] stop",
        "@someone /release hold",
        "please /release hold",
        "Found a regression. /release hold",
        "**/release hold**",
        "_/release hold_",
        "`/release hold`",
        "`/release hold` the CVE is not fixed",
        "The CVE is open.\n\n`/release hold`",
        "- /release hold",
        "1. /release hold",
        "# /release hold",
        "🛑 /release hold",
        "/release\u{a0}hold",
        "/release **hold**",
        "/release `hold`",
        "```\n/release hold\n```",
        "    /release hold",
        "release hold",
        "hold",
        "HOLD!",
        "Please hold",
        "Hold, the upgrade test is red",
        "Hold on, I found something",
        "hold this until Monday",
        "Stop the release",
        "Do not publish this yet",
        "don’t release",
        "Putting this on hold",
    ]
    .into_iter()
    .filter(|text| !is_stop(text))
    .collect();
    assert_eq!(missed, [""; 0]);
    assert!(is_stop(&("/release status\n".repeat(30) + "/release hold")));
}

#[test]
fn talk_about_a_hold_is_none() {
    let taken: Vec<_> = [
        "You can use `/release hold` to stop it",
        "You can use /release hold to stop it",
        "`/release hold` is how you stop it",
        "If need be, `/release hold` it",
        "> /release hold",
        "<pre>\n/release hold\n</pre>",
        "/hold is what Prow uses",
        "<!--\n/release hold\n-->",
        "The commands are:\n```\n/release hold\n/release unhold\n```",
        "Should we hold this?",
        "Hold this?",
        "The hold is lifted",
        "Hold is lifted",
        "No need to hold",
        "Stop by my desk later",
        "Block devices work now",
        "Release blockers are fixed",
        "Release notes look good",
        "/release unhold",
        "/release hold cancel",
        "/release hold cancel v1.0.0",
        "/hold cancel",
        "/unhold",
        "/remove-hold",
        "/release help",
        "/release start v1.0.0",
        "/release waive images why",
        "/release ship it",
        "/lgtm",
        "/close",
        "/retest",
        "/test all",
        "/release-note-none",
        "/release-blocker",
        "/kind release-blocking",
    ]
    .into_iter()
    .filter(|text| is_stop(text))
    .collect();
    assert_eq!(taken, [""; 0]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_comment_gives_more_gos_than_it_has(text in "(/release|hold|approve|@a|v1\\.0|[ \r\n>`é<!\u{a0}–-]|İ){0,40}") {
        let gos = parse(&text).into_iter().filter(Invocation::is_go).count();
        prop_assert!(gos <= text.matches("/release").count());
    }
}
