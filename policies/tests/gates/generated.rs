//! Pages that are made from the source. `UNDRAFT_REGENERATE=1` rewrites them.

use std::{collections::HashSet, fs, path::Path};

use undraft_policies::{Policy, catalogue, gate_names};

fn assert_current(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../docs")
        .join(name);
    if std::env::var_os("UNDRAFT_REGENERATE").is_some() {
        fs::write(&path, text).unwrap();
    }
    let is_current = fs::read_to_string(&path).is_ok_and(|saved| saved == text);
    assert!(
        is_current,
        "docs/{name} is out of date. Run: UNDRAFT_REGENERATE=1 cargo test --workspace generated"
    );
}

#[test]
fn the_list_of_checks_is_current() {
    assert_current("checks.md", &catalogue());
}

#[test]
fn the_schema_is_current() {
    assert_current("policy.schema.json", &Policy::schema());
}

#[test]
fn codes_are_unique_and_start_with_their_gate() {
    let page = catalogue();
    let mut seen = HashSet::new();
    for section in page.split("\n## ").skip(1) {
        let title = section.lines().next().unwrap();
        let prefix = if gate_names().contains(&title) {
            format!("{title}.")
        } else {
            String::new()
        };
        for code in section
            .lines()
            .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        {
            assert!(code.starts_with(&prefix) && seen.insert(code), "{code}");
        }
    }
}
