//! A scenario: a world of mocks, a script, faults, a policy, and what is expected of them.

mod actor;
mod check;
pub(crate) mod condition;
pub(crate) mod fault;
mod plug_in;
pub(crate) mod spec;
mod vacuity;
pub(crate) mod values;

pub use plug_in::{EngineCall, EngineFailure, EngineModel, EngineReply};

use crate::error::{Error, Result};
use crate::job::Watch;
use crate::layers::{self, Document, Layers};
use crate::policy::{Override, Policy, sources};
use crate::protocol::{Engine, Kind};
use crate::table::{Columns, Input, Table, Truth};
use enum_map::EnumMap;
use spec::Spec;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use toml::Value;

const DEFAULT: &str = include_str!("default.toml");
const BUILT_IN: [(&str, &str); 2] = [("default", DEFAULT), ("quiet", include_str!("quiet.toml"))];

static BASE: LazyLock<Layers> = LazyLock::new(|| {
    let mut layers = sources::defaults();
    layers.add(Document::parse("builtin:default", DEFAULT).expect("the default is TOML"), &[]);
    layers
});

/// What is laid over a scenario, in this order.
#[derive(Clone, Default)]
pub struct Overlay {
    /// Policy files, or `builtin:hardened`.
    pub policies: Vec<PathBuf>,
    /// `DVA_*` variables.
    pub variables: Vec<(String, String)>,
    /// Dotted keys, each with its value as typed.
    pub settings: Vec<(String, String)>,
}

/// A scenario, read and checked. The default is the built-in one.
#[derive(Clone)]
pub struct Scenario {
    pub(crate) name: String,
    pub(crate) spec: Spec,
    /// For each step of a run, the index of the scripted step that pins it.
    pub(crate) script: Vec<Option<usize>>,
    pub(crate) resampled: Option<Arc<Table>>,
    pub(crate) models: EnumMap<Engine, Option<Arc<dyn EngineModel>>>,
    /// Counts the tasks simulated, and stops the simulation.
    pub(crate) progress: Watch,
    /// The files that its `policy` names, and those of the scenarios that it extends.
    pub(crate) policy_files: Vec<PathBuf>,
    /// Domains that `workload.policy_share` draws on, beside the policy's own.
    pub(crate) other_domains: Vec<String>,
    /// Kinds of the policy that `workload.policy_share` leaves out.
    pub(crate) unshared_kinds: Vec<Kind>,
    layers: Layers,
}

impl Default for Scenario {
    fn default() -> Self {
        Self::open(None, &Overlay::default()).expect("the built-in scenario is valid")
    }
}

