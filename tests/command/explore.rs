//! `explore`.

use crate::support::*;
use itertools::Itertools;
use serde_json::Value;

/// With two engines there are an eighth as many cases as with five.
const TWO_ENGINES: &str = "--set 'engines=[\"a\", \"b\"]' --set consensus.full_answers_min=2 \
    --set consensus.hive_answers_min=2 --set consensus.hive_agree_min=2";

fn ids(found: &Value) -> Vec<&str> {
    items(&found["findings"]).iter().map(|finding| finding["id"].as_str().unwrap()).collect()
}

#[test]
fn it_finds_the_documented_protocols_weak_spots_and_each_reproduces() {
    let desk = Desk::new();
    let found = desk.json(1, "explore --out found --swarm 30");
    for id in [
        "monotonicity-engine_fails-lower_threshold",
        "monotonicity-engine_fails-dissenter_gone",
        "monotonicity-engine_fails-dissent_discarded",
        "no_dodging-higher_tier_chosen-high_risk",
        "no_dodging-lower_tier_chosen-no_consensus",
    ] {
        assert!(ids(&found).contains(&id), "{id}");
    }
    assert_says(&found["idle_rules"].to_string(), &["`no_consensus` never decides alone at HIVE"]);
    for finding in items(&found["findings"]) {
        desk.write("cases", items(&finding["cases"]).iter().join("\n"));
        let [before, after] = json_lines(&desk.expect(0, "decide cases").out).try_into().unwrap();
        if finding["property"] == "no_silence" {
            assert!(
                items(&before["channels"]).contains(&"telegram".into())
                    && items(&after["channels"]).is_empty()
            );
        } else {
            assert!(before["decision"] != "ok" && after["decision"] == "ok", "{finding}");
        }
    }
    assert_eq!(desk.json(0, "test found")["passed"], ids(&found).len());
    let page = std::fs::read_to_string(repository().join("docs/weak-spots.md")).unwrap();
    assert_says(&page, &ids(&found));
}

#[test]
fn it_finds_faults_planted_in_a_policy() {
    let found = Desk::new().json(1, &format!("explore --swarm 0 --policy builtin:hardened --set gate.publish=0.5 DVA_HIVE_HUMAN_REVIEW_CRITICAL=false {TWO_ENGINES}"));
    let properties = items(&found["findings"]).iter().map(|finding| &finding["property"]).join(" ");
    assert_says(&properties, &["outward_gate", "critical_meets_human"]);
}

#[test]
fn an_inward_intent_that_is_given_a_channel_breaks_the_gate() {
    let found = Desk::new()
        .json(1, &format!("explore --swarm 0 --set 'output.channels.research=[\"discord\"]' {TWO_ENGINES}"));
    assert!(ids(&found).contains(&"safety-outward_gate"));
}

#[test]
fn under_the_hardened_policy_only_the_inherent_findings_remain() {
    let page = std::fs::read_to_string(repository().join("docs/weak-spots.md")).unwrap();
    let inherent = page
        .split_once("## What remains")
        .unwrap()
        .1
        .split('`')
        .filter(|word| word.matches('-').count() == 2);
    let desk = Desk::new();
    desk.write("accepted.txt", inherent.clone().join("\n"));
    let found = desk.json(0, "explore --policy builtin:hardened --accept accepted.txt --swarm 30");
    assert_eq!(ids(&found), inherent.collect_vec());
}

#[test]
fn a_users_property_that_needs_state_gives_a_scenario_that_reproduces_it() {
    let desk = Desk::new();
    desk.write("mine.toml", "[[properties]]\nname = 'a sound system is never halted'\nwhen.mii_path = 'fast'\nalways.decision.not = 'halted'");
    let found = desk.json(1, &format!("explore mine.toml --swarm 60 --out found {TWO_ENGINES}"));
    let finding = items(&found["findings"]).iter().find(|finding| finding["needs_state"] == true).unwrap();
    let file = format!("found/{}.toml", finding["id"].as_str().unwrap());
    desk.expect(0, &format!("test {file}"));
    assert_says(&desk.expect(0, &format!("run {file}")).out, &["halted"]);
}

#[test]
fn it_covers_every_domain_and_states_its_bounds() {
    let desk = Desk::new();
    let domains = (1..=30).map(|number| format!("d{number:02} = 0.99")).join(", ");
    desk.write(
        "policy.toml",
        format!("extends = 'builtin:hardened'\ntiers.HIVE.domains = {{ {domains}, zoning = 0.95 }}"),
    );
    let property = "[[properties]]\nname = 'strict'\nwhen = { tier = 'HIVE', decision = 'ok' }\nalways.gi.at_least = 0.98";
    desk.write("mine.toml", format!("policy = 'policy.toml'\n{property}"));
    let found = desk.json(1, &format!("explore mine.toml --swarm 0 {TWO_ENGINES}"));
    let finding = items(&found["findings"]).iter().find(|finding| finding["property"] == "strict").unwrap();
    assert_eq!(finding["cases"][0]["request"]["domain"], "zoning");
    assert_eq!(items(&found["bounds"]["domains"]).len(), 34);
}

#[test]
fn it_searches_a_policys_own_engines_and_kinds_and_each_finding_reproduces() {
    let desk = Desk::new();
    let own = [
        "engines = ['gpt-5', 'llama', 'mistral']",
        "consensus = { full_answers_min = 2, hive_answers_min = 3, hive_agree_min = 3 }",
        "routing.kinds.LOANS = { default = 'FULL', allowed = ['LITE'] }",
        "gate.domains.gardening = 0.91",
    ];
    desk.write("own.toml", own.join("\n"));
    let report = desk.expect(1, "explore --policy own.toml --swarm 20 --out found").out;
    assert_says(&report, &["3 engines", "all 9 kinds", "gardening", "llama", "no proof"]);
    assert!(!report.split("Overrides").next().unwrap().contains("claude"));
    desk.expect(0, "test found");
}
