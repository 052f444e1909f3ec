//! GPUs at the prompt. The shell's process owns no device: a hidden process worker does, and
//! [`Proxy`] stands for it as an accelerator.
//!
//! The worker acknowledges each request as soon as it is queued on the GPU. So the GPU's work is
//! asynchronous, yet an interrupt never drops a call that has returned, and a refusal comes from
//! the call that was refused.

mod hidden;
mod proxy;
mod request;
mod service;

pub use hidden::Hidden;
pub use proxy::Proxy;
pub use request::{Request, decode, encode};
pub use service::register;
