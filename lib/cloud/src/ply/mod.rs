//! PLY documents, back to back on a stream.

mod body;
mod header;
mod read;
mod write;

pub use read::Reader;
pub use write::{Encoding, write};

#[cfg(test)]
mod tests;