impl Scenario {
    /// Reads a TOML or JSON scenario file, or `builtin:quiet`. It reads no environment variable.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(Some(path.as_ref()), &Overlay::default())
    }

    /// Reads a scenario from TOML or JSON text. Files that it names are relative to the working folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_document(Some((Document::parse("scenario", text)?, PathBuf::new())), &Overlay::default())
    }

    /// The scenario with one value changed, such as `("policy.tiers.FULL.threshold", "0.97")`.
    pub fn with(&self, key: &str, value: &str) -> Result<Self> {
        self.with_values([(key, layers::typed_value(value))])
    }

    /// The scenario under another policy. Steps and faults that name an engine or a kind which that policy
    /// lacks no longer apply, and [`Scenario::check`] fails.
    #[must_use]
    pub fn with_policy(mut self, policy: Policy) -> Self {
        self.layers.set("the caller", "policy", policy.tree().into()).expect("the root has a policy");
        self.spec.policy = policy;
        drop(self.spec.bind_conditions());
        self
    }

    /// The scenario with a model of your own in place of one engine's mock. Under a policy with its own
    /// engines, `scenario.policy().engines.parse("llama")?` gives the engine.
    #[must_use]
    pub fn with_engine(mut self, engine: Engine, model: impl EngineModel + 'static) -> Self {
        self.models[engine] = Some(Arc::new(model));
        self
    }

    /// The scenario with `workload.policy_share` drawing on the domains of both policies, and on the kinds that
    /// they share, so that two policies still meet the same tasks.
    pub(crate) fn paired_with(mut self, other: &Policy) -> Self {
        let kinds = &self.spec.policy.kinds;
        self.unshared_kinds =
            kinds.iter().filter(|kind| other.kinds.find(kinds.name(*kind)).is_none()).collect();
        self.other_domains.extend(other.domains().into_iter().map(String::from));
        self
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        &self.spec.policy
    }

    /// Every key of the policy that differs from the documented protocol, and who set it.
    pub fn overrides(&self) -> Vec<Override> {
        sources::overrides(self.policy(), &self.layers)
    }

    /// The scenario, with its simulations reporting to `watch`. A cancelled one stops early, so a job
    /// calls `watch.check()` before it trusts what it gathered.
    pub(crate) fn watched(&self, watch: &Watch) -> Self {
        Self { progress: watch.clone(), ..self.clone() }
    }

    /// Every file that went into the scenario: itself, what it extends, its policies and its table.
    pub fn files(&self) -> Vec<PathBuf> {
        let table = self.spec.mocks.resample.iter().map(|resample| resample.table.clone());
        let table = table.chain(self.spec.mocks.fitted.iter().filter_map(|fitted| fitted.table.clone()));
        self.layers.documents().map(PathBuf::from).chain(table).filter(|path| path.is_file()).collect()
    }

    /// The named scenario, or the built-in one, with policies and settings laid over it.
    pub fn open(path: Option<&Path>, overlay: &Overlay) -> Result<Self> {
        Self::from_document(
            path.map(|path| sources::open(path, Path::new(""), &BUILT_IN)).transpose()?,
            overlay,
        )
    }

    pub(crate) fn from_document(document: Option<(Document, PathBuf)>, overlay: &Overlay) -> Result<Self> {
        let mut layers = BASE.clone();
        let name = document.as_ref().map_or("builtin:default", |(document, _)| &document.name).to_owned();
        let mut policy_files = Vec::new();
        for (document, folder) in
            document.map(|first| sources::lineage(first, &BUILT_IN)).transpose()?.unwrap_or_default()
        {
            policy_files.extend(add_scenario(&mut layers, document, &folder)?);
        }
        overlay.lay_over(&mut layers)?;
        Self { policy_files, ..Self::from_layers(name, layers)? }.satisfiable()
    }

    /// The built-in scenario under a policy whose layers came from elsewhere, such as a ledger.
    pub(crate) fn over(mut layers: Layers, overlay: &Overlay) -> Result<Self> {
        layers.add(Document::parse("builtin:default", DEFAULT)?, &[]);
        overlay.lay_over(&mut layers)?;
        Self::from_layers("builtin:default".into(), layers)
    }

    pub(crate) fn satisfiable(self) -> Result<Self> {
        self.policy().check_satisfiable().map_err(|invalid| self.layers.blame(invalid)).map(|()| self)
    }

    fn from_layers(name: String, layers: Layers) -> Result<Self> {
        // Read by itself, a policy gives errors with their line.
        let mut spec: Spec =
            layers.read().or_else(|error| sources::read_recorded(&layers).and(Err(error)))?;
        spec.bind_conditions().map_err(|invalid| layers.blame(invalid))?;
        let script = check::lay_out(&spec).map_err(|invalid| layers.blame(invalid))?;
        check::check(&spec, script.len() as u32).map_err(|invalid| layers.blame(invalid))?;
        let resampled = spec.mocks.resample.as_ref().map(read_resampled).transpose()?;
        Ok(Self {
            name,
            spec,
            script,
            resampled,
            models: EnumMap::default(),
            progress: Watch::default(),
            policy_files: Vec::new(),
            other_domains: Vec::new(),
            unshared_kinds: Vec::new(),
            layers,
        })
    }

    pub(crate) fn with_values<'a>(&self, values: impl IntoIterator<Item = (&'a str, Value)>) -> Result<Self> {
        let mut layers = self.layers.clone();
        values.into_iter().try_for_each(|(key, value)| set(&mut layers, key, value))?;
        Ok(Self {
            models: self.models.clone(),
            progress: self.progress.clone(),
            other_domains: self.other_domains.clone(),
            ..Self::from_layers(self.name.clone(), layers)?.satisfiable()?
        })
    }

    /// Fails if [`Scenario::with_policy`] has left a name that means nothing.
    pub(crate) fn check_names(&self) -> Result<()> {
        let checked =
            self.spec.clone().bind_conditions().and_then(|()| check::check(&self.spec, self.steps_per_run()));
        checked.map_err(|invalid| self.layers.blame(invalid))
    }

    /// Every setting in force, as one file that needs no other.
    #[cfg(feature = "reports")]
    pub(crate) fn to_toml(&self) -> String {
        self.layers.merged().to_string()
    }

    /// What differs from the built-in scenario, as a scenario file would give it.
    pub(crate) fn changes(&self) -> toml::Table {
        let mut changes = layers::changes(self.layers.merged(), BASE.merged(), None);
        changes.insert("policy".into(), self.policy().changes().into());
        changes
    }

    /// If it was fitted to a table or resamples one, that table's labelled rows.
    #[cfg(feature = "reports")]
    pub(crate) fn real_rows(&self) -> Option<u64> {
        let resampled = self.resampled.as_ref().map(|table| table.truth.len() as u64);
        resampled.or(self.spec.mocks.fitted.as_ref().map(|fitted| fitted.rows))
    }

    pub(crate) fn steps_per_run(&self) -> u32 {
        self.script.len() as u32
    }

    /// The scenario's own number of decisions, one run for a script, or else the command's default.
    pub(crate) fn decisions_or(&self, default: u64) -> u64 {
        self.spec.decisions.unwrap_or(if self.spec.steps.is_empty() {
            default
        } else {
            self.script.len() as u64
        })
    }

    /// The scripted step that pins this step, counted from 1.
    #[inline]
    pub(crate) fn step(&self, step: u32) -> Option<&spec::Step> {
        Some(&self.spec.steps[(*self.script.get(step as usize - 1)?)?])
    }
}

