//! The cases that are searched: every origin, crossed with sweeps of everything else.

use crate::policy::Policy;
use crate::protocol::*;
use crate::search::{self, answered_with, decide, domain_settings, mishaps, subsets};
use enum_map::EnumMap;
use enumset::EnumSet;
use itertools::{Itertools, iproduct};
use std::collections::{BTreeSet, HashSet};

/// With more engines than this, their combinations are too many to try for every origin.
pub(super) const ENGINES_IN_FULL_MAX: usize = 5;
/// How many of them are low or down at once, for the origins that do not get every combination.
pub(super) const FEW_ENGINES: usize = 2;

fn on_and_under(boundaries: impl IntoIterator<Item = Score>) -> Vec<Score> {
    let scores = boundaries.into_iter().flat_map(|boundary| [boundary, boundary.minus(Score::STEP)]);
    scores.sorted().dedup().collect()
}

/// Which engines are down, and which give a low score. The rest give a high one.
#[derive(Clone, Copy)]
struct Pattern {
    down: EnumSet<Engine>,
    low: EnumSet<Engine>,
}

/// A domain that stands for all those with the same settings.
struct DomainSample<'a> {
    name: &'a str,
    /// Scores on and just under its own thresholds.
    levels: Vec<Score>,
    /// A property of the user's names it.
    is_asked_about: bool,
}

pub(super) struct Space<'a> {
    policy: &'a Policy,
    standard: &'a Policy,
    pub engines: EnumSet<Engine>,
    /// Each origin that the policy accepts, with whether it is the first to take its path through the rules.
    pub origins: Vec<(Origin, bool)>,
    /// Scores on and just under each boundary of GI.
    pub levels: Vec<Score>,
    pub domain_names: BTreeSet<&'a str>,
    domains: Vec<DomainSample<'a>>,
    patterns: Vec<Pattern>,
}

impl<'a> Space<'a> {
    /// `standard` adds its gates, so that a gate that was lowered is probed where it used to be.
    pub fn new(policy: &'a Policy, standard: &'a Policy, asked_about: BTreeSet<&'a str>) -> Self {
        let discounted = |threshold: Score| [threshold, threshold.minus(policy.consensus.degraded_discount)];
        let thresholds = policy.tiers.values().filter_map(|rules| rules.threshold.score());
        let of_full = policy.tiers[Tier::Full].threshold.score().into_iter().flat_map(discounted);
        let gates = [policy, standard].into_iter().flat_map(|policy| [policy.gate.publish, policy.gate.code]);
        let mut levels =
            on_and_under(thresholds.chain(of_full).chain(gates).chain([policy.safe_stop.gi_floor]));
        levels.extend((levels.last() != Some(&Score::ONE)).then_some(Score::ONE));

        let mut settings = domain_settings(policy);
        for name in &asked_about {
            settings.entry(name).or_default();
        }
        let mut sorts = BTreeSet::new();
        let distinct =
            settings.iter().filter(|(name, settings)| sorts.insert(*settings) || asked_about.contains(*name));
        let domains = distinct.map(|(name, settings)| DomainSample {
            name,
            levels: on_and_under(settings.thresholds().flat_map(discounted)),
            is_asked_about: asked_about.contains(name),
        });
        let engines = policy.engines.set();
        Self {
            domains: domains.collect(),
            domain_names: settings.into_keys().collect(),
            origins: origins(policy),
            patterns: patterns(engines),
            policy,
            standard,
            engines,
            levels,
        }
    }

