//! Results for people: tables for the terminal, and self-contained pages with their figures and data.

pub(crate) mod audit;
pub(crate) mod calibration;
mod chart;
pub(crate) mod decisions;
mod frame;
pub(crate) mod junit;
pub(crate) mod label;
pub(crate) mod learn;
pub(crate) mod monitor;
pub(crate) mod numbers;
mod page;
mod sheet;
pub(crate) mod sweep;

pub(crate) use sheet::{Sheet, row};

use crate::error::Result;
use crate::policy::Override;

/// How a report came to be, for its last section.
#[derive(Clone, Default)]
pub(crate) struct Recipe {
    pub command: String,
    pub overrides: Vec<Override>,
}

/// A report's files, by their names within its folder.
#[derive(Default)]
pub(crate) struct Bundle {
    files: Vec<(String, Vec<u8>)>,
}

impl Bundle {
    fn add(&mut self, name: &str, bytes: impl Into<Vec<u8>>) {
        self.files.push((name.into(), bytes.into()));
    }

    /// Adds the table as CSV and as Parquet.
    fn add_table(&mut self, name: &str, frame: &frame::Frame) -> Result<()> {
        self.add(&format!("{name}.csv"), frame.csv(true));
        self.add(&format!("{name}.parquet"), frame.parquet()?);
        Ok(())
    }

    /// Adds a figure's file, and returns it for the page.
    fn figure(&mut self, name: &str, svg: Option<String>, caption: &str) -> maud::Markup {
        if let Some(svg) = &svg {
            self.add(&format!("{name}.svg"), svg.clone());
        }
        maud::html! { @if let Some(svg) = svg { figure { (maud::PreEscaped(svg)) figcaption { (caption) } } } }
    }

    pub fn into_files(self) -> crate::ReportFiles {
        self.files
    }
}
