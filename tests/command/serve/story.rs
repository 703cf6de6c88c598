//! One test body for the simulator and the server: each, its ledger and every export tell the same story.

use super::DELIBERATE;
use crate::server::Server;
use crate::support::*;
use serde_json::{Value, json};

/// A task's prompt, its domain, and the human's verdict.
const TASKS: [(&str, &str, Option<&str>); 3] =
    [("first", "science", None), ("second", "health", Some("approve")), ("third", "health", Some("reject"))];

/// Whether it was released, the channels that it reached, and those that it missed.
type Story = (bool, &'static str, &'static str);

/// Plays `s.json` into the ledger `l`, and checks its own account of each task.
type Driver = fn(&Desk, &[Story; 3]);

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

fn simulator(desk: &Desk, _: &[Story; 3]) {
    desk.expect(0, "test s.json");
    desk.expect(0, "run s.json --ledger l");
}

fn server(desk: &Desk, stories: &[Story; 3]) {
    let server = Server::start(desk, "s.json --ledger l");
    for ((prompt, domain, verdict), (released, reached, missed)) in TASKS.iter().zip(stories) {
        let (_, reply) = server.post(DELIBERATE, json!({"prompt": prompt, "intent": "publish", "domain": domain, "kind": "GENERAL", "risk": "LOW"}));
        let id = reply["taskId"].as_str().unwrap();
        if verdict.is_some() {
            server.post(&format!("/v1/reviews/{id}"), json!({"action": verdict}));
        }
        let (_, task) = server.get(&format!("/v1/tasks/{id}"));
        assert_eq!(
            json!([task["released"], task["channels"], task["missedChannels"]]),
            json!([released, words(reached), words(missed)])
        );
    }
    for channel in ["discord", "substack", "telegram"] {
        let told = stories.iter().filter(|(_, reached, _)| reached.contains(channel)).count();
        assert_eq!(server.get(&format!("/v1/channels/{channel}")).1["total"], told);
    }
    assert_eq!(server.stop(), 0);
}

fn table(desk: &Desk) -> Vec<Value> {
    let text = desk.expect(0, "export l --format csv").out;
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    reader
        .deserialize::<std::collections::BTreeMap<String, String>>()
        .map(|row| json!(row.unwrap()))
        .collect()
}

fn exported(desk: &Desk, shape: &str) -> Vec<Value> {
    json_lines(&desk.expect(0, &format!("export l --format {shape}")).out)
}

fn everything_tells_one_story(driver: Driver) {
    let (all, telegram) = ("discord substack telegram", "telegram");
    let outages: [(&str, [Story; 3]); 4] = [
        ("labs", [(true, "discord substack", ""), (true, all, ""), (false, telegram, "")]),
        ("ledger", [(false, "", ""); 3]),
        (
            "discord",
            [(true, "substack", "discord"), (true, "substack telegram", "discord"), (false, telegram, "")],
        ),
        (
            "telegram",
            [(true, "discord substack", ""), (true, "discord substack", telegram), (false, "", telegram)],
        ),
    ];
    for (down, stories) in outages {
        let desk = Desk::new();
        let step = |((prompt, domain, verdict), (released, reached, _)): (&(_, _, Option<_>), &Story)| {
            let request = json!({"prompt": prompt, "kind": "GENERAL", "risk": "LOW", "intent": "publish", "domain": domain});
            let mut step = json!({"case": {"request": request}, "expect": {"released": released, "channels": words(reached)}});
            verdict.iter().for_each(|verdict: &&str| step["case"]["human"] = json!(verdict));
            step
        };
        let steps: Vec<_> = TASKS.iter().zip(&stories).map(step).collect();
        let faults = [json!({"kind": "crash", "on": down})];
        desk.write(
            "s.json",
            json!({"extends": "builtin:quiet", "snapshot": false, "faults": faults, "steps": steps})
                .to_string(),
        );
        driver(&desk, &stories);

        let shapes = [
            table(&desk),
            exported(&desk, "event"),
            exported(&desk, "attestation"),
            exported(&desk, "civic"),
        ];
        for (index, (released, reached, missed)) in stories.into_iter().enumerate() {
            let [row, event, attestation, civic] = shapes.each_ref().map(|records| &records[index]);
            let outcome =
                |of: &Value| json!([of["recorded"], of["released"], of["channels"], of["missed_channels"]]);
            let recorded = down != "ledger";
            assert_eq!(
                outcome(row),
                json!([recorded.to_string(), released.to_string(), reached, missed]),
                "{down}"
            );
            for record in [&event["metadata"], attestation, civic] {
                assert_eq!(
                    outcome(record),
                    json!([recorded, released, words(reached), words(missed)]),
                    "{down}"
                );
            }
            assert_eq!(items(&event["actions"]).contains(&"publish".into()), released);
        }
        for shape in ["csv", "parquet", "event", "attestation", "civic"] {
            desk.expect(0, &format!("export l --format {shape} --out out.{shape}"));
            assert_eq!(desk.json(0, &format!("replay out.{shape}"))["findings"], json!([]));
        }
    }
}

