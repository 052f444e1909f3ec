//! The CUDA code, with no GPU: on the stand-in of `tests/standin`, and with NVIDIA's real libraries.

mod behaviour;
mod device;
mod doctor;
mod libraries;
mod manual;
mod nccl;
mod nvshmem;
mod port;
mod prompt;
pub mod support;
mod teeth;
mod tensors;
