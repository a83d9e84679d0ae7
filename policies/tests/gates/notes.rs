//! Notes that are no draft has any.

use crate::release::Release;

fn doubts_under(policy: &str, notes: &str) -> Vec<String> {
    let mut release = Release::good().policy(policy).hosted(&[]);
    release.facts.notes = Some(notes.into());
    let report = release.report();
    report.doubts().map(|doubt| doubt.code.clone()).collect()
}

fn doubts(notes: &str) -> Vec<String> {
    doubts_under("", notes)
}

#[test]
fn notes_without_text_are_empty() {
    for notes in [
        "",
        " \r\n\t",
        "\u{feff}# v1.2.0\n\n## Changes\n\n- \n---\n",
        "<!-- Say what\nchanged. -->",
    ] {
        assert_eq!(doubts(notes), ["notes.empty"], "{notes:?}");
    }
}

#[test]
fn what_is_left_to_fill_in_is_a_placeholder() {
    for line in [
        "TODO: Add release notes here.",
        "TODO write these",
        "**TODO**: highlights",
        "- TODO(pond): say what changed",
        "- [ ] TBD",
        "_tbd_",
        "Upgrade steps: TBD",
        "* REPLACE ME",
        "REPLACE ME: A few words on the deprecation.",
        "* [GitHub issue #REPLACE ME](REPLACE ME)",
        "- Management Cluster: v1.**X**.x -> v1.**X**.x",
        "## FIXME: Consistency errors!",
        "## :question: Sort these by hand",
        "- MISSING_AREA: Drain ponds (#12)",
        "- `<insert superseded bumps and reverts here>`",
        "[Describe the release]",
        "Add your release notes here...",
        "Release notes go here",
        "Release notes will be added shortly.",
        "🚧 Coming soon!",
        "${{ steps.notes.outputs.text }}",
        "$CHANGES",
    ] {
        for notes in [line.into(), format!("- Drain ponds (#1)\r\n\r\n{line}\r\n")] {
            assert_eq!(doubts(&notes), ["notes.placeholder"], "{notes:?}");
        }
    }
}

#[test]
fn a_change_that_has_such_a_word_is_none() {
    for notes in [
        "- Remove a solved todo comment (#12)",
        "- Remove a solved TODO",
        "- TODO comments are now linted",
        "- todo: sort the list by date",
        "- TODO: drop the old flag (#12)",
        "* FIXME: leak by @frog in https://github.test/pond/pond/pull/7",
        "* 3f9c2ab TODO: handle errors",
        "- Replace context.TODO() in the client",
        "- Replace the REPLACE_ME value in the sample",
        "- Placeholder certificates are no longer shipped",
        "- Add release notes",
        "- [Add a pond](https://pond.test/docs)",
        "Release notes are [here](https://pond.test/notes).",
        "Run `pondctl login <insert your token>` first.",
        "Set it:\n```yaml\ntoken: TODO\n```\n",
        "<!-- TODO: highlights -->\nFixes a leak.",
        "#12 is fixed.",
        "修复了泄漏",
        "**Full Changelog**: https://github.test/pond/pond/compare/v1.1.0...v1.2.0",
    ] {
        assert_eq!(doubts(notes), [""; 0], "{notes:?}");
    }
}

#[test]
fn the_policy_adds_placeholders() {
    let policy = "notes: {placeholders: [Ask the frog]}";
    assert_eq!(doubts("## Ask the frog first\nText"), [""; 0]);
    for notes in ["## ask the Frog first\nText", "TBD"] {
        assert_eq!(doubts_under(policy, notes), ["notes.placeholder"]);
    }
    assert_eq!(doubts_under(policy, "- Ask the frog less (#3)"), [""; 0]);
}
