//! A server's ledger: what reaches it, what happens when it fails, and how it is continued.

use super::DELIBERATE;
use crate::server::Server;
use crate::support::*;
use serde_json::{Value, json};

fn hold(server: &Server) -> (u16, Value) {
    server.post(
        DELIBERATE,
        json!({"prompt": "Turn on request logs", "intent": "deploy", "context": {"userId": "user-1"}}),
    )
}

fn approve(server: &Server, number: u32) -> u16 {
    server.post(&format!("/v1/reviews/memt_{number}"), json!({"action": "approve"})).0
}

fn types(desk: &Desk) -> String {
    let records = json_lines(&desk.read("l"));
    records.iter().map(|record| record["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn answers_do_not_depend_on_order_and_survive_a_kill() {
    let desk = Desk::new();
    let ask = |server: &Server, n: usize| {
        let mut reply = server.post(DELIBERATE, json!({"prompt": format!("question {n}")})).1;
        assert_eq!(reply["ledgerTxId"].take(), reply["taskId"]);
        (reply["taskId"].take(), reply)
    };
    let server = Server::start(&desk, "--ledger l");
    let answers: Vec<_> = std::thread::scope(|scope| {
        let (server, ask) = (&server, &ask);
        let clients: Vec<_> = (0..32).map(|n| scope.spawn(move || ask(server, n))).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    drop(server);
    let audit = desk.json(1, "replay l");
    assert_eq!([&audit["integrity"], &audit["conformance"]], ["partial", "conforms"]);

    let (again, ledger) = (Server::start(&desk, ""), desk.read("l"));
    for (n, (id, answer)) in answers.iter().enumerate().rev() {
        assert!(ledger.contains(&id.to_string()));
        assert_eq!(&ask(&again, n).1, answer);
    }
}

#[test]
fn a_second_writer_is_locked_out() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet --ledger l");
    for line in ["serve builtin:quiet --port 0 --ledger l --continue", "serve --port 0 --ledger l --force"] {
        assert_says(&desk.expect(2, line).err, &["locked"]);
    }
    desk.expect(2, "run --ledger l --force");
    assert_eq!(hold(&server).0, 200);
    assert_eq!(types(&desk), "header decision");
}

#[cfg(unix)]
#[test]
fn nothing_is_decided_or_lost_while_the_ledger_is_removed_cut_or_changed() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet --ledger l");
    hold(&server);
    let (whole, path) = (desk.read("l"), desk.path("l"));
    let mishaps: [(&dyn Fn(), _); 4] = [
        (&|| desk.write("l", &whole[..whole.len() - 10]), "cut"),
        (&|| desk.write("l", whole.clone() + "\n"), "changed"),
        (&|| desk.write("l", " ".repeat(whole.len())), "changed"),
        (&|| std::fs::remove_file(&path).unwrap(), "removed"),
    ];
    for (mishap, cause) in mishaps {
        assert_eq!(server.get("/health").0, 200);
        mishap();
        let (status, health) = server.get("/health");
        assert_says(&format!("{status} {health}"), &["503", "unhealthy", "ledger", cause]);
        assert_eq!([hold(&server).0, approve(&server, 1)], [503, 503]);
        assert_eq!(server.get("/v1/reviews").1["total"], 1);
        assert_eq!(server.get("/v1/channels/livepatch").1["total"], 0);
        desk.write("l", &whole);
    }

    // A halt cannot wait for the ledger, so it is written once that is back.
    desk.write("l", "");
    assert_eq!([server.post("/v1/admin/halt", "").0, server.post("/v1/admin/resume", "").0], [503, 503]);
    desk.write("l", &whole);
    assert_eq!(
        [approve(&server, 1), server.post("/v1/admin/resume", "").0, approve(&server, 1)],
        [409, 200, 200]
    );
    assert_eq!(server.stop(), 0);
    assert_eq!(types(&desk), "header decision halt resume review seal");
    assert_eq!(desk.json(0, "replay l")["integrity"], "intact");
}

#[cfg(unix)]
#[test]
fn a_full_ledger_holds_exactly_what_was_answered() {
    let desk = Desk::new();
    let mut limited = std::process::Command::new("sh");
    let line = "ulimit -f 40; exec \"$0\" serve builtin:quiet --port 0 --ledger l";
    limited.current_dir(desk.path("")).args(["-c", line, env!("CARGO_BIN_EXE_dvasim")]);
    let server = Server::spawn(limited);
    let answered = (0..100).take_while(|_| hold(&server).0 == 200).count();
    assert!((1..100).contains(&answered));
    let edit = json!({"action": "edit", "answer": "long ".repeat(500)});
    assert_eq!([server.get("/health").0, server.post("/v1/reviews/memt_1", edit).0], [503, 503]);
    assert_eq!(server.get("/v1/reviews").1["total"], answered);
    drop(server);
    assert_eq!(types(&desk), format!("header{}", " decision".repeat(answered)));
    let server = Server::start(&desk, "builtin:quiet --ledger l --continue");
    assert_eq!(approve(&server, 1), 200);
}

#[cfg(unix)]
#[test]
fn a_restarted_server_knows_what_it_knew() {
    let desk = Desk::new();
    desk.write("s.toml", "extends = 'builtin:quiet'\nfaults = [{ kind = 'crash', on = 'discord' }]");
    desk.expect(0, "keygen key");
    let flags = "s.toml --ledger l --key key --continue";
    let known = |server: &Server| {
        let paths = [
            "state",
            "memt/stats",
            "channels/telegram",
            "channels/discord",
            "channels/substack",
            "tasks/memt_1",
            "tasks/memt_2",
            "tasks/memt_3",
        ];
        paths.map(|path| server.get(&format!("/v1/{path}")))
    };
    let server = Server::start(&desk, flags);
    hold(&server);
    server.post(DELIBERATE, json!({"prompt": "An essay", "intent": "publish"}));
    server.post(DELIBERATE, json!({"prompt": "An essay", "intent": "publish", "domain": "health"}));
    server.post(
        "/v1/reviews/memt_3",
        json!({"action": "edit", "answer": "See a \"doctor\".\n", "reviewer": "reviewer-1"}),
    );
    server.post("/v1/admin/halt", "");
    let before = known(&server);
    assert_eq!(before[7].1["missedChannels"], json!(["discord"]));
    assert_eq!(server.stop(), 0);
    let first = desk.read("l");

    let server = Server::start(&desk, flags);
    assert_eq!(known(&server), before);
    assert_eq!([approve(&server, 1), server.post("/v1/admin/resume", "").0], [409, 200]);
    assert_eq!(hold(&server).1["taskId"], "memt_4");
    drop(server);
    desk.write("l", desk.read("l") + r#"{"type":"decision","id":"me"#);
    assert_eq!(desk.json(1, "replay l")["integrity"], "partial");

    let server = Server::start(&desk, flags);
    assert_eq!([approve(&server, 1), approve(&server, 3), approve(&server, 4)], [200, 404, 200]);
    assert_eq!(server.stop(), 0);
    assert!(desk.read("l").starts_with(&first));
    let audit = desk.json(0, "replay l --trust key.pub");
    assert_eq!(
        [&audit["integrity"], &audit["conformance"], &audit["signer"]],
        ["intact", "conforms", "trusted"]
    );
    assert_says(&audit.to_string(), &["stopped without sealing"]);
}

#[test]
fn a_ledger_is_continued_only_if_it_is_sound_and_the_servers_own() {
    let desk = Desk::new();
    hold(&Server::start(&desk, "builtin:quiet --ledger l"));
    desk.expect(0, "keygen key");
    desk.expect(0, "run builtin:quiet --decisions 5 --ledger simulated");
    desk.write("edited", desk.read("l").replace("user-1", "user-2"));
    desk.write("notes", "not a ledger\n");
    for (name, flags, cause) in [
        ("l", "", "--continue"),
        ("l", "--continue --key key", "another key"),
        ("l", "--continue --seed 9", "another seed"),
        ("l", "--continue --set tiers.ONE.threshold=0.5", "another policy"),
        ("simulated", "--continue", "not written by a server"),
        ("edited", "--continue", "record 2"),
        ("notes", "--continue", "cannot be continued"),
    ] {
        let before = desk.read(name);
        assert_says(
            &desk.expect(2, &format!("serve builtin:quiet --port 0 --ledger {name} {flags}")).err,
            &[cause],
        );
        assert_eq!(desk.read(name), before);
    }
}

#[cfg(unix)]
#[test]
fn no_review_slips_past_a_halt_however_they_race() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet --ledger l");
    (0..40).for_each(|_| drop(hold(&server)));
    std::thread::scope(|scope| {
        let server = &server;
        for first in [1, 11, 21, 31] {
            scope.spawn(move || {
                for number in first..first + 10 {
                    while approve(server, number) == 409 {}
                    hold(server);
                }
            });
        }
        for _ in 0..30 {
            server.post("/v1/admin/halt", "");
            server.post("/v1/admin/resume", "");
        }
    });
    assert_eq!(server.get("/v1/channels/livepatch").1["total"], 40);
    assert_eq!(server.stop(), 0);
    assert!(!types(&desk).replace(" decision", "").contains("halt review"));
    assert_eq!(desk.json(0, "replay l")["conformance"], "conforms");
}
