//! The five sockets, and the answers that do not wait for the shell.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use jupyter_protocol::{ConnectionInfo, Transport};
use meshell_shell::Language;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::content;
use crate::inbox::Inbox;
use crate::iopub::IoPub;
use crate::stdin::Stdin;
use crate::wire::{self, Request, Wire};
use crate::zmtp::{self, Frames, Kind, Listener, Peer, Peers};

/// The bound addresses.
pub struct Sockets {
    shell: Listener,
    control: Listener,
    stdin: Listener,
    iopub: Listener,
    heartbeat: Listener,
}

impl Sockets {
    pub fn bind(info: &ConnectionInfo) -> Result<Self, String> {
        let bind = |port: u16, url: String| {
            let listener = match info.transport {
                Transport::TCP => Listener::tcp(&info.ip, port),
                Transport::IPC => Listener::ipc(Path::new(&format!("{}-{port}", info.ip))),
            };
            listener.map_err(|error| format!("cannot listen at {url}: {error}"))
        };
        Ok(Self {
            shell: bind(info.shell_port, info.shell_url())?,
            control: bind(info.control_port, info.control_url())?,
            stdin: bind(info.stdin_port, info.stdin_url())?,
            iopub: bind(info.iopub_port, info.iopub_url())?,
            heartbeat: bind(info.hb_port, info.hb_url())?,
        })
    }

    /// Starts to take clients' messages to `channels`.
    pub fn serve(&self, channels: &Arc<Channels>) -> io::Result<()> {
        let route = |listener: &Listener, peers: &Arc<Peers>, take: fn(&Channels, Request)| {
            let channels = channels.clone();
            let handler = move |peer: &Arc<Peer>, frames| match channels.wire.decode(peer, frames) {
                Ok(request) => take(&channels, request),
                Err(reason) => crate::log(&format!("a message was dropped, because {reason}")),
            };
            listener.serve(Kind::Router, peers.clone(), Arc::new(handler))
        };
        let iopub = channels.iopub.clone();
        let subscribe = move |peer: &Arc<Peer>, frames| iopub.receive(peer, frames);
        let echo = |peer: &Arc<Peer>, frames: Frames| peer.offer(&zmtp::encode(&frames));

        channels.iopub.state(&wire::no_parent(), "starting");
        self.iopub.serve(Kind::Publisher, channels.subscribers.clone(), Arc::new(subscribe))?;
        route(&self.shell, &channels.shell_peers, |to, request| to.inbox.push(request))?;
        route(&self.control, &channels.control_peers, Channels::control)?;
        route(&self.stdin, &channels.stdin.peers, |to, reply| to.stdin.receive(&reply))?;
        self.heartbeat.serve(Kind::Router, Arc::default(), Arc::new(echo))
    }
}

/// What the kernel's threads share.
pub struct Channels {
    pub language: Language,
    pub inbox: Inbox,
    pub iopub: Arc<IoPub>,
    pub stdin: Stdin,
    wire: Arc<Wire>,
    shell_peers: Arc<Peers>,
    control_peers: Arc<Peers>,
    subscribers: Arc<Peers>,
}

#[derive(Deserialize)]
struct Shutdown {
    #[serde(default)]
    restart: bool,
}

impl Channels {
    pub fn new(key: &str, language: Language) -> Self {
        let wire = Arc::new(Wire::new(key));
        Self {
            language,
            inbox: Inbox::default(),
            iopub: Arc::new(IoPub::new(wire.clone())),
            stdin: Stdin::new(wire.clone()),
            wire,
            shell_peers: Arc::default(),
            control_peers: Arc::default(),
            subscribers: Arc::default(),
        }
    }

    fn control(&self, request: Request) {
        self.iopub.state(&request.header, "busy");
        if request.kind == "interrupt_request" {
            self.inbox.interrupt();
        }
        let reply = match request.kind.as_str() {
            "interrupt_request" => Ok(json!({ "status": "ok" })),
            _ => self.answer_anywhere(&request),
        };
        self.conclude(&request, &self.control_peers, reply);
    }

    /// The reply to a request that needs no shell, on whichever channel it came.
    pub fn answer_anywhere(&self, request: &Request) -> Result<Value, String> {
        match request.kind.as_str() {
            "kernel_info_request" => Ok(content::kernel_info(self.language)),
            "shutdown_request" => {
                let restart = request.content().is_ok_and(|shutdown: Shutdown| shutdown.restart);
                let reply = json!({ "status": "ok", "restart": restart });
                self.iopub.publish(&request.header, "shutdown_reply", &reply);
                Ok(reply)
            }
            kind => Err(format!("meshell does not answer {kind} on this channel")),
        }
    }

    /// Ends a request of the shell channel with its reply and its idle.
    pub fn reply(&self, request: &Request, reply: Result<Value, String>) {
        self.conclude(request, &self.shell_peers, reply);
    }

    fn conclude(&self, request: &Request, peers: &Peers, reply: Result<Value, String>) {
        // Other messages, such as those of comms, have no reply.
        if let Some(subject) = request.kind.strip_suffix("_request") {
            let content = reply.unwrap_or_else(|problem| content::refusal(&problem));
            let kind = format!("{subject}_reply");
            let message = self.wire.encode(&request.route, &request.header, &kind, &content);
            let identity = request.peer.identity();
            // The client may have connected again while it waited.
            if !request.peer.send(&message) && !identity.is_empty() {
                peers.named(identity).inspect(|peer| _ = peer.send(&message));
            }
        }
        self.iopub.state(&request.header, "idle");
        if request.kind == "shutdown_request" {
            self.inbox.close();
        }
    }

    /// Waits until the last replies and outputs are written, or until `deadline`.
    pub fn drain(&self, deadline: Instant) {
        for peers in [&self.control_peers, &self.shell_peers, &self.subscribers] {
            peers.drain(deadline);
        }
    }
}
