//! Reads a whole log through its map, in any format that the table reader takes.

use super::row::MappedRow;
use super::{FieldSource, LogField, LogMap};
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::policy::Policy;
use crate::protocol::Name;
use crate::replay::record::ForeignRecord;
use crate::replay::times::{DateOrder, timestamp};
use crate::table::{self, Batch, Input, Wanted};
use itertools::Itertools;
use std::path::Path;

/// The fields that a mapped table has, if the map has them.
const TABLE_FIELDS: [LogField; 10] = [
    LogField::Id,
    LogField::Time,
    LogField::Kind,
    LogField::Risk,
    LogField::Intent,
    LogField::Domain,
    LogField::Tier,
    LogField::Gi,
    LogField::Decision,
    LogField::Correct,
];

/// A map, fitted to one log.
pub(crate) struct OpenLog {
    pub map: LogMap,
    input: Input,
    /// The names of the log's columns and paths.
    names: Vec<String>,
}

impl LogMap {
    /// Finds the log's rows, and the order of day and month in its dates, unless the map gives them.
    pub fn open(&self, input: &Input, watch: &Watch) -> Result<OpenLog> {
        let mut input =
            self.rows.as_ref().map_or(input.clone(), |rows| input.clone().with_rows(Some(rows.clone())));
        let sample = table::sample(&input)?;
        // One decision with a list inside it is a row itself.
        let needed = self
            .columns
            .iter()
            .filter(|column| column.is_required)
            .map(|column| Wanted::required(&column.name))
            .collect_vec();
        if sample.rows.is_some() && table::scan(&input, &needed, watch, |_| Ok(()), Ok).is_err() {
            if let Some(other) = sample
                .other_lists
                .iter()
                .find(|rows| self.finds_decisions(&input.clone().with_rows(Some((*rows).clone()))))
            {
                let cause = format!(
                    "it has more than one list of decisions: {} and {other}",
                    sample.rows.unwrap_or_default()
                );
                let fix = "say which to read at the top of the map, as in rows = \"$['first','second'][*]\"";
                return Err(Error::new(cause).fix(fix).in_file(input.name()));
            }
            input = input.with_rows(sample.rows);
        }
        let names = sample.columns.into_iter().map(|column| column.name).collect();
        let mut log = OpenLog { map: self.clone(), input, names };
        log.check_alternatives(watch)?;
        if self.clock.pattern.is_none() && !self.fields[LogField::Time].columns.is_empty() {
            log.map.clock.order = log.date_order(watch)?;
        }
        Ok(log)
    }

    /// Whether a table has the column in which this map looks for the decision, or else for GI.
    fn finds_decisions(&self, input: &Input) -> bool {
        let main =
            [LogField::Decision, LogField::Released, LogField::Gi].map(|field| &self.fields[field].columns);
        let has = |column: &usize| table::has_column(input, &self.columns[*column].name).unwrap_or(false);
        main.iter().find(|columns| !columns.is_empty()).is_some_and(|columns| columns.iter().any(has))
    }

    pub fn is_meant_for(&self, input: &Input) -> bool {
        let rows = || self.rows.clone().or_else(|| table::sample(input).ok()?.rows);
        self.finds_decisions(input) || self.finds_decisions(&input.clone().with_rows(rows()))
    }

    fn wanted(&self) -> Vec<Wanted> {
        let wanted = |column: &super::MappedColumn| {
            if column.is_required { Wanted::required(&column.name) } else { Wanted::optional(&column.name) }
        };
        self.columns.iter().map(wanted).collect()
    }
}

impl OpenLog {
    /// Where a user's map lists several columns for a field, the log must have at least one of them.
    fn check_alternatives(&self, watch: &Watch) -> Result<()> {
        let map = &self.map;
        if map.name != super::MAPPED_LOG || map.columns.iter().all(|column| column.is_required) {
            return Ok(());
        }
        let mut found = vec![false; map.columns.len()];
        let present =
            |batch: Batch| Ok((0..map.columns.len()).filter(|column| batch.has(*column)).collect_vec());
        table::scan_past_faults(&self.input, &map.wanted(), watch, present, |columns| {
            columns.into_iter().for_each(|column| found[column] = true);
            Ok(())
        })?;
        let is_absent = |source: &&FieldSource| {
            !source.columns.is_empty() && source.columns.iter().all(|column| !found[*column])
        };
        match map.fields.values().find(is_absent) {
            Some(source) => {
                let names =
                    source.columns.iter().map(|column| format!("`{}`", map.columns[*column].name)).join(", ");
                Err(Error::new(format!("it has none of the map's columns {names}"))
                    .in_file(self.input.name()))
            }
            None => Ok(()),
        }
    }

