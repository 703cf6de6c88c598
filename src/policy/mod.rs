//! A policy as users give it: the core's rulebook, read from files, variables and flags.

mod overrides;
pub(crate) mod sources;

pub(crate) use dvasim_core::policy::{Bar, Format, WrittenPolicy};
pub use overrides::Override;

use crate::error::Result;
use crate::layers::{self, Document};
use dvasim_core::policy::Rulebook;
use serde::{Deserialize, Serialize};
use std::path::Path;
use toml::Table;

/// Every number and table of the protocol. The default is the protocol as documented.
///
/// It dereferences to the [`Rulebook`], which has the fields and decides cases.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Policy(Rulebook);

impl Policy {
    /// Reads a TOML or JSON policy file, or `builtin:hardened`, over the defaults.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let mut layers = sources::defaults();
        sources::add_file(&mut layers, path.as_ref())?;
        sources::read(&layers)
    }

    /// Reads TOML or JSON text over the defaults.
    pub fn parse(text: &str) -> Result<Self> {
        let mut layers = sources::defaults();
        sources::add_document(&mut layers, Document::parse("policy", text)?, Path::new(""))?;
        sources::read(&layers)
    }

    /// The whole policy, as a file that [`Policy::load`] reads.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a policy is a TOML table")
    }

    /// What differs from the documented protocol, as a policy file would give it.
    pub(crate) fn changes(&self) -> Table {
        if *self == Self::default() {
            Table::new()
        } else {
            layers::changes(&self.tree(), &Self::default().tree(), None)
        }
    }

    pub(crate) fn tree(&self) -> Table {
        Table::try_from(self).expect("a policy is a TOML table")
    }
}

impl std::ops::Deref for Policy {
    type Target = Rulebook;

    #[inline]
    fn deref(&self) -> &Rulebook {
        &self.0
    }
}

impl std::ops::DerefMut for Policy {
    fn deref_mut(&mut self) -> &mut Rulebook {
        &mut self.0
    }
}
