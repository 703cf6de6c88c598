//! Makes cases as plain as they can be while they still show their flaw.

use crate::protocol::*;
use enumset::EnumSet;

/// How far a case is from a plain question that every engine is sure of.
pub(super) fn complexity(case: &Case) -> u32 {
    let neutral = &Case::NEUTRAL;
    let origin = match case.origin {
        Origin::Request(request) => {
            request.kind as u32
                + 4 * request.risk as u32
                + 20 * u32::from(request.tier.is_some())
                + 20 * request.intent as u32
        }
        Origin::Signal(signal) => 100 + signal.severity as u32,
    };
    let amiss = [
        case.domain.is_some(),
        case.signals != neutral.signals,
        case.confidence != neutral.confidence,
        case.harm != neutral.harm,
        case.mii != neutral.mii,
        case.velocity > 0.0,
    ];
    let failures =
        case.engines.values().chain(case.sentinels.values()).filter(|reply| reply.is_none()).count()
            + case.agents_down.len();
    let distinct = case.engines.values().flatten().enumerate().filter(|(index, score)| {
        !case.engines.values().flatten().take(*index).any(|earlier| earlier == *score)
    });
    origin
        + 200 * (amiss.iter().filter(|amiss| **amiss).count() + failures + case.alerts.len()) as u32
        + 30 * distinct.count() as u32
}

/// Applies each simplification to all the cases at once, and keeps those after which `shows` still holds.
pub(super) fn shrink<'a, const N: usize>(
    mut cases: [Case<'a>; N],
    shows: impl Fn(&[Case<'a>; N]) -> bool,
) -> [Case<'a>; N] {
    let mut attempt = |simplify: &dyn Fn(&mut Case)| {
        let mut simpler = cases;
        simpler.iter_mut().for_each(simplify);
        if shows(&simpler) {
            cases = simpler;
        }
        cases
    };
    // Nine places are hard to read, so scores are cut to two where that keeps the flaw.
    let rounded = |score: Score| Score::from_nanos(score.nanos() / 10_000_000 * 10_000_000);
    let mut now =
        attempt(&|case| case.engines.values_mut().flatten().for_each(|score| *score = rounded(*score)));
    for engine in Engine::ALL.iter().copied() {
        if now.iter().all(|case| case.engines[engine] == now[0].engines[engine]) {
            attempt(&|case| case.engines[engine] = case.engines[engine].map(rounded));
            let highest = now[0].engines.values().flatten().max().copied();
            now = attempt(&|case| case.engines[engine] = highest);
        }
    }
    attempt(&|case| case.mii = Case::NEUTRAL.mii);
    attempt(&|case| case.alerts = EnumSet::empty())
}
