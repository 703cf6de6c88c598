//! A column of names, such as groups or clusters.

use super::cell::folded;
use hashbrown::HashMap;

/// A column of names, with each row's index into them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key {
    /// In order, so that the order of the rows changes nothing. Names that differ only in letter case are one.
    pub names: Vec<String>,
    /// For each row, its name's index.
    pub of_row: Vec<u32>,
}

/// Gathers a [`Key`].
#[derive(Default)]
pub(super) struct KeyBuilder {
    indexes: HashMap<String, u32>,
    of_row: Vec<u32>,
}

impl KeyBuilder {
    #[inline]
    pub fn push(&mut self, name: &str) {
        let next = self.indexes.len() as u32;
        self.of_row.push(*self.indexes.entry_ref(name).or_insert(next));
    }

    pub fn append(&mut self, other: Self) {
        let mut renumbered = vec![0; other.indexes.len()];
        for (name, index) in other.indexes {
            let next = self.indexes.len() as u32;
            renumbered[index as usize] = *self.indexes.entry(name).or_insert(next);
        }
        self.of_row.extend(other.of_row.iter().map(|index| renumbered[*index as usize]));
    }

    pub fn finish(mut self) -> Key {
        let mut spellings: Vec<_> =
            self.indexes.into_iter().map(|(name, index)| (folded(&name), name, index)).collect();
        spellings.sort_unstable();
        let (mut names, mut renumbered, mut last) = (Vec::new(), vec![0; spellings.len()], None);
        for (lower, name, index) in spellings {
            if last.as_ref() != Some(&lower) {
                names.push(name);
                last = Some(lower);
            }
            renumbered[index as usize] = names.len() as u32 - 1;
        }
        self.of_row.iter_mut().for_each(|index| *index = renumbered[*index as usize]);
        Key { names, of_row: self.of_row }
    }
}

impl Key {
    /// A row's name.
    pub fn name(&self, row: usize) -> &str {
        &self.names[self.of_row[row] as usize]
    }
}
