use super::*;
use crate::policy::Policy;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

fn judge(column: &str, scale: &str, lower_is_better: bool) -> Judge {
    Judge { scale: scale.parse().unwrap(), lower_is_better, ..Judge::new(column) }
}

fn mean_of(judges: &[Judge]) -> ScoringRule {
    ScoringRule::new(judges.to_vec(), Combiner::Mean).unwrap()
}

fn certificate(rule: ScoringRule, cutoffs: &[(Option<Tier>, Option<&str>, Option<f64>)]) -> Certificate {
    let cutoff = |(tier, domain, cutoff): &(Option<Tier>, Option<&str>, Option<f64>)| CertifiedCutoff {
        tier: *tier,
        domain: domain.map(String::from),
        alpha: 0.05,
        threshold: cutoff.map(|cutoff| rule.threshold(cutoff).unwrap()),
        cutoff: *cutoff,
        rows: 100,
        approved: 60,
        wrong_approved: 0,
    };
    let written = Certificate {
        format: Certificate::FORMAT,
        version: crate::VERSION.into(),
        method: Method::Ladder,
        delta: 0.05,
        cutoffs: cutoffs.iter().map(cutoff).collect(),
        rule,
        data: CertifiedData { group_column: Some("topic".into()), ..CertifiedData::default() },
        assumptions: Vec::new(),
    };
    assert_eq!(Certificate::parse(&written.to_json()).unwrap(), written);
    written
}

fn approves(certificate: &Certificate, tier: Option<Tier>, csv: &str) -> Result<Vec<bool>> {
    let choice = CutoffChoice { tier, alpha: None };
    certificate.approves(&Input::bytes("rows", csv), choice, &Watch::default())
}

/// Each labelled row, and whether it is right.
type Labels = Vec<(usize, bool)>;

/// Judge `a` sees the truth well, `b` less well, and `noise` not at all.
fn panel(rows: usize) -> (Vec<Judge>, Vec<Vec<f64>>, Labels) {
    let mut draws = ChaCha8Rng::seed_from_u64(1);
    let mut uniform = || f64::from(draws.next_u32()) / 2f64.powi(32);
    let (mut columns, mut labels) = (vec![Vec::new(); 3], Vec::new());
    for row in 0..rows {
        let [noise, a, b] = [(); 3].map(|()| 4.0 * uniform() - 2.0);
        [noise, a, -b].into_iter().zip(&mut columns).for_each(|(value, column)| column.push(value));
        labels.push((row, uniform() < 1.0 / (1.0 + (-1.0 - 2.0 * a - b).exp())));
    }
    (vec![judge("noise", "any", false), judge("a", "any", false), judge("b", "any", true)], columns, labels)
}

#[test]
fn cutoffs_are_in_the_users_own_units_and_a_row_at_the_cutoff_is_approved() {
    for (scale, lower_is_better, cutoff, words, worse) in [
        ("1..10", false, 8.0, "s is at least 8", 7.999),
        ("1..10", true, 3.0, "s is at most 3", 3.001),
        ("0..1", true, 0.07, "s is at most 0.07", 0.070001),
        ("any", false, -0.0123, "s is at least -0.0123", -0.012_300_001),
        ("any", true, 0.0, "s is at most 0", 1e-30),
    ] {
        let rule = mean_of(&[judge("s", scale, lower_is_better)]);
        assert_eq!(rule.condition(rule.threshold(cutoff).unwrap()), words);
        let certificate = certificate(rule, &[(None, None, Some(cutoff))]);
        let rows = format!("n,s\n1,{cutoff}\n2,{worse}\n3,\n");
        assert_eq!(approves(&certificate, None, &rows).unwrap(), [true, false, false], "{words}");
    }
}

#[test]
fn a_rule_on_ratings_is_stated_at_a_rating() {
    let rule = mean_of(&[judge("s", "1..10", false)]);
    let threshold = rule.threshold(7.02).unwrap();
    let ratings = rule.scores(&[(0..60).map(|row| f64::from(1 + row % 10)).collect()]);
    assert_eq!(rule.cutoff(rule.stated(threshold, &ratings)), 8.0);
    let fine = rule.scores(&[(0..60).map(|row| 1.0 + f64::from(row) / 7.0).collect()]);
    assert_eq!(rule.stated(threshold, &fine), threshold);
}

