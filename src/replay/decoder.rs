//! How a file's records are read: by a format's own code, or through a map.

use super::finding::Intactness;
use super::formats::CodedFormat;
use super::map::LogMap;
use super::record::ForeignRecord;
use crate::policy::Policy;

#[derive(Clone, Copy)]
pub(crate) enum Decoder<'a> {
    Coded(&'static CodedFormat),
    Mapped(&'a LogMap),
}

impl Decoder<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Coded(format) => format.name,
            Self::Mapped(map) => map.name,
        }
    }

    /// The best that can be said of a file in which nothing is wrong.
    pub fn at_best(self) -> Intactness {
        match self {
            Self::Coded(format) => format.at_best,
            Self::Mapped(_) => Intactness::Unverifiable,
        }
    }

    pub fn cannot_prove(self) -> &'static str {
        match self {
            Self::Coded(format) => format.cannot_prove,
            Self::Mapped(map) => map.cannot_prove,
        }
    }

    /// Whether its records are measurements of GI, and not decisions.
    pub fn is_of_readings(self) -> bool {
        matches!(self, Self::Mapped(map) if map.is_of_readings())
    }

    /// Reads the JSON record at the start of the text, and says how many bytes it took.
    #[inline]
    pub fn read<'t>(self, text: &'t str, policy: &Policy) -> serde_json::Result<(ForeignRecord<'t>, usize)> {
        match self {
            Self::Coded(format) => (format.read)(text, policy),
            Self::Mapped(map) => map.read_json(text, policy),
        }
    }
}
