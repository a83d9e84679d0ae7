use proptest::prelude::*;
use undraft_workflows::owners::{Owners, Role, paths_above};

fn roles<const N: usize>(
    subject: &str,
    files: &[(&str, &str)],
    aliases: &str,
    people: [&str; N],
) -> [Role; N] {
    let files: Vec<_> = files
        .iter()
        .map(|(path, text)| ((*path).into(), (*text).into()))
        .collect();
    let owners = Owners::of(subject, &files, Some(aliases)).unwrap();
    people.map(|person| owners.role(&[person.into()]))
}

#[test]
fn aliases_expand_and_emeritus_grants_nothing() {
    let file = "\u{feff}approvers:\r\n- Leads\r\n- nobody-yet\r\nreviewers: ['@Second']\r\nemeritus_approvers: [former]\r\nlabels:";
    let aliases = "aliases:\n  leads: [First]\n  nobody-yet:\n";
    assert_eq!(
        roles(
            "",
            &[("OWNERS", file)],
            aliases,
            ["first", "SECOND", "former", "leads", "nobody-yet"]
        ),
        [
            Role::Approver,
            Role::Reviewer,
            Role::Anyone,
            Role::Anyone,
            Role::Anyone
        ]
    );
}

#[test]
fn a_filter_counts_only_for_the_paths_that_it_matches() {
    let file = "filters:\n  '.*': {approvers: [everything]}\n  '\\.go$': {approvers: [code]}\n  '(': {approvers: [broken]}";
    assert_eq!(
        roles(
            "",
            &[("OWNERS", file)],
            "",
            ["everything", "code", "broken"]
        ),
        [Role::Approver, Role::Anyone, Role::Anyone]
    );
}

#[test]
fn parents_count_unless_a_file_says_otherwise() {
    assert_eq!(
        paths_above("a/b/images.yaml"),
        ["a/b/OWNERS", "a/OWNERS", "OWNERS"]
    );
    for (options, parent) in [
        ("", Role::Approver),
        ("options: {no_parent_owners: true}", Role::Anyone),
    ] {
        let near = format!("approvers: [near]\n{options}");
        assert_eq!(
            roles(
                "a/file",
                &[("a/OWNERS", &near), ("OWNERS", "approvers: [root]")],
                "",
                ["near", "root"]
            ),
            [Role::Approver, parent]
        );
    }
}

#[test]
fn a_broken_file_names_its_line() {
    let error = Owners::of(
        "",
        &[("OWNERS".into(), "reviewers: []\napprovers: {a: b}".into())],
        None,
    )
    .unwrap_err();
    assert_eq!(error.to_string(), "`OWNERS` does not parse at line 2");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn nobody_who_is_not_named_gets_a_role(text in "(approvers|filters|aliases|[a:&*é\n ,{}\\[\\]-]){0,30}") {
        if let Ok(owners) = Owners::of("", &[("OWNERS".into(), text.clone())], Some(&text)) {
            prop_assert_eq!(owners.role(&["stranger".into()]), Role::Anyone);
        }
    }
}

mod corpus {
    use super::*;

    #[test]
    #[ignore = "needs the corpus"]
    fn real_files_give_people_and_no_alias_or_emeritus() {
        let folders: Vec<_> = crate::corpus("owners")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        assert_eq!(folders.len(), 6);
        for folder in folders {
            let [file, aliases] = ["OWNERS", "OWNERS_ALIASES"]
                .map(|name| std::fs::read_to_string(folder.join(name)).unwrap());
            let owners = Owners::of("", &[("OWNERS".into(), file)], Some(&aliases)).unwrap();
            assert!(owners.approvers.len() >= 2, "{folder:?}");
            for name in owners.approvers.union(&owners.reviewers) {
                let is_member = aliases.to_lowercase().lines().any(|line| {
                    line.trim()
                        .strip_prefix("- ")
                        .is_some_and(|rest| rest.split(' ').next() == Some(name))
                });
                assert!(is_member, "{name} in {folder:?}");
            }
        }
    }
}
