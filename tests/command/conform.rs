//! `conform`, against our own server and against mock brokers on loopback.

use crate::server::Server;
use crate::support::*;

#[test]
fn conform_passes_our_server_and_catches_a_laxer_one() {
    let desk = Desk::new();
    let conform = |code, flags: &str| {
        let server = Server::start(&desk, flags);
        desk.json(code, &format!("conform --url {} --out replies --junit junit.xml", server.url))
    };
    assert!(number(&conform(0, "")["passed"]) > 100.0);
    desk.expect(0, "replay replies");
    for lax in [
        "DVA_FULL_GI_THRESHOLD=0.9",
        "DVA_HIVE_HUMAN_REVIEW_CRITICAL=false",
        "--set review.high_risk_tiers=[]",
        "--set routing.kinds.CIVIC_POLICY.default=ONE",
    ] {
        assert!(number(&conform(1, lax)["failed"]) > 0.0, "{lax}");
        assert_eq!(desk.json(1, "replay replies")["conformance"], "breached");
    }
}
