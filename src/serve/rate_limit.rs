//! So many decisions in each window of real time, as the real broker counts them.

use super::http::{HttpError, refusal};
use axum::http::StatusCode;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub(super) struct RateLimit {
    limit: u32,
    length: Duration,
    window: Mutex<Option<RateWindow>>,
}

struct RateWindow {
    began: Instant,
    admitted: u32,
}

impl RateLimit {
    pub fn new(limit: u32, length: Duration) -> Self {
        Self { limit, length, window: Mutex::new(None) }
    }

    pub fn admit(&self) -> Result<(), HttpError> {
        let mut window = self.window.lock().unwrap_or_else(PoisonError::into_inner);
        window.take_if(|window| window.began.elapsed() >= self.length);
        let window = window.get_or_insert_with(|| RateWindow { began: Instant::now(), admitted: 0 });
        if window.admitted < self.limit {
            window.admitted += 1;
            return Ok(());
        }
        let cause = format!("over the limit of {} requests in {} s", self.limit, self.length.as_secs());
        let wait = self.length.saturating_sub(window.began.elapsed());
        Err(refusal(StatusCode::TOO_MANY_REQUESTS, cause).retry_after(wait))
    }
}
