//! A scratch folder in which to run the command.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A scratch folder with copies of some of the repository's folders.
pub struct Desk(tempfile::TempDir);

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap()).with(&repository().join("fixtures"))
    }

    /// Copies a folder in, under its own name.
    pub fn with(self, folder: &Path) -> Self {
        let files = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
        for file in files.filter(|entry| entry.file_type().is_file()) {
            let name = file.path().strip_prefix(folder.parent().unwrap()).unwrap();
            self.write(name, std::fs::read(file.path()).unwrap());
        }
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is what follows `dvasim` in a shell, with any `DVA_*` variables among its words.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dvasim"));
        command.current_dir(self.0.path());
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("DVA_")) {
            command.env_remove(name);
        }
        for word in shlex::split(line).unwrap() {
            match word.split_once('=').filter(|_| word.starts_with("DVA_")) {
                Some((name, value)) => command.env(name, value),
                None => command.arg(&word),
            };
        }
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    pub fn expect(&self, code: i32, line: &str) -> Ran {
        let ran = self.run(line);
        assert_eq!(ran.code, code, "dvasim {line}\n{}{}", ran.out, ran.err);
        ran
    }

    #[track_caller]
    pub fn json(&self, code: i32, line: &str) -> Value {
        serde_json::from_str(&self.expect(code, &format!("{line} --json")).out).unwrap()
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The records, from 1, at which an audit has findings with this code.
pub fn found_at(audit: &Value, code: &str) -> Vec<u64> {
    let findings = items(&audit["findings"]).iter().filter(|finding| finding["code"] == code);
    findings.map(|finding| finding["record"].as_u64().unwrap()).collect()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
