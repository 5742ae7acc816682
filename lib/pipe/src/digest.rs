//! What names a file's content.

use sha2::{Digest, Sha256};

/// As `sha256sum` prints it.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
