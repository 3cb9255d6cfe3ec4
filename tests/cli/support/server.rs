//! A loopback web server whose every answer the test scripts.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` gets the number of earlier requests and the request's head, in lower case.
    pub fn start(answer: impl Fn(usize, &str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty());
                let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
                let mut requests = requests.lock().unwrap();
                let response = answer(requests.len(), &head);
                requests.push(head);
                let _ = stream.write_all(&response);
            }
        });
        server
    }

    /// Serves a folder, as any plain web server would.
    pub fn of_folder(folder: std::path::PathBuf) -> Self {
        Self::start(move |_, head| {
            let name = head.split([' ', '?']).nth(1).unwrap().trim_start_matches('/');
            match std::fs::read(folder.join(name)) {
                Ok(body) if head.contains("range: bytes=0-0") => {
                    response("206 Partial Content", &body[..1])
                }
                Ok(body) => response("200 OK", &body),
                Err(_) => response("404 Not Found", b""),
            }
        })
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// `status` may go on with header lines.
pub fn response(status: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())
            .as_bytes(),
        body,
    ]
    .concat()
}
