//! A second opinion on the rules: the product against a slow, plain model of docs/rules.md.

mod random;
mod rules;

use dvasim::{Decision, Policy, Verdict};
use random::Dice;
use rules::{ONE, TIERS, billionths, decimal};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const POLICIES: u64 = 90;
const CASES_PER_POLICY: usize = 120;

/// One case under one policy, with what the product made of it.
struct Trial<'a> {
    policy: &'a Value,
    case: Value,
    decision: Decision,
    printed: Value,
}

impl Trial<'_> {
    fn describe(&self) -> String {
        format!("\ncase: {}\npolicy: {}", self.case, self.policy)
    }

    /// The fields in which the product and the model differ, when the model is given this policy.
    fn disagreements(&self, policy: &Value) -> Vec<String> {
        let expected = rules::decide(policy, &self.case);
        let differs = |(field, expected): (&String, &Value)| {
            let found = &self.printed[field];
            let is_same = found == expected
                || billionths(found).is_some_and(|found| Some(found) == billionths(expected));
            (!is_same).then(|| format!("{field} is {found}, and the model says {expected}"))
        };
        expected.as_object().unwrap().iter().filter_map(differs).collect()
    }
}

fn for_each_trial(policies: u64, mut check: impl FnMut(&Trial)) {
    for seed in 0..policies {
        let mut dice = Dice::new(seed);
        let policy = dice.policy();
        let product = Policy::parse(&policy.to_string()).unwrap_or_else(|error| panic!("{error}\n{policy}"));
        for _ in 0..CASES_PER_POLICY {
            let case = dice.case(&policy);
            let decision =
                product.decide(&case.to_string()).unwrap_or_else(|error| panic!("{error}\n{case}"));
            let human: Option<Verdict> = serde_json::from_value(case["human"].clone()).unwrap();
            check(&Trial { policy: &policy, printed: decision.to_json(&product, human), case, decision });
        }
    }
}

#[test]
fn the_product_decides_as_the_model_does() {
    let (mut seen, mut roster_sizes) = (BTreeSet::new(), BTreeSet::new());
    let (mut on_the_threshold, mut just_under_it) = (0, 0);
    for_each_trial(POLICIES, |trial| {
        let disagreements = trial.disagreements(trial.policy);
        assert!(disagreements.is_empty(), "{}{}", disagreements.join("\n"), trial.describe());

        let printed = &trial.printed;
        for field in ["reasons", "flags", "channels"] {
            seen.extend(printed[field].as_array().unwrap().iter().map(|name| (field, name.to_string())));
        }
        seen.extend(["decision", "action"].map(|field| (field, printed[field].to_string())));
        seen.extend(printed["safe_stop"].get("trigger").map(|trigger| ("triggers", trigger.to_string())));
        roster_sizes.insert(trial.policy["engines"].as_array().unwrap().len());
        let margin =
            billionths(&printed["gi"]).zip(billionths(&printed["threshold"])).map(|(gi, bar)| gi - bar);
        on_the_threshold += u32::from(margin == Some(0));
        just_under_it += u32::from(margin == Some(-1));
    });

    // Agreement says little unless the cases reach every rule, and its edges.
    for (field, all) in
        [("reasons", 16), ("flags", 8), ("channels", 6), ("decision", 7), ("action", 5), ("triggers", 6)]
    {
        assert_eq!(seen.iter().filter(|(seen_in, _)| *seen_in == field).count(), all, "{field}: {seen:?}");
    }
    assert!(roster_sizes.into_iter().eq(1..=8));
    assert!(on_the_threshold > 50 && just_under_it > 50, "{on_the_threshold}, {just_under_it}");
}

/// Calibration reads a whole curve from one pass, through `ok_up_to`. The model decides again at each threshold.
#[test]
fn one_pass_gives_the_highest_threshold_at_which_a_case_is_approved() {
    let mut with_a_threshold = 0;
    for_each_trial(POLICIES / 3, |trial| {
        let highest = trial.decision.ok_up_to.map(|score| billionths(&score.to_f64().into()).unwrap());
        with_a_threshold += u32::from(highest.is_some());
        let mut policy = trial.policy.clone();
        policy["safe_stop"]["gi_floor"] = 0.into();
        for threshold in
            [0, ONE].into_iter().chain(highest.into_iter().flat_map(|at| [at, (at + 1).min(ONE)]))
        {
            for tier in TIERS {
                (policy["tiers"][tier]["threshold"], policy["tiers"][tier]["domains"]) =
                    (decimal(threshold), json!({}));
            }
            let is_approved = rules::decide(&policy, &trial.case)["decision"] == "ok";
            assert_eq!(
                Some(threshold) <= highest,
                is_approved,
                "at {threshold} of {highest:?}{}",
                trial.describe()
            );
        }
    });
    assert!(with_a_threshold > 300, "{with_a_threshold}");
}

/// A comparison that cannot fail is worth nothing, so the model is given policies that are off by the least step.
#[test]
fn a_boundary_that_is_off_by_a_billionth_is_noticed() {
    let mut unnoticed = vec![
        "/gate/publish",
        "/gate/harm_review",
        "/gate/harm_flag",
        "/safe_stop/gi_floor",
        "/integrity/fast_from",
        "/integrity/arbitration_from",
        "/consensus/dissent_gap",
    ];
    for_each_trial(POLICIES / 3, |trial| {
        unnoticed.retain(|key| {
            let mut policy = trial.policy.clone();
            let boundary = policy.pointer_mut(key).unwrap();
            *boundary = decimal(billionths(boundary).unwrap() + 1);
            trial.disagreements(&policy).is_empty()
        });
    });
    assert_eq!(unnoticed, [""; 0]);
}
