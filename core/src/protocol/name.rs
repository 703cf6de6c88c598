//! Closed sets of names that match in any letter case.

use crate::error::{Error, Result};
use crate::json::{List, ToJson};
use enumset::{EnumSet, EnumSetType};
use itertools::Itertools;
use std::marker::PhantomData;

/// One of a closed set of names.
pub trait Name: Copy + 'static {
    /// What a message calls one of these.
    const WHAT: &'static str;
    /// Every value, in order.
    const ALL: &'static [Self];
    /// Every value's name, in the same order.
    const NAMES: &'static [&'static str];
    /// Other accepted spellings.
    const ALIASES: &'static [(&'static str, Self)];

    /// The name as the protocol writes it.
    fn name(self) -> &'static str;

    /// The value with this name or alias, in any letter case.
    #[inline]
    fn find(text: &str) -> Option<Self> {
        let names = || Self::NAMES.iter().copied().zip(Self::ALL.iter().copied());
        let loosely = |(name, _): &(&str, Self)| name.eq_ignore_ascii_case(text.trim());
        let found = names().find(|(name, _)| *name == text);
        found.or_else(|| names().chain(Self::ALIASES.iter().copied()).find(loosely)).map(|(_, value)| value)
    }

    /// As [`Name::find`], with an error that lists the names.
    #[inline]
    fn parse(text: &str) -> Result<Self> {
        Self::find(text).ok_or_else(|| Error::unknown(Self::WHAT, text, Self::NAMES))
    }
}

/// "a, b, c", or "none".
pub fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Some(items.into_iter().join(", ")).filter(|text| !text.is_empty()).unwrap_or_else(|| "none".into())
}

impl<T: EnumSetType + ToJson> ToJson for EnumSet<T> {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        List(self.iter()).write(out);
    }
}

pub struct NameVisitor<T>(pub PhantomData<T>);

impl<T: Name> serde::de::Visitor<'_> for NameVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "a name of {} ({})", T::WHAT, T::NAMES.join(", "))
    }

    #[inline]
    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        T::parse(text).map_err(|error| E::custom(error.cause()))
    }
}

/// Declares an enum of names that can key an `EnumMap`, fill an `EnumSet`, and be read and written.
#[macro_export]
macro_rules! names {
    ($(#[$meta:meta])* $visibility:vis $type:ident $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $name:literal $(| $alias:literal)*),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Debug, Hash, PartialOrd, Ord, enum_map::Enum, enumset::EnumSetType)]
        #[enumset(serialize_repr = "list")]
        $visibility enum $type {
            $($(#[$variant_meta])* #[doc = concat!("`", $name, "`")] $variant),+
        }

        impl $crate::protocol::Name for $type {
            const WHAT: &'static str = $what;
            const ALL: &'static [Self] = &[$(Self::$variant),+];
            const NAMES: &'static [&'static str] = &[$($name),+];
            const ALIASES: &'static [(&'static str, Self)] = &[$($(($alias, Self::$variant),)*)+];

            #[inline]
            fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::protocol::Name::name(*self))
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::error::Error;

            fn from_str(text: &str) -> $crate::error::Result<Self> {
                $crate::protocol::Name::parse(text)
            }
        }

        impl $crate::json::ToJson for $type {
            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice([$(concat!("\"", $name, "\"")),+][*self as usize].as_bytes());
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.serialize_str($crate::protocol::Name::name(*self))
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            #[inline]
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                from.deserialize_str($crate::protocol::name::NameVisitor(std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "enum": [$($name),+]})
            }
        }
    };
}

pub use crate::names;
