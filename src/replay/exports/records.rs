//! What is kept of a chain's records, for the checks that span records and files.

use crate::replay::link::Link;
use crate::replay::record::FilterValues;
use std::ops::Range;

pub(crate) struct Chained {
    pub link: Option<Link>,
    pub time_ms: Option<i64>,
    pub filters: FilterValues,
    /// Where its id ends among its stretch's ids.
    id_end: u32,
}

impl Chained {
    pub fn new(link: Option<Link>, time_ms: Option<i64>, filters: FilterValues) -> Self {
        Self { link, time_ms, filters, id_end: 0 }
    }
}

/// One stretch's records. Their ids share a buffer, as a chain may have millions.
#[derive(Default)]
pub(crate) struct ChainRecords {
    records: Vec<Chained>,
    ids: String,
    /// The records with which a further page begins.
    page_starts: Vec<usize>,
}

impl ChainRecords {
    #[inline]
    pub fn push(&mut self, record: Chained, id: &str) {
        self.ids.push_str(id);
        self.records.push(Chained { id_end: self.ids.len() as u32, ..record });
    }

    pub fn start_page(&mut self) {
        self.page_starts.push(self.records.len());
    }

    fn id_range(&self, index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |before| self.records[before].id_end as usize)
            ..self.records[index].id_end as usize
    }
}

/// A file of a chain.
pub(crate) struct ChainFile {
    /// Its index among the audit's sources.
    pub source: usize,
    pub stretches: Vec<ChainRecords>,
}

/// A record, with where it was found.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub stored: &'a Chained,
    pub id: &'a str,
    pub source: usize,
    /// From 1, in file order.
    pub record: u64,
    pub starts_page: bool,
}

impl ChainFile {
    pub(super) fn records(&self) -> impl DoubleEndedIterator<Item = &Chained> + Clone {
        self.stretches.iter().flat_map(|stretch| &stretch.records)
    }

    pub(super) fn links(&self) -> impl DoubleEndedIterator<Item = &Link> {
        self.records().filter_map(|record| record.link.as_ref())
    }

    pub(super) fn placed(&self) -> Vec<Placed<'_>> {
        let (mut placed, mut starts_page) = (Vec::new(), true);
        for stretch in &self.stretches {
            for (index, stored) in stretch.records.iter().enumerate() {
                starts_page |= stretch.page_starts.binary_search(&index).is_ok();
                let (id, record) = (&stretch.ids[stretch.id_range(index)], placed.len() as u64 + 1);
                placed.push(Placed {
                    stored,
                    id,
                    source: self.source,
                    record,
                    starts_page: std::mem::take(&mut starts_page),
                });
            }
            starts_page |= stretch.page_starts.last() == Some(&stretch.records.len());
        }
        placed
    }
}
