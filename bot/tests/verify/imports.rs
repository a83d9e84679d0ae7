//! Each crate can be read from the bottom up: no top-level module imports itself by way of others.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, visit::Visit};

type Imports = BTreeMap<String, BTreeSet<String>>;

/// Collects the first name after each `crate::`, and after each `super::` that leaves the module.
struct Names {
    depth: usize,
    found: BTreeSet<String>,
}

impl Names {
    fn follow(&mut self, tree: &UseTree, levels_up: usize) {
        match tree {
            UseTree::Path(path) if path.ident == "crate" => self.follow(&path.tree, self.depth),
            UseTree::Path(path) if path.ident == "super" => self.follow(&path.tree, levels_up + 1),
            UseTree::Group(group) => group
                .items
                .iter()
                .for_each(|item| self.follow(item, levels_up)),
            UseTree::Path(syn::UsePath { ident, .. })
            | UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. })
                if levels_up == self.depth =>
            {
                self.found.insert(ident.to_string());
            }
            _ => {}
        }
    }
}

impl Visit<'_> for Names {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.follow(&item.tree, 0);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 && path.segments[0].ident == "crate" {
            self.found.insert(path.segments[1].ident.to_string());
        }
        syn::visit::visit_path(self, path);
    }

    /// The only inline modules are tests.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

fn parse(path: &Path) -> syn::File {
    syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap()
}

fn names_used(path: &Path, depth: usize) -> BTreeSet<String> {
    if path.is_dir() {
        let entries = path.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let depth_of = |entry: &Path| {
            if entry.ends_with("mod.rs") {
                depth
            } else {
                depth + 1
            }
        };
        return entries
            .flat_map(|entry| names_used(&entry, depth_of(&entry)))
            .collect();
    }
    let mut names = Names {
        depth,
        found: BTreeSet::new(),
    };
    if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
        names.visit_file(&parse(path));
    }
    names.found
}

/// The module that each name which `lib.rs` exports comes from.
fn exports(library: &Path) -> BTreeMap<String, String> {
    let mut exports = BTreeMap::new();
    for item in parse(library).items {
        if let Item::Use(syn::ItemUse {
            tree: UseTree::Path(module),
            ..
        }) = item
        {
            let mut names = Names {
                depth: 0,
                found: BTreeSet::new(),
            };
            names.follow(&module.tree, 0);
            exports.extend(
                names
                    .found
                    .into_iter()
                    .map(|name| (name, module.ident.to_string())),
            );
        }
    }
    exports
}

fn imports(source: &Path) -> Imports {
    let exports = exports(&source.join("lib.rs"));
    let mut imports = Imports::new();
    for entry in source.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_string_lossy().into_owned();
        let used = names_used(&path, 1)
            .into_iter()
            .map(|name| exports.get(&name).cloned().unwrap_or(name));
        let others = used.filter(|other| *other != module).collect();
        imports.insert(module, others);
    }
    imports
}

/// Takes away the modules that import nothing or that nothing imports, until only circles are left.
fn circles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        for used in imports.values_mut() {
            used.retain(|other| before.contains_key(other));
        }
        imports.retain(|module, used| {
            !used.is_empty() && before.values().any(|used| used.contains(module))
        });
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn no_crate_has_an_import_circle() {
    for folder in ["policies", "workflows", "bot"] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("..")
            .join(folder)
            .join("src");
        assert_eq!(circles(imports(&source)), Imports::new(), "{folder}");
    }
}

#[test]
fn a_circle_is_found_through_exports_and_parents() {
    let source = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(source.path().join(name), text).unwrap();
    fs::create_dir(source.path().join("b")).unwrap();
    write("lib.rs", "pub use a::{Thing};");
    write("a.rs", "fn f() { crate::b::g() }");
    write("b/inner.rs", "use super::super::{Thing, c};");
    write("c.rs", "");
    assert_eq!(
        circles(imports(source.path()))
            .into_keys()
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
}
