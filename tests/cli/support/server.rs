//! A loopback web server whose every answer the test scripts.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

/// What is sent, and what then becomes of the connection.
pub enum Reply {
    Close(Vec<u8>),
    Stall(Vec<u8>),
    Reset(Vec<u8>),
    /// A byte now and then follows.
    Trickle(Vec<u8>),
    /// It is joined to this address, as by a proxy.
    Tunnel(String),
}

impl From<Vec<u8>> for Reply {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Close(bytes)
    }
}

impl Reply {
    fn send(self, mut stream: TcpStream, request_length: usize) -> std::io::Result<()> {
        // Closing with the request unread is what resets a connection.
        if !matches!(self, Self::Reset(_)) {
            stream.read_exact(&mut vec![0; request_length])?;
        }
        match self {
            Self::Close(bytes) | Self::Reset(bytes) => stream.write_all(&bytes),
            Self::Stall(bytes) => {
                stream.write_all(&bytes).and_then(|()| stream.read_exact(&mut [0]))
            }
            Self::Trickle(mut bytes) => loop {
                stream.write_all(&std::mem::replace(&mut bytes, vec![0]))?;
                std::thread::sleep(Duration::from_millis(100));
            },
            Self::Tunnel(address) => {
                let mut far = TcpStream::connect(address)?;
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                let mut back = (far.try_clone()?, stream.try_clone()?);
                std::thread::spawn(move || std::io::copy(&mut back.0, &mut back.1));
                std::io::copy(&mut stream, &mut far).map(drop)
            }
        }
    }
}

/// The request's head, left unread. `None` if the client went away.
fn peek_at_request(stream: &TcpStream) -> Option<String> {
    let mut bytes = [0; 8192];
    for _ in 0..1000 {
        let length = stream.peek(&mut bytes).ok().filter(|length| *length > 0)?;
        if bytes[..length].ends_with(b"\r\n\r\n") {
            return String::from_utf8(bytes[..length].into()).ok();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    None
}

impl Server {
    /// `answer` gets the number of earlier requests and the request's head, in lower case.
    pub fn start<R: Into<Reply>>(
        answer: impl Fn(usize, &str) -> R + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        let serve = Arc::new(move |stream: TcpStream| {
            let Some(head) = peek_at_request(&stream) else { return };
            let mut requests = requests.lock().unwrap();
            let reply = answer(requests.len(), &head.to_lowercase()).into();
            requests.push(head.to_lowercase());
            drop(requests);
            let _ = reply.send(stream, head.len());
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        server
    }

    /// Serves a directory, as any plain web server would.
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
