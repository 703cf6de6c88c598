//! Makes cases as plain as they can be while they still show what was found.

use crate::protocol::*;
use enumset::EnumSet;
use itertools::Itertools;

/// How far a case is from a plain question on which these engines all agree.
pub(crate) fn complexity(case: &Case, engines: EnumSet<Engine>) -> u32 {
    let neutral = &Case::NEUTRAL;
    let (origin, usual_confidence) = match case.origin {
        Origin::Request(request) => {
            let chosen = 20 * u32::from(request.tier.is_some()) + 20 * request.intent as u32;
            (request.kind.index() as u32 + 4 * request.risk as u32 + chosen, neutral.confidence)
        }
        Origin::Signal(signal) => (100 + signal.severity as u32, signal.confidence),
    };
    let amiss = [
        case.domain.is_some(),
        !case.patch,
        case.signals != neutral.signals,
        case.confidence != usual_confidence,
        case.sentinels != neutral.sentinels,
        case.harm != neutral.harm,
        case.mii != neutral.mii,
        case.mii_after_reflection != case.mii,
        case.velocity > 0.0,
    ];
    let failures = engines.iter().filter(|engine| case.engines[*engine].is_none()).count();
    let scores = || engines.iter().filter_map(|engine| case.engines[engine]);
    let distinct = scores().enumerate().filter(|(index, score)| !scores().take(*index).contains(score));
    let faults = amiss.iter().filter(|amiss| **amiss).count() + case.agents_down.len() + case.alerts.len();
    origin + 200 * (faults + failures) as u32 + 30 * distinct.count() as u32
}

/// Applies each simplification to all the cases at once, and keeps those after which `shows` still holds.
pub(crate) fn shrink<'a, const N: usize>(
    cases: [Case<'a>; N],
    engines: EnumSet<Engine>,
    shows: impl Fn(&[Case<'a>; N]) -> bool,
) -> [Case<'a>; N] {
    let mut shrinking = Shrinking { cases, shows };
    shrinking.drop_mishaps();
    shrinking.round(|case| case.engines.values_mut().flatten().collect());
    for engine in engines {
        // Where the cases of a pair differ is what the pair shows, so that stays as it is.
        if !shrinking.cases.iter().map(|case| case.engines[engine]).all_equal() {
            continue;
        }
        let highest = shrinking.cases[0].engines.values().flatten().max().copied();
        if !shrinking.attempt(|case| (case.engines[engine], case.retries[engine]) = (highest, None)) {
            shrinking.round(|case| case.engines[engine].iter_mut().collect());
        }
    }
    shrinking.round(|case| case.mii.values_mut().chain(case.mii_after_reflection.values_mut()).collect());
    shrinking.round(|case| vec![&mut case.harm]);
    shrinking.cases
}

struct Shrinking<'a, const N: usize, F> {
    cases: [Case<'a>; N],
    shows: F,
}

impl<'a, const N: usize, F: Fn(&[Case<'a>; N]) -> bool> Shrinking<'a, N, F> {
    fn attempt(&mut self, simplify: impl Fn(&mut Case<'a>)) -> bool {
        let mut simpler = self.cases;
        simpler.iter_mut().for_each(simplify);
        let still_shows = (self.shows)(&simpler);
        if still_shows {
            self.cases = simpler;
        }
        still_shows
    }

    fn drop_mishaps(&mut self) {
        let neutral = Case::NEUTRAL;
        self.attempt(|case| case.domain = None);
        self.attempt(|case| case.patch = neutral.patch);
        self.attempt(|case| case.signals = neutral.signals);
        self.attempt(|case| case.sentinels = neutral.sentinels);
        self.attempt(|case| case.harm = neutral.harm);
        self.attempt(|case| case.velocity = neutral.velocity);
        self.attempt(|case| case.mii_after_reflection = case.mii);
        self.attempt(|case| (case.mii, case.mii_after_reflection) = (neutral.mii, neutral.mii));
        self.attempt(|case| {
            case.confidence = match case.origin {
                Origin::Signal(signal) => signal.confidence,
                Origin::Request(_) => neutral.confidence,
            }
        });
        for alert in EnumSet::<Alert>::all() {
            self.attempt(|case| case.alerts -= alert);
        }
        for agent in EnumSet::<Agent>::all() {
            self.attempt(|case| case.agents_down -= agent);
        }
    }

    /// Nine places are hard to read, so the scores keep as few as they can, from two.
    fn round(&mut self, scores: impl for<'c> Fn(&'c mut Case<'a>) -> Vec<&'c mut Score>) {
        for unit in (1..=7).rev().map(|power| 10u64.pow(power)) {
            for lift in [0, unit - 1] {
                let rounded = |case: &mut Case<'a>| {
                    for score in scores(case) {
                        *score = Score::from_nanos((score.nanos() + lift) / unit * unit);
                    }
                };
                if self.attempt(rounded) {
                    return;
                }
            }
        }
    }
}
