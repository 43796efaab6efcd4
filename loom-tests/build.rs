//! Lists the models, and copies the engine with a switch for each variant's mistake.
//!
//! An expression `right` that a variant breaks becomes
//! `(if crate::makes_mistake("variant") { wrong } else { right })`. So the engine is compiled once
//! for all variants, its own sources have no test switches, and every line keeps its number.
//!
//! A variant finds its expression by a [marker](markers). If that has gone, the variant fails its
//! own test and not the build, so that the models still run on an engine that somebody is changing.

#[path = "src/markers.rs"]
mod markers;
#[path = "src/variants/mod.rs"]
#[allow(dead_code, reason = "the descriptions are for the program")]
mod variants;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use markers::{Marked, Markers};
use variants::{Edit, Variant};

/// The modules that are copied, and where each is. `sync` is not among them: it has stand-ins.
const MODULES: [(&str, &str); 7] = [
    ("cache", "src/cache"),
    ("quiet", "src/quiet.rs"),
    ("store", "src/store"),
    ("swap", "src/swap"),
    ("syntax", "src/syntax"),
    ("table", "src/table"),
    ("trie", "src/trie"),
];

const CELLS: &str = "src/store/blocks.rs";
const FIXED_SEED: &str = "std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new()";

type Sources = BTreeMap<PathBuf, String>;

/// One edit of a variant: `wrong` takes the place of `span`, which is all or part of `marked`.
struct Switch {
    variant: &'static str,
    marked: Marked,
    span: Range<usize>,
    wrong: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    env::set_current_dir("..")?;
    let (mut catalogue, mut tests) = (String::new(), String::new());

    let mut engine = Sources::new();
    for (module, path) in MODULES {
        println!("cargo::rerun-if-changed=../{path}");
        read_sources(Path::new(path), &mut engine)?;
        let copy = out.join(path);
        let root = if Path::new(path).is_dir() { copy.join("mod.rs") } else { copy };
        writeln!(catalogue, "#[allow(warnings, clippy::all)] #[path = {root:?}] mod {module};")?;
    }

    println!("cargo::rerun-if-changed=src/models");
    let mut models = Sources::new();
    read_sources(Path::new("loom-tests/src/models"), &mut models)?;
    catalogue += "const MODELS: &[(&str, fn())] = &[\n";
    for (file, text) in &models {
        let module = file.file_stem().unwrap_or_default().display();
        for name in text.lines().filter_map(|line| line.strip_prefix("pub fn ")?.split('(').next())
        {
            writeln!(catalogue, "({name:?}, models::{module}::{name}),")?;
            writeln!(tests, "#[test] fn model_{name}() {{ passes({name:?}) }}")?;
        }
    }

    let (markers, mut switches) = (Markers::find(&engine)?, Vec::new());
    catalogue += "];\nconst STALE: &[(&str, &str)] = &[\n";
    for variant @ Variant { name, symptom, .. } in variants::all() {
        match locate(variant, &markers) {
            Ok(found) => switches.extend(found),
            Err(cause) => writeln!(catalogue, "({name:?}, {cause:?}),")?,
        }
        writeln!(tests, "#[test] fn catches_{name}() {{ fails({name:?}, {symptom:?}) }}")?;
    }
    catalogue += "];\nconst CHANGES: &[(&str, &str)] = &[\n";
    for Switch { variant, marked, span, wrong } in &switches {
        let (file, line, right) = (marked.file.display(), marked.line, marked.on_one_line());
        let wrong = marked.with(span, wrong);
        let change = format!("In {file}:{line}\n  - {right}\n  + {wrong}");
        writeln!(catalogue, "({variant:?}, {change:?}),")?;
    }
    let is_used = |name: &str| switches.iter().any(|switch| switch.marked.name == name);
    let unused: Vec<_> = markers.names().filter(|name| !is_used(name)).collect();
    writeln!(tests, "const UNUSED_MARKERS: &[&str] = &{unused:?};")?;
    catalogue += "];\n";

    for (file, mut text) in engine {
        let copy = out.join(&file);
        let here = switches.iter().filter(|switch| switch.marked.file == file);
        text = with_switches(text, here);
        if file == Path::new(CELLS) {
            // A schedule then says who reads a cell, and not that `Cell::get` does.
            text = text.replace("    pub fn ", "    #[track_caller] pub fn ");
        }
        if file.starts_with("src/trie") {
            // With a random seed, two words may share a stamp by chance, and that hides a mistake.
            text = text.replace("RandomState::new()", FIXED_SEED);
        }
        fs::create_dir_all(copy.parent().unwrap_or(&out))?;
        fs::write(copy, text)?;
    }
    fs::write(out.join("catalogue.rs"), catalogue)?;
    Ok(fs::write(out.join("tests.rs"), tests)?)
}

fn locate(variant: &'static Variant, markers: &Markers) -> Result<Vec<Switch>, String> {
    let locate = |edit: &Edit| {
        let (Edit::Replace(name, wrong) | Edit::Weaken(name, wrong)) = *edit;
        let marked = markers.get(name)?;
        let (span, wrong) = match edit {
            Edit::Replace(..) => (marked.span.clone(), markers.expand(wrong)?),
            Edit::Weaken(..) => (marked.first_ordering()?, wrong.to_owned()),
        };
        Ok(Switch { variant: variant.name, marked: marked.clone(), span, wrong })
    };
    variant.edits.iter().map(locate).collect()
}

fn with_switches<'a>(mut text: String, switches: impl Iterator<Item = &'a Switch>) -> String {
    let mut insertions = Vec::new();
    for Switch { variant, span, wrong, .. } in switches {
        let opening = format!("(if crate::makes_mistake({variant:?}) {{ {wrong} }} else {{ ");
        // Of two expressions that start together, the longer is the outer one.
        insertions.push((span.start, Reverse(span.end), opening));
        insertions.push((span.end, Reverse(usize::MAX), " })".to_owned()));
    }
    insertions.sort();
    for (at, _, insertion) in insertions.iter().rev() {
        text.insert_str(*at, insertion);
    }
    if !insertions.is_empty() {
        // An edit may name an ordering that the file does not import. This yields to those it does.
        text += "use std::sync::atomic::Ordering::*;\n";
    }
    text
}

/// Reads the Rust file at `path`, or all those under it.
fn read_sources(path: &Path, sources: &mut Sources) -> io::Result<()> {
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            read_sources(&entry?.path(), sources)?;
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        sources.insert(path.to_owned(), fs::read_to_string(path)?.replace("\r\n", "\n"));
    }
    Ok(())
}
