//! Whole JSON documents with a format version: sites and scenes.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Parses a document of format `version`. An error names the field and the line.
pub fn parse_versioned<T: DeserializeOwned>(text: &str, version: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    // First, since a newer format's fields would give a misleading error.
    let found = serde_json::from_str::<Versioned>(text).context("is not a whole JSON object with a version")?.version;
    ensure!(found == version, "has format version {found}, and this build reads {version}; upgrade billhook");
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| anyhow!("{error}"))
}
