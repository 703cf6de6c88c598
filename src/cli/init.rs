//! `dvasim init`.

use super::{Status, output};
use crate::error::{Error, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The folder to write them in
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub(super) fn run(args: &Args, global: &super::global::Global) -> Result<Status> {
    let schema = format!("{:#}\n", crate::scenario::spec::schema());
    let files = [
        ("scenario.toml", include_str!("starter.toml")),
        ("policy.toml", crate::policy::sources::DEFAULT),
        ("scenario.schema.json", &schema),
    ];
    let files = files.map(|(name, text)| (args.folder.join(name), text));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
        return Err(Error::new("this file exists, and `init` overwrites nothing")
            .fix("name another folder")
            .in_file(path));
    }
    crate::files::write_all(files.clone())?;
    let next = global.command_line(["test".into(), args.folder.display().to_string(), "--update".into()]);
    output::say(&[
        output::list("Wrote:", files.iter().map(|(path, _)| path.display())),
        format!("Next, accept the first snapshot: {next}"),
    ])
    .map(|()| Status::Fine)
}
