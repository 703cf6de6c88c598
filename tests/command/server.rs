//! A `dvasim serve` on a free loopback port, stopped when it is dropped.

use crate::support::Desk;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

pub struct Server {
    pub url: String,
    pub process: Child,
    client: ureq::Agent,
}

impl Server {
    pub fn start(desk: &Desk, flags: &str) -> Self {
        Self::spawn(desk.command(&format!("serve --port 0 {flags}")))
    }

    pub fn spawn(mut command: Command) -> Self {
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

    /// A connection on which a read fails if nothing comes for a minute.
    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        stream
    }

    /// Sends a request line with exactly these headers, and returns the whole response in lower case.
    pub fn raw(&self, line: &str, headers: &[&str]) -> String {
        let (mut stream, mut response) = (self.connect(), String::new());
        write!(stream, "{line} HTTP/1.1\r\n{}\r\nConnection: close\r\n\r\n", headers.join("\r\n")).unwrap();
        stream.read_to_string(&mut response).unwrap();
        response.to_lowercase()
    }

    /// Asks it to stop, as a service manager would, and returns its exit code.
    #[cfg(unix)]
    pub fn stop(mut self) -> i32 {
        Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status().unwrap();
        self.process.wait().unwrap().code().unwrap()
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
