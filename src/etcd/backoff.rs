//! Pauses between tries. They grow, and have jitter so that nodes do not retry in step.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

pub(crate) struct Backoff {
    policy: ExponentialBuilder,
    pauses: <ExponentialBuilder as BackoffBuilder>::Backoff,
}

impl Backoff {
    /// For a request that somebody is waiting for: from 5 ms up to a second.
    pub fn quick() -> Self {
        Self::between(Duration::from_millis(5), Duration::from_secs(1))
    }

    pub fn between(shortest: Duration, longest: Duration) -> Self {
        // Jitter can double a pause.
        let policy = ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest / 2);
        let policy = policy.with_jitter().without_max_times();
        Self { policy, pauses: policy.build() }
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.pauses.next().expect("the policy has no last try")).await;
    }

    pub fn reset(&mut self) {
        self.pauses = self.policy.build();
    }
}
