//! The keys and the format record that a node reads from etcd.

#[path = "../../../src/etcd/error.rs"]
mod error;
#[path = "../../../src/etcd/store/format.rs"]
mod format;
#[path = "../../../src/etcd/store/layout.rs"]
mod layout;

use error::Error;
use format::Format;
use layout::{Layout, Meaning, Name, Owner};

use crate::Config;

pub fn check(input: &[u8]) {
    let layout = Layout::new("/t");

    // A binding has one plain key, and one claim for each owner. With two, deleting either would drop it.
    let key = [b"/t/", input].concat();
    match layout.meaning(&key) {
        Meaning::Plain(name) => assert_eq!(layout.plain_key(name), key),
        Meaning::Claim(name, owner) => {
            assert_eq!(layout.claim_key(&layout.plain_key(name), owner), key);
        }
        Meaning::Record(owner) => assert_eq!(layout.record_key(owner), key),
        Meaning::Marker(owner) => assert_eq!(layout.marker_key(owner), key),
        Meaning::Format | Meaning::Sync | Meaning::Foreign => {}
    }

    let (destination, pattern) = input.split_at(input.len() / 2);
    let group = str::from_utf8(&input[..input.len() / 3]).ok();
    let (name, owner) = (Name { destination, group, pattern }, Owner(input.len() as i64));
    let plain = layout.plain_key(name);
    let claim = layout.claim_key(&plain, owner);
    assert_eq!(layout.meaning(&plain), Meaning::Plain(name));
    assert_eq!(layout.meaning(&claim), Meaning::Claim(name, owner));
    let moved = layout.plain_key(Name { destination: pattern, ..name });
    assert_eq!(layout.moved_key(&plain, pattern), moved);
    for key in [plain, claim] {
        assert!(layout.keys_of(destination).contains(&key) && layout.all_keys().contains(&key));
        assert_eq!(layout.keys_of(pattern).contains(&key), pattern == destination);
    }

    match Format::read(input, &Config::default()) {
        Ok(format) => assert_eq!(format.record().as_bytes(), input),
        Err(Error::OtherLimits { stored, .. }) => assert!(Format::read(input, &stored).is_ok()),
        Err(Error::OtherSymbols { stored, .. }) => assert!(Format::read(input, &stored).is_ok()),
        Err(other) => assert!(!other.to_string().contains(char::is_control), "{other:?}"),
    }
}
