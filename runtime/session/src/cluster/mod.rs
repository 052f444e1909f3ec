//! Sessions over several machines.
//!
//! Every machine has the whole layout of [`crate::shared`], and the controller and the workers use
//! it as they do on one machine. Since each word has one writer, a [`relay`] can mirror the words
//! to the other machines, over a direct link between each two. What lies in another machine's arena
//! is fetched by one of the [`errands`]. Only the controller's [`hub`] says which nodes are lost.

mod door;
mod errands;
mod hub;
mod messages;
mod node;
mod relay;
mod sending;

pub(crate) use errands::{Courier, most_of_each};
pub(crate) use hub::{Hub, LOST_WITH_NODE, Note};
pub use node::Node;

use meshell_api::Result;
use meshell_link::Secret;
use std::net::TcpListener;

/// Starts the nodes of a [`Cluster`]. It is dropped once they have been told to leave.
pub trait NodeLauncher: Send {
    /// Starts these nodes, and does not wait for them. It is called for the first start, and for
    /// each restart that lacks nodes.
    fn start(&mut self, nodes: &[usize]) -> Result<()>;

    /// Called often while nodes are awaited, which has no time limit. An error ends the wait, and
    /// a text is shown beside it.
    fn poll(&mut self) -> Result<Option<String>>;

    /// Lines for the user that have come since the last call, and stay on the screen.
    fn take_news(&mut self) -> Vec<String> {
        vec![]
    }

    /// Called when a wait has ended with every node there.
    fn joined(&mut self) {}

    /// Called when a wait has failed or was interrupted, to take back what it started.
    fn give_up(&mut self) {}

    /// Whether the nodes can only be started together. A restart then replaces them all.
    fn restarts_all(&self) -> bool {
        false
    }
}

/// The machines of a session: see [`SessionBuilder::nodes`](crate::SessionBuilder::nodes).
pub struct Cluster {
    pub(crate) num_nodes: usize,
    pub(crate) has_local_node: bool,
    listener: TcpListener,
    secret: Secret,
    command: Option<String>,
    launcher: Option<Box<dyn NodeLauncher>>,
}

impl Cluster {
    /// This machine is node 0. Each other is a [`Node`] that knows `secret` and joins at `listener`.
    pub fn new(num_nodes: usize, listener: TcpListener, secret: Secret) -> Self {
        Self { num_nodes, has_local_node: true, listener, secret, command: None, launcher: None }
    }

    /// Gives this machine no workers, so node 0 joins like the others.
    pub fn without_local_node(self) -> Self {
        Self { has_local_node: false, ..self }
    }

    /// What the user is told to run on each node, if there is no launcher.
    pub fn command(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    /// Has `launcher` start the nodes.
    pub fn launcher(self, launcher: Box<dyn NodeLauncher>) -> Self {
        Self { launcher: Some(launcher), ..self }
    }
}

/// Starts a thread that ends by itself when its connection does.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name(name.to_owned()).stack_size(512 << 10).spawn(work).map(drop)
}