#[test]
fn in_the_simulator() {
    everything_tells_one_story(simulator);
}

#[test]
fn in_the_server() {
    everything_tells_one_story(server);
}

#[test]
fn a_teams_own_engines_kinds_and_people_reach_the_ledger_and_every_export() {
    let desk = Desk::new();
    let engines = ["gpt-5", "llama", "mistral", "qwen", "phi", "gemma", "local"];
    let lending = json!({"default": "FULL", "allowed": ["HIVE"]});
    let policy = json!({"engines": engines, "routing": {"kinds": {"LENDING": lending}}, "classifier": {"kinds": {"LENDING": ["loan"]}}});
    desk.write("p.json", policy.to_string());
    let flags = "builtin:quiet --policy p.json --ledger l --continue";
    let server = Server::start(&desk, flags);
    let (_, flow) =
        server.post("/v1/flow", json!({"prompt": "A loan", "domain": "finance", "userId": "=user"}));
    assert_eq!(
        json!([flow["kind"], flow["engines"][6]["id"], flow["reasons"]]),
        json!(["LENDING", "local", ["high_risk_domain"]])
    );
    assert_eq!(server.post("/v1/consensus", &flow).1["gi"], flow["giScore"]);
    assert_eq!(server.post(DELIBERATE, json!({"prompt": "x", "overrideEngines": ["claude"]})).0, 400);
    assert_eq!(server.stop(), 0);

    let (server, text) = (Server::start(&desk, flags), "Lend \"half\", no more");
    assert_eq!(
        server
            .post("/v1/reviews/memt_1", json!({"action": "edit", "answer": text, "reviewer": "reviewer-1"}))
            .0,
        200
    );
    assert!(
        number(&desk.json(0, &format!("conform --url {} --policy p.json", server.url))["passed"]) > 216.0
    );
    assert_eq!(server.stop(), 0);

    let [event, attestation, civic] =
        ["event", "attestation", "civic"].map(|shape| exported(&desk, shape).remove(0));
    assert_eq!([&event["metadata"]["requester"], &attestation["requester"], &civic["userId"]], ["=user"; 3]);
    for review in [&event, &attestation, &civic].map(|record| &record["human_review"]) {
        assert_eq!([&review["reviewer_id"], &review["answer"]], ["reviewer-1", text]);
    }
    assert_eq!(json!([attestation["kind"], civic["engines"]]), json!(["LENDING", engines]));
    let row = table(&desk).remove(0);
    assert_eq!(
        [&row["kind"], &row["requester"], &row["reviewer"], &row["answer"]],
        ["LENDING", "'=user", "reviewer-1", text]
    );
    assert_eq!(row["gemma"], flow["engines"][5]["score"].to_string());
}
