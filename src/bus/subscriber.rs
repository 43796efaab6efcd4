//! A subscription as the router has it: the destination of one binding.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use super::message::Message;
use super::queue::Queue;
use crate::{Dialect, Group, Router};

pub(super) struct Subscriber<T> {
    pub queue: Queue<Message<T>>,
    pub pattern: Box<str>,
    pub group: Option<Box<str>>,
}

/// A subscriber that is equal only to itself.
pub(super) struct Handle<T>(pub Arc<Subscriber<T>>);

impl<T: Send + Sync + 'static> Handle<T> {
    /// Delivers a message that this subscriber had no room for, or came too late for. Says whether
    /// anybody got it.
    pub async fn deliver(self, router: &Router<Self>, mut message: Message<T>) -> bool {
        while let Some(recipient) = self.recipient(router, message.key()) {
            match recipient.queue.put(message).await {
                Ok(()) => return true,
                Err(returned) => message = returned,
            }
        }
        false
    }

    /// Who is to get this subscriber's message now. In a group that is any member who is still
    /// there, and one with room if possible.
    fn recipient(&self, router: &Router<Self>, key: &str) -> Option<Self> {
        if self.group.is_none() {
            return self.queue.is_open().then(|| self.clone());
        }
        let matches = router.matches(key).ok()?;
        let group = matches.groups().find(|group| self.has_joined(group, router))?;
        let with_room = group.choose(|member| member.destination().queue.has_room());
        let chosen =
            with_room.or_else(|| group.choose(|member| member.destination().queue.is_open()));
        chosen.map(|member| member.destination().clone())
    }

    /// Whether `group` is the one that this subscriber joined, even if it has left since.
    fn has_joined(&self, group: &Group<'_, Self>, router: &Router<Self>) -> bool {
        let is_name_enough = router.config().dialect() == Dialect::Nats;
        let has_pattern =
            || group.get(0).is_some_and(|it| it.destination().pattern == self.pattern);
        self.group.as_deref() == Some(group.name()) && (is_name_enough || has_pattern())
    }
}

impl<T> Deref for Handle<T> {
    type Target = Subscriber<T>;

    fn deref(&self) -> &Subscriber<T> {
        &self.0
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Handle<T> {}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}
