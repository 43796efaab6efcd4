//! The source's imports, against the table of modules in the manual.
//!
//! A file *imports* another if it names an item that the other defines, through any number of
//! re-exports. Declaring a module, re-exporting an item and calling a method are not imports.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree, Visibility};

/// The segments of a path, such as `["super", "batch", "Kind"]`.
type Segments = Vec<String>;

/// One file, without its tests.
#[derive(Default)]
struct Module {
    file: PathBuf,
    children: Vec<String>,
    /// The path that each `use` gives a name to.
    aliases: BTreeMap<String, Segments>,
    /// The paths in its code and in its private `use`s.
    mentions: Vec<Segments>,
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree, is_reexport: bool) {
        let (item, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_reexport);
            }
            UseTree::Group(group) => {
                let add = |tree| self.add_use(path.clone(), tree, is_reexport);
                return group.items.iter().for_each(add);
            }
            UseTree::Glob(_) => {
                assert!(!is_reexport, "{:?} hides what it re-exports behind a `*`", self.file);
                return self.mentions.push(path);
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((item != "self").then(|| item.to_string()));
        self.mentions.extend((!is_reexport).then(|| path.clone()));
        self.aliases.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path);
    }
}

fn is_for_tests(attribute: &Attribute) -> bool {
    let is_test = |path: &syn::Path| path.is_ident("test");
    is_test(attribute.path())
        || attribute.path().is_ident("cfg") && attribute.parse_args().is_ok_and(|it| is_test(&it))
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(syn::ItemMod { attrs, .. })
            | Item::Fn(syn::ItemFn { attrs, .. })
            | Item::Use(syn::ItemUse { attrs, .. })
                if attrs.iter().any(is_for_tests) => {}
            Item::Mod(child) if child.content.is_none() => {
                self.children.push(child.ident.to_string());
            }
            Item::Use(it) => {
                self.add_use(Vec::new(), &it.tree, !matches!(it.vis, Visibility::Inherited));
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// The path in `pub(super)` names no item.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// The modules of a crate, by their paths from its root.
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read(root: &Path) -> Self {
        let (mut modules, mut unread) = (BTreeMap::new(), vec![(Segments::new(), root.to_owned())]);
        while let Some((name, file)) = unread.pop() {
            let code = syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap();
            let mut module = Module { file, ..Module::default() };
            module.visit_file(&code);
            for child in &module.children {
                let path = module.file.with_file_name(child);
                let file =
                    if path.is_dir() { path.join("mod.rs") } else { path.with_extension("rs") };
                unread.push(([&name[..], std::slice::from_ref(child)].concat(), file));
            }
            modules.insert(name, module);
        }
        Self(modules)
    }

    /// The file that defines the item which `path` means in the module `from`. A path that ends at a
    /// module, or leaves the crate, has none.
    fn definer(&self, from: &[String], path: &[String]) -> Option<&Path> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let module = &self.0[&at];
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if module.children.contains(segment) => at.push(segment.clone()),
                name => {
                    // `use smallvec::smallvec` gives a name to a path that starts with that name.
                    return match module.aliases.get(name) {
                        Some(alias) if alias[0] == name => None,
                        Some(alias) => self.definer(&at, &[alias, &path[index + 1..]].concat()),
                        None => (index > 0).then_some(&*module.file),
                    };
                }
            }
        }
        None
    }

    /// Each file, with each other file that it imports.
    fn imports(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0.iter().flat_map(move |(name, module)| {
            let definers = module.mentions.iter().filter_map(|path| self.definer(name, path));
            definers.filter(|&it| it != module.file).map(|definer| (&*module.file, definer))
        })
    }

    /// Each set of files that import each other.
    fn circles(&self) -> Vec<Vec<&Path>> {
        let mut circles = kosaraju_scc(&DiGraphMap::<_, ()>::from_edges(self.imports()));
        circles.retain(|files| files.len() > 1);
        circles
    }
}

/// The folder under `src` that `file` is in.
fn folder_of(file: &Path) -> Option<&str> {
    file.parent()?.iter().nth(1)?.to_str()
}

#[test]
fn the_manual_says_which_modules_each_imports_and_they_all_lie_below_it() {
    let library = Crate::read(Path::new("src/lib.rs"));
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for (file, imported) in library.imports() {
        let Some(module) = folder_of(file) else { continue };
        imports.entry(module).or_default().extend(folder_of(imported).filter(|&it| it != module));
    }

    let manual = fs::read_to_string("docs/architecture.md").unwrap();
    let (mut described, rows) = (BTreeMap::new(), manual.split("\n| `").skip(1));
    for (module, row) in rows.filter_map(|row| row.split_once("/` |")) {
        let listed = row.split('|').next().unwrap().split('`').skip(1).step_by(2);
        let listed: BTreeSet<_> = listed.collect();
        assert!(
            listed.iter().all(|other| described.contains_key(other)),
            "{module} imports upwards"
        );
        described.insert(module, listed);
    }
    described.remove("bin/topicswap");
    assert_eq!(imports, described);
}

#[test]
fn a_module_that_is_said_to_use_only_the_public_interface_names_no_private_module() {
    let library = Crate::read(Path::new("src/lib.rs"));
    let manual = fs::read_to_string("docs/architecture.md").unwrap();
    let rows = manual.lines().filter(|row| row.contains("uses only the public interface"));
    let users: Vec<_> = rows.filter_map(|row| row.split(['`', '/']).nth(1)).collect();
    assert!(!users.is_empty());

    let top_modules = &library.0[&Segments::new()].children;
    for Module { file, mentions, .. } in library.0.values() {
        let Some(user) = folder_of(file).filter(|it| users.contains(it)) else { continue };
        let is_private = |path: &&Segments| {
            path[0] == "crate" && path[1] != user && top_modules.contains(&path[1])
        };
        assert_eq!(mentions.iter().find(is_private), None, "in {file:?}");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for root in ["src/lib.rs", "src/bin/topicswap/main.rs"] {
        let source = Crate::read(Path::new(root));
        assert!(source.imports().count() > 100, "the imports of {root} were not found");
        assert_eq!(source.circles(), Vec::<Vec<&Path>>::new());
    }
}

#[test]
fn a_circle_is_found_through_a_renamed_reexport() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, code| fs::write(folder.path().join(name), code).unwrap();
    let circles = || Crate::read(&folder.path().join("lib.rs")).circles().len();
    write("lib.rs", "mod egg; mod hen; pub use egg::Egg; pub use hen::Hen as Bird;");
    write("hen.rs", "use super::Egg; pub struct Hen(Egg);");
    write("egg.rs", "pub struct Egg;");
    assert_eq!(circles(), 0);
    write("egg.rs", "pub struct Egg(Box<crate::Bird>);");
    assert_eq!(circles(), 1);
}
