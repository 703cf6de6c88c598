//! A broker on loopback that passes each request to our own server, and then misbehaves as a test tells it to.

use crate::server::Server;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

pub struct Exchange {
    /// From 1.
    pub number: usize,
    pub request: Value,
    pub status: u16,
    pub headers: String,
    pub reply: Value,
    /// Stop listening once this reply is sent.
    pub is_last: bool,
}

/// Runs `client` with the mock's URL.
pub fn with_broker<T>(
    behind: &Server,
    mut alter: impl FnMut(&mut Exchange) + Send,
    client: impl FnOnce(&str) -> T,
) -> T {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (running, finished) = std::sync::mpsc::channel::<()>();
    listener.set_nonblocking(true).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut number = 0;
            while finished.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
                let Ok((mut stream, _)) = listener.accept() else {
                    std::thread::sleep(std::time::Duration::from_micros(500));
                    continue;
                };
                stream.set_nonblocking(false).unwrap();
                let request = read_body(&stream);
                let (status, reply) = behind.post("/v1/memt/deliberate", &request);
                number += 1;
                let mut exchange =
                    Exchange { number, request, status, headers: String::new(), reply, is_last: false };
                alter(&mut exchange);
                let Exchange { status, headers, reply, is_last, .. } = exchange;
                let (body, head) =
                    (reply.to_string(), format!("HTTP/1.1 {status} X\r\n{headers}Connection: close"));
                // The client may have given up on a slow reply.
                drop(
                    stream.write_all(
                        format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
                    ),
                );
                if is_last {
                    break;
                }
            }
        });
        let _running = running;
        client(&format!("http://{address}"))
    })
}

fn read_body(stream: &TcpStream) -> Value {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    serde_json::from_reader(reader.take(length.unwrap())).unwrap()
}
