use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

/// What becomes of some bytes from a client.
pub enum Fate {
    Passed,
    /// The connection closes before the server has them.
    Lost,
    /// The server gets them, and the connection closes when it answers.
    Unanswered,
    /// Every connection that is open now stays open, and passes nothing more.
    Silence,
}

/// A TCP proxy that breaks as it is told.
pub struct Relay {
    pub port: u16,
}

impl Relay {
    pub fn to(server: u16, fate_of: impl Fn(&[u8]) -> Fate + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (fate_of, silences) = (Arc::new(fate_of), Arc::new(AtomicUsize::new(0)));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server)) else {
                    continue;
                };
                let link = Arc::new(Link {
                    sockets: [client, server],
                    silences_before: silences.load(SeqCst),
                    silences: Arc::clone(&silences),
                    is_unanswered: AtomicBool::new(false),
                });
                let (other, fate_of) = (Arc::clone(&link), Arc::clone(&fate_of));
                thread::spawn(move || link.pump(0, &*fate_of));
                thread::spawn(move || {
                    other.pump(1, |_| {
                        if other.is_unanswered.load(SeqCst) {
                            Fate::Lost
                        } else {
                            Fate::Passed
                        }
                    })
                });
            }
        });
        Self { port }
    }
}

struct Link {
    /// The client's, and the server's.
    sockets: [TcpStream; 2],
    silences: Arc<AtomicUsize>,
    silences_before: usize,
    is_unanswered: AtomicBool,
}

impl Link {
    fn pump(&self, from: usize, fate_of: impl Fn(&[u8]) -> Fate) {
        let (mut source, mut target) = (&self.sockets[from], &self.sockets[1 - from]);
        let (mut buffer, is_silent) = ([0; 1 << 16], || {
            self.silences.load(SeqCst) > self.silences_before
        });
        let _ = target.set_nodelay(true);
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            match fate_of(&buffer[..length]) {
                Fate::Passed => {}
                Fate::Lost => break,
                Fate::Unanswered => self.is_unanswered.store(true, SeqCst),
                Fate::Silence => drop(self.silences.fetch_add(1, SeqCst)),
            }
            if !is_silent() && target.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        if !is_silent() {
            self.sockets
                .iter()
                .for_each(|it| drop(it.shutdown(Shutdown::Both)));
        }
    }
}
