//! Guards a scenario with insta. Run it with `cargo test --no-default-features --example snapshot`.

fn main() {
    print!("{}", dvasim::Scenario::load("scenarios/04-engines/lite.toml").unwrap().snapshot());
}

#[test]
fn lite_behaves_as_accepted() {
    let scenario = dvasim::Scenario::load("scenarios/04-engines/lite.toml").unwrap();
    scenario.check().unwrap();
    insta::assert_snapshot!(scenario.snapshot());
}
