//! PLY documents, back to back on a stream.

mod body;
mod header;
mod read;
mod write;

pub use read::Reader;
pub use write::{Encoding, write, write_mesh};

#[cfg(test)]
mod tests;
