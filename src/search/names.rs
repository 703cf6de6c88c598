//! A policy's engines and kinds.

use crate::policy::Policy;
use crate::protocol::*;
use enumset::EnumSet;

pub(crate) fn engines(_: &Policy) -> EnumSet<Engine> {
    EnumSet::all()
}

pub(crate) fn engine_name(_: &Policy, engine: Engine) -> &str {
    engine.name()
}

pub(crate) fn kinds(_: &Policy) -> Vec<Kind> {
    Kind::ALL.to_vec()
}

pub(crate) fn kind_name(_: &Policy, kind: Kind) -> &str {
    kind.name()
}

pub(crate) fn find_kind(_: &Policy, name: &str) -> Option<Kind> {
    Kind::find(name)
}

pub(crate) fn from_tree(tree: toml::Table) -> Option<Policy> {
    let policy: Policy = tree.try_into().ok()?;
    policy.check().ok().map(|()| policy)
}

pub(crate) fn case_json(_: &Policy, case: &Case, engines: EnumSet<Engine>) -> serde_json::Value {
    crate::files::json::ToJson::to_value(&case.json(engines))
}

/// Whether a case that was made for one policy means the same to the other.
pub(crate) fn are_shared([a, b]: [&Policy; 2]) -> bool {
    let names = |policy| {
        let engines = engines(policy).iter().map(move |engine| engine_name(policy, engine));
        engines.chain(kinds(policy).into_iter().map(move |kind| kind_name(policy, kind)))
    };
    names(a).eq(names(b))
}
