//! A `dvasim serve` on a free loopback port, stopped when it is dropped.

use crate::support::Desk;
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

pub struct Server {
    pub url: String,
    pub process: Child,
    client: ureq::Agent,
}

impl Server {
    pub fn start(desk: &Desk, flags: &str) -> Self {
        let mut command = desk.command(&format!("serve --port 0 {flags}"));
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url =
            line.split(' ').nth(2).expect("the server says where it listens").trim_end_matches('.').into();
        let client = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Self { url, process, client }
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        read(self.client.get(format!("{}{path}", self.url)).call().unwrap())
    }

    pub fn post(&self, path: &str, body: impl ToString) -> (u16, Value) {
        read(self.client.post(format!("{}{path}", self.url)).send(body.to_string()).unwrap())
    }
}

fn read(mut response: ureq::http::Response<ureq::Body>) -> (u16, Value) {
    (response.status().as_u16(), serde_json::from_reader(response.body_mut().as_reader()).unwrap())
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
