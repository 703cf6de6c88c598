//! The test behind the alarm: bets that the error rate has risen above alpha, opened as audits come in.
//!
//! While each audit is wrong with chance at most alpha, the bets and the capital not yet staked are a
//! non-negative supermartingale from 1. So they ever reach 1/delta with chance at most delta.

/// Each bet is on an error rate that exceeds alpha by one of these multiples of it.
const RISES: [f64; 5] = [0.25, 0.5, 1.0, 2.0, 4.0];
/// Shares of the capital, each with the number of audits by which half of it is staked. Most waits for
/// a break that comes late. A tenth is staked at once, for a rule that was broken from the first audit.
const PACES: [(f64, f64); 2] = [(0.9, 10_000.0), (0.1, 50.0)];
/// Far past any alarm, and far from overflowing.
const WEALTH_MAX: f64 = 1e200;

/// Watches a stream of audited approvals for an error rate above alpha.
#[derive(Clone, Debug)]
pub struct Detector {
    alpha: f64,
    delta: f64,
    wealth: [f64; RISES.len()],
    audits: u64,
    alarm_at: Option<u64>,
}

impl Detector {
    /// While the error rate is at most alpha, the chance that it ever raises the alarm is at most delta.
    pub fn new(alpha: f64, delta: f64) -> Self {
        Self { alpha, delta, wealth: [0.0; RISES.len()], audits: 0, alarm_at: None }
    }

    /// Adds the next audit.
    pub fn observe(&mut self, right: bool) {
        let staked = unstaked(self.audits) - unstaked(self.audits + 1);
        self.audits += 1;
        for (wealth, rise) in self.wealth.iter_mut().zip(RISES) {
            let rate = self.alpha + (self.alpha * rise).min(0.9 * (1.0 - self.alpha));
            let payout = if right { (1.0 - rate) / (1.0 - self.alpha) } else { rate / self.alpha };
            *wealth = ((*wealth + staked) * payout).min(WEALTH_MAX);
        }
        if self.evidence() >= self.alarm_level() {
            self.alarm_at.get_or_insert(self.audits);
        }
    }

    /// The evidence that the error rate has been above alpha. It starts at 1.
    pub fn evidence(&self) -> f64 {
        self.wealth.iter().sum::<f64>() / RISES.len() as f64 + unstaked(self.audits)
    }

    /// The evidence that raises the alarm: 1/delta.
    pub fn alarm_level(&self) -> f64 {
        1.0 / self.delta
    }

    /// The audit, from 1, that raised the alarm. An alarm is never taken back.
    pub fn alarm_at(&self) -> Option<u64> {
        self.alarm_at
    }
}

fn unstaked(audits: u64) -> f64 {
    PACES.iter().map(|(share, half_life)| share * half_life / (audits as f64 + half_life)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    fn alarms(streams: u64, audits: u64, rate: f64, delta: f64) -> usize {
        let alarm = |seed: &u64| {
            let (mut draws, mut detector) = (ChaCha8Rng::seed_from_u64(*seed), Detector::new(0.05, delta));
            (0..audits).for_each(|_| detector.observe(f64::from(draws.next_u32()) / 2f64.powi(32) >= rate));
            detector.alarm_at().is_some()
        };
        (0..streams).filter(alarm).count()
    }

    #[test]
    fn at_alpha_the_evidence_is_a_fair_game() {
        let mut detector = Detector::new(0.07, 0.05);
        for audit in 0..300 {
            let after = |right| {
                let mut next = detector.clone();
                next.observe(right);
                next.evidence()
            };
            assert!((0.93 * after(true) + 0.07 * after(false) - detector.evidence()).abs() < 1e-12);
            detector.observe(audit % 11 != 0);
        }
    }

    #[test]
    fn false_alarms_are_rarer_than_delta_and_a_clear_break_is_caught_in_a_thousand_audits() {
        assert!(alarms(200, 3000, 0.05, 0.2) <= 40);
        assert!(alarms(200, 1000, 0.10, 0.05) >= 196);
    }
}
