//! A subscription as the router has it: the destination of one binding.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::message::Parcel;
use super::queue::Queue;
use crate::{Dialect, Group, Router};

pub(super) struct Subscriber<T> {
    pub queue: Queue<Parcel<T>>,
    /// The pattern, in the `Arc` that its subscription also has. The address tells subscribers apart.
    pub pattern: Arc<String>,
    pub group: Option<Arc<str>>,
    /// Whether every message for it has its pattern as the key, and can go to nobody else instead.
    pub is_exact: bool,
}

impl<T: Send + Sync + 'static> Subscriber<T> {
    /// One that is equal to the subscriber that has `pattern`, and serves only to unbind it.
    pub fn equal_to(pattern: &Arc<String>) -> Self {
        Self { queue: Queue::closed(), pattern: pattern.clone(), group: None, is_exact: false }
    }

    /// Delivers a parcel that this subscriber had no room for, or that came after it had left. Says
    /// whether anybody got it.
    pub async fn deliver(self, router: &Router<Self>, key: &str, mut parcel: Parcel<T>) -> bool {
        while let Some(queue) = self.queue_for(router, key) {
            match queue.put(parcel).await {
                Ok(()) => return true,
                Err(returned) => parcel = returned,
            }
        }
        false
    }

    /// Where this subscriber's parcel is to go now. In a group that is any member who is still
    /// there, and one with room if possible.
    fn queue_for(&self, router: &Router<Self>, key: &str) -> Option<Queue<Parcel<T>>> {
        if self.group.is_none() {
            return self.queue.is_open().then(|| self.queue.clone());
        }
        let matches = router.matches(key).ok()?;
        let group = matches.groups().find(|group| self.has_joined(group, router))?;
        let with_room = group.choose(|member| member.destination().queue.has_room());
        let chosen =
            with_room.or_else(|| group.choose(|member| member.destination().queue.is_open()));
        chosen.map(|member| member.destination().queue.clone())
    }

    /// Whether `group` is the one that this subscriber joined, even if it has left since.
    fn has_joined(&self, group: &Group<'_, Self>, router: &Router<Self>) -> bool {
        let is_name_enough = router.config().dialect() == Dialect::Nats;
        let has_pattern =
            || group.get(0).is_some_and(|it| it.destination().pattern == self.pattern);
        self.group.as_deref() == Some(group.name()) && (is_name_enough || has_pattern())
    }
}

impl<T> Clone for Subscriber<T> {
    fn clone(&self) -> Self {
        let (queue, pattern, group) =
            (self.queue.clone(), self.pattern.clone(), self.group.clone());
        Self { queue, pattern, group, is_exact: self.is_exact }
    }
}

impl<T> PartialEq for Subscriber<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pattern, &other.pattern)
    }
}

impl<T> Eq for Subscriber<T> {}

impl<T> Hash for Subscriber<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.pattern).hash(hasher);
    }
}