impl Overlay {
    /// Without the settings that are the scenario's own.
    pub(crate) fn of_policy(&self) -> Self {
        let settings = self.settings.iter().filter(|(key, _)| full_key(key).starts_with("policy."));
        Self { settings: settings.cloned().collect(), ..self.clone() }
    }

    fn lay_over(&self, layers: &mut Layers) -> Result<()> {
        self.policies.iter().try_for_each(|path| sources::add_file(layers, path))?;
        self.variables.iter().try_for_each(|(name, value)| sources::add_variable(layers, name, value))?;
        self.settings.iter().try_for_each(|(key, value)| set(layers, key, layers::typed_value(value)))
    }
}

/// A dotted key from the scenario's root. A policy's key needs no `policy.` in front.
pub(crate) fn full_key(key: &str) -> String {
    let first = key.split('.').next().unwrap_or_default();
    if is_policy_key(first) { format!("policy.{key}") } else { key.into() }
}

fn is_policy_key(key: &str) -> bool {
    key != "format" && sources::defaults().merged()["policy"].get(key).is_some()
}

/// Whether a document is a policy and not a scenario.
pub(crate) fn is_policy(document: &Document) -> bool {
    let keys = || document.table.keys().filter(|key| !["format", "extends"].contains(&key.as_str()));
    let extends_hardened =
        document.table.get("extends").and_then(Value::as_str).is_some_and(|name| name.ends_with(":hardened"));
    keys().all(|key| is_policy_key(key)) && (keys().next().is_some() || extends_hardened)
}

fn set(layers: &mut Layers, key: &str, value: Value) -> Result<()> {
    layers.set(&format!("--set {key}"), &full_key(key), value)
}

/// Returns the file that the scenario names as its policy.
fn add_scenario(layers: &mut Layers, mut document: Document, folder: &Path) -> Result<Option<PathBuf>> {
    if is_policy(&document) {
        return Err(Error::new("this is a policy, not a scenario")
            .fix("give it with --policy")
            .in_file(&document.name));
    }
    document.table.remove("$schema");
    let policy = match document.table.remove("policy") {
        Some(Value::Table(table)) => table,
        Some(name) => toml::Table::from_iter([("extends".into(), name)]),
        None => toml::Table::new(),
    };
    let policy_file = policy.get("extends").and_then(Value::as_str).map(|name| folder.join(name));
    if !policy.is_empty() {
        sources::add_document(layers, document.part("policy", policy), folder)?;
    }
    let fitted_rows = rows_fitted_by_first_release(document.text());
    if let Some(Value::Table(mocks)) = document.table.get_mut("mocks") {
        if let Some(rows) = fitted_rows {
            mocks
                .entry("fitted")
                .or_insert_with(|| toml::Table::from_iter([("rows".into(), rows.into())]).into());
        }
        for key in ["resample", "fitted"] {
            if let Some(Value::String(path)) = mocks.get_mut(key).and_then(|rows| rows.get_mut("table")) {
                *path = folder.join(&path).display().to_string();
            }
        }
    }
    layers.add(document, &[]);
    Ok(policy_file.filter(|path| path.is_file()))
}

/// Release 0.1.0 marked a fitted scenario with a comment alone.
fn rows_fitted_by_first_release(text: &str) -> Option<i64> {
    let (_, rest) = text.split_once("# Fitted to ")?;
    rest.split_once(" rows of a table with SHA-256")?.0.parse().ok()
}

/// The labelled rows, with one score column for each engine that has one.
fn read_resampled(resample: &spec::Resample) -> Result<Arc<Table>> {
    let scores = resample.engines.0.iter().map(|(_, column)| column.clone()).collect();
    let truth = Truth { columns: resample.label.iter().cloned().collect(), ..Truth::default() };
    let columns = Columns { scores, truth, ..Columns::default() };
    let mut table = Table::read(&Input::path(&resample.table), &columns, &Watch::default())?;
    let rows: Vec<_> = table.labelled().map(|(row, _)| row).collect();
    if rows.is_empty() {
        return Err(Error::new("no row has a label").in_file(&resample.table));
    }
    table.scores.iter_mut().for_each(|column| *column = rows.iter().map(|row| column[*row]).collect());
    table.ids = table.ids.map(|ids| rows.iter().map(|row| ids[*row]).collect());
    table.truth.retain(Option::is_some);
    Ok(Arc::new(table))
}
