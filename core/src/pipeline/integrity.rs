//! Rules M1 to M6: the Mobius Integrity Index, its bands, reflection and drift.

use super::trail::Observer;
use super::{Cause, Remark, RunState, Trail};
use crate::policy::IntegrityRules;
use crate::protocol::*;

/// M1.
#[inline]
pub fn mii(rules: &IntegrityRules, components: &Components) -> Score {
    weighted(rules, |component| components[component].nanos())
}

#[inline(always)]
fn weighted(rules: &IntegrityRules, nanos: impl Fn(Component) -> u64) -> Score {
    let products =
        Component::ALL.iter().map(|component| rules.weights[*component].nanos() * nanos(*component));
    // Five products of at most 10^18 cannot overflow, which the compiler cannot see.
    Score::from_nanos(products.fold(0, u64::wrapping_add) / Score::SCALE)
}

/// M2.
#[inline]
pub fn band(rules: &IntegrityRules, mii: Score) -> Band {
    if mii < rules.arbitration_from {
        Band::Halt
    } else if mii < rules.reflection_from {
        Band::Arbitration
    } else {
        either(mii < rules.fast_from, Band::Reflection, Band::Fast)
    }
}

/// M6: the weighted fall below the healthy values, and its level.
#[inline]
pub fn drift(rules: &IntegrityRules, now: &Components, healthy: &Components) -> (Score, Drift) {
    let fall = weighted(rules, |component| healthy[component].nanos().saturating_sub(now[component].nanos()));
    let level = if fall > rules.drift_critical {
        Drift::Critical
    } else if fall > rules.drift_warning {
        Drift::Warning
    } else {
        Drift::Normal
    };
    (fall, level)
}

/// M3: the MII that stands, after any reflection.
#[inline(always)]
pub(super) fn measure(
    rules: &IntegrityRules,
    case: &Case,
    run: &RunState,
    trail: &mut Trail<impl Observer>,
) -> Integrity {
    let first = mii(rules, &case.mii);
    let (fall, drift) = drift(rules, &case.mii, &run.healthy);
    let is_called_for = (first < rules.fast_from)
        | rules.reflect_risks.contains(case.origin.risk())
        | !rules.reflect_alerts.is_disjoint(case.alerts)
        | (drift != Drift::Normal);
    let reflects = is_called_for & (first >= rules.arbitration_from) & (run.state != State::Halted);
    let mii = if reflects { mii(rules, &case.mii_after_reflection) } else { first };
    let band = band(rules, mii);

    trail.flag_if(reflects, Flag::Reflected);
    trail.used_if(mii < Score::ONE, Rule::M1);
    trail.used_if(band != Band::Fast, Rule::M2);
    trail.used_if(reflects, Rule::M3);
    trail.remark_if(drift != Drift::Normal, Remark::Drift { level: drift, fall });
    Integrity { mii, band, drift }
}

/// M4.
#[inline(always)]
pub(super) fn arbitrate(Integrity { mii, band, .. }: Integrity, trail: &mut Trail<impl Observer>) {
    let is_second = trail.flags.contains(Flag::Reflected);
    trail.hold_if(band == Band::Arbitration, Cause::Arbitration { mii, is_second });
}

/// M5: whether the decision is `halted`.
#[inline(always)]
pub(super) fn halts(
    Integrity { mii, band, .. }: Integrity,
    run: &RunState,
    trail: &mut Trail<impl Observer>,
) -> bool {
    let (by_mii, already) = (band == Band::Halt, run.state == State::Halted);
    trail.remark_if(by_mii, Remark::HaltedByMii { mii, is_second: trail.flags.contains(Flag::Reflected) });
    trail.remark_if(already && !by_mii, Remark::HaltedAlready);
    by_mii || already
}

/// M5: the state follows the band, but only a human ends a halt.
#[inline]
pub fn next_state(state: State, band: Band) -> State {
    match band {
        _ if state == State::Halted => State::Halted,
        Band::Fast => State::Stable,
        Band::Reflection => State::Reflecting,
        Band::Arbitration => State::Arbitrating,
        Band::Halt => State::Halted,
    }
}