#[test]
fn judges_on_different_scales_are_rescaled_or_refused() {
    let rule = mean_of(&[judge("stars", "1..5", false), judge("risk", "0..100", true)]);
    let scores = rule.scores(&[vec![5.0, f64::NAN], vec![50.0, 10.0]]);
    assert_eq!(scores, [0.75, 0.9].map(|score| Score::new(score).ok()));
    assert!(rule.score_rows(&[vec![5.0]], None).is_err());
    let unlike = vec![judge("stars", "1..5", false), judge("logit", "any", false)];
    assert!(ScoringRule::new(unlike, Combiner::Min).unwrap_err().to_string().contains("--combine logistic"));
}

#[test]
fn a_domain_that_was_not_certified_does_not_borrow_the_others_cutoff() {
    let cutoffs = [(None, Some("law"), None), (None, Some("code"), Some(0.5)), (None, None, Some(0.8))];
    let certificate = certificate(mean_of(&[Judge::new("s")]), &cutoffs);
    let rows = "topic,s\nLaw,1\nCODE,0.6\nart,0.6\nart,0.8\n";
    assert_eq!(approves(&certificate, None, rows).unwrap(), [false, true, false, true]);
}

#[test]
fn a_policy_is_stored_whole_and_a_tier_must_be_chosen() {
    let engine = |name: &str| Judge { engine: Some(name.into()), ..Judge::new(format!("{name}_score")) };
    let policy = Policy::parse("consensus.dissent_gap = 0.5").unwrap();
    let rule = ScoringRule::new(vec![engine("claude"), engine("openai")], Combiner::Policy(policy.into()));
    let cutoffs = [(Some(Tier::One), None, Some(0.9)), (Some(Tier::Hive), None, Some(0.9))];
    let certificate = certificate(rule.unwrap(), &cutoffs);
    let rows = "claude_score,openai_score\n0.95,0.95\n0.85,0.85\n";
    assert_eq!(approves(&certificate, Some(Tier::One), rows).unwrap(), [true, false]);
    assert_eq!(approves(&certificate, Some(Tier::Hive), rows).unwrap(), [false, false]);
    assert!(approves(&certificate, None, rows).unwrap_err().to_string().contains("ONE at alpha 0.05, HIVE"));
}

#[test]
fn an_edited_or_newer_or_foreign_file_is_refused() {
    let text = certificate(mean_of(&[judge("s", "1..5", false)]), &[(None, None, Some(4.0))]).to_json();
    for (text, cause) in [
        (text.replace("\"cutoff\": 4.0", "\"cutoff\": 3.0"), "was edited"),
        (text.replace("\"format\": 1", "\"format\": 2"), "upgrade dvasim"),
        (text.replace("\"delta\": 0.05", "\"delta\": 0"), "above 0"),
        ("{\"results\": []}".into(), "not a certificate"),
    ] {
        assert!(Certificate::parse(&text).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn the_fit_finds_the_true_weights_in_any_row_order() {
    let (judges, columns, mut labels) = panel(6000);
    let fitted = Logistic::fit(&judges, &columns, &labels).unwrap();
    for (term, truth) in fitted.terms.iter().zip([0.0, 2.0, 1.0]) {
        assert!((term.weight / term.spread - truth).abs() < 0.12, "{fitted:?}");
    }
    labels.reverse();
    assert_eq!(Logistic::fit(&judges, &columns, &labels).unwrap(), fitted);
    labels.retain(|(_, right)| *right);
    assert!(Logistic::fit(&judges, &columns, &labels).is_err());
}

#[test]
fn the_best_panels_leave_out_the_judge_that_adds_nothing() {
    let (judges, columns, labels) = panel(1500);
    let study = study_panels(&judges, &columns, &labels, 0.05, &[1.0, 10.0, 2.0]).unwrap();
    let best = study.best.iter().map(|panel| (panel.judges.join("+"), panel.price.unwrap())).collect_vec();
    assert_eq!(best, [("a".into(), 10.0), ("a+b".into(), 12.0), ("noise+a+b".into(), 13.0)]);
    let added = study.gains.iter().map(|gain| gain.auroc_added.unwrap()).collect_vec();
    assert!(added[0].abs() < 0.002 && added[2] > 0.02 && added[1] > added[2], "{added:?}");
}
