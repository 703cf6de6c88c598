//! What a record of any other system comes to, whatever its format.

use super::conformance::Claims;
use super::finding::Finding;
use super::link::Link;
use std::borrow::Cow;

/// Hashes of the values by which the Civic Ledger can filter an export.
pub(crate) type FilterValues = [u32; 3];

#[derive(Default)]
pub(crate) struct ForeignRecord<'a> {
    pub id: Option<Cow<'a, str>>,
    pub gi: Option<f64>,
    pub time_ms: Option<i64>,
    /// Whether its hash holds, if it has one that can be checked.
    pub hash_holds: Option<bool>,
    pub link: Option<Link>,
    pub filters: FilterValues,
    /// The key of a signature that holds.
    pub signed_by: Option<Box<ed25519_dalek::VerifyingKey>>,
    pub caveat: Option<&'static str>,
    /// What it says of its decision, if it is one.
    pub claims: Option<Box<Claims>>,
    pub is_mock: bool,
    pub findings: Vec<Finding>,
}