    /// Calls `visit` with each case, and with the scores that an engine that is down might have given.
    pub fn each_case(
        &self,
        (origin, is_first): (Origin, bool),
        mut visit: impl FnMut(&Case<'a>, [Score; 2]),
    ) {
        let flawless = answered_with(origin, self.engines, Score::ONE);
        let in_full = is_first || self.engines.len() <= ENGINES_IN_FULL_MAX;
        let is_tried = |pattern: &Pattern| in_full || (pattern.down | pattern.low).len() <= FEW_ENGINES;
        let patterns = self.patterns.iter().copied().filter(is_tried).collect_vec();
        let downs = patterns
            .iter()
            .filter(|pattern| pattern.low.is_empty())
            .map(|pattern| pattern.down)
            .collect_vec();

        self.with_uneven_scores(&flawless, &self.levels, &patterns, &mut visit);
        for (&down, agents_down, sentinels_down) in
            iproduct!(&downs, subsets(EnumSet::all()), subsets(EnumSet::<Sentinel>::all()))
        {
            let sentinels =
                EnumMap::from_fn(|sentinel| (!sentinels_down.contains(sentinel)).then_some(Score::ONE));
            let case = self.scored(&flawless, Pattern { down, low: EnumSet::empty() }, [Score::ONE; 2]);
            visit(&Case { agents_down, sentinels, ..case }, [Score::ONE, Score::ZERO]);
        }
        for case in self.with_one_thing_amiss(&flawless) {
            self.with_even_scores(&case, &self.levels, &downs, &mut visit);
        }
        // A signal has no domain.
        for domain in self.domains.iter().filter(|_| origin.request().is_some()) {
            let case = Case { domain: Some(domain.name), ..flawless };
            let levels = [&self.levels[..], &domain.levels].concat();
            if is_first || domain.is_asked_about {
                self.with_even_scores(&case, &levels, &downs, &mut visit);
                self.with_uneven_scores(
                    &case,
                    &[&domain.levels[..], &[Score::ONE]].concat(),
                    &patterns,
                    &mut visit,
                );
            } else {
                self.with_even_scores(&case, &levels, &[EnumSet::empty()], &mut visit);
            }
        }
    }

    fn with_even_scores(
        &self,
        case: &Case<'a>,
        levels: &[Score],
        downs: &[EnumSet<Engine>],
        visit: &mut impl FnMut(&Case<'a>, [Score; 2]),
    ) {
        for (&level, &down) in iproduct!(levels, downs) {
            visit(
                &self.scored(case, Pattern { down, low: EnumSet::empty() }, [level; 2]),
                [level, Score::ZERO],
            );
        }
    }

    /// The low score is zero, or either side of dissent, or a little under the high one.
    fn with_uneven_scores(
        &self,
        case: &Case<'a>,
        levels: &[Score],
        patterns: &[Pattern],
        visit: &mut impl FnMut(&Case<'a>, [Score; 2]),
    ) {
        for &high in levels {
            let agreeing = high.minus(self.policy.consensus.dissent_gap);
            let lows = [Score::ZERO, agreeing.minus(Score::STEP), agreeing, high.minus(Score::clamped(0.03))];
            for (low, &pattern) in iproduct!(lows, patterns) {
                visit(&self.scored(case, pattern, [high, low]), [high, low]);
            }
        }
    }

    fn scored(&self, case: &Case<'a>, pattern: Pattern, [high, low]: [Score; 2]) -> Case<'a> {
        let mut case = *case;
        for engine in self.engines {
            let score = if pattern.low.contains(engine) { low } else { high };
            case.engines[engine] = (!pattern.down.contains(engine)).then_some(score);
        }
        case
    }

    fn with_one_thing_amiss(&self, case: &Case<'a>) -> Vec<Case<'a>> {
        let (gate, policies) = (&self.policy.gate, [self.policy, self.standard]);
        let bands = policies.into_iter().flat_map(|policy| {
            let integrity = &policy.integrity;
            [integrity.fast_from, integrity.reflection_from, integrity.arbitration_from]
        });
        let with_mii = |mii| {
            let mii = Components::from_fn(|_| mii);
            Case { mii, mii_after_reflection: mii, ..*case }
        };
        let harms = on_and_under([gate.harm_review]).into_iter().chain([gate.harm_flag]);
        let mut cases = mishaps(case, &policies);
        cases.extend([1, 5].map(|signal| Case { signals: EnumMap::from_fn(|_| signal), ..*case }));
        cases.extend(harms.map(|harm| Case { harm, ..*case }));
        cases.extend(on_and_under(bands).into_iter().map(with_mii));
        cases
    }
}

fn origins(policy: &Policy) -> Vec<(Origin, bool)> {
    let mut paths = HashSet::new();
    let accepted = |origin: Origin| {
        let decision = decide(policy, &answered_with(origin, policy.engines.set(), Score::ONE));
        let sent_by =
            origin.request().map(|request| (policy.routing.kinds[request.kind].default, request.tier));
        let threshold = decision.scoring.map(|scoring| scoring.threshold);
        let path = (sent_by, origin.risk(), decision.route?.tier, decision.reasons, threshold);
        Some((origin, paths.insert(path)))
    };
    search::origins(policy).into_iter().filter_map(accepted).collect()
}

/// Any engines are down. Any of the others are low or, where there are many, any one or the first few.
fn patterns(engines: EnumSet<Engine>) -> Vec<Pattern> {
    let mut patterns = Vec::new();
    for down in subsets(engines) {
        let up = engines - down;
        let is_tried = |low: &EnumSet<Engine>| {
            engines.len() <= ENGINES_IN_FULL_MAX
                || low.len() <= 1
                || (down | *low).len() <= FEW_ENGINES
                || low.iter().eq(up.iter().take(low.len()))
        };
        patterns.extend(subsets(up).into_iter().filter(is_tried).map(|low| Pattern { down, low }));
    }
    patterns
}
