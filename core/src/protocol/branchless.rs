//! Choices without a branch. In a simulation most conditions are random, and a processor that guesses
//! them wrong spends longer recovering than deciding.

use enumset::{EnumSet, EnumSetType};

/// `if condition { then } else { otherwise }`.
#[inline(always)]
pub fn either<T>(condition: bool, then: T, otherwise: T) -> T {
    std::hint::select_unpredictable(condition, then, otherwise)
}

/// These members if the condition holds, and none otherwise.
#[inline(always)]
pub fn only_if<T: EnumSetType>(condition: bool, members: impl Into<EnumSet<T>>) -> EnumSet<T> {
    either(condition, members.into(), EnumSet::empty())
}

/// The members whose condition holds.
#[inline(always)]
pub fn set_of<T: EnumSetType>(members: impl IntoIterator<Item = (T, bool)>) -> EnumSet<T> {
    members.into_iter().fold(EnumSet::empty(), |set, (member, holds)| set | only_if(holds, member))
}