    fn date_order(&self, watch: &Watch) -> Result<Option<DateOrder>> {
        let columns = &self.map.fields[LogField::Time].columns;
        let wanted =
            columns.iter().map(|column| Wanted::optional(&self.map.columns[*column].name)).collect_vec();
        let dates = |batch: Batch| {
            let cells = (0..batch.len())
                .cartesian_product(0..columns.len())
                .filter_map(|(row, column)| batch.text(column, row));
            Ok(cells.filter_map(|text| DateOrder::leading_numbers(&text)).collect_vec())
        };
        let (mut day_first, mut month_first, mut either) = (0_u64, 0_u64, None);
        table::scan_past_faults(&self.input, &wanted, watch, dates, |dates| {
            for [first, second] in dates {
                day_first += u64::from(first > 12);
                month_first += u64::from(second > 12);
                either = either.or((first != second).then_some([first, second]));
            }
            Ok(())
        })?;
        match either {
            Some([first, second]) if (day_first > 0) == (month_first > 0) => {
                let cause = format!(
                    "its dates, such as {first:02}/{second:02}, do not show whether the day or the month comes first"
                );
                let fix = "add a line such as time_format = \"%d/%m/%Y %H:%M\" at the top of the map";
                Err(Error::new(cause).fix(fix).in_file(self.input.name()))
            }
            _ if month_first > 0 => Ok(Some(DateOrder::MonthFirst)),
            _ => Ok(Some(DateOrder::DayFirst)),
        }
    }

    /// Hands each batch's records, or why a row cannot be read, to `work` on all threads, and the results to `sink` in order.
    pub fn read<U>(
        &self,
        policy: &Policy,
        watch: &Watch,
        work: impl Fn(&mut dyn Iterator<Item = Result<ForeignRecord<'static>, String>>) -> U + Sync,
        sink: impl FnMut(U) -> Result<()> + Send,
    ) -> Result<()> {
        let records = |batch: Batch| {
            let record = |row| match batch.fault(row) {
                Some(fault) => Err(format!("{}: {fault}", batch.place(row))),
                None => Ok(MappedRow::new(&self.map, policy, &|column| batch.text(column, row)).record()),
            };
            Ok(work(&mut (0..batch.len()).map(record)))
        };
        table::scan_past_faults(&self.input, &self.map.wanted(), watch, records, sink)
    }

    /// One row of a mapped table. Only a bad time is passed over, since no guarantee rests on it.
    fn table_row(
        &self,
        fields: &[LogField],
        batch: &Batch,
        row: usize,
        policy: &Policy,
    ) -> Result<Vec<String>> {
        let cells = |column| batch.text(column, row);
        let mut mapped = MappedRow::new(&self.map, policy, &cells);
        let mut line = Vec::new();
        for &field in fields {
            line.push(match field {
                LogField::Time => mapped.time_ms().map(timestamp),
                LogField::Gi => mapped.share(field).map(|gi| gi.to_string()),
                _ => mapped
                    .get(field, |word| self.map.check_word(field, word, policy).map(|()| word.to_owned())),
            });
        }
        line.extend(mapped.scores().into_iter().flatten().map(|score| score.map(|score| score.to_string())));
        match mapped.faults.into_iter().find(|(field, _)| *field != LogField::Time) {
            Some((_, fault)) => Err(Error::new(fault).at(batch.place(row)).in_file(batch.file())),
            None => Ok(line.into_iter().map(Option::unwrap_or_default).collect()),
        }
    }
}

/// A log as the table that `calibrate`, `label` and `monitor` take.
///
/// It has the map's fields under our names and in our words, then each mapped engine's score, and then
/// the log's other columns as they are. A value that the map does not cover is an error.
pub fn mapped_table(log: &Input, map: &Path, policy: &Policy, watch: &Watch) -> Result<Input> {
    let log = LogMap::load(map, policy)?.open(log, watch)?;
    let fields = TABLE_FIELDS.into_iter().filter(|field| log.map.has(*field)).collect_vec();
    let ours = fields
        .iter()
        .map(|field| field.name())
        .chain(log.map.scores.iter().map(|(engine, _)| engine.as_str()))
        .collect_vec();
    let is_other = |name: &&String| {
        let is_truth = log.map.fields[LogField::Correct]
            .columns
            .iter()
            .any(|column| log.map.columns[*column].name == **name);
        !is_truth && !ours.iter().any(|ours| ours.eq_ignore_ascii_case(name.trim()))
    };
    let others = log.names.iter().filter(is_other).collect_vec();
    let wanted =
        log.map.wanted().into_iter().chain(others.iter().map(|name| Wanted::optional(*name))).collect_vec();
    let mut table = csv::Writer::from_writer(Vec::new());
    table
        .write_record(ours.iter().copied().chain(others.iter().map(|name| name.as_str())))
        .map_err(Error::new)?;
    let rows = |batch: Batch| {
        let row = |row| {
            let mut line = log.table_row(&fields, &batch, row, policy)?;
            line.extend(
                (log.map.columns.len()..wanted.len())
                    .map(|column| batch.text(column, row).unwrap_or_default().into_owned()),
            );
            Ok(line)
        };
        (0..batch.len()).map(row).collect::<Result<Vec<_>>>()
    };
    table::scan(&log.input, &wanted, watch, rows, |rows| {
        rows.iter().try_for_each(|row| table.write_record(row)).map_err(Error::new)
    })?;
    Ok(Input::bytes(log.input.name(), table.into_inner().map_err(Error::new)?))
}
