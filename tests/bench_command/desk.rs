//! Runs `topicswap bench` as a user does.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A working directory.
pub struct Desk(pub TempDir);

impl Desk {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let directory = TempDir::new().unwrap();
        for (name, contents) in files {
            fs::write(directory.path().join(name), contents).unwrap();
        }
        Self(directory)
    }

    pub fn run(&self, options: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_topicswap"));
        command.arg("bench").args(options.split_whitespace());
        command.current_dir(&self.0).output().unwrap()
    }

    pub fn text(&self, options: &str) -> String {
        let output = self.run(options);
        assert!(output.status.success(), "{options}: {output:?}");
        assert!(!output.stderr.contains(&0x1b), "a progress bar in a pipe");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, options: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{options} --json"))).unwrap()
    }

    pub fn assert_refused(&self, options: &str, cause: &str) {
        let output = self.run(options);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{options}: {message}");
        assert!(message.contains(cause), "{options}: {message}");
        assert!(output.stdout.is_empty());
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}
