//! Layers with hand-written gradients, an optimiser, and ONNX in and out.
//!
//! A batch is a slice of matrices with a row per sample. They are worked on in parallel and summed in order,
//! so no result depends on the number of threads.

mod adamw;
mod kernels;
mod layers;
pub mod onnx;
mod runtime;

pub use adamw::{AdamW, warm_cosine};
pub use kernels::{Matrix, column_max, column_max_at, column_sums, product, product_add, resize};
pub use layers::{Block, BlockPass, Linear, Parameter};
pub use runtime::Runtime;
