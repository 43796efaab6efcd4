//! Who may read and write which topics. Each user's rules are a table from filters to permissions.

use std::collections::HashMap;

use topicswap::{Bindings, Error, Router, Snapshot};

use super::Failure;
use super::broker::MQTT;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Permission {
    Read,
    Write,
    /// Outweighs the other two.
    Deny,
}

/// The rules of each user. `None` stands for clients that give no name.
pub struct Rules(HashMap<Option<String>, Snapshot<Permission>>);

impl Rules {
    /// Reads the `user NAME` and `topic read|write|readwrite|deny FILTER` lines of Mosquitto's
    /// `acl_file`. A `topic` line belongs to the last `user` above it.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let (mut users, mut user) = (HashMap::<_, Vec<_>>::new(), None);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let (keyword, rest) = first_word(line.trim());
            let (access, filter) = first_word(rest);
            let permissions: &[_] = match (keyword, access) {
                _ if keyword.is_empty() || keyword.starts_with('#') => continue,
                ("user", _) if !rest.is_empty() => {
                    user = Some(rest.to_owned());
                    continue;
                }
                ("topic", "read") => &[Permission::Read],
                ("topic", "write") => &[Permission::Write],
                ("topic", "readwrite") => &[Permission::Read, Permission::Write],
                ("topic", "deny") => &[Permission::Deny],
                _ => Err(format!(
                    "line {number}: expected `user NAME` or `topic read|write|readwrite|deny FILTER`"
                ))?,
            };
            MQTT.check_pattern(filter)
                .map_err(|error| format!("line {number}: invalid filter: {error}"))?;
            let rules = users.entry(user.clone()).or_default();
            rules.extend(permissions.iter().map(|&permission| (filter, permission)));
        }
        let load = |(user, rules)| Ok((user, Router::load(MQTT, rules)?.snapshot()));
        users.into_iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    pub fn of(&self, user: &Option<String>) -> Rights {
        self.0.get(user).cloned().map_or(Rights::Nothing, Rights::ByRules)
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// What one client may do.
#[derive(Clone)]
pub enum Rights {
    Everything,
    Nothing,
    ByRules(Snapshot<Permission>),
}

/// Which of a filter's topics a client may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readable {
    /// So its messages need no check.
    All,
    /// So each message needs [`Rights::may_read`].
    Some,
    None,
}

impl Rights {
    pub fn may_read(&self, topic: &str) -> bool {
        self.may(Permission::Read, topic)
    }

    pub fn may_write(&self, topic: &str) -> bool {
        self.may(Permission::Write, topic)
    }

    fn may(&self, wanted: Permission, topic: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Nothing => false,
            Self::ByRules(rules) => rules.route(topic).is_ok_and(|found| {
                let has = |permission| found.iter().any(|&other| other == permission);
                has(wanted) && !has(Permission::Deny)
            }),
        }
    }

    /// Judges a whole subscription at once.
    pub fn readable(&self, filter: &str) -> Result<Readable, Error> {
        let rules = match self {
            Self::Everything => return Ok(Readable::All),
            Self::Nothing => return Ok(Readable::None),
            Self::ByRules(rules) => rules,
        };
        let has = |permission, mut found: Bindings<Permission>| {
            found.any(|rule| *rule.destination() == permission)
        };
        let for_all = |permission| rules.covering(filter).map(|found| has(permission, found));
        let for_some = |permission| rules.overlapping(filter).map(|found| has(permission, found));
        Ok(if for_all(Permission::Read)? && !for_some(Permission::Deny)? {
            Readable::All
        } else if for_some(Permission::Read)? && !for_all(Permission::Deny)? {
            Readable::Some
        } else {
            Readable::None
        })
    }
}
